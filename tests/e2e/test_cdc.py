"""The MySQL-CDC source: where it starts and stops, what it gives, and what it refuses to pass over."""

import json
import re

import pytest

from support import ROOT, read_json_lines
from support.capture import await_changes, binlog_end, capture_job, cdc_source, changes, from_here, replayed
from support.jdbc import MYSQL_LIKE, jdbc_sink, only
from support.jdbc_source import filled, numbers
from support.kafka_sink import read_records
from support.letters import file_sink
from support.operating import rewind, show

on_both = only(*MYSQL_LIKE)
PAIR = "k INT PRIMARY KEY, v INT"


@on_both
def test_the_example_writes_a_row_that_leaves_the_range_as_a_delete(engine, database, kafka):
    table = database.create_table("id BIGINT PRIMARY KEY, name VARCHAR(40), age INT")
    database.execute(f"INSERT INTO {table} VALUES (1, 'Ada', 24), (2, 'Bo', 17), (3, 'Cy', 25)")
    topic = kafka.create_topic(1)
    values = {"url": database.url, "user": database.user, "password": database.password, "checkpoint_ms": 50}
    values |= {"table": f"{database.name}.{table}", "brokers": kafka.bootstrap, "topic": topic}
    run = engine.start(ROOT / "examples/capture/job.conf", *(f"-i{key}={value}" for key, value in values.items()))
    run.wait_until(lambda: read_records(kafka, topic), "the snapshot")
    database.execute("SET timestamp = 1700000000")
    database.execute(f"UPDATE {table} SET age = age + 1")
    run.wait_until(lambda: len(read_records(kafka, topic)) == 3, "the birthdays")
    run.terminate()

    records = [json.loads(record.value()) for record in read_records(kafka, topic)]
    assert [(record["type"], record["data"]) for record in records] == [
        ("INSERT", [{"id": 1, "name": "Ada", "age": 24}]),
        ("DELETE", [{"id": 1, "name": "Ada", "age": 24}]),
        ("INSERT", [{"id": 2, "name": "Bo", "age": 18}]),
    ]
    envelope = [records[1][key] for key in ("database", "table", "pkNames", "es", "ts")]
    assert envelope == [database.name, table, ["id"], 1700000000000, 1700000000000]


@on_both
def test_a_job_resumes_with_just_what_happened_meanwhile(engine, database):
    table = filled(database, PAIR, "n, n", 2)
    job = capture_job(cdc_source(database, table))
    run = engine.start(job)
    await_changes(engine, table, 2)
    database.execute(f"UPDATE {table} SET k = 3 WHERE k = 1")
    await_changes(engine, table, 4)
    run.kill()
    database.execute(f"DELETE FROM {table} WHERE k = 2")
    database.execute("FLUSH BINARY LOGS")
    database.execute(f"INSERT INTO {table} VALUES (4, NULL)")
    engine.start(job)
    assert await_changes(engine, table, 6) == [
        *[("+I", 1, 1), ("+I", 2, 2), ("-U", 1, 1), ("+U", 3, 1), ("-D", 2, 2), ("+I", 4, None)]
    ]


@on_both
def test_database_table_kind_and_time_can_be_columns(engine, database):
    table = database.create_table(PAIR)
    source = cdc_source(database, table, **from_here(database))
    database.execute("SET timestamp = 1700000000")
    database.execute(f"INSERT INTO {table} VALUES (1, 2)")
    facts = "Metadata { metadata_fields { Database = d, Table = t, RowKind = r, EventTime = e } }"
    shown = engine.run(capture_job(source, "Console {}", transform=facts, streams=False)).stdout
    assert shown.endswith(f" : 1, 2, {database.name}, {table}, +I, 1700000000000\n")


@on_both
def test_a_job_starts_and_stops_at_given_places(engine, database):
    table = filled(database, PAIR, "n, 0", 1)
    start = from_here(database)
    database.execute(f"INSERT INTO {table} VALUES (2, 0)")
    file, offset = binlog_end(database)
    database.execute(f"INSERT INTO {table} VALUES (3, 0)")
    stop = {"stop__mode": "specific", "stop__specific_offset__file": file, "stop__specific_offset__pos": offset}
    engine.run(capture_job(cdc_source(database, table, **start, **stop)))
    assert changes(engine, table) == [("+I", 2, 0)]


@on_both
def test_latest_leaves_out_the_rows_that_are_there_and_each_run_catches_up(engine, database):
    table = filled(database, PAIR, "n, 0", 1)
    job = capture_job(cdc_source(database, table, startup__mode="latest", stop__mode="latest"))
    engine.run(job)
    database.execute(f"INSERT INTO {table} VALUES (2, 0)")
    engine.run(job)
    assert changes(engine, table) == [("+I", 2, 0)]


@on_both
def test_the_position_moves_on_while_the_captured_table_is_quiet(engine, database):
    table, other = filled(database, PAIR, "n, 0", 1), database.create_table(PAIR)
    job = capture_job(cdc_source(database, table))
    run = engine.start(job)
    await_changes(engine, table, 1)
    database.execute(f"INSERT INTO {other} VALUES (1, 1)")
    database.execute("FLUSH BINARY LOGS")
    file = binlog_end(database)[0]
    run.wait_until(lambda: max(re.findall(r"binlog\.\d+", json.dumps(show(engine, job)))) >= file, "a later position")


@on_both
def test_a_pattern_takes_in_a_table_that_is_created_later(engine, database):
    stem = database.table_name()
    database.drop_later(f"{stem}_1", f"{stem}_2", f"{stem}_x")
    database.execute(f"CREATE TABLE {stem}_1 ({PAIR}) SELECT 1 k, 1 v")
    engine.start(capture_job(cdc_source(database, table_pattern=rf"{database.name}\.{stem}_\d")))
    await_changes(engine, f"{stem}_1", 1)
    database.execute(f"CREATE TABLE {stem}_x ({PAIR}) SELECT 9 k, 9 v")
    database.execute(f"CREATE TABLE {stem}_2 ({PAIR}) SELECT 2 k, 2 v")
    assert await_changes(engine, f"{stem}_2", 1) == [("+I", 2, 2)]
    database.execute(f"INSERT INTO {stem}_1 VALUES (3, 3)")
    assert await_changes(engine, f"{stem}_1", 2) == [("+I", 1, 1), ("+I", 3, 3)]
    assert changes(engine, f"{stem}_x") == []


@on_both
def test_a_table_that_a_pattern_matches_after_a_stop_gets_a_snapshot(engine, database):
    stem, other = database.table_name(), filled(database, PAIR, "n, n", 1)
    database.drop_later(f"{stem}_1", f"{stem}_2")
    database.execute(f"CREATE TABLE {stem}_1 ({PAIR})")
    options = {"table_pattern": rf"{database.name}\.{stem}_\d", "startup__mode": "latest", "stop__mode": "latest"}
    job = capture_job(cdc_source(database, **options))
    engine.run(job)
    database.execute(f"RENAME TABLE {other} TO {stem}_2")
    engine.run(job)
    assert changes(engine, f"{stem}_2") == [("+I", 1, 1)]


@on_both
def test_a_checkpoint_within_a_large_transaction_repeats_none_of_it(faulty, database):
    table = database.create_table(PAIR)
    source = cdc_source(database, table, stop__mode="latest", **from_here(database))
    database.execute(f"INSERT INTO {table} SELECT n, n FROM {numbers(database, 9000)}")
    slow = faulty.start(capture_job(source, env="read_limit.rows_per_second = 1000"))
    await_changes(faulty, table, 1)
    slow.kill()
    assert len(changes(faulty, table)) < 9000
    faulty.run(capture_job(source))
    assert replayed(changes(faulty, table)) == database.rows(table)


@pytest.mark.memory
@pytest.mark.parametrize("setting", ["timestamp = DEFAULT", "binlog_transaction_compression = ON"])
def test_a_transaction_larger_than_the_jobs_memory_streams_through(engine, mysql, setting):
    table = mysql.create_table("k INT PRIMARY KEY, v TEXT", prefix="large")
    source = cdc_source(mysql, table, **from_here(mysql))
    mysql.execute(f"SET {setting}")
    mysql.execute(f"INSERT INTO {table} SELECT n, REPEAT('x', 50000) FROM {numbers(mysql, 4000)}")
    run = engine.start(capture_job(source, "Blackhole {}"))
    run.wait_for_log("4000 rows read")
    assert run.peak_rss < 150 << 20


@on_both
def test_a_lost_connection_is_replaced_with_no_change_lost_or_repeated(engine, database, proxy):
    table = filled(database, PAIR, "n, n", 1)
    link = proxy(database.port)
    run = engine.start(capture_job(cdc_source(database, table, url=link.reroute(database.url))))
    await_changes(engine, table, 1)
    link.cut(refuse=True)
    run.wait_for_log("trying again")
    database.execute(f"INSERT INTO {table} VALUES (2, 2)")
    link.resume()
    assert await_changes(engine, table, 2) == [("+I", 1, 1), ("+I", 2, 2)]


def test_a_server_that_goes_silent_is_given_up_and_reached_again(engine, mariadb, proxy):
    table = filled(mariadb, PAIR, "n, n", 100)
    link = proxy(mariadb.port)
    source = cdc_source(mariadb, table, url=f"{link.reroute(mariadb.url)}?socketTimeout=2000", snapshot__split__size=5)
    run = engine.start(capture_job(source, env="read_limit.rows_per_second = 100"))
    await_changes(engine, table, 1)
    link.stall()
    run.wait_for_log("trying again")
    link.resume()
    assert await_changes(engine, table, 100) == [("+I", key, key) for key in range(1, 101)]


UNREADABLE = {
    "statement": (["SET binlog_format = STATEMENT", "UPDATE {} SET v = 5"], "binlog_format = ROW"),
    "minimal": (["SET binlog_row_image = MINIMAL", "UPDATE {} SET v = 5"], "binlog_row_image = FULL"),
    "partial": (
        ["SET binlog_row_value_options = PARTIAL_JSON", "UPDATE {} SET j = JSON_SET(j, '$[0]', 2)"],
        "binlog_row_value_options",
    ),
    "xa": (["XA START '{}'", "UPDATE {} SET v = 5", "XA END '{}'", "XA PREPARE '{}'", "XA ROLLBACK '{}'"], "XA"),
    "savepoint": (
        ["BEGIN", "SAVEPOINT s", "INSERT INTO {}_m VALUES (1)", "UPDATE {} SET v = 5", "ROLLBACK TO s", "COMMIT"],
        "rolled back",
    ),
    "truncate": (["TRUNCATE TABLE {}"], "table-removals = ignore"),
}
NEVER_LOGGED = {("mariadb", "partial"), ("mysql", "savepoint")}


@pytest.mark.parametrize(
    ("database", "case"),
    [(kind, case) for kind in MYSQL_LIKE for case in UNREADABLE if (kind, case) not in NEVER_LOGGED],
    indirect=["database"],
)
def test_what_cannot_be_decoded_stops_the_job_until_an_operator_passes_it(engine, database, case):
    statements, mend = UNREADABLE[case]
    table = database.create_table(f"{PAIR}, j JSON")
    database.drop_later(f"{table}_m")
    database.execute(f"CREATE TABLE {table}_m (k INT) ENGINE=MyISAM")
    job = capture_job(cdc_source(database, table, stop__mode="latest", **from_here(database)))
    database.execute(f"INSERT INTO {table} VALUES (1, 1, JSON_ARRAY(1, REPEAT('x', 100)))")
    with database.connect().cursor() as session:
        for statement in statements:
            session.execute(statement.format(table))
    database.execute(f"INSERT INTO {table} VALUES (2, 2, NULL)")

    for _ in range(2):
        error = engine.run(job, status=1).stderr
        assert mend in error and f"table {database.name}.{table}" in error
        assert [change[:2] for change in changes(engine, table)] == [("+I", 1)]
    rewind(engine, job, "--to-offset", re.search(r"--to-offset (\S+=\d+)", error)[1])
    engine.run(job)
    assert [change[:2] for change in changes(engine, table)] == [("+I", 1), ("+I", 2)]


@on_both
def test_a_statement_that_only_reads_a_captured_table_does_not_stop_the_job(engine, database):
    table, sums = database.create_table(PAIR), database.create_table(PAIR)
    source = cdc_source(database, table, **from_here(database))
    with database.connect().cursor() as session:
        session.execute("SET binlog_format = STATEMENT")
        session.execute(f"REPLACE INTO {sums} SELECT 1, COUNT(*) FROM {table}")
    database.execute(f"INSERT INTO {table} VALUES (1, 1)")
    assert "was logged as a statement" in engine.run(capture_job(source, streams=False)).stderr
    assert changes(engine, table) == [("+I", 1, 1)]


@on_both
def test_a_removal_of_rows_can_be_ignored(engine, database):
    table = database.create_table(PAIR)
    source = cdc_source(database, table, table_removals="ignore", **from_here(database))
    database.execute(f"TRUNCATE TABLE {table}")
    database.execute(f"INSERT INTO {table} VALUES (1, 1)")
    assert "the targets keep them" in engine.run(capture_job(source, streams=False)).stderr
    assert changes(engine, table) == [("+I", 1, 1)]


@on_both
def test_a_rewind_to_the_earliest_takes_the_snapshot_again(engine, database, postgres):
    table, copy = filled(database, PAIR, "n, n", 3), postgres.table_name()
    job = capture_job(cdc_source(database, table, stop__mode="latest"), jdbc_sink(postgres, copy, is_exactly_once=True))
    engine.run(job)
    postgres.execute(f"DELETE FROM {copy}")
    rewind(engine, job, "--to-earliest")
    engine.run(job)
    assert postgres.rows(copy) == database.rows(table)


@on_both
def test_a_bad_row_goes_to_the_dead_letters_and_is_replayed_with_its_kind(engine, database):
    table = database.create_table("k INT PRIMARY KEY, day DATE")
    start = from_here(database)
    database.execute("SET sql_mode = ''")
    database.execute(f"INSERT INTO {table} VALUES (1, '2020-01-02')")
    database.execute(f"UPDATE {table} SET day = '0000-00-00'")

    def job(url):
        source = cdc_source(database, table, url=url, stop__mode="latest", **start)
        return capture_job(source, env=f"dead_letters {{ {file_sink('letters')} }}")

    engine.run(job(database.url))
    assert changes(engine, table) == [("+I", 1, "2020-01-02"), ("-D", 1, "2020-01-02")]
    (letter,) = read_json_lines(engine.folder / "letters")
    assert "zeroDateTimeBehavior" in json.dumps(letter) and "k = 1" in json.dumps(letter)
    engine.run(job(f"{database.url}?zeroDateTimeBehavior=CONVERT_TO_NULL"), "replay")
    assert sorted(changes(engine, table), key=str)[-2:] == [("+U", 1, None), ("-D", 1, "2020-01-02")]


@on_both
def test_a_missing_privilege_is_named(engine, database, account):
    table = filled(database, PAIR, "n, n", 1)
    job = capture_job(cdc_source(database, table, username=account["user"], password="pw"), streams=False)
    database.execute(f"GRANT SELECT ON {database.name}.{table} TO {account['user']}")
    for privilege in ("REPLICATION CLIENT", "REPLICATION SLAVE"):
        assert f"GRANT {privilege}" in engine.run(job, status=1).stderr
        database.execute(f"GRANT {privilege} ON *.* TO {account['user']}")
    engine.run(job)
    assert changes(engine, table) == [("+I", 1, 1)]


def test_the_binlog_is_read_through_tls_or_not_at_all(engine, mysql, mariadb, tls_dir):
    for database, status in ((mysql, 0), (mariadb, 1)):
        table = filled(database, PAIR, "n, n", 1)
        url = f"{database.url}?sslMode=VERIFY_CA&serverSslCert={tls_dir}/ca.pem"
        engine.run(capture_job(cdc_source(database, table, url=url), streams=False), status=status)
        assert len(changes(engine, table)) == 1 - status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'needs the option "table-names" or "table-pattern"'),
        ({"table_names": ["orders"]}, "must be given as DATABASE.TABLE"),
        ({"table_names": ["etl.no_such_table"]}, 'has no table "etl.no_such_table"'),
        ({"table_pattern": "nothing"}, "match no table"),
        ({"table_pattern": "x", "server_id": "0"}, "server-id must be"),
        ({"table_pattern": "x", "startup__mode": "specific"}, "startup.specific-offset.file"),
        ({"table_pattern": "x", "debezium": {"column.exclude.list": "a"}}, '"column.exclude.list" is not supported'),
        ({"table_pattern": "x", "format": "COMPATIBLE_DEBEZIUM_JSON"}, "format = debezium_json"),
    ],
)
def test_wrong_options_are_refused_by_name(engine, mysql, options, message):
    assert message in engine.run(capture_job(cdc_source(mysql, **options)), "--check", status=2).stderr


@on_both
def test_preview_and_the_connection_check_need_no_checkpoint(engine, database):
    job = capture_job(cdc_source(database, filled(database, "k INT PRIMARY KEY, v TEXT", "n, 'hello'", 1)))
    assert "hello" in engine.run(job, "preview").stdout
    result = engine.run(job, "--check", "--connect")
    assert "logs whole rows" in result.stdout + result.stderr


@on_both
def test_a_preview_leaves_the_running_job_its_server_id(engine, database):
    table = filled(database, PAIR, "n, n", 1)
    job = capture_job(cdc_source(database, table, server_id="5400", debezium={"snapshot.mode": "initial"}))
    run = engine.start(job)
    await_changes(engine, table, 1)
    engine.run(job, "preview", "--max-seconds", "1")
    database.execute(f"INSERT INTO {table} VALUES (2, 2)")
    assert await_changes(engine, table, 2) == [("+I", 1, 1), ("+I", 2, 2)]
    run.terminate()


@only("mariadb")
def test_a_cascade_that_the_binlog_lacks_is_warned_of(engine, database, account):
    parent = database.create_table(PAIR)
    table = database.create_table(f"{PAIR}, FOREIGN KEY (v) REFERENCES {parent} (k) ON DELETE CASCADE")
    database.execute(f"GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {account['user']}")
    job = capture_job(cdc_source(database, parent, table, username=account["user"], password="pw"), streams=False)
    assert re.findall(r"a foreign key changes rows of table \w+\.(\w+)", engine.run(job).stderr) == [table]
