#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "transforms/sql/parser/ast.h"

namespace etl::sql {

/// SQL that parses to the same tree.
std::string ToSql(const Expr& expr);

/// The name that SeaTunnel gives a select item with no alias: a column's last part, or else the reprinted text.
std::string DefaultColumnName(const Expr& expr);

/// The expression without secrets. What the signature of a state holds must be this, so that any edit shows.
std::string DescribeWhole(const Expr& expr);

/// That for a message: cut short when it is long.
std::string Describe(const Expr& expr);

/// Whether an operand is a key, which no message may show.
bool IsSecretOperand(const Expr& expr, size_t index);

/// The text between two of that quote, with each one within it doubled.
std::string Enclosed(std::string_view text, char quote);

/// The literal of Spark's dialect for that text.
std::string SparkString(std::string_view text);

}  // namespace etl::sql
