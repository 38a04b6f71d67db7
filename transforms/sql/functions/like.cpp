#include <fmt/core.h>

#include <string>
#include <vector>

#include "engine/data/text.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

/// A pattern cut at each `%`. The first segment must begin the text and the last must end it. Those between are taken
/// where they first fit, which is never wrong, so matching does not backtrack.
class LikePattern {
 public:
  LikePattern(Text pattern, Text escape) {
    if (CountCharacters(escape) > 1) {
      throw ArgumentError(fmt::format("the escape {} is more than one character", Excerpt(escape)));
    }
    for (Text rest = pattern; !rest.empty();) {
      Text character = TakeCharacter(rest);
      if (character == escape) {
        character = TakeCharacter(rest);
        if (character != "%" && character != "_" && character != escape) {
          throw ArgumentError(fmt::format("in {}, the escape must come before %, _ or itself", Excerpt(pattern)));
        }
      } else if (character == "%") {
        segments_.emplace_back();
        continue;
      } else if (character == "_") {
        character = {&kAnyCharacter, 1};
      }
      segments_.back().bytes += character;
      ++segments_.back().characters;
    }
  }

  bool Matches(Text text) const {
    if (!TakePrefix(segments_.front(), text)) return false;
    if (segments_.size() == 1) return text.empty();
    for (size_t i = 1; i + 1 < segments_.size(); ++i) {
      if (!TakeThrough(segments_[i], text)) return false;
    }
    Text ending = LastCharacters(text, segments_.back().characters);
    return TakePrefix(segments_.back(), ending);
  }

 private:
  static constexpr char kAnyCharacter = '\xFF';  // No UTF-8 has this byte.

  struct Segment {
    std::string bytes;
    size_t characters = 0;
  };

  static Text TakeCharacter(Text& text) {
    const Text character = FirstCharacters(text, 1);
    text.remove_prefix(character.size());
    return character;
  }

  /// Leaves the text as it is unless the segment begins it.
  static bool TakePrefix(const Segment& segment, Text& text) {
    Text rest = text;
    for (const char byte : segment.bytes) {
      if (rest.empty() || (byte != kAnyCharacter && byte != rest.front())) return false;
      rest = byte == kAnyCharacter ? SkipCharacters(rest, 1) : rest.substr(1);
    }
    text = rest;
    return true;
  }

  /// Removes all up to the end of the segment's first match.
  static bool TakeThrough(const Segment& segment, Text& text) {
    const Text start = Text(segment.bytes).substr(0, segment.bytes.find(kAnyCharacter));
    for (size_t found = text.find(start); found != Text::npos; found = text.find(start)) {
      text.remove_prefix(found);
      if (TakePrefix(segment, text)) return true;
      if (TakeCharacter(text).empty()) break;
    }
    return false;
  }

  std::vector<Segment> segments_{1};
};

struct Like {
  static constexpr FunctionDoc kDoc{.syntax = "LIKE(s, pattern[, escape])"};

  void Prepare(std::span<const Argument> arguments) {
    prepared.Prepare(ConstantText(arguments, 1), ConstantText(arguments, 2));
  }

  void operator()(Result& out, Text text, Text pattern, Omittable<Text> escape) {
    if (const LikePattern* like = prepared.Get(out, pattern, escape.value_or(""))) out.Set(like->Matches(text));
  }

  Prepared<LikePattern, 2> prepared;
};

}  // namespace

const BuiltinFunction& LikeFunction() {
  static const BuiltinFunction like = Define<Like, TypeId::kBoolean>();
  return like;
}

}  // namespace etl::sql
