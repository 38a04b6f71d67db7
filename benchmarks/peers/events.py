"""The change events of records.h as the input of a work, and the check of what comes out."""

import contextlib
import functools
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness import BUILD, expect
from peers.engines import Engine, Run, Runner
from peers.jobs import Job
from peers.topics import stamped_topic, values
from run import Benchmark
from servers import COLUMNS

NAMES = COLUMNS.split(", ")


def row_checksum(row: Iterable[str]) -> int:
    """The one of fill_topic. That of many rows is the sum of theirs."""
    return int.from_bytes(hashlib.sha256("|".join(row).encode()).digest()[:4])


class Events(Benchmark):
    """Its topic is filled while `filled_topic` lasts."""

    def job(self, source: str = "from_kafka", query: str = "plain") -> Job:
        return Job((source, query), {"topic": self.name})

    @functools.cached_property
    def file(self) -> Path:
        path = self.scratch / "events.json"
        with path.open("wb") as file:
            file.writelines(value + b"\n" for value in values(self.name))
        os.sync()
        return path

    def run(self, engine: Runner, job: Job) -> Run:
        run = engine.run(job)
        expect("the count of records read", run.records, self.records)
        return run

    def check(self, lines: Iterable[bytes], checksum: int | None = None) -> None:
        with subprocess.Popen([BUILD / "benchmarks/check_rows"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tool:
            assert tool.stdin
            with contextlib.suppress(BrokenPipeError):  # It has said what is wrong.
                tool.stdin.writelines(line.rstrip(b"\n") + b"\n" for line in lines)
            found = tuple(map(int, tool.communicate()[0].split()))
        expect("(count, checksum)", found, (self.records, checksum or self.checksum))

    def run_to_topic(self, engine: Runner, job: Job, checksum: int | None = None, **variables: object) -> Run:
        with stamped_topic() as output:
            run = self.run(engine, job.into("to_kafka", output=output, **variables))
            self.check(values(output), checksum)
        os.sync()
        return run

    def run_to_files(self, engine: Engine, lanes: int) -> Run:
        output = self.scratch / "output"
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        run = self.run(engine, self.job("from_file").into("to_file", input=self.file, output=output, lanes=lanes))
        self.check(_lines(output))
        return run


def _lines(folder: Path) -> Iterator[bytes]:
    for path in folder.glob("*.json"):
        with path.open("rb") as file:
            yield from file


@contextlib.contextmanager
def filled(records: int, scratch: Path) -> Iterator[Events]:
    events = Events(records, 1, scratch)
    with events.filled_topic():
        yield events
