"""The time from the start of a process to its first row in a topic."""

import time
from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, open_engine
from peers.events import Events, filled
from peers.launch import JVM_PEERS
from peers.topics import messages, stamped_topic, values
from peers.work import Contender, Ratio, Work

FIRST_ROW = "ms to the first row"


def _first_row(events: Events, name: str) -> Contender:
    while True:
        with stamped_topic() as output:
            start_ms = time.time() * 1000
            with open_engine(name, events.scratch, stays_warm=False) as engine:
                events.run(engine, events.job().into("to_kafka", output=output, linger=1))
            events.check(values(output))
            first_ms = min(message.timestamp()[1] for message in messages(output))
        yield {FIRST_ROW: first_ms - start_ms}


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        yield {name: _first_row(events, name) for name in (OURS, *JVM_PEERS)}


WORK = Work("Start to first row", 1000, _contenders, (Ratio(FIRST_ROW, JVM_PEERS, 50),))
