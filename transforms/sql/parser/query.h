#pragma once

// A whole query as it was written, with its joins, groups and subqueries.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transforms/sql/parser/ast.h"

namespace etl::sql {

enum class JoinType { kCross, kInner, kLeft, kRight, kFull };

/// What follows FROM. Each kind's comment says what it holds beside an alias.
struct TableRef {
  enum class Kind {
    kNamed,     // name; as_of
    kSubquery,  // query; columns
    kWindow,    // name: the function; inputs: one; partition; arguments: the time, then the durations
    kJoin,      // inputs: two; join; condition, or the columns shared by USING
    kLateral,   // inputs: one; view
  };

  Kind kind = Kind::kNamed;
  size_t offset = 0;
  Name name;
  std::shared_ptr<const Query> query;
  std::optional<Name> alias;
  std::vector<Name> columns;
  std::optional<Expr> as_of;
  std::vector<TableRef> inputs;
  std::vector<Expr> partition;
  std::vector<Expr> arguments;
  JoinType join = JoinType::kCross;
  std::optional<Expr> condition;
  std::vector<Name> shared;
  std::optional<LateralView> view;
};

/// From SELECT to HAVING.
struct QueryBlock {
  bool distinct = false;
  std::vector<SelectItem> items;
  TableRef from;
  std::optional<Expr> where;
  std::vector<Expr> group_by;
  std::optional<Expr> having;
};

/// One side of a UNION, or all there is: a block, or else a query in parentheses.
struct QueryTerm {
  size_t offset = 0;
  bool distinct = false;  // The UNION before it has no ALL.
  QueryBlock block;
  std::shared_ptr<const Query> nested;
};

struct NamedQuery {
  Name name;
  std::vector<Name> columns;
  std::shared_ptr<const Query> query;
};

struct Query {
  std::vector<NamedQuery> with;
  std::vector<QueryTerm> terms;
  size_t order_offset = 0;     // Of ORDER BY, or else of LIMIT or OFFSET.
  std::vector<Expr> order_by;  // Each a kSortKey.
  std::optional<int64_t> limit;
  int64_t skipped = 0;
  Dialect dialect = Dialect::kZeta;

  bool IsCut() const { return limit || skipped > 0; }
};

struct Statement {
  Query query;
  std::vector<Name> tables;        // Each mention of one that WITH does not define.
  std::vector<Name> looked_up;     // Those with FOR SYSTEM_TIME AS OF.
  std::vector<std::string> calls;  // The name in each call.
};

}  // namespace etl::sql
