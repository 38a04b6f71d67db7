#include "connectors/file/source/range_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/data/text.h"
#include "engine/log.h"

namespace etl::file {
namespace {

/// As in a folder, and what macOS adds to the archives that it makes.
bool IsHiddenMember(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with('.') || name == "_SUCCESS" || path.starts_with("__MACOSX/");
}

}  // namespace

std::string UnpackedSplit::Name() const {
  return member_.empty() ? file_.name : fmt::format("{}{}{}", file_.name, kBeforeMember, member_);
}

std::string UnpackedSplit::Describe(int64_t position) const {
  return fmt::format("{}{}{}, {} {}", file_.path, member_.empty() ? "" : ", member ", member_,
                     file_.has_lines ? "line" : "record", position);
}

RangeReader::RangeReader(const FileLayout& layout, FileRange& range, Mode mode)
    : layout_(layout),
      range_(range),
      mode_(mode),
      seekable_(layout.IsSeekable(*range.file)),
      bytes_(*range.file, seekable_ ? range.next : 0, range.end),
      limit_(layout.max_unpacked_bytes, range.file->size) {
  if (mode_.splits == nullptr) mode_.splits = &own_splits_;
  if (!seekable_) return;
  record_.split = range.file;
  if (range.next == 0) text_ = DecodeText(bytes_, layout.charset);
  cutter_.emplace(text_ ? *text_ : bytes_, layout.framing, range.next == 0, layout.longest_record);
}

const FileRecord* RangeReader::Next() {
  try {
    return (seekable_ ? NextByOffset() : NextByCount()) ? &record_ : nullptr;
  } catch (const FileMoved&) {
    throw;
  } catch (const PassingError&) {
    throw;
  } catch (const RunError& failure) {
    const std::string place = record_.split != nullptr ? record_.split->Describe(record_.position) : range_.file->path;
    throw RunError(fmt::format("{}: {}", place, failure.what()));
  }
}

bool RangeReader::NextByOffset() {
  record_.position = range_.next;
  const RecordCutter::Record cut = cutter_->Next();
  if (cut.whole.empty() || (mode_.growing && !cut.terminated)) {
    range_.end = range_.next;
    return false;
  }
  record_.text = cut.text;
  record_.is_first = range_.next == 0;
  range_.next += std::ssize(cut.whole);
  if (mode_.keep_checksum) range_.AddToChecksum(cut.whole);
  return true;
}

bool RangeReader::NextByCount() {
  while (!NextOfMember()) {
    if (OpenNextMember()) continue;
    range_.next = range_.end;
    return false;
  }
  record_.is_first = record_.position == 1;
  record_.is_old = ++records_ <= range_.records;
  if (record_.is_old) return true;
  range_.records = records_;
  range_.next = std::min(bytes_.next(), range_.end - 1);
  if (mode_.keep_checksum) {
    range_.AddToChecksum(record_.text);
    range_.AddToChecksum("\n");
  }
  return true;
}

bool RangeReader::NextOfMember() {
  record_.position = next_position_++;
  if (container_) {
    const std::optional<std::string_view> record = container_->Next();
    record_.text = record.value_or("");
    return record.has_value();
  }
  if (!cutter_) return false;
  const RecordCutter::Record cut = cutter_->Next();
  record_.text = cut.text;
  if (layout_.framing.quote && range_.file->has_lines) next_position_ += std::ranges::count(cut.text, '\n');
  return !cut.whole.empty();
}

bool RangeReader::OpenNextMember() {
  container_.reset();
  cutter_.reset();
  record_.split = nullptr;
  std::optional<std::string> member = FindNextMember();
  if (!member) return false;
  ++members_;
  const Compression compression = layout_.CompressionOf(archive_ ? *member : range_.file->path);
  record_.split = &mode_.splits->emplace_back(*range_.file, std::move(*member));
  record_.position = next_position_ = 1;
  ByteStream* stream = archive_ ? static_cast<ByteStream*>(&*archive_) : &bytes_;
  if (compression != Compression::kNone) {
    decompressed_ = Decompress(*stream, compression, limit_);
    stream = decompressed_.get();
  }
  if (layout_.container != nullptr) {
    container_ = layout_.container->OpenContainer(*stream);
  } else {
    text_ = DecodeText(*stream, layout_.charset);
    cutter_.emplace(*text_, layout_.framing, true, layout_.longest_record);
  }
  return true;
}

std::optional<std::string> RangeReader::FindNextMember() {
  if (layout_.archive == Archive::kNone) return members_ == 0 ? std::optional<std::string>("") : std::nullopt;
  if (!archive_) archive_.emplace(bytes_, layout_.archive, limit_);
  while (std::optional<std::string> member = archive_->NextMember()) {
    if (!layout_.reads_hidden_members && IsHiddenMember(*member)) continue;
    if (MatchesNameOrPath(*layout_.members, *member)) return member;
    if (left_out_.empty()) left_out_ = std::move(*member);
  }
  if (left_out_.empty()) return std::nullopt;
  const std::string message = fmt::format(
      "members such as {} are not read; archive_member_pattern chooses them, by default by the format's extension",
      Excerpt(left_out_));
  if (members_ == 0) throw RunError("it has nothing to read: " + message);
  if (mode_.splits != &own_splits_) LogWarning("{}: {}", range_.file->path, message);
  return std::nullopt;
}

}  // namespace etl::file
