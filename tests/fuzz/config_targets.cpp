#include <algorithm>
#include <optional>

#include "config/hocon.h"
#include "config/job_spec.h"
#include "config/job_text.h"
#include "config/variables.h"
#include "config/yaml.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"
#include "engine/formats/json_encoder.h"
#include "interop/job_tree.h"
#include "interop/tree_text.h"
#include "tests/fuzz/targets.h"

namespace etl::fuzz {
namespace {

const std::vector<std::string> kVariableArguments = {"v=text", "n=2,list=[a,b]"};

/// Whether ReadJobText could have given this text. Includes are kept out, since they would read the machine's files.
bool IsJobText(std::string_view input) {
  return IsValidUtf8(input) && input.find_first_of(std::string_view("\r\0", 2)) == std::string_view::npos &&
         !MentionsIgnoringCase(input, "include");
}

/// The result, or nothing after a JobError.
template <class Parse>
auto Accepted(Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const JobError& error) {
    Require(*error.what() != '\0', "a refusal has a cause");
    return std::nullopt;
  }
}

void AppendAsJson(std::string& out, const Node& node) {
  Require(IsValidUtf8(node.text()), "the text of a value is UTF-8");
  if (node.is_null()) {
    out += "null";
  } else if (node.is_scalar()) {
    AppendJsonString(out, node.text());
  } else {
    out += node.is_list() ? '[' : '{';
    for (const Node& item : node.items()) {
      AppendAsJson(out, item);
      out += ',';
    }
    for (const Node::Member& member : node.members()) {
      Require(IsValidUtf8(member.key), "a key is UTF-8");
      AppendJsonString(out, member.key);
      out += ':';
      AppendAsJson(out, member.value);
      out += ',';
    }
    if (out.back() == ',') out.pop_back();
    out += node.is_list() ? ']' : '}';
  }
}

std::string AsJson(const Node& node) {
  std::string json;
  AppendAsJson(json, node);
  return json;
}

void CheckTree(const Node& tree) {
  const std::string json = AsJson(tree);
  // Escapes and the limits' rough counts can take a tree near the limits past them.
  if (json.size() > kMaxJobValues / 4 || !(tree.is_list() || tree.is_object())) return;
  if (std::ranges::count(json, '[') + std::ranges::count(json, '{') >= int{kMaxJobDepth}) return;
  RequireEqual(AsJson(ParseHocon(json)), json, "a tree written as JSON is read back as it was");
}

bool CheckJob(std::string_view text, const std::string& path) {
  Warnings warnings;
  const auto job = Accepted([&] { return ParseJob(text, path, Variables(kVariableArguments), warnings); });
  for (size_t step = 0; job && step < job->steps.size(); ++step) {
    Require(std::ranges::all_of(job->steps[step].inputs, [&](size_t input) { return input < step; }),
            "a step comes after its inputs");
    AsJson(job->steps[step].options);
  }
  return job.has_value();
}

bool FuzzHocon(std::string_view input) {
  if (!IsJobText(input)) return false;
  const auto tree = Accepted([&] { return ParseHocon(input); });
  if (tree) CheckTree(*tree);
  return CheckJob(input, "job.conf") || tree;
}

bool FuzzYaml(std::string_view input) {
  if (!IsJobText(input)) return false;
  const auto tree = Accepted([&] { return ParseYaml(input, StartOf("job.yaml"), Variables(kVariableArguments)); });
  if (!tree) return false;
  CheckTree(*tree);
  CheckJob(input, "job.yaml");
  return true;
}

/// The argument of -i, then a string of the job.
bool FuzzVariables(std::string_view input) {
  const std::vector<std::string> lines = SplitInput(input, 2);
  const std::string& text = lines[1];
  const auto variables = Accepted([&] { return Variables({lines[0]}); });
  if (!variables || !IsValidUtf8(text)) return false;
  for (const std::string& name : variables->Names()) {
    if (const auto value = Accepted([&] { return variables->Find(name, {}); })) AsJson(value->value());
  }
  const auto expanded = Accepted([&] { return variables->Expand(text, {}); });
  if (!expanded) return false;
  AsJson(*expanded);
  if (text.find("${") == std::string::npos) RequireEqual(expanded->text(), text, "text without a variable stays");
  return true;
}

/// Type::ToString does not quote the names of members.
bool HasPlainNames(const Type& type) {
  return std::ranges::all_of(type.children(), [](const Field& field) {
    return !field.name.empty() && field.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos &&
           HasPlainNames(field.type);
  });
}

/// The text of a type, or a `schema` block.
bool FuzzSchema(std::string_view input) {
  if (!IsJobText(input)) return false;
  const auto type = Accepted([&] { return ReadType(Node::String(std::string(input))); });
  if (type && HasPlainNames(*type)) {
    Require(ReadType(Node::String(type->ToString())) == *type, "a type is read back from its text");
  }
  Warnings warnings;
  const auto table = Accepted([&] { return ReadSchema(ParseHocon(input), "t", warnings); });
  if (!table) return type.has_value();
  for (size_t i = 0; i < table->columns.size(); ++i) {
    Require(FindField(table->columns, table->columns[i].name) == i, "no two columns have one name");
  }
  for (const std::string& name : table->primary_key) {
    Require(FindField(table->columns, name).has_value(), "the key is made of columns");
  }
  return true;
}

/// A file of SQL statements, or an InLong group.
bool FuzzLanguages(std::string_view input) {
  const auto tree_of = [](std::string_view text, const std::string& path) {
    Warnings warnings;
    Mistakes mistakes;
    Node tree = JobTreeOf(text, path, Variables(), warnings, mistakes);
    ReadJob(tree, path, warnings, mistakes);
    mistakes.ThrowIfAny();
    return tree;
  };
  if (!IsJobText(input) || input.find("${") != std::string_view::npos) return false;
  const std::optional<Node> job = Accepted([&] {
    return tree_of(input,
                   input.find("output {") != std::string_view::npos || input.starts_with('{') ? "job.conf" : "job.sql");
  });
  if (!job) return false;
  RequireEqual(JobAsHocon(tree_of(JobAsYaml(*job), "job.yaml")), JobAsHocon(*job), "its YAML reads back");
  RequireEqual(JobAsHocon(tree_of(JobAsHocon(*job), "job.conf")), JobAsHocon(*job), "its HOCON reads back");
  return true;
}

}  // namespace

Targets ConfigTargets() {
  return {{"hocon", FuzzHocon},
          {"yaml", FuzzYaml},
          {"variables", FuzzVariables},
          {"schema", FuzzSchema},
          {"languages", FuzzLanguages}};
}

}  // namespace etl::fuzz
