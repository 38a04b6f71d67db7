#include "connectors/file/source/file_filter.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "engine/data/text.h"

namespace etl::file {
namespace {

int64_t LocalTimeInNanos(const std::optional<Located<std::string>>& option, int64_t absent) {
  if (!option) return absent;
  absl::Time time;
  for (const char* const format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d"}) {
    if (absl::ParseTime(format, option->value, absl::LocalTimeZone(), &time, nullptr)) return absl::ToUnixNanos(time);
  }
  throw JobError(option->where, fmt::format("{} is not a time such as 2024-01-31 23:59:00", Excerpt(option->value)));
}

}  // namespace

bool MatchesNameOrPath(const NamePattern& pattern, std::string_view path) {
  return pattern.Matches(path.substr(path.rfind('/') + 1)) || pattern.Matches(path);
}

FileFilter::FileFilter(const SourceOptions& options)
    : path_(PlainPath(options.path)),
      store_(StoreOf(path_, options)),
      extension_(options.extension),
      partitions_(options.read_partitions),
      modified_from_ns_(LocalTimeInNanos(options.modified_from, INT64_MIN)),
      modified_before_ns_(LocalTimeInNanos(options.modified_before, INT64_MAX)),
      recursive_(options.recursive),
      newest_first_(options.newest_first) {
  if (options.name_pattern && !options.name_pattern->value.empty()) pattern_.emplace(*options.name_pattern);
  if (options.folder_pattern) folder_pattern_.emplace(*options.folder_pattern);
}

bool FileFilter::Exists() const {
  std::error_code ignored;
  return store_ ? store_->Stat(path_).has_value() : std::filesystem::exists(path_, ignored);
}

bool FileFilter::IsFolder() const {
  if (std::error_code ignored; !store_) return std::filesystem::is_directory(path_, ignored);
  const std::optional<remote::Entry> entry = store_->Stat(path_);
  return entry ? entry->is_folder : !store_->has_folders();
}

std::vector<InputFile> FileFilter::List(bool may_vanish) const {
  const ListingRules rules{
      .enters =
          [&](const std::string& name) { return recursive_ && (!folder_pattern_ || folder_pattern_->Matches(name)); },
      .takes =
          [&](const std::string& path) {
            return !pattern_ || MatchesNameOrPath(*pattern_, path) ||
                   (store_ && pattern_->Matches(remote::Url(path).path));
          },
      .store = store_,
      .may_vanish = may_vanish};
  std::vector<InputFile> files = FindInputFiles(path_, rules);
  std::erase_if(files, [&](const InputFile& file) { return !Takes(file); });
  if (newest_first_) std::ranges::stable_sort(files, std::greater(), &InputFile::modified_ns);
  return files;
}

bool FileFilter::Takes(const InputFile& file) const {
  const auto is_in_path = [&](const std::string& text) { return file.path.find(text) != std::string::npos; };
  return file.path.ends_with(extension_) && file.modified_ns >= modified_from_ns_ &&
         file.modified_ns < modified_before_ns_ &&
         (partitions_.empty() || std::ranges::any_of(partitions_, is_in_path));
}

}  // namespace etl::file
