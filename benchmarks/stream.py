"""Runs a streaming job to a given row, and watches its metrics meanwhile."""

import contextlib
import dataclasses
import http.client
import itertools
import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness import expect, free_port
from measure import Command, peak_mib

POLL_SECONDS = 0.02
PATIENCE_SECONDS = 120  # A job that reads no row for so long is stuck.


@dataclasses.dataclass(frozen=True)
class Sample:
    time: float
    metrics: str

    def values(self, name: str, label: str = "") -> list[float]:
        return [float(value) for value in re.findall(rf"^{name}(?:\{{.*{label}.*\}})? (\S+)$", self.metrics, re.M)]

    @property
    def read(self) -> float:
        return sum(self.values("etl_step_rows_out_total", 'kind="source"'))


@dataclasses.dataclass(frozen=True)
class Stream:
    samples: list[Sample]  # From the last before any row was read, to the first after all were.
    seconds: float  # From the first of these to the exit.
    peak_mib: float
    log: str

    def highest(self, name: str) -> float:
        return max(sum(sample.values(name)) for sample in self.samples)

    def longest_pause(self, name: str, label: str) -> float:
        """The longest time for which a counter may have stood still."""
        counts = [(sample.time, sample.values(name, label)) for sample in self.samples]
        expect(f"whether {label} has {name}", bool(counts[-1][1]), True)
        moves = [now for (_, before), (now, count) in itertools.pairwise(counts) if count != before]
        return max(later - earlier for earlier, later in itertools.pairwise([counts[0][0], *moves, counts[-1][0]]))


def _scrape(port: int) -> Sample:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    with contextlib.closing(connection), contextlib.suppress(OSError):  # The job is starting.
        connection.request("GET", "/metrics")
        metrics = connection.getresponse().read().decode()
        return Sample(time.perf_counter(), metrics)
    return Sample(time.perf_counter(), "")


def run_stream(command: Command, folder: Path, rows: int) -> Stream:
    """Runs a streaming job until it has read so many rows, and stops it in good order."""
    port = free_port()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([*command, "--http", str(port)], cwd=folder, stderr=log) as engine,
    ):
        try:
            samples, peak, moved = [_scrape(port)], 0.0, time.perf_counter()
            while engine.poll() is None and samples[-1].read < rows:
                peak = max(peak, peak_mib(engine.pid))
                time.sleep(POLL_SECONDS)
                sample = _scrape(port)
                moved = sample.time if sample.read > samples[-1].read else moved
                expect("whether the job goes on", sample.time - moved < PATIENCE_SECONDS, True)
                if not sample.read:
                    samples.clear()
                samples.append(sample)
            engine.terminate()
            while engine.poll() is None:
                peak = max(peak, peak_mib(engine.pid))
                time.sleep(POLL_SECONDS / 4)
            seconds = time.perf_counter() - samples[0].time
        finally:
            engine.kill()
        log.seek(0)
        if engine.returncode != 0:
            raise SystemExit(f"the job failed with status {engine.returncode}:\n{log.read()}")
        return Stream(samples, seconds, peak, log.read())
