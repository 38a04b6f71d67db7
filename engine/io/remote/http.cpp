#include "engine/io/remote/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "config/duration.h"
#include "engine/io/remote/patience.h"
#include "engine/io/remote/url.h"
#include "engine/run_error.h"

namespace etl::remote {
namespace {

constexpr long kConnectSeconds = 10;
constexpr std::chrono::milliseconds kSilenceOnceInterrupted(2000);
constexpr size_t kMaxAnswerBytes = size_t{1} << 30;

/// What the library's callbacks work on. No exception may pass through it, so they keep theirs here.
struct Transfer {
  static size_t Give(char* buffer, size_t /*one*/, size_t room, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const auto size = static_cast<size_t>(std::min(static_cast<int64_t>(room), transfer.body.size - transfer.sent));
    if (size == 0) return 0;
    try {
      const size_t count = transfer.body.file->ReadAt(transfer.body.offset + transfer.sent, size).copy(buffer, size);
      transfer.sent += static_cast<int64_t>(count);
      return count;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }
  static int Seek(void* self, curl_off_t offset, int /*from_start*/) {
    static_cast<Transfer*>(self)->sent = offset;
    return CURL_SEEKFUNC_OK;
  }
  static size_t Take(const char* bytes, size_t /*one*/, size_t count, void* self) {
    std::string& answer = static_cast<Transfer*>(self)->answer;
    if (answer.size() + count > kMaxAnswerBytes) return 0;
    answer.append(bytes, count);
    return count;
  }
  /// Is called about once a second even if nothing moves. Anything but 0 ends the request.
  static int Watch(void* self, curl_off_t /*to_take*/, curl_off_t taken, curl_off_t /*to_give*/, curl_off_t given) {
    auto& transfer = *static_cast<Transfer*>(self);
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(transfer.moved, taken + given) != taken + given) transfer.moved_at = now;
    if (IsInterrupted()) transfer.silence = std::min(transfer.silence, kSilenceOnceInterrupted);
    return now - transfer.moved_at >= transfer.silence ? 1 : 0;
  }

  Body body;
  std::chrono::milliseconds silence;
  curl_off_t moved = 0;
  std::chrono::steady_clock::time_point moved_at = std::chrono::steady_clock::now();
  int64_t sent = 0;
  std::string answer;
  std::exception_ptr failure;
};

Response ResponseOf(CURL* curl, std::string body) {
  long status = 0;
  curl_off_t length = 0;
  curl_off_t seconds = 0;
  const char* redirect = nullptr;
  curl_header* etag = nullptr;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  curl_easy_getinfo(curl, CURLINFO_FILETIME_T, &seconds);
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  const bool has_etag = curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK;
  return {.status = static_cast<int>(status),
          .body = std::move(body),
          .etag = has_etag ? etag->value : "",
          .redirect = redirect != nullptr ? redirect : "",
          .content_length = std::max<int64_t>(length, 0),
          .modified_ms = std::max<int64_t>(seconds, 0) * 1000};
}

bool IsLasting(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT ||
         code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_BAD_FUNCTION_ARGUMENT || code == CURLE_WRITE_ERROR;
}

}  // namespace

HttpClient::HttpClient(std::string ca_file, std::chrono::milliseconds silence)
    : ca_file_(std::move(ca_file)), silence_(silence) {}

HttpClient::Handle HttpClient::TakeHandle() {
  static const CURLcode kReady = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    Handle fresh(kReady == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup);
    if (!fresh) throw RunError("cannot start libcurl");
    return fresh;
  }
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

Response HttpClient::Send(const Request& request) {
  Transfer transfer{.body = request.body, .silence = silence_};
  char detail[CURL_ERROR_SIZE] = "";
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) headers.reset(curl_slist_append(headers.release(), header.c_str()));

  Handle handle = TakeHandle();
  const auto set = [&](CURLoption option, auto value) {
    const CURLcode code = curl_easy_setopt(handle.get(), option, value);
    if (code != CURLE_OK) throw RunError(fmt::format("libcurl refuses a setting: {}", curl_easy_strerror(code)));
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FILETIME, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &Transfer::Watch);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_ERRORBUFFER, &detail[0]);
  set(CURLOPT_WRITEFUNCTION, &Transfer::Take);
  set(CURLOPT_WRITEDATA, &transfer);
  if (!ca_file_.empty()) set(CURLOPT_CAINFO, ca_file_.c_str());
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size));
    set(CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);  // Waiting for leave to send would add a round trip to each write.
    set(CURLOPT_READFUNCTION, &Transfer::Give);
    set(CURLOPT_READDATA, &transfer);
    set(CURLOPT_SEEKFUNCTION, &Transfer::Seek);
    set(CURLOPT_SEEKDATA, &transfer);
  }

  const CURLcode code = curl_easy_perform(handle.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    throw PassingError(
        fmt::format("{} has been silent for {}", Url(request.url).authority, DurationText(transfer.silence.count())));
  }
  if (code != CURLE_OK) {
    const std::string cause = detail[0] != '\0' ? &detail[0] : curl_easy_strerror(code);
    if (IsLasting(code)) throw RunError(cause);
    throw PassingError(cause);
  }
  Response response = ResponseOf(handle.get(), std::move(transfer.answer));
  curl_easy_reset(handle.get());
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return response;
}

}  // namespace etl::remote
