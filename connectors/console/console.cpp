#include "connectors/console/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <utility>

#include "engine/counted.h"
#include "engine/data/number_text.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_encoder.h"
#include "engine/run_error.h"
#include "engine/terminal/live_line.h"
#include "engine/terminal/row_table.h"

namespace etl {
namespace {

enum class ConsoleLayout { kByMode, kLines, kTable };

struct ConsoleOptions {
  bool print = true;
  int delay_ms = 0;
  ConsoleLayout layout = ConsoleLayout::kByMode;
  int table_rows = 100;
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

/// Draws the first rows of each epoch that has any. Of a whole result, a delete says that it has become empty.
class TableWriter final : public SinkWriter {
 public:
  TableWriter(const Table& input, size_t most_rows, bool whole_result)
      : input_(input), most_rows_(most_rows), whole_result_(whole_result), table_(input) {}

  void Write(const Batch& batch) override {
    taken_ += std::ssize(batch);
    if (whole_result_ && batch.kind(0) == RowKind::kDelete) return;
    for (size_t row = 0; row < batch.size() && table_.size() < most_rows_; ++row) table_.Add(batch, row);
    rows_ += std::ssize(batch);
  }

  Prepared Prepare(Epoch epoch) override {
    if (taken_ == 0) return {};
    const Screen screen = Screen::OfStandardOutput();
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
  bool whole_result_;
  RowTable table_;
  int64_t rows_ = 0;
  int64_t taken_ = 0;  // With such a delete.
};

class ConsoleSink final : public Sink {
 public:
  ConsoleSink(ConsoleOptions options, const PluginContext& context)
      : options_(options),
        input_(context.input),
        whole_result_(context.step.output_mode == OutputMode::kComplete),
        draws_table_(options.layout == ConsoleLayout::kByMode ? whole_result_
                                                              : options.layout == ConsoleLayout::kTable) {}

  Guarantee guarantee() const override { return {.promise = "at least once"}; }
  ChangeHandling change_handling() const override { return {.kind = ChangeHandling::Kind::kChangelog}; }
  bool takes_new_columns() const override { return true; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {.single_writer = draws_table_}; }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    if (!options_.print) return std::make_unique<DiscardingWriter>();
    if (draws_table_) {
      return std::make_unique<TableWriter>(*input_, static_cast<size_t>(options_.table_rows), whole_result_);
    }
    return std::make_unique<ConsoleWriter>(index, std::chrono::milliseconds(options_.delay_ms), context);
  }

 private:
  ConsoleOptions options_;
  TablePtr input_;
  bool whole_result_;
  bool draws_table_;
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
                                  "Prints each row to standard output, in SeaTunnel's layout or in a table.");
  spec.Add("log.print.data", &ConsoleOptions::print, "If false, rows are only counted.");
  spec.Add("log.print.delay.ms", &ConsoleOptions::delay_ms, "How long to wait after printing each row.")
      .Range(0, INT32_MAX);
  spec.Add("layout", &ConsoleOptions::layout,
           "`lines` prints each row as it comes, and `table` draws the rows of each checkpoint. `auto` is `table` if "
           "output_mode is `complete`.")
      .Choices({{"auto", ConsoleLayout::kByMode}, {"lines", ConsoleLayout::kLines}, {"table", ConsoleLayout::kTable}});
  spec.Add("max_rows", &ConsoleOptions::table_rows, "The most rows that one table shows. The rest are only counted.")
      .Range(1, 10'000);
  spec.Ignore("multi_table_sink_replica", "parallelism sets the number of writers");
  return MakePlugin<Sink, ConsoleSink>(std::move(spec));
}

Plugin<Sink> BlackholeSinkPlugin() {
  return MakePlugin<Sink, BlackholeSink>(OptionSpec<BlackholeOptions>(
      "Blackhole",
      "Counts rows and discards them. Every field is still computed, so it measures a job without its sink."));
}

}  // namespace etl
