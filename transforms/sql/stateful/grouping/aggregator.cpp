#include "transforms/sql/stateful/grouping/aggregator.h"

#include <algorithm>

#include "engine/data/keep_if.h"
#include "transforms/sql/stateful/accumulators/members.h"

namespace etl::sql::grouping {

Aggregator::Aggregator(const Layout& layout, state::Tables* tables)
    : layout_(layout),
      // A home also says to which key group a row's number belongs.
      has_homes_(layout.HasMembers() || layout.GoesByArrival()),
      has_seen_values_(std::ranges::any_of(layout.calls, &Call::HasSeenValues)),
      goes_by_arrival_(layout.GoesByArrival()),
      tables_(tables) {
  for (const Call& call : layout.calls) {
    if (!call.CountsAllRows()) accumulators_.push_back(MakeAccumulator(call, homes_));
    results_.emplace_back(call.result_type);
  }
}

void Aggregator::Begin(size_t slots) {
  Resize(0);
  Resize(slots);
  if (has_homes_) scratch_.Clear();
}

Slot Aggregator::AddScratch() {
  const auto slot = static_cast<Slot>(rows_.size());
  Resize(rows_.size() + 1);
  if (has_homes_) {
    homes_[slot] = {.table = &scratch_};
    AppendFixed(homes_[slot].prefix, slot);
  }
  return slot;
}

std::string_view Aggregator::Load(Slot slot, std::string_view record) {
  rows_[slot] += TakeFixed<int64_t>(record);
  for (const auto& accumulator : accumulators_) accumulator->Merge(slot, record);
  return record;
}

void Aggregator::Absorb(Slot slot, std::string_view record, int64_t owner, state::Key key) {
  if (!has_homes_) {
    Load(slot, record);
    return;
  }
  record = record_.assign(record);  // It may lie in a table, and so not outlive the reading of members.
  const Home from = HomeOf(owner, key);
  rows_[slot] += TakeFixed<int64_t>(record);
  for (const auto& accumulator : accumulators_) accumulator->Absorb(slot, record, from);
}

void Aggregator::Apply(std::span<const ColumnPtr> columns, std::span<const Update> updates) {
  updates = CountRows(updates);
  if (updates.empty()) return;
  const int64_t first_number = goes_by_arrival_ ? TakeNumbers(updates) : 0;
  auto accumulator = accumulators_.begin();
  for (const Call& call : layout_.calls) {
    if (call.CountsAllRows()) continue;
    const std::span<const Update> items = Narrow(call, columns, updates);
    if (!items.empty()) (*accumulator)->Apply({state::PickColumns(columns, call.arguments), items, first_number});
    ++accumulator;
  }
}

void Aggregator::Apply(const Arrival& arrival, std::span<const Update> updates) {
  if (!arrival.combined) return Apply(arrival.rows.columns(), updates);
  const auto records = arrival.rows.columns().back()->View<std::string_view>();
  for (const Update& update : updates) Load(update.slot, records[update.row]);
}

std::string& Aggregator::Save(Slot slot) {
  record_.clear();
  AppendFixed(record_, rows_[slot]);
  for (const auto& accumulator : accumulators_) accumulator->Save(slot, record_);
  return record_;
}

void Aggregator::AppendResults(Slot slot, std::span<ColumnBuilder> results) {
  auto accumulator = accumulators_.begin();
  for (size_t i = 0; i < results.size(); ++i) {
    if (layout_.calls[i].CountsAllRows()) {
      results[i].Append(rows_[slot]);
    } else {
      (*accumulator++)->AppendResult(slot, results[i]);
    }
  }
}

const state::ByteRows& Aggregator::EncodeResults() {
  for (Slot slot = 0; slot < rows_.size(); ++slot) {
    if (rows_[slot] > 0) {
      AppendResults(slot, results_);
    } else {
      for (ColumnBuilder& result : results_) result.AppendNull();
    }
  }
  state::EncodeRows(FinishAll(results_), rows_.size(), encoded_);
  return encoded_;
}

void Aggregator::EraseMembers(int64_t owner, std::string_view key) {
  if (layout_.HasMembers()) EraseAll(tables_->Sorted(kMembersTable), HomeOf(owner, {key}).prefix);
}

Home Aggregator::HomeOf(int64_t owner, state::Key key) const {
  Home home;
  MoveHome(home, owner, key);
  return home;
}

void Aggregator::MoveHome(Home& home, int64_t owner, state::Key key) const {
  home.table = &tables_->Sorted(kMembersTable);
  if (has_seen_values_) home.seen = &tables_->Hashed(kSeenTable);
  home.group = key.group;
  home.prefix.clear();
  state::AppendSortable(home.prefix, owner);
  home.prefix.append(key.bytes);
}

void Aggregator::Resize(size_t slots) {
  rows_.resize(slots);
  if (has_homes_ && homes_.size() < slots) homes_.resize(slots);
  for (const auto& accumulator : accumulators_) accumulator->Resize(slots);
}

std::span<const Update> Aggregator::CountRows(std::span<const Update> updates) {
  if (std::ranges::none_of(updates, &Update::retracts)) {
    for (const Update& update : updates) ++rows_[update.slot];
    return updates;
  }
  // A group that loses its last row starts anew, so nothing is left of rows that expired or were never added.
  restarts_.assign(rows_.size(), 0);
  for (size_t i = 0; i < updates.size(); ++i) {
    int64_t& count = rows_[updates[i].slot];
    count = updates[i].retracts ? std::max<int64_t>(count - 1, 0) : count + 1;
    if (count == 0) restarts_[updates[i].slot] = i + 1;
  }
  counted_.clear();
  for (size_t i = 0; i < updates.size(); ++i) {
    if (i + 1 == restarts_[updates[i].slot]) Restart(updates[i].slot);
    if (i >= restarts_[updates[i].slot]) counted_.push_back(updates[i]);
  }
  return counted_;
}

void Aggregator::Restart(Slot slot) {
  for (const auto& accumulator : accumulators_) accumulator->Reset(slot);
  if (layout_.HasMembers()) EraseAll(*homes_[slot].table, homes_[slot].prefix);
}

std::span<const Update> Aggregator::Narrow(const Call& call, std::span<const ColumnPtr> columns,
                                           std::span<const Update> updates) {
  const auto keep_if = [&](auto passes) {
    if (updates.data() != narrowed_.data()) narrowed_.assign(updates.begin(), updates.end());
    KeepIf(narrowed_, [&](const Update& update) { return passes(update.row); });
    updates = narrowed_;
  };
  if (call.filter) {
    const Column& filter = *columns[*call.filter];
    if (filter.type().id() == TypeId::kNull) return {};
    keep_if([holds = filter.View<bool>()](RowIndex row) { return holds[row]; });  // A null is held as false.
  }
  for (const size_t place : call.arguments) {
    const Column& argument = *columns[place];
    if (call.SkipsNulls() && argument.validity() != nullptr)
      keep_if([&](RowIndex row) { return !argument.IsNull(row); });
  }
  return updates;
}

int64_t Aggregator::TakeNumbers(std::span<const Update> updates) {
  if (tables_ != nullptr && !numbers_) {
    next_number_ = std::max<int64_t>(numbers_.emplace(*tables_, kNumbersTable).Highest(), 0);
  }
  const int64_t first = next_number_;
  next_number_ += int64_t{updates.back().row} + 1;
  if (numbers_) {
    for (const Home& home : std::span(homes_).first(rows_.size())) numbers_->Raise(home.group, next_number_);
  }
  return first;
}

}  // namespace etl::sql::grouping
