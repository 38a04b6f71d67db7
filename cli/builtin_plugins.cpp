#include "cli/builtin_plugins.h"

#include "connectors/jdbc/jdbc.h"
#include "transforms/plugins.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry;
  registry.transforms = {ReplacePlugin(), SplitPlugin(), SqlPlugin()};
  registry.sinks.push_back(JdbcSinkPlugin());

  return registry;
}

}  // namespace etl
