#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace etl::remote {

/// An element without its attributes, which is all that S3's answers and Hadoop's settings need.
struct XmlElement {
  /// The text of the first child of that name; empty if there is none.
  std::string TextOf(std::string_view child) const;

  std::string name;
  std::string text;
  std::vector<XmlElement> children;
};

/// The root; nothing unless the document is whole and well formed.
std::optional<XmlElement> ParseXml(std::string_view document);

}  // namespace etl::remote
