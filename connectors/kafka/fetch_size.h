#pragma once

#include <algorithm>
#include <cstdint>

namespace etl::kafka {

/// What all the Kafka sources of a job may hold of records that are fetched and not yet decoded.
inline constexpr int64_t kPrefetchBytes = int64_t{64} << 20;
/// More lanes than this get no partitions, since each holds at least one of the producer's batches.
inline constexpr int kMaxReadingLanes = 16;
/// The memory that librdkafka spends on a record beside its key and value.
inline constexpr int64_t kRecordOverhead = 400;

/// Splits one lane's share of kPrefetchBytes between its queue and its fetch requests.
///
/// librdkafka stops fetching when the queue is full, but unpacks a response whole, and one compressed megabyte can
/// become a gigabyte. So requests start small enough for that, and grow once the data's real expansion is known.
class FetchSize {
 public:
  FetchSize(int64_t share_bytes, int64_t max_fetch_bytes)
      : share_(std::min(share_bytes, kLargestShare)),
        largest_(std::max(max_fetch_bytes, kSmallestFetch)),
        fetch_bytes_(Clamp(share_ / kWorstExpansion)) {}

  int64_t queue_bytes() const { return std::max(share_ / 4, kSmallestFetch); }
  int64_t fetch_bytes() const { return fetch_bytes_; }

  /// Takes in how many bytes of memory a byte of response became, and how many brokers may answer at once. Returns
  /// whether fetch_bytes changed, which costs a new connection and so happens only by large steps.
  bool Adapt(double expansion, int brokers) {
    const double room = static_cast<double>(share_) / 4 / brokers;
    const int64_t ideal = Clamp(static_cast<int64_t>(room / std::max(expansion, 1.0)));
    if (ideal < fetch_bytes_ * 4 && ideal * 2 > fetch_bytes_) return false;
    fetch_bytes_ = ideal;
    return true;
  }

 private:
  static constexpr int64_t kLargestShare = int64_t{16} << 20;  // More is no faster.
  static constexpr int64_t kSmallestFetch = 1024;
  static constexpr int64_t kWorstExpansion = 2048;

  int64_t Clamp(int64_t bytes) const { return std::clamp(bytes, kSmallestFetch, largest_); }

  int64_t share_;
  int64_t largest_;
  int64_t fetch_bytes_;
};

}  // namespace etl::kafka
