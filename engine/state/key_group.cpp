#include "engine/state/key_group.h"

#include "engine/state/hash.h"

namespace etl::state {

KeyGroup GroupOf(std::string_view key) { return GroupOfHash(HashOf(key)); }

}  // namespace etl::state
