#include "connectors/jdbc/key_hash.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace etl::jdbc {
namespace {

template <class T, class ToBits>
void MixColumn(const Column& column, std::span<uint64_t> hashes, ToBits to_bits) {
  constexpr uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  const ColumnView<T> values = column.View<T>();
  for (size_t row = 0; row < hashes.size(); ++row) {
    uint64_t hash = (hashes[row] ^ static_cast<uint64_t>(to_bits(values[row]))) * kGoldenRatio;
    hash = (hash ^ (hash >> 32)) * kGoldenRatio;
    hashes[row] = hash ^ (hash >> 32);
  }
}

}  // namespace

void HashKeys(const Batch& batch, std::span<const size_t> columns, std::span<uint64_t> hashes) {
  std::ranges::fill(hashes, 1);
  for (const size_t place : columns) {
    const Column& column = batch.column(place);
    const Type& type = column.type();
    if (type.id() == TypeId::kString || type.id() == TypeId::kBytes) {
      MixColumn<std::string_view>(column, hashes, [](std::string_view text) {
        while (text.ends_with(' ')) text.remove_suffix(1);
        return std::hash<std::string_view>()(text);
      });
    } else if (type.IsInteger()) {
      MixColumn<int64_t>(column, hashes, std::identity());
    } else if (type.IsFloating()) {
      MixColumn<double>(column, hashes, std::hash<double>());
    } else if (type.id() == TypeId::kBoolean) {
      MixColumn<bool>(column, hashes, std::identity());
    } else if (type.id() == TypeId::kDecimal) {
      MixColumn<Decimal>(column, hashes, [](Decimal value) { return value.unscaled; });
    } else if (type.id() == TypeId::kDate) {
      MixColumn<Date>(column, hashes, [](Date value) { return value.days; });
    } else if (type.id() == TypeId::kTime) {
      MixColumn<Time>(column, hashes, [](Time value) { return value.nanos / 1000; });
    } else if (type.id() == TypeId::kTimestamp) {
      MixColumn<Timestamp>(column, hashes,
                           [](Timestamp value) { return value.seconds * 1'000'000 + value.nanos / 1000; });
    }
  }
}

}  // namespace etl::jdbc
