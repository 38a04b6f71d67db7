#pragma once

// The benchmark's input: change events of about 800 bytes, with 15 fields under message.data.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace etl::bench {

inline constexpr std::array<std::string_view, 15> kColumns = {"lsh",     "nsrsbh",  "qmyc",    "qmz",    "qm_sj",
                                                              "yx_bz",   "zghq_bz", "zghq_sj", "skssq",  "swjg_dm",
                                                              "swry_dm", "czsj",    "ynsrsbh", "sjtbsj", "sjczbs"};

/// The values that the job should store for one record, in the order of kColumns.
using Row = std::array<std::string, kColumns.size()>;

/// The same for the same number. Keys are unique and ascend; 5% of rows hold Chinese text, and 2% need escapes.
Row MakeRow(uint64_t number);
std::string MakeMessage(uint64_t number, const Row& row);

/// The first 32 bits of the SHA-256 of the values joined by bars, which MySQL and PostgreSQL can both compute.
uint64_t RowChecksum(const Row& row);

/// Scatters consecutive numbers.
uint64_t Mix(uint64_t number);

}  // namespace etl::bench
