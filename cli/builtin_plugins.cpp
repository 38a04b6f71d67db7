#include "cli/builtin_plugins.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry;

  return registry;
}

}  // namespace etl
