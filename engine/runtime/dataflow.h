#pragma once

#include <cstddef>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/chain.h"
#include "engine/runtime/run_state.h"
#include "engine/runtime/sender_times.h"

namespace etl {

/// The threads of a run and the queues between them.
class Dataflow {
 public:
  /// Creates the readers, transforms and writers of a run whose sources are started, whose sinks are open and whose
  /// state is restored. `routings` goes by step. All threads together queue at most `queue_bytes`.
  Dataflow(RunState& run, std::map<size_t, Routing> routings, size_t queue_bytes);

  /// Joins the threads, so the job must have passed its last barrier or failed.
  ~Dataflow();

  void Start();
  /// Makes each lane look for a barrier, or for the job's failure.
  void WakeLanes();

  size_t lanes() const { return readers_.size(); }
  /// The lanes, and the workers of operators.
  size_t heads() const { return budgets_.size(); }
  size_t workers() const { return workers_.size(); }
  /// The steps that keep an epoch from closing, for a message.
  std::string DescribeHoldUp(Epoch epoch) const;

 private:
  /// How the chains that reach a sink or an operator are joined to it.
  struct Junction {
    size_t senders = 0;
    size_t connected = 0;
    std::vector<Inbox*> inboxes;                     // Empty if each chain has a writer of its own.
    std::vector<SenderTimes::Sender> keyed_senders;  // Of an operator: those that are connected.
  };
  /// A chain that is being made.
  struct Draft {
    size_t head;
    int index;    // Among the head's threads.
    size_t team;  // As in SenderTimes.
    QueueBudget& budget;
    std::vector<Chain::Stage> stages;
  };

  bool IsHead(const PlanStep& step) const;
  void CountSenders(size_t head);
  void AddInboxes(Junction& junction, int count);
  void AddSinkWorkers(size_t sink, Junction& junction);
  void AddHead(size_t head, int index, QueueBudget& budget);
  void AddLane(Draft draft);
  Account& OpenAccount(size_t step);
  void AddStagesAfter(size_t step, Draft& draft);
  void ConnectSink(size_t sink, Draft& draft);
  void ConnectOperator(size_t step, size_t feed, Draft& draft);

  RunState& run_;
  const Plan& plan_;
  std::map<size_t, Routing> routings_;
  Epoch first_epoch_;
  std::map<size_t, Junction> junctions_;
  std::map<size_t, int> step_threads_;
  // In the order of their dependencies: an inbox holds leases on budgets, and workers use them all.
  std::deque<Account> accounts_;
  std::deque<QueueBudget> budgets_;
  std::deque<Inbox> inboxes_;
  std::vector<std::unique_ptr<SourceReader>> readers_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::future<void>> threads_;
};

}  // namespace etl
