#include "cli/stop_signals.h"

#include <pthread.h>

#include <cstdlib>

#include "cli/exit_status.h"
#include "engine/log.h"

namespace etl {

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  for (const int signal : {SIGTERM, SIGINT, kEndWatch}) sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  watcher_ = std::thread([this] { Watch(); });
}

StopSignals::~StopSignals() {
  ending_ = true;
  pthread_kill(watcher_.native_handle(), kEndWatch);
  watcher_.join();
}

void StopSignals::Watch() {
  int signal = 0;
  while (sigwait(&signals_, &signal) == 0 && !ending_) {
    if (signal == kEndWatch) continue;
    if (stop_.stop_requested()) {
      Log(LogLevel::kError, "stopped at once by a second signal; the next run resumes from the last checkpoint");
      std::_Exit(kRunFailed);
    }
    LogInfo("stopping once the rows read so far are stored; a second signal stops at once");
    stop_.request_stop();
  }
}

}  // namespace etl
