#include "connectors/mysql_cdc/binlog/position.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <tuple>
#include <vector>

namespace etl::cdc {
namespace {

constexpr size_t kUuidBytes = 16;
constexpr size_t kUuidCharacters = 36;
constexpr size_t kLongestTag = 32;
constexpr uint64_t kTaggedForm = uint64_t{1} << 56 | 1;  // The count then stands between these two bytes.
constexpr uint64_t kLastNumber = INT64_MAX - 1;

std::optional<uint64_t> ParseNumber(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string UuidBytes(std::string text) {
  std::erase(text, '-');
  return std::ranges::all_of(text, absl::ascii_isxdigit) ? absl::HexStringToBytes(text) : "";
}

bool IsTag(std::string_view text) {
  const auto is_part = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_'; };
  return !text.empty() && text.size() <= kLongestTag && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, is_part);
}

}  // namespace

std::string Coordinates::ToString() const { return fmt::format("{}:{}", file, offset); }

std::strong_ordering operator<=>(const Coordinates& left, const Coordinates& right) {
  // The number in a file's name outgrows its six digits.
  if (left.file.size() != right.file.size()) return left.file.size() <=> right.file.size();
  return std::tie(left.file, left.offset) <=> std::tie(right.file, right.offset);
}

std::string Gtid::ToString(Flavor flavor) const {
  return fmt::format("{}{}{}", source, flavor == Flavor::kMySql ? ':' : '-', number);
}

std::string UuidText(std::string_view bytes) {
  std::string text = absl::BytesToHexString(std::string(bytes));
  for (const size_t place : {8, 13, 18, 23}) text.insert(place, 1, '-');
  return text;
}

std::optional<GtidSet> GtidSet::Parse(Flavor flavor, std::string_view text) {
  GtidSet set(flavor);
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (const std::string& part : parts) {
    const std::string bare = absl::AsciiStrToLower(absl::StripAsciiWhitespace(part));
    if (!(flavor == Flavor::kMySql ? set.ParseSource(bare) : set.ParseDomain(bare))) return std::nullopt;
  }
  return set;
}

/// Reads UUID:1-5:9:tag:1-2.
bool GtidSet::ParseSource(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), ':');
  const std::string& uuid = parts.front();
  if (const std::string bytes = UuidBytes(uuid); bytes.size() != kUuidBytes || UuidText(bytes) != uuid) return false;
  std::string source = uuid;
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::string_view part = parts[i];
    if (IsTag(part)) {
      source = fmt::format("{}:{}", uuid, part);
      continue;
    }
    const size_t dash = part.find('-');
    const std::optional<uint64_t> first = ParseNumber(part.substr(0, dash));
    const std::optional<uint64_t> last = dash == std::string_view::npos ? first : ParseNumber(part.substr(dash + 1));
    if (!first || !last || *first > *last || *last > kLastNumber) return false;
    AddInterval(sources_[source], *first, *last);
  }
  return true;
}

/// Reads DOMAIN-SERVER-NUMBER.
bool GtidSet::ParseDomain(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), '-');
  if (parts.size() != 3 || !std::ranges::all_of(parts, [](const auto& part) { return !!ParseNumber(part); })) {
    return false;
  }
  Add({parts[0] + "-" + parts[1], *ParseNumber(parts[2])});
  return true;
}

std::string GtidSet::ToString() const {
  std::string text;
  for (const auto& [source, intervals] : sources_) {
    text += text.empty() ? source : "," + source;
    for (const auto& [first, last] : intervals) {
      text += fmt::format("{}{}", flavor_ == Flavor::kMySql ? ':' : '-', first);
      if (last > first) text += fmt::format("-{}", last);
    }
  }
  return text;
}

GtidSet GtidSet::Decode(ByteReader bytes) {
  GtidSet set(Flavor::kMySql);
  uint64_t count = bytes.Little(8);
  const bool tagged = count >> 56 == 1;
  if (tagged) count = (count & ~kTaggedForm) >> 8;
  for (; count > 0; --count) {
    std::string source = UuidText(bytes.Take(kUuidBytes));
    if (const std::string_view tag = bytes.Take(tagged ? bytes.Varying() : 0); !tag.empty()) {
      if (!IsTag(tag)) throw BinlogError("a GTID has a malformed tag");
      source += fmt::format(":{}", tag);
    }
    for (uint64_t intervals = bytes.Little(8); intervals > 0; --intervals) {
      const uint64_t first = bytes.Little(8);
      const uint64_t end = bytes.Little(8);
      if (first >= end || end - 1 > kLastNumber) throw BinlogError("a set of GTIDs has a malformed interval");
      AddInterval(set.sources_[source], first, end - 1);
    }
  }
  return set;
}

std::string GtidSet::Encode() const {
  // Servers before 8.3 know only the form without tags.
  const bool tagged = std::ranges::any_of(sources_, [](const auto& one) { return one.first.size() > kUuidCharacters; });
  std::string out;
  AppendLittle(out, tagged ? sources_.size() << 8 | kTaggedForm : sources_.size(), 8);
  for (const auto& [source, intervals] : sources_) {
    out += UuidBytes(source.substr(0, kUuidCharacters));
    if (tagged) {
      const std::string tag = source.substr(std::min(source.size(), kUuidCharacters + 1));
      out += static_cast<char>(tag.size() << 1) + tag;
    }
    AppendLittle(out, intervals.size(), 8);
    for (const auto& [first, last] : intervals) {
      AppendLittle(out, first, 8);
      AppendLittle(out, last + 1, 8);
    }
  }
  return out;
}

void GtidSet::Add(const Gtid& gtid) {
  if (flavor_ == Flavor::kMySql) return AddInterval(sources_[gtid.source], gtid.number, gtid.number);
  const std::string_view domain = std::string_view(gtid.source).substr(0, gtid.source.find('-') + 1);
  std::erase_if(sources_, [&](const auto& known) { return known.first.starts_with(domain); });
  sources_[gtid.source] = {{gtid.number, gtid.number}};
}

void GtidSet::Merge(const GtidSet& other) {
  for (const auto& [source, intervals] : other.sources_) {
    for (const auto& [first, last] : intervals) AddInterval(sources_[source], first, last);
  }
}

void GtidSet::AddInterval(Intervals& intervals, uint64_t first, uint64_t last) {
  auto joined = intervals.upper_bound(first);
  if (joined != intervals.begin() && std::prev(joined)->second + 1 >= first) {
    --joined;
  } else {
    joined = intervals.emplace_hint(joined, first, last);
  }
  joined->second = std::max(joined->second, last);
  for (auto next = std::next(joined); next != intervals.end() && next->first <= joined->second + 1;) {
    joined->second = std::max(joined->second, next->second);
    next = intervals.erase(next);
  }
}

}  // namespace etl::cdc
