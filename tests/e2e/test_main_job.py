"""Kafka, through the transforms and a UDF, into a database: on real servers, and through kills."""

import random
import re
import signal

import pytest

from support import ROOT

pytestmark = pytest.mark.threaded

UDF_JOB = ROOT / "examples/stream/job.conf"

# Flattens a row with no UDF: its text is cut at the commas, so each value keeps the space that followed one.
SPLIT_JOB = """
env { job.mode = "STREAMING", execution.checkpoint.interval = 60000 }
source {
  Kafka {
    result_table_name = A, topic = ${topic}, bootstrap.servers = ${brokers}, start_mode = earliest
    schema = { fields { change = { after = { DEPOT = string, PARCEL = string, STATE = string, NOTE = string } } } }
    kafka.config = { enable.auto.commit = "true", max.poll.records = "100000" }
  }
}
transform {
  Replace { source_table_name = A, result_table_name = B, replace_field = change, pattern = "]}]}", replacement = "" }
  Split {
    source_table_name = B, result_table_name = C, split_field = change, separator = ","
    output_fields = [p1, p2, p3, p4, p5, parcel, state, note]
  }
  sql {
    source_table_name = C, result_table_name = D
    query = "select replace(p5, ' fields=[', '') as depot, trim(parcel) as parcel, state, note \
      from C where parcel <> ' null'"
  }
}
sink {
  Console { source_table_name = D }
  jdbc {
    source_table_name = D, url = ${url}, user = ${user}, password = ${password}, database = ${database}
    table = ${table}, generate_sink_sql = true, primary_keys = [depot, parcel], batch_size = 200000
  }
}
"""


def change(parcel, state="new", note="", depot="north"):
    return {"op": "u", "change": {"after": {"DEPOT": depot, "PARCEL": parcel, "STATE": state, "NOTE": note}}}


def parcel_key(message):
    return str(message["change"]["after"]["PARCEL"])


class Pipeline:
    """A new topic and a new table's name, with the arguments that point a job at them."""

    def __init__(self, kafka, database):
        self.database = database
        self.topic = kafka.create_topic()
        self.table = database.table_name()
        self.variables = {
            "brokers": kafka.bootstrap,
            "topic": self.topic,
            "url": database.url,
            "user": database.user,
            "password": database.password,
            "database": database.name,
            "table": self.table,
        }

    def arguments(self, **more):
        return [word for name, value in (self.variables | more).items() for word in ("-i", f"{name}={value}")]

    def count(self):
        return self.database.count(self.table)

    def rows(self):
        return self.database.rows(self.table, order_by="2")


def test_the_udf_job_puts_every_value_whole_in_its_column(engine, kafka, database):
    pipeline = Pipeline(kafka, database)
    awkward = '上海, a=b "c\\d" O\'Hara 😀'
    messages = [change(1), change(2, note=awkward), change(3, note=None), change(1, "done")]
    kafka.produce(pipeline.topic, messages, key=parcel_key)
    expected = [("north", 1, "done", ""), ("north", 2, "new", awkward), ("north", 3, "new", "")]

    process = engine.start(UDF_JOB, *pipeline.arguments(checkpoint_ms=600_000))
    process.wait_until(lambda: pipeline.count() == 3 and pipeline.rows() == expected, "the rows, with no checkpoint")
    assert "4 rows read, 4 written, 0 filtered, 0 rejected" in process.terminate().stderr


def test_the_split_job_gives_what_seatunnel_gives(engine, kafka, mysql):
    pipeline = Pipeline(kafka, mysql)
    kafka.produce(pipeline.topic, [change(1, note=None), change(2, "a,b", "c"), change(None)])
    process = engine.start(SPLIT_JOB, *pipeline.arguments())
    process.wait_until(lambda: pipeline.count() == 2, "the rows")
    result = process.terminate()
    assert pipeline.rows() == [("north", "1", " new", " null"), ("north", "2", " a", "b, c")]
    assert len(result.stdout.splitlines()) == 2


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_and_the_next_run_reads_just_the_rest(engine, kafka, postgres, stop):
    pipeline = Pipeline(kafka, postgres)
    total = 60_000
    kafka.produce(pipeline.topic, map(change, range(total)))
    first = engine.start(UDF_JOB, *pipeline.arguments(checkpoint_ms=600_000))
    first.wait_until(lambda: pipeline.count() > 0, "the first rows")
    first.send_signal(stop)
    read = int(re.search(r"stopped, ready to resume: (\d+) rows read", first.wait().stderr)[1])
    assert pipeline.count() == read

    second = engine.start(UDF_JOB, *pipeline.arguments())
    second.wait_for_log("is running")
    second.wait_until(lambda: pipeline.count() == total, "the other rows")
    assert f": {total - read} rows read" in second.terminate().stderr


def test_kills_at_random_moments_leave_the_table_equal_to_the_input(engine, kafka, database):
    chance = random.Random(database.kind)
    pipeline = Pipeline(kafka, database)
    producer = kafka.producer()
    expected = {}
    load = 24_000
    cut_short = 0

    for kill in range(8):
        # Half are new keys, so a lost row shows; half change older ones, so a reordered row does.
        first_new = kill * load
        parcels = [first_new + i if i % 2 else chance.randrange(first_new + load) for i in range(load)]
        messages = [change(parcel, f"round {kill}", f"step {step}") for step, parcel in enumerate(parcels)]
        kafka.produce(pipeline.topic, messages, key=parcel_key, producer=producer)
        stored = pipeline.count()
        for message in messages:
            after = message["change"]["after"]
            expected[after["PARCEL"]] = tuple(after.values())

        process = engine.start(UDF_JOB, *pipeline.arguments(checkpoint_ms=chance.choice([1, 20, 200])))
        if kill % 4 == 0:
            process.wait_for_log("is running")
        else:
            goal = chance.randint(stored + 1, max(stored + 1, len(expected) - load // 4))
            process.wait_until(lambda goal=goal: pipeline.count() >= goal, f"{goal} rows")
        assert process.kill().status == -signal.SIGKILL
        cut_short += stored < pipeline.count() < len(expected)
    assert cut_short > 0, "no kill came while rows were on their way"

    process = engine.start(UDF_JOB, *pipeline.arguments(checkpoint_ms=50))
    process.wait_for_log("resuming from checkpoint")
    end = sum(kafka.end_offsets(pipeline.topic).values())
    group = "SeaTunnel-Consumer-Group"
    process.wait_until(lambda: sum(kafka.committed_offsets(group, pipeline.topic).values()) == end, "a lag of 0")
    process.terminate()
    assert pipeline.rows() == [expected[parcel] for parcel in sorted(expected)]


def test_rows_that_a_failed_sink_held_are_read_again(engine, kafka, postgres):
    pipeline = Pipeline(kafka, postgres)
    table = postgres.quote(pipeline.table)
    columns = "depot text, parcel bigint, state text CONSTRAINT known CHECK (state = 'new'), note text"
    postgres.execute(f"CREATE TABLE {table} ({columns}, PRIMARY KEY (depot, parcel))")
    kafka.produce(pipeline.topic, [change(i, "odd" if i == 500 else "new") for i in range(1000)], partition=0)

    failed = engine.run(UDF_JOB, *pipeline.arguments(checkpoint_ms=10), status=1)
    assert "offset 500" in failed.stderr
    assert "1 rejected" in failed.stderr

    postgres.execute(f"ALTER TABLE {table} DROP CONSTRAINT known")
    process = engine.start(UDF_JOB, *pipeline.arguments())
    process.wait_until(lambda: pipeline.count() == 1000, "every row")
    process.terminate()


def test_a_checkpoint_that_times_out_names_the_sink_and_ends_the_process(engine, kafka, mysql, proxy):
    pipeline = Pipeline(kafka, mysql)
    link = proxy(mysql.port)
    job = UDF_JOB.read_text().replace("env {", "env { checkpoint.timeout = 3000, job.retry.times = 0,")
    process = engine.start(job, *pipeline.arguments(url=link.reroute(mysql.url), checkpoint_ms=50))
    process.wait_for_log("is running")
    link.stall()
    kafka.produce(pipeline.topic, [change(1)])
    assert re.search(r"checkpoint.timeout of 3000 ms: it is stuck in Jdbc \(job.conf:\d+\)", process.wait(1).stderr)
