#include "engine/runtime/dataflow.h"

#include <algorithm>
#include <utility>

#include "engine/plan/reach.h"
#include "engine/run_error.h"
#include "engine/runtime/lane.h"
#include "engine/runtime/operator_host.h"

namespace etl {
namespace {

std::vector<size_t> SourcesOf(const Plan& plan, size_t step) {
  std::vector<size_t> sources;
  for (size_t source = 0; source < step; ++source) {
    if (plan.steps[source].source && ReachedFrom(plan.steps, source)[step]) sources.push_back(source);
  }
  return sources;
}

/// What the operator at `step` must know of one that sends to it, or of a lane.
SenderTimes::Sender DescribeSender(RunState& run, size_t head, size_t step) {
  const PlanStep& from = run.plan.steps[head];
  SenderTimes::Sender sender;
  if (from.keyed) {
    sender.sources = SourcesOf(run.plan, head);
    sender.always_holds = sender.sources == SourcesOf(run.plan, step);
  } else if (from.watermark) {
    if (!from.watermark->idle_timeout_ms) sender.steady_source = head;
    for (const auto& [split, time] : run.manifest.event_times[from.name]) {
      sender.reached_before = std::max(sender.reached_before, time - from.watermark->delay_ms);
    }
  }
  return sender;
}

bool NeedsRoom(const RunState& run, size_t step) {
  if (!run.plan.unlearnt.empty()) return std::ranges::count(run.plan.unlearnt, step) > 0;
  const auto saved = run.manifest.learning.find(run.plan.steps[step].name);
  return run.plan.steps[step].lesson || (saved != run.manifest.learning.end() && !saved->second.waiting.empty());
}

}  // namespace

Dataflow::Dataflow(RunState& run, std::map<size_t, Routing> routings, size_t queue_bytes)
    : run_(run), plan_(run.plan), routings_(std::move(routings)), first_epoch_(run.manifest.epoch + 1) {
  std::vector<std::pair<size_t, int>> heads;
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    if (!IsHead(plan_.steps[step])) continue;
    for (int index = 0; index < plan_.steps[step].parallelism; ++index) heads.emplace_back(step, index);
    CountSenders(step);
  }
  for (auto& [step, junction] : junctions_) {
    plan_.steps[step].sink ? AddSinkWorkers(step, junction) : AddInboxes(junction, plan_.steps[step].parallelism);
  }
  // In the plan's order, so an operator's senders are all connected before its workers are made.
  for (const auto& [head, index] : heads) AddHead(head, index, budgets_.emplace_back(queue_bytes / heads.size()));
  for (const auto& [step, threads] : step_threads_) run.monitor->SetThreads(step, threads);
}

Dataflow::~Dataflow() = default;

/// A replay runs no operator, and takes no letter whose row could reach one.
bool Dataflow::IsHead(const PlanStep& step) const {
  return step.keyed ? !plan_.replays : step.source && !step.only_looked_up;
}

/// Each thread of the head sends once to each sink that its chain reaches, and once to each such port.
void Dataflow::CountSenders(size_t head) {
  const int threads = plan_.steps[head].parallelism;
  std::vector<bool> in_chain(plan_.steps.size());
  in_chain[head] = true;
  for (size_t step = head; step < plan_.steps.size(); ++step) {
    if (!in_chain[step]) continue;
    if (plan_.steps[step].sink) junctions_[step].senders += threads;
    for (const size_t consumer : plan_.steps[step].consumers) {
      if (!plan_.steps[consumer].keyed) in_chain[consumer] = true;
      if (IsHead(plan_.steps[consumer])) junctions_[consumer].senders += threads;
    }
  }
}

void Dataflow::AddInboxes(Junction& junction, int count) {
  for (int index = 0; index < count; ++index) junction.inboxes.push_back(&inboxes_.emplace_back(junction.senders));
}

void Dataflow::AddSinkWorkers(size_t sink, Junction& junction) {
  const PlanStep& step = plan_.steps[sink];
  const Routing& routing = routings_.at(sink);
  const int writers = routing.single_writer ? 1 : step.parallelism;
  if (std::cmp_equal(writers, junction.senders) && (writers == 1 || !routing.hash_keys)) return;
  step_threads_[sink] = writers;
  run_.monitor->SetQueued(sink);
  AddInboxes(junction, writers);
  for (int index = 0; index < writers; ++index) {
    Account& account = OpenAccount(sink);
    workers_.push_back(std::make_unique<SinkWorker>(run_.control, account, *junction.inboxes[index],
                                                    WriterDriver(sink, step.sink->CreateWriter(index, account))));
  }
}

void Dataflow::AddHead(size_t head, int index, QueueBudget& budget) {
  const size_t team = budgets_.size() - (plan_.steps[head].keyed ? index : 0);
  Draft draft{head, index, team, budget, std::vector<Chain::Stage>(plan_.steps.size())};
  draft.stages[head].account = &OpenAccount(head);
  AddStagesAfter(head, draft);
  for (size_t step = 0; step < draft.stages.size(); ++step) {
    if (draft.stages[step].account != nullptr && !draft.stages[step].is_remote()) ++step_threads_[step];
  }
  if (plan_.steps[head].source) return AddLane(std::move(draft));
  if (!run_.state) throw RunError("an operator cannot run without its state. This is a fault in etl-engine");
  const Junction& junction = junctions_.at(head);
  run_.monitor->SetQueued(head);
  workers_.push_back(std::make_unique<OperatorHost>(
      run_, *run_.state, OperatorHost::Input{head, index, *junction.inboxes[index], junction.keyed_senders},
      std::move(draft.stages)));
}

void Dataflow::AddLane(Draft draft) {
  const int index = draft.index;
  const PlanStep& step = plan_.steps[draft.head];
  readers_.push_back(step.source->CreateReader(index, *draft.stages[draft.head].account));
  Lane::Input input{draft.head, index, *readers_.back(), ReadPacer(plan_.env)};
  if (step.watermark) input.tracker = MakeWatermarkTracker(step, run_.manifest.event_times[step.name]);
  if (step.timed_step) draft.stages[*step.timed_step].tracker = input.tracker.get();
  workers_.push_back(std::make_unique<Lane>(run_.control, std::move(input), std::move(draft.stages), first_epoch_));
}

Account& Dataflow::OpenAccount(size_t step) { return accounts_.emplace_back(run_.ledgers[step], first_epoch_); }

void Dataflow::AddStagesAfter(size_t step, Draft& draft) {
  for (const size_t consumer : plan_.steps[step].consumers) {
    Chain::Stage& stage = draft.stages[consumer];
    const PlanStep& next = plan_.steps[consumer];
    const bool is_new = stage.account == nullptr;  // Otherwise another branch has reached it.
    if (is_new) stage.account = &OpenAccount(consumer);
    if (IsHead(next)) ConnectOperator(consumer, step, draft);
    if (is_new && next.sink) ConnectSink(consumer, draft);
    if (is_new && next.transform) {
      stage.transform = next.transform->Bind(next.input);
      if (NeedsRoom(run_, consumer)) {
        stage.room =
            std::make_unique<WaitingRoom>(plan_, consumer, plan_.steps[draft.head], draft.index, run_.manifest);
      }
      AddStagesAfter(consumer, draft);
    }
  }
}

void Dataflow::ConnectSink(size_t sink, Draft& draft) {
  Chain::Stage& stage = draft.stages[sink];
  Junction& junction = junctions_.at(sink);
  const size_t index = junction.connected++;
  if (junction.inboxes.empty()) {
    stage.writer.emplace(sink, plan_.steps[sink].sink->CreateWriter(static_cast<int>(index), *stage.account));
    return;
  }
  // A lane gives up the order of its rows if writers would else have no work. An operator's order has a meaning.
  const bool takes_turns = plan_.steps[draft.head].source && junction.senders < junction.inboxes.size();
  stage.sender.emplace(index, takes_turns, routings_.at(sink), junction.inboxes, draft.budget);
}

void Dataflow::ConnectOperator(size_t step, size_t feed, Draft& draft) {
  const PlanStep& keyed = plan_.steps[step];
  Junction& junction = junctions_.at(step);
  const auto port = static_cast<size_t>(std::ranges::find(keyed.ports, feed) - keyed.ports.begin());
  SenderTimes::Sender& sender = junction.keyed_senders.emplace_back(DescribeSender(run_, draft.head, step));
  sender.port = port;
  sender.team = draft.team;
  draft.stages[step].ports.emplace_back(keyed, plan_.env, port, junction.connected++, junction.inboxes, draft.budget);
}

void Dataflow::Start() {
  for (const std::unique_ptr<Worker>& worker : workers_) worker->BeforeStart();
  for (const std::unique_ptr<Worker>& worker : workers_) {
    threads_.push_back(std::async(std::launch::async, [this, &worker] {
      try {
        worker->Run();
      } catch (...) {
        run_.control.Fail(std::current_exception());
      }
      Timer::SwitchTo(nullptr);
      worker->CloseWriters();
    }));
  }
}

void Dataflow::WakeLanes() {
  for (const std::unique_ptr<SourceReader>& reader : readers_) reader->Wake();
}

std::string Dataflow::DescribeHoldUp(Epoch epoch) const {
  std::string labels;
  for (const PlanStep& step : plan_.steps) {
    if (std::ranges::any_of(workers_, [&](const auto& worker) { return worker->HeldUpBy(epoch) == &step; })) {
      labels += (labels.empty() ? "" : " and ") + step.label;
    }
  }
  return labels;
}

}  // namespace etl
