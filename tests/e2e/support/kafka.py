"""Topics on the test broker."""

import json

import confluent_kafka
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from .servers import unique_name
from .waiting import DEFAULT_TIMEOUT, wait_until


def _encode(value):
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()


def _results(futures):
    return {key: future.result(DEFAULT_TIMEOUT) for key, future in futures.items()}


def _from_coordinator(ask):
    """Asks until the group's coordinator is ready, which on a new broker takes a moment."""
    unready = {
        KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
        KafkaError.COORDINATOR_NOT_AVAILABLE,
        KafkaError.NOT_COORDINATOR,
    }

    def attempt():
        try:
            return _results(ask())
        except KafkaException as error:
            if error.args[0].code() not in unready:
                raise
            return None

    return wait_until(attempt, "the group's coordinator")


class Kafka:
    """One test's use of the broker. Its topics are deleted afterwards. Offsets come as {partition: offset}."""

    def __init__(self, bootstrap):
        self.bootstrap = bootstrap
        self.admin = AdminClient({"bootstrap.servers": bootstrap})
        self._topics = set()

    def create_topic(self, partitions=4, *, name=None, config=None):
        """Creates a topic, by default under a unique name, and returns the name once it can be read."""
        name = name or unique_name("topic")
        self._topics.add(name)
        _results(self.admin.create_topics([NewTopic(name, partitions, 1, config=config or {})]))
        self._wait_for_partitions(name, partitions)
        return name

    def delete_topic(self, topic):
        _results(self.admin.delete_topics([topic]))
        self._topics.discard(topic)
        wait_until(lambda: topic not in self.admin.list_topics(timeout=DEFAULT_TIMEOUT).topics, f"{topic} to go")

    def add_partitions(self, topic, total):
        """Grows the topic to `total` partitions."""
        _results(self.admin.create_partitions([NewPartitions(topic, total)]))
        self._wait_for_partitions(topic, total)

    def producer(self, config=None):
        defaults = {"bootstrap.servers": self.bootstrap, "enable.idempotence": True, "message.max.bytes": 100 << 20}
        return confluent_kafka.Producer(defaults | (config or {}))

    def transactional_producer(self):
        """A producer for `produce`, on which the test calls begin_, commit_ and abort_transaction."""
        producer = self.producer({"transactional.id": unique_name("transaction"), "retry.backoff.ms": 20})
        producer.init_transactions(DEFAULT_TIMEOUT)
        return producer

    def produce(self, topic, values, *, partition=None, key=None, producer=None, **message_options):
        """Sends the values and waits until the broker has them all.

        Bytes and strings go as they are, None as a tombstone, and all else as JSON. `key` is a key, or a function of
        the value. Without a key or a partition, values are dealt to the partitions in turn, starting at 0.
        `message_options` are `timestamp` (epoch milliseconds) and `headers`.
        """
        if producer is None:
            producer = self.producer()
        partitions = len(producer.list_topics(topic, DEFAULT_TIMEOUT).topics[topic].partitions)
        errors = []
        message_options["on_delivery"] = lambda error, _: error and errors.append(error)
        for index, value in enumerate(values):
            if partition is not None or key is None:
                message_options["partition"] = index % partitions if partition is None else partition
            message = (topic, _encode(value), _encode(key(value) if callable(key) else key))
            try:
                producer.produce(*message, **message_options)
            except BufferError:
                producer.flush(DEFAULT_TIMEOUT)
                producer.produce(*message, **message_options)
        unsent = producer.flush(DEFAULT_TIMEOUT)
        assert not unsent and not errors, f"producing to {topic}: {unsent} unsent, errors {errors[:3]}"

    def delete_records(self, topic, partition, before):
        """Removes the records below the offset `before`, as retention would."""
        _results(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def start_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.earliest())

    def end_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.latest())

    def committed_offsets(self, group, topic):
        """The group's offsets, without the partitions that have none."""
        request = [ConsumerGroupTopicPartitions(group)]
        found = _from_coordinator(lambda: self.admin.list_consumer_group_offsets(request))[group]
        return {p.partition: p.offset for p in found.topic_partitions if p.topic == topic and p.offset >= 0}

    def commit_offsets(self, group, topic, offsets):
        positions = [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]
        request = [ConsumerGroupTopicPartitions(group, positions)]
        done = _from_coordinator(lambda: self.admin.alter_consumer_group_offsets(request))
        assert not any(position.error for position in done[group].topic_partitions)

    def close(self):
        if self._topics:
            _results(self.admin.delete_topics(list(self._topics)))

    def _offsets(self, topic, which):
        partitions = self.admin.list_topics(timeout=DEFAULT_TIMEOUT).topics[topic].partitions
        found = _results(self.admin.list_offsets({TopicPartition(topic, number): which for number in partitions}))
        return {position.partition: info.offset for position, info in found.items()}

    def _wait_for_partitions(self, topic, count):
        def all_answer():
            try:
                return len(self.end_offsets(topic)) == count
            except (KeyError, confluent_kafka.KafkaException):
                return False

        wait_until(all_answer, f"{count} partitions of {topic}")
