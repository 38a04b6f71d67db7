#include "cli/builtin_plugins.h"

#include "connectors/jdbc/jdbc.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry;
  registry.sinks.push_back(JdbcSinkPlugin());

  return registry;
}

}  // namespace etl
