#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/data/column.h"
#include "engine/data/column_builder.h"

namespace etl {

/// Appends a value of any type as Java's toString shows it in SeaTunnel, which is what Replace, Split, CONCAT and a
/// cast to string all see. A null is "null".
void AppendValueText(std::string& out, const Column& column, size_t row);

/// The text of each value as a string column, with nulls kept. A string column is returned as it is.
ColumnPtr ToTextColumn(const ColumnPtr& column);

/// Converts text to the builder's scalar type and appends it; bytes are read as Base64. Returns false, and appends
/// nothing, when the text is no value of that type.
[[nodiscard]] bool AppendParsed(ColumnBuilder& builder, std::string_view text);

/// Why AppendParsed refused the text: `"3000000000" is out of range for int`.
std::string WhyNotParsed(const Type& type, std::string_view text);

}  // namespace etl
