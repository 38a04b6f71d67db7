#include "connectors/file/source/operating.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/job_error.h"
#include "connectors/file/source/inventory.h"
#include "connectors/file/source/range_checks.h"
#include "engine/data/text.h"

namespace etl::file {
namespace {

/// Makes the file's first range hold all that precedes the offset, and empties its others.
void MoveFile(const FileLayout& layout, const InputFile& file, int64_t offset, Positions& positions) {
  if (!layout.IsSeekable(file) && offset != 0 && offset != file.size) {
    throw JobError(fmt::format("{} can be read only from its start, so its offset must be 0 or its size, {}", file.path,
                               file.size));
  }
  const FileRange read = ReadUpTo(layout, file, offset);
  if (read.next != offset) {
    throw JobError(fmt::format("no record of {} starts at byte {}; {} {}", file.path, offset,
                               offset > file.size ? "its size is" : "the next one starts at", read.next));
  }
  positions[read.Name()] = read.ToPosition();
  for (FileRange spare{.file = &file, .index = 1}; positions.contains(spare.Name()); ++spare.index) {
    positions[spare.Name()] = spare.ToPosition();
  }
}

}  // namespace

Progress MeasureFiles(const std::deque<TableInput>& inputs, const Positions& saved) {
  Progress progress{.unit = "bytes"};
  std::map<std::string, int64_t> unread;
  for (const auto& [split, position] : saved) {
    const FileRange range = FileRange::FromPosition(split, position);
    std::optional<int64_t>& offset = progress.splits[FileOfSplit(split)].offset;
    offset = offset.value_or(0) + range.next - range.begin;
    unread[FileOfSplit(split)] += range.end - range.next;
  }
  try {
    for (const TableInput& input : inputs) {
      for (const InputFile& file : input.ListFiles()) {
        unread.erase(file.name);
        Progress::Split& split = progress.splits[file.name];
        split.offset = split.offset.value_or(0);
        if (file.size >= *split.offset) split.lag = file.size - *split.offset;
        if (!split.lag) split.problem = "the file is now shorter than what was read of it";
      }
    }
  } catch (const RunError& failure) {
    progress.failure = failure.what();
    return progress;
  }
  for (const auto& [name, bytes] : unread) {
    const auto is_watched = [&](const TableInput& input) { return input.watch() && input.HasSplit(name); };
    if (progress.splits[name].offset == 0 && std::ranges::any_of(inputs, is_watched)) {
      progress.splits.erase(name);  // The job forgets it.
      continue;
    }
    progress.splits[name].lag = bytes;
    if (bytes > 0) progress.splits[name].problem = "the file is gone, and the job had not read all of it";
  }
  return progress;
}

Positions SeekFiles(const std::deque<TableInput>& inputs, const Positions& saved, const SeekTarget& target) {
  using Kind = SeekTarget::Kind;
  if (target.kind == Kind::kTime) throw JobError("the lines of a file have no time");
  Positions positions = saved;
  std::set<std::string> names;
  for (const TableInput& input : inputs) {
    for (const InputFile& file : input.ListFiles()) {
      names.insert(file.name);
      if (target.kind != Kind::kOffsets) {
        MoveFile(input.layout(), file, target.kind == Kind::kLatest ? file.size : 0, positions);
      } else if (const auto offset = target.offsets.find(file.name); offset != target.offsets.end()) {
        MoveFile(input.layout(), file, offset->second, positions);
      }
    }
  }
  for (const auto& [name, offset] : target.offsets) {
    if (!names.contains(name)) throw JobError(fmt::format("it reads no file named {}", Excerpt(name)));
  }
  if (target.kind == Kind::kOffsets) return positions;
  for (auto& [split, position] : positions) {
    // The rest of a file that is gone is given up.
    if (!names.contains(FileOfSplit(split))) position["end"] = FileRange::FromPosition(split, position).next;
  }
  return positions;
}

Positions LatestPositions(const TableInput& input) {
  Positions positions;
  for (const InputFile& file : input.ListFiles()) {
    const bool settled = IsSettled(input, file);
    if (!settled && !input.layout().IsSeekable(file)) continue;
    const FileRange read = ReadUpTo(input.layout(), file, file.size, !settled);
    positions[read.Name()] = read.ToPosition();
  }
  return positions;
}

}  // namespace etl::file
