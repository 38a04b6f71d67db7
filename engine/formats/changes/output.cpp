#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/formats/changes/connect_output.h"
#include "engine/formats/changes/formats.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

/// How a format spells a change. A record is `{"BEFORE":row,"AFTER":row,"OP":"word",TAIL}`.
struct Envelope {
  std::string_view before, after, op;
  std::string_view inserts, updates, deletes;
  bool deletes_before;  // Whether the row of a delete is the first of the two.
  bool lists_rows = false;
};

Envelope EnvelopeOf(FormatId format) {
  switch (format) {
    case FormatId::kCanalJson:
      return {"old", "data", "type", "INSERT", "UPDATE", "DELETE", false, true};
    case FormatId::kMaxwellJson:
      return {"old", "data", "type", "insert", "update", "delete", false};
    case FormatId::kOggJson:
      return {"before", "after", "op_type", "I", "U", "D", true};
    default:
      return {"before", "after", "op", "c", "u", "d", true};
  }
}

std::string JsonOrNull(const std::string& name) {
  std::string text = name.empty() ? "null" : "";
  if (!name.empty()) AppendJsonString(text, name);
  return text;
}

/// The key's columns, or null if there is none.
std::string CanalKeyNames(const Table& table) {
  std::string list;
  for (const std::string& name : table.primary_key) AppendJsonString(list += list.empty() ? '[' : ',', name);
  return list.empty() ? "null" : list + ']';
}

/// The columns that give members of Canal's record, under the members' names.
struct EnvelopeColumns {
  EnvelopeColumns(const Properties& option, const Table& input) : table(input) {
    for (const auto& [name, member, where] : option) {
      const std::optional<size_t> column = FindField(input.columns, name);
      if (!column) throw JobError(where, fmt::format("the input has no column {}", Excerpt(name)));
      if (member == "data" || member == "old" || member == "type" || Gives(member)) {
        throw JobError(where, fmt::format("the record has the member {} already", Excerpt(member)));
      }
      table.columns[*column].name = member;
      places.push_back(*column);
    }
  }

  bool Gives(std::string_view member) const {
    return std::ranges::any_of(places, [&](size_t place) { return table.columns[place].name == member; });
  }

  std::vector<size_t> Others(std::span<const size_t> columns) const {
    std::vector<size_t> others(columns.begin(), columns.end());
    std::erase_if(others, [&](size_t column) { return std::ranges::count(places, column) > 0; });
    return others;
  }

  Table table;
  std::vector<size_t> places;
};

std::vector<std::string> CanalTail(const Table& table, const std::string& database, const std::string& name,
                                   const EnvelopeColumns& given) {
  const std::pair<std::string_view, std::string> constants[] = {
      {"database", database}, {"table", name}, {"pkNames", CanalKeyNames(table)}, {"isDdl", "false"}};
  std::vector<std::string> pieces(1);
  for (const auto& [member, value] : constants) {
    if (!given.Gives(member)) pieces.back() += fmt::format(R"(,"{}":{})", member, value);
  }
  for (const std::string_view time : {"es", "ts"}) {
    if (given.Gives(time)) continue;
    pieces.back() += fmt::format(R"(,"{}":)", time);
    pieces.emplace_back();
  }
  return pieces;
}

/// The end of a record, in pieces between which the time stands. The table's id is [DATABASE.[SCHEMA.]]TABLE. Beside
/// SeaTunnel's members stand those from which Flink takes its metadata columns.
std::vector<std::string> TailOf(FormatId format, const Table& table, const EnvelopeColumns& given) {
  const std::vector<std::string> path = absl::StrSplit(table.id, '.');
  const std::string database = JsonOrNull(path.size() > 1 ? path.front() : "");
  const std::string names = fmt::format(R"("database":{},"table":{})", database, JsonOrNull(path.back()));
  switch (format) {
    case FormatId::kCanalJson:
      return CanalTail(table, database, JsonOrNull(path.back()), given);
    case FormatId::kMaxwellJson:
      return {fmt::format(R"(,{},"ts":)", names), ""};
    case FormatId::kOggJson:
      return {fmt::format(R"(,"table":{},"op_ts":)", JsonOrNull(table.id)), ""};
    default:
      return {fmt::format(R"(,"source":{{"schema":{},{},"db":{},"ts_ms":)", JsonOrNull(path.size() > 2 ? path[1] : ""),
                          names, database),
              R"(},"ts_ms":)", ""};
  }
}

class ChangeOutput final : public OutputFormat {
 public:
  ChangeOutput(FormatId format, const ChangeFormatOptions& options, const Table& table, std::span<const size_t> columns,
               const EnvelopeColumns& given)
      : envelope_(EnvelopeOf(format)),
        merges_(options.merge_update_event),
        tail_(TailOf(format, table, given)),
        rows_(table, given.Others(columns), options.json_timestamps) {
    if (!given.places.empty()) members_.emplace(given.table, given.places, options.json_timestamps);
  }

  bool writes_changes() const override { return true; }
  std::unique_ptr<RowFormatter> CreateFormatter() const override { return std::make_unique<Formatter>(*this); }

 private:
  class Formatter final : public RowFormatter {
   public:
    explicit Formatter(const ChangeOutput& output) : output_(output) {}

    std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) override {
      output_.AppendChange(out, batch, row);
      return std::nullopt;
    }

   private:
    const ChangeOutput& output_;
  };

  static constexpr size_t kNoRow = SIZE_MAX;

  static bool BeginsPair(const Batch& batch, size_t row) {
    return batch.kind(row) == RowKind::kUpdateBefore && row + 1 < batch.size() &&
           batch.kind(row + 1) == RowKind::kUpdateAfter;
  }

  void AppendChange(std::string& out, const Batch& batch, size_t row) const {
    if (merges_ && BeginsPair(batch, row)) return;
    size_t before = kNoRow;
    size_t after = row;
    std::string_view op = envelope_.inserts;
    if (merges_ && row > 0 && BeginsPair(batch, row - 1)) {
      before = row - 1;
      op = envelope_.updates;
    } else if (batch.kind(row) == RowKind::kUpdateBefore || batch.kind(row) == RowKind::kDelete) {
      if (envelope_.deletes_before) std::swap(before, after);
      op = envelope_.deletes;
    }

    AppendImage(out.append("{\"").append(envelope_.before).append("\":"), batch, before);
    AppendImage(out.append(",\"").append(envelope_.after).append("\":"), batch, after);
    out.append(",\"").append(envelope_.op).append("\":\"").append(op) += '"';
    for (const std::string& piece : tail_) {
      out += piece;
      if (&piece == &tail_.back()) break;
      if (const int64_t time_ms = batch.origin(row).time_ms; time_ms == kNoTime) {
        out += "null";
      } else {
        AppendInteger(out, time_ms);
      }
    }
    if (!members_) return out.push_back('}');
    const size_t brace = out.size();
    members_->AppendRow(out, batch, row);
    out[brace] = ',';
  }

  void AppendImage(std::string& out, const Batch& batch, size_t row) const {
    if (row == kNoRow) {
      out += "null";
      return;
    }
    if (envelope_.lists_rows) out += '[';
    rows_.AppendRow(out, batch, row);
    if (envelope_.lists_rows) out += ']';
  }

  const Envelope envelope_;
  const bool merges_;
  const std::vector<std::string> tail_;
  const JsonEncoder rows_;
  std::optional<JsonEncoder> members_;
};

/// Writes a column that holds Debezium's records already.
class CarriedOutput final : public OutputFormat {
 public:
  explicit CarriedOutput(size_t column) : column_(column) {}

  std::unique_ptr<RowFormatter> CreateFormatter() const override { return std::make_unique<Formatter>(column_); }

 private:
  class Formatter final : public RowFormatter {
   public:
    explicit Formatter(size_t column) : column_(column) {}

    std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) override {
      if (batch.column(column_).IsNull(row)) return "the column that holds Debezium's record is null";
      out += batch.column(column_).Get<std::string_view>(row);
      return std::nullopt;
    }

   private:
    size_t column_;
  };

  size_t column_;
};

}  // namespace

std::unique_ptr<OutputFormat> MakeChangeOutput(const Located<FormatId>& format, const ChangeFormatOptions& options,
                                               const Table& table, std::span<const size_t> columns) {
  if (format.value == FormatId::kConnectJson) return MakeConnectOutput(table, columns, options.connect_time_unit);
  if (format.value != FormatId::kCompatibleDebeziumJson) {
    const EnvelopeColumns given(format.value == FormatId::kCanalJson ? options.canal_envelope : Properties(), table);
    return std::make_unique<ChangeOutput>(format.value, options, table, columns, given);
  }
  const std::optional<size_t> column = columns.size() == 1 ? columns.front() : FindField(table.columns, "value");
  if (!column || table.columns[*column].type.id() != TypeId::kString) {
    throw JobError(format.where,
                   "compatible_debezium_json passes on the records in a string column \"value\"; to write rows as "
                   "changes, use debezium_json");
  }
  return std::make_unique<CarriedOutput>(*column);
}

}  // namespace etl
