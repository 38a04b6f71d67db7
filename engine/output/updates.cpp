#include "engine/output/worker_parts.h"

namespace etl::output {
namespace {

/// What has happened to a key since the last checkpoint.
struct Pending {
  static Pending Parse(std::string_view bytes) {
    const auto first = static_cast<RowKind>(bytes[0]);
    const auto last = static_cast<RowKind>(bytes[1]);
    bytes.remove_prefix(2);
    const auto size = static_cast<size_t>(state::TakeSortable(bytes));
    return {first, last, bytes.substr(0, size), bytes.substr(size)};
  }

  void WriteTo(std::string& bytes) const {
    bytes.assign({static_cast<char>(first), static_cast<char>(last)});
    state::AppendSortable(bytes, std::ssize(old_row));
    bytes.append(old_row).append(row);
  }

  RowKind first;
  RowKind last;
  std::string_view old_row;  // Of the first change, if that was a retraction.
  std::string_view row;      // Of the last.
};

class UpdateWorker final : public HoldingWorker {
 public:
  UpdateWorker(const Keyed& input, Updates style, OperatorContext& context)
      : HoldingWorker(input, context), style_(style), tables_(context.state()), pending_(&tables_.Hashed(kPending)) {}

 private:
  /// By key, a Pending. Without a key: by row, how many were added, less those that were taken back.
  static constexpr state::TableId kPending = 0;

  void Hold(RowKind kind, state::Key key, std::string_view row) override {
    if (!has_key()) return AddToCount(*pending_, key, Adds(kind) ? 1 : -1, /*may_owe=*/true);
    const auto found = pending_->Find(key.bytes);
    Pending change = found ? Pending::Parse(*found) : Pending{.first = kind, .old_row = Adds(kind) ? "" : row};
    change.last = kind;
    change.row = row;
    change.WriteTo(entry_);
    pending_->Put(key, entry_);
  }

  void Release(RowEmitter& emitter) override {
    if (has_key()) {
      pending_->Scan([&](state::Key /*key*/, std::string_view entry) { Give(Pending::Parse(entry), emitter); });
    } else {
      GiveCounted(RowKind::kDelete, -1, emitter);
      GiveCounted(RowKind::kInsert, 1, emitter);
    }
    tables_.Drop(kPending, 0);
    pending_ = &tables_.Hashed(kPending);
  }

  void Give(const Pending& change, RowEmitter& emitter) const {
    const bool is_new = style_.retracts_all ? Adds(change.first) : change.first == RowKind::kInsert;
    const bool knows_old_row = !Adds(change.first);
    if (!Adds(change.last)) {
      const bool was_never_given = is_new && (!style_.inserts_repeat || style_.with_old_rows);
      if (!was_never_given) emitter.Add(RowKind::kDelete, knows_old_row ? change.old_row : change.row);
      return;
    }
    if (knows_old_row && change.old_row == change.row) return;
    if (knows_old_row && style_.with_old_rows) emitter.Add(RowKind::kUpdateBefore, change.old_row);
    emitter.Add(is_new ? RowKind::kInsert : RowKind::kUpdateAfter, change.row);
  }

  void GiveCounted(RowKind kind, int64_t sign, RowEmitter& emitter) {
    pending_->Scan([&](state::Key row, std::string_view count) {
      for (int64_t left = sign * CountIn(count); left > 0; --left) emitter.Add(kind, row.bytes);
    });
  }

  Updates style_;
  state::Tables& tables_;
  state::HashMap* pending_;
  std::string entry_;
};

}  // namespace

std::unique_ptr<Operator> MakeUpdates(Keyed input, Updates style) {
  OperatorTraits traits = TraitsOf(input, "updates 1", "at each checkpoint, the last change of each " + KeyText(input));
  traits.signature = "updates 1";  // Checkpoints find it empty, so they fit any input.
  return std::make_unique<OutputOperator<UpdateWorker, Updates>>(std::move(input), style, std::move(traits));
}

}  // namespace etl::output
