#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/data/type.h"

namespace etl {

/// One version of the schema of one table.
struct Table {
  std::string id;  // As SeaTunnel has it: `schema.table`, else the topic or the result table's name.
  std::vector<Field> columns;
  std::vector<std::string> primary_key;
  std::vector<std::vector<std::string>> unique_keys;
  std::string comment;
  bool open = false;  // Its columns come from the data, and later rows may bring more.
};

using TablePtr = std::shared_ptr<const Table>;

/// Which parts of a table, or of a column of rows, anything downstream reads. By default, none.
class FieldUse {
 public:
  static FieldUse Whole();

  bool whole() const { return whole_; }
  bool unused() const { return !whole_ && members_.empty(); }
  /// The use of one column, or of one member of a row.
  const FieldUse& member(size_t index) const;

  /// Adds `use` of what the path of column and member indexes leads to.
  void Add(std::span<const size_t> path, const FieldUse& use);
  void Add(size_t index, const FieldUse& use) { Add({&index, 1}, use); }
  void Merge(const FieldUse& other);

 private:
  bool whole_ = false;
  std::vector<FieldUse> members_;
};

}  // namespace etl
