#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_spec.h"
#include "interop/block.h"

namespace etl::seatunnel1 {

/// The steps that a job has become so far, and the names under which it has registered their tables. A name may be
/// registered again, and then means the later table.
class Flow {
 public:
  using Step = size_t;

  /// `stem` begins the name of its table, which checkpoints know the step by.
  Step AddSource(Block source, std::string_view stem, bool is_reference);
  Step AddTransform(Block transform, std::string_view stem, std::vector<Step> inputs);
  void AddSink(Block sink, Step input);

  void Register(const std::string& name, Step step);
  /// In any letter case.
  std::optional<Step> Find(std::string_view name) const;
  /// Ends a message about a name that Find lacks.
  std::string Suggest(std::string_view name) const;
  /// Throws JobError if there is none.
  Step Require(const Node& name) const;

  bool IsReference(Step step) const { return steps_[step].is_reference; }

  /// Sets the three sections. What leads to no sink is left out, as Spark never computes it.
  void WriteTo(Block& job, Warnings& warnings) const;

 private:
  struct Entry {
    StepKind kind;
    Block block;
    std::string table;
    std::vector<Step> inputs;
    bool is_reference = false;
  };

  std::string UnusedName(std::string_view stem) const;

  std::vector<Entry> steps_;
  std::vector<std::pair<std::string, Step>> names_;
};

}  // namespace etl::seatunnel1
