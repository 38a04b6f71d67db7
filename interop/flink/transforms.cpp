#include <fmt/core.h>

#include <algorithm>

#include "interop/flink/blocks.h"
#include "interop/flink/casts.h"
#include "interop/flink/patterns.h"

namespace etl::flink {
namespace {

/// Gives the columns that the plan has, each the one that `source_of` names.
template <class SourceOf>
Rows Pick(const BlockContext& block, Rows rows, const SourceOf& source_of) {
  std::vector<NamedValue> columns;
  for (const Field& field : block.step.output->columns) {
    columns.push_back({field.name, rows.at(source_of(field.name, columns.size()))});
  }
  rows.columns = std::move(columns);
  return rows;
}

Rows WriteCopy(BlockContext& block, Rows rows) {
  Properties copies = block.options.TakePairs("fields");
  const std::string source = block.options.TakeText("src_field");
  const std::string target = block.options.TakeText("dest_field");
  if (copies.empty()) copies.emplace_back(target, source);
  const Rows input = rows;
  for (const auto& [name, old] : copies) rows.Put(name, input.at(old));
  return rows;
}

Rows WriteFieldMapper(BlockContext& block, Rows rows) {
  const Properties names = block.options.TakePairs("field_mapper");
  return Pick(block, std::move(rows), [&](const std::string& /*name*/, size_t place) { return names.at(place).first; });
}

Rows WriteFilter(BlockContext& block, Rows rows) {
  block.options.Ignore({"fields", "include_fields", "exclude_fields"});
  return Pick(block, std::move(rows), [](const std::string& name, size_t /*place*/) { return name; });
}

Rows WriteFieldRename(BlockContext& block, Rows rows) {
  block.options.Ignore({"convert_case", "prefix", "suffix", "replacements_with_regex", "specific"});
  for (size_t i = 0; i < rows.columns.size(); ++i) rows.columns[i].name = block.step.output->columns[i].name;
  return rows;
}

Rows WriteReplace(BlockContext& block, Rows rows) {
  BlockOptions& options = block.options;
  std::vector<std::string> fields = options.TakeList("replace_fields");
  if (fields.empty()) fields = options.TakeList("replace_field");
  const std::string pattern = options.TakeText("pattern");
  const std::string replacement = options.TakeText("replacement");
  const bool is_regex = options.TakeFlag("is_regex");
  const bool only_first = options.TakeFlag("replace_first");
  for (const std::string& name : fields) {
    const Value text = Convert(rows.at(name), TypeId::kString);
    rows.Put(name, {is_regex ? ReplaceMatches(text, pattern, replacement, only_first)
                             : ReplaceText(text, pattern, replacement),
                    TypeId::kString});
  }
  return rows;
}

Rows WriteSplit(BlockContext& block, Rows rows) {
  const Value text = Convert(rows.at(block.options.TakeText("split_field")), TypeId::kString);
  const std::string separator = block.options.TakeText("separator");
  const std::vector<std::string> fields = block.options.TakeList("output_fields");
  for (size_t i = 0; i < fields.size(); ++i) {
    rows.Put(fields[i], {SplitPiece(text, separator, i, fields.size()), TypeId::kString});
  }
  return rows;
}

Rows WriteRegexExtract(BlockContext& block, Rows rows) {
  const Value text = Convert(rows.at(block.options.TakeText("source_field")), TypeId::kString);
  const std::string regex = Text(block.options.TakeText("regex_pattern"));
  const std::vector<std::string> fields = block.options.TakeList("output_fields");
  const std::vector<std::string> defaults = block.options.TakeList("default_values");
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string group = fmt::format("REGEXP_EXTRACT({}, {}, {})", text.sql, regex, i + 1);
    if (i < defaults.size()) {
      group = Fill("CASE WHEN REGEXP(@0, @1) THEN @2 ELSE @3 END", {text.sql, regex, group, Text(defaults[i])});
    }
    rows.Put(fields[i], {group, TypeId::kString});
  }
  return rows;
}

Rows WriteRowKindExtractor(BlockContext& block, Rows rows) {
  if (rows.changes) throw Unsupported("reading the kind of a row that Flink updates");
  const bool is_full = block.options.TakeWord("transform_type") == "full";
  std::string kind = rows.kind;
  if (kind.empty()) {
    kind = is_full ? "'INSERT'" : "'+I'";
  } else if (is_full) {
    kind = "CASE " + kind +
           " WHEN '+I' THEN 'INSERT' WHEN '-U' THEN 'UPDATE_BEFORE' WHEN '+U' THEN 'UPDATE_AFTER' ELSE 'DELETE' END";
  }
  rows.Put(block.options.TakeText("custom_field_name", "row_kind"), {kind, TypeId::kString});
  rows.kind.clear();
  return rows;
}

Rows WriteFilterRowKind(BlockContext& block, Rows rows) {
  if (rows.changes) throw Unsupported("reading the kind of a row that Flink updates");
  std::set<std::string> included;
  for (const std::string& name : block.options.TakeList("include_kinds")) included.insert(ShortKind(name));
  if (rows.kind.empty()) rows.kinds = {"+I"};
  std::erase_if(rows.kinds, [&](const std::string& kind) { return !included.empty() && !included.contains(kind); });
  for (const std::string& name : block.options.TakeList("exclude_kinds")) rows.kinds.erase(ShortKind(name));
  std::vector<std::string> kept;
  kept.reserve(rows.kinds.size());
  for (const std::string& kind : rows.kinds) kept.push_back(Text(kind));
  if (kept.empty()) {
    rows.conditions.emplace_back("FALSE");
  } else if (!rows.kind.empty()) {
    rows.conditions.push_back(rows.kind + " IN (" + Joined(kept) + ')');
  }
  if (rows.kinds == std::set<std::string>{"+I"}) rows.kind.clear();
  return rows;
}

/// The table's id shows only in placeholders, which are refused.
Rows WriteTableRename(BlockContext& block, Rows rows) {
  block.options.Ignore({"convert_case", "prefix", "suffix", "replacements_with_regex", "database", "schema", "table"});
  return rows;
}

}  // namespace

Rows WriteTransform(BlockContext& block, std::span<const Rows> inputs) {
  using Writer = Rows (*)(BlockContext&, Rows);
  constexpr std::pair<std::string_view, Writer> kWriters[] = {
      {"Copy", WriteCopy},
      {"FieldMapper", WriteFieldMapper},
      {"FieldRename", WriteFieldRename},
      {"Filter", WriteFilter},
      {"FilterRowKind", WriteFilterRowKind},
      {"JsonPath", WriteJsonPath},
      {"RegexExtract", WriteRegexExtract},
      {"Replace", WriteReplace},
      {"RowKindExtractor", WriteRowKindExtractor},
      {"Split", WriteSplit},
      {"TableMerge", WriteTableRename},
      {"TableRename", WriteTableRename},
  };
  if (block.spec.watermark && block.has_state) throw Unsupported("a watermark on a computed column");
  if (block.step.plugin == "Sql") return WriteQuery(block, inputs);
  for (const auto& [plugin, write] : kWriters) {
    if (plugin == block.step.plugin) return write(block, block.script.Unite(inputs));
  }
  throw Unsupported("this transform");
}

}  // namespace etl::flink
