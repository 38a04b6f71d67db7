#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>

#include "engine/checkpoint/format.h"
#include "engine/data/decimal.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/changes/formats.h"
#include "engine/formats/json_decoder.h"
#include "engine/formats/json_encoder.h"
#include "engine/spool/spool.h"
#include "tests/engine/formats/json_prediction.h"
#include "tests/engine/runtime/memory_file_system.h"
#include "tests/engine/spool/exact_rows.h"
#include "tests/fuzz/targets.h"
#include "tests/transforms/harness.h"

namespace etl::fuzz {
namespace {

const TablePtr& EveryType() {
  static const TablePtr table = test::MakeTable(R"x({
      s = string, b = boolean, y = tinyint, i = int, l = bigint, f = float, d = double, m = "decimal(38, 10)",
      c = "decimal(3, 2)", x = bytes, day = date, t = time, at = timestamp, n = "null", a = "array<array<string>>",
      k = "map<int, string>", r = {s = string, m = "map<string, double>"}})x");
  return table;
}

/// Any text, as each scalar type.
bool FuzzValues(std::string_view input) {
  bool accepted = false;
  for (const Field& field : EveryType()->columns) {
    if (field.type.IsNested() || field.type.id() == TypeId::kNull || field.type.id() == TypeId::kString) continue;
    ColumnBuilder builder(field.type);
    if (!AppendParsed(builder, input)) {
      Require(builder.size() == 0, "refused text appends nothing");
      Require(IsValidUtf8(WhyNotParsed(field.type, input)), "a cause is UTF-8");
      continue;
    }
    if (field.type.id() == TypeId::kBytes) continue;  // Java does not show bytes as Base64.
    accepted = true;
    const ColumnPtr value = builder.Finish();
    std::string text;
    AppendValueText(text, *value, 0);
    Require(AppendParsed(builder, text) && ExactValue(*builder.Finish(), 0) == ExactValue(*value, 0),
            fmt::format("the {} {} is read back from its text", field.type.ToString(), text));
  }
  if (const auto integer = ParseInteger(input)) {
    Require(ParseDecimal(input, kMaxDecimalPrecision, 0) == Decimal{*integer}, "an integer is the same as a decimal");
  }
  const auto number = ParseDouble(input);
  if (number && ParseDigits(input)) {
    Require(*number == std::strtod(std::string(TrimBlanks(input)).c_str(), nullptr), "a double is what strtod reads");
  }
  return accepted;
}

/// The record's row as JSON, or nothing if it is refused. It is decoded between two good records.
std::optional<std::string> Recode(std::string_view record) {
  constexpr std::string_view kNeighbour = R"({"s":"x","a":[["y"]],"k":{"1":"z"},"r":{"m":{"w":1}}})";
  JsonDecoder decoder(EveryType(), FieldUse::Whole());
  Require(!decoder.Add(kNeighbour, {}), "a good record is accepted");
  const std::optional<std::string> cause = decoder.Add(record, {});
  Require(!decoder.Add(kNeighbour, {}), "a good record is accepted after any other");
  const Batch batch = decoder.Finish();
  std::vector<std::string> rows;
  AppendExactRows(rows, batch);
  RequireEqual(rows.back(), rows.front(), "a record leaves no trace in the next");
  Require(rows.size() == (cause ? 2 : 3), "a record gives a row or a cause");
  Require(IsValidUtf8(cause.value_or("")), "a cause is UTF-8");
  if (cause) return std::nullopt;

  std::vector<size_t> columns(batch.columns().size());
  std::iota(columns.begin(), columns.end(), 0);
  std::string json;
  JsonEncoder(*EveryType(), columns).AppendRow(json, batch, 1);
  return json;
}

bool FuzzJson(std::string_view input) {
  const std::optional<std::string> json = Recode(input);
  Require(JsonDecoder(EveryType(), FieldUse()).Add(input, {}).has_value() != json.has_value(),
          "a record is judged alike whether or not its fields are used");
  if (json) RequireEqual(Recode(*json).value_or("refused"), *json, "a row is read back from its JSON");
  return json.has_value();
}

/// A record on each line. Each comes twice, so that it meets its own shape and those of the others.
bool FuzzJsonShapes(std::string_view input) {
  std::vector<std::string> records = SplitInput(input, 3);
  const std::vector<std::string> again = records;
  records.insert(records.end(), again.begin(), again.end());
  const PredictionTrial trial =
      TryPrediction(EveryType(), input.size() % 2 == 0 ? FieldUse::Whole() : FieldUse(), records, 4);
  Require(trial.predicted == trial.parsed, "a predicted record gives what the parser does");
  return trial.hits > 0;
}

/// A record on each line, in each change format. A decoder that has seen the lines before must judge it as a new one.
bool FuzzChanges(std::string_view input) {
  bool accepted = false;
  for (const FormatId id : {FormatId::kCanalJson, FormatId::kDebeziumJson, FormatId::kMaxwellJson, FormatId::kOggJson,
                            FormatId::kConnectJson}) {
    const std::unique_ptr<InputFormat> format = MakeChangeInput(id, {}, EveryType());
    const std::unique_ptr<RecordDecoder> decoder = format->CreateDecoder(FieldUse::Whole());
    std::vector<std::string> apart;
    for (const std::string& record : SplitInput(input, 3)) {
      const std::unique_ptr<RecordDecoder> fresh = format->CreateDecoder(FieldUse::Whole());
      const std::optional<std::string> cause = fresh->Add(record, {});
      Require(IsValidUtf8(cause.value_or("")), "a cause is UTF-8");
      Require(!cause || fresh->rows() == 0, "a record is all or nothing");
      Require(decoder->Add(record, {}).has_value() == cause.has_value(), "a record is judged alike after others");
      AppendExactRows(apart, fresh->Finish());
    }
    std::vector<std::string> together;
    AppendExactRows(together, decoder->Finish());
    Require(together == apart, "a record leaves no trace in the next");
    accepted |= !together.empty();
  }
  return accepted;
}

uint32_t Crc32(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

template <class Decode, class Encode>
bool CheckCheckpointFile(std::string_view bytes, Decode decode, Encode encode) {
  decltype(decode(bytes, "f")) content{};
  try {
    content = decode(bytes, "f");
  } catch (const RunError&) {
    return false;
  }
  Require(decode(encode(content), "f") == content, "what was read is written and read back");
  return true;
}

/// A JSON file of the checkpoint, without its checksum and closing brace.
bool FuzzCheckpoint(std::string_view input) {
  namespace cp = checkpoint;
  const std::string bytes = fmt::format("{},\n  \"crc32\": \"{:08x}\"\n}}\n", input, Crc32(input));
  return CheckCheckpointFile(bytes, cp::DecodeManifest, cp::EncodeManifest) ||
         CheckCheckpointFile(bytes, cp::DecodeMetadata, cp::EncodeMetadata) ||
         CheckCheckpointFile(bytes, cp::DecodeStart, cp::EncodeStart) ||
         CheckCheckpointFile(bytes, cp::DecodeCommit, cp::EncodeCommit);
}

template <class T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Appends a frame with the right checksums.
void AppendFrame(std::string& spool, uint32_t kind, std::string_view content) {
  constexpr size_t kSpoolChecksumOffset = 16;
  const std::string head = BytesOf(kind) + spool.substr(kSpoolChecksumOffset, sizeof(uint32_t)) +
                           BytesOf(spool.size()) + BytesOf(content.size()) + BytesOf(Crc32(content));
  spool.append(head + BytesOf(Crc32(head))).append(content);
}

/// A few bytes can stand for billions of constant elements, which would take too long to compare.
bool IsSmall(const ColumnPtr& column) {
  return column->size() <= 40 && std::ranges::all_of(column->parts().children, IsSmall);
}

/// One byte with the size of the seal's content, that content, and then the content of one frame of batches.
bool FuzzSpool(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view seal = input.substr(1, static_cast<uint8_t>(input[0]));
  Fuse fuse;
  MemoryFileSystem files(fuse);
  SpoolWriter(files, "in", {}, *EveryType()).Flush();
  std::string spool = *files.Read("in");
  AppendFrame(spool, 2, input.substr(1 + seal.size()));
  const size_t seal_offset = spool.size();
  AppendFrame(spool, 3, seal);
  files.Create("in")->Append(spool + BytesOf(seal_offset));

  SpoolWriter copy(files, "copy", {}, *EveryType());
  std::vector<std::string> rows;
  try {
    SpoolReader reader(files, "in", EveryType());
    while (const std::optional<Batch> batch = reader.Next()) {
      if (!std::ranges::all_of(batch->columns(), IsSmall)) return false;
      AppendExactRows(rows, *batch);
      copy.Append(*batch);
    }
    copy.Seal(reader.rejected());
  } catch (const RunError& error) {
    Require(!MentionsIgnoringCase(error.what(), "checksum"), "the input gets past the checksums");
    return false;
  }
  std::vector<std::string> copied_rows;
  SpoolReader reader(files, "copy", EveryType());
  while (const std::optional<Batch> batch = reader.Next()) AppendExactRows(copied_rows, *batch);
  Require(copied_rows == rows, "what was read is written and read back");
  return true;
}

}  // namespace

Targets DataTargets() {
  return {{"values", FuzzValues},          {"json", FuzzJson},
          {"json_shapes", FuzzJsonShapes}, {"changes", FuzzChanges},
          {"checkpoint", FuzzCheckpoint},  {"spool", FuzzSpool}};
}

}  // namespace etl::fuzz
