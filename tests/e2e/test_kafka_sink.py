"""What the Kafka sink writes, where, and what it refuses. test_kafka_exactly_once.py has its transactions."""

import json
import struct

import pytest

from support import read_json_lines, server_setting, unique_name, write_json_lines
from support.kafka_jobs import kafka_job, records
from support.kafka_sink import (
    assert_written,
    file_job,
    kafka_sink,
    proxy_to,
    read_records,
    wait_for_transactions,
    written_ids,
)
from test_kafka_connection import login, pkcs12_stores

DEAD_LETTERS = "dead_letters { LocalFile { path = rejected, file_format_type = json } }"


@pytest.fixture(params=["AT_LEAST_ONCE", "EXACTLY_ONCE"])
def semantics(request, kafka):
    if request.param == "AT_LEAST_ONCE":
        return "semantics = AT_LEAST_ONCE\n"
    markers = kafka.create_topic(1, config={"cleanup.policy": "compact"})
    return f"semantics = EXACTLY_ONCE\nmarker_topic = {markers}\n"


@pytest.fixture
def link(kafka, cleanup):
    return cleanup(proxy_to(kafka))


def murmur2(data):
    """Java's Utils.murmur2, as an unsigned number."""
    m, mask = 0x5BD1E995, 0xFFFFFFFF
    whole = len(data) // 4 * 4
    h = 0x9747B28C ^ len(data)
    for (k,) in struct.iter_unpack("<I", data[:whole]):
        k = k * m & mask
        h = (h * m & mask) ^ ((k ^ k >> 24) * m & mask)
    if whole < len(data):
        h = (h ^ int.from_bytes(data[whole:], "little")) * m & mask
    h = (h ^ h >> 13) * m & mask
    return h ^ h >> 15


def java_hash_code(text):
    h = 0
    for (unit,) in struct.iter_unpack(">H", text.encode("utf-16-be")):
        h = (31 * h + unit) & 0xFFFFFFFF
    return h


def test_the_reference_hashes_are_javas():
    known = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107, b"a-little-bit-long-string": -985981536}
    assert {key: murmur2(key) for key in known} == {key: value & 0xFFFFFFFF for key, value in known.items()}
    assert java_hash_code("hello") == 99162322


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ("", None, '{"id":1,"name":"é\\"","at":"2024-01-02T03:04:05.5","tags":["a",null],"gone":null}'),
        ("partition_key_fields = [name, id]", '{"name":"é\\"","id":1}', None),
        ("format = text", None, '1,é",2024-01-02 03:04:05.5,a\x02,'),
        ('format = text, field_delimiter = "||", partition_key_fields = [id, gone]', "1||", None),
    ],
)
def test_formats(engine, kafka, tmp_path, options, key, value):
    topic = kafka.create_topic(1)
    row = {"id": 1, "name": 'é"', "at": "2024-01-02 03:04:05.5", "tags": ["a", None]}
    write_json_lines(tmp_path / "in.json", [row])
    fields = 'id = int, name = string, at = timestamp, tags = "array<string>", gone = int'
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic, options), fields), "--strict")
    [record] = read_records(kafka, topic)
    assert record.key() == (key and key.encode())
    assert value is None or record.value().decode() == value


def test_keys_go_where_javas_producer_puts_them(engine, kafka, tmp_path):
    topic = kafka.create_topic(7)
    keys = [""] * 20 + ["21", "foobar", "abc", "a-little-bit-long-string", "é😀"] + ["k" * n for n in range(1, 30)]
    write_json_lines(tmp_path / "in.json", [{"key": key} for key in keys])
    sink = kafka_sink(kafka.bootstrap, topic, "format = text, partition_key_fields = [key]")
    engine.run(file_job(sink, "key = string"))
    found = sorted((record.key(), record.value(), record.partition()) for record in read_records(kafka, topic))
    assert found == sorted((key, key, (murmur2(key) & 0x7FFFFFFF) % 7) for key in map(str.encode, keys))


def test_the_rows_of_a_key_keep_their_order(engine, kafka, semantics):
    source, topic = kafka.create_topic(4), kafka.create_topic(3)
    rows = [{"id": number, "key": number % 20} for number in range(20_000)]
    kafka.produce(source, rows, key=lambda row: str(row["key"]))
    sink = kafka_sink(kafka.bootstrap, topic, semantics + "partition_key_fields = [key]")
    job = kafka_job(kafka.bootstrap, source, "schema { fields { key = int } }", env="parallelism = 3", sink=sink)
    engine.run(job)
    assert_written(kafka, topic, range(20_000))
    written = [json.loads(record.value()) for record in read_records(kafka, topic)]
    assert sorted(written, key=lambda row: row["key"]) == sorted(rows, key=lambda row: row["key"])


def test_a_fixed_partition(engine, kafka, tmp_path):
    topic = kafka.create_topic(3)
    write_json_lines(tmp_path / "in.json", records(range(50)))
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic, "partition = 2"), env="parallelism = 2"))
    assert kafka.end_offsets(topic) == {0: 0, 1: 0, 2: 50}


def test_assigned_partitions(engine, kafka, tmp_path):
    topic = kafka.create_topic(5)
    others = [f"{word} {number}" for word in ("hat", "é", "帽", "😀") for number in range(8)]
    wanted = {"a shoe": 0, "a coat": 1, "a coat and a shoe": 0}
    wanted |= {text: 2 + (java_hash_code(text) & 0x7FFFFFFF) % 3 for text in others}
    write_json_lines(tmp_path / "in.json", [{"text": text} for text in wanted])
    sink = kafka_sink(kafka.bootstrap, topic, "format = text, assign_partitions = [shoe, coat]")
    engine.run(file_job(sink, "text = string"))
    assert {record.value().decode(): record.partition() for record in read_records(kafka, topic)} == wanted


def test_only_the_bad_rows_are_rejected(engine, kafka, tmp_path, semantics):
    usual = kafka.create_topic(1)
    small = kafka.create_topic(1, config={"max.message.bytes": 5000})
    compacted = kafka.create_topic(1, config={"cleanup.policy": "compact"})
    good = [{"id": n, "to": (usual, small)[n % 2], "pad": "x" * 500} for n in range(200)]
    bad = {
        "which names the topic, is null": {},
        'is "no such name": a topic\'s name has': {"to": "no such name"},
        "is not for rows": {"to": "__consumer_offsets"},
        f"max.message.bytes of the topic {small} is 5000": {"to": small, "pad": "x" * 5000},
        "the property max.request.size is 100000": {"to": usual, "pad": "x" * 100_000},
        "is compacted, and so needs keys": {"to": compacted},
    }
    write_json_lines(tmp_path / "in.json", good[:100] + list(bad.values()) + good[100:])
    sink = kafka_sink(kafka.bootstrap, "${to}", semantics, {"max.request.size": 100_000})
    engine.run(file_job(sink, "id = int, to = string, pad = string", DEAD_LETTERS))

    assert_written(kafka, usual, range(0, 200, 2))
    assert_written(kafka, small, range(1, 200, 2))
    letters = read_json_lines(tmp_path / "rejected")
    assert len(letters) == len(bad)
    for cause, row in bad.items():
        assert [json.loads(letter["record"]) for letter in letters if cause in letter["cause"]] == [row], cause


def test_a_row_whose_topic_the_brokers_do_not_create_is_rejected(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    colliding = topic.replace("_", ".")  # Kafka takes the two names for one.
    write_json_lines(tmp_path / "in.json", [{"id": n, "to": (topic, colliding)[n % 2]} for n in range(20)])
    engine.run(file_job(kafka_sink(kafka.bootstrap, "${to}"), "id = int, to = string", DEAD_LETTERS))
    assert written_ids(kafka, topic) == list(range(0, 20, 2))
    letters = read_json_lines(tmp_path / "rejected")
    assert [f"the topic {colliding} does not exist" in letter["cause"] for letter in letters] == [True] * 10


def test_a_row_that_is_too_large_stops_a_job_without_dead_letters(engine, kafka, tmp_path):
    topic = kafka.create_topic(1, config={"max.message.bytes": 2000})
    write_json_lines(tmp_path / "in.json", [{"pad": "x" * 1890}, {"pad": "x" * 1891}])
    result = engine.run(file_job(kafka_sink(kafka.bootstrap, topic), "pad = string"), status=1)
    assert "in.json, line 2" in result.stderr
    assert "the record takes 2001 bytes" in result.stderr


@pytest.mark.parametrize(
    ("options", "config", "message"),
    [
        ("partition = 2", {}, "has no partition 2, only 0 to 1"),
        ("assign_partitions = [a, b]", {}, "assign_partitions needs 3 partitions"),
        ("", {"cleanup.policy": "compact"}, "set partition_key_fields"),
    ],
)
def test_a_topic_that_can_take_no_row_stops_the_job_at_its_start(engine, kafka, tmp_path, options, config, message):
    topic = kafka.create_topic(2, config=config)
    write_json_lines(tmp_path / "in.json", records([1]))
    job = file_job(kafka_sink(kafka.bootstrap, topic, options), env=DEAD_LETTERS)
    assert message in engine.run(job, status=1).stderr


def test_a_missing_topic_is_created_if_the_brokers_do_that(engine, kafka, tmp_path):
    topic = unique_name("topic")
    write_json_lines(tmp_path / "in.json", records([1]))
    engine.run(file_job(kafka_sink(kafka.bootstrap, topic)))
    assert written_ids(kafka, topic) == [1]
    kafka.delete_topic(topic)


@pytest.mark.parametrize(
    ("topic", "options", "config", "message"),
    [
        ("a,b", "", {}, "is not the name of one topic"),
        ("${nope}", "", {}, 'topic: the input has no column "nope"; its columns are id'),
        ("t", "partition_key_fields = [ID]", {}, 'partition_key_fields: the input has no column "ID"'),
        ("t", "partition = 1, partition_key_fields = [id]", {}, "exclude each other"),
        ("t", "format = bson", {}, "bson"),
        ("t", "marker_topic = t", {}, "the markers need a topic of their own"),
        ("t", "", {"partitioner.class": "my.Partitioner"}, "partitioner.class is not supported"),
        ("t", "", {"compression.type": "rar"}, "the property compression.type"),
    ],
)
def test_wrong_options(engine, closed_address, topic, options, config, message):
    job = file_job(kafka_sink(closed_address, topic, options, config))
    assert message in engine.run(job, "--check", status=2).stderr


def test_javas_producer_properties(engine, kafka, tmp_path, semantics):
    topic = kafka.create_topic(1)
    write_json_lines(tmp_path / "in.json", records(range(1000)))
    config = {
        "acks": "all",
        "batch.size": 16384,
        "buffer.memory": 33554432,
        "compression.type": "zstd",
        "compression.zstd.level": 5,
        "delivery.timeout.ms": 2_000_000,
        "linger.ms": 20,
        "max.block.ms": 1000,
        "max.in.flight.requests.per.connection": 10,
        "request.timeout.ms": 60000,
        "transaction.timeout.ms": 30000,
        "value.serializer": "org.apache.kafka.common.serialization.ByteArraySerializer",
    }
    result = engine.run(file_job(kafka_sink(kafka.bootstrap, topic, semantics, config)), "--strict")
    assert "librdkafka" not in result.stderr
    assert_written(kafka, topic, range(1000))


def test_properties_that_would_lose_rows_are_overruled(engine, closed_address):
    job = file_job(kafka_sink(closed_address, "t", config={"acks": 0, "retries": 0}))
    warnings = engine.run(job, "--check").stderr
    assert "acks has no effect" in warnings
    assert "retries has no effect" in warnings


def test_a_failed_delivery_fails_the_checkpoint(engine, kafka, link):
    source, topic = kafka.create_topic(1), kafka.create_topic(1)
    sink = kafka_sink(link.address, topic, config={"delivery.timeout.ms": 500})
    job = kafka_job(kafka.bootstrap, source, mode="STREAMING", env="job.retry.times = 0", sink=sink)
    kafka.produce(source, records([1]))
    process = engine.start(job)
    process.wait_until(lambda: written_ids(kafka, topic) == [1], "the first row")
    link.cut(refuse=True)
    kafka.produce(source, records([2]))
    assert f"cannot deliver records to the topic {topic}" in process.wait(status=1).stderr

    link.resume()
    process = engine.start(job)
    process.wait_until(lambda: 2 in written_ids(kafka, topic), "the row that was not delivered")
    process.terminate()


@pytest.mark.parametrize("lost", ["source", "sink"])
def test_a_lost_broker_is_a_fault_that_job_retry_covers(engine, kafka, link, lost):
    source, topic = kafka.create_topic(1), kafka.create_topic(1)
    servers = {"source": kafka.bootstrap, "sink": kafka.bootstrap, lost: link.address}
    impatient = "unavailable.timeout-millis = 300"
    sink = kafka_sink(servers["sink"], topic, impatient if lost == "sink" else "")
    env = "job.retry.interval.seconds = 0"
    options = impatient if lost == "source" else ""
    process = engine.start(kafka_job(servers["source"], source, options, mode="STREAMING", env=env, sink=sink))
    process.wait_for_log("is complete")
    link.cut(refuse=True)
    kafka.produce(source, records([1]))
    process.wait_for_log("retry 1 of")
    link.resume()
    process.wait_until(lambda: written_ids(kafka, topic) == [1], "the row")
    process.terminate()


def test_a_replay_reads_only_the_committed_letters_of_a_topic(engine, kafka, tmp_path):
    topic = unique_name("letters")
    write_json_lines(tmp_path / "in.json", [{"id": "bad"}])
    job = file_job("Console {}", env=f"dead_letters {{ {kafka_sink(kafka.bootstrap, topic)} }}")

    def waiting(status=0):
        return engine.run(job, "replay", "--dry-run", status=status).stderr

    assert "0 waiting" in waiting()
    kafka.create_topic(1, name=topic)  # Reading has not created it.
    engine.run(job)
    [letter] = (json.loads(record.value()) for record in read_records(kafka, topic))
    producer = kafka.transactional_producer()
    producer.begin_transaction()
    kafka.produce(topic, [letter | {"number": 2}], producer=producer)
    log = waiting()
    assert "1 waiting" in log
    assert "where a transaction is still open" in log
    producer.abort_transaction()
    kafka.produce(topic, [letter | {"number": 3}])
    wait_for_transactions(kafka, topic)
    assert "2 waiting" in waiting()
    kafka.produce(topic, ["junk"])
    assert "is no row of this sink" in waiting(status=1)


def test_a_full_queue_blocks(engine, kafka, link):
    source, topic = kafka.create_topic(1), kafka.create_topic(1)
    sink = kafka_sink(link.address, topic, config={"buffer.memory": 20_000})
    process = engine.start(kafka_job(kafka.bootstrap, source, mode="STREAMING", sink=sink))
    kafka.produce(source, records([0]))
    process.wait_until(lambda: written_ids(kafka, topic) == [0], "the first row")
    link.stall(replies_only=True)
    kafka.produce(source, records(range(1, 5000)))
    process.wait_until(link.holding.is_set, "an answer that is held back")
    assert kafka.end_offsets(topic)[0] < 100  # Each record counts for over 200 bytes.
    link.resume()
    process.wait_until(lambda: kafka.end_offsets(topic)[0] >= 5000, "all rows")
    process.terminate()
    assert written_ids(kafka, topic) == list(range(5000))


@pytest.mark.parametrize("listener", ["KAFKA_SSL_BOOTSTRAP", "KAFKA_SASL_SSL_BOOTSTRAP"])
def test_tls_and_sasl(engine, kafka, tmp_path, tls_dir, semantics, listener):
    topic = kafka.create_topic(1)
    write_json_lines(tmp_path / "in.json", records([7]))
    secrets = [server_setting("KAFKA_SASL_PASSWORD"), server_setting("TLS_PASSWORD")]
    config = pkcs12_stores(tls_dir) | {"debug": "all"}
    if "SASL" in listener:
        config |= login(secrets[0], "SASL_SSL")
    sink = kafka_sink(server_setting(listener), topic, semantics, config)
    result = engine.run(file_job(sink, env="checkpoint.interval = 100"))
    assert_written(kafka, topic, [7])
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".etl-engine").rglob("*") if path.is_file())
    assert not any(secret in result.stdout + result.stderr or secret.encode() in stored for secret in secrets)


def test_a_wrong_password_is_reported_and_not_shown(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", records([7]))
    sink = kafka_sink(server_setting("KAFKA_SASL_BOOTSTRAP"), "t", config=login("hush-hush"))
    result = engine.run(file_job(sink), status=1)
    assert "authentication failed" in result.stderr
    assert "hush-hush" not in result.stdout + result.stderr


@pytest.mark.parametrize("place", ["sink", "dead_letters"])
def test_the_embedded_cluster_refuses_a_kafka_sink(engine, tmp_path, closed_address, place):
    write_json_lines(tmp_path / "in.json", records([7]))
    sink = kafka_sink(closed_address, "out")
    blocks = {"sink": sink} if place == "sink" else {"env": f"dead_letters {{ {sink} }}"}
    result = engine.run(kafka_job(closed_address, "in", **blocks), "--embedded-kafka", "in=in.json", status=2)
    assert "will not write to the real one" in result.stderr
