#include <absl/strings/str_join.h>

#include <algorithm>

#include "cli/catalog/catalog.h"
#include "cli/catalog/commands.h"
#include "cli/quiet_pipe.h"
#include "cli/report.h"
#include "config/suggest.h"
#include "engine/data/text.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/functions/stateful_docs.h"
#include "udf/loader.h"

namespace etl::catalog {
namespace {

struct Listing {
  struct Entry {
    std::string name;
    std::string usage;  // The name, with the arguments of a function.
    std::string summary;
  };

  std::string kind;
  std::string title;
  std::vector<Entry> entries;
  bool is_long = false;  // Among other listings, its summaries would push all else off the screen.
};

/// Takes any letter case, and the singular.
std::string KindNamed(const std::string& word) {
  const std::vector<std::string> kinds = {"sources", "transforms", "sinks", "formats", "functions"};
  for (const std::string& kind : kinds) {
    if (EqualsIgnoringCase(word, kind) || EqualsIgnoringCase(word + "s", kind)) return kind;
  }
  if (word.empty()) return word;
  throw JobError(fmt::format("list takes one of {}, not {}{}", absl::StrJoin(kinds, ", "), Excerpt(word),
                             DidYouMean(word, kinds)));
}

Listing FunctionListing(std::string title, std::span<const sql::BuiltinFunction> functions,
                        std::span<const sql::StatefulFunctionDoc> with_state = {}) {
  Listing listing{.kind = "functions", .title = std::move(title), .is_long = true};
  for (const sql::BuiltinFunction& function : functions) {
    const sql::FunctionDoc& doc = function.doc;
    const std::string alias = doc.alias.empty() ? "" : fmt::format(" Also spelt {}.", doc.alias);
    listing.entries.push_back(
        {std::string(function.name()), std::string(doc.syntax), std::string(doc.summary) + alias});
  }
  for (const sql::StatefulFunctionDoc& doc : with_state) {
    listing.entries.push_back({std::string(doc.name()), std::string(doc.syntax), std::string(doc.summary)});
  }
  std::ranges::sort(listing.entries, {}, &Listing::Entry::name);
  return listing;
}

std::vector<Listing> AllListings(const FunctionCatalog& udfs) {
  std::vector<Listing> listings = {{"sources", "Sources"}, {"transforms", "Transforms"}, {"sinks", "Sinks"}};
  for (const auto& [kind, doc] : PluginDocs()) {
    listings[static_cast<size_t>(kind)].entries.push_back({doc.name, doc.name, doc.summary});
  }
  listings.push_back({"formats", "Formats"});
  for (const auto& [name, summary] : FormatDocs()) {
    listings.back().entries.push_back({std::string(name), std::string(name), std::string(summary)});
  }
  listings.push_back(FunctionListing("Functions", sql::BuiltinFunctions(), sql::StatefulFunctions()));
  for (const auto& [owner, functions] : DialectDocs()) {
    listings.push_back(FunctionListing(fmt::format("{} functions", owner), functions));
  }
  listings.push_back({"functions", "UDFs"});
  for (const std::string& name : udfs.Names()) {
    const UserFunction& udf = *udfs.Find(name);
    listings.back().entries.push_back({name, name, fmt::format("From {}; {}.", udf.library(), SignatureOf(udf))});
  }
  listings.push_back({"functions", "Aggregate UDFs"});
  for (const std::string& name : udfs.AggregateNames()) {
    const UserAggregate& udf = *udfs.FindAggregate(name);
    listings.back().entries.push_back({name, name, fmt::format("From {}; {}.", udf.library(), SignatureOf(udf))});
  }
  return listings;
}

void PrintEntries(const Screen& screen, const std::vector<Listing::Entry>& entries) {
  size_t names = 0;
  for (const Listing::Entry& entry : entries) names = std::max(names, entry.usage.size());
  names = std::min(names, screen.width / 3);
  for (const auto& [name, usage, summary] : entries) {
    const bool fits = usage.size() <= names;
    if (!fits) PrintWrapped(screen, "  ", usage);
    PrintWrapped(screen, "  " + PadToWidth(fits ? usage : "", names + 2), summary);
  }
}

}  // namespace
}  // namespace etl::catalog

namespace etl {

ExitStatus ListCommand(const JobArguments& arguments, const std::string& word) {
  const std::string kind = catalog::KindNamed(word);
  FunctionCatalog udfs;
  if (kind.empty() || kind == "functions") LoadUdfs(UdfFolders(arguments), udfs);
  const QuietPipe quiet;
  const Screen screen = Screen::OfStandardOutput();
  for (const catalog::Listing& listing : catalog::AllListings(udfs)) {
    if (listing.entries.empty() || (!kind.empty() && kind != listing.kind)) continue;
    PrintLine(screen.Bold(listing.title));
    if (kind.empty() && listing.is_long) {
      const auto name = [](std::string* out, const catalog::Listing::Entry& entry) { *out += entry.name; };
      catalog::PrintWrapped(screen, "  ", absl::StrJoin(listing.entries, " ", name));
    } else {
      catalog::PrintEntries(screen, listing.entries);
    }
    PrintLine();
  }
  catalog::PrintWrapped(screen, "",
                        "`etl-engine describe NAME` tells more of each, and `describe env` of a job's own settings.");
  return kSuccess;
}

}  // namespace etl
