#include "interop/flink/translation.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "config/known_secrets.h"
#include "engine/data/text.h"
#include "interop/flink/blocks.h"
#include "transforms/sql/query_error.h"

namespace etl::flink {
namespace {

bool IsUtcAllYear() {
  constexpr int kHoursInHalfYear = 4380;
  const absl::TimeZone zone = absl::LocalTimeZone();
  return zone.At(absl::Now()).offset == 0 && zone.At(absl::Now() + absl::Hours(kHoursInHalfYear)).offset == 0;
}

/// Empty if it has no name.
std::string ProcessZone() {
  std::error_code unknown;
  const char* given = std::getenv("TZ");  // NOLINT(concurrency-mt-unsafe): nothing sets a variable.
  std::string zone = given != nullptr ? given : std::filesystem::read_symlink("/etc/localtime", unknown).string();
  if (const size_t folder = zone.find("zoneinfo/"); folder != std::string::npos) zone.erase(0, folder + 9);
  if (zone.starts_with(':')) zone.erase(0, 1);
  return zone == "Etc/UTC" || (zone.empty() && IsUtcAllYear()) ? "UTC" : zone;
}

std::map<std::string, std::string> SettingsOf(const JobSpec& job) {
  const EnvOptions& env = job.env;
  const bool streams = env.mode == JobMode::kStreaming;
  std::map<std::string, std::string> settings{
      {"pipeline.name", job.name},
      {"execution.runtime-mode", streams ? "streaming" : "batch"},
      {"parallelism.default", std::to_string(env.parallelism)},
      {"table.local-time-zone", ProcessZone()},
      {"table.exec.legacy-cast-behaviour", "DISABLED"},
  };
  if (!streams) return settings;
  // By default Flink would restart a job with a bad record for ever.
  settings.insert(
      {{"execution.checkpointing.interval", fmt::format("{} ms", env.checkpoint_interval_ms.value_or(10'000))},
       {kCheckpointTimeoutSetting, fmt::format("{} ms", env.checkpoint_timeout_ms)},
       {"restart-strategy.type", "exponential-delay"},
       {"restart-strategy.exponential-delay.attempts-before-reset-backoff",
        std::to_string(env.retry_times.value_or(3))}});
  if (env.retry_times == 0) settings["restart-strategy.type"] = "none";
  if (env.state_ttl_ms) settings["table.exec.state.ttl"] = fmt::format("{} ms", *env.state_ttl_ms);
  return settings;
}

void RefuseWholeJob(const JobSpec& job, const Plan& plan) {
  Mistakes mistakes;
  if (job.dead_letters) mistakes.Add(job.dead_letters->where, "dead letters cannot be carried over to Flink");
  if (job.env.read_limit_rows || job.env.read_limit_bytes) {
    mistakes.Add({}, "env: read_limit cannot be carried over to Flink");
  }
  for (const size_t index : plan.unlearnt) {
    const PlanStep& step = plan.steps[index];
    mistakes.Add(step.where,
                 step.plugin + ": a step that learns its columns from the data cannot be carried over to Flink");
  }
  mistakes.ThrowIfAny();
}

/// Not one that the plan has put in front of a sink.
const PlanStep& LastStepOf(const Plan& plan, size_t block) {
  const PlanStep* last = nullptr;
  for (const PlanStep& step : plan.steps) {
    if (step.block == block && (last == nullptr || last->sink == nullptr)) last = &step;
  }
  if (last == nullptr) throw Unsupported("a block that no table reaches");
  return *last;
}

std::optional<Rows> WriteBlock(BlockContext& block, std::span<const Rows> inputs) {
  std::optional<Rows> rows;
  switch (block.spec.kind) {
    case StepKind::kSource:
      rows = WriteSource(block);
      if (rows->changes && !block.script.streaming()) throw Unsupported("a batch job over updates and deletes");
      break;
    case StepKind::kTransform:
      if (!block.step.output) throw Unsupported("a transform that drops its table");
      rows = WriteTransform(block, inputs);
      break;
    case StepKind::kSink:
      WriteSink(block, block.script.Unite(inputs));
  }
  block.options.RefuseRest();
  if (!rows) return std::nullopt;
  Rows view = block.script.AddView(*rows, /*last=*/true);
  if (block.spec.kind != StepKind::kTransform) return view;
  for (const Field& field : block.step.output->columns) {
    const auto column = std::ranges::find(view.columns, field.name, &NamedValue::name);
    if (column != view.columns.end()) column->is_arrival = field.time == TimeRole::kProcessing;
  }
  return view;
}

}  // namespace

Request ReadRequest(const Node& root) {
  Request request;
  const Node* env = root.Find("env");
  if (env == nullptr) return request;
  for (const auto& [path, value] : Leaves(*env)) {
    if (!path.starts_with("flink.")) continue;
    const std::string key = path.substr(6);
    if (key == "jars" && value->is_list()) {
      for (const Node& jar : value->items()) request.jars.push_back(jar.text());
    } else if (!value->is_scalar()) {
      throw JobError(value->where(), fmt::format("{} takes one value, not a list", path));
    } else if (key == "jars") {
      request.jars.push_back(value->text());
    } else if (key == "gateway") {
      request.gateway = value->text();
    } else if (key.starts_with("udfs.")) {
      request.java_udfs[AsciiUpper(key.substr(5))] = value->text();
    } else {
      request.settings[key] = value->text();
    }
  }
  return request;
}

Script Translate(const JobSpec& job, const Plan& plan, const FunctionCatalog& functions, const Request& request) {
  RefuseWholeJob(job, plan);
  Script script{job.name, job.env.mode == JobMode::kStreaming, SettingsOf(job)};
  for (const auto& [key, value] : request.settings) {
    if (IsSecretProperty(key, value)) RememberUnlessWord(value);
    script.settings[key] = value;
  }
  if (script.settings["table.local-time-zone"].empty()) {
    throw JobError("Flink needs the name of this machine's time zone; set TZ, as in TZ=Europe/Oslo");
  }
  script.job_name = script.settings["pipeline.name"];
  for (const std::string& jar : request.jars) {
    if (IsSecretProperty("url", jar)) RememberSecret(jar);
    script.statements.push_back({.text = "ADD JAR " + Text(jar)});
  }

  ScriptWriter writer(request, script.streaming);
  const bool has_state = std::ranges::any_of(plan.steps, [](const PlanStep& step) { return step.keyed != nullptr; });
  Mistakes mistakes;
  std::vector<std::optional<Rows>> outputs(job.steps.size());
  for (size_t index = 0; index < job.steps.size(); ++index) {
    const StepSpec& spec = job.steps[index];
    std::vector<Rows> inputs;
    for (const size_t input : spec.inputs) {
      if (const std::optional<Rows>& rows = outputs[input]) inputs.push_back(*rows);
    }
    if (inputs.size() < spec.inputs.size()) continue;
    const auto refuse = [&](const std::string& what) {
      mistakes.Add(spec.where, fmt::format("{}: {} cannot be carried over to Flink", spec.plugin, what));
    };
    try {
      const PlanStep& step = LastStepOf(plan, index);
      writer.BeginBlock(spec.output.empty() ? absl::AsciiStrToLower(step.plugin) : spec.output, step.label);
      BlockContext block{job,
                         spec,
                         step,
                         functions,
                         writer,
                         BlockOptions(spec.options),
                         request.may_connect,
                         script.streaming && has_state};
      outputs[index] = WriteBlock(block, inputs);
    } catch (const Unsupported& error) {
      refuse(error.what());
    } catch (const sql::QueryError& error) {
      refuse(fmt::format("this query ({})", error.what()));
    }
  }
  mistakes.ThrowIfAny();
  std::ranges::move(std::move(writer).Finish(), std::back_inserter(script.statements));
  return script;
}

std::vector<std::string> Script::Passwords() const {
  std::vector<std::string> passwords;
  const auto gather = [&](const auto& properties) {
    for (const auto& [key, value] : properties) {
      if (!value.empty() && IsSecretProperty(key, value)) passwords.push_back(value);
    }
  };
  gather(settings);
  for (const Statement& statement : statements) gather(statement.properties);
  return passwords;
}

std::string Print(const Script& script) {
  const std::vector<std::string> passwords = script.Passwords();
  std::string text;
  for (const auto& [key, value] : script.settings) text += "SET " + ShownProperty(key, value) + ";\n";
  for (const Statement& statement : script.statements) text += '\n' + statement.Shown(passwords) + ";\n";
  return text;
}

}  // namespace etl::flink
