#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/mysql_cdc/binlog/bytes.h"

namespace etl::cdc {

enum class Flavor { kMySql, kMariaDb };

/// A place in one server's binlog. An empty file comes before all.
struct Coordinates {
  static constexpr int64_t kFirstEvent = 4;

  std::string file;
  int64_t offset = 0;

  /// "binlog.000012:4711"
  std::string ToString() const;

  friend bool operator==(const Coordinates&, const Coordinates&) = default;
  friend std::strong_ordering operator<=>(const Coordinates& left, const Coordinates& right);
};

/// The name of a transaction on every server that has it.
struct Gtid {
  std::string source;  // MySQL's "UUID" or "UUID:tag"; MariaDB's "DOMAIN-SERVER".
  uint64_t number = 0;

  std::string ToString(Flavor flavor) const;
};

/// The transactions that have been read. MySQL names each, gaps and all; MariaDB names the last of each domain.
class GtidSet {
 public:
  explicit GtidSet(Flavor flavor) : flavor_(flavor) {}

  /// Reads the server's own spelling. Nothing if the text is not that.
  static std::optional<GtidSet> Parse(Flavor flavor, std::string_view text);
  std::string ToString() const;

  /// MySQL's binary form, as in a file's first events and in the request for a stream. Throws BinlogError.
  static GtidSet Decode(ByteReader bytes);
  std::string Encode() const;

  void Add(const Gtid& gtid);
  /// For MySQL.
  void Merge(const GtidSet& other);

 private:
  using Intervals = std::map<uint64_t, uint64_t>;  // From the first number to the last. No two touch.

  static void AddInterval(Intervals& intervals, uint64_t first, uint64_t last);
  bool ParseSource(std::string_view text);
  bool ParseDomain(std::string_view text);

  Flavor flavor_;
  std::map<std::string, Intervals> sources_;
};

/// The 16 bytes as 8-4-4-4-12 digits.
std::string UuidText(std::string_view bytes);

/// A place between two transactions.
struct BinlogPosition {
  Coordinates at;
  std::optional<GtidSet> gtids;  // If they are known they outrank `at`, since they hold on a replica too.
};

}  // namespace etl::cdc
