"""The ways in which our job leaves its machine: several processes, a checkpoint in a store, and Flink."""

import contextlib
import os
import re
import shlex
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from harness import BUILD, PARTITIONS, expect
from measure import Command, children_cpu_seconds
from peers.engines import PATIENCE_SECONDS, Run
from peers.jobs import Job
from peers.topics import client_settings

SHARED_RECORDS = 1_000_000  # A shorter input may be over before a second process has joined.


class Fleet:
    """Runs a streaming job in so many processes, until its consumer group has committed `Job.until` records."""

    def __init__(self, scratch: Path, processes: int) -> None:
        self._scratch, self._processes = scratch, processes

    def run(self, job: Job) -> Run:
        assert job.until
        script = job.write("ours", ".conf", self._scratch)
        logs = [script.with_suffix(f".{number}.log") for number in range(self._processes)]
        start, cpu_before = time.perf_counter(), children_cpu_seconds()
        with contextlib.ExitStack() as stack:
            engines = [stack.enter_context(_process(script, log)) for log in logs]
            records = _await_commits(script.stem, str(job.variables["topic"]), job.until, engines)
        for engine, log in zip(engines, logs, strict=True):
            if engine.returncode != 0:
                raise SystemExit(f"the job failed with status {engine.returncode}:\n{log.read_text()}")
        if records >= SHARED_RECORDS:
            read = [sum(map(int, re.findall(r"(\d+) rows read.* rows/s", log.read_text()))) for log in logs]
            expect(f"whether {read} is a fair share for each process", min(read) >= records / len(read) / 2, True)
        return Run(records, time.perf_counter() - start, children_cpu_seconds() - cpu_before, peak_mib=0)


@contextlib.contextmanager
def _process(script: Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    command: Command = [BUILD / "etl-engine", "--config", script]
    with log.open("w") as errors, subprocess.Popen(command, cwd=script.parent, stderr=errors) as engine:
        try:
            yield engine
        finally:
            engine.terminate()


def _await_commits(group: str, topic: str, records: int, engines: list[subprocess.Popen[bytes]]) -> int:
    """Returns fewer if a process ends first, or the patience does."""
    partitions = [TopicPartition(topic, number) for number in range(PARTITIONS)]
    deadline, committed = time.monotonic() + PATIENCE_SECONDS, 0
    with contextlib.closing(Consumer({**client_settings(), "group.id": group})) as observer:
        while committed < records and time.monotonic() < deadline and all(one.poll() is None for one in engines):
            time.sleep(0.2)
            committed = sum(max(found.offset, 0) for found in observer.committed(partitions, PATIENCE_SECONDS))
    return committed


class Translated(Job):
    """Our job as the SQL that `--engine flink` submits, but that it ends with its topic."""

    def write(self, _engine_folder: str, suffix: str, scratch: Path) -> Path:
        ours = super().write("ours", ".conf", scratch)
        explain: Command = [BUILD / "etl-engine", "explain", "--config", ours, "--format", "flink-sql"]
        start = "'scan.startup.mode'"
        sql = subprocess.check_output(explain, text=True)
        expect("the count of sources", sql.count(start), 1)
        script = ours.with_suffix(suffix)
        script.write_text(
            f"SET 'execution.checkpointing.dir' = '{ours.parent.as_uri()}';\n"
            + sql.replace(start, f"'scan.bounded.mode' = 'latest-offset', {start}")
        )
        return script


@contextlib.contextmanager
def stores() -> Iterator[dict[str, str]]:
    """Starts S3 and HDFS. Gives their variables, and as `bucket` a new place in each."""
    services = [os.fspath(BUILD.parent / "dev"), "services"]
    subprocess.check_call([*services, "up", "seaweedfs", "hadoop"])
    exports = subprocess.check_output([*services, "env"], text=True).splitlines()
    found = dict(shlex.split(line)[1].split("=", 1) for line in exports)
    bucket = f"bench-{uuid.uuid4().hex[:8]}"

    def ask_s3(method: str) -> None:
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{found['S3_ACCESS_KEY']}:{found['S3_SECRET_KEY']}"]
        subprocess.check_output(["curl", "-fsS", "-X", method, *signed, f"{found['S3_ENDPOINT']}/{bucket}"])

    ask_s3("PUT")
    try:
        yield found | {"bucket": bucket}
    finally:
        ask_s3("DELETE")
        removal = f"webhdfs/v1/{bucket}?op=DELETE&recursive=true&user.name={found['HDFS_USER']}"
        urllib.request.urlopen(urllib.request.Request(f"http://{found['WEBHDFS_ADDRESS']}/{removal}", method="DELETE"))
