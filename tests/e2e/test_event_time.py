"""Watermarks, late rows, idleness, processing time and expiry, in running jobs."""

import json
import random

import pytest

from support import read_json_lines, unique_name, write_json_lines
from support.event_time import (
    BY_CITY,
    BY_MINUTE,
    FIELDS,
    STREAM,
    counting,
    events,
    file_source,
    judge,
    millis,
    time_text,
    topic_source,
    windows,
)
from support.jdbc_source import jdbc_source
from support.kafka_sink import proxy_to
from support.operating import rewind
from support.served import Served

DELAY = 'field = ts, delay = "20 s"'
IDLE = 'field = ts, idle_timeout = "100 ms"'
COUNTS_SINK = "LocalFile { plugin_input = counts, path = out, file_format_type = json }"
CLOSER = {"id": -1, "city": "z", "ts": time_text(10**6)}  # Closes every window but its own.


def disordered(count, seed=1):
    """A second apart, and each up to 90 s early."""
    chance = random.Random(seed)
    return [
        {"id": number, "city": chance.choice("abcdefg"), "ts": time_text(number - chance.randrange(90))}
        for number in range(count)
    ]


def late_to(mailbox):
    return f"late_rows = dead_letters, dead_letters {{ {mailbox.sink} }}"


def wait_for_windows(engine, expected):
    engine.wait_until(lambda: len(windows(engine)) >= len(expected), f"{len(expected)} windows")
    assert windows(engine) == expected


def let_checkpoints_pass(served, count=10):
    """They take several times the idle timeout, and commit any window that has closed."""
    target = served.status()["checkpoints"]["completed"] + count
    return served.wait_for(lambda status: status["checkpoints"]["completed"] >= target, "more checkpoints")


def window_step(status):
    return next(step for step in status["steps"] if "state" in step)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_each_row_is_judged_by_the_rows_before_it(engine, kafka, parallelism):
    topic, rows = kafka.create_topic(1), disordered(3000)
    kafka.produce(topic, [*rows, CLOSER])
    expected, late = judge(rows, delay=20)
    assert 100 < len(late) < 2000

    served = Served(engine, counting(topic_source(kafka.bootstrap, topic, DELAY), f"parallelism = {parallelism}"))
    wait_for_windows(engine, expected)
    served.wait_for_rows(read=3001, late=len(late), rejected=0)
    assert "the row is late" in served.process.terminate().stderr


@pytest.mark.parametrize("parallelism", [1, 4])
def test_a_file_is_judged_in_its_order_and_its_end_closes_every_window(engine, parallelism):
    rows = disordered(3000)
    write_json_lines(engine.folder / "in/a.json", rows)
    engine.run(counting(file_source(DELAY), f"parallelism = {parallelism}"), "--summary", "summary.json")
    expected, late = judge(rows, delay=20)
    assert windows(engine) == expected
    assert json.loads((engine.folder / "summary.json").read_text())["late"] == len(late)


def test_the_same_rows_are_late_across_kills_and_reach_the_dead_letters_once(engine, kafka, mailbox):
    topic, rows = kafka.create_topic(1), disordered(1500, seed=2)
    kafka.produce(topic, [*rows, CLOSER])
    expected, late = judge(rows, delay=20)

    def job(env):
        return counting(topic_source(kafka.bootstrap, topic, DELAY), f"{late_to(mailbox)}, {env}")

    for parallelism in (1, 3):
        before = len(mailbox.ids())
        process = engine.start(job(f"parallelism = {parallelism}, read_limit.rows_per_second = 400"))
        process.wait_until(lambda: len(mailbox.ids()) > before + 20, "late rows")  # noqa: B023
        process.kill()
    assert len(mailbox.ids()) < len(late)

    process = engine.start(job("parallelism = 2"))
    wait_for_windows(engine, expected)
    process.terminate()
    assert mailbox.ids() == late
    assert all("the row is late" in letter["cause"] for letter in mailbox.letters())


def test_the_same_rows_of_a_file_are_late_across_a_kill(engine, mailbox):
    rows = disordered(1500, seed=3)
    write_json_lines(engine.folder / "in/a.json", rows)
    expected, late = judge(rows, delay=20)
    process = engine.start(counting(file_source(DELAY), f"{late_to(mailbox)}, read_limit.rows_per_second = 400"))
    process.wait_until(lambda: len(mailbox.ids()) > 20, "late rows")
    process.kill()
    assert len(mailbox.ids()) < len(late)
    engine.run(counting(file_source(DELAY), f"{late_to(mailbox)}, parallelism = 3"))
    assert (windows(engine), mailbox.ids()) == (expected, late)


def test_a_fake_source_that_has_given_its_rows_holds_nothing_back(engine):
    rows = ", ".join(f'{{ kind = INSERT, fields = [1, a, "{time_text(second)}"] }}' for second in (1, 61, 2))
    source = f"""FakeSource {{
        plugin_output = events, schema {{ fields {{ {FIELDS} }} }}, rows = [{rows}], watermark.field = ts
    }}"""
    served = Served(engine, counting(source))
    wait_for_windows(engine, [(0, "a", 1)])
    served.wait_for_rows(late=1)


def test_a_row_without_a_time_is_rejected(engine, mailbox):
    write_json_lines(engine.folder / "in/a.json", [*events(1), {"id": 7, "city": "a"}])
    assert 'the event time "ts" is null' in engine.run(counting(file_source()), status=1).stderr
    engine.run(counting(file_source(), f"checkpoint.path = other, dead_letters {{ {mailbox.sink} }}"))
    assert (windows(engine), mailbox.ids()) == ([(0, "a", 1)], [7])


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_silent_partition_holds_the_windows_back(engine, kafka, parallelism):
    topic = kafka.create_topic(2)
    kafka.produce(topic, events(1, 61, 500), partition=0)
    served = Served(engine, counting(topic_source(kafka.bootstrap, topic), f"parallelism = {parallelism}"))
    served.wait_for_rows(read=3)
    assert window_step(let_checkpoints_pass(served))["watermark_ms"] is None
    assert windows(engine) == []

    kafka.produce(topic, events(2, 70), partition=1)
    wait_for_windows(engine, [(0, "a", 2)])
    status = served.wait_for(lambda status: window_step(status)["watermark_ms"] == millis(70), "the watermark")
    assert (status["steps"][0]["watermark_ms"], status["rows"]["late"]) == (millis(70), 0)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_idleness_frees_the_windows_and_then_time_stands_still(engine, kafka, parallelism):
    topic = kafka.create_topic(3)
    kafka.produce(topic, events(1, 61, 130), partition=0)
    producer = kafka.transactional_producer()
    for end in (producer.commit_transaction, producer.abort_transaction):  # The partition ends in no record.
        producer.begin_transaction()
        kafka.produce(topic, events(2), partition=1, producer=producer)
        end()
    served = Served(engine, counting(topic_source(kafka.bootstrap, topic, IDLE), f"parallelism = {parallelism}"))
    closed = [(0, "a", 2), (1, "a", 1)]
    wait_for_windows(engine, closed)
    let_checkpoints_pass(served)
    assert windows(engine) == closed

    kafka.produce(topic, events(3, 131, 200), partition=2)
    wait_for_windows(engine, [*closed, (2, "a", 2)])
    served.wait_for_rows(late=1)


def test_a_partition_with_a_backlog_is_not_idle(engine, kafka):
    topic = kafka.create_topic(3)
    for partition in range(3):
        kafka.produce(topic, [*events(*range(600)), CLOSER], partition=partition)
    source = topic_source(kafka.bootstrap, topic, "field = ts, idle_timeout = 1")
    served = Served(engine, counting(source, "read_limit.rows_per_second = 1000"))
    wait_for_windows(engine, [(minute, "a", 180) for minute in range(10)])
    served.wait_for_rows(read=1803, late=0)


def test_a_partition_with_an_open_transaction_is_not_idle(engine, kafka):
    topic, producer = kafka.create_topic(2), kafka.transactional_producer()
    kafka.produce(topic, events(1, 500), partition=0)
    producer.begin_transaction()
    kafka.produce(topic, events(2), partition=1, producer=producer)
    served = Served(engine, counting(topic_source(kafka.bootstrap, topic, IDLE)))
    served.wait_for_rows(read=2)
    let_checkpoints_pass(served, 20)
    assert windows(engine) == []
    producer.commit_transaction()
    wait_for_windows(engine, [(0, "a", 2)])


def test_operators_that_share_one_source_wait_for_each_other_when_it_wakes(engine, kafka):
    topics = {name: kafka.create_topic(1) for name in ("one", "events", "two")}
    sources = [
        topic_source(kafka.bootstrap, topic, IDLE).replace("= events", f"= {name}") for name, topic in topics.items()
    ]

    def half(own):
        return (
            f"select city, window_time, count(*) as n from table(tumble(table with_{own}, descriptor(ts), "
            "interval '1' minute)) group by city, window_start, window_end, window_time"
        )

    query = (
        "with with_one as (select * from one union all select * from events), "
        "with_two as (select * from two union all select * from events), "
        f"halves as ({half('one')} union all {half('two')}) "
        "select window_start, city, sum(n) as n from table(tumble(table halves, descriptor(window_time), "
        "interval '1' minute)) group by window_start, window_end, city"
    )
    job = counting("\n".join(sources), "parallelism = 2", query, COUNTS_SINK)
    served = Served(engine, job.replace("input = events", "input = [one, events, two]"))
    for minute in range(0, 20, 2):
        let_checkpoints_pass(served, 5)
        served.wait_for(lambda status: all(step["watermark_ms"] is None for step in status["steps"]), "all to be idle")
        kafka.produce(topics["events"], events(minute * 60 + 61, minute * 60 + 120))
        wait_for_windows(engine, [(closed, "a", 2) for closed in range(1, minute + 2)])
    served.wait_for_rows(late=0)


def test_no_partition_is_idle_while_the_broker_is_away(engine, kafka, cleanup):
    topic, link = kafka.create_topic(2), cleanup(proxy_to(kafka))
    kafka.produce(topic, events(1, 130), partition=0)
    served = Served(engine, counting(topic_source(link.address, topic, IDLE)))
    wait_for_windows(engine, [(0, "a", 1)])

    def of_source(status):
        return status["steps"][0]["watermark_ms"]

    served.wait_for(lambda status: of_source(status) is None, "the source to be idle")
    link.cut(refuse=True)
    served.wait_for(lambda status: of_source(status) == millis(130), "the source to hold time again")
    assert of_source(let_checkpoints_pass(served)) == millis(130)
    link.resume()
    served.wait_for(lambda status: of_source(status) is None, "the source to be idle again")


def test_lanes_that_get_their_partitions_later_lose_nothing(engine, kafka):
    later = unique_name("topic")
    source = topic_source(kafka.bootstrap, later, options="partition-discovery.interval-millis = 1000")
    served = Served(engine, counting(source, "parallelism = 4"))
    served.wait_for(lambda status: status["phase"] == "running", "the start")
    kafka.create_topic(4, name=later)
    kafka.produce(later, [row for row in [*events(*range(0, 600, 10)), CLOSER] for _ in range(4)])
    wait_for_windows(engine, [(minute, "a", 24) for minute in range(10)])
    served.wait_for_rows(late=0)


@pytest.mark.parametrize("parallelism", [1, 2])
def test_unread_files_hold_the_watermark_back(engine, parallelism):
    for name in "abcde":
        write_json_lines(engine.folder / f"in/{name}.json", events(*range(0, 600, 10)))
    source = file_source(options="scan_interval = 50ms", path="in")
    served = Served(engine, counting(source, f"parallelism = {parallelism}"))
    closed = [(minute, "a", 30) for minute in range(9)]
    wait_for_windows(engine, closed)

    write_json_lines(engine.folder / "f.json", events(5, 595, 700)).rename(engine.folder / "in/f.json")
    wait_for_windows(engine, [*closed, (9, "a", 31)])
    served.wait_for_rows(late=1)


@pytest.mark.parametrize("emptied", [False, True])
def test_a_folder_without_new_rows_keeps_its_watermark_across_a_restart(engine, emptied):
    ahead = write_json_lines(engine.folder / "in/a.json", events(1, 500))
    write_json_lines(engine.folder / "more/a.json", events(2))
    source = file_source(options="scan_interval = 20ms", path="in")
    sources = source + "\n" + source.replace('"in"', '"more"').replace("= events", "= more")
    query = "with every as (select * from events union all select * from more) " + BY_MINUTE.replace("events", "every")
    job = counting(sources, "parallelism = 2", query, COUNTS_SINK).replace("input = events", "input = [events, more]")
    served = Served(engine, job)
    served.wait_for_rows(read=3)
    if emptied:
        ahead.unlink()
    let_checkpoints_pass(served)
    served.process.terminate()

    write_json_lines(engine.folder / "more/b.json", events(61, 600))
    engine.start(job)
    wait_for_windows(engine, [(0, "a", 2), (1, "a", 1)])


@pytest.mark.parametrize("mode", ["job.mode = BATCH", STREAM])
def test_a_number_that_is_no_time_is_rejected_and_closes_no_window(engine, mailbox, mode):
    rows = [{"id": number, "city": "a", "ts": millis(1)} for number in range(100)]
    rows[10]["ts"] *= 1000
    rows[20]["ts"] *= 1000_000
    rows[30]["ts"] = -(2**63)
    write_json_lines(engine.folder / "in/a.json", rows)
    source = file_source(fields="id = int, city = string, ts = bigint")
    engine.run(counting(source, f"dead_letters {{ {mailbox.sink} }}", mode=mode))
    assert (windows(engine), mailbox.ids()) == ([(0, "a", 97)], [10, 20, 30])
    assert all("outside the years 1 to 9999" in letter["cause"] for letter in mailbox.letters())


def test_the_time_may_be_milliseconds_in_a_nested_row(engine):
    write_json_lines(engine.folder / "in/a.json", [{"meta": {"ms": millis(second)}} for second in (1, 61, 2)])
    query = (
        "select window_start, 'a' as city, count(*) as n from table(tumble(table flat, descriptor(ms), "
        "interval '1' minute)) group by window_start, window_end"
    )
    source = file_source("field = meta.ms", fields="meta { ms = bigint }")
    engine.run(counting(source, query=f"with flat as (select meta.ms as ms from events) {query}"))
    assert windows(engine) == [(0, "a", 1), (1, "a", 1)]


def test_no_row_of_a_table_is_late(engine, postgres):
    table = postgres.create_table("id INT, city TEXT, ts TIMESTAMP")
    postgres.execute(f"INSERT INTO {table} VALUES (1, 'a', '{time_text(600)}'), (2, 'a', '{time_text(0)}')")
    source = jdbc_source(postgres, query=f"select * from {table}", plugin_output="events", **{"watermark.field": "ts"})
    engine.run(counting(source))
    assert windows(engine) == [(0, "a", 1), (10, "a", 1)]


def test_windows_of_processing_time_close_by_the_clock(engine, kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, events(*range(50)), partition=0)  # The silent partition does not matter.
    query = (
        "with stamped as (select city, proctime() as pt from events) select window_start, count(*) as n from "
        "table(tumble(table stamped, descriptor(pt), interval '1' second)) group by window_start, window_end"
    )
    process = engine.start(counting(topic_source(kafka.bootstrap, topic), "parallelism = 2", query))
    process.wait_until(lambda: rows_counted(engine) == 50, "the first rows")
    kafka.produce(topic, events(1, 2), partition=0)
    process.wait_until(lambda: rows_counted(engine) == 52, "the next rows")
    starts = [row["window_start"] for row in read_json_lines(engine.folder / "out")]
    assert len(set(starts)) == len(starts) >= 2


def by_the_clock(unit):
    return (
        "with stamped as (select id, city, ts, proctime() as pt from events), "
        f"windowed as (select * from table(tumble(table stamped, descriptor(pt), interval '1' {unit}))), "
        "counted as (select city, window_start, window_end, window_time, count(*) as n, max(ts) as latest "
        f"from table(tumble(table stamped, descriptor(pt), interval '1' {unit})) "
        "group by city, window_start, window_end, window_time) "
    )


IN_WINDOW = "window_start, window_end"
AFTER_THE_CLOCK = {
    "group": f"select count(window_end) as n from windowed group by {IN_WINDOW}",
    "rank": f"select 1 as n, row_number() over (partition by {IN_WINDOW} order by id) as rn from windowed",
    "rank_of_groups": f"select n, row_number() over (partition by {IN_WINDOW} order by n) as rn from counted",
    "join": "select 1 as n, c.city from windowed w left join counted c "
    "on w.city = c.city and w.window_start = c.window_start and w.window_end = c.window_end",
    "cascade": "select sum(n) as n from counted group by tumble(window_time, interval '1' second)",
}


def rows_counted(engine):
    return sum(row["n"] for row in read_json_lines(engine.folder / "out"))


@pytest.mark.parametrize("query", AFTER_THE_CLOCK.values(), ids=AFTER_THE_CLOCK)
def test_steps_after_windows_of_the_clock_close_them_too(engine, query):
    write_json_lines(engine.folder / "in/a.json", events(*range(50)))
    job = counting(file_source(path="in"), "parallelism = 3", by_the_clock("second") + query)
    served = Served(engine, job)
    served.process.wait_until(lambda: rows_counted(engine) == 50, "all rows")
    served.wait_for_rows(late=0)


def test_rows_of_a_later_run_miss_the_windows_of_the_clock_that_an_end_closed(engine):
    job = counting(
        file_source(path="in", options="discovery_mode = once"), query=by_the_clock("day") + AFTER_THE_CLOCK["rank"]
    )
    for run, name in enumerate("ab", start=1):
        write_json_lines(engine.folder / f"in/{name}.json", events(1, 2))
        engine.run(job)
        assert rows_counted(engine) == 2 * run


def test_in_a_batch_job_the_clock_closes_no_window_of_another_time(engine):
    write_json_lines(engine.folder / "in/a.json", events(*range(50)))
    query = by_the_clock("millisecond") + "select sum(n) as n from counted group by tumble(latest, interval '1' hour)"
    engine.run(counting(file_source(), "read_limit.rows_per_second = 100", query, mode="job.mode = BATCH"))
    assert read_json_lines(engine.folder / "out") == [{"n": 50}]


def test_a_batch_job_that_resumes_takes_no_new_input_for_a_result_that_it_gave(engine):
    write_json_lines(engine.folder / "in/a.json", events(1))
    write_json_lines(engine.folder / "more/a.json", events(*range(5000)))
    sources = file_source(path="in") + "\n" + file_source(path="more").replace("= events", "= more")
    sinks = COUNTS_SINK + "\nLocalFile { plugin_input = more, path = copy, file_format_type = json }"

    def job(env=""):
        return counting(sources, env, sink=sinks, mode="job.mode = BATCH, checkpoint.interval = 20")

    process = engine.start(job("read_limit.rows_per_second = 50"))
    wait_for_windows(engine, [(0, "a", 1)])
    process.terminate()
    write_json_lines(engine.folder / "in/b.json", events(2))
    assert "gave its final rows before the job was interrupted" in engine.run(job(), status=1).stderr
    assert windows(engine) == [(0, "a", 1)]
    rewind(engine, job(), "--to-epoch", 0)
    engine.run(job())
    assert windows(engine) == [(0, "a", 1), (0, "a", 2)]


@pytest.mark.parametrize(("env", "counts"), [("", [1, 2]), ('state.ttl = "200 ms"', [1, 1])])
def test_state_expires_only_with_a_time_to_live(engine, kafka, env, counts):
    topic = kafka.create_topic(1)
    kafka.produce(topic, events(1))
    sink = "LocalFile { path = out, file_format_type = debezium_json }"
    served = Served(engine, counting(topic_source(kafka.bootstrap, topic), env, BY_CITY, sink))

    def given():
        return sorted(change["after"]["n"] for change in read_json_lines(engine.folder / "out") if change["after"])

    engine.wait_until(given, "the first count")
    let_checkpoints_pass(served, 30)
    kafka.produce(topic, events(2))
    engine.wait_until(lambda: len(given()) == 2, "the second count")
    assert given() == counts


def test_metrics_and_the_summary_show_state_watermarks_and_late_rows(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, events(1, 100, 2))
    served = Served(engine, counting(topic_source(kafka.bootstrap, topic, DELAY)), "--summary", "summary.json")
    served.wait_for_rows(late=1, written=1)
    step = window_step(served.status())
    labels = f'{{step="{step["name"]}",kind="transform"}}'
    metrics = served.metrics()
    assert metrics[f"etl_step_rows_late_total{labels}"] == 1
    assert metrics[f"etl_step_state_memory_bytes{labels}"] > 0
    assert metrics[f"etl_step_state_disk_bytes{labels}"] == 0
    assert metrics[f"etl_step_watermark_seconds{labels}"] == millis(80) / 1000
    assert metrics['etl_step_watermark_seconds{step="Kafka:events",kind="source"}'] == millis(80) / 1000

    served.process.terminate()
    last = window_step(json.loads((engine.folder / "summary.json").read_text()))
    assert (last["watermark_ms"], last["state"]["late"]) == (millis(80), 1)
    assert last["state"]["memory_bytes"] > 0
