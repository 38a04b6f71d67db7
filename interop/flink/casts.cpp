#include "interop/flink/casts.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/known_secrets.h"
#include "transforms/sql/functions/builtin.h"
#include "transforms/sql/functions/operators.h"

namespace etl::flink {
namespace {

using enum TypeId;

// These bring each spelling of docs/types.md to the one that Flink's CAST reads.
constexpr std::string_view kDashedDate =
    R"(REGEXP_REPLACE(TRIM(@0), '[/年月]|(?<=^\d{4}|^\d{4}\.\d{1,2})\.|(?<=^\d{4})(?=\d{4})|(?<=^\d{6})(?=\d\d)', '-'))";
constexpr std::string_view kWithoutTime = R"(REGEXP_REPLACE(@0, '[日 T].*|(?<=^\d{4}-\d\d-\d\d)\d{6}$', ''))";
constexpr std::string_view kSpacedTime = R"(REGEXP_REPLACE(@0, '日[ T]?|T|(?<=^\d{4}-\d\d-\d\d)(?=\d{6})', ' '))";
constexpr std::string_view kColonTime =
    R"(REGEXP_REPLACE(REGEXP_REPLACE(@0, '[时分]|(?<= \d\d)(?=\d{4})|(?<= \d{4})(?=\d\d)', ':'), )"
    R"('秒|Z| $|(?<=:\d\d|\.\d{1,9})[+-]\d\d:?\d\d$', ''))";
constexpr std::string_view kWithSeconds = R"(REGEXP_REPLACE(@0, '(?<=(^| )\d{1,2}:\d\d)$', ':00'))";
constexpr std::string_view kOffset =
    R"(CAST(COALESCE(REPLACE(REGEXP_EXTRACT(@0, '(?<=:\d\d|\.\d{1,9})[+-]\d\d:?\d\d$', 0), ':', ''), '0') AS INT))";

constexpr std::string_view kNumber = R"(REGEXP_EXTRACT(@0, '^\s*([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)\s*$', 1))";

std::string UsualTimestamp(const std::string& text) {
  return Fill(kWithSeconds, {Fill(kColonTime, {Fill(kSpacedTime, {Fill(kDashedDate, {text})})})});
}

std::string ParseTimestamp(const std::string& text) {
  // The first way is quick, and reads what most data has.
  return Fill(
      "COALESCE(TRY_CAST(REPLACE(@0, 'T', ' ') AS TIMESTAMP(9)),\n    "
      "CAST(@1 AS TIMESTAMP(9))\n    - (@2 / 100 * 60\n      + MOD(@2, 100)) * INTERVAL '1' MINUTE)",
      {text, UsualTimestamp(text), Fill(kOffset, {text})});
}

Value TimeOfDay(const std::string& timestamp) {
  return {Fill(R"(REGEXP_REPLACE(DATE_FORMAT(@0, 'HH:mm:ss.SSSSSSSSS'), '\.?0+$', ''))", {timestamp}), kTime};
}

std::string OnFirstDay(const std::string& time) { return "'1970-01-01 ' || TRIM(" + time + ')'; }

Value Parse(const std::string& text, const Type& type) {
  if (type == kTimestamp) return {ParseTimestamp(text), type};
  if (type == kDate) return PlainCast(Fill(kWithoutTime, {Fill(kDashedDate, {text})}), type);
  if (type == kTime) {
    return TimeOfDay(PlainCast(Fill(kWithSeconds, {Fill(kColonTime, {OnFirstDay(text)})}), kTimestamp).sql);
  }
  return PlainCast(type == kBoolean || type.id() == kDecimal ? "TRIM(" + text + ')' : text, type);
}

/// Flink's TRY_CAST takes more than ours: 2024 for a date, February 30, 1f for a double, and 3.9 for an integer.
std::string TryParse(const std::string& text, const Type& type, sql::Dialect dialect) {
  const auto attempt = [&](const std::string& usual) { return Fill("TRY_CAST(@0 AS @1)", {usual, TypeName(type)}); };
  if (sql::IsMoment(type)) {
    return Fill(
        R"(CASE WHEN TRY_CAST(REGEXP_EXTRACT(@0, )"
        R"('^(?!0000)(\d{4}-\d\d?-\d\d?)( ([01]?\d|2[0-3])(:[0-5]?\d){2}(\.\d{1,9})?)?$', 1) AS DATE) IS NOT NULL)"
        "\n    THEN @1 END",
        {UsualTimestamp(type == kTime ? OnFirstDay(text) : text), Parse(text, type).sql});
  }
  if (type == kBoolean) return attempt(Fill(R"(REGEXP_EXTRACT(@0, '(?i)^\s*(true|false|1|0)\s*$', 1))", {text}));
  const std::string number = Fill(kNumber, {text});
  if (type.IsFloating()) {
    return Fill(
        R"(CASE WHEN REGEXP(@0, '^\s*[+-]?(NaN|Infinity)\s*$') OR ABS(@1) <= 1.7976931348623157E308 THEN @2 END)",
        {text, attempt(number), attempt(text)});
  }
  if (!type.IsInteger()) return attempt(number);
  std::string whole =
      Fill(R"(REGEXP_EXTRACT(CAST(TRY_CAST(@0 AS DECIMAL(38, 18)) AS STRING), '(.*)\.0*$', 1))", {number});
  // Flink's dialect cuts a fraction off.
  if (IsFlinks(dialect)) whole = Fill(R"(COALESCE(REGEXP_EXTRACT(@0, '^([+-]?\d+)\.\d*$', 1), @1))", {number, whole});
  return attempt(whole);
}

bool HasFlinksText(const Type& type) { return type == kString || type.IsNumeric() || type == kDate; }

std::string RowText(const Value& row) {
  std::vector<std::string> members;
  for (const Field& member : row.type.children()) {
    const Value text = Convert({row.Atom() + '.' + Quoted(member.name), member.type}, kString);
    members.push_back("COALESCE(" + text.sql + ", 'null')");
  }
  return Fill("CASE WHEN @0 IS NOT NULL THEN CONCAT('SeaTunnelRow{tableId=, kind=+I, fields=[', @1, ']}') END",
              {row.Atom(), "CONCAT_WS(', ', " + Joined(members) + ')'});
}

std::string TextOf(const Value& value, bool is_flinks) {
  const Type& type = value.type;
  std::string cast = PlainCast(value.sql, kString).sql;
  if (HasFlinksText(type)) return cast;
  if (type == kBoolean) return is_flinks ? cast : "LOWER(" + cast + ')';
  if (type == kTime) {
    return is_flinks ? value.sql : "SUBSTRING(" + TextOf(Convert(value, kTimestamp), false) + ", 12)";
  }
  if (type == kTimestamp) {
    return Fill(is_flinks ? "REGEXP_REPLACE(DATE_FORMAT(@0, 'yyyy-MM-dd HH:mm:ss.SSSSSSSSS'), '(000){1,2}$', '')"
                          : R"(REGEXP_REPLACE(DATE_FORMAT(@0, 'yyyy-MM-dd''T''HH:mm:ss.SSSSSSSSS'), )"
                            R"('((:00)?\.0{9}|(000){1,2})$', ''))",
                {value.sql});
  }
  if (type == kBytes && is_flinks) return "DECODE(" + value.sql + ", 'UTF-8')";
  if (type.id() == kRow) return RowText(value);
  if (type.id() == kArray && HasFlinksText(type.children()[0].type)) {
    return Fill("CONCAT('[', ARRAY_JOIN(CAST(@0 AS ARRAY<STRING>), ', ', 'null'), ']')", {value.sql});
  }
  throw Unsupported("the text of a value of type " + type.ToString());
}

/// Whether Flink's CAST gives what ours does, for each value that ours takes.
bool CastsAlike(const Type& from, const Type& to) {
  if (from == to || from == kNull) return true;
  if (from.IsNested() && from.id() == to.id() && from.id() != kRow) {
    return std::ranges::equal(from.children(), to.children(), CastsAlike, &Field::type, &Field::type);
  }
  if (to == kString) return HasFlinksText(from);
  if (from == kFloat) return to.IsInteger();
  if (from == kString) return to.IsNumeric() || to == kBoolean;
  return (from.IsNumeric() && to.IsNumeric()) || (from == kBoolean && to.IsInteger()) ||
         (from.IsInteger() && to == kBoolean) || (from == kDate && to == kTimestamp);
}

}  // namespace

Value PlainCast(const std::string& sql, const Type& type) {
  return {fmt::format("CAST({} AS {})", sql, TypeName(type)), type};
}

Value Convert(const Value& value, const Type& type, sql::Dialect dialect, bool or_null) {
  const Type& from = value.type;
  if (from == type) return value;
  if (from == kNull) return Literal(NullColumn(type, 1));
  // What is computed from a secret must not be printed in its place.
  if (value.constant && !type.IsNested() && MaskSecrets(value.sql) == value.sql) {
    RowErrors errors;
    const auto cast = (IsFlinks(dialect) ? sql::BindFlinkCast : sql::BindCast)(from, type);
    const ColumnPtr folded = cast ? cast->Call({&value.constant, 1}, 1, errors) : nullptr;
    if (folded && errors.empty()) return Literal(folded);
  }
  if (from.IsJson() || type.IsJson()) throw Unsupported("the type json");
  if (type == kString) return {TextOf(value, IsFlinks(dialect)), type};
  if (type == kBytes) return {"ENCODE(" + Convert(value, kString, dialect).sql + ", 'UTF-8')", type};
  if (from == kString && !type.IsNested()) {
    return or_null ? Value{TryParse(value.sql, type, dialect), type} : Parse(value.sql, type);
  }
  // Flink would wrap a number around, and not give null.
  if (or_null && !(type.IsFloating() || type.id() == kDecimal || (from.IsInteger() && type.id() > from.id()))) {
    throw Unsupported(fmt::format("TRY_CAST from {} to {}", from.ToString(), type.ToString()));
  }
  if (from == kTimestamp && type == kTime) return TimeOfDay(value.sql);
  if (from == kTime && type == kTimestamp) return PlainCast("'1970-01-01 ' || " + value.Atom(), type);
  // Before 1970, Flink's CAST gives the next day.
  if (from == kTimestamp && type == kDate) return PlainCast("DATE_FORMAT(" + value.sql + ", 'yyyy-MM-dd')", type);
  if (from.IsInteger() && type == kDate) return Parse(PlainCast(value.sql, kString).sql, type);
  if (from.IsInteger() && type == kTime) {
    return PlainCast(Fill(R"(REGEXP_REPLACE(LPAD(CAST(@0 AS STRING), 6, '0'), '(?<=^\d\d|^\d{4})', ':'))", {value.sql}),
                     type);
  }
  if (from.IsInteger() && type == kTimestamp) return PlainCast("TO_TIMESTAMP_LTZ(" + value.sql + ", 3)", type);
  // SeaTunnel takes a float for its shortest spelling. Without the TRIM, Flink would make one cast of the two.
  if (from == kFloat && (type == kDouble || type.id() == kDecimal)) {
    if (IsFlinks(dialect)) return PlainCast(value.sql, type);
    return PlainCast(Fill("TRIM(CAST(@0 AS STRING))", {value.sql}), type);
  }
  if (CastsAlike(from, type)) return PlainCast(value.sql, type);
  throw Unsupported(fmt::format("a cast from {} to {}", from.ToString(), type.ToString()));
}

std::string AsWindowTime(const Value& time) {
  if (time.type == kTimestamp) return "CAST(" + time.sql + " AS TIMESTAMP(3))";
  return Fill("CAST(TIMESTAMP '1970-01-01 00:00:00.000' + @0 * INTERVAL '0.001' SECOND AS TIMESTAMP(3))",
              {time.Atom()});
}

}  // namespace etl::flink
