"""Kafka to upserts in MySQL or PostgreSQL, beside the server's own bulk rate."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from harness import PARTITIONS
from peers.engines import OURS, open_engine
from peers.events import NAMES, Events, filled
from peers.launch import JVM_PEERS
from peers.work import PER_SECOND, Contender, Ratio, Work, rates
from servers import COLUMNS, Server

BULK = "the bulk rate"
CONNECTIONS = PARTITIONS  # So no peer has to shuffle rows to its writers.
BATCH_ROWS = 20_000  # As in a transaction of the bulk rate.
KEY = ("nsrsbh", "skssq")


def _variables(server: Server, table: str, name: str) -> dict[str, object]:
    others = [column for column in NAMES if column not in KEY]
    if server.kind == "mysql":
        driver, schema = "com.mysql.cj.jdbc.Driver", ""
        options = "&rewriteBatchedStatements=true&allowPublicKeyRetrieval=true"
        conflict = "ON DUPLICATE KEY UPDATE " + ", ".join(f"{column} = VALUES({column})" for column in others)
    else:
        driver, schema = "org.postgresql.Driver", "public."
        options = "&reWriteBatchedInserts=true"
        updates = ", ".join(f"{column} = EXCLUDED.{column}" for column in others)
        conflict = f"ON CONFLICT ({', '.join(KEY)}) DO UPDATE SET {updates}"
    return {
        "lanes": CONNECTIONS,
        "url": server.url + ("" if name == OURS else options),
        "driver": driver,
        "user": server.user,
        "password": server.password,
        "database": server.database,
        "table": table,
        "schema_and_table": schema + table,
        "batch_rows": BATCH_ROWS,
        "upsert": f"INSERT INTO {table} ({COLUMNS}) VALUES ({', '.join('?' * len(NAMES))}) {conflict}",
    }


def _upsert(events: Events, server: Server, name: str) -> Contender:
    job = events.job().into("to_table", **_variables(server, events.name, name))
    with open_engine(name, events.scratch) as engine:
        while True:
            server.empty(events.name)
            run = events.run(engine, job)
            events.check_table(server)
            yield rates(run)


def _bulk_load(events: Events, server: Server) -> Contender:
    os.environ["BENCH_PASSWORD"] = server.password
    yield {}
    while True:
        server.empty(events.name)
        seconds = events.bulk_load_seconds(server, CONNECTIONS)
        events.check_table(server)
        yield {PER_SECOND: events.records / seconds}


def _contenders(kind: str, records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    server = Server(kind)
    with filled(records, scratch) as events:
        # As the sink would create it. Where keys ignore case, the sink keeps their order by taking one connection.
        exact = " COLLATE utf8mb4_0900_bin" if kind == "mysql" else ""
        columns = ", ".join(f"{column} VARCHAR(60){exact if column in KEY else ''}" for column in NAMES)
        server.query(f"CREATE TABLE {events.name} ({columns}, PRIMARY KEY ({', '.join(KEY)}))")
        try:
            upserts = {name: _upsert(events, server, name) for name in (OURS, *JVM_PEERS)}
            yield upserts | {BULK: _bulk_load(events, server)}
        finally:
            server.query(f"DROP TABLE {events.name}")


def work(kind: str, title: str, records: int) -> Work:
    targets = (Ratio(PER_SECOND, (BULK,), 0.95), Ratio(PER_SECOND, JVM_PEERS, 1))
    return Work(f"Kafka to {title}", records, functools.partial(_contenders, kind), targets)
