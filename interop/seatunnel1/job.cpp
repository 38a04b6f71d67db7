#include "interop/seatunnel1/job.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "config/suggest.h"
#include "interop/seatunnel1/field_names.h"
#include "interop/seatunnel1/filters.h"

namespace etl::seatunnel1 {
namespace {

using Step = Flow::Step;

constexpr size_t kMostBlocks = 1000;

/// `sql { query { ... } query { ... } }` is one filter for each query. The first reads, and the last names, the tables
/// that the whole does.
std::vector<Node> Unchained(const Node& filter) {
  const Node* chain = filter.Find("query");
  if (chain == nullptr || chain->is_scalar() || !PluginBlock(filter).Is("sql")) return {filter};
  const std::vector<Node> queries = chain->is_list() ? chain->items() : std::vector{*chain};
  std::vector<Node> filters;
  for (const Node& query : queries) {
    Block block(query.where());
    for (const auto& [key, where, value] : filter.members()) {
      const bool is_of_first = key == "source_table_name" || key == "table_name";
      if (key == "sql") throw JobError(where, "a sql filter has either this option or query blocks");
      if (key == "plugin_name" || (key != "query" && &query == (is_of_first ? &queries.front() : &queries.back())))
        block.Set(key, value);
    }
    for (const Node::Member& member : query.members()) block.Set(member.key, member.value);
    filters.push_back(block.ToNode());
  }
  return filters;
}

/// The one of that name, or of a name that is a slip away from it.
const Node::Member* SectionLike(const Node& root, const std::string& name) {
  const auto found = std::ranges::find_if(root.members(), [&](const Node::Member& member) {
    return !member.value.is_scalar() && (member.key == name || ClosestMatch(member.key, {name}) != nullptr);
  });
  return found == root.members().end() ? nullptr : &*found;
}

std::vector<PluginBlock> BlocksOf(const Node& root, const std::string& name) {
  const Node* section = root.Find(name);
  if (const Node::Member* slip = section == nullptr ? SectionLike(root, name) : nullptr) {
    throw JobError(slip->where, fmt::format(R"(there is no section {}; did you mean "{}"?)", Excerpt(slip->key), name));
  }
  if (section != nullptr && !section->is_list() && !section->is_null() &&
      (!section->is_object() || !section->members().empty())) {
    throw JobError(section->where(),
                   fmt::format("the {} section holds plugin blocks, not {}", name, Describe(section->kind())));
  }
  std::vector<PluginBlock> blocks;
  for (const Node& written : section != nullptr ? section->items() : std::vector<Node>()) {
    for (const Node& block : name == "filter" ? Unchained(written) : std::vector{written}) blocks.emplace_back(block);
    if (blocks.size() > kMostBlocks)
      throw JobError(written.where(), fmt::format("the {} section has more than {} blocks", name, kMostBlocks));
  }
  if (blocks.empty() && name != "filter") {
    throw JobError(section != nullptr ? section->where() : Location{root.where().file},
                   fmt::format("the job needs an {0}, as in {0} {{ {1} }}", name,
                               name == "input" ? R"(file { path = "..." })" : "stdout {}"));
  }
  return blocks;
}

[[noreturn]] void RefuseFilter(const PluginBlock& filter) {
  if (filter.Is("script") || filter.Is("udfregister")) {
    throw JobError(
        filter.where(),
        fmt::format("the filter {} runs code for the JVM; put a UDF library in lib/, and call it in a sql filter",
                    filter.name()));
  }
  if (filter.Is("table") || filter.Is("dict")) {
    throw JobError(
        filter.where(),
        fmt::format("the filter {} is not supported; read the file with an input, and join it", filter.name()));
  }
  std::vector<std::string> names = RowFilterNames();
  std::ranges::move(QueryFilterNames(), std::back_inserter(names));
  std::ranges::sort(names);
  const std::string hint = DidYouMean(filter.name(), names);
  throw JobError(filter.where(), fmt::format("there is no filter {}{}", Excerpt(filter.name()),
                                             hint.empty() ? "; the filters are " + absl::StrJoin(names, ", ") : hint));
}

class Translation {
 public:
  Translation(const Node& root, Warnings& warnings)
      : root_(root), job_{.env = Block(root.where()), .warnings = warnings} {
    mistakes_.Try([&] { inputs_ = BlocksOf(root, "input"); });
    mistakes_.Try([&] { filters_ = BlocksOf(root, "filter"); });
    mistakes_.Try([&] { outputs_ = BlocksOf(root, "output"); });
    mistakes_.ThrowIfAny();
    job_.streams = std::ranges::any_of(inputs_, Streams);
    job_.keeps_state =
        job_.streams &&
        (std::ranges::any_of(inputs_, AsksForState) || std::ranges::any_of(outputs_, AsksForState) ||
         std::ranges::any_of(filters_, [](const PluginBlock& filter) { return filter.Is("watermark"); }));
  }

  Node Make() && {
    mistakes_.Try([&] { ReadSparkSection(); });
    if (const Node* filters = root_.Find("filter")) NoteWords(*filters, job_);
    const auto main =
        std::ranges::find_if(inputs_, [&](const PluginBlock& input) { return Streams(input) == job_.streams; });
    Step events = 0;
    for (PluginBlock& input : inputs_) {
      const Step step = AddNamed(input, "table_name", [&](const std::string& stem) { return AddInput(input, stem); });
      if (&input == &*main) events = step;
    }
    for (PluginBlock& filter : filters_) {
      events = AddNamed(filter, "",
                        [&](const std::string& stem) { return AddFilter(filter, InputOf(filter, events), stem); });
    }
    for (PluginBlock& output : outputs_) mistakes_.Try([&] { AddOutput(output, InputOf(output, events)); });
    mistakes_.ThrowIfAny();

    if (const Node* env = root_.Find("env")) {
      for (const Node::Member& member : env->members()) job_.env.Set(member.key, member.value);
    }
    Block job(root_.where());
    job.Set("env", job_.env);
    flow_.WriteTo(job, job_.warnings);
    return job.ToNode();
  }

 private:
  void ReadSparkSection() {
    job_.env.Set("job.mode", job_.streams ? "STREAMING" : "BATCH");
    const Node* section = root_.Find("spark");
    if (section == nullptr) return;
    Block named("spark", section->where());
    for (const Node::Member& member : section->members()) named.Set(member.key, member.value);
    PluginBlock spark(named.ToNode());
    job_.env.SetIfGiven("job.name", spark.Take("spark.app.name"));
    constexpr std::string_view kDuration = "spark.streaming.batchDuration";
    constexpr int64_t kYearSeconds = 31'536'000;
    const Node* written = spark.Peek(kDuration);
    if (written == nullptr || !job_.streams) return;
    const Location where = written->where();
    const int64_t seconds = spark.TakeNumber(kDuration).value_or(0);
    if (seconds < 1 || seconds > kYearSeconds)
      throw JobError(where, fmt::format("{} takes seconds, from 1 to {}", kDuration, kYearSeconds));
    job_.env.SetNumber("checkpoint.interval", seconds * 1000);
  }

  /// Registers the step that `add` gives under the block's names. A block that is wrong leaves a stand-in, so that
  /// those after it are checked too.
  Step AddNamed(PluginBlock& block, std::string_view second_key, const std::function<Step(const std::string&)>& add) {
    std::vector<Node> names;
    std::optional<Step> step;
    mistakes_.Try([&] {
      for (const std::string_view key : {std::string_view("result_table_name"), second_key}) {
        if (std::optional<Node> name = key.empty() ? std::nullopt : block.Take(key)) names.push_back(*std::move(name));
      }
      step = add(names.empty() || names.front().text().empty() ? absl::AsciiStrToLower(block.name())
                                                               : names.front().text());
      block.WarnOfRest(job_.warnings);
    });
    if (!step) step = flow_.AddSource(Block(block.where()), block.name(), /*is_reference=*/false);
    for (const Node& name : names) flow_.Register(name.text(), *step);
    return *step;
  }

  Step InputOf(PluginBlock& block, Step events) const {
    const std::optional<Node> name = block.Take("source_table_name");
    return name ? flow_.Require(*name) : events;
  }

  Step AddInput(PluginBlock& input, const std::string& stem) {
    const bool is_reference = job_.streams && !Streams(input);
    std::vector<Block> blocks = TranslateInput(input, job_);
    Step step = flow_.AddSource(std::move(blocks.front()), stem, is_reference);
    for (Block& block : std::span(blocks).subspan(1)) step = flow_.AddTransform(std::move(block), stem, {step});
    return step;
  }

  Step AddFilter(PluginBlock& filter, Step events, const std::string& stem) {
    if (std::optional<Block> block = TranslateRowFilter(filter))
      return flow_.AddTransform(*std::move(block), stem, {events});
    if (const std::optional<Step> step = TranslateQueryFilter(filter, events, stem, flow_, job_)) return *step;
    RefuseFilter(filter);
  }

  void AddOutput(PluginBlock& output, Step events) {
    std::vector<Block> blocks = TranslateOutput(output, job_);
    output.WarnOfRest(job_.warnings);
    blocks.insert(blocks.begin(), Block("Compute", output.where()).Set("remove", std::vector{std::string(kMetadata)}));
    const std::string stem = "to_" + absl::AsciiStrToLower(output.name());
    for (Block& block : std::span(blocks).first(blocks.size() - 1))
      events = flow_.AddTransform(std::move(block), stem, {events});
    flow_.AddSink(std::move(blocks.back()), events);
  }

  const Node& root_;
  JobSettings job_;
  std::vector<PluginBlock> inputs_;
  std::vector<PluginBlock> filters_;
  std::vector<PluginBlock> outputs_;
  Flow flow_;
  Mistakes mistakes_;
};

}  // namespace

bool IsJob(const Node& root) {
  return !root.Find("source") && !root.Find("sink") && (SectionLike(root, "input") || SectionLike(root, "output"));
}

Node Translate(const Node& root, Warnings& warnings) { return Translation(root, warnings).Make(); }

}  // namespace etl::seatunnel1
