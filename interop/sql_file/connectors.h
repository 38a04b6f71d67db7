#pragma once

// What each of Flink's connectors is as a source and as a sink. All throw JobError.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interop/sql_file/script.h"
#include "interop/sql_file/table_options.h"

namespace etl::sql_file {

/// The steps that give a table's rows.
struct Reading {
  std::vector<Block> steps;  // A source, and then transforms, each of which reads the one before as `dual`.
  /// SQL for each column that is not computed, if the last step does not give just the physical ones. A metadata
  /// column that has none is refused.
  std::map<std::string, std::string> values;
  bool is_bounded = false;
  bool ends_only_in_batch = false;
  bool has_state = false;
  std::optional<int64_t> rows_per_second;
};

/// What a sink has to know of the job.
struct Writing {
  bool follows_state = false;  // In a stream. Its rows are then right only if they are committed with the checkpoint.
  bool overwrites = false;
};

// kafka_tables.cpp
Reading ReadKafka(const DeclaredTable& table, TableOptions& options);
Reading ReadUpsertKafka(const DeclaredTable& table, TableOptions& options);
Block WriteKafka(const DeclaredTable& table, TableOptions& options, const Writing& writing);
Block WriteUpsertKafka(const DeclaredTable& table, TableOptions& options, const Writing& writing);

// database_tables.cpp
Reading ReadJdbc(const DeclaredTable& table, TableOptions& options);
Reading ReadMySqlCdc(const DeclaredTable& table, TableOptions& options);
Block WriteJdbc(const DeclaredTable& table, TableOptions& options, const Writing& writing);

// file_table.cpp
Reading ReadFiles(const DeclaredTable& table, TableOptions& options);
Block WriteFiles(const DeclaredTable& table, TableOptions& options, const Writing& writing);

// datagen_table.cpp
Reading ReadDatagen(const DeclaredTable& table, TableOptions& options);

// formats.cpp

struct Format {
  std::string name;  // Ours.
  bool skips_bad_records = false;
};

/// These take the option `key`, which names a format, and that format's own, and give the block what they mean.
Format TakeInputFormat(const DeclaredTable& table, TableOptions& options, std::string_view key, Block& source);
Format TakeOutputFormat(const DeclaredTable& table, TableOptions& options, std::string_view key, Block& sink);

/// The `schema` of the physical columns, but for those that come from elsewhere.
Block SchemaOf(const DeclaredTable& table, const std::vector<std::string>& left_out = {});

/// SQL for a column of that type from milliseconds since 1970.
std::string FromMillis(std::string_view millis, const Type& type);

[[noreturn]] void RefuseMetadata(const DeclaredColumn& column, std::string_view known);

// format_metadata.cpp: the columns `value.*`. `format` is as in Format.

/// SQL for the column. Adds what that reads to `parts`, a Kafka source's `message_columns`.
std::string ValueInEnvelope(const DeclaredColumn& column, std::string_view format, Block& parts);
/// The member of the record that the column gives; nothing for one that follows from the kind of the change.
std::optional<std::string> PlaceInEnvelope(const DeclaredColumn& column, std::string_view format);

}  // namespace etl::sql_file
