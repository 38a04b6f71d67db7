#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/batch.h"

namespace etl::sql::ranks {

/// The net effect on one partition's result of an insert, a delete, or both halves of an update.
///
/// A row is always taken away before it is added again, so that a sink may be keyed by the rank or by the row.
class RankChanges {
 public:
  using Emitter = absl::FunctionRef<void(RowKind kind, std::string_view row, int64_t rank)>;

  /// For a result that shows ranks: another row, or none, now holds one.
  void Replace(int64_t rank, std::optional<std::string_view> before, std::optional<std::string_view> after);
  /// For one that does not.
  void Enter(std::string_view row);
  void Leave(std::string_view row);

  /// Emits and forgets all. `rows_sank` if the rows that shifted got worse ranks. `vacated` is the rank that an updated
  /// row had.
  void Flush(bool rows_sank, std::optional<int64_t> vacated, Emitter emit);

 private:
  /// A row in `bytes_`.
  struct Held {
    size_t begin = 0;
    size_t size = SIZE_MAX;  // So if there is none.
  };
  struct Holders {
    int64_t rank = 0;
    Held before;
    Held after;
  };

  Held Hold(std::optional<std::string_view> row);
  std::optional<std::string_view> RowOf(Held held) const;
  /// Leaves one entry for each rank whose row has changed, in ascending order.
  void NetRanks();
  void EmitRank(const Holders& holders, Emitter emit) const;

  std::string bytes_;
  std::vector<Holders> ranks_;
  std::vector<std::string> entered_;
  std::vector<std::string> left_;
};

}  // namespace etl::sql::ranks
