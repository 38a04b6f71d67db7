#pragma once

// A model of a database for the commit protocol, and a sink of numbers that is exactly once into it.

#include <fmt/core.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/exactly_once/transactions.h"
#include "engine/runtime/dead_letter_table.h"
#include "number_plugins.h"

namespace etl {

/// Outlives the runs of a job. A commit whose connection is lost stays in flight, and holds its markers' locks until a
/// claim waits for it.
struct ModelDatabase {
  struct Work {
    std::map<std::string, Epoch> markers;
    std::vector<std::pair<std::string, std::string>> rows;  // Table and value.
  };

  void Apply(const Work& work) {
    for (const auto& [key, epoch] : work.markers) markers[key] = epoch;
    for (const auto& [table, value] : work.rows) tables[table].push_back(value);
    ++commits;
  }

  std::mutex mutex;
  std::map<std::string, Epoch> markers;
  std::map<std::string, std::vector<std::string>> tables;
  std::vector<Work> in_flight;
  int commits = 0;

  /// Says whether the database refuses a value that it is being sent for the given time.
  std::function<bool(const std::string& value, int time)> refuses = [](const std::string&, int) { return false; };
  std::map<std::pair<std::string, std::string>, int> times_sent;
  std::mt19937 random{1};
  unsigned lose_one_call_in = 0;  // Never, if 0.
  bool lose_next_commit = false;
  /// Called once, with the mutex held, just before a marker is first set. The session that would set it is then lost.
  std::function<void(const std::string& marker)> overtake;
};

/// Stores each row as text: a number, or for a dead letter "STAGE:POSITION".
class ModelSink final : public Sink, public TransactionalTarget {
 public:
  ModelSink(Fuse& fuse, ModelDatabase& database, std::string table, TablePtr input, bool shares)
      : fuse_(fuse), database_(database), table_(std::move(table)), input_(std::move(input)), shares_(shares) {}

  Guarantee guarantee() const override { return {.promise = "exactly once", .transactional = true}; }
  std::string target() const override { return table_; }
  Routing Open(const SinkRun& run, const Decided& decided) override {
    const Settings settings{.name = table_,
                            .input = input_,
                            .writers = shares_ ? 1 : run.parallelism,
                            .share_key = shares_ ? "model" : "",
                            .retries = 50};
    transactions_.emplace(*this, settings, run, decided);
    return {.single_writer = shares_};
  }
  std::unique_ptr<SinkWriter> CreateWriter(int index, RowContext& context) override {
    return transactions_->CreateWriter(index, context);
  }
  void Commit(Epoch epoch, const Staged& /*staged*/) override { transactions_->Commit(epoch); }
  void Retire() override { transactions_->Retire(); }

  std::unique_ptr<Session> Connect(const MarkerKey& /*marker*/) const override {
    return std::make_unique<ModelSession>(fuse_, database_);
  }
  std::unique_ptr<BatchEncoder> CreateEncoder() const override { return std::make_unique<Encoder>(); }

 private:
  struct Encoder final : BatchEncoder {
    void Encode(const Batch& batch, EncodedRows& out, RowErrors& /*refused*/) override {
      for (size_t row = 0; row < batch.size(); ++row) {
        if (batch.columns().size() == 1) {
          out.bytes += std::to_string(batch.column(0).Get<int64_t>(row));
        } else {
          const DeadLetter letter = ReadDeadLetter(batch, row);
          out.bytes += fmt::format("{}:{}", letter.stage, letter.position);
        }
        out.EndRow(batch.origin(row));
      }
    }
  };

  class ModelSession final : public Session {
   public:
    ModelSession(Fuse& fuse, ModelDatabase& database) : fuse_(fuse), database_(database) {}

    std::optional<Epoch> Claim(const MarkerKey& marker) override {
      const std::unique_lock lock = Call();
      std::erase_if(database_.in_flight, [&](const ModelDatabase::Work& work) {
        const bool holds_lock = work.markers.contains(Key(marker));
        if (holds_lock && database_.random() % 2 == 0) database_.Apply(work);
        return holds_lock;
      });
      if (!database_.markers.contains(Key(marker))) return std::nullopt;
      return database_.markers[Key(marker)];
    }
    void SetMarker(const MarkerKey& marker, Epoch epoch) override {
      const std::unique_lock lock = Call();
      if (database_.overtake) {
        std::exchange(database_.overtake, nullptr)(Key(marker));
        throw PassingError("another process has ended the session");
      }
      database_.markers[Key(marker)] = epoch;
    }
    void RemoveMarker(const MarkerKey& marker) override {
      const std::unique_lock lock = Call();
      database_.markers.erase(Key(marker));
    }
    void Begin() override {
      const std::unique_lock lock = Call();
      if (!work_.markers.empty()) throw std::logic_error("a transaction is open already");
    }
    bool MoveMarker(const MarkerKey& marker, Epoch from, Epoch to) override {
      const std::unique_lock lock = Call();
      work_.markers[Key(marker)] = to;
      return database_.markers.at(Key(marker)) == from;
    }
    void Send(const TransactionalTarget& target, const EncodedRows& rows, RowErrors& refused) override {
      const std::unique_lock lock = Call();
      const std::string& table = static_cast<const ModelSink&>(target).table_;
      for (size_t row = 0; row < rows.size(); ++row) {
        const std::string value(rows.Text(row, row + 1));
        if (database_.refuses(value, ++database_.times_sent[{table, value}])) {
          refused.Add(row, "not this one");
        } else {
          work_.rows.emplace_back(table, value);
        }
      }
    }
    void Flush() override { const std::unique_lock lock = Call(); }
    void Commit() override {
      ModelDatabase::Work work = std::exchange(work_, {});
      try {
        const std::unique_lock lock = Call();
        if (!std::exchange(database_.lose_next_commit, false)) return database_.Apply(work);
      } catch (const RunError&) {
        const std::lock_guard lock(database_.mutex);
        database_.in_flight.push_back(std::move(work));
        throw;
      }
      throw PassingError("the commit is lost");
    }

   private:
    static std::string Key(const MarkerKey& marker) {
      return fmt::format("{} {} {}", marker.job_id, marker.sink_id, marker.writer);
    }

    std::unique_lock<std::mutex> Call() {
      fuse_.Step();
      std::unique_lock lock(database_.mutex);
      if (database_.lose_one_call_in > 0 && database_.random() % database_.lose_one_call_in == 0) {
        throw PassingError("the connection is lost");
      }
      return lock;
    }

    Fuse& fuse_;
    ModelDatabase& database_;
    ModelDatabase::Work work_;
  };

  Fuse& fuse_;
  ModelDatabase& database_;
  std::string table_;
  TablePtr input_;
  bool shares_;
  std::optional<Transactions> transactions_;
};

}  // namespace etl
