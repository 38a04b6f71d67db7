#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/sql/stateful/accumulators/call.h"
#include "transforms/sql/stateful/stored_rows.h"

namespace etl::sql::grouping {

/// A value that one call keeps for one group, in an entry of its own.
struct Member {
  int64_t count = 1;
  int64_t number = 0;      // Of the first row that had it.
  std::string_view value;  // The arguments, as an encoded row.
};

/// The members of one call. Those of a group are sorted by their names.
class Members {
 public:
  explicit Members(const Call& call) : call_(call) {}

  /// Returns whether it is new.
  bool Add(const Home& home, std::string_view name, const Member& member);
  /// Returns whether that was the last with this name. An unknown name is ignored.
  bool Remove(const Home& home, std::string_view name);
  /// Those whose names begin so, for as long as `visit` returns true. It must leave the table alone.
  void Scan(const Home& home, std::string_view beginning,
            absl::FunctionRef<bool(std::string_view name, const Member& member)> visit);
  /// Adds all of one home to another, and tells of each that is new there.
  void Copy(const Home& from, const Home& into, absl::FunctionRef<void(std::string_view name)> on_new);

 private:
  const std::string& KeyOf(const Home& home, std::string_view name);
  void Put(const Home& home, const Member& member);

  const Call& call_;
  std::string key_;
  std::string entry_;
};

/// As SortedMap::Scan of all with that prefix, but `visit` may change the table.
void ScanCopies(state::SortedMap& table, std::string_view prefix,
                absl::FunctionRef<void(state::Key key, std::string_view value)> visit);
void EraseAll(state::SortedMap& table, std::string_view prefix);

/// The arguments with one row for each of the items.
std::vector<ColumnPtr> GatherArguments(const Updates& updates);
std::vector<ColumnBuilder> BuildersOf(std::span<const Type> types);

}  // namespace etl::sql::grouping
