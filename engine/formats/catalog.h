#pragma once

// The formats by their names in a job file, with their options.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "config/option_spec.h"
#include "engine/formats/binary/options.h"
#include "engine/formats/changes/options.h"
#include "engine/formats/delimited/options.h"
#include "engine/formats/format.h"
#include "engine/formats/format_id.h"

namespace etl {

/// A base of the options of each connector that has formats.
struct FormatOptions : BinaryFormatOptions, ChangeFormatOptions, DelimitedOptions {
  Located<FormatId> format{FormatId::kJson};
  bool exact_values = false;      // Only for reading.
  bool json_omits_nulls = false;  // Only for writing.
};

/// Declares the option `key` that names the format. The caller may go on to refine it.
template <class Options>
auto DeclareFormatName(OptionSpec<Options>& spec, std::string_view key, std::string_view doc) {
  return spec.Add(key, &FormatOptions::format, doc)
      .Choices({
          {"json", FormatId::kJson},
          {"avro", FormatId::kAvro},
          {"protobuf", FormatId::kProtobuf},
          {"text", FormatId::kText},
          {"csv", FormatId::kCsv},
          {"raw", FormatId::kRaw},
          {"canal_json", FormatId::kCanalJson},
          {"debezium_json", FormatId::kDebeziumJson},
          {"maxwell_json", FormatId::kMaxwellJson},
          {"ogg_json", FormatId::kOggJson},
          {"compatible_kafka_connect_json", FormatId::kConnectJson},
          {"compatible_debezium_json", FormatId::kCompatibleDebeziumJson},
      });
}

/// Declares the options of all formats for a source.
template <class Options>
void DeclareInputFormatOptions(OptionSpec<Options>& spec, Medium medium) {
  DeclareBinaryInputOptions(spec, medium);
  DeclareChangeInputOptions(spec);
  DeclareDelimitedInputOptions(spec, medium);
  spec.Add("exact_values", &FormatOptions::exact_values,
           "Make a bad row of a value that its type would alter, as by rounding. Not for `avro` and `protobuf`.");
}

/// Declares the options of all formats for a sink.
template <class Options>
void DeclareOutputFormatOptions(OptionSpec<Options>& spec, Medium medium) {
  DeclareBinaryOutputOptions(spec, medium);
  DeclareChangeOutputOptions(spec, medium);
  DeclareDelimitedOutputOptions(spec, medium);
  spec.Add("json_omit_nulls", &FormatOptions::json_omits_nulls,
           "For `json`: leave out the fields that are null, at any depth. A null in an array or a map stays.");
}

/// `schema` is what the job declares, if anything; without one the table gets `default_id`. Throws JobError.
std::unique_ptr<InputFormat> MakeInputFormat(const FormatOptions& options, std::optional<Table> schema,
                                             std::string_view default_id, const FormatContext& context);

/// `columns` are the indexes of the columns to write, in the order to write them. Throws JobError.
std::unique_ptr<OutputFormat> MakeOutputFormat(const FormatOptions& options, const TablePtr& table,
                                               std::span<const size_t> columns, const FormatContext& context);

}  // namespace etl
