// The built-in functions that can be written. One that is not here is refused.

#include "interop/flink/functions.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "interop/flink/casts.h"
#include "interop/flink/patterns.h"
#include "transforms/sql/functions/builtin.h"

namespace etl::flink {
namespace {

/// In a pattern, #0 is an integer argument as an INT.
struct Form {
  std::string_view name;
  size_t arguments;
  std::string_view pattern;
};

constexpr Form kForms[] = {
    {"LENGTH", 1, "CHAR_LENGTH(@0)"},
    {"OCTET_LENGTH", 1, "CHAR_LENGTH(HEX(@0)) / 2"},
    {"BIT_LENGTH", 1, "CHAR_LENGTH(HEX(@0)) * 4"},
    {"LOWER", 1, "LOWER(@0)"},
    {"UPPER", 1, "UPPER(@0)"},
    {"LEFT", 2, "LEFT(@0, #1)"},
    {"RIGHT", 2, "RIGHT(@0, #1)"},
    {"POSITION", 2, "POSITION(@0 IN @1)"},
    {"LOCATE", 2, "POSITION(@0 IN @1)"},
    {"INSTR", 2, "POSITION(@1 IN @0)"},
    {"TRIM", 1, "TRIM(@0)"},
    {"LTRIM", 1, "TRIM(LEADING ' ' FROM @0)"},
    {"RTRIM", 1, "TRIM(TRAILING ' ' FROM @0)"},
    {"TRIM", 2, "TRIM(BOTH LEFT(@1 || ' ', 1) FROM @0)"},
    {"LTRIM", 2, "TRIM(LEADING LEFT(@1 || ' ', 1) FROM @0)"},
    {"RTRIM", 2, "TRIM(TRAILING LEFT(@1 || ' ', 1) FROM @0)"},
    {"REPEAT", 2, "REPEAT(@0, GREATEST(#1, 0))"},
    {"SPACE", 1, "REPEAT(' ', GREATEST(#0, 0))"},
    {"LPAD", 2, "CONCAT(REPEAT(' ', GREATEST(#1 - CHAR_LENGTH(@0), 0)), LEFT(@0, #1))"},
    {"RPAD", 2, "CONCAT(LEFT(@0, #1), REPEAT(' ', GREATEST(#1 - CHAR_LENGTH(@0), 0)))"},
    {"LPAD", 3, "CONCAT(REPEAT(LEFT(@2 || ' ', 1), GREATEST(#1 - CHAR_LENGTH(@0), 0)), LEFT(@0, #1))"},
    {"RPAD", 3, "CONCAT(LEFT(@0, #1), REPEAT(LEFT(@2 || ' ', 1), GREATEST(#1 - CHAR_LENGTH(@0), 0)))"},
    {"REPLACE", 2, "REPLACE(@0, @1, '')"},
    {"REPLACE", 3, "CASE WHEN @1 = '' THEN @0 ELSE REPLACE(@0, @1, COALESCE(@2, '')) END"},
    {"SPLIT_INDEX", 3, "SPLIT_INDEX(@0, @1, #2)"},
    {"URL_ENCODE", 1, "URL_ENCODE(@0)"},
    {"URL_DECODE", 1, "URL_DECODE(@0)"},
    {"MD5", 1, "MD5(@0)"},
    {"SHA1", 1, "SHA1(@0)"},
    {"SHA256", 1, "SHA256(@0)"},
    {"TO_BASE64", 1, "TO_BASE64(@0)"},
    {"FROM_BASE64", 1, "FROM_BASE64(@0)"},
    {"ABS", 1, "ABS(@0)"},
    {"SIGN", 1, "CASE WHEN @0 > 0 THEN 1 WHEN @0 < 0 THEN -1 WHEN @0 IS NOT NULL THEN 0 END"},
    {"SQRT", 1, "SQRT(@0)"},
    {"EXP", 1, "EXP(@0)"},
    {"POWER", 2, "POWER(@0, @1)"},
    {"LN", 1, "LN(@0)"},
    {"LOG10", 1, "LOG10(@0)"},
    {"LOG", 2, "LOG(@0, @1)"},
    {"RADIANS", 1, "RADIANS(@0)"},
    {"SIN", 1, "SIN(@0)"},
    {"COS", 1, "COS(@0)"},
    {"TAN", 1, "TAN(@0)"},
    {"COT", 1, "COT(@0)"},
    {"ASIN", 1, "ASIN(@0)"},
    {"ACOS", 1, "ACOS(@0)"},
    {"ATAN", 1, "ATAN(@0)"},
    {"ATAN2", 2, "ATAN2(@0, @1)"},
    {"SINH", 1, "SINH(@0)"},
    {"COSH", 1, "COSH(@0)"},
    {"TANH", 1, "TANH(@0)"},
    {"RAND", 0, "RAND()"},
    {"UUID", 0, "CAST(UUID() AS STRING)"},
    {"CARDINALITY", 1, "CARDINALITY(@0)"},
    {"ARRAY_MAX", 1, "ARRAY_MAX(@0)"},
    {"ARRAY_MIN", 1, "ARRAY_MIN(@0)"},
    {"ARRAY_DISTINCT", 1, "ARRAY_DISTINCT(@0)"},
};

/// Those to which Flink's dialect gives another meaning here, which is mostly that of Flink's own.
constexpr Form kFlinkForms[] = {
    {"CHAR_LENGTH", 1, "CHAR_LENGTH(@0)"},
    {"SUBSTRING", 2, "SUBSTRING(@0, #1)"},
    {"SUBSTRING", 3, "SUBSTRING(@0, #1, #2)"},
    {"LPAD", 3, "CASE WHEN #1 >= 0 AND @2 <> '' THEN LEFT(REPEAT(@2, #1), #1 - CHAR_LENGTH(@0)) || LEFT(@0, #1) END"},
    {"RPAD", 3, "CASE WHEN #1 >= 0 AND @2 <> '' THEN LEFT(@0 || REPEAT(@2, #1), #1) END"},
    {"TRIM", 1, "TRIM(@0)"},
    {"LTRIM", 1, "LTRIM(@0)"},
    {"RTRIM", 1, "RTRIM(@0)"},
    {"TRIM", 2, "BTRIM(@0, @1)"},
    {"LTRIM", 2, "LTRIM(@0, @1)"},
    {"RTRIM", 2, "RTRIM(@0, @1)"},
    {"REPLACE", 3, "REPLACE(@0, @1, @2)"},
    {"TRANSLATE", 3, "TRANSLATE(@0, @1, @2)"},
    {"INITCAP", 1, "INITCAP(@0)"},
    {"REVERSE", 1, "REVERSE(@0)"},
    {"ASCII", 1, "ASCII(@0)"},
    {"CHR", 1, "CHR(@0)"},
    {"SPLIT", 2, "SPLIT(@0, @1)"},
    {"REGEXP", 2, "REGEXP(@0, @1)"},
    {"REGEXP_REPLACE", 3, "REGEXP_REPLACE(@0, @1, @2)"},
    {"LOG", 1, "LN(@0)"},
    {"LOG", 2, "LOG(@0, @1)"},
    {"LN", 1, "LN(@0)"},
    {"LOG2", 1, "LOG2(@0)"},
    {"LOG10", 1, "LOG10(@0)"},
};

std::string AllArguments(const Call& call, size_t first = 0) {
  std::vector<std::string> texts;
  for (const Value& argument : std::span(call.arguments).subspan(first)) texts.push_back(argument.sql);
  return Joined(texts);
}

/// The expression of argument 1, with the flags of that argument.
std::string RegexOf(const Call& call, size_t flags_argument) {
  std::string flags;
  for (const char flag : call.Constant(flags_argument)) {
    if (flag == 'c') std::erase_if(flags, [](char set) { return set == 'i' || set == 'u'; });
    flags += flag == 'i' ? "iu" : flag == 'n' ? "s" : flag == 'm' ? "m" : "";
  }
  const std::string regex = call.Constant(1);
  if (flags.find('u') == std::string::npos && regex.find("(?") != std::string::npos) flags += 'u';
  return flags.empty() ? regex : "(?" + flags + ')' + regex;
}

bool OverlapsItself(std::string_view separator) {
  for (size_t size = 1; size < separator.size(); ++size) {
    if (separator.ends_with(separator.substr(0, size))) return true;
  }
  return false;
}

std::optional<std::string> WriteRegexFunction(const Call& call) {
  const std::string& name = call.name;
  if (name == "REGEXP_LIKE") return call.With("REGEXP(@0, ") + Text(RegexOf(call, 2)) + ')';
  if (name == "REGEXP_REPLACE" || name == "REGEXP_REPLACE_FIRST") {
    return ReplaceMatches(call.arguments[0], RegexOf(call, 3), call.Constant(2), name.ends_with("FIRST"));
  }
  const bool is_substring = name == "REGEXP_SUBSTR" && call.Constant(2, "1") == "1" && call.Constant(3, "1") == "1";
  if (is_substring || name == "REGEXP_EXTRACT") {
    return fmt::format("REGEXP_EXTRACT({}, {}, {})", call.arguments[0].sql, Text(RegexOf(call, 4)),
                       call.Constant(is_substring ? 5 : 2, "0"));
  }
  if (name == "SPLIT" && IsPlainText(call.Constant(1)) && !OverlapsItself(call.Constant(1))) {
    // Empty pieces at the end are dropped. Flink has no literal for an empty array.
    const std::string cut = call.With("REGEXP_REPLACE(@0, @2, '')", {Text("(?:" + call.Constant(1) + ")+\\z")});
    return call.With("CASE WHEN @2 <> '' THEN SPLIT(@2, @1) WHEN @0 <> '' THEN ARRAY_REMOVE(SPLIT(@0, @1), '') END",
                     {cut});
  }
  return std::nullopt;
}

std::string WriteSubstring(const Call& call) {
  const Value& position = call.arguments[1];
  const bool is_positive = position.constant && !position.constant->IsNull(0) && position.constant->Get<int64_t>(0) > 0;
  const std::string start = call.With(is_positive ? "#1"
                                                  : "CASE WHEN #1 < 0 THEN CHAR_LENGTH(@0) + #1 + 1 "
                                                    "WHEN #1 = 0 THEN 1 ELSE #1 END");
  const std::string first = is_positive ? start : "GREATEST(" + start + ", 1)";
  if (call.arguments.size() == 2) return call.With("NULLIF(SUBSTRING(@0, @2), '')", {first});
  // What lies before the text counts towards the length.
  const std::string length = is_positive ? call.With("#2") : call.With("#2 + @3 - @4", {start, first});
  return call.With("NULLIF(SUBSTRING(@0, @3, GREATEST(@4, 0)), '')", {first, length});
}

std::optional<std::string> WriteRounding(const Call& call) {
  const Type& type = call.arguments[0].type;
  const std::string places = call.Constant(1, "0");
  const std::string number = call.arguments[0].sql;
  if (call.name == "CEIL" || call.name == "FLOOR") {
    if (places != "0") return std::nullopt;
    return type.IsInteger() ? number : call.name + '(' + number + ')';
  }
  if (type == TypeId::kFloat) return std::nullopt;
  std::string rounded = fmt::format("{}({}, {})", call.name == "ROUND" ? "ROUND" : "TRUNCATE",
                                    type.IsInteger() ? PlainCast(number, call.type).sql : number, places);
  // Flink fails on NaN and the infinities.
  if (type.IsFloating()) return Fill("CASE WHEN ABS(@0) < 1E300 THEN @1 ELSE @0 END", {number, rounded});
  return rounded;
}

std::optional<std::string> WriteCollectionFunction(const Call& call) {
  const std::string& name = call.name;
  const std::span<const Value> arguments = call.arguments;
  if (name == "ARRAY" && !arguments.empty()) return PlainCast("ARRAY[" + AllArguments(call) + ']', call.type).sql;
  if (arguments.empty() || !arguments[0].type.IsNested()) return std::nullopt;
  if (name == "ELEMENT_AT") return ElementAt(arguments[0], arguments[1]);
  if (name == "ARRAY_JOIN") {
    const Value texts = Convert(arguments[0], Type::Array(TypeId::kString));
    return fmt::format("ARRAY_JOIN({}, {})", texts.sql, AllArguments(call, 1));
  }
  const bool searches = name == "ARRAY_CONTAINS" || name == "ARRAY_POSITION";
  if (searches && arguments[0].type.children()[0].type == arguments[1].type) {
    return call.With("CASE WHEN @1 IS NOT NULL THEN @2(@0, @1) END", {name});
  }
  return std::nullopt;
}

std::optional<std::string> WriteSpecial(const Call& call) {
  const std::string& name = call.name;
  if (name == "CONCAT" || name == "CONCAT_WS") {
    if (std::ranges::any_of(call.arguments, [](const Value& piece) { return piece.type.IsNested(); })) {
      return std::nullopt;
    }
    if (call.is_flinks) return name + '(' + AllArguments(call) + ')';
    if (name == "CONCAT") return "CONCAT_WS('', " + AllArguments(call) + ')';
    return call.With("CONCAT_WS(COALESCE(@0, ''), ") + AllArguments(call, 1) + ')';
  }
  if (call.is_flinks) return std::nullopt;
  if (name == "GREATEST" || name == "LEAST") return name + '(' + AllArguments(call) + ')';
  if (name == "SUBSTRING") return WriteSubstring(call);
  if (name == "ROUND" || name == "TRUNC" || name == "CEIL" || name == "FLOOR") return WriteRounding(call);
  if (name == "TO_CHAR" && (call.arguments.size() == 1 || !sql::IsMoment(call.arguments[0].type))) {
    return Convert(call.arguments[0], TypeId::kString).sql;
  }
  if (auto written = WriteRegexFunction(call)) return written;
  return WriteCollectionFunction(call);
}

std::optional<std::string> WriteByForm(const Call& call) {
  if (std::ranges::any_of(call.arguments, [](const Value& argument) { return argument.type == TypeId::kBytes; })) {
    return std::nullopt;
  }
  for (const Form& form : call.is_flinks ? std::span<const Form>(kFlinkForms) : kForms) {
    if (form.name == call.name && form.arguments == call.arguments.size()) return call.With(form.pattern);
  }
  return std::nullopt;
}

}  // namespace

std::string Call::With(std::string_view pattern, const std::vector<std::string>& further) const {
  std::string filled;
  for (size_t place = 0; place < pattern.size(); ++place) {
    const char mark = pattern[place];
    if (mark != '@' && mark != '#') {
      filled += mark;
      continue;
    }
    const auto index = static_cast<size_t>(pattern[++place] - '0');
    if (index >= arguments.size()) {
      filled += further.at(index - arguments.size());
    } else {
      filled += (mark == '#' ? Convert(arguments[index], TypeId::kInt) : arguments[index]).Atom();
    }
  }
  return filled;
}

std::string Call::Constant(size_t index, std::string_view fallback) const {
  if (index >= arguments.size()) return std::string(fallback);
  const ColumnPtr& value = arguments[index].constant;
  if (!value || (value->IsNull(0) && name != "REGEXP_SUBSTR")) {
    throw Unsupported(fmt::format("{} with an argument {} that is null or no constant", name, index + 1));
  }
  if (value->IsNull(0)) return std::string(fallback);
  std::string text;
  AppendValueText(text, *value, 0);
  return text;
}

std::string ElementAt(const Value& collection, const Value& key) {
  if (collection.type.id() == TypeId::kMap) {
    return collection.Atom() + '[' + Convert(key, collection.type.children()[0].type).sql + ']';
  }
  const Value index = Convert(key, TypeId::kInt);
  const bool is_positive = index.constant && !index.constant->IsNull(0) && index.constant->Get<int64_t>(0) > 0;
  return Fill(is_positive ? "@0[@1]" : "@0[CASE WHEN @1 < 0 THEN CARDINALITY(@0) + @1 + 1 WHEN @1 > 0 THEN @1 END]",
              {collection.Atom(), index.Atom()});
}

Value WriteFunction(const Call& call) {
  std::optional<std::string> sql = WriteSpecial(call);
  if (!sql) sql = WriteByForm(call);
  if (!sql) sql = WriteDateFunction(call);
  if (!sql) throw Unsupported(fmt::format("the function {}, as it is called here,", call.name));
  // Flink's numbers often have another width.
  const bool is_alike = !call.type.IsNumeric() || call.type == TypeId::kDouble;
  return is_alike ? Value{*sql, call.type} : PlainCast(*sql, call.type);
}

}  // namespace etl::flink
