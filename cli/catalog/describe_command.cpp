#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "cli/catalog/catalog.h"
#include "cli/catalog/commands.h"
#include "cli/missing_plugins.h"
#include "cli/quiet_pipe.h"
#include "cli/report.h"
#include "config/option_text.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "transforms/sql/query_error.h"
#include "transforms/sql/stateful/aggregate.h"
#include "transforms/table_choice.h"
#include "udf/loader.h"

namespace etl::catalog {
namespace {

/// The options of a plugin, or of `env`.
struct Block {
  std::string kind;
  OptionsDoc doc;
  std::vector<OptionDoc> shared;  // Those that every block of its kind has.
};

std::vector<Block> AllBlocks() {
  std::vector<Block> blocks = {{"section", EnvOptionsDoc()}};
  const std::vector<OptionDoc> common = CommonOptionsDoc().options;
  const std::vector<OptionDoc> table_choice = TableChoiceDoc().options;
  for (auto& [kind, doc] : PluginDocs()) {
    Block block{std::string(SectionName(kind)), std::move(doc), common};
    const auto leave_out = [&](std::string_view key) {
      std::erase_if(block.shared, [&](const OptionDoc& option) { return option.key.starts_with(key); });
    };
    if (kind == StepKind::kSource) leave_out("plugin_input");
    if (kind == StepKind::kSink) leave_out("plugin_output");
    if (kind == StepKind::kSink) leave_out("watermark.");
    if (kind != StepKind::kSink) leave_out("output_mode");
    if (kind != StepKind::kSource) leave_out("reference");
    if (kind == StepKind::kTransform) block.shared.insert(block.shared.end(), table_choice.begin(), table_choice.end());
    blocks.push_back(std::move(block));
  }
  return blocks;
}

/// Prints each thing that has a name, and notes the names that it passes over.
class Describer {
 public:
  Describer(std::string name, const FunctionCatalog& udfs) : name_(std::move(name)), udfs_(udfs) {}

  void Run() {
    for (const Block& block : blocks_) {
      if (Is(block.doc.name)) DescribeBlock(block);
    }
    DescribeMissingPlugins();
    DescribeFormat();
    DescribeFunction();
    if (!found_) DescribeOptions();
    if (!found_) Fail();
  }

 private:
  bool Is(std::string_view candidate) {
    candidates_.emplace_back(candidate);
    return EqualsIgnoringCase(candidate, name_);
  }

  void Heading(std::string_view name, std::string_view kind) {
    if (std::exchange(found_, true)) PrintLine();
    Print("{} {}", screen_.Bold(Visible(name)), screen_.Dim(fmt::format("({})", kind)));
  }

  void Paragraph(std::string_view text) const { PrintWrapped(screen_, "  ", text); }

  static std::string Facts(const OptionDoc& option) {
    if (option.required) return TypeText(option) + "; required";
    return TypeText(option) + (option.default_value.empty() ? "" : "; default " + option.default_value);
  }

  void DescribeBlock(const Block& block) {
    Heading(block.doc.name, block.kind);
    Paragraph(block.doc.summary);
    if (!block.doc.options.empty()) PrintLine();
    for (const OptionDoc& option : block.doc.options) {
      const std::string facts = Facts(option);
      const bool fits = 4 + option.key.size() + DisplayWidth(facts) <= screen_.width;
      Print("  {}{}", screen_.Bold(option.key), fits ? "  " + screen_.Dim(facts) : "");
      if (!fits) PrintWrapped(screen_, "      ", facts);
      PrintWrapped(screen_, "      ", MeaningText(option));
    }
    if (!block.shared.empty()) {
      const auto key = [](std::string* out, const OptionDoc& option) { *out += option.key; };
      PrintLine();
      Paragraph(fmt::format("As every {}, it also takes {}.", block.kind, absl::StrJoin(block.shared, ", ", key)));
    }
    const std::vector<ForeignGroup> foreign = ForeignGroups(block.doc);
    if (!foreign.empty()) PrintLine("\n  Other options of SeaTunnel's:");
    for (const auto& [keys, treatment, reason] : foreign) {
      PrintWrapped(screen_, "  - ", fmt::format("{} ({}): {}", absl::StrJoin(keys, ", "), treatment, reason));
    }
  }

  /// An option is named with its plugin, or alone for that of each plugin.
  void DescribeOptions() {
    std::vector<std::string> told;  // Shared options, which are the same in each block.
    for (const Block& block : blocks_) {
      const std::string owner = block.doc.name + ".";
      const auto is_key = [&](const std::string& key) { return Is(owner + key) || Is(key); };
      const auto describe = [&](const OptionDoc& option, const std::string& title, const std::string& kind) {
        if (!is_key(option.key) && std::ranges::none_of(option.aliases, is_key)) return;
        if (std::ranges::count(told, title + kind) > 0) return;
        told.push_back(title + kind);
        Heading(title, kind);
        Paragraph(Facts(option));
        Paragraph(MeaningText(option));
      };
      for (const OptionDoc& option : block.doc.options) describe(option, owner + option.key, block.kind + " option");
      for (const OptionDoc& option : block.shared) describe(option, option.key, "common option");
      for (const auto& [keys, treatment, reason] : ForeignGroups(block.doc)) {
        const auto key = std::ranges::find_if(keys, [&](const std::string& foreign) {
          if (!foreign.ends_with('*')) return is_key(foreign);
          return AsciiUpper(name_).starts_with(AsciiUpper(owner + foreign.substr(0, foreign.size() - 1)));
        });
        if (key == keys.end()) continue;
        Heading(owner + *key, block.kind + " option of SeaTunnel's");
        Paragraph(fmt::format("{}: {}", treatment, reason));
      }
    }
  }

  void DescribeMissingPlugins() {
    for (const auto& [kind, names, instead] : SeaTunnelOnlyPlugins()) {
      for (const std::string& name : names) {
        if (!Is(name)) continue;
        Heading(name, fmt::format("{} of SeaTunnel's", SectionName(kind)));
        Paragraph(fmt::format("It is not supported; {}.", instead));
      }
    }
  }

  void DescribeFormat() {
    for (const auto& [name, summary] : FormatDocs()) {
      if (!Is(name)) continue;
      Heading(name, "format");
      Paragraph(summary);
      for (const Block& block : blocks_) {
        for (const OptionDoc& option : block.doc.options) {
          if (std::ranges::count(option.choices, name) == 0) continue;
          PrintWrapped(screen_, "  - ", fmt::format("{} {}: {} = {}", block.doc.name, block.kind, option.key, name));
        }
      }
    }
  }

  void DescribeBuiltin(const sql::FunctionDoc& doc, std::string_view kind) {
    Heading(doc.syntax, kind);
    Paragraph(doc.summary);
    if (!doc.alias.empty()) Paragraph(fmt::format("Also spelt {}.", doc.alias));
    Paragraph(fmt::format("`{}` gives `{}`.", doc.example, doc.example_result));
  }

  void DescribeFunction() {
    for (const std::vector<std::string>& names : {sql::BuiltinNames(), udfs_.Names(), udfs_.AggregateNames()}) {
      candidates_.insert(candidates_.end(), names.begin(), names.end());
    }
    for (const sql::StatefulFunctionDoc& doc : sql::StatefulFunctions()) {
      if (!Is(doc.name())) continue;
      Heading(doc.syntax, "SQL function with state");
      Paragraph(doc.summary);
      Paragraph(fmt::format("`{}`", doc.example));
    }
    const sql::BuiltinFunction* builtin = name_.empty() ? nullptr : sql::FindBuiltin(name_);
    if (builtin != nullptr) DescribeBuiltin(builtin->doc, "SQL function");
    for (const auto& [owner, functions] : DialectDocs()) {
      for (const sql::BuiltinFunction& function : functions) {
        if (Is(function.name()) || (!function.doc.alias.empty() && Is(function.doc.alias)))
          DescribeBuiltin(function.doc, fmt::format("in {} dialect", owner));
      }
    }
    if (const UserAggregate* udf = udfs_.FindAggregate(name_)) {
      Heading(AsciiUpper(name_), "aggregate UDF");
      Paragraph(fmt::format("From {}; {}. Its state has version {}.", udf->library(), SignatureOf(*udf),
                            udf->state_version()));
      if (sql::IsAggregate(name_, FunctionCatalog()))
        Paragraph("Queries call the built-in function, and never this one; rename it.");
    }
    if (const UserFunction* udf = udfs_.Find(name_)) {
      Heading(AsciiUpper(name_), "UDF");
      Paragraph(fmt::format("From {}; {}.", udf->library(), SignatureOf(*udf)));
      if (builtin == nullptr) return;
      Paragraph(sql::OutranksUserFunction(name_) ? "Queries call the built-in function, and never this one; rename it."
                                                 : "Queries call it in place of the built-in function.");
    }
  }

  [[noreturn]] void Fail() const {
    try {
      sql::RefuseUnsupportedFunction(name_, 0);
    } catch (const sql::QueryError& refusal) {
      throw JobError(refusal.what());
    }
    for (const Block& block : blocks_) {
      if (!AsciiUpper(name_).starts_with(AsciiUpper(block.doc.name + "."))) continue;
      const std::string hint = DidYouMean(name_, candidates_);
      throw JobError(
          fmt::format("{} has no option {}{}", block.doc.name, Excerpt(name_.substr(block.doc.name.size() + 1)),
                      hint.empty() ? fmt::format("; `etl-engine describe {}` shows them", block.doc.name) : hint));
    }
    const std::string hint = DidYouMean(name_, candidates_);
    throw JobError(
        fmt::format("no plugin, option, format or function is named {}{}", Excerpt(name_),
                    hint.empty() ? "; `etl-engine list` shows them, and takes --lib FOLDER for UDFs" : hint));
  }

  const std::string name_;
  const FunctionCatalog& udfs_;
  const Screen screen_ = Screen::OfStandardOutput();
  const std::vector<Block> blocks_ = AllBlocks();
  std::vector<std::string> candidates_;
  bool found_ = false;
};

}  // namespace
}  // namespace etl::catalog

namespace etl {

ExitStatus DescribeCommand(const JobArguments& arguments, const std::string& name) {
  FunctionCatalog udfs;
  LoadUdfs(UdfFolders(arguments), udfs);
  const QuietPipe quiet;
  catalog::Describer(name, udfs).Run();
  return kSuccess;
}

}  // namespace etl
