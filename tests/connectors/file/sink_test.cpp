// The LocalFile sink on files that lose what was not synced.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "connectors/file/local_file.h"
#include "engine/runtime/job.h"
#include "number_plugins.h"

namespace etl {
namespace {

constexpr std::string_view kNumbersJob = R"(
  env { job.mode = STREAMING, checkpoint.interval = 1 }
  source { Numbers {} }
  sink { LocalFile { path = "/out", file_format_type = json, batch_size = 5 } }
)";

struct Machine {
  /// Says whether the run finished.
  bool Run(int parallelism) {
    Registry registry{.sinks = {LocalFileSinkPlugin()}};
    registry.sources.push_back(
        {{.name = "Numbers"}, [&](const PluginContext&) { return std::make_unique<NumberSource>(fuse); }});
    Warnings warnings;
    JobSpec spec = ParseJob(kNumbersJob, "numbers.conf", {}, warnings);
    spec.env.parallelism = parallelism;
    const FunctionCatalog functions;
    try {
      return Job(MakePlan(spec, registry, functions, warnings), files).Run({}) == Job::Ending::kFinished;
    } catch (const RunError& error) {
      EXPECT_STREQ(error.what(), "the fuse has blown");
      return false;
    }
  }

  std::vector<std::string> VisibleLines() {
    std::vector<std::string> lines;
    for (const std::string& name : files.List("/out")) {
      if (name.starts_with('.')) continue;
      std::istringstream text(files.Read("/out/" + name).value_or(""));
      for (std::string line; std::getline(text, line);) lines.push_back(line);
    }
    return lines;
  }

  Fuse fuse;
  MemoryFileSystem files{fuse};
};

TEST(LocalFileSink, APowerCutAtAnyStepLosesAndRepeatsNothing) {
  std::vector<std::string> all(kSplits * kNumbersPerSplit);
  for (size_t number = 0; number < all.size(); ++number) all[number] = "{\"n\":" + std::to_string(number) + "}";

  // Without a power cut, the recovery sees changes that are not durable yet, and must not rely on them.
  for (const bool lose_power : {false, true}) {
    int64_t steps = 0;
    for (bool finished = false; !finished; ++steps) {
      SCOPED_TRACE(steps);
      Machine machine;
      machine.fuse.BlowAfter(steps);
      finished = machine.Run(2);
      if (lose_power) machine.files.DropUnsynced();
      EXPECT_THAT(machine.VisibleLines(), testing::IsSubsetOf(all));
      machine.fuse.BlowAfter(steps % 29);
      machine.Run(3);
      machine.files.DropUnsynced();
      machine.fuse.Mend();
      ASSERT_TRUE(machine.Run(1));
      machine.files.DropUnsynced();
      ASSERT_THAT(machine.VisibleLines(), testing::UnorderedElementsAreArray(all));
    }
    EXPECT_GT(steps, 80);
  }
}

}  // namespace
}  // namespace etl
