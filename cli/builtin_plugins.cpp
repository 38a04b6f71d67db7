#include "cli/builtin_plugins.h"

#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/kafka_source.h"
#include "transforms/plugins.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry;
  registry.transforms = {ReplacePlugin(), SplitPlugin(), SqlPlugin()};
  registry.sinks.push_back(JdbcSinkPlugin());

  registry.sources.push_back(KafkaSourcePlugin());
  return registry;
}

}  // namespace etl
