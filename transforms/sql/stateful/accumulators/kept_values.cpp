// The calls whose result is read from the values that they keep.

#include <algorithm>
#include <utility>

#include "engine/data/batch.h"
#include "engine/state/codec.h"
#include "transforms/sql/stateful/accumulators/members.h"

namespace etl::sql::grouping {
namespace {

/// All that it knows is in its members.
class KeptValues : public Accumulator {
 public:
  KeptValues(const Call& call, const std::vector<Home>& homes) : call_(call), homes_(homes), members_(call) {}

  void Resize(size_t /*slots*/) final {}
  void Reset(Slot /*slot*/) final {}
  void Save(Slot /*slot*/, std::string& /*saved*/) final {}
  void Merge(Slot /*slot*/, std::string_view& /*saved*/) final {}
  void Absorb(Slot slot, std::string_view& /*saved*/, const Home& from) final {
    members_.Copy(from, homes_[slot], [](std::string_view) {});
  }

 protected:
  const Call& call() const { return call_; }
  const Home& home(Slot slot) const { return homes_[slot]; }
  Members& members() { return members_; }

  /// Keeps one member for each distinct value, named so that they sort by it.
  void CountValues(const Updates& updates, std::span<const state::Order> orders = {}) {
    const std::vector<ColumnPtr> arguments = GatherArguments(updates);
    state::EncodeKeys(arguments, updates.items.size(), names_, orders);
    state::EncodeRows(arguments, updates.items.size(), values_);
    for (size_t i = 0; i < updates.items.size(); ++i) {
      const Update& item = updates.items[i];
      if (item.retracts) {
        members_.Remove(home(item.slot), names_[i]);
      } else {
        members_.Add(home(item.slot), names_[i], {1, updates.NumberOf(item), values_[i]});
      }
    }
  }

 private:
  const Call& call_;
  const std::vector<Home>& homes_;
  Members members_;
  state::ByteRows names_;
  state::ByteRows values_;
};

/// MIN and MAX over changes.
class SortedValues final : public KeptValues {
 public:
  using KeptValues::KeptValues;

  void Apply(const Updates& updates) override {
    const state::Order order{.descending = call().kind == Function::kMax};
    CountValues(updates, {&order, 1});
  }

  void AppendResult(Slot slot, ColumnBuilder& results) override {
    const size_t before = results.size();
    members().Scan(home(slot), "", [&](std::string_view, const Member& member) {
      state::DecodeRow(member.value, {&results, 1});
      return false;
    });
    if (results.size() == before) results.AppendNull();
  }
};

/// Values in the order of their arrival, which for LAST_VALUE is turned round. Of equal values, the oldest is
/// retracted.
class ArrivedValues : public KeptValues {
 public:
  using KeptValues::KeptValues;

  void Apply(const Updates& updates) final {
    if (call().distinct) return CountValues(updates);
    state::EncodeRows(GatherArguments(updates), updates.items.size(), encoded_);
    for (size_t i = 0; i < updates.items.size(); ++i) {
      const Update& item = updates.items[i];
      if (item.retracts) {
        RemoveOldest(home(item.slot), encoded_[i]);
      } else {
        Append(home(item.slot), encoded_[i], updates.NumberOf(item));
      }
    }
  }

 protected:
  /// For as long as `visit` returns true.
  void Read(Slot slot, absl::FunctionRef<bool(std::string_view value)> visit) {
    if (!call().distinct) {
      return members().Scan(home(slot), kByArrival,
                            [&](std::string_view, const Member& member) { return visit(member.value); });
    }
    std::vector<std::pair<int64_t, std::string>> values;
    members().Scan(home(slot), "", [&](std::string_view, const Member& member) {
      values.emplace_back(RankOf(member.number), member.value);
      return true;
    });
    std::ranges::sort(values);
    for (const auto& [rank, value] : values) {
      if (!visit(value)) break;
    }
  }

 private:
  static constexpr std::string_view kByArrival = "a";
  static constexpr std::string_view kByValue = "v";

  int64_t RankOf(int64_t number) const { return call().kind == Function::kLastValue ? -number : number; }

  const std::string& ArrivalName(int64_t number) {
    state::AppendSortable(name_.assign(kByArrival), RankOf(number));
    return name_;
  }

  const std::string& ValueName(std::string_view value, int64_t number) {
    state::AppendSortable(name_.assign(kByValue).append(value), number);
    return name_;
  }

  void Append(const Home& into, std::string_view value, int64_t number) {
    members().Add(into, ArrivalName(number), {1, number, value});
    if (call().over_changes) members().Add(into, ValueName(value, number), {1, number});
  }

  void RemoveOldest(const Home& from, std::string_view value) {
    std::optional<int64_t> oldest;
    members().Scan(from, name_.assign(kByValue).append(value), [&](std::string_view, const Member& member) {
      oldest = member.number;
      return false;
    });
    if (!oldest) return;
    members().Remove(from, ArrivalName(*oldest));
    members().Remove(from, ValueName(value, *oldest));
  }

  state::ByteRows encoded_;
  std::string name_;
};

class EndValue final : public ArrivedValues {
 public:
  using ArrivedValues::ArrivedValues;

  void AppendResult(Slot slot, ColumnBuilder& results) override {
    const size_t before = results.size();
    Read(slot, [&](std::string_view value) {
      state::DecodeRow(value, {&results, 1});
      return false;
    });
    if (results.size() == before) results.AppendNull();
  }
};

class JoinedText final : public ArrivedValues {
 public:
  using ArrivedValues::ArrivedValues;

  void AppendResult(Slot slot, ColumnBuilder& results) override {
    Read(slot, [&](std::string_view value) {
      state::DecodeRow(value, {&pieces_, 1});
      return true;
    });
    if (pieces_.size() == 0) return results.AppendNull();
    const ColumnPtr pieces = pieces_.Finish();
    text_ = pieces->Get<std::string_view>(0);
    for (size_t i = 1; i < pieces->size(); ++i) text_.append(call().separator).append(pieces->Get<std::string_view>(i));
    results.Append<std::string_view>(text_);
  }

 private:
  ColumnBuilder pieces_{TypeId::kString};
  std::string text_;
};

class CollectedValues final : public ArrivedValues {
 public:
  using ArrivedValues::ArrivedValues;

  void AppendResult(Slot slot, ColumnBuilder& results) override {
    Read(slot, [&](std::string_view value) {
      state::DecodeRow(value, {&results.child(0), 1});
      return true;
    });
    results.EndList();
  }
};

/// A user's function that cannot retract is run anew over the rows that are left.
class Recomputed final : public ArrivedValues {
 public:
  Recomputed(const Call& checked, const std::vector<Home>& homes)
      : ArrivedValues(checked, homes),
        function_(checked.user->Bind(checked.argument_types)),
        arguments_(BuildersOf(checked.argument_types)) {}

  void AppendResult(Slot slot, ColumnBuilder& results) override {
    total_.clear();
    Read(slot, [&](std::string_view value) {
      state::DecodeRow(value, arguments_);
      rows_.push_back(static_cast<RowIndex>(rows_.size()));
      if (rows_.size() == kBatchRows) Accumulate();
      return true;
    });
    if (!rows_.empty()) Accumulate();
    function_->AppendResult(total_, results);
  }

 private:
  void Accumulate() {
    function_->Accumulate(total_, FinishAll(arguments_), rows_);
    rows_.clear();
  }

  std::unique_ptr<BoundUserAggregate> function_;
  std::vector<ColumnBuilder> arguments_;
  std::vector<RowIndex> rows_;
  std::string total_;
};

}  // namespace

std::unique_ptr<Accumulator> MakeKeptValues(const Call& call, const std::vector<Home>& homes) {
  switch (call.kind) {
    case Function::kFirstValue:
    case Function::kLastValue:
      return std::make_unique<EndValue>(call, homes);
    case Function::kListAgg:
      return std::make_unique<JoinedText>(call, homes);
    case Function::kArray:
      return std::make_unique<CollectedValues>(call, homes);
    case Function::kUser:
      return std::make_unique<Recomputed>(call, homes);
    default:
      return std::make_unique<SortedValues>(call, homes);
  }
}

}  // namespace etl::sql::grouping
