#pragma once

// The steps that stand between the result of a streaming query and a sink. None alters a row's values.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/plugin/operator.h"
#include "engine/plugin/transform.h"

namespace etl::output {

struct Keyed {
  TablePtr table;
  std::vector<size_t> key;  // With none, a row is known by all its values, and may be there several times.
};

/// Gives upserts and deletes: drops each -U whose +U follows with the same key, and makes any other a -D. The key must
/// be unique, and its changes in order.
std::unique_ptr<Transform> MakeUpserts(std::vector<size_t> key);

/// Drops each -U and -D, and makes the other rows inserts.
std::unique_ptr<Transform> MakeAdditions();

struct LiveRows {
  std::optional<int64_t> ttl_ms;
  /// Each retraction is of a row that is still kept. One that equals none, as with a column of NOW(), is then of the
  /// only row of its key, and fails the job if there are several.
  bool knows_all = false;
};

/// Gives upserts and deletes for any key. It keeps each key's live rows and shows the newest, so a retraction that its
/// successor has overtaken deletes nothing.
std::unique_ptr<Operator> MakeMaterializer(Keyed input, LiveRows live);

struct Updates {
  bool retracts_all = false;    // No row is replaced without a retraction, so a +U with none is new, as after HAVING.
  bool with_old_rows = false;   // A -U comes before each +U.
  bool inserts_repeat = false;  // An insert may repeat a row that the target has, so its delete is never left out.
};

/// At each checkpoint, gives what has become of each key that changed. The last change of a key decides.
std::unique_ptr<Operator> MakeUpdates(Keyed input, Updates style);

/// At each checkpoint after a change, gives all rows in the order of their keys. They are inserts, and a result that
/// has become empty is a -D of what was its first row. With `upserts` each is a +U, and a -D for each key that has gone
/// comes first. The last change of a key decides.
std::unique_ptr<Operator> MakeWholeResult(Keyed input, bool upserts);

}  // namespace etl::output
