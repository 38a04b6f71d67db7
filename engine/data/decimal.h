#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/data/values.h"

namespace etl {

// Rounding is half away from zero. A result that does not fit `precision` digits gives nothing.

/// For exponents from 0 to kMaxDecimalPrecision.
Int128 PowerOfTen(int exponent);

/// Takes any number of digits and an exponent, and ignores blanks at both ends.
std::optional<Decimal> ParseDecimal(std::string_view text, int precision, int scale);

std::optional<Decimal> Rescale(Decimal value, int from_scale, int precision, int scale);

/// Plain digits, with exactly `scale` of them after the point.
void AppendDecimal(std::string& out, Decimal value, int scale);

}  // namespace etl
