#include "engine/state/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/run_error.h"
#include "engine/state/codec.h"
#include "engine/state/hash_entries.h"
#include "engine/state/sorted_entries.h"

namespace etl::state {
namespace {

constexpr int64_t kLargestEntry = int64_t{1} << 30;
constexpr int64_t kTableOverhead = 512;
// Each range that is erased slows all reads of the spill a little.
constexpr int64_t kFewestEntriesForRange = 1024;

/// The lowest key above all that begin with `prefix`, of which some byte is not 0xFF.
std::string EndOfPrefix(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
  return prefix;
}

class ScanMark {
 public:
  explicit ScanMark(bool& scanned) : scanned_(scanned) { scanned_ = true; }
  ScanMark(const ScanMark&) = delete;
  ScanMark& operator=(const ScanMark&) = delete;
  ~ScanMark() { scanned_ = false; }

 private:
  bool& scanned_;
};

/// An entry comes into memory when it is put, and leaves when it is evicted. What is in memory hides what the spill has
/// for the same key. There a key is the table's serial, a lead and the entry's key; a value is the group and the value.
template <class Entries, class Interface>
class TableOf : public Interface, public Table {
 public:
  TableOf(TableContext& context, TableName name) : context_(context), name_(name) { CountMemory(); }
  ~TableOf() override {
    context_.memory_bytes -= memory_bytes_;
    context_.live_cost -= live_cost_;
    context_.dirty_cost -= dirty_cost_;
    context_.spilled_cost -= spilled_cost_;
  }

  std::optional<std::string_view> Find(std::string_view key) final {
    Locate(key, context_.found);
    if (!place_.entry.live() && missed_cost_ == 0) return std::nullopt;
    const std::string_view stored = place_.entry.live() ? place_.entry.value() : SpilledValue(context_.found);
    return context_.ttl_ms ? Unexpired(stored, context_.now_ms()) : stored;
  }

  void Put(Key key, std::string_view value) final {
    if (context_.ttl_ms) {
      context_.timed_value = value;
      AppendTime(context_.timed_value, context_.now_ms());
      value = context_.timed_value;
      context_.work += kEntryCost;  // Keeps the sweep going while only old keys change.
    }
    Write(key, value);
  }

  void Write(Key key, std::string_view stored) final {
    Relocate(key.bytes);
    const Entry old = place_.entry;
    if (!old.live() || old.value().size() != stored.size()) {
      Insert(key, stored);
    } else {
      old.Overwrite(stored);
      if (context_.log && !old.Has(Entry::kDirty)) {
        entries_.MarkDirty(place_);
        CountDirty(old.cost());
        context_.work += old.cost();
      }
    }
    TendIfDue();
  }

  void Erase(Key key) final {
    Relocate(key.bytes);
    if (place_.entry.live()) {
      Release(place_.entry);
      entries_.Remove(place_);
      CountMemory();
    } else if (missed_cost_ != 0) {
      EraseSpilled(key, missed_cost_);
    }
    located_ = false;
    TendIfDue();
  }

  Map& map() final { return *this; }
  bool empty() const final { return live_cost_ == 0; }

  void LogDirty() final {
    entries_.TakeDirty([&](Entry entry) { LogEntry(entry); });
    CountDirty(-dirty_cost_);
  }

  void Forget() final {
    if (logged_ && context_.log) context_.log->Add({Change::kDrop, name_});
    context_.dirty_tables.erase(name_);
    context_.filled_tables.erase(name_);
    if (spilled_count_ >= kFewestEntriesForRange) {
      spill().EraseRange(serial_, EndOfPrefix(serial_));
    } else if (spilled_count_ > 0) {
      for (const auto cursor = spill().Seek(serial_, EndOfPrefix(serial_)); cursor->Valid(); cursor->Next()) {
        spill().Erase(cursor->key());
      }
    }
  }

  // Memory goes first. An entry that is evicted meanwhile is met in the spill, and one that comes back was put.
  bool Relog(Position& position, int64_t& budget) final {
    const auto in_memory = [&](Entry entry) {
      if (!entry.Has(Entry::kDirty)) LogEntry(entry);
      return true;
    };
    return Walk(position, budget, in_memory, [&](Key key, std::string_view stored) { LogPut(key, stored); });
  }

  bool EraseIf(Position& position, int64_t& budget, Doomed doomed) final {
    if (scanned_) return true;
    located_ = false;
    const auto in_memory = [&](Entry entry) {
      if (!doomed(entry.grouped_key(), entry.value())) return true;
      Release(entry);
      return false;
    };
    const bool ended = Walk(position, budget, in_memory, [&](Key key, std::string_view stored) {
      if (doomed(key, stored)) EraseSpilled(key, CostOf(key.bytes, stored));
    });
    CountMemory();
    return ended;
  }

  bool Evict(Position& position, int64_t& budget) final {
    if (scanned_) return true;
    located_ = false;
    ByteRows pairs{.offsets = {0}};
    const bool ended = entries_.Walk(position, budget, [&](Entry entry) {
      AddToSpill(entry, pairs);
      return false;
    });
    if (pairs.size() > 0) spill().Put(pairs);
    CountMemory();
    return ended;
  }

 protected:
  using SpilledVisitor = absl::FunctionRef<void(Key key, std::string_view stored)>;

  Spill& spill() { return context_.budget.spill(); }
  int64_t Now() const { return context_.ttl_ms ? context_.now_ms() : 0; }

  std::optional<std::string_view> Unexpired(std::string_view stored, int64_t now_ms) const {
    if (!context_.ttl_ms) return stored;
    if (HasExpired(stored, *context_.ttl_ms, now_ms)) return std::nullopt;
    return stored.substr(0, stored.size() - kTimeSize);
  }

  static std::string_view SpilledValue(std::string_view record) { return record.substr(sizeof(KeyGroup)); }

  Key SpilledKey(const Spill::Cursor& cursor) const {
    Key key{cursor.key().substr(serial_.size() + Entries::kSpillLead)};
    cursor.value().copy(reinterpret_cast<char*>(&key.group), sizeof key.group);
    return key;
  }

  /// Meets each entry in memory, and then each in the spill that is not hidden.
  bool Walk(Position& position, int64_t& budget, absl::FunctionRef<bool(Entry)> keep, SpilledVisitor visit) {
    if (!position.in_spill) {
      if (!entries_.Walk(position, budget, keep)) return false;
      position = {.in_spill = true};
    }
    if (spilled_count_ == 0) return true;
    const auto cursor = spill().Seek(std::max(position.key, serial_), EndOfPrefix(serial_));
    for (; cursor->Valid() && budget > 0; cursor->Next()) {
      const Key key = SpilledKey(*cursor);
      const std::string_view stored = SpilledValue(cursor->value());
      budget -= CostOf(key.bytes, stored);
      if (!entries_.Locate(key.bytes).entry.live()) visit(key, stored);
    }
    if (!cursor->Valid()) return true;
    position.key = cursor->key();
    return false;
  }

  Entries entries_;
  std::string serial_;          // Empty until the first eviction.
  std::string lowest_spilled_;  // The spill has no key of this table below it.
  int64_t spilled_count_ = 0;   // With those that are hidden.
  bool scanned_ = false;

 private:
  void Locate(std::string_view key, std::string& spilled) {
    place_ = entries_.Locate(key);
    located_ = true;
    if (place_.entry.live()) return;
    missed_key_ = key;
    const bool found = spilled_count_ > 0 && GetSpilled(SpillKey(missed_key_), spilled);
    missed_cost_ = found ? CostOf(missed_key_, SpilledValue(spilled)) : 0;
  }

  bool GetSpilled(std::string_view spill_key, std::string& record) {
    return context_.spilled_keys->MayHold(spill_key) && spill().Get(spill_key, record);
  }

  void Relocate(std::string_view key) {
    if (located_ && key == (place_.entry.live() ? place_.entry.key() : missed_key_)) return;
    Locate(key, context_.replaced);
  }

  void AppendSpillKey(std::string& out, std::string_view key) const {
    out += serial_;
    Entries::AppendSpillLead(out, key);
    out += key;
  }

  std::string_view SpillKey(std::string_view key) {
    context_.spill_key.clear();
    AppendSpillKey(context_.spill_key, key);
    return context_.spill_key;
  }

  void Insert(Key key, std::string_view stored) {
    const int64_t cost = CostOf(key.bytes, stored);
    if (cost > kLargestEntry) {
      throw RunError(fmt::format("one entry of a step's state has {} bytes, and the limit is 1 GiB", cost));
    }
    // Without a log, it is either being restored from one or will never be in one.
    Entry::Head head = key.group | (context_.log ? Entry::kDirty : Entry::kLogged);
    logged_ = logged_ || !context_.log;
    if (empty()) context_.filled_tables.insert(name_);
    if (context_.log) CountDirty(cost);
    if (const Entry old = place_.entry; old.live()) {
      head |= old.head() & (Entry::kLogged | Entry::kShadows);
      Uncount(old);
    } else if (missed_cost_ != 0) {
      head |= Entry::kLogged | Entry::kShadows;
      CountLive(-missed_cost_);
      CountSpilled(-missed_cost_);
    }
    CountLive(cost);
    context_.work += cost;
    located_ = false;
    entries_.Insert(place_, head, key.bytes, stored);
    CountMemory();
  }

  /// All that erasing an entry takes, but to remove it from memory.
  void Release(Entry entry) {
    if (entry.Has(Entry::kLogged)) LogErase(entry.grouped_key());
    if (entry.Has(Entry::kShadows)) RemoveFromSpill(entry.key());
    Uncount(entry);
    context_.work += entry.cost();
  }

  void EraseSpilled(Key key, int64_t cost) {
    LogErase(key);
    RemoveFromSpill(key.bytes);
    CountLive(-cost);
    CountSpilled(-cost);
    context_.work += cost;
  }

  void RemoveFromSpill(std::string_view key) {
    spill().Erase(SpillKey(key));
    --spilled_count_;
  }

  void AddToSpill(Entry entry, ByteRows& pairs) {
    if (entry.Has(Entry::kDirty)) {
      LogEntry(entry);
      CountDirty(-entry.cost());
    }
    if (serial_.empty()) AppendSortable(serial_, context_.budget.NewSerial());
    AppendSpillKey(pairs.bytes, entry.key());
    const std::string_view key = std::string_view(pairs.bytes).substr(pairs.offsets.back());
    if (spilled_count_ == 0 || key < lowest_spilled_) lowest_spilled_ = key;
    if (!context_.spilled_keys) context_.spilled_keys.emplace(context_.budget.filter_bytes());
    context_.spilled_keys->Add(key);
    pairs.offsets.push_back(pairs.bytes.size());
    const KeyGroup group = entry.grouped_key().group;
    pairs.bytes.append(reinterpret_cast<const char*>(&group), sizeof group).append(entry.value());
    pairs.offsets.push_back(pairs.bytes.size());
    if (!entry.Has(Entry::kShadows)) ++spilled_count_;
    CountSpilled(entry.cost());
  }

  void LogPut(Key key, std::string_view stored) {
    context_.log->Add({context_.ttl_ms ? Change::kTimedPut : Change::kPut, name_, key, stored});
    logged_ = true;
  }

  void LogEntry(Entry entry) {
    LogPut(entry.grouped_key(), entry.value());
    entry.Set(Entry::kLogged);
  }

  void LogErase(Key key) {
    if (context_.log) context_.log->Add({Change::kErase, name_, key});
  }

  void TendIfDue() {
    if (context_.work >= context_.step) context_.tend();
  }

  void Uncount(Entry entry) {
    CountLive(-entry.cost());
    if (entry.Has(Entry::kDirty)) CountDirty(-entry.cost());
  }
  void CountLive(int64_t cost) {
    live_cost_ += cost;
    context_.live_cost += cost;
  }
  void CountSpilled(int64_t cost) {
    spilled_cost_ += cost;
    context_.spilled_cost += cost;
  }
  void CountDirty(int64_t cost) {
    if (dirty_cost_ == 0 && cost > 0) context_.dirty_tables.insert(name_);
    dirty_cost_ += cost;
    context_.dirty_cost += cost;
  }
  void CountMemory() {
    const int64_t bytes = kTableOverhead + entries_.memory_bytes();
    context_.memory_bytes += bytes - std::exchange(memory_bytes_, bytes);
  }

  TableContext& context_;
  TableName name_;
  bool logged_ = false;  // The log may hold entries of it.

  // The last search, which a Put or an Erase of the same key need not repeat.
  bool located_ = false;
  typename Entries::Place place_;
  std::string missed_key_;   // If it was not in memory.
  int64_t missed_cost_ = 0;  // Of what the spill had for it, or 0.

  int64_t memory_bytes_ = 0;
  int64_t live_cost_ = 0;
  int64_t dirty_cost_ = 0;
  int64_t spilled_cost_ = 0;
};

class HashedTable final : public TableOf<HashEntries, HashMap> {
 public:
  using TableOf::TableOf;

  void Expect(size_t count, absl::FunctionRef<std::string_view(size_t index)> key) override {
    entries_.Prefetch(count, key);
  }

  void Scan(absl::FunctionRef<void(Key key, std::string_view value)> visit) override {
    const ScanMark mark(scanned_);
    const int64_t now_ms = Now();
    const auto show = [&](Key key, std::string_view stored) {
      if (const auto value = Unexpired(stored, now_ms)) visit(key, *value);
    };
    const auto in_memory = [&](Entry entry) {
      show(entry.grouped_key(), entry.value());
      return true;
    };
    Position position;
    int64_t budget = INT64_MAX;
    Walk(position, budget, in_memory, show);
  }
};

class SortedTable final : public TableOf<SortedEntries, SortedMap> {
 public:
  using TableOf::TableOf;

  void Scan(std::string_view prefix, std::string_view from,
            absl::FunctionRef<bool(Key key, std::string_view value)> visit) override {
    const ScanMark mark(scanned_);
    const int64_t now_ms = Now();
    const auto show = [&](Key key, std::string_view stored) {
      const auto value = Unexpired(stored, now_ms);
      return !value || visit(key, *value);
    };
    scan_prefix_ = prefix;  // The visitor may end the life of what was passed.
    const std::unique_ptr<Spill::Cursor> cursor = SeekSpilled(std::max(prefix, from));
    for (auto place = entries_.LowerBound(std::max(prefix, from));; place = SortedEntries::After(place)) {
      const Entry& entry = place.entry;
      const bool in_memory = entry.live() && entry.key().starts_with(scan_prefix_);
      for (; cursor && cursor->Valid(); cursor->Next()) {
        const Key key = SpilledKey(*cursor);
        const int order = in_memory ? key.bytes.compare(entry.key()) : -1;
        if (order > 0) break;
        if (order < 0 && !show(key, SpilledValue(cursor->value()))) return;
      }
      if (!in_memory || !show(entry.grouped_key(), entry.value())) return;
    }
  }

 private:
  /// Remembers where the table begins, since one that is used as a queue has a long run of erased keys before that.
  std::unique_ptr<Spill::Cursor> SeekSpilled(std::string_view from) {
    if (spilled_count_ == 0) return nullptr;
    const std::string begin = std::max(serial_ + std::string(from), lowest_spilled_);
    const std::string end = EndOfPrefix(serial_ + scan_prefix_);
    if (begin >= end) return nullptr;
    std::unique_ptr<Spill::Cursor> cursor = spill().Seek(begin, end);
    if (begin == lowest_spilled_) lowest_spilled_ = cursor->Valid() ? cursor->key() : std::string_view(end);
    return cursor;
  }

  std::string scan_prefix_;
};

}  // namespace

std::unique_ptr<Table> MakeTable(TableContext& context, TableName name) {
  if (name.sorted) return std::make_unique<SortedTable>(context, name);
  return std::make_unique<HashedTable>(context, name);
}

void AppendTime(std::string& value, int64_t time_ms) {
  value.append(reinterpret_cast<const char*>(&time_ms), kTimeSize);
}

bool HasExpired(std::string_view stored, int64_t ttl_ms, int64_t now_ms) {
  int64_t put_ms = 0;
  stored.copy(reinterpret_cast<char*>(&put_ms), kTimeSize, stored.size() - kTimeSize);
  return now_ms - put_ms >= ttl_ms;
}

}  // namespace etl::state
