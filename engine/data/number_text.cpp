#include "engine/data/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>

#include "engine/data/text.h"
#include "engine/data/values.h"

namespace etl {
namespace {

/// Consumes a sign, and says whether it was a minus.
bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

std::string_view TakeDigitRun(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// Saturates far beyond the length of any text, where all exponents have the same effect.
std::optional<int64_t> TakeExponent(std::string_view& text) {
  constexpr int64_t kLargest = 1'000'000'000'000'000;
  if (!text.starts_with('e') && !text.starts_with('E')) return 0;
  text.remove_prefix(1);
  const bool negative = TakeSign(text);
  const std::string_view digits = TakeDigitRun(text);
  if (digits.empty()) return std::nullopt;
  int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), kLargest);
  return negative ? -exponent : exponent;
}

size_t RemoveLeadingZeros(std::string_view& digits) {
  const size_t zeros = std::min(digits.find_first_not_of('0'), digits.size());
  digits.remove_prefix(zeros);
  return zeros;
}

void RemoveTrailingZeros(std::string_view& digits) {
  while (digits.ends_with('0')) digits.remove_suffix(1);
}

template <class T>
std::optional<T> ParseFloating(std::string_view text) {
  text = TrimBlanks(text);
  const std::optional<NumberDigits> digits = ParseDigits(text);
  const T sign = TakeSign(text) ? -1 : 1;
  if (!digits) {
    if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
    if (text == "Infinity") return sign * std::numeric_limits<T>::infinity();
    return std::nullopt;
  }
  T value = 0;  // Stays zero when the number is too small for the type.
  const bool in_range = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  if (!in_range && digits->point > 0) return std::nullopt;
  return sign * value;
}

template <class T>
void AppendFloating(std::string& out, T value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    return;
  }
  char buffer[32];
  const char* const end = std::to_chars(buffer, std::end(buffer), value, std::chars_format::scientific).ptr;
  const NumberDigits number = *ParseDigits({buffer, end});
  const bool plain = number.point >= -2 && number.point <= 7;
  const int64_t whole_digits = plain ? number.point : 1;

  if (number.negative) out += '-';
  if (whole_digits <= 0) out += '0';
  for (int64_t i = std::min<int64_t>(whole_digits, 0); i < std::max(number.size(), whole_digits + 1); ++i) {
    if (i == whole_digits) out += '.';
    out += static_cast<char>('0' + number.digit(i));
  }
  if (!plain) {
    out += 'E';
    AppendInteger(out, number.point - 1);
  }
}

}  // namespace

int NumberDigits::digit(int64_t index) const {
  if (index < 0 || index >= size()) return 0;
  const auto place = static_cast<size_t>(index);
  return (place < head.size() ? head[place] : tail[place - head.size()]) - '0';
}

bool operator==(const NumberDigits& left, const NumberDigits& right) {
  if (left.size() != right.size() || left.point != right.point) return false;
  for (int64_t i = 0; i < left.size(); ++i) {
    if (left.digit(i) != right.digit(i)) return false;
  }
  return left.negative == right.negative || left.size() == 0;
}

std::optional<NumberDigits> ParseDigits(std::string_view text) {
  text = TrimBlanks(text);
  NumberDigits number;
  number.negative = TakeSign(text);
  number.head = TakeDigitRun(text);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    number.tail = TakeDigitRun(text);
  }
  const std::optional<int64_t> exponent = TakeExponent(text);
  if (number.size() == 0 || !exponent || !text.empty()) return std::nullopt;

  RemoveLeadingZeros(number.head);
  number.point = *exponent + std::ssize(number.head);
  if (number.head.empty()) number.point -= static_cast<int64_t>(RemoveLeadingZeros(number.tail));
  RemoveTrailingZeros(number.tail);
  if (number.tail.empty()) RemoveTrailingZeros(number.head);
  if (number.size() == 0) number.point = 0;
  return number;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t plain = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), plain);
  if (error == std::errc() && end == text.data() + text.size()) return plain;

  constexpr int kMostDigits = std::numeric_limits<int64_t>::digits10 + 1;
  const std::optional<NumberDigits> number = ParseDigits(text);
  if (!number || !number->IsWhole() || number->point > kMostDigits) return std::nullopt;
  Int128 value = 0;
  for (int64_t i = 0; i < number->point; ++i) value = value * 10 + number->digit(i);
  if (number->negative) value = -value;
  if (value < INT64_MIN || value > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::optional<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text); }

std::optional<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text); }

std::optional<bool> ParseBoolean(std::string_view text) {
  text = TrimBlanks(text);
  if (text == "1" || EqualsIgnoringCase(text, "true")) return true;
  if (text == "0" || EqualsIgnoringCase(text, "false")) return false;
  return std::nullopt;
}

void AppendInteger(std::string& out, int64_t value) {
  char buffer[24];
  out.append(buffer, static_cast<size_t>(std::to_chars(buffer, std::end(buffer), value).ptr - buffer));
}

void AppendDouble(std::string& out, double value) { AppendFloating(out, value); }

void AppendFloat(std::string& out, float value) { AppendFloating(out, value); }

}  // namespace etl
