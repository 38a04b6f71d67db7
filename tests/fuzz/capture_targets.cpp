#include <zlib.h>

#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql_cdc/binlog/events.h"
#include "connectors/mysql_cdc/binlog/row_decoder.h"
#include "connectors/mysql_cdc/schema/alteration.h"
#include "connectors/mysql_cdc/schema/statement.h"
#include "tests/fuzz/targets.h"

namespace etl::fuzz {
namespace {

/// Reads all of each event that a capture would.
class EventTaker {
 public:
  explicit EventTaker(cdc::TableDefinition table) : table_(std::move(table)) {}

  int64_t rows() const { return rows_; }

  void Take(const cdc::Event& event) {
    using enum cdc::EventKind;
    if (event.kind == kRotate) cdc::ReadRotate(event);
    if (event.kind == kEarlierGtids) cdc::GtidSet::Decode(cdc::ByteReader(event.body)).Encode();
    if (event.kind == kGtid) cdc::ReadGtid(event);
    if (event.kind == kQuery || event.kind == kLoadData) cdc::ReadQuery(event, scratch_);
    if (event.kind == kTableMap) decoder_.emplace(cdc::ReadMappedColumns(event.body), table_, charsets_);
    if (event.kind < kInserts || event.kind > kDeletes || !decoder_) return;
    for (cdc::ByteReader images(cdc::ReadRows(event, scratch_).bytes); !images.empty(); ++rows_) {
      Require(decoder_->Read(images, row_).size() == table_.columns.size(), "a row has each column");
    }
  }

 private:
  const cdc::TableDefinition table_;
  cdc::Charsets charsets_{[](const std::string& /*charset*/, std::span<const std::string> characters) {
    return std::vector<std::string>(characters.begin(), characters.end());
  }};
  std::optional<cdc::RowDecoder> decoder_;
  cdc::TextRow row_;
  std::string scratch_;
  int64_t rows_ = 0;
};

/// A table's definition on one line, and then events as a file has them. Their checksums are mended, so that a changed
/// byte gets past them.
bool FuzzBinlog(std::string_view input) {
  constexpr size_t kSizeOffset = 9;
  const std::vector<std::string> parts = SplitInput(input, 2);
  try {
    EventTaker taker(cdc::ParseDefinition(parts[0]));
    cdc::EventReader reader;
    for (cdc::ByteReader file(parts[1]); !file.empty();) {
      cdc::ByteReader header = file;
      header.Take(kSizeOffset);
      std::string event(file.Take(header.Little(4) - 4));
      file.Take(4);
      cdc::AppendLittle(event, crc32_z(0, reinterpret_cast<const Bytef*>(event.data()), event.size()), 4);
      reader.Feed(event);
      // A few bytes can unpack to any number of events.
      for (int count = 0; const std::optional<cdc::Event> next = reader.Next(); ++count) {
        if (count > 1000) return false;
        taker.Take(*next);
      }
    }
    return taker.rows() > 0;
  } catch (const cdc::NotUnderstood&) {
    return false;
  } catch (const cdc::BinlogError&) {
    return false;
  }
}

bool FuzzGtids(std::string_view input) {
  const cdc::Flavor flavor = input.find(':') == std::string_view::npos ? cdc::Flavor::kMariaDb : cdc::Flavor::kMySql;
  const std::optional<cdc::GtidSet> set = cdc::GtidSet::Parse(flavor, input);
  if (!set) return false;
  RequireEqual(cdc::GtidSet::Parse(flavor, set->ToString()).value().ToString(), set->ToString(), "its text reads back");
  if (flavor == cdc::Flavor::kMySql) {
    RequireEqual(cdc::GtidSet::Decode(cdc::ByteReader(set->Encode())).ToString(), set->ToString(),
                 "its bytes read back");
  }
  return true;
}

/// A table's definition on one line, and then a statement.
bool FuzzDdl(std::string_view input) {
  const std::vector<std::string> parts = SplitInput(input, 2);
  const cdc::Grammar grammar{input.size() % 2 == 0 ? cdc::Flavor::kMySql : cdc::Flavor::kMariaDb};
  std::string altered;
  try {
    cdc::ReadStatement(parts[1], "shop", grammar);
    const cdc::Alteration alteration = cdc::Alter(cdc::ParseDefinition(parts[0]), parts[1], grammar);
    Require(alteration.sources.size() == alteration.table.columns.size(), "each column has a source");
    altered = ToSql(alteration.table);
  } catch (const cdc::NotUnderstood&) {
    return false;
  }
  cdc::ParseDefinition(altered);  // A checkpoint would hold it.
  return true;
}

}  // namespace

Targets CaptureTargets() { return {{"binlog", FuzzBinlog}, {"gtids", FuzzGtids}, {"ddl", FuzzDdl}}; }

}  // namespace etl::fuzz
