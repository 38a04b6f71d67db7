#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>

#include "engine/data/text.h"
#include "transforms/sql/functions/nested_columns.h"
#include "transforms/sql/functions/operators.h"
#include "transforms/sql/functions/vectorize.h"
#include "transforms/text/regex.h"

namespace etl::sql {
namespace {

using BoundArguments = std::span<const Argument>;

const Type& ScalarElementOf(const Argument& array) {
  const Type& element = array.type.children()[0].type;
  if (element.IsNested()) throw ArgumentError(fmt::format("elements of type {} do not compare", element.ToString()));
  return element;
}

/// For each value at these places, the first place with an equal one. Nulls are equal.
class EqualValues {
 public:
  /// The result is indexed like `places`, holds indexes into it, and is valid until the next call.
  std::span<const RowIndex> FirstOfEach(const Column& column, std::span<const RowIndex> places) {
    sorted_.clear();
    for (RowIndex i = 0; i < places.size(); ++i) {
      sorted_.push_back({column.IsNull(places[i]), IdentityOf(column, places[i]), i});
    }
    std::ranges::sort(sorted_, std::less());
    firsts_.resize(places.size());
    const Entry* first = sorted_.data();
    for (const Entry& entry : sorted_) {
      if (entry.is_null != first->is_null || entry.identity != first->identity) first = &entry;
      firsts_[entry.index] = first->index;
    }
    return firsts_;
  }

 private:
  struct Entry {
    bool is_null;
    Text identity;
    RowIndex index;

    auto operator<=>(const Entry&) const = default;
  };

  std::vector<Entry> sorted_;
  std::vector<RowIndex> firsts_;
};

FunctionPtr BindArrayOf(BoundArguments elements) {
  const Type element = elements.empty() ? Type() : elements[0].type;
  return ColumnFunction(Type::Array(element), [](const Type& type, Columns arguments, size_t rows, RowErrors&) {
    ListBuilder arrays(rows);
    std::vector<RowIndex> places;
    TextBudget budget;
    for (size_t row = 0; row < rows; ++row) {
      budget.Spend(arguments.size() * sizeof(StringRef));
      for (size_t i = 0; i < arguments.size(); ++i) places.push_back(static_cast<RowIndex>(i * rows + row));
      arrays.End(places.size());
    }
    return arrays.Finish(type, {arguments.empty() ? NullColumn({}, 0) : Gather(*Concatenate(arguments), places)});
  });
}

/// Of equal keys, the first keeps its place and takes the value of the last.
ColumnPtr MakeMaps(const Type& type, Columns arguments, size_t rows, RowErrors& errors) {
  std::vector<ColumnPtr> sides[2];
  for (size_t i = 0; i < arguments.size(); ++i) sides[i % 2].push_back(arguments[i]);
  const ColumnPtr keys = Concatenate(sides[0]);
  ListBuilder maps(rows);
  EqualValues equal;
  TextBudget budget;
  std::vector<RowIndex> given(sides[0].size());
  std::vector<size_t> entry_of(given.size());
  std::vector<RowIndex> key_places;
  std::vector<RowIndex> value_places;
  for (size_t row = 0; row < rows; ++row) {
    budget.Spend(arguments.size() * sizeof(StringRef));
    for (size_t i = 0; i < given.size(); ++i) given[i] = static_cast<RowIndex>(i * rows + row);
    if (std::ranges::any_of(given, [&](RowIndex place) { return keys->IsNull(place); })) {
      errors.Add(row, "a key is null");
      maps.AppendNull();
      continue;
    }
    const std::span<const RowIndex> firsts = equal.FirstOfEach(*keys, given);
    for (size_t i = 0; i < given.size(); ++i) {
      if (firsts[i] == i) {
        entry_of[i] = key_places.size();
        key_places.push_back(given[i]);
        value_places.emplace_back();
      }
      value_places[entry_of[firsts[i]]] = given[i];
    }
    maps.End(key_places.size());
  }
  return maps.Finish(type, {Gather(*keys, key_places), Gather(*Concatenate(sides[1]), value_places)});
}

FunctionPtr BindMapOf(BoundArguments pairs) {
  if (pairs.size() % 2 != 0) throw ArgumentError("each key needs a value after it");
  const Type& key = pairs[0].type;
  if (key.IsNested() || key.id() == TypeId::kNull) throw ArgumentError("a key cannot be of type " + key.ToString());
  return ColumnFunction(Type::Map(key, pairs[1].type), MakeMaps);
}

struct Separator {
  explicit Separator(Text pattern) try : regex(pattern) {
  } catch (const RegexError& error) {
    throw ArgumentError(fmt::format("{} is not a valid regular expression: {}", Excerpt(pattern), error.what()));
  }

  Regex regex;
};

/// Splits as Java's String.split does. Returns why it gave up, or nothing.
Text AppendSplit(ColumnBuilder& pieces, Regex& separator, Text text) {
  const size_t first = pieces.size();
  size_t kept = first;  // Empty pieces at the end are dropped.
  size_t begin = 0;
  const auto cut = [&](size_t end) {
    pieces.AppendBorrowed(text.substr(begin, end - begin));
    if (end > begin) kept = pieces.size();
  };
  separator.Start(text);
  while (pieces.size() - first <= kMostElements && separator.Next()) {
    if (separator.match_end() == 0) continue;  // An empty match at the start cuts nothing off.
    cut(separator.match_begin());
    begin = separator.match_end();
  }
  if (begin < text.size()) cut(text.size());
  if (pieces.size() - first > kMostElements) return "the array would be beyond the limit of 4,000,000 elements";
  pieces.Truncate(kept);
  return separator.failure();
}

FunctionPtr BindSplitText(BoundArguments given) {
  const auto prepared = std::make_shared<Prepared<Separator>>();
  prepared->Prepare(ConstantText(given, 1));
  return ColumnFunction(
      Type::Array(TypeId::kString), [prepared](const Type& type, Columns arguments, size_t rows, RowErrors& errors) {
        Result out(type, rows, errors);
        ColumnBuilder& pieces = out.builder().child(0);
        pieces.Retain(*arguments[0]);
        TextBudget budget;
        const bool has_pattern = arguments.size() > 1;
        for (size_t row = 0; row < rows; ++row) {
          const Text text = arguments[0]->Get<Text>(row);
          if (text.empty() || (has_pattern && arguments[1]->IsNull(row))) {
            out.SetNull();
          } else if (Separator* separator = prepared->Get(out, has_pattern ? arguments[1]->Get<Text>(row) : Text())) {
            const size_t before = pieces.size();
            const Text failure = AppendSplit(pieces, separator->regex, text);
            budget.Spend((pieces.size() - before) * sizeof(StringRef));
            if (failure.empty()) {
              out.builder().EndList();
            } else {
              pieces.Truncate(before);
              out.Fail(failure);
            }
          }
        }
        return out.Finish(arguments);
      });
}

template <class T>
bool ValueIsLess(const Column& column, RowIndex left, RowIndex right) {
  if constexpr (std::is_same_v<T, double>) {  // NaN is the greatest, as in Java.
    if (std::isnan(column.Get<T>(right))) return !std::isnan(column.Get<T>(left));
  }
  return column.Get<T>(left) < column.Get<T>(right);
}

auto LessOf(const Type& element) {
  const TypeId id = element.id();
  return id == TypeId::kString || id == TypeId::kBytes ? ValueIsLess<Text>
         : element.IsFloating()                        ? ValueIsLess<double>
         : id == TypeId::kDecimal                      ? ValueIsLess<Decimal>
         : id == TypeId::kTimestamp                    ? ValueIsLess<Timestamp>
         : id == TypeId::kBoolean                      ? ValueIsLess<bool>
                                                       : ValueIsLess<int64_t>;
}

FunctionPtr BindExtreme(const Argument& array, bool greatest) {
  const Type& element = ScalarElementOf(array);
  if (element.IsJson()) throw ArgumentError("json values have no order; CAST the array, as to ARRAY<DOUBLE>");
  const auto is_less = LessOf(element);
  return ColumnFunction(element, [=](const Type&, Columns arguments, size_t rows, RowErrors&) {
    const Column& elements = *arguments[0]->child(0);
    std::vector<RowIndex> places(rows, kNullRow);
    for (size_t row = 0; row < rows; ++row) {
      RowIndex& best = places[row];
      for (auto [place, end] = arguments[0]->Get<Range>(row); place < end; ++place) {
        if (elements.IsNull(place)) continue;
        if (best == kNullRow || is_less(elements, greatest ? best : place, greatest ? place : best)) best = place;
      }
    }
    return GatherOrNull(elements, places);
  });
}

/// Gives the first position of a value, or else whether it has one.
FunctionPtr BindArraySearch(BoundArguments given, TypeId result) {
  const std::shared_ptr<BoundFunction> equals = BindComparison("=", ScalarElementOf(given[0]), given[1].type);
  return ColumnFunction(result, [equals](const Type& type, Columns arguments, size_t rows, RowErrors& errors) {
    const Column& arrays = *arguments[0];
    const FlatElements flat = Flatten(arrays, rows);
    const ColumnPtr sides[] = {Gather(*arrays.child(0), flat.places), Gather(*arguments[1], flat.owners)};
    const ColumnPtr matches = equals->Call(sides, flat.places.size(), errors);
    std::vector<int64_t> positions(rows);
    for (size_t i = flat.places.size(); i-- > 0;) {
      const RowIndex row = flat.owners[i];
      if (matches->Get<bool>(i)) positions[row] = flat.places[i] - arrays.Get<Range>(row).begin + 1;
    }
    ColumnBuilder builder(type, rows);
    for (size_t row = 0; row < rows; ++row) {
      if (arrays.IsNull(row) || arguments[1]->IsNull(row)) {
        builder.AppendNull();
      } else if (type.id() == TypeId::kBoolean) {
        builder.Append(positions[row] > 0);
      } else {
        builder.Append(positions[row]);
      }
    }
    return builder.Finish();
  });
}

FunctionPtr BindDistinct(BoundArguments given) {
  ScalarElementOf(given[0]);
  return ColumnFunction(given[0].type, [](const Type& type, Columns arguments, size_t rows, RowErrors&) {
    const Column& elements = *arguments[0]->child(0);
    const FlatElements flat = Flatten(*arguments[0], rows);
    std::span<const RowIndex> rest = flat.places;
    ListBuilder arrays(rows);
    EqualValues equal;
    std::vector<RowIndex> kept;
    for (size_t row = 0; row < rows; ++row) {
      if (arguments[0]->IsNull(row)) {
        arrays.AppendNull();
        continue;
      }
      const auto [begin, end] = arguments[0]->Get<Range>(row);
      const std::span<const RowIndex> firsts = equal.FirstOfEach(elements, rest.first(end - begin));
      for (size_t i = 0; i < firsts.size(); ++i) {
        if (firsts[i] == i) kept.push_back(rest[i]);
      }
      rest = rest.subspan(firsts.size());
      arrays.End(kept.size());
    }
    return arrays.Finish(type, {Gather(elements, kept)});
  });
}

FunctionPtr BindArrayJoin(BoundArguments /*given*/) {
  return Vectorize(TypeId::kString, [joined = std::string()](Result& out, AnyValue array, Text separator,
                                                             std::optional<Text> for_null) mutable {
    joined.clear();
    AppendElements(joined, array, separator, for_null);
    out.Set(joined);
  });
}

FunctionPtr BindCardinality(BoundArguments /*given*/) {
  return Vectorize(TypeId::kInt, [](Result& out, Range range) { out.Set(int64_t{range.end - range.begin}); });
}

FunctionPtr BindMapSide(const Argument& map, size_t side) {
  return ColumnFunction(Type::Array(map.type.children()[side].type),
                        [side](const Type& type, Columns arguments, size_t, RowErrors&) {
                          return WithElements(*arguments[0], type, {arguments[0]->child(side)});
                        });
}

}  // namespace

FunctionPtr BindGreatest(const Type& type, bool greatest, bool skips_nulls) {
  if (type.IsNested() || type.IsJson())
    throw ArgumentError(fmt::format("values of type {} have no order", type.ToString()));
  return ColumnFunction(type, [=, is_less = LessOf(type)](const Type&, Columns arguments, size_t rows, RowErrors&) {
    const ColumnPtr values = Concatenate(arguments);
    std::vector<RowIndex> places(rows, kNullRow);
    for (size_t row = 0; row < rows; ++row) {
      if (!skips_nulls && std::ranges::any_of(arguments, [row](const ColumnPtr& value) { return value->IsNull(row); }))
        continue;
      RowIndex& best = places[row];
      for (size_t i = 0; i < arguments.size(); ++i) {
        const auto place = static_cast<RowIndex>(i * rows + row);
        if (values->IsNull(place)) continue;
        if (best == kNullRow || is_less(*values, greatest ? best : place, greatest ? place : best)) best = place;
      }
    }
    return GatherOrNull(*values, places);
  });
}

void AddCollectionFunctions(std::vector<BuiltinFunction>& functions) {
  using enum ParameterKind;
  const auto add = [&](const FunctionDoc& doc, std::vector<ParameterKind> parameters,
                       FunctionPtr (*bind)(BoundArguments)) {
    functions.push_back({doc, std::move(parameters), bind, BuiltinFunction::Form::kCollection});
  };
  add({.syntax = "ARRAY([x, ...])",
       .summary = "An array of the arguments, as their widest type, or as text if they have none in common.",
       .example = "ARRAY('a', 2)",
       .example_result = "ARRAY('a', '2')"},
      {kAlike}, BindArrayOf);
  add({.syntax = "SPLIT(s[, regex])",
       .summary = "The pieces of `s` between the matches of a Java regular expression, without the empty ones at the "
                  "end. Without `regex`, its characters. Null if `s` is empty.",
       .example = "SPLIT('a,,b,', ',')",
       .example_result = "ARRAY('a', '', 'b')"},
      {kText, kText}, BindSplitText);
  add({.syntax = "ARRAY_MAX(a)",
       .summary = "The greatest element that is not null.",
       .example = "ARRAY_MAX(ARRAY(2, NULL, 7))",
       .example_result = "7"},
      {kArray}, [](BoundArguments given) { return BindExtreme(given[0], true); });
  add({.syntax = "ARRAY_MIN(a)",
       .summary = "The least element that is not null.",
       .example = "ARRAY_MIN(ARRAY('b', 'a'))",
       .example_result = "'a'"},
      {kArray}, [](BoundArguments given) { return BindExtreme(given[0], false); });
  add({.syntax = "ARRAY_CONTAINS(a, x)",
       .summary = "Whether an element equals `x`.",
       .example = "ARRAY_CONTAINS(ARRAY(1, 2), 2)",
       .example_result = "TRUE"},
      {kArray, kElement}, [](BoundArguments given) { return BindArraySearch(given, TypeId::kBoolean); });
  add({.syntax = "ARRAY_POSITION(a, x)",
       .summary = "The position, from 1, of the first element that equals `x`, or 0.",
       .example = "ARRAY_POSITION(ARRAY('a', 'b'), 'b')",
       .example_result = "2"},
      {kArray, kElement}, [](BoundArguments given) { return BindArraySearch(given, TypeId::kInt); });
  add({.syntax = "ARRAY_DISTINCT(a)",
       .summary = "The array without the elements that repeat an earlier one.",
       .example = "ARRAY_DISTINCT(ARRAY(2, 1, 2))",
       .example_result = "ARRAY(2, 1)"},
      {kArray}, BindDistinct);
  add({.syntax = "ARRAY_JOIN(a, separator[, for_null])",
       .summary = "The elements as text, with the separator between them. Nulls are skipped, or shown as `for_null`.",
       .example = "ARRAY_JOIN(ARRAY(1, NULL, 3), '-')",
       .example_result = "'1-3'"},
      {kTextArray, kText, kText}, BindArrayJoin);
  add({.syntax = "CARDINALITY(c)",
       .alias = "SIZE",
       .summary = "The number of elements of an array, or of entries of a map.",
       .example = "CARDINALITY(ARRAY(5, NULL))",
       .example_result = "2"},
      {kArrayOrMap}, BindCardinality);
  add({.syntax = "ELEMENT_AT(c, key)",
       .summary = "A map's value at a key, or an array's element: from 1, or from the end if negative. Null if there "
                  "is none.",
       .example = "ELEMENT_AT(ARRAY('a', 'b', 'c'), -1)",
       .example_result = "'c'"},
      {kArrayOrMap, kKey}, [](BoundArguments given) {
        const Type& type = given[0].type;
        return type.id() == TypeId::kMap ? BindMapValue(type) : BindArrayElement(type, Counting::kFromOneOrEnd);
      });
  add({.syntax = "MAP(key, value[, ...])",
       .summary = "A map of the pairs. Of equal keys the last gives the value. A null key fails the row.",
       .example = "MAP('a', 1, 'b', 2)['b']",
       .example_result = "2"},
      {kAlike, kAlike}, BindMapOf);
  add({.syntax = "MAP_KEYS(m)",
       .summary = "The keys, as an array in the map's order.",
       .example = "MAP_KEYS(MAP('b', 1, 'a', 2))",
       .example_result = "ARRAY('b', 'a')"},
      {kMap}, [](BoundArguments given) { return BindMapSide(given[0], 0); });
  add({.syntax = "MAP_VALUES(m)",
       .summary = "The values, as an array in the map's order.",
       .example = "MAP_VALUES(MAP('b', 1, 'a', 2))",
       .example_result = "ARRAY(1, 2)"},
      {kMap}, [](BoundArguments given) { return BindMapSide(given[0], 1); });
  add({.syntax = "MAP_CONTAINS_KEY(m, key)",
       .summary = "Whether the map has the key, even with a null value.",
       .example = "MAP_CONTAINS_KEY(MAP('a', NULL), 'a')",
       .example_result = "TRUE"},
      {kMap, kKey}, [](BoundArguments /*given*/) { return BindMapContainsKey(); });
}

}  // namespace etl::sql
