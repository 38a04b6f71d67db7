#include "cli/builtin_plugins.h"

#include "connectors/console/console.h"
#include "connectors/file/local_file.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/kafka_source.h"
#include "transforms/plugins.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry;
  registry.transforms = {ReplacePlugin(), SplitPlugin(), SqlPlugin()};
  registry.sinks.push_back(BlackholeSinkPlugin());
  registry.sinks.push_back(ConsoleSinkPlugin());
  registry.sinks.push_back(JdbcSinkPlugin());
  registry.sinks.push_back(LocalFileSinkPlugin());

  registry.sources.push_back(KafkaSourcePlugin());
  registry.sources.push_back(LocalFileSourcePlugin());
  return registry;
}

}  // namespace etl
