#include "transforms/text/java_property.h"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/uset.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/data/text.h"
#include "transforms/text/regex.h"
#include "transforms/text/utf8.h"

namespace etl {
namespace {

struct NamedClass {
  std::string_view name;
  std::string_view members;
  std::string_view members_ignoring_case;  // Empty if the same.
};

constexpr std::string_view kAnyCase = R"(\p{Lowercase}\p{Uppercase}\p{Lt})";

// Besides these, the bare name of a general category is a class.
constexpr NamedClass kPlainClasses[] = {
    {"Lower", "a-z", "a-zA-Z"},
    {"Upper", "A-Z", "a-zA-Z"},
    {"ASCII", R"(\x00-\x7F)"},
    {"Alpha", "a-zA-Z"},
    {"Digit", "0-9"},
    {"Alnum", "a-zA-Z0-9"},
    {"Punct", R"(\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E)"},
    {"Graph", R"(\x21-\x7E)"},
    {"Print", R"(\x20-\x7E)"},
    {"Blank", R"(\x20\t)"},
    {"Cntrl", R"(\x00-\x1F\x7F)"},
    {"XDigit", "0-9a-fA-F"},
    {"Space", R"(\s)"},
    {"javaLowerCase", R"(\p{Lowercase})", kAnyCase},
    {"javaUpperCase", R"(\p{Uppercase})", kAnyCase},
    {"javaLetter", R"(\p{L})"},
    {"javaDigit", R"(\p{Nd})"},
    {"javaLetterOrDigit", R"(\p{L}\p{Nd})"},
    {"javaSpaceChar", R"(\p{Z})"},
    {"javaWhitespace", R"(\s\x1C-\x1F\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000})"},
};

// These follow "Is".
constexpr NamedClass kBinaryProperties[] = {
    {"Alphabetic", R"(\p{Alphabetic})"},
    {"Ideographic", R"(\p{Ideographic})"},
    {"Letter", R"(\p{L})"},
    {"Lowercase", R"(\p{Lowercase})", kAnyCase},
    {"Uppercase", R"(\p{Uppercase})", kAnyCase},
    {"Punctuation", R"(\p{P})"},
    {"Control", R"(\p{Cc})"},
    {"Digit", R"(\p{Nd})"},
    {"White_Space", R"(\p{White_Space})"},
    {"WhiteSpace", R"(\p{White_Space})"},
};

using Members = std::optional<std::string>;

Members FindNamedClass(std::span<const NamedClass> classes, std::string_view name, bool ignore_case) {
  const auto found = std::ranges::find(classes, name, &NamedClass::name);
  if (found == classes.end()) return std::nullopt;
  const bool widened = ignore_case && !found->members_ignoring_case.empty();
  return std::string(widened ? found->members_ignoring_case : found->members);
}

Members FindCategory(const std::string& name, bool ignore_case) {
  if (name == "LC" || (ignore_case && (name == "Lu" || name == "Ll" || name == "Lt"))) return R"(\p{L&})";
  if (name.size() > 2 || u_getPropertyValueEnum(UCHAR_GENERAL_CATEGORY_MASK, name.c_str()) == UCHAR_INVALID_CODE) {
    return std::nullopt;
  }
  return fmt::format("\\p{{{}}}", name);
}

Members FindScript(const std::string& name) {
  const int32_t script = u_getPropertyValueEnum(UCHAR_SCRIPT, name.c_str());
  if (script == UCHAR_INVALID_CODE) return std::nullopt;
  return fmt::format("\\p{{sc:{}}}", u_getPropertyValueName(UCHAR_SCRIPT, script, U_LONG_PROPERTY_NAME));
}

Members FindBlock(const std::string& name) {
  const int32_t block = u_getPropertyValueEnum(UCHAR_BLOCK, name.c_str());
  if (block == UCHAR_INVALID_CODE || block == UBLOCK_NO_BLOCK) return std::nullopt;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUSetPointer set(uset_openEmpty());
  uset_applyIntPropertyValue(set.getAlias(), UCHAR_BLOCK, block, &status);
  UChar32 first = 0;
  UChar32 last = 0;
  uset_getItem(set.getAlias(), 0, &first, &last, nullptr, 0, &status);
  if (U_FAILURE(status)) return std::nullopt;
  return ClassRange(static_cast<char32_t>(first), static_cast<char32_t>(last));
}

Members FindProperty(std::string_view name, bool ignore_case) {
  if (const size_t equals = name.find('='); equals != std::string_view::npos) {
    const std::string key = AsciiUpper(name.substr(0, equals));
    const std::string value(name.substr(equals + 1));
    if (key == "SC" || key == "SCRIPT") return FindScript(value);
    if (key == "BLK" || key == "BLOCK") return FindBlock(value);
    if (key == "GC" || key == "GENERAL_CATEGORY") return FindCategory(value, ignore_case);
    return std::nullopt;
  }
  if (name.starts_with("In")) return FindBlock(std::string(name.substr(2)));
  if (name.starts_with("Is")) {
    const std::string rest(name.substr(2));
    if (Members members = FindNamedClass(kBinaryProperties, rest, ignore_case)) return members;
    if (Members members = FindCategory(rest, ignore_case)) return members;
    return FindScript(rest);
  }
  if (Members members = FindNamedClass(kPlainClasses, name, ignore_case)) return members;
  return FindCategory(std::string(name), ignore_case);
}

}  // namespace

std::string ClassRange(char32_t first, char32_t last) {
  if (IsSurrogate(first)) first = 0xE000;
  if (IsSurrogate(last)) last = 0xD7FF;
  if (first > last) return "";
  if (first == last) return fmt::format("\\x{{{:X}}}", uint32_t{first});
  return fmt::format("\\x{{{:X}}}-\\x{{{:X}}}", uint32_t{first}, uint32_t{last});
}

std::string ClassOfJavaProperty(std::string_view name, bool ignore_case) {
  if (Members members = FindProperty(name, ignore_case)) return *members;
  throw RegexError(fmt::format("the character property {} is unknown or not supported", Excerpt(name)));
}

}  // namespace etl
