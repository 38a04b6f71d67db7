#include "connectors/file/sink/names.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <utility>

#include "connectors/file/file_options.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/local_time.h"

namespace etl::file {
namespace {

constexpr size_t kMaxNameBytes = 255;
constexpr size_t kMaxPartitionBytes = 2048;
constexpr std::string_view kTransactionId = "${transactionId}";

/// As Hive and Spark read it: %2F. A leading dot or underscore would hide the folder, or make it stand for null.
void AppendPathEscaped(std::string& out, std::string_view text) {
  const bool begins_name = out.empty() || out.back() == '/';
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool hides = i == 0 && (text == kNullFolder || (begins_name && (byte == '.' || byte == '_')));
    if (hides || byte < 0x20 || byte == 0x7F || byte == '/' || byte == '\\' || byte == '%' || byte == '=') {
      fmt::format_to(std::back_inserter(out), "%{:02X}", static_cast<unsigned>(byte));
    } else {
      out += text[i];
    }
  }
}

/// What is wrong with one name in a path, if anything.
std::string_view FaultOfName(std::string_view name) {
  if (name.empty()) return "is empty";
  if (name.starts_with('.')) return "begins with a dot";
  if (name.size() > kMaxNameBytes) return "has more than 255 bytes";
  if (name.find('/') != std::string_view::npos || name.find('\0') != std::string_view::npos) {
    return "holds a slash or U+0000";
  }
  return "";
}

std::optional<std::string> FaultOfFolder(std::string_view folder, std::string_view what = "partition") {
  if (folder.size() > kMaxPartitionBytes) {
    return fmt::format("the {} {} has more than {} bytes", what, Excerpt(folder), kMaxPartitionBytes);
  }
  for (std::string_view rest = folder; !rest.empty(); rest.remove_prefix(rest.find('/') + 1)) {
    const std::string_view fault = FaultOfName(rest.substr(0, rest.find('/')));
    if (!fault.empty()) return fmt::format("a folder's name in the {} {} {}", what, Excerpt(folder), fault);
  }
  return std::nullopt;
}

std::string RandomUuid() {
  std::random_device random;
  const uint32_t middle = random();
  const uint32_t last = random();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", random(), middle >> 16, middle & 0xFFF,
                     0x8000 | last >> 18, last & 0xFFFF, random());
}

}  // namespace

Partitioning::Partitioning(const Table& table, std::vector<size_t> columns, const Located<std::string>& expression)
    : columns_(std::move(columns)), pieces_(1) {
  std::string text = expression.value;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (expression.value.empty()) text += fmt::format("${{k{0}}}=${{v{0}}}/", i);
    const Field& field = table.columns[columns_[i]];
    if (field.type.IsNested() || field.type == TypeId::kBytes) {
      throw JobError(expression.where, fmt::format("partition_by names {}, and the type {} cannot name a folder",
                                                   Excerpt(field.name), field.type.ToString()));
    }
  }
  if (!text.ends_with('/')) text += '/';

  std::string_view rest = text;
  for (size_t at = rest.find("${"); at != std::string_view::npos; at = rest.find("${")) {
    pieces_.back().text += rest.substr(0, at);
    const size_t end = rest.find('}', at);
    const std::string_view name = rest.substr(at + 2, end - at - 2);
    const bool is_known = end != std::string_view::npos && (name.starts_with('k') || name.starts_with('v'));
    const int64_t number = is_known ? ParseInteger(name.substr(1)).value_or(-1) : -1;
    if (number < 0 || number >= std::ssize(columns_)) {
      throw JobError(expression.where,
                     fmt::format("partition_dir_expression has {0}, and knows only ${{k0}} to ${{k{1}}} "
                                 "and ${{v0}} to ${{v{1}}}",
                                 Excerpt(name), columns_.size() - 1));
    }
    if (name.starts_with('k')) {
      AppendPathEscaped(pieces_.back().text, table.columns[columns_[number]].name);
    } else {
      pieces_.back().column = columns_[number];
      pieces_.emplace_back();
    }
    rest.remove_prefix(end + 1);
  }
  pieces_.back().text += rest;

  std::string example;
  for (const Piece& piece : pieces_) example += piece.text + (piece.column ? "VALUE" : "");
  if (const std::optional<std::string> fault = FaultOfFolder(example)) throw JobError(expression.where, *fault);
}

std::optional<std::string> Partitioning::FolderOf(const Batch& batch, size_t row, std::string& folder) const {
  thread_local std::string value;
  folder.clear();
  for (const Piece& piece : pieces_) {
    folder += piece.text;
    if (!piece.column) continue;
    if (batch.column(*piece.column).IsNull(row)) {
      folder += kNullFolder;
      continue;
    }
    value.clear();
    AppendValueText(value, batch.column(*piece.column), row);
    AppendPathEscaped(folder, std::string_view(value).substr(0, kMaxPartitionBytes));
  }
  std::optional<std::string> fault = FaultOfFolder(folder);
  if (fault) *fault += "; partition by another column, or by one that a Sql transform makes of it";
  return fault;
}

FolderNaming::FolderNaming(const Located<std::string>& path, const Located<std::string>& time_format)
    : base_(PlainPath(path)) {
  const size_t now = base_.find("${now}");
  const size_t variable = std::min(now, base_.find("${uuid}"));
  if (variable == std::string::npos) return;
  if (now != std::string::npos) now_.emplace(time_format, TypeId::kTimestamp, TimeLayout::Use::kLabel);
  const size_t slash = base_.rfind('/', variable);
  below_ = base_.substr(slash + 1);
  if (!below_.ends_with('/')) below_ += '/';
  base_ = slash == std::string::npos ? "." : base_.substr(0, std::max<size_t>(slash, 1));
  if (const std::optional<std::string> fault = FaultOfFolder(NewSubfolder(), "path"))
    throw JobError(path.where, *fault);
}

std::string FolderNaming::NewSubfolder() const {
  if (!varies()) return "";
  std::string now;
  if (now_) now_->Append(now, LocalNow());
  return absl::StrReplaceAll(below_, {{"${uuid}", RandomUuid()}, {"${now}", now}});
}

FileNaming::FileNaming(Given given) : given_(std::move(given)) {
  const std::string& expression = given_.expression.value;
  const auto has = [&](std::string_view variable) { return expression.find(variable) != std::string::npos; };
  tells_apart_ = has(kTransactionId) || has("${uuid}");
  if (has("${now}")) now_.emplace(given_.time_format, TypeId::kTimestamp, TimeLayout::Use::kLabel);

  const std::string longest_sink(sizeof "part-JOB-SINK-" + 48, 'x');
  const std::string example = Name({.sink = longest_sink, .number_in_partition = 999'999}) + given_.packing_extension;
  std::string_view fault = FaultOfName(example);
  if (expression.starts_with('.')) fault = FaultOfName(expression);
  if (example.find("${") != std::string::npos) fault = "has a variable other than ${transactionId}, ${uuid} and ${now}";
  if (!fault.empty()) {
    throw JobError(given_.expression.where,
                   fmt::format("the name that a file gets from {} {}", Excerpt(expression + given_.extension), fault));
  }
}

std::string FileNaming::Stem(const FileKey& key) {
  return fmt::format("{}{:08}-{:03}-{:05}-{:08x}", key.sink, key.epoch, key.writer, key.number, key.run);
}

std::string FileNaming::Name(const FileKey& key) const {
  const std::string& expression = given_.expression.value;
  if (expression.empty() || expression == kTransactionId) return Stem(key) + given_.extension;
  const std::string transaction = fmt::format("{}{:08}-{:03}-{:08x}", key.sink, key.epoch, key.writer, key.run);
  std::string now;
  if (now_) now_->Append(now, LocalNow());
  std::string name = tells_apart_ || (is_fixed() && key.first_commit) ? "" : transaction + "_";
  name +=
      absl::StrReplaceAll(expression, {{"${transactionId}", transaction}, {"${uuid}", RandomUuid()}, {"${now}", now}});
  if (given_.numbered) name += fmt::format("_{}", key.number_in_partition);
  return name + given_.extension;
}

}  // namespace etl::file
