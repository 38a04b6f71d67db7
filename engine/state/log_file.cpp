#include "engine/state/log_file.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "engine/run_error.h"
#include "engine/state/hash.h"
#include "engine/state/store.h"

namespace etl::state {
namespace {

using spool_format::Damage;
using spool_format::Input;

constexpr std::string_view kLogMagic = "ETLSTATE";
constexpr uint32_t kLogFormat = 1;
constexpr std::string_view kLogSuffix = ".state";
constexpr size_t kLogFrameBytes = 128 << 10;
constexpr int64_t kSyncStepBytes = 8 << 20;

uint16_t RecordHead(Change change, KeyGroup group = 0) {
  return static_cast<uint16_t>(static_cast<int>(change) * kKeyGroups + group);
}

/// Removes "-NUMBER" from the end.
std::optional<int64_t> TakeLastNumber(std::string_view& name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return std::nullopt;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + dash + 1, name.end(), number);
  if (error != std::errc() || end != name.end()) return std::nullopt;
  name = name.substr(0, dash);
  return number;
}

class LogReader {
 public:
  LogReader(ReadableFile& file, std::string_view name) : file_(file), size_(file.Size()), checksum_(HashOf(name)) {}

  uint32_t ReadFormat() {
    if (Read(kLogMagic.size()) != kLogMagic) throw Damage("it does not begin as a state file does");
    return Input(Read(sizeof(uint32_t))).Fixed<uint32_t>();
  }

  void ReadRecords(absl::FunctionRef<void(const LogRecord&)> visit) {
    for (std::string frame = ReadFrame(); !frame.empty(); frame = ReadFrame()) {
      for (Input input(frame); !input.empty();) {
        ParseRecord(input);
        if (record_.change != Change::kTable) visit(record_);
      }
    }
    if (offset_ != size_) throw Damage("bytes follow its end");
  }

 private:
  std::string Read(size_t size) {
    std::string bytes = std::cmp_less_equal(size, size_ - offset_) ? file_.ReadAt(offset_, size) : "";
    if (bytes.size() != size) throw Damage("it ends too soon");
    offset_ += std::ssize(bytes);
    return bytes;
  }

  std::string ReadFrame() {
    const int64_t start = offset_;
    const std::string head_bytes = Read(sizeof(uint32_t) + sizeof(uint64_t));
    Input head(head_bytes);
    std::string frame = Read(head.Fixed<uint32_t>());
    checksum_ = HashOf(frame, checksum_);
    if (checksum_ != head.Fixed<uint64_t>()) throw Damage(fmt::format("the checksum at byte {} is wrong", start));
    return frame;
  }

  void ParseRecord(Input& input) {
    const auto head = input.Fixed<uint16_t>();
    record_.change = static_cast<Change>(head / kKeyGroups);
    record_.key.group = head % kKeyGroups;
    if (record_.change < Change::kTable || record_.change > Change::kDrop) throw Damage("a record is of no known kind");
    if (record_.change == Change::kTable) {
      record_.table = {input.Fixed<uint8_t>() != 0, input.Fixed<TableId>(), input.Fixed<int64_t>()};
    } else if (record_.change != Change::kDrop) {
      record_.key.bytes = input.Text();
      if (record_.change != Change::kErase) record_.value = input.Text();
      if (record_.change == Change::kTimedPut && record_.value.size() < kTimeSize) throw Damage("a time is missing");
    }
  }

  ReadableFile& file_;
  int64_t size_;
  int64_t offset_ = 0;
  uint64_t checksum_;
  LogRecord record_;
};

}  // namespace

std::string LogFileName(std::string_view id, int64_t epoch, int first_group) {
  return fmt::format("{}-{}-{}{}", id, epoch, first_group, kLogSuffix);
}

std::optional<int64_t> EpochOfFile(std::string_view name) {
  if (!name.ends_with(kLogSuffix)) return std::nullopt;
  name.remove_suffix(kLogSuffix.size());
  return TakeLastNumber(name) ? TakeLastNumber(name) : std::nullopt;
}

std::string DescribeLostFile(std::string_view path, std::string_view fault) {
  return fmt::format(
      "the state file {} {}. Restore it from a copy; or build the state anew from the input, with `etl-engine "
      "checkpoint rewind --to-epoch 0`; or go on without state, with the last epoch in place of 0 and --drop-state",
      path, fault);
}

LogWriter::LogWriter(FileSystem& files, std::string folder, std::string name)
    : files_(files), folder_(std::move(folder)), name_(std::move(name)), checksum_(HashOf(name_)) {}

void LogWriter::Add(const LogRecord& record) {
  if (table_ != record.table) {
    table_ = record.table;
    frame_.Fixed(RecordHead(Change::kTable));
    frame_.Fixed<uint8_t>(record.table.sorted ? 1 : 0);
    frame_.Fixed(record.table.id);
    frame_.Fixed(record.table.window);
  }
  frame_.Fixed(RecordHead(record.change, record.key.group));
  if (record.change != Change::kDrop) frame_.Text(record.key.bytes);
  if (record.change == Change::kPut || record.change == Change::kTimedPut) frame_.Text(record.value);
  if (frame_.size() >= kLogFrameBytes) WriteFrame();
}

std::shared_ptr<WritableFile> LogWriter::Seal() {
  if (frame_.size() > 0) WriteFrame();
  WriteFrame();
  return std::move(file_);
}

void LogWriter::Discard() {
  if (std::exchange(file_, nullptr)) files_.Remove(folder_ + "/" + name_);
}

void LogWriter::WriteFrame() {
  spool_format::Output head;
  if (!file_) {
    files_.CreateFolders(folder_);
    file_ = files_.Create(folder_ + "/" + name_);
    head.Bytes(&kLogMagic.front(), kLogMagic.size());
    head.Fixed(kLogFormat);
  }
  checksum_ = HashOf(frame_.view(), checksum_);
  head.Fixed(static_cast<uint32_t>(frame_.size()));
  head.Fixed(checksum_);
  file_->Append(head.view());
  file_->Append(frame_.view());
  written_ += std::ssize(frame_.view());
  unsynced_ += std::ssize(frame_.view());
  frame_.Clear();
  if (unsynced_ >= kSyncStepBytes) {
    file_->StartSync();
    unsynced_ = 0;
  }
}

int64_t ReadLog(FileSystem& files, const std::string& folder, const std::string& name,
                absl::FunctionRef<void(const LogRecord&)> visit) {
  const std::string path = folder + "/" + name;
  const std::unique_ptr<ReadableFile> file = files.Exists(path) ? files.Open(path) : nullptr;
  if (!file) throw RunError(DescribeLostFile(path, "is missing"));
  try {
    LogReader reader(*file, name);
    const uint32_t format = reader.ReadFormat();
    if (format == 0) throw Damage("it has no format");
    if (format > kLogFormat) {
      throw RunError(
          fmt::format("the state file {} has format {}, and this release reads only up to {}. Use the later "
                      "release that wrote it",
                      path, format, kLogFormat));
    }
    reader.ReadRecords(visit);
  } catch (const Damage& damage) {
    throw RunError(DescribeLostFile(path, fmt::format("is damaged: {}", damage.what())));
  }
  return file->Size();
}

}  // namespace etl::state
