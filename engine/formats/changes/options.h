#pragma once

// The options of the change formats, and of Kafka Connect's JSON.

#include <optional>
#include <string>

#include "config/option_spec.h"
#include "engine/data/temporal.h"
#include "engine/formats/format.h"

namespace etl {

/// What a number that stands for a time counts.
enum class CountUnit { kMillis, kMicros, kNanos };

/// What a string that stands for a decimal holds.
enum class DecimalSpelling { kBase64, kDigits };

struct ChangeFormatOptions {
  using Pattern = std::optional<Located<std::string>>;

  Pattern canal_databases;
  Pattern canal_tables;
  Pattern maxwell_databases;
  Pattern maxwell_tables;
  Pattern ogg_databases;
  Pattern ogg_tables;
  std::optional<std::string> debezium_database;
  std::optional<std::string> debezium_schema;
  std::optional<std::string> debezium_table;

  std::optional<DecimalSpelling> debezium_decimals;
  std::optional<CountUnit> debezium_time_unit;
  std::optional<CountUnit> debezium_timestamp_unit;

  bool connect_has_schema = true;
  CountUnit connect_time_unit = CountUnit::kMillis;

  Properties canal_envelope;  // Each a column, and the member that it gives.
  bool merge_update_event = false;
  TimeStyle json_timestamps = TimeStyle::kJson;  // Of plain JSON too.
};

template <class Builder>
void ChooseCountUnit(Builder option) {
  option.Choices({{"millis", CountUnit::kMillis}, {"micros", CountUnit::kMicros}, {"nanos", CountUnit::kNanos}});
}

template <class Options>
void DeclareChangeInputOptions(OptionSpec<Options>& spec) {
  using C = ChangeFormatOptions;
  constexpr std::string_view kDatabases = "Read only the changes of the databases that this regex matches as a whole.";
  constexpr std::string_view kTables = "Read only the changes of the tables that this regex matches as a whole.";
  spec.Add("canal_json.database.include", &C::canal_databases, kDatabases);
  spec.Add("canal_json.table.include", &C::canal_tables, kTables);
  spec.Add("maxwell_json.database.include", &C::maxwell_databases, kDatabases);
  spec.Add("maxwell_json.table.include", &C::maxwell_tables, kTables);
  spec.Add("ogg_json.database.include", &C::ogg_databases, kDatabases);
  spec.Add("ogg_json.table.include", &C::ogg_tables, kTables);
  spec.Add("debezium_record_table_filter.database_name", &C::debezium_database,
           "For debezium_json: read only the changes of this database.");
  spec.Add("debezium_record_table_filter.schema_name", &C::debezium_schema, "Likewise, of this schema.");
  spec.Add("debezium_record_table_filter.table_name", &C::debezium_table, "Likewise, of this table.");
  spec.Add("debezium_decimal_handling_mode", &C::debezium_decimals,
           "For debezium_json without schemas: the connector's decimal.handling.mode. With precise, each column must "
           "be declared with the scale that it has in the database.")
      .Choices({{"precise", DecimalSpelling::kBase64}, {"string", DecimalSpelling::kDigits}});
  ChooseCountUnit(spec.Add("debezium_time_unit", &C::debezium_time_unit,
                           "For debezium_json without schemas: what a number in a time column counts."));
  ChooseCountUnit(spec.Add("debezium_timestamp_unit", &C::debezium_timestamp_unit,
                           "For debezium_json without schemas: what a number in a timestamp column counts."));
  spec.Add("value_converter_schema_enabled", &C::connect_has_schema,
           "For compatible_kafka_connect_json: whether a record is a schema and a payload, or the payload alone.");
  spec.Ignore("key_converter_schema_enabled", "The format reads only a message's value.");
  spec.Ignore("debezium_record_include_schema", "Each record shows whether it has a schema.");
  for (const std::string_view key : {"canal_json.ignore-parse-errors", "maxwell_json.ignore-parse-errors",
                                     "ogg_json.ignore-parse-errors", "debezium-json.ignore-parse-errors"}) {
    spec.Warn(key, "a bad record is treated as in any other format");
  }
}

template <class Options>
void DeclareChangeOutputOptions(OptionSpec<Options>& spec, Medium medium) {
  using C = ChangeFormatOptions;
  ChooseCountUnit(spec.Add("connect_time_unit", &C::connect_time_unit,
                           "For compatible_kafka_connect_json: what times and timestamps count. Kafka Connect's own "
                           "types count millis; the others are Debezium's."));
  spec.Add("json_timestamp_standard", &C::json_timestamps,
           "For `json` and the change formats: whether a T or, as Flink expects, a space parts a timestamp's date and "
           "time.")
      .Choices({{"ISO-8601", TimeStyle::kJson}, {"SQL", TimeStyle::kSql}});
  spec.Add("canal_json.envelope_columns", &C::canal_envelope,
           "Columns that are no part of the row, each with the member of the record that it gives, such as `table`.")
      .Example("{ source_table = table, changed_ms = es }");
  if (medium != Medium::kFiles) return;
  spec.Add("merge_update_event", &C::merge_update_event,
           "For the change formats: write an update as one record, and not as a delete and an insert.");
}

}  // namespace etl
