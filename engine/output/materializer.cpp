#include <fmt/core.h>

#include "engine/output/worker_parts.h"
#include "engine/run_error.h"

namespace etl::output {
namespace {

class Materializer final : public OperatorWorker {
 public:
  Materializer(const Keyed& input, LiveRows live, OperatorContext& context)
      : input_(input),
        knows_all_(live.knows_all),
        shown_(context.state().Hashed(0)),
        hidden_(context.state().Sorted(1)),
        emitter_(*input.table, context) {}

  void Process(const Arrival& arrival) override {
    const Batch& batch = arrival.rows;
    encoded_.Encode(batch, input_.key);
    // Neighbours with one key give one change, so that an update does not delete its row for a moment.
    for (size_t row = 0; row < batch.size();) {
      const state::Key key = encoded_.KeyAt(row);
      const auto found = shown_.Find(key.bytes);
      Load(found);
      bool deletes_unknown = false;
      for (; row < batch.size() && encoded_.keys[row] == key.bytes; ++row) {
        if (Adds(batch.kind(row))) {
          Add(key, encoded_.rows[row]);
        } else if (has_row_) {
          Retract(key, encoded_.rows[row]);
        } else if (!had_row_) {  // The target may have it from before the job, or from before the state expired.
          deletes_unknown = true;
          old_row_ = encoded_.rows[row];
        }
      }
      Store(key, found.has_value() || deletes_unknown);
    }
    emitter_.Flush();
  }

 private:
  static constexpr char kAlone = 0;
  static constexpr char kHidesOthers = 1;

  void Load(std::optional<std::string_view> entry) {
    has_row_ = had_row_ = entry.has_value();
    may_hide_ = entry && entry->front() == kHidesOthers;
    if (entry) old_row_ = row_ = entry->substr(1);
  }

  void Add(state::Key key, std::string_view row) {
    if (has_row_) {
      CountHidden(key, row_, 1);
      may_hide_ = true;
    }
    row_ = row;
    has_row_ = true;
  }

  void Retract(state::Key key, std::string_view row) {
    const bool equals_shown = row == row_;
    if (!equals_shown && (!knows_all_ || IsHidden(key, row))) return CountHidden(key, row, -1);
    has_row_ = false;
    if (!may_hide_) return;
    hidden_.Scan(key.bytes, key.bytes, [&](state::Key member, std::string_view /*count*/) {
      row_ = member.bytes.substr(key.bytes.size());
      has_row_ = true;
      return false;
    });
    may_hide_ = has_row_;
    if (!has_row_) return;
    if (!equals_shown) {
      throw RunError(fmt::format(
          "a row of {} was taken back with other values than it had, and several rows share its {}; compute values "
          "that vary, such as NOW() or Metadata's, before the query that updates",
          input_.table->id, KeyText(input_)));
    }
    CountHidden(key, row_, -1);
  }

  bool IsHidden(state::Key key, std::string_view row) {
    return may_hide_ && hidden_.Find(scratch_.assign(key.bytes).append(row)).has_value();
  }

  void CountHidden(state::Key key, std::string_view row, int64_t change) {
    scratch_.assign(key.bytes).append(row);
    AddToCount(hidden_, {scratch_, key.group}, change, /*may_owe=*/false);
  }

  void Store(state::Key key, bool is_in_target) {
    if (has_row_) {
      shown_.Put(key, scratch_.assign(1, may_hide_ ? kHidesOthers : kAlone).append(row_));
      if (!had_row_ || row_ != old_row_) emitter_.Add(is_in_target ? RowKind::kUpdateAfter : RowKind::kInsert, row_);
    } else if (is_in_target) {
      shown_.Erase(key);
      emitter_.Add(RowKind::kDelete, old_row_);
    }
  }

  const Keyed& input_;
  bool knows_all_;
  state::HashMap& shown_;     // By key: kAlone or kHidesOthers, and the row that the sink has.
  state::SortedMap& hidden_;  // By key and row: how many more such rows are live.
  RowEmitter emitter_;
  KeysAndRows encoded_;
  std::string scratch_;

  // Of the key at hand.
  bool had_row_ = false;
  bool has_row_ = false;
  bool may_hide_ = false;
  std::string old_row_;
  std::string row_;
};

}  // namespace

std::unique_ptr<Operator> MakeMaterializer(Keyed input, LiveRows live) {
  OperatorTraits traits = TraitsOf(input, "materializer 1", "the newest live row of each " + KeyText(input));
  traits.ttl_ms = live.ttl_ms;
  traits.grows_with = "each row of the result";
  return std::make_unique<OutputOperator<Materializer, LiveRows>>(std::move(input), live, std::move(traits));
}

}  // namespace etl::output
