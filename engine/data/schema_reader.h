#pragma once

#include <string_view>

#include "config/job_error.h"
#include "config/node.h"
#include "engine/data/table.h"

namespace etl {

/// Reads a type as a job file writes it: a name such as "map<string, int>", or an object for a row. Throws JobError.
Type ReadType(const Node& type);

/// Reads a source's `schema` option. The table's id is `default_id` unless the schema names one. Throws JobError.
Table ReadSchema(const Node& schema, std::string_view default_id, Warnings& warnings);

}  // namespace etl
