#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/plugin/composite.h"
#include "transforms/sql/planner/relation.h"

namespace etl::sql::planner {

/// Rows on their way: what some parts or inputs give, and the select over that which is not yet a part.
struct Pipe {
  std::vector<size_t> sources;  // As Part::inputs.
  TablePtr table;               // Theirs, under the names of Columns.
  bool changes = false;
  std::vector<Expr> conditions;
  std::vector<NamedExpr> items;
  std::vector<WindowBounds> windows;  // Those for which no more rows come once the watermark has passed their end.

  /// The place of a column among the items.
  size_t Place(const std::string& column) const;
  std::vector<size_t> Places(std::span<const std::string> columns) const;
  /// The window whose start and end are among those columns, or null.
  const WindowBounds* WindowAmong(std::span<const std::string> columns) const;
};

/// The table with other names for its columns, from `first` on.
Table Renamed(Table table, size_t first, std::span<const std::string> names);

/// Collects the parts of an expansion. It folds filters and projections into as few as it can without computing
/// anything twice. Throws QueryError.
class Parts {
 public:
  Parts(size_t inputs, const Columns& columns)
      : inputs_(inputs), functions_(columns.functions()), blank_(columns.blank()) {}

  static Pipe Open(std::vector<size_t> sources, Table table, bool changes);

  void Filter(Pipe& pipe, const Expr& condition);
  void Project(Pipe& pipe, std::vector<NamedExpr> items);
  /// Adds the computed columns, and drops the others unless they are among `kept`.
  void Narrow(Pipe& pipe, const ColumnSet& kept, std::vector<NamedExpr> computed = {});
  void Explode(Pipe& pipe, const LateralView& view, const ColumnSet& kept);

  /// What the pipe would give. A key of its table survives only if it is passed on unchanged.
  Table TableOf(const Pipe& pipe) const;
  /// Makes a part of the pending select, which gives that table.
  void Flush(Pipe& pipe, Table output);
  /// Leaves nothing pending. For a port, the pipe then also ends in a single part.
  Stream Settle(Pipe& pipe, bool for_port = true);

  /// Adds a part after settled pipes. Its columns from `first` on get the names.
  Pipe Add(const std::string& kind, std::vector<size_t> sources, std::unique_ptr<Operator> keyed, size_t first,
           std::span<const std::string> names);
  void Add(const std::string& kind, Pipe& pipe, std::unique_ptr<Transform> transform, Table output);

  /// Gives one boolean for each row of that table.
  std::shared_ptr<const Transform> MakeCondition(std::vector<Expr> conditions, Table input) const;

  std::span<const Part> added() const { return parts_; }
  /// `id` and `feeds_state` are as in PlanSettings, and `open` is as in Table.
  std::vector<Part> Finish(Pipe pipe, const std::string& id, bool feeds_state, bool open) &&;

 private:
  Select SelectOf(const Pipe& pipe) const;
  size_t Append(const std::string& kind, Part part);
  void AddSelect(Pipe& pipe, Select select, Table output);

  size_t inputs_;
  const FunctionCatalog& functions_;
  Select blank_;
  std::vector<Part> parts_;
  std::map<std::string, int> counts_;  // Of the parts of each kind.
  int fillers_ = 0;
};

}  // namespace etl::sql::planner
