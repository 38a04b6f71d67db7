#include "connectors/mysql_cdc/binlog/value_text.h"

#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace etl::cdc {
namespace {

constexpr int kMicroDigits = 6;
constexpr int kMicroBits = 24;
constexpr uint64_t kMicroMask = (uint64_t{1} << kMicroBits) - 1;

/// The last so many digits.
void AppendDigits(std::string& out, uint64_t number, size_t digits) {
  out.resize(out.size() + digits);
  for (char* digit = out.data() + out.size(); digits > 0; --digits, number /= 10) {
    *--digit = static_cast<char>('0' + number % 10);
  }
}

void AppendDay(std::string& out, uint64_t year, uint64_t month, uint64_t day) {
  AppendDigits(out, year, 4);
  AppendDigits(out += '-', month, 2);
  AppendDigits(out += '-', day, 2);
}

void AppendClock(std::string& out, uint64_t hours, uint64_t minutes, uint64_t seconds, uint64_t micros, int digits) {
  AppendDigits(out, hours, hours < 100 ? 2 : 3);
  AppendDigits(out += ':', minutes, 2);
  AppendDigits(out += ':', seconds, 2);
  if (digits == 0) return;
  AppendDigits(out += '.', micros, kMicroDigits);
  out.resize(out.size() - (kMicroDigits - digits));
}

/// A fraction takes a byte for every two digits.
size_t FractionBytes(int digits) {
  if (digits > kMicroDigits) throw BinlogError("a time has too many digits");
  return static_cast<size_t>(digits + 1) / 2;
}

uint64_t ToMicros(uint64_t fraction, size_t bytes) { return fraction * (bytes == 1 ? 10'000 : bytes == 2 ? 100 : 1); }

uint64_t TakeMicros(ByteReader& bytes, int digits) {
  const size_t size = FractionBytes(digits);
  return ToMicros(bytes.Big(size), size);
}

}  // namespace

/// Nine digits take four bytes, and the odd digits at each end as few as they need. A negative number has all bits
/// inverted, and every number its first.
void AppendStoredDecimal(std::string& out, ByteReader& bytes, int precision, int scale) {
  static constexpr std::array<size_t, 10> kBytesOfDigits = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  constexpr int kGroup = 9;
  if (precision < 1 || scale > precision || bytes.empty()) throw BinlogError("a decimal is damaged");
  const bool negative = (bytes.rest()[0] & 0x80) == 0;
  bool first = true;
  const auto append_group = [&](int digits) {
    const size_t size = kBytesOfDigits[digits];
    if (size == 0) return;
    uint64_t group = bytes.Big(size);
    if (first) group ^= uint64_t{0x80} << 8 * (size - 1);
    if (negative) group ^= (uint64_t{1} << 8 * size) - 1;
    first = false;
    AppendDigits(out, group, digits);
  };
  if (negative) out += '-';
  const size_t start = out.size();
  out += '0';
  append_group((precision - scale) % kGroup);
  for (int groups = (precision - scale) / kGroup; groups > 0; --groups) append_group(kGroup);
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale > 0) out += '.';
  for (int groups = scale / kGroup; groups > 0; --groups) append_group(kGroup);
  append_group(scale % kGroup);
}

void AppendStoredDate(std::string& out, ByteReader& bytes) {
  const uint64_t date = bytes.Little(3);
  AppendDay(out, date >> 9, date >> 5 & 15, date & 31);
}

void AppendStoredTime(std::string& out, ByteReader& bytes, int digits) {
  const size_t fraction_bytes = FractionBytes(digits);
  const size_t fraction_bits = 8 * fraction_bytes;
  const int64_t time = static_cast<int64_t>(bytes.Big(3 + fraction_bytes)) - (int64_t{0x800000} << fraction_bits);
  const auto span = static_cast<uint64_t>(std::abs(time));
  const uint64_t micros = ToMicros(span & ((uint64_t{1} << fraction_bits) - 1), fraction_bytes);
  const auto packed = static_cast<int64_t>(span >> fraction_bits << kMicroBits | micros);
  AppendPackedTime(out, time < 0 ? -packed : packed, digits);
}

void AppendStoredDateTime(std::string& out, ByteReader& bytes, int digits) {
  const uint64_t fields = bytes.Big(5) ^ uint64_t { 1 } << 39;
  AppendPackedDateTime(out, fields << kMicroBits | TakeMicros(bytes, digits), digits);
}

void AppendStoredTimestamp(std::string& out, ByteReader& bytes, int digits) {
  const uint64_t seconds = bytes.Big(4);
  const uint64_t micros = TakeMicros(bytes, digits);
  if (seconds == 0 && micros == 0) return AppendPackedDateTime(out, 0, digits);
  const absl::CivilSecond time = absl::CivilSecond() + static_cast<int64_t>(seconds);
  AppendDay(out, time.year(), time.month(), time.day());
  AppendClock(out += ' ', time.hour(), time.minute(), time.second(), micros, digits);
}

void AppendPackedDate(std::string& out, uint64_t packed) {
  const uint64_t date = packed >> (kMicroBits + 17);
  AppendDay(out, (date >> 5) / 13, (date >> 5) % 13, date & 31);
}

void AppendPackedTime(std::string& out, int64_t packed, int digits) {
  if (packed < 0) out += '-';
  const uint64_t span = packed < 0 ? -static_cast<uint64_t>(packed) : static_cast<uint64_t>(packed);
  const uint64_t time = span >> kMicroBits;
  AppendClock(out, time >> 12 & 1023, time >> 6 & 63, time & 63, span & kMicroMask, digits);
}

void AppendPackedDateTime(std::string& out, uint64_t packed, int digits) {
  AppendPackedDate(out, packed);
  const uint64_t time = packed >> kMicroBits;
  AppendClock(out += ' ', time >> 12 & 31, time >> 6 & 63, time & 63, packed & kMicroMask, digits);
}

/// Unlike inet_ntop, MariaDB shortens a single group of zeros too.
void AppendAddress(std::string& out, std::string_view bytes) {
  if (bytes.size() == 4) {
    for (size_t i = 0; i < 4; ++i) out += fmt::format("{}{}", i > 0 ? "." : "", static_cast<uint8_t>(bytes[i]));
    return;
  }
  ByteReader reader(bytes);
  std::array<uint64_t, 8> groups{};
  size_t gap = 0;
  size_t gap_size = 0;
  for (size_t i = 0, zeros = 0; i < groups.size(); ++i) {
    groups[i] = reader.Big(2);
    zeros = groups[i] == 0 ? zeros + 1 : 0;
    if (zeros <= gap_size) continue;
    gap = i + 1 - zeros;
    gap_size = zeros;
  }
  const bool holds_ipv4 = gap == 0 && (gap_size == 6 || (gap_size == 5 && groups[5] == 0xFFFF));
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i == 6 && holds_ipv4) return AppendAddress(out, bytes.substr(12));
    if (i < gap || i >= gap + gap_size) {
      out += fmt::format("{:x}{}", groups[i], i + 1 < groups.size() ? ":" : "");
    } else if (i == gap) {
      out += i == 0 ? "::" : ":";
    }
  }
}

}  // namespace etl::cdc
