#include "engine/output/worker_parts.h"

namespace etl::output {
namespace {

class WholeResultWorker final : public HoldingWorker {
 public:
  WholeResultWorker(const Keyed& input, bool upserts, OperatorContext& context)
      : HoldingWorker(input, context),
        upserts_(upserts),
        tables_(context.state()),
        rows_(tables_.Sorted(kRows)),
        first_(tables_.Hashed(kFirst)),
        gone_(&tables_.Hashed(kGone)) {}

 private:
  static constexpr state::TableId kRows = 0;   // By key, the row. Without a key: by row, its count.
  static constexpr state::TableId kGone = 1;   // By key, a row that was retracted since the last checkpoint.
  static constexpr state::TableId kFirst = 2;  // The first row of the result, as it was last given.
  static constexpr std::string_view kFirstKey = "first";

  void Hold(RowKind kind, state::Key key, std::string_view row) override {
    key.group = group_;
    if (!has_key()) return AddToCount(rows_, key, Adds(kind) ? 1 : -1, /*may_owe=*/false);
    if (Adds(kind)) return rows_.Put(key, row);
    rows_.Erase(key);
    if (upserts_) gone_->Put(key, row);
  }

  void Release(RowEmitter& emitter) override {
    gone_->Scan([&](state::Key key, std::string_view row) {
      if (!rows_.Find(key.bytes)) emitter.Add(RowKind::kDelete, row);
    });
    tables_.Drop(kGone, 0);
    gone_ = &tables_.Hashed(kGone);

    const RowKind kind = upserts_ ? RowKind::kUpdateAfter : RowKind::kInsert;
    std::optional<std::string> first;
    rows_.Scan("", "", [&](state::Key key, std::string_view value) {
      const std::string_view row = has_key() ? value : key.bytes;
      if (!first) first = row;
      for (int64_t left = has_key() ? 1 : CountIn(value); left > 0; --left) emitter.Add(kind, row);
      return true;
    });
    if (!upserts_) MarkIfEmptied(first, emitter);
  }

  /// To give no row would say that nothing has changed.
  void MarkIfEmptied(const std::optional<std::string>& first, RowEmitter& emitter) {
    const state::Key key{kFirstKey, group_};
    if (first) return first_.Put(key, *first);
    const auto former = first_.Find(key.bytes);
    if (!former) return;
    emitter.Add(RowKind::kDelete, *former);
    first_.Erase(key);
  }

  bool upserts_;
  state::KeyGroup group_ = state::GroupOf("");  // That of rows which are routed by no key.
  state::Tables& tables_;
  state::SortedMap& rows_;
  state::HashMap& first_;
  state::HashMap* gone_;
};

}  // namespace

std::unique_ptr<Operator> MakeWholeResult(Keyed input, bool upserts) {
  OperatorTraits traits = TraitsOf(input, "whole result 1", "at each checkpoint, the whole result");
  traits.yields_changes = upserts;
  traits.keys.front().clear();  // A change to any row sends them all, so one worker has them all.
  traits.grows_with = "each row of the result";
  return std::make_unique<OutputOperator<WholeResultWorker, bool>>(std::move(input), upserts, std::move(traits));
}

}  // namespace etl::output
