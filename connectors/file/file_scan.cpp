#include "connectors/file/file_scan.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "connectors/file/input_file.h"
#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"
#include "engine/run_error.h"
#include "engine/runtime/dead_letter_table.h"

namespace etl::file {
namespace {

class FolderScan final : public RowScan {
 public:
  FolderScan(const std::string& folder, TablePtr table)
      : decoder_(std::move(table), FieldUse::Whole(), kMaxDeadLetterBytes) {
    if (LocalFileSystem().Exists(folder)) files_ = FindInputFiles(folder);
    std::erase_if(files_, [](const InputFile& file) { return file.name.find('/') != std::string::npos; });
  }

  std::optional<Batch> Next() override {
    if (file_ == files_.size()) return std::nullopt;
    const InputFile& file = files_[file_];
    if (offset_ == 0) lines_.emplace(file, 0, file.size, kMaxDeadLetterBytes);
    while (offset_ < file.size && !decoder_.full()) TakeLine(file, lines_->Next());
    if (offset_ == file.size) {
      ++file_;
      offset_ = 0;
    }
    return decoder_.Finish();
  }

 private:
  void TakeLine(const InputFile& file, std::string_view line) {
    const Origin origin{&file, offset_};
    offset_ += std::ssize(line);
    if (TrimBlanks(line).empty()) return;
    if (const std::optional<std::string> cause = decoder_.Add(line, origin)) {
      throw RunError(
          fmt::format("{}: {}. Mend the line, or move the file out of the folder", origin.Describe(), *cause));
    }
  }

  JsonDecoder decoder_;
  std::vector<InputFile> files_;
  size_t file_ = 0;
  int64_t offset_ = 0;
  std::optional<LineReader> lines_;
};

}  // namespace

std::unique_ptr<RowScan> ScanFolder(const std::string& folder, TablePtr table) {
  return std::make_unique<FolderScan>(folder, std::move(table));
}

}  // namespace etl::file
