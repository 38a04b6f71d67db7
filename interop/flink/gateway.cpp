#include "interop/flink/gateway.h"

#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "config/known_secrets.h"
#include "engine/formats/binary/json_tree.h"
#include "engine/formats/json_encoder.h"

namespace etl::flink {
namespace {

using binary::MemberText;

constexpr size_t kMostAnswerBytes = size_t{64} << 20;

size_t Receive(char* bytes, size_t size, size_t count, void* answer) {
  auto& text = *static_cast<std::string*>(answer);
  if (text.size() > kMostAnswerBytes) return 0;
  text.append(bytes, size * count);
  return size * count;
}

std::string JsonText(std::string_view text) {
  std::string json;
  AppendJsonString(json, text);
  return json;
}

/// The innermost causes in Java's stack traces, without their frames.
std::string CauseOf(const Node& errors) {
  constexpr std::string_view kCause = "Caused by: ";
  constexpr size_t kMostCauses = 2;
  constexpr size_t kMostBytes = 1000;
  std::vector<std::string> causes;
  for (const Node& error : errors.items()) {
    bool has_cause = false;
    bool continues = false;
    for (const std::string& line : std::vector<std::string>(absl::StrSplit(error.text(), '\n'))) {
      if (line.starts_with(kCause)) {
        causes.push_back(line.substr(kCause.size()));
        has_cause = continues = true;
      } else if (line.starts_with('\t')) {
        continues = false;
      } else if (continues && !line.empty()) {
        causes.back() += ' ' + line;
      }
    }
    if (!has_cause) causes.push_back(error.text().substr(0, error.text().find("\n\t")));
  }
  std::string text;
  for (size_t i = causes.size() - std::min(causes.size(), kMostCauses); i < causes.size(); ++i) {
    text += (text.empty() ? "" : "; because of ") + MaskSecrets(causes[i]).substr(0, kMostBytes);
  }
  return text;
}

/// A handle goes into a path.
std::string HandleOf(const Node& answer, std::string_view key) {
  const std::string_view handle = MemberText(answer, key);
  if (handle.empty() || handle.find_first_not_of("0123456789abcdef-") != std::string_view::npos) {
    throw RunError(fmt::format("the answer has no {}; is that the address of Flink's SQL Gateway?", key));
  }
  return std::string(handle);
}

}  // namespace

void CheckGatewayUrl(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if ((!url.starts_with("http://") && !url.starts_with("https://")) || url.find_first_of("?#") != std::string::npos ||
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
    throw JobError("the address of Flink's SQL Gateway must be a URL such as http://HOST:8083");
  }
}

Session::Session(std::string url, const std::map<std::string, std::string>& settings) : url_(std::move(url)) {
  while (url_.ends_with('/')) url_.pop_back();
  std::string members;
  for (const auto& [key, value] : settings) {
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", JsonText(key), JsonText(value));
  }
  path_ =
      "/v2/sessions/" + HandleOf(Send("POST", "/v2/sessions", R"({"properties":{)" + members + "}}"), "sessionHandle");
}

Session::~Session() {
  try {
    Send("DELETE", path_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the gateway ends an idle session by itself.
  }
}

Session::Operation Session::Start(const std::string& statement) {
  return {
      HandleOf(Send("POST", path_ + "/statements", R"({"statement":)" + JsonText(statement) + '}'), "operationHandle")};
}

bool Session::Poll(Operation& operation) {
  const std::string path = path_ + "/operations/" + operation.handle;
  while (true) {
    const Node answer = Send("GET", fmt::format("{}/result/{}", path, operation.page));
    const std::string_view type = MemberText(answer, "resultType");
    if (type == "NOT_READY") return false;
    if (type == "EOS") break;
    if (type != "PAYLOAD") throw RunError("Flink's SQL Gateway gave a result of an unknown type");
    ++operation.page;
    const Node* data = answer.Find("results.data");
    if (data == nullptr || data->items().empty()) return false;
    for (const Node& row : data->items()) {
      std::vector<std::string>& texts = operation.rows.emplace_back();
      if (const Node* fields = row.Find("fields")) {
        for (const Node& field : fields->items()) texts.push_back(field.text());
      }
    }
  }
  Send("DELETE", path + "/close");
  return true;
}

Session::Result Session::Execute(const std::string& statement) {
  using std::chrono::milliseconds;
  Operation operation = Start(statement);
  for (milliseconds pause(5); !Poll(operation); pause = std::min(pause * 2, milliseconds(200))) {
    std::this_thread::sleep_for(pause);
  }
  return std::move(operation.rows);
}

Node Session::Send(const char* method, const std::string& path, const std::string& body) const {
  static const CURLcode kReady = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(kReady == CURLE_OK ? curl_easy_init() : nullptr,
                                                                 curl_easy_cleanup);
  if (!curl) throw RunError("cannot start libcurl");
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"), curl_slist_free_all);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  std::string text;
  const std::string url = url_ + path;
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_CUSTOMREQUEST, method);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT, 60L);
  set(CURLOPT_WRITEFUNCTION, &Receive);
  set(CURLOPT_WRITEDATA, &text);
  if (!body.empty()) set(CURLOPT_POSTFIELDS, body.c_str());
  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
    throw GatewayAway(fmt::format("cannot reach Flink's SQL Gateway: {}", curl_easy_strerror(code)));
  }
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status >= 502 && status <= 504)
    throw GatewayAway(fmt::format("cannot reach Flink's SQL Gateway: status {}", status));
  Node answer;
  try {
    answer = binary::ParseJsonTree(text);
  } catch (const std::runtime_error&) {
    throw RunError(
        fmt::format("the answer, with status {}, is no JSON; is that the address of Flink's SQL Gateway?", status));
  }
  if (const Node* errors = answer.Find("errors")) throw RunError(CauseOf(*errors));
  if (status != 200) throw RunError(fmt::format("Flink's SQL Gateway answered with status {}", status));
  return answer;
}

}  // namespace etl::flink
