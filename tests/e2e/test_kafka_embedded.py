"""--embedded-kafka, which needs no server."""

import json

import pytest

from support.kafka_jobs import kafka_job, printed_ids, records, wait_for_ids


def write_ids(path, ids, **more):
    path.write_text("".join(json.dumps(record | more) + "\n" for record in records(ids)))


def test_files_are_read_whole_and_in_order_whatever_the_job_says(engine, closed_address, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'\xef\xbb\xbf{"id": 1}\r\n\r\n  \r\n{"id": 2}')
    write_ids(tmp_path / "b=c.jsonl", range(3, 5000))
    security = {"security.protocol": "SSL", "ssl.truststore.location": "absent.jks"}
    job = kafka_job(closed_address, "t", start_mode="latest", env="parallelism = 3", config=security)
    result = engine.run(job, "--embedded-kafka", "t=a.jsonl", "--embedded-kafka", "t=b=c.jsonl")
    assert printed_ids(result) == list(range(1, 5000))
    assert "security.protocol, ssl.truststore.location" in result.stderr


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["BATCH", "STREAMING"])
def test_a_file_larger_than_one_partition_is_read_whole_and_in_order(engine, closed_address, tmp_path, mode):
    ids = range(15_000)
    write_ids(tmp_path / "a.jsonl", ids, unread="x" * 1000)
    job = kafka_job(closed_address, "t", mode=mode, env="parallelism = 2")
    process = engine.start(job, "--embedded-kafka", "t=a.jsonl")
    wait_for_ids(process, ids)
    assert printed_ids(process.wait() if mode == "BATCH" else process.terminate()) == list(ids)


def test_each_run_reads_all_again_and_says_so(engine, closed_address, tmp_path):
    for ids in (range(5), range(10, 13)):
        write_ids(tmp_path / "a.jsonl", ids)
        process = engine.start(kafka_job(closed_address, "t", mode="STREAMING"), "--embedded-kafka", "t=a.jsonl")
        wait_for_ids(process, ids)
        result = process.terminate()
    assert "all read again" in result.stderr


def test_a_real_checkpoint_is_left_alone(engine, kafka, tmp_path):
    topic = kafka.create_topic(1)
    kafka.produce(topic, records([1]))
    job = kafka_job(kafka.bootstrap, topic, mode="STREAMING")
    process = engine.start(job)
    wait_for_ids(process, [1])
    process.terminate()
    write_ids(tmp_path / "a.jsonl", [2])
    assert "another checkpoint folder" in engine.run(job, "--embedded-kafka", f"{topic}=a.jsonl", status=1).stderr


@pytest.mark.parametrize(
    ("loads", "message"),
    [
        (["t"], "TOPIC=FILE"),
        (["t=absent.jsonl"], "absent.jsonl"),
        (["t=."], "Is a directory"),
        (["t=a.jsonl", "other=a.jsonl"], "no Kafka source reads the topic other"),
        (["other=a.jsonl"], "--embedded-kafka t=FILE"),
        (["t=long.jsonl"], "long.jsonl:1"),
    ],
)
def test_what_cannot_be_loaded_is_refused(engine, closed_address, tmp_path, loads, message):
    write_ids(tmp_path / "a.jsonl", [1])
    write_ids(tmp_path / "long.jsonl", [1], unread="x" * (4 << 20))
    arguments = [word for load in loads for word in ("--embedded-kafka", load)]
    assert message in engine.run(kafka_job(closed_address, "t"), *arguments, status=2).stderr
