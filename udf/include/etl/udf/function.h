// Makes a function of the ABI out of a callable that takes one row. Include <etl/udf.h> for it.

#pragma once

#include "traits.h"

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace etl::udf {

namespace internal {

template <class Callable>
auto BeginBatch(Callable& callable, int /*preferred*/) -> decltype(callable.BeginBatch()) {
  static_assert(noexcept(callable.BeginBatch()), "BeginBatch must be noexcept");
  return callable.BeginBatch();
}
template <class Callable>
void BeginBatch(Callable& /*callable*/, ...) {}

/// The message of the exception that is being handled.
inline const char* CurrentMessage() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

/// The C form of a type. It points into `type` and `storage`.
inline EtlUdfType Flatten(const Type& type, std::vector<std::vector<EtlUdfType>>& storage) {
  std::vector<EtlUdfType> children;
  children.reserve(type.children.size());
  for (const Type& child : type.children) children.push_back(Flatten(child, storage));
  const EtlUdfType* first = storage.emplace_back(std::move(children)).data();
  return {type.id, type.precision, type.scale, type.name.c_str(), type.children.size(), first};
}

}  // namespace internal

/// A function that was added to a library.
class Function {
 public:
  using ResultTypeRule = std::function<Type(const std::vector<Type>& argument_types)>;

  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  virtual ~Function() = default;

  /// Gives the result type, which a decimal, a row or a view needs. A rule refuses its arguments by throwing.
  void Returns(ResultTypeRule rule) { rule_ = std::move(rule); }
  void Returns(const Type& type) {
    rule_ = [type](const std::vector<Type>& /*argument_types*/) { return type; };
  }

 protected:
  explicit Function(std::string name) : name_(std::move(name)) {
    abi_.struct_size = sizeof(EtlUdfFunction);
    abi_.name = name_.c_str();
    abi_.data = this;
  }

  EtlUdfFunction& abi() { return abi_; }

  /// Throws unless the binding is for such arguments.
  template <class Result, class... Arguments>
  void Accept(EtlUdfBinding& binding) const {
    const size_t count = binding.argument_count;
    if (count != sizeof...(Arguments) || !internal::StartsWith<Arguments...>(binding.argument_types, count)) {
      throw std::invalid_argument("it takes (" + internal::Names<Arguments...>() + ")");
    }
    AcceptAs(binding, internal::Traits<Result>::Default(), internal::Traits<Result>::Matches);
  }

 private:
  friend class Library;

  void AcceptAs(EtlUdfBinding& binding, std::optional<Type> type, bool (*can_hold_result)(const EtlUdfType&)) const {
    if (rule_) type = rule_(std::vector<Type>(binding.argument_types, binding.argument_types + binding.argument_count));
    if (!type) throw std::logic_error("its library must give its result type with Returns");
    std::vector<std::vector<EtlUdfType>> storage;
    const EtlUdfType result = internal::Flatten(*type, storage);
    if (!can_hold_result(result)) throw std::logic_error("the type given with Returns does not fit its C++ result");
    binding.accept(&binding, &result);
  }

  std::string name_;
  ResultTypeRule rule_;
  EtlUdfFunction abi_{};
};

namespace internal {

template <class Callable, class Result, class... Arguments>
class RowFunction final : public Function {
 public:
  RowFunction(std::string name, Callable callable) : Function(std::move(name)), callable_(std::move(callable)) {
    abi().bind = Bind;
    abi().call = [](void* state, EtlUdfCall* call) {
      CallOnRows(*static_cast<Callable*>(state), *call, std::index_sequence_for<Arguments...>());
    };
    abi().release = [](void* state) { delete static_cast<Callable*>(state); };
  }

 private:
  static void* Bind(const EtlUdfFunction* function, EtlUdfBinding* binding) {
    const auto& self = static_cast<const RowFunction&>(*static_cast<const Function*>(function->data));
    try {
      self.template Accept<Result, Arguments...>(*binding);
      return static_cast<void*>(new Callable(self.callable_));
    } catch (...) {
      binding->refuse(binding, CurrentMessage());
      return nullptr;
    }
  }

  template <size_t... kIndex>
  static void CallOnRows(Callable& callable, EtlUdfCall& call, std::index_sequence<kIndex...> /*indexes*/) {
    [[maybe_unused]] const EtlUdfColumn* const columns = call.arguments;
    const size_t rows = call.rows;
    Writer writer(call);
    internal::BeginBatch(callable, 0);
    for (size_t row = 0; row < rows; ++row) {
      if (((!TakesNull<Arguments>::value && etl_udf_is_null(&columns[kIndex], row)) || ...)) continue;
      try {
        Write<Result>(writer, *call.result, row, callable(Traits<Arguments>::Read(columns[kIndex], row)...));
      } catch (...) {
        call.fail_row(&call, row, CurrentMessage());
      }
    }
  }

  Callable callable_;
};

template <class Callable, class Result, class... Arguments>
RowFunction<Callable, std::decay_t<Result>, std::decay_t<Arguments>...> RowFunctionFor(
    const Callable&, std::function<Result(Arguments...)>);

}  // namespace internal

}  // namespace etl::udf
