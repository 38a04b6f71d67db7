#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace etl {

/// Gathers short pieces for the end of a string, where each would cost a call into the standard library.
class TextStage {
 public:
  explicit TextStage(std::string& out) : out_(out) {}
  TextStage(const TextStage&) = delete;
  TextStage& operator=(const TextStage&) = delete;

  void Add(std::string_view piece) {
    if (piece.size() > bytes_.size() - size_) [[unlikely]] {
      Flush() += piece;
    } else {
      size_ += piece.copy(bytes_.data() + size_, piece.size());
    }
  }

  /// Returns the string, which now has all that was added.
  std::string& Flush() { return out_.append(bytes_.data(), std::exchange(size_, 0)); }

 private:
  std::string& out_;
  size_t size_ = 0;
  std::array<char, 1024> bytes_;
};

}  // namespace etl
