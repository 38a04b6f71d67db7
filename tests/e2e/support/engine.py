"""Runs the engine's binary as a user would."""

import contextlib
import dataclasses
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from .waiting import DEFAULT_TIMEOUT, wait_until

ROOT = Path(__file__).resolve().parents[3]

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")
_CRASHES = {-signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGSEGV, -signal.SIGTRAP}


@dataclasses.dataclass(frozen=True)
class Result:
    status: int  # Minus the signal's number, if a signal ended the process.
    stdout: str
    stderr: str


class Process:
    """One run of the engine. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, folder, env, log_stem):
        self._stdout = log_stem.with_suffix(".stdout")
        self._stderr = log_stem.with_suffix(".stderr")
        self._peak_rss = 0
        self.collected = False  # The test has waited for the end, so the end is no surprise.
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        if self._child.poll() is not None:
            return False
        self._sample_peak_rss()
        return True

    @property
    def stdout(self):
        return self._stdout.read_bytes().decode(errors="backslashreplace")

    @property
    def stderr(self):
        return self._stderr.read_bytes().decode(errors="backslashreplace")

    @property
    def peak_rss(self):
        """The most resident memory so far, in bytes. Once the process has ended: as of the last poll before that."""
        _ = self.running
        assert self._peak_rss, "the engine ended before its memory could be read"
        return self._peak_rss

    def wait_until(self, condition, what, timeout=DEFAULT_TIMEOUT):
        __tracebackhide__ = True
        return wait_until(condition, what, timeout, watch=[self])

    def wait_for_log(self, text, timeout=DEFAULT_TIMEOUT, *, count=1):
        """Waits until standard error has the text, `count` times."""
        __tracebackhide__ = True
        self.wait_until(lambda: self.stderr.count(text) >= count, f"{text!r} in the log", timeout)

    def wait(self, status=0, timeout=DEFAULT_TIMEOUT):
        """Waits for the end, and asserts the exit status unless that is None."""
        __tracebackhide__ = True
        self.wait_until(lambda: self._child.poll() is not None, "the engine to end", timeout)
        self.collected = True
        result = Result(self._child.returncode, self.stdout, self.stderr)
        if result.status in _CRASHES or _SANITIZER_REPORT.search(result.stderr):
            raise AssertionError(f"the engine crashed, or a sanitizer reported\n{self.describe()}")
        if status is not None and result.status != status:
            raise AssertionError(f"expected exit status {status}\n{self.describe()}")
        return result

    def send_signal(self, number):
        if self.running:
            self._child.send_signal(number)

    def terminate(self, status=0, timeout=DEFAULT_TIMEOUT):
        """Sends SIGTERM, then does as `wait`."""
        __tracebackhide__ = True
        self.send_signal(signal.SIGTERM)
        return self.wait(status, timeout)

    def kill(self):
        """Sends SIGKILL and waits for the end."""
        __tracebackhide__ = True
        self.send_signal(signal.SIGKILL)
        return self.wait(status=None)

    def describe(self):
        state = "still running" if self.running else f"exit status {self._child.returncode}"
        command = shlex.join(self._child.args)
        return f"$ {command}\n({state})\n--- stdout\n{self.stdout[-2000:]}\n--- stderr\n{self.stderr[-12000:]}"

    def _sample_peak_rss(self):
        # Not wait4's ru_maxrss, which starts at the size of the parent: this Python process.
        with contextlib.suppress(OSError):
            if match := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text()):
                self._peak_rss = int(match[1]) * 1024


class Engine:
    """Starts the engine in one working folder, so a second run finds the checkpoints of the first."""

    def __init__(self, binary, folder, log_folder):
        self.binary = binary
        self.folder = folder
        self._log_folder = log_folder
        self._processes = []

    def start(self, job, *args, env=None, file="job.conf"):
        """Starts `etl-engine --config JOB ARGS...`.

        `job` is a job's text, which is saved as `file`; or the Path of a job file; or None, for no --config.
        `env` adds to the environment, and a value of None in it removes a variable.
        """
        if isinstance(job, str):
            path = self.folder / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(job.encode())
            job = file
        command = [self.binary, *([] if job is None else ["--config", job]), *args]
        variables = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
        log_stem = self._log_folder / f"run{len(self._processes) + 1}"
        process = Process([str(word) for word in command], self.folder, variables, log_stem)
        self._processes.append(process)
        return process

    def run(self, job, *args, status=0, timeout=DEFAULT_TIMEOUT, **start_options):
        """Does as `start`, waits for the end, and asserts the exit status unless that is None."""
        __tracebackhide__ = True
        return self.start(job, *args, **start_options).wait(status, timeout)

    def wait_until(self, condition, what, timeout=DEFAULT_TIMEOUT):
        """`wait_until`, watching every process whose end the test has not waited for."""
        __tracebackhide__ = True
        return wait_until(condition, what, timeout, watch=self._uncollected())

    def close(self):
        """Kills what still runs, and fails if any of it crashed unnoticed."""
        with contextlib.ExitStack() as stack:
            for process in self._uncollected():
                stack.callback(process.kill)

    def _uncollected(self):
        return [process for process in self._processes if not process.collected]
