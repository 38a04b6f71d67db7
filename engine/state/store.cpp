#include "engine/state/store.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "engine/run_error.h"
#include "engine/stamps.h"
#include "engine/state/budget.h"
#include "engine/state/log_file.h"
#include "engine/state/table.h"

namespace etl::state {
namespace {

// Work is in the units of CostOf.
constexpr int64_t kMostDirtyCost = 32 << 20;  // Bounds the work of a cut.
constexpr int64_t kSmallestCutSlice = 1 << 20;
constexpr int64_t kLargestCutSlice = 8 << 20;
constexpr int64_t kTableCost = 64;
constexpr int64_t kWalkPace = 2;       // A pass or a sweep goes that much faster than the changes, so it ends.
constexpr int64_t kEvictionPace = 32;  // Shards grow in steps, and many at about the same time.
constexpr int64_t kLogSlackBytes = 1 << 20;
constexpr int64_t kFewestFiles = 16;
constexpr int64_t kMostFiles = 256;
constexpr int64_t kCostPerFile = 256 << 10;

/// How far a walk through all tables has come.
struct Lap {
  TableName table;
  Position position;
};

class LoggedStore final : public Store {
 public:
  LoggedStore(FileSystem& files, const BackendOptions& backend, Budget& budget, const StoreOptions& options)
      : files_(files),
        folder_(options.transient ? "" : backend.folder),
        id_(options.id),
        groups_(options.groups),
        context_{.budget = budget,
                 .ttl_ms = options.ttl_ms,
                 .now_ms = backend.now_ms,
                 .tend = [this] { Tend(); },
                 .step = budget.step()} {}
  ~LoggedStore() override { context_.budget.Add(-reported_bytes_); }

  void Restore(const StoreOptions& options) {
    for (const Segment& saved : options.saved) {
      const GroupRange groups{std::max(saved.groups.begin, groups_.begin), std::min(saved.groups.end, groups_.end)};
      if (groups.begin >= groups.end) continue;
      const int64_t bytes = ReadLog(files_, folder_, saved.file, [&](const LogRecord& record) {
        if (options.failed.stop_requested()) throw RunError("the job failed while its state was being restored");
        Replay(record, groups);
      });
      AddSegment({saved.file, groups}, bytes);
    }
    ReportMemory();
    context_.work = 0;
    restored_ = true;
    if (!folder_.empty()) BeginEpoch(options.first_epoch);
  }

  HashMap& Hashed(TableId id, int64_t window) override {
    return static_cast<HashMap&>(*Lookup({false, id, window}).map);
  }

  SortedMap& Sorted(TableId id) override { return static_cast<SortedMap&>(*Lookup({true, id, 0}).map); }

  std::optional<int64_t> FirstWindow(TableId id, int64_t from) override {
    const auto name = context_.filled_tables.lower_bound({false, id, from});
    if (name == context_.filled_tables.end() || name->sorted || name->id != id) return std::nullopt;
    return name->window;
  }

  void Drop(TableId id, int64_t window) override { Drop({false, id, window}); }

  Cut TakeCut(int64_t epoch) override {
    if (!context_.log) throw RunError("a job without a checkpoint folder cannot save its state");
    const int64_t slice = std::clamp(context_.live_cost / kMostFiles, kSmallestCutSlice, kLargestCutSlice);
    Sweep(slice);
    if (context_.dirty_cost > 0 || context_.log->size() > 0) Clean(slice);
    LogDirty();
    Evict(kSmallestCutSlice);  // An idle store has no other chance to make room for the busy ones.
    context_.work = 0;

    std::function<void()> make_durable = [] {};
    if (context_.live_cost == 0) {
      context_.log->Discard();
      pass_.reset();
      DropSegments(segments_.size());
    } else if (context_.log->size() > 0) {
      AddSegment({context_.log->name(), groups_}, context_.log->size());
      make_durable = [&files = files_, folder = folder_, file = context_.log->Seal()] {
        file->Sync();
        files.SyncFolder(folder);
      };
    }
    BeginEpoch(epoch + 1);
    return {segments_, std::move(make_durable)};
  }

  Usage usage() const override {
    return {context_.memory_bytes + context_.budget.spill_share(), context_.spilled_cost};
  }

 private:
  struct Recent {
    TableName name;
    Table* table = nullptr;
    Map* map = nullptr;
  };

  const Recent& Lookup(TableName name) {
    Recent& recent = recent_[name.id % recent_.size()];
    if (recent.table == nullptr || recent.name != name) {
      std::unique_ptr<Table>& table = tables_[name];
      if (!table) table = MakeTable(context_, name);
      recent = {name, table.get(), &table->map()};
    }
    return recent;
  }

  void Drop(TableName name) {
    const auto table = tables_.find(name);
    if (table == tables_.end()) return;
    table->second->Forget();
    recent_[name.id % recent_.size()] = {};
    tables_.erase(table);
    // A position means nothing in a later table of that name, whose shards begin elsewhere.
    for (Lap* lap : {&sweep_, &eviction_, pass_ ? &*pass_ : nullptr}) {
      if (lap != nullptr && lap->table == name) lap->position = {};
    }
    ReportMemory();
  }

  void Replay(const LogRecord& record, GroupRange groups) {
    const auto is_within = [groups](Key key) { return key.group >= groups.begin && key.group < groups.end; };
    if (record.change == Change::kDrop) {
      const auto doomed = [&](Key key, std::string_view) { return is_within(key); };
      if (groups == groups_ || EmptiedBy(record.table, doomed)) Drop(record.table);
    } else if (!is_within(record.key)) {
      return;
    } else if (record.change != Change::kErase) {
      Lookup(record.table).table->Write(record.key, StoredValue(record));
    } else if (const auto table = tables_.find(record.table); table != tables_.end()) {
      table->second->map().Erase(record.key);
    }
  }

  bool EmptiedBy(TableName name, Table::Doomed doomed) {
    Table& table = *Lookup(name).table;
    Position position;
    int64_t budget = INT64_MAX;
    table.EraseIf(position, budget, doomed);
    return table.empty();
  }

  /// The job may have gained or lost its time to live since the record was written.
  std::string_view StoredValue(const LogRecord& record) {
    const bool timed = record.change == Change::kTimedPut;
    if (timed == context_.ttl_ms.has_value()) return record.value;
    if (timed) return record.value.substr(0, record.value.size() - kTimeSize);
    context_.timed_value = record.value;
    AppendTime(context_.timed_value, context_.now_ms());
    return context_.timed_value;
  }

  void BeginEpoch(int64_t epoch) { context_.log.emplace(files_, folder_, LogFileName(id_, epoch, groups_.begin)); }

  void AddSegment(Segment segment, int64_t bytes) {
    segments_.push_back(std::move(segment));
    segment_bytes_.push_back(bytes);
    log_bytes_ += bytes;
  }

  void DropSegments(size_t count) {
    for (size_t i = 0; i < count; ++i) log_bytes_ -= segment_bytes_[i];
    segments_.erase(segments_.begin(), segments_.begin() + static_cast<ptrdiff_t>(count));
    segment_bytes_.erase(segment_bytes_.begin(), segment_bytes_.begin() + static_cast<ptrdiff_t>(count));
  }

  /// All upkeep is done here and at a cut, in slices that are in proportion to the changes before them.
  void Tend() {
    const int64_t work = std::exchange(context_.work, 0);
    if (restored_) Sweep(work * kWalkPace);
    if (context_.log) {
      Clean((work + context_.work) * kWalkPace);
      if (context_.dirty_cost > kMostDirtyCost) LogDirty();
    }
    Evict(work * kEvictionPace);
    context_.work = 0;
  }

  /// True at the end of the last table, from where it starts again.
  template <class Step>
  bool Advance(Lap& lap, int64_t budget, Step step) {
    for (auto table = tables_.lower_bound(lap.table); table != tables_.end(); ++table) {
      if (table->first != lap.table) lap = {table->first};
      if (budget <= 0 || !step(*table->second, lap.position, budget)) return false;
      budget -= kTableCost;
    }
    lap = {};
    return true;
  }

  void Sweep(int64_t budget) {
    if (!context_.ttl_ms) return;
    const auto expired = [ttl_ms = *context_.ttl_ms, now_ms = context_.now_ms()](Key, std::string_view stored) {
      return HasExpired(stored, ttl_ms, now_ms);
    };
    Advance(sweep_, budget,
            [&](Table& table, Position& position, int64_t& left) { return table.EraseIf(position, left, expired); });
  }

  bool NeedsCleaning() const {
    if (segments_.empty()) return false;
    return log_bytes_ > 2 * context_.live_cost + kLogSlackBytes ||
           std::ssize(segments_) >= std::clamp(context_.live_cost / kCostPerFile, kFewestFiles, kMostFiles);
  }

  /// A pass logs every entry again, which makes the segments from before its start needless.
  void Clean(int64_t budget) {
    if (!pass_) {
      if (!NeedsCleaning()) return;
      pass_ = Lap{};
      segments_before_pass_ = segments_.size();
    }
    const auto relog = [](Table& table, Position& position, int64_t& left) { return table.Relog(position, left); };
    if (!Advance(*pass_, budget, relog)) return;
    pass_.reset();
    DropSegments(segments_before_pass_);
  }

  void LogDirty() {
    for (const TableName& name : std::exchange(context_.dirty_tables, {})) tables_.at(name)->LogDirty();
  }

  void Evict(int64_t budget) {
    const auto evict = [](Table& table, Position& position, int64_t& left) { return table.Evict(position, left); };
    ReportMemory();
    for (int laps = 0; laps < 2 && budget > 0 && context_.budget.MustEvict(reported_bytes_); budget -= context_.step) {
      if (Advance(eviction_, context_.step, evict)) ++laps;
      ReportMemory();
    }
  }

  void ReportMemory() {
    context_.budget.Add(context_.memory_bytes - std::exchange(reported_bytes_, context_.memory_bytes));
  }

  FileSystem& files_;
  std::string folder_;
  std::string id_;
  GroupRange groups_;
  TableContext context_;
  std::map<TableName, std::unique_ptr<Table>> tables_;
  std::array<Recent, 8> recent_;
  bool restored_ = false;
  int64_t reported_bytes_ = 0;

  std::vector<Segment> segments_;  // Of the epochs that have ended.
  std::vector<int64_t> segment_bytes_;
  int64_t log_bytes_ = 0;
  std::optional<Lap> pass_;
  size_t segments_before_pass_ = 0;
  Lap sweep_;
  Lap eviction_;
};

class LoggedBackend final : public Backend {
 public:
  LoggedBackend(FileSystem& files, BackendOptions options)
      : files_(files),
        options_(std::move(options)),
        budget_(options_.memory_bytes, options_.stores, options_.spill_folder) {
    if (!options_.now_ms) options_.now_ms = UnixMillis;
  }

  std::unique_ptr<Store> Open(const StoreOptions& options) override {
    auto store = std::make_unique<LoggedStore>(files_, options_, budget_, options);
    store->Restore(options);
    return store;
  }

 private:
  FileSystem& files_;
  BackendOptions options_;
  Budget budget_;
};

}  // namespace

std::unique_ptr<Backend> MakeBackend(FileSystem& files, BackendOptions options) {
  return std::make_unique<LoggedBackend>(files, std::move(options));
}

}  // namespace etl::state
