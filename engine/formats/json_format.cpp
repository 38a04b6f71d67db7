#include "engine/formats/json_format.h"

#include <utility>

#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"

namespace etl {
namespace {

class JsonInput final : public InputFormat {
 public:
  JsonInput(TablePtr table, bool exact_values) : table_(std::move(table)), exact_values_(exact_values) {}

  TablePtr table() const override { return table_; }
  std::unique_ptr<RecordDecoder> CreateDecoder(const FieldUse& use) const override {
    auto decoder = std::make_unique<JsonDecoder>(table_, use);
    if (exact_values_) decoder->RequireExactValues();
    return decoder;
  }

 private:
  TablePtr table_;
  bool exact_values_;
};

class JsonFormatter final : public RowFormatter {
 public:
  explicit JsonFormatter(const JsonEncoder& encoder) : encoder_(encoder) {}

  std::optional<std::string> AppendRow(std::string& out, const Batch& batch, size_t row) override {
    encoder_.AppendRow(out, batch, row);
    return std::nullopt;
  }

 private:
  const JsonEncoder& encoder_;
};

class JsonOutput final : public OutputFormat {
 public:
  JsonOutput(const Table& table, std::span<const size_t> columns, TimeStyle timestamps, bool omits_nulls)
      : encoder_(table, columns, timestamps, omits_nulls) {}

  bool names_fields() const override { return true; }
  std::unique_ptr<RowFormatter> CreateFormatter() const override { return std::make_unique<JsonFormatter>(encoder_); }

 private:
  JsonEncoder encoder_;
};

}  // namespace

std::unique_ptr<InputFormat> MakeJsonInput(TablePtr table, bool exact_values) {
  return std::make_unique<JsonInput>(std::move(table), exact_values);
}

std::unique_ptr<OutputFormat> MakeJsonOutput(const Table& table, std::span<const size_t> columns, TimeStyle timestamps,
                                             bool omits_nulls) {
  return std::make_unique<JsonOutput>(table, columns, timestamps, omits_nulls);
}

}  // namespace etl
