// GROUP BY without a window.

#include "transforms/sql/stateful/grouping/combined.h"
#include "transforms/sql/stateful/grouping/group_output.h"
#include "transforms/sql/stateful/grouping/grouper.h"

namespace etl::sql::grouping {
namespace {

/// When streaming, a group's record is followed by the results that were last emitted. Those are what must be
/// retracted, whatever has expired since.
class GroupWorker final : public OperatorWorker {
 public:
  GroupWorker(const Layout& layout, OperatorContext& context)
      : layout_(layout), tables_(context.state()), aggregator_(layout, &tables_), output_(layout, context) {}

  void Process(const Arrival& arrival) override {
    grouper_.Begin(arrival.rows, KeyColumnsOf(layout_, arrival));
    for (RowIndex row = 0; row < arrival.rows.size(); ++row) grouper_.Add(row);
    state::HashMap& records = tables_.Hashed(kRecordsTable);
    Load(records);
    aggregator_.Apply(arrival, grouper_.updates());
    Store(records);
    output_.Flush();
  }

  void Advance(int64_t watermark) override {
    if (layout_.streaming || watermark != kEndOfTime) return;
    bool has_rows = false;
    tables_.Hashed(kRecordsTable).Scan([&](state::Key key, std::string_view record) {
      aggregator_.Begin(1);
      aggregator_.SetHome(0, 0, key);
      aggregator_.Load(0, record);
      output_.Insert(key.bytes, {}, aggregator_, 0);
      has_rows = true;
    });
    if (layout_.keys.empty()) FinishTotal(has_rows);
    output_.Flush();
    tables_.Drop(kRecordsTable, 0);
    tables_.Drop(kSeenTable, 0);
    aggregator_.EraseMembers(0);
  }

 private:
  struct Known {
    state::Key key;
    bool stored = false;
    size_t results_begin = 0;
    size_t results_size = 0;
  };

  void Load(state::HashMap& records) {
    aggregator_.Begin(grouper_.groups().size());
    known_.clear();
    emitted_.clear();
    grouper_.Announce(records);
    for (const Grouper::Group& group : grouper_.groups()) {
      const auto slot = static_cast<Slot>(known_.size());
      aggregator_.SetHome(slot, 0, group.key);
      const std::optional<std::string_view> record = records.Find(group.key.bytes);
      const std::string_view results = record ? aggregator_.Load(slot, *record) : "";
      known_.push_back({group.key, record.has_value(), emitted_.size(), results.size()});
      emitted_.append(results);
    }
  }

  void Store(state::HashMap& records) {
    const state::ByteRows* const results = layout_.streaming ? &aggregator_.EncodeResults() : nullptr;
    for (Slot slot = 0; slot < known_.size(); ++slot) {
      const Known& known = known_[slot];
      std::optional<std::string_view> before;
      std::optional<std::string_view> after;
      if (known.stored) before = std::string_view(emitted_).substr(known.results_begin, known.results_size);
      if (aggregator_.rows(slot) > 0) {
        after = results != nullptr ? (*results)[slot] : "";
        records.Put(known.key, aggregator_.Save(slot).append(*after));
      } else if (known.stored) {
        records.Erase(known.key);
      }
      if (layout_.streaming) output_.Change(known.key.bytes, {}, before, after);
    }
  }

  /// A total has a row even over no input, but not again in a run that resumes after the end.
  void FinishTotal(bool has_rows) {
    GroupMarks finished(tables_, kFiredTable);
    if (!has_rows && finished.Highest() != kEndOfTime) {
      aggregator_.Begin(0);
      output_.Insert("", {}, aggregator_, aggregator_.AddScratch());
    }
    finished.Raise(state::GroupOf(""), kEndOfTime);
  }

  const Layout& layout_;
  state::Tables& tables_;
  Grouper grouper_;
  Aggregator aggregator_;
  GroupOutput output_;
  std::vector<Known> known_;
  std::string emitted_;
};

}  // namespace

std::unique_ptr<OperatorWorker> MakeGroupWorker(const Layout& layout, OperatorContext& context) {
  return std::make_unique<GroupWorker>(layout, context);
}

}  // namespace etl::sql::grouping
