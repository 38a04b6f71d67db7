#include "transforms/sql/parser/lexer.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <unicode/utf16.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/query_error.h"
#include "transforms/text/utf8.h"

namespace etl::sql {
namespace {

// Text copied from a web page or typed with a CJK keyboard brings the last three.
constexpr std::string_view kBlanks[] = {" ", "\t", "\n", "\r", "\f", "\u00A0", "\u3000", "\uFEFF"};
constexpr std::string_view kSymbols[] = {"<>", "!=", "<=", ">=", "||", "=", "<", ">", "+", "-",
                                         "*",  "/",  "%",  "(",  ")",  ",", ".", ";", "[", "]"};
constexpr std::string_view kSparkSymbols[] = {"<=>", "==", "!=", "!"};

class Lexer {
 public:
  Lexer(std::string_view query, bool has_variables, Dialect dialect)
      : query_(query), has_variables_(has_variables), is_sparks_(dialect == Dialect::kSpark) {}

  std::vector<Token> Run() && {
    for (SkipBlanks(); at_ < query_.size(); SkipBlanks()) ReadToken();
    tokens_.push_back({.offset = query_.size()});
    return std::move(tokens_);
  }

 private:
  char Peek(size_t offset) const { return offset < query_.size() ? query_[offset] : '\0'; }
  bool Has(size_t offset, std::string_view text) const { return query_.substr(offset).starts_with(text); }

  size_t BlankLength(size_t offset) const {
    for (const std::string_view blank : kBlanks) {
      if (Has(offset, blank)) return blank.size();
    }
    return 0;
  }

  bool IsWordByte(size_t offset) const {
    const char byte = Peek(offset);
    if ((byte & 0x80) != 0) return BlankLength(offset) == 0;
    return absl::ascii_isalnum(byte) || byte == '_' || byte == '$' || byte == '@' || byte == '#';
  }

  void SkipBlanks() {
    while (true) {
      if (const size_t length = BlankLength(at_)) {
        at_ += length;
      } else if (Has(at_, "--") || Has(at_, "//")) {
        at_ = std::min(query_.find_first_of("\r\n", at_), query_.size());
      } else if (Has(at_, "/*")) {
        const size_t end = query_.find("*/", at_ + 2);
        if (end == std::string_view::npos) throw QueryError(at_, "this comment is not closed by */");
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  void Add(TokenKind kind, size_t end) {
    tokens_.push_back({kind, std::string(query_.substr(at_, end - at_)), at_});
    at_ = end;
  }

  void ReadToken() {
    const char first = Peek(at_);
    if (is_sparks_ && (first == '\'' || first == '"')) return ReadEscaped();
    if (first == '\'') return ReadQuoted(TokenKind::kString);
    if (first == '`' || first == '"') return ReadQuoted(TokenKind::kQuotedName);
    if (Has(at_, "${") && !has_variables_) {
      const size_t end = query_.find_first_of("}' \n", at_ + 2);
      throw QueryError(
          at_, fmt::format("${{{0}}} has no value; give it with -i {0}=VALUE", query_.substr(at_ + 2, end - at_ - 2)));
    }
    if (const size_t end = NumberEnd(); end > at_) return Add(TokenKind::kNumber, end);
    if (IsWordByte(at_)) {
      size_t end = at_;
      while (IsWordByte(end)) {
        if (has_variables_ && Has(end, "${")) end = std::min(query_.find('}', end), query_.size() - 1);
        ++end;
      }
      name_end_ = end;
      return Add(TokenKind::kWord, end);
    }
    for (const std::string_view symbol : kSparkSymbols) {
      if (is_sparks_ && Has(at_, symbol)) return Add(TokenKind::kSymbol, at_ + symbol.size());
    }
    for (const std::string_view symbol : kSymbols) {
      if (!Has(at_, symbol)) continue;
      if (symbol == "]" || symbol == ")") name_end_ = at_ + 1;
      return Add(TokenKind::kSymbol, at_ + symbol.size());
    }
    throw QueryError(at_, fmt::format("the character {} has no meaning here", Excerpt(query_.substr(at_, 1))));
  }

  size_t SkipDigits(size_t offset) const {
    while (absl::ascii_isdigit(Peek(offset))) ++offset;
    return offset;
  }

  /// The end of the number that begins here, if one does. Names may begin with a digit, as in `2nd` and `codes.404`.
  size_t NumberEnd() const {
    const bool after_dot = !tokens_.empty() && tokens_.back().kind == TokenKind::kSymbol && tokens_.back().text == ".";
    const bool touches_name = at_ == name_end_;
    if (after_dot || (Peek(at_) == '.' && touches_name)) return at_;
    size_t end = SkipDigits(at_);
    const bool has_point = Peek(end) == '.' && (end > at_ || absl::ascii_isdigit(Peek(end + 1)));
    if (has_point) end = SkipDigits(end + 1);
    if (end > at_ && (Peek(end) == 'e' || Peek(end) == 'E')) {
      const size_t digits = end + (Peek(end + 1) == '+' || Peek(end + 1) == '-' ? 2 : 1);
      if (SkipDigits(digits) > digits) end = SkipDigits(digits);
    }
    if (!IsWordByte(end)) return end;
    for (const std::string_view suffix : {"L", "S", "Y", "D", "BD"}) {
      const bool has_suffix = is_sparks_ && end > at_ && EqualsIgnoringCase(query_.substr(end, suffix.size()), suffix);
      if (has_suffix && !IsWordByte(end + suffix.size())) return end + suffix.size();
    }
    if (has_point) throw QueryError(at_, "this number runs into a name; put a space between them");
    return at_;
  }

  /// A doubled quote stands for itself, and a backslash is an ordinary character.
  void ReadQuoted(TokenKind kind) {
    const char quote = Peek(at_);
    Token token{.kind = kind, .offset = at_};
    while (true) {
      const size_t end = query_.find(quote, at_ + 1);
      if (end == std::string_view::npos) {
        throw QueryError(
            token.offset,
            fmt::format("this {0} is not closed; add one where the text ends, and write {0}{0} for one inside", quote));
      }
      token.text += query_.substr(at_ + 1, end - at_ - 1);
      at_ = end + 1;
      if (Peek(at_) != quote) break;
      token.text += quote;
    }
    if (kind == TokenKind::kQuotedName && token.text.empty()) {
      throw QueryError(token.offset, "a name cannot be empty; write '' for empty text");
    }
    if (kind == TokenKind::kQuotedName) name_end_ = at_;
    tokens_.push_back(std::move(token));
  }

  /// Spark's text, in which a backslash escapes. Texts that follow each other are one.
  void ReadEscaped() {
    const size_t offset = at_;
    if (tokens_.empty() || tokens_.back().kind != TokenKind::kString) {
      tokens_.push_back({.kind = TokenKind::kString, .offset = offset});
    }
    const char quote = query_[at_++];
    while (at_ < query_.size() && Peek(at_) != quote) {
      if (Peek(at_) == '\\') {
        ReadEscape(tokens_.back().text);
      } else {
        tokens_.back().text += query_[at_++];
      }
    }
    if (at_++ < query_.size()) return;
    throw QueryError(
        offset,
        fmt::format(R"(this {0} is not closed; add one where the text ends, and write \{0} for one inside)", quote));
  }

  /// Takes the lead and then that many digits, if they stand here.
  std::optional<uint32_t> TakeCode(std::string_view lead, size_t count, int base) {
    if (!Has(at_, lead)) return std::nullopt;
    const std::string_view digits = query_.substr(at_ + lead.size(), count);
    uint32_t code = 0;
    if (digits.size() < count || std::from_chars(digits.begin(), digits.end(), code, base).ptr != digits.end())
      return std::nullopt;
    at_ += lead.size() + count;
    return code;
  }

  void ReadEscape(std::string& text) {
    const size_t offset = at_;
    std::optional<uint32_t> code = TakeCode("\\u", 4, 16);
    if (!code && (Has(at_, "\\0") || Has(at_, "\\1"))) code = TakeCode("\\", 3, 8);
    if (code && IsSurrogate(*code)) {
      const uint32_t trail = TakeCode("\\u", 4, 16).value_or(0);
      if (!U16_IS_LEAD(*code) || !U16_IS_TRAIL(trail))
        throw QueryError(offset, "this is half of a UTF-16 surrogate pair");
      code = U16_GET_SUPPLEMENTARY(*code, trail);
    }
    if (code) return AppendCodePoint(text, *code);
    constexpr std::string_view kLetters = "0bnrtZ";
    constexpr char kControls[] = {'\0', '\b', '\n', '\r', '\t', '\x1A'};
    const char letter = Peek(at_ + 1);
    if (letter == '%' || letter == '_') text += '\\';  // It stays, for LIKE.
    text += kLetters.find(letter) == std::string_view::npos ? letter : kControls[kLetters.find(letter)];
    at_ += 2;
  }

  std::string_view query_;
  bool has_variables_;
  bool is_sparks_;
  size_t at_ = 0;
  size_t name_end_ = std::string_view::npos;  // Of the latest thing that a member can follow.
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view query, bool has_variables, Dialect dialect) {
  if (!IsValidUtf8(query)) throw QueryError(0, "the query is not UTF-8");
  return Lexer(query, has_variables, dialect).Run();
}

}  // namespace etl::sql
