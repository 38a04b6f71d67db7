#include "transforms/sql/stateful/windows/slices.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>
#include <string>
#include <utility>

namespace etl::sql::grouping {
namespace {

// How many keys of a window are merged in memory. Each further one is looked up in every slice.
constexpr size_t kMostMergedKeys = size_t{1} << 17;
constexpr size_t kMostMergedKeysWithMembers = size_t{1} << 12;

}  // namespace

std::vector<int64_t> WindowsBetween(state::Tables& tables, state::TableId id, int64_t first, int64_t last) {
  std::vector<int64_t> windows;
  for (auto next = tables.FirstWindow(id, first); next && *next <= last; next = tables.FirstWindow(id, *next + 1)) {
    windows.push_back(*next);
  }
  return windows;
}

Slices::Slices(const Layout& layout, state::Tables& tables)
    : layout_(layout), tables_(tables), aggregator_(layout, &tables), merged_(layout, &tables) {}

void Slices::Add(const Arrival& arrival, const Grouper& grouper) {
  const std::span<const Grouper::Group> groups = grouper.groups();
  aggregator_.Begin(groups.size());
  if (!groups.empty()) grouper.Announce(TableOf(groups.front().slice));  // Most batches lie in one slice.
  for (Slot slot = 0; slot < groups.size(); ++slot) {
    const Grouper::Group& group = groups[slot];
    aggregator_.SetHome(slot, group.slice, group.key);
    if (const auto record = TableOf(group.slice).Find(group.key.bytes)) aggregator_.Load(slot, *record);
  }
  aggregator_.Apply(arrival, grouper.updates());
  for (Slot slot = 0; slot < groups.size(); ++slot) {
    const state::Key key = groups[slot].key;
    if (aggregator_.rows(slot) > 0) {
      TableOf(groups[slot].slice).Put(key, aggregator_.Save(slot));
    } else {
      TableOf(groups[slot].slice).Erase(key);
    }
  }
}

void Slices::Read(std::span<const int64_t> slices, Visitor visit) {
  if (slices.size() != 1) return ReadMerged(slices, visit);
  TableOf(slices[0]).Scan([&](state::Key key, std::string_view record) {
    aggregator_.Begin(1);
    aggregator_.SetHome(0, slices[0], key);
    aggregator_.Load(0, record);
    visit(key, aggregator_, 0);
  });
}

void Slices::ReadMerged(std::span<const int64_t> slices, Visitor visit) {
  const size_t most = layout_.HasMembers() ? kMostMergedKeysWithMembers : kMostMergedKeys;
  std::deque<std::pair<std::string, state::KeyGroup>> keys;
  absl::flat_hash_map<std::string_view, Slot> slots;
  for (size_t i = 0; i < slices.size(); ++i) {
    TableOf(slices[i]).Scan([&](state::Key key, std::string_view record) {
      auto found = slots.find(key.bytes);
      if (found == slots.end() && keys.size() < most) {
        found = slots.emplace(keys.emplace_back(key.bytes, key.group).first, merged_.AddScratch()).first;
      }
      if (found != slots.end()) return merged_.Absorb(found->second, record, slices[i], key);
      const auto has_key = [&](int64_t slice) { return TableOf(slice).Find(key.bytes).has_value(); };
      if (std::ranges::any_of(slices.first(i), has_key)) return;
      aggregator_.Begin(0);
      aggregator_.Absorb(aggregator_.AddScratch(), record, slices[i], key);
      for (const int64_t later : slices.subspan(i + 1)) {
        if (const auto more = TableOf(later).Find(key.bytes)) aggregator_.Absorb(0, *more, later, key);
      }
      visit(key, aggregator_, 0);
    });
  }
  for (Slot slot = 0; slot < keys.size(); ++slot) visit({keys[slot].first, keys[slot].second}, merged_, slot);
  merged_.Begin(0);
}

Aggregator& Slices::ReadKey(std::span<const int64_t> slices, state::Key key) {
  if (slices.size() == 1) {
    aggregator_.Begin(1);
    aggregator_.SetHome(0, slices[0], key);
    if (const auto record = TableOf(slices[0]).Find(key.bytes)) aggregator_.Load(0, *record);
    return aggregator_;
  }
  aggregator_.Begin(0);
  const Slot slot = aggregator_.AddScratch();
  for (const int64_t slice : slices) {
    if (const auto record = TableOf(slice).Find(key.bytes)) aggregator_.Absorb(slot, *record, slice, key);
  }
  return aggregator_;
}

void Slices::Fold(int64_t slice, int64_t into) {
  TableOf(slice).Scan([&](state::Key key, std::string_view record) {
    ReadKey({&into, 1}, key).Absorb(0, record, slice, key);
    TableOf(into).Put(key, aggregator_.Save(0));
  });
  Drop(slice);
}

void Slices::Drop(int64_t slice) {
  recent_table_ = nullptr;
  tables_.Drop(kRecordsTable, slice);
  aggregator_.EraseMembers(slice);
}

state::HashMap& Slices::TableOf(int64_t slice) {
  if (recent_table_ == nullptr || slice != recent_slice_) {
    recent_table_ = &tables_.Hashed(kRecordsTable, slice);
    recent_slice_ = slice;
  }
  return *recent_table_;
}

}  // namespace etl::sql::grouping
