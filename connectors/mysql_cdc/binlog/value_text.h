#pragma once

// Each of these appends a stored value as the server shows it to a client, and throws BinlogError if it is damaged.

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/mysql_cdc/binlog/bytes.h"

namespace etl::cdc {

void AppendStoredDecimal(std::string& out, ByteReader& bytes, int precision, int scale);

// `digits` are those of the second's fraction.
void AppendStoredDate(std::string& out, ByteReader& bytes);
void AppendStoredTime(std::string& out, ByteReader& bytes, int digits);
void AppendStoredDateTime(std::string& out, ByteReader& bytes, int digits);
/// In UTC.
void AppendStoredTimestamp(std::string& out, ByteReader& bytes, int digits);

// The forms that times take within JSON: the fields of the stored form above 24 bits of microseconds.
void AppendPackedDate(std::string& out, uint64_t packed);
void AppendPackedTime(std::string& out, int64_t packed, int digits);
void AppendPackedDateTime(std::string& out, uint64_t packed, int digits);

/// MariaDB's INET4 and INET6, by the number of bytes.
void AppendAddress(std::string& out, std::string_view bytes);

/// MySQL's binary JSON.
void AppendStoredJson(std::string& out, std::string_view bytes);

}  // namespace etl::cdc
