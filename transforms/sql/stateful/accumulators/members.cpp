#include "transforms/sql/stateful/accumulators/members.h"

#include <algorithm>

#include "engine/data/batch.h"
#include "transforms/sql/stateful/accumulators/saved_bytes.h"

namespace etl::sql::grouping {
namespace {

Member ReadMember(std::string_view entry) {
  Member member;
  member.count = TakeFixed<int64_t>(entry);
  member.number = TakeFixed<int64_t>(entry);
  member.value = entry;
  return member;
}

struct CopiedEntry {
  std::string key;
  state::KeyGroup group = 0;
  std::string value;
};

}  // namespace

bool Members::Add(const Home& home, std::string_view name, const Member& member) {
  const std::optional<std::string_view> found = home.table->Find(KeyOf(home, name));
  if (!found) {
    Put(home, member);
    return true;
  }
  const Member known = ReadMember(*found);
  // Over inserts the count is never asked for.
  if (call_.over_changes || call_.expires || member.number < known.number) {
    Put(home, {known.count + member.count, std::min(known.number, member.number), known.value});
  }
  return false;
}

bool Members::Remove(const Home& home, std::string_view name) {
  const std::optional<std::string_view> found = home.table->Find(KeyOf(home, name));
  if (!found) return false;
  Member member = ReadMember(*found);
  if (--member.count > 0) {
    Put(home, member);
    return false;
  }
  home.table->Erase({key_, home.group});
  return true;
}

void Members::Scan(const Home& home, std::string_view beginning,
                   absl::FunctionRef<bool(std::string_view, const Member&)> visit) {
  const std::string& prefix = KeyOf(home, beginning);
  const size_t before_name = prefix.size() - beginning.size();
  home.table->Scan(prefix, prefix, [&](state::Key key, std::string_view entry) {
    return visit(key.bytes.substr(before_name), ReadMember(entry));
  });
}

void Members::Copy(const Home& from, const Home& into, absl::FunctionRef<void(std::string_view)> on_new) {
  const std::string prefix = KeyOf(from, "");  // NOLINT(performance-unnecessary-copy-initialization): Add reuses it.
  ScanCopies(*from.table, prefix, [&](state::Key key, std::string_view entry) {
    const std::string_view name = key.bytes.substr(prefix.size());
    if (Add(into, name, ReadMember(entry))) on_new(name);
  });
}

const std::string& Members::KeyOf(const Home& home, std::string_view name) {
  key_ = home.prefix;
  AppendFixed(key_, call_.place);
  return key_.append(name);
}

void Members::Put(const Home& home, const Member& member) {
  entry_.clear();
  AppendFixed(entry_, member.count);
  AppendFixed(entry_, member.number);
  home.table->Put({key_, home.group}, entry_.append(member.value));
}

void ScanCopies(state::SortedMap& table, std::string_view prefix,
                absl::FunctionRef<void(state::Key, std::string_view)> visit) {
  std::vector<CopiedEntry> entries;
  std::string from(prefix);
  for (bool more = true; more;) {
    entries.clear();
    more = false;
    size_t bytes = 0;
    table.Scan(prefix, from, [&](state::Key key, std::string_view value) {
      entries.push_back({std::string(key.bytes), key.group, std::string(value)});
      bytes += key.bytes.size() + value.size();
      more = entries.size() >= kBatchRows || bytes >= kBatchBytes;
      return !more;
    });
    for (const CopiedEntry& entry : entries) visit({entry.key, entry.group}, entry.value);
    if (more) from = entries.back().key + '\0';
  }
}

void EraseAll(state::SortedMap& table, std::string_view prefix) {
  ScanCopies(table, prefix, [&](state::Key key, std::string_view) { table.Erase(key); });
}

std::vector<ColumnPtr> GatherArguments(const Updates& updates) {
  std::vector<RowIndex> rows;
  rows.reserve(updates.items.size());
  for (const Update& item : updates.items) rows.push_back(item.row);
  std::vector<ColumnPtr> columns;
  columns.reserve(updates.arguments.size());
  for (const ColumnPtr& column : updates.arguments) columns.push_back(Gather(*column, rows));
  return columns;
}

std::vector<ColumnBuilder> BuildersOf(std::span<const Type> types) {
  std::vector<ColumnBuilder> builders;
  builders.reserve(types.size());
  for (const Type& type : types) builders.emplace_back(type);
  return builders;
}

}  // namespace etl::sql::grouping
