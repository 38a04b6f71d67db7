"""The transforms whose columns come from the data, and Compute, which needs to know none."""

import json
import random

import pytest

from support import read_json_lines, write_json_lines
from support.capture import cdc_source
from support.jdbc import jdbc_sink
from support.kafka_sink import kafka_sink, read_records
from support.operating import rewind

LINES = "LocalFile { path = in, file_format_type = raw, plugin_output = lines }"
JSON = "Json { replace_row = true, plugin_input = lines, plugin_output = events }"
FILES = "LocalFile { path = out, file_format_type = json, json_omit_nulls = true, plugin_input = events }"
STREAM = "job.mode = STREAMING, checkpoint.interval = 50"


def job_of(transform=JSON, source=LINES, sink=FILES, env=""):
    return f"env {{ {env} }}\nsource {{ {source} }}\ntransform {{ {transform} }}\nsink {{ {sink} }}\n"


def from_topic(kafka, topic, start="earliest"):
    address = f'bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", consumer.group = "{topic}"'
    return f"Kafka {{ {address}, format = raw, start_mode = {start}, plugin_output = lines }}"


def by_id(events):
    return sorted(events, key=lambda event: event["id"])


def stored(engine):
    return by_id(read_json_lines(engine.folder / "out"))


def run_on(engine, text, transform, **options):
    (engine.folder / "in").write_bytes(text.encode())
    name, settings = transform.split("{", 1)
    return engine.run(job_of(f"{name} {{ plugin_input = lines, plugin_output = events, {settings}"), **options)


def run_on_files(engine, *texts, **options):
    (engine.folder / "in").mkdir()
    for number, text in enumerate(texts, 1):
        (engine.folder / "in" / str(number)).write_text(text)
    return engine.run(job_of("Csv { header = true, plugin_input = lines, plugin_output = events }"), **options)


def growing(count, seed=1):
    """Events that now and then have a field that none before had."""
    rng = random.Random(seed)
    return [{"id": number, f"f{rng.randrange(1 + 8 * number // count)}": {"n": number}} for number in range(count)]


def test_a_batch_job_learns_from_all_lanes(engine):
    events = growing(400_000)
    write_json_lines(engine.folder / "in", events)
    assert "planned anew" not in engine.run(job_of(env="parallelism = 3")).stderr
    assert stored(engine) == events


def test_bad_json_is_a_bad_row_once(engine):
    (engine.folder / "in").write_text('{"id":1}\n{"id":\n')
    assert (
        'in, line 2: Json (job.conf:3) rejected the row: column "content": not valid JSON'
        in engine.run(job_of(), status=1).stderr
    )
    engine.run(job_of(env="dead_letters { LocalFile { path = bad, file_format_type = json } }"))
    assert stored(engine) == [{"id": 1}] and len(read_json_lines(engine.folder / "bad")) == 1


@pytest.mark.parametrize(
    ("transform", "line"),
    [("Json {}", lambda key: json.dumps({key: 1})), ("KeyValue {}", lambda key: key + "=1")],
)
def test_keys_that_are_data_are_refused(engine, transform, line):
    text = "".join(line(f"k{number}") + "\n" for number in range(10_001))
    assert "more than 10000 different" in run_on(engine, text, transform, status=1).stderr


def test_deep_nesting_is_kept_as_text(engine):
    run_on(engine, '{"id":1,"a":' + "[" * 500 + "]" * 500 + "}", "Json { replace_row = true }")
    value, depth = stored(engine)[0]["a"], 0
    while isinstance(value, list):
        [value], depth = value, depth + 1
    assert value == "[" * (500 - depth) + "]" * (500 - depth)


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ('1,"a,b"\n2,,c\n', "", [{"_c0": "1", "_c1": "a,b"}, {"_c0": "2", "_c2": "c"}]),
        (
            "\ufeffid;N;n\r\n\r\n1;a;b\r\n",
            'header = true, delimiter = ";"',
            [{"id": "1", "N1": "a", "n2": "b"}],
        ),
        (
            "i,l,d,b,s\n1,1,1,true,1\n-,3000000000,0.5,FALSE,x\n",
            'header = true, infer_types = true, null_format = "-"',
            [{"i": 1, "l": 1, "d": 1.0, "b": True, "s": "1"}, {"l": 3000000000, "d": 0.5, "b": False, "s": "x"}],
        ),
    ],
)
def test_csv_finds_its_columns(engine, text, options, rows):
    run_on(engine, text, f"Csv {{ {options} }}")
    assert read_json_lines(engine.folder / "out") == rows


@pytest.mark.parametrize("header", ["c,b,a", "a,c", "a,b,c,d"])
def test_csv_refuses_another_header(engine, header):
    assert "2, line 1" in run_on_files(engine, "a,b,c\n1,2,3\n", f"{header}\n", status=1).stderr


def test_csv_has_one_header_in_each_file(engine):
    run_on_files(engine, "word\ncat\nword\n", "\n\nWord\ndog,\n")
    assert read_json_lines(engine.folder / "out") == [{"word": "cat"}, {"word": "word"}, {"word": "dog"}]


def test_csv_doubts_a_header_of_one_name_with_another_delimiter(engine):
    assert "is the delimiter another?" in run_on_files(engine, "a;b\n1;2\n").stderr


def test_bad_json_that_is_kept_warns_once(engine):
    errors = run_on(engine, "{}\n[\n]\n", "Json { bad_json = keep }").stderr
    assert errors.count("goes on past") == 1 and "in, line 2: the job goes on past" in errors


def test_csv_refuses_more_fields_than_its_header_has(engine):
    assert "has 2 fields, and the header 1" in run_on_files(engine, "a\n1,2\n", status=1).stderr


def test_compute_reads_the_input_and_not_its_own_columns(engine):
    options = """columns { content = "upper(content)", id = "length(content)", old = content }
        rename { old = was }, remove = [absent]"""
    run_on(engine, "ab\n", f"Compute {{ {options} }}")
    assert list(stored(engine)[0].items()) == [("content", "AB"), ("id", 2), ("was", "ab")]


def test_compute_fails_only_its_row(engine):
    (engine.folder / "in").write_text("1\nx\n3\n")
    compute = 'Compute { columns { id = "cast(content as int)" }, plugin_input = lines, plugin_output = events }'
    engine.run(job_of(compute, env="dead_letters { LocalFile { path = bad, file_format_type = json } }"))
    assert stored(engine) == [{"content": "1", "id": 1}, {"content": "3", "id": 3}]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("upper(contnet)", '3:99: the input has no column "contnet"'),
        ("count(*)", "one expression"),
        ("1), (2", "one expression"),
    ],
)
def test_compute_refuses(engine, expression, message):
    assert message in run_on(engine, "a\n", f'Compute {{ columns {{ a = 1, b = "{expression}" }} }}', status=2).stderr


def test_new_fields_neither_lose_nor_repeat_nor_reorder_rows_of_a_plain_sink(engine, kafka):
    source, target, untouched = kafka.create_topic(1), kafka.create_topic(1), kafka.create_topic(1)
    sinks = kafka_sink(kafka.bootstrap, target, "json_omit_nulls = true, plugin_input = events")
    sinks += "\n" + kafka_sink(kafka.bootstrap, untouched, "plugin_input = lines")
    run = engine.start(job_of(source=from_topic(kafka, source), sink=sinks, env=STREAM))
    events = growing(20_000)
    for start in range(0, len(events), 5000):
        kafka.produce(source, events[start : start + 5000])
        run.wait_until(lambda start=start: kafka.end_offsets(target)[0] >= start + 5000, "the rows so far")
    assert run.terminate().stderr.count("planned anew") >= 3
    assert [json.loads(record.value()) for record in read_records(kafka, target)] == events
    assert kafka.end_offsets(untouched) == {0: len(events)}


def test_steps_in_a_row_learn_at_once(engine, kafka):
    topic = kafka.create_topic()
    transforms = (
        JSON.replace("events", "outer") + "\nJson { source_field = j, plugin_input = outer, plugin_output = events }"
    )
    run = engine.start(job_of(transforms, from_topic(kafka, topic), env=STREAM + ", parallelism = 3"))
    expected = []
    for number in range(4):
        for inner, outer in zip(growing(2000, number), reversed(growing(2000)), strict=True):
            inner = {f"in{number}_{key}": value for key, value in inner.items()}
            event = {f"out{number}_{key}": value for key, value in outer.items()} | {
                "id": len(expected),
                "j": json.dumps(inner),
            }
            expected.append((event, event | inner))
        kafka.produce(topic, [event for event, _ in expected[-2000:]])
        run.wait_until(lambda: len(stored(engine)) >= len(expected), "the rows so far")
    run.terminate()
    assert stored(engine) == [whole for _, whole in expected]


@pytest.mark.parametrize("point", ["epoch-prepared", "epoch-decided", "sinks-committed", "commit-recorded"])
@pytest.mark.parametrize("nth", [1, 2])
def test_rows_that_wait_survive_a_crash(faulty, kafka, postgres, point, nth):
    """With no interval to speak of, each checkpoint is one at which rows wait."""
    topic, table = kafka.create_topic(2), postgres.table_name()
    sink = jdbc_sink(postgres, table, is_exactly_once=True, plugin_input="events")

    def job(env):
        return job_of(source=from_topic(kafka, topic), sink=sink, env=env)

    kafka.produce(topic, [{"id": 0}])
    run = faulty.start(job(STREAM + ", parallelism = 2"))
    run.wait_until(lambda: postgres.has_table(table) and postgres.count(table) == 1, "the first row")
    run.terminate()

    kafka.produce(topic, [{"id": number, **({"a": 1} if number > 5000 else {})} for number in range(1, 10_000)])
    slow = job("job.mode = STREAMING, checkpoint.interval = 3600000, parallelism = 2")
    if nth == 2:
        faulty.crash(slow, "epoch-decided")
        kafka.produce(topic, [{"id": 10_000, "b": "x"}])
    faulty.crash(slow, point)

    count = 9_999 + nth
    run = faulty.start(job(STREAM))
    run.wait_until(lambda: postgres.count(table) >= count, "all rows")
    run.terminate()
    assert postgres.rows(table, "id, a") == [(number, 1 if 5000 < number < 10_000 else None) for number in range(count)]


def test_a_job_that_starts_at_the_end_keeps_the_rows_that_it_learns_from(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, [{"id": 0}])
    job = job_of(source=from_topic(kafka, topic, "latest"), env=STREAM)
    run = engine.start(job)
    run.wait_until((engine.folder / ".etl-engine/job/metadata").exists, "the start to be stored")
    assert "before it wrote any row" in run.terminate().stderr
    kafka.produce(topic, [{"id": 1}])
    run = engine.start(job)
    run.wait_until(lambda: stored(engine), "the row")
    run.terminate()
    assert stored(engine) == [{"id": 1}]


def test_state_whose_type_widens_stops_the_job_until_it_is_built_anew(engine, kafka):
    topic = kafka.create_topic(1)
    total = 'Sql { query = "select sum(n) as total from events", plugin_input = events, plugin_output = totals }'
    job = job_of(JSON + "\n" + total, from_topic(kafka, topic), "Console { plugin_input = totals }", STREAM)
    kafka.produce(topic, [{"n": 1}])
    run = engine.start(job)
    run.wait_for_log("checkpoint 1 is complete")
    kafka.produce(topic, [{"n": 0.5}])
    assert "rewind --to-epoch 0" in run.wait(status=1).stderr
    rewind(engine, job, "--to-epoch", "0")
    run = engine.start(job)
    run.wait_until(lambda: ": 1.5" in run.stdout, "the sum")
    assert ": 2.0" not in run.terminate().stdout


def test_a_sink_of_only_a_reference_is_refused(engine):
    job = job_of(source=LINES.replace("}", ", reference = true }"), env=STREAM)
    assert "would get all of its rows again in each run" in engine.run(job, status=2).stderr


class Watched:
    """A streaming job on folders, to which each call of `add` brings one file."""

    def __init__(self, engine):
        self.engine, self.files = engine, 0
        (engine.folder / "in").mkdir()

    def add(self, events, folder="in"):
        self.files += 1
        write_json_lines(self.engine.folder / "draft", events)
        (self.engine.folder / folder).mkdir(exist_ok=True)
        (self.engine.folder / "draft").rename(self.engine.folder / folder / str(self.files))

    def run(self, job, *rounds):
        """Each round is some events, and what holds once they are through."""
        run = self.engine.start(job)
        for events, is_done in rounds:
            self.add(events)
            run.wait_until(is_done, f"the result of {events[:1]}")
        return run.terminate()


@pytest.fixture
def watched(engine):
    return Watched(engine)


SCANNED = LINES.replace("}", ", scan_interval = 1S }")
NAMES = "LocalFile { path = names, file_format_type = raw, reference = true, plugin_output = raw_names }"
NAMED = """
    Sql { query = "select distinct content from lines", scope = checkpoint, plugin_input = lines, plugin_output = a }
    Json { replace_row = true, plugin_input = a, plugin_output = b }
    Sql { query = "select distinct content from raw_names", plugin_input = raw_names, plugin_output = c }
    Json { replace_row = true, plugin_input = c, plugin_output = d }
    Sql {
      query = "select id, name from b join d on b.k = d.k", scope = checkpoint
      plugin_input = [b, d], plugin_output = events
    }
"""


def test_no_row_meets_a_reference_that_is_half_read_or_outgrown(engine, watched):
    job = job_of(NAMED, SCANNED + "\n" + NAMES, env=STREAM.replace("50", "5"))

    def has(count):
        return lambda: len(stored(engine)) >= count

    watched.add([{"k": key, "name": "x"} for key in range(100_000, 0, -1)], "names")
    watched.run(job, ([{"id": 0, "k": 1}], has(1)), ([{"id": 1, "k": 1, "new": 1}], has(2)))
    watched.add([{"k": 0, "name": "y", "new": 1}], "names")
    watched.run(job, ([{"id": 2, "k": 0}], has(3)))
    assert stored(engine) == [{"id": 0, "name": "x"}, {"id": 1, "name": "x"}, {"id": 2, "name": "y"}]


@pytest.mark.parametrize("query", ["select * from united", "select count(*) from united"])
def test_a_union_with_a_reference_is_refused(engine, query):
    transforms = f"""Compute {{ plugin_input = [lines, raw_names], plugin_output = united }}
        Sql {{ query = "{query}", plugin_input = united, plugin_output = events }}"""
    job = job_of(transforms, LINES + "\n" + NAMES, "Console { plugin_input = events }", STREAM)
    assert "join that table instead" in engine.run(job, "--check", status=2).stderr


@pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)
def test_a_table_widens_and_never_loses_a_column(watched, database):
    table = database.table_name()
    rename = "Compute { if_present = x, rename { v = w }, plugin_input = parsed, plugin_output = events }"
    job = job_of(
        JSON.replace("events", "parsed") + "\n" + rename,
        SCANNED,
        jdbc_sink(database, table, plugin_input="events"),
        env=STREAM,
    )
    events = [{"id": 1, "v": 10}, {"id": 2, "v": 10.5}, {"id": 3, "v": 1, "x": 1}]
    watched.run(
        job,
        *[
            ([event], lambda event=event: database.has_table(table) and database.count(table) == event["id"])
            for event in events
        ],
    )
    assert database.rows(table, "id, v, w") == [(1, 10, None), (2, 10.5, None), (3, None, 1)]


def test_a_column_does_not_become_a_double_that_would_alter_it(engine, watched, mysql):
    table = mysql.table_name()
    job = job_of(source=SCANNED, sink=jdbc_sink(mysql, table, plugin_input="events"), env=STREAM)
    watched.run(job, ([{"v": 2**53 + 1}], lambda: mysql.has_table(table) and mysql.count(table) == 1))
    watched.add([{"v": 0.5}])
    assert "a double would alter numbers" in engine.run(job, status=1).stderr
    assert mysql.rows(table) == [(2**53 + 1,)]


def test_the_first_lesson_outlives_a_crash_before_any_checkpoint(faulty, postgres):
    watched, table = Watched(faulty), postgres.table_name()
    job = job_of(
        source=SCANNED, sink=jdbc_sink(postgres, table, is_exactly_once=True, plugin_input="events"), env=STREAM
    )
    watched.add([{"id": 1}])
    faulty.crash(job, "sinks-recovered")
    watched.add([{"id": 2, "a": 1}])
    watched.run(job, ([{"id": 3}], lambda: postgres.count(table) == 3))
    assert postgres.rows(table, "id, a") == [(1, None), (2, 1), (3, None)]


def test_a_sample_takes_a_job_past_a_type_that_does_not_fit(engine, watched):
    def job(json_options=""):
        twice = 'Sql { query = "select id * 2 as id from parsed", plugin_input = parsed, plugin_output = events }'
        parse = JSON.replace("events", "parsed, " + json_options)
        return job_of(
            parse + "\n" + twice,
            SCANNED,
            env=STREAM + ", dead_letters { LocalFile { path = bad, file_format_type = json } }",
        )

    watched.run(job(), ([{"id": 1}], lambda: stored(engine)))
    watched.add([{"id": "n/a"}, {"id": 2}])
    for arguments in ([], ["--check"]):
        assert "a row that widens the columns of Json" in engine.run(job(), *arguments, status=2).stderr
    engine.run(job(), "checkpoint", "show")
    watched.run(job(r'sample = "{\"id\": 0}"'), ([{"id": 3}], lambda: len(stored(engine)) == 3))
    assert stored(engine) == [{"id": 2}, {"id": 4}, {"id": 6}] and len(read_json_lines(engine.folder / "bad")) == 1


def test_a_letter_with_an_unknown_field_stays_one(engine):
    write_json_lines(engine.folder / "in", [{"id": 1}, {"id": 22}, {"id": 3, "new": 1}])

    def job(expression):
        check = f'Compute {{ columns {{ n = "{expression}" }}, plugin_input = lines, plugin_output = checked }}'
        return job_of(
            check + "\n" + JSON.replace("lines", "checked"),
            env="dead_letters { LocalFile { path = bad, file_format_type = json } }",
        )

    engine.run(job("cast(case when content like '%1}' and content not like '%new%' then '1' else 'x' end as int)"))
    write_json_lines(engine.folder / "in", [{"id": 1}])
    assert "2 replayed, 1 waiting now" in engine.run(job("1"), "replay").stderr
    assert stored(engine) == [{"id": 1}, {"id": 22}]


def test_a_source_that_waits_for_the_study_of_another_misses_nothing(engine, kafka, watched):
    topic = kafka.create_topic(1)
    other = from_topic(kafka, topic, "latest").replace("= lines", "= other")
    sinks = FILES + "\nLocalFile { path = others, file_format_type = json, plugin_input = other }"
    run = engine.start(job_of(source=SCANNED + "\n" + other, sink=sinks, env=STREAM))
    run.wait_for_log("to learn the columns of Json")
    kafka.produce(topic, [{"id": 0}])
    watched.add([{"id": 1}])
    run.wait_until(lambda: stored(engine) and read_json_lines(engine.folder / "others"), "a row of each")
    assert "warning" not in run.terminate().stderr


def test_a_new_field_and_a_new_captured_column_may_come_together(engine, mysql):
    table = mysql.create_table("id INT PRIMARY KEY, content TEXT")
    mysql.execute(f"INSERT INTO {table} VALUES (1, '{{\"a\": 1}}')")
    job = job_of(
        JSON.replace("replace_row = true, ", ""),
        cdc_source(mysql, table, plugin_output="lines", **{"schema-changes.enabled": True}),
        "Console { plugin_input = events }",
        STREAM,
    )
    for value in ("", "7"):
        run = engine.start(job)
        run.wait_until(
            lambda run=run, value=value: (f", {value}," if value else "rowIndex") in run.stdout, "the last row"
        )
        run.terminate()
        if not value:
            mysql.execute(f"INSERT INTO {table} VALUES (2, '{{\"b\": 1}}')")
            mysql.execute(f"ALTER TABLE {table} ADD COLUMN more INT")
            mysql.execute(f"INSERT INTO {table} VALUES (3, '{{}}', 7)")
    assert '2, {"b": 1}' in run.stdout
