#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "engine/runtime/chain.h"
#include "engine/runtime/read_pacer.h"
#include "engine/runtime/watermark_tracker.h"

namespace etl {

/// Reads some splits of one source, at the head of a chain.
class Lane final : public Chain {
 public:
  struct Input {
    size_t source;
    int index;  // Among the source's lanes.
    SourceReader& reader;
    ReadPacer pacer;
    std::unique_ptr<WatermarkTracker> tracker;  // Null without a watermark.
  };

  Lane(Control& control, Input input, std::vector<Stage> stages, Epoch first_epoch);

  void BeforeStart() override;
  void Run() override;

 private:
  /// Says whether the input may have more.
  bool Read(Deadline deadline);
  Batch StampTimes(WatermarkTracker& tracker, const Batch& batch);
  void Announce(Watermark watermark);
  EpochReport Snapshot();

  Input input_;
  std::optional<Watermark> announced_;
  int64_t wakings_ = 0;
};

}  // namespace etl
