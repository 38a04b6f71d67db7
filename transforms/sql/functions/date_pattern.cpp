#include "transforms/sql/functions/date_pattern.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "engine/data/temporal.h"
#include "engine/data/text.h"
#include "engine/plugin/function.h"

namespace etl::sql {
namespace {

struct PatternLetter {
  char letter;
  size_t longest_run;
  bool is_of_date;
};

constexpr PatternLetter kPatternLetters[] = {
    {'y', 9, true},  {'u', 9, true},  {'Q', 2, true},  {'M', 5, true},  {'L', 5, true},  {'d', 2, true},
    {'D', 3, true},  {'E', 5, true},  {'a', 1, false}, {'H', 2, false}, {'k', 2, false}, {'h', 2, false},
    {'K', 2, false}, {'m', 2, false}, {'s', 2, false}, {'S', 9, false}, {'n', 9, false}};

constexpr std::string_view kMonths[] = {"January", "February", "March",     "April",   "May",      "June",
                                        "July",    "August",   "September", "October", "November", "December"};
constexpr std::string_view kWeekdays[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

/// Removes `'text'` from the pattern, and returns the text. Two quotes are one, inside or outside.
std::string TakeQuoted(std::string_view& pattern) {
  std::string text;
  for (bool first = true; pattern.starts_with('\''); first = false) {
    const size_t end = pattern.find('\'', 1);
    if (end == std::string_view::npos) throw ArgumentError("a quote in the date pattern is not closed");
    if (!first) text += '\'';
    text += pattern.substr(1, end - 1);
    pattern.remove_prefix(end + 1);
  }
  return text.empty() ? "'" : text;
}

/// Four letters give a whole name, five its initial, and fewer its first three letters.
std::string_view Shorten(std::string_view name, size_t count) {
  return count == 4 ? name : name.substr(0, count == 5 ? 1 : 3);
}

void AppendField(std::string& out, char letter, size_t count, absl::CivilSecond time, int64_t nanos) {
  const auto number = [&](int64_t value) { fmt::format_to(std::back_inserter(out), "{:0{}}", value, count); };
  switch (letter) {
    case 'y':
    case 'u':
      return number(count == 2 ? time.year() % 100 : time.year());
    case 'Q':
      return number((time.month() + 2) / 3);
    case 'M':
    case 'L':
      if (count <= 2) return number(time.month());
      out += Shorten(kMonths[time.month() - 1], count);
      return;
    case 'd':
      return number(time.day());
    case 'D':
      return number(absl::GetYearDay(time));
    case 'E':
      out += Shorten(kWeekdays[static_cast<size_t>(absl::GetWeekday(time))], count);
      return;
    case 'a':
      out += time.hour() < 12 ? "AM" : "PM";
      return;
    case 'H':
      return number(time.hour());
    case 'k':
      return number((time.hour() + 23) % 24 + 1);
    case 'K':
      return number(time.hour() % 12);
    case 'h':
      return number((time.hour() + 11) % 12 + 1);
    case 'm':
      return number(time.minute());
    case 's':
      return number(time.second());
    case 'S':
      out.append(fmt::format("{:09}", nanos), 0, count);
      return;
    default:
      return number(nanos);
  }
}

Timestamp AsTimestamp(const Column& column, size_t row) {
  if (column.type().id() == TypeId::kDate) return MakeTimestamp(column.Get<Date>(row), {});
  if (column.type().id() == TypeId::kTime) return MakeTimestamp({}, column.Get<Time>(row));
  return column.Get<Timestamp>(row);
}

}  // namespace

DatePattern::DatePattern(std::string_view pattern) {
  while (!pattern.empty()) {
    const char next = pattern.front();
    if (next == '\'') {
      parts_.push_back({.text = TakeQuoted(pattern)});
      continue;
    }
    const std::string_view run = pattern.substr(0, pattern.find_first_not_of(next));
    pattern.remove_prefix(run.size());
    if (!absl::ascii_isalpha(next) && std::string_view("[]{}#").find(next) == std::string_view::npos) {
      parts_.push_back({.text = std::string(run)});
      continue;
    }
    const auto* known = std::ranges::find(kPatternLetters, next, &PatternLetter::letter);
    if (known == std::end(kPatternLetters) || run.size() > known->longest_run) {
      throw ArgumentError(fmt::format("{} is not supported in a date pattern; {}", Excerpt(run),
                                      next == 'Y' ? "the year is yyyy" : "put plain text in single quotes"));
    }
    (known->is_of_date ? date_letter_ : time_letter_) = next;
    parts_.push_back({.letter = next, .count = run.size()});
  }
}

std::string DatePattern::WhyNotFor(TypeId type) const {
  const char lacking = type == TypeId::kDate ? time_letter_ : type == TypeId::kTime ? date_letter_ : '\0';
  if (lacking == 0) return "";
  return fmt::format("a {} has nothing to show for the pattern letter {}", Type(type).ToString(), lacking);
}

void DatePattern::Append(std::string& out, const Column& column, size_t row) const {
  const Timestamp value = AsTimestamp(column, row);
  const absl::CivilSecond time = absl::CivilSecond(1970) + value.seconds;
  for (const Part& part : parts_) {
    out += part.text;
    if (part.letter != 0) AppendField(out, part.letter, part.count, time, value.nanos);
  }
}

}  // namespace etl::sql
