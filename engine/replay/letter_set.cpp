#include "engine/replay/letter_set.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/data/text.h"
#include "engine/run_error.h"

namespace etl::replay {
namespace {

constexpr int64_t kLetterSetVersion = 1;

template <class T>
const T* FindEntry(const Position& position, const std::string& key) {
  const auto entry = position.find(key);
  return entry == position.end() ? nullptr : std::get_if<T>(&entry->second);
}

[[noreturn]] void FailUnreadable(const std::string& run) {
  throw RunError(
      fmt::format("the record of which letters of the run {} were replayed is not one that this release "
                  "wrote; use the release that made the last replay",
                  Excerpt(run)));
}

}  // namespace

int64_t LetterSet::size() const {
  int64_t size = 0;
  for (const auto& [run, ranges] : runs_) {
    for (const auto& [first, last] : ranges) size += last - first + 1;
  }
  return size;
}

bool LetterSet::Contains(const std::string& run, int64_t number) const {
  const auto ranges = runs_.find(run);
  if (ranges == runs_.end()) return false;
  const auto after = ranges->second.upper_bound(number);
  return after != ranges->second.begin() && std::prev(after)->second >= number;
}

bool LetterSet::Add(const std::string& run, int64_t number) {
  if (Contains(run, number)) return false;
  AddRange(runs_[run], number, number);
  return true;
}

void LetterSet::Add(const Positions& positions) {
  for (const auto& [run, position] : positions) {
    const auto* version = FindEntry<int64_t>(position, "version");
    const auto* done = FindEntry<std::string>(position, "done");
    if (!version || *version != kLetterSetVersion || !done) FailUnreadable(run);
    for (const auto range : absl::StrSplit(*done, ',')) {
      const size_t dash = range.find('-');
      int64_t first = 0;
      int64_t last = 0;
      if (!absl::SimpleAtoi(range.substr(0, dash), &first) ||
          !absl::SimpleAtoi(dash == std::string::npos ? range : range.substr(dash + 1), &last) || first < 1 ||
          last < first) {
        FailUnreadable(run);
      }
      AddRange(runs_[run], first, last);
    }
  }
}

Positions LetterSet::ToPositions() const {
  Positions positions;
  for (const auto& [run, ranges] : runs_) {
    std::string done;
    for (const auto& [first, last] : ranges) {
      if (!done.empty()) done += ',';
      done += first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
    }
    positions[run] = {{"version", kLetterSetVersion}, {"done", std::move(done)}};
  }
  return positions;
}

void LetterSet::AddRange(Ranges& ranges, int64_t first, int64_t last) {
  auto next = ranges.upper_bound(first);
  if (next != ranges.begin() && std::prev(next)->second >= first - 1) --next;
  while (next != ranges.end() && next->first - 1 <= last) {
    first = std::min(first, next->first);
    last = std::max(last, next->second);
    next = ranges.erase(next);
  }
  ranges.emplace_hint(next, first, last);
}

}  // namespace etl::replay
