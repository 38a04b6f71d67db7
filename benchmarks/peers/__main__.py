"""Measures the engine beside Flink, Spark, SeaTunnel, Debezium and DuckDB. docs/benchmarks.md gives the method."""

import argparse
import signal
import sys
from pathlib import Path

from peers import results, tables
from peers.launch import PEERS
from peers.publish import publish
from peers.sitting import sit
from peers.works import WORKS


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench --peers", description=__doc__)
    parser.add_argument("--peers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--engines", nargs="*", choices=PEERS, default=list(PEERS), help="the peers; ours always runs")
    parser.add_argument("--records", type=_positive, help="in place of each work's own number")
    parser.add_argument("--rounds", type=_positive, default=3, help="counted runs of each contender (default 3)")
    parser.add_argument("--results", type=Path, default=results.DEFAULT_PATH, help="the file that results merge into")
    parser.add_argument("--publish", action="store_true", help="measure nothing, and put the results into docs/")
    arguments = parser.parse_args()
    if arguments.publish:
        publish(arguments.results)
        return 0

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that topics, tables and peers are removed.
    results.load(arguments.results)  # A bad file is refused before the work is done.
    fresh: results.Results = {}
    for name in arguments.only:
        sitting = sit(WORKS[name], arguments.records or WORKS[name].records, arguments.rounds, arguments.engines)
        results.add(arguments.results, name, sitting)
        fresh[name] = [sitting]
    print(tables.markdown(fresh), end="")
    missed = any(met is False for name in fresh for *_, met in tables.verdicts(WORKS[name], fresh[name]))
    return 1 if missed or any(sitting.failures for (sitting,) in fresh.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
