#pragma once

#include <string>
#include <utility>

namespace etl {

/// A password or a token. It has no formatter and no conversion, so it cannot reach a message by accident.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text) : text_(std::move(text)) {}

  bool empty() const { return text_.empty(); }
  const std::string& Reveal() const { return text_; }

 private:
  std::string text_;
};

}  // namespace etl
