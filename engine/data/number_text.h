#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace etl {

// The parsers ignore blanks at both ends and take a leading '+'. They give nothing for any other text.

/// A number as it was written, with no digit lost: 0.DIGITS times ten to `point`. Views the text that it came from.
struct NumberDigits {
  bool negative = false;
  std::string_view head;  // The digits are `head` and then `tail`, with no zero at either end. Zero has none.
  std::string_view tail;
  int64_t point = 0;

  int64_t size() const { return static_cast<int64_t>(head.size() + tail.size()); }
  /// 0 beyond both ends.
  int digit(int64_t index) const;
  bool IsWhole() const { return size() <= point; }

  /// Compares values, not spellings.
  friend bool operator==(const NumberDigits& left, const NumberDigits& right);
};

/// Takes digits with an optional sign, point and exponent.
std::optional<NumberDigits> ParseDigits(std::string_view text);

/// Also takes "3.0" and "1e3", but no fraction that would be lost.
std::optional<int64_t> ParseInteger(std::string_view text);
/// Also takes NaN and Infinity as Java spells them. A finite number beyond the range gives nothing.
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);
/// "true" or "false" in any letter case, "1" or "0".
std::optional<bool> ParseBoolean(std::string_view text);

void AppendInteger(std::string& out, int64_t value);
/// As Java's toString: the shortest digits, always with a point, and "1.0E7" outside 0.001 to 1e7.
void AppendDouble(std::string& out, double value);
void AppendFloat(std::string& out, float value);

}  // namespace etl
