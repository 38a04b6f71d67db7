"""Runs a program, and measures its time, memory or instructions."""

import dataclasses
import os
import re
import resource
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]


@dataclasses.dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    log: str


def peak_mib(pid: int) -> float:
    """The most that the process has had resident, or 0 once it has ended.

    Not ru_maxrss, which starts at the size of the parent.
    """
    match = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) / 1024 if match else 0


def cpu_seconds(pid: int) -> float:
    """What all threads of a living process have used so far, in user and system mode."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Command, folder: Path) -> Usage:
    """Runs the command to its end, which must be a success. No other child process may end meanwhile."""
    with tempfile.TemporaryFile("w+") as log:
        cpu_before, start, peak = children_cpu_seconds(), time.perf_counter(), 0.0
        process = subprocess.Popen(command, cwd=folder, stderr=log)
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], 0.1)[0]:
            peak = max(peak, peak_mib(process.pid))
        wall = time.perf_counter() - start
        os.close(ended)
        status = process.wait()
        log.seek(0)
        if status != 0:
            raise SystemExit(f"{command[0]} failed with status {status}:\n{log.read()}")
        return Usage(wall, children_cpu_seconds() - cpu_before, peak, log.read())


def count_instructions(command: Command, folder: Path) -> tuple[int, str]:
    """Runs the command under Valgrind. Returns the instructions of all its threads, and its log."""
    counts = folder / "cachegrind.out"
    valgrind = ["valgrind", "--quiet", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
    log = measure([*valgrind, *command], folder).log
    return int(counts.read_text().rpartition("summary:")[2]), log
