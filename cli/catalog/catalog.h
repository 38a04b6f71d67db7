#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plugin/registry.h"
#include "engine/terminal/screen.h"

namespace etl::sql {
struct BuiltinFunction;
}  // namespace etl::sql

namespace etl::catalog {

struct PluginDoc {
  StepKind kind;
  OptionsDoc doc;
};

/// The built-in sources, then the transforms, then the sinks.
std::vector<PluginDoc> PluginDocs();

struct FormatDoc {
  std::string_view name;
  std::string_view summary;
};

std::span<const FormatDoc> FormatDocs();

/// The functions that only a dialect has, or to which it gives another meaning.
struct DialectDoc {
  std::string_view owner;  // "Flink's".
  const std::vector<sql::BuiltinFunction>& functions;
};

std::vector<DialectDoc> DialectDocs();

/// Markdown's links as their text alone.
std::string WithoutLinks(std::string_view markdown);

/// All that the UDF's library tells of its arguments: its answer to a call with none.
std::string SignatureOf(const UserFunction& function);
std::string SignatureOf(const UserAggregate& aggregate);

/// Prints Markdown wrapped to the screen. `lead` begins the first line, and as many spaces each other one.
void PrintWrapped(const Screen& screen, std::string_view lead, std::string_view markdown);

}  // namespace etl::catalog
