"""The peak memory of Kafka to discard, with each JVM on the smallest heap that does not slow it."""

import bisect
import sys
from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, Run, open_engine
from peers.events import Events, filled
from peers.launch import JVM_PEERS
from peers.work import Contender, Ratio, Work

PEAK, HEAP = "peak MiB", "heap MiB"
HEAPS_MIB = (48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096)
MORE_GC_SHARE = 0.1  # Of the time, than on the largest heap. It is steadier than the rate, which it stands for.
LEAN = {"fetch_bytes": 1 << 20, "poll_records": 500, "network_memory": "8 mb"}


def _run(events: Events, name: str, heap_mib: int) -> Run:
    with open_engine(name, events.scratch, heap_mib, stays_warm=False) as engine:
        return events.run(engine, events.job().into("to_discard", **LEAN))


def _gc_share(events: Events, name: str, heap_mib: int) -> float:
    run = _run(events, name, heap_mib)
    share = run.gc_seconds / run.wall_seconds
    print(f"  {name} on {heap_mib} MiB: {share:.0%} in the collector, {run.peak_mib:.0f} {PEAK}", file=sys.stderr)
    return share


def _smallest_heap(events: Events, name: str) -> int:
    most = _gc_share(events, name, HEAPS_MIB[-1]) + MORE_GC_SHARE

    def suffices(heap_mib: int) -> bool:
        try:
            return _gc_share(events, name, heap_mib) <= most
        except SystemExit:  # Only the heap differs from the run that passed.
            print(f"  {name} on {heap_mib} MiB: fails", file=sys.stderr)
            return False

    return HEAPS_MIB[bisect.bisect_left(HEAPS_MIB, True, hi=len(HEAPS_MIB) - 1, key=suffices)]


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
