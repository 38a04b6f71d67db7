#pragma once

// Looks at 16 bytes at once, with instructions that every x86-64 and ARM64 processor has.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace etl {

inline constexpr size_t kBlockBytes = 16;

/// A comparison of two blocks, or of a block and a byte, flags each place where it holds with -1.
using ByteBlock = int8_t __attribute__((vector_size(kBlockBytes)));
using UnsignedBlock = uint8_t __attribute__((vector_size(kBlockBytes)));

template <class T>
T LoadBytes(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Returns the end of the copy. GCC 12's std::ranges::copy would go byte by byte.
inline char* CopyBytes(std::string_view bytes, char* out) { return out + bytes.copy(out, bytes.size()); }

/// A bit for each byte that is negative, as a flag is. The first byte has the lowest.
inline uint32_t MaskOf(ByteBlock flags) {
#ifdef __SSE2__
  using CharBlock = char __attribute__((vector_size(kBlockBytes)));
  return __builtin_ia32_pmovmskb128(std::bit_cast<CharBlock>(flags));
#else
  static_assert(std::endian::native == std::endian::little);
  using Halves = uint64_t __attribute__((vector_size(kBlockBytes)));
  const Halves signs = std::bit_cast<Halves>(flags) & 0x8080'8080'8080'8080;
  const auto gather = [](uint64_t half) { return static_cast<uint32_t>(half * 0x0002'0408'1020'4081 >> 56); };
  return gather(signs[0]) | gather(signs[1]) << 8;
#endif
}

/// Flags the bytes whose unsigned value is below `limit`.
inline ByteBlock FlagBelow(ByteBlock bytes, uint8_t limit) { return std::bit_cast<UnsignedBlock>(bytes) < limit; }

/// Whether `flag`, which maps a block to its flags, flags any byte of the text. Reads nothing outside the text.
template <class Flag>
bool AnyFlagged(std::string_view text, Flag flag) {
  const char* const bytes = std::to_address(text.begin());
  const size_t size = text.size();
  if (size >= kBlockBytes) {
    ByteBlock flags = flag(LoadBytes<ByteBlock>(bytes + size - kBlockBytes));
    for (size_t at = 0; at + kBlockBytes < size; at += kBlockBytes) flags |= flag(LoadBytes<ByteBlock>(bytes + at));
    return MaskOf(flags) != 0;
  }
  // A shorter text fills a block with pieces that overlap.
  using Quarters = uint32_t __attribute__((vector_size(kBlockBytes)));
  using Halves = uint64_t __attribute__((vector_size(kBlockBytes)));
  ByteBlock block;
  if (size >= 8) {
    block = std::bit_cast<ByteBlock>(Halves{LoadBytes<uint64_t>(bytes), LoadBytes<uint64_t>(bytes + size - 8)});
  } else if (size >= 4) {
    const auto head = LoadBytes<uint32_t>(bytes);
    block = std::bit_cast<ByteBlock>(Quarters{head, head, head, LoadBytes<uint32_t>(bytes + size - 4)});
  } else if (size > 0) {
    const auto at = [bytes](size_t place) { return uint32_t{static_cast<uint8_t>(bytes[place])}; };
    block = std::bit_cast<ByteBlock>(Quarters{} + (at(0) * 0x0101'0000 | at(size / 2) << 8 | at(size - 1)));
  } else {
    return false;
  }
  return MaskOf(flag(block)) != 0;
}

inline bool IsAscii(std::string_view text) {
  return !AnyFlagged(text, [](ByteBlock bytes) { return bytes; });
}

}  // namespace etl
