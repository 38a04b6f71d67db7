#include "cli/diagnostics.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "cli/builtin_plugins.h"
#include "config/excerpt/job_mask.h"
#include "config/job_text.h"
#include "config/known_secrets.h"
#include "config/spelling.h"
#include "engine/checkpoint/remote/mounts.h"
#include "engine/log.h"
#include "engine/terminal/screen.h"
#include "engine/terminal/source_excerpt.h"
#include "interop/seatunnel1/job.h"

namespace etl {
namespace {

constexpr size_t kMostShownDiagnostics = 100;  // Of errors, and again of warnings.

KnownKeys KeysOfAllOptions() {
  std::vector<OptionsDoc> docs = seatunnel1::HarmlessWords();
  docs.insert(docs.end(), {EnvOptionsDoc(), CommonOptionsDoc(), checkpoint::StorageOptionsDoc()});
  const Registry registry = BuiltinPlugins();
  for (const auto& plugin : registry.sources) docs.push_back(plugin.doc);
  for (const auto& plugin : registry.transforms) docs.push_back(plugin.doc);
  for (const auto& plugin : registry.sinks) docs.push_back(plugin.doc);
  return KnownKeys(docs);
}

class DiagnosticPrinter {
 public:
  /// Returns how many were left out.
  size_t Print(std::span<const Diagnostic> errors, std::span<const Diagnostic> warnings) {
    std::vector<std::pair<const Diagnostic*, LogLevel>> all;
    for (const Diagnostic& error : errors) all.emplace_back(&error, LogLevel::kError);
    for (const Diagnostic& warning : warnings) all.emplace_back(&warning, LogLevel::kWarning);
    std::ranges::stable_sort(all, {}, [](const auto& entry) {
      const Location& where = entry.first->where;  // What has no line comes last.
      return std::tuple(where.line == 0, where.file ? std::string_view(*where.file) : "", where.line, where.column);
    });
    std::map<LogLevel, size_t> counts;
    size_t left_out = 0;
    for (const auto& [diagnostic, level] : all) {
      if (++counts[level] > kMostShownDiagnostics) {
        ++left_out;
      } else {
        Log(level,
            Visible(MaskSecrets(MessageAt(diagnostic->where, diagnostic->message))) + ExcerptAt(diagnostic->where));
      }
    }
    return left_out;
  }

 private:
  std::string ExcerptAt(const Location& where) {
    if (!where.file || !where.text || where.line == 0) return "";
    if (!keys_) keys_ = KeysOfAllOptions();
    const auto [mask, is_new] = masks_.try_emplace(where.text.get());
    if (is_new) {
      mask->second = IsSqlJob(*where.file, *where.text) ? MaskSqlText(*where.text)
                                                        : MaskJobText(*where.text, IsYamlFile(*where.file), *keys_);
    }
    return SourceExcerpt(*where.text, mask->second, OffsetOf(where), std::to_string(where.line));
  }

  std::optional<KnownKeys> keys_;
  std::map<const std::string*, Mask> masks_;
};

std::string CountOfDiagnostics(size_t count, std::string_view noun) {
  return fmt::format("{}{} {}{}", count >= kMaxDiagnostics ? "at least " : "", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void LogJobError(const JobError& error) {
  const std::vector<Diagnostic>& mistakes = error.mistakes();
  const auto* wrong_job = dynamic_cast<const WrongJob*>(&error);
  const std::span<const Diagnostic> warnings = wrong_job ? wrong_job->warnings().all() : std::span<const Diagnostic>();
  if (mistakes.size() == 1 && !mistakes[0].where.file && warnings.empty()) return Log(LogLevel::kError, error.what());
  const size_t left_out = DiagnosticPrinter().Print(mistakes, warnings);
  Log(LogLevel::kError, fmt::format("found {}{}{}", CountOfDiagnostics(mistakes.size(), "error"),
                                    warnings.empty() ? "" : " and " + CountOfDiagnostics(warnings.size(), "warning"),
                                    left_out == 0 ? "" : fmt::format(", {} of them not shown", left_out)));
}

void LogWarnings(const Warnings& warnings) {
  const size_t left_out = DiagnosticPrinter().Print({}, warnings.all());
  if (left_out == 0) return;
  LogWarning("found {}, {} of them not shown", CountOfDiagnostics(warnings.all().size(), "warning"), left_out);
}

}  // namespace etl
