#include "engine/runtime/errands.h"

#include <algorithm>
#include <utility>

namespace etl {
namespace {

/// A commit that finishes though the job has failed leaves nothing pending, so the job can be edited freely.
constexpr std::chrono::seconds kGraceAfterFailure(3);

}  // namespace

void Errands::Start(std::string label, std::function<void()> work) {
  Errand& errand = errands_.emplace_back();
  errand.label = std::move(label);
  errand.thread = std::async(std::launch::async, [this, &errand, call = std::move(work)] {
    Outcome outcome = Outcome::kDone;
    try {
      call();
    } catch (...) {
      control_.Fail(std::current_exception());
      outcome = Outcome::kFailed;
    }
    const std::lock_guard lock(mutex_);
    errand.outcome = outcome;
    ended_.notify_all();
  });
}

std::string Errands::Await(Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto all_ended = [&] { return std::ranges::count(errands_, Outcome::kRunning, &Errand::outcome) == 0; };
  if (!ended_.wait_until(lock, control_.failed(), deadline, all_ended)) {
    ended_.wait_until(lock, std::min(deadline, Clock::now() + kGraceAfterFailure), all_ended);
  }
  if (std::ranges::all_of(errands_, [](const Errand& errand) { return errand.outcome == Outcome::kDone; })) {
    lock.unlock();
    Join();
    return "";
  }
  control_.ThrowIfFailed();
  std::string stuck;
  for (const Errand& errand : errands_) {
    if (errand.outcome == Outcome::kRunning) stuck += (stuck.empty() ? "" : " and ") + errand.label;
  }
  return stuck;
}

}  // namespace etl
