#include "engine/runtime/dataflow.h"

#include <algorithm>
#include <utility>

namespace etl {

Dataflow::Dataflow(const Plan& plan, std::deque<StepLedger>& ledgers, std::map<size_t, Routing> routings,
                   Control& control, Epoch first_epoch, size_t queue_bytes)
    : plan_(plan), ledgers_(ledgers), routings_(std::move(routings)), control_(control) {
  std::vector<std::pair<size_t, int>> lanes;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    if (!plan.steps[step].source) continue;
    const int parallelism = plan.steps[step].parallelism;
    for (int index = 0; index < parallelism; ++index) lanes.emplace_back(step, index);
    for (const size_t sink : SinksReachedFrom(plan, step)) sink_inputs_[sink].senders += parallelism;
  }
  for (auto& [sink, input] : sink_inputs_) AddSinkWorkers(sink, input);
  for (const auto& [source, index] : lanes) {
    AddLane(source, index, budgets_.emplace_back(queue_bytes / lanes.size()), first_epoch);
  }
}

Dataflow::~Dataflow() = default;

void Dataflow::AddSinkWorkers(size_t sink, SinkInput& input) {
  const PlanStep& step = plan_.steps[sink];
  const Routing& routing = routings_.at(sink);
  const int writers = routing.single_writer ? 1 : step.parallelism;
  if (std::cmp_equal(writers, input.senders) && (writers == 1 || !routing.hash_keys)) return;
  for (int index = 0; index < writers; ++index) {
    Inbox& inbox = inboxes_.emplace_back(input.senders);
    input.inboxes.push_back(&inbox);
    workers_.push_back(std::make_unique<SinkWorker>(
        control_, step, inbox, WriterDriver(sink, step.sink->CreateWriter(index, ledgers_[sink]))));
  }
}

void Dataflow::AddLane(size_t source, int index, QueueBudget& budget, Epoch first_epoch) {
  std::vector<Lane::Stage> stages(plan_.steps.size());
  stages[source].ledger = &ledgers_[source];
  AddStagesAfter(source, budget, stages);
  readers_.push_back(plan_.steps[source].source->CreateReader(index, ledgers_[source]));
  workers_.push_back(std::make_unique<Lane>(control_, source, *readers_.back(), std::move(stages), first_epoch));
}

void Dataflow::AddStagesAfter(size_t step, QueueBudget& budget, std::vector<Lane::Stage>& stages) {
  for (const size_t consumer : plan_.steps[step].consumers) {
    Lane::Stage& stage = stages[consumer];
    if (stage.ledger != nullptr) continue;  // Another branch has reached it.
    stage.ledger = &ledgers_[consumer];
    const PlanStep& next = plan_.steps[consumer];
    if (next.transform) {
      stage.transform = next.transform->Bind(next.input);
      AddStagesAfter(consumer, budget, stages);
      continue;
    }
    SinkInput& input = sink_inputs_.at(consumer);
    const size_t index = input.connected++;
    if (input.inboxes.empty()) {
      stage.writer.emplace(consumer, next.sink->CreateWriter(static_cast<int>(index), ledgers_[consumer]));
    } else {
      stage.sender.emplace(index, input.senders, routings_.at(consumer), input.inboxes, budget);
    }
  }
}

void Dataflow::Start() {
  for (const std::unique_ptr<Worker>& worker : workers_) {
    threads_.push_back(std::async(std::launch::async, [this, &worker] {
      try {
        worker->Run();
      } catch (...) {
        control_.Fail(std::current_exception());
      }
      worker->CloseWriters();
    }));
  }
}

void Dataflow::WakeLanes() {
  for (const std::unique_ptr<SourceReader>& reader : readers_) reader->Wake();
}

bool Dataflow::WaitForThreads(Deadline deadline) const {
  return std::ranges::all_of(threads_, [&](const std::future<void>& thread) {
    return thread.wait_until(deadline) == std::future_status::ready;
  });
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
