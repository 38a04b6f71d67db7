#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/io/remote/store.h"

namespace etl::remote {

/// The calls of a Store that need nothing but to be tried again, written once for all stores.
class RetryingStore : public Store {
 public:
  std::optional<std::string> Get(const std::string& path, int64_t offset, size_t size,
                                 const std::string& version) final {
    std::optional<std::string> bytes;
    Retrying("read", path, [&] { bytes = TryGet(path, {offset, size, version}); });
    return bytes;
  }

  void Remove(const std::string& path) final {
    Retrying("remove", path, [&] { TryRemove(path); });
  }

 protected:
  struct Piece {
    int64_t end() const { return offset + static_cast<int64_t>(size); }
    bool Accepts(std::string_view found) const { return version.empty() || version == found; }

    int64_t offset;
    size_t size;
    std::string_view version;
  };

  /// As WithRetries.
  virtual void Retrying(std::string_view action, const std::string& path, const std::function<void()>& attempt) = 0;

 private:
  virtual std::optional<std::string> TryGet(const std::string& path, const Piece& piece) = 0;
  virtual void TryRemove(const std::string& path) = 0;
};

}  // namespace etl::remote
