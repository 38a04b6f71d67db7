#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "cli/builtin_plugins.h"
#include "cli/preview/commands.h"
#include "cli/preview/plan_text.h"
#include "cli/preview/watched_source.h"
#include "cli/quiet_pipe.h"
#include "cli/report.h"
#include "config/duration.h"
#include "config/known_secrets.h"
#include "engine/plan/reach.h"
#include "engine/terminal/screen.h"

namespace etl::preview {
namespace {

/// A column, or a member of a row at any depth.
struct SchemaLine {
  std::string branch;  // The lines of the tree that lead to it.
  std::string name;
  std::string path;  // With the names of the rows around it.
  std::string type;
  std::string remark;
};

/// A step as both formats show it.
struct StepView {
  struct Schema {
    std::string title;
    std::vector<SchemaLine> lines;
  };
  struct Input {
    size_t step;
    std::string table;  // If that step has several.
  };

  std::vector<Input> inputs;
  int lanes = 0;  // The threads of all the sources and operators that reach it with no operator between.
  bool follows_operator = false;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<Schema> schemas;
};

std::string LanesOf(const StepView& view) { return Counted(view.lanes, view.follows_operator ? "thread" : "lane"); }

/// The type with "row" for the row inside it, whose fields go to `members`.
std::string OutlineOf(const Type& type, std::span<const Field>& members) {
  const std::span<const Field> children = type.children();
  if (type.id() == TypeId::kArray) return fmt::format("array<{}>", OutlineOf(children[0].type, members));
  if (type.id() == TypeId::kMap) {
    return fmt::format("map<{}, {}>", children[0].type.ToString(), OutlineOf(children[1].type, members));
  }
  if (type.id() != TypeId::kRow) return type.ToString();
  members = children;
  return "row";
}

void AddSchemaLines(std::span<const Field> fields, const FieldUse& use, const std::string& margin,
                    const std::string& parents, std::vector<SchemaLine>& lines) {
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const bool last = i + 1 == fields.size();
    const bool unread = use.member(i).unused();
    std::span<const Field> members;
    lines.push_back({margin + (last ? "└─ " : "├─ "), Visible(field.name), parents + field.name,
                     Visible(OutlineOf(field.type, members)), unread ? "never read" : ""});
    // The remark on a whole row is not repeated for its members.
    const bool in_part = !unread && field.type.id() == TypeId::kRow;
    AddSchemaLines(members, in_part ? use.member(i) : FieldUse::Whole(), margin + (last ? "   " : "│  "),
                   parents + field.name + ".", lines);
  }
}

StepView::Schema SchemaOf(const Table& table, const FieldUse& use, bool changes) {
  StepView::Schema schema{table.id};
  if (!table.primary_key.empty()) schema.title += fmt::format(", key ({})", absl::StrJoin(table.primary_key, ", "));
  if (changes) schema.title += ", with updates and deletes";
  AddSchemaLines(table.columns, use, "", "", schema.lines);
  return schema;
}

/// As Dataflow decides it, but a sink tells its routing only once it is open.
std::string ExchangeBefore(const PlanStep& step, const StepView& view) {
  const std::string writers = Counted(step.parallelism, "writer");
  const bool may_route = step.parallelism > 1 && !step.sink->target().empty();
  if (view.lanes != step.parallelism) {
    return fmt::format("from {} to {}{}", LanesOf(view), writers,
                       may_route ? "; by key if the target has one, and to one writer if it takes no more" : "");
  }
  return may_route ? "only if the target has a key or takes one writer, which shows once it is open" : "none";
}

void DescribeSink(const PlanStep& step, bool takes_letters, StepView& view) {
  if (takes_letters) view.facts.emplace_back("from", "the rows that any step rejects");
  view.facts.emplace_back("runs", "as " + Counted(step.parallelism, "writer"));
  if (!takes_letters) view.facts.emplace_back("exchange", ExchangeBefore(step, view));
  if (std::string target = step.sink->target(); !target.empty()) view.facts.emplace_back("target", std::move(target));
  const Guarantee guarantee = step.sink->guarantee();
  view.facts.emplace_back("guarantee", guarantee.promise);
  if (!guarantee.strengthen.empty()) view.facts.emplace_back("stronger", "with " + guarantee.strengthen);
}

std::string WatermarkText(const WatermarkSpec& watermark) {
  std::string text = watermark.field;
  if (watermark.delay_ms > 0) text += " minus " + DurationText(watermark.delay_ms);
  text += ", the lowest of all splits";
  if (watermark.idle_timeout_ms) text += "; one is idle after " + DurationText(*watermark.idle_timeout_ms);
  return text;
}

/// "by city", or "by id and by order_id" for two ports.
std::string ExchangeKeyText(const Plan& plan, const PlanStep& step) {
  const std::vector<std::vector<size_t>>& keys = step.keyed->traits().keys;
  std::vector<std::string> ports;
  for (size_t port = 0; port < keys.size(); ++port) {
    std::vector<std::string> names;
    const TablePtr& table = port == 0 ? step.input : plan.steps[step.ports[port]].output;
    for (const size_t column : keys[port]) names.push_back(table->columns[column].name);
    if (!names.empty()) ports.push_back("by " + absl::StrJoin(names, ", "));
  }
  return ports.empty() ? "all rows to one thread" : absl::StrJoin(ports, " and ");
}

std::string StateText(const OperatorTraits& traits, JobMode mode) {
  if (mode == JobMode::kBatch) return "is kept until the input ends";
  if (traits.transient) return "is in no checkpoint";
  if (traits.ttl_ms) return fmt::format("expires {} after its last write", DurationText(*traits.ttl_ms));
  if (!traits.grows_with.empty()) return "GROWS WITHOUT BOUND, with " + traits.grows_with;
  return "is freed as time passes";
}

/// Empty if time means nothing to it.
std::string OperatorTimeText(const OperatorTraits& traits, const EnvOptions& env) {
  if (env.mode == JobMode::kBatch) return "";
  if (traits.goes_by_clock) return "the machine's clock";
  std::vector<std::string> facts;
  if (traits.can_drop_late) {
    facts.emplace_back(env.rejects_late_rows ? "late rows go to the dead letters"
                                             : "late rows are counted and dropped");
  }
  if (traits.watermark_lag_ms > 0) facts.push_back("it is passed on less " + DurationText(traits.watermark_lag_ms));
  return facts.empty() ? "" : "the lowest of its inputs; " + absl::StrJoin(facts, "; ");
}

void DescribeOperator(const Plan& plan, const PlanStep& step, StepView& view) {
  const OperatorTraits& traits = step.keyed->traits();
  view.facts.emplace_back("does", traits.summary);
  view.facts.emplace_back("runs", "on " + Counted(step.parallelism, "thread"));
  view.facts.emplace_back("exchange", ExchangeKeyText(plan, step));
  view.facts.emplace_back("watermark", OperatorTimeText(traits, plan.env));
  view.facts.emplace_back("state", StateText(traits, plan.env.mode));
  view.facts.emplace_back("gives", traits.yields_changes ? "inserts, updates and deletes" : "only inserts");
}

void DescribeSource(const PlanStep& step, StepView& view) {
  const auto& source = static_cast<const WatchedSource&>(*step.source);
  view.facts.emplace_back("runs",
                          step.only_looked_up ? "only when a query looks rows up by key" : "on " + LanesOf(view));
  if (step.watermark && !step.only_looked_up) view.facts.emplace_back("watermark", WatermarkText(*step.watermark));
  if (source.skips_bad_records()) view.facts.emplace_back("bad rows", "are skipped");
  const std::vector<TablePtr> tables = source.tables();
  for (size_t i = 0; i < tables.size(); ++i) {
    view.schemas.push_back(
        SchemaOf(*tables[i], step.only_looked_up ? FieldUse::Whole() : source.use(i), source.YieldsChanges(i)));
  }
}

/// Fills in the inputs and the lanes.
void Connect(const Plan& plan, std::vector<StepView>& views) {
  for (size_t from = 0; from < plan.steps.size(); ++from) {
    const PlanStep& step = plan.steps[from];
    const std::vector<TablePtr> tables = step.source ? step.source->tables() : std::vector{step.output};
    for (const TablePtr& table : tables) {
      for (const size_t to : ConsumersOf(step, table.get())) {
        views[to].inputs.push_back({from, tables.size() > 1 ? table->id : ""});
      }
    }
    views[from].follows_operator = FollowsOperator(plan, from);
    if (!step.source && !step.keyed) continue;
    std::vector<bool> reached(plan.steps.size());
    reached[from] = true;
    for (size_t index = from; index < plan.steps.size(); ++index) {
      if (!reached[index]) continue;
      views[index].lanes += step.parallelism;
      for (const size_t consumer : plan.steps[index].consumers) reached[consumer] = !plan.steps[consumer].keyed;
    }
  }
}

std::vector<StepView> ViewsOf(const Plan& plan) {
  std::vector<StepView> views(plan.steps.size());
  Connect(plan, views);
  for (size_t index = 0; index < views.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    StepView& view = views[index];
    if (step.source) DescribeSource(step, view);
    if (step.sink) DescribeSink(step, index == plan.dead_letters, view);
    if (step.keyed) DescribeOperator(plan, step, view);
    if (!step.transform) continue;
    view.facts.emplace_back("runs", fmt::format("on {}, with its input", LanesOf(view)));
    if (!step.part.empty()) continue;  // Its columns are the query's own affair.
    if (step.output) {
      view.schemas.push_back(SchemaOf(*step.output, FieldUse::Whole(), step.yields_changes));
    } else {
      view.facts.emplace_back("table", "is dropped");
    }
  }
  return views;
}

void PrintFact(const Screen& screen, std::string label, const std::string& text) {
  constexpr size_t kMargin = 13;
  for (const std::string& line : WrapToWidth(Visible(MaskSecrets(text)), screen.width - kMargin)) {
    Print("  {}{}", screen.Dim(PadToWidth(std::exchange(label, ""), kMargin - 2)), line);
  }
}

void PrintSchema(const Screen& screen, const StepView::Schema& schema) {
  PrintFact(screen, "table", schema.title);
  size_t names = 0;
  size_t types = 0;
  for (const SchemaLine& line : schema.lines) {
    names = std::max(names, DisplayWidth(line.branch + line.name));
    types = std::max(types, DisplayWidth(line.type));
  }
  for (const auto& [branch, name, path, type, remark] : schema.lines) {
    Print("{:13}{}{}  {}", "", screen.Dim(branch), PadToWidth(name, names - DisplayWidth(branch)),
          remark.empty() ? type : PadToWidth(type, types + 2) + screen.Dim(remark));
  }
}

void PrintAsText(const Plan& plan, const std::vector<StepView>& views) {
  const Screen screen = Screen::OfStandardOutput();
  Print("job {}", screen.Bold(Visible(plan.name)));
  const std::string_view checkpoints = HasPeriodicCheckpoints(plan) ? "with periodic checkpoints"
                                       : TakesCheckpoints(plan)     ? "with one checkpoint, at the end"
                                                                    : "without checkpoints";
  PrintFact(screen, "mode",
            fmt::format("{}, {}", plan.env.mode == JobMode::kBatch ? "BATCH" : "STREAMING", checkpoints));
  PrintFact(screen, "bad rows",
            plan.dead_letters ? "go to the dead letters" : "end the job, unless their step skips them");
  for (size_t index = 0; index < views.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    const std::string plugin = index == plan.dead_letters ? step.plugin + ", " : "";
    Print("\n{} {} {}", KindOf(step), screen.Bold(Visible(NameOf(step))),
          screen.Dim("(" + plugin + Visible(PlaceOf(step)) + ")"));
    std::vector<std::string> inputs;
    for (const auto& [from, table] : views[index].inputs) {
      inputs.push_back(plan.steps[from].name + (table.empty() ? "" : "[" + table + "]"));
    }
    PrintFact(screen, "from", absl::StrJoin(inputs, ", "));
    for (const auto& [label, text] : views[index].facts) PrintFact(screen, label, text);
    for (const StepView::Schema& schema : views[index].schemas) PrintSchema(screen, schema);
  }
}

/// Mermaid reads HTML, Markdown, formulas and some of its own keywords even inside quotes, so all but the plainest
/// characters become entity codes.
std::string MermaidText(std::string_view raw) {
  const std::string text = Visible(MaskSecrets(raw));
  const auto is_alnum = [&](size_t i) { return i < text.size() && absl::ascii_isalnum(text[i]); };
  std::string label;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const std::string_view before = std::string_view(text).substr(0, i);
    const bool in_word = letter == '_' && is_alnum(i - 1) && is_alnum(i + 1);
    const bool is_harmless = std::string_view(" ,.()-/=").find(letter) != std::string_view::npos &&
                             !before.ends_with("direction") && !before.ends_with("www");
    if (is_alnum(i) || !absl::ascii_isascii(letter) || in_word || is_harmless) {
      label += letter;
    } else {
      label += fmt::format("#{};", static_cast<int>(letter));
    }
  }
  return label;
}

std::string MermaidLabel(const PlanStep& step, const StepView& view) {
  constexpr size_t kMostLines = 40;  // Mermaid refuses a diagram of more than 50,000 characters.
  std::vector<std::string> lines;
  for (const auto& [label, text] : view.facts) {
    if (label == "runs" && !step.transform) lines.push_back(MermaidText("runs " + text));
    if (label == "state") lines.push_back(MermaidText("state " + text));
    if (label == "target" || label == "does") lines.push_back(MermaidText(text));
    if (label == "guarantee") lines.push_back(MermaidText(text.substr(0, text.find(':'))));
  }
  for (const StepView::Schema& schema : view.schemas) {
    lines.push_back(view.schemas.size() > 1 ? "<br/><b>" + MermaidText(schema.title) + "</b>" : "");
    for (const auto& [branch, name, path, type, remark] : schema.lines) {
      lines.push_back(fmt::format("{} <i>{}</i>{}", MermaidText(path), MermaidText(type),
                                  remark.empty() ? "" : " (" + remark + ")"));
    }
  }
  if (lines.size() > kMostLines) {
    lines[kMostLines - 1] = fmt::format("and {} more", lines.size() - kMostLines + 1);
    lines.resize(kMostLines);
  }
  std::string label = fmt::format("<b>{}</b><br/>{}", MermaidText(NameOf(step)), MermaidText(PlaceOf(step)));
  for (const std::string& line : lines) label += "<br/>" + line;
  return label;
}

void PrintAsMermaid(const Plan& plan, const std::vector<StepView>& views) {
  PrintLine(R"(%%{init: {"flowchart": {"wrappingWidth": 400}}}%%)");
  PrintLine("flowchart TD");
  for (size_t index = 0; index < views.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    const bool is_inner = step.transform || step.keyed;
    Print("  s{}{}\"{}\"{}", index, is_inner ? '[' : '(', MermaidLabel(step, views[index]), is_inner ? ']' : ')');
  }
  for (size_t index = 0; index < views.size(); ++index) {
    const PlanStep& step = plan.steps[index];
    const bool exchanges = step.keyed || (step.sink && views[index].lanes != step.parallelism);
    for (const auto& [from, table] : views[index].inputs) {
      std::string label = table.empty() ? "" : "table " + table;
      if (exchanges) label += label.empty() ? "exchange" : ", exchange";
      Print("  s{} -->{} s{}", from, label.empty() ? "" : "|\"" + MermaidText(label) + "\"|", index);
    }
    if (plan.dead_letters && index != plan.dead_letters) Print("  s{} -.-> s{}", index, *plan.dead_letters);
  }
}

}  // namespace
}  // namespace etl::preview

namespace etl {

ExitStatus ExplainCommand(const JobArguments& arguments, const ExplainArguments& explain) {
  Registry registry = BuiltinPlugins();
  for (Plugin<Source>& plugin : registry.sources) {
    plugin.create = [create = std::move(plugin.create)](const PluginContext& context) {
      return std::make_unique<preview::WatchedSource>(create(context));
    };
  }
  LoadedJob job(arguments, LoadedJob::Use::kInspect);
  const Plan plan = job.NewPlan(registry);
  const QuietPipe quiet;
  (explain.format == "mermaid" ? preview::PrintAsMermaid : preview::PrintAsText)(plan, preview::ViewsOf(plan));
  return kSuccess;
}

}  // namespace etl
