"""Kafka to Kafka in transactions."""

from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, open_engine
from peers.events import Events, filled
from peers.jobs import EXACTLY_ONCE
from peers.work import PER_CPU_SECOND, Contender, Ratio, Work, rates


def _copy(events: Events, name: str) -> Contender:
    with open_engine(name, events.scratch) as engine:
        while True:
            yield rates(events.run_to_topic(engine, events.job(), None, **EXACTLY_ONCE))


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        yield {name: _copy(events, name) for name in (OURS, "flink")}


WORK = Work("Kafka to Kafka, exactly once", 2_000_000, _contenders, (Ratio(PER_CPU_SECOND, ("flink",), 4),))
