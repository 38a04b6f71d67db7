#include "transforms/schemaless/parsing.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "transforms/columns.h"

namespace etl {

std::optional<size_t> FindFieldInAnyCase(std::span<const Field> fields, std::string_view name) {
  if (const std::optional<size_t> exact = FindField(fields, name)) return exact;
  const auto found =
      std::ranges::find_if(fields, [&](const Field& field) { return EqualsIgnoringCase(field.name, name); });
  return found == fields.end() ? std::nullopt : std::optional<size_t>(found - fields.begin());
}

namespace {

/// Empty if there is none.
std::vector<size_t> PathTo(const Table& table, const std::string& name) {
  if (const std::optional<size_t> column = FindFieldInAnyCase(table.columns, name)) return {*column};
  std::vector<size_t> path;
  std::span<const Field> fields = table.columns;
  for (const std::string& step : std::vector<std::string>(absl::StrSplit(name, '.'))) {
    const std::optional<size_t> index = FindFieldInAnyCase(fields, step);
    if (!index) return {};
    path.push_back(*index);
    const Type& type = fields[*index].type;
    fields = type.id() == TypeId::kRow ? type.children() : std::span<const Field>();
  }
  return path;
}

}  // namespace

bool HasField(const Table& table, const std::string& name) { return !PathTo(table, name).empty(); }

TextField::TextField(const Table& table, const Located<std::string>& name)
    : name_(name.value), path_(PathTo(table, name_)) {
  const std::string column = name_.substr(0, name_.find('.'));
  if (path_.empty() && !table.open && !HasField(table, column)) RequireColumn(table, {column, name.where});
}

ColumnPtr TextField::Read(const Batch& rows) const {
  if (path_.empty()) return NullColumn(TypeId::kString, rows.size());
  ColumnPtr column = rows.columns()[path_.front()];
  for (const size_t member : std::span(path_).subspan(1)) column = column->child(member);
  return ToTextColumn(column);
}

bool MayMeetMoreFields(const PluginContext& context) {
  return context.job.env.mode == JobMode::kStreaming && !context.step.is_reference;
}

Placement::Placement(const Table& input, std::vector<Field> fields, const Destination& destination)
    : row_type_(Type::Row(fields)), nests_(destination.nested_in.has_value()), keeps_row_(!destination.replaces_row) {
  Table output = destination.replaces_row ? Table{.id = input.id} : input;
  // With no field at all, nothing says that a name is wrong.
  output.open |= destination.may_grow || fields.empty();
  if (destination.nested_in) fields = {{*destination.nested_in, fields.empty() ? Type(TypeId::kString) : row_type_}};
  const size_t kept = output.columns.size();
  for (Field& field : fields) {
    const std::optional<size_t> same = FindFieldInAnyCase(std::span(output.columns).first(kept), field.name);
    const bool replaces = same && std::ranges::count(targets_, *same) == 0;
    targets_.push_back(replaces ? *same : output.columns.size());
    (replaces ? output.columns[*same] : output.columns.emplace_back()) = std::move(field);
    if (replaces) {
      output.primary_key.clear();
      output.unique_keys.clear();
    }
  }
  for (size_t from = 0; from < input.columns.size() && !keeps_row_ && destination.replaces_only_source; ++from) {
    const Field& column = input.columns[from];
    if (EqualsIgnoringCase(column.name, destination.source)) continue;
    const size_t to = FindFieldInAnyCase(output.columns, column.name).value_or(output.columns.size());
    (to < output.columns.size() ? output.columns[to] : output.columns.emplace_back()) = column;
    carried_.emplace_back(from, to);
  }
  output_ = std::make_shared<const Table>(std::move(output));
}

Batch Placement::Put(const Batch& input, const ColumnPtr& fields) const {
  std::vector<ColumnPtr> columns = keeps_row_ ? input.columns() : std::vector<ColumnPtr>();
  columns.resize(output_->columns.size());
  for (size_t field = 0; field < targets_.size(); ++field) {
    columns[targets_[field]] = nests_ ? fields : fields->child(field);
  }
  if (nests_ && row_type_.children().empty()) columns[targets_.front()] = NullColumn(TypeId::kString, input.size());
  for (const auto& [from, to] : carried_) columns[to] = input.columns()[from];
  return input.WithColumns(output_, std::move(columns));
}

}  // namespace etl
