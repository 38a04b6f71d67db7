#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/data/batch.h"

namespace etl::jdbc {

/// Hashes those columns of each row. It overlooks what any database may: spaces at the end of a string, nanoseconds,
/// and the sign of zero. A nested value adds nothing.
void HashKeys(const Batch& batch, std::span<const size_t> columns, std::span<uint64_t> hashes);

}  // namespace etl::jdbc
