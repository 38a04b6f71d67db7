#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace etl {

/// A place in a job file. Lines and columns count from 1; a default location is nowhere.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;
};

/// An option's value with the place where it was written, for checks that come after parsing.
template <class T>
struct Located {
  T value{};
  Location where;
};

/// Gives "job.conf:14:5: MESSAGE", leaving out what the location lacks.
std::string MessageAt(const Location& where, std::string_view message);

/// The job or the command line is wrong. The process ends with status 2.
class JobError : public std::runtime_error {
 public:
  explicit JobError(const std::string& message) : std::runtime_error(message) {}
  JobError(const Location& where, std::string_view message) : JobError(MessageAt(where, message)) {}
};

/// What is doubtful in a job but does not stop it, unless --strict is given.
class Warnings {
 public:
  void Add(const Location& where, std::string_view message);
  const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
};

}  // namespace etl
