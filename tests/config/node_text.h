#pragma once

#include <string>

#include "config/node.h"

namespace etl {

/// Spells a tree on one line, with strings in single quotes: {a:[1,'x']}.
inline std::string NodeText(const Node& node) {
  if (node.kind() == Node::Kind::kString) return "'" + node.text() + "'";
  if (node.is_null()) return "null";
  if (node.is_scalar()) return node.text();
  std::string text;
  for (const Node& item : node.items()) text += "," + NodeText(item);
  for (const Node::Member& member : node.members()) text += "," + member.key + ":" + NodeText(member.value);
  text.erase(0, 1);
  return node.is_list() ? "[" + text + "]" : "{" + text + "}";
}

/// What `describe` gives, or the message of its JobError, followed by the warnings.
template <class Describe>
std::string Outcome(Describe describe) {
  Warnings warnings;
  std::string text;
  try {
    text = describe(warnings);
  } catch (const JobError& error) {
    text = error.what();
  }
  for (const std::string& warning : warnings.messages()) text += " WARNING " + warning;
  return text;
}

}  // namespace etl
