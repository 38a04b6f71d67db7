#include <cstring>
#include <utility>

#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

bool HoldsText(const Column& column) {
  return column.type().id() == TypeId::kString || column.type().id() == TypeId::kBytes;
}

bool IsKey(const Column& keys, size_t entry, const Column& key) {
  if (keys.IsNull(entry)) return false;
  if (HoldsText(keys)) return keys.Get<Text>(entry) == key.Get<Text>(0);
  const size_t width = ValueWidth(keys.type().id());
  const char* stored = static_cast<const char*>(keys.values()) + (entry & keys.row_mask()) * width;
  return std::memcmp(stored, key.values(), width) == 0;
}

class RowMember : public BoundFunction {
 public:
  RowMember(Type type, size_t index) : type_(std::move(type)), index_(index) {}

  const Type& result_type() const override { return type_; }
  ColumnPtr Call(std::span<const ColumnPtr> arguments, size_t /*rows*/, RowErrors& /*errors*/) override {
    return arguments[0]->child(index_);
  }

 private:
  Type type_;
  size_t index_;
};

}  // namespace

FunctionPtr BindMapValue(const Type& map, ColumnPtr key) {
  return Vectorize(map.children()[1].type, [key = std::move(key)](Result& out, AnyValue value) {
    const Column& values = *value.column.child(1);
    const auto entries = value.column.Get<Range>(value.row);
    for (size_t entry = entries.end; entry-- > entries.begin;) {  // Of two equal keys, the last wins.
      if (!IsKey(*value.column.child(0), entry, *key)) continue;
      if (HoldsText(values) && !values.IsNull(entry)) return out.Borrow(values.Get<Text>(entry));
      return out.builder().AppendFrom(values, entry);
    }
    out.SetNull();
  });
}

FunctionPtr BindRowMember(const Type& row, size_t index) {
  return std::make_unique<RowMember>(row.children()[index].type, index);
}

}  // namespace etl::sql
