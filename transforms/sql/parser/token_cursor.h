#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/sql/parser/ast.h"
#include "transforms/sql/parser/lexer.h"

namespace etl::sql {

/// A parser's place among the tokens of a query, and how it fails there.
class TokenCursor {
 protected:
  TokenCursor(std::string_view query, bool has_variables, Dialect dialect)
      : tokens_(Tokenize(query, has_variables, dialect)), any_case_(dialect == Dialect::kSpark) {}

  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  const Token& Advance() { return tokens_[next_++]; }

  /// Whether the token is this keyword or symbol.
  bool At(std::string_view text, size_t ahead = 0) const;
  bool AtAny(std::initializer_list<std::string_view> texts) const;
  bool AtReservedWord() const;
  bool AtWordOrName() const;
  bool AtName() const;

  bool Take(std::string_view text);
  void Expect(std::string_view text);
  Name TakeName();

  [[noreturn]] void Fail(std::string_view expected, std::string_view hint = "") const;
  [[noreturn]] void FailAfterAlias(const std::optional<Name>& alias, const std::string& keyword,
                                   std::string_view expected) const;
  std::string_view MendOfMissingExpression() const;
  [[noreturn]] void Refuse(std::string_view what, std::string_view mend) const;

  /// Fails beyond kMaxNesting.
  void Deepen(std::string_view what = "expression");
  void Rise(int levels = 1) { depth_ -= levels; }

 private:
  std::vector<Token> tokens_;
  bool any_case_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace etl::sql
