"""The queries of Nexmark as streaming jobs, from Kafka to discard, against Flink."""

import contextlib
import dataclasses
import json
import os
import re
import statistics
import string
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import expect
from peers.engines import OURS, Engine, open_engine
from peers.jobs import HERE, Job
from peers.topics import stamped_topic, values
from peers.work import PER_CPU_SECOND, PER_SECOND, Contender, EachPart, Figures, Ratio, Work, rates
from run import Benchmark
from servers import Server

STATE_MIB = 6144  # Flink's heap, and our budget. Neither has to use the disk.
SETTINGS = {"state_bytes": STATE_MIB << 20, "interval": 180_000}  # The interval is that of Nexmark's own set-up.
LABELS = 10_000

VIEWS = {
    kind: f"select {', '.join(f'e.{kind}.{field} as {field}' for field in fields.split())}, ts"
    f" from events e where kind = {number}"
    for number, (kind, fields) in enumerate(
        {
            "person": "id name email card city state extra",
            "auction": "id item description initial_bid reserve expires seller category extra",
            "bid": "auction bidder price channel url extra",
        }.items()
    )
}
BANDS = {
    "": "",
    "1": " filter (where price < 10000)",
    "2": " filter (where price >= 10000 and price < 1000000)",
    "3": " filter (where price >= 1000000)",
}


def _by_band(counted: str, name: str) -> str:
    return ", ".join(f"count({counted}){condition} as {name}{band}" for band, condition in BANDS.items())


@dataclasses.dataclass(frozen=True)
class Query:
    text: str
    checked: list[str]

    @property
    def digest(self) -> str:
        """Gives the count and the checksum of its rows that are not retracted."""
        texts = ", ".join(
            f"date_format({column[1:]}, 'yyyy-MM-dd HH:mm:ss.SSS')" if column[0] == "@" else f"cast({column} as string)"
            for column in self.checked
        )
        number = " + ".join(f"cast(ascii(substring(h, {n + 1}, 1)) as bigint) * {64**n}" for n in range(6))
        hashes = f"select 0 as id, md5(concat_ws('|', {texts})) as h from ({self.text})"
        return f"select id, count(*) as how_many, sum({number}) as checksum from ({hashes}) group by id"


def _queries() -> dict[str, Query]:
    text = string.Template((HERE / "nexmark.sql").read_text()).substitute(
        euros="cast(0.908 as decimal(4, 3)) * price",  # Our literal would be a double, as SeaTunnel's is.
        counts=_by_band("*", "bids"),
        distinct_counts=f"{_by_band('distinct bidder', 'bidders')}, {_by_band('distinct auction', 'lots')}",
    )
    found = re.findall(r"^-- (q\d+): (.*)\n((?:.+\n)+)", text, re.M)
    return {name: Query(query.strip(), checked.split(", ")) for name, checked, query in found}


QUERIES = _queries()


class Auctions(Benchmark):
    """Its topic and its table of labels are filled while `filled` lasts."""

    @property
    def server(self) -> Server:
        return Server("postgres")

    @contextlib.contextmanager
    def filled(self) -> Iterator[None]:
        rows = f"SELECT id::bigint, 'label ' || id AS label FROM generate_series(0, {LABELS - 1}) id"
        self.server.query(f"CREATE TABLE {self.name} AS {rows}; ALTER TABLE {self.name} ADD PRIMARY KEY (id)")
        try:
            with self.new_topic():
                subprocess.check_call(self.topic_tool("fill_auctions"))
                os.sync()
                yield
        finally:
            self.server.query(f"DROP TABLE {self.name}")

    def job(self, query: str, mode: str = "STREAMING") -> Job:
        inputs = {"inputs": "events, labels", "mark": ""} if "labels" in query else {"inputs": "events", "mark": "#"}
        login = {"url": self.server.url, "user": self.server.user, "password": self.server.password}
        variables = {**VIEWS, **inputs, **login, "topic": self.name, "table": self.name, "query": query, "mode": mode}
        # They make a join dearer. But without them, Flink's count of a rank over a join is too high.
        variables["mini_batches"] = "false" if re.search(r"\bjoin\b", query) and "row_number" not in query else "true"
        return Job(
            ("from_auctions", "query"),
            {**variables, **SETTINGS},
            self.records if mode == "STREAMING" else None,
        )

    def digest(self, engine: Engine, query: Query, mode: str = "STREAMING") -> tuple[int, int]:
        with stamped_topic() as output:
            engine.run(self.job(query.digest, mode).into("to_digest", output=output))
            last = json.loads([None, *values(output)][-1] or "null")
        expect("whether the query gives rows", last is not None, True)
        return last["how_many"], last["checksum"]

    def rates(self, engine: Engine, query: Query) -> Figures:
        run = engine.run(self.job(query.text).into("to_discard"))
        expect("the count of records read", run.records, self.records)
        return rates(run)


def _all_queries(auctions: Auctions, name: str, digests: dict[str, tuple[int, int]]) -> Contender:
    with open_engine(name, auctions.scratch, STATE_MIB) as engine:
        differing = [title for title, query in QUERIES.items() if auctions.digest(engine, query) != digests[title]]
        expect("the list of queries whose count or checksum differs from the batch job's", differing, [])
        yield {}
        while True:
            runs = {title: auctions.rates(engine, query) for title, query in QUERIES.items()}
            means = {
                rate: statistics.geometric_mean(run[rate] for run in runs.values())
                for rate in (PER_CPU_SECOND, PER_SECOND)
            }
            yield means | {title: run[PER_CPU_SECOND] for title, run in runs.items()}


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    auctions = Auctions(records, 1, scratch)
    with auctions.filled(), open_engine(OURS, scratch) as batch:
        digests = {title: auctions.digest(batch, query, "BATCH") for title, query in QUERIES.items()}
        yield {name: _all_queries(auctions, name, digests) for name in (OURS, "flink")}


WORK = Work(
    "Nexmark",
    2_000_000,
    _contenders,
    (Ratio(PER_CPU_SECOND, ("flink",), 5), EachPart("flink", 2)),
    parts=tuple(QUERIES),
)
