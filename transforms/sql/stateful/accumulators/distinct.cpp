#include <utility>

#include "engine/data/batch.h"
#include "engine/state/codec.h"
#include "transforms/sql/stateful/accumulators/members.h"
#include "transforms/sql/stateful/accumulators/saved_bytes.h"

namespace etl::sql::grouping {
namespace {

class Distinct final : public Accumulator {
 public:
  Distinct(const Call& call, const std::vector<Home>& homes, std::unique_ptr<Accumulator> inner)
      : call_(call),
        homes_(homes),
        members_(call),
        inner_(std::move(inner)),
        absorbed_(BuildersOf(call.argument_types)) {}

  void Resize(size_t slots) override { inner_->Resize(slots); }
  void Reset(Slot slot) override { inner_->Reset(slot); }

  void Apply(const Updates& updates) override {
    state::EncodeKeys(GatherArguments(updates), updates.items.size(), names_);
    passed_.clear();
    call_.HasSeenValues() ? PassUnseen(updates.items) : PassFirstAndLast(updates.items);
    if (!passed_.empty()) inner_->Apply({updates.arguments, passed_});
  }

  void Save(Slot slot, std::string& saved) override {
    inner_saved_.clear();
    inner_->Save(slot, inner_saved_);
    AppendSized(saved, inner_saved_);
  }

  void Merge(Slot slot, std::string_view& saved) override {
    std::string_view inner_saved = TakeSized(saved);
    inner_->Merge(slot, inner_saved);
  }

  /// The other total is of no use, since both groups may have had the same value.
  void Absorb(Slot slot, std::string_view& saved, const Home& from) override {
    TakeSized(saved);
    passed_.clear();
    members_.Copy(from, homes_[slot], [&](std::string_view name) {
      state::DecodeKey(name, absorbed_);
      passed_.push_back({static_cast<RowIndex>(passed_.size()), slot});
      if (passed_.size() == kBatchRows) PassAbsorbed();
    });
    if (!passed_.empty()) PassAbsorbed();
  }

  void AppendResult(Slot slot, ColumnBuilder& results) override { inner_->AppendResult(slot, results); }

 private:
  void PassFirstAndLast(std::span<const Update> items) {
    for (size_t i = 0; i < items.size(); ++i) {
      const Update& item = items[i];
      const Home& home = homes_[item.slot];
      if (item.retracts ? members_.Remove(home, names_[i]) : members_.Add(home, names_[i], {})) passed_.push_back(item);
    }
  }

  void PassUnseen(std::span<const Update> items) {
    MakeSeenKeys(items);
    state::HashMap& seen = *homes_[items.front().slot].seen;
    seen.Expect(items.size(), [this](size_t i) { return keys_[i]; });
    for (size_t i = 0; i < items.size(); ++i) {
      const bool is_new = !seen.Find(keys_[i]);
      if (is_new || call_.expires) seen.Put({keys_[i], homes_[items[i].slot].group}, "");
      if (is_new) passed_.push_back(items[i]);
    }
  }

  void MakeSeenKeys(std::span<const Update> items) {
    const auto group_key = [&](size_t i) { return homes_[items[i].slot].key(); };
    std::string place;
    AppendFixed(place, call_.place);
    keys_.offsets.resize(items.size() + 1);
    for (size_t i = 0; i < items.size(); ++i) {
      keys_.offsets[i + 1] = keys_.offsets[i] + group_key(i).size() + place.size() + names_[i].size();
    }
    keys_.bytes.resize(keys_.offsets.back());
    char* out = keys_.bytes.data();
    for (size_t i = 0; i < items.size(); ++i)
      out = CopyBytes(names_[i], CopyBytes(place, CopyBytes(group_key(i), out)));
  }

  void PassAbsorbed() {
    inner_->Apply({FinishAll(absorbed_), passed_});
    passed_.clear();
  }

  const Call& call_;
  const std::vector<Home>& homes_;
  Members members_;
  std::unique_ptr<Accumulator> inner_;
  std::vector<ColumnBuilder> absorbed_;
  state::ByteRows names_;
  state::ByteRows keys_;
  std::vector<Update> passed_;
  std::string inner_saved_;
};

}  // namespace

std::unique_ptr<Accumulator> MakeDistinct(const Call& call, const std::vector<Home>& homes,
                                          std::unique_ptr<Accumulator> inner) {
  return std::make_unique<Distinct>(call, homes, std::move(inner));
}

}  // namespace etl::sql::grouping
