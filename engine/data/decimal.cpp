#include "engine/data/decimal.h"

#include <array>
#include <cassert>
#include <charconv>
#include <iterator>

#include "engine/data/number_text.h"
#include "engine/data/type.h"

namespace etl {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

Int128 MagnitudeOf(Decimal value) { return value.unscaled < 0 ? -value.unscaled : value.unscaled; }

std::optional<Decimal> DecimalIfItFits(bool negative, Int128 magnitude, int precision) {
  if (magnitude >= PowerOfTen(precision)) return std::nullopt;
  return Decimal{negative ? -magnitude : magnitude};
}

}  // namespace

Int128 PowerOfTen(int exponent) {
  assert(exponent >= 0 && exponent <= kMaxDecimalPrecision);
  return kPowersOfTen[static_cast<size_t>(exponent)];
}

std::optional<Decimal> ParseDecimal(std::string_view text, int precision, int scale) {
  const std::optional<NumberDigits> number = ParseDigits(text);
  if (!number) return std::nullopt;
  const int64_t kept = number->point + scale;
  if (kept > precision) return std::nullopt;
  Int128 magnitude = 0;
  for (int64_t i = 0; i < kept; ++i) magnitude = magnitude * 10 + number->digit(i);
  if (number->digit(kept) >= 5) ++magnitude;
  return DecimalIfItFits(number->negative, magnitude, precision);
}

std::optional<Decimal> Rescale(Decimal value, int from_scale, int precision, int scale) {
  Int128 magnitude = MagnitudeOf(value);
  if (scale >= from_scale) {
    if (__builtin_mul_overflow(magnitude, PowerOfTen(scale - from_scale), &magnitude)) return std::nullopt;
  } else if (from_scale - scale > kMaxDecimalPrecision) {
    magnitude = 0;
  } else {
    const Int128 divisor = PowerOfTen(from_scale - scale);
    magnitude = magnitude / divisor + (magnitude % divisor >= divisor / 2 ? 1 : 0);
  }
  return DecimalIfItFits(value.unscaled < 0, magnitude, precision);
}

void AppendDecimal(std::string& out, Decimal value, int scale) {
  char buffer[kMaxDecimalPrecision + 2];
  const Int128 magnitude = MagnitudeOf(value);
  // Dividing 128 bits is a library call for each digit, and most values need only 64.
  const auto result = magnitude <= UINT64_MAX
                          ? std::to_chars(buffer, std::end(buffer), static_cast<uint64_t>(magnitude))
                          : std::to_chars(buffer, std::end(buffer), magnitude);
  const std::string_view digits(buffer, result.ptr);
  const auto fraction_digits = static_cast<size_t>(scale);

  if (value.unscaled < 0) out += '-';
  if (digits.size() <= fraction_digits) {
    out.append("0.").append(fraction_digits - digits.size(), '0').append(digits);
    return;
  }
  out += digits.substr(0, digits.size() - fraction_digits);
  if (scale > 0) out.append(".").append(digits.substr(digits.size() - fraction_digits));
}

}  // namespace etl
