#include "config/options_doc.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <string_view>

namespace etl {
namespace {

std::string TableCell(const std::string& text) { return absl::StrReplaceAll(text, {{"|", "\\|"}, {"\n", " "}}); }

std::string CodeSpan(const std::string& text) {
  if (text.empty()) return "";
  return text.find('`') == std::string::npos ? fmt::format("`{}`", text) : fmt::format("`` {} ``", text);
}

std::string CodeSpans(const std::vector<std::string>& words) {
  return absl::StrJoin(words, ", ", [](std::string* out, const std::string& word) { *out += CodeSpan(word); });
}

std::string OptionRow(const OptionDoc& option) {
  std::string meaning = option.doc;
  if (!option.choices.empty()) meaning += fmt::format(" One of {}.", CodeSpans(option.choices));
  if (!option.unsupported_choices.empty()) {
    meaning += fmt::format(" Not supported: {}.", CodeSpans(option.unsupported_choices));
  }
  if (!option.required_when.empty()) meaning += fmt::format(" Required when {}.", CodeSpan(option.required_when));
  if (!option.aliases.empty()) meaning += fmt::format(" Also spelt {}.", CodeSpans(option.aliases));
  if (!option.example.empty()) meaning += fmt::format(" Example: {}.", CodeSpan(option.example));
  const std::string type = option.range.empty() ? option.type : fmt::format("{}, {}", option.type, option.range);
  return fmt::format("| `{}` | {} | {} | {} |\n", option.key, type,
                     option.required ? "required" : TableCell(CodeSpan(option.default_value)), TableCell(meaning));
}

/// Neighbours with the same reason share a row.
std::string ForeignRows(const std::vector<ForeignOptionDoc>& options, std::string_view treatment) {
  std::string rows;
  std::vector<std::string> keys;
  for (size_t i = 0; i < options.size(); ++i) {
    const ForeignOptionDoc& option = options[i];
    keys.push_back(option.key);
    const bool shared = i + 1 < options.size() && options[i + 1].reason == option.reason &&
                        options[i + 1].harmless_values == option.harmless_values;
    if (shared) continue;
    std::vector<std::string> harmless = option.harmless_values;
    for (std::string& value : harmless) value = value.empty() ? "\"\"" : value;
    const std::string exception = harmless.empty() ? "" : " unless " + TableCell(CodeSpans(harmless));
    rows += fmt::format("| {} | {}{} | {} |\n", CodeSpans(keys), treatment, exception, TableCell(option.reason));
    keys.clear();
  }
  return rows;
}

}  // namespace

std::string RenderMarkdown(const OptionsDoc& doc) {
  std::string text = fmt::format("## {}\n\n{}\n", doc.name, doc.summary);
  if (!doc.options.empty()) text += "\n| Option | Type | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const OptionDoc& option : doc.options) text += OptionRow(option);
  const std::string foreign =
      ForeignRows(doc.ignored, "ignored") + ForeignRows(doc.ineffective, "warning") + ForeignRows(doc.refused, "error");
  if (!foreign.empty()) text += "\n| Other SeaTunnel option | Treatment | Why |\n| --- | --- | --- |\n" + foreign;
  return text;
}

}  // namespace etl
