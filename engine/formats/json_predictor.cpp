#include "engine/formats/json_predictor.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "engine/data/byte_block.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_converter.h"

namespace etl {
namespace {

constexpr size_t kLargestPredictedRecord = size_t{64} << 10;

// A hit pays 1 of the debt. Learning costs about as much as several hits save.
constexpr int kDebtOfMiss = 4;
constexpr int kMostDebt = 256 * kDebtOfMiss;
constexpr int kDebtForgiven = 16 * kDebtOfMiss;
constexpr int kRecordsToRest = 4096;

bool BeginsWith(const char* at, const char* end, const JsonShapes::Step& step) {
  if ((~MaskOf(LoadBytes<ByteBlock>(at) == step.head) & step.head_mask) != 0) return false;
  const size_t size = step.bytes.size();
  if (size <= kBlockBytes) return true;
  if (size > static_cast<size_t>(end - at)) return false;
  const auto same = [&](size_t from) {
    return LoadBytes<ByteBlock>(at + from) == LoadBytes<ByteBlock>(&step.bytes[from]);
  };
  ByteBlock flags = same(size - kBlockBytes);
  for (size_t from = kBlockBytes; from + kBlockBytes < size; from += kBlockBytes) flags &= same(from);
  return MaskOf(~flags) == 0;
}

}  // namespace

bool JsonPredictor::Convert(std::string_view record) {
  missed_ = {};
  if (resting_ > 0) {
    --resting_;
    return false;
  }
  if (record.size() > kLargestPredictedRecord) return false;
  if (padded_.size() < record.size() + kBlockBytes) padded_.resize(record.size() + kBlockBytes);
  char* const end = CopyBytes(record, padded_.data());
  std::memset(end, 0, kBlockBytes);

  const size_t rows = row_.builder->size();
  if (Follow(padded_.data(), end)) [[likely]] {
    debt_ = std::max(debt_ - 1, 0);
    return true;
  }
  row_.builder->Truncate(rows);
  missed_ = {padded_.data(), end};
  debt_ += kDebtOfMiss;
  if (debt_ > kMostDebt) {
    debt_ -= kDebtForgiven;
    resting_ = kRecordsToRest;
  }
  return false;
}

void JsonPredictor::LearnLast() {
  if (!missed_.empty()) shapes_.Learn(missed_);
}

/// No step holds a zero byte and no scalar ends in one, so `at` never passes `end`.
bool JsonPredictor::Follow(const char* at, const char* end) {
  for (const JsonShapes::Step* step = shapes_.start().first; step != nullptr;) {
    const char* next = nullptr;
    if (BeginsWith(at, end, *step)) [[likely]] {
      next = at + step->bytes.size();
      next = step->to != nullptr ? scalar_.Scan(next) : next == end ? end : nullptr;
    }
    if (next == nullptr) [[unlikely]] {
      step = step->other;
      continue;
    }
    for (const JsonShapes::Action& action : step->actions) Act(action);
    if (step->to == nullptr) return true;
    if (!Store(*step->to)) return false;
    at = next;
    step = step->to->first;
  }
  return false;
}

inline void JsonPredictor::Act(const JsonShapes::Action& action) const {
  using Kind = JsonShapes::Action::Kind;
  ColumnBuilder& builder = *action.builder;
  if (action.kind == Kind::kKey) {
    JsonShapes::Action::Key& key = *action.key;
    if (key.batch == batch_) return builder.AppendBorrowed(key.stored);
    char* const stored = builder.AppendText(key.name.size());
    key.stored = {stored, key.name.copy(stored, key.name.size())};
    key.batch = batch_;
  } else if (action.kind == Kind::kEndRow) {
    builder.EndRow();
  } else if (action.kind == Kind::kNull) {
    builder.AppendNull();
  } else {
    builder.EndList();
  }
}

inline bool JsonPredictor::Store(const JsonShapes::Place& place) {
  using Slot = JsonShapes::Slot;
  if (place.slot == Slot::kIgnored) return true;
  if (place.slot == Slot::kString && scalar_.kind() == JsonScalar::Kind::kString) {
    place.builder->Append(scalar_.text());
    return true;
  }
  if (place.slot == Slot::kInteger && scalar_.kind() == JsonScalar::Kind::kInteger) {
    place.builder->Append(scalar_.integer());
    return FitsInteger(place.builder->type().id(), scalar_.integer());
  }
  return StoreUnusual(place);
}

bool JsonPredictor::StoreUnusual(const JsonShapes::Place& place) {
  using Kind = JsonScalar::Kind;
  using Slot = JsonShapes::Slot;
  ColumnBuilder& builder = *place.builder;
  const Kind kind = scalar_.kind();
  std::string_view text = scalar_.text();
  if (kind == Kind::kNull) {
    if (!builder.discarded()) builder.AppendNull();
    return true;
  }
  if (place.slot == Slot::kOnlyNull || (builder.type().id() == TypeId::kBytes && kind != Kind::kString)) return false;
  if (place.slot == Slot::kString && kind == Kind::kOtherNumber) {
    number_.clear();
    AppendNumberAsText(number_, text);
    text = number_;
  } else if (place.slot == Slot::kDouble && (kind == Kind::kInteger || kind == Kind::kOtherNumber)) {
    double value = 0;
    const bool in_range = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
    builder.Append(value);
    return in_range;
  }
  return AppendParsed(builder, text);
}

}  // namespace etl
