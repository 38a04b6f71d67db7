#include "engine/formats/catalog.h"

#include <utility>

#include "engine/formats/binary/formats.h"
#include "engine/formats/changes/formats.h"
#include "engine/formats/delimited/decoder.h"
#include "engine/formats/delimited/encoder.h"
#include "engine/formats/json_format.h"

namespace etl {
namespace {

bool IsDelimited(FormatId id) { return id == FormatId::kText || id == FormatId::kCsv || id == FormatId::kRaw; }

JobError NoRegistryFor(const FormatOptions& options) {
  return {options.registry_url->where, "a schema registry serves the formats avro, protobuf and json"};
}

std::unique_ptr<InputFormat> MakeTextualInput(const FormatOptions& options, std::optional<Table> schema,
                                              std::string_view default_id, const FormatContext& context) {
  const auto required_schema = [&] {
    if (!schema) {
      throw JobError(options.format.where,
                     R"(this format needs the option "schema"; add it, as in schema { fields { id = int } })");
    }
    return std::make_shared<const Table>(std::move(*schema));
  };
  switch (options.format.value) {
    case FormatId::kText:
    case FormatId::kCsv:
    case FormatId::kRaw:
      return MakeDelimitedInput(options, options.format, std::move(schema), default_id, context.medium,
                                options.exact_values);
    case FormatId::kCanalJson:
    case FormatId::kDebeziumJson:
    case FormatId::kMaxwellJson:
    case FormatId::kOggJson:
    case FormatId::kConnectJson:
    case FormatId::kCompatibleDebeziumJson:
      return MakeChangeInput(options.format.value, options, required_schema(), options.exact_values);
    default:
      return MakeJsonInput(required_schema(), options.exact_values);
  }
}

std::unique_ptr<OutputFormat> MakeTextualOutput(const FormatOptions& options, const TablePtr& table,
                                                std::span<const size_t> columns, const FormatContext& context) {
  switch (options.format.value) {
    case FormatId::kText:
    case FormatId::kCsv:
    case FormatId::kRaw:
      return MakeDelimitedOutput(options, options.format, table, columns, context.medium);
    case FormatId::kCanalJson:
    case FormatId::kDebeziumJson:
    case FormatId::kMaxwellJson:
    case FormatId::kOggJson:
    case FormatId::kConnectJson:
    case FormatId::kCompatibleDebeziumJson:
      return MakeChangeOutput(options.format, options, *table, columns);
    default:
      return MakeJsonOutput(*table, columns, options.json_timestamps, options.json_omits_nulls);
  }
}

}  // namespace

std::unique_ptr<InputFormat> MakeInputFormat(const FormatOptions& options, std::optional<Table> schema,
                                             std::string_view default_id, const FormatContext& context) {
  const auto& [id, where] = options.format;
  if (options.exact_values && (id == FormatId::kAvro || id == FormatId::kProtobuf)) {
    throw JobError(where, "exact_values is not for avro and protobuf, whose values have types of their own");
  }
  if (id == FormatId::kAvro) return binary::MakeAvroInput(options, where, std::move(schema), default_id, context);
  if (id == FormatId::kProtobuf)
    return binary::MakeProtobufInput(options, where, std::move(schema), default_id, context);
  if (options.registry_url && IsDelimited(id)) throw NoRegistryFor(options);
  auto format = MakeTextualInput(options, std::move(schema), default_id, context);
  if (context.medium == Medium::kFiles || (id == FormatId::kRaw && !options.strip_registry_header)) return format;
  return binary::Unframe(std::move(format), options);
}

std::unique_ptr<OutputFormat> MakeOutputFormat(const FormatOptions& options, const TablePtr& table,
                                               std::span<const size_t> columns, const FormatContext& context) {
  const auto& [id, where] = options.format;
  if (id == FormatId::kAvro) return binary::MakeAvroOutput(options, where, table, columns, context);
  if (id == FormatId::kProtobuf) return binary::MakeProtobufOutput(options, where, table, columns, context);
  if (!options.registry_url) return MakeTextualOutput(options, table, columns, context);
  if (id != FormatId::kJson) throw NoRegistryFor(options);
  if (options.json_omits_nulls) throw JobError(where, "json_omit_nulls is not for a schema registry; leave it out");
  return binary::MakeFramedJsonOutput(options, table, columns, context);
}

}  // namespace etl
