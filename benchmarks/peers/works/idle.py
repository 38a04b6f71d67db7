"""The CPU of a streaming job whose 1,000 partitions are silent."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Producer

from measure import cpu_seconds
from peers.engines import OURS, open_engine
from peers.events import Events, filled
from peers.jobs import ENDLESS
from peers.topics import await_records, client_settings, stamped_topic, values
from peers.work import Contender, Limit, Work

SHARE = "% of a core"
PARTITIONS = 1000
IDLE_SECONDS = 20  # Two checkpoint intervals.


def _idle(events: Events, topic: str) -> Contender:
    yield {}
    while True:
        with open_engine(OURS, events.scratch) as engine, stamped_topic() as output:
            with engine.running(events.job().into("to_kafka", topic=topic, output=output, **ENDLESS)) as pid:
                await_records(output, events.records)
                before = cpu_seconds(pid)
                time.sleep(IDLE_SECONDS)
                used = cpu_seconds(pid) - before
            events.check(values(output))
        yield {SHARE: 100 * used / IDLE_SECONDS}


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    """The job first copies some records from every partition, which shows that it reads them all."""
    with filled(records, scratch) as events, stamped_topic(PARTITIONS) as topic:
        producer = Producer({**client_settings(), "enable.idempotence": True, "queue.buffering.max.messages": 0})
        for partition, value in zip(itertools.cycle(range(PARTITIONS)), values(events.name)):
            producer.produce(topic, value, partition=partition)
        producer.flush()
        yield {OURS: _idle(events, topic)}


WORK = Work(f"Idle, with {PARTITIONS:,} partitions", PARTITIONS, _contenders, (Limit(SHARE, 1),))
