#include "cli/run_command.h"

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <optional>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/stop_signals.h"
#include "config/job_spec.h"
#include "connectors/kafka/embedded_cluster.h"
#include "engine/log.h"
#include "engine/plan/plan.h"
#include "engine/runtime/job.h"
#include "udf/loader.h"

namespace etl {
namespace {

/// How long a failed job waits for a thread that is stuck in a call to a server.
constexpr std::chrono::seconds kClosingGrace(3);

std::vector<std::string> UdfFolders(const RunArguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path program_folder = fs::read_symlink("/proc/self/exe").parent_path();
  std::vector<std::string> folders = arguments.udf_folders;
  folders.insert(folders.end(), {fs::path(arguments.job_file).parent_path() / "lib", "lib", program_folder / "lib",
                                 program_folder / ETL_UDF_FOLDER_FROM_PROGRAM});
  return folders;
}

void PrintWarnings(const Warnings& warnings) {
  for (const std::string& warning : warnings.messages()) Log(LogLevel::kWarning, warning);
}

/// Runs the plan, and ends with the summary whatever happens.
ExitStatus RunPlan(Plan plan, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  Job job(std::move(plan), LocalFileSystem());
  ExitStatus status = kSuccess;
  std::string_view ending = "failed";
  try {
    ending = job.Run(stop) == Job::Ending::kFinished ? "finished" : "stopped, ready to resume";
  } catch (const std::exception& failure) {
    Log(LogLevel::kError, failure.what());
    status = dynamic_cast<const JobError*>(&failure) != nullptr ? kJobIsWrong : kRunFailed;
  }
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  const bool closed = job.Close(Clock::now() + kClosingGrace);
  const Summary summary = job.summary();
  LogInfo("{}: {}, in {:.3f} s ({:.0f} rows/s)", ending, summary.ToString(), elapsed.count(),
          static_cast<double>(summary.read) / elapsed.count());
  if (!closed) std::_Exit(status);
  return status;
}

}  // namespace

ExitStatus RunCommand(const RunArguments& arguments) {
  const StopSignals signals;
  FunctionCatalog functions;
  Warnings warnings;
  std::optional<kafka::EmbeddedCluster> embedded_kafka;
  Plan plan;
  try {
    JobSpec job = LoadJob(arguments.job_file, arguments.variables, warnings);
    if (arguments.name) job.name = *arguments.name;
    LoadUdfs(UdfFolders(arguments), functions);
    if (!arguments.embedded_topics.empty()) {
      embedded_kafka.emplace(arguments.embedded_topics);
      arguments.check_only ? embedded_kafka->RedirectForCheck(job) : embedded_kafka->Redirect(job);
    }
    plan = MakePlan(job, BuiltinPlugins(), functions, warnings);
  } catch (const JobError&) {
    PrintWarnings(warnings);  // A misspelt option often explains the error.
    throw;
  }
  PrintWarnings(warnings);
  if (arguments.strict && !warnings.messages().empty()) throw JobError("--strict makes each warning above an error");
  if (arguments.check_only) {
    LogInfo("{}: the job is valid", arguments.job_file);
    return kSuccess;
  }
  return RunPlan(std::move(plan), signals.stop());
}

}  // namespace etl
