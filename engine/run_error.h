#pragma once

#include <stdexcept>

namespace etl {

/// A failure while running: the message gives the place, the cause and the likely mend. The process ends with status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure that may pass by itself, such as a lost connection or a server that is restarting.
class PassingError : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace etl
