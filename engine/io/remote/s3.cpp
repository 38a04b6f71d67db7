#include "engine/io/remote/s3.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/io/remote/retrying_store.h"
#include "engine/io/remote/s3_client.h"
#include "engine/io/remote/scratch.h"
#include "engine/run_error.h"

namespace etl::remote {
namespace {

constexpr int64_t kMostParts = 10'000;

std::string KeyOf(const std::string& path) {
  const std::string_view below = Url(path).path;
  return std::string(below.substr(below.empty() ? 0 : 1));
}

std::string PrefixOf(const std::string& folder) { return Url(folder).path.empty() ? "" : KeyOf(folder) + '/'; }

/// Servers differ in whether they quote an ETag.
std::string BareTag(const std::string& etag) { return absl::StrReplaceAll(etag, {{"\"", ""}}); }

bool IsListed(const XmlElement& item) { return item.name == "Contents" || item.name == "CommonPrefixes"; }

Entry EntryOfObject(const XmlElement& object, std::string name) {
  Entry entry{.name = std::move(name), .version = BareTag(object.TextOf("ETag"))};
  absl::Time modified;
  if (!absl::SimpleAtoi(object.TextOf("Size"), &entry.size) || entry.size < 0 ||
      !absl::ParseTime(absl::RFC3339_full, object.TextOf("LastModified"), &modified, nullptr)) {
    throw RunError("the listing lacks an object's size or time");
  }
  entry.modified_ms = absl::ToUnixMillis(modified);
  return entry;
}

class S3Store final : public RetryingStore {
 public:
  explicit S3Store(S3Settings settings) : client_(std::move(settings)) {}

  bool has_folders() const override { return false; }

  std::optional<Entry> Stat(const std::string& path) override {
    std::optional<Entry> object;
    if (!KeyOf(path).empty()) object = Head(path);
    if (object && object->size > 0) return object;
    bool holds_objects = false;
    ReadPages(path, 1, [&](const XmlElement& page) {
      holds_objects = std::ranges::any_of(page.children, IsListed);
      return !holds_objects;
    });
    // An empty object may only mark a folder, and some servers answer for a folder as for one without a tag.
    if (holds_objects || KeyOf(path).empty()) return Entry{.is_folder = true};
    return object && !object->version.empty() ? object : std::nullopt;
  }

  std::vector<Entry> List(const std::string& folder) override {
    std::vector<Entry> entries;
    ReadPages(folder, client_.settings().page_entries, [&](const XmlElement& page) {
      AddEntries(page, PrefixOf(folder), entries);
      return true;
    });
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  void Put(const std::string& path, ReadableFile& content) override {
    const int64_t size = content.Size();
    if (size <= client_.settings().part_bytes) {
      return Retrying("write", path, [&] { client_.Send({"PUT", KeyOf(path), {}, {}, {&content, 0, size}}); });
    }
    WriteInParts(path, size, [&](S3Request part, int64_t offset, int64_t length) {
      part.body = {&content, offset, length};
      return client_.Send(part).etag;
    });
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    Scratch content(bytes);
    bool created = false;
    Retrying("write", path, [&] {
      created =
          client_.Send({"PUT", KeyOf(path), {}, {{"if-none-match", "*"}}, {&content, 0, content.Size()}}, {412}).ok();
    });
    return created;
  }

  /// The server copies the object, and a copy appears whole or not at all.
  void Move(const std::string& from, const std::string& to) override {
    const std::optional<Entry> source = Head(from);
    if (!source) throw RunError(fmt::format("cannot move {}: it does not exist", from));
    const std::string origin =
        fmt::format("/{}/{}", client_.settings().bucket, PercentEncoded(KeyOf(from), /*keep_slashes=*/true));
    if (source->size <= client_.settings().part_bytes) {
      Retrying("copy a file to", to,
               [&] { S3Client::DocumentOf(client_.Send({"PUT", KeyOf(to), {}, {{"x-amz-copy-source", origin}}})); });
    } else {
      WriteInParts(to, source->size, [&](S3Request part, int64_t offset, int64_t length) {
        part.headers = {{"x-amz-copy-source", origin},
                        {"x-amz-copy-source-range", fmt::format("bytes={}-{}", offset, offset + length - 1)}};
        return S3Client::DocumentOf(client_.Send(part)).TextOf("ETag");
      });
    }
    Remove(from);
  }

  void MakeFolders(const std::string& /*folder*/) override {}

 private:
  /// Completes the request for one part, sends it, and returns the part's ETag.
  using PartSender = std::function<std::string(S3Request part, int64_t offset, int64_t length)>;

  void Retrying(std::string_view action, const std::string& path, const std::function<void()>& attempt) override {
    WithRetries(client_.settings().patience, action, path, attempt);
  }

  std::optional<std::string> TryGet(const std::string& path, const Piece& piece) override {
    const std::string range = fmt::format("bytes={}-{}", piece.offset, piece.end() - 1);
    Response response = client_.Send({"GET", KeyOf(path), {}, {{"range", range}}}, {404, 416});
    if (!response.ok() || !piece.Accepts(BareTag(response.etag))) return std::nullopt;
    if (response.status != 206 && piece.offset > 0) throw RunError("the server does not serve a part of an object");
    if (response.body.size() < piece.size) return std::nullopt;
    response.body.resize(piece.size);
    return std::move(response.body);
  }

  void TryRemove(const std::string& path) override { client_.Send({"DELETE", KeyOf(path)}, {404}); }

  std::optional<Entry> Head(const std::string& path) {
    Response response;
    Retrying("look up", path, [&] { response = client_.Send({"HEAD", KeyOf(path)}, {404}); });
    if (!response.ok()) return std::nullopt;
    return Entry{
        .size = response.content_length, .modified_ms = response.modified_ms, .version = BareTag(response.etag)};
  }

  /// Goes on for as long as `take` says so. Any page may be empty, as where a bucket keeps deleted versions.
  void ReadPages(const std::string& folder, int64_t most, const std::function<bool(const XmlElement& page)>& take) {
    std::string token;
    do {
      Retrying("list", folder, [&] {
        const XmlElement page = ListPage(PrefixOf(folder), token, most);
        const bool goes_on = take(page) && page.TextOf("IsTruncated") == "true";
        const std::string next = goes_on ? page.TextOf("NextContinuationToken") : "";
        if (goes_on && (next.empty() || next == token)) throw RunError("the server does not say where it goes on");
        token = next;
      });
    } while (!token.empty());
  }

  XmlElement ListPage(const std::string& prefix, const std::string& token, int64_t most) {
    S3Request request{"GET", ""};
    request.query = {{"list-type", "2"},
                     {"delimiter", "/"},
                     {"encoding-type", "url"},
                     {"max-keys", std::to_string(most)},
                     {"prefix", prefix}};
    if (!token.empty()) request.query["continuation-token"] = token;
    XmlElement page = S3Client::DocumentOf(client_.Send(request));
    if (page.name != "ListBucketResult") throw RunError("the answer is not a listing of S3");
    return page;
  }

  static void AddEntries(const XmlElement& page, const std::string& prefix, std::vector<Entry>& entries) {
    const bool is_encoded = page.TextOf("EncodingType") == "url";
    for (const XmlElement& item : page.children) {
      if (!IsListed(item)) continue;
      std::string key = item.TextOf(item.name == "Contents" ? "Key" : "Prefix");
      if (is_encoded) key = PercentDecoded(key);
      if (!key.starts_with(prefix)) throw RunError("the listing has an object of another folder");
      if (key == prefix) continue;  // An object that only marks the folder.
      key.erase(0, prefix.size());
      if (key.ends_with('/')) {
        entries.push_back({.name = key.substr(0, key.size() - 1), .is_folder = true});
      } else {
        entries.push_back(EntryOfObject(item, std::move(key)));
      }
    }
  }

  /// The object appears only with the last request.
  void WriteInParts(const std::string& path, int64_t size, const PartSender& send) {
    // If the answer to that request is lost, a second one cannot tell success from an upload that was dropped.
    for (int tries_left = client_.settings().patience.retries;; --tries_left) {
      std::string id;
      Retrying("write", path, [&] {
        id = S3Client::DocumentOf(client_.Send({"POST", KeyOf(path), {{"uploads", ""}}})).TextOf("UploadId");
      });
      try {
        if (CompleteUpload(path, id, SendParts(path, id, size, send))) return;
      } catch (const RunError&) {
        AbortUpload(path, id);
        throw;
      }
      if (tries_left == 0) throw PassingError(fmt::format("cannot write {}: S3 has forgotten its upload", path));
    }
  }

  /// Returns the document that completes the upload.
  std::string SendParts(const std::string& path, const std::string& id, int64_t size, const PartSender& send) {
    const int64_t part_bytes = std::max(client_.settings().part_bytes, size / kMostParts + 1);
    std::string parts;
    for (int64_t offset = 0; offset < size; offset += part_bytes) {
      const std::string number = std::to_string(offset / part_bytes + 1);
      const S3Request part{"PUT", KeyOf(path), {{"partNumber", number}, {"uploadId", id}}};
      Retrying("write", path, [&] {
        parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>\"{}\"</ETag></Part>", number,
                             BareTag(send(part, offset, std::min(part_bytes, size - offset))));
      });
    }
    return fmt::format("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", parts);
  }

  /// False if the server does not know the upload.
  bool CompleteUpload(const std::string& path, const std::string& id, const std::string& parts) {
    Scratch document(parts);
    bool known = false;
    Retrying("write", path, [&] {
      const Response response =
          client_.Send({"POST", KeyOf(path), {{"uploadId", id}}, {}, {&document, 0, document.Size()}}, {404});
      known = response.ok();
      if (known) S3Client::DocumentOf(response);
    });
    return known;
  }

  void AbortUpload(const std::string& path, const std::string& id) {
    try {
      client_.Send({"DELETE", KeyOf(path), {{"uploadId", id}}});
    } catch (const RunError&) {
      return;  // Its parts stay invisible, and the failure that led here is the one to report.
    }
  }

  S3Client client_;
};

}  // namespace

std::shared_ptr<Store> OpenS3(S3Settings settings) { return std::make_shared<S3Store>(std::move(settings)); }

}  // namespace etl::remote
