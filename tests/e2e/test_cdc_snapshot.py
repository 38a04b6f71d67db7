"""The snapshot of the MySQL-CDC source, and its seam with the binlog."""

import concurrent.futures
import contextlib
import random
import threading

import pytest

from support.capture import await_changes, capture_job, cdc_source, changes, random_change, replayed, word
from support.jdbc import MYSQL_LIKE, only
from support.jdbc_source import filled

pytestmark = only(*MYSQL_LIKE)
KEYS = 3000


@contextlib.contextmanager
def written_meanwhile(database, table, key_of):
    done, rng = threading.Event(), random.Random(1)

    def write(connection):
        with connection.cursor() as cursor:
            while not done.wait(0.02):  # No job could catch up with a writer that is faster than it.
                connection.begin()
                for _ in range(rng.randint(1, 4)):
                    cursor.execute(*random_change(rng, table, KEYS, key_of))
                connection.commit()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(write, database.connect())
        try:
            yield
        finally:
            done.set()
        writer.result()


@pytest.mark.threaded
@pytest.mark.parametrize(("key", "key_of"), [("INT", int), ("VARCHAR(20) COLLATE utf8mb4_general_ci", word)])
def test_no_change_is_lost_or_repeated_while_the_table_is_written_and_the_job_is_killed(engine, database, key, key_of):
    table = database.create_table(f"k {key} PRIMARY KEY, v INT")
    database.connect().cursor().executemany(
        f"INSERT INTO {table} VALUES (%s, %s)", [(key_of(n), 0) for n in range(0, KEYS, 2)]
    )

    def job(env="", **options):
        return capture_job(
            cdc_source(database, table, snapshot__split__size=10, **options), env=f"parallelism = 3, {env}"
        )

    with written_meanwhile(database, table, key_of):
        for _ in range(3):
            run = engine.start(job("read_limit.rows_per_second = 500"))
            await_changes(engine, table, len(changes(engine, table)) + 100)
            assert "is read" not in run.kill().stderr
        assert "is read" in engine.run(job(stop__mode="latest")).stderr
    engine.run(job(stop__mode="latest"))
    log = changes(engine, table)
    assert {change[0] for change in log} == {"+I", "-U", "+U", "-D"}
    assert replayed(log) == sorted(database.rows(table))


KEY_TYPES = {
    "BIGINT": "n * 1000000007 - 20000000000",
    "BIGINT UNSIGNED": "18446744073709551615 - n * 200000000000000000",
    "DECIMAL(30, 10)": "(n - 20) * 0.7",
    "VARBINARY(4)": "UNHEX(HEX(n * 1500))",
    "VARCHAR(9) CHARSET gbk": "CONCAT(ELT(n % 4 + 1, '茶', '啊', 'a', 'B'), n)",
    "DATETIME(3)": "'2020-01-01' + INTERVAL n * 1500000 MICROSECOND",
    "TIME": "SEC_TO_TIME(n * 2000)",
    "ENUM('z', 'b', 'y', 'a')": "n % 4 + 1",
}


@pytest.mark.parametrize("key", KEY_TYPES)
def test_chunks_go_by_a_key_of_two_columns_in_the_servers_order(engine, database, key):
    table = filled(database, f"n INT, k {key}, v INT, PRIMARY KEY (k, n)", f"n, {KEY_TYPES[key]}, 0", 40)
    source = cdc_source(database, table, snapshot__split__size=3)
    run = engine.start(capture_job(source, env="read_limit.rows_per_second = 20"))
    await_changes(engine, table, 9)
    assert "is read" not in run.terminate().stderr
    database.execute(f"UPDATE {table} SET v = 1")
    engine.run(capture_job(cdc_source(database, table, snapshot__split__size=3, stop__mode="latest")))
    assert [(n, v) for n, _, v in replayed(changes(engine, table))] == [(n, 1) for n in range(1, 41)]


def test_a_table_without_a_primary_key_is_read_by_an_index_by_a_given_key_or_at_once(engine, database):
    tables = [
        filled(database, columns, "n, n", 25)
        for columns in ("k INT NOT NULL UNIQUE, v INT", "k INT, v INT", "k INT, v INT")
    ]
    config = [{"table": f"{database.name}.{tables[1]}", "primaryKeys": ["K"]}]
    engine.run(
        capture_job(cdc_source(database, *tables, snapshot__split__size=4, table_names_config=config), streams=False)
    )
    for table in tables:
        assert replayed(changes(engine, table)) == database.rows(table)


def test_a_given_key_with_a_null_is_refused(engine, database):
    table = filled(database, "k INT, v INT", "NULLIF(n, 2), n", 3)
    config = [{"table": f"{database.name}.{table}", "primaryKeys": ["k"]}]
    job = capture_job(cdc_source(database, table, table_names_config=config), streams=False)
    assert 'has a null in "k"' in engine.run(job, status=1).stderr


def test_a_writer_that_holds_locks_does_not_hold_the_snapshot_up(engine, database):
    table = filled(database, "k INT PRIMARY KEY, v INT", "n, 0", 2)
    writer = database.connect()
    writer.begin()
    writer.cursor().execute(f"UPDATE {table} SET v = 1 WHERE k = 1")
    engine.start(capture_job(cdc_source(database, table)))
    await_changes(engine, table, 2)
    writer.commit()
    assert await_changes(engine, table, 4) == [("+I", 1, 0), ("+I", 2, 0), ("-U", 1, 0), ("+U", 1, 1)]


@pytest.mark.memory
def test_wide_rows_make_smaller_chunks(engine, database):
    table = filled(database, "k INT PRIMARY KEY, v LONGTEXT", "n, REPEAT('x', 1000000)", 100)
    run = engine.start(capture_job(cdc_source(database, table), "Blackhole {}"))
    run.wait_for_log("100 rows read")
    assert run.peak_rss < 200 << 20
