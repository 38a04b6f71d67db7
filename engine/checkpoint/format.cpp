#include "engine/checkpoint/format.h"

#include <fmt/core.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>
#include <simdjson.h>
#include <zlib.h>

#include <utility>
#include <variant>

#include "engine/checkpoint/remote/index.h"
#include "engine/data/text.h"
#include "engine/run_error.h"

namespace etl::checkpoint {
namespace {

/// The end of every file, whatever its version: a last member that holds the CRC-32 of all the bytes before it.
std::string Trailer(std::string_view body) {
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return fmt::format(",\n  \"crc32\": \"{:08x}\"\n}}\n", checksum);
}

class FileEncoder {
 public:
  FileEncoder() {
    writer_.SetIndent(' ', 2);
    writer_.StartObject();
    Member("format", int64_t{kFormatVersion});
  }

  template <class T>
  FileEncoder& Member(const std::string& key, const T& value) {
    Write(key);
    Write(value);
    return *this;
  }

  std::string Finish() const {
    const std::string body(buffer_.GetString(), buffer_.GetSize());
    return body + Trailer(body);
  }

 private:
  void Write(bool value) { writer_.Bool(value); }
  void Write(int64_t value) { writer_.Int64(value); }
  void Write(const std::string& text) {
    // The decoder would refuse the file, so fail while the checkpoint before is still the last.
    if (!IsValidUtf8(text)) throw RunError("a checkpoint cannot hold " + Excerpt(text) + ", which is not UTF-8");
    writer_.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  }
  void Write(const Position::mapped_type& value) {
    std::visit([this](const auto& held) { Write(held); }, value);
  }
  void Write(const RowCounts& counts) {
    writer_.StartObject();
    Member("in", counts.in).Member("out", counts.out);
    Member("filtered", counts.filtered).Member("rejected", counts.rejected);
    writer_.EndObject();
  }
  void Write(const Blob& blob) {
    writer_.StartObject();
    Member("blob", blob.name).Member("size", blob.size);
    writer_.EndObject();
  }
  void Write(const SinkState& sink) {
    writer_.StartObject();
    Member("target", sink.target).Member("columns", sink.columns).Member("markers", sink.markers);
    writer_.EndObject();
  }
  void Write(const state::Segment& segment) {
    writer_.StartObject();
    Member("file", segment.file);
    Member("first_group", int64_t{segment.groups.begin}).Member("end_group", int64_t{segment.groups.end});
    writer_.EndObject();
  }
  void Write(const OperatorState& held) {
    writer_.StartObject();
    Member("signature", held.signature).Member("watermark", held.watermark).Member("segments", held.segments);
    writer_.EndObject();
  }
  void Write(const WaitingRows& kept) {
    writer_.StartObject();
    Member("head", kept.head).Member("thread", kept.thread).Member("rows", kept.rows);
    writer_.EndObject();
  }
  void Write(const Learning& learning) {
    writer_.StartObject();
    Member("lesson", learning.lesson).Member("next_lesson", learning.next_lesson);
    Member("input", learning.input).Member("waiting", learning.waiting);
    writer_.EndObject();
  }
  template <class T>
  void Write(const std::vector<T>& list) {
    writer_.StartArray();
    for (const T& item : list) Write(item);
    writer_.EndArray();
  }
  template <class T>
  void Write(const std::map<std::string, T>& map) {
    writer_.StartObject();
    for (const auto& [key, value] : map) Member(key, value);
    writer_.EndObject();
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer_{buffer_};
};

class FileDecoder {
 public:
  FileDecoder(std::string_view bytes, std::string path) : path_(std::move(path)) {
    const size_t trailer_size = Trailer("").size();
    if (bytes.size() < trailer_size || !bytes.ends_with(Trailer(bytes.substr(0, bytes.size() - trailer_size)))) {
      FailDamaged(path_, "its checksum does not match, so it was cut short or changed");
    }
    Expect(parser_.parse(bytes.data(), bytes.size()).get(root_));
    version_ = Member<int64_t>("format");
    if (version_ > kFormatVersion) {
      throw RunError(
          fmt::format("the checkpoint file {} has format {}, and this release reads up to format {}; run "
                      "the job with the later release that wrote it",
                      path_, version_, kFormatVersion));
    }
  }

  template <class T>
  T Member(const char* key) const {
    return MemberOf<T>(root_, key);
  }

  /// A member that earlier versions lack.
  template <class T>
  T MemberSince(int64_t version, const char* key) const {
    return version_ >= version ? Member<T>(key) : T{};
  }

 private:
  using Element = simdjson::dom::element;

  template <class T>
  T MemberOf(Element object, const char* key) const {
    Element json;
    Expect(object[key].get(json));
    T value{};
    Read(json, value);
    return value;
  }

  void Expect(simdjson::error_code error) const {
    if (error != simdjson::SUCCESS) FailDamaged(path_, "it does not hold what a file of its name should");
  }

  void Read(Element json, bool& out) const { Expect(json.get(out)); }
  void Read(Element json, int64_t& out) const { Expect(json.get(out)); }
  void Read(Element json, std::string& out) const {
    std::string_view text;
    Expect(json.get(text));
    out = text;
  }
  void Read(Element json, Position::mapped_type& out) const {
    if (json.is_string()) {
      Read(json, out.emplace<std::string>());
    } else {
      Read(json, out.emplace<int64_t>());
    }
  }
  void Read(Element json, RowCounts& out) const {
    out = {MemberOf<int64_t>(json, "in"), MemberOf<int64_t>(json, "out"), MemberOf<int64_t>(json, "filtered"),
           MemberOf<int64_t>(json, "rejected")};
  }
  void Read(Element json, Blob& out) const {
    out = {MemberOf<std::string>(json, "blob"), MemberOf<int64_t>(json, "size")};
    if (out.size < 0 || out.name.find('/') != std::string::npos) Expect(simdjson::NUMBER_OUT_OF_RANGE);
  }
  void Read(Element json, SinkState& out) const {
    out.target = MemberOf<std::string>(json, "target");
    out.columns = MemberOf<std::string>(json, "columns");
    out.markers = MemberOf<Markers>(json, "markers");
  }
  void Read(Element json, state::Segment& out) const {
    const auto begin = MemberOf<int64_t>(json, "first_group");
    const auto end = MemberOf<int64_t>(json, "end_group");
    out = {MemberOf<std::string>(json, "file"), {static_cast<int>(begin), static_cast<int>(end)}};
    if (begin < 0 || begin > end || end > state::kKeyGroups || out.file.find('/') != std::string::npos) {
      Expect(simdjson::NUMBER_OUT_OF_RANGE);
    }
  }
  void Read(Element json, OperatorState& out) const {
    out.signature = MemberOf<std::string>(json, "signature");
    out.segments = MemberOf<std::vector<state::Segment>>(json, "segments");
    out.watermark = MemberOf<int64_t>(json, "watermark");
  }
  void Read(Element json, WaitingRows& out) const {
    out = {MemberOf<std::string>(json, "head"), MemberOf<int64_t>(json, "thread"), MemberOf<std::string>(json, "rows")};
    if (out.thread < 0) Expect(simdjson::NUMBER_OUT_OF_RANGE);
  }
  void Read(Element json, Learning& out) const {
    out.lesson = MemberOf<std::string>(json, "lesson");
    out.next_lesson = MemberOf<std::string>(json, "next_lesson");
    out.input = MemberOf<std::string>(json, "input");
    out.waiting = MemberOf<std::vector<WaitingRows>>(json, "waiting");
  }
  template <class T>
  void Read(Element json, std::vector<T>& out) const {
    simdjson::dom::array items;
    Expect(json.get(items));
    for (const Element item : items) Read(item, out.emplace_back());
  }
  template <class T>
  void Read(Element json, std::map<std::string, T>& out) const {
    simdjson::dom::object members;
    Expect(json.get(members));
    for (const auto [key, value] : members) Read(value, out[std::string(key)]);
  }

  std::string path_;
  simdjson::dom::parser parser_;
  Element root_;
  int64_t version_ = 0;
};

}  // namespace

RowCounts& RowCounts::operator+=(const RowCounts& other) {
  in += other.in;
  out += other.out;
  filtered += other.filtered;
  rejected += other.rejected;
  return *this;
}

std::string EncodeMetadata(const Metadata& metadata) {
  return FileEncoder()
      .Member("job_id", metadata.job_id)
      .Member("streaming", metadata.streaming)
      .Member("finished", metadata.finished)
      .Member("sources", metadata.sources)
      .Member("sinks", metadata.sinks)
      .Member("writers", metadata.writers)
      .Member("lessons", metadata.lessons)
      .Finish();
}

Metadata DecodeMetadata(std::string_view bytes, const std::string& path) {
  const FileDecoder file(bytes, path);
  return {.job_id = file.Member<std::string>("job_id"),
          .streaming = file.Member<bool>("streaming"),
          .finished = file.Member<bool>("finished"),
          .sources = file.Member<std::vector<std::string>>("sources"),
          .sinks = file.Member<std::vector<std::string>>("sinks"),
          .writers = file.MemberSince<std::map<std::string, int64_t>>(2, "writers"),
          .lessons = file.MemberSince<std::map<std::string, std::string>>(4, "lessons")};
}

std::string EncodeStart(const Positions& positions) { return FileEncoder().Member("start", positions).Finish(); }

Positions DecodeStart(std::string_view bytes, const std::string& path) {
  return FileDecoder(bytes, path).Member<Positions>("start");
}

std::string EncodeManifest(const Manifest& manifest) {
  return FileEncoder()
      .Member("epoch", manifest.epoch)
      .Member("time_ms", manifest.time_ms)
      .Member("rewound", manifest.rewound)
      .Member("positions", manifest.positions)
      .Member("staged", manifest.staged)
      .Member("sinks", manifest.sinks)
      .Member("ledger", manifest.ledger)
      .Member("operators", manifest.operators)
      .Member("event_times", manifest.event_times)
      .Member("learning", manifest.learning)
      .Finish();
}

Manifest DecodeManifest(std::string_view bytes, const std::string& path) {
  const FileDecoder file(bytes, path);
  return {.epoch = file.Member<Epoch>("epoch"),
          .positions = file.Member<std::map<std::string, Positions>>("positions"),
          .staged = file.Member<std::map<std::string, Staged>>("staged"),
          .sinks = file.MemberSince<std::map<std::string, SinkState>>(2, "sinks"),
          .ledger = file.MemberSince<std::map<std::string, RowCounts>>(2, "ledger"),
          .time_ms = file.MemberSince<int64_t>(2, "time_ms"),
          .rewound = file.MemberSince<bool>(2, "rewound"),
          .operators = file.MemberSince<std::map<std::string, OperatorState>>(3, "operators"),
          .event_times = file.MemberSince<decltype(Manifest::event_times)>(3, "event_times"),
          .learning = file.MemberSince<std::map<std::string, Learning>>(4, "learning")};
}

std::string EncodeCommit(Epoch epoch) { return FileEncoder().Member("committed", epoch).Finish(); }

Epoch DecodeCommit(std::string_view bytes, const std::string& path) {
  return FileDecoder(bytes, path).Member<Epoch>("committed");
}

std::string EncodeIndex(const FolderIndex& index) {
  FileEncoder file;
  file.Member("sequence", index.sequence).Member("term", index.term).Member("holder", index.holder);
  return file.Member("lease_ms", index.lease_ms).Member("time_ms", index.time_ms).Member("files", index.files).Finish();
}

FolderIndex DecodeIndex(std::string_view bytes, const std::string& path) {
  const FileDecoder file(bytes, path);
  return {.sequence = file.Member<int64_t>("sequence"),
          .term = file.Member<int64_t>("term"),
          .holder = file.Member<std::string>("holder"),
          .lease_ms = file.Member<int64_t>("lease_ms"),
          .time_ms = file.Member<int64_t>("time_ms"),
          .files = file.Member<BlobsByPath>("files")};
}

void FailDamaged(const std::string& path, std::string_view cause) {
  throw RunError(
      fmt::format("the checkpoint is corrupt: {}: {}. Restore the folder from a backup, or remove the "
                  "whole folder to start the job afresh, which may repeat or skip rows. {}",
                  path, cause, kReplayCaution));
}

}  // namespace etl::checkpoint
