#pragma once

// A client of the REST API of Flink's SQL Gateway.

#include <map>
#include <string>
#include <vector>

#include "config/node.h"
#include "engine/run_error.h"

namespace etl::flink {

/// The gateway or its cluster did not answer, so nothing is known of the statement.
class GatewayAway : public RunError {
 public:
  using RunError::RunError;
};

/// Throws JobError unless it is an http or https URL, which may hold USER:PASSWORD@.
void CheckGatewayUrl(const std::string& url);

/// A session, which runs one statement at a time. Closing it leaves its jobs running. All calls throw GatewayAway, or
/// a RunError with Flink's cause.
class Session {
 public:
  using Result = std::vector<std::vector<std::string>>;

  /// A statement that has been sent.
  struct Operation {
    std::string handle;
    int page = 0;
    Result rows;
  };

  Session(std::string url, const std::map<std::string, std::string>& settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Operation Start(const std::string& statement);
  /// Takes what has come of the result, and returns whether that is all.
  bool Poll(Operation& operation);
  /// Starts it, and waits for its result.
  Result Execute(const std::string& statement);

 private:
  Node Send(const char* method, const std::string& path, const std::string& body = "") const;

  std::string url_;
  std::string path_;
};

}  // namespace etl::flink
