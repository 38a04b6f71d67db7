#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interop/flink/sql_text.h"
#include "transforms/sql/dialect.h"

namespace etl::flink {

/// A call of a built-in function, with its arguments converted as the binder does.
struct Call {
  std::string name;        // Its first one, in upper case.
  bool is_flinks = false;  // Flink's function of that name, and not SeaTunnel's.
  sql::Dialect dialect = sql::Dialect::kZeta;
  std::vector<Value> arguments;
  Type type;

  /// Fill, with the arguments and then the further texts.
  std::string With(std::string_view pattern, const std::vector<std::string>& further = {}) const;
  /// The text of an argument, or the fallback if it is null or left out. Throws Unsupported unless it is a constant.
  std::string Constant(size_t index, std::string_view fallback = "") const;
};

/// Throws Unsupported.
Value WriteFunction(const Call& call);

/// Nothing unless it is a function of dates and times that can be written.
std::optional<std::string> WriteDateFunction(const Call& call);

/// Flink's subscript, counted from 1, or from the end if negative. It gives null beyond the ends.
std::string ElementAt(const Value& collection, const Value& key);

}  // namespace etl::flink
