#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "engine/data/temporal.h"
#include "engine/formats/format.h"

namespace etl {

std::unique_ptr<InputFormat> MakeJsonInput(TablePtr table, bool exact_values = false);
std::unique_ptr<OutputFormat> MakeJsonOutput(const Table& table, std::span<const size_t> columns,
                                             TimeStyle timestamps = TimeStyle::kJson, bool omits_nulls = false);

}  // namespace etl
