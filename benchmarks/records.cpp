#include "benchmarks/records.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "benchmarks/tool.h"
#include "engine/data/text.h"

namespace etl::bench {
namespace {

std::string TimeText(uint64_t bits, std::string_view fraction) {
  return fmt::format("2025-{:02}-{:02} {:02}:{:02}:{:02}.{}", bits % 12 + 1, (bits >> 8) % 28 + 1, (bits >> 16) % 24,
                     (bits >> 24) % 60, (bits >> 32) % 60, fraction);
}

std::string JsonValue(std::string_view column, const std::string& value) {
  if (column == "skssq") return value;
  if (column == "swry_dm" && value.empty()) return "null";  // QDMX gives the empty string for it.
  std::string json = "\"";
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter;
  }
  return json + '"';
}

}  // namespace

uint64_t Mix(uint64_t number) {
  number = (number + 1) * 0x9E3779B97F4A7C15U;
  number = (number ^ (number >> 31)) * 0xD6E8FEB86659FD93U;
  return number ^ (number >> 32);
}

Row MakeRow(uint64_t number) {
  const uint64_t a = Mix(number);
  const uint64_t b = Mix(a);
  const std::string taxpayer = fmt::format("91330100{:010}", number);
  const std::string signed_at = TimeText(a, "000000");
  std::string signer = fmt::format("01{:011}", b % 100'000'000'000);
  if (a % 100 < 5) signer = fmt::format("杭州市, 西湖区 {}", b % 1000);
  if (a % 100 >= 98) signer = fmt::format(R"(D'Arcy "{}\{}")", b % 1000, a % 1000);
  return {fmt::format("{:016x}{:016x}", a, b),
          taxpayer,
          signer,
          fmt::format("{:010x}%2F{:011x}", a >> 24, b >> 20),
          signed_at,
          b % 10 == 0 ? "N" : "Y",
          "Y",
          TimeText(b, "000000"),
          fmt::format("2025{:02}", a % 12 + 1),
          "",
          b % 50 == 0 ? "" : fmt::format("{:02}", b % 97),
          signed_at,
          taxpayer,
          TimeText(a ^ b, "000"),
          "I"};
}

std::string MakeMessage(uint64_t number, const Row& row) {
  std::string data;
  for (size_t i = 0; i < row.size(); ++i) {
    data += fmt::format(R"({}"{}":{})", i == 0 ? "" : ",", AsciiUpper(kColumns[i]), JsonValue(kColumns[i], row[i]));
  }
  return fmt::format(
      R"({{"type":"DT","headers":null,"messageSchemaId":null,"messageSchema":null,"message":{{"data":{{{}}},)"
      R"("beforeData":null,"headers":{{"operation":"INSERT","changeSequence":"{}",)"
      R"("timestamp":"2025-06-01T10:00:{:02}.250000","streamPosition":"{:08X}.01.16","transactionId":"{:016X}",)"
      R"("changeMask":"007FFF","columnMask":"007FFF","transactionEventCounter":1,"transactionLastEvent":false}}}}}})",
      data, number, number % 60, number, number / 8);
}

uint64_t RowChecksum(const Row& row) {
  std::string joined = row[0];
  for (size_t i = 1; i < row.size(); ++i) joined.append("|").append(row[i]);
  unsigned char digest[EVP_MAX_MD_SIZE];
  Require(EVP_Digest(joined.data(), joined.size(), digest, nullptr, EVP_sha256(), nullptr) == 1, "no SHA-256");
  return uint64_t{digest[0]} << 24 | uint64_t{digest[1]} << 16 | uint64_t{digest[2]} << 8 | digest[3];
}

}  // namespace etl::bench
