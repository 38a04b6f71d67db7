#include "connectors/jdbc/exactly_once.h"

#include <fmt/core.h>

#include <cassert>
#include <functional>
#include <utility>

#include "connectors/jdbc/delivery.h"
#include "connectors/jdbc/session_locks.h"
#include "engine/crash_point.h"

namespace etl::jdbc {
namespace {

/// Turns a DatabaseError into what Session promises.
template <class Call>
auto Escalating(const Call& call) {
  try {
    return call();
  } catch (const DatabaseError& error) {
    error.Escalate(error.what());
  }
}

class DatabaseEncoder final : public BatchEncoder {
 public:
  explicit DatabaseEncoder(const WritePath& path) : encoder_(path.CreateEncoder()) {}

  void Encode(const Batch& batch, EncodedRows& out, RowErrors& refused) override {
    encoder_->Bind(batch);
    for (size_t row = 0; row < batch.size(); ++row) {
      if (!encoder_->Append(row, out)) [[unlikely]] {
        refused.Add(row, encoder_->refusal());
      }
    }
  }

 private:
  const std::unique_ptr<RowEncoder> encoder_;
};

class DatabaseSession final : public Session {
 public:
  DatabaseSession(const Endpoint& endpoint, std::string_view job_id, std::shared_ptr<const Neighbours> neighbours)
      : dialect_(endpoint.dialect), neighbours_(std::move(neighbours)), connection_(jdbc::Connect(endpoint)) {
    JoinJob(*connection_, dialect_, job_id);
    if (dialect_ == Dialect::kPostgres) {
      // The spool goes once a commit is confirmed, so the server must not confirm what it may yet lose.
      connection_->Execute(
          "SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = "
          "'off'");
    }
  }

  std::optional<Epoch> Claim(const MarkerKey& marker) override {
    Escalating([&] { TakeOverMarker(*connection_, dialect_, marker); });
    std::optional<Epoch> epoch;
    Transact([&] { epoch = TableOf(marker).Lock(*connection_, marker); });
    return epoch;
  }

  void SetMarker(const MarkerKey& marker, Epoch epoch) override {
    Transact([&] {
      const MarkerTable& table = TableOf(marker);
      if (table.Lock(*connection_, marker)) {
        table.Update(*connection_, marker, epoch);
      } else {
        table.Insert(*connection_, marker, epoch);
      }
    });
  }

  void RemoveMarker(const MarkerKey& marker) override {
    Transact([&] { TableOf(marker).Delete(*connection_, marker); });
  }

  void Begin() override {
    assert(!in_transaction_);  // MySQL would commit it.
    Escalating([&] { connection_->Begin(); });
    in_transaction_ = true;
  }

  bool MoveMarker(const MarkerKey& marker, Epoch from, Epoch to) override {
    return Escalating([&] {
      const MarkerTable& table = TableOf(marker);
      if (table.Lock(*connection_, marker) != from) return false;
      table.Update(*connection_, marker, to);
      return true;
    });
  }

  void Send(const TransactionalTarget& target, const EncodedRows& rows, RowErrors& refused) override {
    const WritePath& path = static_cast<const DatabaseTarget&>(target).path();
    const RowSender sender{.connection = *connection_,
                           .changes = path.changes.get(),
                           .refuse = [&](size_t row, const DatabaseError& cause) { refused.Add(row, cause.what()); }};
    Escalating([&] {
      path.Prepare(*connection_);
      sender.SendAroundBadRows(rows, 0, rows.size());
    });
  }

  /// Send has waited for the answer, and no constraint is deferred.
  void Flush() override {}

  void Commit() override {
    Escalating([&] { connection_->Execute("COMMIT"); });
    in_transaction_ = false;
  }

  Connection& connection() { return *connection_; }
  bool in_transaction() const { return in_transaction_; }

 private:
  const MarkerTable& TableOf(const MarkerKey& marker) const { return neighbours_->MarkerTableOf(marker); }

  void Transact(const std::function<void()>& statements) {
    Begin();
    Escalating(statements);
    Commit();
  }

  const Dialect dialect_;
  const std::shared_ptr<const Neighbours> neighbours_;
  const std::unique_ptr<Connection> connection_;
  bool in_transaction_ = false;
};

/// Two things keep a former owner from committing. Its session is ended, which also frees the row locks of a process
/// that hangs; and an offset moves only for the owner that its row names.
class OffsetSession final : public SharedSession {
 public:
  OffsetSession(const DatabaseTarget& target, Endpoint endpoint, std::string owner, OffsetTable table)
      : target_(target), endpoint_(std::move(endpoint)), owner_(std::move(owner)), table_(std::move(table)) {}

  bool HasBegun(const Share& share) override {
    return Escalating([&] { return !table_.Read(session().connection(), share).empty(); });
  }

  Offsets Claim(const Share& share) override {
    share_ = share;
    Escalating([&] {
      Connection& connection = session().connection();
      const std::string group = table_.name().ToString() + " " + share.input + " " + share.group;
      for (const std::string& split : share.splits) TakeOverMarker(connection, endpoint_.dialect, {group, split});
      session().Begin();
      table_.Claim(connection, share, owner_);
      claimed_ = table_.Read(connection, share, owner_);
      session().Commit();
    });
    return claimed_;
  }

  void Send(const EncodedRows& rows, RowErrors& refused) override {
    if (!session().in_transaction()) session().Begin();
    session().Send(target_, rows, refused);
  }

  void Flush() override { session().Flush(); }

  void Commit(const Offsets& offsets) override {
    RefuseShiftedKeys();
    Offsets moved;
    Offsets added;
    for (const auto& entry : offsets) (claimed_.contains(entry.first) ? moved : added).insert(entry);
    if (!session().in_transaction()) session().Begin();
    Escalating([&] {
      if (!table_.Move(session().connection(), share_, owner_, moved)) {
        throw ShareLost("another process has claimed a partition of this one's");
      }
      table_.Insert(session().connection(), share_, owner_, added);
    });
    Pass(CrashPoint::kCommitDue);
    session().Commit();
    claimed_.merge(added);
  }

 private:
  /// The partition's next owner would not know the newcomer from the row that it has replaced, and delete it.
  void RefuseShiftedKeys() const {
    const auto& changes = target_.path().changes;
    if (!changes || !changes->newcomers().AreNeeded()) return;
    throw RunError(fmt::format(
        "an update has moved a row onto a key that another row still had. With share_partitions, a rebalance could "
        "lose such a row, so the rows since the last checkpoint are not committed; go on in one process, from the "
        "offsets in the table {}",
        table_.name().ToString()));
  }

  DatabaseSession& session() {
    if (!session_) session_ = std::make_unique<DatabaseSession>(endpoint_, owner_, /*neighbours=*/nullptr);
    return *session_;
  }

  const DatabaseTarget& target_;
  const Endpoint endpoint_;
  const std::string owner_;
  const OffsetTable table_;
  std::unique_ptr<DatabaseSession> session_;
  Share share_;
  Offsets claimed_;  // The partitions that have a row.
};

}  // namespace

DatabaseTarget::DatabaseTarget(Endpoint endpoint, WritePath path, std::shared_ptr<const Neighbours> neighbours)
    : endpoint_(std::move(endpoint)), path_(std::move(path)), neighbours_(std::move(neighbours)) {}

std::unique_ptr<Session> DatabaseTarget::Connect(const MarkerKey& marker) const {
  return Escalating([&] { return std::make_unique<DatabaseSession>(endpoint_, marker.job_id, neighbours_); });
}

std::unique_ptr<SharedSession> DatabaseTarget::ShareAs(std::string owner, OffsetTable table) const {
  return std::make_unique<OffsetSession>(*this, endpoint_, std::move(owner), std::move(table));
}

std::unique_ptr<BatchEncoder> DatabaseTarget::CreateEncoder() const { return std::make_unique<DatabaseEncoder>(path_); }

}  // namespace etl::jdbc
