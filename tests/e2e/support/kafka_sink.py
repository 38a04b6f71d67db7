"""Jobs that write to Kafka, and what they have written."""

import json
from collections import Counter

import confluent_kafka
from confluent_kafka import TopicPartition

from .proxy import Proxy
from .waiting import DEFAULT_TIMEOUT, wait_until


def kafka_sink(servers, topic, options="", config=None):
    """A sink's block. `config` becomes kafka.config."""
    properties = "\n".join(f"{key} = {json.dumps(str(value))}" for key, value in (config or {}).items())
    return f"""
        Kafka {{
          bootstrap.servers = "{servers}"
          topic = {json.dumps(topic)}
          {options}
          kafka.config {{
            {properties}
          }}
        }}
    """


def file_job(sink, fields="id = int", env=""):
    """A batch job from in.json."""
    return f"""
        env {{
          {env}
        }}
        source {{ LocalFile {{ path = in.json, file_format_type = json, schema {{ fields {{ {fields} }} }} }} }}
        sink {{ {sink} }}
    """


def proxy_to(kafka):
    return Proxy(int(kafka.bootstrap.rpartition(":")[2]), kafka=True)


def read_records(kafka, topic, isolation="read_committed"):
    """All that a consumer can read now, in order within each partition."""
    config = {"bootstrap.servers": kafka.bootstrap, "group.id": "unused", "enable.auto.commit": False}
    config |= {"isolation.level": isolation, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    consumer = confluent_kafka.Consumer(config)
    try:
        unfinished = set(consumer.list_topics(topic, DEFAULT_TIMEOUT).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, confluent_kafka.OFFSET_BEGINNING) for number in unfinished])
        records = []
        while unfinished:
            record = consumer.poll(DEFAULT_TIMEOUT)
            assert record is not None, f"{topic} does not answer"
            if record.error():
                assert record.error().name() == "_PARTITION_EOF", record.error()
                unfinished.discard(record.partition())
            else:
                records.append(record)
        return records
    finally:
        consumer.close()


def written_ids(kafka, topic, isolation="read_committed"):
    return sorted(json.loads(record.value())["id"] for record in read_records(kafka, topic, isolation))


def has_open_transaction(kafka, topic):
    ends = kafka.end_offsets(topic)
    latest = {TopicPartition(topic, number): confluent_kafka.admin.OffsetSpec.latest() for number in ends}
    stable = kafka.admin.list_offsets(latest, isolation_level=confluent_kafka.IsolationLevel.READ_COMMITTED)
    return any(answer.result(DEFAULT_TIMEOUT).offset < ends[place.partition] for place, answer in stable.items())


def wait_for_transactions(kafka, topic):
    __tracebackhide__ = True
    wait_until(lambda: not has_open_transaction(kafka, topic), f"the transactions in {topic} to end")


def assert_written(kafka, topic, ids):
    """Once its transactions have ended, the topic holds just these ids, as often as they are given."""
    __tracebackhide__ = True
    wait_for_transactions(kafka, topic)
    found, wanted = Counter(written_ids(kafka, topic)), Counter(ids)
    assert found == wanted, f"lost: {sorted(wanted - found)[:20]}, too many: {sorted(found - wanted)[:20]}"
