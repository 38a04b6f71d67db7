#include "engine/io/remote/xml.h"

#include <expat.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <utility>

namespace etl::remote {
namespace {

constexpr size_t kMaxXmlDepth = 32;

struct XmlTree {
  static void Begin(void* self, const char* name, const char** /*attributes*/) {
    auto& tree = *static_cast<XmlTree*>(self);
    tree.too_deep = tree.too_deep || tree.open.size() > kMaxXmlDepth;
    if (!tree.too_deep) tree.open.push_back({.name = name});
  }
  static void End(void* self, const char* /*name*/) {
    auto& tree = *static_cast<XmlTree*>(self);
    if (tree.too_deep) return;
    XmlElement ended = std::move(tree.open.back());
    tree.open.pop_back();
    tree.open.back().children.push_back(std::move(ended));
  }
  static void Text(void* self, const char* text, int size) {
    static_cast<XmlTree*>(self)->open.back().text.append(text, static_cast<size_t>(size));
  }

  std::vector<XmlElement> open = std::vector<XmlElement>(1);  // The first stands for the document.
  bool too_deep = false;
};

}  // namespace

std::string XmlElement::TextOf(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &XmlElement::name);
  return found == children.end() ? "" : found->text;
}

std::optional<XmlElement> ParseXml(std::string_view document) {
  // S3 keeps a slow answer alive with blanks, which may come before the declaration.
  document.remove_prefix(std::min(document.find('<'), document.size()));
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser || document.size() > INT_MAX) return std::nullopt;
  XmlTree tree;
  XML_SetUserData(parser.get(), &tree);
  XML_SetElementHandler(parser.get(), XmlTree::Begin, XmlTree::End);
  XML_SetCharacterDataHandler(parser.get(), XmlTree::Text);
  const XML_Status status = XML_Parse(parser.get(), document.data(), static_cast<int>(document.size()), /*isFinal=*/1);
  if (status != XML_STATUS_OK || tree.too_deep) return std::nullopt;
  return std::move(tree.open.front().children.front());
}

}  // namespace etl::remote
