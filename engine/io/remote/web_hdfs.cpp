#include "engine/io/remote/web_hdfs.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "engine/formats/binary/json_tree.h"
#include "engine/formats/binary/wire.h"
#include "engine/io/remote/http.h"
#include "engine/io/remote/retrying_store.h"
#include "engine/io/remote/scratch.h"
#include "engine/run_error.h"
#include "engine/stamps.h"

namespace etl::remote {
namespace {

using binary::MemberText;

/// A null if it is not JSON.
Node JsonOf(const Response& response) {
  try {
    return binary::ParseJsonTree(response.body);
  } catch (const binary::SchemaError&) {
    return {};
  }
}

Node ExpectedMember(const Node& answer, std::string_view key) {
  const Node* const member = answer.Find(key);
  if (member == nullptr) throw RunError("the answer is not from WebHDFS; check that the port is the one for HTTP");
  return *member;
}

Entry EntryOfStatus(const Node& status) {
  Entry entry{.name = std::string(MemberText(status, "pathSuffix")),
              .is_folder = MemberText(status, "type") == "DIRECTORY",
              .version = std::string(MemberText(status, "fileId"))};
  if (!absl::SimpleAtoi(ExpectedMember(status, "length").text(), &entry.size) || entry.size < 0 ||
      !absl::SimpleAtoi(ExpectedMember(status, "modificationTime").text(), &entry.modified_ms)) {
    throw RunError("the answer lacks a file's size or time");
  }
  return entry;
}

bool IsNotFound(const Response& response) {
  return !response.ok() && MemberText(JsonOf(response), "RemoteException.exception") == "FileNotFoundException";
}

/// WebHDFS gives the status 403 to every IOException, so only the class tells what may pass.
void RequireHdfsSuccess(const Response& response) {
  if (response.ok()) return;
  const Node answer = JsonOf(response);
  const std::string_view name = MemberText(answer, "RemoteException.exception");
  const std::string_view message = MemberText(answer, "RemoteException.message");
  std::string cause = fmt::format("WebHDFS answers {}", response.status);
  if (!name.empty()) cause += fmt::format(", {:.64}: {:.300}", name, message.substr(0, message.find('\n')));
  constexpr std::string_view kPassing[] = {
      "StandbyException", "ObserverRetryOnActiveException", "RetriableException",     "SafeModeException",
      "IOException",      "RecoveryInProgressException",    "BlockMissingException",  "ConnectException",
      "EOFException",     "NotReplicatedYetException",      "SocketTimeoutException", "ConnectTimeoutException"};
  if (response.may_pass() || std::ranges::count(kPassing, name) > 0) throw PassingError(cause);
  if (response.status == 401) cause += "; the cluster wants Kerberos, which is not supported";
  if (name.empty() && response.status == 404) cause += "; check that the port is the one for HTTP";
  throw RunError(cause);
}

class WebHdfsStore final : public RetryingStore {
 public:
  explicit WebHdfsStore(HdfsSettings settings)
      : settings_(std::move(settings)), http_(settings_.ca_file, settings_.patience.silence) {}

  bool has_folders() const override { return true; }

  std::optional<Entry> Stat(const std::string& path) override {
    std::optional<Entry> entry;
    Retrying("look up", path, [&] { entry = Status(path); });
    return entry;
  }

  std::vector<Entry> List(const std::string& folder) override {
    std::vector<Entry> entries;
    for (bool goes_on = true; goes_on;) {
      Retrying("list", folder, [&] {
        const std::string after = entries.empty() ? "" : "&startAfter=" + PercentEncoded(entries.back().name);
        const Response response = Ask("GET", folder, "LISTSTATUS_BATCH" + after);
        if (IsNotFound(response)) {
          goes_on = false;
          return;
        }
        RequireHdfsSuccess(response);
        const Node listing = ExpectedMember(JsonOf(response), "DirectoryListing");
        const Node page = ExpectedMember(listing, "partialListing.FileStatuses.FileStatus");
        for (const Node& status : page.items()) entries.push_back(EntryOfStatus(status));
        goes_on = ExpectedMember(listing, "remainingEntries").text() != "0" && !page.items().empty();
      });
    }
    if (entries.size() == 1 && entries.front().name.empty()) {
      throw RunError(fmt::format("cannot list {}: it is not a folder", folder));
    }
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  void Put(const std::string& path, ReadableFile& content) override { Move(WriteDraft(path, content), path); }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    Scratch content(bytes);
    const std::string draft = WriteDraft(path, content);
    bool renamed = false;
    Retrying("write", path, [&] {
      const Response response = Ask("PUT", draft, RenameTo(path));
      RequireHdfsSuccess(response);
      renamed = ExpectedMember(JsonOf(response), "boolean").text() == "true";
    });
    if (!renamed) Remove(draft);
    return renamed;
  }

  void Move(const std::string& from, const std::string& to) override {
    Retrying("rename a file to", to, [&] {
      const Response response = Ask("PUT", from, RenameTo(to) + "&renameoptions=OVERWRITE");
      // Even a first try may be a repeat: libcurl sends again by itself if a kept connection ends without an answer.
      if (IsNotFound(response) && !Status(from) && Status(to)) return;
      RequireHdfsSuccess(response);
    });
  }

  void MakeFolders(const std::string& folder) override {
    Retrying("create the folder", folder, [&] { RequireHdfsSuccess(Ask("PUT", folder, "MKDIRS")); });
  }

 private:
  /// After a passing fault the next name node is asked, since another may have become the active one.
  void Retrying(std::string_view action, const std::string& path, const std::function<void()>& attempt) override {
    WithRetries(settings_.patience, action, path, [&] {
      for (size_t others = settings_.name_nodes.size() - 1;; --others) {
        size_t asked = active_;
        try {
          return attempt();
        } catch (const PassingError&) {
          active_.compare_exchange_strong(asked, (asked + 1) % settings_.name_nodes.size());
          if (others == 0) throw;
        }
      }
    });
  }

  std::optional<std::string> TryGet(const std::string& path, const Piece& piece) override {
    Response response = Ask("GET", path, fmt::format("OPEN&offset={}&length={}", piece.offset, piece.size));
    if (!response.redirect.empty()) response = http_.Send({"GET", DataNodeOf(response)});
    const bool is_whole = response.ok() && response.body.size() == piece.size;
    if (!is_whole || !piece.version.empty()) {
      // A read cannot have a condition. But an id is never given twice, so the file was the same if it still is.
      const std::optional<Entry> now = Status(path);
      if (!now || now->size < piece.end() || !piece.Accepts(now->version)) return std::nullopt;
    }
    RequireHdfsSuccess(response);
    if (!is_whole) throw PassingError("the answer is cut short");
    return std::move(response.body);
  }

  void TryRemove(const std::string& path) override {
    RequireHdfsSuccess(Ask("DELETE", path, "DELETE&recursive=false"));
  }

  /// The rows go to and from the data nodes, so HTTPS to the name node alone would protect none of them.
  std::string DataNodeOf(const Response& response) const {
    const Url node(response.redirect);
    if (node.scheme == "https" || !settings_.name_nodes[active_].starts_with("https:")) return response.redirect;
    throw RunError(
        fmt::format("the name node is reached by HTTPS, but its data node {} is not; set the cluster's "
                    "dfs.http.policy, or reach both by HTTP",
                    node.authority));
  }

  Response Ask(std::string method, const std::string& path, std::string_view operation) {
    const std::string_view below = Url(path).path;
    std::string url = fmt::format("{}/webhdfs/v1{}?op={}", settings_.name_nodes[active_],
                                  below.empty() ? "/" : PercentEncoded(below, /*keep_slashes=*/true), operation);
    if (!settings_.user.empty()) url += "&user.name=" + PercentEncoded(settings_.user);
    return http_.Send({std::move(method), std::move(url)});
  }

  static std::string RenameTo(const std::string& path) {
    return "RENAME&destination=" + PercentEncoded(Url(path).path);
  }

  std::optional<Entry> Status(const std::string& path) {
    const Response response = Ask("GET", path, "GETFILESTATUS");
    if (IsNotFound(response)) return std::nullopt;
    RequireHdfsSuccess(response);
    return EntryOfStatus(ExpectedMember(JsonOf(response), "FileStatus"));
  }

  /// A file shows while it is being written. Each try has a new name, since one that was given up may still go on.
  std::string WriteDraft(const std::string& path, ReadableFile& content) {
    std::vector<std::string> drafts;
    Retrying("write", path, [&] {
      const Response place = Ask("PUT", drafts.emplace_back(fmt::format("{}.{}.draft", path, NewId())), "CREATE");
      if (place.redirect.empty()) {
        RequireHdfsSuccess(place);
        throw RunError("the name node names no data node");
      }
      RequireHdfsSuccess(http_.Send(
          {"PUT", DataNodeOf(place), {"Content-Type: application/octet-stream"}, {&content, 0, content.Size()}}));
    });
    for (size_t failed = 0; failed + 1 < drafts.size(); ++failed) Remove(drafts[failed]);
    return drafts.back();
  }

  HdfsSettings settings_;
  HttpClient http_;
  std::atomic<size_t> active_ = 0;
};

}  // namespace

std::shared_ptr<Store> OpenWebHdfs(HdfsSettings settings) {
  return std::make_shared<WebHdfsStore>(std::move(settings));
}

}  // namespace etl::remote
