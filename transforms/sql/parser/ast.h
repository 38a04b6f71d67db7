#pragma once

// A query as it was written. Nothing here knows a schema, a type or a function.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transforms/sql/dialect.h"

namespace etl::sql {

struct Name {
  std::string text;
  bool quoted = false;
  size_t offset = 0;
  bool any_case = false;  // If nothing has just this name, it means what has it in another letter case.
};

/// Each kind's comment says what its node holds.
enum class ExprKind {
  kNull,         // text: the column that an open table lacks, if the planner has put this in its place
  kBoolean,      // text: as written
  kNumber,       // text: as written, with its minus sign
  kString,       // text: the value
  kColumn,       // names: the path; text: what messages show in its place, if the planner has renamed it
  kParentheses,  // operands: one
  kSign,         // text: + or -; operands: one
  kNot,          // operands: one
  kAnd,          // operands: two or more
  kOr,           // operands: two or more
  kConcat,       // operands: two or more
  kArithmetic,   // operands: two or more, taken from the left; names: the operator after each but the last
  kComparison,   // text: the operator; operands: two
  kIsNull,       // negated; operands: one
  kIsBoolean,    // negated; text: TRUE or FALSE; operands: one
  kBetween,      // negated; operands: the value and the two bounds
  kIn,           // negated; operands: the value, then the list
  kLike,         // negated; operands: the value, the pattern, and perhaps the escape
  kCase,         // operands: WHEN and THEN in pairs, then perhaps ELSE
  kSimpleCase,   // operands: the value, then as for kCase
  kCast,         // text: CAST or TRY_CAST; operands: the value and a kType
  kType,         // text: as written; names: its parameters, or a row's members; operands: the types inside it
  kAccess,    // names: the steps, each a member or else empty for the next subscript; operands: the value, then these
  kCall,      // text: the function as written; operands: the arguments; names: EXTRACT's field; bare
  kInterval,  // text: the amount; names: the unit

  // Only the planner takes these.
  kStar,      // The argument of COUNT(*).
  kDistinct,  // operands: the first argument of an aggregate
  kFilter,    // operands: a call and its condition
  kOver,      // operands: a call, the partition, and then each kSortKey
  kSortKey,   // negated: descending; text: FIRST, LAST or empty, for the nulls; operands: one
  kSubquery,  // query; text: as written; once planned, only operands: the value, and perhaps its count of rows
  kExists,    // operands: a kSubquery
  kInQuery,   // negated; operands: the value and a kSubquery
};

struct Query;

/// A run of operators of one precedence is a single node, so a tree is only as deep as its query is nested.
struct Expr {
  ExprKind kind = ExprKind::kNull;
  size_t offset = 0;
  std::string text;
  bool negated = false;
  bool bare = false;  // A call without parentheses.
  std::vector<Name> names;
  std::vector<Expr> operands;
  std::shared_ptr<const Query> query;
  Dialect dialect = Dialect::kZeta;

  bool is_flinks() const { return IsFlinks(dialect); }
};

inline const Expr& Unparenthesized(const Expr& expr) {
  return expr.kind == ExprKind::kParentheses ? Unparenthesized(expr.operands[0]) : expr;
}

struct SelectItem {
  /// For `*` and `t.*`, a kColumn with the path before the star.
  Expr expr;
  bool star = false;
  std::optional<Name> alias;
};

struct LateralView {
  Name function;  // EXPLODE or POSEXPLODE, in upper case.
  bool outer = false;
  bool keeps_nulls = false;  // A null element gives a row even without OUTER.
  Expr argument;
  std::optional<Name> alias;
  std::vector<Name> columns;
  bool hidden = false;  // It stands for a select item, so `*` leaves its columns out.
};

/// A query over one table, of the form that needs no state.
struct Select {
  std::vector<SelectItem> items;
  Name table;
  std::optional<Name> table_alias;
  std::vector<LateralView> views;
  std::optional<Expr> where;
  Dialect dialect = Dialect::kZeta;
  bool is_part = false;     // Of a plan, so its columns are not yet the query's result.
  bool reads_open = false;  // Its columns stem from an open table, so their rows may lack members.
};

}  // namespace etl::sql
