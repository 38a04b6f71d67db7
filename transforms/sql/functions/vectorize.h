#pragma once

// Turns a function of one row into a function of columns. The function is a callable
//
//   void operator()(Result& out, Parameters...)
//
// that gives `out` exactly one value, null or failure. Its parameters say how it treats nulls:
//
//   T                 a type of values.h; a null gives null, and the function is not called
//   Omittable<T>      the same, and empty if the argument was left out
//   std::optional<T>  empty if the argument is null or was left out
//   Octets, AnyValue, Texts, Pieces   see below

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "engine/data/column_builder.h"
#include "engine/plugin/text_budget.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/text/utf8.h"

namespace etl::sql {

using Text = std::string_view;

inline constexpr Text kDivisionByZero = "division by zero";
inline constexpr Text kHexDigits = "0123456789abcdef";

template <class T>
struct Omittable : std::optional<T> {};

/// A string or bytes.
struct Octets {
  std::string_view bytes;
  bool is_text;
};

/// A value of any type that is not null.
struct AnyValue {
  const Column& column;
  size_t row;
};

/// The last arguments, however many. Each is a string, and may be null.
struct Texts {
  std::span<const ColumnPtr> columns;
  size_t row;
};

/// As Texts, but each may also be an array of strings.
struct Pieces : Texts {};

/// Takes the outcome of each row in turn.
class Result {
 public:
  Result(const Type& type, size_t rows, RowErrors& errors) : builder_(type, rows), errors_(errors) {}

  /// T is the result type's own from values.h. Text is copied.
  template <class T>
  void Set(T value) {
    builder_.Append(value);
  }
  void Set(const std::string& text) { Set(Text(text)); }
  void Set(Text text);

  /// Sets text that is static or part of an argument, without copying it.
  void Borrow(Text text) {
    builder_.AppendBorrowed(text);
    borrowed_ = true;
  }

  /// Sets text of that size and returns its bytes to be filled, or fails the row for its size and returns nullptr.
  char* Allocate(size_t size);

  /// Fails the row if the result's type cannot hold the value.
  void SetInteger(Int128 value) {
    const auto narrow = static_cast<int64_t>(value);
    if (narrow != value || !FitsInteger(type().id(), narrow)) [[unlikely]] {
      return FailOverflow();
    }
    Set(narrow);
  }

  /// Counts the bytes of a value that is given to the builder directly. Throws BatchTooLarge.
  void Spend(size_t bytes) { budget_.Spend(bytes); }

  void SetNull() { builder_.AppendNull(); }
  template <class T>
  void SetOrNull(const std::optional<T>& value) {
    value ? Set(*value) : SetNull();
  }

  /// The evaluator adds the expression and the values of its arguments to the cause.
  void Fail(std::string_view cause);
  void FailOverflow();

  const Type& type() const { return builder_.type(); }
  ColumnBuilder& builder() { return builder_; }
  ColumnPtr Finish(std::span<const ColumnPtr> arguments);

 private:
  ColumnBuilder builder_;
  RowErrors& errors_;
  TextBudget budget_;
  bool borrowed_ = false;
};

/// Keeps what a function makes from some of its text arguments, such as a compiled pattern, for as long as they stay
/// the same: for constants, for ever. T's constructor throws ArgumentError if they are wrong.
template <class T, size_t kTexts = 1>
class Prepared {
 public:
  /// Fails the row and returns nullptr if the texts are wrong.
  template <class... Sources>
  T* Get(Result& out, Sources... texts) {
    size_t i = 0;
    if (!value_ || ((texts_[i++] != texts) || ...)) [[unlikely]] {
      try {
        Make(texts...);
      } catch (const ArgumentError& error) {
        out.Fail(error.what());
        return nullptr;
      }
    }
    return &*value_;
  }

  /// Prepares when the query is bound, so that a wrong constant is the job's error. Nothing if any text is unknown.
  template <class... Sources>
  T* Prepare(const Sources&... texts) {
    if (!(texts.has_value() && ...)) return nullptr;
    Make(*texts...);
    return &*value_;
  }

 private:
  template <class... Sources>
  void Make(Sources... texts) {
    value_.emplace(texts...);
    size_t i = 0;
    ((texts_[i++] = texts), ...);
  }

  std::string texts_[kTexts];
  std::optional<T> value_;
};

/// An argument's text if it is a constant and not null; empty text if it was left out.
std::optional<Text> ConstantText(std::span<const Argument> arguments, size_t index);

/// Appends the elements of an array of strings, and skips nulls unless they have a text. Stops beyond kMaxTextBytes.
void AppendElements(std::string& out, AnyValue array, Text separator, std::optional<Text> for_null);

namespace vectorize_internal {

using Columns = std::span<const ColumnPtr>;

template <class T>
struct Reader {
  static constexpr ParameterKind kKind = std::is_same_v<T, Text>      ? ParameterKind::kText
                                         : std::is_same_v<T, int64_t> ? ParameterKind::kInteger
                                         : std::is_same_v<T, double>  ? ParameterKind::kDouble
                                                                      : ParameterKind::kAny;
  Reader(Columns arguments, size_t index) : view(arguments[index]->View<T>()) {}
  bool GivesNull(size_t row) const { return view.IsNull(row); }
  T Read(size_t row) const { return view[row]; }

  ColumnView<T> view;
};

template <class T>
struct Reader<Omittable<T>> {
  static constexpr ParameterKind kKind = Reader<T>::kKind;
  Reader(Columns arguments, size_t index)
      : given(index < arguments.size()), view(given ? arguments[index]->View<T>() : ColumnView<T>({}, {}, 0)) {}
  bool GivesNull(size_t row) const { return view.IsNull(row); }
  Omittable<T> Read(size_t row) const { return {given ? std::optional(view[row]) : std::nullopt}; }

  bool given;
  ColumnView<T> view;
};

template <class T>
struct Reader<std::optional<T>> : Reader<Omittable<T>> {
  using Reader<Omittable<T>>::Reader;
  bool GivesNull(size_t /*row*/) const { return false; }
  std::optional<T> Read(size_t row) const {
    return this->given && !this->view.IsNull(row) ? std::optional(this->view[row]) : std::nullopt;
  }
};

template <>
struct Reader<Octets> : Reader<Text> {
  static constexpr ParameterKind kKind = ParameterKind::kOctets;
  Reader(Columns arguments, size_t index)
      : Reader<Text>(arguments, index), is_text(arguments[index]->type().id() == TypeId::kString) {}
  Octets Read(size_t row) const { return {view[row], is_text}; }

  bool is_text;
};

template <>
struct Reader<AnyValue> {
  static constexpr ParameterKind kKind = ParameterKind::kAny;
  Reader(Columns arguments, size_t index) : column(*arguments[index]) {}
  bool GivesNull(size_t row) const { return column.IsNull(row); }
  AnyValue Read(size_t row) const { return {column, row}; }

  const Column& column;
};

template <>
struct Reader<Texts> {
  static constexpr ParameterKind kKind = ParameterKind::kTexts;
  Reader(Columns arguments, size_t index) : columns(arguments.subspan(index)) {}
  bool GivesNull(size_t /*row*/) const { return false; }
  Texts Read(size_t row) const { return {columns, row}; }

  Columns columns;
};

template <>
struct Reader<Pieces> : Reader<Texts> {
  static constexpr ParameterKind kKind = ParameterKind::kPieces;
  using Reader<Texts>::Reader;
  Pieces Read(size_t row) const { return {{columns, row}}; }
};

template <class Method>
struct Signature;

template <class Function, class... Parameters>
struct Signature<void (Function::*)(Result&, Parameters...)> {
  static std::vector<ParameterKind> Kinds() { return {Reader<Parameters>::kKind...}; }

  static void Run(Function& function, [[maybe_unused]] Columns arguments, size_t rows, Result& out) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      Loop(function, rows, out, Reader<Parameters>(arguments, kIndex)...);
    }(std::index_sequence_for<Parameters...>());
  }

  static void Loop(Function& function, size_t rows, Result& out, const Reader<Parameters>... readers) {
    for (size_t row = 0; row < rows; ++row) {
      if ((readers.GivesNull(row) || ...)) {
        out.SetNull();
      } else {
        function(out, readers.Read(row)...);
      }
    }
  }
};

template <class Function, class... Parameters>
struct Signature<void (Function::*)(Result&, Parameters...) const>
    : Signature<void (Function::*)(Result&, Parameters...)> {};

template <class Function>
using SignatureOf = Signature<decltype(&Function::operator())>;

/// All of a vectorized function that does not depend on the function, and so is compiled once.
class RowLoop : public BoundFunction {
 public:
  explicit RowLoop(Type type);
  ~RowLoop() override;
  const Type& result_type() const final { return type_; }
  ColumnPtr Call(Columns arguments, size_t rows, RowErrors& errors) final;

 private:
  virtual void Run(Columns arguments, size_t rows, Result& out) = 0;

  Type type_;
};

template <class Function>
class Vectorized final : public RowLoop {
 public:
  Vectorized(const Type& type, Function function) : RowLoop(type), function_(std::move(function)) {}

 private:
  void Run(Columns arguments, size_t rows, Result& out) override {
    SignatureOf<Function>::Run(function_, arguments, rows, out);
  }

  Function function_;
};

}  // namespace vectorize_internal

template <class Function>
FunctionPtr Vectorize(const Type& result_type, Function function) {
  // Not make_unique, which would instantiate a unique_ptr for each function.
  return FunctionPtr(new vectorize_internal::Vectorized<Function>(result_type, std::move(function)));
}

/// Makes a struct with a `kDoc` and a call operator a built-in function. It may have a
/// `Prepare(std::span<const Argument>)`, which is called once, can throw ArgumentError, and may return the result type.
template <class Function, TypeId kResult = TypeId::kString>
BuiltinFunction Define() {
  return {Function::kDoc, vectorize_internal::SignatureOf<Function>::Kinds(),
          []([[maybe_unused]] std::span<const Argument> arguments) {
            Function function;
            Type type = kResult;
            if constexpr (requires { type = function.Prepare(arguments); }) {
              type = function.Prepare(arguments);
            } else if constexpr (requires { function.Prepare(arguments); }) {
              function.Prepare(arguments);
            }
            return Vectorize(type, std::move(function));
          }};
}

}  // namespace etl::sql
