#include <algorithm>

#include "transforms/sql/stateful/join/worker.h"

namespace etl::sql::joins {
namespace {

/// An outer row's `matches` are the rows of the other side that it matches; in a mark join, the distinct ones.
///
/// One change may meet many rows, so the halves of an update could not stay side by side: they come out as -D and +I.
class RegularWorker final : public JoinWorker {
 public:
  RegularWorker(const JoinSpec& spec, const Table& output, OperatorContext& context)
      : JoinWorker(spec, output, context) {}

  void Process(const Arrival& arrival) override {
    Encode(arrival, TimePlace::kNowhere);
    for (size_t row = 0; row < probers_.size(); ++row) {
      const Prober& prober = probers_[row];
      if (!prober.matchable) {
        if (outer(port_)) ProbeNothing(row);
      } else if (outer(port_) || CountInnerRow(prober)) {
        Probe(row, {.prefix = prober.head()});
      }
    }
    Settle();
  }

 private:
  static RowKind KindOf(const Prober& prober) { return prober.retracts ? RowKind::kDelete : RowKind::kInsert; }

  /// Returns whether the change can alter the result.
  bool CountInnerRow(const Prober& prober) {
    KeptRow kept = Load(port_, prober);
    if (prober.retracts && kept.copies == 0) return false;
    kept.copies += prober.retracts ? -1 : 1;
    Save(port_, kept);
    return !marks() || kept.copies == (prober.retracts ? 0 : 1);
  }

  void OnBegin(const Prober& prober) override {
    found_ = 0;
    if (outer(port_)) own_ = Load(port_, prober);
    ignored_ = outer(port_) && prober.retracts && own_.copies == 0;
  }

  void OnMatch(const Prober& prober, const KeptRow& other) override {
    if (ignored_) return;
    found_ += marks() ? 1 : other.copies;
    if (!outer(other_port())) {
      EmitPair(KindOf(prober), other.copies);
      return;
    }
    KeptRow kept = Load(other_port(), other);
    if (kept.copies == 0) return;  // It has just expired.
    const bool matched_before = kept.matches > 0;
    kept.matches = std::max<int64_t>(kept.matches + (prober.retracts ? -1 : 1), 0);
    Save(other_port(), kept);
    const bool turns = matched_before != (kept.matches > 0);
    if (turns) EmitAlone(RowKind::kDelete, other_port(), matched_before, kept.copies);
    EmitPair(KindOf(prober), kept.copies);
    if (turns) EmitAlone(RowKind::kInsert, other_port(), !matched_before, kept.copies);
  }

  void OnEnd(const Prober& prober) override {
    if (!outer(port_) || ignored_) return;
    if (prober.retracts) {
      --own_.copies;
    } else {
      // Earlier copies whose matches have all expired were never padded, and must not be retracted as if they were.
      own_.copies = own_.matches > 0 && found_ == 0 ? 1 : own_.copies + 1;
      own_.matches = found_;
    }
    if (prober.matchable || spec_.sides[port_].input.changes) Save(port_, own_);
    EmitAlone(KindOf(prober), port_, own_.matches > 0, 1);
  }

  // Of the prober that is being settled.
  KeptRow own_;
  int64_t found_ = 0;
  bool ignored_ = false;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeRegularWorker(const JoinSpec& spec, const Table& output, OperatorContext& context) {
  return std::make_unique<RegularWorker>(spec, output, context);
}

}  // namespace etl::sql::joins
