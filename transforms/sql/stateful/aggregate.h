#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/function.h"
#include "transforms/sql/stateful/window.h"

namespace etl::sql {

/// The aggregate that gives the array of its values. No query can write this name.
inline constexpr std::string_view kArrayAggregate = "ARRAY OF";

struct AggregateCall {
  std::string function;           // In upper case.
  std::vector<size_t> arguments;  // None for COUNT(*). Without LISTAGG's separator.
  std::string separator = ",";
  bool distinct = false;
  std::optional<size_t> filter;  // A boolean column.
  std::string column;            // The name of its result.
  std::string text;              // As written, for messages.
};

struct AggregateSpec {
  Stream input;
  std::vector<size_t> keys;  // Of a session, its partition. Of an assigned window, they include its bounds.
  std::vector<AggregateCall> calls;
  std::optional<WindowSpec> window;
  bool shows_open_windows = false;  // Each checkpoint gives the windows that have changed, as updates.
  Execution execution;
};

/// Built in or the user's.
bool IsAggregate(std::string_view function, const FunctionCatalog& functions);

/// Throws ArgumentError if the call does not fit its input.
Type AggregateResultType(const AggregateCall& call, const Stream& input, const FunctionCatalog& functions);

/// Its columns are the keys; the WindowColumns, unless there is no window or an assigned one; and then the results.
/// Without keys or a window, a batch job gives one row even for no input. Throws ArgumentError.
std::unique_ptr<Operator> MakeAggregate(AggregateSpec spec, const FunctionCatalog& functions);

}  // namespace etl::sql
