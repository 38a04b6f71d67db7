#include "connectors/fake/written_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/option_spec.h"
#include "config/suggest.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"
#include "engine/formats/json_literal.h"
#include "engine/local_time.h"

namespace etl::fake {
namespace {

class RowDecoder final : public RecordDecoder {
 public:
  explicit RowDecoder(TablePtr table) : json_(std::move(table), FieldUse::Whole()) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    const std::optional<RowKind> kind = ParseRowKind(record.substr(0, 2));
    std::optional<std::string> cause = json_.Add(record.substr(kind ? 2 : 0), origin);
    kinds_.resize(json_.rows(), kind.value_or(RowKind::kInsert));
    return cause;
  }
  size_t rows() const override { return json_.rows(); }
  bool full() const override { return json_.full(); }
  Batch Finish() override {
    std::vector<RowKind> kinds = std::exchange(kinds_, {});
    const Batch batch = json_.Finish();
    const bool only_inserts = std::ranges::count(kinds, RowKind::kInsert) == std::ssize(kinds);
    return only_inserts ? batch : batch.WithKinds(std::move(kinds));
  }

 private:
  JsonDecoder json_;
  std::vector<RowKind> kinds_;
};

std::vector<Node> ValuesByColumn(const Node& fields, const Table& table, Warnings& warnings) {
  if (!fields.is_list() && !fields.is_object()) {
    throw JobError(fields.where(),
                   fmt::format("\"fields\" must be a list or an object, not {}", Describe(fields.kind())));
  }
  std::vector<Node> values = fields.items();
  if (fields.is_list() && values.size() != table.columns.size()) {
    warnings.Add(fields.where(),
                 fmt::format("the row has {} values for {} columns", values.size(), table.columns.size()));
  }
  values.resize(table.columns.size());
  for (const Node::Member& member : fields.members()) {
    if (const std::optional<size_t> column = FindField(table.columns, member.key)) {
      values[*column] = member.value;
    } else {
      warnings.Add(member.where, fmt::format("the table has no column {}{}", Excerpt(member.key),
                                             DidYouMean(member.key, FieldNames(table.columns))));
    }
  }
  return values;
}

}  // namespace

bool NamesTheClock(std::string_view text, const Type& type) {
  return (type == TypeId::kDate && EqualsIgnoringCase(text, "CURRENT_DATE")) ||
         (type == TypeId::kTime && EqualsIgnoringCase(text, "CURRENT_TIME")) ||
         (type == TypeId::kTimestamp && EqualsIgnoringCase(text, "CURRENT_TIMESTAMP"));
}

std::string ClockText(const Type& type) {
  const Timestamp now = LocalNow();
  std::string text;
  if (type != TypeId::kTime) AppendDate(text, DateOf(now));
  if (type == TypeId::kTimestamp) text += ' ';
  if (type != TypeId::kDate) AppendTime(text, TimeOf(now), TimeStyle::kSql);
  return text;
}

std::unique_ptr<RecordDecoder> MakeRowDecoder(TablePtr table) { return std::make_unique<RowDecoder>(std::move(table)); }

WrittenRows::WrittenRows(const Node& list, TablePtr table, Warnings& warnings) : table_(std::move(table)) {
  if (!list.is_list()) {
    throw JobError(list.where(), R"("rows" must be a list, as in [{ kind = INSERT, fields = [1, "a"] }])");
  }
  struct Given {
    RowKind kind = RowKind::kInsert;
    Node fields;
  };
  OptionSpec<Given> spec("A row", "");
  spec.Add("kind", &Given::kind, "")
      .Choices({{"INSERT", RowKind::kInsert},
                {"UPDATE_BEFORE", RowKind::kUpdateBefore},
                {"UPDATE_AFTER", RowKind::kUpdateAfter},
                {"DELETE", RowKind::kDelete}});
  spec.Add("fields", &Given::fields, "").Required();

  RowDecoder decoder(table_);
  for (const Node& item : list.items()) {
    const Given given = spec.Parse(item, warnings);
    rows_.push_back({given.kind, ValuesByColumn(given.fields, *table_, warnings)});
    if (const std::optional<std::string> cause = decoder.Add(Record(size() - 1), {})) {
      throw JobError(given.fields.where(), *cause);
    }
  }
}

bool WrittenRows::has_changes() const {
  return std::ranges::any_of(rows_, [](const Row& row) { return row.kind != RowKind::kInsert; });
}

std::string WrittenRows::Record(size_t index) const {
  const Row& row = rows_[index];
  std::string record = row.kind == RowKind::kInsert ? "" : fmt::format("{} ", ShortName(row.kind));
  for (size_t column = 0; column < row.values.size(); ++column) {
    const Field& field = table_->columns[column];
    record += column == 0 ? '{' : ',';
    AppendJsonString(record, field.name);
    record += ':';
    if (NamesTheClock(row.values[column].text(), field.type)) {
      AppendJsonString(record, ClockText(field.type));
    } else {
      AppendNodeAsJson(record, row.values[column]);
    }
  }
  return record + '}';
}

}  // namespace etl::fake
