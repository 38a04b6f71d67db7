#include "cli/flink_command.h"

#include "cli/builtin_plugins.h"
#include "cli/quiet_pipe.h"
#include "cli/report.h"
#include "cli/stop_signals.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "interop/flink/submission.h"

namespace etl {
namespace {

flink::Request FlinkRequestOf(const LoadedJob& job, const FlinkArguments& arguments) {
  flink::Request request = flink::ReadRequest(job.tree());
  if (!arguments.gateway.empty()) request.gateway = arguments.gateway;
  for (const std::string& mapping : arguments.java_udfs) {
    const size_t equals = mapping.find('=');
    if (equals == 0 || equals >= mapping.size() - 1 || mapping.empty()) throw JobError("--java-udf takes NAME=CLASS");
    request.java_udfs[AsciiUpper(mapping.substr(0, equals))] = mapping.substr(equals + 1);
  }
  request.jars.insert(request.jars.end(), arguments.jars.begin(), arguments.jars.end());
  if (!arguments.savepoint_folder.empty())
    request.settings[flink::kSavepointFolderSetting] = arguments.savepoint_folder;
  if (!arguments.savepoint.empty()) request.settings[flink::kRestoreSetting] = arguments.savepoint;
  return request;
}

flink::Script FlinkScriptOf(LoadedJob& job, const flink::Request& request) {
  const Registry plugins = BuiltinPlugins();
  return flink::Translate(job.spec(), job.NewPlan(plugins), job.functions(), request);
}

}  // namespace

ExitStatus PrintFlinkSqlCommand(const JobArguments& arguments, const FlinkArguments& flink_arguments) {
  LoadedJob job(arguments, LoadedJob::Use::kInspect);
  std::string text = flink::Print(FlinkScriptOf(job, FlinkRequestOf(job, flink_arguments)));
  text.pop_back();
  const QuietPipe quiet;
  PrintLine(text);
  return kSuccess;
}

ExitStatus RunOnFlinkCommand(const JobArguments& arguments, const FlinkArguments& flink_arguments, bool only_check) {
  if (!arguments.embedded_topics.empty()) throw JobError("Flink cannot reach the cluster of --embedded-kafka");
  const StopSignals signals;
  LoadedJob job(arguments, LoadedJob::Use::kInspect);
  flink::Request request = FlinkRequestOf(job, flink_arguments);
  request.may_connect = !only_check && !request.gateway.empty();
  const flink::Script script = FlinkScriptOf(job, request);
  if (only_check) {
    LogInfo("the job can be carried over to Flink");
    return kSuccess;
  }
  if (request.gateway.empty()) {
    throw JobError(
        "--engine flink needs the address of Flink's SQL Gateway; give --gateway URL, or flink.gateway in env");
  }
  flink::RunOnFlink(script, request.gateway, signals.stop());
  return kSuccess;
}

}  // namespace etl
