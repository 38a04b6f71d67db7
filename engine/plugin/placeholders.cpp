#include "engine/plugin/placeholders.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/data/text.h"

namespace etl {

std::string FillPlaceholders(const Located<std::string>& option, const Table& input) {
  std::vector<std::string> path = absl::StrSplit(input.id, '.');
  const std::string table = path.back();
  path.pop_back();
  const std::pair<std::string_view, std::string> known[] = {
      {"table_name", table},
      {"table_full_name", input.id},
      {"database_name", path.empty() ? "" : path.front()},
      {"schema_name", path.size() < 2 ? "" : path.back()},
      {"schema_full_name", absl::StrJoin(path, ".")},
      {"primary_key", absl::StrJoin(input.primary_key, ",")},
      {"unique_key", input.unique_keys.empty() ? "" : absl::StrJoin(input.unique_keys.front(), ",")},
      {"field_names", absl::StrJoin(FieldNames(input.columns), ",")},
  };
  std::string text = option.value;
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 1)) {
    const size_t end = text.find('}', at);
    if (end == std::string::npos) break;
    const std::pair<std::string, std::string> written =
        absl::StrSplit(text.substr(at + 2, end - at - 2), absl::MaxSplits(':', 1));
    const auto* entry = std::ranges::find_if(known, [&](const auto& pair) { return pair.first == written.first; });
    if (entry == std::end(known)) continue;
    const std::string& value = entry->second.empty() ? written.second : entry->second;
    if (value.empty()) {
      throw JobError(option.where,
                     fmt::format("the input table {0} has no ${{{1}}}; give a default, as in ${{{1}:NAME}}",
                                 Excerpt(input.id), written.first));
    }
    text.replace(at, end + 1 - at, value);
    at += value.size() - 1;
  }
  return text;
}

}  // namespace etl
