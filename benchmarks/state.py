"""Measures queries with state. docs/benchmarks.md gives the method."""

import datetime
import itertools
import json
import statistics
from collections.abc import Iterator

from confluent_kafka import Producer

from harness import MEMORY_LIMIT_MIB, PARTITIONS, Harness, expect, spread
from stream import Stream, run_stream

FULL_KEYS, FULL_BUDGET = 50_000_000, 1 << 30
REVISITED = 50  # As in many_keys.conf, and so is the prime.
SCATTER = 2654435761

VISITORS, VISITS = 100_000, 10  # In each window.


class StateBenchmark(Harness):
    def many_keys(self, keys: int) -> None:
        """Fewer keys get a budget that is as much smaller, so that they spill too."""
        keys -= keys % (2 * REVISITED)
        rows, budget = keys + keys // REVISITED, FULL_BUDGET * keys // FULL_KEYS
        sizes = {
            "keys": keys,
            "rows_per_lane": rows // 2,
            "budget": budget,
            "interval": max(5000 * keys // FULL_KEYS, 50),
        }
        command = self.engine("many_keys.conf", **{name: str(size) for name, size in sizes.items()})
        run = run_stream(command, self.scratch, rows)

        twice = sum(number * SCATTER % keys for number in range(0, keys, REVISITED))
        wanted = {1: (keys - keys // REVISITED, keys * (keys - 1) // 2 - twice), 2: (keys // REVISITED, twice)}
        expect("by count, (keys, their sum)", self._totals(), wanted)

        what, limit = f"{keys:,} keys", budget / 2**20 + MEMORY_LIMIT_MIB
        pause = run.longest_pause("etl_step_rows_in_total", "Sql:counts.*aggregate")
        self.report(f"{what}, rows/s", spread([rows / run.seconds]))
        self.report(f"{what}, peak memory", f"{run.peak_mib:.0f} MiB", f"under {limit:.0f}", run.peak_mib < limit)
        held = run.highest("etl_step_state_memory_bytes")
        self.report(f"{what}, state in memory", f"{held / 2**20:.0f} MiB", f"{budget / 2**20:.0f}", held <= budget)
        self.report(f"{what}, state on disk", f"{run.highest('etl_step_state_disk_bytes') / 2**20:.0f} MiB")
        self.report(f"{what}, checkpoints", f"{run.highest('etl_checkpoints_total'):.0f}")
        self.report(f"{what}, longest checkpoint, s", f"{run.highest('etl_checkpoint_last_duration_seconds'):.2f}")
        self.report(f"{what}, longest pause of the stream, s", f"{pause:.2f}", "under 1", pause < 1)

    def _totals(self) -> dict[int, tuple[int, int]]:
        totals = {}
        for file in sorted((self.scratch / "totals").glob("part-*")):
            for change in map(json.loads, file.read_text().splitlines()):
                if row := change["after"]:
                    totals[row["n"]] = (row["how_many"], row["total"])
                else:
                    totals.pop(change["before"]["n"])
        return totals

    def tumbling(self) -> None:
        visitors = min(VISITORS, self.records // VISITS)
        windows = self.records // (visitors * VISITS)
        rows = windows * visitors * VISITS + PARTITIONS
        written = {"stateless": rows, "tumbling": windows * visitors}
        runs: dict[str, list[Stream]] = {job: [] for job in written}
        with self.new_topic():
            self._produce(_visits(visitors, windows))
            for number in range(self.rounds):
                for job in sorted(written, reverse=number % 2 == 1):  # Neither always goes first.
                    run = run_stream(self.engine(f"{job}.conf", visits=str(VISITS)), self.scratch, rows)
                    summary = f"{rows} rows read, {written[job]} written"
                    expect("the summary", summary if summary in run.log else run.log, summary)
                    runs[job].append(run)
        for job, streams in runs.items():
            self.report(f"{visitors:,} keys, {job}, rows/s", spread([rows / run.seconds for run in streams]))
        shares = [100 * base.seconds / run.seconds for base, run in zip(*runs.values(), strict=True)]
        self.report("tumbling, % of the stateless rate", spread(shares), "70", statistics.median(shares) >= 70)
        self.report("tumbling, peak memory", f"{max(run.peak_mib for run in runs['tumbling']):.0f} MiB")

    def _produce(self, messages: Iterator[str]) -> None:
        producer = Producer({"bootstrap.servers": self.brokers, "enable.idempotence": True, "linger.ms": 20})
        for number, message in enumerate(messages):
            producer.produce(self.name, message, partition=number % PARTITIONS)
            if number % 50_000 == 0:  # Its queue holds twice as many.
                producer.flush()
        producer.flush()


def _visits(visitors: int, windows: int) -> Iterator[str]:
    """Each visitor comes equally often in each minute. A last record in each partition closes the last window."""
    start, in_window = datetime.datetime(2031, 1, 1), visitors * VISITS
    for number in itertools.chain(range(windows * in_window), [(windows + 1) * in_window] * PARTITIONS):
        moment = (start + datetime.timedelta(minutes=number / in_window)).isoformat(timespec="milliseconds")
        visitor = number * SCATTER % visitors
        yield f'{{"visitor":"visitor-{visitor:06}","ts":"{moment}","page":"/items/{number % 977}","status":200}}'
