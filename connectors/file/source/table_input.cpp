#include "connectors/file/source/table_input.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <utility>

#include "config/spelling.h"
#include "config/suggest.h"
#include "engine/data/column_builder.h"
#include "engine/data/number_text.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"
#include "engine/formats/delimited/decoder.h"

namespace etl::file {
namespace {

/// Reads %2F as the sink, Hive and Spark write it. Text that is not escaped so stays as it is.
std::string UnescapeFolder(const std::string& text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      plain += text[i];
      continue;
    }
    if (i + 2 >= text.size() || !absl::ascii_isxdigit(text[i + 1]) || !absl::ascii_isxdigit(text[i + 2])) return text;
    plain += absl::HexStringToBytes(text.substr(i + 1, 2));
    i += 2;
  }
  return IsValidUtf8(plain) ? plain : text;
}

/// The `name=value` folders on the way from `base` to a file.
struct PathPartitions {
  PathPartitions(const std::string& path, const std::string& base) {
    const auto whole = [](const std::string& given) {
      const bool is_remote = remote::IsRemote(given);
      return std::filesystem::absolute(is_remote ? fmt::format("/{}", remote::Url(given).path) : given)
          .lexically_normal();
    };
    for (const auto& folder : whole(path).parent_path().lexically_relative(whole(base))) {
      const std::string& text = folder.native();
      const size_t equals = text.find('=');
      if (equals == std::string::npos) continue;
      if (!IsValidUtf8(text)) throw RunError(fmt::format("the name of the folder {} is not UTF-8", Excerpt(text)));
      names.push_back(UnescapeFolder(text.substr(0, equals)));
      const std::string value = text.substr(equals + 1);
      values.push_back(value == kNullFolder ? std::nullopt : std::optional(UnescapeFolder(value)));
    }
  }

  std::vector<std::string> names;
  std::vector<std::optional<std::string>> values;
};

bool FitsNumber(const std::optional<std::string>& value) { return !value || ParseInteger(*value); }

std::string UsualMembers(FormatId format) {
  const std::string_view extensions = format == FormatId::kText || format == FormatId::kRaw ? "txt"
                                      : format == FormatId::kCsv                            ? "csv"
                                      : format == FormatId::kAvro                           ? "avro"
                                      : format == FormatId::kProtobuf                       ? "pb"
                                                                      : "(\\w+_)?json|jsonl|ndjson";
  return fmt::format(R"((?is).*\.({})(\.gz|\.zst)?)", extensions);
}

std::unique_ptr<InputFormat> MakeFormatOfTable(const SourceOptions& options, const PluginContext& context) {
  const std::string id = context.step.output.empty() ? "default.default.default" : context.step.output;
  std::optional<Table> schema;
  std::string id_without_columns = id;
  const Node* const named = options.schema.Find("table");
  if (named != nullptr && options.schema.members().size() == 1) {
    id_without_columns = named->text();
  } else if (!options.schema.is_null()) {
    schema = ReadSchema(options.schema, id, context.warnings);
  }
  return MakeInputFormat(options, std::move(schema), id_without_columns,
                         {.medium = Medium::kFiles, .warnings = context.warnings});
}

}  // namespace

TableInput::TableInput(const SourceOptions& options, const PluginContext& context, bool one_of_many)
    : filter_(options), format_(MakeFormatOfTable(options, context)), table_(format_->table()) {
  if (one_of_many) split_lead_ = absl::StrReplaceAll(table_->id, {{"%", "%25"}, {"/", "%2F"}}) + '/';
  has_watermark_ = context.step.watermark && context.job.env.mode == JobMode::kStreaming;
  ChooseLayout(options);
  ChooseWatch(options, context);
  ChooseColumns(options.read_columns);
  if (options.partitions_from_path) AddPartitionColumns(options);
}

void TableInput::ChooseLayout(const SourceOptions& options) {
  const FormatId format = options.format.value;
  keeps_blank_lines_ = options.keeps_blank_lines.value;
  if (keeps_blank_lines_ && format != FormatId::kRaw) {
    throw JobError(options.keeps_blank_lines.where, "keep_blank_lines is only for the format raw");
  }
  layout_ = {.archive = options.archive,
             .reads_hidden_members = options.reads_hidden_members,
             .compression = options.compression.value,
             .max_unpacked_bytes = options.max_unpacked_bytes,
             .container = format_->has_container() ? format_.get() : nullptr,
             .charset = Charset(options.encoding)};
  if (options.archive == Archive::kGzip) {
    if (layout_.compression == Compression::kZstd) {
      throw JobError(options.compression.where, "a file is compressed with either gzip or zstd");
    }
    layout_.archive = Archive::kNone;
    layout_.compression = Compression::kGzip;
  }
  if (layout_.archive != Archive::kNone) {
    layout_.members.emplace(options.member_pattern.value_or(Located<std::string>{UsualMembers(format)}));
  }

  const std::string& row_delimiter = options.row_delimiter.value;
  if (row_delimiter.empty()) throw JobError(options.row_delimiter.where, "row_delimiter must not be empty");
  const bool is_text = format == FormatId::kText || format == FormatId::kCsv || format == FormatId::kRaw;
  is_json_ = !is_text && !format_->has_container();
  Framing& framing = layout_.framing;
  framing.lone_return = is_text || row_delimiter == "\r";
  if (row_delimiter != "\n" && row_delimiter != "\r\n" && row_delimiter != "\r") framing.row_delimiter = row_delimiter;
  if (!is_text) return;
  header_ = {.applies = true,
             .skipped_lines = options.skipped_lines,
             .by_name = options.use_header,
             .may_be_bad = options.skips_bad_records};
  if (const auto* delimited = dynamic_cast<const DelimitedInput*>(format_.get())) {
    const TextDialect& dialect = delimited->dialect();
    if (dialect.delimiter.find(row_delimiter) != std::string::npos) {
      throw JobError(options.row_delimiter.where, "row_delimiter must not occur in field_delimiter");
    }
    framing.quote = dialect.quote;
    framing.escape = dialect.escape;
    header_.delimiter = framing.field_delimiter = dialect.delimiter;
  }
}

void TableInput::ChooseWatch(const SourceOptions& options, const PluginContext& context) {
  const WatchRules rules{ReadDuration(options.scan_interval), ReadDuration(options.settle_time),
                         options.first_files == FirstFiles::kLatest};
  if (rules.interval.count() == 0) throw JobError(options.scan_interval.where, "scan_interval must be at least 1MS");
  const bool streaming = context.job.env.mode == JobMode::kStreaming;
  if (options.discovery ? options.discovery->value == Discovery::kOnce : !streaming || !filter_.IsFolder()) return;
  if (!streaming) throw JobError(options.discovery->where, "discovery_mode = continuous needs job.mode = STREAMING");
  watch_ = rules;
}

void TableInput::ChooseColumns(const Located<std::vector<std::string>>& names) {
  if (names.value.empty()) {
    kept_columns_.resize(table_->columns.size());
    std::iota(kept_columns_.begin(), kept_columns_.end(), size_t{0});
    return;
  }
  Table table = *table_;
  table.columns.clear();
  for (const std::string& name : names.value) {
    const std::optional<size_t> column = FindField(table_->columns, name);
    if (!column) {
      throw JobError(PlaceOfItem(names.where, name),
                     fmt::format("read_columns names {}, which the schema lacks{}", Excerpt(name),
                                 DidYouMean(name, FieldNames(table_->columns))));
    }
    if (FindField(table.columns, name)) {
      throw JobError(PlaceOfItem(names.where, name), fmt::format("{} is listed twice", Excerpt(name)));
    }
    kept_columns_.push_back(*column);
    table.columns.push_back(table_->columns[*column]);
  }
  const auto is_broken = [&](const std::vector<std::string>& key) {
    return std::ranges::any_of(key, [&](const std::string& name) { return !FindField(table.columns, name); });
  };
  if (is_broken(table.primary_key)) table.primary_key.clear();
  std::erase_if(table.unique_keys, is_broken);
  table_ = std::make_shared<const Table>(std::move(table));
}

/// The first file decides the columns, as in SeaTunnel, so the table depends on what is on the disk.
void TableInput::AddPartitionColumns(const SourceOptions& options) {
  const Location& where = options.path.where;
  if (options.partition_base) partition_base_ = PlainPath(*options.partition_base);
  partition_names_.emplace();
  // A job may be checked before its input exists.
  if (!filter_.Exists()) return;
  const std::vector<InputFile> files = filter_.List();
  const auto first = std::ranges::find_if(files, [](const InputFile& file) { return file.size > 0; });
  const std::string example = first != files.end() ? first->path : filter_.IsFolder() ? path() + "/*" : path();
  partition_names_ = PathPartitions(example, partition_base_).names;
  if (partition_names_->empty()) return;

  Table table = *table_;
  for (const std::string& name : *partition_names_) {
    if (FindField(table.columns, name)) {
      throw JobError(where, fmt::format("the folders of {} add the column {}, which the table has already; leave it "
                                        "out of the schema, or set parse_partition_from_path = false",
                                        example, Excerpt(name)));
    }
    table.columns.push_back({name, options.partition_numbers ? TypeId::kBigInt : TypeId::kString});
  }
  const std::span<Field> added = std::span(table.columns).last(partition_names_->size());
  for (const InputFile& file : options.partition_numbers ? std::span(files) : std::span<const InputFile>()) {
    const PathPartitions partitions(file.path, partition_base_);
    for (size_t i = 0; i < std::min(added.size(), partitions.values.size()); ++i) {
      if (!FitsNumber(partitions.values[i])) added[i].type = TypeId::kString;
    }
  }
  table_ = std::make_shared<const Table>(std::move(table));
}

void TableInput::Project(const FieldUse& use) {
  record_use_ = {};
  for (size_t column = 0; column < kept_columns_.size(); ++column) {
    if (!use.member(column).unused()) record_use_.Add(kept_columns_[column], use.member(column));
  }
}

std::vector<InputFile> TableInput::ListFiles() const {
  std::vector<InputFile> files = filter_.List(/*may_vanish=*/watch_.has_value());
  for (InputFile& file : files) {
    file.name.insert(0, split_lead_);
    file.has_lines = layout_.container == nullptr && layout_.framing.row_delimiter.empty();
  }
  return files;
}

std::string TableInput::PathOfSplit(std::string_view split) const {
  const std::string_view name = split.substr(0, split.find(UnpackedSplit::kBeforeMember)).substr(split_lead_.size());
  // The name of a source's only file is the end of its path, and any other lies below that.
  return std::filesystem::path(path()).filename() == name ? path() : fmt::format("{}/{}", path(), name);
}

std::optional<std::string> TableInput::CheckPartitions(const std::string& path) const {
  if (!partition_names_) return std::nullopt;
  if (const PathPartitions partitions(path, partition_base_); partitions.names == *partition_names_) {
    for (size_t i = 0; i < partitions.values.size(); ++i) {
      const Field& column = table_->columns[kept_columns_.size() + i];
      if (column.type == TypeId::kString || FitsNumber(partitions.values[i])) continue;
      return fmt::format("{} has no number for {}, as all files had when the job started", path, Excerpt(column.name));
    }
    return std::nullopt;
  }
  return fmt::format(
      "{} has other name=value folders than the first file had when the job started; set parse_partition_from_path = "
      "false to read the files without those columns",
      path);
}

Batch TableInput::Complete(const Batch& records, const std::string& path) const {
  if (records.empty() || table_ == format_->table()) return records;
  std::vector<ColumnPtr> columns;
  columns.reserve(table_->columns.size());
  for (const size_t column : kept_columns_) columns.push_back(records.columns()[column]);
  if (columns.size() < table_->columns.size()) {
    for (const std::optional<std::string>& value : PathPartitions(path, partition_base_).values) {
      ColumnBuilder builder(table_->columns[columns.size()].type, 1);
      if (value && builder.type() == TypeId::kBigInt) {
        builder.Append(ParseInteger(*value).value_or(0));
      } else if (value) {
        builder.Append(std::string_view(*value));
      } else {
        builder.AppendNull();
      }
      columns.push_back(Broadcast(*builder.Finish(), records.size()));
    }
  }
  return records.WithColumns(table_, std::move(columns));
}

}  // namespace etl::file
