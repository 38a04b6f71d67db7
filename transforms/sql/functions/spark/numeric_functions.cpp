// Spark's arithmetic and functions of numbers, which give null where SeaTunnel's fail.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

struct SparkLog {
  static constexpr FunctionDoc kDoc{
      "LOG(x[, y])", "LN",
      "The natural logarithm of `x`, or that of `y` to the base `x`. In all logarithms, 0 or less gives null.",
      "LOG(0) IS NULL", "TRUE"};
  void operator()(Result& out, double first, Omittable<double> second) const {
    if (first <= 0 || second.value_or(1) <= 0) return out.SetNull();
    out.Set(second ? std::log(*second) / std::log(first) : std::log(first));
  }
};

struct SparkLog2 {
  static constexpr FunctionDoc kDoc{"LOG2(x)", "", "The logarithm to base 2.", "LOG2(8)", "3D"};
  void operator()(Result& out, double value) const {
    value <= 0 ? out.SetNull() : out.Set(std::log(value) / std::numbers::ln2);
  }
};

struct SparkLog10 {
  static constexpr FunctionDoc kDoc{"LOG10(x)", "", "The logarithm to base 10.", "LOG10(100)", "2D"};
  void operator()(Result& out, double value) const { value <= 0 ? out.SetNull() : out.Set(std::log10(value)); }
};

struct SparkSign {
  static constexpr FunctionDoc kDoc{"SIGN(x)", "SIGNUM", "-1, 0 or 1, as a double.", "SIGN(-7)", "-1D"};
  void operator()(Result& out, double value) const { out.Set(value > 0 ? 1 : value < 0 ? -1 : value); }
};

FunctionPtr BindPositiveMod(std::span<const Argument> given) {
  if (given[0].type.IsInteger() && given[1].type.IsInteger()) {
    return Vectorize(std::max(given[0].type.id(), given[1].type.id()), [](Result& out, int64_t left, int64_t right) {
      if (right == 0) return out.SetNull();
      const Int128 rest = Int128{left} % right;
      out.SetInteger(rest < 0 ? (rest + right) % right : rest);
    });
  }
  throw ArgumentError("it takes integers; CAST them, or write (x % y + y) % y");
}

}  // namespace

FunctionPtr BindSparkArithmetic(char symbol, const Type& left, const Type& right, const Type& result) {
  if (result.id() == TypeId::kDecimal) return NullOnFailure(BindArithmetic(symbol, left, right, result));
  if (result.IsInteger() && symbol == '%') {
    return Vectorize(result, [](Result& out, int64_t a, int64_t b) {
      b == 0 ? out.SetNull() : out.Set(b == -1 ? 0 : a % b);  // The smallest bigint would trap.
    });
  }
  if (result.IsInteger()) return BindArithmetic(symbol, left, right, result);
  return Vectorize(result, [symbol, is_float = result.id() == TypeId::kFloat](Result& out, double a, double b) {
    if (b == 0 && (symbol == '/' || symbol == '%')) return out.SetNull();
    const double value = symbol == '+'   ? a + b
                         : symbol == '-' ? a - b
                         : symbol == '*' ? a * b
                         : symbol == '/' ? a / b
                                         : std::fmod(a, b);
    out.Set(is_float ? double{static_cast<float>(value)} : value);
  });
}

void AddSparkNumericFunctions(std::vector<BuiltinFunction>& functions) {
  using enum TypeId;
  functions.insert(
      functions.end(),
      {Define<SparkLog, kDouble>(),
       Define<SparkLog2, kDouble>(),
       Define<SparkLog10, kDouble>(),
       Define<SparkSign, kDouble>(),
       Renamed("POWER", {"POW(x, y)", "", "As `POWER`.", "POW(2, 10)", "1024D"}),
       {{"PMOD(n, m)", "", "The remainder of integers that is not negative; null if `m` is 0.", "PMOD(-7, 3)", "2"},
        {ParameterKind::kNumber, ParameterKind::kNumber},
        BindPositiveMod}});
  // With a seed, Spark's gives a sequence that depends on its partitions.
  BuiltinFunction random = Renamed(
      "RAND", {"RAND()", "", "A random double from 0 up to below 1. It takes no seed.", "RAND() < 1", "TRUE", true});
  random.parameters.clear();
  functions.push_back(std::move(random));
}

}  // namespace etl::sql
