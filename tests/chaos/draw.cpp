// DRAW(id) is a random number, and another each time. A row that was computed again where it should have been replayed
// therefore differs between the targets.

#include <etl/udf.h>

#include <cstdint>
#include <random>

ETL_UDF_LIBRARY(library) {
  library.Add("DRAW", [](int64_t /*id*/) {
    thread_local std::minstd_rand random(std::random_device{}());
    return static_cast<int64_t>(random());
  });
}
