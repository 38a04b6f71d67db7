#include "connectors/kafka/jaas.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/data/text.h"

namespace etl::kafka {
namespace {

class JaasScanner {
 public:
  JaasScanner(std::string_view text, const Location& where) : rest_(text), size_(text.size()), where_(where) {}

  bool AtEnd() {
    SkipBlanks();
    return rest_.empty();
  }

  bool Skip(char symbol) {
    SkipBlanks();
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string Word(std::string_view wanted) {
    SkipBlanks();
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\r\n=;\"'"));
    if (word.empty()) Fail(wanted);
    rest_.remove_prefix(word.size());
    return std::string(word);
  }

  std::string Value() {
    for (const char quote : {'"', '\''}) {
      if (Skip(quote)) return Quoted(quote);
    }
    return Word("a value");
  }

  [[noreturn]] void Fail(std::string_view wanted) const {
    throw JobError(where_, fmt::format("sasl.jaas.config needs {} at character {}; its form is "
                                       R"(MODULE required username="..." password="...";)",
                                       wanted, size_ - rest_.size() + 1));
  }

 private:
  void SkipPast(std::string_view end) {
    const size_t found = rest_.find(end, 2);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  }

  void SkipBlanks() {
    while (!rest_.empty()) {
      if (static_cast<unsigned char>(rest_.front()) <= ' ') {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with("//")) {
        SkipPast("\n");
      } else if (rest_.starts_with("/*")) {
        SkipPast("*/");
      } else {
        break;
      }
    }
  }

  char Next() {
    if (rest_.empty()) Fail("a closing quote");
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  std::string Quoted(char quote) {
    std::string value;
    for (char next = Next(); next != quote; next = Next()) {
      if (next == '\\') {
        AppendEscaped(value);
      } else {
        value += next;
      }
    }
    return value;
  }

  void AppendEscaped(std::string& value) {
    const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
    const char first = Next();
    if (!is_octal(first)) {
      const size_t letter = std::string_view("abfnrtv").find(first);
      value += letter == std::string_view::npos ? first : "\a\b\f\n\r\t\v"[letter];
      return;
    }
    int code = first - '0';
    for (int more = first <= '3' ? 2 : 1; more > 0 && !rest_.empty() && is_octal(rest_.front()); --more) {
      code = code * 8 + (Next() - '0');
    }
    if (code >= 0x80) value += static_cast<char>(0xC0 | code >> 6);
    value += static_cast<char>(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }

  std::string_view rest_;
  size_t size_;
  const Location& where_;
};

}  // namespace

JaasLogin ParseJaas(std::string_view text, const Location& where) {
  JaasScanner scanner(text, where);
  JaasLogin login{.module = scanner.Word("a login module")};
  const std::string flag = AsciiUpper(scanner.Word("the word required"));
  if (flag != "REQUIRED" && flag != "REQUISITE" && flag != "SUFFICIENT" && flag != "OPTIONAL") {
    scanner.Fail("the word required");
  }
  while (!scanner.Skip(';') && !scanner.AtEnd()) {
    const std::string name = scanner.Word("an option's name");
    if (!scanner.Skip('=')) scanner.Fail("an equals sign");
    login.options[name] = scanner.Value();
  }
  if (!scanner.AtEnd()) scanner.Fail("to end, after its one login module,");
  return login;
}

}  // namespace etl::kafka
