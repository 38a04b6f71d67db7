#pragma once

namespace etl {

enum ExitStatus : int {
  kSuccess = 0,
  kRunFailed = 1,
  kJobIsWrong = 2,  // Or the command line.
};

}  // namespace etl
