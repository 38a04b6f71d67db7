#include "engine/runtime/sender_times.h"

#include <algorithm>
#include <utility>

namespace etl {

SenderTimes::SenderTimes(std::vector<Sender> senders)
    : senders_(std::move(senders)), told_(senders_.size()), idle_(senders_.size()) {
  for (const Sender& sender : senders_) {
    ++awake_[sender.team];
    latest_ = std::max(latest_, sender.reached_before);
    if (sender.steady_source) steady_[*sender.steady_source].reached = sender.reached_before;
  }
}

void SenderTimes::Note(size_t sender, const Watermark& watermark) {
  const bool has_news = watermark.wakings && watermark.wakings != told_[sender].wakings;
  told_[sender] = watermark;
  if (has_news) Hear(*watermark.wakings);
  JudgeIdleness(sender);
  int64_t of_team = kEndOfTime;
  for (size_t other = 0; other < told_.size(); ++other) {
    if (senders_[other].team == senders_[sender].team) of_team = std::min(of_team, told_[other].ms);
  }
  if (of_team != kEndOfTime) latest_ = std::max(latest_, of_team);
  if (const std::optional<size_t> source = senders_[sender].steady_source) NoteSteady(*source, of_team);
}

Watermark SenderTimes::Lowest() const {
  const int64_t lowest = LowestWithout(told_.size());
  bool idle = std::ranges::count(idle_, true) > 0 &&
              std::ranges::none_of(steady_, [](const auto& source) { return source.second.waits; });
  for (size_t sender = 0; idle && sender < told_.size(); ++sender) idle = IsSilent(sender);
  return {idle ? std::min(lowest, latest_) : lowest, idle};
}

int64_t SenderTimes::LowestWithout(size_t sender) const {
  int64_t lowest = kEndOfTime;
  for (size_t other = 0; other < told_.size(); ++other) {
    if (other != sender && Holds(other)) lowest = std::min(lowest, told_[other].ms);
  }
  for (const auto& [step, source] : steady_) {
    if (source.waits) lowest = std::min(lowest, source.reached);
  }
  return lowest;
}

void SenderTimes::Hear(const Wakings& news) {
  Wakings all = wakings_ ? *wakings_ : Wakings();
  for (const auto& [lane, count] : news) all[lane] = std::max(all[lane], count);
  if (wakings_ && all == *wakings_) return;
  wakings_ = std::make_shared<const Wakings>(std::move(all));
  for (size_t sender = 0; sender < told_.size(); ++sender) JudgeIdleness(sender);
}

bool SenderTimes::HasNewsToHear(size_t sender) const {
  if (!wakings_) return false;
  const Wakings* const heard = told_[sender].wakings.get();
  return std::ranges::any_of(*wakings_, [&](const auto& waking) {
    const auto& [lane, count] = waking;
    if (std::ranges::count(senders_[sender].sources, lane.first) == 0) return false;
    return heard == nullptr || !heard->contains(lane) || heard->at(lane) < count;
  });
}

void SenderTimes::JudgeIdleness(size_t sender) {
  const bool idle = told_[sender].idle && !HasNewsToHear(sender);
  if (idle != idle_[sender]) awake_[senders_[sender].team] += idle ? -1 : 1;
  idle_[sender] = idle;
}

void SenderTimes::NoteSteady(size_t step, int64_t of_lane) {
  SteadySource& source = steady_[step];
  if (of_lane != kEndOfTime) source.reached = std::max(source.reached, of_lane);
  bool all_silent = true;
  bool any_idle = false;
  for (size_t sender = 0; sender < told_.size(); ++sender) {
    if (senders_[sender].steady_source != step) continue;
    all_silent = all_silent && IsSilent(sender);
    any_idle = any_idle || idle_[sender];
  }
  source.waits = all_silent && any_idle;
}

bool SenderTimes::Holds(size_t sender) const {
  return !idle_[sender] || senders_[sender].always_holds || awake_.at(senders_[sender].team) > 0;
}

}  // namespace etl
