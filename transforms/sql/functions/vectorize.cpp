#include "transforms/sql/functions/vectorize.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/byte_block.h"

namespace etl::sql {

void Result::Set(Text text) {
  if (char* bytes = Allocate(text.size())) CopyBytes(text, bytes);
}

char* Result::Allocate(size_t size) {
  if (size > kMaxTextBytes) {
    Fail(kTextTooLong);
    return nullptr;
  }
  budget_.Spend(size);
  return builder_.AppendText(size);
}

void Result::Fail(std::string_view cause) {
  errors_.Add(builder_.size(), std::string(cause));
  builder_.AppendNull();
}

void Result::FailOverflow() {
  const std::string_view mend = type().id() == TypeId::kInt      ? "; cast an operand to BIGINT"
                                : type().id() == TypeId::kBigInt ? "; cast an operand to DECIMAL(38, 0)"
                                                                 : "";
  Fail(fmt::format("the result overflows {}{}", type().ToString(), mend));
}

ColumnPtr Result::Finish(std::span<const ColumnPtr> arguments) {
  if (borrowed_) {
    for (const ColumnPtr& argument : arguments) builder_.Retain(*argument);
  }
  return builder_.Finish();
}

void AppendElements(std::string& out, AnyValue array, Text separator, std::optional<Text> for_null) {
  const auto texts = array.column.child(0)->View<Text>();
  Text lead;
  for (auto [place, end] = array.column.Get<Range>(array.row); place < end && out.size() <= kMaxTextBytes; ++place) {
    if (const std::optional<Text> text = texts.IsNull(place) ? for_null : texts[place]) {
      out.append(std::exchange(lead, separator)).append(*text);
    }
  }
}

std::optional<Text> ConstantText(std::span<const Argument> arguments, size_t index) {
  if (index >= arguments.size()) return "";
  const ColumnPtr& constant = arguments[index].constant;
  if (!constant || constant->IsNull(0)) return std::nullopt;
  return constant->Get<Text>(0);
}

namespace vectorize_internal {

RowLoop::RowLoop(Type type) : type_(std::move(type)) {}
RowLoop::~RowLoop() = default;

ColumnPtr RowLoop::Call(Columns arguments, size_t rows, RowErrors& errors) {
  Result out(type_, rows, errors);
  Run(arguments, rows, out);
  assert(out.builder().size() == rows);
  return out.Finish(arguments);
}

}  // namespace vectorize_internal
}  // namespace etl::sql
