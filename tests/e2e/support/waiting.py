"""Waiting on conditions."""

import os
import time

# Generous, since it only bounds a failing test. Slow builds multiply every timeout by ETL_TIMEOUT_FACTOR.
DEFAULT_TIMEOUT = 60


def scaled(timeout):
    return timeout * float(os.environ.get("ETL_TIMEOUT_FACTOR", "1"))


def wait_until(condition, what, timeout=DEFAULT_TIMEOUT, *, watch=()):
    """Calls `condition` until it returns a true value, and returns that.

    Fails at the timeout, or as soon as one of the engine processes in `watch` has ended with the condition unmet.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + scaled(timeout)
    pause = 0.005
    while True:
        ended = [process for process in watch if not process.running]  # Before the condition, which it may yet meet.
        if value := condition():
            return value
        if ended:
            raise AssertionError(f"the engine ended while waiting for {what}\n{ended[0].describe()}")
        if time.monotonic() > deadline:
            raise AssertionError("\n".join([f"timed out waiting for {what}", *(p.describe() for p in watch)]))
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
