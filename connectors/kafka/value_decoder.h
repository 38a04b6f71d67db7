#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/data/batch.h"

namespace etl::kafka {

/// Turns the values of records into batches. The calls are those of JsonDecoder.
class ValueDecoder {
 public:
  virtual ~ValueDecoder() = default;
  virtual std::optional<std::string> Add(std::string_view value, Origin origin) = 0;
  virtual bool full() const = 0;
  virtual Batch Finish() = 0;
};

std::unique_ptr<ValueDecoder> MakeJsonValueDecoder(TablePtr table, const FieldUse& use);

/// SeaTunnel's table for a source with no schema: the row `content`, whose string `content` is the whole value.
Table ContentTable(std::string id);
std::unique_ptr<ValueDecoder> MakeContentDecoder(TablePtr table);

}  // namespace etl::kafka
