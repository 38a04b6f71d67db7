#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/type.h"
#include "engine/data/values.h"

namespace etl::sql {

/// A run of one pattern letter, or text, or an optional section.
struct DatePatternPart {
  char letter = 0;  // 0 for text, and [ for a section.
  size_t count = 0;
  std::string text;
  std::vector<DatePatternPart> section;
};

/// A pattern of Java's DateTimeFormatter, with English names.
class DatePattern {
 public:
  /// Throws ArgumentError.
  explicit DatePattern(std::string_view pattern);

  /// What the pattern needs and values of this type lack, or nothing.
  std::string WhyNotFor(TypeId type) const;

  bool ShowsFraction() const { return letters_.find_first_of("Sn") != std::string::npos; }

  /// Formats the part of the value that the type, which is date, time or timestamp, has.
  void Append(std::string& out, Timestamp value, TypeId type) const;

  /// Timestamp if the pattern has a year and minutes, else date or time. Throws ArgumentError if it cannot give that.
  TypeId ParsedType() const;

  /// Nothing unless the whole text follows the pattern and names a day and a time that exist. A value with an offset
  /// is converted to UTC. `type` is the ParsedType.
  std::optional<Timestamp> Parse(std::string_view text, TypeId type) const;

 private:
  std::vector<DatePatternPart> parts_;
  std::string letters_;  // Each that occurs, once.
};

}  // namespace etl::sql
