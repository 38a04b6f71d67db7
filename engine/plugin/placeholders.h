#pragma once

#include <string>

#include "config/job_error.h"
#include "engine/data/table.h"

namespace etl {

/// Replaces ${table_name} and its kin, which may give a default as in ${schema_name:public}, from the input table.
std::string FillPlaceholders(const Located<std::string>& option, const Table& input);

}  // namespace etl
