#pragma once

// Conversions with the meaning that they have here. All throw Unsupported.

#include <string>

#include "interop/flink/sql_text.h"
#include "transforms/sql/dialect.h"

namespace etl::flink {

/// With `or_null`, as TRY_CAST. A time also converts to a timestamp, on the first day of 1970.
Value Convert(const Value& value, const Type& type, sql::Dialect dialect = sql::Dialect::kZeta, bool or_null = false);

/// Flink's own CAST.
Value PlainCast(const std::string& sql, const Type& type);

/// A timestamp cut to the milliseconds that Flink's windows and watermarks take. A bigint counts from 1970.
std::string AsWindowTime(const Value& time);

}  // namespace etl::flink
