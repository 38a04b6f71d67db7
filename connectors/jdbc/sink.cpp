#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "connectors/jdbc/column_changes.h"
#include "connectors/jdbc/connection_pool.h"
#include "connectors/jdbc/exactly_once.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/jdbc/key_hash.h"
#include "connectors/jdbc/neighbours.h"
#include "connectors/jdbc/own_input.h"
#include "connectors/jdbc/probe.h"
#include "connectors/jdbc/scan.h"
#include "connectors/jdbc/settings.h"
#include "connectors/jdbc/target.h"
#include "connectors/jdbc/writer.h"
#include "engine/data/text.h"
#include "engine/exactly_once/transactions.h"
#include "engine/log.h"
#include "engine/output/sink_input.h"
#include "engine/output/skipping.h"
#include "engine/run_error.h"

namespace etl {
namespace jdbc {
namespace {

/// Larger transactions are no faster, and hold their locks for longer.
constexpr size_t kLargestBatchBytes = size_t{16} << 20;

SinkOptions WithDeadLetterDefaults(SinkOptions options, const PluginContext& context) {
  if (!context.dead_letters) return options;
  const auto refuse_if = [&](bool given, std::string_view option, std::string_view harm) {
    if (given) throw JobError(context.step.where, fmt::format("dead letters cannot take {}: {}", option, harm));
  };
  refuse_if(!TrimBlanks(options.query.value).empty(), "a query", "a replay could not read them back; name a table");
  refuse_if(options.data_save_mode == DataSaveMode::kSkipUnlessEmpty, "this data_save_mode", "it could drop letters");
  refuse_if(!options.primary_keys.value.empty(), "primary_keys", "one letter could replace another");
  constexpr std::string_view kEmpties = "it could remove letters that wait for a replay";
  refuse_if(options.schema_save_mode == SchemaSaveMode::kRecreate, "this schema_save_mode", kEmpties);
  refuse_if(options.data_save_mode == DataSaveMode::kDropData || options.data_save_mode == DataSaveMode::kCustomSql,
            "this data_save_mode", kEmpties);
  options.exactly_once = true;
  options.generate_sink_sql = true;
  return options;
}

InputKinds KindsOfInput(const PluginContext& context) {
  if (!context.changes) return InputKinds::kInserts;
  if (output::RulesGovernChanges(context)) return InputKinds::kUpserts;
  const auto filters_kinds = [](const StepSpec& step) { return EqualsIgnoringCase(step.plugin, "FilterRowKind"); };
  return std::ranges::any_of(context.job.steps, filters_kinds) ? InputKinds::kFilteredChanges : InputKinds::kChanges;
}

/// Saves, with each epoch, what the changes of later ones must know.
class ChangeWriter final : public SinkWriter {
 public:
  ChangeWriter(std::unique_ptr<SinkWriter> writer, Newcomers& newcomers)
      : writer_(std::move(writer)), newcomers_(newcomers) {}

  void Write(const Batch& batch) override { writer_->Write(batch); }
  Deadline Tick() override { return writer_->Tick(); }

  Prepared Prepare(Epoch epoch) override {
    Prepared prepared = writer_->Prepare(epoch);
    newcomers_.Save();
    return prepared;
  }

 private:
  const std::unique_ptr<SinkWriter> writer_;
  Newcomers& newcomers_;
};

Settings SettingsOfSink(SinkOptions options, const PluginContext& context) {
  Settings settings = ResolveSettings(WithDeadLetterDefaults(std::move(options), context), *context.input,
                                      context.warnings, KindsOfInput(context));
  settings.dead_letters = context.dead_letters;
  RefuseEmptyingOwnInput(settings, context.step, context.job);
  return settings;
}

/// Whether the query plainly changes no row that is there.
bool OnlyInserts(std::string_view query) {
  std::string words = AsciiUpper(query);
  std::erase_if(words, absl::ascii_isspace);
  return words.starts_with("INSERT") && words.find("DOUPDATE") == std::string::npos &&
         words.find("KEYUPDATE") == std::string::npos;
}

class JdbcSink final : public Sink, public SharedSink {
 public:
  JdbcSink(SinkOptions options, const PluginContext& context)
      : settings_(SettingsOfSink(std::move(options), context)),
        input_(context.input),
        tables_(std::ssize(context.all_inputs)),
        name_(settings_.endpoint.Describe() +
              (settings_.query ? "" : ", table " + Excerpt(settings_.table_name.ToString()))) {
    if (settings_.options.data_save_mode == DataSaveMode::kSkipUnlessEmpty) output::RequireOneEpoch(context);
    const std::vector<Endpoint> others = ExactlyOnceEndpoints(context.job);
    // SQLite has one writer, so beside an exactly-once sink this one can only write in the same transaction.
    const auto same_file = [&](const Endpoint& other) { return IsSameSqliteFile(settings_.endpoint, other); };
    if (settings_.options.exactly_once && context.job.env.joins_group) {
      TableName name = ResolveMarkerTable(settings_);
      if (settings_.options.marker_table.value.empty()) name.name = "etl_engine_offsets";
      offsets_.emplace(settings_.endpoint.dialect, std::move(name));
    } else if (settings_.options.exactly_once || std::ranges::any_of(others, same_file)) {
      markers_.emplace(settings_.endpoint.dialect, ResolveMarkerTable(settings_));
    }
    minds_neighbours_ =
        exactly_once() || std::ranges::count(others, settings_.endpoint.dialect, &Endpoint::dialect) > 0;
  }

  Guarantee guarantee() const override {
    if (exactly_once()) {
      return {.promise = settings_.options.exactly_once
                             ? "exactly once"
                             : "exactly once, since an exactly-once sink writes to the same file",
              .transactional = true};
    }
    std::string_view repeated = "is stored twice";
    if (settings_.query) {
      repeated = "runs the query twice";
    } else if (settings_.key_is_optional) {
      repeated = settings_.upsert ? "replaces itself if the table has the input's key, and else is stored twice"
                                  : "is rejected if the table has the input's key, and else is stored twice";
    } else if (!settings_.key.empty()) {
      repeated =
          settings_.upsert ? "replaces itself by its key, so the table ends the same" : "is rejected as a duplicate";
    }
    return {.promise =
                fmt::format("at least once: a row that is sent again {}{}", repeated,
                            settings_.key_may_be_null && !settings_.query ? ", as it is with a null in the key" : ""),
            .strengthen = "is_exactly_once = true"};
  }

  std::string target() const override {
    const std::string_view product = settings_.endpoint.Product();
    if (settings_.query) return fmt::format("{} query {:016x}", product, Fingerprint(settings_.options.query.value));
    return fmt::format("{} table {}", product, settings_.table_name.ToString());
  }

  bool takes_new_columns() const override { return !settings_.query; }
  std::string altered_table() const override {
    return fmt::format("{} {} {}", settings_.endpoint.Describe(), settings_.endpoint.database,
                       settings_.table_name.ToString());
  }

  ChangeHandling change_handling() const override {
    if (settings_.query || settings_.key.empty()) return {};
    ChangeHandling handling{.kind = ChangeHandling::Kind::kByKey};
    for (const size_t column : settings_.key) handling.key.push_back(input_->columns[column].name);
    return handling;
  }

  std::string ObstacleToSharing() const override {
    const SinkOptions& options = settings_.options;
    if (settings_.endpoint.dialect == Dialect::kSqlite) return "cannot write to SQLite, which is a file of one machine";
    if (options.schema_save_mode == SchemaSaveMode::kRecreate || options.data_save_mode != DataSaveMode::kAppend) {
      return "would apply its save mode whenever a process starts; prepare the table yourself, and only append to it";
    }
    if (settings_.query && !exactly_once() && !OnlyInserts(options.query.value)) {
      return "has a query that may change rows, and a process that has lost its partition could put an old row over a "
             "newer; set is_exactly_once = true";
    }
    return "";
  }

  OffsetStore& offset_store() override { return *shared_; }

  Routing Open(const SinkRun& run, const Decided& decided) override {
    const WritePlan plan = Inspect(run);
    if (!plan.warning.empty()) LogWarning("{} {}", name_, plan.warning);
    if (skips_) {
      LogWarning("{} has rows, so by its save mode nothing is written to it", name_);
      return {};
    }
    if (path_.changes) path_.changes->newcomers().Load(run, plan.statement.sql);
    if (offsets_) {
      const DatabaseTarget& target = target_.emplace(settings_.endpoint, path_, Neighbours::Of(run));
      shared_ = std::make_unique<SharedTransactions>(name_, target.ShareAs(run.job_id, *offsets_), run);
      return {.single_writer = true};
    }
    Routing routing = Route(plan, run.parallelism);
    const SinkOptions& options = settings_.options;
    const int writers = routing.single_writer ? 1 : run.parallelism;
    if (exactly_once()) {
      target_.emplace(settings_.endpoint, path_, Neighbours::Of(run));
      transactions_.emplace(
          *target_,
          TransactionalTarget::Settings{.name = name_,
                                        .input = input_,
                                        .writers = writers,
                                        .share_key = share_key_,
                                        .retry_timeout = std::chrono::seconds(options.retry_timeout_sec),
                                        .retries = options.max_retries},
          run, decided);
    } else {
      pool_ = ConnectionPool::Of(run, settings_.endpoint, writers);
      limits_ = {.rows = options.batch_size > 0 ? static_cast<size_t>(options.batch_size) : SIZE_MAX,
                 .bytes = std::min(kLargestBatchBytes, run.buffer_bytes / writers / 2),
                 .wait = std::chrono::milliseconds(options.batch_interval_ms)};
    }
    return routing;
  }

  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    if (skips_) return std::make_unique<output::SkippingWriter>(context);
    if (shared_ && target_) return shared_->CreateWriter(target_->CreateEncoder(), context);
    std::unique_ptr<SinkWriter> writer =
        transactions_ ? transactions_->CreateWriter(index, context) : CreatePooledWriter(context);
    if (!path_.changes) return writer;
    return std::make_unique<ChangeWriter>(std::move(writer), path_.changes->newcomers());
  }

  void Commit(Epoch epoch, const Staged& /*staged*/) override {
    if (transactions_) transactions_->Commit(epoch);
  }

  void Retire() override {
    if (transactions_) transactions_->Retire();
  }

  std::unique_ptr<RowScan> Scan(StepContext& /*context*/) const override {
    const auto is_unreadable = [](const Field& field) {
      return field.type.IsNested() || field.type.id() == TypeId::kBytes;
    };
    if (settings_.query || std::ranges::any_of(input_->columns, is_unreadable)) return nullptr;
    return ScanTable(settings_, input_, name_);
  }

  void Probe(bool resumes, Findings& findings) const override {
    ProbeTarget(settings_, markers_ ? &*markers_ : nullptr, offsets_ ? &*offsets_ : nullptr, resumes, findings);
  }

 private:
  bool exactly_once() const { return markers_ || offsets_; }

  std::unique_ptr<SinkWriter> CreatePooledWriter(RowContext& context) const {
    Destination destination{.name = name_,
                            .connect =
                                [pool = pool_, path = path_] {
                                  std::shared_ptr<Connection> connection = pool->Lend(*path.statement);
                                  path.Prepare(*connection);
                                  return connection;
                                },
                            .keep = [pool = pool_](const Connection& connection) { pool->Keep(connection); },
                            .changes = path_.changes,
                            .retry_timeout = std::chrono::seconds(settings_.options.retry_timeout_sec),
                            .retries = settings_.options.max_retries};
    return CreateBatchWriter(path_.CreateEncoder(), limits_, std::move(destination), context);
  }

  /// Finds out, before any row is read, all that the database can tell about the job.
  WritePlan Inspect(const SinkRun& run) {
    std::unique_ptr<Connection> connection;
    try {
      connection = Connect(settings_.endpoint);
      const std::string database =
          minds_neighbours_ ? Neighbours::Of(run)->Arrive(*connection, settings_.endpoint, run.job_id) : "";
      const auto accept = [&](const TableInfo& table) { Accept(*connection, run, database, table); };
      WritePlan plan;
      if (settings_.query) {
        const bool ask = minds_neighbours_ && !settings_.table_name.name.empty();
        accept(ask ? connection->Describe(settings_.table_name).value_or(TableInfo()) : TableInfo());
        plan = {.statement = *settings_.query, .routing_columns = settings_.key};
        connection->Adapt(plan.statement);
      } else {
        if (run.earlier_input) FollowColumnChanges(*connection, settings_, *run.earlier_input, *input_);
        plan = PlanWrites(settings_, OpenTable(*connection, settings_, run.resumes, accept), run.sink_id);
        skips_ = !run.resumes && SkipsTable(*connection, settings_);
      }
      path_.statement = std::make_shared<const Statement>(plan.statement);
      if (plan.changes) path_.changes = std::make_shared<ChangeApplier>(*plan.changes, path_.statement);
      path_.Prepare(*connection);
      path_.max_row_bytes = connection->MaxRowBytes();
      return plan;
    } catch (const DatabaseError& error) {
      error.Escalate(connection ? fmt::format("{}: {}", name_, error.what())
                                : fmt::format("cannot connect to {}: {}", settings_.endpoint.Describe(), error.what()));
    }
  }

  /// Throws RunError unless the sink can keep its promise with this table, beside the job's other sinks.
  void Accept(Connection& connection, const SinkRun& run, const std::string& database, TableInfo table) {
    const Dialect dialect = settings_.endpoint.dialect;
    CheckTransactions(settings_, table, exactly_once());
    if (!minds_neighbours_) return;
    table.locks_further |= settings_.changes;  // A delete may wait for any row that it scans.
    const bool crowded = tables_ > 1 && tables_ * run.parallelism > kSharedConnections;
    if (exactly_once() && (dialect == Dialect::kSqlite || settings_.query || table.InsertsContend() || crowded)) {
      contends_ = settings_.query || table.InsertsContend();
      share_key_ = ShareKey(settings_.endpoint);
    }
    const std::shared_ptr<Neighbours> neighbours = Neighbours::Of(run);
    neighbours->Admit({.name = fmt::format("{} ({})", run.name, name_),
                       .dialect = dialect,
                       .database = database,
                       .table = std::move(table),
                       .exactly_once = exactly_once(),
                       .share_key = share_key_});
    if (offsets_) offsets_->CreateIfMissing(connection);
    if (!markers_) return;
    markers_->CreateIfMissing(connection);
    neighbours->SetMarkerTable(run.sink_id, *markers_);
  }

  Routing Route(const WritePlan& plan, int parallelism) const {
    if (settings_.endpoint.dialect == Dialect::kSqlite) return {.single_writer = true};
    if (!share_key_.empty()) {
      if (parallelism > 1 && contends_) {
        LogInfo("{}: using one connection, since exactly-once writers {} could wait for each other's locks", name_,
                settings_.query ? "of a query" : "of a table with a unique index, a foreign key, a trigger or deletes");
      }
      return {.single_writer = true};
    }
    if (parallelism > 1 && !plan.single_writer_reason.empty()) {
      LogInfo("{}: using one connection to keep the rows in order, since {}", name_, plan.single_writer_reason);
      return {.single_writer = true};
    }
    if (plan.routing_columns.empty()) return {};
    return {.hash_keys = [columns = plan.routing_columns](const Batch& batch, std::span<uint64_t> hashes) {
      HashKeys(batch, columns, hashes);
    }};
  }

  const Settings settings_;
  const TablePtr input_;
  const int64_t tables_;  // Of the whole block.
  const std::string name_;
  std::optional<MarkerTable> markers_;  // If it is exactly once.
  std::optional<OffsetTable> offsets_;  // In place of those, if processes share the job.
  bool minds_neighbours_ = false;       // Whether it, or another sink that may write to its database, is.

  // Set by Open.
  bool skips_ = false;
  WritePath path_;
  std::shared_ptr<ConnectionPool> pool_;
  bool contends_ = false;  // Whether its writers could wait for each other.
  BatchLimits limits_{};
  std::string share_key_;
  std::optional<DatabaseTarget> target_;
  std::optional<Transactions> transactions_;
  std::unique_ptr<SharedTransactions> shared_;
};

}  // namespace
}  // namespace jdbc

Plugin<Sink> JdbcSinkPlugin() { return MakePlugin<Sink, jdbc::JdbcSink>(jdbc::SinkOptionSpec()); }

}  // namespace etl
