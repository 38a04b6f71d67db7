#pragma once

// Batches as bytes. A split or route is spelled out only where it first occurs, so one decoder must be given all that
// one encoder wrote, in order.

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "engine/data/batch.h"
#include "engine/spool/bytes.h"

namespace etl::spool_format {

class BatchEncoder {
 public:
  void Encode(const Batch& batch, Output& out);

 private:
  void EncodeSplit(const Split* split, Output& out);
  void EncodeRoute(const Route* route, Output& out);

  std::map<std::string, uint64_t> split_numbers_;
  std::map<Route, uint64_t> route_numbers_;
  // Of splits and routes, for one batch only: after it, an address may be another's.
  std::unordered_map<const void*, uint64_t> numbers_by_address_;
};

/// Owns the splits and routes of the batches that it returns.
class BatchDecoder {
 public:
  explicit BatchDecoder(TablePtr table) : table_(std::move(table)) {}

  const Table& table() const { return *table_; }

  /// `in` reads from `bytes`, which the batch's text will share. Throws Damage.
  Batch Decode(Input& in, const BufferPtr& bytes);

 private:
  const Split* DecodeSplit(Input& in);
  const Route* DecodeRoute(Input& in);

  TablePtr table_;
  std::deque<StoredSplit> splits_;
  std::deque<Route> routes_;
};

}  // namespace etl::spool_format
