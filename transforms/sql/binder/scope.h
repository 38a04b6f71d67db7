#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/table.h"
#include "transforms/sql/binder/repeats.h"
#include "transforms/sql/operators/json_field.h"
#include "transforms/sql/operators/select.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// The columns that a query can name, and the slots that its expressions read them from.
///
/// The input's columns come first, then those of the lateral views, then the select items that the views read. The
/// input's rows are level 0, and those that the n-th view makes are level n.
class Scope {
 public:
  /// A path as far as it leads through rows.
  struct Reference {
    FieldPath path;
    const Field* field = nullptr;  // Null if the rows lack it and may, so that it reads as null.
    std::span<const Name> rest;    // Not empty only if the field is a map or json, or in Spark an array.
  };

  /// Any of `table_names` may come before the name of an input column. The views' columns have no types yet.
  Scope(const Table& table, std::vector<std::string> table_names, const Select& select);

  const Table& table() const { return table_; }
  bool is_sparks() const { return is_sparks_; }
  bool NamesTable(const Name& name) const;

  const Field& field(size_t column) const { return columns_[column].field; }
  void SetType(size_t column, Type type) { columns_[column].field.type = std::move(type); }
  /// Adds a select item that only the views can name, and returns its column.
  size_t AddShared(Field field);

  /// In the expression of a view, numbered from 1, a name means the latest column of that name. Elsewhere, at 0, it
  /// means the input's column if there is one, as in SeaTunnel, unless the dialect is Spark's.
  void EnterView(size_t view) { view_ = view; }

  /// The level of the rows that the expression being bound is evaluated on.
  size_t level() const { return level_; }
  void set_level(size_t level) { level_ = level; }
  /// The highest level of the columns that the expression names.
  size_t LevelOf(const Expr& expr) const;

  /// Throws QueryError.
  Reference Resolve(std::span<const Name> names) const;
  /// The index of a member of `owner`, or nothing if it may be missing and is. Throws QueryError, also if the type has
  /// no members.
  std::optional<size_t> FindMember(const Type& type, const std::string& owner, const Name& member) const;
  /// Whether a value of this type stands for a row, an array or a map that no row has had yet.
  bool IsAbsent(const Type& type) const;

  /// Reads a field. If it is only passed on, the reader downstream decides how much of it is needed.
  ExpressionPtr Read(const FieldPath& path, const Type& type, bool computed_on);
  /// Reads a part of a json field.
  ExpressionPtr ReadJson(const FieldPath& path, JsonPath part);
  Slot NewSlot() { return slots_++; }
  /// As Repeats::Share. Not beside views, where a name has several meanings.
  ExpressionPtr Share(const Expr& expr, ExpressionPtr bound) {
    return views_.empty() ? repeats_.Share(expr, std::move(bound), slots_) : std::move(bound);
  }
  const std::vector<InputSlot>& inputs() const { return inputs_; }

 private:
  struct Entry {
    Field field;
    size_t level = 0;
  };

  std::optional<size_t> Find(const Name& name) const;
  /// Finds the column that a path begins with, and drops the name of a table or view from the path.
  std::optional<size_t> Locate(std::span<const Name>& names) const;
  [[noreturn]] void FailUnknown(std::span<const Name> names) const;

  const Table& table_;
  std::vector<std::string> table_names_;
  std::span<const LateralView> views_;
  bool is_sparks_;
  bool may_lack_members_;
  std::vector<Entry> columns_;
  size_t view_ = 0;
  size_t level_ = 0;
  std::vector<InputSlot> inputs_;
  std::vector<std::pair<FieldPath, std::shared_ptr<JsonField>>> json_fields_;
  Repeats repeats_;
  Slot slots_ = 0;
};

}  // namespace etl::sql
