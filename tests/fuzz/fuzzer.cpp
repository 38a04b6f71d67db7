// The entry points of libFuzzer. The environment's ETL_FUZZ_TARGET names the target.

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// Clang 19 mangles this name otherwise than the GCC that built Debian's fmt, so the library cannot supply it.
template void fmt::detail::vformat_to<char>(fmt::detail::buffer<char>&, fmt::string_view, fmt::format_args,
                                            fmt::detail::locale_ref);

namespace {

etl::fuzz::Target ChosenTarget() {
  const etl::fuzz::Targets targets = etl::fuzz::AllTargets();
  const char* name = std::getenv("ETL_FUZZ_TARGET");
  if (name != nullptr && targets.contains(name)) return targets.at(name);
  fmt::print(stderr, "set ETL_FUZZ_TARGET to the name of a folder in tests/fuzz/inputs\n");
  std::_Exit(2);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const etl::fuzz::Target target = ChosenTarget();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
