#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/runtime/keyed_sender.h"
#include "engine/runtime/waiting_room.h"
#include "engine/runtime/watermark_tracker.h"
#include "engine/runtime/worker.h"

namespace etl {

/// A thread that takes the rows of one step, its head, through all the steps after it, as far as the sinks or the next
/// exchanges.
class Chain : public Worker {
 public:
  /// What a chain has for one step of the plan. A sink has either a writer or a sender, and an operator ports.
  struct Stage {
    Account* account = nullptr;
    std::unique_ptr<BoundTransform> transform;
    std::unique_ptr<WaitingRoom> room;    // If its columns come from the data.
    WatermarkTracker* tracker = nullptr;  // If the transform computes the event time.
    std::optional<WriterDriver> writer;
    std::optional<ExchangeSender> sender;
    std::vector<KeyedSender> ports;

    bool is_remote() const { return sender || !ports.empty(); }
  };

  void CloseWriters() final;

 protected:
  using Branch = std::span<const size_t>;  // See SourceReader::Branch.

  /// `stages` has an entry for each step of the plan, which is empty if the head does not reach it.
  Chain(Control& control, size_t head, std::vector<Stage> stages, Epoch first_epoch);

  Account& head() const { return *stages_[head_].account; }
  /// The one that is open on this thread.
  Epoch epoch() const { return epoch_; }

  /// Passes on the rows that an earlier run left waiting, once all references are in this epoch or an earlier one. They
  /// `must` go before the head takes rows of its own. It may be repeated.
  void PassWaitingRows(bool must = false);
  /// `part` is as SourceReader::Part.
  void PassRows(const Batch& batch, Branch branch = {}, std::string_view part = {});
  void PassWatermark(const Watermark& watermark);
  /// Closes the epoch. The report has what the head adds to it.
  void PassBarrier(Barrier barrier, EpochReport report = {});
  /// Returns when to be called again.
  Deadline TickWriters();

 private:
  /// A way from the head to one step. A step behind a union has several.
  struct Way {
    Route route;
    std::map<size_t, Way> onward;  // By consumer; each is added when first taken.
  };

  Batch KeepWantedPart(const Batch& batch) const;
  void Forward(Account& from, const Batch& rows, Way& way, Branch branch);
  /// Says whether the rows may enter the stage now.
  bool Admit(Stage& stage, const Batch& rows);
  void Transform(Stage& stage, const Batch& batch, Way& way, Branch branch);
  void Reject(Stage& stage, const Batch& batch, const RowErrors& errors, const Way& way, Branch branch) const;

  size_t head_;
  std::vector<Stage> stages_;
  Epoch epoch_;
  Way way_;
  std::deque<Way> waiting_ways_;
  bool has_passed_waiting_rows_ = false;
  std::string_view wanted_part_;  // Of the rows that are being passed.
};

}  // namespace etl
