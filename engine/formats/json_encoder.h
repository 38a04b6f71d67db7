#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/batch.h"
#include "engine/data/temporal.h"

namespace etl {

/// Appends the text as a JSON string. Only quotes, backslashes and control characters are escaped.
void AppendJsonString(std::string& out, std::string_view text);

/// Appends one value of any type as compact JSON. Bytes are Base64; NaN and the infinities are strings.
void AppendJson(std::string& out, const Column& column, size_t row, TimeStyle timestamps = TimeStyle::kJson);

/// Appends a key of a map as a JSON string, and a colon.
void AppendJsonKey(std::string& out, const Column& keys, size_t row);

/// Writes the rows of a table as JSON objects. Safe on any thread.
class JsonEncoder {
 public:
  /// `columns` are the indexes of the columns to write, in the order to write them. `omits_nulls` leaves out the null
  /// fields of rows, at any depth; a null in an array or a map stays.
  JsonEncoder(const Table& table, std::span<const size_t> columns, TimeStyle timestamps = TimeStyle::kJson,
              bool omits_nulls = false);

  /// Appends one object, with no line break.
  void AppendRow(std::string& out, const Batch& batch, size_t row) const;

 private:
  struct Member {
    std::string lead;  // All that precedes the value: `,"name":`.
    size_t column;
  };

  void AppendRowWithoutNulls(std::string& out, const Batch& batch, size_t row) const;

  std::vector<Member> members_;
  TimeStyle timestamps_;
  bool omits_nulls_;
};

}  // namespace etl
