#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/node.h"

namespace etl::hocon {

using Path = std::vector<std::string>;
struct Assignment;

/// A value as it was written, before keys are merged and substitutions followed.
struct Expression {
  enum class Form {
    kWord,           ///< `text`, without quotes.
    kQuoted,         ///< `text`, with its escapes decoded.
    kSpace,          ///< `text`, between two parts of a concatenation.
    kList,           ///< `parts`.
    kObject,         ///< `assignments`, with repeated keys kept and includes spliced in.
    kSubstitution,   ///< `path`.
    kConcatenation,  ///< `parts`.
    kAppend,         ///< The value of a `+=`: `parts` holds its one item.
  };

  Form form;
  Location where;
  std::string text;
  std::vector<Expression> parts;
  std::vector<Assignment> assignments;
  Path path;
  Path include_path;  ///< Where the substitution's file was included; the path is first tried below that.
  bool optional = false;
};

struct Assignment {
  std::string key;
  Location where;
  Expression value;
};

/// Gives an object or a list. Throws JobError, whose message quotes nothing of a value, since it may be a secret.
Expression ParseSyntax(std::string_view text, const Location& start, Warnings& warnings);

}  // namespace etl::hocon
