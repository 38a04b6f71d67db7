"""Kafka to discard, with all 15 fields decoded: plainly on every engine, and in two more forms on ours."""

import json
from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, open_engine
from peers.events import Events, filled, row_checksum
from peers.jobs import Job
from peers.launch import JVM_PEERS
from peers.topics import values
from peers.work import PER_CPU_SECOND, Contender, Ratio, Work, rates

UDF, SPLIT = f"{OURS}, UDF", f"{OURS}, Replace and Split"


def _discard(events: Events, name: str, job: Job, checksum: int | None = None) -> Contender:
    with open_engine(name, events.scratch) as engine:
        events.run_to_topic(engine, job, checksum)
        while True:
            yield rates(events.run(engine, job.into("to_discard")))


def _split_row(message: bytes) -> list[str]:
    """What ours/split.conf makes of the row's text."""
    fields = json.loads(message)["message"]["data"].values()
    row = ", ".join("null" if value is None else str(value) for value in fields).split(",", len(fields) - 1)
    row[2] = row[2].strip(" ")
    return row


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        split_checksum = sum(row_checksum(_split_row(message)) for message in values(events.name))
        yield {
            OURS: _discard(events, OURS, events.job()),
            UDF: _discard(events, OURS, events.job("from_kafka_as_map", "udf")),
            SPLIT: _discard(events, OURS, events.job(query="split"), split_checksum),
            **{name: _discard(events, name, events.job()) for name in JVM_PEERS},
        }


WORK = Work(
    "Kafka to discard",
    3_000_000,
    _contenders,
    (
        Ratio(PER_CPU_SECOND, JVM_PEERS, 7),
        Ratio(PER_CPU_SECOND, (OURS,), 0.75, UDF),
        Ratio(PER_CPU_SECOND, (OURS,), 0.4, SPLIT),
    ),
)
