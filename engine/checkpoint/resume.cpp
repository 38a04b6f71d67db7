#include "engine/checkpoint/resume.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "engine/run_error.h"

namespace etl::checkpoint {
namespace {

std::vector<std::string> NamesMissingFrom(const std::vector<std::string>& known, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(known, name) > 0; });
  return names;
}

[[noreturn]] void RefuseToResume(const std::string& folder, std::string_view cause) {
  throw RunError(
      fmt::format("the job cannot resume from the checkpoint in {}: {}. Undo the change; or, to start "
                  "afresh, remove that folder or give the job another one, by --name or checkpoint.path",
                  folder, cause));
}

}  // namespace

std::vector<std::string> CheckResumable(const Saved& saved, const Metadata& job, const std::string& folder) {
  if (saved.metadata.streaming != job.streaming) {
    RefuseToResume(folder, fmt::format("it was written with job.mode = {}", job.streaming ? "BATCH" : "STREAMING"));
  }
  for (const auto& [sink, staged] : saved.manifest.staged) {
    if (!staged.empty() && std::ranges::count(job.sinks, sink) == 0) {
      RefuseToResume(folder,
                     fmt::format("the sink \"{}\" has rows left to commit, and the job no longer has it", sink));
    }
  }

  const std::vector<std::string> added = NamesMissingFrom(saved.metadata.sources, job.sources);
  const std::vector<std::string> removed = NamesMissingFrom(job.sources, saved.metadata.sources);
  if (!added.empty() && !removed.empty()) {
    RefuseToResume(folder, fmt::format(R"(it has positions for the source "{}", and the job has "{}" instead)",
                                       removed.front(), added.front()));
  }

  std::vector<std::string> warnings;
  warnings.reserve(added.size() + removed.size());
  for (const std::string& source : added) {
    warnings.push_back(fmt::format("the source \"{}\" is new since the checkpoint", source));
  }
  for (const std::string& source : removed) {
    warnings.push_back(fmt::format("the source \"{}\" is gone since the checkpoint; its positions are kept", source));
  }
  for (const std::string& sink : NamesMissingFrom(saved.metadata.sinks, job.sinks)) {
    warnings.push_back(fmt::format("the sink \"{}\" is new since the checkpoint, and gets only later rows", sink));
  }
  return warnings;
}

}  // namespace etl::checkpoint
