#include "connectors/jdbc/writer.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/run_error.h"

namespace etl::jdbc {
namespace {

using std::chrono_literals::operator""ms;

/// Passes calls on to the job's context until it is revoked. From then on the job seems to have failed.
class RevocableContext final : public StepContext {
 public:
  explicit RevocableContext(StepContext& context) : context_(&context) {}

  void Revoke() {
    const std::scoped_lock lock(mutex_);
    context_ = nullptr;
  }

  void Reject(const Origin& origin, std::string_view cause) override {
    const std::scoped_lock lock(mutex_);
    if (context_) context_->Reject(origin, cause);
  }
  void CountFiltered(int64_t records) override {
    const std::scoped_lock lock(mutex_);
    if (context_) context_->CountFiltered(records);
  }
  void Fail(std::exception_ptr failure) override {
    const std::scoped_lock lock(mutex_);
    if (context_) context_->Fail(std::move(failure));
  }
  bool Pause(Clock::duration duration) override {
    const std::scoped_lock lock(mutex_);
    return context_ && context_->Pause(duration);
  }

 private:
  std::mutex mutex_;
  StepContext* context_;
};

/// Delivers one batch at a time on its own thread.
///
/// A call into a client library cannot be interrupted. If the database is silent when the job fails, the thread is
/// left behind; it therefore shares the ownership of all that it touches.
class BackgroundCourier {
 public:
  BackgroundCourier(Destination destination, StepContext& context)
      : context_(context), shared_(std::make_shared<Shared>(context)), thread_(Run, shared_, std::move(destination)) {}

  ~BackgroundCourier() {
    shared_->context.Revoke();
    std::unique_lock lock(shared_->mutex);
    shared_->closing = true;
    shared_->changed.notify_all();
    const bool ended = shared_->changed.wait_for(lock, 1000ms, [&] { return shared_->ended; });
    lock.unlock();
    ended ? thread_.join() : thread_.detach();
  }

  bool busy() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->busy;
  }

  /// Throws if the batch on its way failed, or if the job did.
  void WaitUntilDelivered() {
    std::unique_lock lock(shared_->mutex);
    while (!shared_->changed.wait_for(lock, 100ms, [&] { return !shared_->busy; })) {
      if (!context_.Pause({})) throw RunError("stopped waiting for the database, since the job has failed");
    }
    if (shared_->failure) std::rethrow_exception(shared_->failure);
  }

  /// Takes the rows once the batch before is delivered, and leaves that one's memory in their place.
  void Send(EncodedRows& rows) {
    WaitUntilDelivered();
    const std::scoped_lock lock(shared_->mutex);
    std::swap(shared_->rows, rows);
    rows.Clear();
    shared_->busy = true;
    shared_->changed.notify_all();
  }

 private:
  struct Shared {
    explicit Shared(StepContext& job) : context(job) {}

    RevocableContext context;
    EncodedRows rows;  // The thread's, while it is busy.
    std::mutex mutex;  // Guards all below.
    std::condition_variable changed;
    bool busy = false;
    bool closing = false;
    bool ended = false;
    std::exception_ptr failure;
  };

  static void Run(const std::shared_ptr<Shared>& shared, Destination destination) {
    std::exception_ptr failure;
    try {
      Courier courier(std::move(destination), shared->context);
      while (NextBatch(*shared)) {
        courier.Deliver(shared->rows);
        const std::scoped_lock lock(shared->mutex);
        shared->busy = false;
        shared->changed.notify_all();
      }
    } catch (...) {
      failure = std::current_exception();
      shared->context.Fail(failure);
    }
    const std::scoped_lock lock(shared->mutex);
    shared->failure = std::move(failure);
    shared->busy = false;
    shared->ended = true;
    shared->changed.notify_all();
  }

  static bool NextBatch(Shared& shared) {
    std::unique_lock lock(shared.mutex);
    shared.changed.wait(lock, [&] { return shared.busy || shared.closing; });
    return !shared.closing;
  }

  StepContext& context_;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

class BatchWriter final : public SinkWriter {
 public:
  BatchWriter(RowEncoder encoder, BatchLimits limits, Destination destination, StepContext& context)
      : encoder_(std::move(encoder)), limits_(limits), context_(context), courier_(std::move(destination), context) {}

  void Write(const Batch& batch) override {
    encoder_.Bind(batch);
    for (size_t row = 0; row < batch.size(); ++row) {
      if (batch.kind(row) == RowKind::kDelete || batch.kind(row) == RowKind::kUpdateBefore) [[unlikely]] {
        throw RunError(batch.origin(row).Describe() + ": Jdbc cannot delete rows");
      }
      if (rows_.size() == 0) BeginBatch();
      if (!encoder_.Append(row, rows_)) [[unlikely]] {
        context_.Reject(batch.origin(row), encoder_.refusal());
      } else if (rows_.size() >= limits_.rows || rows_.MemoryUsed() >= limits_.bytes) {
        courier_.Send(rows_);
      }
    }
    if (encoder_.nanos_cut_from() && !std::exchange(warned_of_nanos_, true)) {
      LogWarning("column {} has nanoseconds, which are cut off, since the database keeps at most microseconds",
                 Excerpt(encoder_.nanos_cut_from()->field.name));
    }
  }

  Deadline Tick() override {
    if (rows_.size() == 0) return kNever;
    const Deadline now = Clock::now();
    if (now < due_) return due_;
    if (courier_.busy()) return now + 20ms;  // The batch may as well go on growing.
    courier_.Send(rows_);
    return kNever;
  }

  Staged Prepare(Epoch /*epoch*/) override {
    if (rows_.size() > 0) courier_.Send(rows_);
    courier_.WaitUntilDelivered();
    return {};
  }

 private:
  void BeginBatch() {
    due_ = limits_.wait.count() > 0 ? Clock::now() + limits_.wait : kNever;
    // Growing would copy the bytes and double the room. Pages that are never written cost nothing.
    const size_t room = limits_.bytes + limits_.bytes / 8;
    if (rows_.bytes.capacity() > room) rows_.bytes.shrink_to_fit();  // After a huge row.
    rows_.bytes.reserve(room);
  }

  RowEncoder encoder_;
  const BatchLimits limits_;
  StepContext& context_;
  EncodedRows rows_;
  Deadline due_ = kNever;
  bool warned_of_nanos_ = false;
  BackgroundCourier courier_;
};

}  // namespace

std::unique_ptr<SinkWriter> CreateBatchWriter(RowEncoder encoder, BatchLimits limits, Destination destination,
                                              StepContext& context) {
  return std::make_unique<BatchWriter>(std::move(encoder), limits, std::move(destination), context);
}

}  // namespace etl::jdbc
