// QDMX(row, key) looks the key up in the map that is the row's first field, and takes the first entry that matches in
// any letter case. A null value gives the empty string, and a missing key gives NULL.

#include <etl/udf.h>

namespace {

using TextMap = etl::udf::Map<std::string_view, std::string_view>;

char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool SameKey(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) { return Lower(x) == Lower(y); });
}

class Qdmx {
 public:
  void BeginBatch() noexcept { last_.reset(); }

  std::optional<std::string_view> operator()(etl::udf::Row<TextMap> row, std::string_view key) {
    const std::optional<TextMap> map = row.Get<0>();
    if (!map || !(RepeatsLastMatch(*map, key) || Search(*map, key))) return std::nullopt;
    return map->value(last_->index).value_or("");
  }

 private:
  struct Match {
    TextMap map;
    std::string_view key;
    size_t index;
  };

  /// Most rows have the keys of the row before, and are asked for the same constant.
  bool RepeatsLastMatch(const TextMap& map, std::string_view key) const {
    return last_ && key.data() == last_->key.data() && key.size() == last_->key.size() &&
           map.SharesKeysWith(last_->map, last_->index + 1);
  }

  bool Search(TextMap map, std::string_view key) {
    for (size_t i = 0; i < map.size(); ++i) {
      if (!SameKey(map.key(i), key)) continue;
      last_ = {map, key, i};
      return true;
    }
    return false;
  }

  std::optional<Match> last_;
};

}  // namespace

ETL_UDF_LIBRARY(library) { library.Add("QDMX", Qdmx()); }
