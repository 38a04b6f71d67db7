#include "engine/io/remote/s3_client.h"

#include <absl/strings/escaping.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "config/known_secrets.h"
#include "engine/io/remote/scratch.h"
#include "engine/run_error.h"

namespace etl::remote {
namespace {

std::string Sha256Of(const Body& body) {
  constexpr int64_t kPieceBytes = int64_t{256} << 10;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool ok = context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1;
  for (int64_t done = 0; ok && done < body.size; done += kPieceBytes) {
    const std::string piece =
        body.file->ReadAt(body.offset + done, static_cast<size_t>(std::min(kPieceBytes, body.size - done)));
    ok = EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1;
  }
  std::string digest(32, '\0');
  if (!ok || EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) != 1) {
    throw RunError("OpenSSL cannot compute SHA-256");
  }
  return absl::BytesToHexString(digest);
}

std::string HmacOf(const std::string& key, std::string_view text) {
  std::string digest(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
           text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == nullptr) {
    throw RunError("OpenSSL cannot compute HMAC-SHA-256");
  }
  return digest;
}

/// Adds the headers of AWS Signature Version 4, which covers the body too. The signer of libcurl 7.88 will not do: it
/// sorts x-amz-copy-source-range before x-amz-copy-source, so that no part of a copy is accepted.
void Sign(const S3Settings& settings, const S3Request& request, const Url& url, const std::string& query,
          std::map<std::string, std::string>& headers) {
  const std::string time = absl::FormatTime("%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone());
  const std::string body_hash = Sha256Of(request.body);
  headers["host"] = url.authority;
  headers["x-amz-content-sha256"] = body_hash;
  headers["x-amz-date"] = time;
  if (!settings.session_token.empty()) headers["x-amz-security-token"] = settings.session_token.Reveal();
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  Scratch canonical(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, url.path, query, lines, names, body_hash));

  const std::string day = time.substr(0, 8);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, settings.region);
  const std::string key =
      HmacOf(HmacOf(HmacOf(HmacOf("AWS4" + settings.secret_key.Reveal(), day), settings.region), "s3"), "aws4_request");
  const std::string signature = HmacOf(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, Sha256Of({&canonical, 0, canonical.Size()})));
  headers["authorization"] = fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                         settings.access_key.Reveal(), scope, names, absl::BytesToHexString(signature));
}

/// Only the code and the message are quoted: the rest of an error's document may repeat the request's token.
[[noreturn]] void FailWithS3Error(const Response& response) {
  const XmlElement error = ParseXml(response.body).value_or(XmlElement());
  const std::string code = error.TextOf("Code");
  std::string cause = fmt::format("S3 answers {}", response.status);
  if (!code.empty()) cause += fmt::format(", {:.64}: {:.300}", MaskSecrets(code), MaskSecrets(error.TextOf("Message")));
  if (response.may_pass() || response.ok() || code == "RequestTimeout" || code == "ConditionalRequestConflict" ||
      code == "OperationAborted") {
    throw PassingError(cause);
  }
  if (response.status / 100 == 3 || code == "AuthorizationHeaderMalformed") {
    cause += "; check the region and the endpoint";
  } else if (response.status == 403) {
    cause += "; check the keys, and what they may do in the bucket";
  }
  throw RunError(cause);
}

}  // namespace

S3Client::S3Client(S3Settings settings)
    : settings_(std::move(settings)), http_(settings_.ca_file, settings_.patience.silence) {}

Response S3Client::Send(const S3Request& request, std::initializer_list<int> expected) {
  if (settings_.access_key.empty() != settings_.secret_key.empty() ||
      (settings_.access_key.empty() && !settings_.anonymous)) {
    throw RunError("S3 needs keys; set access_key and secret_key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  const std::string address =
      fmt::format("{}/{}", settings_.bucket_url, PercentEncoded(request.key, /*keep_slashes=*/true));
  std::string query;
  for (const auto& [name, value] : request.query) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, PercentEncoded(value));
  }
  std::map<std::string, std::string> headers = request.headers;
  if (!settings_.access_key.empty()) Sign(settings_, request, Url(address), query, headers);
  Request sent{request.method, query.empty() ? address : fmt::format("{}?{}", address, query), {}, request.body};
  for (const auto& [name, value] : headers) sent.headers.push_back(fmt::format("{}: {}", name, value));
  Response response = http_.Send(sent);
  if (response.ok()) return response;
  const bool lacks_bucket = response.status == 404 && response.body.find(">NoSuchBucket<") != std::string::npos;
  if (lacks_bucket || std::ranges::find(expected, response.status) == expected.end()) FailWithS3Error(response);
  return response;
}

XmlElement S3Client::DocumentOf(const Response& response) {
  std::optional<XmlElement> document = ParseXml(response.body);
  if (!document) throw PassingError("the answer is cut short, or is not from S3");
  if (document->name == "Error") FailWithS3Error(response);
  return std::move(*document);
}

}  // namespace etl::remote
