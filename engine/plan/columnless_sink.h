#pragma once

#include <cstdint>
#include <memory>

#include "engine/plugin/sink.h"

namespace etl {

/// Stands in for a sink that needs columns, while the data has shown none. It leaves the target alone, and counts the
/// rows, which hold nothing, as filtered.
class ColumnlessSink final : public Sink {
 public:
  Guarantee guarantee() const override { return {.promise = "none: its input has no columns, so it writes nothing"}; }
  Routing Open(const SinkRun& /*run*/, const Decided& /*decided*/) override { return {}; }
  std::unique_ptr<SinkWriter> CreateWriter(int /*index*/, RowContext& context) override {
    return std::make_unique<Writer>(context);
  }

 private:
  class Writer final : public SinkWriter {
   public:
    explicit Writer(RowContext& context) : context_(context) {}

    void Write(const Batch& batch) override { context_.CountFiltered(static_cast<int64_t>(batch.size())); }
    Prepared Prepare(Epoch /*epoch*/) override { return {}; }

   private:
    RowContext& context_;
  };
};

}  // namespace etl
