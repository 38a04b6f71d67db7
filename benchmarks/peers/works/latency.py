"""Kafka to Kafka, at least once, at a fixed rate: the time from a record's append to that of its row."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Producer

from harness import PARTITIONS, expect
from peers.engines import OURS, Engine, open_engine
from peers.events import Events, filled
from peers.jobs import ENDLESS
from peers.topics import await_records, client_settings, messages, stamped_topic, values
from peers.work import Contender, Figures, Limit, Work

P50, P99 = "p50 ms", "p99 ms"
RATE = 20_000
SETTLING_SHARE = 0.5  # The first records meet a job that is still connecting and compiling, and do not count.


def _offer(records: list[bytes], topic: str) -> None:
    """Keeps to the clock, however the job fares."""
    producer = Producer({**client_settings(), "enable.idempotence": True, "linger.ms": 5})
    producer.list_topics(topic)
    start = time.perf_counter()
    for number, record in enumerate(records):
        if number % (RATE // 1000) == 0:
            time.sleep(max(0, start + number / RATE - time.perf_counter()))
            producer.poll(0)
        producer.produce(topic, record, partition=number % PARTITIONS)
    producer.flush()
    expect("whether the rate was offered", time.perf_counter() - start < len(records) / RATE * 1.02 + 0.2, True)


def _percentiles(source: str, output: str) -> Figures:
    arrivals = {json.loads(row.value() or b"")["lsh"]: row.timestamp()[1] for row in messages(output)}
    trips = sorted(
        (record.timestamp()[1], arrivals[json.loads(record.value() or b"")["message"]["data"]["LSH"]])
        for record in messages(source)
    )
    settled = trips[int(len(trips) * SETTLING_SHARE) :]
    cuts = statistics.quantiles([arrived - sent for sent, arrived in settled], n=100)
    return {P50: cuts[49], P99: cuts[98]}


def _run(events: Events, engine: Engine, records: list[bytes], lanes: int) -> Figures:
    with stamped_topic() as source, stamped_topic() as output:
        with engine.running(
            events.job().into("to_kafka", topic=source, output=output, linger=1, lanes=lanes, **ENDLESS)
        ):
            _offer(records, source)
            await_records(output, len(records))
        events.check(values(output))
        return _percentiles(source, output)


def _latency(events: Events, name: str, records: list[bytes]) -> Contender:
    lanes = PARTITIONS if name == "spark" else 2  # Its real-time mode needs a slot for each partition.
    with open_engine(name, events.scratch) as engine:
        events.run_to_topic(engine, events.job(), lanes=lanes)  # At full speed, which warms a JVM sooner.
        while True:
            yield _run(events, engine, records, lanes)


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        offered = list(values(events.name))
        yield {name: _latency(events, name, offered) for name in (OURS, "flink", "spark")}


WORK = Work(
    f"Kafka to Kafka at {RATE:,} records a second",
    20 * RATE,
    _contenders,
    (Limit(P99, 20),),
    {"seatunnel": "its streaming Kafka source stops at the offsets that it saw at its start"},
)
