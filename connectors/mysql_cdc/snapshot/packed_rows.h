#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "connectors/jdbc/connection.h"

namespace etl::cdc {

/// Copies of rows of one width, end to end.
class PackedRows {
 public:
  size_t size() const { return size_; }
  size_t bytes() const { return text_.size() + ends_.size() * sizeof(size_t); }

  /// Returns its place.
  size_t Add(std::span<const jdbc::Cell> row) {
    for (const jdbc::Cell& cell : row) {
      text_ += cell.text;
      ends_.push_back(text_.size() << 1 | (cell.kind == jdbc::Cell::Kind::kNull ? 1 : 0));
    }
    width_ = row.size();
    return size_++;
  }

  /// The cells hold until the next Add.
  std::span<const jdbc::Cell> Get(size_t place, std::vector<jdbc::Cell>& row) const {
    row.resize(width_);
    for (size_t column = 0, at = place * width_; column < width_; ++column, ++at) {
      const size_t begin = at == 0 ? 0 : ends_[at - 1] >> 1;
      row[column] = {(ends_[at] & 1) != 0 ? jdbc::Cell::Kind::kNull : jdbc::Cell::Kind::kText,
                     std::string_view(text_).substr(begin, (ends_[at] >> 1) - begin)};
    }
    return row;
  }

 private:
  std::string text_;
  std::vector<size_t> ends_;  // Of each cell, above a bit that says whether it is null.
  size_t width_ = 0;
  size_t size_ = 0;
};

}  // namespace etl::cdc
