#include "engine/state/sorted_entries.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>
#include <string>

namespace etl::state {
namespace {

/// Does the same at random to the entries and to a plain map. The parameter is the seed.
class SortedEntriesTest : public testing::TestWithParam<int> {
 protected:
  size_t Below(size_t limit) { return random_() % limit; }

  /// Keys share long beginnings, are prefixes of each other, and differ only in zeros at their end.
  std::string AnyKey() {
    std::string key(Below(3) * 11, 'p');
    for (size_t left = Below(13); left > 0; --left) key += std::string_view("\0a\xFF", 3)[Below(3)];
    return key;
  }

  void Put() {
    const std::string key = AnyKey();
    const std::string& value = model_[key] = std::string(Below(Below(200) == 0 ? 20'000 : 100), 'v');
    const bool dirty = Below(2) == 0;
    entries_.Insert(entries_.Locate(key), dirty ? Entry::kDirty : 0, key, value);
    dirty_.erase(key);
    if (dirty) dirty_.insert(key);
  }

  void FindAndChange() {
    const std::string key = AnyKey();
    const auto expected = model_.lower_bound(key);
    const Entry next = entries_.LowerBound(key).entry;
    ASSERT_EQ(next.live(), expected != model_.end());
    ASSERT_EQ(entries_.Locate(key).entry.live(), model_.contains(key));
    if (expected == model_.end()) return;
    ASSERT_EQ(next.key(), expected->first);
    ASSERT_EQ(next.value(), expected->second);
    if (Below(2) == 0) {
      entries_.MarkDirty(entries_.Locate(expected->first));
      dirty_.insert(expected->first);
    } else {
      entries_.Remove(entries_.Locate(expected->first));
      dirty_.erase(expected->first);
      model_.erase(expected);
    }
  }

  /// Walks in small steps, and erases the keys from `from` to `until`.
  void EraseRange(const std::string& from, const std::string& until) {
    std::map<std::string, std::string> met;
    const auto is_outside = [&](std::string_view key) { return key < from || key > until; };
    const auto keep = [&](Entry entry) {
      EXPECT_TRUE(met.empty() || met.rbegin()->first < entry.key());
      met.emplace(entry.key(), entry.value());
      return is_outside(entry.key());
    };
    Position position;
    for (bool ended = false; !ended;) {
      auto budget = static_cast<int64_t>(Below(20'000));
      ended = entries_.Walk(position, budget, keep);
    }
    ASSERT_TRUE(met == model_);
    std::erase_if(model_, [&](const auto& entry) { return !is_outside(entry.first); });
    std::erase_if(dirty_, [&](const std::string& key) { return !is_outside(key); });
  }

  void CheckDirty() {
    std::set<std::string> met;
    entries_.TakeDirty([&](Entry entry) { EXPECT_TRUE(met.emplace(entry.key()).second); });
    EXPECT_TRUE(met == std::exchange(dirty_, {}));
  }

  int64_t memory_bytes() const { return entries_.memory_bytes(); }

 private:
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  SortedEntries entries_;
  std::map<std::string, std::string> model_;
  std::set<std::string> dirty_;
};

TEST_P(SortedEntriesTest, AgreeWithAMapAsPagesSplitAndGo) {
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    const size_t puts_in_ten = round % 3 == 2 ? 2 : 8;
    for (int step = 0; step < 3000 && !HasFailure(); ++step) Below(10) < puts_in_ten ? Put() : FindAndChange();
    const std::string from = round % 4 == 0 ? "" : AnyKey();
    EraseRange(from, AnyKey());
    if (round % 2 == 0) CheckDirty();
  }
  EraseRange("", std::string(100, '\xFF'));
  CheckDirty();
  EXPECT_GT(memory_bytes(), 0);
  EXPECT_LT(memory_bytes(), 3000);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SortedEntriesTest, testing::Range(0, 6));

}  // namespace
}  // namespace etl::state
