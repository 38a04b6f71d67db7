#pragma once

#include <memory>
#include <string>

#include "engine/plugin/record_decoder.h"

namespace etl::kafka {

/// SeaTunnel's table for a source with no schema: the row `content`, whose string `content` is the whole value.
Table ContentTable(std::string id);
std::unique_ptr<RecordDecoder> MakeContentDecoder(TablePtr table);

}  // namespace etl::kafka
