"""The peak memory of Kafka to discard, with each JVM on the smallest heap that does not slow it."""

from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, Run, open_engine
from peers.events import Events, filled
from peers.launch import JVM_PEERS
from peers.work import Contender, Ratio, Work

PEAK, HEAP = "peak MiB", "heap MiB"
HEAPS_MIB = (48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096)
MOST_GC_SHARE = 0.1  # The collector stops the job, so this is about the most that a larger heap could gain.
LEAN = {"fetch_bytes": 1 << 20, "poll_records": 500, "network_memory": "8 mb"}


def _run(events: Events, name: str, heap_mib: int) -> Run:
    with open_engine(name, events.scratch, heap_mib) as engine:
        return events.run(engine, events.job().into("to_discard", **LEAN))


def _smallest_heap(events: Events, name: str) -> int:
    for heap_mib in HEAPS_MIB[:-1]:
        try:
            run = _run(events, name, heap_mib)
        except SystemExit:  # Too small. Any other cause shows again on the largest.
            continue
        if run.gc_seconds <= MOST_GC_SHARE * run.wall_seconds:
            return heap_mib
    return HEAPS_MIB[-1]


def _peak(events: Events, name: str) -> Contender:
    with open_engine(name, events.scratch) as engine:
        events.run_to_topic(engine, events.job())
    heap_mib = _smallest_heap(events, name) if name in JVM_PEERS else 0
    yield {}
    while True:
        yield {PEAK: _run(events, name, heap_mib).peak_mib} | ({HEAP: heap_mib} if heap_mib else {})


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        yield {name: _peak(events, name) for name in (OURS, *JVM_PEERS)}


WORK = Work("Memory of Kafka to discard", 1_000_000, _contenders, (Ratio(PEAK, JVM_PEERS, 10),))
