"""The parts of a Kafka record beside its value, the formats, and many tables in one source."""

import json

import pytest

from support import read_json_lines, write_json_lines
from support.files import visible_files
from support.jdbc import jdbc_sink
from support.kafka_sink import file_job, kafka_sink, read_records
from support.letters import file_sink, letters_job, sql

ID_SCHEMA = "schema { fields { id = int } }"
NOON = 1_740_830_400_123  # 2025-03-01 12:00:00.123 UTC


def kafka_source(kafka, topic, options=ID_SCHEMA):
    return f'Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", start_mode = earliest, {options} }}'


def job(source, sink=None, env=""):
    return f"env {{ {env} }}\nsource {{ {source} }}\nsink {{ {sink or file_sink()} }}"


def whole(record):
    return record.partition(), record.key(), record.value(), record.headers(), record.timestamp()[1]


def test_each_part_of_a_record_can_be_a_column(engine, kafka, tmp_path):
    topic = kafka.create_topic(2)
    headers = [("trace", b"first"), ("none", None), ("trace", "é".encode())]
    kafka.produce(topic, [None, {"id": 1}], partition=1, key="k", headers=headers, timestamp=NOON)
    kafka.produce(topic, [{"id": 2}], partition=0, timestamp=NOON + 1)
    parts = "t = topic, p = partition, o = offset, ms = timestamp, at = time, kind = timestamp_type, k = key"
    options = f"{ID_SCHEMA}, kafka_headers_fields = [trace], message_columns {{ {parts}, b = key_bytes, h = headers }}"
    engine.run(job(kafka_source(kafka, topic, options)), env={"TZ": "Asia/Shanghai"})
    first, second = sorted(read_json_lines(tmp_path / "out"), key=lambda row: row["id"])
    assert first == {
        **{"id": 1, "trace": "é", "t": topic, "p": 1, "o": 1, "ms": NOON, "at": "2025-03-01T12:00:00.123"},
        **{"kind": "CREATE_TIME", "k": "k", "b": "aw==", "h": {"none": None, "trace": "é"}},
    }
    assert (second["trace"], second["k"], second["b"], second["h"], second["p"]) == (None, None, None, {}, 0)


def test_a_key_that_is_not_text_is_a_bad_row_and_shifts_no_other(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    keys = {1: b"a", 2: b"\xff", "x": b"c", 4: b"d"}
    kafka.produce(topic, [{"id": number} for number in keys], key=lambda value: keys[value["id"]])
    options = f"{ID_SCHEMA}, format_error_handle_way = skip, message_columns {{ o = offset, k = key }}"
    result = engine.run(job(kafka_source(kafka, topic, options)))
    assert read_json_lines(tmp_path / "out") == [{"id": 1, "o": 0, "k": "a"}, {"id": 4, "o": 3, "k": "d"}]
    assert "offset 1" in result.stderr and "read it as key_bytes" in result.stderr


@pytest.mark.parametrize("semantics", ["NON", "EXACTLY_ONCE"])
def test_native_copies_a_topic_exactly(engine, kafka, semantics):
    original, copy = kafka.create_topic(3), kafka.create_topic(3)
    kafka.produce(original, [b"\x00\xff", None, b""] * 50, key=b"\xfe", partition=2, headers=[("a", b"1"), ("b", None)])
    kafka.produce(original, [b"%d" % number for number in range(300)], timestamp=NOON)
    sink = kafka_sink(kafka.bootstrap, copy, f"format = NATIVE, semantics = {semantics}")
    engine.run(job(kafka_source(kafka, original, "format = NATIVE"), sink, "parallelism = 2"))
    found, wanted = (
        sorted(map(whole, read_records(kafka, topic)), key=lambda parts: parts[0]) for topic in (copy, original)
    )
    assert found == wanted and len(found) == 450


def test_a_sink_takes_the_key_the_time_and_headers_from_columns(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    write_json_lines(tmp_path / "in.json", [{"id": 7, "at": "2025-03-01 12:00:00.123", "trace": "t", "hop": None}])
    options = "kafka_headers_fields = [trace, hop], message_columns { id = key, at = time }"
    fields = "id = int, at = timestamp, trace = string, hop = int"
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic, options), fields), env={"TZ": "America/New_York"})
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic, "kafka_message_value_fields = [trace, id]"), fields))
    first, second = read_records(kafka, topic)
    value = b'{"id":7,"at":"2025-03-01T12:00:00.123"}'
    assert whole(first) == (0, b"7", value, [("trace", b"t"), ("hop", None)], NOON)
    assert second.value() == b'{"trace":"t","id":7}'


def test_records_with_and_without_a_time_keep_their_order(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    write_json_lines(tmp_path / "in.json", [{"id": n, "ms": NOON if n % 7 < 2 else None} for n in range(100)])
    sink = kafka_sink(kafka.bootstrap, topic, "message_columns { id = key, ms = timestamp }")
    engine.run(file_job(sink, "id = int, ms = bigint"))
    found = [(record.key(), record.timestamp()[1] == NOON) for record in read_records(kafka, topic)]
    assert found == [(b"%d" % n, n % 7 < 2) for n in range(100)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [({"p": 5}, "has no partition 5"), ({"p": -1}, "no topic has a partition -1"), ({"ms": -7}, "after the start of")],
)
def test_a_place_or_time_that_kafka_lacks_is_a_bad_row(engine, kafka, tmp_path, row, cause):
    write_json_lines(tmp_path / "in.json", [row])
    sink = kafka_sink(kafka.bootstrap, kafka.create_topic(1), "message_columns { p = partition, ms = timestamp }")
    assert cause in engine.run(file_job(sink, "p = int, ms = bigint"), status=1).stderr


def test_a_replayed_row_has_its_key_headers_and_time(engine, kafka, tmp_path, mailbox):
    topic = kafka.create_topic(1)
    kafka.produce(topic, [{"id": 0}], key=b"\xff", headers=[("h", b"v")], timestamp=NOON)
    options = f"{ID_SCHEMA}, message_columns {{ k = key_bytes, h = headers, ms = timestamp, t = topic }}"
    source = kafka_source(kafka, topic, options)
    engine.run(letters_job(mailbox, source=source, transform=sql("select * from t where 1 / id = 1")))
    assert json.loads(mailbox.letters()[0]["record"])["value"] == {"text": '{"id": 0}'}
    kafka.delete_topic(topic)
    engine.run(letters_job(mailbox, source=source, transform=sql("select * from t")), "replay")
    assert read_json_lines(tmp_path / "out") == [{"id": 0, "k": "/w==", "h": {"h": "v"}, "ms": NOON, "t": topic}]


# Every later release must replay this.
FIRST_KEPT_MESSAGE = (
    '{"kafka_message":1,"timestamp":7,"log_append_time":true,"key":{"base64":"/w=="},'
    '"headers":[{"name":{"text":"h"},"value":null}],"value":{"text":"{\\"id\\":1}"}}'
)


def test_the_first_format_of_a_kept_message_is_replayed(engine, kafka, tmp_path, mailbox):
    topic = kafka.create_topic(1)
    kafka.produce(topic, ["not JSON"])
    parts = "k = key_bytes, h = headers, ms = timestamp, kind = timestamp_type"
    job_text = letters_job(mailbox, source=kafka_source(kafka, topic, f"{ID_SCHEMA}, message_columns {{ {parts} }}"))
    engine.run(job_text)
    (file,) = visible_files(tmp_path / "letters")
    write_json_lines(file, [mailbox.letters()[0] | {"record": FIRST_KEPT_MESSAGE}])
    engine.run(job_text, "replay")
    wanted = {"id": 1, "k": "/w==", "h": {"h": None}, "ms": 7, "kind": "LOG_APPEND_TIME"}
    assert read_json_lines(tmp_path / "out") == [wanted]


def test_a_replay_invents_no_key(engine, kafka, tmp_path, mailbox):
    topic = kafka.create_topic(1)
    kafka.produce(topic, [{"id": "a"}], key="k")
    engine.run(letters_job(mailbox, source=kafka_source(kafka, topic)))
    keyed = kafka_source(kafka, topic, "schema { fields { id = string } }, message_columns { k = key }")
    assert "holds only the message's value" in engine.run(letters_job(mailbox, source=keyed), "replay").stderr
    assert read_json_lines(tmp_path / "out") == []


def test_a_batch_can_end_at_a_time(engine, kafka, tmp_path):
    topic = kafka.create_topic(2)
    for number in range(6):
        kafka.produce(topic, [{"id": number}], partition=0, timestamp=NOON + number)
    kafka.produce(topic, [{"id": 9}], partition=1, timestamp=NOON)
    engine.run(job(kafka_source(kafka, topic, f"{ID_SCHEMA}, start_mode.end_timestamp = {NOON + 3}")))
    assert sorted(row["id"] for row in read_json_lines(tmp_path / "out")) == [0, 1, 2, 9]


def two_tables(kafka, orders, users):
    return f"""Kafka {{
        bootstrap.servers = "{kafka.bootstrap}"
        tables_configs = [
          {{ topic = {orders}, start_mode = earliest, schema {{ table = shop.orders, fields {{ id = int }} }} }}
          {{ topic = "{users}.*", pattern = true, format = text, start_mode = earliest
            schema {{ table = shop.users, fields {{ id = int, name = string }} }} }}
        ]
    }}"""


def test_many_tables_keep_their_schemas_and_resume(engine, kafka, tmp_path):
    orders, users = kafka.create_topic(3), kafka.create_topic(3)
    env = "job.mode = STREAMING, checkpoint.interval = 100, parallelism = 2"
    streaming = job(two_tables(kafka, orders, users), file_sink("out/${table_name}"), env)
    for end in (2000, 4000):
        kafka.produce(orders, [{"id": number} for number in range(end - 2000, end)])
        kafka.produce(users, [f"{number},n" for number in range(end - 2000, end)])
        run = engine.start(streaming)
        run.wait_until(lambda end=end: len(read_json_lines(tmp_path / "out")) >= 2 * end, "the rows of both tables")
        run.kill()
    assert sorted(row["id"] for row in read_json_lines(tmp_path / "out/orders")) == list(range(4000))
    by_id = sorted(read_json_lines(tmp_path / "out/users"), key=lambda row: row["id"])
    assert by_id == [{"id": number, "name": "n"} for number in range(4000)]


def test_the_letters_of_many_tables_go_back_to_their_own(engine, kafka, tmp_path, mailbox):
    orders, users = kafka.create_topic(1), kafka.create_topic(1)
    kafka.produce(orders, [{"id": 0}, {"id": 1}])
    kafka.produce(users, ["0,a", "1,b"])
    parts = {"source": two_tables(kafka, orders, users), "sink": file_sink("out/${table_name}")}
    engine.run(letters_job(mailbox, transform=sql("select * from t where 1 / id = 1"), **parts))
    assert sorted(letter["stage"] for letter in mailbox.letters()) == ["Sql[shop.orders]", "Sql[shop.users]"]
    engine.run(letters_job(mailbox, transform=sql("select * from t"), **parts), "replay")
    assert sorted(row["id"] for row in read_json_lines(tmp_path / "out/orders")) == [0, 1]
    assert sorted(row["name"] for row in read_json_lines(tmp_path / "out/users")) == ["a", "b"]


@pytest.mark.parametrize(
    "name", ["json", "text", "csv", "avro", "canal_json", "debezium_json", "maxwell_json", "ogg_json"]
)
def test_a_format_comes_back_through_kafka(engine, kafka, tmp_path, name):
    topic = kafka.create_topic(1)
    fields = 'id = bigint, name = string, total = "decimal(9, 2)", day = date'
    rows = [
        {"id": 2**62 + 1, "name": "山 😀", "total": 7.9, "day": "1969-12-31"},
        dict.fromkeys(("name", "total", "day")) | {"id": 0},
    ]
    write_json_lines(tmp_path / "in.json", rows)
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic, f"format = {name}, partition_key_fields = [id]"), fields))
    options = f"format = {name}, debezium_record_include_schema = false, schema {{ fields {{ {fields} }} }}"
    engine.run(job(kafka_source(kafka, topic, options)))
    assert read_json_lines(tmp_path / "out") == rows


@pytest.mark.parametrize("name", ["text", "csv", "avro", "canal_json", "debezium_json", "maxwell_json", "ogg_json"])
def test_skip_covers_the_bad_values_of_every_format(engine, kafka, name):
    topic = kafka.create_topic(1)
    kafka.produce(topic, [b"abc", b"\xff\xfe\xfd"])
    options = f"format = {name}, {ID_SCHEMA}"
    assert "partition 0, offset 0" in engine.run(job(kafka_source(kafka, topic, options)), status=1).stderr
    skipping = kafka_source(kafka, topic, f"{options}, format_error_handle_way = skip")
    assert "2 rows read, 0 written, 0 filtered, 2 rejected" in engine.run(job(skipping)).stderr


def test_changes_are_keyed_by_their_primary_key_and_reach_a_table_in_order(engine, kafka, open_database):
    first, second = kafka.create_topic(1), kafka.create_topic(4)
    changes = [{"type": "INSERT", "data": [{"id": number, "v": 0} for number in range(40)]}]
    changes += [
        {"type": "UPDATE", "data": [{"id": n, "v": v}], "old": [{"v": v - 1}]} for v in (1, 2) for n in range(40)
    ]
    changes += [{"type": "DELETE", "data": [{"id": number, "v": 2} for number in range(1, 40, 2)]}]
    kafka.produce(first, changes)
    schema = "schema { fields { id = int, v = int }, primaryKey { columnNames = [id] } }"
    relay = kafka_sink(kafka.bootstrap, second, "format = debezium_json")
    engine.run(job(kafka_source(kafka, first, f"format = canal_json, {schema}"), relay, "parallelism = 2"))
    assert {record.key() for record in read_records(kafka, second)} == {b'{"id":%d}' % number for number in range(40)}

    database = open_database("postgres")
    table = database.table_name("changed")
    source = kafka_source(kafka, second, f"format = debezium_json, debezium_record_include_schema = false, {schema}")
    engine.run(job(source, jdbc_sink(database, table), "parallelism = 3"))
    assert sorted(database.rows(table, "id, v")) == [(number, 2) for number in range(0, 40, 2)]


def test_changes_without_a_key_or_a_kind_are_warned_of(engine, kafka):
    source = kafka_source(kafka, "a", f"format = canal_json, {ID_SCHEMA}")
    log = engine.run(job(source, kafka_sink(kafka.bootstrap, "b")), "--check").stderr
    assert "set partition_key_fields" in log and "writes like inserts" in log


def test_a_record_of_16_mib_passes_through(engine, kafka, tmp_path):
    limit = 20 << 20
    first, second = (kafka.create_topic(1, config={"max.message.bytes": str(limit)}) for _ in range(2))
    row = {"id": 1, "text": "é" * (8 << 20)}
    kafka.produce(first, [row])
    schema = "schema { fields { id = int, text = string } }"
    engine.run(
        job(kafka_source(kafka, first, schema), kafka_sink(kafka.bootstrap, second, config={"max.request.size": limit}))
    )
    engine.run(job(kafka_source(kafka, second, schema)))
    assert read_json_lines(tmp_path / "out") == [row]
