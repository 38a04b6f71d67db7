"""Queries with scope = checkpoint, and their reference inputs."""

import collections
import json
import shutil

import pytest

from support import read_json_lines, write_json_lines
from support.event_time import events, topic_source, windows
from support.kafka_sink import kafka_sink, read_records
from support.operating import file_sink, file_source, kafka_source, rewind, show, write_ids

NAMES = """LocalFile {
    path = names.json, file_format_type = json, plugin_output = names, reference = true
    schema { fields { id = int, name = string } }
}"""
STOCK = [(1, "one"), (2, "two"), (2, "deux"), (7, "seven"), (None, "none")]


def sql(text, inputs="numbers", output="result", scope="checkpoint"):
    return f'Sql {{ query = """{text}""", plugin_input = [{inputs}], plugin_output = {output}, scope = {scope} }}'


def job_of(transform, source=None, sink=None, env="", interval=3_600_000, mode="STREAMING"):
    return f"""
    env {{ job.mode = {mode}, checkpoint.interval = {interval}, {env} }}
    source {{ {source or file_source()} }}
    transform {{ {transform} }}
    sink {{ {sink or file_sink(tables="result")} }}
    """


def stored(folder):
    return collections.Counter(tuple(row.values()) for row in read_json_lines(folder))


def epoch_of(tmp_path):
    return max(
        (int(path.name) for path in tmp_path.glob(".etl-engine/job/commits/*") if path.name.isdigit()), default=0
    )


def wait_for_checkpoints(process, tmp_path, count=2):
    later = epoch_of(tmp_path) + count
    process.wait_until(lambda: epoch_of(tmp_path) >= later, "further checkpoints")


@pytest.fixture(autouse=True)
def names(tmp_path):
    write_json_lines(tmp_path / "names.json", [{"id": number, "name": name} for number, name in STOCK])


@pytest.fixture
def run_batches(engine, kafka, tmp_path):
    """Runs a query once, and checks that each list of ids, sent as one message, gives its rows and no others."""

    def run(text, batches, inputs="numbers"):
        topic = kafka.create_topic(1)
        source = kafka_source(kafka.bootstrap, topic, table="lists").replace("id = int", 'ids = "array<int>"')
        explode = sql("select id from lists lateral view explode(ids) as id", "lists", "numbers")
        source += "\n" + NAMES if "names" in inputs else ""
        job = job_of(explode + "\n" + sql(text, inputs), source, env="parallelism = 3", interval=30)
        process = engine.start(job)
        expected = collections.Counter()
        for ids, rows in batches:
            wait_for_checkpoints(process, tmp_path)
            assert stored(tmp_path / "out") == expected
            kafka.produce(topic, [{"ids": ids}])
            expected.update(rows)
            process.wait_until(lambda: stored(tmp_path / "out").total() >= expected.total(), f"the rows of {ids}")
        wait_for_checkpoints(process, tmp_path)
        process.terminate()
        assert stored(tmp_path / "out") == expected

    return run


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("select count(*) as n, count(distinct id) as d, max(id) as m from numbers", [(3, 2, 2)], [(2, 2, 3)]),
        ("select id, count(*) as n from numbers group by id", [(1, 2), (2, 1)], [(2, 1), (3, 1)]),
        ("select count(*) as n from numbers where id > 2", [(0,)], [(1,)]),
        ("select distinct id from numbers", [(1,), (2,)], [(2,), (3,)]),
        ("select id from numbers order by id desc limit 1", [(2,)], [(3,)]),
        ("select id from numbers where id <> 1 limit 2", [(2,)], [(2,), (3,)]),
        ("select max(n) as m from (select id, count(*) as n from numbers group by id)", [(2,)], [(1,)]),
        (
            "select a.id, b.id as above from numbers a left join numbers b on a.id + 1 = b.id",
            [(1, 2), (1, 2), (2, None)],
            [(2, 3), (3, None)],
        ),
        (
            "select count(*) as n from (select cast(id as bigint) as ms from numbers) "
            "group by tumble(ms, interval '1' hour)",
            [(3,)],
            [(2,)],
        ),
    ],
)
def test_each_checkpoint_is_a_batch_of_its_own(run_batches, text, first, second):
    run_batches(text, [([1, 1, 2], first), ([2, 3], second)])


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        (
            "select s.id, name from numbers s left join names r on s.id = r.id",
            [(1, "one"), (1, "one"), (2, "two"), (2, "deux")],
            [(2, "two"), (2, "deux"), (3, None)],
        ),
        (
            "select name, count(s.id) as n from names r left join numbers s on s.id = r.id group by name",
            [("one", 2), ("two", 1), ("deux", 1), ("seven", 0), ("none", 0)],
            [("one", 0), ("two", 1), ("deux", 1), ("seven", 0), ("none", 0)],
        ),
        (
            "select name from names where exists (select 1 from numbers s where s.id = names.id)",
            [("one",), ("two",), ("deux",)],
            [("two",), ("deux",)],
        ),
        (
            "select s.id, n from numbers s join (select id, count(*) as n from names group by id) r on s.id = r.id",
            [(1, 1), (1, 1), (2, 2)],
            [(2, 2)],
        ),
    ],
)
def test_each_batch_meets_all_rows_of_a_reference(run_batches, text, first, second):
    run_batches(text, [([1, 1, 2], first), ([2, 3], second)], "numbers, names")


def test_a_checkpoint_holds_nothing_so_the_query_may_change(engine, tmp_path):
    write_ids(tmp_path / "in.json", [2, 1, 2])
    job = job_of(sql("select id from numbers order by id"))
    engine.run(job)
    assert [row["id"] for row in read_json_lines(tmp_path / "out")] == [1, 2, 2]
    assert show(engine, job)["operators"] == {}
    assert not (tmp_path / ".etl-engine/job/state").exists()
    assert "is in no checkpoint" in engine.run(job, "explain").stdout

    shutil.rmtree(tmp_path / "out")
    write_ids(tmp_path / "in.json", [2, 1, 2, 5, 5])
    job = job_of(sql("select cast(id as string) as id, count(*) as n from numbers group by id"))
    engine.run(job)
    engine.run(job)
    assert stored(tmp_path / "out") == {("5", 2): 1}
    rewind(engine, job, "--to-earliest")
    engine.run(job)
    assert stored(tmp_path / "out") == {("5", 2): 2, ("1", 1): 1, ("2", 2): 1}


def test_a_query_of_references_alone_is_a_batch_in_each_run(engine, tmp_path):
    total = sql("select count(*) as n from names", "names", "total", scope="job")
    job = job_of(total + "\n" + sql("select id, n from numbers, total", "numbers, total"), file_source() + "\n" + NAMES)
    for ids in ([1], [1, 2]):
        write_ids(tmp_path / "in.json", ids)
        engine.run(job)
    assert stored(tmp_path / "out") == {(1, 5): 1, (2, 5): 1}
    assert show(engine, job)["operators"] == {}


def test_a_large_reference_is_unmatched_again_in_the_next_batch(run_batches, tmp_path):
    write_json_lines(tmp_path / "names.json", [{"id": number} for number in range(9000)])
    text = "select count(*) as n, count(s.id) as matched from names r left join numbers s on s.id = r.id"
    run_batches(text, [(list(range(8000)), [(9000, 8000)]), ([1], [(9000, 1)])], "numbers, names")


def test_in_a_batch_job_the_scope_changes_nothing(engine, tmp_path):
    write_ids(tmp_path / "in.json", range(20))
    env = "read_limit.rows_per_second = 50"
    engine.run(job_of(sql("select count(*) as n from numbers"), env=env, interval=20, mode="BATCH"))
    assert stored(tmp_path / "out") == {(20,): 1}


def test_a_batch_that_does_not_fit_in_memory_is_spilled_and_forgotten(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    source = kafka_source(kafka.bootstrap, topic, table="lists").replace("id = int", 'ids = "array<int>"')
    explode = sql("select id from lists lateral view explode(ids) as id", "lists", "numbers")
    total = sql("select count(*) as n from (select distinct a.id from numbers a join numbers b on a.id = b.id)")
    process = engine.start(job_of(explode + "\n" + total, source, env="state.memory.bytes = 1048576", interval=30))
    for batch in (1, 2):
        kafka.produce(topic, [{"ids": list(range(60_000))}])
        process.wait_until(lambda batch=batch: stored(tmp_path / "out").total() == batch, "the total")
    assert any((tmp_path / ".etl-engine/job/spill").iterdir())
    process.terminate()
    assert stored(tmp_path / "out") == {(60_000,): 2}


def test_a_join_with_a_reference_keeps_the_time_for_a_later_window(engine, kafka):
    topic = kafka.create_topic(1)
    join = sql("select ts, city from events e left join names r on e.id + 100 = r.id", "events, names", "joined")
    count = sql(
        "select window_start, city, count(*) as n from table(tumble(table joined, descriptor(ts), interval '1' minute))"
        " group by window_start, window_end, city",
        "joined",
        scope="job",
    )
    source = topic_source(kafka.bootstrap, topic) + "\n" + NAMES
    process = engine.start(job_of(join + "\n" + count, source, env="parallelism = 2", interval=100))
    kafka.produce(topic, events(1, 2, 61, 125))
    process.wait_until(lambda: len(windows(engine)) == 2, "two windows")
    assert "late" not in process.terminate().stderr
    assert windows(engine) == [(0, "a", 2), (1, "a", 1)]


CHANGES = file_source().replace("file_format_type = json", "file_format_type = debezium_json")
TIMED = file_source().replace("id = int } }", "id = int, ts = timestamp } }, watermark { field = ts }")
LATER_WINDOW = sql("select count(*) as n from first group by tumble(ts, interval '1' day)", "first", scope="job")


@pytest.mark.parametrize(
    ("source", "transform", "message"),
    [
        (CHANGES, sql("select count(*) as n from numbers, names", "numbers, names"), "has updates or deletes"),
        (
            file_source(),
            sql("select name from numbers s join names r on s.id = r.id", "numbers, names", scope="job"),
            '"names" is a reference, which every run reads again',
        ),
        (
            file_source(),
            sql("select max(id) as m from (select id from numbers union all select id from names)", "numbers, names"),
            "its union with a stream",
        ),
        (
            TIMED,
            sql("select ts from numbers s right join names r on s.id = r.id", "numbers, names", "first") + LATER_WINDOW,
            "has no watermark",
        ),
        (
            TIMED,
            sql(
                "select window_time as ts from table(tumble(table numbers, descriptor(ts), interval '1' hour)) "
                "group by window_start, window_end, window_time",
                output="first",
            )
            + LATER_WINDOW,
            "has no watermark",
        ),
    ],
    ids=["changes", "saved state", "union", "padded time", "window's time"],
)
def test_what_would_be_wrong_is_refused(engine, source, transform, message):
    job = job_of(transform.replace("}Sql", "}\nSql"), source + "\n" + NAMES)
    assert message in engine.run(job, status=2).stderr


def test_the_counts_add_up_to_the_input_however_the_job_is_killed(engine, kafka, tmp_path):
    topic, target = kafka.create_topic(4), kafka.create_topic(2)
    markers = kafka.create_topic(1, config={"cleanup.policy": "compact"})
    sink = kafka_sink(
        kafka.bootstrap, target, f"plugin_input = result, semantics = EXACTLY_ONCE, marker_topic = {markers}"
    )
    query = sql("select name, count(*) as n from numbers s join names r on s.id = r.id group by name", "numbers, names")
    source = kafka_source(kafka.bootstrap, topic) + "\n" + NAMES

    def start(parallelism, limit=""):
        return engine.start(job_of(query, source, sink, f"parallelism = {parallelism}, {limit}", interval=50))

    def totals():
        found = collections.Counter()
        for record in read_records(kafka, target):
            row = json.loads(record.value())
            found[row["name"]] += row["n"]
        return found

    kafka.produce(topic, [{"id": number % 3} for number in range(30_000)])
    for parallelism in (2, 3, 1, 2):
        before = totals().total()
        process = start(parallelism, "read_limit.rows_per_second = 500")
        process.wait_until(lambda before=before: totals().total() > before, "more counts")
        wait_for_checkpoints(process, tmp_path, parallelism)
        process.kill()
    assert totals().total() < 30_000
    process = start(2)
    process.wait_until(lambda: totals().total() >= 30_000, "all counts")
    wait_for_checkpoints(process, tmp_path)
    process.terminate()
    assert totals() == {"one": 10_000, "two": 10_000, "deux": 10_000}
