"""The Kafka sink's transactions and markers. The contract suite of all sinks covers each crash point."""

import json
import shutil

import pytest

from support import unique_name, wait_until, write_json_lines
from support.faults import pause_at
from support.kafka_jobs import kafka_job, records
from support.kafka_sink import (
    assert_written,
    file_job,
    has_open_transaction,
    kafka_sink,
    proxy_to,
    read_records,
    wait_for_transactions,
    written_ids,
)


class Copy:
    """A streaming job from one new topic to another."""

    def __init__(self, kafka, markers=None, name="copy"):
        self.kafka = kafka
        self.name = name
        self.source = kafka.create_topic(4)
        self.topic = kafka.create_topic(2)
        self.markers = markers or kafka.create_topic(1, config={"cleanup.policy": "compact"})
        self.ids = range(0)

    def sink(self, servers=None, topic=None, options="", config=None):
        options += f"\nsemantics = EXACTLY_ONCE\nmarker_topic = {self.markers}\npartition_key_fields = [id]"
        return kafka_sink(servers or self.kafka.bootstrap, topic or self.topic, options, config)

    def job(self, parallelism=2, sinks=None, **sink_options):
        env = f"job.name = {self.name}\nparallelism = {parallelism}\njob.retry.times = 0"
        sinks = sinks or self.sink(**sink_options)
        return kafka_job(
            self.kafka.bootstrap, self.source, "plugin_output = rows", mode="STREAMING", env=env, sink=sinks
        )

    def add_rows(self, count=40):
        self.kafka.produce(self.source, records(range(len(self.ids), len(self.ids) + count)))
        self.ids = range(len(self.ids) + count)

    def wait_for_rows(self, process):
        __tracebackhide__ = True
        process.wait_until(lambda: set(written_ids(self.kafka, self.topic)) >= set(self.ids), "all rows")

    def finish(self, process):
        __tracebackhide__ = True
        process.wait_for_log("is running on")  # The rows may all be there before it can take a signal.
        self.wait_for_rows(process)
        result = process.terminate()
        assert_written(self.kafka, self.topic, self.ids)
        return result

    def last_markers(self, isolation="read_committed"):
        found = read_records(self.kafka, self.markers, isolation)
        return {record.key().decode(): record.value() and json.loads(record.value()) for record in found}

    def hold_open(self, key, transaction, named=None):
        """Leaves a transaction open in the marker topic, as a writer does that dies just before its commit."""
        producer = self.kafka.producer({"transactional.id": transaction, "transaction.timeout.ms": 600_000})
        producer.init_transactions()
        producer.begin_transaction()
        value = {"format": 1, "epoch": 999, "transaction": named or transaction, "run": "earlier"}
        self.kafka.produce(self.markers, [value], key=key, producer=producer)
        return producer


@pytest.fixture
def copy(kafka):
    return Copy(kafka)


@pytest.fixture
def link(kafka, cleanup):
    return cleanup(proxy_to(kafka))


def test_empty_intervals_a_close_and_restarts_with_other_parallelism(engine, copy, tmp_path):
    def checkpoints():
        return {int(path.name) for path in tmp_path.glob(".etl-engine/copy/commits/*") if path.name.isdigit()}

    for parallelism in (2, 3, 1):
        process = engine.start(copy.job(parallelism, options="transaction_prefix = mine"))
        copy.add_rows(1)  # A checkpoint directly follows the first send.
        copy.wait_for_rows(process)
        later = max(checkpoints(), default=0) + 2
        process.wait_until(lambda later=later: max(checkpoints(), default=0) >= later, "an empty interval")
        copy.add_rows()
        assert "retrying" not in copy.finish(process).stderr

    written = [json.loads(record.value()) for record in read_records(copy.kafka, copy.markers)]
    ids = {marker["transaction"] for marker in written}
    assert sorted((name.partition("-")[0], name.rpartition("-")[2]) for name in ids) == [("mine", n) for n in "012"]
    assert written_ids(copy.kafka, copy.topic, "read_uncommitted") == list(copy.ids)  # Nothing was aborted.


def test_a_batch_job_creates_the_marker_topic_and_removes_its_markers(engine, kafka, tmp_path):
    copy = Copy(kafka, markers=unique_name("markers"))
    write_json_lines(tmp_path / "in.json", records(range(100)))
    for _ in range(2):  # The second run accepts the topic that the first has made.
        engine.run(file_job(copy.sink(), env="parallelism = 2"))
    assert_written(kafka, copy.topic, [*range(100)] * 2)
    assert set(copy.last_markers().values()) == {None}
    kafka.delete_topic(copy.markers)


def test_a_batch_job_that_fails_leaves_no_row(engine, copy, tmp_path):
    write_json_lines(tmp_path / "in.json", [*records(range(50_000)), {"id": "bad"}])
    engine.run(file_job(copy.sink()), status=1)
    assert_written(copy.kafka, copy.topic, [])


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_marker_topic_in_which_markers_expire_is_refused(engine, kafka, policy):
    copy = Copy(kafka, markers=kafka.create_topic(1, config={"cleanup.policy": policy}))
    assert f"has cleanup.policy={policy}, under which markers expire" in engine.run(copy.job(), status=1).stderr


def test_a_marker_topic_that_cannot_be_created_is_named(engine, copy):
    copy.markers = copy.markers.replace("_", ".")  # Kafka takes the two names for one.
    assert f"cannot create the marker topic {copy.markers}" in engine.run(copy.job(), status=1).stderr


def test_a_timeout_that_the_brokers_refuse_is_named(engine, copy):
    result = engine.run(copy.job(config={"transaction.timeout.ms": 10**7}), status=1)
    assert "at most the brokers' transaction.max.timeout.ms" in result.stderr


def test_the_timeout_exceeds_the_interval(engine, closed_address):
    sink = kafka_sink(closed_address, "t", "semantics = EXACTLY_ONCE", {"transaction.timeout.ms": 5000})
    result = engine.run(file_job(sink, env="checkpoint.interval = 5000"), "--check")
    assert "transaction.timeout.ms is raised to 70000" in result.stderr
    result = engine.run(file_job(sink, env="checkpoint.interval = 900000"), "--check", status=2)
    assert "must outlast checkpoint.interval" in result.stderr


def test_a_marker_that_is_not_the_checkpoints_stops_the_job(engine, copy):
    copy.add_rows()
    copy.finish(engine.start(copy.job(1)))
    [(key, marker)] = copy.last_markers().items()
    copy.add_rows()
    for value, message in [
        (None, "is missing"),
        (marker | {"epoch": 1000}, "is ahead"),
        (marker | {"epoch": 0}, "is behind"),
        (marker | {"format": 2}, "of a later release"),
        ("junk", "the marker cannot be read"),
    ]:
        copy.kafka.produce(copy.markers, [value], key=key)
        assert message in engine.run(copy.job(1), status=1).stderr
    assert written_ids(copy.kafka, copy.topic, "read_uncommitted") == list(range(40))

    copy.kafka.produce(copy.markers, [marker], key=key)
    copy.kafka.produce(copy.markers, [marker] * 20_000, key="another/job/0")  # The marker is far from the end.
    copy.finish(engine.start(copy.job(1)))


def test_an_older_copy_of_the_checkpoints_is_refused(engine, copy, tmp_path):
    folder = tmp_path / ".etl-engine"
    for keep in (True, False):
        copy.add_rows()
        copy.finish(engine.start(copy.job()))
        if keep:
            shutil.copytree(folder, tmp_path / "backup")
    shutil.rmtree(folder)
    (tmp_path / "backup").rename(folder)
    assert "is ahead" in engine.run(copy.job(), status=1).stderr
    assert_written(copy.kafka, copy.topic, copy.ids)


def test_two_jobs_share_the_marker_topic(faulty, copy):
    """One job recovers while the other keeps a transaction open, and neither waits for the other."""
    other = Copy(copy.kafka, copy.markers, "other")
    other.add_rows()
    pause = pause_at("commit-due")
    waiting = faulty.start(other.job(), faults=[pause], file="other.conf")
    faulty.wait_for_hit(waiting, pause)

    copy.add_rows()
    faulty.crash(copy.job(), "writer-committed")
    copy.finish(faulty.start(copy.job()))
    assert has_open_transaction(copy.kafka, other.topic)
    faulty.release(waiting, pause)
    other.finish(waiting)


def test_a_marker_behind_another_jobs_open_transaction_is_waited_for(faulty, copy):
    """A reader of committed records would see an older marker here, and send a committed epoch again."""
    pause = pause_at("writer-committed")
    process = faulty.start(copy.job(1), faults=[pause])
    process.wait_until(copy.last_markers, "the marker")
    stranger = copy.hold_open("another/job/0", unique_name("transaction"))
    copy.add_rows()
    faulty.wait_for_hit(process, pause)
    process.kill()

    process = faulty.start(copy.job(1))
    process.wait_for_log('waiting for the transaction that wrote "another/job/0"')
    stranger.abort_transaction()
    assert "had not committed" not in copy.finish(process).stderr


def test_a_transaction_that_outlives_its_fencing_is_called_hanging(engine, copy):
    process = engine.start(copy.job(1))
    [(key, marker)] = process.wait_until(copy.last_markers, "the marker").items()
    copy.add_rows()
    copy.finish(process)
    hanging = copy.hold_open(key, unique_name("transaction"), named=marker["transaction"])

    copy.add_rows()
    process = engine.start(copy.job(1))
    process.wait_for_log("the brokers have left it hanging")
    hanging.abort_transaction()
    copy.finish(process)


def test_an_open_transaction_after_the_marker_is_not_waited_for(engine, copy):
    copy.add_rows()
    copy.finish(engine.start(copy.job()))
    stranger = copy.hold_open("another/job/0", unique_name("transaction"))
    copy.add_rows()
    copy.finish(engine.start(copy.job()))
    stranger.abort_transaction()


def test_what_another_sink_of_the_job_left_open_is_ended(engine, copy):
    process = engine.start(copy.job(1))
    [key] = process.wait_until(copy.last_markers, "the marker")
    dead_writer = copy.hold_open(key.partition("/")[0] + "/removed/0", unique_name("transaction"))
    copy.add_rows()
    copy.finish(process)

    copy.add_rows()
    copy.finish(engine.start(copy.job(1)))
    assert not has_open_transaction(copy.kafka, copy.markers)
    del dead_writer


@pytest.mark.parametrize("fault", ["drop", "lose_reply"])
def test_a_kill_with_the_markers_written_and_the_commit_in_doubt(engine, copy, link, fault):
    second = copy.kafka.create_topic(2)
    sinks = [copy.sink(link.address, topic, "plugin_input = rows") for topic in (copy.topic, second)]
    job = copy.job(sinks="".join(sinks))
    process = engine.start(job)
    copy.add_rows()
    copy.wait_for_rows(process)
    wait_until(lambda: written_ids(copy.kafka, second) == list(copy.ids), "the second sink")
    trap = link.on_commit(fault)
    copy.add_rows()
    assert trap.hit.wait(30)
    process.kill()
    copy.add_rows()
    copy.finish(engine.start(job))
    assert_written(copy.kafka, second, copy.ids)


def test_a_commit_that_arrives_late_does_not_commit_the_next_transaction(faulty, copy, link):
    pause = pause_at("commit-due", nth=2)
    process = faulty.start(copy.job(1, servers=link.address), faults=[pause])
    process.wait_for_log("is running")
    trap = link.on_commit("deliver_late")
    copy.add_rows(1)
    copy.wait_for_rows(process)  # By the commit's second copy.
    copy.add_rows(1)
    faulty.wait_for_hit(process, pause)
    trap.release()
    assert trap.settled.wait(30)
    process.kill()
    copy.finish(faulty.start(copy.job(1)))


def test_a_writer_that_is_fenced_reconnects_while_its_siblings_are_in_their_transactions(faulty, copy):
    copy.add_rows()
    pause = pause_at("epoch-decided")
    job = copy.job(3).replace("checkpoint.interval = 200", "checkpoint.interval = 1500")
    process = faulty.start(job, faults=[pause])
    faulty.wait_for_hit(process, pause)
    assert has_open_transaction(copy.kafka, copy.topic)
    fenced = min(marker["transaction"] for marker in copy.last_markers().values())
    copy.kafka.producer({"transactional.id": fenced}).init_transactions()
    faulty.release(process, pause)
    assert copy.finish(process).stderr.count("retrying on a new connection") == 1


@pytest.mark.parametrize("process_survives", [True, False])
def test_an_outage_longer_than_the_transaction_timeout_after_the_decision(faulty, copy, link, process_survives):
    job = copy.job(1, servers=link.address, config={"transaction.timeout.ms": 2000})
    copy.add_rows()
    pause = pause_at("commit-due")
    process = faulty.start(job, faults=[pause])
    faulty.wait_for_hit(process, pause)
    link.cut(refuse=True)
    sent = written_ids(copy.kafka, copy.topic, "read_uncommitted")
    if process_survives:
        faulty.release(process, pause)
    else:
        process.kill()

    wait_for_transactions(copy.kafka, copy.topic)  # The broker has aborted it.
    assert sent
    assert written_ids(copy.kafka, copy.topic) == []
    copy.kafka.delete_records(copy.source, 0, sum(number % 4 == 0 for number in sent))  # Only the spool has these.
    link.resume()
    copy.add_rows()
    copy.finish(process if process_survives else faulty.start(job))


def test_a_transaction_that_is_too_slow_for_its_timeout_gets_a_longer_one(faulty, copy, tmp_path):
    write_json_lines(tmp_path / "in.json", records(range(100)))
    pause = pause_at("commit-due")
    process = faulty.start(file_job(copy.sink(config={"transaction.timeout.ms": 1000})), faults=[pause])
    faulty.wait_for_hit(process, pause)
    wait_for_transactions(copy.kafka, copy.topic)  # The broker has aborted it.
    faulty.release(process, pause)
    assert "the next get 2000 ms" in process.wait().stderr
    assert_written(copy.kafka, copy.topic, range(100))
