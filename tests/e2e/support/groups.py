"""Jobs whose processes share their partitions."""

import json
import re
import threading
from collections import Counter

from .jdbc import jdbc_sink
from .kafka_sink import kafka_sink, written_ids

PARTITIONS = 6


def shared_job(servers, topic, sink, *, source="start_mode = earliest", env="", sources="", transform="", group=None):
    """Its session is the shortest that brokers allow. The group has the topic's name, unless one is given."""
    return f"""
        env {{
          job.mode = STREAMING, share_partitions = true, checkpoint.interval = 200, job.retry.interval.seconds = 0
          {env}
        }}
        source {{
          Kafka {{
            bootstrap.servers = "{servers}", topic = {json.dumps(topic)}, consumer.group = {group or topic}
            plugin_output = stream, schema {{ fields {{ id = int }} }}
            kafka.config {{ session.timeout.ms = 6000, heartbeat.interval.ms = 100 }}
            {source}
          }}
          {sources}
        }}
        transform {{ {transform} }}
        sink {{ {sink} }}
    """


def share_of(process):
    """The partitions that it last said it reads."""
    shares = re.findall(r"this process reads (.*)\n", process.stderr)
    return re.findall(r"([\w.-]+) from \d+", shares[-1]) if shares else []


def wait_for_balance(engine, processes, partitions=PARTITIONS):
    __tracebackhide__ = True

    def is_balanced():
        shares = [share_of(process) for process in processes]
        return len(set().union(*shares)) == partitions and all(len(s) == partitions // len(shares) for s in shares)

    try:
        engine.wait_until(is_balanced, f"{len(processes)} processes to share {partitions} partitions")
    except AssertionError as failure:
        raise AssertionError("\n".join([str(failure), *(process.describe() for process in processes)])) from None


class KeylessTable:
    def __init__(self, database):
        self.database = database
        self.table = database.table_name()
        self.offsets = database.table_name("offsets")

    def sink(self, **options):
        return jdbc_sink(self.database, self.table, is_exactly_once=True, marker_table=self.offsets, **options)

    def ids(self):
        return [row[0] for row in self.database.rows(self.table, "id")] if self.database.has_table(self.table) else []


class Topic:
    def __init__(self, kafka):
        self.kafka = kafka
        self.topic = kafka.create_topic(2)

    def sink(self, options=""):
        return kafka_sink(self.kafka.bootstrap, self.topic, f"semantics = EXACTLY_ONCE\n{options}")

    def ids(self):
        return written_ids(self.kafka, self.topic)


def finish(engine, processes, target, ids):
    """Waits for the ids, stops the processes, and asserts that the target has each once and no other."""
    __tracebackhide__ = True
    engine.wait_until(lambda: set(target.ids()) >= set(ids), f"{len(ids)} rows")
    for process in processes:
        process.terminate()
    found, wanted = Counter(target.ids()), Counter(ids)
    assert (list(wanted - found)[:20], list(found - wanted)[:20]) == ([], []), "these are lost, and these repeated"


class Load:
    """Produces the ids from 0 on to all partitions, some thousands a second, until it is closed."""

    def __init__(self, kafka, topic):
        self._count = 0
        self._failure = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._produce, args=(kafka, topic))
        self._thread.start()

    def close(self):
        """Returns the ids."""
        self._closed.set()
        self._thread.join()
        assert self._failure is None, self._failure
        return range(self._count)

    def _produce(self, kafka, topic):
        producer = kafka.producer()
        try:
            while not self._closed.wait(0.02):
                ids = range(self._count, self._count + 20 * PARTITIONS)
                kafka.produce(topic, [{"id": number} for number in ids], producer=producer)
                self._count = ids.stop
        except Exception as failure:
            self._failure = failure
