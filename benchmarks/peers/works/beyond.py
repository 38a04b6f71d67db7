"""What it costs to leave one machine: each way beside one process with a local checkpoint, on the same job."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from peers.engines import OURS, Run, Runner, open_engine
from peers.events import Events, filled
from peers.fleet import Fleet, Translated, stores
from peers.jobs import ENDLESS, EXACTLY_ONCE, Job
from peers.work import PER_CPU_SECOND, Contender, Ratio, Work

GROUP, S3, HDFS = (f"{OURS}, {way}" for way in ("group of two", "S3", "HDFS"))
FLINK_HEAP_MIB = 6144  # Its state stays in memory, as ours does.

# Yields checked runs of the job for ever.
Runs = Callable[[Events, Runner, Job], Iterator[Run]]


def _copies(events: Events, engine: Runner, job: Job) -> Iterator[Run]:
    while True:
        yield events.run_to_topic(engine, job, None, **EXACTLY_ONCE)


def _discards(events: Events, engine: Runner, job: Job) -> Iterator[Run]:
    yield events.run_to_topic(engine, job)  # The warm-up.
    while True:
        yield events.run(engine, job.into("to_discard"))


def _costs(runs: Iterator[Run]) -> Contender:
    """Ours waits for a checkpoint after the last record, so its rate by the clock says nothing."""
    return ({PER_CPU_SECOND: run.records / run.cpu_seconds} for run in runs)


def _on_flink(runs: Runs, events: Events, job: Job) -> Contender:
    with open_engine("flink", events.scratch, FLINK_HEAP_MIB) as flink:
        yield from _costs(runs(events, flink, Translated(job.parts, job.variables)))


def _contenders(query: str, runs: Runs, shared: bool, records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events, stores() as places:
        job = events.job(query=query)
        job = dataclasses.replace(job, variables=job.variables | ENDLESS | places, until=records)
        jobs = {OURS: job, S3: job.into("checkpoint_in_s3"), HDFS: job.into("checkpoint_in_hdfs")}
        contenders = {name: _costs(runs(events, Fleet(scratch, 1), job)) for name, job in jobs.items()}
        if shared:
            contenders[GROUP] = _costs(runs(events, Fleet(scratch, 2), job.into("shared", lanes=1)))
        yield contenders | {"flink": _on_flink(runs, events, job)}


def _targets(*ways: str) -> tuple[Ratio, *tuple[Ratio, ...]]:
    return Ratio(PER_CPU_SECOND, ("flink",), 4), *(Ratio(PER_CPU_SECOND, (OURS,), 0.75, way) for way in ways)


WITHOUT_STATE = Work(
    "Beyond one machine, exactly once",
    2_000_000,
    functools.partial(_contenders, "plain", _copies, True),
    _targets(GROUP, S3, HDFS),
)
WITH_STATE = Work(
    "Beyond one machine, DISTINCT",
    1_000_000,
    functools.partial(_contenders, "distinct", _discards, False),
    _targets(S3, HDFS),
)
