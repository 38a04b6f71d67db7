"""job.retry.*: restarting from the checkpoint after a passing fault."""

import re

import pytest

from support import unique_name
from support.kafka_jobs import records
from support.operating import file_source, kafka_source, streaming, table_sink, write_ids


class Stream:
    """A running job from a topic, through a proxy, into a table without a key. Its sink does not retry by itself."""

    def __init__(self, engine, kafka, database, proxy, env):
        self._kafka, self._database = kafka, database
        self.topic = kafka.create_topic(1)
        self.table = database.create_table("id INT")
        self.link = proxy(database.port)
        url = self.link.reroute(database.url)
        sink = table_sink(database, self.table, url=url, retry_timeout_sec=0, max_retries=0)
        self.process = engine.start(streaming(kafka_source(kafka.bootstrap, self.topic), sink, env, interval=20))
        self.send(0)
        self.wait_for_rows(1)

    def send(self, number):
        self._kafka.produce(self.topic, records([number]))

    def wait_for_rows(self, count):
        self.process.wait_until(lambda: self._database.count(self.table) >= count, f"{count} rows")


@pytest.fixture
def stream(engine, kafka, postgres, proxy):
    return lambda env: Stream(engine, kafka, postgres, proxy, env)


@pytest.mark.threaded
def test_the_count_starts_again_after_each_checkpoint(stream, postgres):
    job = stream("job.retry.times = 1, job.retry.interval.seconds = 0")
    for number in (1, 2, 3):
        job.process.wait_for_log(" is complete: 1 rows read", count=number)
        job.link.cut()
        job.send(number)
        job.wait_for_rows(number + 1)
    assert job.process.terminate().stderr.count("(retry 1 of 1)") == 3
    assert postgres.rows(job.table) == [(0,), (1,), (2,), (3,)]


def test_a_running_job_gives_up_after_three_retries(stream):
    job = stream("job.retry.interval.seconds = 0")
    job.link.cut(refuse=True)
    job.send(1)
    log = job.process.wait(status=1).stderr
    assert re.findall(r"retry (\d) of 3", log) == ["1", "2", "3"]
    assert "giving up after 3 retries" in log


def test_empty_checkpoints_do_not_keep_a_job_without_its_topic_alive(engine, kafka):
    source = kafka_source(kafka.bootstrap, unique_name("topic"), "unavailable.timeout-millis = 1")
    job = streaming(source, env="job.retry.times = 1, job.retry.interval.seconds = 0", interval=20)
    log = engine.run(job, status=1).stderr
    assert "is complete" in log and "giving up after 1 retry" in log


def test_a_signal_ends_the_wait(stream):
    job = stream("job.retry.interval.seconds = 3600")
    job.link.cut(refuse=True)
    job.send(1)
    job.process.wait_for_log("restarting from the checkpoint in 3600 s")
    assert "stopped while waiting to retry" in job.process.terminate(status=1).stderr


def test_a_job_that_is_stuck_in_a_silent_server_restarts_and_still_counts(stream, postgres):
    job = stream("checkpoint.timeout = 1000, job.retry.times = 2, job.retry.interval.seconds = 0")
    job.link.stall()
    job.send(1)
    job.process.wait_for_log("(retry 2 of 2)")
    job.link.resume()
    job.wait_for_rows(2)
    log = job.process.terminate().stderr
    assert "checkpoint.timeout of 1000 ms: it is stuck in Jdbc" in log
    assert "the process starts itself again" in log
    assert postgres.rows(job.table) == [(0,), (1,)]


@pytest.mark.parametrize(
    ("env", "retries"),
    [("job.mode = STREAMING", 0), ("job.mode = STREAMING, job.retry.times = 2", 2), ("job.retry.times = 2", 2)],
)
def test_a_first_start_is_retried_only_on_request(engine, postgres, closed_address, env, retries):
    write_ids(engine.folder / "in.json", [1])
    sink = table_sink(postgres, "t", url=f"jdbc:postgresql://{closed_address}/etl", is_exactly_once=False)
    job = f"env {{ {env}, job.retry.interval.seconds = 0 }}\nsource {{ {file_source()} }}\nsink {{ {sink} }}"
    assert engine.run(job, status=1).stderr.count("restarting from the checkpoint") == retries


@pytest.mark.parametrize(("exactly_once", "status"), [(False, 1), (True, 0)])
def test_a_batch_of_one_epoch_is_retried_only_if_that_repeats_no_row(engine, postgres, proxy, exactly_once, status):
    write_ids(engine.folder / "in.json", [1])
    table, link = postgres.create_table("id INT"), proxy(postgres.port)
    url = link.reroute(postgres.url)
    sink = table_sink(postgres, table, url=url, is_exactly_once=exactly_once, retry_timeout_sec=0, max_retries=0)
    holder = postgres.connect()
    holder.execute(f"BEGIN; LOCK TABLE {table} IN SHARE MODE")
    process = engine.start(f"env {{ job.retry.interval.seconds = 0 }}\nsource {{ {file_source()} }}\nsink {{ {sink} }}")
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = ?::regclass"
    process.wait_until(lambda: postgres.query(waiting, table), "the row to wait for the lock")
    link.cut()
    holder.execute("COMMIT")
    assert ("restarting" in process.wait(status).stderr) == exactly_once
    if exactly_once:
        assert postgres.rows(table) == [(1,)]


def test_a_bad_row_is_no_passing_fault(engine):
    write_ids(engine.folder / "in.json", ["one"])
    assert "restarting" not in engine.run(streaming(env="job.retry.times = 5"), status=1).stderr
