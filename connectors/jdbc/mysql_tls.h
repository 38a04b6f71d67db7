#pragma once

// What keeps MySQL's client library from falling back to plain text.

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "connectors/jdbc/connection.h"

namespace etl::jdbc {

/// The client library reads certificates and keys only from files. This one is in memory, so no key touches a disk.
class PemFile {
 public:
  explicit PemFile(std::string_view text) {
    if (text.empty()) return;
    descriptor_ = memfd_create("pem", MFD_CLOEXEC);
    if (descriptor_ < 0 || write(descriptor_, text.data(), text.size()) != std::ssize(text)) {
      const std::string cause = std::generic_category().message(errno);
      close(descriptor_);
      throw DatabaseError(Fault::kLasting, "cannot hold a key store in memory: " + cause);
    }
  }
  PemFile(const PemFile&) = delete;
  PemFile& operator=(const PemFile&) = delete;
  ~PemFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// If there was no text, `other`.
  std::string PathOr(const std::string& other) const {
    return descriptor_ < 0 ? other : fmt::format("/proc/self/fd/{}", descriptor_);
  }

 private:
  int descriptor_ = -1;
};

/// The client library checks a CA's file by itself. It takes the system's CAs only along with the host's name.
inline bool VerifiesHost(const Tls& tls) {
  return tls.mode == TlsMode::kVerifyHost || (tls.mode == TlsMode::kVerifyCa && !tls.NamesCa());
}

/// What to ask the library for: the endpoint's own, or none if that is allowed and the server offers none. Throws
/// DatabaseError.
Tls SettleMySqlTls(const Endpoint& endpoint);

/// Whatever it is told, the library goes on in plain text if this server, unlike the one asked, has no TLS. `version`
/// is the session's, as "TLSv1.3", or empty. Throws DatabaseError.
void RequireTls(const Tls& tls, std::string_view version);

}  // namespace etl::jdbc
