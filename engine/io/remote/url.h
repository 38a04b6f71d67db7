#pragma once

#include <string>
#include <string_view>

#include "config/job_error.h"

namespace etl::remote {

enum class Service { kNone, kS3, kHdfs };

/// Which store the path's scheme stands for; none for a local path.
Service ServiceOf(std::string_view path);
inline bool IsRemote(std::string_view path) { return ServiceOf(path) != Service::kNone; }

/// The parts of `scheme://authority/path`, as views of it. The path is empty or begins with a slash, and is not
/// escaped.
struct Url {
  explicit Url(std::string_view url);

  std::string_view scheme;
  std::string_view authority;
  std::string_view path;
};

/// One spelling for each place: `s3` for `s3a` and `s3n`, and no doubled or final slash. Throws JobError.
std::string NormalUrl(const Located<std::string>& url);

/// Escapes all but letters, digits and `-._~`, and with `keep_slashes` those.
std::string PercentEncoded(std::string_view text, bool keep_slashes = false);
/// Reads `+` as a space too.
std::string PercentDecoded(std::string_view text);

}  // namespace etl::remote
