#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "engine/io/file_system.h"

namespace etl::remote {

/// Bytes on their way to a store: in memory while they are few, and then in a nameless file in $TMPDIR, of which a
/// killed process leaves nothing. Safe on any thread. Throws RunError.
class Scratch final : public ReadableFile {
 public:
  explicit Scratch(std::string_view bytes = "") : memory_(bytes), size_(std::ssize(bytes)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() override;

  void Append(std::string_view bytes);
  int64_t Size() override;
  std::string ReadAt(int64_t offset, size_t size) override;

 private:
  std::mutex mutex_;  // Guards all the rest.
  std::string memory_;
  int64_t size_;
  int descriptor_ = -1;
};

}  // namespace etl::remote
