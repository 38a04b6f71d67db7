// What a library adds its functions to, and its entry point. Include <etl/udf.h> for it.

#pragma once

#include "aggregate.h"
#include "function.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace etl::udf {

/// The functions of this shared library.
class Library {
 public:
  explicit Library(void (*define)(Library&)) {
    abi_.abi_version = ETL_UDF_ABI_VERSION;
    abi_.struct_size = sizeof(EtlUdfLibrary);
    try {
      define(*this);
    } catch (...) {
      error_ = internal::CurrentMessage();
      abi_.error = error_.c_str();
    }
    abi_.function_count = table_.size();
    abi_.functions = table_.data();
    abi_.aggregate_count = aggregates_.size();
    abi_.aggregates = aggregates_.data();
  }

  /// Adds a function, a lambda or an object with one operator(), to be called for each row.
  ///
  /// An argument is a bool, int32_t, int64_t, float, double, Decimal, std::string_view, std::string, Bytes, Date, Time,
  /// Timestamp, Array, Map, Row or Value. A null gives null without a call, unless the argument is a std::optional.
  /// The result is one of these, or a std::vector (an array), a std::vector of std::pair (a map), a std::tuple (a row)
  /// or a std::optional of them. An exception fails its row. Each binding gets its own copy of the callable, which may
  /// therefore keep state without a lock. If it has a `void BeginBatch() noexcept`, that comes before each batch, at
  /// whose start all views of earlier arguments are dead.
  template <class Callable>
  Function& Add(std::string name, Callable callable) {
    using Added = decltype(internal::RowFunctionFor(callable, std::function(callable)));
    Function& function = *functions_.emplace_back(std::make_unique<Added>(std::move(name), std::move(callable)));
    table_.push_back(&function.abi_);
    return function;
  }

  /// Adds an aggregate. A State that is made with {} has seen no row, and has these members:
  ///
  ///   void Add(ARGUMENTS);       Takes a row, with the arguments and nulls of a function.
  ///   void Merge(const State&);  Takes all that another has seen.
  ///   RESULT Result() const;
  ///   void Retract(ARGUMENTS);   Optional: takes back a row that was added.
  ///
  /// Between batches it is kept as its bytes, so it must hold no pointer or view. One that owns memory also has
  /// `std::string Save() const` and `void Load(std::string_view)`. Raise `state_version` whenever those bytes change
  /// their meaning. An exception fails the job.
  template <class State>
  Function& AddAggregate(std::string name, int32_t state_version = 1) {
    using Added = decltype(internal::StructAggregateFor<State>(&State::Add));
    Function& function = *functions_.emplace_back(std::make_unique<Added>(std::move(name), state_version));
    aggregates_.push_back(static_cast<Added&>(function).aggregate());
    return function;
  }

  const EtlUdfLibrary* abi() const { return &abi_; }

 private:
  std::vector<std::unique_ptr<Function>> functions_;
  std::vector<const EtlUdfFunction*> table_;
  std::vector<const EtlUdfAggregate*> aggregates_;
  std::string error_;
  EtlUdfLibrary abi_{};
};

}  // namespace etl::udf

/// Defines the entry point. The block that follows adds the functions to `library`, and runs once.
#define ETL_UDF_LIBRARY(library)                                    \
  static void EtlUdfDefineLibrary(::etl::udf::Library&);            \
  extern "C" const EtlUdfLibrary* etl_udf_library(void) {           \
    static const ::etl::udf::Library instance(EtlUdfDefineLibrary); \
    return instance.abi();                                          \
  }                                                                 \
  static void EtlUdfDefineLibrary(::etl::udf::Library& library)  // NOLINT(bugprone-macro-parentheses): it is a name.
