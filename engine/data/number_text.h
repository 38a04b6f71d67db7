#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace etl {

// The parsers ignore blanks at both ends and take a leading '+'. They give nothing for any other text.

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
