#pragma once

// How a sink's output_mode meets its input, and what the plan puts between the two.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/job_spec.h"
#include "engine/plan/plan.h"
#include "engine/plan/table_flow.h"

namespace etl::output {

/// What lies between a sink and the nearest operators or sources before it.
struct Upstream {
  std::string updater;            // The label of an operator whose changes reach the sink, if there is one.
  std::optional<int64_t> ttl_ms;  // The longest for which such an operator may take a row back, if that has an end.
  bool has_source = false;
  bool has_source_changes = false;  // Their retractions may hold only a key, and so equal no row.
  bool has_union = false;
  bool filters_kinds = false;    // A step may drop retractions.
  bool may_rewrite_key = false;  // A step may overwrite a column of the key, and still call it the key.
};

/// One table that reaches a sink block.
class Rules {
 public:
  /// `plan` holds the steps before the sink. The job and the block must outlive the rules.
  Rules(const JobSpec& job, const StepSpec& block, const Plan& plan, const TableInput& input);

  /// The block from which to construct the sink. If it names no mode and a query updates its rows, it has kUpdate,
  /// which RulesGovernChanges tells the sink.
  StepSpec BlockOfSink() const;
  /// Whether the sink gets updates and deletes.
  bool gives_changes() const;

  /// The steps to put in front of the sink, in order, without their inputs. Each keeps the table's columns.
  /// Throws JobError if the sink would end up with wrong rows.
  std::vector<Part> PartsBefore(const Sink& sink) const;

 private:
  void CheckMode(const Sink& sink) const;
  void CheckChanges(const Sink& sink) const;
  void CheckGuarantee(const Sink& sink) const;
  /// For a step that finds the rows that are taken back by their values.
  void RequireRetractions() const;
  [[noreturn]] void Refuse(const std::string& why) const;
  std::string Cause() const;
  bool repeats_result() const;
  bool logs_results() const;
  bool is_updated() const { return !upstream_.updater.empty(); }
  /// Whether several rows may share the table's primary key.
  bool doubts_key() const;
  /// Whether there is one row at most for each value of the key, and its changes come in order.
  bool IsUnique(const std::vector<std::string>& key) const;

  const JobSpec& job_;
  const StepSpec& block_;
  TablePtr table_;
  size_t feeds_;
  bool changes_;
  Upstream upstream_;
  bool expires_;  // Some state of the job has a time to live, so an insert may repeat and a retraction find nothing.
};

}  // namespace etl::output
