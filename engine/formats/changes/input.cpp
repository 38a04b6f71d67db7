#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/data/name_pattern.h"
#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/formats/changes/formats.h"
#include "engine/formats/changes/value_rules.h"

namespace etl {
namespace {

using JsonElement = simdjson::dom::element;

/// All that the decoders of one source share.
struct ChangeSource {
  FormatId format;
  ChangeFormatOptions options;
  TablePtr table;
  bool exact_values;
  std::optional<NamePattern> databases;
  std::optional<NamePattern> tables;
};

bool IsAnyOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view other) { return EqualsIgnoringCase(word, other); });
}

/// Whether Debezium has put this in the place of a large value that an update did not change.
bool IsUnavailable(JsonElement value) {
  constexpr std::string_view kText = "__debezium_unavailable_value";
  constexpr std::string_view kBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
  if (value.is_object()) return simdjson::dom::object(value).size() == 1 && JsonMember(value, kText);
  if (value.is_string()) {  // The last is an hstore as JSON.
    const std::string_view text(value);
    return text == kText || text == kBase64 || (text.starts_with("{\"") && text.substr(2).starts_with(kText));
  }
  if (!value.is_array()) return false;
  const simdjson::dom::array items(value);
  if (items.size() == 1) return IsUnavailable(*items.begin());
  if (items.size() != kText.size()) return false;
  size_t index = 0;
  for (const JsonElement item : items) {  // An array of numbers holds its bytes.
    if (JsonInteger(item) != kText[index++]) return false;
  }
  return true;
}

/// How much of a valid record is `{"schema":{...},`; or 0 if it begins otherwise.
size_t SchemaPrefixLength(std::string_view record) {
  constexpr std::string_view kStart = R"({"schema":{)";
  if (!record.starts_with(kStart)) return 0;
  bool quoted = false;
  size_t at = kStart.size();
  for (int depth = 1; depth > 0; ++at) {
    if (record[at] == '\\') {
      ++at;
    } else if (record[at] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += static_cast<int>(record[at] == '{') - static_cast<int>(record[at] == '}');
    }
  }
  return record[at] == ',' ? at + 1 : 0;
}

class ChangeDecoder final : public RecordDecoder {
 public:
  ChangeDecoder(const ChangeSource& source, const FieldUse& use)
      : source_(source),
        builder_(Type::Row(source.table->columns)),
        target_(builder_, use),
        rules_(source.format, source.options, converter_, target_) {
    if (source.exact_values) converter_.RequireExactValues();
  }

  std::optional<std::string> Add(std::string_view record, const Origin& of_record) override {
    Origin origin = of_record;
    if (record.size() > kMaxRecordBytes) {
      return fmt::format("the record has {} bytes, and the limit is {} MiB", record.size(), kMaxRecordBytes >> 20);
    }
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    if (TrimBlanks(record).empty()) return std::nullopt;
    if (std::optional<std::string> fault = Parse(record)) return "not valid JSON: " + *fault;

    bytes_ += same_schema_ ? without_schema_.size() : record.size();
    const size_t first = origins_.size();
    converter_.Begin();
    time_ms_.reset();
    const bool read = ReadRecord(record);
    if (read && !converter_.wants_digits()) {
      origin.time_ms = time_ms_.value_or(origin.time_ms);
      const size_t count = kinds_.size() - first;
      if (count == 1) origins_.Add(origin);
      for (size_t part = 0; count > 1 && part < count; ++part) origins_.AddPart(origin, part);
      return std::nullopt;
    }
    builder_.Truncate(first);
    kinds_.resize(first);
    if (!converter_.wants_digits()) return converter_.Cause();
    keep_digits_ = true;
    return Add(record, origin);
  }

  size_t rows() const override { return origins_.size(); }
  bool full() const override { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() override {
    if (std::ranges::count(kinds_, RowKind::kInsert) == std::ssize(kinds_)) kinds_.clear();
    Batch batch(source_.table, builder_.Finish()->parts().children, std::exchange(origins_, {}),
                std::exchange(kinds_, {}));
    origins_.Reserve(batch.size());
    bytes_ = 0;
    keep_digits_ = false;
    target_.ForgetKeys();
    document_.Shrink();
    if (without_schema_.capacity() > kBatchBytes) std::string().swap(without_schema_);
    return batch;
  }

 private:
  /// The value of each column, which may be a JSON null; or nothing, if the record lacks it.
  using Image = std::vector<std::optional<JsonElement>>;

  /// The schema is most of a record, and mostly that of the record before. Then only the rest is parsed.
  std::optional<std::string> Parse(std::string_view record) {
    same_schema_ = !schema_prefix_.empty() && record.starts_with(schema_prefix_);
    if (same_schema_) {
      without_schema_.assign("{").append(record.substr(schema_prefix_.size()));
      same_schema_ = !document_.Parse(without_schema_, keep_digits_) && JsonMember(document_.root(), "payload");
    }
    return same_schema_ ? std::nullopt : document_.Parse(record, keep_digits_);
  }

  bool ReadRecord(std::string_view record) {
    const JsonElement root = document_.root();
    if (root.is_null()) return true;
    if (source_.format == FormatId::kConnectJson) return ReadConnect(record, root);
    if (!root.is_object()) return converter_.Mismatch(root, "a JSON object");
    if (source_.format == FormatId::kDebeziumJson) return ReadDebezium(record, root);
    // Older releases of SeaTunnel write ogg_json in Maxwell's shape.
    if (source_.format == FormatId::kOggJson && !JsonMember(root, "data")) return ReadOgg(root);
    return ReadCanalOrMaxwell(root);
  }

  static bool HasPayload(JsonElement root) { return root.at_key("payload").error() == simdjson::SUCCESS; }

  /// `schema` is that of a row, within the record's.
  void FollowSchema(std::string_view record, PresentJson schema) {
    if (same_schema_ || (!schema && !follows_schema_)) return;
    rules_.Follow(schema);
    follows_schema_ = schema.has_value();
    schema_prefix_ = record.substr(0, schema ? SchemaPrefixLength(record) : 0);
  }

  bool ReadConnect(std::string_view record, JsonElement root) {
    PresentJson payload = root;
    if (source_.options.connect_has_schema) {
      if (!HasPayload(root)) {
        return converter_.Fail(
            "the record has no \"payload\"; if it is one, set value_converter_schema_enabled = false");
      }
      const PresentJson schema = JsonMember(root, "schema");
      const PresentJson items = JsonMember(schema, "items");
      FollowSchema(record, items ? items : schema);
      payload = JsonMember(root, "payload");
    }
    return !payload || AppendEach(RowKind::kInsert, *payload, "payload");
  }

  static PresentJson DebeziumRowSchema(JsonElement root) {
    const PresentJson fields = JsonMember(JsonMember(root, "schema"), "fields");
    if (!fields || !fields->is_array()) return std::nullopt;
    for (const JsonElement field : simdjson::dom::array(*fields)) {
      if (IsAnyOf(JsonText(JsonMember(field, "field")), {"before", "after"})) return field;
    }
    return std::nullopt;
  }

  /// Whether it is a schema change, a transaction's begin or end, or a heartbeat.
  static bool IsDebeziumNotice(JsonElement event) {
    return JsonMember(event, "ddl") || JsonMember(event, "tableChanges") ||
           IsAnyOf(JsonText(JsonMember(event, "status")), {"BEGIN", "END"}) ||
           (JsonMember(event, "ts_ms") && simdjson::dom::object(event).size() == 1);
  }

  bool WantsDebeziumTable(PresentJson source) const {
    const auto fits = [](const std::optional<std::string>& wanted, PresentJson name) {
      return !wanted || wanted->empty() || *wanted == JsonText(name);
    };
    const PresentJson database = JsonMember(source, "db");
    return fits(source_.options.debezium_database, database ? database : JsonMember(source, "database")) &&
           fits(source_.options.debezium_schema, JsonMember(source, "schema")) &&
           fits(source_.options.debezium_table, JsonMember(source, "table"));
  }

  bool ReadDebezium(std::string_view record, JsonElement root) {
    const PresentJson event = HasPayload(root) ? JsonMember(root, "payload") : root;
    if (!event) return true;
    const std::string_view op = JsonText(JsonMember(event, "op"));
    if (op.empty()) {
      return IsDebeziumNotice(*event) || Lacks("op", "; a record that was unwrapped to its row has the format json");
    }
    const PresentJson source = JsonMember(event, "source");
    if (op == "m" || !WantsDebeziumTable(source)) return true;
    if (op == "t") return RefuseTruncation();

    FollowSchema(record, DebeziumRowSchema(root));
    rules_.set_captured(JsonMember(source, "connector").has_value());
    time_ms_ = JsonInteger(JsonMember(source, "ts_ms"));
    if (time_ms_.value_or(0) == 0) time_ms_ = JsonInteger(JsonMember(event, "ts_ms"));  // As in a snapshot.

    const PresentJson before = JsonMember(event, "before");
    if (op == "d" && !before) return Lacks("before", "; in PostgreSQL, give the table a key or REPLICA IDENTITY FULL");
    if (!IsAnyOf(op, {"c", "r", "u", "d"})) return Unknown("op", op);
    const bool has_before = before && (op == "u" || op == "d");
    before_.assign(target_.children.size(), std::nullopt);
    if (has_before && !Collect(before, "before", before_)) return false;
    for (std::optional<JsonElement>& value : before_) {
      if (value && IsUnavailable(*value)) value.reset();
    }
    if (op == "d") return Append(RowKind::kDelete, before_);
    if (!Collect(JsonMember(event, "after"), "after", after_) || !ReplaceUnavailable()) return false;
    if (has_before && !Append(RowKind::kUpdateBefore, before_)) return false;
    return Append(op == "u" ? RowKind::kUpdateAfter : RowKind::kInsert, after_);
  }

  bool ReplaceUnavailable() {
    for (size_t i = 0; i < after_.size(); ++i) {
      if (!after_[i] || !IsUnavailable(*after_[i])) continue;
      after_[i] = before_[i];
      if (!target_.children[i].used || (after_[i] && !after_[i]->is_null())) continue;
      converter_.Fail(
          "Debezium sent __debezium_unavailable_value for a large value that did not change; give the table REPLICA "
          "IDENTITY FULL, or leave the column out");
      return WithinColumn(i);
    }
    return true;
  }

  bool ReadCanalOrMaxwell(JsonElement event) {
    const std::string_view type = JsonText(JsonMember(event, "type"));
    if (type.empty()) return Lacks("type");
    if (!WantsTable(JsonText(JsonMember(event, "database")), JsonText(JsonMember(event, "table")))) return true;
    const bool inserts = IsAnyOf(type, {"insert", "init", "bootstrap-insert"});
    if (!inserts && !IsAnyOf(type, {"update", "delete"})) return PassOverNotice(event, type);

    const PresentJson data = JsonMember(event, "data");
    if (!data) return Lacks("data");
    rules_.set_captured(JsonMember(event, "mysqlType").has_value());
    time_ms_ = JsonInteger(JsonMember(event, "es"));
    if (!time_ms_) time_ms_ = JsonInteger(JsonMember(event, "ts"));
    // Maxwell counts seconds, and SeaTunnel milliseconds. This is the year 5138 in one, and 1973 in the other.
    constexpr int64_t kMostSeconds = 100'000'000'000;
    if (source_.format == FormatId::kMaxwellJson && time_ms_ > 0 && time_ms_ < kMostSeconds) *time_ms_ *= 1000;

    if (inserts) return AppendEach(RowKind::kInsert, *data, "data");
    if (EqualsIgnoringCase(type, "delete")) return AppendEach(RowKind::kDelete, *data, "data");
    return AppendUpdates(*data, JsonMember(event, "old"));
  }

  bool PassOverNotice(JsonElement event, std::string_view type) {
    if (EqualsIgnoringCase(type, "truncate")) return RefuseTruncation();
    const PresentJson is_ddl = JsonMember(event, "isDdl");
    return (is_ddl && is_ddl->is_bool() && bool(*is_ddl)) || type.starts_with("table-") ||
           type.starts_with("database-") ||
           IsAnyOf(type,
                   {"query", "create", "alter", "erase", "rename", "cindex", "dindex", "gtid", "xacommit", "xarollback",
                    "mheartbeat", "heartbeat", "tidb_watermark", "bootstrap-start", "bootstrap-complete"}) ||
           Unknown("type", type);
  }

  bool AppendUpdates(JsonElement data, PresentJson old) {
    if (!old) return AppendEach(RowKind::kUpdateAfter, data, "data");
    if (!data.is_array()) return AppendUpdate(data, *old);
    if (!old->is_array()) return converter_.Mismatch(*old, "an array in \"old\"");
    const simdjson::dom::array olds(*old);
    auto next_old = olds.begin();
    for (const JsonElement row : simdjson::dom::array(data)) {
      if (next_old == olds.end()) return converter_.Fail(R"("old" has fewer rows than "data")");
      if (!AppendUpdate(row, *next_old)) return false;
      ++next_old;
    }
    return true;
  }

  /// `old` has the columns that changed. One that is null there was null.
  bool AppendUpdate(JsonElement row, JsonElement old) {
    if (!Collect(row, "data", after_)) return false;
    if (old.is_null()) return Append(RowKind::kUpdateAfter, after_);
    if (!Collect(old, "old", before_)) return false;
    FillGaps(before_, after_);
    return Append(RowKind::kUpdateBefore, before_) && Append(RowKind::kUpdateAfter, after_);
  }

  static void FillGaps(Image& image, const Image& other) {
    for (size_t i = 0; i < image.size(); ++i) {
      if (!image[i]) image[i] = other[i];
    }
  }

  bool ReadOgg(JsonElement event) {
    const std::string_view op = TrimBlanks(JsonText(JsonMember(event, "op_type")));
    if (op.empty()) return Lacks("op_type");
    const std::string_view name = JsonText(JsonMember(event, "table"));
    if (!WantsTable(name.substr(0, name.find('.')), name.substr(name.rfind('.') + 1))) return true;
    if (op == "T") return RefuseTruncation();

    const PresentJson time = JsonMember(event, "op_ts");
    const std::optional<Timestamp> moment = ParseTimestamp(JsonText(time));
    time_ms_ = moment ? moment->seconds * 1000 + moment->nanos / 1'000'000 : JsonInteger(time);

    const PresentJson before = JsonMember(event, "before");
    if (op == "D") return Collect(before, "before", before_) && Append(RowKind::kDelete, before_);
    if (op != "I" && op != "U") return Unknown("op_type", op);
    if (!Collect(JsonMember(event, "after"), "after", after_)) return false;
    if (op == "I") return Append(RowKind::kInsert, after_);

    // GoldenGate may leave out of either image what did not change.
    if (before) {
      if (!Collect(before, "before", before_)) return false;
      FillGaps(after_, before_);
      FillGaps(before_, after_);
    }
    for (size_t i = 0; i < after_.size(); ++i) {
      if (after_[i] || !target_.children[i].used) continue;
      converter_.Fail("the update does not give its value; have GoldenGate log all columns, or leave the column out");
      return WithinColumn(i);
    }
    return (!before || Append(RowKind::kUpdateBefore, before_)) && Append(RowKind::kUpdateAfter, after_);
  }

  bool WantsTable(std::string_view database, std::string_view table) const {
    return (!source_.databases || source_.databases->Matches(database)) &&
           (!source_.tables || source_.tables->Matches(table));
  }

  bool RefuseTruncation() {
    return converter_.Fail(
        "the change is a TRUNCATE, which no row can express, so the sinks would keep the rows that it removed. Remove "
        "those from the target yourself, and pass over this record with env.dead_letters or, in Kafka, "
        "format_error_handle_way = skip");
  }

  /// `rows` is one object, or an array of them.
  bool AppendEach(RowKind kind, JsonElement rows, std::string_view key) {
    if (!rows.is_array()) return Collect(rows, key, after_) && Append(kind, after_);
    for (const JsonElement row : simdjson::dom::array(rows)) {
      if (!Collect(row, key, after_) || !Append(kind, after_)) return false;
    }
    return true;
  }

  bool Collect(PresentJson object, std::string_view key, Image& image) {
    if (!object) return Lacks(key);
    if (!object->is_object()) return converter_.Mismatch(*object, fmt::format("an object in \"{}\"", key));
    image.assign(target_.children.size(), std::nullopt);
    size_t place = 0;
    for (const simdjson::dom::key_value_pair member : simdjson::dom::object(*object)) {
      const size_t column = target_.finder.Find(member.key, place++);
      if (column != FieldFinder::kNoField) image[column] = member.value;
    }
    return true;
  }

  bool Append(RowKind kind, const Image& image) {
    for (size_t i = 0; i < image.size(); ++i) {
      if (!image[i]) {
        target_.children[i].builder->AppendNull();
      } else if (!converter_.Convert(*image[i], target_.children[i])) {
        return WithinColumn(i);
      }
    }
    builder_.EndRow();
    kinds_.push_back(kind);
    return true;
  }

  bool WithinColumn(size_t column) { return converter_.Within("." + source_.table->columns[column].name); }
  bool Lacks(std::string_view key, std::string_view mend = "; is the format the right one?") {
    return converter_.Fail(fmt::format("the change has no \"{}\"{}", key, mend));
  }
  bool Unknown(std::string_view key, std::string_view value) {
    return converter_.Fail(fmt::format("the change has the unknown {} {}", key, Excerpt(value)));
  }

  const ChangeSource& source_;
  ColumnBuilder builder_;
  JsonTarget target_;
  JsonDocument document_;
  JsonConverter converter_{document_};
  ValueRules rules_;
  bool follows_schema_ = false;
  std::string schema_prefix_;  // How the records begin whose schema the rules follow, if that is known.

  // Of the batch.
  Origins origins_;
  std::vector<RowKind> kinds_;
  size_t bytes_ = 0;
  bool keep_digits_ = false;

  // Of the record.
  bool same_schema_ = false;
  std::string without_schema_;
  std::optional<int64_t> time_ms_;
  Image before_;
  Image after_;
};

class ChangeInput final : public InputFormat {
 public:
  explicit ChangeInput(ChangeSource source) : source_(std::move(source)) {}

  TablePtr table() const override { return source_.table; }
  bool yields_changes() const override { return source_.format != FormatId::kConnectJson; }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& use) const override {
    return std::make_unique<ChangeDecoder>(source_, use);
  }

 private:
  ChangeSource source_;
};

}  // namespace

std::unique_ptr<InputFormat> MakeChangeInput(FormatId format, const ChangeFormatOptions& options, TablePtr table,
                                             bool exact_values) {
  ChangeSource source{.format = format == FormatId::kCompatibleDebeziumJson ? FormatId::kDebeziumJson : format,
                      .options = options,
                      .table = std::move(table),
                      .exact_values = exact_values};
  const auto filter = [&](const ChangeFormatOptions::Pattern& databases, const ChangeFormatOptions::Pattern& tables) {
    if (databases) source.databases.emplace(*databases);
    if (tables) source.tables.emplace(*tables);
  };
  if (format == FormatId::kCanalJson) filter(options.canal_databases, options.canal_tables);
  if (format == FormatId::kMaxwellJson) filter(options.maxwell_databases, options.maxwell_tables);
  if (format == FormatId::kOggJson) filter(options.ogg_databases, options.ogg_tables);
  return std::make_unique<ChangeInput>(std::move(source));
}

}  // namespace etl
