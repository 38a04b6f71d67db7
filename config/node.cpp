#include "config/node.h"

#include <charconv>
#include <utility>

namespace etl {

Node Node::Scalar(Kind kind, std::string text, Location where) {
  Node node;
  node.kind_ = kind;
  node.text_ = std::move(text);
  node.where_ = std::move(where);
  return node;
}

Node Node::String(std::string text, Location where) { return Scalar(Kind::kString, std::move(text), std::move(where)); }

Node Node::List(std::vector<Node> items, Location where, std::string text) {
  Node node = Scalar(Kind::kList, std::move(text), std::move(where));
  node.items_ = std::move(items);
  return node;
}

Node Node::Object(std::vector<Member> members, Location where) {
  Node node = Scalar(Kind::kObject, {}, std::move(where));
  node.members_ = std::move(members);
  return node;
}

const Node::Member* Node::FindMember(std::string_view key) const {
  for (const Member& member : members_) {
    if (member.key == key) return &member;
  }
  for (const Member& member : members_) {
    const size_t length = member.key.size();
    if (length >= key.size() || key[length] != '.' || !key.starts_with(member.key)) continue;
    if (const Member* nested = member.value.FindMember(key.substr(length + 1))) return nested;
  }
  return nullptr;
}

const Node* Node::Find(std::string_view key) const {
  const Member* member = FindMember(key);
  return member ? &member->value : nullptr;
}

Node::Kind KindOfWord(std::string_view word) {
  if (word == "null") return Node::Kind::kNull;
  if (word == "true" || word == "false") return Node::Kind::kBoolean;
  double ignored = 0;
  const char* const end = word.end();
  const bool number = !word.empty() && word.find_first_not_of("0123456789+-.eE") == std::string_view::npos &&
                      std::from_chars(word.begin(), end, ignored).ptr == end;
  return number ? Node::Kind::kNumber : Node::Kind::kString;
}

std::string_view Describe(Node::Kind kind) {
  switch (kind) {
    case Node::Kind::kNull:
      return "null";
    case Node::Kind::kBoolean:
      return "a boolean";
    case Node::Kind::kNumber:
      return "a number";
    case Node::Kind::kString:
      return "a string";
    case Node::Kind::kList:
      return "a list";
    case Node::Kind::kObject:
      break;
  }
  return "an object";
}

}  // namespace etl
