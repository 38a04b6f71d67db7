#include "transforms/sql/stateful/windows/session_worker.h"

#include <algorithm>
#include <utility>

#include "transforms/sql/stateful/accumulators/saved_bytes.h"
#include "transforms/sql/stateful/windows/window_times.h"

namespace etl::sql::grouping {
namespace {

std::string TimerKey(int64_t due, std::string_view key) {
  std::string bytes;
  state::AppendSortable(bytes, due);
  return bytes.append(key);
}

/// An entry's key ends with the session's end, and its value begins with the start, which is taken from it.
Window TakeWindow(std::string_view entry_key, std::string_view& value) {
  std::string_view end = entry_key.substr(entry_key.size() - sizeof(int64_t));
  return {TakeFixed<int64_t>(value), state::TakeSortable(end)};
}

}  // namespace

SessionWorker::SessionWorker(const Layout& layout, OperatorContext& context)
    : layout_(layout),
      context_(context),
      sessions_(context.state().Sorted(kSessionsTable)),
      timers_(context.state().Sorted(kTimersTable)),
      gap_(layout.window->size_ms) {}

void SessionWorker::Process(const Arrival& arrival) {
  const Batch& rows = arrival.rows;
  const bool by_clock = layout_.GoesByClock();
  const bool can_be_late = layout_.CanBeLate();
  state::EncodeKeys(state::PickColumns(rows.columns(), layout_.keys), rows.size(), keys_);
  times_.resize(rows.size());
  const WindowTimes window_times(*layout_.window);
  const Column& times = rows.column(layout_.window->time_column);
  for (RowIndex row = 0; row < rows.size(); ++row) {
    const std::optional<int64_t> time = by_clock ? arrival.watermark + 1 : window_times.At(times, row);
    if (!time) {
      if (!times.IsNull(row)) context_.Reject(rows.origin(row), WindowTimes::CauseOfRejection(times, row));
      continue;
    }
    times_[row] = *time;
    const int64_t watermark = std::max(watermark_, arrival.WatermarkBefore(row));
    if (can_be_late && *time - 1 <= watermark && !Admit(rows, row, watermark)) continue;
    pending_.push_back(row);
    due_ = std::min(due_, *time + gap_ - 1);
  }
  StorePending(rows);
}

bool SessionWorker::Admit(const Batch& rows, RowIndex row, int64_t watermark) {
  if (watermark >= due_) {
    StorePending(rows);
    Advance(watermark);
  }
  Grown alone{{keys_[row]}, {times_[row], times_[row] + gap_}};
  if (alone.window.end - 1 > watermark) return true;
  StorePending(rows);
  MergeStored(alone);
  if (alone.parts.empty()) context_.DropLate(rows.origin(row), times_[row], watermark, 1);
  return !alone.parts.empty();
}

void SessionWorker::Advance(int64_t watermark) {
  watermark_ = std::max(watermark_, watermark);
  std::vector<std::pair<std::string, state::KeyGroup>> timers;
  while (due_ <= watermark && due_ != kEndOfTime) {
    timers.clear();
    timers_.Scan("", TimerKey(std::exchange(due_, kEndOfTime), ""), [&](state::Key timer, std::string_view) {
      std::string_view bytes = timer.bytes;
      if (const int64_t due = state::TakeSortable(bytes); due > watermark || timers.size() == kBatchRows) {
        due_ = due;
        return false;
      }
      timers.emplace_back(timer.bytes, timer.group);
      return true;
    });
    for (const auto& [timer, group] : timers) {
      std::string_view key = timer;
      const int64_t end = state::TakeSortable(key) + 1;
      const Stored session = Find(EntryKey(key, end));
      Remove({key, group}, end);
      Close({key, group}, session.window, session.content);
      closed_until_ = std::max(closed_until_, end - 1);
    }
  }
  Flush();
}

void SessionWorker::Keep(const Grown& session, std::string_view content) {
  std::string value;
  AppendFixed(value, session.window.start);
  sessions_.Put({EntryKey(session.key.bytes, session.window.end), session.key.group}, value.append(content));
  timers_.Put({TimerKey(session.window.end - 1, session.key.bytes), session.key.group}, "");
}

SessionWorker::Stored SessionWorker::Find(std::string_view entry_key) {
  std::string_view value = sessions_.Find(entry_key).value_or("");
  const Window window = TakeWindow(entry_key, value);
  return {window, std::string(value)};
}

std::string SessionWorker::EntryKey(std::string_view key, int64_t time) {
  std::string bytes(key);
  state::AppendSortable(bytes, time);
  return bytes;
}

void SessionWorker::StorePending(const Batch& rows) {
  if (pending_.empty()) return;
  std::ranges::sort(pending_, {}, [&](RowIndex row) { return std::pair(keys_[row], times_[row]); });
  updates_.clear();
  std::vector<Grown> sessions;
  for (std::span<const RowIndex> rest = pending_; !rest.empty();) {
    const Grown& session = sessions.emplace_back(TakeSession(rest, static_cast<Slot>(sessions.size())));
    for (const Stored& part : session.parts) {
      if (part.window.end != session.window.end) Remove(session.key, part.window.end);
    }
  }
  std::ranges::sort(updates_, {}, &Update::row);
  for (Update& update : updates_) update.retracts = Retracts(rows.kind(update.row));
  Grow(rows, sessions, updates_, times_);
  pending_.clear();
}

SessionWorker::Grown SessionWorker::TakeSession(std::span<const RowIndex>& rows, Slot slot) {
  const std::string_view key = keys_[rows[0]];
  Grown session{{key, state::GroupOf(key)}, {times_[rows[0]], times_[rows[0]]}};
  const auto next_belongs = [&] {
    return !rows.empty() && times_[rows[0]] <= session.window.end && keys_[rows[0]] == key;
  };
  while (next_belongs()) {
    for (; next_belongs(); rows = rows.subspan(1)) {
      session.window.end = std::max(session.window.end, times_[rows[0]] + gap_);
      updates_.push_back({rows[0], slot});
    }
    MergeStored(session);
  }
  return session;
}

void SessionWorker::MergeStored(Grown& session) {
  const int64_t lowest_end = session.parts.empty() ? session.window.start : session.parts.back().window.end + 1;
  sessions_.Scan(
      session.key.bytes, EntryKey(session.key.bytes, lowest_end), [&](state::Key key, std::string_view value) {
        const Window window = TakeWindow(key.bytes, value);
        if (window.start > session.window.end) return false;
        session.window = {std::min(session.window.start, window.start), std::max(session.window.end, window.end)};
        session.parts.push_back({window, std::string(value)});
        return true;
      });
}

void SessionWorker::Remove(state::Key key, int64_t end) {
  sessions_.Erase({EntryKey(key.bytes, end), key.group});
  timers_.Erase({TimerKey(end - 1, key.bytes), key.group});
}

}  // namespace etl::sql::grouping
