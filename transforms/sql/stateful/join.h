#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/plugin/operator.h"
#include "engine/plugin/source.h"
#include "engine/plugin/transform.h"
#include "transforms/sql/stateful/stream.h"

namespace etl::sql {

enum class JoinKind {
  kInner,
  kLeft,
  kRight,
  kFull,
  kMark,  // Gives each left row once, with a boolean column "matched" that says whether any right row matches it.
};

/// Whether the rows of that side come out even if nothing matches them.
bool IsOuter(JoinKind kind, size_t port);

struct JoinSide {
  Stream input;
  std::vector<size_t> keys;  // Of the same types on both sides; perhaps none. A null in one matches nothing.
  size_t time_column = 0;    // Of an interval join, the event time. Of a window join, the window's end.
};

/// The right row's time lies from `lowest_ms` to `highest_ms` after the left row's, both included. They only say how
/// long rows are kept: the condition holds the comparisons too, since times may have digits below the millisecond.
struct JoinInterval {
  int64_t lowest_ms = 0;
  int64_t highest_ms = 0;
};

struct JoinSpec {
  JoinKind kind = JoinKind::kInner;
  std::array<JoinSide, 2> sides;  // No name is in both.
  /// The rest of ON, if any. Bound to the columns of both sides, it gives one boolean for each pair that does not fail.
  std::shared_ptr<const Transform> condition;
  std::vector<std::string> condition_texts;  // Its terms, without secrets. Saved matches hold only under these.
  std::optional<JoinInterval> interval;      // Only when streaming, and over inserts.
  bool by_window = false;                    // Likewise. The keys then include the window's bounds.
  /// In a join of micro-batches, the side whose rows stay in the state at the end of each, to meet the next.
  std::optional<size_t> reference_port;
  Execution execution;
};

/// Its columns are the left's, then the right's.
std::unique_ptr<Operator> MakeJoin(JoinSpec spec);

struct LookupJoinSpec {
  JoinKind kind = JoinKind::kInner;  // Or kLeft.
  std::vector<size_t> keys;          // Of the input, with the types of the table's.
  const Source* source = nullptr;
  std::vector<size_t> table_keys;
  std::vector<size_t> table_columns;           // Those to append,
  std::vector<Field> appended;                 // and as what.
  std::shared_ptr<const Transform> condition;  // As in JoinSpec.
};

std::unique_ptr<Transform> MakeLookupJoin(LookupJoinSpec spec);

}  // namespace etl::sql
