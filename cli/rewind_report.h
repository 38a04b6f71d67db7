#pragma once

#include "engine/checkpoint/format.h"
#include "engine/plan/plan.h"

namespace etl {

/// Prints what will be repeated and skipped if the job moves, by split and by sink. Asks the sources that move.
/// With `reads_were_later`, the job had come further than `from`, by an unknown amount.
void PrintMove(const Plan& plan, const checkpoint::Manifest& from, const checkpoint::Manifest& to,
               bool reads_were_later);

}  // namespace etl
