"""Temporary topics, and reading them back."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from harness import PARTITIONS

PATIENCE_SECONDS = 120


def client_settings() -> dict[str, str]:
    return {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP"]}


@contextlib.contextmanager
def stamped_topic(partitions: int = PARTITIONS) -> Iterator[str]:
    """A new topic, whose records bear the time at which the broker appended them."""
    name, admin = f"bench_{uuid.uuid4().hex[:8]}", AdminClient({**client_settings()})
    topic = NewTopic(name, partitions, 1, config={"message.timestamp.type": "LogAppendTime"})
    admin.create_topics([topic])[name].result()
    try:
        await_records(name, 0, partitions)
        yield name
    finally:
        admin.delete_topics([name])[name].result()


@contextlib.contextmanager
def _consumer() -> Iterator[Consumer]:
    settings = {"group.id": "bench", "enable.auto.commit": "false", "enable.partition.eof": "true"}
    waits = {"fetch.queue.backoff.ms": "10", "fetch.wait.max.ms": "10"}
    with contextlib.closing(Consumer({**client_settings(), **settings, **waits})) as consumer:
        yield consumer


def await_records(topic: str, records: int, partitions: int = PARTITIONS) -> None:
    """Waits until every partition answers, and they hold so many records between them."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with _consumer() as consumer:
        while time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):  # A new partition has no leader yet.
                ends = (consumer.get_watermark_offsets(TopicPartition(topic, n), 10)[1] for n in range(partitions))
                if sum(ends) >= records:
                    return
            time.sleep(0.2)
    raise SystemExit(f"a topic did not have its {records} records within {PATIENCE_SECONDS} s")


def messages(topic: str) -> Iterator[Message]:
    """All that are committed. Nothing may write to the topic meanwhile."""
    with _consumer() as consumer:
        consumer.assign([TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
        ended: set[int | None] = set()
        while len(ended) < PARTITIONS:
            for message in consumer.consume(10_000, 0.05):
                if (error := message.error()) is None:
                    yield message
                elif error.code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
                else:
                    raise KafkaException(error)


def values(topic: str) -> Iterator[bytes]:
    return (message.value() or b"" for message in messages(topic))
