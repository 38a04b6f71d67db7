"""Flink's connectors for Kafka and the databases, in a file of SQL statements."""

import json

import pytest

from support.jdbc import only
from support.jdbc_source import filled
from support.kafka_sink import read_records
from support.scripts import files, give, run_script, table, topic, written

FROM_START = {"scan__startup__mode": "earliest-offset"}
BOUNDED = {"scan__bounded__mode": "latest-offset"}
OFTEN = "SET 'execution.checkpointing.interval' = '50 ms';\n"


def database_table(database, name, columns, table_name):
    login = {"url": database.url, "username": database.user, "password": database.password}
    return table(name, columns, "jdbc", table_name=table_name, **login)


@pytest.mark.threaded
@pytest.mark.parametrize("time", ["AS TO_TIMESTAMP_LTZ(ms, 3)", "TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"])
def test_a_window_closes_by_the_watermark_of_a_computed_time_and_survives_a_kill(engine, kafka, time):
    clicks = kafka.create_topic(2)

    def click(second, partition):
        ms = 1_700_000_040_000 + 1000 * second
        kafka.produce(clicks, [json.dumps({"ms": ms})], partition=partition, timestamp=ms)

    columns = f"ms BIGINT, ts {time}, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"
    script = OFTEN + topic(kafka, "clicks", columns, clicks, format="json", properties__group__id=clicks, **FROM_START)
    script += files("out", "opens TIMESTAMP(3), n BIGINT")
    script += """INSERT INTO `out` SELECT window_start, COUNT(*)
        FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end"""
    for second, partition in ((1, 0), (70, 0), (2, 1)):
        click(second, partition)
    run = engine.start(script, file="job.sql", env={"TZ": "UTC"})
    run.wait_until(lambda: sum(kafka.committed_offsets(clicks, clicks).values()) == 3, "a checkpoint")
    run.kill()
    assert written(engine) == []
    for second, partition in ((3, 1), (66, 1)):
        click(second, partition)
    run = engine.start(script, file="job.sql", env={"TZ": "UTC"})
    run.wait_until(lambda: written(engine), "the first window")
    run.terminate()
    assert written(engine) == [("2023-11-14 22:14:00", 3)]


def test_keys_and_metadata_are_written_and_read(engine, kafka):
    name = kafka.create_topic(1)
    give(engine, "src", [{"id": 7, "note": "a"}])
    options = {
        "value__format": "json",
        "key__format": "json",
        "key__fields": "id",
        "value__fields_include": "EXCEPT_KEY",
    }
    columns = "id INT, note STRING, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', `offset` BIGINT METADATA VIRTUAL"
    both = topic(kafka, "notes", columns, name, **options, **FROM_START, **BOUNDED)
    insert = "INSERT INTO notes SELECT id, note, TIMESTAMP '2024-01-02 03:04:05' FROM src"
    run_script(engine, files("src", "id INT, note STRING") + both + insert, env={"TZ": "Asia/Shanghai"})
    assert [(record.key(), record.value()) for record in read_records(kafka, name)] == [(b'{"id":7}', b'{"note":"a"}')]
    sink = files("out", "id INT, note STRING, ts TIMESTAMP(3), place INT")
    run_script(engine, both + sink + "INSERT INTO `out` SELECT * FROM notes", env={"TZ": "UTC"})
    assert written(engine) == [(7, "a", "2024-01-01 19:04:05", 0)]


def test_an_upsert_topic_is_the_last_record_of_each_key(engine, kafka):
    stock, totals = kafka.create_topic(1), kafka.create_topic(1)

    def put(key, value):
        kafka.produce(stock, [value and json.dumps(value)], key=json.dumps({"id": key}))

    def latest():
        return {json.loads(record.key())["shelf"]: record.value() for record in read_records(kafka, totals)}

    formats = {"key__format": "json", "value__format": "json"}
    script = OFTEN + topic(
        kafka, "stock", "id INT PRIMARY KEY, shelf STRING, qty INT", stock, "upsert-kafka", **formats
    )
    script += topic(kafka, "totals", "shelf STRING PRIMARY KEY, qty INT", totals, "upsert-kafka", **formats)
    run = engine.start(script + "INSERT INTO totals SELECT shelf, SUM(qty) FROM stock GROUP BY shelf", file="job.sql")
    for key, shelf, qty in ((1, "a", 5), (2, "b", 1), (1, "a", 2), (3, "a", 4)):
        put(key, {"id": key, "shelf": shelf, "qty": qty})
    sums = {"a": b'{"shelf":"a","qty":6}', "b": b'{"shelf":"b","qty":1}'}
    run.wait_until(lambda: latest() == sums, "the sums")
    put(2, None)
    run.wait_until(lambda: latest() == sums | {"b": None}, "the tombstone")
    run.terminate()


def test_a_sources_deletes_are_tombstones_under_json_keys(engine, kafka):
    name, row = kafka.create_topic(1), {"ts": "2024-01-02 03:04:05", "n": 1}
    changes = [{"type": "INSERT", "data": [row]}, {"type": "UPDATE", "data": [row | {"n": 9}], "old": [{"n": 1}]}]
    give(engine, "src", changes)
    script = files("src", "ts TIMESTAMP(3), n INT, unread AS PROCTIME()", format="canal-json")
    script += topic(kafka, "small", "ts TIMESTAMP(3) PRIMARY KEY, n INT", name, "upsert-kafka", value__format="csv")
    run_script(engine, script + "INSERT INTO small SELECT ts, n FROM src WHERE n < 5")
    key = b'{"ts":"2024-01-02 03:04:05"}'
    records = [(record.key(), record.value()) for record in read_records(kafka, name)]
    assert records == [(key, b"2024-01-02 03:04:05,1"), (key, None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "needs 'properties.group.id'"), (FROM_START | BOUNDED, "only in a BATCH job"), (FROM_START, "summer time")],
)
def test_what_would_skip_or_add_records_is_refused(engine, kafka, options, message):
    columns = "ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    script = topic(kafka, "src", columns, "t", format="json", **options) + table("gone", "ms BIGINT", "blackhole")
    script += "SET 'execution.runtime-mode' = 'streaming'; INSERT INTO gone SELECT ms FROM src"
    assert message in run_script(engine, script, "--check", status=2, env={"TZ": "Europe/Berlin"}).stderr


@only("mysql", "postgres")
def test_a_database_is_scanned_looked_up_and_upserted(engine, database):
    cities = filled(database, "id INT PRIMARY KEY, name VARCHAR(9), unused INT", "n, CONCAT('c', n), 0", 2)
    totals = database.create_table("city VARCHAR(9) PRIMARY KEY, n BIGINT")
    give(engine, "sales", [{"city": city} for city in (1, 2, 2, 9)])
    script = files("sales", "city INT, now_at AS PROCTIME()") + files("out", "name STRING, id STRING")
    script += "".join(database_table(database, name, "name STRING, id BIGINT", cities) for name in ("asked", "scanned"))
    script += database_table(database, "totals", "city STRING, n BIGINT, PRIMARY KEY (city) NOT ENFORCED", totals)
    script += """INSERT INTO `out` SELECT * FROM scanned;
        INSERT INTO totals SELECT c.name, COUNT(*) FROM sales s
        JOIN asked FOR SYSTEM_TIME AS OF s.now_at AS c ON c.id = s.city GROUP BY c.name"""
    for _ in range(2):
        run_script(engine, script)
    assert database.rows(totals) == [("c1", 1), ("c2", 2)]
    assert set(written(engine)) == {("c1", "1"), ("c2", "2")}


def test_shards_that_a_pattern_matches_are_one_table_with_their_names(engine, mysql):
    stem = mysql.table_name()
    mysql.drop_later(f"{stem}_1", f"{stem}_2")
    for shard in (1, 2):
        mysql.execute(f"CREATE TABLE {stem}_{shard} (id INT PRIMARY KEY, other INT) SELECT {shard} id, 0 other")
    login = {"hostname": "127.0.0.1", "port": mysql.port, "username": mysql.user, "password": mysql.password}
    columns = "id BIGINT, shard STRING METADATA FROM 'table_name' VIRTUAL"
    script = table("shards", columns, "mysql-cdc", database_name=mysql.name, table_name=f"{stem}_[0-9]", **login)
    script += files("out", "id BIGINT, shard STRING") + "SET 'execution.runtime-mode' = 'batch';"
    run_script(engine, script + "INSERT INTO `out` SELECT MAX(id), shard FROM shards GROUP BY shard")
    assert written(engine) == [(1, f"{stem}_1"), (2, f"{stem}_2")]


@pytest.mark.parametrize("form", ["csv", "avro", "json"])
def test_an_upsert_topic_is_read_in_any_format_of_rows(engine, kafka, form):
    name = kafka.create_topic(2)
    rows = [{"id": number, "note": f"n{number}"} for number in range(4)]
    changes = [{"type": "INSERT", "data": rows}, {"type": "DELETE", "data": rows[1:2]}]
    give(engine, "src", [*changes, {"type": "UPDATE", "data": [{"id": 2, "note": "new"}], "old": [{"note": "n2"}]}])
    formats = {"key__format": "csv" if form == "csv" else "json", "value__format": form}
    if form != "csv":
        formats["value__fields_include"] = "EXCEPT_KEY"
    notes = topic(kafka, "notes", "id INT PRIMARY KEY, note STRING", name, "upsert-kafka", **formats, **BOUNDED)
    source = files("src", "id INT, note STRING", format="canal-json")
    run_script(engine, f"{source}{notes} INSERT INTO notes SELECT * FROM src")
    run_script(engine, notes + files("out", "id INT, note STRING") + "INSERT INTO `out` SELECT * FROM notes")
    assert written(engine) == [(0, "n0"), (2, "new"), (3, "n3")]


DEBEZIUM = {"op": "c", "after": {"id": 1}, "ts_ms": 5, "source": {"db": "shop", "table": "orders", "ts_ms": 2000}}
MAXWELL = {"type": "insert", "data": {"id": 1}, "database": "shop", "table": "orders", "ts": 2}


@pytest.mark.parametrize(
    ("form", "record", "keys"),
    [
        ("debezium-json", DEBEZIUM, ("source.table", "source.timestamp")),
        ("debezium-json", {"schema": None, "payload": DEBEZIUM}, ("source.table", "source.timestamp")),
        ("maxwell-json", MAXWELL, ("table", "ingestion-timestamp")),
    ],
)
def test_the_envelope_of_a_change_gives_metadata_columns(engine, kafka, form, record, keys):
    name = kafka.create_topic(1)
    kafka.produce(name, [record])
    columns = "id INT, origin STRING METADATA FROM 'value.{}', ts TIMESTAMP_LTZ(3) METADATA FROM 'value.{}'"
    script = topic(kafka, "src", columns.format(*keys), name, format=form, **FROM_START, **BOUNDED)
    script += files("out", "id INT, origin STRING, ts TIMESTAMP(3)", sink__ignore__changelog="true")
    script += "INSERT INTO `out` SELECT * FROM src"
    run_script(engine, script, env={"TZ": "UTC"})
    assert written(engine) == [(1, "orders", "1970-01-01 00:00:02")]
    error = run_script(engine, script.replace(f"value.{keys[0]}", "value.colour"), "--check", status=2).stderr
    assert f"value.{keys[0]}" in error


def test_a_messages_value_and_headers_are_metadata(engine, kafka):
    name = kafka.create_topic(1)
    kafka.produce(name, ["7"], headers=[("trace", b"t")])
    columns = "id INT, `value` STRING METADATA, `headers_to_json_str` STRING METADATA"
    script = topic(kafka, "src", columns, name, format="csv", **FROM_START, **BOUNDED)
    run_script(engine, script + files("out", "id INT, a STRING, b STRING") + "INSERT INTO `out` SELECT * FROM src")
    assert written(engine) == [(7, "7", '{"trace":"t"}')]
