"""Streaming jobs of SeaTunnel 1.x, on the real broker."""

import collections
import json
import random

import pytest

from support import read_json_lines
from support.event_time import millis, time_text
from support.kafka_sink import read_records

COUNT_BY_LEVEL = """
    json { source_field = "raw_message" }
    split { source_field = "line", fields = ["level", "text"] }
    sql { sql = "select level, count(*) as n, sum(id) as ids from mytable group by level" }
"""


def stream(kafka, topic, filters, sink="file { path = out }", more_inputs=""):
    return f"""
    spark {{ spark.app.name = levels, spark.streaming.batchDuration = 1 }}
    env {{ checkpoint.interval = 100, parallelism = 2 }}
    input {{
      {more_inputs}
      kafkaStream {{
        topics = "{topic}", consumer.bootstrap.servers = "{kafka.bootstrap}", consumer.group.id = "{topic}"
        consumer.auto.offset.reset = earliest
      }}
    }}
    filter {{ {filters} }}
    output {{ {sink} }}
    """


def to_topic(kafka, topic, options):
    return f'kafka {{ topic = "{topic}", producer.bootstrap.servers = "{kafka.bootstrap}", {options} }}'


def results(kafka, topic):
    return [json.loads(record.value()) for record in read_records(kafka, topic)]


def summed(rows):
    totals = collections.Counter()
    for row in rows:
        totals.update({(row["level"], "n"): row["n"], (row["level"], "ids"): row["ids"]})
    return totals


def latest(rows):
    return summed({row["level"]: row for row in sorted(rows, key=lambda row: row["n"])}.values())


def wait_until_read(run, kafka, topic):
    def is_read():
        committed = kafka.committed_offsets(topic, topic)
        return all(committed.get(partition) == end for partition, end in kafka.end_offsets(topic).items() if end)

    run.wait_until(is_read, "the group's offsets")


@pytest.mark.parametrize(
    ("options", "fold", "is_exact"),
    [
        ("", summed, False),
        ("semantics = EXACTLY_ONCE", summed, True),
        ("streaming_output_mode = update, checkpointLocation = saved", latest, True),
        ("streaming_output_mode = complete", latest, True),
    ],
)
def test_a_grouping_job_survives_kills(engine, kafka, options, fold, is_exact):
    source, target = kafka.create_topic(), kafka.create_topic(1)
    job = stream(kafka, source, COUNT_BY_LEVEL, to_topic(kafka, target, options))
    rng, sent = random.Random(7), []

    def send(round_number):
        """Each round brings a field that no earlier one had."""
        levels = [rng.choice(["INFO", "WARN", "ERROR"]) for _ in range(2000)]
        events = [{"id": len(sent) + n, "line": f"{level} x", f"f{round_number}": n} for n, level in enumerate(levels)]
        sent.extend({"level": level, "n": 1, "ids": event["id"]} for level, event in zip(levels, events, strict=True))
        kafka.produce(source, events)

    for round_number in range(3):
        run = engine.start(job)
        send(2 * round_number)
        wait_until_read(run, kafka, source)
        send(2 * round_number + 1)
        run.kill()
    run = engine.start(job)
    wait_until_read(run, kafka, source)
    run.terminate()
    totals = fold(results(kafka, target))
    assert totals == summed(sent) if is_exact else totals >= summed(sent)


def test_each_batch_is_grouped_alone(engine, kafka):
    topic = kafka.create_topic(1)
    run = engine.start(stream(kafka, topic, COUNT_BY_LEVEL))
    for number in (1, 2):
        kafka.produce(topic, [{"id": number, "line": "INFO x"}])
        wait_until_read(run, kafka, topic)
    run.terminate()
    rows = sorted(read_json_lines(engine.folder / "out"), key=lambda row: row["ids"])
    assert rows == [{"level": "INFO", "n": 1, "ids": 1}, {"level": "INFO", "n": 1, "ids": 2}]


def test_a_partition_field_may_come_late(engine, kafka):
    topic = kafka.create_topic(1)
    run = engine.start(stream(kafka, topic, "json {}", "file { path = out, partition_by = [day] }"))
    for event in ({"id": 1}, {"id": 2, "day": 7}):
        kafka.produce(topic, [event])
        wait_until_read(run, kafka, topic)
    run.terminate()
    folders = {folder.name: read_json_lines(folder) for folder in (engine.folder / "out").glob("day=*")}
    assert folders == {"day=__HIVE_DEFAULT_PARTITION__": [{"id": 1}], "day=7": [{"id": 2}]}


def test_a_field_that_was_only_null_has_no_type_yet(engine, kafka):
    topic = kafka.create_topic(1)
    filters = 'json {}\nsql { sql = "select item.sku from mytable lateral view explode(items) v as item" }'
    run = engine.start(stream(kafka, topic, filters))
    for items in (None, [], [{"sku": 7}]):
        kafka.produce(topic, [{"items": items}])
        wait_until_read(run, kafka, topic)
    run.terminate()
    assert read_json_lines(engine.folder / "out") == [{"sku": 7}]


def test_a_field_that_a_filter_names_may_come_late(engine, kafka):
    topic = kafka.create_topic(1)
    filters = """json {}
        split { source_field = line, keys = [level] }
        sql { sql = "select id, level, geo.zip, price * 2 as twice from mytable" }"""
    run = engine.start(stream(kafka, topic, filters))
    for event in ({"id": 1}, {"id": 2, "line": "WARN x", "geo": {"zip": "0150"}, "price": 2}, {"id": 3, "price": 0.25}):
        kafka.produce(topic, [event])
        wait_until_read(run, kafka, topic)
    assert "no row has had the field" in run.terminate().stderr
    assert sorted(read_json_lines(engine.folder / "out"), key=lambda row: row["id"]) == [
        {"id": 1},
        {"id": 2, "level": "WARN", "zip": "0150", "twice": 4},
        {"id": 3, "twice": 0.5},
    ]


@pytest.mark.parametrize("mode", ["", "trigger_type = default"])
@pytest.mark.parametrize(
    "join",
    [
        "join { source_field = id, table_name = names }",
        'sql { sql = "select mytable.id, name from mytable join names on mytable.id = names.id" }',
    ],
)
def test_a_stream_joins_a_file_that_each_run_reads_again(engine, kafka, mode, join):
    topic = kafka.create_topic(1)
    names = "file { path = names.json, format = json, result_table_name = names }"
    job = stream(kafka, topic, "json {}\n" + join, f"file {{ path = out, {mode} }}", names)
    for name, extra in (("old", ""), ("new", ', "since": 1')):
        (engine.folder / "names.json").write_text(f'{{"id": 1, "name": "{name}"{extra}}}\n')
        kafka.produce(topic, [{"id": 1}, {"id": 2}])
        run = engine.start(job)
        wait_until_read(run, kafka, topic)
        run.terminate()
    assert sorted((row["id"], row["name"]) for row in read_json_lines(engine.folder / "out")) == [
        (1, "new"),
        (1, "old"),
    ]


def test_a_watermark_closes_windows(engine, kafka):
    topic = kafka.create_topic(1)
    filters = """json {}
        watermark { time_field = ms, time_type = UNIX_MS, watermark_field = ts, delay_threshold = "10 seconds" }
        sql { sql = "select string(window.start) as at, count(*) n from mytable group by window(ts, '1 minute')" }"""
    run = engine.start(stream(kafka, topic, filters), env={"TZ": "UTC"})
    # The new field holds its row back, which the watermark must not overtake.
    for events in ([{"ms": millis(1)}], [{"ms": millis(2), "new": 1}, {"ms": millis(65)}], [{"ms": millis(71)}]):
        kafka.produce(topic, events)
        wait_until_read(run, kafka, topic)
    run.terminate()
    assert read_json_lines(engine.folder / "out") == [{"at": time_text(0).replace("T", " "), "n": 2}]
