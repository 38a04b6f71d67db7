#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/function.h"
#include "transforms/sql/dialect.h"

namespace etl::sql {

using FunctionPtr = std::unique_ptr<BoundFunction>;

/// What the reference says of a function. The binder takes the name and the least number of arguments from `syntax`,
/// and the tests run the example.
struct FunctionDoc {
  std::string_view syntax;  // "LPAD(s, n[, pad])"
  std::string_view alias;
  std::string_view summary;
  std::string_view example;
  std::string_view example_result;  // As a SQL literal.
  bool varies = false;              // Equal arguments can give another result, so a call is never folded.
};

/// What the binder converts an argument to.
enum class ParameterKind {
  kText,      // A string; a number, boolean, date or time becomes its text.
  kOctets,    // As kText, or bytes.
  kInteger,   // Any integer type; another number, or text, is cast.
  kNumber,    // A number of any type, left as it is.
  kDouble,    // A float or double; another number, or text, is cast.
  kMoment,    // A date, time or timestamp; text is cast to a timestamp.
  kDate,      // A date; a timestamp or text is cast.
  kAny,       // Left as it is, but json becomes its text.
  kDocument,  // Left as it is, even json.
  kTexts,     // This and all further arguments, each of any type, as their text.
  kPieces,    // As kTexts, but an array stays one, with its elements as their text.

  // Only for the form kCollection. Json is read as the array or the map.
  kArray,
  kTextArray,  // An array, with its elements as their text.
  kMap,
  kArrayOrMap,
  kElement,  // A value to compare with the elements of the first argument. Either may be converted.
  kKey,      // A key or an index of the first argument.
  kAlike,    // The parameters repeat, and the arguments of each get a common type.
};

inline bool IsMoment(const Type& type) { return type.id() >= TypeId::kDate && type.id() <= TypeId::kTimestamp; }

/// The type that an argument of this type is converted to, or nothing if the parameter does not take it.
std::optional<Type> ArgumentType(ParameterKind kind, const Type& type);
/// Likewise in Spark, where text is also a number, and bytes are also text.
std::optional<Type> SparkArgumentType(ParameterKind kind, const Type& type);
/// For a message: "an integer".
std::string_view DescribeKind(ParameterKind kind);

/// What is known of an argument before any row is read.
struct Argument {
  Type type;
  ColumnPtr constant;  // Absent if the value depends on the row.
};

struct BuiltinFunction {
  /// All but kCall choose their own types or skip arguments, and so are built by the binder.
  enum class Form { kCall, kCollection, kCoalesce, kNullIf, kIf, kIfNotNull, kMod };
  using Binder = FunctionPtr (*)(std::span<const Argument> arguments);

  FunctionDoc doc;
  std::vector<ParameterKind> parameters;
  /// Takes the converted arguments. Throws ArgumentError.
  Binder bind = nullptr;
  Form form = Form::kCall;

  std::string_view name() const { return doc.syntax.substr(0, doc.syntax.find('(')); }
  bool TakesCount(size_t arguments) const;
};

/// In the order of the reference.
const std::vector<BuiltinFunction>& BuiltinFunctions();
/// Those that only Flink has, or to which it gives another meaning.
const std::vector<BuiltinFunction>& FlinkFunctions();
/// Likewise Spark's.
const std::vector<BuiltinFunction>& SparkFunctions();
/// By name or alias, in any letter case.
const BuiltinFunction* FindBuiltin(std::string_view name, Dialect dialect = Dialect::kZeta);
std::vector<std::string> BuiltinNames(Dialect dialect = Dialect::kZeta);
/// True only for the functions of SeaTunnel 2.3.9, so that no function that is added later changes what a job calls.
bool OutranksUserFunction(std::string_view name);

/// Throws QueryError, at that place in the query, if the name is a function with state, or one of the dialect's that is
/// not built in here.
void RefuseUnsupportedFunction(std::string_view name, size_t offset, Dialect dialect = Dialect::kZeta);

// Each file of functions has one of these, and BuiltinFunctions calls them all.
void AddStringFunctions(std::vector<BuiltinFunction>& functions);
void AddRegexFunctions(std::vector<BuiltinFunction>& functions);
void AddCollectionFunctions(std::vector<BuiltinFunction>& functions);
void AddJsonFunctions(std::vector<BuiltinFunction>& functions);
void AddEncodingFunctions(std::vector<BuiltinFunction>& functions);
void AddHashFunctions(std::vector<BuiltinFunction>& functions);
void AddCipherFunctions(std::vector<BuiltinFunction>& functions);
void AddNumericFunctions(std::vector<BuiltinFunction>& functions);
void AddDateFunctions(std::vector<BuiltinFunction>& functions);
void AddDateTextFunctions(std::vector<BuiltinFunction>& functions);
void AddSystemFunctions(std::vector<BuiltinFunction>& functions);
void AddVectorFunctions(std::vector<BuiltinFunction>& functions);

// Likewise for FlinkFunctions.
void AddFlinkTextFunctions(std::vector<BuiltinFunction>& functions);
void AddFlinkRegexFunctions(std::vector<BuiltinFunction>& functions);
void AddFlinkValueFunctions(std::vector<BuiltinFunction>& functions);
void AddFlinkDateTextFunctions(std::vector<BuiltinFunction>& functions);

// Likewise for SparkFunctions.
void AddSparkTextFunctions(std::vector<BuiltinFunction>& functions);
void AddSparkRegexFunctions(std::vector<BuiltinFunction>& functions);
void AddSparkUrlFunctions(std::vector<BuiltinFunction>& functions);
void AddSparkNumericFunctions(std::vector<BuiltinFunction>& functions);
void AddSparkValueFunctions(std::vector<BuiltinFunction>& functions);
void AddSparkDateFunctions(std::vector<BuiltinFunction>& functions);

/// A function of another dialect under the name that `doc` gives.
BuiltinFunction Renamed(std::string_view name, FunctionDoc doc, Dialect dialect = Dialect::kZeta);

}  // namespace etl::sql
