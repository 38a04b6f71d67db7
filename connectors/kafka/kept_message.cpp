#include "connectors/kafka/kept_message.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <utility>

#include "engine/data/text.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"
#include "engine/runtime/dead_letter_table.h"

namespace etl::kafka {
namespace {

constexpr std::string_view kKeptPrefix = R"({"kafka_message":)";
/// Every later release must read every earlier version.
constexpr int64_t kKeptFormat = 1;

enum KeptColumn : size_t { kKeptVersion, kKeptTimestamp, kKeptAppendTime, kKeptKey, kKeptHeaders, kKeptValue };

TablePtr KeptTable() {
  const Type bytes = Type::Row({{"text", TypeId::kString}, {"base64", TypeId::kBytes}});
  return std::make_shared<const Table>(
      Table{.columns = {{"kafka_message", TypeId::kBigInt},
                        {"timestamp", TypeId::kBigInt},
                        {"log_append_time", TypeId::kBoolean},
                        {"key", bytes},
                        {"headers", Type::Array(Type::Row({{"name", bytes}, {"value", bytes}}))},
                        {"value", bytes}}});
}

void AppendKeptBytes(std::string& out, std::optional<std::string_view> bytes) {
  if (!bytes) {
    out += "null";
  } else if (IsValidUtf8(*bytes)) {
    out += R"({"text":)";
    AppendJsonString(out, *bytes);
    out += '}';
  } else {
    out += fmt::format(R"({{"base64":"{}"}})", absl::Base64Escape({bytes->data(), bytes->size()}));
  }
}

std::optional<std::string_view> KeptBytes(const Column& column, size_t row) {
  for (const ColumnPtr& spelling : column.parts().children) {
    if (!spelling->IsNull(row)) return spelling->Get<std::string_view>(row);
  }
  return std::nullopt;
}

class KeptMessageDecoder final : public RecordDecoder {
 public:
  KeptMessageDecoder(const SourceTable& table, PartitionId partition)
      : partition_(std::move(partition)),
        envelopes_(KeptTable(), FieldUse::Whole(), kMaxDeadLetterBytes),
        decoder_(table) {}

  std::optional<std::string> Add(std::string_view record, const Origin& origin) override {
    Message& message = decoder_.message() = {.partition = &partition_, .value = record};
    if (!LooksKept(record)) {
      if (!decoder_.reads_envelope()) return decoder_.Add(record, origin);
      return "the letter holds only the message's value, and the job now reads its key, headers or timestamp too";
    }
    if (const auto cause = envelopes_.Add(record, {})) return "the kept message is damaged: " + *cause;
    const Batch kept = envelopes_.Finish();
    if (kept.column(kKeptVersion).Get<int64_t>(0) != kKeptFormat) return "the kept message comes from a later release";
    if (!kept.column(kKeptTimestamp).IsNull(0)) message.timestamp_ms = kept.column(kKeptTimestamp).Get<int64_t>(0);
    message.log_append_time = kept.column(kKeptAppendTime).Get<bool>(0);
    message.key = KeptBytes(kept.column(kKeptKey), 0);
    message.value = KeptBytes(kept.column(kKeptValue), 0);
    const Column& headers = *kept.column(kKeptHeaders).child(0);
    for (size_t i = 0; i < headers.size(); ++i) {
      message.headers.push_back({KeptBytes(*headers.child(0), i).value_or(""), KeptBytes(*headers.child(1), i)});
    }
    if (decoder_.PassesOver(message.value)) return std::nullopt;
    return decoder_.Add(message.value.value_or(""), origin);
  }

  size_t rows() const override { return decoder_.rows(); }
  bool full() const override { return decoder_.full(); }
  Batch Finish() override { return decoder_.Finish(); }

 private:
  const PartitionId partition_;
  JsonDecoder envelopes_;
  MessageDecoder decoder_;
};

}  // namespace

bool LooksKept(std::string_view value) { return value.starts_with(kKeptPrefix); }

void AppendKeptMessage(std::string& out, const Message& message) {
  out += fmt::format(R"({}{},"timestamp":{},"log_append_time":{},"key":)", kKeptPrefix, kKeptFormat,
                     message.timestamp_ms == kNoTime ? "null" : std::to_string(message.timestamp_ms),
                     message.log_append_time);
  AppendKeptBytes(out, message.key);
  out += R"(,"headers":[)";
  for (const Header& header : message.headers) {
    out += out.back() == '[' ? R"({"name":)" : R"(,{"name":)";
    AppendKeptBytes(out, header.name);
    out += R"(,"value":)";
    AppendKeptBytes(out, header.value);
    out += '}';
  }
  out += R"(],"value":)";
  AppendKeptBytes(out, message.value);
  out += '}';
}

std::unique_ptr<RecordDecoder> MakeKeptMessageDecoder(const SourceTable& table, PartitionId partition) {
  return std::make_unique<KeptMessageDecoder>(table, std::move(partition));
}

}  // namespace etl::kafka
