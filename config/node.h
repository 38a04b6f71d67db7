#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"

namespace etl {

/// One value of a job file, whatever its syntax was. Members keep the order in which they were written.
class Node {
 public:
  enum class Kind { kNull, kBoolean, kNumber, kString, kList, kObject };
  struct Member;

  /// A null that was written nowhere.
  Node() = default;
  static Node Scalar(Kind kind, std::string text, Location where = {});
  static Node String(std::string text, Location where = {});
  /// `text` is for a variable written `[a,b]`: a list, which an option that takes a string still gets whole.
  static Node List(std::vector<Node> items, Location where = {}, std::string text = {});
  static Node Object(std::vector<Member> members, Location where = {});

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  bool is_list() const { return kind_ == Kind::kList; }
  bool is_object() const { return kind_ == Kind::kObject; }
  /// True for a boolean, a number or a string.
  bool is_scalar() const { return !is_null() && !is_list() && !is_object(); }
  /// True for a scalar, and for a list that came from a variable.
  bool has_text() const { return is_scalar() || !text_.empty(); }
  const Location& where() const { return where_; }

  /// A scalar's text. A number is spelt as it was written, so no digit is lost.
  const std::string& text() const { return text_; }
  /// Empty unless this is a list.
  const std::vector<Node>& items() const { return items_; }
  /// Empty unless this is an object.
  const std::vector<Member>& members() const { return members_; }

  /// Looks "a.b" up as one flat key, then as `a { b }`. Gives nullptr if it is absent or this is not an object.
  const Node* Find(std::string_view key) const;
  const Member* FindMember(std::string_view key) const;

 private:
  Kind kind_ = Kind::kNull;
  Location where_;
  std::string text_;
  std::vector<Node> items_;
  std::vector<Member> members_;
};

struct Node::Member {
  std::string key;
  Location where;  ///< Of the key.
  Node value;
};

/// The kind of a word that stands without quotes: true, false, null, a number, or else a string.
Node::Kind KindOfWord(std::string_view word);

/// "a list", "a number" and so on, for messages.
std::string_view Describe(Node::Kind kind);

}  // namespace etl
