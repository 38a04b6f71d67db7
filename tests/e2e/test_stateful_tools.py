"""`explain`, `preview` and `test` on jobs with state."""

import json
import re

import pytest

from support import write_json_lines
from support.event_time import BY_CITY, BY_MINUTE, counting, events, file_source, time_text, topic_source

CONSOLE = "Console {}"
OFFLINE_TOPIC = topic_source("unused.invalid:9092", "t", 'field = ts, delay = "10 s"')
KEYED_TABLE = (
    'Jdbc { url = "jdbc:sqlite:unused.db", table = counts, generate_sink_sql = true, primary_keys = [city], %s }'
)


def words(result):
    return " ".join(result.stdout.split())


def test_explain_shows_an_operator_and_its_watermark(engine):
    source = file_source('field = ts, delay = 90000, idle_timeout = "1m"')
    text = words(engine.run(counting(source, "parallelism = 3"), "explain"))
    assert "watermark ts minus 90 seconds, the lowest of all splits; one is idle after 1 minute" in text
    operator = re.search(r"operator Sql:counts/.*?(?= transform )", text)[0]
    for fact in ("runs on 3 threads", "exchange by city", "late rows are counted and dropped", "gives only inserts"):
        assert fact in operator
    assert "state is freed as time passes" in operator
    assert '-->|"exchange"|' in engine.run(counting(source), "explain", "--format", "mermaid").stdout


@pytest.mark.parametrize(
    ("env", "state"),
    [
        ("job.mode = STREAMING", "GROWS WITHOUT BOUND, with each distinct city"),
        ('job.mode = STREAMING, state.ttl = "36 h"', "expires 36 hours after its last write"),
        ("job.mode = BATCH", "is kept until the input ends"),
    ],
)
def test_explain_marks_state_that_grows_without_bound(engine, env, state):
    text = words(engine.run(counting(file_source(), query=BY_CITY, sink=CONSOLE, mode=env), "explain"))
    assert f"state {state}" in text
    assert ("with updates and deletes" in text) == ("STREAMING" in env)


def table_rows(output):
    lines = [line for line in output.splitlines() if line.startswith("│")]
    return sorted([cell.strip() for cell in line.strip("│").split("│")] for line in lines[2:])


@pytest.mark.parametrize("mode", ["BATCH", "STREAMING"])
def test_preview_gives_the_final_result_over_what_it_read(engine, mode):
    write_json_lines(engine.folder / "in/a.json", events(*range(3000)) + events(1, 2, city="b"))
    job = counting(file_source(), query=BY_CITY, sink=CONSOLE, mode=f"job.mode = {mode}")
    result = engine.run(job, "preview", "--step", "counts")
    assert table_rows(result.stdout) == [["a", "3000"], ["b", "2"]]
    assert "final result over these records alone" in words(result)
    limited = engine.run(job, "preview", "--step", "counts", "--max-records", 100)
    assert table_rows(limited.stdout) == [["a", "100"]]
    assert "Read 100 records of LocalFile:events; a higher --max-records reads on." in words(limited)
    assert "counts/" not in engine.run(job, "preview").stdout


def test_preview_closes_every_window_and_takes_no_row_for_late(engine, kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, events(1, 500, 2), partition=0)
    result = engine.run(counting(topic_source(kafka.bootstrap, topic)), "preview", "--step", "counts")
    assert table_rows(result.stdout) == [["2025-03-01 09:00:00", "a", "2"], ["2025-03-01 09:08:00", "a", "1"]]
    assert [path.name for path in engine.folder.iterdir()] == ["job.conf"]


def run_case(engine, job, files, status=0):
    for name, rows in files.items():
        write_json_lines(engine.folder / "tests/a" / name, rows)
    return engine.run(job, "test", status=status).stdout


def minute_row(minute, count):
    return {"window_start": time_text(60 * minute), "city": "a", "n": count}


@pytest.mark.parametrize("source", [OFFLINE_TOPIC, file_source('field = ts, delay = "10 s"')], ids=["topic", "file"])
def test_a_test_keeps_the_watermark_of_a_stream(engine, source):
    files = {"input.jsonl": events(1, 69, 2, 70, 3), "expected.jsonl": [minute_row(0, 2), minute_row(1, 2)]}
    assert "5 read, 2 written, 1 late" in run_case(engine, counting(source, "parallelism = 4"), files)
    assert "1 row different" in run_case(engine, counting(source, mode="job.mode = BATCH"), files, status=1)


def test_a_test_can_expect_a_late_row_among_the_dead_letters(engine):
    rows = events(1, 70, 3)
    env = "late_rows = dead_letters, dead_letters { LocalFile { path = letters, file_format_type = json } }"
    files = {
        "input.jsonl": rows,
        "expected.jsonl": [minute_row(0, 1), minute_row(1, 1)],
        "rejected.jsonl": [{"record": json.dumps(rows[2]), "cause": "the row is late"}],
    }
    assert "1 rejected" in run_case(engine, counting(OFFLINE_TOPIC, env, BY_MINUTE), files)


@pytest.mark.parametrize(
    "sink",
    [
        CONSOLE,
        "Console { output_mode = update }",
        "Console { output_mode = complete }",
        KEYED_TABLE % "is_exactly_once = true",
        KEYED_TABLE % "is_exactly_once = true, output_mode = complete",
    ],
)
def test_a_test_compares_a_result_that_changes_as_its_final_rows(engine, sink):
    rows = events(1, 2, city="gone") + events(*range(2500)) + events(3, city="b") + events(4, city="gone")
    job = counting(OFFLINE_TOPIC, query=f"{BY_CITY} having count(*) <> 3", sink=sink)
    files = {"input.jsonl": rows, "expected.jsonl": [{"city": "b", "n": 1}, {"city": "a", "n": 2500}]}
    assert "2504 read, 2 written" in run_case(engine, job, files)


def test_a_test_looks_rows_up_in_a_fixture(engine):
    query = (
        "select e.id, c.country from (select id, city, proctime() as pt from events) e "
        "left join cities for system_time as of e.pt as c on e.city = c.city"
    )
    job = f"""
        env {{ job.mode = STREAMING }}
        source {{
          {OFFLINE_TOPIC}
          Jdbc {{ url = "jdbc:sqlite:unused.db", query = "select * from cities", plugin_output = cities }}
        }}
        transform {{ Sql {{ query = "{query}", plugin_input = [events, cities], plugin_output = placed }} }}
        sink {{ Console {{ plugin_input = placed }} }}
    """
    (engine.folder / "tests").mkdir()
    (engine.folder / "tests/test.conf").write_text("schemas { cities { fields { city = string, country = string } } }")
    files = {
        "input.events.jsonl": [{"id": n, "city": city, "ts": time_text(n)} for n, city in enumerate(["a", "b", None])],
        "input.cities.jsonl": [{"city": "a", "country": "X"}, {"city": "a", "country": "Y"}, {"country": "Z"}],
        "expected.jsonl": [{"id": 0, "country": "X"}, {"id": 0, "country": "Y"}, {"id": 1}, {"id": 2}],
    }
    assert "3 read, 4 written" in run_case(engine, job, files)


def test_explain_and_preview_cope_with_a_table_that_is_only_looked_up(engine, sqlite):
    table = sqlite.create_table("city TEXT, country TEXT")
    sqlite.execute(f"INSERT INTO {table} VALUES ('a', 'X')")
    write_json_lines(engine.folder / "in/a.json", events(1))
    query = (
        "select c.country from (select city, proctime() as pt from events) e "
        "join cities for system_time as of e.pt as c on e.city = c.city"
    )
    job = f"""
        source {{
          {file_source()}
          Jdbc {{ url = "{sqlite.url}", query = "select * from {table}", plugin_output = cities }}
        }}
        transform {{ Sql {{ query = "{query}", plugin_input = [events, cities], plugin_output = placed }} }}
        sink {{ Console {{ plugin_input = placed }} }}
    """
    assert "runs only when a query looks rows up by key" in words(engine.run(job, "explain"))
    assert table_rows(engine.run(job, "preview", "--step", "placed").stdout) == [["X"]]


@pytest.mark.parametrize(
    ("job", "mistake"),
    [
        (counting(file_source("delay = 5")), "a watermark needs the column of the event time"),
        (counting(file_source("field = ts, dealy = 5")), 'did you mean "watermark.delay"?'),
        (counting(file_source("field = ts, delay = soon")), 'takes a duration of up to 100 years, such as "500 ms"'),
        (counting(file_source("field = ts, idle_timeout = 0")), "takes a duration above zero"),
        (counting(file_source("field = city")), "it is of type string"),
        (counting(file_source(options="output_mode = append")), "is an option of a sink, not of a source"),
        (counting(file_source(), sink="Console { watermark.field = ts }"), "is an option of a source, not of a sink"),
        (counting(file_source(), sink="Console { output_mode = all }"), "one of append, update, complete"),
        (counting(file_source(), "late_rows = dead_letters"), "add dead_letters to env"),
    ],
    ids=lambda value: "job" if "\n" in value else value,
)
def test_a_wrong_option_of_time_is_refused(engine, job, mistake):
    assert mistake in " ".join(engine.run(job, "--check", status=2).stderr.split())
