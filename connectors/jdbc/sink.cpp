#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "connectors/jdbc/jdbc.h"
#include "connectors/jdbc/key_hash.h"
#include "connectors/jdbc/settings.h"
#include "connectors/jdbc/target.h"
#include "connectors/jdbc/writer.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl {
namespace jdbc {
namespace {

/// Larger transactions are no faster, and hold their locks for longer.
constexpr size_t kLargestBatchBytes = size_t{16} << 20;

class JdbcSink final : public Sink {
 public:
  JdbcSink(SinkOptions options, const PluginContext& context)
      : settings_(ResolveSettings(std::move(options), *context.input, context.warnings)),
        name_(settings_.endpoint.Describe() +
              (settings_.query ? "" : ", table " + Excerpt(settings_.table_name.ToString()))) {}

  Guarantee guarantee() const override { return {.promise = "at least once"}; }

  Routing Open(const SinkRun& run, const Decided& /*decided*/) override {
    const WritePlan plan = Inspect(run.resumes);

    Routing routing;
    routing.single_writer = settings_.endpoint.dialect == Dialect::kSqlite;
    if (!routing.single_writer && run.parallelism > 1 && !plan.single_writer_reason.empty()) {
      LogInfo("{}: using one connection to keep the rows in order, since {}", name_, plan.single_writer_reason);
      routing.single_writer = true;
    }
    if (!routing.single_writer && !plan.routing_columns.empty()) {
      routing.hash_keys = [columns = plan.routing_columns](const Batch& batch, std::span<uint64_t> hashes) {
        HashKeys(batch, columns, hashes);
      };
    }

    const SinkOptions& options = settings_.options;
    const size_t writers = routing.single_writer ? 1 : run.parallelism;
    limits_ = {.rows = options.batch_size > 0 ? static_cast<size_t>(options.batch_size) : SIZE_MAX,
               .bytes = std::min(kLargestBatchBytes, run.buffer_bytes / writers / 2),
               .wait = std::chrono::milliseconds(options.batch_interval_ms)};
    return routing;
  }

  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& context) override {
    Destination destination{.name = name_,
                            .connect =
                                [endpoint = settings_.endpoint, statement = statement_] {
                                  std::unique_ptr<Connection> connection = Connect(endpoint);
                                  connection->Prepare(*statement);
                                  return connection;
                                },
                            .retry_timeout = std::chrono::seconds(settings_.options.retry_timeout_sec),
                            .retries = settings_.options.max_retries};
    return CreateBatchWriter(RowEncoder(*statement_, max_row_bytes_), limits_, std::move(destination), context);
  }

 private:
  /// Finds out, before any row is read, all that the database can tell about the job.
  WritePlan Inspect(bool resumes) {
    std::unique_ptr<Connection> connection;
    try {
      connection = Connect(settings_.endpoint);
      WritePlan plan;
      if (settings_.query) {
        plan = {.statement = *settings_.query, .routing_columns = settings_.key};
      } else {
        const TableInfo table = OpenTable(*connection, settings_, resumes);
        if (!table.transactional)
          LogWarning("{} has no transactions, so a batch that fails or is retried may be stored in part, or twice",
                     name_);
        plan = PlanWrites(settings_, table);
      }
      statement_ = std::make_shared<const Statement>(plan.statement);
      connection->Prepare(*statement_);
      max_row_bytes_ = connection->MaxRowBytes();
      return plan;
    } catch (const DatabaseError& error) {
      throw RunError(connection ? fmt::format("{}: {}", name_, error.what())
                                : fmt::format("cannot connect to {}: {}", settings_.endpoint.Describe(), error.what()));
    }
  }

  const Settings settings_;
  const std::string name_;

  // Set by Open.
  std::shared_ptr<const Statement> statement_;
  size_t max_row_bytes_ = 0;
  BatchLimits limits_{};
};

}  // namespace
}  // namespace jdbc

Plugin<Sink> JdbcSinkPlugin() { return MakePlugin<Sink, jdbc::JdbcSink>(jdbc::SinkOptionSpec()); }

}  // namespace etl
