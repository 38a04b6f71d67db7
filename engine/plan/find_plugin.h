#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "config/suggest.h"
#include "engine/data/text.h"
#include "engine/plugin/registry.h"

namespace etl {

template <class Contract>
bool HasPlugin(const std::vector<Plugin<Contract>>& plugins, std::string_view name) {
  return std::ranges::any_of(plugins, [&](const auto& plugin) { return EqualsIgnoringCase(plugin.doc.name, name); });
}

/// The mend for a block that belongs to another section, if it does.
inline std::string WhereItBelongs(const Registry& registry, const std::string& name) {
  if (name == "source" || name == "transform" || name == "sink") {
    return "; a } is missing before this section, and one too many follows it";
  }
  const std::string_view kind = HasPlugin(registry.transforms, name) ? "transform"
                                : HasPlugin(registry.sinks, name)    ? "sink"
                                : HasPlugin(registry.sources, name)  ? "source"
                                                                     : "";
  return kind.empty() ? "" : fmt::format("; it is a {0}, so move its block to the {0} section", kind);
}

/// In any letter case. Throws JobError, with what the block may have meant.
template <class Contract>
const Plugin<Contract>& FindPlugin(const std::vector<Plugin<Contract>>& plugins, const Registry& registry,
                                   const StepSpec& step) {
  const std::string_view kind = SectionName(step.kind);
  std::vector<std::string> names;
  for (const Plugin<Contract>& plugin : plugins) {
    if (EqualsIgnoringCase(plugin.doc.name, step.plugin)) return plugin;
    names.push_back(plugin.doc.name);
  }
  for (const MissingPlugins& missing : registry.missing) {
    for (const std::string& name : missing.names) {
      if (missing.kind != step.kind || !EqualsIgnoringCase(name, step.plugin)) continue;
      throw JobError(step.where, fmt::format("SeaTunnel's {} {} is not supported; {}", kind, name, missing.instead));
    }
  }
  std::string hint = WhereItBelongs(registry, step.plugin);
  if (hint.empty()) hint = DidYouMean(step.plugin, names);
  if (hint.empty()) {
    for (const std::string& name : names) hint += (hint.empty() ? fmt::format("; the {}s are ", kind) : ", ") + name;
  }
  throw JobError(step.where, fmt::format("there is no {} {}{}", kind, Excerpt(step.plugin), hint));
}

}  // namespace etl
