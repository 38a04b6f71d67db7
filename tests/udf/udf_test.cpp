#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "config/hocon.h"
#include "engine/data/schema_reader.h"
#include "engine/data/value_text.h"
#include "udf/loader.h"

namespace etl {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string Folder(const std::string& library) { return std::string(TEST_LIBRARIES) + "/" + library; }

FunctionCatalog Load(const std::vector<std::string>& folders) {
  FunctionCatalog catalog;
  LoadUdfs(folders, catalog);
  return catalog;
}

void AppendNode(ColumnBuilder& builder, const Node& node) {
  if (node.is_null()) return builder.AppendNull();
  if (builder.type().id() == TypeId::kRow) {
    for (size_t i = 0; i < node.items().size(); ++i) AppendNode(builder.child(i), node.items()[i]);
    return builder.EndRow();
  }
  if (node.is_scalar()) {
    ASSERT_TRUE(AppendParsed(builder, node.text())) << node.text();
    return;
  }
  for (const Node& item : node.items()) AppendNode(builder.child(0), item);
  for (const Node::Member& member : node.members()) {
    AppendNode(builder.child(0), Node::String(member.key));
    AppendNode(builder.child(1), member.value);
  }
  builder.EndList();
}

/// A type, and its values in HOCON with a row written as a list. One value makes a constant.
struct Argument {
  std::string type;
  std::string values;
};

ColumnPtr MakeColumn(const Argument& argument) {
  ColumnBuilder builder(ReadType(Node::String(argument.type)));
  const Node values = ParseHocon("[" + argument.values + "]");
  for (const Node& value : values.items()) AppendNode(builder, value);
  return builder.Finish();
}

std::string Show(const Column& column, const RowErrors& errors = {}) {
  std::string text = column.type().ToString() + ":";
  for (size_t row = 0; row < column.size(); ++row) {
    text += row == 0 ? " " : " | ";
    AppendValueText(text, column, row);
    for (const RowErrors::Error& error : errors.errors()) text += error.row == row ? " (" + error.cause + ")" : "";
  }
  return text;
}

std::unique_ptr<BoundFunction> Bind(const std::string& name, const std::vector<ColumnPtr>& columns) {
  static const FunctionCatalog catalog = Load({Folder("udf_wrapped"), Folder("udf_plain"), EXAMPLE_LIBRARIES});
  std::vector<Type> types;
  types.reserve(columns.size());
  for (const ColumnPtr& column : columns) types.push_back(column->type());
  return catalog.Find(name)->Bind(types);
}

/// The arguments and the function are gone before the result is read, so that ASan sees text that was not kept alive.
std::string Evaluate(const std::string& name, const std::vector<Argument>& arguments) {
  std::vector<ColumnPtr> columns;
  size_t rows = 0;
  for (const Argument& argument : arguments) rows = std::max(rows, columns.emplace_back(MakeColumn(argument))->size());
  for (ColumnPtr& column : columns) column = column->size() == 1 ? Broadcast(*column, rows) : column;
  RowErrors errors;
  try {
    const ColumnPtr result = Bind(name, columns)->Call(columns, rows, errors);
    columns.clear();
    return Show(*result, errors);
  } catch (const ArgumentError& error) {
    return std::string("refused: ") + error.what();
  }
}

struct Case {
  std::string function;
  std::vector<Argument> arguments;
  std::string want;
};

void Check(const std::vector<Case>& cases) {
  for (const Case& c : cases) EXPECT_EQ(Evaluate(c.function, c.arguments), c.want) << c.function;
}

TEST(Udf, EveryTypeComesBackUnchanged) {
  const Argument arguments[] = {
      {"null", "null, null"},
      {"boolean", "true, null, false"},
      {"tinyint", "-128, null, 127"},
      {"smallint", "-32768, null"},
      {"int", "2147483647, null"},
      {"bigint", "-9223372036854775808, null"},
      {"float", "1.1, null, NaN"},
      {"double", "1e-300, null, -Infinity"},
      {"decimal(38, 4)", "-9999999999999999999999999999999999.9999, null"},
      {"string", R"("", null, 李雷, "a text of more than sixteen bytes, é")"},
      {"bytes", R"("AP8Q", null, "")"},
      {"date", "0001-01-01, null, 9999-12-31"},
      {"time", R"("23:59:59.999999999", null)"},
      {"timestamp", R"("0001-01-01 00:00:00", null, "9999-12-31 23:59:59.999999999")"},
      {"array<string>", "[a, null], null, [], [b]"},
      {"map<int, array<double>>", "{1: [0.5], 2: null}, null, {}, {3: [1, 2, 3]}"},
      {"{a = int, b = {c = \"map<string, {d = date}>\"}}", "[1, [{k: [2024-02-29], n: null}]], null, [null, null]"},
      {"{a = \"array<int>\"}", "[[1, 2]]"},
  };
  for (const Argument& argument : arguments) EXPECT_EQ(Evaluate("same", {argument}), Show(*MakeColumn(argument)));
}

TEST(Udf, TypedArgumentsAndResults) {
  Check({
      {"SAME_BOOLEAN", {{"boolean", "true, null, false"}}, "boolean: true | null | false"},
      {"SAME_INT", {{"tinyint", "-5, null"}}, "int: -5 | null"},
      {"SAME_INT", {{"null", "null, null"}}, "int: null | null"},
      {"SAME_FLOAT", {{"float", "1.1"}}, "float: 1.1"},
      {"SAME_DOUBLE", {{"float", "0.5"}}, "double: 0.5"},
      {"SAME_BYTES", {{"bytes", "AP8Q"}}, "bytes: [0, -1, 16]"},
      {"AS_FLOAT", {{"double", "0.1234567890123"}}, "float: 0.12345679"},
      {"AS_MONEY", {{"decimal(3, 0)", "7"}}, "decimal(5, 2): 7.00"},
      {"JOIN", {{"string", "a, null, c"}, {"string", "x, y, null"}}, "string: ax | null | c?"},
      {"SHOUT", {{"string", "a, b, c"}}, "string: a! | b! | c!"},
      {"SUM", {{"array<int>", "[1, 2], [], null, [null, 1]"}}, "bigint: 3 | 0 | null | 101"},
      {"FIRST", {{"array<date>", "[2024-02-29], [], [null]"}}, "date: 2024-02-29 | null | null"},
      {"SPREAD",
       {{"map<string, int>", "{a: 1, b: null}, {}, {c: 3}"}},
       "map<string, array<bigint>>: {a=[1, 0], b=[null, 0]} | {} | {c=[3, 0]}"},
      {"SCALE", {{"bigint", "4, null, 13"}}, "bigint: 8 | null | null (unlucky)"},
  });
}

TEST(Udf, AnExceptionFailsOnlyItsRow) {
  Check({
      {"THROWER",
       {{"bigint", "0, 1, 2, 3"}},
       "bigint: 0 | null (one is not allowed) | null (an exception that is not a std::exception) | 3"},
      {"FIELD",
       {{"{a = int, b = string, c = int}", "[1, x, null]"}, {"string", "a, b, c, d"}},
       R"(bigint: 1 | null (expected bigint) | null | null (the row has no field "d"))"},
  });
}

TEST(Udf, AnInvalidResultFailsItsRow) {
  Check({
      {"AS_TINY", {{"int", "127, 128"}}, "tinyint: 127 | null (the result is out of range for tinyint)"},
      {"AS_MONEY",
       {{"decimal(9, 3)", "999.990, 1000, 0.001"}},
       "decimal(5, 2): 999.99 | null (the result is out of range for decimal(5, 2)) | null (the "
       "result does not fit its decimal type)"},
      {"NEXT_DAY",
       {{"date", "2024-02-28, 9999-12-31"}},
       "date: 2024-02-29 | null (the result is out of range for date)"},
      {"NEXT_NANO",
       {{"time", R"("00:00:00", "23:59:59.999999999")"}},
       "time: 00:00:00.000000001 | null (the result is out of range for time)"},
      {"NEXT_SECOND",
       {{"timestamp", R"("1969-12-31 23:59:59.5", "9999-12-31 23:59:59")"}},
       "timestamp: 1970-01-01T00:00:00.500 | null (the result is out of range for timestamp)"},
      {"NULL_KEY",
       {{"boolean", "null, false"}},
       "map<boolean, boolean>: null (the result is a map with a null key) | {false=true}"},
      {"CLAIMS_DATE", {{"int", "1"}}, "date: null (the result is not of the function's result type)"},
      {"CLAIM",
       {{"bigint", "2, 3"}},
       "array<bigint>: [null, null] | null (the result is out of range for array<bigint>)"},
      {"SCALE", {{"bigint", "1, -1"}}, "bigint: null (lost) | null (lost)"},
  });
}

TEST(Udf, BrokenUtf8IsFoundAtEveryPlaceAndLeavesNothingBehind) {
  for (size_t before = 0; before < 20; ++before) {
    const std::string text = std::string(before, 'a') + "é" + std::string(before % 7, 'b');
    const std::vector<ColumnPtr> columns = {MakeColumn({"string", fmt::format("{0}, {0}", text)}),
                                            MakeColumn({"int", std::to_string(before + 1) + ", 0"})};
    RowErrors errors;
    const ColumnPtr result = Bind("CUT", columns)->Call(columns, 2, errors);
    EXPECT_EQ(Show(*result->child(0), errors), "string: null (the result is not valid UTF-8) | " + text);
    EXPECT_EQ(result->child(0)->Get<std::string_view>(0), "");
    EXPECT_EQ(Show(*result->child(1)->child(0)), "string: null | null |  | " + text);
  }
}

TEST(Udf, RefusesAtBindTime) {
  Check({
      {"SAME_INT", {{"bigint", "1"}}, "refused: it takes (int)"},
      {"JOIN", {{"string", "a"}}, "refused: it takes (string, string)"},
      {"QDMX", {{"{a = int}", "[1]"}, {"string", "a"}}, "refused: it takes ({map<string, string>, ...}, string)"},
      {"SCALE", {{"string", "a"}}, "refused: it takes one bigint"},
      {"UNTYPED", {{"decimal(3, 0)", "1"}}, "refused: its library must give its result type with Returns"},
      {"MISTYPED", {{"boolean", "true"}}, "refused: the type given with Returns does not fit its C++ result"},
      {"TOO_PRECISE",
       {{"decimal(3, 0)", "1"}},
       "refused: its result type is invalid: a decimal has 1 to 38 digits, and a scale of no more than these"},
  });
}

TEST(Udf, TextOfAnArgumentIsBorrowed) {
  const std::vector<ColumnPtr> columns = {MakeColumn({"string", "abc, def"})};
  RowErrors errors;
  const ColumnPtr result = Bind("SAME_STRING", columns)->Call(columns, 2, errors);
  const void* const borrowed = result->Get<std::string_view>(1).data();
  EXPECT_EQ(borrowed, columns[0]->Get<std::string_view>(1).data());
  EXPECT_EQ(result->parts().text, columns[0]->parts().text);
}

TEST(Udf, LargeBatchesGrowTextAndElements) {
  Argument lists{"array<string>", ""};
  Argument words{"string", ""};
  Argument shouted{"string", ""};
  for (size_t row = 0; row < 3000; ++row) {
    const std::string word = row % 67 == 0 ? "null" : std::string(row == 1 ? 70'000 : row % 40, 'w') + "x";
    lists.values += "[" + word + ", " + std::to_string(row) + "],";
    words.values += word + ",";
    shouted.values += word == "null" ? "null," : word + "\"!\",";
  }
  EXPECT_TRUE(Evaluate("SAME", {lists}) == Show(*MakeColumn(lists)));
  EXPECT_TRUE(Evaluate("SHOUT", {words}) == Show(*MakeColumn(shouted)));
}

TEST(Udf, EachBindingHasItsOwnState) {
  const auto first = Bind("COUNTER", {});
  RowErrors errors;
  EXPECT_EQ(Show(*first->Call({}, 2, errors)), "bigint: 1 | 2");
  EXPECT_EQ(Show(*first->Call({}, 0, errors)), "bigint:");
  EXPECT_EQ(Show(*Bind("COUNTER", {})->Call({}, 1, errors)), "bigint: 1");
  EXPECT_EQ(Show(*first->Call({}, 1, errors)), "bigint: 3");
}

TEST(Qdmx, LooksUpInAnyLetterCase) {
  const std::string type = R"({data = "map<string, string>", other = int})";
  Check({
      {"qdmx",
       {{type,
         R"([{A_B: "x, y=z", C: 1}, 0], [{C: 2, a_b: 李雷}, 0], [{A_B: null}, 0], [{A_C: 1}, 0], [null, 0], null)"},
        {"string", "a_B"}},
       "string: x, y=z | 李雷 |  | null | null | null"},
      {"qdmx",
       {{type, R"([{k: 1, "@": 2, "": 3}, 0])"}, {"string", R"(K, "`", "", null)"}},
       "string: 1 | null | 3 | null"},
      {"qdmx", {{type, "[{x: 0, ab: 1}, 0], [{AB: 2, ab: 3}, 0]"}, {"string", "ab"}}, "string: 1 | 2"},
  });
}

TEST(Qdmx, RemembersAMatchOnlyWhileTheKeysAreTheSame) {
  char storage[] = "abA";
  const Type type = ReadType(Node::String(R"({data = "map<string, string>"})"));
  // Each row lists its keys as places in `storage`, and each value is its entry's index.
  const auto rows = [&](const std::vector<std::vector<size_t>>& places) {
    ColumnBuilder builder(type);
    ColumnBuilder& map = builder.child(0);
    for (const std::vector<size_t>& row : places) {
      for (size_t i = 0; i < row.size(); ++i) {
        map.child(0).AppendBorrowed({storage + row[i], 1});
        map.child(1).Append<std::string_view>(std::to_string(i));
      }
      map.EndList();
      builder.EndRow();
    }
    return builder.Finish();
  };
  const ColumnPtr key = MakeColumn({"string", "a"});
  const ColumnPtr first = rows({{1, 0}, {1, 0}, {1}, {0}, {1, 0}, {2, 0}, {1, 0}});
  const auto qdmx = Bind("QDMX", {first, key});
  RowErrors errors;
  const std::vector<ColumnPtr> arguments = {first, Broadcast(*key, 7)};
  EXPECT_EQ(Show(*qdmx->Call(arguments, 7, errors)), "string: 1 | 1 | null | 0 | 1 | 0 | 1");
  std::swap(storage[0], storage[1]);  // As when a later batch reuses the memory.
  EXPECT_EQ(Show(*qdmx->Call(arguments, 7, errors)), "string: 0 | 0 | 0 | null | 0 | 0 | 0");
}

class UdfLoader : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder); }
  void CopyLibrary(const std::string& library, const std::string& name) {
    fs::copy_file(Folder(library) + "/lib" + library + ".so", folder + "/" + name);
  }

  std::string folder = testing::TempDir() + "udf-XXXXXX";
};

TEST_F(UdfLoader, PassesOverWhatIsNoUdfAndLoadsEachLibraryOnce) {
  fs::create_symlink(Folder("udf_plain") + "/libudf_plain.so", folder + "/link.so");
  std::ofstream(folder + "/driver.jar") << "text";
  std::ofstream(folder + "/._link.so") << "text";
  const FunctionCatalog catalog =
      Load({folder + "/absent", folder + "/driver.jar", Folder("udf_plain"), folder, Folder("udf_plain") + "/."});
  EXPECT_THAT(catalog.Names(), testing::ElementsAre("CLAIM", "SCALE"));
}

TEST_F(UdfLoader, FindsADependencyBesideTheLibrary) {
  CopyLibrary("udf_dependent", "a.so");
  EXPECT_THAT([&] { Load({folder}); },
              ThrowsMessage<JobError>(AllOf(HasSubstr("a.so"), HasSubstr("libudf_helper.so"))));
  CopyLibrary("udf_helper", "libudf_helper.so");
  const std::vector<ColumnPtr> columns = {MakeColumn({"bigint", "5"})};
  RowErrors errors;
  EXPECT_EQ(Show(*Load({folder}).Find("scale")->Bind({{TypeId::kBigInt}})->Call(columns, 1, errors)), "bigint: 15");
}

TEST_F(UdfLoader, PassesOverACopyOfTheSameNameUnlessItDiffers) {
  CopyLibrary("udf_plain", "libudf_plain.so");
  EXPECT_THAT(Load({Folder("udf_plain"), folder}).Names(), testing::ElementsAre("CLAIM", "SCALE"));
  std::ofstream(folder + "/libudf_plain.so", std::ios::app) << '\0';
  EXPECT_THAT([&] { Load({Folder("udf_plain"), folder}); }, ThrowsMessage<JobError>(HasSubstr("defined twice")));
}

TEST_F(UdfLoader, NamesBothFilesOfANameDefinedTwice) {
  CopyLibrary("udf_plain", "copy.so");
  EXPECT_THAT([&] { Load({Folder("udf_plain"), folder}); },
              ThrowsMessage<JobError>(
                  AllOf(HasSubstr("SCALE is defined twice"), HasSubstr("libudf_plain.so"), HasSubstr("copy.so"))));
}

TEST_F(UdfLoader, NamesTheFileAndTheFault) {
  std::ofstream(folder + "/text.so") << "not a library";
  const std::pair<std::string, std::string> cases[] = {
      {Folder("udf_future"), "libudf_future.so has ABI version 2, but this engine needs version 1; rebuild it"},
      {Folder("udf_unstartable"), "libudf_unstartable.so failed to start: no dictionary"},
      {Folder("udf_badly_named"), R"(libudf_badly_named.so names a function "my-function")"},
      {folder, "cannot load the library " + folder + "/text.so: "},
  };
  for (const auto& c : cases) EXPECT_THAT([&] { Load({c.first}); }, ThrowsMessage<JobError>(HasSubstr(c.second)));
}

}  // namespace
}  // namespace etl
