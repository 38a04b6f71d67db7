#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/io/file_system.h"

namespace etl::remote {

/// A stretch of a file, as the body of a request.
struct Body {
  ReadableFile* file = nullptr;
  int64_t offset = 0;
  int64_t size = 0;
};

struct Request {
  std::string method;
  std::string url;
  std::vector<std::string> headers;
  Body body;
};

struct Response {
  bool ok() const { return status / 100 == 2; }
  /// Whether the status says that the server is busy or at fault.
  bool may_pass() const { return status == 408 || status == 429 || (status >= 500 && status != 501); }

  int status = 0;
  std::string body;
  std::string etag;
  std::string redirect;  // Which is never followed.
  int64_t content_length = 0;
  int64_t modified_ms = 0;
};

/// Sends single requests, and keeps connections for the next. Safe on any thread.
class HttpClient {
 public:
  /// `ca_file` is empty for the system's authorities. `silence` is as in Patience.
  HttpClient(std::string ca_file, std::chrono::milliseconds silence);

  /// Throws PassingError if no whole answer came, or RunError if that cannot pass, as with a wrong certificate.
  Response Send(const Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle TakeHandle();

  std::string ca_file_;
  std::chrono::milliseconds silence_;
  std::mutex mutex_;
  std::vector<Handle> idle_;  // Guarded by mutex_.
};

}  // namespace etl::remote
