#pragma once

// What the transforms share that make fields of the text in one field.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/plugin/registry.h"

namespace etl {

/// A column, or a member of one by its dotted path, read as text. Letter case counts only if names differ in no more.
class TextField {
 public:
  /// Throws JobError if the table has no such column and is not open. What else is absent is null.
  TextField(const Table& table, const Located<std::string>& name);

  const std::string& name() const { return name_; }
  ColumnPtr Read(const Batch& rows) const;

 private:
  std::string name_;
  std::vector<size_t> path_;  // Empty if it is absent.
};

/// Whether the table has what a TextField of that name reads.
bool HasField(const Table& table, const std::string& name);

/// The field of that name, or else the first whose name differs only in its letter case.
std::optional<size_t> FindFieldInAnyCase(std::span<const Field> fields, std::string_view name);

/// Where new fields go.
struct Destination {
  std::optional<std::string> nested_in;  // They are the members of this column.
  bool replaces_row = false;             // The input's columns go.
  bool may_grow = false;                 // A later plan may have more of them.
  bool replaces_only_source = false;     // With replaces_row: the other columns follow the new ones, and outrank them.
  std::string source;
};

/// Whether a step of that block may meet more fields while the job runs.
bool MayMeetMoreFields(const PluginContext& context);

/// Puts new fields among the columns of a table. Each takes the place of a column of its name.
class Placement {
 public:
  Placement(const Table& input, std::vector<Field> fields, const Destination& destination);

  const TablePtr& output() const { return output_; }
  /// Of the new fields, in their order.
  const Type& row_type() const { return row_type_; }

  /// `fields` is a column of row_type().
  Batch Put(const Batch& input, const ColumnPtr& fields) const;

 private:
  Type row_type_;
  bool nests_;
  bool keeps_row_;
  std::vector<size_t> targets_;
  std::vector<std::pair<size_t, size_t>> carried_;  // From the input to the output, though the row is replaced.
  TablePtr output_;
};

}  // namespace etl
