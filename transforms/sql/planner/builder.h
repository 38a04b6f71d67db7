#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/composite.h"
#include "transforms/sql/parser/query.h"
#include "transforms/sql/planner/names.h"
#include "transforms/sql/planner/relation.h"

namespace etl::sql::planner {

struct OutputColumn {
  std::string name;
  std::string column;
  size_t offset = 0;
  bool may_be_numbered = false;  // If its name is taken.
};

/// A query's rows.
struct Rows {
  RelationPtr relation;
  std::vector<OutputColumn> outputs;
  bool open = false;  // They have all columns of an open table.
};

/// Turns a query into relations: resolves its names, checks its types, and makes joins of its subqueries. Throws
/// QueryError.
class Builder {
 public:
  Builder(std::span<const NamedInput> inputs, Columns& columns) : inputs_(inputs), columns_(columns) {}

  Rows Build(const Query& query) { return BuildQuery(query, nullptr, /*keeps_order=*/true); }

 private:
  /// A query of WITH, and those that it can name.
  struct Definition {
    const NamedQuery* query;
    const Definition* earlier;
  };

  /// What the clauses after GROUP BY see in place of the rows' columns.
  struct Grouping {
    std::vector<NamedExpr> keys;
    std::map<const Expr*, Expr> aggregates;
    ColumnSet ungrouped;
    std::optional<Expr> window_call;     // As in GROUP BY TUMBLE(...).
    const Expr* spark_window = nullptr;  // As in GROUP BY window(...), from which the former was made.
    WindowBounds bounds;
  };

  /// One SELECT, as far as it is built.
  struct Block {
    RelationPtr relation;
    Names names;
    const Names* outer = nullptr;  // Of the query around a subquery.
    std::optional<Grouping> grouping;
    std::vector<std::string> outer_keys;  // All groups and ranks are made for each value of these apart.
    std::span<const SelectItem> items;    // Those that the clause being resolved may name.
    bool selects_open = false;
  };

  enum class Clause { kOn, kWhere, kArgument, kHaving, kSelect };

  /// How a subquery in an expression hangs on the query around it.
  struct Link {
    const Names* outer = nullptr;
    bool needs_keys = false;
    std::vector<Expr> conditions;   // Those of its WHERE that name a column of the query around it.
    std::vector<std::string> keys;  // Its side of each, if it needs those.
    /// Set if it aggregates without GROUP BY. It then has one row even where the join finds none, so its items are
    /// computed after the join, and the last of these says whether HAVING keeps the row.
    std::vector<Expr> lone_row;
  };

  /// Bounds the recursion through queries of WITH, which the parser cannot.
  class Descent {
   public:
    Descent(Builder& builder, size_t offset);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --builder_.depth_; }

   private:
    Builder& builder_;
  };

  // query_builder.cpp
  Rows BuildQuery(const Query& query, Link* link, bool keeps_order);
  Rows BuildTerm(const QueryTerm& term);
  Rows BuildUnion(std::span<const QueryTerm> terms);
  Rows Unite(std::vector<Rows> branches);
  void AlignByName(std::vector<Rows>& branches);
  void AddDistinct(RelationPtr& relation, const std::vector<OutputColumn>& outputs, std::vector<std::string> keys);
  Rows BuildBlock(const QueryBlock& syntax, const Query* query, Link* link);
  void AddWhere(Block& block, const Expr& where, Link* link);
  std::vector<OutputColumn> AddItems(Block& block, const QueryBlock& syntax);
  void AddOrder(Block& block, const Query& query, const std::vector<OutputColumn>& outputs);
  void CountStep(size_t offset);

  // from_builder.cpp
  Block BuildFrom(const TableRef& table, bool may_look_up = false);
  Block BuildNamed(const TableRef& table);
  Block BuildScan(const Name& name, const std::string& alias);
  Block BuildJoin(const TableRef& table);
  void ShareColumns(Block& block, const Names& right, const TableRef& table);
  Block BuildLateral(const TableRef& table);
  Block BuildWindow(const TableRef& table);
  /// The arguments are resolved, and `partition` is that of a session.
  WindowBounds AddWindow(Block& block, const Name& function, std::span<const Expr> arguments,
                         std::vector<std::string> partition);

  // group_builder.cpp
  std::vector<const Expr*> AggregatesOf(const QueryBlock& syntax, const Query* query) const;
  void AddGrouping(Block& block, const QueryBlock& syntax, std::span<const Expr* const> aggregates);
  const Expr& GroupKeyOf(const Block& block, const QueryBlock& syntax, const Expr& key) const;
  Aggregation BuildAggregation(Block& block, const Expr& written);
  void NameResult(Aggregation& call, const std::string& name, size_t offset);
  std::optional<Expr> ResolveWindowBound(Block& block, const Expr& call);
  static Expr Regroup(const Block& block, Expr expr);

  // expression_builder.cpp
  /// Gives the expression over the block's columns, adding to the block what its subqueries and row numbers need.
  Expr Resolve(Block& block, const Expr& expr, Clause clause);
  Expr ResolveNode(Block& block, const Expr& expr, Clause clause);
  Expr ResolveColumn(const Block& block, const Expr& expr, Clause clause) const;
  /// Nothing unless the name means a select item.
  std::optional<Expr> ResolveAlias(Block& block, const Expr& column, Clause clause);
  Expr ResolveRowNumber(Block& block, const Expr& over);
  std::string ResolveToColumn(Block& block, const Expr& expr, Clause clause, const std::string& name = "");
  /// The same for a condition of which it only matters whether it is true.
  Expr ResolveCondition(Block& block, const Expr& condition, Clause clause);

  // spark_builder.cpp
  /// The TUMBLE or HOP that `window(time, size[, slide[, offset]])` is, resolved.
  Expr ResolveSparkWindow(Block& block, const Expr& call);
  /// `window`, `window.start` and the like. Nothing if the expression is none of those.
  static std::optional<Expr> ResolveSparkBounds(const Block& block, const Expr& expr);
  /// The members of `row.*`.
  std::vector<NamedExpr> ResolveMembers(Block& block, const Expr& star);

  // subquery_builder.cpp
  void LinkByKeys(Block& block, Link& link);
  void ResolveLoneRow(Block& block, const QueryBlock& syntax, const Query* query, Link& link);
  Rows BuildSubquery(const Block& block, const Expr& subquery, Link& link, bool of_one_column);
  void JoinSubquery(Block& block, RelationPtr subquery, JoinStep join, size_t offset);
  Expr Mark(Block& block, RelationPtr subquery, std::vector<Expr> conditions, const Expr& source);
  Expr ResolveScalar(Block& block, const Expr& subquery);
  Expr ResolveExists(Block& block, const Expr& exists);
  Expr ResolveIn(Block& block, const Expr& in, Clause clause, bool null_is_false);
  Expr MarkUnknown(Block& block, const Expr& in, const Expr& value);

  std::span<const NamedInput> inputs_;
  Columns& columns_;
  const Definition* definitions_ = nullptr;
  int depth_ = 0;
  int steps_ = 0;
};

/// How a kSortKey sorts.
state::Order OrderOf(const Expr& key);

}  // namespace etl::sql::planner
