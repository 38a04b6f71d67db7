#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/sql/dialect.h"

namespace etl::sql {

enum class TokenKind {
  kWord,        // A keyword or a name: only the parser can tell.
  kQuotedName,  // In backticks, or in double quotes unless the dialect is Spark's.
  kNumber,
  kString,
  kSymbol,
  kEnd,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string text;  // Without its quotes.
  size_t offset = 0;
};

/// The tokens of a query, without blanks and comments, and then a kEnd. Throws QueryError.
/// With `has_variables`, ${name} is a word or a part of one.
std::vector<Token> Tokenize(std::string_view query, bool has_variables = false, Dialect dialect = Dialect::kZeta);

}  // namespace etl::sql
