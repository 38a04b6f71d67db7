#include "cli/testing/offline_job.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/testing/case_folder.h"
#include "engine/data/text.h"

namespace etl::testing {
namespace {

constexpr std::string_view kStandInLead = "UnsetVariable";
constexpr size_t kMostStandIns = 200;

/// Valid as a topic, a table and a path, and as the Base64 that shade.identifier asks for.
std::string StandIn(size_t number) { return fmt::format("{}{:03}", kStandInLead, number); }

bool SamePlace(const Location& one, const Location& other) {
  return one.file && other.file && *one.file == *other.file && one.line == other.line && one.column == other.column;
}

bool IsAt(const JobError& error, const Location& where) {
  return std::ranges::any_of(error.mistakes(), [&](const Diagnostic& found) { return SamePlace(found.where, where); });
}

/// A quoted variable without a value stays as it is written.
bool LacksValue(const std::string& text) {
  return text.find(kStandInLead) != std::string::npos || text.find("${") != std::string::npos;
}

/// Keeps the dialect, as far as the job tells it.
std::string StandInUrl(const std::string& url, const Node* driver) {
  const std::string hints = url.substr(0, url.find("//")) + (driver != nullptr ? driver->text() : "");
  for (const std::string_view dialect : {"sqlite", "mysql", "mariadb"}) {
    if (hints.find(dialect) != std::string::npos) return fmt::format("jdbc:{}://unused.invalid/unused", dialect);
  }
  return "jdbc:postgresql://unused.invalid/unused";
}

Node WithoutKey(const Node& options, std::string_view key) {
  const auto is_below = [](std::string_view inner, std::string_view outer) {
    return inner.size() > outer.size() && inner.starts_with(outer) && inner[outer.size()] == '.';
  };
  std::vector<Node::Member> members;
  for (Node::Member member : options.members()) {
    if (member.key == key || is_below(member.key, key)) continue;
    if (is_below(key, member.key) && !member.value.members().empty()) {
      member.value = WithoutKey(member.value, key.substr(member.key.size() + 1));
      if (member.value.members().empty()) continue;
    }
    members.push_back(std::move(member));
  }
  return Node::Object(std::move(members), options.where());
}

/// The options that bear on the rows of a source, or on what a sink makes of its own.
Node WithoutPlaces(const Node& options, const StepSpec& step) {
  Node rest = Without(options, {"url",
                                "user",
                                "username",
                                "password",
                                "properties",
                                "bootstrap.servers",
                                "kafka.config",
                                "consumer.group",
                                "schema.registry",
                                "path",
                                "bucket",
                                "access_key",
                                "secret_key",
                                "access_secret",
                                "session_token",
                                "region",
                                "fs.s3a",
                                "hadoop_s3_properties",
                                "fs.defaultFS",
                                "webhdfs_address",
                                "hdfs_site_path",
                                "remote_user",
                                "ca_file"});
  if (step.kind == StepKind::kSink) {
    return Without(rest, {"topic", "database", "table", "tmp_path", "transaction_prefix"});
  }
  const Node* const tables = rest.Find("tables_configs");
  if (tables == nullptr) return rest;
  std::vector<Node> entries;
  for (const Node& entry : tables->items()) entries.push_back(WithoutPlaces(entry, step));
  return With(rest, "tables_configs", Node::List(std::move(entries)));
}

[[noreturn]] void Demand(const std::string& name, const Location& where) {
  throw JobError(where,
                 fmt::format("${{{0}}} has no value, and a test can do without one only for a server, a login or a "
                             "target; give it with -i {0}=VALUE, or as variables {{ {0} = VALUE }} in {1}",
                             name, kSettingsFile));
}

/// Whether a regular expression among these options has a group of that name, which a replacement calls ${name}.
bool HasGroup(const Node& options, const std::string& name) {
  return std::ranges::any_of(options.members(), [&](const Node::Member& option) {
    return option.value.text().find('<' + name + '>') != std::string::npos;
  });
}

/// In quotes, a variable without a value is no error of the job's: it stays as it is written, and would reach the rows.
void RefuseUnfilled(const Node& value, const StepSpec& step, const std::vector<std::string>& given) {
  const auto is_of_name = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; };
  const std::string& text = value.text();
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 1)) {
    const auto begin = text.begin() + static_cast<std::ptrdiff_t>(at) + 2;
    const auto end = std::find_if_not(begin, text.end(), is_of_name);
    if (end == begin || end == text.end() || *end != '}') continue;
    const std::string name(begin, end);
    if (IsTablePlaceholder(name) || std::ranges::count(given, name) > 0 || HasGroup(step.options, name)) continue;
    Demand(name, value.where());
  }
  for (const Node& item : value.items()) RefuseUnfilled(item, step, given);
  for (const Node::Member& member : value.members()) RefuseUnfilled(member.value, step, given);
}

}  // namespace

Node Without(const Node& options, std::initializer_list<std::string_view> keys) {
  Node rest = options;
  for (const std::string_view key : keys) rest = WithoutKey(rest, key);
  return rest;
}

Node With(const Node& options, const std::string& key, Node value) {
  std::vector<Node::Member> members = WithoutKey(options, key).members();
  members.push_back({key, options.where(), std::move(value)});
  return Node::Object(std::move(members), options.where());
}

Node WithoutConnection(const StepSpec& step) {
  Node options = step.options;
  const auto replace = [&](const std::string& key, const std::string& text) {
    if (const Node* given = step.options.Find(key)) options = With(options, key, Node::String(text, given->where()));
  };
  if (EqualsIgnoringCase(step.plugin, "Kafka")) {
    options =
        Without(options, {"kafka.config", "schema.registry.basic", "schema.registry.bearer", "schema.registry.ssl"});
    replace("bootstrap.servers", "unused.invalid:9092");
    replace("schema.registry.url", "http://unused.invalid");
  } else if (const Node* url = step.options.Find("url"); url != nullptr && LacksValue(url->text())) {
    replace("url", StandInUrl(url->text(), step.options.Find("driver")));
  }
  return EqualsIgnoringCase(step.plugin, "Jdbc") ? Without(options, {"properties"}) : options;
}

OfflineJob::OfflineJob(JobArguments arguments) {
  // Only a variable whose lack stops the job gets a stand-in, so that ${?name} stays unset.
  std::vector<Unset> asked;
  arguments.last_resort = [&](std::string_view name, const Location& where) -> std::optional<std::string> {
    for (size_t i = 0; i < unset_.size(); ++i) {
      if (SamePlace(unset_[i].where, where)) return StandIn(i);
    }
    if (!IsTablePlaceholder(name)) asked.push_back({std::string(name), where});
    return std::nullopt;
  };
  while (!job_) {
    try {
      job_ = std::make_unique<LoadedJob>(arguments, LoadedJob::Use::kInspect);
    } catch (const JobError& error) {
      std::erase_if(asked, [&](const Unset& variable) { return !IsAt(error, variable.where); });
      if (asked.empty() || unset_.size() >= kMostStandIns) {
        BlameStandIn(error);
        throw;
      }
      unset_.push_back(asked.front());
      asked.clear();
    }
  }
  const std::vector<std::string> given = Variables(arguments.variables).Names();
  for (const StepSpec& step : spec().steps) CheckStandIns(step, given);
}

Plan OfflineJob::NewPlan(const Registry& plugins, FileSystem& files) {
  try {
    return job_->NewPlanToRun(plugins, files, std::nullopt);
  } catch (const JobError& error) {
    BlameStandIn(error);
    throw;
  }
}

void OfflineJob::CheckStandIns(const StepSpec& step, const std::vector<std::string>& given) const {
  RefuseStandIn(Node::String(step.output));
  const Node options = step.kind == StepKind::kTransform ? step.options : WithoutPlaces(step.options, step);
  RefuseStandIn(options);
  if (step.kind != StepKind::kSink) RefuseUnfilled(options, step, given);  // A sink has placeholders of its own.
}

void OfflineJob::RefuseStandIn(const Node& value) const {
  for (size_t i = 0; value.text().find(kStandInLead) != std::string::npos && i < unset_.size(); ++i) {
    if (value.text().find(StandIn(i)) != std::string::npos) Demand(unset_[i].name, unset_[i].where);
  }
  for (const Node& item : value.items()) RefuseStandIn(item);
  for (const Node::Member& member : value.members()) RefuseStandIn(member.value);
}

void OfflineJob::BlameStandIn(const JobError& error) const {
  RefuseStandIn(Node::String(error.what()));
  for (const Unset& variable : unset_) {
    if (IsAt(error, variable.where)) Demand(variable.name, variable.where);
  }
}

}  // namespace etl::testing
