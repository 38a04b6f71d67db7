"""Rejected rows on their way to the dead letters. test_replay.py brings them back."""

import datetime
import json
import signal

import pytest

from support import read_json_lines, write_json_lines
from support.faults import kill_at
from support.jdbc import jdbc_sink
from support.kafka_jobs import kafka_job
from support.letters import CAST, Mailbox, file_sink, file_source, ids_in, letters_job, record_of, sql, values

MAILBOXES = ["folder", "topic", "mysql", "mariadb", "postgres", "sqlite"]


def ledger(engine, job):
    return json.loads(engine.run(job, "checkpoint", "show", "--json").stdout)["ledger"]


@pytest.mark.parametrize("mailbox", MAILBOXES, indirect=True)
def test_a_letter_holds_the_exact_bytes_also_after_a_replay(engine, tmp_path, mailbox):
    bad = [
        b'{"id": 1, "v": "\xff\xfe"}',
        b'{"id": 2, "v": "\0"}',
        b'\xef\xbb\xbf{"id": "three"}',
        "  {'id': 4} \\N \\x41 \t 山 🙂 '); -- \r ".encode(),
        b'{"id": "' + b"5" * 300_000 + b'"}',
        b"\xed\xa0\x80" * 100_000,
        b"null and void",
    ]
    lines = [b'{"id": 0}', *bad, b'{"id": 9}']
    (tmp_path / "in.json").write_bytes(b"\n".join(lines))
    job = letters_job(mailbox, env="job.name = läden")

    assert "9 rows read, 2 written, 0 filtered, 7 rejected" in engine.run(job, "--strict").stderr
    assert ids_in(tmp_path / "out") == [0, 9]
    letters = sorted(mailbox.letters(), key=lambda letter: letter["number"])
    assert [record_of(letter) for letter in letters] == bad
    assert [letter["encoding"] for letter in letters] == ["base64"] * 2 + ["text"] * 3 + ["base64", "text"]
    assert [letter["position"] for letter in letters] == [len(b"\n".join(lines[:n])) + 1 for n in range(1, 8)]
    assert {(letter["job"], letter["stage"], letter["split"]) for letter in letters} == {
        ("läden", "LocalFile", "in.json")
    }
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(letters[0]["rejected_at"])
    assert abs(age) < datetime.timedelta(minutes=30)

    assert "7 replayed, 7 waiting now" in engine.run(job, "replay").stderr
    again = [letter for letter in mailbox.letters() if letter["run"] != letters[0]["run"]]
    again.sort(key=lambda letter: letter["position"])
    kept = ["record", "encoding", "split", "position", "cause"]
    assert [[letter[key] for key in kept] for letter in again] == [[letter[key] for key in kept] for letter in letters]


@pytest.mark.parametrize("exactly_once", [False, True])
def test_each_stage_diverts_only_its_bad_row(engine, tmp_path, database, mailbox, exactly_once):
    rows = values(3000, lambda number: number == 700)
    rows[5]["id"] = "five"
    rows[1500]["v"] = "-1"
    rows[2000]["v"] = "1"
    rows[1]["v"] = rows[2]["v"] = "3"  # THROWER throws for 1 and 2.
    write_json_lines(tmp_path / "in.json", rows)
    table = database.create_table("id INT, v INT CHECK (v >= 0)")
    sink = jdbc_sink(database, table, is_exactly_once=exactly_once)
    transform = sql("select id, cast(thrower(cast(v as bigint)) as int) as v from t")
    library = engine.binary.parent / "tests/udf/libraries/udf_wrapped"
    engine.run(letters_job(mailbox, transform=transform, sink=sink), "--lib", library)

    assert [number for (number,) in database.rows(table, "id")] == sorted(set(range(3000)) - {5, 700, 1500, 2000})
    letters = {json.loads(letter["record"])["id"]: letter for letter in mailbox.letters()}
    assert len(mailbox.letters()) == 4
    assert {number: (letter["route"], letter["stage"]) for number, letter in letters.items()} == {
        "five": ("", "LocalFile"),
        700: ("LocalFile", "Sql"),
        2000: ("LocalFile", "Sql"),
        1500: ("LocalFile > Sql", "Jdbc<"),
    }
    assert "x700" in letters[700]["cause"]
    assert "one is not allowed" in letters[2000]["cause"]
    assert "constraint" in letters[1500]["cause"].lower()
    assert table in letters[1500]["target"]
    assert letters[1500]["record"] == json.dumps(rows[1500])


def test_skipped_kafka_records_are_kept_and_tombstones_are_not(engine, kafka, mailbox):
    topic = kafka.create_topic(2)
    kafka.produce(topic, [{"id": 1}, None, b"\0\0\0\0\7{}", {"id": 2}], partition=1)
    env = f"dead_letters {{ {mailbox.sink} }}"
    result = engine.run(kafka_job(kafka.bootstrap, topic, "format_error_handle_way = skip", env=env))
    assert "4 rows read, 2 written, 1 filtered, 1 rejected" in result.stderr
    assert [(letter["split"], letter["position"], record_of(letter)) for letter in mailbox.letters()] == [
        (f"{topic}-1", 2, b"\0\0\0\0\7{}")
    ]


@pytest.mark.parametrize("mailbox", ["folder", "topic", "mariadb", "postgres"], indirect=True)
def test_letters_commit_with_their_epoch_and_the_ledger_agrees(engine, faulty, tmp_path, kafka, mailbox):
    topic = kafka.create_topic(2)
    source = f"""Kafka {{
        bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", start_mode = earliest
        schema {{ fields {{ id = int, v = string }} }}
    }}"""
    env = "job.mode = STREAMING, parallelism = 2, checkpoint.interval = 300000"
    job = letters_job(mailbox, source=source, transform=sql(CAST + " where id % 10 <> 3"), env=env)
    rows = values(2000, lambda number: number % 10 == 7)
    # The crash point, the rows so far, and the letters that may be visible after the crash.
    for point, end, visible in [
        ("epoch-prepared", 500, [0]),
        ("file-renamed", 1000, [0, 100]),
        ("epoch-decided", 1500, [100]),
        ("sinks-committed", 2000, [200]),
    ]:
        kafka.produce(topic, rows[end - 500 : end])
        process = faulty.start(job, faults=[kill_at(point)])
        process.wait_for_log(f'"x{end - 3}"')
        process.terminate(-signal.SIGKILL)  # Stopping takes the run's one checkpoint.
        assert len(mailbox.letters()) in visible

    process = engine.start(job.replace("300000", "50"))
    process.wait_for_log("is running")
    process.wait_until(lambda: len(ids_in(tmp_path / "out")) >= 1600, "all good rows")
    process.terminate()
    assert mailbox.ids() == list(range(7, 2000, 10))
    assert ids_in(tmp_path / "out") == [number for number in range(2000) if number % 10 not in (3, 7)]
    assert ledger(engine, job) == {
        "Kafka": {"in": 2000, "out": 2000, "filtered": 0, "rejected": 0},
        "Sql": {"in": 2000, "out": 1600, "filtered": 200, "rejected": 200},
        "LocalFile<": {"in": 1600, "out": 1600, "filtered": 0, "rejected": 0},
        "dead_letters": {"in": 200, "out": 200, "filtered": 0, "rejected": 0},
    }


@pytest.mark.parametrize(
    ("count", "bad", "limit", "stops"),
    [
        (100, 3, "rows = 3", False),
        (100, 4, "rows = 3", True),
        (100, 1, "rows = 0", True),
        (2000, 5, "percent = 0.25", False),
        (2000, 6, "percent = 0.25", True),
        (10, 2, "percent = 10", True),
    ],
)
def test_a_limit_stops_the_job_before_its_commit(engine, tmp_path, mailbox, count, bad, limit, stops):
    write_json_lines(tmp_path / "in.json", values(count, lambda number: number < bad))
    result = engine.run(letters_job(mailbox, transform=sql(CAST), env=f"reject_limit.{limit}"), status=int(stops))
    assert (f"reject_limit.{limit.split()[0]}" in result.stderr) == stops
    assert (len(ids_in(tmp_path / "out")), len(mailbox.letters())) == ((0, 0) if stops else (count - bad, bad))


def test_the_share_of_a_stream_is_judged_on_enough_recent_records(engine, kafka, mailbox):
    topic = kafka.create_topic(1)
    env = f"reject_limit.percent = 10, dead_letters {{ {mailbox.sink} }}"
    process = engine.start(kafka_job(kafka.bootstrap, topic, mode="STREAMING", env=env, sink=file_sink()))
    kafka.produce(topic, ["bad"] * 3)
    process.wait_until(lambda: len(mailbox.letters()) == 3, "three of three records to be diverted")
    kafka.produce(topic, [{"id": 1}] * 30_000)
    process.wait_for_log("30003 rows read, 30000 written")
    kafka.produce(topic, ["bad"] * 2000)  # 6% of the run.
    assert "reject_limit.percent" in process.wait(status=1).stderr
    assert len(mailbox.letters()) < 2003


def test_a_limit_counts_skipped_records_without_dead_letters(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, ["bad", {"id": 1}, "worse"])
    job = kafka_job(kafka.bootstrap, topic, "format_error_handle_way = skip", env="reject_limit.rows = 1")
    assert "reject_limit.rows" in engine.run(job, "--strict", status=1).stderr


def test_yaml_names_the_sink_by_plugin_name(engine, tmp_path):
    (tmp_path / "in.json").write_text("{\n")
    job = """
env:
  dead_letters: {plugin_name: LocalFile, path: letters, file_format_type: json}
source:
  - {plugin_name: LocalFile, path: in.json, file_format_type: json, schema: {fields: {id: int}}}
sink:
  - plugin_name: Console
"""
    engine.run(job, "--strict", file="job.yaml")
    assert [letter["record"] for letter in read_json_lines(tmp_path / "letters")] == ["{"]


def test_settings_that_would_lose_letters_are_refused(engine, sqlite, closed_address):
    def topic(name, options=""):
        return f'Kafka {{ bootstrap.servers = "{closed_address}", topic = "{name}", {options} }}'

    cases = [
        (file_sink("letters", "sink_columns = [record]"), {}, "sink_columns"),
        (file_sink("./out/"), {}, "writes too"),
        (file_sink("out/bad"), {}, "writes too"),
        (file_sink("in/bad"), {"source": file_source(path="in")}, "reads"),
        (topic("orders-bad"), {"source": topic("orders.*", "pattern = true")}, "reads"),
        (topic("copy"), {"sink": topic("copy")}, "writes too"),
        (topic("letters", "format = text"), {}, "format"),
        (topic("${stage}"), {}, "topic"),
        (jdbc_sink(sqlite, "t"), {"sink": jdbc_sink(sqlite, "t")}, "writes too"),
        (jdbc_sink(sqlite, "t", primary_keys=["number"]), {}, "primary_keys"),
        (jdbc_sink(sqlite, "t", data_save_mode="DROP_DATA"), {}, "data_save_mode"),
        (jdbc_sink(sqlite, "t", schema_save_mode="RECREATE_SCHEMA"), {}, "schema_save_mode"),
        (jdbc_sink(sqlite, query="insert into t values (:record)"), {}, "query"),
        ("Console {}", {}, "cannot be replayed"),
    ]
    for sink, job, want in cases:
        result = engine.run(letters_job(Mailbox(sink, list), **job), "--check", "--strict", status=2)
        assert want in result.stderr
        assert "dead letter" in result.stderr
    engine.run(letters_job(Mailbox(file_sink("in/.bad"), list), source=file_source(path="in")), "--check", "--strict")


def test_a_letter_that_cannot_be_stored_ends_the_job(engine, tmp_path, postgres):
    write_json_lines(tmp_path / "in.json", values(10, lambda number: number == 0))
    mailbox = Mailbox.in_table(postgres)
    job = letters_job(mailbox, transform=sql(CAST))
    engine.run(job)
    table = mailbox.sink.split('table = "')[1].split('"')[0]
    postgres.execute(f"ALTER TABLE {table} ADD CHECK (record NOT LIKE '%x15%')")
    write_json_lines(tmp_path / "in.json", values(20, lambda number: number == 15)[10:])
    assert "constraint" in engine.run(job, status=1).stderr
    assert (ids_in(tmp_path / "out"), mailbox.ids()) == (list(range(1, 10)), [0])
