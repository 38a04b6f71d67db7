"""Runs the rounds of one work."""

import contextlib
import datetime
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD
from peers import launch
from peers.engines import OURS
from peers.launch import PEERS
from peers.results import Sitting
from peers.work import Contender, Work
from servers import Server


def _output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False).stdout.strip()


def _machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model[0]}, {memory:.0f} GiB"


def _versions(peers: list[str]) -> dict[str, str]:
    ours = f"{_output(BUILD / 'etl-engine', '--version').split()[1]} ({_output('git', 'describe', '--always')})"
    versions = {OURS: ours} | {PEERS[name].title: launch.version(name) for name in peers}
    if any(PEERS[name].main_class for name in peers):
        versions["Java"] = _output("java", "--version").split()[1]
    servers = {"MySQL": Server("mysql").version(), "PostgreSQL": Server("postgres").version().split()[-1]}
    return versions | {"Kafka": os.environ["KAFKA_VERSION"]} | servers


def _interleave(contenders: dict[str, Contender], rounds: int, sitting: Sitting) -> None:
    """A peer that fails, or gives a wrong result, loses all its figures. If we do, the benchmark ends."""
    names = list(contenders)
    for number in range(rounds + 1):
        for name in names if number % 2 else reversed(names):  # No one always follows the same other.
            if name in sitting.failures:
                continue
            try:
                figures = next(contenders[name])
            except SystemExit as failure:
                if name not in PEERS:
                    raise
                print(f"  {name} FAILED: {failure}", file=sys.stderr)
                sitting.failures[name] = str(failure).splitlines()[0]
                sitting.rounds.pop(name, None)
                continue
            shown = ", ".join(f"{value:,.1f} {figure}" for figure, value in figures.items())
            print(f"  {f'round {number}' if number else 'warm-up'}, {name}: {shown or 'ready'}", file=sys.stderr)
            if number:
                sitting.rounds.setdefault(name, []).append({key: round(value, 3) for key, value in figures.items()})


def sit(work: Work, records: int, rounds: int, peers: list[str]) -> Sitting:
    print(f"{work.title}, {records:,} records", file=sys.stderr)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        everyone = stack.enter_context(contextlib.contextmanager(work.contenders)(records, scratch))
        chosen = {name: runs for name, runs in everyone.items() if name in peers or name not in PEERS}
        for runs in chosen.values():
            stack.callback(runs.close)
        versions = _versions([name for name in chosen if name in PEERS])
        sitting = Sitting(datetime.date.today().isoformat(), _machine(), versions, records, {}, {})
        _interleave(chosen, rounds, sitting)
    return sitting
