#pragma once

// The spelling of Flink SQL. All text of a job enters a statement through these functions.

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/column.h"

namespace etl::flink {

/// Something has no counterpart with the same meaning. what() names it: "the function SOUNDEX".
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An expression, with the type that it has here.
struct Value {
  std::string sql;
  Type type;
  bool is_compound = false;  // It needs parentheses beside an operator.
  ColumnPtr constant;        // If its value is known.

  std::string Atom() const { return is_compound ? '(' + sql + ')' : sql; }
};

/// Throws Unsupported.
std::string Quoted(std::string_view name);
/// A string literal. If the text holds a known secret, MaskSecrets will hide the literal's spelling of it too.
std::string Text(std::string_view text);
/// Flink's TIME has whole seconds, so a time is the text that JSON has for it, which sorts alike. Throws Unsupported.
std::string TypeName(const Type& type);
/// The column's first value, which is a scalar or null. Throws Unsupported.
Value Literal(const ColumnPtr& value);
/// An interval literal. Throws Unsupported.
std::string Duration(int64_t millis);

/// Puts the arguments in the places of @0 to @9.
std::string Fill(std::string_view pattern, const std::vector<std::string>& arguments);
std::string Joined(std::span<const std::string> parts, std::string_view separator = ", ");

/// Whether the text has more than spaces and control characters.
std::string IsNotBlank(const std::string& text);

/// An expression of that type that fails the job with the message. `witness` is text that is no constant and not null.
std::string Failure(std::string_view message, const std::string& witness, const Type& type);

}  // namespace etl::flink
