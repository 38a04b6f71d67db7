#include "engine/formats/binary/framing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "engine/data/text.h"
#include "engine/formats/binary/formats.h"
#include "engine/formats/json_encoder.h"
#include "engine/run_error.h"

namespace etl::binary {
namespace {

class BinaryDecoder final : public RecordDecoder {
 public:
  explicit BinaryDecoder(const BinaryInput& format)
      : format_(format),
        table_(format.table()),
        builder_(Type::Row(table_->columns)),
        row_bytes_(CellBytes(builder_.type())) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    if (record.size() > kMaxRecordBytes) {
      return fmt::format("the record has {} bytes, and the limit is {} MiB", record.size(), kMaxRecordBytes >> 20);
    }
    walk_.Begin(record.size());
    const bool decoded = Decode(record);
    bytes_ += std::max(row_bytes_ + walk_.spent(), origin.record.size());
    if (decoded) {
      origins_.Add(origin);
      return std::nullopt;
    }
    builder_.Truncate(origins_.size());
    return format_.Explain(record, walk_.Cause());
  }

  size_t rows() const override { return origins_.size(); }
  bool full() const override { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() override {
    Batch batch(table_, builder_.Finish()->parts().children, std::exchange(origins_, {}));
    origins_.Reserve(batch.size());
    bytes_ = 0;
    return batch;
  }

 private:
  static constexpr size_t kMaxBindings = 256;

  struct Binding {
    std::unique_ptr<DatumReader> reader;
    std::string misfit;  // Why there is none.
  };
  using Bindings = std::map<std::string, Binding, std::less<>>;

  bool Decode(std::string_view record) {
    std::string_view key;
    if (!format_.TakePrefix(record, key, walk_)) return false;
    if ((last_ == nullptr || last_->first != key) && !Select(key)) return false;
    const Binding& binding = last_->second;
    return binding.reader ? binding.reader->Read(record, walk_) : walk_.Fail(binding.misfit);
  }

  bool Select(std::string_view key) {
    auto found = bindings_.find(key);
    if (found == bindings_.end()) {
      Binding binding;
      try {
        binding.reader = format_.Bind(key, builder_);
      } catch (const UnknownSchemaId& error) {
        return walk_.Fail(error.what());
      } catch (const SchemaError& error) {
        binding.misfit = fmt::format("the schema that it was written with does not serve: {}", error.what());
      }
      if (bindings_.size() >= kMaxBindings) bindings_.clear();
      found = bindings_.emplace(key, std::move(binding)).first;
    }
    last_ = &*found;
    return true;
  }

  const BinaryInput& format_;
  TablePtr table_;
  ColumnBuilder builder_;
  size_t row_bytes_;
  Origins origins_;
  size_t bytes_ = 0;
  Walk walk_;
  Bindings bindings_;
  const Bindings::value_type* last_ = nullptr;
};

class BinaryFormatter final : public RowFormatter {
 public:
  BinaryFormatter(const DatumWriter& writer, std::string prefix) : writer_(writer), prefix_(std::move(prefix)) {}

  std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) override {
    const size_t start = out.size();
    out += prefix_;
    const bool written = writer_.Write(out, batch, row, walk_);
    const size_t size = out.size() - start;
    if (written && size <= kMaxRecordBytes) return std::nullopt;
    out.resize(start);
    if (!written) return walk_.Cause();
    return fmt::format("the record would have {} bytes, and the limit is {} MiB", size, kMaxRecordBytes >> 20);
  }

 private:
  const DatumWriter& writer_;
  std::string prefix_;
  Walk walk_;
};

class BinaryOutput final : public OutputFormat {
 public:
  BinaryOutput(OutputRecipe recipe, const BinaryFormatOptions& options, const FormatContext& context)
      : recipe_(std::move(recipe)), registry_(OpenRegistry(options)), mode_(options.registry_mode) {
    if (registry_) subject_ = SubjectOf(options, context);
    if (registry_ && mode_ == RegistryMode::kLatest) {
      if (!options.avro_schema && !options.protobuf_schema) return;
      throw JobError(recipe_.where,
                     "schema.registry.mode = latest takes the schema from the registry; remove this one");
    }
    try {
      encoding_ = recipe_.encode(nullptr);
    } catch (const SchemaError& error) {
      throw JobError(recipe_.where, fmt::format("{}: {}", recipe_.source, error.what()));
    }
  }

  void Connect() override {
    if (!registry_ || !prefix_.empty()) return;
    const uint32_t id = mode_ == RegistryMode::kLatest ? AdoptLatest()
                                                       : registry_->IdOf(subject_, recipe_.type, encoding_.schema,
                                                                         mode_ == RegistryMode::kRegister);
    prefix_.assign(1, '\0');
    AppendBigEndian32(prefix_, id);
    prefix_ += encoding_.indexes;
  }

  std::unique_ptr<RowFormatter> CreateFormatter() const override {
    assert(!registry_ || !prefix_.empty());
    return std::make_unique<BinaryFormatter>(*encoding_.writer, prefix_);
  }

  std::unique_ptr<ContainerWriter> CreateContainer() const override {
    return recipe_.container ? recipe_.container(encoding_.schema) : nullptr;
  }

 private:
  uint32_t AdoptLatest() {
    const RegisteredSchema latest = registry_->Latest(subject_);
    try {
      CheckSchemaType(latest, recipe_.type);
      encoding_ = recipe_.encode(&latest);
    } catch (const SchemaError& error) {
      throw JobError(recipe_.where,
                     fmt::format("the latest schema of the subject {}: {}", Excerpt(subject_), error.what()));
    }
    return latest.id;
  }

  OutputRecipe recipe_;
  std::shared_ptr<SchemaRegistry> registry_;
  RegistryMode mode_;
  std::string subject_;
  Encoding encoding_;
  std::string prefix_;
};

/// Deals with the registry's prefix for a format that knows nothing of it.
class UnframingDecoder final : public RecordDecoder {
 public:
  UnframingDecoder(std::unique_ptr<RecordDecoder> inner, SchemaRegistry* registry, bool strips)
      : inner_(std::move(inner)), registry_(registry), strips_(strips) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    if (!HasRegistryPrefix(record)) {
      return registry_ != nullptr ? std::string(kNoRegistryPrefix) : inner_->Add(record, origin);
    }
    const uint32_t id = ReadBigEndian32(record.substr(1));
    if (registry_ == nullptr && !strips_) {
      // Text may begin with a zero byte, but hardly with two.
      return record[1] == '\0' ? std::string(kNameRegistryPrefix) : inner_->Add(record, origin);
    }
    if (registry_ != nullptr && id != checked_id_) {
      try {
        CheckSchemaType(*registry_->ById(id), "JSON");
      } catch (const SchemaError& error) {
        return error.what();
      }
      checked_id_ = id;
    }
    return inner_->Add(record.substr(kRegistryPrefixBytes), origin);
  }

  size_t rows() const override { return inner_->rows(); }
  bool full() const override { return inner_->full(); }
  Batch Finish() override { return inner_->Finish(); }

 private:
  std::unique_ptr<RecordDecoder> inner_;
  SchemaRegistry* registry_;
  bool strips_;
  std::optional<uint32_t> checked_id_;
};

class UnframingInput final : public InputFormat {
 public:
  UnframingInput(std::unique_ptr<InputFormat> inner, const BinaryFormatOptions& options)
      : inner_(std::move(inner)), registry_(OpenRegistry(options)), strips_(options.strip_registry_header) {}

  TablePtr table() const override { return inner_->table(); }
  bool yields_changes() const override { return inner_->yields_changes(); }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& use) const override {
    return std::make_unique<UnframingDecoder>(inner_->CreateDecoder(use), registry_.get(), strips_);
  }

 private:
  std::unique_ptr<InputFormat> inner_;
  std::shared_ptr<SchemaRegistry> registry_;
  bool strips_;
};

class JsonDatumWriter final : public DatumWriter {
 public:
  JsonDatumWriter(const Table& table, std::span<const size_t> columns) : encoder_(table, columns) {}

  bool Write(std::string& out, const Batch& batch, size_t row, Walk& /*walk*/) const override {
    encoder_.AppendRow(out, batch, row);
    return true;
  }

 private:
  JsonEncoder encoder_;
};

std::string JsonSchemaOf(const Type& type) {
  if (type.IsJson()) return "{}";
  if (type.IsInteger()) return R"({"type":["null","integer"]})";
  if (type.IsFloating()) return R"({"anyOf":[{"type":["null","number"]},{"enum":["NaN","Infinity","-Infinity"]}]})";
  std::string properties;
  switch (type.id()) {
    case TypeId::kBoolean:
      return R"({"type":["null","boolean"]})";
    case TypeId::kDecimal:
      return R"({"type":["null","number"]})";
    case TypeId::kArray:
      return fmt::format(R"({{"type":["null","array"],"items":{}}})", JsonSchemaOf(type.children()[0].type));
    case TypeId::kMap:
      return fmt::format(R"({{"type":["null","object"],"additionalProperties":{}}})",
                         JsonSchemaOf(type.children()[1].type));
    case TypeId::kRow:
      for (const Field& member : type.children()) {
        if (!properties.empty()) properties += ',';
        AppendJsonString(properties, member.name);
        properties += ":" + JsonSchemaOf(member.type);
      }
      // A registry takes a new property as compatible only if the object was closed.
      return fmt::format(R"({{"type":["null","object"],"properties":{{{}}},"additionalProperties":false}})",
                         properties);
    default:
      return R"({"type":["null","string"]})";
  }
}

}  // namespace

std::shared_ptr<SchemaRegistry> OpenRegistry(const BinaryFormatOptions& options) {
  return options.registry_url ? std::make_shared<SchemaRegistry>(options) : nullptr;
}

std::string SubjectOf(const BinaryFormatOptions& options, const FormatContext& context) {
  if (options.registry_subject) return *options.registry_subject;
  if (!context.topic.empty()) return context.topic + "-value";
  throw JobError(options.registry_url->where, "there is not just one topic, so give schema.registry.subject");
}

void CheckSchemaType(const RegisteredSchema& schema, std::string_view type) {
  if (schema.type == type) return;
  throw SchemaError(
      fmt::format("the schema with the id {} is {}, and the job's format {}", schema.id, Excerpt(schema.type), type));
}

std::unique_ptr<RecordDecoder> BinaryInput::CreateDecoder(const FieldUse& /*use*/) const {
  return std::make_unique<BinaryDecoder>(*this);
}

void BinaryInput::SetTable(std::optional<Table> declared, std::string_view default_id,
                           const std::function<std::vector<Field>()>& inferred) {
  if (!declared) declared = Table{.id = std::string(default_id), .columns = inferred()};
  if (declared->columns.empty()) throw SchemaError("it has no fields");
  table_ = std::make_shared<const Table>(std::move(*declared));
}

void BinaryInput::WarnOfAbsentFields(std::span<const std::string_view> names, const Location& where,
                                     Warnings& warnings) const {
  const std::vector<size_t> matches = MatchNames(table_->columns, names);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (matches[i] != kNoMatch) continue;
    warnings.Add(where,
                 fmt::format("this schema has no field for the column {}, which stays null", table_->columns[i].name));
  }
}

std::unique_ptr<OutputFormat> MakeBinaryOutput(OutputRecipe recipe, const BinaryFormatOptions& options,
                                               const FormatContext& context) {
  return std::make_unique<BinaryOutput>(std::move(recipe), options, context);
}

std::vector<Field> PickColumns(const Table& table, std::span<const size_t> columns) {
  std::vector<Field> picked;
  picked.reserve(columns.size());
  for (const size_t column : columns) picked.push_back(table.columns[column]);
  return picked;
}

std::unique_ptr<InputFormat> Unframe(std::unique_ptr<InputFormat> format, const BinaryFormatOptions& options) {
  return std::make_unique<UnframingInput>(std::move(format), options);
}

std::unique_ptr<OutputFormat> MakeFramedJsonOutput(const BinaryFormatOptions& options, const TablePtr& table,
                                                   std::span<const size_t> columns, const FormatContext& context) {
  const auto encode = [table, indexes = std::vector(columns.begin(), columns.end())](const RegisteredSchema*) {
    return Encoding{JsonSchemaOf(Type::Row(PickColumns(*table, indexes))),
                    std::make_unique<JsonDatumWriter>(*table, indexes)};
  };
  return MakeBinaryOutput({.type = "JSON", .where = options.registry_url->where, .encode = encode}, options, context);
}

}  // namespace etl::binary
