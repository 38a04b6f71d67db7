"""Runs one job under seeded faults, and counts what its targets lack or have too much of."""

import argparse
import collections
import contextlib
import random
import signal
import sys
import time
from pathlib import Path

import capture
from checker import check
from feeder import Feeder
from job import Job
from plan import KINDS, Fault, make_plan, shortfalls
from servers import Servers
from stateful import check_pairs, check_sums
from strikes import strike

# The faults that bring each patch in mistakes/ to light.
MISTAKES = {
    "commit-early": [Fault("crash", "writer-committed"), Fault("crash", "sinks-committed"), Fault("kill")] * 2,
    "unlocked-marker": [Fault("late-commit")] * 12,
}

_EARLY_CHECKS = (50, 200)  # After so many faults. Each reads all rows again, so they end while that is cheap.
_MOST_BEHIND = 30_000  # Records. Short runs commit few, and the rest must not be left to the calm after the last fault.
_PROGRESS_SECONDS = 30


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__, allow_abbrev=False)
    parser.add_argument("--seed", type=int, default=random.getrandbits(24), help="by default a new one")
    parser.add_argument("--faults", type=int, default=1000, help="at least one of each kind and crash point is dealt")
    parser.add_argument("--rows", type=int, help="the least that are fed; by default 10,000 for each fault")
    parser.add_argument("--mistake", choices=MISTAKES, help="builds the engine with it, and expects wrong counts")
    parser.add_argument(
        "--cdc", action="store_true", help="runs a job that captures a MySQL table, in place of that one"
    )
    # From scripts/chaos.sh.
    parser.add_argument("--only-check-arguments", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


class Run:
    def __init__(self, seed, job, feeder, journal):
        self.seed = seed
        self.job = job
        self.feeder = feeder
        self.struck = []
        self.misses = 0
        self.seconds = collections.Counter()  # By kind.
        self._journal = journal
        self._began = self._last_word = time.monotonic()

    def say(self, text):
        self._last_word = time.monotonic()
        print(f"{self._last_word - self._began:6.0f} s  {text}", flush=True)

    def deal(self, fault, total):
        number, first_run, began = len(self.struck) + 1, self.job.runs, time.monotonic()
        print(
            f"{number}: {fault}, from run {first_run + (not self.job.running)}", end="", file=self._journal, flush=True
        )
        try:
            misses = strike(self.job, fault, random.Random(f"{self.seed}/{number}"))
        except AssertionError as error:
            raise AssertionError(f"fault {number}, {fault}: {error}") from None
        seconds = time.monotonic() - began
        print(f", {misses} misses, {seconds:.2f} s, then {self.job.decided()}", file=self._journal, flush=True)
        self.struck.append(fault)
        self.misses += misses
        self.seconds[fault.kind] += seconds
        if time.monotonic() > self._last_word + _PROGRESS_SECONDS:
            self.say(f"{number} of {total} faults, {self.job.committed().records:,} records committed")

    def count(self):
        """Lets the job catch up, stops it, and checks all that the targets hold."""
        job, servers = self.job, self.job.servers
        job.keep_running(random.Random(self.seed))
        fed = self.feeder.hold()
        assert servers.source_size() == fed, "the broker lost or repeated a record of the input"
        job.catch_up(fed)
        job.process.terminate()
        readers = {
            "files": job.read_files,
            "topic": servers.read_topic,
            "mysql": servers.read_mysql,
            "postgres": servers.read_postgres,
        }
        counts = check(fed, ((name, read()) for name, read in readers.items()), job.read_letters())
        counts["window sums"] = check_sums(fed, servers.read_sums())
        counts["joined pairs"] = check_pairs(fed, servers.read_pairs())
        self.say(f"checked {fed:,} records after {len(self.struck)} faults: {_wrong(counts)} wrong")
        return counts

    def report(self, counts):
        kinds = collections.Counter(fault.kind for fault in self.struck)
        print(f"\n{'fault':<20}{'struck':>8}{'seconds':>9}")
        for kind in filter(kinds.get, KINDS):
            print(f"{kind:<20}{kinds[kind]:>8}{self.seconds[kind]:>9.0f}")
        print(f"\n{'crash point':<20}{'struck':>8}")
        for point in self.job.engine.crash_points:
            print(f"{point:<20}{self.struck.count(Fault('crash', point)):>8}")
        print(
            f"\n{'target':<16}"
            + "".join(f"{word:>12}" for word in ("rows", "lost", "repeated", "reordered", "altered"))
        )
        for name, found in counts.items():
            numbers = (found.rows, found.lost, found.repeated, found.reordered, found.altered)
            print(f"{name:<16}" + "".join(f"{number:>12,}" for number in numbers), *found.examples, sep="  ")
        epochs, records = self.job.committed()
        print(
            f"\nseed {self.seed}: {len(self.struck)} faults struck and {self.misses} more missed,",
            f"in {self.job.runs} runs and {epochs:,} epochs, over {records:,} records",
        )


def _wrong(counts):
    return sum(found.wrong for found in counts.values())


def deal_all(run, plan, rows):
    """Returns the last counts: those after the whole plan, or the first that are wrong."""
    for number, fault in enumerate(plan, 1):
        run.feeder.raise_quota(rows * number // len(plan))
        if run.job.running:
            run.job.catch_up(run.feeder.sent - _MOST_BEHIND)
        run.deal(fault, len(plan))
        if number in _EARLY_CHECKS and number <= len(plan) // 2:
            if _wrong(counts := run.count()):
                return counts
            run.feeder.resume()
    return run.count()


def main():
    arguments = parse_arguments()
    if arguments.only_check_arguments:
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the job and the feeder are ended too.
    if arguments.cdc:
        capture.run(arguments.build / "etl-engine", arguments.folder, arguments.seed, arguments.faults)
        return
    sys.setswitchinterval(0.0002)  # The proxies are threads, and each round trip would wait for this one.
    with contextlib.ExitStack() as stack:
        servers = stack.enter_context(contextlib.closing(Servers()))
        feeder = stack.enter_context(contextlib.closing(Feeder(servers.bootstrap, servers.source_topic)))
        job = stack.enter_context(contextlib.closing(Job(arguments.build / "etl-engine", arguments.folder, servers)))
        run = Run(arguments.seed, job, feeder, stack.enter_context((job.logs / "faults.txt").open("w")))
        points = job.engine.crash_points
        plan = MISTAKES.get(arguments.mistake) or make_plan(arguments.faults, points, random.Random(arguments.seed))
        rows = 10_000 * len(plan) if arguments.rows is None else arguments.rows
        run.say(f"seed {arguments.seed}: {len(plan)} faults over at least {rows:,} records")
        counts = deal_all(run, plan, rows)
        run.report(counts)

    if arguments.mistake:
        caught = sum(found.lost + found.repeated for found in counts.values())
        assert caught, f"the checker did not catch the mistake {arguments.mistake}"
        run.say(f"passed: the checker caught the mistake {arguments.mistake}, with {caught:,} rows lost or repeated")
        return
    assert not _wrong(counts), "the targets do not hold what was fed"
    assert not (lacking := shortfalls(run.struck, points)), "; ".join(lacking)
    run.say("passed")


if __name__ == "__main__":
    try:
        main()
    except AssertionError as failure:
        sys.exit(f"FAILED: {failure}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
