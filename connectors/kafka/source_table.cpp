#include "connectors/kafka/source_table.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "engine/data/column_builder.h"
#include "engine/data/schema_reader.h"
#include "engine/data/text.h"

namespace etl::kafka {
namespace {

class ContentDecoder final : public RecordDecoder {
 public:
  explicit ContentDecoder(TablePtr table) : table_(std::move(table)), content_(table_->columns.front().type) {}

  std::optional<std::string> Add(std::string_view value, const Origin& origin) override {
    if (!IsValidUtf8(value)) return "the value is not UTF-8 text: " + Excerpt(value);
    content_.child(0).Append(value);
    content_.EndRow();
    origins_.Add(origin);
    bytes_ += value.size();
    return std::nullopt;
  }

  size_t rows() const override { return origins_.size(); }
  bool full() const override { return origins_.size() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() override {
    bytes_ = 0;
    return Batch(table_, {content_.Finish()}, std::exchange(origins_, {}));
  }

 private:
  TablePtr table_;
  ColumnBuilder content_;
  Origins origins_;
  size_t bytes_ = 0;
};

/// Without a schema SeaTunnel has one column, `content`: a row whose string `content` is the whole value.
class ContentFormat final : public InputFormat {
 public:
  explicit ContentFormat(const std::string& id)
      : table_(std::make_shared<const Table>(
            Table{.id = id, .columns = {{"content", Type::Row({{"content", TypeId::kString}})}}})) {}

  TablePtr table() const override { return table_; }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& /*use*/) const override {
    return std::make_unique<ContentDecoder>(table_);
  }

 private:
  TablePtr table_;
};

std::unique_ptr<InputFormat> MakeValueFormat(const TableOptions& options, std::optional<Table> schema,
                                             Warnings& warnings) {
  const std::string& topic = options.topic.value;
  const FormatId format = options.format.value;
  const bool is_plain = !options.registry_url && !options.strip_registry_header && Charset(options.encoding).is_utf8();
  if (!schema && is_plain && (format == FormatId::kJson || format == FormatId::kText)) {
    return std::make_unique<ContentFormat>(topic);
  }
  const FormatContext context{Medium::kMessages, !options.pattern && IsTopicName(topic) ? topic : "", warnings};
  return MakeInputFormat(options, std::move(schema), topic, context);
}

}  // namespace

SourceTable MakeSourceTable(const TableOptions& options, Warnings& warnings) {
  std::optional<Table> schema;
  if (options.schema) schema = ReadSchema(*options.schema, options.topic.value, warnings);

  SourceTable source{.message_columns = ReadMessageColumns(options.message_columns, options.header_fields)};
  Table table;
  if (options.format.value == FormatId::kNative || options.is_native) {
    if (schema)
      warnings.Add(options.schema->where(), "the format native has its own columns, and uses only the table's name");
    table.id = schema ? schema->id : options.topic.value;
    const std::vector<MessageColumn> native = NativeColumns(options.format.where);
    source.message_columns.insert(source.message_columns.begin(), native.begin(), native.end());
  } else {
    source.format = MakeValueFormat(options, std::move(schema), warnings);
    source.table = source.format->table();
    source.reads_empty = options.format.value == FormatId::kProtobuf || options.format.value == FormatId::kRaw;
    if (source.message_columns.empty()) return source;
    table = *source.table;
  }
  for (const MessageColumn& column : source.message_columns) {
    if (FindField(table.columns, column.name)) {
      throw JobError(column.where, fmt::format("the table has a column {} already; leave it out of the schema, or give "
                                               "this part of the message another name",
                                               Excerpt(column.name)));
    }
    table.columns.push_back({column.name, TypeOf(column.attribute)});
  }
  source.table = std::make_shared<const Table>(std::move(table));
  return source;
}

}  // namespace etl::kafka
