"""The databases of ./dev services, as the benchmark needs them."""

import contextlib
import os
import urllib.parse
from collections.abc import Iterator
from typing import Any

import psycopg
import pymysql

COLUMNS = (
    "lsh, nsrsbh, qmyc, qmz, qm_sj, yx_bz, zghq_bz, zghq_sj, skssq, swjg_dm, swry_dm, czsj, ynsrsbh, sjtbsj, sjczbs"
)


class Server:
    """`kind` is mysql or postgres. Connections are plain text, for the engine and its baseline alike."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        url, self.user, self.password = (os.environ[f"{kind.upper()}_{name}"] for name in ("URL", "USER", "PASSWORD"))
        address = urllib.parse.urlsplit(url.removeprefix("jdbc:"))
        self.port = address.port or 0
        self.database = address.path.lstrip("/")
        self.url = url + ("?sslMode=DISABLED" if kind == "mysql" else "?sslmode=disable")

    @contextlib.contextmanager
    def _cursor(self) -> Iterator[Any]:
        login: dict[str, Any] = {"host": "127.0.0.1", "port": self.port, "user": self.user, "password": self.password}
        connection: Any
        if self.kind == "mysql":
            connection = pymysql.connect(**login, database=self.database, autocommit=True)
        else:
            connection = psycopg.connect(**login, dbname=self.database, autocommit=True)
        with contextlib.closing(connection):
            yield connection.cursor()

    def query(self, sql: str) -> Any:
        """Returns the first row, if there is one."""
        with self._cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchone() if cursor.description else None

    def version(self) -> str:
        return str(self.query("SELECT VERSION()")[0]).split(" (")[0]

    def empty(self, table: str) -> None:
        """Empties the table and its logs, so that no run pays for the one before it."""
        self.query(f"TRUNCATE TABLE {table}")
        if self.kind == "postgres":
            self.query("CHECKPOINT")
        elif self.query("SELECT @@log_bin")[0]:
            self.query("RESET BINARY LOGS AND GTIDS")
        os.sync()

    def count_and_checksum(self, table: str) -> tuple[int, int]:
        """The checksum is the one that fill_topic prints."""
        joined = f"CONCAT_WS('|', {COLUMNS})"
        if self.kind == "mysql":
            number = f"CAST(CONV(LEFT(SHA2({joined}, 256), 8), 16, 10) AS UNSIGNED)"
        else:
            number = f"('x' || LEFT(ENCODE(SHA256(CONVERT_TO({joined}, 'UTF8')), 'hex'), 8))::bit(32)::bigint"
        count, checksum = self.query(f"SELECT COUNT(*), COALESCE(SUM({number}), 0) FROM {table}")
        return int(count), int(checksum)

    @contextlib.contextmanager
    def locked(self, table: str) -> Iterator[None]:
        """Stalls every writer of the table."""
        with self._cursor() as cursor:
            cursor.execute(f"LOCK TABLES {table} WRITE" if self.kind == "mysql" else f"BEGIN; LOCK TABLE {table}")
            yield
