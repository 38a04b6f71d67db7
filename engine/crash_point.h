#pragma once

#include <array>
#include <string_view>

namespace etl {

/// The steps of the commit protocol, each named for what has just happened.
enum class CrashPoint {
  kStartRecorded,
  kMarkerCreated,
  kRowsSpooled,
  kMarkerMoved,
  kRowsSent,
  kSpoolSealed,
  kWriterPrepared,
  kEpochPrepared,
  kEpochDecided,
  kCommitDue,
  kWriterCommitted,
  kFileRenamed,
  kSinksCommitted,
  kCommitRecorded,
  kSpoolRemoved,
  kMarkerClaimed,
  kSpoolReplayed,
  kRefusalsSaved,
  kReplayCommitted,
  kSinksRecovered,
};

/// In the order of the enumerators.
inline constexpr auto kCrashPointNames = std::to_array<std::string_view>(
    {"start-recorded",   "marker-created",  "rows-spooled",    "marker-moved",     "rows-sent",
     "spool-sealed",     "writer-prepared", "epoch-prepared",  "epoch-decided",    "commit-due",
     "writer-committed", "file-renamed",    "sinks-committed", "commit-recorded",  "spool-removed",
     "marker-claimed",   "spool-replayed",  "refusals-saved",  "replay-committed", "sinks-recovered"});
static_assert(kCrashPointNames.size() == static_cast<size_t>(CrashPoint::kSinksRecovered) + 1);

/// Null in etl-engine, which has no way to set it. A test program sets it before it starts a job.
inline void (*crash_point_hook)(CrashPoint) = nullptr;

inline void Pass(CrashPoint point) {
  if (crash_point_hook != nullptr) crash_point_hook(point);
}

}  // namespace etl
