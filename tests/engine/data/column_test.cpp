#include "engine/data/column.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <string>
#include <vector>

#include "engine/data/batch.h"
#include "engine/data/column_builder.h"
#include "engine/data/value_text.h"

namespace etl {
namespace {

using Texts = std::vector<std::string>;

Texts TextsOf(const Column& column) {
  Texts texts(column.size());
  for (size_t row = 0; row < column.size(); ++row) AppendValueText(texts[row], column, row);
  return texts;
}

Type NestedType() { return Type::Row({{"n", TypeId::kInt}, {"tags", Type::Array(TypeId::kString)}}); }

/// Appends a value of NestedType, with nulls at each level as the seed has it, and returns its text.
std::string AppendNested(ColumnBuilder& row, int64_t seed) {
  if (seed % 5 == 0) {
    row.AppendNull();
    return "null";
  }
  std::string tags;
  for (int64_t i = 0; i < seed % 4; ++i) {
    const bool is_null = (seed + i) % 3 == 0;
    const std::string tag = is_null ? "null" : std::string(static_cast<size_t>(seed), 'x');
    ColumnBuilder& elements = row.child(1).child(0);
    is_null ? elements.AppendNull() : elements.Append(std::string_view(tag));
    tags += (i == 0 ? "" : ", ") + tag;
  }
  row.child(0).Append(seed);
  seed % 8 == 0 ? row.child(1).AppendNull() : row.child(1).EndList();
  row.EndRow();
  return "SeaTunnelRow{tableId=, kind=+I, fields=[" + std::to_string(seed) + ", " +
         (seed % 8 == 0 ? "null" : "[" + tags + "]") + "]}";
}

RC_GTEST_PROP(ColumnBuilder, AgreesWithAListThroughTruncateGatherAndCopy, ()) {
  const auto pick = [](size_t below) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, below)); };
  ColumnBuilder builder(NestedType());
  Texts model;
  for (int round = 0; round < 3; ++round) {
    builder.child(1).child(0).AppendNull();  // A value that is begun and never ended.
    model.resize(pick(model.size() + 1));
    builder.Truncate(model.size());
    const size_t first = pick(300);
    for (size_t i = pick(150) + 1; i > 0; --i) model.push_back(AppendNested(builder, static_cast<int64_t>(first + i)));
  }
  const ColumnPtr column = builder.Finish();
  RC_ASSERT(TextsOf(*column) == model);
  RC_ASSERT(builder.size() == 0U);

  std::vector<RowIndex> rows(pick(140));
  Texts picked;
  for (RowIndex& row : rows) {
    row = static_cast<RowIndex>(pick(model.size()));
    picked.push_back(model[row]);
    builder.AppendFrom(*column, row);
  }
  RC_ASSERT(TextsOf(*Gather(*column, rows)) == picked);
  RC_ASSERT(TextsOf(*builder.Finish()) == picked);
}

TEST(ColumnBuilder, KeepsNullsApartAtTheEdgesOfWords) {
  for (const size_t null_row : {0, 62, 63, 64, 65, 127, 128, 199}) {
    ColumnBuilder builder(TypeId::kBoolean);
    for (size_t row = 0; row < 200; ++row) row == null_row ? builder.AppendNull() : builder.Append(true);
    const ColumnPtr column = builder.Finish();
    for (size_t row = 0; row < 200; ++row) {
      EXPECT_EQ(column->IsNull(row), row == null_row) << row;
      EXPECT_EQ(column->Get<bool>(row), row != null_row) << row;
    }
  }
}

TEST(Column, AConstantStaysOneValueAndTheMembersOfANullRowAreNull) {
  const ColumnPtr nulls = NullColumn(NestedType(), 100);
  EXPECT_TRUE(nulls->child(0)->IsNull(99));

  ColumnBuilder builder(TypeId::kInt);
  builder.Append(int64_t{7});
  const ColumnPtr sevens = ToTextColumn(Gather(*Broadcast(*builder.Finish(), 100), std::vector<RowIndex>{99, 3}));
  EXPECT_TRUE(sevens->is_constant());
  EXPECT_EQ(TextsOf(*sevens), Texts({"7", "7"}));
}

TEST(Batch, SelectKeepsOriginsAndKindsWithTheirRowsAndCountsSharedMemoryOnce) {
  ColumnBuilder builder(TypeId::kString);
  for (const std::string_view text : {"a", "b", "c"}) builder.Append(text);
  const ColumnPtr column = builder.Finish();
  const Batch batch(nullptr, {column}, Origins({{nullptr, 10}, {nullptr, 11}, {nullptr, 12}}),
                    {RowKind::kInsert, RowKind::kInsert, RowKind::kDelete});
  RowErrors errors;
  errors.Add(1, "first");
  errors.Add(1, "second");
  ASSERT_EQ(errors.errors().size(), 1U);
  EXPECT_EQ(errors.errors()[0].cause, "first");

  const Batch kept = batch.Select(errors.Survivors(batch.size()));
  EXPECT_EQ(TextsOf(kept.column(0)), Texts({"a", "c"}));
  EXPECT_EQ(kept.origin(1).position, 12);
  EXPECT_EQ(kept.kind(1), RowKind::kDelete);
  EXPECT_EQ(batch.WithColumns(nullptr, {column, column}).RetainedBytes(), batch.RetainedBytes());
}

TEST(Origins, KeepARecordOrAWatermarkWithTheOnlyRowsThatHaveOne) {
  Origins origins({{.position = 0}, {.position = 1, .watermark_ms = 7}, {.position = 2}});
  origins.Add({.position = 3, .record = "taken back"});
  origins.Truncate(3);
  origins.Add({.position = 4});
  origins.Add({.position = 5, .record = "kept"});
  origins.Add({.position = 6});
  const Origins picked = origins.Select(std::vector<RowIndex>{5, 4, 3, 2, 1, 0});
  for (size_t row = 0; row < picked.size(); ++row) {
    const Origin origin = picked[row];
    EXPECT_EQ(origin.position, std::vector({6, 5, 4, 2, 1, 0})[row]);
    EXPECT_EQ(origin.record, origin.position == 5 ? "kept" : "");
    EXPECT_EQ(origin.watermark_ms, origin.position == 1 ? 7 : INT64_MIN);
  }
}

TEST(FieldUse, MergesPathsAndAWholeCoversItsMembers) {
  FieldUse use;
  use.Add(3, FieldUse());
  EXPECT_TRUE(use.unused());
  use.Add(std::vector<size_t>{1, 2}, FieldUse::Whole());
  EXPECT_TRUE(use.member(1).member(2).whole());
  EXPECT_TRUE(use.member(1).member(0).unused());
  EXPECT_TRUE(use.member(9).unused());

  FieldUse other;
  other.Add(1, FieldUse::Whole());
  use.Merge(other);
  EXPECT_TRUE(use.member(1).member(0).whole());
  EXPECT_FALSE(use.whole());
}

}  // namespace
}  // namespace etl
