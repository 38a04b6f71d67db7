#include "engine/state/budget.h"

#include <algorithm>
#include <utility>

#include "engine/state/spill_folder.h"

namespace etl::state {
namespace {

// Shares of the budget. The rest is left for the gaps in the heap and for the batches on their way.
constexpr int64_t kTablesAlonePercent = 60;
constexpr int64_t kTablesBesideSpillPercent = 48;
constexpr int64_t kSpillPercent = 15;
constexpr int64_t kFilterPercent = 5;

constexpr int64_t kLargestStep = 64 << 10;

}  // namespace

Budget::Budget(int64_t bytes, int stores, std::string spill_folder)
    : bytes_(bytes), stores_(std::max(stores, 1)), folder_(std::move(spill_folder)) {
  RemoveFolder();
}

Budget::~Budget() {
  spill_.reset();
  RemoveFolder();
}

bool Budget::MustEvict(int64_t held) const {
  if (folder_.empty()) return false;
  const bool spilling = spilling_.load(std::memory_order_relaxed);
  const int64_t limit = bytes_ / 100 * (spilling ? kTablesBesideSpillPercent : kTablesAlonePercent);
  const int64_t used = used_.load(std::memory_order_relaxed);
  const int64_t share = limit / stores_;
  // A store can evict only its own entries. The large ones begin early, which leaves the others room to grow.
  if (used > limit) return held > share / 8;
  return spilling && used > limit - limit / 16 && held > share;
}

int64_t Budget::step() const {
  return folder_.empty() ? kLargestStep : std::clamp<int64_t>(bytes_ / stores_ / 32, 1, kLargestStep);
}

Spill& Budget::spill() {
  if (!spilling_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(opening_);
    if (!spill_) spill_ = OpenSpill(folder_, bytes_ / 100 * kSpillPercent);
    spilling_.store(true, std::memory_order_release);
  }
  return *spill_;
}

int64_t Budget::spill_share() const {
  return spilling_.load(std::memory_order_relaxed) ? bytes_ / 100 * kSpillPercent / stores_ + filter_bytes() : 0;
}

int64_t Budget::filter_bytes() const { return bytes_ / 100 * kFilterPercent / stores_; }

void Budget::RemoveFolder() const {
  if (!folder_.empty()) RemoveSpillFolder(folder_);
}

}  // namespace etl::state
