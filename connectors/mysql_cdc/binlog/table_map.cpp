#include "connectors/mysql_cdc/binlog/table_map.h"

#include <fmt/core.h>

#include "connectors/mysql_cdc/binlog/bytes.h"

namespace etl::cdc {
namespace {

jdbc::TableName TakeMappedName(ByteReader& body) {
  body.Take(8);  // The table's id, and flags.
  jdbc::TableName name;
  for (std::string* part : {&name.schema, &name.name}) {
    *part = body.Take(body.Byte());
    body.Byte();
  }
  return name;
}

int WidthBetween(int width, int least, int most) {
  if (width < least || width > most) throw BinlogError("a column has an impossible width");
  return width;
}

/// CHAR, ENUM and SET share a code. The true one follows, with two bits of a CHAR's length hidden in it.
StoredColumn ReadFixedString(ByteReader& details) {
  const uint8_t first = details.Byte();
  const uint8_t second = details.Byte();
  const auto type = static_cast<StoredType>(first | 0x30);
  if (type == StoredType::kEnum || type == StoredType::kSet) return {type, WidthBetween(second, 1, 8)};
  return {StoredType::kChar, (first & 0x30) == 0x30 ? 1 : 2};
}

StoredColumn ReadStoredColumn(StoredType type, ByteReader& details) {
  using enum StoredType;
  switch (type) {
    case kTiny:
    case kShort:
      return {type, static_cast<int>(type)};
    case kMedium:
      return {type, 3};
    case kLong:
      return {type, 4};
    case kLongLong:
      return {type, 8};
    case kDate:
    case kYear:
      return {type};
    case kFloat:
    case kDouble:
      return {type, details.Byte()};
    case kTimestamp:
    case kDateTime:
    case kTime:
      return {type, 0, details.Byte()};
    case kDecimal:
      return {type, details.Byte(), details.Byte()};
    case kBit: {
      const int odd_bits = details.Byte();
      return {type, WidthBetween(details.Byte() + (odd_bits > 0 ? 1 : 0), 1, 8)};
    }
    case kVarchar:
      return {type, details.Little(2) > UINT8_MAX ? 2 : 1};
    case kChar:
      return ReadFixedString(details);
    case kVector:
    case kJson:
    case kBlob:
    case kGeometry:
      return {type, WidthBetween(details.Byte(), 1, 4)};
    case kOldTimestamp:
    case kOldTime:
    case kOldDateTime:
      throw BinlogError("a column has the time format of MySQL 5.5; rebuild the table with ALTER TABLE ... FORCE");
    default:
      throw BinlogError(fmt::format("a column has the unknown type {}", static_cast<int>(type)));
  }
}

void ReadLabels(ByteReader field, StoredType type, std::vector<StoredColumn>& columns) {
  for (StoredColumn& column : columns) {
    if (column.type != type) continue;
    for (uint64_t count = field.Packed(); count > 0; --count) column.labels.emplace_back(field.Take(field.Packed()));
  }
}

}  // namespace

jdbc::TableName ReadMappedName(std::string_view body) {
  ByteReader reader(body);
  return TakeMappedName(reader);
}

std::vector<StoredColumn> ReadMappedColumns(std::string_view body) {
  enum Field : uint8_t { kNames = 4, kSetLabels = 5, kEnumLabels = 6 };
  ByteReader reader(body);
  TakeMappedName(reader);
  const std::string_view types = reader.Take(reader.Packed());
  ByteReader details(reader.Take(reader.Packed()));
  std::vector<StoredColumn> columns;
  for (const char type : types) columns.push_back(ReadStoredColumn(static_cast<StoredType>(type), details));
  reader.Take((types.size() + 7) / 8);  // Which may be null.
  while (!reader.empty()) {
    const uint8_t code = reader.Byte();
    ByteReader field(reader.Take(reader.Packed()));
    if (code == kSetLabels) ReadLabels(field, StoredType::kSet, columns);
    if (code == kEnumLabels) ReadLabels(field, StoredType::kEnum, columns);
    if (code != kNames) continue;
    for (StoredColumn& column : columns) column.name = field.Take(field.Packed());
  }
  return columns;
}

}  // namespace etl::cdc
