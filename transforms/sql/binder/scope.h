#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/data/table.h"
#include "transforms/sql/operators/select.h"
#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// The columns that a query can name, and the slots that its expressions read them from.
class Scope {
 public:
  /// A path as far as it leads through rows.
  struct Reference {
    FieldPath path;
    const Field* field = nullptr;
    std::span<const Name> rest;  // Begins with a key, if the field is a map.
  };

  /// Any of `table_names` may come before a column's name.
  Scope(const Table& table, std::vector<std::string> table_names);

  const Table& table() const { return table_; }
  bool NamesTable(const Name& name) const;

  /// Throws QueryError.
  Reference Resolve(std::span<const Name> names) const;

  /// Reads an input field. If it is only passed on, the reader downstream decides how much of it is needed.
  ExpressionPtr Read(const FieldPath& path, const Type& type, bool computed_on);
  Slot NewSlot() { return slots_++; }
  const std::vector<InputSlot>& inputs() const { return inputs_; }

 private:
  const Table& table_;
  std::vector<std::string> table_names_;
  std::vector<InputSlot> inputs_;
  Slot slots_ = 0;
};

/// The index of a member of the row `owner`. Throws QueryError, also if the type is not a row.
size_t RequireMember(const Type& type, const Name& owner, const Name& member);

}  // namespace etl::sql
