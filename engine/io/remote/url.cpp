#include "engine/io/remote/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "config/known_secrets.h"

namespace etl::remote {

Url::Url(std::string_view url) {
  const size_t mark = url.find("://");
  if (mark == std::string_view::npos) {
    path = url;
    return;
  }
  scheme = url.substr(0, mark);
  url.remove_prefix(mark + 3);
  authority = url.substr(0, url.find('/'));
  path = url.substr(authority.size());
}

Service ServiceOf(std::string_view path) {
  const std::string scheme = absl::AsciiStrToLower(std::string(Url(path).scheme));
  if (scheme == "s3" || scheme == "s3a" || scheme == "s3n") return Service::kS3;
  return scheme == "hdfs" || scheme == "webhdfs" || scheme == "swebhdfs" ? Service::kHdfs : Service::kNone;
}

std::string NormalUrl(const Located<std::string>& url) {
  const Url parts(url.value);
  const bool is_s3 = ServiceOf(url.value) == Service::kS3;
  // A secret key may hold slashes, so its @ can lie beyond the authority.
  if (parts.authority.find_first_of(is_s3 ? ":@" : "@") != std::string_view::npos) {
    const std::string_view rest = std::string_view(url.value).substr(parts.scheme.size() + 3);
    RememberSecret(rest.substr(0, rest.rfind('@')));
    throw JobError(url.where, is_s3
                                  ? "an s3:// path names only a bucket; give the keys and the endpoint as options, or "
                                    "in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"
                                  : "a path must not hold a user; set remote_user, or HADOOP_USER_NAME");
  }
  const auto fits_authority = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view("-._:[]").find(letter) != std::string_view::npos;
  };
  if (parts.authority.empty() || !std::ranges::all_of(parts.authority, fits_authority)) {
    throw JobError(url.where, is_s3 ? "the path needs a bucket, as in s3://bucket/folder"
                                    : "the path needs a name node, as in hdfs://namenode/folder");
  }
  std::string normal =
      fmt::format("{}://{}", is_s3 ? "s3" : absl::AsciiStrToLower(std::string(parts.scheme)), parts.authority);
  const std::vector<std::string> names = absl::StrSplit(std::string(parts.path), '/', absl::SkipEmpty());
  for (const std::string& name : names) {
    if (name == "..") throw JobError(url.where, "a path in a store must not hold \"..\"");
    if (name != ".") normal += '/' + name;
  }
  return normal;
}

std::string PercentEncoded(std::string_view text, bool keep_slashes) {
  std::string encoded;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter) || std::string_view("-._~").find(letter) != std::string_view::npos ||
        (keep_slashes && letter == '/')) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

std::string PercentDecoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      plain += absl::HexStringToBytes(std::string(text.substr(i + 1, 2)));
      i += 2;
    } else {
      plain += text[i] == '+' ? ' ' : text[i];
    }
  }
  return plain;
}

}  // namespace etl::remote
