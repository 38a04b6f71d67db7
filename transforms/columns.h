#pragma once

// What transforms that rewrite columns share.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"
#include "engine/data/batch.h"

namespace etl {

/// The index of the column that an option names. Throws JobError if there is none.
size_t RequireColumn(const Table& table, const Located<std::string>& name);

/// Ends a message about a name that is not among `fields`, with the likely one or else a list of them.
std::string SuggestField(std::string_view name, std::span<const Field> fields);

/// Overwrites the column of that name in place, or appends one. Returns its index.
size_t PutStringColumn(Table& table, const std::string& name);

/// The input use of a transform that reads the column `read`, writes the columns `written` and passes the rest on.
FieldUse UseOfRewrite(const FieldUse& output_use, size_t input_columns, size_t read, std::span<const size_t> written);

/// The batch without the rows that failed.
Batch DropFailed(Batch batch, const RowErrors& errors);

}  // namespace etl
