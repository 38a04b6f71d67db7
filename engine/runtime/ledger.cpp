#include "engine/runtime/ledger.h"

#include <fmt/core.h>

#include "engine/log.h"
#include "engine/run_error.h"

namespace etl {

void StepLedger::Reject(const Origin& origin, std::string_view cause) {
  const int64_t count = ++rejected_;
  if (!step_.source || !step_.source->skips_bad_records()) {
    throw RunError(fmt::format("{}: {} rejected the row: {}", origin.Describe(), step_.label, cause));
  }
  // A topic of nothing but bad records must not flood the log, nor ever fall silent.
  constexpr int64_t kAlwaysLogged = 100;
  if (count <= kAlwaysLogged || (count & (count - 1)) == 0) {
    LogWarning("{}: {} skipped the record ({} so far): {}", origin.Describe(), step_.label, count, cause);
  }
}

void Summary::Add(const StepLedger& ledger) {
  if (ledger.step().source) read += ledger.rows() + ledger.filtered() + ledger.rejected();
  if (ledger.step().sink) written.push_back({ledger.step().plugin, ledger.rows()});
  filtered += ledger.filtered();
  rejected += ledger.rejected();
}

std::string Summary::ToString() const {
  int64_t total = 0;
  std::string by_sink;
  for (const Written& sink : written) {
    total += sink.rows;
    by_sink += fmt::format("{}{} {}", by_sink.empty() ? "" : ", ", sink.sink, sink.rows);
  }
  return fmt::format("{} rows read, {} written{}, {} filtered, {} rejected", read, total,
                     written.size() > 1 ? " (" + by_sink + ")" : "", filtered, rejected);
}

}  // namespace etl
