#pragma once

// What the operators before a sink share: rows into bytes, and back.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/output/steps.h"
#include "engine/state/codec.h"

namespace etl::output {

constexpr bool Adds(RowKind kind) { return kind == RowKind::kInsert || kind == RowKind::kUpdateAfter; }

/// The keys and the rows of one batch.
struct KeysAndRows {
  void Encode(const Batch& batch, const std::vector<size_t>& key);
  state::Key KeyAt(size_t row) const { return {keys[row], state::GroupOf(keys[row])}; }

  state::ByteRows keys;
  state::ByteRows rows;
};

/// Adds to the count that a table holds for the key, and forgets it at zero. Unless `may_owe`, it stops there.
void AddToCount(state::Map& counts, state::Key key, int64_t change, bool may_owe);
int64_t CountIn(std::string_view value);

/// Collects encoded rows, and emits them in batches. It never parts a -U from the row after it.
class RowEmitter {
 public:
  RowEmitter(const Table& table, OperatorContext& context);

  void Add(RowKind kind, std::string_view row);
  void Flush();

 private:
  OperatorContext& context_;
  std::vector<ColumnBuilder> columns_;
  std::vector<RowKind> kinds_;
  size_t bytes_ = 0;
};

/// "city, day", or "row" if there is no key.
std::string KeyText(const Keyed& input);

/// `layout` names the operator's tables and their version.
OperatorTraits TraitsOf(const Keyed& input, std::string_view layout, std::string summary);

/// An operator whose workers are made of its input, its settings and their context.
template <class Worker, class Settings>
class OutputOperator final : public Operator {
 public:
  OutputOperator(Keyed input, Settings settings, OperatorTraits traits)
      : input_(std::move(input)), settings_(settings), traits_(std::move(traits)) {}

  const OperatorTraits& traits() const override { return traits_; }
  std::unique_ptr<OperatorWorker> CreateWorker(OperatorContext& context) const override {
    return std::make_unique<Worker>(input_, settings_, context);
  }

 private:
  Keyed input_;
  Settings settings_;
  OperatorTraits traits_;
};

/// A worker that holds rows back until a checkpoint or the end of the input.
class HoldingWorker : public OperatorWorker {
 public:
  HoldingWorker(const Keyed& input, OperatorContext& context) : input_(input), emitter_(*input.table, context) {}

  void Process(const Arrival& arrival) final;
  void Advance(int64_t watermark) final;
  void OnCheckpoint() final;

 protected:
  bool has_key() const { return !input_.key.empty(); }

 private:
  /// Without a key, `key` is the row itself.
  virtual void Hold(RowKind kind, state::Key key, std::string_view row) = 0;
  virtual void Release(RowEmitter& emitter) = 0;

  void ReleaseIfChanged();

  const Keyed& input_;
  RowEmitter emitter_;
  KeysAndRows encoded_;
  bool changed_ = false;  // Is false at each checkpoint, so it need not be saved.
};

}  // namespace etl::output
