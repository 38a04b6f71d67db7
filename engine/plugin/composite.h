#pragma once

// A block of the job that becomes several steps of the plan, as a query with state does.

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "config/job_spec.h"
#include "engine/plugin/operator.h"
#include "engine/plugin/source.h"
#include "engine/plugin/transform.h"

namespace etl {

struct NamedInput {
  std::string name;  // As the block names it. May be empty in a simple chain.
  TablePtr table;
  bool changes = false;
  const Source* source = nullptr;  // If it comes straight from a source of one table. Outlives the parts.
  bool is_reference = false;       // As StepSpec::is_reference.
};

/// One step. It holds a transform or an operator.
struct Part {
  /// Unique in the block, and the same after edits that leave this part alone: "aggregate", "join#2". The last part has
  /// none, and takes the block's name.
  std::string name;
  /// A number below the count of the block's inputs is one of those; the parts count on from there. A transform takes
  /// the union of its inputs, whose columns are alike. An operator takes one at each port, which is a part and feeds no
  /// other of its ports.
  std::vector<size_t> inputs;
  std::unique_ptr<Transform> transform;
  std::unique_ptr<Operator> keyed;
};

struct Expansion {
  std::vector<Part> parts;        // Each after its inputs. The last is a transform, and gives the block's table.
  std::vector<size_t> looked_up;  // The inputs that are asked by key. A source that nothing else reads is not run.
};

class Composite {
 public:
  virtual ~Composite() = default;

  /// `mode` is the most that any sink after the block asks for. The parts outlive the composite. Throws JobError.
  virtual Expansion Expand(std::span<const NamedInput> inputs, OutputMode mode) const = 0;
};

}  // namespace etl
