#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "connectors/mysql_cdc/setup.h"

namespace etl::cdc {

/// In bytes of the binlog. The reader writes it, and any thread reads it.
struct Gauge {
  static constexpr int64_t kUnknown = -1;

  std::atomic<int64_t> done = 0;
  std::atomic<int64_t> left = kUnknown;
};

/// The reader of the first lane. With `outdated`, it reads nothing and asks for a new plan.
std::unique_ptr<SourceReader> CreateChangeReader(const Setup& setup, Positions start, bool outdated, Gauge& gauge,
                                                 RowContext& context);

/// That of the others, since only one lane keeps the changes in order.
std::unique_ptr<SourceReader> CreateEmptyReader();

}  // namespace etl::cdc
