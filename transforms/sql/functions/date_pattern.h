#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/column.h"

namespace etl::sql {

/// A pattern of Java's DateTimeFormatter, with English names.
class DatePattern {
 public:
  /// Throws ArgumentError.
  explicit DatePattern(std::string_view pattern);

  /// What the pattern needs and values of this type lack, or nothing.
  std::string WhyNotFor(TypeId type) const;

  /// Formats a value that is not null, of a column of dates, times or timestamps.
  void Append(std::string& out, const Column& column, size_t row) const;

 private:
  /// A run of one pattern letter, or else text.
  struct Part {
    char letter = 0;
    size_t count = 0;
    std::string text;
  };

  std::vector<Part> parts_;
  char date_letter_ = 0;  // One that needs a date, if any does.
  char time_letter_ = 0;
};

}  // namespace etl::sql
