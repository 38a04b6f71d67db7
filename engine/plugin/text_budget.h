#pragma once

#include <cstddef>
#include <exception>

namespace etl {

/// Thrown by BoundTransform::Apply for a batch of several rows whose result would take too much memory. The caller
/// forgets the attempt, with its row errors, and applies the transform to fewer rows at a time.
struct BatchTooLarge : std::exception {
  const char* what() const noexcept override { return "a transform made too much text from one batch"; }
};

/// Bounds the text that a transform computes for one column of one batch, since a short row can ask for a long value.
class TextBudget {
 public:
  static constexpr size_t kBytes = size_t{16} << 20;

  /// Call once for each value. Throws BatchTooLarge if the earlier ones used the budget up, so never for a single row.
  void Spend(size_t bytes) {
    if (spent_ > kBytes) [[unlikely]] {
      throw BatchTooLarge();
    }
    spent_ += bytes;
  }

 private:
  size_t spent_ = 0;
};

}  // namespace etl
