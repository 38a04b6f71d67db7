#include "interop/flink/script.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"

namespace etl::flink {
namespace {

constexpr std::string_view kKindColumn = "`kind$$`";

std::string SortColumn(size_t index) { return fmt::format("`order$${}`", index + 1); }

/// On one line if that is short.
std::string List(std::span<const std::string> items) {
  const std::string line = Joined(items);
  return line.size() <= 100 ? ' ' + line : "\n  " + Joined(items, ",\n  ");
}

}  // namespace

const NamedValue* Rows::Find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &NamedValue::name);
  return found == columns.end() ? nullptr : &*found;
}

const Value& Rows::at(std::string_view name) const {
  const NamedValue* column = Find(name);
  if (column == nullptr) throw Unsupported(fmt::format("this use of the column {}", Excerpt(name)));
  return column->value;
}

void Rows::Put(const std::string& name, Value value) {
  const auto found = std::ranges::find(columns, name, &NamedValue::name);
  (found == columns.end() ? columns.emplace_back() : *found) = {name, std::move(value), true};
}

std::string Rows::Select(bool hidden) const {
  std::vector<std::string> items;
  items.reserve(columns.size());
  for (const NamedValue& column : columns) {
    const std::string name = Quoted(column.name);
    items.push_back(column.value.sql == name ? name : column.value.sql + " AS " + name);
  }
  for (size_t i = 0; hidden && i < order.size(); ++i) items.push_back(order[i].sql + " AS " + SortColumn(i));
  if (hidden && !kind.empty()) items.push_back(fmt::format("{} AS {}", kind, kKindColumn));
  if (items.empty()) items.emplace_back("1 AS `one$$`");
  return fmt::format("SELECT{}\nFROM {}{}", List(items), from,
                     conditions.empty() ? "" : "\nWHERE " + Joined(conditions, "\n  AND "));
}

NamedValue Stored(const std::string& name, const Type& type) { return {name, {Quoted(name), type}}; }

void ScriptWriter::BeginBlock(std::string name, std::string comment) {
  block_ = std::move(name);
  comment_ = std::move(comment);
  std::ranges::replace_if(comment_, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  steps_ = 0;
}

std::string ScriptWriter::NewName(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  return Quoted(name);
}

void ScriptWriter::Add(std::string text, Properties properties) {
  statements_.push_back({std::move(text), std::move(properties), std::exchange(comment_, {})});
}

std::string ScriptWriter::AddTable(std::string_view suffix, std::span<const std::string> columns,
                                   const Properties& properties) {
  std::string name = NewName(block_ + std::string(suffix));
  for (const auto& [key, value] : properties) {
    if (IsSecretProperty(key, value)) RememberUnlessWord(value);
  }
  Add(fmt::format("CREATE TEMPORARY TABLE {} (\n  {}\n)", name, Joined(columns, ",\n  ")), properties);
  return name;
}

Rows ScriptWriter::AddView(const Rows& rows, bool last) { return AddView(rows.Select(/*hidden=*/true), rows, last); }

Rows ScriptWriter::AddView(const std::string& query, Rows like, bool last) {
  like.from = NewName(last ? block_ : fmt::format("{}_step{}", block_, ++steps_));
  Add(fmt::format("CREATE TEMPORARY VIEW {} AS\n{}", like.from, query));
  like.conditions.clear();
  for (NamedValue& column : like.columns) column = Stored(column.name, column.value.type);
  for (size_t i = 0; i < like.order.size(); ++i) like.order[i].sql = SortColumn(i);
  if (!like.kind.empty()) like.kind = kKindColumn;
  return like;
}

Rows ScriptWriter::Settled(Rows rows) {
  const auto is_stored = [](const NamedValue& column) { return column.value.sql == Quoted(column.name); };
  const bool is_one_name = rows.from.starts_with('`') && rows.from.find('\n') == std::string::npos;
  return is_one_name && rows.conditions.empty() && std::ranges::all_of(rows.columns, is_stored) ? rows : AddView(rows);
}

Rows ScriptWriter::Unite(std::span<const Rows> inputs) {
  if (inputs.size() == 1) return inputs[0];
  Rows all{.columns = inputs[0].columns};
  std::vector<std::string> selects;
  for (const Rows& input : inputs) {
    if (!input.kind.empty()) throw Unsupported("a union of listed rows with updates or deletes");
    selects.push_back(input.Select());
    all.changes |= input.changes;
  }
  return AddView(Joined(selects, "\nUNION ALL\n"), std::move(all));
}

std::string ScriptWriter::UseFunction(std::string_view name) {
  const std::string upper = AsciiUpper(name);
  const auto found = request_.java_udfs.find(upper);
  if (found == request_.java_udfs.end()) {
    throw Unsupported(fmt::format("the native UDF {0}, without --java-udf {0}=CLASS,", upper));
  }
  // Flink's own function of that name would outrank it.
  std::string own = Quoted("UDF_" + upper);
  if (functions_.insert(upper).second) Add(fmt::format("CREATE TEMPORARY FUNCTION {} AS {}", own, Text(found->second)));
  return own;
}

std::vector<Statement> ScriptWriter::Finish() && {
  Add(inserts_.size() == 1 ? inserts_[0] : "EXECUTE STATEMENT SET BEGIN\n" + Joined(inserts_, ";\n") + ";\nEND");
  return std::move(statements_);
}

}  // namespace etl::flink
