// Spark's functions of nulls, rows, collections and JSON.

#include <absl/time/clock.h>
#include <fmt/core.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/formats/json_encoder.h"
#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/spark/simple_date_format.h"

namespace etl::sql {
namespace {

using Given = std::span<const Argument>;

FunctionPtr BindNamedStruct(Given pairs) {
  if (pairs.size() % 2 != 0) throw ArgumentError("each name needs a value after it");
  std::vector<Field> members;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const std::optional<Text> name = pairs[i].type == TypeId::kString ? ConstantText(pairs, i) : std::nullopt;
    if (!name) throw ArgumentError("each name must be constant text");
    if (FindField(members, *name)) throw ArgumentError(fmt::format("two members are named \"{}\"", *name));
    members.push_back({.name = std::string(*name), .type = pairs[i + 1].type});
  }
  return ColumnFunction(Type::Row(std::move(members)),
                        [](const Type& type, Columns arguments, size_t rows, RowErrors&) {
                          Column::Parts parts{.type = type, .size = rows};
                          for (size_t i = 1; i < arguments.size(); i += 2) parts.children.push_back(arguments[i]);
                          return std::make_shared<const Column>(std::move(parts));
                        });
}

FunctionPtr BindIsNotNull(Given /*given*/) {
  return ColumnFunction(TypeId::kBoolean, [](const Type& type, Columns arguments, size_t rows, RowErrors&) {
    ColumnBuilder builder(type, rows);
    for (size_t row = 0; row < rows; ++row) builder.Append(!arguments[0]->IsNull(row));
    return builder.Finish();
  });
}

FunctionPtr BindSparkSize(Given /*given*/) {
  return Vectorize(TypeId::kInt, [](Result& out, std::optional<Range> range) {
    out.Set(range ? int64_t{range->end - range->begin} : -1);
  });
}

FunctionPtr BindSparkContains(Given given) {
  const std::shared_ptr<BoundFunction> contains = FindBuiltin("ARRAY_CONTAINS")->bind(given);
  return ColumnFunction(TypeId::kBoolean, [contains](const Type&, Columns arguments, size_t rows, RowErrors& errors) {
    const ColumnPtr found = contains->Call(arguments, rows, errors);
    std::vector<RowIndex> places(rows);
    for (RowIndex row = 0; row < rows; ++row) {
      auto [place, end] = arguments[0]->Get<Range>(row);
      while (place < end && !arguments[0]->child(0)->IsNull(place)) ++place;
      places[row] = place < end && !found->Get<bool>(row) ? kNullRow : row;
    }
    return GatherOrNull(*found, places);
  });
}

FunctionPtr BindSparkJsonPath(Given given) {
  if (!given[1].constant || ConstantText(given, 1).value_or("").find('*') != Text::npos) {
    throw ArgumentError("the path must be a constant without *; JSON_QUERY gives all matches as an array");
  }
  return FindBuiltin("GET_JSON_OBJECT")->bind(given);
}

class ToJson {
 public:
  static constexpr FunctionDoc kDoc{"TO_JSON(x)", "",
                                    "The value as JSON text, without the members of rows that are null.",
                                    "TO_JSON(NAMED_STRUCT('a', 1, 'b', NULL))", R"('{"a":1}')"};

  void operator()(Result& out, AnyValue value) {
    json_.clear();
    Append(value.column, value.row);
    out.Set(json_);
  }

 private:
  void Append(const Column& column, size_t row) {
    const TypeId id = column.IsNull(row) ? TypeId::kNull : column.type().id();
    if (id == TypeId::kRow) return AppendRow(column, row);
    if (id == TypeId::kArray || id == TypeId::kMap) return AppendList(column, row, id == TypeId::kMap);
    if (id != TypeId::kTimestamp) return AppendJson(json_, column, row);
    timestamps_.Append(json_, InstantOf(column.Get<Timestamp>(row), zone_));
  }

  void AppendRow(const Column& column, size_t row) {
    json_ += '{';
    Text lead;
    for (size_t i = 0; i < column.type().children().size(); ++i) {
      if (column.child(i)->IsNull(row)) continue;
      AppendJsonString(json_.append(std::exchange(lead, ",")), column.type().children()[i].name);
      json_ += ':';
      Append(*column.child(i), row);
    }
    json_ += '}';
  }

  void AppendList(const Column& column, size_t row, bool is_map) {
    json_ += is_map ? '{' : '[';
    Text lead;
    for (auto [place, end] = column.Get<Range>(row); place < end && json_.size() <= kMaxTextBytes; ++place) {
      json_ += std::exchange(lead, ",");
      if (is_map) AppendJsonKey(json_, *column.child(0), place);
      Append(*column.child(is_map ? 1 : 0), place);
    }
    json_ += is_map ? '}' : ']';
  }

  SimpleDateFormat timestamps_{R"("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")"};
  Zone zone_;
  std::string json_;
};

/// The count begins at the nanoseconds since 1970, which grow faster than it can. So a later run repeats none.
FunctionPtr BindIncreasingId(Given /*given*/) {
  return ColumnFunction(TypeId::kBigInt, [](const Type& type, Columns, size_t rows, RowErrors&) {
    static std::atomic<int64_t> next = absl::GetCurrentTimeNanos();
    int64_t id = next.fetch_add(static_cast<int64_t>(rows));
    ColumnBuilder ids(type, rows);
    while (ids.size() < rows) ids.Append(id++);
    return ids.Finish();
  });
}

}  // namespace

FunctionPtr BindNullSafe(FunctionPtr equals) {
  return ColumnFunction(TypeId::kBoolean, [equals = std::shared_ptr<BoundFunction>(std::move(equals))](
                                              const Type& type, Columns arguments, size_t rows, RowErrors& errors) {
    const ColumnPtr equal = equals->Call(arguments, rows, errors);
    ColumnBuilder builder(type, rows);
    for (size_t row = 0; row < rows; ++row) {
      builder.Append(equal->Get<bool>(row) || (arguments[0]->IsNull(row) && arguments[1]->IsNull(row)));
    }
    return builder.Finish();
  });
}

void AddSparkValueFunctions(std::vector<BuiltinFunction>& functions) {
  using enum ParameterKind;
  using enum BuiltinFunction::Form;
  functions.insert(
      functions.end(),
      {Renamed("IFNULL", {"NVL(x, y)", "", "As `IFNULL`.", "NVL(NULL, 'none')", "'none'"}),
       {{"NVL2(x, y, z)", "", "`y` if `x` is not null, else `z`.", "NVL2(NULL, 1, 2)", "2"},
        {kAny, kAny, kAny},
        nullptr,
        kIfNotNull},
       {{"ISNULL(x)", "", "As `x IS NULL`.", "ISNULL(1)", "FALSE"},
        {kDocument},
        [](Given) { return BindIs(std::nullopt); }},
       {{"ISNOTNULL(x)", "", "As `x IS NOT NULL`.", "ISNOTNULL(1)", "TRUE"}, {kDocument}, BindIsNotNull},
       {{"GREATEST(x, y[, ...])", "", "The greatest of the values that are not null.", "GREATEST(2, NULL, 7)", "7"},
        {kAlike},
        [](Given given) { return BindGreatest(given[0].type, true, true); },
        kCollection},
       {{"LEAST(x, y[, ...])", "", "The least of the values that are not null.", "LEAST(2, NULL, 7)", "2"},
        {kAlike},
        [](Given given) { return BindGreatest(given[0].type, false, true); },
        kCollection},
       {{"NAMED_STRUCT(name, x[, ...])", "",
         "A row with these members. `STRUCT(a, x AS b)` names them as a select list does, or else `col1`, `col2` and "
         "so on.",
         "NAMED_STRUCT('a', 1, 'b', 2).b", "2"},
        {kDocument},
        BindNamedStruct},
       {{"SIZE(c)", "CARDINALITY", "The number of elements of an array, or of entries of a map; -1 for null.",
         "SIZE(NULL)", "-1"},
        {kArrayOrMap},
        BindSparkSize,
        kCollection},
       {{"ARRAY_CONTAINS(a, x)", "", "Whether an element equals `x`. Null if none does and one is null.",
         "ARRAY_CONTAINS(ARRAY(1, NULL), 2) IS NULL", "TRUE"},
        {kArray, kElement},
        BindSparkContains,
        kCollection},
       {{"GET_JSON_OBJECT(json, path)", "", "The value at a constant path without `*`, as text.",
         R"(GET_JSON_OBJECT('{"a": [10, 20]}', '$.a[1]'))", "'20'"},
        {kText, kText},
        BindSparkJsonPath},
       Define<ToJson>(),
       {{"MONOTONICALLY_INCREASING_ID()", "",
         "A bigint that no other row has, in any lane or, unless the clock is set back, in any earlier run.",
         "MONOTONICALLY_INCREASING_ID() > 0", "TRUE", true},
        {},
        BindIncreasingId}});
}

}  // namespace etl::sql
