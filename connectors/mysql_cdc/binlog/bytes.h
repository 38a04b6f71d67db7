#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace etl::cdc {

/// An event is damaged, or is not what its table's definition says.
class BinlogError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Takes fields off the front of some bytes. Throws BinlogError past their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) [[unlikely]] {
      throw BinlogError("the event ends too soon");
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint8_t Byte() { return static_cast<uint8_t>(Take(1)[0]); }

  /// These two take at most 8 bytes.
  uint64_t Little(size_t size) {
    const std::string_view bytes = Take(size);
    uint64_t value = 0;
    for (size_t i = size; i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }
  uint64_t Big(size_t size) {
    uint64_t value = 0;
    for (const char byte : Take(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  int64_t SignedLittle(size_t size) {
    const size_t unused_bits = 64 - 8 * size;
    return static_cast<int64_t>(Little(size) << unused_bits) >> unused_bits;
  }

  /// The client protocol's integer of 1, 3, 4 or 9 bytes.
  uint64_t Packed() {
    const uint8_t first = Byte();
    return first < 0xFC ? first : Little(first == 0xFC ? 2 : first == 0xFD ? 3 : 8);
  }

  /// The integer of MySQL's newer events: each low one-bit of its first byte stands for one more byte.
  uint64_t Varying() {
    const uint8_t first = Byte();
    size_t more = 0;
    while (more < 8 && (first >> more & 1) != 0) ++more;
    return more == 8 ? Little(8) : (Little(more) << 8 | first) >> (more + 1);
  }

 private:
  std::string_view rest_;
};

inline void AppendLittle(std::string& out, uint64_t value, size_t size) {
  for (; size > 0; --size, value >>= 8) out += static_cast<char>(value);
}

inline bool BitAt(std::string_view bitmap, size_t index) { return (bitmap[index / 8] >> index % 8 & 1) != 0; }

}  // namespace etl::cdc
