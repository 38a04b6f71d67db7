"""Avro and Protobuf in messages and files, held against fastavro and Google's own library."""

import datetime
import io
import json
import uuid
import zlib
from decimal import Decimal

import cramjam
import fastavro
import pytest
from google.protobuf import proto

from support import read_json_lines, write_json_lines
from support.binary import Topic, declared, logical, option, proto_classes, record, to_avro
from support.files import visible_files
from support.kafka_sink import file_job
from support.letters import Mailbox, letters_job


@pytest.fixture
def topic(engine, kafka):
    return Topic(engine, kafka)


def files_job(options, mailbox=None):
    source = f'LocalFile {{ path = "in"\n{options} }}'
    if mailbox:
        return letters_job(mailbox, source=source)
    return f'source {{ {source} }}\nsink {{ LocalFile {{ path = "out", file_format_type = json }} }}'


def put(tmp_path, name, content):
    (tmp_path / "in").mkdir(exist_ok=True)
    (tmp_path / "in" / name).write_bytes(content)


def avro_file(schema, values, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, values, **options)
    return out.getvalue()


FIELDS = """
    s = string, n = smallint, big = bigint, f = float, raw = bytes, day = date, at = timestamp,
    price = "decimal(38, 4)", tags = "array<string>", sizes = "map<string, double>", inner { ok = boolean }
"""
ROW = {
    "s": "é😀",
    "n": -7,
    "big": -(2**63),
    "f": 0.5,
    "raw": "AP8=",
    "day": "0001-01-01",
    "at": "1969-12-31T23:59:59.123",
    "price": -1.25,
    "tags": ["a", None],
    "sizes": {"k": 1e300},
    "inner": {"ok": True},
}
NULLS = dict.fromkeys(ROW) | {"inner": {"ok": None}}
VALUE = ROW | {
    "raw": b"\0\xff",
    "day": datetime.date(1, 1, 1),
    "at": datetime.datetime.fromisoformat(ROW["at"]),
    "price": Decimal("-1.2500"),
}
SEATUNNELS_SCHEMA = record(
    s=["null", "string"],
    n=["null", "int"],
    big=["null", "long"],
    f=["null", "float"],
    raw=["null", "bytes"],
    day=["null", logical("int", "date")],
    at=["null", logical("long", "local-timestamp-millis")],
    price=["null", logical("bytes", "decimal", precision=38, scale=4)],
    tags=["null", {"type": "array", "items": ["null", "string"]}],
    sizes=["null", {"type": "map", "values": ["null", "double"]}],
    inner=record("inner", ok=["null", "boolean"]),
)


def test_avro_messages_have_seatunnels_bytes_and_come_back(topic):
    finer = ROW | {"at": "2024-01-01T00:00:00.000001"}
    topic.write(FIELDS, [ROW, finer, NULLS], "format = avro")
    value = VALUE | {"at": -877}
    assert topic.values() == [to_avro(SEATUNNELS_SCHEMA, value), to_avro(SEATUNNELS_SCHEMA, NULLS)]
    assert ["truncate_time_fraction" in cause for cause in topic.causes()] == [True]
    topic.read("format = avro\n" + declared(FIELDS))
    assert topic.rows() == [ROW, NULLS]


def test_columns_come_from_an_avro_schema(topic):
    point = record("geo.Point", x="int")
    schema = record(
        id=logical("string", "uuid"),
        at=logical("long", "timestamp-micros"),
        time=logical("int", "time-millis"),
        price=logical("fixed", "decimal", name="D", size=5, precision=9, scale=2),
        suit={"type": "enum", "name": "Suit", "symbols": ["CLUBS", "HEARTS"]},
        start=point,
        end=["geo.Point", "null"],
        either=["null", "string", "long"],
        chain=record("Link", n="int", next=["null", "Link"]),
    )
    plain = {"suit": "HEARTS", "start": {"x": 1}, "end": {"x": 2}, "either": 5}
    plain["chain"] = {"n": 1, "next": {"n": 2, "next": {"n": 3, "next": None}}}
    at = datetime.datetime.fromisoformat("2024-05-06T10:00:00.000001+02:00")
    value = {"id": uuid.UUID(int=1), "at": at, "time": datetime.time(1, 2, 3, 4000), "price": Decimal("-0.01")}
    topic.produce(to_avro(schema, value | plain), b"\x80")
    topic.read("format = avro\n" + option("avro_schema", schema))
    texts = {"id": str(value["id"]), "at": "2024-05-06T08:00:00.000001", "time": "01:02:03.004", "price": -0.01}
    assert topic.rows() == [texts | plain]
    assert topic.causes() == ["cannot read it as Avro: field id: the bytes end too early"]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_avro_files_go_both_ways(engine, tmp_path, codec):
    rows = [ROW | {"big": number} for number in range(3000)]  # Several blocks.
    values = [VALUE | {"big": number} for number in range(3000)]
    write_json_lines(tmp_path / "in.json", [*rows, dict.fromkeys(ROW)])
    engine.run(file_job(f'LocalFile {{ path = made, file_format_type = avro, avro_codec = "{codec}" }}', FIELDS))
    [made] = visible_files(tmp_path / "made")
    reader = fastavro.reader(io.BytesIO(made.read_bytes()))
    assert (reader.codec, list(reader)) == (codec, [*values, dict.fromkeys(ROW)])

    put(tmp_path, "a.avro", avro_file(SEATUNNELS_SCHEMA, [value | {"at": -877} for value in values], codec=codec))
    engine.run(files_job("file_format_type = avro\n" + declared(FIELDS)))
    assert read_json_lines(tmp_path / "out") == rows


def test_a_dead_letter_of_an_avro_file_is_replayed_without_the_file(engine, tmp_path):
    put(tmp_path, "a.avro", avro_file(record(id="int", v="long"), [{"id": 1, "v": 1}, {"id": 2, "v": 2**40}]))
    put(tmp_path, "b.avro", avro_file(record(v="string", more="int", ID="int"), [{"ID": 3, "v": "3", "more": 0}]))
    mailbox = Mailbox.in_folder(tmp_path / "letters")
    engine.run(files_job("file_format_type = avro\n" + declared("id = int, v = int"), mailbox))
    assert ["field v" in letter["cause"] for letter in mailbox.letters()] == [True]
    (tmp_path / "in/a.avro").unlink()
    engine.run(files_job("file_format_type = avro\n" + declared("id = int, v = bigint"), mailbox), "replay")
    assert sorted((row["id"], row["v"]) for row in read_json_lines(tmp_path / "out")) == [(1, 1), (2, 2**40), (3, 3)]


SYNC = b"s" * 16


def with_block(codec, count, block, schema=None):
    header = avro_file(schema or record(v="bytes"), [], codec=codec, sync_marker=SYNC)
    return header + to_avro("long", count) + to_avro("bytes", block) + SYNC


def deflate_bomb():
    packer = zlib.compressobj(wbits=-15)
    megabyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return with_block("deflate", 1, megabyte * 4096)


def zstandard_bomb():
    return with_block("zstandard", 1, bytes(cramjam.zstd.compress(bytes(1 << 20))) * 4096)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (deflate_bomb, "unpacks to more than"),
        (zstandard_bomb, "unpacks to more than"),
        (lambda: with_block("snappy", 1, b"\xff\xff\xff\xff\x0f1234"), "unpacks to more than"),
        (lambda: with_block("snappy", 1, b"\x01\x00\x001234"), "a compressed block is damaged"),
        (lambda: with_block("null", 2**60, b"", record(v="null")), "far more values"),
        (lambda: with_block("null", 1, b"\0\0"), "more bytes than its records"),
        (lambda: with_block("null", 1, b"\0")[:-1] + b"x", "sync marker"),
        (lambda: with_block("null", 1, b"\0")[:-1], "cut short"),
        (lambda: with_block("bzip2", 1, b""), 'codec "bzip2" is not supported'),
        (lambda: b'{"v": 1}\n', "not an Avro container file"),
    ],
)
def test_a_damaged_or_hostile_avro_file_is_refused(engine, tmp_path, content, cause):
    put(tmp_path, "a.avro", content())
    process = engine.start(files_job("file_format_type = avro\n" + declared("v = bytes")))
    stderr = process.wait(status=1).stderr
    assert cause in stderr
    assert "a.avro" in stderr


@pytest.mark.memory
@pytest.mark.parametrize("content", [deflate_bomb, zstandard_bomb])
def test_an_avro_file_that_unpacks_to_too_much_is_refused_in_bounded_memory(engine, tmp_path, content):
    put(tmp_path, "a.avro", content())
    process = engine.start(files_job("file_format_type = avro\n" + declared("v = bytes")))
    process.wait(status=1)
    assert process.peak_rss < 400 << 20


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_record_of_16_mib_goes_through_a_file(engine, tmp_path, kind):
    row = {"v": "x" * (16 << 20)}
    write_json_lines(tmp_path / "in.json", [row])
    options = f"file_format_type = {kind}\n"
    if kind == "protobuf":
        options += option("protobuf_schema", 'syntax = "proto3"; message M { string v = 1; }')
    engine.run(file_job(f'LocalFile {{ path = "in"\n{options} }}', "v = string"))
    engine.run(files_job(options + declared("v = string")))
    assert read_json_lines(tmp_path / "out") == [row]


PERSON = """
    syntax = "proto3";
    package shop;
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    message Other {}
    message Person {
      enum Role { GUEST = 0; STAFF = 5; }
      message Address { string city = 1; repeated sint64 floors = 2; }
      int32 id = 1;
      uint64 serial = 2;
      optional double score = 3;
      bytes photo = 4;
      Role role = 5;
      Address address = 6;
      repeated Address past = 7;
      map<string, float> sizes = 8;
      oneof contact { string mail = 9; fixed32 phone = 10; }
      google.protobuf.Timestamp seen = 11;
      google.protobuf.StringValue nick = 300;
    }
"""
PERSON_OPTIONS = option("protobuf_schema", PERSON) + "protobuf_message_name = Person\n"
PERSON_FIELDS = """
    id = int, serial = "decimal(20, 0)", score = double, photo = bytes, role = string,
    Address { city = string, floors = "array<bigint>" }, past = "array<{city = string}>", sizes = "map<string, float>",
    mail = string, phone = bigint, seen = timestamp, nick = string
"""
COMMON = {"id": -1, "serial": 2**64 - 1, "score": 0.0, "role": "STAFF", "sizes": {"k": 0.5}, "phone": 2**32 - 1}
ADDRESS = {"city": "é" * 100, "floors": [-1, 2**62]}
PERSON_ROW = COMMON | {"photo": "AP8=", "mail": None, "seen": "1969-12-31T23:59:59.000000001", "nick": ""}


@pytest.fixture
def person(tmp_path):
    more = {"photo": b"\0\xff", "seen": {"seconds": -1, "nanos": 1}, "nick": {"value": ""}}
    return proto_classes(tmp_path, person=PERSON)["shop.Person"](
        **COMMON, **more, address=ADDRESS, past=[{"city": "x"}]
    )


def test_protobuf_messages_have_googles_bytes_and_come_back(topic, person):
    row = PERSON_ROW | {"Address": ADDRESS, "past": [{"city": "x"}]}
    topic.write(PERSON_FIELDS, [row, row | {"id": None}], "format = protobuf\n" + PERSON_OPTIONS)
    assert topic.values() == [person.SerializeToString()]
    assert ["protobuf_null_as_default" in cause for cause in topic.causes()] == [True]
    topic.produce(b"", None)
    topic.read("format = protobuf\n" + PERSON_OPTIONS + declared(PERSON_FIELDS))
    defaults = {"id": 0, "serial": 0, "photo": "", "role": "GUEST", "past": [], "sizes": {}}
    assert topic.rows() == [row, dict.fromkeys(row) | defaults]


def test_an_empty_protobuf_message_is_a_row_and_can_be_replayed(engine, topic):
    options = "format = protobuf\n" + option("protobuf_schema", 'syntax = "proto3"; message M { string v = 1; }')
    topic.write("v = string", [{"v": ""}], options)
    assert topic.values() == [b""]
    topic.read(options + declared("v = date"))
    assert (topic.rows(), len(topic.causes())) == ([], 1)
    engine.run(topic.reading_job(options), "replay")
    assert topic.rows() == [{"v": ""}]


def test_protobuf_files_go_both_ways_with_the_columns_of_the_message(engine, tmp_path, person):
    stream = io.BytesIO()
    for message in [person, type(person)(), person]:
        proto.serialize_length_prefixed(message, stream)
    put(tmp_path, "a.bin", stream.getvalue())
    options = "file_format_type = protobuf\n" + PERSON_OPTIONS
    engine.run(files_job(options))
    engine.run(
        f'source {{ LocalFile {{ path = "in"\n{options} }} }}\nsink {{ LocalFile {{ path = made\n{options} }} }}'
    )
    assert read_json_lines(tmp_path / "out")[2] == PERSON_ROW | {
        "address": ADDRESS,
        "past": [{"city": "x", "floors": []}],
    }
    assert [file.read_bytes() for file in visible_files(tmp_path / "made")] == [stream.getvalue()]


def test_a_wrong_schema_is_refused_before_anything_is_read(engine, topic):
    for options, cause in [
        ("format = avro", '"schema" or "avro_schema"'),
        ("format = avro\n" + option("avro_schema", json.dumps(record(v="int"))[:-1]), "avro_schema: not valid JSON"),
        ("format = protobuf\n" + PERSON_OPTIONS.replace("= Person", "= Persno"), 'did you mean "Person"?'),
        ("format = protobuf\n" + option("protobuf_schema", 'import "mine.proto";'), "mine.proto"),
    ]:
        stderr = engine.run(topic.reading_job(options), "--check", status=2).stderr
        assert cause in stderr
        assert "job.conf:" in stderr
