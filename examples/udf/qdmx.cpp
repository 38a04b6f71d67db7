// QDMX(row, key) looks the key up in the map that is the row's first field, and takes the first entry that matches in
// any letter case. A null value gives the empty string, and a missing key gives NULL.

#include <etl/udf.h>

namespace {

using etl::udf::Map;
using etl::udf::Row;

char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool SameKey(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) { return Lower(x) == Lower(y); });
}

struct Qdmx {
  std::optional<std::string_view> operator()(Row<Map<std::string_view, std::string_view>> row,
                                             std::string_view key) const {
    const auto map = row.Get<0>();
    for (size_t i = 0; map && i < map->size(); ++i) {
      if (SameKey(map->key(i), key)) return map->value(i).value_or("");
    }
    return std::nullopt;
  }
};

}  // namespace

ETL_UDF_LIBRARY(library) { library.Add("QDMX", Qdmx()); }
