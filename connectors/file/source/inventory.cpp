#include "connectors/file/source/inventory.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "connectors/file/source/range_checks.h"
#include "engine/log.h"

namespace etl::file {
namespace {

constexpr std::string_view kRestoreOrRewind = "Restore the file, or move the job with `etl-engine checkpoint rewind`";

/// Its ranges up to the last of which anything was read. What follows is cut afresh, so it may have been mended.
std::span<const FileRange> BegunRanges(const TrackedFile& tracked) {
  std::span<const FileRange> ranges = tracked.ranges;
  while (!ranges.empty() && !ranges.back().begun()) ranges = ranges.first(ranges.size() - 1);
  return ranges;
}

bool IsUntouched(const InputFile& before, const InputFile& now) {
  return before.identity == now.identity && before.size == now.size && before.modified_ns == now.modified_ns;
}

}  // namespace

bool TrackedFile::begun() const { return std::ranges::any_of(ranges, &FileRange::begun); }

bool TrackedFile::unfinished() const {
  return std::ranges::any_of(ranges, [](const FileRange& range) { return range.next < range.end; });
}

void Task::Close(int lane, int64_t epoch) const {
  if (input->watch() && !range->records && range == &tracked->ranges.back()) {
    try {
      tracked->last_bytes = ChecksumBefore(tracked->file, range->next);
    } catch (const FileMoved&) {
      tracked->last_bytes.reset();
    }
  }
  int64_t known = tracked->foreign_epoch;
  while (lane != 0 && known < epoch && !tracked->foreign_epoch.compare_exchange_weak(known, epoch)) {
  }
  --tracked->open_tasks;
}

bool IsSettled(const TableInput& input, const InputFile& file) {
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(file.modified_ns);
  return !input.watch() || std::chrono::abs(age) >= input.watch()->settle_time;
}

/// One comparison with a listing. It changes the inventory only at its end, so it can be given up.
class Inventory::Comparison {
 public:
  /// `epoch` is absent at the start.
  Comparison(Inventory& inventory, std::optional<int64_t> epoch, int lanes)
      : inventory_(inventory),
        input_(inventory.input_),
        layout_(input_.layout()),
        known_(inventory.files_),
        epoch_(epoch),
        lanes_(lanes),
        listing_(input_.ListFiles()) {
    for (const InputFile& file : listing_) listed_bytes_ += file.size;
    for (const auto& [when, tracked] : inventory.retired_) retired_names_.insert(tracked->file.name);
  }

  /// False if files are moving, so that only a later comparison can tell.
  bool Run() {
    if (!input_.watch() && listing_.empty()) warnings_.push_back(input_.path() + " holds no file to read");
    try {
      if (input_.watch() && !FindRenamed()) return false;
      for (const InputFile& file : listing_) Compare(file);
    } catch (const FileMoved&) {
      if (!input_.watch()) throw;
      return false;
    }
    for (const auto& [name, tracked] : known_) {
      if (!listed_.contains(name) && !carried_over_.contains(tracked.get())) NoteGone(tracked);
    }
    return true;
  }

  Changes Apply() {
    Changes changes;
    for (const auto& [name, tracked] : known_) {
      const auto kept = next_.find(name);
      tracked->missed = !listed_.contains(name);
      if (kept != next_.end() && kept->second == tracked) continue;
      for (const FileRange& range : tracked->ranges) changes.moved[range.Name()] = {};
      inventory_.retired_.emplace_back(epoch_.value_or(0), tracked);
    }
    for (const std::shared_ptr<TrackedFile>& tracked : fresh_) {
      const std::string& name = tracked->file.name;
      // The lane that reads it will report it first, so a folder's files do not pile up in the record of the start.
      const bool is_new = input_.watch() && tracked->ranges.size() == 1 && !tracked->begun() &&
                          !known_.contains(name) && !retired_names_.contains(name);
      const bool for_first_lane = lanes_ == 1 || input_.yields_changes() || (epoch_ && !is_new);
      for (FileRange& range : tracked->ranges) {
        if (!is_new) changes.moved[range.Name()] = range.ToPosition();
        if (range.next == range.end) continue;
        ++tracked->open_tasks;
        changes.tasks.push_back({&input_, tracked, &range, for_first_lane});
      }
    }
    for (const std::string& warning : warnings_) LogWarning("{}", warning);
    inventory_.files_ = std::move(next_);
    return changes;
  }

 private:
  bool IsIdle(const TrackedFile& tracked) const {
    return tracked.open_tasks == 0 && tracked.foreign_epoch < epoch_.value_or(0);
  }

  std::shared_ptr<TrackedFile> Known(const std::string& name) const {
    const auto found = known_.find(name);
    return found == known_.end() ? nullptr : found->second;
  }

  /// Finds the files that were read under another name. False if that cannot be told yet.
  bool FindRenamed() {
    std::set<const TrackedFile*> in_place;
    std::vector<const InputFile*> strangers;
    for (const InputFile& file : listing_) {
      const std::shared_ptr<TrackedFile> tracked = Known(file.name);
      if (tracked && tracked->file.identity == file.identity) {
        in_place.insert(tracked.get());
      } else {
        strangers.push_back(&file);
      }
    }
    std::multimap<FileIdentity, const TrackedFile*> displaced;
    for (const auto& [name, tracked] : known_) {
      if (!in_place.contains(tracked.get())) displaced.emplace(tracked->file.identity, tracked.get());
    }
    for (const InputFile* const file : strangers) {
      const TrackedFile* best = nullptr;
      for (auto [entry, last] = displaced.equal_range(file->identity); entry != last; ++entry) {
        const TrackedFile& before = *entry->second;
        const std::shared_ptr<TrackedFile> overwritten = Known(file->name);
        if (!IsIdle(before) || (overwritten && !IsIdle(*overwritten))) return false;
        if (!layout_.IsSeekable(*file) && !IsSettled(input_, *file)) return false;
        // Where a job first started is merged into each checkpoint, so one file may be there under two names.
        if (best == nullptr || BytesRead(before) > BytesRead(*best)) best = &before;
      }
      if (best == nullptr || !Continues(*best, *file)) continue;
      renamed_[file] = best;
      carried_over_.insert(best);
    }
    return true;
  }

  static int64_t BytesRead(const TrackedFile& tracked) {
    int64_t bytes = 0;
    for (const FileRange& range : tracked.ranges) bytes += range.next - range.begin;
    return bytes;
  }

  /// Whether the file holds what was read of `before`.
  bool Continues(const TrackedFile& before, const InputFile& file) const {
    const FileRange& last = before.ranges.back();
    if (last.records && !layout_.IsSeekable(file) && IsUntouched(before.file, file)) return true;
    if (before.last_bytes && before.file.identity == file.identity && file.size > before.file.size) {
      return ChecksumBefore(file, last.next) == *before.last_bytes;
    }
    return HoldsWhatWasRead(layout_, file, BegunRanges(before));
  }

  void Compare(const InputFile& file) {
    listed_.insert(file.name);
    const std::shared_ptr<TrackedFile> old = Known(file.name);
    const bool settled = IsSettled(input_, file);
    const bool has_history = old && !carried_over_.contains(old.get());
    if (const auto renamed = renamed_.find(&file); renamed != renamed_.end()) {
      if (has_history) CheckWasFinished(*old, "has been replaced");
      return Track(file, renamed->second, settled);
    }
    if (!has_history) {
      if (settled || layout_.IsSeekable(file)) Track(file, nullptr, settled);
      return;
    }
    if (!IsIdle(*old) || (!settled && !layout_.IsSeekable(file))) return Keep(old);
    if (old->found && IsUntouched(old->file, file)) {
      const bool has_more = old->unfinished() || (settled && old->ranges.back().end < file.size);
      return has_more ? Track(file, old.get(), settled) : Keep(old);
    }
    if (Continues(*old, file)) return Track(file, old.get(), settled);
    if (!input_.watch() || old->unfinished()) {
      throw RunError(fmt::format("cannot resume: {} has changed where the job had already read it. {}", file.path,
                                 kRestoreOrRewind));
    }
    if (!settled) return Keep(old);  // It may be half written, and come to begin as it did.
    warnings_.push_back(fmt::format("{} has other content now, and is read from its start as a new file", file.path));
    Track(file, nullptr, settled);
  }

  void Keep(const std::shared_ptr<TrackedFile>& tracked) { next_[tracked->file.name] = tracked; }

  /// Plans the reading of all that `before` has not read of the file.
  void Track(const InputFile& file, const TrackedFile* before, bool settled) {
    if (file.size > 0) {
      if (const std::optional<std::string> cause = input_.CheckPartitions(file.path)) throw RunError(*cause);
    }
    const auto tracked = next_[file.name] = std::make_shared<TrackedFile>(file);
    tracked->found = true;
    tracked->growing = !settled;
    std::vector<FileRange>& ranges = tracked->ranges;
    if (before != nullptr) std::ranges::copy(BegunRanges(*before), std::back_inserter(ranges));
    if (ranges.empty()) ranges.push_back(layout_.WholeRange(file));
    for (FileRange& range : ranges) range.file = &tracked->file;

    FileRange& last = ranges.back();
    last.end = file.size;
    if (last.records) {
      if (before != nullptr && !IsUntouched(before->file, file)) last.next = 0;
    } else {
      if (last.next > 0 && last.next < file.size) CheckRecordHasNotGrown(layout_, file, last.next);
      // Finding the records of csv costs a pass, which pays only if the other files cannot keep the lanes busy.
      const bool worth_cutting = layout_.framing.is_by_line() || (lanes_ > 1 && file.size > listed_bytes_ / lanes_ / 2);
      if (!epoch_ && worth_cutting && !input_.has_watermark()) CutLastRange(layout_, ranges);
    }
    fresh_.push_back(tracked);
  }

  void CheckWasFinished(const TrackedFile& tracked, std::string_view fate) {
    if (!tracked.unfinished()) return;
    if (input_.watch() && !tracked.begun()) {
      if (tracked.found) warnings_.push_back(fmt::format("{} {} before the job came to it", tracked.file.path, fate));
      return;
    }
    throw RunError(fmt::format("cannot resume: the file {} {}, and the job had not read all of it. {}",
                               tracked.file.name, fate, kRestoreOrRewind));
  }

  void NoteGone(const std::shared_ptr<TrackedFile>& tracked) {
    if (!IsIdle(*tracked)) return Keep(tracked);
    if (tracked->missed || !epoch_) CheckWasFinished(*tracked, "is gone");
    // One listing may miss a file that is being renamed.
    if (!tracked->missed || !input_.watch()) Keep(tracked);
  }

  Inventory& inventory_;
  const TableInput& input_;
  const FileLayout& layout_;
  const Files& known_;
  std::optional<int64_t> epoch_;
  int lanes_;
  std::vector<InputFile> listing_;
  int64_t listed_bytes_ = 0;
  std::set<std::string_view> listed_;
  std::set<std::string_view> retired_names_;
  std::map<const InputFile*, const TrackedFile*> renamed_;
  std::set<const TrackedFile*> carried_over_;  // To another name.
  Files next_;
  std::vector<std::shared_ptr<TrackedFile>> fresh_;  // In the order of the listing.
  std::vector<std::string> warnings_;
};

Inventory::Inventory(const TableInput& input, const Positions& saved) : input_(input) {
  for (const auto& [split, first] : saved) {
    if (!input.HasSplit(split) || !split.ends_with("#0")) continue;
    const auto tracked = files_[FileOfSplit(split)] = std::make_shared<TrackedFile>(FileFromPosition(split, first));
    int64_t end = 0;
    for (FileRange place{.file = &tracked->file}; saved.contains(place.Name()); ++place.index) {
      FileRange& range = tracked->ranges.emplace_back(FileRange::FromPosition(place.Name(), saved.at(place.Name())));
      range.file = place.file;
      range.index = place.index;
      // One that does not follow on from the last is left from an earlier cut, or an earlier file of that name.
      if (range.begin == end || range.begun()) {
        end = range.end;
      } else {
        range.end = range.begin;
      }
    }
    tracked->file.size = end;
  }
}

Inventory::Changes Inventory::Start(int lanes) {
  lanes_ = lanes;
  Comparison comparison(*this, std::nullopt, lanes);
  return comparison.Run() ? comparison.Apply() : Changes();
}

void Inventory::Check() { Comparison(*this, std::nullopt, 1).Run(); }

Inventory::Changes Inventory::Rescan(int64_t epoch) {
  // A file that was dropped in epoch N has no rows in a later one. No barrier is sent before the last epoch is
  // committed, so from N + 2 on no queue or writer holds one. Spools and dead letters keep only a split's name.
  while (!retired_.empty() && retired_.front().first + 3 <= epoch) retired_.pop_front();
  Comparison comparison(*this, epoch, lanes_);
  return comparison.Run() ? comparison.Apply() : Changes();
}

}  // namespace etl::file
