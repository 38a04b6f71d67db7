#pragma once

#include <memory>
#include <span>
#include <string>

#include "config/job_spec.h"

namespace etl::kafka {

/// librdkafka's in-process cluster, on loopback, filled from files. It must outlive the job that reads it.
class EmbeddedCluster {
 public:
  /// Each of `loads` is TOPIC=FILE, where the file has one record on each line; a topic may be given several files.
  /// Reads the files, and starts nothing. Throws JobError.
  explicit EmbeddedCluster(std::span<const std::string> loads);
  ~EmbeddedCluster();

  /// Starts the cluster, loads it, and makes the job's Kafka sources read all of it. Call it once. Throws JobError
  /// unless the sources read just the loaded topics and no sink is Kafka, and RunError if the cluster fails.
  void Redirect(JobSpec& job);
  /// The same for a job that is only checked: starts nothing.
  void RedirectForCheck(JobSpec& job) const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace etl::kafka
