#include "connectors/console/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/counted.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_encoder.h"
#include "engine/output/sink_input.h"
#include "engine/run_error.h"
#include "engine/terminal/live_line.h"
#include "engine/terminal/row_table.h"

namespace etl {
namespace {

enum class ConsoleLayout { kByMode, kLines, kTable, kJson, kRaw, kSchema };

struct ConsoleOptions : output::ResultLogOptions {
  bool print = true;
  int delay_ms = 0;
  ConsoleLayout layout = ConsoleLayout::kByMode;
  std::optional<int> most_rows;
  std::optional<int> table_width;
  bool json_omits_nulls = false;
  std::string raw_column;
};

struct BlackholeOptions {};

class DiscardingWriter final : public SinkWriter {
 public:
  void Write(const Batch& batch) override { rows_ += static_cast<int64_t>(batch.size()); }
  Prepared Prepare(Epoch /*epoch*/) override { return {.rows = std::exchange(rows_, 0)}; }

 private:
  int64_t rows_ = 0;
};

void AppendConsoleValue(std::string& out, const Column& column, size_t row) {
  if (column.type().id() == TypeId::kMap) return AppendJson(out, column, row);
  if (column.type().id() != TypeId::kRow || column.IsNull(row)) return AppendValueText(out, column, row);
  out += '[';
  for (size_t i = 0; i < column.type().children().size(); ++i) {
    if (i > 0) out += ", ";
    AppendConsoleValue(out, *column.child(i), row);
  }
  out += ']';
}

/// One call of fwrite holds the stream's lock throughout, so the lines of two writers never mix.
void PrintWhole(const std::string& lines) {
  const LiveLinePause pause(STDOUT_FILENO);
  if (std::fwrite(lines.data(), 1, lines.size(), stdout) != lines.size() || std::fflush(stdout) != 0) {
    throw RunError("Console cannot write to standard output: " + std::generic_category().message(errno));
  }
}

class ConsoleWriter final : public SinkWriter {
 public:
  ConsoleWriter(int index, std::chrono::milliseconds delay, StepContext& context)
      : lead_(fmt::format("subtaskIndex={}  rowIndex=", index)), delay_(delay), context_(context) {}

  void Write(const Batch& batch) override {
    for (size_t row = 0; row < batch.size(); ++row) {
      AppendLine(batch, row);
      if (delay_.count() == 0) continue;
      Print();
      if (!context_.Pause(delay_)) return;
    }
    Print();
  }

  Prepared Prepare(Epoch /*epoch*/) override { return {.rows = rows_ - std::exchange(earlier_rows_, rows_)}; }

 private:
  void AppendLine(const Batch& batch, size_t row) {
    constexpr std::string_view kKindNames[] = {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};
    lines_ += lead_;
    AppendInteger(lines_, ++rows_);
    lines_.append(":  SeaTunnelRow#tableId=").append(batch.table()->id);
    lines_.append(" SeaTunnelRow#kind=").append(kKindNames[static_cast<size_t>(batch.kind(row))]).append(" : ");
    for (size_t i = 0; i < batch.columns().size(); ++i) {
      if (i > 0) lines_ += ", ";
      if (!batch.column(i).IsNull(row)) AppendConsoleValue(lines_, batch.column(i), row);
    }
    lines_ += '\n';
  }

  void Print() {
    PrintWhole(lines_);
    lines_.clear();
  }

  std::string lead_;
  std::chrono::milliseconds delay_;
  StepContext& context_;
  std::string lines_;
  int64_t rows_ = 0;
  int64_t earlier_rows_ = 0;  // Of the epochs before.
};

/// Prints the first rows of each epoch as they come.
class LineWriter final : public SinkWriter {
 public:
  using Spelling = std::function<void(std::string& out, const Batch& batch, size_t row)>;

  LineWriter(Spelling spell, size_t most_rows) : spell_(std::move(spell)), most_rows_(most_rows) {}

  void Write(const Batch& batch) override {
    lines_.clear();
    for (size_t row = 0; row < batch.size() && rows_ + row < most_rows_; ++row) {
      spell_(lines_, batch, row);
      lines_ += '\n';
    }
    if (!lines_.empty()) PrintWhole(lines_);
    rows_ += batch.size();
  }

  Prepared Prepare(Epoch /*epoch*/) override { return {.rows = static_cast<int64_t>(std::exchange(rows_, 0))}; }

 private:
  Spelling spell_;
  size_t most_rows_;
  std::string lines_;
  size_t rows_ = 0;
};

LineWriter::Spelling AsJson(const Table& input, bool omits_nulls) {
  std::vector<size_t> columns(input.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  return std::bind_front(&JsonEncoder::AppendRow, JsonEncoder(input, columns, TimeStyle::kJson, omits_nulls));
}

LineWriter::Spelling AsOneColumn(const Table& input, const std::string& name, const Location& where) {
  const std::optional<size_t> column = input.columns.size() == 1 ? 0 : FindField(input.columns, name);
  if (!column) {
    throw JobError(where,
                   fmt::format("raw prints the only column, or else {}, and the input has neither; choose one first",
                               name.empty() ? "the raw_column" : Excerpt(name)));
  }
  return [index = *column](std::string& out, const Batch& batch, size_t row) {
    if (!batch.column(index).IsNull(row)) AppendConsoleValue(out, batch.column(index), row);
  };
}

void AppendFields(std::string& out, std::span<const Field> fields, const std::string& indent) {
  for (const Field& field : fields) {
    const bool is_row = field.type.id() == TypeId::kRow;
    out += fmt::format("{} |-- {}: {}\n", indent, Visible(field.name), is_row ? "row" : Visible(field.type.ToString()));
    if (is_row) AppendFields(out, field.type.children(), indent + " |   ");
  }
}

/// Prints the columns once, with the first rows.
class SchemaWriter final : public SinkWriter {
 public:
  static void Print(const Table& table) {
    std::string text = "root\n";
    AppendFields(text, table.columns, "");
    PrintWhole(text);
  }

  void Write(const Batch& batch) override {
    if (!std::exchange(has_printed_, true)) Print(*batch.table());
    rows_ += std::ssize(batch);
  }

  Prepared Prepare(Epoch /*epoch*/) override { return {.rows = std::exchange(rows_, 0)}; }

 private:
  bool has_printed_ = false;
  int64_t rows_ = 0;
};

/// Draws the first rows of each epoch that has any. Of a whole result, a delete says that it has become empty.
class TableWriter final : public SinkWriter {
 public:
  TableWriter(const Table& input, size_t most_rows, std::optional<int> width, bool whole_result)
      : input_(input), most_rows_(most_rows), width_(width), whole_result_(whole_result), table_(input) {}

  void Write(const Batch& batch) override {
    taken_ += std::ssize(batch);
    if (whole_result_ && batch.kind(0) == RowKind::kDelete) return;
    for (size_t row = 0; row < batch.size() && table_.size() < most_rows_; ++row) table_.Add(batch, row);
    rows_ += std::ssize(batch);
  }

  Prepared Prepare(Epoch epoch) override {
    if (taken_ == 0) return {};
    Screen screen = Screen::OfStandardOutput();
    if (width_) screen.width = static_cast<size_t>(*width_);
    std::string text = screen.Bold(fmt::format("{}, checkpoint {}", Visible(input_.id), epoch));
    text += std::cmp_less(table_.size(), rows_) ? fmt::format(": the first {} of ", table_.size()) : ": ";
    text.append(Counted(rows_, "row")) += '\n';
    for (const std::string& line : table_.Draw(screen)) text.append(line) += '\n';
    PrintWhole(text);
    table_ = RowTable(input_);
    rows_ = 0;
    return {.rows = std::exchange(taken_, 0)};
  }

 private:
  const Table& input_;
  size_t most_rows_;
  std::optional<int> width_;
  bool whole_result_;
  RowTable table_;
  int64_t rows_ = 0;
  int64_t taken_ = 0;  // With such a delete.
};

class ConsoleSink final : public Sink {
 public:
  ConsoleSink(const ConsoleOptions& options, const PluginContext& context)
      : options_(options), input_(context.input), whole_result_(context.step.output_mode == OutputMode::kComplete) {
    if (options.layout == ConsoleLayout::kByMode) {
      options_.layout = whole_result_ ? ConsoleLayout::kTable : ConsoleLayout::kLines;
    }
    if (options.layout == ConsoleLayout::kJson) spell_ = AsJson(*input_, options.json_omits_nulls);
    if (options.layout == ConsoleLayout::kRaw) spell_ = AsOneColumn(*input_, options.raw_column, context.step.where);
    if (spell_ && context.changes) {
      context.warnings.Add(context.step.where,
                           "the input may hold updates and deletes, which this layout prints as if they were "
                           "inserts; choose another layout, or put a RowKindExtractor before the sink");
    }
  }

  Guarantee guarantee() const override { return {.promise = "at least once"}; }
  ChangeHandling change_handling() const override { return {.kind = ChangeHandling::Kind::kChangelog}; }
  bool takes_new_columns() const override { return true; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override {
    return {.single_writer = options_.layout != ConsoleLayout::kLines};
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    constexpr int kTableRows = 100;
    if (!options_.print) return std::make_unique<DiscardingWriter>();
    if (options_.layout == ConsoleLayout::kTable) {
      return std::make_unique<TableWriter>(*input_, MostRows(kTableRows), options_.table_width, whole_result_);
    }
    if (spell_) return std::make_unique<LineWriter>(spell_, MostRows(kAllRows));
    if (options_.layout == ConsoleLayout::kSchema) return std::make_unique<SchemaWriter>();
    return std::make_unique<ConsoleWriter>(index, std::chrono::milliseconds(options_.delay_ms), context);
  }

  void OnEndOfInput(int64_t rows) override {
    if (rows == 0 && options_.print && options_.layout == ConsoleLayout::kSchema) SchemaWriter::Print(*input_);
  }

 private:
  static constexpr int kAllRows = -1;

  size_t MostRows(int by_default) const {
    const int rows = options_.most_rows.value_or(by_default);
    return rows == kAllRows ? SIZE_MAX : static_cast<size_t>(rows);
  }

  ConsoleOptions options_;
  TablePtr input_;
  bool whole_result_;
  LineWriter::Spelling spell_;  // Of the layouts json and raw.
};

/// Claims every field, as a real sink would, so that the steps before it skip no work.
class BlackholeSink final : public Sink {
 public:
  BlackholeSink(BlackholeOptions /*options*/, const PluginContext& /*context*/) {}

  Guarantee guarantee() const override { return {.promise = "none, since it discards the rows"}; }
  ChangeHandling change_handling() const override { return {.kind = ChangeHandling::Kind::kChangelog}; }
  bool takes_new_columns() const override { return true; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {}; }
  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& /*context*/) override {
    return std::make_unique<DiscardingWriter>();
  }
};

}  // namespace

Plugin<Sink> ConsoleSinkPlugin() {
  OptionSpec<ConsoleOptions> spec("Console",
                                  "Prints each row to standard output, in SeaTunnel's layout, in a table or as JSON.");
  spec.Add("log.print.data", &ConsoleOptions::print, "If false, rows are only counted.");
  spec.Add("log.print.delay.ms", &ConsoleOptions::delay_ms, "How long to wait after printing each row.")
      .Range(0, INT32_MAX);
  spec.Add("layout", &ConsoleOptions::layout,
           "`lines` prints each row as it comes, and `table` draws the rows of each checkpoint. `auto` is `table` if "
           "output_mode is `complete`, and else `lines`. `json` prints each row as a JSON line, `raw` one column of "
           "it, and `schema` only the columns.")
      .Choices({{"auto", ConsoleLayout::kByMode},
                {"lines", ConsoleLayout::kLines},
                {"table", ConsoleLayout::kTable},
                {"json", ConsoleLayout::kJson},
                {"raw", ConsoleLayout::kRaw},
                {"schema", ConsoleLayout::kSchema}});
  spec.Add("max_rows", &ConsoleOptions::most_rows,
           "The most rows of one checkpoint that `table` (by default 100), `json` and `raw` show, or -1 for all. The "
           "rest are only counted.")
      .Range(-1, INT32_MAX);
  spec.Add("table_width", &ConsoleOptions::table_width,
           "The width into which a table is fitted; by default the terminal's.")
      .Range(40, INT32_MAX);
  spec.Add("json_omit_nulls", &ConsoleOptions::json_omits_nulls,
           "For `json`: leave out the fields that are null, at any depth.");
  spec.Add("raw_column", &ConsoleOptions::raw_column, "The column that `raw` prints if the input has several.");
  output::DeclareResultLogOptions(spec);
  spec.Ignore("multi_table_sink_replica", "parallelism sets the number of writers");
  return MakePlugin<Sink, ConsoleSink>(std::move(spec));
}

Plugin<Sink> BlackholeSinkPlugin() {
  return MakePlugin<Sink, BlackholeSink>(OptionSpec<BlackholeOptions>(
      "Blackhole",
      "Counts rows and discards them. Every field is still computed, so it measures a job without its sink."));
}

}  // namespace etl
