"""A stretch of MySQL's binlog to discard, beside Debezium's embedded engine."""

import dataclasses
import json
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness import expect
from peers.engines import OURS, Engine, open_engine
from peers.jobs import Job
from peers.work import PER_CPU_SECOND, Contender, Limit, Ratio, Work, rates
from peers.works.memory import PEAK
from servers import Server

COLUMNS = """id BIGINT PRIMARY KEY, customer INT UNSIGNED, status ENUM('placed', 'paid', 'shipped'), note VARCHAR(80),
    city VARCHAR(40), total DECIMAL(12, 2), weight DOUBLE, gift BOOL, placed DATETIME(3), changed TIMESTAMP(6) NULL"""
VALUES = """id, id * 7919 % 100000, 'placed', CONCAT('order ', LEFT(SHA2(id, 256), 32)),
    ELT(id % 3 + 1, 'Oslo', '杭州', 'São Paulo'), id % 100000 / 100, id / 7e0, id % 2,
    NOW(3) - INTERVAL id SECOND, NOW(6)"""
ROUND_CHANGES = 100  # One transaction of 60 inserts, 30 updates and 10 deletes.


def _write(server: Server, table: str, changes: int) -> None:
    server.query(
        f"""CREATE PROCEDURE {table}() BEGIN
          DECLARE done BIGINT DEFAULT 0;
          WHILE done < {changes // ROUND_CHANGES * 60} DO
            START TRANSACTION;
            INSERT INTO {table}
              WITH RECURSIVE ids(id) AS (SELECT done + 1 UNION ALL SELECT id + 1 FROM ids WHERE id < done + 60)
              SELECT {VALUES} FROM ids;
            UPDATE {table} SET status = 'paid', total = total + 1, changed = NOW(6)
              WHERE id BETWEEN done + 1 AND done + 30;
            DELETE FROM {table} WHERE id BETWEEN done + 26 AND done + 35;
            COMMIT;
            SET done = done + 60;
          END WHILE;
        END"""
    )
    server.query(f"CALL {table}()")


def _worth(row: dict[str, Any] | None) -> int:
    return int(row["id"] + row["total"] * 100 + len(row["note"])) if row else 0


def _check_ours(engine: Engine, job: Job, scratch: Path) -> None:
    """Debezium's driver makes the same sum in each run."""
    engine.run(job.into("to_changelog", output=scratch / "changelog"))
    checksum = 0
    for path in (scratch / "changelog").glob("*json"):
        with path.open() as file:
            for change in (json.loads(line, parse_float=Decimal) for line in file):
                checksum += _worth(change["after"]) - _worth(change["before"])
    expect("the sum of the changes", checksum, job.variables["checksum"])


def _capture(name: str, job: Job, changes: int, scratch: Path) -> Contender:
    with open_engine(name, scratch) as engine:
        if name == OURS:
            _check_ours(engine, job, scratch)
        while True:
            run = engine.run(job.into("to_discard"))
            expect("the count of records", run.records, changes * 13 // 10 if name == OURS else changes)  # -U and +U.
            yield rates(dataclasses.replace(run, records=changes)) | ({PEAK: run.peak_mib} if name == OURS else {})


def _contenders(records: int, scratch: Path) -> Iterator[dict[str, Contender]]:
    server, table, changes = Server("mysql"), f"bench_{uuid.uuid4().hex[:8]}", records - records % ROUND_CHANGES
    server.query(f"CREATE TABLE {table} ({COLUMNS})")
    try:
        file, offset, _, _, gtids = server.query("SHOW BINARY LOG STATUS")
        _write(server, table, changes)
        (checksum,) = server.query(f"SELECT SUM(id + total * 100 + CHAR_LENGTH(note)) FROM {table}")
        login = {"host": "127.0.0.1", "port": server.port, "user": server.user, "password": server.password}
        start = {"file": file, "offset": offset, "gtids": gtids.replace("\n", "")}
        stretch = {**start, "changes": changes, "checksum": int(checksum)}
        job = Job(("from_binlog",), {**login, **stretch, "table": f"{server.database}.{table}", "lanes": 1})
        yield {name: _capture(name, job, changes, scratch) for name in (OURS, "debezium")}
    finally:
        server.query(f"DROP TABLE {table}")
        server.query(f"DROP PROCEDURE IF EXISTS {table}")


WORK = Work(
    "MySQL's binlog to discard", 1_000_000, _contenders, (Ratio(PER_CPU_SECOND, ("debezium",), 3), Limit(PEAK, 200))
)
