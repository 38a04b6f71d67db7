#include "cli/builtin_plugins.h"

#include "connectors/console/console.h"
#include "connectors/file/local_file.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/kafka/sink/kafka_sink.h"
#include "transforms/plugins.h"

namespace etl {

Registry BuiltinPlugins() {
  return {.sources = {KafkaSourcePlugin(), LocalFileSourcePlugin()},
          .transforms = {ReplacePlugin(), SplitPlugin(), SqlPlugin()},
          .sinks = {BlackholeSinkPlugin(), ConsoleSinkPlugin(), JdbcSinkPlugin(), KafkaSinkPlugin(),
                    LocalFileSinkPlugin()}};
}

}  // namespace etl
