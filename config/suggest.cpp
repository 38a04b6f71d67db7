#include "config/suggest.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace etl {
namespace {

constexpr size_t kLongestSuggestedWord = 256;

/// Also folds the separators, since "batch.size" for "batch_size" is no further off than another letter case.
std::string FoldSpelling(std::string_view word) {
  std::string folded(word);
  for (char& c : folded) c = c == '.' || c == '-' ? '_' : absl::ascii_tolower(c);
  return folded;
}

/// The optimal string alignment distance.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

const std::string* ClosestMatch(std::string_view word, const std::vector<std::string>& candidates) {
  if (word.size() > kLongestSuggestedWord) return nullptr;
  const std::string folded = FoldSpelling(word);
  const std::string* best = nullptr;
  size_t best_distance = kLongestSuggestedWord;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestSuggestedWord) continue;
    const size_t length = std::max(word.size(), candidate.size());
    const size_t allowed = length < 2 ? 0 : std::clamp<size_t>(length / 3, 1, 3);
    const size_t distance = EditDistance(folded, FoldSpelling(candidate));
    if (distance > allowed || distance >= best_distance) continue;
    best = &candidate;
    best_distance = distance;
  }
  return best;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string* match = ClosestMatch(word, candidates);
  return match ? fmt::format("; did you mean \"{}\"?", *match) : "";
}

}  // namespace etl
