#include "engine/data/temporal.h"

#include <chrono>
#include <cstddef>

#include "engine/data/text.h"

namespace etl {
namespace {

constexpr size_t kFractionDigits = 9;

/// Walks through a date or time. A mismatch is remembered, so that a spelling reads as a plain sequence of steps.
class TemporalScanner {
 public:
  explicit TemporalScanner(std::string_view text) : rest_(TrimBlanks(text)) {}

  bool AtEnd() const { return rest_.empty(); }
  /// Whether the whole text was read, with no mismatch.
  bool Matched() const { return matched_ && AtEnd(); }

  std::optional<Date> ReadDate() {
    const int64_t year = Number(4, 4);
    compact_ = AtDigit();
    std::string_view after_month;
    std::string_view after_day;
    if (Take("年")) {
      after_month = "月";
      after_day = "日";
    } else if (!compact_) {
      after_month = rest_.starts_with('/') ? "/" : rest_.starts_with('.') ? "." : "-";
      Expect(after_month);
    }
    const int64_t month = Number(compact_ ? 2 : 1, 2);
    Expect(after_month);
    const int64_t day = Number(compact_ ? 2 : 1, 2);
    Expect(after_day);
    return MakeDate(year, month, day);
  }

  /// Reads what parts a date from its time, and then the time.
  std::optional<Time> ReadTimeAfterDate() {
    const bool parted = Take("T") || Take("t") || TakeSpaces();
    if (compact_ && rest_.substr(0, 3).find(':') == std::string_view::npos) {
      const int64_t digits = Number(6, 6);
      return MakeTime(digits / 10'000, digits / 100 % 100, digits % 100, Fraction());
    }
    matched_ &= parted;
    return ReadTime();
  }

  std::optional<Time> ReadTime() {
    const int64_t hour = Number(1, 2);
    if (Take("时")) {
      const int64_t minute = Number(1, 2);
      Expect("分");
      if (AtEnd()) return MakeTime(hour, minute, 0, 0);
      const int64_t second = Number(1, 2);
      Expect("秒");
      return MakeTime(hour, minute, second, 0);
    }
    Expect(":");
    const int64_t minute = Number(2, 2);
    if (!Take(":")) return MakeTime(hour, minute, 0, 0);
    const int64_t second = Number(2, 2);
    return MakeTime(hour, minute, second, Fraction());
  }

  /// In seconds east of UTC; 0 if there is none.
  int64_t ReadOffset() {
    constexpr int64_t kLargestOffsetMinutes = int64_t{18} * 60;
    TakeSpaces();
    if (AtEnd() || Take("Z") || Take("z") || Take("UTC")) return 0;
    const bool west = Take("-");
    if (!west) Expect("+");
    const int64_t hours = Number(2, 2);
    const int64_t minutes = Take(":") || AtDigit() ? Number(2, 2) : 0;
    matched_ &= minutes < 60 && hours * 60 + minutes <= kLargestOffsetMinutes;
    return (hours * 60 + minutes) * (west ? -60 : 60);
  }

 private:
  bool AtDigit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool Take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool TakeSpaces() {
    const bool any = rest_.starts_with(' ');
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return any;
  }

  void Expect(std::string_view word) { matched_ &= Take(word); }

  int64_t Number(size_t fewest_digits, size_t most_digits) {
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < most_digits && AtDigit(); ++digits) {
      value = value * 10 + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    matched_ &= digits >= fewest_digits;
    return value;
  }

  /// In nanoseconds.
  int64_t Fraction() {
    if (!Take(".")) return 0;
    const size_t before = rest_.size();
    int64_t nanos = Number(1, kFractionDigits);
    for (size_t digits = before - rest_.size(); digits < kFractionDigits; ++digits) nanos *= 10;
    return nanos;
  }

  std::string_view rest_;
  bool matched_ = true;
  bool compact_ = false;  // The date had no separators.
};

/// Reads the spelling of nearly all timestamps, 2024-01-31 23:59:00.123 with a space or a T and any fraction or none.
bool ParseUsualTimestamp(std::string_view text, Timestamp& value) {
  constexpr size_t kWholeSize = 19;
  if (text.size() < kWholeSize || text.size() > kWholeSize + 1 + kFractionDigits) return false;
  bool fits = text[4] == '-' && text[7] == '-' && (text[10] == ' ' || text[10] == 'T') && text[13] == ':' &&
              text[16] == ':' &&
              (text.size() == kWholeSize || (text[kWholeSize] == '.' && text.size() > kWholeSize + 1));
  const auto digit = [&](size_t at) {
    const int number = static_cast<unsigned char>(text[at] - '0');
    fits &= number < 10;
    return number;
  };
  const auto two_digits = [&](size_t at) { return digit(at) * 10 + digit(at + 1); };
  int64_t nanos = 0;
  for (size_t at = kWholeSize + 1, unit = kNanosPerSecond / 10; at < text.size(); ++at, unit /= 10) {
    nanos += digit(at) * static_cast<int64_t>(unit);
  }
  const int year = two_digits(0) * 100 + two_digits(2);
  const auto date = std::chrono::year(year) / two_digits(5) / two_digits(8);
  const int64_t hour = two_digits(11);
  const int64_t minute = two_digits(14);
  const int64_t second = two_digits(17);
  if (!fits || year == 0 || !date.ok() || hour > 23 || minute > 59 || second > 59) return false;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  value = {days * kSecondsPerDay + (hour * 60 + minute) * 60 + second, nanos};
  return true;
}

void AppendZeroPadded(std::string& out, int64_t value, size_t width) {
  char digits[kFractionDigits];
  for (size_t i = width; i > 0; --i, value /= 10) digits[i - 1] = static_cast<char>('0' + value % 10);
  out.append(digits, width);
}

}  // namespace

std::optional<Date> MakeDate(int64_t year, int64_t month, int64_t day) {
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const auto civil = std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!civil.ok()) return std::nullopt;
  return Date{std::chrono::sys_days(civil).time_since_epoch().count()};
}

std::optional<Time> MakeTime(int64_t hour, int64_t minute, int64_t second, int64_t nanos) {
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
  if (nanos < 0 || nanos >= kNanosPerSecond) return std::nullopt;
  return Time{((hour * 60 + minute) * 60 + second) * kNanosPerSecond + nanos};
}

Timestamp MakeTimestamp(Date date, Time time) {
  return {date.days * kSecondsPerDay + time.nanos / kNanosPerSecond, time.nanos % kNanosPerSecond};
}

Date DateOf(Timestamp timestamp) {
  return {std::chrono::floor<std::chrono::days>(std::chrono::seconds(timestamp.seconds)).count()};
}

Time TimeOf(Timestamp timestamp) {
  return {(timestamp.seconds - DateOf(timestamp).days * kSecondsPerDay) * kNanosPerSecond + timestamp.nanos};
}

std::optional<Date> ParseDate(std::string_view text) {
  TemporalScanner scanner(text);
  const std::optional<Date> date = scanner.ReadDate();
  return scanner.Matched() ? date : std::nullopt;
}

std::optional<Time> ParseTime(std::string_view text) {
  TemporalScanner scanner(text);
  const std::optional<Time> time = scanner.ReadTime();
  return scanner.Matched() ? time : std::nullopt;
}

std::optional<Timestamp> ParseTimestamp(std::string_view text) {
  if (Timestamp usual; ParseUsualTimestamp(text, usual)) return Timestamp{usual.seconds, usual.nanos};
  TemporalScanner scanner(text);
  const std::optional<Date> date = scanner.ReadDate();
  const std::optional<Time> time = scanner.AtEnd() ? Time{} : scanner.ReadTimeAfterDate();
  const int64_t offset = scanner.ReadOffset();
  if (!scanner.Matched() || !date || !time) return std::nullopt;

  Timestamp timestamp = MakeTimestamp(*date, *time);
  if (offset == 0) return timestamp;
  timestamp.seconds -= offset;
  const Date utc_date = DateOf(timestamp);
  if (utc_date < *MakeDate(1, 1, 1) || utc_date > *MakeDate(9999, 12, 31)) return std::nullopt;
  return timestamp;
}

void AppendDate(std::string& out, Date date) {
  const std::chrono::year_month_day civil{std::chrono::sys_days(std::chrono::days(date.days))};
  AppendZeroPadded(out, static_cast<int>(civil.year()), 4);
  out += '-';
  AppendZeroPadded(out, static_cast<unsigned>(civil.month()), 2);
  out += '-';
  AppendZeroPadded(out, static_cast<unsigned>(civil.day()), 2);
}

void AppendTime(std::string& out, Time time, TimeStyle style) {
  const int64_t seconds = time.nanos / kNanosPerSecond;
  int64_t fraction = time.nanos % kNanosPerSecond;
  const bool java = style == TimeStyle::kJava;
  AppendZeroPadded(out, seconds / 3600, 2);
  out += ':';
  AppendZeroPadded(out, seconds / 60 % 60, 2);
  if (java && seconds % 60 == 0 && fraction == 0) return;
  out += ':';
  AppendZeroPadded(out, seconds % 60, 2);
  if (fraction == 0) return;

  size_t digits = kFractionDigits;
  for (const int64_t step = java ? 1000 : 10; fraction % step == 0; fraction /= step) digits -= java ? 3 : 1;
  out += '.';
  AppendZeroPadded(out, fraction, digits);
}

void AppendTimestamp(std::string& out, Timestamp timestamp, TimeStyle style) {
  AppendDate(out, DateOf(timestamp));
  out += style == TimeStyle::kSql ? ' ' : 'T';
  AppendTime(out, TimeOf(timestamp), style);
}

}  // namespace etl
