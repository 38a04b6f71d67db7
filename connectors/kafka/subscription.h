#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"

namespace etl::kafka {

/// Whether Kafka allows a topic of this name.
bool IsTopicName(std::string_view name);
inline constexpr std::string_view kTopicNameRule = "a topic's name has up to 249 letters, digits, '.', '_' and '-'";

/// Whether the brokers keep their own state in the topic.
bool IsInternalTopic(std::string_view name);

/// The topics that a source reads: a list, or all that match a pattern. Safe on any thread.
class Subscription {
 public:
  /// Throws JobError.
  Subscription(const Located<std::string>& topic, bool is_pattern);

  bool is_pattern() const { return pattern_ != nullptr; }
  /// As the job wrote it.
  const std::string& text() const { return text_; }
  /// Sorted. Empty for a pattern.
  const std::vector<std::string>& topics() const { return topics_; }

  /// A pattern must match the whole name, and never matches Kafka's internal topics.
  bool Includes(std::string_view topic) const;

 private:
  std::string text_;
  std::vector<std::string> topics_;
  std::shared_ptr<void> pattern_;  // PCRE2's compiled code.
};

}  // namespace etl::kafka
