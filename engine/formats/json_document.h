#pragma once

// Brings in simdjson, so only the .cpp files of this folder include it.

#include <simdjson.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "engine/formats/json_lexer.h"

namespace etl {

/// Parses and validates one record at a time. What it returns is valid until the next Parse.
class JsonDocument {
 public:
  /// Returns the cause if the record is not JSON. `keep_digits` costs a further pass over the record.
  std::optional<std::string> Parse(std::string_view record, bool keep_digits);

  simdjson::dom::element root() const { return root_; }

  /// Whether Digits may be called. Only without them do fractions and long integers hold their own values.
  bool has_digits() const { return has_digits_; }
  /// The spelling of an element of the kind DOUBLE.
  std::string_view Digits(simdjson::dom::element number) const {
    return respelt_.numbers[static_cast<size_t>(double(number))];
  }

  /// Gives back the memory that an unusually large record took.
  void Shrink();

 private:
  simdjson::error_code ParseText();

  simdjson::dom::parser parser_;
  simdjson::dom::element root_;
  RespeltJson respelt_;
  bool has_digits_ = false;
};

}  // namespace etl
