"""The MySQL-CDC source on servers of its own, whose settings and binlogs a test may change.

Starting one takes seconds, so one test takes each through all the cases.
"""

import concurrent.futures
import contextlib
import re

import pytest

from support import Engine, wait_until
from support.capture import await_changes, binlog_end, capture_job, cdc_source, changes, from_here, server_of_its_own
from support.jdbc import MYSQL_LIKE
from support.jdbc_source import filled
from support.operating import rewind

PAIR = "k INT PRIMARY KEY, v INT"


@pytest.fixture(params=[*MYSQL_LIKE, "mysql 8.0"])
def own_server(request, open_database):
    name, _, version = request.param.partition(" ")
    kind = open_database(name).kind  # Which fails or skips as the other tests do.
    with server_of_its_own(kind, **({"ETL_MYSQL_VERSION": version} if version else {})) as database:
        yield database


@contextlib.contextmanager
def setting(database, name, value):
    ((before,),) = database.query(f"SELECT @@GLOBAL.{name}")
    database.execute(f"SET GLOBAL {name} = ?", value)
    yield
    database.execute(f"SET GLOBAL {name} = ?", before)


def wrong_settings_are_named(engine, database):
    job = capture_job(cdc_source(database, database.create_table(PAIR)))
    for name, wrong, right in (("binlog_format", "MIXED", "ROW"), ("binlog_row_image", "MINIMAL", "FULL")):
        with setting(database, name, wrong):
            assert f"SET GLOBAL {name} = '{right}'" in engine.run(job, status=1).stderr


def earliest_and_timestamp_start_in_the_past(engine, database):
    table = database.create_table(PAIR)
    for key in (1, 2):
        database.execute(f"SET timestamp = {2_000_000_000 + key}")
        database.execute(f"INSERT INTO {table} VALUES ({key}, 0)")
    database.execute("SET timestamp = DEFAULT")
    for name, start in (("a", {}), ("b", {"startup__mode": "timestamp", "startup__timestamp": 2_000_000_002_000})):
        source = cdc_source(database, table, **({"startup__mode": "earliest", "stop__mode": "latest"} | start))
        engine.run(capture_job(source, env=f"job.name = {name}"))
    assert sorted(change[1] for change in changes(engine, table)) == [1, 2, 2]


def a_purge_stops_only_a_job_that_has_missed_something(engine, database):
    def purge():
        database.execute("FLUSH BINARY LOGS")
        file = binlog_end(database)[0]
        engine.wait_until(
            lambda: (
                not database.execute(f"PURGE BINARY LOGS TO '{file}'") and len(database.query("SHOW BINARY LOGS")) == 1
            ),
            "the purge",
        )

    table = filled(database, PAIR, "n, 0", 1)
    job = capture_job(cdc_source(database, table, stop__mode="latest"))
    engine.run(job)
    purge()
    engine.run(job)
    database.execute(f"INSERT INTO {table} VALUES (2, 0)")
    purge()
    assert "binlog_expire_logs_seconds" in engine.run(job, status=1).stderr
    rewind(engine, job, "--to-latest")
    database.execute(f"INSERT INTO {table} VALUES (3, 0)")
    engine.run(job)
    assert [change[1] for change in changes(engine, table)] == [1, 3]

    def starting_at(millis):
        return capture_job(
            cdc_source(database, table, startup__mode="timestamp", startup__timestamp=millis), streams=False
        )

    error = engine.run(starting_at(1_700_000_000_000), status=2).stderr
    assert "the binlog of that time is purged" in error
    engine.run(starting_at(int(re.search(r"begins at (\d+)", error)[1])))
    assert sorted(change[1] for change in changes(engine, table)) == [1, 3, 3]


def a_timestamp_is_in_the_servers_zone(engine, database):
    table = filled(database, "k INT PRIMARY KEY, t TIMESTAMP NULL", "n, FROM_UNIXTIME(86400)", 1)
    with setting(database, "time_zone", "+08:00"):
        engine.start(capture_job(cdc_source(database, table)))
        await_changes(engine, table, 1)
        database.execute(f"DELETE FROM {table}")
        assert await_changes(engine, table, 2) == [(kind, 1, "1970-01-02T08:00:00") for kind in ("+I", "-D")]


def a_label_with_an_emoji_needs_full_metadata(engine, database):
    table = database.create_table("k INT PRIMARY KEY, e ENUM('a', '😀')")
    assert "binlog_row_metadata" in engine.run(capture_job(cdc_source(database, table)), status=2).stderr
    with setting(database, "binlog_row_metadata", "FULL"):
        job = capture_job(cdc_source(database, table, stop__mode="latest", **from_here(database)))
        database.execute(f"INSERT INTO {table} VALUES (1, 2)")
        engine.run(job)
    database.execute(f"INSERT INTO {table} VALUES (2, 2)")
    assert "need binlog_row_metadata = FULL" in engine.run(job, status=1).stderr
    assert changes(engine, table) == [("+I", 1, "😀")]


def events_may_be_compressed_or_lack_checksums(engine, database):
    table = database.create_table("k INT PRIMARY KEY, v TEXT")
    source = cdc_source(database, table, stop__mode="latest", schema_changes__enabled=True, **from_here(database))
    compression = "binlog_transaction_compression" if database.kind == "mysql" else "log_bin_compress"
    engine.run(capture_job(source))
    with setting(database, "binlog_checksum", "NONE"), setting(database, compression, 1):
        session = database.connect().cursor()
        session.execute(f"INSERT INTO {table} VALUES (1, REPEAT('x', 1000))")
        session.execute(f"ALTER TABLE {table} ADD w INT COMMENT '{'y' * 500}'")
        session.execute(f"UPDATE {table} SET w = 2")
    engine.run(capture_job(source))
    assert changes(engine, table) == [("+I", 1, "x" * 1000), ("-U", 1, "x" * 1000, None), ("+U", 1, "x" * 1000, 2)]


def gtids_with_gaps_and_of_other_servers_are_kept_whole(engine, database):
    table = database.create_table(PAIR)
    job = capture_job(cdc_source(database, table, startup__mode="latest", stop__mode="latest"))
    engine.run(job)
    for key in (5, 9, 7):
        session = database.connect().cursor()
        if database.kind == "mysql":
            session.execute(f"SET gtid_next = '3e11fa47-71ca-11e1-9e33-c80aa9429562:{key}'")
        else:
            session.execute(f"SET gtid_domain_id = {key}, server_id = {key}")
        session.execute(f"INSERT INTO {table} VALUES ({key}, 0)")
        session.connection.close()
        engine.run(job)
    assert [change[1] for change in changes(engine, table)] == [5, 9, 7]


def a_tagged_gtid_is_kept_in_the_position(engine, database):
    """The tag stays on the server, where Debezium and Flink CDC cannot read it."""
    if database.kind != "mysql" or database.query("SELECT VERSION()")[0][0].startswith("8.0."):
        return
    table = database.create_table(PAIR)
    job = capture_job(cdc_source(database, table, startup__mode="latest", stop__mode="latest"))
    engine.run(job)
    for key in (1, 2):
        session = database.connect().cursor()
        session.execute("SET gtid_next = 'AUTOMATIC:tag'")
        session.execute(f"INSERT INTO {table} VALUES ({key}, 0)")
        session.connection.close()
        engine.run(job)
    assert changes(engine, table) == [("+I", 1, 0), ("+I", 2, 0)]


def without_gtids_the_snapshot_waits_for_a_commit_that_is_already_in_the_binlog(engine, database):
    if database.kind != "mysql":
        return
    for mode in ("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"):
        database.execute(f"SET GLOBAL gtid_mode = {mode}")
    table = filled(database, PAIR, "n, 0", 1)
    job = capture_job(cdc_source(database, table, stop__mode="latest"))
    end = binlog_end(database)
    # The server then logs a transaction at once, and commits it when a replica has answered, or after two seconds.
    database.execute("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    database.execute("SET GLOBAL rpl_semi_sync_source_timeout = 2000, GLOBAL rpl_semi_sync_source_enabled = ON")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(database.connect().cursor().execute, f"UPDATE {table} SET v = 1")
        wait_until(lambda: binlog_end(database) != end, "the update to be logged")
        engine.run(job)
    database.execute(f"INSERT INTO {table} VALUES (2, 0)")
    engine.run(job)
    assert changes(engine, table) == [("+I", 1, 1), ("+I", 2, 0)]


CASES = (
    earliest_and_timestamp_start_in_the_past,
    wrong_settings_are_named,
    a_timestamp_is_in_the_servers_zone,
    a_label_with_an_emoji_needs_full_metadata,
    events_may_be_compressed_or_lack_checksums,
    gtids_with_gaps_and_of_other_servers_are_kept_whole,
    a_tagged_gtid_is_kept_in_the_position,
    a_purge_stops_only_a_job_that_has_missed_something,
    without_gtids_the_snapshot_waits_for_a_commit_that_is_already_in_the_binlog,
)


def test_what_depends_on_the_whole_server(engine, own_server, tmp_path_factory):
    for case in CASES:
        folders = tmp_path_factory.mktemp(case.__name__), tmp_path_factory.mktemp("logs")
        with contextlib.closing(Engine(engine.binary, *folders)) as own_engine:
            case(own_engine, own_server)
