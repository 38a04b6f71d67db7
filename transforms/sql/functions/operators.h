#pragma once

// The functions behind SQL's operators. The binder has already converted their operands as each requires.

#include <optional>
#include <span>
#include <string_view>

#include "transforms/sql/functions/builtin.h"

namespace etl::sql {

/// One of `+ - * / %`, on two integers, two floating-point numbers or two decimals.
FunctionPtr BindArithmetic(char symbol, const Type& left, const Type& right, const Type& result);
/// Likewise, but a zero divisor gives null, and so does a decimal that overflows. The result may be a float.
FunctionPtr BindSparkArithmetic(char symbol, const Type& left, const Type& right, const Type& result);
FunctionPtr BindNegation(const Type& type);

/// One of `= <> != < <= > >=`. The types are the same, or numeric but not an integer with a decimal.
FunctionPtr BindComparison(std::string_view symbol, const Type& left, const Type& right);

/// Makes of `=` the `<=>` for which null equals null, and nothing else.
FunctionPtr BindNullSafe(FunctionPtr equals);
/// Takes values of that type, and gives the greatest or else the least. Throws ArgumentError.
FunctionPtr BindGreatest(const Type& type, bool greatest, bool skips_nulls);

/// Whether a value equals any of the constants, which are not null and have one type, as for a comparison.
FunctionPtr BindMembership(const Type& type, std::span<const ColumnPtr> constants);

FunctionPtr BindNot();
/// IS NULL if there is no `value`, else IS TRUE or IS FALSE.
FunctionPtr BindIs(std::optional<bool> value);

/// Takes the count of a subquery's rows, and fails if there are several.
FunctionPtr BindOneRowTest();

/// Takes the text, the pattern and perhaps the escape character.
const BuiltinFunction& LikeFunction();

/// Gives nullptr if there is no such cast. The cause of a row's failure names the value.
FunctionPtr BindCast(const Type& from, const Type& to);
/// Likewise, with Flink's spellings and roundings.
FunctionPtr BindFlinkCast(const Type& from, const Type& to);
/// Likewise, with Spark's. Only a number that its new integer type cannot hold fails its row; other failures are null.
FunctionPtr BindSparkCast(const Type& from, const Type& to);
/// Casts the elements of arrays, or the keys and values of maps, by one of the above.
FunctionPtr BindElementCast(const Type& from, const Type& to, FunctionPtr (*bind)(const Type&, const Type&));
/// Gives null where the cast would fail the row.
FunctionPtr NullOnFailure(FunctionPtr cast);

/// These take a map and a key that is stored as its keys are. An absent key has a null value.
FunctionPtr BindMapValue(const Type& map);
FunctionPtr BindMapContainsKey();

enum class Counting { kFromZero, kFromOneOrEnd };
/// Takes an array and an integer. Beyond the ends it gives null.
FunctionPtr BindArrayElement(const Type& array, Counting counting);
FunctionPtr BindRowMember(const Type& row, size_t index);
/// Takes an array of rows, and gives the array of that member.
FunctionPtr BindMemberOfEach(const Type& array, size_t index);

}  // namespace etl::sql
