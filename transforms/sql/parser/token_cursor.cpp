#include "transforms/sql/parser/token_cursor.h"

#include <fmt/core.h>

#include "config/suggest.h"
#include "engine/data/text.h"
#include "transforms/sql/parser/parser.h"
#include "transforms/sql/query_error.h"

namespace etl::sql {
namespace {

// Any other word can name a column, and these too after AS or a dot, or in quotes.
constexpr std::string_view kReservedWords[] = {"AND",  "AS",     "BETWEEN", "CASE", "DISTINCT", "ELSE", "FALSE",
                                               "FROM", "IN",     "IS",      "LIKE", "NOT",      "NULL", "OR",
                                               "THEN", "SELECT", "TRUE",    "WHEN", "WHERE"};

}  // namespace

bool TokenCursor::At(std::string_view text, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol) && EqualsIgnoringCase(token.text, text);
}

bool TokenCursor::AtAny(std::initializer_list<std::string_view> texts) const {
  return std::ranges::any_of(texts, [this](std::string_view text) { return At(text); });
}

bool TokenCursor::AtReservedWord() const {
  return std::ranges::any_of(kReservedWords, [this](std::string_view word) { return At(word); });
}

bool TokenCursor::AtWordOrName() const {
  return Peek().kind == TokenKind::kWord || Peek().kind == TokenKind::kQuotedName;
}

bool TokenCursor::AtName() const { return AtWordOrName() && !AtReservedWord(); }

bool TokenCursor::Take(std::string_view text) {
  if (!At(text)) return false;
  ++next_;
  return true;
}

void TokenCursor::Expect(std::string_view text) {
  if (!Take(text)) Fail(text.size() == 1 ? fmt::format("\"{}\"", text) : std::string(text));
}

Name TokenCursor::TakeName() {
  const Token& token = Advance();
  return {token.text, token.kind == TokenKind::kQuotedName || token.kind == TokenKind::kString, token.offset,
          any_case_};
}

/// Text in quotes is not repeated, since it may be a key.
void TokenCursor::Fail(std::string_view expected, std::string_view hint) const {
  const Token& token = Peek();
  const std::string found = token.kind == TokenKind::kEnd      ? "the end of the query"
                            : token.kind == TokenKind::kString ? "text in quotes"
                                                               : Excerpt(token.text);
  throw QueryError(token.offset, fmt::format("expected {}, but found {}{}", expected, found, hint));
}

/// A misspelt keyword passes for an alias, so the parser fails only at the token after it.
void TokenCursor::FailAfterAlias(const std::optional<Name>& alias, const std::string& keyword,
                                 std::string_view expected) const {
  const bool follows = alias && !alias->quoted && alias->offset == tokens_[next_ - 1].offset;
  const std::string hint = follows ? DidYouMean(alias->text, {keyword}) : "";
  if (hint.empty()) Fail(expected);
  throw QueryError(alias->offset, fmt::format("expected {}, but found {}{}", keyword, Excerpt(alias->text), hint));
}

std::string_view TokenCursor::MendOfMissingExpression() const {
  const std::string_view before =
      next_ > 0 && tokens_[next_ - 1].kind == TokenKind::kSymbol ? tokens_[next_ - 1].text : std::string_view();
  if (At("=") && before == "=") return "; a single = compares";
  if (At("FROM") && before == ",") return "; remove the comma before it, or put a column of that name in backticks";
  return AtReservedWord() ? "; put a column of that name in backticks" : "";
}

void TokenCursor::Refuse(std::string_view what, std::string_view mend) const {
  throw QueryError(Peek().offset, fmt::format("{} is not supported; {}", what, mend));
}

void TokenCursor::Deepen(std::string_view what) {
  if (++depth_ > kMaxNesting) {
    throw QueryError(Peek().offset, fmt::format("the {} is nested more than {} deep", what, kMaxNesting));
  }
}

}  // namespace etl::sql
