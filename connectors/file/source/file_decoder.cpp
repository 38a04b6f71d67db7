#include "connectors/file/source/file_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "engine/log.h"

namespace etl::file {
namespace {

/// Names the layouts that are mistaken for JSON Lines, given a line that is not JSON.
std::string_view LayoutHint(std::string_view line) {
  line = TrimBlanks(line);
  if (line.find("}\r{") != std::string_view::npos) return ". Lines must end in LF or CRLF, not in CR alone";
  for (const std::string_view lead : {"```", "//", "#"}) {
    if (line.starts_with(lead)) return ". JSON Lines has no comments or code fences; remove the line";
  }
  if (!line.ends_with('{') && !line.ends_with('[') && !line.ends_with(',')) return "";
  if (line.starts_with('[')) {
    return ". The file looks like one JSON array, and not one record on each line; `jq -c '.[]'` converts it";
  }
  if (line.ends_with("},")) return ". No comma goes between the lines";
  return ". The file looks pretty-printed, and not one record on each line; `jq -c .` converts it";
}

std::string PlaceOf(const FileRecord& record) { return record.split->Describe(record.position); }

[[noreturn]] void FailOnHeader(const FileRecord& record, std::string_view cause) {
  throw RunError(fmt::format("{}: {}", PlaceOf(record), cause));
}

/// A record that is read by a header is kept below that header, so it needs its file no more.
class KeptRecordDecoder final : public RecordDecoder {
 public:
  KeptRecordDecoder(const TableInput& input, std::string path)
      : input_(input), path_(std::move(path)), decoder_(input.CreateDecoder()), fault_(input.CheckPartitions(path_)) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    if (fault_) return fault_;
    if (auto* const delimited = dynamic_cast<DelimitedDecoder*>(decoder_.get()); delimited && input_.header().by_name) {
      TextBytes bytes(record);
      RecordCutter cutter(bytes, input_.layout().framing, false, SIZE_MAX / 2);
      const RecordCutter::Record header = cutter.Next();
      if (header.whole.size() == record.size())
        return "with csv_use_header_line, the record must stand below its header";
      if (std::optional<std::string> cause = delimited->UseHeader(header.text)) return cause;
      record.remove_prefix(header.whole.size());
    }
    return decoder_->Add(record, origin);
  }

  size_t rows() const override { return decoder_->rows(); }
  bool full() const override { return decoder_->full(); }
  Batch Finish() override { return input_.Complete(decoder_->Finish(), path_); }

 private:
  const TableInput& input_;
  std::string path_;
  std::unique_ptr<RecordDecoder> decoder_;
  std::optional<std::string> fault_;
};

}  // namespace

FileDecoder::FileDecoder(const TableInput& input, RowContext& context, bool keep_records)
    : input_(input),
      context_(context),
      tally_(context),
      keep_records_(keep_records),
      decoder_(input.CreateDecoder()),
      delimited_(dynamic_cast<DelimitedDecoder*>(decoder_.get())),
      blanks_(" \t\r\n") {
  std::erase_if(blanks_, [&](char blank) { return input.header().delimiter.value_or("").starts_with(blank); });
}

void FileDecoder::ReadHeaderBefore(const FileRange& range) {
  if (!input_.header().applies || !input_.layout().IsSeekable(*range.file) || range.next == 0) return;
  FileRange before{.file = range.file, .end = range.next};
  RangeReader reader(input_.layout(), before, {.keep_checksum = false});
  while (const FileRecord* const record = reader.Next()) {
    FileRecord old = *record;
    old.is_old = true;
    Add(old);
    if (!in_header_) return;
  }
}

void FileDecoder::Add(const FileRecord& record) {
  if (record.is_first) {
    in_header_ = input_.header().applies;
    lines_to_skip_ = input_.header().skipped_lines;
    title_lines_ = 0;
  }
  if ((in_header_ && TakeHeader(record)) || record.is_old || IsBlank(record.text)) return;
  Origin origin{record.split, record.position};
  if (keep_records_ && header_size_ > 0) {
    origin.record = kept_.replace(header_size_, std::string::npos, record.text);
  } else if (keep_records_) {
    origin.record = record.text;
  }
  if (std::optional<std::string> cause = tally_.Decode(*decoder_, record.text, origin)) {
    tally_.Report();
    context_.Reject(origin, input_.is_json() ? cause->append(LayoutHint(record.text)) : *cause);
  } else if (delimited_ != nullptr && !in_header_) {
    WarnOnce(record, delimited_->Doubt());
  }
}

Batch FileDecoder::Finish(const InputFile& file) {
  tally_.Report();
  return input_.Complete(decoder_->Finish(), file.path);
}

bool FileDecoder::IsBlank(std::string_view text) const {
  if (input_.layout().container != nullptr || input_.keeps_blank_lines() || text.starts_with('{')) return false;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.find_first_not_of(blanks_) == std::string_view::npos;
}

bool FileDecoder::TakeHeader(const FileRecord& record) {
  const HeaderRules& rules = input_.header();
  if (record.is_first && IsSeparatorLine(record)) {
    if (lines_to_skip_ > 0) --lines_to_skip_;
    return true;
  }
  if (lines_to_skip_ > 0) {
    --lines_to_skip_;
    if (delimited_ == nullptr) return true;
    if (rules.by_name && delimited_->NamesColumns(record.text)) {
      lines_to_skip_ = 0;  // A job may count the header among the lines to skip.
    } else {
      if (!rules.by_name && lines_to_skip_ == 0) CheckSkippedHeader(record);
      return true;
    }
  }
  if (IsBlank(record.text)) return true;
  in_header_ = false;
  if (delimited_ == nullptr) return rules.by_name;
  if (!rules.by_name) return TakeUnannouncedHeader(record);
  if (const std::optional<std::string> cause = delimited_->UseHeader(record.text)) FailOnHeader(record, *cause);
  const std::string& row_delimiter = input_.layout().framing.row_delimiter;
  kept_ = fmt::format("{}{}", record.text, row_delimiter.empty() ? "\n" : row_delimiter);
  header_size_ = kept_.size();
  return true;
}

void FileDecoder::CheckSkippedHeader(const FileRecord& record) {
  if (const std::optional<std::string> cause = delimited_->CheckDelimiterOfHeader(record.text)) {
    FailOnHeader(record, *cause);
  }
  if (!record.is_old && delimited_->MovesColumns(record.text)) {
    WarnOnce(record,
             "has the columns in other places than the schema, but fields are read by position unless "
             "csv_use_header_line is set in place of skipping it");
  }
}

/// Excel reads and writes a first line such as `sep=;`.
bool FileDecoder::IsSeparatorLine(const FileRecord& record) const {
  constexpr std::string_view kLead = "sep=";
  if (!input_.layout().framing.quote || record.text.size() != kLead.size() + 1 ||
      !EqualsIgnoringCase(record.text.substr(0, kLead.size()), kLead)) {
    return false;
  }
  const std::string_view delimiter = record.text.substr(kLead.size());
  if (delimiter != input_.header().delimiter) {
    FailOnHeader(record, fmt::format("the file names its own delimiter; set field_delimiter = {}", Excerpt(delimiter)));
  }
  return true;
}

/// Looks at the first record of a file that is read by position, and at those that follow a title.
bool FileDecoder::TakeUnannouncedHeader(const FileRecord& record) {
  delimited_->NoteFirstRecord(record.text);
  if (delimited_->NamesColumns(record.text)) {
    if (input_.header().skipped_lines > 0 && title_lines_ == 0) {
      CheckSkippedHeader(record);
      return true;
    }
    if (!delimited_->HasOnlyStrings()) {
      if (input_.header().may_be_bad) return false;
      FailOnHeader(record,
                   "the line is a header; set csv_use_header_line = true, or count it in skip_header_row_number");
    }
    if (!record.is_old) {
      WarnOnce(record, "looks like a header, and is read as a row unless skip_header_row_number counts it");
    }
    return false;
  }
  constexpr int kMostTitleLines = 20;
  if (title_lines_ < kMostTitleLines && delimited_->LooksLikeTitle(record.text)) {
    in_header_ = true;
    if (title_lines_++ == 0 && !record.is_old) {
      WarnOnce(record, "looks like a title, and is read as a row unless skip_header_row_number counts it");
    }
  }
  return false;
}

void FileDecoder::WarnOnce(const FileRecord& record, std::string_view doubt) {
  if (doubt.empty() || std::ranges::find(doubts_, doubt) != doubts_.end()) return;
  doubts_.push_back(doubt);
  LogWarning("{}: {} {}; further records like it are not reported", PlaceOf(record), Excerpt(record.text), doubt);
}

std::unique_ptr<RecordDecoder> CreateKeptRecordDecoder(const TableInput& input, std::string_view split) {
  return std::make_unique<KeptRecordDecoder>(input, input.PathOfSplit(split));
}

}  // namespace etl::file
