#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "engine/io/file_system.h"
#include "tests/fuzz/targets.h"

namespace etl::fuzz {
namespace {

const std::string kInputs = FUZZ_INPUTS_FOLDER;

TEST(FuzzTargets, HoldOnTheirSeedsAndOnPastFindings) {
  FileSystem& files = LocalFileSystem();
  std::vector<std::string> names;
  for (const auto& [name, target] : AllTargets()) {
    names.push_back(name);
    const std::string folder = std::string(kInputs).append("/").append(name).append("/");
    for (const std::string& file : files.List(folder)) {
      SCOPED_TRACE(folder + file);
      bool accepted = false;
      EXPECT_NO_THROW(accepted = target(*files.Read(folder + file)));
      EXPECT_TRUE(accepted || file.starts_with("found-")) << "a seed must be valid, so that fuzzing starts deep";
    }
  }
  EXPECT_EQ(names, files.List(kInputs));
}

}  // namespace
}  // namespace etl::fuzz
