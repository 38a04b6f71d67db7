#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "interop/sql_file/connectors.h"
#include "interop/sql_file/settings.h"

namespace etl::sql_file {
namespace {

enum class Direction { kIn, kOut };

void TakeJsonOptions(TableOptions& own, Direction direction, Block& block) {
  const std::string standard = own.TakeChoice("timestamp-format.standard", {{"SQL", "SQL"}, {"ISO-8601", "ISO-8601"}});
  if (direction == Direction::kOut) block.Set("json_timestamp_standard", standard);
  own.TakeChoice("fail-on-missing-field", {{"false", ""}});
  // No key of a map is null here, and a decimal is always plain.
  own.Ignore({"map-null-key.*", "encode.decimal-as-plain-number", "decode.json-parser.enabled"});
}

/// Flink reads an empty field as empty text, which takes some other text for null.
void TakeNullLiteral(TableOptions& own, Direction direction, Block& block) {
  if (direction == Direction::kIn) block.Set("null_format", std::string(1, '\0'));
  block.SetIfGiven("null_format", own.Take("null-literal"));
}

void RefuseNested(const DeclaredTable& table, std::string_view format) {
  for (const DeclaredColumn& column : table.columns) {
    if (column.is_physical() && column.type.IsNested())
      throw JobError(column.name.where, fmt::format("a nested column is not supported in {}", format));
  }
}

void TakeCsvOptions(TableOptions& own, Direction direction, Format& format, Block& block) {
  block.Set("field_delimiter", ",");
  if (const std::optional<Node> given = own.Take("field-delimiter")) {
    const std::string& text = given->text();
    block.Set("field_delimiter", Node::String(text == "\\t"       ? "\t"
                                              : text == "\\u0001" ? "\x01"
                                                                  : text,
                                              given->where()));
  }
  block.SetIfGiven("quote_char", own.Take("quote-character"));
  if (own.TakeFlag("disable-quote-character")) {
    format.name = "text";
  } else {
    block.SetIfGiven("escape_char", own.Take("escape-character"));
  }
  TakeNullLiteral(own, direction, block);
  // Where Flink ignores errors, it fills a short record with nulls.
  if (direction == Direction::kIn) block.Set("field_count", format.skips_bad_records ? "AT_MOST" : "EXACT");
  own.TakeChoice("allow-comments", {{"false", ""}});
  own.Ignore({"write-bigdecimal-in-scientific-notation", "array-element-delimiter"});
}

/// InLong's name=value pairs, whose options begin with `format.`.
Format TakePairsFormat(const DeclaredTable& table, TableOptions& options, Direction direction, Block& block) {
  RefuseNested(table, "inlong-kv");
  TableOptions own(options.TakeAll("format.").ToNode());
  block.Set("field_delimiter", "&").SetIfGiven("field_delimiter", own.Take("entry-delimiter"));
  block.Set("key_delimiter", "=").SetIfGiven("key_delimiter", own.Take("kv-delimiter"));
  block.SetIfGiven("encoding", own.Take("charset"));
  TakeNullLiteral(own, direction, block);
  Format format{"text", own.TakeFlag("ignore-errors")};
  own.RefuseRest("the format inlong-kv");
  return format;
}

Format TakeFormat(const DeclaredTable& table, TableOptions& options, std::string_view key, Direction direction,
                  Block& block) {
  const Node given = options.Require(key);
  const std::string name = WithoutInLong(given.text());
  if (name == "inlong-kv") {
    if (block.ToNode().Find("bootstrap.servers") == nullptr)
      throw JobError(given.where(), "inlong-kv is only for Kafka");
    return TakePairsFormat(table, options, direction, block);
  }
  const std::string scope(key.substr(0, key.find("format")));
  TableOptions own(options.TakeAll(scope + given.text() + ".").ToNode());
  Format format{name, own.TakeFlag("ignore-parse-errors")};
  std::ranges::replace(format.name, '-', '_');
  if (name == "json" || name == "debezium-json" || name == "ogg-json" || name == "canal-json" ||
      name == "maxwell-json") {
    TakeJsonOptions(own, direction, block);
    if (name != "json") own.TakeChoice("encode.ignore-null-fields", {{"false", ""}});
    if (own.TakeFlag("encode.ignore-null-fields") && direction == Direction::kOut)
      block.SetFlag("json_omit_nulls", true);
    own.Ignore({"schema-include"});  // Each record shows it.
    for (const char* filter : {"database.include", "table.include"}) {
      if (name == "canal-json" && direction == Direction::kIn)
        block.SetIfGiven(fmt::format("canal_json.{}", filter), own.Take(filter));
    }
  } else if (name == "csv") {
    RefuseNested(table, name);
    TakeCsvOptions(own, direction, format, block);
  } else if (name == "raw") {
    block.SetIfGiven("encoding", own.Take("charset"));
  } else if (name == "avro-confluent") {
    format.name = "avro";
    block.Set("schema.registry.url", own.Require("url")).SetIfGiven("schema.registry.subject", own.Take("subject"));
    block.SetIfGiven("schema.registry.basic.auth.user.info", own.Take("basic-auth.user-info"));
    block.SetIfGiven("schema.registry.bearer.auth.token", own.Take("bearer-auth.token"));
    own.Ignore({"basic-auth.credentials-source", "bearer-auth.credentials-source"});
  } else if (name != "avro") {
    throw JobError(given.where(),
                   fmt::format("the format {} is not supported; there are json, csv, raw, avro, avro-confluent, "
                               "canal-json, debezium-json, maxwell-json, ogg-json and inlong-kv",
                               Excerpt(name)));
  }
  own.RefuseRest("the format " + name);
  return format;
}

Node TypeNode(const Type& type, const Location& where) {
  if (type.id() != TypeId::kRow) return Node::String(type.ToString(), where);
  Block members(where);
  for (const Field& member : type.children()) members.Set(member.name, TypeNode(member.type, where));
  return members.ToNode();
}

}  // namespace

Format TakeInputFormat(const DeclaredTable& table, TableOptions& options, std::string_view key, Block& source) {
  for (const DeclaredColumn& column : table.columns) {
    if (!column.is_physical() || !column.is_instant || IsInUtc()) continue;
    throw JobError(column.name.where,
                   "a TIMESTAMP_LTZ is read as a time in UTC, so start the job with the variable TZ=UTC");
  }
  return TakeFormat(table, options, key, Direction::kIn, source);
}

Format TakeOutputFormat(const DeclaredTable& table, TableOptions& options, std::string_view key, Block& sink) {
  return TakeFormat(table, options, key, Direction::kOut, sink);
}

Block SchemaOf(const DeclaredTable& table, const std::vector<std::string>& left_out) {
  Block fields(table.name.where);
  for (const DeclaredColumn& column : table.columns) {
    if (!column.is_physical() || std::ranges::count(left_out, column.name.value) > 0) continue;
    fields.Set(column.name.value, TypeNode(column.type, column.name.where));
  }
  return Block(table.name.where).Set("fields", fields);
}

std::string FromMillis(std::string_view millis, const Type& type) {
  return type.IsNumeric() ? SqlCast(millis, type) : SqlCast(fmt::format("TO_TIMESTAMP_LTZ({}, 3)", millis), type);
}

void RefuseMetadata(const DeclaredColumn& column, std::string_view known) {
  throw JobError(column.metadata->where,
                 fmt::format("this table has no metadata {}{}{}", Excerpt(column.metadata->value),
                             known.empty() ? "" : "; it has ", known));
}

}  // namespace etl::sql_file
