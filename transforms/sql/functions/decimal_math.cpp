#include "transforms/sql/functions/decimal_math.h"

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <string>

#include "engine/data/decimal.h"
#include "engine/data/number_text.h"

namespace etl::sql {
namespace {

using UInt128 = unsigned __int128;

/// A magnitude of 256 bits, which holds the product of any two decimals.
struct Wide {
  UInt128 high = 0;
  UInt128 low = 0;

  friend auto operator<=>(const Wide&, const Wide&) = default;
  friend Wide operator+(Wide a, Wide b) { return {a.high + b.high + (a.low + b.low < a.low), a.low + b.low}; }
  friend Wide operator-(Wide a, Wide b) { return {a.high - b.high - (a.low < b.low), a.low - b.low}; }
};

Wide WideProduct(UInt128 a, UInt128 b) {
  const UInt128 a_low = static_cast<uint64_t>(a);
  const UInt128 b_low = static_cast<uint64_t>(b);
  const auto shifted = [](UInt128 middle) { return Wide{middle >> 64, middle << 64}; };
  return Wide{(a >> 64) * (b >> 64), a_low * b_low} + shifted(a_low * (b >> 64)) + shifted((a >> 64) * b_low);
}

struct WideDivision {
  Wide quotient;
  Wide remainder;
};

WideDivision DivideWide(Wide dividend, Wide divisor) {
  if (dividend.high == 0 && divisor.high == 0)
    return {{0, dividend.low / divisor.low}, {0, dividend.low % divisor.low}};
  WideDivision result;
  for (int bit = 255; bit >= 0; --bit) {
    result.quotient = result.quotient + result.quotient;
    result.remainder = result.remainder + result.remainder;
    result.remainder.low |= (bit < 128 ? dividend.low >> bit : dividend.high >> (bit - 128)) & 1;
    if (result.remainder >= divisor) {
      result.remainder = result.remainder - divisor;
      result.quotient.low |= 1;
    }
  }
  return result;
}

Wide DivideRounding(Wide dividend, Wide divisor) {
  const auto [quotient, remainder] = DivideWide(dividend, divisor);
  return remainder + remainder >= divisor ? quotient + Wide{0, 1} : quotient;
}

UInt128 TenTo(int exponent) { return static_cast<UInt128>(PowerOfTen(exponent)); }
bool IsNegative(ScaledDecimal decimal) { return decimal.value.unscaled < 0; }

UInt128 MagnitudeOf(ScaledDecimal decimal) {
  return static_cast<UInt128>(IsNegative(decimal) ? -decimal.value.unscaled : decimal.value.unscaled);
}

/// `scale` is at least the decimal's own.
Wide MagnitudeAt(ScaledDecimal decimal, int scale) {
  if (scale == decimal.scale) return {0, MagnitudeOf(decimal)};
  return WideProduct(MagnitudeOf(decimal), TenTo(scale - decimal.scale));
}

/// Rounds a magnitude whose scale is at least the type's, and at most 38 more.
std::optional<Decimal> Narrow(Wide magnitude, bool negative, int scale, const Type& type) {
  assert(scale >= type.scale());
  if (scale > type.scale()) magnitude = DivideRounding(magnitude, {0, TenTo(scale - type.scale())});
  if (magnitude >= Wide{0, TenTo(type.precision())}) return std::nullopt;
  const auto unscaled = static_cast<Int128>(magnitude.low);
  return Decimal{negative ? -unscaled : unscaled};
}

}  // namespace

std::optional<Decimal> AddDecimals(ScaledDecimal left, ScaledDecimal right, const Type& type) {
  const int scale = std::max({left.scale, right.scale, type.scale()});
  const Wide a = MagnitudeAt(left, scale);
  const Wide b = MagnitudeAt(right, scale);
  if (IsNegative(left) == IsNegative(right)) return Narrow(a + b, IsNegative(left), scale, type);
  return a >= b ? Narrow(a - b, IsNegative(left), scale, type) : Narrow(b - a, IsNegative(right), scale, type);
}

std::optional<Decimal> SubtractDecimals(ScaledDecimal left, ScaledDecimal right, const Type& type) {
  return AddDecimals(left, {{-right.value.unscaled}, right.scale}, type);
}

std::optional<Decimal> MultiplyDecimals(ScaledDecimal left, ScaledDecimal right, const Type& type) {
  const auto is_small = [](ScaledDecimal factor) {
    return factor.value.unscaled == static_cast<int64_t>(factor.value.unscaled);
  };
  if (is_small(left) && is_small(right) && left.scale + right.scale == type.scale()) [[likely]] {
    const Int128 product = left.value.unscaled * right.value.unscaled;
    if (MagnitudeOf({{product}}) < TenTo(type.precision())) return Decimal{product};
  }
  return Narrow(WideProduct(MagnitudeOf(left), MagnitudeOf(right)), IsNegative(left) != IsNegative(right),
                left.scale + right.scale, type);
}

std::optional<Decimal> DivideDecimals(ScaledDecimal left, ScaledDecimal right, const Type& type) {
  const int shift = type.scale() - left.scale + right.scale;
  // If the first of the two steps overflows, the quotient has more than 38 digits whatever the divisor is.
  const int first_step = std::max(shift - kMaxDecimalPrecision, 0);
  UInt128 stepped = 0;
  if (__builtin_mul_overflow(MagnitudeOf(left), TenTo(first_step), &stepped)) return std::nullopt;
  const Wide dividend = WideProduct(stepped, TenTo(std::max(shift - first_step, 0)));
  const Wide divisor = WideProduct(MagnitudeOf(right), TenTo(std::max(-shift, 0)));
  return Narrow(DivideRounding(dividend, divisor), IsNegative(left) != IsNegative(right), type.scale(), type);
}

std::optional<Decimal> DecimalRemainder(ScaledDecimal left, ScaledDecimal right, const Type& type) {
  const int scale = std::max({left.scale, right.scale, type.scale()});
  return Narrow(DivideWide(MagnitudeAt(left, scale), MagnitudeAt(right, scale)).remainder, IsNegative(left), scale,
                type);
}

std::strong_ordering CompareDecimals(ScaledDecimal left, ScaledDecimal right) {
  if (left.scale == right.scale || IsNegative(left) != IsNegative(right)) return left.value <=> right.value;
  const int scale = std::max(left.scale, right.scale);
  const Wide a = MagnitudeAt(left, scale);
  const Wide b = MagnitudeAt(right, scale);
  return IsNegative(left) ? b <=> a : a <=> b;
}

Int128 DropDigits(Int128 value, int64_t count, Rounding rounding) {
  const bool drops_all = count > kMaxDecimalPrecision;
  const Int128 unit = drops_all ? 0 : PowerOfTen(static_cast<int>(count));
  const Int128 kept = drops_all ? 0 : value / unit;
  const Int128 rest = value - kept * unit;
  if (rounding == Rounding::kCeiling) return kept + (rest > 0);
  if (rounding == Rounding::kFloor) return kept - (rest < 0);
  if (rounding == Rounding::kTowardsZero || drops_all) return kept;
  return kept + (rest >= unit / 2) - (-rest >= unit / 2);
}

std::optional<Int128> AppendZeros(Int128 value, int64_t count, int precision) {
  if (value == 0) return 0;
  if (count > precision || MagnitudeOf({{value}}) >= TenTo(precision - static_cast<int>(count))) return std::nullopt;
  return value * PowerOfTen(static_cast<int>(count));
}

double ToDouble(ScaledDecimal decimal) {
  // Within these bounds both numbers are exact as doubles, so their quotient is rounded once.
  if (MagnitudeOf(decimal) < UInt128{1} << 53 && decimal.scale <= 22) {
    return static_cast<double>(decimal.value.unscaled) / static_cast<double>(PowerOfTen(decimal.scale));
  }
  std::string digits;
  AppendDecimal(digits, decimal.value, decimal.scale);
  return *ParseDouble(digits);
}

std::partial_ordering CompareWithDouble(ScaledDecimal left, double right) {
  if (const double rounded = ToDouble(left); rounded != right) return rounded <=> right;
  // The decimal is one spelling of this double, so the shortest needs no more places than it has.
  std::string digits;
  AppendDouble(digits, right);
  const std::optional<Decimal> spelt = ParseDecimal(digits, kMaxDecimalPrecision, left.scale);
  if (!spelt) return 0.0 <=> right;
  return left.value <=> *spelt;
}

}  // namespace etl::sql
