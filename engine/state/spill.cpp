#include "engine/state/spill.h"

#include <fmt/core.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/run_error.h"
#include "engine/state/spill_folder.h"

namespace etl::state {
namespace {

constexpr int kMemtables = 3;
constexpr int kFilesToMerge = 8;
constexpr int64_t kSmallestMemtable = 256 << 10;
constexpr int64_t kLargestMemtable = 64 << 20;

void CheckSpill(const rocksdb::Status& status, const std::string& folder) {
  if (status.ok()) return;
  throw RunError(fmt::format("cannot keep the state that does not fit in memory in {}: {}", folder, status.ToString()));
}

rocksdb::BlockBasedTableOptions TableFileOptions(int64_t cache_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(cache_bytes, 2);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.cache_index_and_filter_blocks = true;
  // In small parts, so that a cache that cannot hold all filters does not read a whole one for each key.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.optimize_filters_for_memory = true;
  table.checksum = rocksdb::kXXH3;
  return table;
}

rocksdb::Options SpillOptions(int64_t memory_bytes) {
  const int64_t memtable = std::clamp(memory_bytes / 8, kSmallestMemtable, kLargestMemtable);
  rocksdb::Options options;
  options.create_if_missing = true;
  options.error_if_exists = true;  // What an earlier run left must never be read as state.
  options.write_buffer_size = memtable;
  options.max_write_buffer_number = kMemtables;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.05;
  options.table_factory.reset(
      rocksdb::NewBlockBasedTableFactory(TableFileOptions(std::max(memory_bytes - kMemtables * memtable, memtable))));
  options.compression = rocksdb::kNoCompression;
  options.level_compaction_dynamic_level_bytes = true;
  options.level0_file_num_compaction_trigger = kFilesToMerge;
  options.level0_slowdown_writes_trigger = 5 * kFilesToMerge;
  options.level0_stop_writes_trigger = 8 * kFilesToMerge;
  options.max_bytes_for_level_base = kFilesToMerge * memtable;
  options.max_open_files = 256;
  options.avoid_flush_during_shutdown = true;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

class RocksCursor final : public Spill::Cursor {
 public:
  RocksCursor(rocksdb::DB& db, std::string_view begin, std::string end)
      : folder_(db.GetName()), end_(std::move(end)), bound_(end_) {
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &bound_;
    iterator_.reset(db.NewIterator(options));
    iterator_->Seek(begin);
  }

  bool Valid() const override {
    if (iterator_->Valid()) return true;
    CheckSpill(iterator_->status(), folder_);
    return false;
  }
  void Next() override { iterator_->Next(); }
  std::string_view key() const override { return iterator_->key().ToStringView(); }
  std::string_view value() const override { return iterator_->value().ToStringView(); }

 private:
  const std::string& folder_;
  std::string end_;
  rocksdb::Slice bound_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

class RocksSpill final : public Spill {
 public:
  RocksSpill(std::string folder, int64_t memory_bytes) : folder_(std::move(folder)), lock_(MakeSpillFolder(folder_)) {
    rocksdb::DB* db = nullptr;
    Check(rocksdb::DB::Open(SpillOptions(memory_bytes), folder_, &db));
    db_.reset(db);
    writing_.disableWAL = true;
  }

  bool Get(std::string_view key, std::string& value) override {
    const rocksdb::Status status = db_->Get(reading_, key, &value);
    if (status.IsNotFound()) return false;
    Check(status);
    return true;
  }

  void Put(const ByteRows& pairs) override {
    rocksdb::WriteBatch batch(pairs.bytes.size() + 2 * pairs.size());
    // In order, each key goes into the memtable beside the last, with no search.
    std::vector<std::pair<std::string_view, std::string_view>> sorted;
    sorted.reserve(pairs.size() / 2);
    for (size_t i = 0; i < pairs.size(); i += 2) sorted.emplace_back(pairs[i], pairs[i + 1]);
    std::ranges::sort(sorted, [](const auto& left, const auto& right) { return left.first < right.first; });
    for (const auto& [key, value] : sorted) Check(batch.Put(key, value));
    Check(db_->Write(writing_, &batch));
  }

  void Erase(std::string_view key) override { Check(db_->Delete(writing_, key)); }

  void EraseRange(std::string_view begin, std::string_view end) override {
    Check(db_->DeleteRange(writing_, db_->DefaultColumnFamily(), begin, end));
  }

  std::unique_ptr<Cursor> Seek(std::string_view begin, std::string end) override {
    return std::make_unique<RocksCursor>(*db_, begin, std::move(end));
  }

 private:
  void Check(const rocksdb::Status& status) const { CheckSpill(status, folder_); }

  std::string folder_;
  std::unique_ptr<FileLock> lock_;
  std::unique_ptr<rocksdb::DB> db_;
  rocksdb::ReadOptions reading_;
  rocksdb::WriteOptions writing_;
};

}  // namespace

std::unique_ptr<Spill> OpenSpill(const std::string& folder, int64_t memory_bytes) {
  return std::make_unique<RocksSpill>(folder, memory_bytes);
}

}  // namespace etl::state
