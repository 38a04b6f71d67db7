#pragma once

// A function for each kind of block. Each takes the options that it understands, and throws Unsupported.

#include <span>
#include <string>
#include <vector>

#include "engine/plan/plan.h"
#include "interop/flink/block_options.h"
#include "interop/flink/script.h"

namespace etl::flink {

struct BlockContext {
  const JobSpec& job;
  const StepSpec& spec;
  const PlanStep& step;  // The last of the block.
  const FunctionCatalog& functions;
  ScriptWriter& script;
  BlockOptions options;
  bool may_connect = false;  // As in Request.
  bool has_state = false;    // And streams. Only then does a watermark matter.
};

Rows WriteSource(BlockContext& block);
Rows WriteTransform(BlockContext& block, std::span<const Rows> inputs);
Rows WriteQuery(BlockContext& block, std::span<const Rows> inputs);
Rows WriteJsonPath(BlockContext& block, Rows rows);
void WriteSink(BlockContext& block, Rows rows);

/// "+I" for INSERT, and so on.
std::string ShortKind(std::string_view name);
/// The brokers and `kafka.config`.
Properties KafkaClientProperties(BlockOptions& options);
/// The URL and the account.
Properties JdbcLoginProperties(BlockOptions& options);
/// `path`, as a URI.
std::string FileUri(BlockOptions& options);
/// The clause of CREATE TABLE.
std::string PrimaryKey(std::span<const std::string> columns);
/// The type of a column of a database.
std::string JdbcTypeName(const Type& type);

}  // namespace etl::flink
