#include "transforms/sql/functions/spark/simple_date_format.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <span>
#include <utility>

#include "engine/data/text.h"

namespace etl::sql {
namespace {

using FormatPart = SimpleDateFormat::Part;

constexpr Text kReadableLetters = "yMLdDEuaHkKhmsSzZX";
constexpr Text kShownLetters = "GYwWF";
constexpr Text kHalfDayNames[] = {"AM", "PM"};
constexpr size_t kLongestPattern = 1000;

/// In hours east of UTC. Java knows more, of which many name several zones.
constexpr std::pair<Text, int64_t> kZoneNames[] = {{"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2}, {"EET", 2},
                                                   {"EEST", 3}, {"JST", 9},  {"EST", -5}, {"EDT", -4}, {"CST", -6},
                                                   {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};

/// Monday is 1 and Sunday 7.
int64_t WeekdayNumber(absl::CivilDay day) { return WeekdayOf({day - absl::CivilDay(1970)}); }
/// American weeks end on Saturday, and belong to its year.
absl::CivilDay SaturdayOf(absl::CivilDay day) { return day + (6 - WeekdayNumber(day) % 7); }

int64_t NumberToShow(char letter, const absl::TimeZone::CivilInfo& local) {
  const absl::CivilDay day(local.cs);
  switch (letter) {
    case 'y':
      return day.year();
    case 'Y':
      return SaturdayOf(day).year();
    case 'M':
    case 'L':
      return day.month();
    case 'w':
      return (absl::GetYearDay(SaturdayOf(day)) + 6) / 7;
    case 'W':
      return (day.day() + (SaturdayOf(day) - day) + 6) / 7;
    case 'F':
      return (day.day() + 6) / 7;
    case 'd':
      return day.day();
    case 'D':
      return absl::GetYearDay(day);
    case 'u':
      return WeekdayNumber(day);
    case 'H':
      return local.cs.hour();
    case 'k':
      return (local.cs.hour() + 23) % 24 + 1;
    case 'K':
      return local.cs.hour() % 12;
    case 'h':
      return (local.cs.hour() + 11) % 12 + 1;
    case 'm':
      return local.cs.minute();
    case 's':
      return local.cs.second();
    default:
      return absl::ToInt64Milliseconds(local.subsecond);
  }
}

bool IsDigits(const FormatPart& part) {
  if (part.letter == 'M' || part.letter == 'L') return part.count < 3;
  return part.letter != 0 && Text("GEazZX").find(part.letter) == Text::npos;
}

void AppendOffset(std::string& out, const FormatPart& part, int seconds) {
  const int minutes = std::abs(seconds) / 60;
  const bool is_iso = part.letter == 'X';
  if (is_iso && minutes == 0) return out.push_back('Z');
  out += fmt::format("{}{:02}", seconds < 0 ? '-' : '+', minutes / 60);
  if (!is_iso || part.count > 1) out += fmt::format("{}{:02}", is_iso && part.count == 3 ? ":" : "", minutes % 60);
}

void AppendFormatPart(std::string& out, const FormatPart& part, const absl::TimeZone::CivilInfo& local) {
  const auto append_name = [&](Text name) { out += part.count < 4 ? name.substr(0, 3) : name; };
  if (IsDigits(part)) {
    const int64_t number = NumberToShow(part.letter, local);
    const bool is_short_year = part.count == 2 && (part.letter == 'y' || part.letter == 'Y');
    const fmt::format_int digits(is_short_year ? number % 100 : number);
    out.append(part.count - std::min(part.count, digits.size()), '0').append(digits.data(), digits.size());
  } else if (part.letter == 'M' || part.letter == 'L') {
    append_name(kMonthNames[local.cs.month() - 1]);
  } else if (part.letter == 'E') {
    append_name(kWeekdayNames[WeekdayNumber(absl::CivilDay(local.cs)) - 1]);
  } else if (part.letter == 'Z' || part.letter == 'X') {
    AppendOffset(out, part, local.offset);
  } else if (part.letter == 'a') {
    out += kHalfDayNames[local.cs.hour() / 12];
  } else {
    out += part.letter == 'z' ? Text(local.zone_abbr) : part.letter == 'G' ? "AD" : Text(part.text);
  }
}

/// Reads the fields of a text, and then makes an instant of them.
class FormatReader {
 public:
  FormatReader(Text text, const Zone& zone) : rest_(text), zone_(zone) {}

  /// A number takes all digits that stand there, unless another field follows it directly.
  bool Read(const FormatPart& part, bool abuts) {
    if (part.letter == 0) return Take(part.text, false);
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    if (IsDigits(part)) return ReadNumber(part, abuts ? rest_.substr(0, part.count) : rest_);
    switch (part.letter) {
      case 'E':
        return ReadName(kWeekdayNames, weekday_);
      case 'a':
        return ReadName(kHalfDayNames, half_day_);
      case 'X':
        if (Take("Z", false)) offset_ = 0;
        return offset_ || ReadOffset(part.count == 1 ? std::nullopt : std::optional<Text>(part.count == 2 ? "" : ":"));
      case 'z':
      case 'Z':
        return ReadZone();
      default:
        return ReadName(kMonthNames, month_);
    }
  }

  std::optional<absl::Time> Resolve(bool lenient) const {
    const int64_t hour = hour_.value_or((half_day_ == 2 ? 12 : 0) + hour_of_half_);
    const absl::CivilSecond civil(year_, day_of_year_ ? 1 : month_, day_of_year_.value_or(day_), hour, minute_,
                                  second_);
    const Timestamp local{civil - absl::CivilSecond(1970), 0};
    const absl::Time instant = offset_ ? absl::FromUnixSeconds(local.seconds - *offset_) : InstantOf(local, zone_);
    if (!lenient) {
      const bool is_day = civil.year() == year_ && (day_of_year_ || (civil.month() == month_ && civil.day() == day_));
      const bool is_weekday = weekday_ == 0 || weekday_ == WeekdayNumber(absl::CivilDay(civil));
      if (!in_range_ || !is_day || !is_weekday || (!offset_ && zone_.rules().At(instant).cs != civil))
        return std::nullopt;
    }
    return instant + absl::Milliseconds(millis_);
  }

 private:
  bool Take(Text word, bool any_case) {
    if (any_case ? !EqualsIgnoringCase(rest_.substr(0, word.size()), word) : !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  /// Whole, or its first three letters. The first name is 1.
  bool ReadName(std::span<const Text> names, int64_t& number) {
    const auto name =
        std::ranges::find_if(names, [&](Text whole) { return Take(whole, true) || Take(whole.substr(0, 3), true); });
    number = name - names.begin() + 1;
    return name != names.end();
  }

  bool ReadNumber(const FormatPart& part, Text digits) {
    int32_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc()) return false;
    const auto width = static_cast<size_t>(end - digits.begin());
    rest_.remove_prefix(width);
    Set(part.letter, part.letter == 'y' && part.count <= 2 && width == 2 && number >= 0 ? NearYear(number) : number);
    return true;
  }

  /// From 80 years ago to less than 20 years ahead.
  static int64_t NearYear(int64_t digits) {
    const int64_t first = absl::ToCivilYear(absl::Now(), absl::UTCTimeZone()).year() - 80;
    return first + (digits + 100 - first % 100) % 100;
  }

  void Set(char letter, int64_t number) {
    const auto within = [&](int64_t least, int64_t most) {
      in_range_ &= number >= least && number <= most;
      return number;
    };
    switch (letter) {
      case 'y':
        year_ = within(1, INT32_MAX);
        break;
      case 'd':
        day_ = number;
        break;
      case 'D':
        day_of_year_ = number;
        break;
      case 'u':
        weekday_ = within(1, 7);
        break;
      case 'H':
        hour_ = within(0, 23);
        break;
      case 'k':
        hour_ = within(1, 24) == 24 ? 0 : number;
        break;
      case 'K':
        hour_of_half_ = within(0, 11);
        break;
      case 'h':
        hour_of_half_ = within(1, 12) == 12 ? 0 : number;
        break;
      case 'm':
        minute_ = within(0, 59);
        break;
      case 's':
        second_ = within(0, 59);
        break;
      case 'S':
        millis_ = within(0, 999);
        break;
      default:
        month_ = number;
    }
  }

  std::optional<int64_t> TakeDigits(size_t least, int64_t highest) {
    size_t width = 0;
    int64_t number = 0;
    for (; width < 2 && width < rest_.size() && absl::ascii_isdigit(rest_[width]); ++width)
      number = number * 10 + (rest_[width] - '0');
    rest_.remove_prefix(width);
    return width >= least && number <= highest ? std::optional(number) : std::nullopt;
  }

  /// A sign and the hours, and the minutes if they have a separator, which may be empty.
  bool ReadOffset(std::optional<Text> separator, size_t least_digits = 2) {
    const bool is_west = rest_.starts_with('-');
    if (!Take("+", false) && !Take("-", false)) return false;
    const std::optional<int64_t> hours = TakeDigits(least_digits, 23);
    if (!hours || (separator && !Take(*separator, false))) return false;
    const std::optional<int64_t> minutes = separator ? TakeDigits(2, 59) : 0;
    if (minutes) offset_ = (*hours * 3600 + *minutes * 60) * (is_west ? -1 : 1);
    return minutes.has_value();
  }

  /// The names of the process's zone come first, so that CST is China's there.
  bool ReadZone() {
    if (rest_.starts_with('+') || rest_.starts_with('-')) return ReadOffset("");
    if (rest_.starts_with("GMT+") || rest_.starts_with("GMT-")) return Take("GMT", false) && ReadOffset(":", 1);
    const absl::Time now = absl::Now();
    for (const absl::Time season : {now, now + absl::Hours(24 * 183)}) {
      const absl::TimeZone::CivilInfo own = zone_.rules().At(season);
      if (!offset_ && Take(own.zone_abbr, true)) offset_ = own.offset;
    }
    for (const auto& [name, hours] : kZoneNames) {
      if (!offset_ && Take(name, true)) offset_ = hours * 3600;
    }
    return offset_.has_value();
  }

  Text rest_;
  const Zone& zone_;
  int64_t year_ = 1970;
  int64_t month_ = 1;
  int64_t day_ = 1;
  std::optional<int64_t> day_of_year_;
  int64_t weekday_ = 0;
  int64_t half_day_ = 0;
  std::optional<int64_t> hour_;
  int64_t hour_of_half_ = 0;
  int64_t minute_ = 0;
  int64_t second_ = 0;
  int64_t millis_ = 0;
  std::optional<int64_t> offset_;
  bool in_range_ = true;
};

}  // namespace

absl::Time InstantOf(Timestamp local, const Zone& zone) {
  const absl::TimeZone::TimeInfo instants = zone.rules().At(absl::CivilSecond(1970) + local.seconds);
  return std::max(instants.pre, instants.post) + absl::Nanoseconds(local.nanos);
}

SimpleDateFormat::SimpleDateFormat(std::string_view pattern) {
  if (pattern.size() > kLongestPattern) {
    throw ArgumentError(fmt::format("the date pattern is longer than {} bytes", kLongestPattern));
  }
  bool quoted = false;
  for (size_t count = 1; !pattern.empty(); pattern.remove_prefix(std::exchange(count, 1))) {
    const char next = pattern.front();
    if (next == '\'' && !pattern.starts_with("''")) {
      quoted = !quoted;
    } else if (quoted || !absl::ascii_isalpha(next)) {
      if (parts_.empty() || parts_.back().letter != 0) parts_.emplace_back();
      parts_.back().text += next;
      if (next == '\'') count = 2;
    } else {
      count = std::min(pattern.find_first_not_of(next), pattern.size());
      const bool is_known = kReadableLetters.find(next) != Text::npos || kShownLetters.find(next) != Text::npos;
      if (!is_known || ((next == 'X' || next == 'z') && count > 3)) {
        throw ArgumentError(fmt::format("{} is not supported in a date pattern; put plain text in single quotes",
                                        Excerpt(pattern.substr(0, count))));
      }
      parts_.push_back({.letter = next, .count = count});
    }
  }
  if (quoted) throw ArgumentError("a quote in the date pattern is not closed");
}

void SimpleDateFormat::RequireReadable() const {
  for (const Part& part : parts_) {
    if (kShownLetters.find(part.letter) == Text::npos) continue;
    throw ArgumentError(fmt::format("the letter {} of a date pattern can be shown, but not read{}", part.letter,
                                    part.letter == 'Y' ? "; the year is yyyy" : ""));
  }
}

void SimpleDateFormat::Append(std::string& out, absl::Time instant) const {
  const absl::TimeZone::CivilInfo local = zone_.rules().At(instant);
  for (const Part& part : parts_) AppendFormatPart(out, part, local);
}

std::optional<absl::Time> SimpleDateFormat::Parse(std::string_view text, bool lenient) const {
  FormatReader reader(text, zone_);
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!reader.Read(parts_[i], i + 1 < parts_.size() && parts_[i + 1].letter != 0)) return std::nullopt;
  }
  return reader.Resolve(lenient);
}

}  // namespace etl::sql
