#include "engine/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <set>
#include <utility>

#include "config/option_check.h"
#include "engine/checkpoint/store.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"
#include "engine/output/rules.h"
#include "engine/plan/columnless_sink.h"
#include "engine/plan/dead_letter_rules.h"
#include "engine/plan/find_plugin.h"
#include "engine/plan/reach.h"
#include "engine/plan/reference_rules.h"
#include "engine/plan/rest_of_job.h"
#include "engine/plan/table_flow.h"
#include "engine/plan/time_field.h"
#include "engine/run_error.h"
#include "engine/runtime/dead_letter_table.h"

namespace etl {
namespace {

/// Such a source may ask the server there for its columns.
bool NamesUrl(const Node& options) {
  const auto is_url = [](const Node::Member& member) {
    return member.key != "fields" && (member.key.ends_with("url") || NamesUrl(member.value));
  };
  return std::ranges::any_of(options.members(), is_url) || std::ranges::any_of(options.items(), NamesUrl);
}

/// The most that any sink after the block asks for.
OutputMode StrongestModeAfter(const JobSpec& job, size_t block) {
  std::vector<bool> reached(job.steps.size());
  reached[block] = true;
  OutputMode mode = OutputMode::kChanges;
  for (size_t index = block + 1; index < job.steps.size(); ++index) {
    reached[index] = std::ranges::any_of(job.steps[index].inputs, [&](size_t input) -> bool { return reached[input]; });
    if (reached[index]) mode = std::max(mode, job.steps[index].output_mode);
  }
  return mode;
}

/// Gathers the mistakes of a block in each of its tables. What is wrong for many is told of the first.
class TableMistakes {
 public:
  /// `table` is empty if the block has only one.
  void Try(const std::string& table, const std::function<void()>& work) {
    try {
      work();
    } catch (const JobError& error) {
      if (table.empty()) throw;
      for (const auto& [where, message] : error.mistakes()) {
        if (!reported_.insert(MessageAt(where, message)).second) continue;
        mistakes_.Add(where, fmt::format("{} (for the table {})", message, Excerpt(table)));
      }
    }
  }

  void ThrowIfAny() { mistakes_.ThrowIfAny(); }

 private:
  Mistakes mistakes_;
  std::set<std::string> reported_;
};

class Planner {
 public:
  Planner(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
          bool wrong_elsewhere, Recall recall = nullptr, Lessons lessons = {})
      : job_(job),
        registry_(registry),
        functions_(functions),
        warnings_(warnings),
        wrong_elsewhere_(wrong_elsewhere),
        recall_(std::move(recall)),
        lessons_(std::move(lessons)),
        plan_{job.name, job.env, {}} {}

  Plan Make() && {
    if (job_.env.checkpoint_path && job_.env.checkpoint_path->empty()) {
      mistakes_.Add({std::make_shared<const std::string>(job_.file)},
                    "checkpoint.path is empty; name a folder, or leave the option out");
    }
    for (const StepSpec& block : job_.steps) DocOf(block);  // Before any source connects to learn its columns.
    for (const StepSpec& block : job_.steps) AddBlock(block);
    if (const auto& letters = job_.dead_letters; letters && DocOf(*letters)) {
      mistakes_.Try([&] { letters->broken ? CheckAlone(*letters) : AddDeadLetters(*letters); });
    }
    mistakes_.ThrowIfAny();
    if (wrong_elsewhere_) return {};
    if (failure_) std::rethrow_exception(failure_);
    for (const size_t step : looked_up_) {
      plan_.steps[step].only_looked_up = plan_.steps[step].source && plan_.steps[step].consumers.empty();
    }
    CheckReferenceRules(plan_);
    ProjectSources();
    CheckDeadLetterRules(job_, plan_, warnings_);
    return std::move(plan_);
  }

 private:
  /// Null, with the mistake noted, if there is no such plugin.
  const OptionsDoc* DocOf(const StepSpec& block) {
    if (block.broken && block.plugin.empty()) return nullptr;
    const OptionsDoc* doc = nullptr;
    mistakes_.Try([&] {
      if (block.kind == StepKind::kSource) doc = &FindPlugin(registry_.sources, registry_, block).doc;
      if (block.kind == StepKind::kTransform) doc = &FindPlugin(registry_.transforms, registry_, block).doc;
      if (block.kind == StepKind::kSink) doc = &FindPlugin(registry_.sinks, registry_, block).doc;
    });
    return doc;
  }

  void AddBlock(const StepSpec& block) {
    const size_t index = outputs_.size();
    outputs_.emplace_back();
    planned_.push_back(false);
    if (!DocOf(block)) return;
    const bool is_source = block.kind == StepKind::kSource;
    const bool is_doomed = wrong_elsewhere_ || failure_ || !mistakes_.empty();
    const bool has_inputs = std::ranges::all_of(block.inputs, [&](size_t input) { return planned_[input]; });
    if (block.broken || !has_inputs || (is_source && is_doomed && NamesUrl(block.options))) {
      mistakes_.Try([&] { CheckAlone(block); });
    } else {
      try {
        const size_t unlearnt = plan_.unlearnt.size();
        planned_[index] =
            mistakes_.Try([&] { outputs_[index] = AddSteps(block); }) && plan_.unlearnt.size() == unlearnt;
      } catch (const RunError&) {  // A server is away. The job's own mistakes come first.
        if (!failure_) failure_ = std::current_exception();
      }
    }
    if (is_source && !planned_[index]) CheckSchema(block);
  }

  std::vector<TableFlow> AddSteps(const StepSpec& block) {
    if (block.kind == StepKind::kSource) return AddSource(block);
    const std::unique_ptr<Composite> composite = Compose(block);
    return composite ? AddComposite(*composite, block) : AddForEachTable(block);
  }

  /// Null unless the block is a composite.
  std::unique_ptr<Composite> Compose(const StepSpec& block) {
    if (block.kind != StepKind::kTransform) return nullptr;
    const Plugin<Transform>& plugin = FindPlugin(registry_.transforms, registry_, block);
    if (!plugin.compose) return nullptr;
    std::vector<TablePtr> tables;
    for (const size_t input : block.inputs) {
      for (const TableFlow& flow : outputs_[input]) tables.push_back(flow.table);
    }
    return plugin.compose(
        {.job = job_, .step = block, .functions = functions_, .warnings = warnings_, .all_inputs = tables});
  }

  /// Checks what needs no input and no server.
  void CheckAlone(const StepSpec& block) {
    if (block.kind != StepKind::kTransform) return CheckOptions(*DocOf(block), block.options, warnings_);
    if (Compose(block)) return;
    FindPlugin(registry_.transforms, registry_, block).create({job_, block, nullptr, functions_, warnings_});
  }

  /// A source reads its schema only once all of its options are sound.
  void CheckSchema(const StepSpec& block) {
    const Node* schema = block.options.Find("schema");
    if (!schema || (!schema->Find("fields") && !schema->Find("columns"))) return;
    Warnings unheard;
    mistakes_.Try([&] { ReadSchema(*schema, "", unheard); });
  }

  std::vector<TableFlow> AddSource(const StepSpec& block) {
    PlanStep step;
    std::optional<JobSpec> as_batch;
    if (block.is_reference) as_batch.emplace(job_).env.mode = JobMode::kBatch;
    PluginContext context{as_batch ? *as_batch : job_, as_batch ? as_batch->steps[IndexOf(block)] : block, nullptr,
                          functions_, warnings_};
    if (recall_ && !block.is_reference)
      context.recall = [&] { return recall_(StableName(step.plugin, block, /*table=*/"")); };
    step.source = Create(registry_.sources, context, step);
    const std::vector<TablePtr> tables = step.source->tables();
    std::vector<TableFlow> flows;
    for (const TablePtr& table : tables) {
      if (std::ranges::any_of(flows, [&](const TableFlow& flow) { return flow.table->id == table->id; })) {
        throw JobError(block.where, fmt::format("{} has two tables with the id {}; give each its own", step.plugin,
                                                Excerpt(table->id)));
      }
      flows.push_back({.step = plan_.steps.size(),
                       .table = block.watermark ? WithEventTime(*table, *block.watermark) : table,
                       .changes = step.source->YieldsChanges(flows.size()),
                       .as_read = table.get()});
      if (tables.size() > 1) step.consumers_by_table[table.get()] = {};
    }
    step.yields_changes = std::ranges::any_of(flows, &TableFlow::changes);
    if (job_.env.mode == JobMode::kStreaming) step.watermark = block.watermark;
    Append(std::move(step), block, /*table=*/"", /*feeds=*/{});
    return flows;
  }

  std::vector<TableFlow> AddForEachTable(const StepSpec& block) {
    const std::vector<TableInput> inputs = GatherInputs(job_, block, outputs_);
    std::vector<TablePtr> tables;
    tables.reserve(inputs.size());
    for (const TableInput& input : inputs) tables.push_back(input.table);

    std::vector<TableFlow> flows;
    TableMistakes of_tables;
    for (const TableInput& input : inputs) {
      PluginContext context{job_,          block, input.table, functions_, warnings_, /*dead_letters=*/false,
                            input.changes, tables};
      const std::string table = inputs.size() > 1 ? input.table->id : "";
      const auto lesson = lessons_.find(StableName(DocOf(block)->name, block, table));
      if (lesson != lessons_.end()) context.lesson = lesson->second;
      of_tables.Try(table, [&] {
        if (block.kind == StepKind::kSink) return AddSink(block, table, input, tables);
        PlanStep step{.input = input.table};
        step.transform = Create(registry_.transforms, context, step);
        if (step.transform->CreateLearner(input.table)) {
          if (context.lesson.empty()) {
            plan_.unlearnt.push_back(plan_.steps.size());
          } else {
            step.lesson = context.lesson;
          }
        }
        PlanStep side{.plugin = step.plugin, .input = input.table, .transform = step.transform->SideOutput()};
        step.shares_rows = side.shares_rows = side.transform != nullptr;
        AddTransform(std::move(step), block, table, input, flows);
        if (block.watermark) TimeByTransform(block, inputs.size(), flows);
        if (side.transform) AddTransform(std::move(side), block, table, input, flows);
      });
    }
    of_tables.ThrowIfAny();
    return flows;
  }

  /// The source's lanes follow the time, since only they know the splits. So all of their rows must come this way.
  void TimeByTransform(const StepSpec& block, size_t tables, std::vector<TableFlow>& flows) {
    const StepSpec* first = &block;
    while (first->inputs.size() == 1) first = &job_.steps[first->inputs.front()];
    const auto source = std::ranges::find(plan_.steps, IndexOf(*first), &PlanStep::block);
    const auto is_state_before = [&](const PlanStep& step) {
      return step.keyed && ReachedFrom(plan_.steps, &step - plan_.steps.data()).back();
    };
    if (!source->source || tables > 1 || flows.empty() || plan_.steps.back().shares_rows || first->watermark ||
        source->timed_step || std::ranges::any_of(plan_.steps, is_state_before)) {
      RefuseWatermark(block);
    }
    flows.back().table = WithEventTime(*flows.back().table, *block.watermark);
    source->timed_step = flows.back().step;
    if (job_.env.mode == JobMode::kStreaming) source->watermark = block.watermark;
  }

  [[noreturn]] static void RefuseWatermark(const StepSpec& block) {
    throw JobError(block.watermark->where,
                   "a transform takes a watermark only if it reads one table of a source that has none, with no union "
                   "and no query with state on the way; TableMerge makes one table of many");
  }

  /// `tables` are those of the whole block.
  void AddSink(const StepSpec& block, const std::string& table, const TableInput& input,
               std::span<const TablePtr> tables) {
    const output::Rules rules(job_, block, plan_, input);
    const StepSpec told = rules.BlockOfSink();
    PlanStep step{.continues_block = input.table != tables.front(), .input = input.table};
    const auto create = [&] {
      step.sink = Create(
          registry_.sinks,
          {job_, told, input.table, functions_, warnings_, /*dead_letters=*/false, rules.gives_changes(), tables},
          step);
    };
    if (!input.table->columns.empty()) {
      create();
    } else if (!Mistakes().Try(create) || !step.sink->takes_new_columns() || !step.sink->altered_table().empty()) {
      CheckAlone(block);
      step.sink = std::make_unique<ColumnlessSink>();
    }
    std::vector<TableFlow> feeds = input.feeds;
    for (Part& part : rules.PartsBefore(*step.sink)) {
      feeds = {AddPart(std::move(part), block, table, std::move(feeds))};
    }
    Append(std::move(step), block, table, feeds);
  }

  std::vector<TableFlow> AddComposite(const Composite& composite, const StepSpec& block) {
    if (block.watermark) RefuseWatermark(block);
    if (block.inputs.size() > 1) return {AddExpansion(composite, block, /*table=*/"", OneTableOfEachInput(block))};
    const std::vector<TableInput> inputs = GatherInputs(job_, block, outputs_);
    std::vector<TableFlow> flows;
    TableMistakes of_tables;
    for (const TableInput& input : inputs) {
      const std::string table = inputs.size() > 1 ? input.table->id : "";
      of_tables.Try(table, [&] { flows.push_back(AddExpansion(composite, block, table, {input})); });
    }
    of_tables.ThrowIfAny();
    return flows;
  }

  std::vector<TableInput> OneTableOfEachInput(const StepSpec& block) const {
    std::vector<TableInput> inputs;
    for (const size_t input : block.inputs) {
      if (outputs_[input].size() != 1) {
        throw JobError(block.where,
                       fmt::format("{} has several inputs, so each must be one table, but {} holds {}; choose one with "
                                   "TableFilter, or unite them with TableMerge",
                                   block.plugin, Excerpt(job_.steps[input].output), outputs_[input].size()));
      }
      inputs.push_back(UniteFlows(outputs_[input]));
    }
    return inputs;
  }

  /// `tables` has one for each input of the block.
  TableFlow AddExpansion(const Composite& composite, const StepSpec& block, const std::string& table,
                         std::vector<TableInput> tables) {
    std::vector<NamedInput> named;
    for (const TableInput& input : tables) {
      const PlanStep& from = plan_.steps[input.feeds.front().step];
      named.push_back({job_.steps[block.inputs[named.size()]].output, input.table, input.changes,
                       from.consumers_by_table.empty() ? from.source.get() : nullptr, from.is_reference});
    }
    Expansion expansion = composite.Expand(named, StrongestModeAfter(job_, IndexOf(block)));
    for (const size_t input : expansion.looked_up) looked_up_.insert(tables[input].feeds.front().step);
    for (Part& part : expansion.parts) {
      std::vector<TableFlow> feeds;
      for (const size_t input : part.inputs) {
        feeds.insert(feeds.end(), tables.at(input).feeds.begin(), tables.at(input).feeds.end());
      }
      tables.push_back(UniteFlows({AddPart(std::move(part), block, table, std::move(feeds))}));
    }
    return tables.back().feeds.front();
  }

  TableFlow AddPart(Part part, const StepSpec& block, const std::string& table, std::vector<TableFlow> feeds) {
    PlanStep step{.plugin = DocOf(block)->name,
                  .transform = std::move(part.transform),
                  .keyed = std::move(part.keyed),
                  .part = std::move(part.name)};
    if (step.keyed) return AddOperator(std::move(step), block, table, feeds);
    const TableInput input = UniteFlows(std::move(feeds));
    step.input = input.table;
    std::vector<TableFlow> flows;
    AddTransform(std::move(step), block, table, input, flows);
    return flows.at(0);
  }

  TableFlow AddOperator(PlanStep step, const StepSpec& block, const std::string& table,
                        std::span<const TableFlow> ports) {
    const OperatorTraits& traits = step.keyed->traits();
    step.input = ports.front().table;
    step.output = traits.output;
    step.yields_changes = traits.yields_changes;
    for (const TableFlow& port : ports) step.ports.push_back(port.step);
    Append(std::move(step), block, table, ports);
    if (std::ranges::all_of(traits.keys, [](const auto& key) { return key.empty(); })) {
      plan_.steps.back().parallelism = 1;
    }
    return {plan_.steps.size() - 1, traits.output, traits.yields_changes};
  }

  void AddTransform(PlanStep step, const StepSpec& block, const std::string& table, const TableInput& input,
                    std::vector<TableFlow>& flows) {
    const size_t index = plan_.steps.size();
    bound_[index] = step.transform->Bind(input.table);
    step.output = bound_[index]->output();
    step.yields_changes = input.changes && step.transform->keeps_changes();
    if (step.output) flows.push_back({index, step.output, step.yields_changes});
    Append(std::move(step), block, table, input.feeds);
  }

  /// `table` is empty unless the block has several.
  void Append(PlanStep step, const StepSpec& block, const std::string& table, std::span<const TableFlow> feeds) {
    step.parallelism = block.parallelism.value_or(job_.env.parallelism);
    step.where = block.where;
    step.is_reference = block.is_reference;
    step.block = IndexOf(block);
    // A block's name is taken only by its last part, so the parts before it all find the same one.
    step.name = StableName(step.plugin, block, table) + (step.part.empty() ? "" : "/" + step.part);
    const std::string kind = step.part.empty() ? step.plugin : step.plugin + " " + step.part;
    step.label = block.where.file ? fmt::format("{} ({}:{}{})", kind, *block.where.file, block.where.line,
                                                table.empty() ? "" : ", for " + table)
                                  : step.name;
    for (const TableFlow& feed : feeds) {
      PlanStep& producer = plan_.steps[feed.step];
      producer.consumers.push_back(plan_.steps.size());
      if (!producer.consumers_by_table.empty()) producer.consumers_by_table[feed.as_read].push_back(plan_.steps.size());
    }
    plan_.steps.push_back(std::move(step));
  }

  size_t IndexOf(const StepSpec& block) const { return static_cast<size_t>(&block - job_.steps.data()); }

  void AddDeadLetters(const StepSpec& block) {
    PlanStep step{.name = "dead_letters", .where = block.where, .input = DeadLetterTable()};
    step.label =
        block.where.file ? fmt::format("{} ({}:{})", step.name, *block.where.file, block.where.line) : step.name;
    step.sink = Create(registry_.sinks,
                       {job_,
                        block,
                        step.input,
                        functions_,
                        warnings_,
                        /*dead_letters=*/true,
                        /*changes=*/false,
                        {&DeadLetterTable(), 1}},
                       step);
    plan_.dead_letters = plan_.steps.size();
    plan_.steps.push_back(std::move(step));
  }

  template <class Contract>
  std::unique_ptr<Contract> Create(const std::vector<Plugin<Contract>>& plugins, const PluginContext& context,
                                   PlanStep& step) {
    const Plugin<Contract>& plugin = FindPlugin(plugins, registry_, context.step);
    step.plugin = plugin.doc.name;
    return plugin.create(context);
  }

  std::string StableName(const std::string& plugin, const StepSpec& block, const std::string& table) const {
    std::string base = plugin;
    if (block.kind == StepKind::kSink) {
      for (const size_t input : block.inputs) base += "<" + job_.steps[input].output;
    } else if (!block.output.empty()) {
      base += ":" + block.output;
    }
    if (!table.empty()) base += "[" + table + "]";
    std::string name = base;
    for (int repeat = 2; std::ranges::count(plan_.steps, name, &PlanStep::name) > 0; ++repeat) {
      name = fmt::format("{}#{}", base, repeat);
    }
    return name;
  }

  void ProjectSources() {
    std::vector<FieldUse> input_uses(plan_.steps.size());
    const auto use_by = [&](std::span<const size_t> consumers) {
      FieldUse use;
      for (const size_t consumer : consumers) use.Merge(input_uses[consumer]);
      return use;
    };
    for (size_t index = plan_.steps.size(); index-- > 0;) {
      const PlanStep& step = plan_.steps[index];
      if (step.sink) input_uses[index] = step.sink->InputUse();
      if (step.transform) {
        FieldUse use = use_by(step.consumers);
        const std::optional<WatermarkSpec>& watermark = job_.steps[step.block].watermark;
        if (watermark) use.Add(FindTimeField(*step.output, *watermark), FieldUse::Whole());
        input_uses[index] = bound_[index]->InputUse(use);
      }
      if (step.keyed) input_uses[index] = FieldUse::Whole();
      if (!step.source || step.only_looked_up) continue;
      const std::vector<TablePtr> tables = step.source->tables();
      for (size_t table = 0; table < tables.size(); ++table) {
        FieldUse use = use_by(ConsumersOf(step, tables[table].get()));
        if (step.watermark && !step.timed_step)
          use.Add(FindTimeField(*tables[table], *step.watermark), FieldUse::Whole());
        step.source->Project(table, use);
      }
    }
  }

  const JobSpec& job_;
  const Registry& registry_;
  const FunctionCatalog& functions_;
  Warnings& warnings_;
  bool wrong_elsewhere_;
  Recall recall_;
  Lessons lessons_;
  Mistakes mistakes_;
  std::exception_ptr failure_;
  Plan plan_;
  std::vector<bool> planned_;                                // By block: whether its tables are known.
  std::vector<std::vector<TableFlow>> outputs_;              // By block.
  std::map<size_t, std::unique_ptr<BoundTransform>> bound_;  // By step.
  std::set<size_t> looked_up_;                               // The steps that a composite asks by key.
};

}  // namespace

Plan MakePlan(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
              const Recall& recall, const Lessons& lessons) {
  return Planner(job, registry, functions, warnings, /*wrong_elsewhere=*/false, recall, lessons).Make();
}

void CheckRestOfJob(const JobSpec& job, const Registry& registry, const FunctionCatalog& functions, Warnings& warnings,
                    Mistakes& mistakes) {
  mistakes.Try([&] { Planner(job, registry, functions, warnings, /*wrong_elsewhere=*/true).Make(); });
}

std::vector<size_t> SinksReachedFrom(const Plan& plan, size_t step) {
  const std::vector<bool> reached = ReachedFrom(plan.steps, step);
  std::vector<size_t> sinks;
  for (size_t index = step; index < plan.steps.size(); ++index) {
    if (reached[index] && plan.steps[index].sink) sinks.push_back(index);
  }
  return sinks;
}

bool TakesCheckpoints(const Plan& plan) {
  if (plan.env.joins_group) return false;
  return HasPeriodicCheckpoints(plan) || std::ranges::any_of(plan.steps, IsTransactional);
}

std::string CheckpointFolder(const Plan& plan) {
  return plan.env.checkpoint_path.value_or(".etl-engine/" + checkpoint::AsFileName(plan.name));
}

}  // namespace etl
