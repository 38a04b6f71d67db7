#include "interop/flink/sql_text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/known_secrets.h"
#include "engine/data/text.h"
#include "engine/data/value_text.h"
#include "engine/formats/json_encoder.h"

namespace etl::flink {
namespace {

bool IsControl(char byte) { return static_cast<unsigned char>(byte) < ' '; }

std::string FloatingLiteral(const Column& value, const std::string& text) {
  const auto number = value.Get<double>(0);
  if (value.type() == TypeId::kFloat || !std::isfinite(number) || (number == 0 && std::signbit(number))) {
    return fmt::format("CAST('{}' AS {})", text, TypeName(value.type()));
  }
  return text.find('E') == std::string::npos ? text + "E0" : text;
}

std::string MomentLiteral(const Column& value) {
  std::string json;
  AppendJson(json, value, 0, TimeStyle::kSql);
  std::ranges::replace(json, '"', '\'');
  return value.type() == TypeId::kTime ? json : AsciiUpper(value.type().ToString()) + ' ' + json;
}

}  // namespace

std::string Quoted(std::string_view name) {
  if (name.find_first_of("\r\n") != std::string_view::npos) {
    throw Unsupported("the name " + Excerpt(name) + ", which has a line break,");
  }
  return '`' + absl::StrReplaceAll(std::string(name), {{"`", "``"}}) + '`';
}

std::string Text(std::string_view text) {
  // Flink has no backslash escapes, except in a literal that begins with U&.
  const bool escapes = std::ranges::any_of(text, IsControl);
  std::string body;
  for (const char byte : text) {
    if (escapes && (IsControl(byte) || byte == '\\')) {
      body += fmt::format("\\{:04X}", static_cast<int>(byte));
    } else {
      body.append(byte == '\'' ? 2 : 1, byte);
    }
  }
  if (body != text && MaskSecrets(text) != text) RememberSecret(body);
  return (escapes ? "U&'" : "'") + body + '\'';
}

std::string TypeName(const Type& type) {
  if (type.IsJson()) throw Unsupported("the type json");
  const std::span<const Field> children = type.children();
  switch (type.id()) {
    case TypeId::kNull:
    case TypeId::kTime:
      return "STRING";
    case TypeId::kTimestamp:
      return "TIMESTAMP(9)";
    case TypeId::kArray:
      return "ARRAY<" + TypeName(children[0].type) + '>';
    case TypeId::kMap:
      return fmt::format("MAP<{}, {}>", TypeName(children[0].type), TypeName(children[1].type));
    case TypeId::kRow: {
      std::vector<std::string> members;
      for (const Field& member : children) members.push_back(Quoted(member.name) + ' ' + TypeName(member.type));
      return "ROW<" + Joined(members) + '>';
    }
    default:
      return AsciiUpper(type.ToString());
  }
}

Value Literal(const ColumnPtr& value) {
  const Type& type = value->type();
  Value literal{.type = type, .constant = value};
  std::string text;
  AppendValueText(text, *value, 0);
  if (value->IsNull(0)) {
    literal.sql = fmt::format("CAST(NULL AS {})", TypeName(type));
  } else if (type == TypeId::kString) {
    literal.sql = Text(text);
  } else if (type == TypeId::kBoolean || type == TypeId::kInt) {
    literal.sql = AsciiUpper(text);
  } else if (type.IsFloating()) {
    literal.sql = FloatingLiteral(*value, text);
  } else if (type.IsNumeric()) {
    literal.sql = fmt::format("CAST({} AS {})", text, TypeName(type));
  } else if (type == TypeId::kBytes) {
    literal.sql = "CAST(X'";
    for (const char byte : value->Get<std::string_view>(0)) {
      literal.sql += fmt::format("{:02X}", static_cast<unsigned char>(byte));
    }
    literal.sql += "' AS BYTES)";
  } else if (type.IsNested() || type.IsJson()) {
    throw Unsupported("a constant of type " + type.ToString());
  } else {
    literal.sql = MomentLiteral(*value);
  }
  literal.is_compound = literal.sql.starts_with('-');
  return literal;
}

std::string Duration(int64_t millis) {
  constexpr std::pair<int64_t, std::string_view> kUnits[] = {
      {86'400'000, "DAY"}, {3'600'000, "HOUR"}, {60'000, "MINUTE"}, {1000, "SECOND"}};
  // The first field has two digits, or with a precision three.
  const auto precision = [](int64_t count) { return std::abs(count) < 100 ? "" : "(3)"; };
  for (const auto& [length, unit] : kUnits) {
    const int64_t count = millis / length;
    if (millis % length != 0 || std::abs(count) >= 1000 || (millis == 0 && length > 1000)) continue;
    return fmt::format("INTERVAL '{}' {}{}", count, unit, precision(count));
  }
  const std::string_view sign = millis < 0 ? "-" : "";
  const int64_t length = std::abs(millis);
  if (length < 100'000) return fmt::format("INTERVAL '{}{}.{:03}' SECOND", sign, length / 1000, length % 1000);
  const int64_t days = length / 86'400'000;
  if (days >= 1000) throw Unsupported("an interval of 1,000 days or more");
  return fmt::format("INTERVAL '{}{} {:02}:{:02}:{:02}.{:03}' DAY{} TO SECOND", sign, days, length / 3'600'000 % 24,
                     length / 60'000 % 60, length / 1000 % 60, length % 1000, precision(days));
}

std::string Fill(std::string_view pattern, const std::vector<std::string>& arguments) {
  std::string filled;
  for (size_t place = 0; place < pattern.size(); ++place) {
    if (pattern[place] == '@') {
      filled += arguments.at(static_cast<size_t>(pattern[++place] - '0'));
    } else {
      filled += pattern[place];
    }
  }
  return filled;
}

std::string Joined(std::span<const std::string> parts, std::string_view separator) {
  return absl::StrJoin(parts, std::string(separator));
}

std::string IsNotBlank(const std::string& text) { return Fill(R"(REGEXP(@0, '[^\x00- ]'))", {text}); }

std::string Failure(std::string_view message, const std::string& witness, const Type& type) {
  return fmt::format("CAST(CAST({} || {} AS INT) AS {})", Text(std::string(message) + ": "), witness, TypeName(type));
}

}  // namespace etl::flink
