#include "engine/formats/json_decoder.h"

#include <fmt/core.h>

#include <utility>

#include "engine/data/column_builder.h"
#include "engine/data/text.h"
#include "engine/formats/json_converter.h"
#include "engine/formats/json_document.h"
#include "engine/formats/json_predictor.h"

namespace etl {
namespace {

void DiscardUnused(const JsonTarget& target) {
  for (const JsonTarget& child : target.children) {
    if (target.type == TypeId::kRow && !child.used) child.builder->Discard();
    DiscardUnused(child);
  }
}

}  // namespace

class JsonDecoder::Implementation {
 public:
  Implementation(TablePtr table, const FieldUse& use, size_t max_record_bytes)
      : max_record_bytes_(max_record_bytes),
        table_(std::move(table)),
        builder_(Type::Row(table_->columns)),
        target_(builder_, use) {
    DiscardUnused(target_);
  }

  std::optional<std::string> Add(std::string_view record, const Origin& origin) {
    if (record.size() > max_record_bytes_) {
      return fmt::format("the record has {} bytes, and the limit is {} MiB", record.size(), max_record_bytes_ >> 20);
    }
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    // The text of a row that is taken back stays in the builders, so it counts too.
    bytes_ += record.size();
    if (predicts_ && predictor_.Convert(record)) {
      ++predicted_;
    } else if (std::optional<std::string> cause = ParseAndConvert(record)) {
      return cause;
    } else {
      predictor_.LearnLast();
    }
    origins_.Add(origin);
    return std::nullopt;
  }

  void RequireExactValues() {
    converter_.RequireExactValues();
    predicts_ = false;
  }
  int64_t predicted() const { return predicted_; }
  size_t rows() const { return origins_.size(); }
  bool full() const { return rows() >= kBatchRows || bytes_ >= kBatchBytes; }

  Batch Finish() {
    Batch batch(table_, builder_.Finish()->parts().children, std::exchange(origins_, {}));
    origins_.Reserve(batch.size());
    bytes_ = 0;
    keep_digits_ = false;
    target_.ForgetKeys();
    predictor_.ForgetKeys();
    document_.Shrink();
    return batch;
  }

 private:
  std::optional<std::string> ParseAndConvert(std::string_view record) {
    if (std::optional<std::string> fault = document_.Parse(record, keep_digits_)) return "not valid JSON: " + *fault;
    if (converter_.ConvertRecord(target_) && !converter_.wants_digits()) return std::nullopt;
    builder_.Truncate(origins_.size());
    if (!converter_.wants_digits()) return converter_.Cause();
    keep_digits_ = true;
    bytes_ += record.size();
    return ParseAndConvert(record);
  }

  size_t max_record_bytes_;
  TablePtr table_;
  ColumnBuilder builder_;
  JsonTarget target_;
  JsonDocument document_;
  JsonConverter converter_{document_};
  JsonPredictor predictor_{target_};
  bool predicts_ = true;
  int64_t predicted_ = 0;
  Origins origins_;
  size_t bytes_ = 0;
  bool keep_digits_ = false;  // Once one record of a batch needs them, the others are spared a second parse.
};

JsonDecoder::JsonDecoder(TablePtr table, const FieldUse& use, size_t max_record_bytes)
    : implementation_(std::make_unique<Implementation>(std::move(table), use, max_record_bytes)) {}

JsonDecoder::~JsonDecoder() = default;

void JsonDecoder::RequireExactValues() { implementation_->RequireExactValues(); }

std::optional<std::string> JsonDecoder::Add(std::string_view record, const Origin& origin) {
  return implementation_->Add(record, origin);
}

int64_t JsonDecoder::predicted() const { return implementation_->predicted(); }

size_t JsonDecoder::rows() const { return implementation_->rows(); }

bool JsonDecoder::full() const { return implementation_->full(); }

Batch JsonDecoder::Finish() { return implementation_->Finish(); }

}  // namespace etl
