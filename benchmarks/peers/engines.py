"""Runs jobs, on our engine in a process for each, and on a peer in one process that stays warm.

A peer's driver reads commands from its standard input, and prints `answer NUMBER` when it has carried one out:

    start SCRIPT   begins a job, and answers when planning, code generation and deployment are over
    await          waits for its end
    cancel         ends it
    count          answers with the records that it read; the others answer with the milliseconds of all GC pauses
"""

import contextlib
import dataclasses
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from harness import BUILD
from measure import Command, Usage, children_cpu_seconds, cpu_seconds, measure, peak_mib
from peers.jobs import Job
from peers.launch import PEERS, driver_command
from stream import run_stream

OURS = "etl-engine"
PATIENCE_SECONDS = 600


@dataclasses.dataclass(frozen=True)
class Run:
    records: int
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float  # Of the process, since it began.
    gc_seconds: float = 0


class Runner(Protocol):
    def run(self, job: Job) -> Run:
        """Runs a job to its end."""


class Engine(Runner, Protocol):
    def running(self, job: Job) -> contextlib.AbstractContextManager[int]:
        """Runs an endless job meanwhile, and gives the id of its process."""


class Ours:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def _command(self, job: Job) -> Command:
        return [BUILD / "etl-engine", "--config", job.write("ours", ".conf", self._scratch)]

    def _stream(self, job: Job, records: int) -> Usage:
        start, cpu_before = time.perf_counter(), children_cpu_seconds()
        stream = run_stream(self._command(job), self._scratch, records)
        return Usage(time.perf_counter() - start, children_cpu_seconds() - cpu_before, stream.peak_mib, stream.log)

    def run(self, job: Job) -> Run:
        usage = self._stream(job, job.until) if job.until else measure(self._command(job), self._scratch)
        records = int(re.findall(r"(\d+) rows read", usage.log)[-1])
        return Run(records, usage.wall_seconds, usage.cpu_seconds, usage.peak_mib)

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[int]:
        log = self._scratch / "etl-engine.log"
        with log.open("w") as errors, subprocess.Popen(self._command(job), cwd=self._scratch, stderr=errors) as engine:
            try:
                yield engine.pid
            finally:
                engine.terminate()
        if engine.returncode != 0:
            raise SystemExit(f"the job failed with status {engine.returncode}:\n{log.read_text()}")


class Driven:
    def __init__(self, name: str, process: subprocess.Popen[str], scratch: Path, log: Path) -> None:
        self._name, self._process, self._scratch, self._log = name, process, scratch, log

    def _ask(self, command: str) -> int:
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(PATIENCE_SECONDS, self._process.kill)
        watchdog.start()
        try:
            with contextlib.suppress(BrokenPipeError):  # The log says why.
                os.write(self._process.stdin.fileno(), f"{command}\n".encode())
            printed = []
            for line in self._process.stdout:
                if line.startswith("answer "):
                    return int(line.split()[1])
                printed.append(line)
        finally:
            watchdog.cancel()
        log = (self._log.read_text() + "".join(printed)).splitlines()
        causes = "\n".join([line for line in log if not line.startswith("\t")][-20:])
        raise SystemExit(f"it ended with status {self._process.wait()} at `{command.split()[0]}`\n{causes}")

    def _start(self, job: Job) -> int:
        return self._ask(f"start {job.write(self._name, PEERS[self._name].suffix, self._scratch)}")

    def run(self, job: Job) -> Run:
        pid = self._process.pid
        gc_before = self._start(job)
        start, cpu_before = time.perf_counter(), cpu_seconds(pid)
        gc = self._ask("await") - gc_before
        wall, cpu = time.perf_counter() - start, cpu_seconds(pid) - cpu_before
        return Run(self._ask("count"), wall, cpu, peak_mib(pid), gc / 1000)

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[int]:
        self._start(job)
        yield self._process.pid
        self._ask("cancel")


@contextlib.contextmanager
def open_engine(name: str, scratch: Path, heap_mib: int | None = None, stays_warm: bool = True) -> Iterator[Engine]:
    if name == OURS:
        yield Ours(scratch)
        return
    command, log, pipe = driver_command(name, scratch, heap_mib, stays_warm), scratch / f"{name}.log", subprocess.PIPE
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=scratch, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process,
    ):
        try:
            yield Driven(name, process, scratch, log)
        finally:
            process.kill()
