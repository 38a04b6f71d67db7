// Functions that between them use all of the C++ wrapper.

#include <etl/udf.h>

namespace {

using namespace etl::udf;

template <class T>
T Same(T value) {
  return value;
}

Type FirstArgument(const std::vector<Type>& types) { return types[0]; }

int64_t Thrower(int64_t number) {
  if (number == 1) throw std::runtime_error("one is not allowed");
  if (number == 2) throw 2;
  return number;
}

/// Gives a view of memory that the next row overwrites.
struct Shout {
  std::string_view operator()(std::string_view text) { return scratch.assign(text).append("!"); }
  std::string scratch;
};

std::vector<std::pair<std::string, std::vector<std::optional<int64_t>>>> Spread(Map<std::string_view, int64_t> map) {
  std::vector<std::pair<std::string, std::vector<std::optional<int64_t>>>> entries;
  entries.reserve(map.size());
  for (size_t i = 0; i < map.size(); ++i) entries.push_back({std::string(map.key(i)), {map.value(i), 0}});
  return entries;
}

int64_t Sum(Array<int64_t> numbers) {
  int64_t sum = 0;
  for (size_t i = 0; i < numbers.size(); ++i) sum += numbers[i].value_or(100);
  return sum;
}

std::tuple<std::string_view, std::vector<std::string_view>> Cut(std::string_view text, int32_t at) {
  return {text, {text.substr(0, static_cast<size_t>(at)), text.substr(static_cast<size_t>(at))}};
}

}  // namespace

ETL_UDF_LIBRARY(library) {
  library.Add("SAME", Same<Value>).Returns(FirstArgument);
  library.Add("SAME_BOOLEAN", Same<bool>);
  library.Add("SAME_INT", Same<int32_t>);
  library.Add("SAME_FLOAT", Same<float>);
  library.Add("SAME_DOUBLE", Same<double>);
  library.Add("SAME_STRING", Same<std::string_view>);
  library.Add("SAME_BYTES", Same<Bytes>);
  library.Add("AS_MONEY", Same<Decimal>).Returns(Type::DecimalOf(5, 2));
  library.Add("AS_TINY", Same<int64_t>).Returns(ETL_UDF_TINYINT);
  library.Add("AS_FLOAT", Same<double>).Returns(ETL_UDF_FLOAT);
  library.Add("NEXT_DAY", [](Date date) { return Date{date.days + 1}; });
  library.Add("NEXT_NANO", [](Time time) { return Time{time.nanos + 1}; });
  library.Add("NEXT_SECOND", [](Timestamp time) { return Timestamp{time.seconds + 1, time.nanos}; });
  library.Add("JOIN",
              [](const std::string& a, std::optional<std::string_view> b) { return a + std::string(b.value_or("?")); });
  library.Add("COUNTER", [count = int64_t{0}]() mutable { return ++count; });
  library.Add("THROWER", Thrower);
  library.Add("SHOUT", Shout());
  library.Add("SUM", Sum);
  library.Add("SPREAD", Spread);
  library.Add("CUT", Cut).Returns(Type::RowOf({{"whole", ETL_UDF_STRING}, {"pieces", Type::ArrayOf(ETL_UDF_STRING)}}));
  library.Add("NULL_KEY", [](std::optional<bool> key) { return std::vector{std::pair(key, true)}; });
  library.Add("FIELD", [](Row<> row, std::string_view name) -> std::optional<int64_t> {
    const std::optional<Value> field = row.Field(name);
    return field ? std::optional(field->As<int64_t>()) : std::nullopt;
  });
  library.Add("FIRST", [](Array<> array) { return array.size() > 0 ? array[0] : std::nullopt; })
      .Returns([](const std::vector<Type>& types) { return types[0].children.at(0); });

  library.Add("UNTYPED", Same<Decimal>);
  library.Add("MISTYPED", Same<bool>).Returns(ETL_UDF_STRING);
  library.Add("TOO_PRECISE", Same<Decimal>).Returns(Type::DecimalOf(39, 0));
  library.Add("CLAIMS_DATE", Same<Value>).Returns(ETL_UDF_DATE);
}
