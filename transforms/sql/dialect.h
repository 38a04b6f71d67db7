#pragma once

namespace etl::sql {

/// Whose meaning a query has where they differ. InLong's is Flink's, but for a function that it brings along.
enum class Dialect { kZeta, kFlink, kInLong, kSpark };

constexpr bool IsFlinks(Dialect dialect) { return dialect == Dialect::kFlink || dialect == Dialect::kInLong; }

}  // namespace etl::sql
