#pragma once

// A thread that is stuck in a call to a server cannot be ended, except together with its program. To retry, the process
// therefore replaces itself with a new copy: it keeps its id and its standard streams, and loses all else.

namespace etl {

/// Executes the same command line again. Returns, having logged why, only if that cannot be done.
void RestartProcess(int retry);

/// The `retry` for which this process was restarted, or else 0.
int RetryOfThisProcess();

}  // namespace etl
