#include "cli/run_command.h"

#include <chrono>
#include <cstdlib>
#include <exception>
#include <utility>

#include "cli/stop_signals.h"
#include "engine/log.h"
#include "engine/runtime/job.h"

namespace etl {
namespace {

/// How long a failed job waits for a thread that is stuck in a call to a server.
constexpr std::chrono::seconds kClosingGrace(3);

}  // namespace

ExitStatus RunJob(const std::function<Plan()>& new_plan, FileSystem& files, const std::stop_token& stop) {
  Job job(new_plan(), files);
  const Clock::time_point start = Clock::now();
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

ExitStatus RunCommand(const JobArguments& arguments, FileSystem& files) {
  const StopSignals signals;
  LoadedJob job(arguments, LoadedJob::Use::kRun);
  return RunJob([&] { return job.NewPlan(); }, files, signals.stop());
}

}  // namespace etl
