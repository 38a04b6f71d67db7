#pragma once

// A thread that is stuck in a call to a server cannot be ended, except together with its program. To retry, the process
// therefore replaces itself with a new copy: it keeps its id and its standard streams, and loses all else.

#include <cstdint>
#include <string>
#include <string_view>

namespace etl {

/// Executes the same command line again. Returns, having logged why, only if that cannot be done.
/// `counts` are what Monitor::Save gives, and `lease_term` what checkpoint::LeaseTerm does.
void RestartProcess(int retry, std::string_view counts, int64_t lease_term);

/// The `retry` for which this process was restarted, or else 0.
int RetryOfThisProcess();

/// Likewise its `counts`. Empty if there are none, or if they were too many to pass on.
std::string CountsOfEarlierProcess();

/// Likewise its `lease_term`, or else 0.
int64_t LeaseTermOfEarlierProcess();

}  // namespace etl
