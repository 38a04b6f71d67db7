#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace etl::cdc {

/// Converts one of the server's charsets to UTF-8. Libraries differ from the server in many characters, so it asks the
/// server for each, once.
class CharsetMap {
 public:
  /// Gives each of the characters in UTF-8.
  using Ask = std::function<std::vector<std::string>(const std::string& charset, std::span<const std::string>)>;

  CharsetMap(std::string charset, Ask ask);

  void Append(std::string& out, std::string_view text);

 private:
  enum class Shape { kOneByte, kLeadByte, kShiftJis, kEucJp, kGb18030, kUcs2, kUtf16, kUtf16Le, kUtf32 };

  /// Of a text that is not empty.
  std::string_view FirstCharacter(std::string_view text) const;
  void Learn(std::string_view text);

  std::string charset_;
  Ask ask_;
  Shape shape_ = Shape::kOneByte;
  std::unordered_map<uint64_t, std::string> known_;
};

class Charsets {
 public:
  explicit Charsets(CharsetMap::Ask ask) : ask_(std::move(ask)) {}

  /// Null if its texts need no conversion. Lives as long as this does.
  CharsetMap* Find(const std::string& charset);

 private:
  CharsetMap::Ask ask_;
  std::map<std::string, CharsetMap> maps_;
};

}  // namespace etl::cdc
