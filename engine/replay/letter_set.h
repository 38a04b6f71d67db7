#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "engine/plugin/source.h"

namespace etl::replay {

/// A set of dead letters, each known by its run and its number. Its size grows with the gaps between the numbers.
class LetterSet {
 public:
  bool empty() const { return runs_.empty(); }
  int64_t size() const;
  bool Contains(const std::string& run, int64_t number) const;

  /// Returns whether the letter is new. Numbers count from 1.
  bool Add(const std::string& run, int64_t number);
  /// Adds the letters that ToPositions stored. Throws RunError if they are anything else.
  void Add(const Positions& positions);

  /// One split for each run: {"version": 1, "done": "1-40,42"}.
  Positions ToPositions() const;

 private:
  /// The last number of each range, by its first. No two ranges touch.
  using Ranges = std::map<int64_t, int64_t>;

  static void AddRange(Ranges& ranges, int64_t first, int64_t last);

  std::map<std::string, Ranges> runs_;
};

}  // namespace etl::replay
