"""A JSON file to JSON files: against DuckDB, and on two lanes against one."""

from collections.abc import Iterator
from pathlib import Path

from peers.engines import OURS, open_engine
from peers.events import Events, filled
from peers.work import PER_CPU_SECOND, PER_SECOND, Contender, Ratio, Work, rates

ONE_LANE = f"{OURS}, one lane"


def _convert(events: Events, name: str, lanes: int) -> Contender:
    with open_engine(name, events.scratch) as engine:
        while True:
            yield rates(events.run_to_files(engine, lanes))


def _against_duckdb(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        yield {name: _convert(events, name, 2) for name in (OURS, "duckdb")}


def _against_one_lane(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    with filled(records, scratch) as events:
        yield {OURS: _convert(events, OURS, 2), ONE_LANE: _convert(events, OURS, 1)}


AGAINST_DUCKDB = Work("File to file", 2_000_000, _against_duckdb, (Ratio(PER_CPU_SECOND, ("duckdb",), 2.5),))
LANES = Work(
    "File to file, two lanes against one", 2_000_000, _against_one_lane, (Ratio(PER_SECOND, (ONE_LANE,), 1.8),)
)
