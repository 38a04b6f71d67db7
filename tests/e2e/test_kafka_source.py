"""What the Kafka source reads from a real broker, and where it starts, stops and resumes."""

import random
import re
import signal

import confluent_kafka
import pytest

from support import unique_name
from support.kafka_jobs import group_of, kafka_job, printed_ids, records, wait_for_ids


@pytest.fixture
def job(kafka):
    return lambda *args, **options: kafka_job(kafka.bootstrap, *args, **options)


@pytest.fixture
def topic(kafka):
    """One partition, whose records have the ids and the offsets 0 to 9."""
    name = kafka.create_topic(1)
    kafka.produce(name, records(range(10)))
    return name


def wait_for_no_lag(process, kafka, topic):
    ends = kafka.end_offsets(topic)
    process.wait_until(lambda: kafka.committed_offsets(group_of(topic), topic) == ends, f"the group to reach {ends}")


def count_in_summary(result, what):
    return int(re.findall(rf"(\d+) {what}", result.stderr)[-1])


@pytest.mark.threaded
@pytest.mark.parametrize(("lanes", "codec"), [(1, "none"), (3, "lz4"), (5, "gzip"), (2, "zstd"), (20, "snappy")])
def test_a_batch_reads_every_partition_whole_and_in_order(engine, kafka, job, lanes, codec):
    topic = kafka.create_topic(4)
    padding = random.Random(1)
    values = ({"id": number, "unread": padding.randbytes(60).hex()} for number in range(40_000))
    kafka.produce(topic, values, producer=kafka.producer({"compression.type": codec, "batch.size": 16_384}))
    ids = printed_ids(engine.run(job(topic, env=f"parallelism = {lanes}")))
    for partition in range(4):
        assert [number for number in ids if number % 4 == partition] == list(range(partition, 40_000, 4))
    assert kafka.committed_offsets(group_of(topic), topic) == kafka.end_offsets(topic)


def test_empty_partitions_keep_a_real_position(engine, kafka, job):
    topic = kafka.create_topic(3)
    kafka.produce(topic, records([1]), partition=1)
    assert printed_ids(engine.run(job(topic))) == [1]
    assert kafka.committed_offsets(group_of(topic), topic) == {0: 0, 1: 1, 2: 0}


def test_more_partitions_than_one_request_for_offsets_takes(engine, kafka, job):
    topic = kafka.create_topic(210)
    for partition in (0, 199, 200, 209):
        kafka.produce(topic, records([partition]), partition=partition)
    assert sorted(printed_ids(engine.run(job(topic)))) == [0, 199, 200, 209]
    kafka.delete_topic(topic)


def test_a_record_larger_than_any_fetch(engine, kafka, job):
    topic = kafka.create_topic(1, config={"max.message.bytes": str(20 << 20)})
    kafka.produce(topic, [{"id": 0}, {"id": 1, "unread": "x" * (8 << 20)}, {"id": 2}])
    assert printed_ids(engine.run(job(topic))) == [0, 1, 2]


def test_topic_lists_and_patterns(engine, kafka, job):
    stem = unique_name("topic")
    for number, name in enumerate([f"{stem}-1", f"{stem}-2", f"{stem}-2-old", f"old-{stem}-1"]):
        kafka.produce(kafka.create_topic(1, name=name), records([number]))
    assert sorted(printed_ids(engine.run(job(f"{stem}-2-old, {stem}-1")))) == [0, 2]
    assert sorted(printed_ids(engine.run(job(rf"{stem}-\d", "pattern = true")))) == [0, 1]
    assert "no topic" in engine.run(job("__consumer_.*", "pattern = true"), status=1).stderr


def test_a_missing_topic_is_not_created(engine, kafka, job):
    topic = unique_name("topic")
    assert f"the topic {topic} does not exist" in engine.run(job(topic), status=1).stderr
    stream = job(topic, "unavailable.timeout-millis = 1", mode="STREAMING", env="job.retry.times = 0")
    result = engine.run(stream, status=1)
    assert f"the topic {topic} does not exist" in result.stderr
    assert topic not in kafka.admin.list_topics(timeout=30).topics


def test_a_stream_waits_for_its_topic(engine, kafka, job):
    topic = unique_name("topic")
    process = engine.start(job(topic, mode="STREAMING", start_mode="latest"))
    process.wait_for_log("does not exist")
    kafka.produce(kafka.create_topic(2, name=topic), records(range(4)))
    wait_for_ids(process, range(4))


def test_start_modes(engine, kafka, job):
    topic = kafka.create_topic(2)
    for number in range(6):
        kafka.produce(topic, records([number]), partition=number % 2, timestamp=1000 + number)

    def read(start_mode, options="", **more):
        text = job(topic, f"commit_on_checkpoint = false\n{options}", start_mode=start_mode, **more)
        return sorted(printed_ids(engine.run(text)))

    assert read("latest") == []
    assert read("timestamp", "start_mode.timestamp = 1003") == [3, 4, 5]
    assert read("timestamp", "start_mode.timestamp = 1005") == [5]
    assert read("specific_offsets", f'start_mode.offsets {{ "{topic}-0" = 2, "{topic}-1" = 1 }}') == [3, 4, 5]
    assert read("group_offsets") == []
    assert (
        "start_mode"
        in engine.run(job(topic, start_mode="group_offsets", config={"auto.offset.reset": "none"}), status=1).stderr
    )
    assert kafka.committed_offsets(group_of(topic), topic) == {}
    kafka.commit_offsets(group_of(topic), topic, {0: 2})
    assert read("group_offsets") == [4]
    assert read("group_offsets", config={"auto.offset.reset": "earliest"}) == [1, 3, 4, 5]
    assert read("specific_offsets", f'start_mode.offsets {{ "{topic}-1" = 2 }}') == [4, 5]
    absent = job(topic, f'start_mode.offsets {{ "{topic}-2" = 0 }}', start_mode="specific_offsets")
    assert "partition 2 does not exist" in engine.run(absent, status=1).stderr


def test_a_batch_ends_after_markers_and_aborted_records_and_before_an_open_transaction(engine, kafka, job):
    topic = kafka.create_topic(3)
    producer = kafka.transactional_producer()
    producer.begin_transaction()
    kafka.produce(topic, records([0, 1, 2]), producer=producer)
    producer.commit_transaction()
    producer.begin_transaction()
    kafka.produce(topic, records([3]), partition=1, producer=producer)
    producer.abort_transaction()
    producer.begin_transaction()
    kafka.produce(topic, records([4]), partition=2, producer=producer)
    engine.wait_until(lambda: kafka.end_offsets(topic) == {0: 2, 1: 4, 2: 3}, "the markers")

    result = engine.run(job(topic))
    assert sorted(printed_ids(result)) == [0, 1, 2]
    assert "open transaction" in result.stderr
    assert kafka.committed_offsets(group_of(topic), topic) == {0: 2, 1: 4, 2: 2}
    uncommitted = engine.run(job(topic, config={"isolation.level": "read_uncommitted"}))
    assert sorted(printed_ids(uncommitted)) == [0, 1, 2, 3, 4]

    process = engine.start(
        job(topic, mode="STREAMING", start_mode="group_offsets", config={"auto.offset.reset": "none"})
    )
    producer.commit_transaction()
    engine.wait_until(lambda: kafka.end_offsets(topic)[2] == 4, "the last marker")
    wait_for_no_lag(process, kafka, topic)


def test_an_interrupted_batch_resumes_to_the_same_end_even_if_that_is_compacted_away(engine, kafka, job):
    compacted = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(1, config=compacted)
    kafka.produce(topic, records(range(2000)), key=lambda record: str(record["id"]))
    options = {"env": "checkpoint.interval = 50", "config": {"max.poll.records": 10}}
    first = engine.start(job(topic, sink="Console { log.print.delay.ms = 10 }", **options))
    first.wait_until(lambda: kafka.committed_offsets(group_of(topic), topic).get(0), "a checkpoint")
    before = printed_ids(first.kill())

    kafka.produce(topic, records([5000]), key="1999")
    kafka.add_partitions(topic, 2)
    kafka.produce(topic, records([5001]), key="new", partition=1)

    def last_is_gone():
        kafka.produce(topic, records([5002]), key="rolls the segment", partition=0)
        consumer = confluent_kafka.Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": unique_name("group")})
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 1999)])
        offset = consumer.poll(30).offset()
        consumer.close()
        return offset > 1999

    engine.wait_until(last_is_gone, "compaction")
    after = printed_ids(engine.run(job(topic, **options)))
    assert after[0] > 0
    assert set(before + after) == set(range(1999))


def test_a_stream_goes_on_past_its_backlog_and_commits_what_it_has_stored(engine, kafka, job, topic):
    process = engine.start(job(topic, mode="STREAMING", config={"enable.auto.commit": "true"}))
    wait_for_ids(process, range(10))
    kafka.produce(topic, records([10]))
    wait_for_no_lag(process, kafka, topic)
    result = process.terminate()
    assert printed_ids(result) == list(range(11))
    assert "enable.auto.commit stays off" in result.stderr


def test_the_group_is_never_ahead_of_the_checkpoint(engine, kafka, job, topic):
    config = {"enable.auto.commit": "true", "auto.commit.interval.ms": 1}
    kafka.produce(topic, ["bad"])
    engine.run(job(topic, config=config), status=1)
    assert kafka.committed_offsets(group_of(topic), topic).get(0, 0) == 0


def test_a_failed_commit_does_not_stop_the_job(engine, kafka, job, topic):
    member = confluent_kafka.Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": group_of(topic)})
    member.subscribe([topic])
    engine.wait_until(lambda: member.poll(0.05) or member.assignment(), "another consumer to hold the group")
    process = engine.start(job(topic, mode="STREAMING"))
    process.wait_for_log("cannot commit offsets")
    kafka.produce(topic, records([10]))
    wait_for_ids(process, range(11))
    process.terminate()
    member.close()


@pytest.mark.threaded
def test_saved_offsets_outrank_all_else_over_idle_restarts_and_changes_of_parallelism(engine, kafka, job):
    topic = kafka.create_topic(4)

    def run(lanes, start_mode, ids):
        kafka.produce(topic, records(ids))
        kafka.commit_offsets(group_of(topic), topic, dict.fromkeys(range(4), 0))
        process = engine.start(job(topic, mode="STREAMING", start_mode=start_mode, env=f"parallelism = {lanes}"))
        wait_for_no_lag(process, kafka, topic)
        assert sorted(printed_ids(process.terminate())) == list(ids)

    run(2, "earliest", range(20))
    run(5, "earliest", [])
    run(1, "group_offsets", [])
    run(3, "latest", range(20, 40))


@pytest.mark.threaded
def test_discovery_reads_new_partitions_and_topics_from_their_start(engine, kafka, job, topic):
    options = "pattern = true\npartition-discovery.interval-millis = 1000"
    process = engine.start(job(f"{topic}.*", options, mode="STREAMING", start_mode="latest", env="parallelism = 2"))
    process.wait_until(lambda: kafka.committed_offsets(group_of(f"{topic}.*"), topic), "the start")
    kafka.add_partitions(topic, 3)
    kafka.produce(topic, records([10, 11, 12]))
    kafka.produce(kafka.create_topic(1, name=f"{topic}-later"), records([13]))
    wait_for_ids(process, range(10, 14))
    assert sorted(printed_ids(process.terminate())) == [10, 11, 12, 13]


def test_without_discovery_a_new_partition_is_reported_and_read_after_a_restart(engine, kafka, job, topic):
    text = job(topic, mode="STREAMING", start_mode="latest")
    process = engine.start(text)
    wait_for_no_lag(process, kafka, topic)
    kafka.add_partitions(topic, 2)
    kafka.produce(topic, records([10]), partition=1)
    process.wait_for_log("partition 1 is new and stays unread")
    assert printed_ids(process.terminate()) == []
    wait_for_ids(engine.start(text), [10])


def test_offsets_deleted_while_the_job_is_stopped(engine, kafka, job, topic):
    config = {"auto.offset.reset": "earliest"}
    process = engine.start(job(topic, mode="STREAMING", config=config))
    wait_for_ids(process, range(10))
    process.terminate()
    kafka.produce(topic, records(range(10, 20)))
    kafka.delete_records(topic, 0, 17)

    result = engine.run(job(topic, mode="STREAMING", config=config), status=1)
    assert re.search(f"topic {topic}, partition 0: .* 10, .* 17, .*fail_on_data_loss = false", result.stderr)
    process = engine.start(job(topic, "fail_on_data_loss = false", mode="STREAMING"))
    wait_for_ids(process, [19])
    assert printed_ids(process) == [17, 18, 19]
    assert "7 offsets were deleted unread" in process.stderr


@pytest.mark.parametrize("fail", [True, False])
def test_offsets_deleted_while_the_job_runs(engine, kafka, job, topic, fail):
    process = engine.start(job(topic, f"fail_on_data_loss = {fail}", mode="STREAMING"))
    wait_for_ids(process, range(10))
    process.send_signal(signal.SIGSTOP)
    # The fetch that is under way gets the first of these, and no more.
    kafka.produce(topic, [{"id": 10, "unread": "x" * 900_000}])
    kafka.produce(topic, records(range(11, 20)))
    kafka.delete_records(topic, 0, 17)
    process.send_signal(signal.SIGCONT)
    if fail:
        process.wait(status=1)
    else:
        wait_for_ids(process, [17, 18, 19])
    assert "still has is 17" in process.stderr


def test_a_topic_that_is_deleted_or_created_again(engine, kafka, job, topic):
    text = job(topic, mode="STREAMING")
    process = engine.start(text)
    wait_for_no_lag(process, kafka, topic)
    kafka.delete_topic(topic)
    process.wait_for_log("partition 0 no longer exists")
    kafka.produce(kafka.create_topic(1, name=topic), records([0]))
    assert "offset 10 is beyond the partition's end" in process.wait(status=1).stderr
    assert "offset 10 is beyond the partition's end" in engine.run(text, status=1).stderr
    kafka.delete_topic(topic)
    assert "no longer in Kafka" in engine.run(text, status=1).stderr


def test_tombstones_and_bad_values(engine, kafka, job):
    topic = kafka.create_topic(1)
    kafka.produce(topic, [{"id": 0}, None, b"", {"id": "abc"}, b"\xff{", {"id": 5}, None])
    message = engine.run(job(topic), status=1).stderr
    assert re.search(f"topic {topic}, partition 0, offset 3.*id.*abc", message)

    result = engine.run(job(topic, "format_error_handle_way = skip"))
    assert printed_ids(result) == [0, 5]
    assert (count_in_summary(result, "filtered"), count_in_summary(result, "rejected")) == (3, 2)
    assert kafka.committed_offsets(group_of(topic), topic) == {0: 7}


def test_without_a_schema_the_value_is_the_content(engine, kafka, job):
    topic = kafka.create_topic(1)
    kafka.produce(topic, ["not, json é"])
    text = job(topic).replace("schema { fields { id = int } }", "")
    assert engine.run(text).stdout.endswith(f"tableId={topic} SeaTunnelRow#kind=INSERT : [not, json é]\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("ignore_no_leader_partition = true", "ignore_no_leader_partition"),
        ("format = bson", "bson"),
        ("table_list = [{ topic = a }]", "exclude each other"),
        ("security.protocol = SSL", "inside kafka.config"),
        ("start_mode = timestamp", "start_mode.timestamp"),
        ('start_mode = specific_offsets, start_mode.offsets { "other-0" = 1 }', "other-0"),
    ],
)
def test_check_refuses_by_name(engine, closed_address, options, message):
    assert message in engine.run(kafka_job(closed_address, "t", options), "--check", status=2).stderr


@pytest.mark.memory
@pytest.mark.parametrize(("lanes", "partitions", "codec"), [(5, 4, "zstd"), (32, 32, "lz4"), (5, 4, "none")])
def test_memory_stays_bounded_behind_a_stalled_sink(engine, kafka, job, lanes, partitions, codec):
    topic = kafka.create_topic(partitions)
    count = 30_000 if codec == "none" else 60_000
    value = b'{"id": 1, "unread": "%b"}' % (b"x" * 10_000)
    kafka.produce(topic, [value] * count, producer=kafka.producer({"compression.type": codec, "linger.ms": 200}))
    options = {"env": f"parallelism = {lanes}", "config": {"max.partition.fetch.bytes": 5 << 20}}

    stalled = engine.start(job(topic, sink="Console { log.print.delay.ms = 100 }", **options))
    stalled.wait_until(lambda: len(printed_ids(stalled)) >= 20 * min(partitions, 16), "two seconds of slow rows")
    assert stalled.peak_rss < 200 << 20
    stalled.kill()

    flowing = engine.start(job(topic, sink="Blackhole {}", **options))
    assert count_in_summary(flowing.wait(), "rows read") == count
    assert flowing.peak_rss < 200 << 20
