#include "connectors/fake/fake_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>

#include "connectors/fake/fake_options.h"
#include "connectors/fake/random_rows.h"
#include "connectors/fake/written_rows.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"
#include "engine/formats/json_encoder.h"
#include "engine/metrics/backlog_counter.h"
#include "engine/metrics/timer.h"
#include "engine/run_error.h"

namespace etl::fake {
namespace {

constexpr int64_t kPositionVersion = 1;

/// What each parallel reader of one table gives.
struct FakeTable {
  FakeTable(const Options& options, std::string_view default_id, int readers, Warnings& warnings)
      : split_rows(std::max<int64_t>((options.row_count + options.split_count - 1) / options.split_count, 1)),
        rows(options.row_count),
        interval(options.split_interval_ms) {
    if (options.schema.value.is_null()) throw JobError(options.schema.where, "FakeSource needs the option \"schema\"");
    table = std::make_shared<const Table>(ReadSchema(options.schema.value, default_id, warnings));
    if (options.rows.is_null()) {
      random.emplace(options, *table, rows * readers);
      return;
    }
    written.emplace(options.rows, table, warnings);
    const int64_t splits = (rows + split_rows - 1) / split_rows;
    split_rows = static_cast<int64_t>(written->size());
    rows = splits * split_rows;
  }

  TablePtr table;
  int64_t split_rows;
  int64_t rows;
  std::chrono::milliseconds interval;
  std::optional<RandomRows> random;  // It has one of these two.
  std::optional<WrittenRows> written;
};

std::string ShareName(const FakeTable& table, int64_t reader) { return fmt::format("{}-{}", table.table->id, reader); }

int64_t NumberIn(const Position& position, const std::string& key) {
  const auto found = position.find(key);
  const int64_t* number = found == position.end() ? nullptr : std::get_if<int64_t>(&found->second);
  if (number == nullptr || *number < 0) {
    throw RunError(fmt::format("the checkpoint has a position with no \"{}\", so it is not FakeSource's", key));
  }
  return *number;
}

/// The rows of one table that fall to one of the readers of the job's first run.
struct Share final : Split {
  Share(const FakeTable& of, int64_t index, int64_t count) : table(of), reader(index), readers(count) {}

  std::string Name() const override { return ShareName(table, reader); }
  std::string Describe(int64_t position) const override {
    return fmt::format("table {}, reader {}, row {}", table.table->id, reader, position + 1);
  }
  Position position() const { return {{"version", kPositionVersion}, {"rows", next}, {"seed", seed}}; }

  const FakeTable& table;
  int64_t reader;
  int64_t readers;
  int64_t seed = 0;
  int64_t next = 0;
};

class FakeReader final : public SourceReader {
 public:
  FakeReader(std::vector<Share*> shares, bool streaming, bool keep_records, BacklogCounter& backlog,
             RowContext& context)
      : shares_(std::move(shares)),
        streaming_(streaming),
        keep_records_(keep_records),
        backlog_(backlog),
        context_(context) {}

  std::optional<Batch> Read(Deadline deadline) override {
    while (current_ < shares_.size() && shares_[current_]->next >= shares_[current_]->table.rows) ++current_;
    const bool done = current_ == shares_.size();
    if (done && !streaming_) return std::nullopt;
    if (done || !AwaitSplit(*shares_[current_], deadline)) {
      if (done) Sleep(deadline);
      return Batch();
    }
    Share& share = *shares_[current_];
    const int64_t split_rows = share.table.split_rows;
    const auto left =
        static_cast<size_t>(std::min(split_rows - share.next % split_rows, share.table.rows - share.next));
    const size_t most = std::min(left, batch_limit_);
    Batch batch = share.table.random ? MakeRandom(share, most) : MakeWritten(share, most);
    share.next += static_cast<int64_t>(batch.size());
    backlog_.Advance(static_cast<int64_t>(batch.size()));
    context_.CountRead(static_cast<int64_t>(batch.size()));
    return batch;
  }

  void LimitBatch(size_t rows) override { batch_limit_ = std::max<size_t>(rows, 1); }

  std::optional<std::vector<OpenSplit>> OpenSplits() override {
    std::vector<OpenSplit> open;
    for (const Share* share : shares_) {
      if (share->next < share->table.rows) open.push_back({share->Name()});
    }
    return open;
  }

  void Wake() override {
    const std::scoped_lock lock(mutex_);
    woken_ = true;
    wake_.notify_one();
  }

  Positions Snapshot() override {
    Positions positions;
    for (const Share* share : shares_) positions.emplace(share->Name(), share->position());
    return positions;
  }

 private:
  void Sleep(Deadline until) {
    const IdleScope idle;
    std::unique_lock lock(mutex_);
    wake_.wait_until(lock, std::min(until, Clock::now() + std::chrono::hours(1)), [&] { return woken_; });
    woken_ = false;
  }

  /// Whether the next row is due. Otherwise it has waited, at most until the deadline.
  bool AwaitSplit(const Share& share, Deadline deadline) {
    if (share.next % share.table.split_rows != 0) return true;
    if (Clock::now() < split_due_) {
      Sleep(std::min(deadline, split_due_));
      return false;
    }
    split_due_ = Clock::now() + share.table.interval;
    return true;
  }

  Batch MakeRandom(const Share& share, size_t most) const {
    const TablePtr& table = share.table.table;
    const size_t count = std::min(most, share.table.random->batch_rows());
    std::vector<Origin> plain(count);
    for (size_t row = 0; row < count; ++row) plain[row] = {&share, share.next + static_cast<int64_t>(row)};
    const RowNumbers numbers{share.next * share.readers + share.reader, share.readers, count};
    Batch batch(table, share.table.random->Make(share.seed, numbers), Origins(plain));
    if (!keep_records_) return batch;

    std::vector<size_t> columns(table->columns.size());
    std::iota(columns.begin(), columns.end(), 0);
    const JsonEncoder encoder(*table, columns);
    Origins origins;
    std::string record;
    for (size_t row = 0; row < count; ++row) {
      record.clear();
      encoder.AppendRow(record, batch, row);
      origins.Add({&share, batch.origin(row).position, record});
    }
    return {table, batch.columns(), std::move(origins)};
  }

  Batch MakeWritten(const Share& share, size_t most) const {
    const std::unique_ptr<RecordDecoder> decoder = MakeRowDecoder(share.table.table);
    for (int64_t number = share.next; decoder->rows() < most && !decoder->full(); ++number) {
      const std::string record = share.table.written->Record(number % share.table.split_rows);
      const Origin origin{&share, number, keep_records_ ? record : std::string_view()};
      if (const std::optional<std::string> cause = decoder->Add(record, origin)) {
        throw RunError(fmt::format("{}: {}", origin.Describe(), *cause));
      }
    }
    return decoder->Finish();
  }

  std::vector<Share*> shares_;
  size_t current_ = 0;
  size_t batch_limit_ = kBatchRows;
  bool streaming_;
  bool keep_records_;
  BacklogCounter& backlog_;
  RowContext& context_;
  Deadline split_due_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool woken_ = false;  // Guarded by mutex_.
};

class FakeSource final : public Source {
 public:
  FakeSource(const Options& options, const PluginContext& context)
      : streaming_(context.job.env.mode == JobMode::kStreaming) {
    const int readers = context.step.parallelism.value_or(context.job.env.parallelism);
    const std::string default_id = context.step.output.empty() ? "default.default.default" : context.step.output;
    if (options.tables.is_null()) {
      tables_.emplace_back(options, default_id, readers, context.warnings);
      return;
    }
    if (options.tables.items().empty()) {
      throw JobError(options.tables.where(), "\"tables_configs\" must be a list of tables, as in [{ schema { ... } }]");
    }
    WarnOfOuterOptions(context);
    const OptionSpec<Options> spec = MakeSpec();
    for (const Node& entry : options.tables.items()) {
      const Options given = spec.Parse(entry, context.warnings);
      if (!given.tables.is_null()) throw JobError(given.tables.where(), "\"tables_configs\" cannot be nested");
      const std::string& id = tables_.emplace_back(given, default_id, readers, context.warnings).table->id;
      if (FindTable(id) != &tables_.back()) {
        throw JobError(entry.where(),
                       fmt::format("two tables are named {}; give each schema a \"table\" of its own", Excerpt(id)));
      }
    }
  }

  std::vector<TablePtr> tables() const override {
    std::vector<TablePtr> tables;
    tables.reserve(tables_.size());
    for (const FakeTable& table : tables_) tables.push_back(table.table);
    return tables;
  }

  bool YieldsChanges(size_t table) const override {
    return tables_[table].written && tables_[table].written->has_changes();
  }

  std::unique_ptr<RecordDecoder> CreateDecoder(std::string_view split) const override {
    const FakeTable* table = tables_.size() == 1 ? &tables_.front() : TableOfShare(split);
    if (table == nullptr) throw JobError(fmt::format("FakeSource has no table for the split {}", Excerpt(split)));
    return MakeRowDecoder(table->table);
  }

  Positions Start(const SourceRun& run) override {
    lanes_ = run.lanes;
    keep_records_ = run.keep_records;
    const Positions saved = run.saved.value_or(Positions());
    CheckPositions(saved);
    Positions positions;
    for (const FakeTable& table : tables_) {
      int64_t saved_readers = 0;
      while (saved.contains(ShareName(table, saved_readers))) ++saved_readers;
      const int64_t readers = saved_readers > 0 ? saved_readers : run.lanes;
      const int64_t seed = std::random_device()();
      for (int64_t reader = 0; reader < readers; ++reader) {
        Share& share = shares_.emplace_back(table, reader, readers);
        share.seed = saved_readers > 0 ? NumberIn(saved.at(share.Name()), "seed") : seed;
        share.next = saved_readers > 0 ? NumberIn(saved.at(share.Name()), "rows") : 0;
        backlog_.Expect(std::max<int64_t>(table.rows - share.next, 0));
        positions.emplace(share.Name(), share.position());
      }
    }
    return positions;
  }

  std::unique_ptr<SourceReader> CreateReader(int lane, RowContext& context) override {
    std::vector<Share*> shares;
    for (Share& share : shares_) {
      if (share.reader % lanes_ == lane) shares.push_back(&share);
    }
    return std::make_unique<FakeReader>(std::move(shares), streaming_, keep_records_, backlog_, context);
  }

  Backlog backlog() const override { return backlog_.In("rows"); }

  void CheckPositions(const Positions& saved) const override {
    for (const auto& [name, position] : saved) {
      if (NumberIn(position, "version") > kPositionVersion) {
        throw RunError(fmt::format("the position of {} was stored by a newer etl-engine; use that version", name));
      }
      NumberIn(position, "seed");
    }
  }

  Progress Measure(const Positions& saved) const override {
    Progress progress{.unit = "rows"};
    for (const auto& [name, position] : saved) {
      Progress::Split& split = progress.splits[name];
      split.offset = NumberIn(position, "rows");
      if (const FakeTable* table = TableOfShare(name)) split.lag = std::max<int64_t>(table->rows - *split.offset, 0);
    }
    return progress;
  }

  std::optional<Positions> Seek(const Positions& saved, const SeekTarget& target) const override {
    if (target.kind == SeekTarget::Kind::kTime) throw JobError("the rows of FakeSource have no time");
    Positions moved = saved;
    for (auto& [name, position] : moved) {
      const FakeTable* table = TableOfShare(name);
      if (target.kind == SeekTarget::Kind::kEarliest) position["rows"] = int64_t{0};
      if (target.kind == SeekTarget::Kind::kLatest && table != nullptr) position["rows"] = table->rows;
    }
    for (const auto& [name, offset] : target.offsets) {
      const FakeTable* table = TableOfShare(name);
      if (table == nullptr || !moved.contains(name) || offset < 0 || offset > table->rows) {
        throw JobError(fmt::format("FakeSource has no split {} with {} rows", Excerpt(name), offset));
      }
      moved[name]["rows"] = offset;
    }
    return moved;
  }

 private:
  static void WarnOfOuterOptions(const PluginContext& context) {
    for (const Node::Member& member : context.step.options.members()) {
      if (member.key == "tables_configs") continue;
      context.warnings.Add(member.where, fmt::format("the option \"{}\" has no effect beside tables_configs; give it "
                                                     "in each table",
                                                     member.key));
    }
  }

  const FakeTable* FindTable(std::string_view id) const {
    const auto found = std::ranges::find_if(tables_, [&](const FakeTable& table) { return table.table->id == id; });
    return found == tables_.end() ? nullptr : &*found;
  }
  const FakeTable* TableOfShare(std::string_view name) const { return FindTable(name.substr(0, name.rfind('-'))); }

  bool streaming_;
  std::deque<FakeTable> tables_;
  std::deque<Share> shares_;
  BacklogCounter backlog_;
  int lanes_ = 1;
  bool keep_records_ = false;
};

}  // namespace
}  // namespace etl::fake

namespace etl {

Plugin<Source> FakeSourcePlugin() { return MakePlugin<Source, fake::FakeSource>(fake::MakeSpec()); }

}  // namespace etl
