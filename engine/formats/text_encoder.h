#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "engine/data/batch.h"

namespace etl {

/// Whether the text format has a separator for each level of the type. It has seven.
bool FitsTextFormat(const Type& type);

/// Writes rows in SeaTunnel's text format: nothing is quoted or escaped, a null is empty, and times end at the second.
/// Safe on any thread.
class TextEncoder {
 public:
  /// `columns` are the indexes of the columns to write, in the order to write them. Their types fit the format.
  TextEncoder(std::span<const size_t> columns, std::string delimiter);

  /// Appends the fields, with no line break.
  void AppendRow(std::string& out, const Batch& batch, size_t row) const;

 private:
  std::vector<size_t> columns_;
  std::string delimiter_;
};

}  // namespace etl
