#include <string>
#include <string_view>
#include <vector>

#include "interop/seatunnel1/filters.h"
#include "interop/seatunnel1/job.h"

namespace etl::seatunnel1 {

std::vector<OptionsDoc> HarmlessWords() {
  std::vector<OptionsDoc> words = {{.name = "spark"}, {.name = "input"}, {.name = "filter"}, {.name = "output"}};
  for (const std::vector<std::string>& names : {RowFilterNames(), QueryFilterNames()}) {
    for (const std::string& name : names) words.push_back({.name = name});
  }
  for (const char* key : {"spark.app.name",
                          "spark.streaming.batchDuration",
                          "sql",
                          "condition",
                          "keys",
                          "new_type",
                          "max_length",
                          "method",
                          "fraction",
                          "limit",
                          "source_time_format",
                          "target_time_format",
                          "tag_on_failure",
                          "schema_dir",
                          "schema_file",
                          "time_field",
                          "time_type",
                          "time_pattern",
                          "watermark_field",
                          "delay_threshold",
                          "table_name",
                          "topics",
                          "serializer",
                          "charset",
                          "save_mode",
                          "streaming_output_mode",
                          "checkpointLocation",
                          "trigger_type",
                          "interval",
                          "consumer.startingOffsets",
                          "consumer.group.id"}) {
    words.front().options.push_back({.key = key});
  }
  return words;
}

}  // namespace etl::seatunnel1
