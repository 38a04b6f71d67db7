#pragma once

// Field names and texts, from a filter's options into Spark's SQL.

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/node.h"
#include "engine/data/text.h"
#include "interop/seatunnel1/connector_options.h"
#include "interop/seatunnel1/plugin_block.h"
#include "transforms/sql/parser/printer.h"

namespace etl::seatunnel1 {

inline constexpr std::string_view kRoot = "__root__";
inline constexpr std::string_view kMetadata = "__metadata__";

/// Reads the field, or the nested one that its dots lead to.
inline std::string FieldSql(const Node& name) {
  const std::vector<std::string> steps = absl::StrSplit(name.text(), '.');
  return absl::StrJoin(steps, ".", [](std::string* out, const std::string& step) { *out += sql::Enclosed(step, '`'); });
}

/// Throws JobError unless a filter may make a field of that name.
inline Node RequireNewName(const Node& name) {
  const std::string& text = name.text();
  if (text.find_first_of(".@") != std::string::npos) {
    throw JobError(name.where(),
                   fmt::format("{} cannot name a new field, since a name may hold no . and no @", Excerpt(text)));
  }
  if (text.empty() || text == kRoot) {
    throw JobError(name.where(), fmt::format("{} cannot name this filter's new field", Excerpt(text)));
  }
  return name;
}

/// The `target_field` of a filter that makes several fields; nothing for the top level.
inline std::optional<Node> TakeNestingTarget(PluginBlock& filter) {
  const Node target = filter.Take("target_field", std::string(kRoot));
  return target.text() == kRoot ? std::nullopt : std::optional(RequireNewName(target));
}

inline Node TakeSourceField(PluginBlock& filter) { return filter.Take("source_field", kMessageField); }

}  // namespace etl::seatunnel1
