#include "connectors/file/file_scan.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "connectors/file/source/range_reader.h"
#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"
#include "engine/io/file_system.h"
#include "engine/run_error.h"
#include "engine/runtime/dead_letter_table.h"

namespace etl::file {
namespace {

class FolderScan final : public RowScan {
 public:
  FolderScan(const std::string& folder, std::shared_ptr<remote::Store> store, TablePtr table)
      : decoder_(std::move(table), FieldUse::Whole(), kMaxDeadLetterBytes) {
    if (store ? !store->Stat(folder) : !LocalFileSystem().Exists(folder)) return;
    files_ = FindInputFiles(folder, {.enters = [](const std::string& /*name*/) { return false; },
                                     .takes = [](const std::string& /*path*/) { return true; },
                                     .store = std::move(store)});
  }

  std::optional<Batch> Next() override {
    if (!lines_) {
      if (next_file_ == files_.size()) return std::nullopt;
      range_ = layout_.WholeRange(files_[next_file_++]);
      lines_.emplace(layout_, range_, RangeReader::Mode{.keep_checksum = false});
    }
    while (lines_ && !decoder_.full()) {
      if (const FileRecord* const line = lines_->Next()) {
        TakeLine(*line);
      } else {
        lines_.reset();
      }
    }
    return decoder_.Finish();
  }

 private:
  void TakeLine(const FileRecord& line) {
    if (TrimBlanks(line.text).empty()) return;
    const Origin origin{line.split, line.position};
    if (const std::optional<std::string> cause = decoder_.Add(line.text, origin)) {
      throw RunError(
          fmt::format("{}: {}. Mend the line, or move the file out of the folder", origin.Describe(), *cause));
    }
  }

  FileLayout layout_{.longest_record = kMaxDeadLetterBytes};
  JsonDecoder decoder_;
  std::vector<InputFile> files_;
  size_t next_file_ = 0;
  FileRange range_;
  std::optional<RangeReader> lines_;
};

}  // namespace

std::unique_ptr<RowScan> ScanFolder(const std::string& folder, std::shared_ptr<remote::Store> store, TablePtr table) {
  return std::make_unique<FolderScan>(folder, std::move(store), std::move(table));
}

}  // namespace etl::file
