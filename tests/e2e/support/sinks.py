"""An adapter for each way to set up a built-in sink, so that one suite can hold them all to their guarantees."""

import collections
import json
import re

import confluent_kafka

from .files import read_json_lines
from .jdbc import jdbc_sink
from .proxy import without_tls
from .servers import unique_name
from .waiting import DEFAULT_TIMEOUT, wait_until

# Rows with one `k` share a `lane`, which is their partition in the input. `id` grows in the order of the input.
Row = collections.namedtuple("Row", "body amount lane k id")
FIELDS = {"body": "string", "amount": "double", "lane": "int", "k": "bigint", "id": "bigint"}


class Sink:
    name = ""  # In SINKS.
    plugin = ""
    promise = "exactly once"  # How the guarantee that --check prints must begin.
    keyed = False  # It keeps only the last row of each `k`.
    spools = False  # It commits through transactions.
    link = None  # The proxy in front of its server, once `go_through` is called.

    def __str__(self):
        return self.name

    def block(self):
        """Its part of the job file."""
        raise NotImplementedError

    def rows(self, runs):
        """What a reader sees now, with each lane's rows in the order of their arrival."""
        raise NotImplementedError

    def settled_rows(self, runs):
        """As `rows`, for when the engine has ended."""
        wait_until(lambda: not self.has_open_transaction(), f"the transactions of {self} to end")
        return self.rows(runs)

    def as_stored(self, row):
        return row

    def has_open_transaction(self):
        """Whether one would keep `rows` from seeing what was committed after it."""
        return False


class FileSink(Sink):
    plugin = "LocalFile"

    def __init__(self, folder):
        self.folder = folder / unique_name("out")

    def block(self):
        return f'LocalFile {{ path = "{self.folder.name}", file_format_type = json, batch_size = 20 }}'

    def rows(self, runs):
        return [Row(**fields) for fields in read_json_lines(self.folder)]


class S3Sink(Sink):
    plugin = "S3File"

    def __init__(self, store):
        self.store = store

    def block(self):
        return self.store.block("out", file_format_type="json", batch_size=200)

    def rows(self, runs):
        return [Row(**fields) for fields in self.store.rows("out")]


class HdfsSink(S3Sink):
    plugin = "HdfsFile"


class ConsoleSink(Sink):
    plugin = "Console"
    promise = "at least once"
    _LINE = re.compile(r"kind=INSERT : (.*?), ([^, ]*), (\d+), (\d+), (\d+)\n", re.DOTALL)

    def block(self):
        return "Console {}"

    def rows(self, runs):
        lines = (line for run in runs for line in self._LINE.findall(run.stdout))
        return [Row(body, float(amount) if amount else None, *map(int, rest)) for body, amount, *rest in lines]

    def as_stored(self, row):
        return row._replace(body=row.body or "")


class JdbcSink(Sink):
    plugin = "Jdbc"

    def __init__(self, database, *, exactly_once, keyed):
        self.database = database
        self.spools = exactly_once
        self.promise = "exactly once" if exactly_once else "at least once"
        self.keyed = keyed
        columns = "body TEXT, amount DOUBLE PRECISION, lane INT, k BIGINT, id BIGINT"
        # What tells the order of arrival must not be a unique index, which would make the sink use a single writer.
        self._arrival = "rowid" if database.kind == "sqlite" else "arrival"
        if keyed:
            columns, self._arrival = f"{columns}, PRIMARY KEY (k)", "id"
        elif database.is_mysql_like:
            columns += ", arrival BIGINT AUTO_INCREMENT, KEY (arrival)"
        elif database.kind == "postgres":
            columns += ", arrival BIGSERIAL"
        if database.kind == "sqlite":
            database.execute("PRAGMA journal_mode = WAL")  # Else an open transaction can keep the test from reading.
        self.table = database.create_table(columns)

    def go_through(self, proxy):
        self.link = proxy(self.database.port)

    def block(self):
        # A trap must read the wire, and hundreds of restarts are much quicker without handshakes.
        url = self.database.url if self.database.kind == "sqlite" else without_tls(self.database.url)
        return jdbc_sink(
            self.database,
            self.table,
            url=self.link.reroute(url) if self.link else url,
            is_exactly_once=self.spools,
            primary_keys=["k"] if self.keyed else None,
        )

    def rows(self, runs):
        return [Row(*values) for values in self.database.rows(self.table, ", ".join(Row._fields), self._arrival)]


class KafkaSink(Sink):
    plugin = "Kafka"
    _PARTITIONS = 2

    def __init__(self, kafka, *, exactly_once):
        self.kafka = kafka
        self.spools = exactly_once
        self.promise = "exactly once" if exactly_once else "at least once"
        self.topic = kafka.create_topic(self._PARTITIONS)

    def go_through(self, proxy):
        self.link = proxy(int(self.kafka.bootstrap.rpartition(":")[2]), kafka=True)

    def block(self):
        return f"""Kafka {{
            bootstrap.servers = "{self.link.address if self.link else self.kafka.bootstrap}"
            topic = {self.topic}, partition_key_fields = [lane], transaction_prefix = {self.topic}
            semantics = {"EXACTLY_ONCE" if self.spools else "AT_LEAST_ONCE"}
        }}"""

    def rows(self, runs):
        return self._read()[0]

    def has_open_transaction(self):
        ends = self.kafka.end_offsets(self.topic)
        return self._read()[1] != ends

    def _read(self):
        """The committed rows, and the offset in each partition up to which they can be read."""
        settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        settings |= {"isolation.level": "read_committed", "fetch.wait.max.ms": 1}
        consumer = confluent_kafka.Consumer({"bootstrap.servers": self.kafka.bootstrap} | settings)
        consumer.list_topics(self.topic, DEFAULT_TIMEOUT)
        consumer.assign([confluent_kafka.TopicPartition(self.topic, number, 0) for number in range(self._PARTITIONS)])
        rows, read_up_to = [], {}
        while len(read_up_to) < self._PARTITIONS:
            message = consumer.poll(DEFAULT_TIMEOUT)
            assert message is not None, f"timed out reading {self.topic}"
            if message.error():
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF, message.error()
                read_up_to[message.partition()] = message.offset()
            else:
                rows.append(Row(**json.loads(message.value())))
        consumer.close()
        return rows, read_up_to


def _jdbc_makers():
    for kind in ("mysql", "mariadb", "postgres", "sqlite"):
        for exactly_once in (True, False):
            for keyed in (False, True):
                name = f"{kind}-{'once' if exactly_once else 'default'}{'-keyed' if keyed else ''}"
                yield name, JdbcSink, kind, {"exactly_once": exactly_once, "keyed": keyed}


# For each name: the adapter, the fixture that gives its target, and its options.
SINKS = {
    name: maker
    for name, *maker in [
        ("file", FileSink, "tmp_path", {}),
        ("s3", S3Sink, "s3", {}),
        ("hdfs", HdfsSink, "hdfs", {}),
        ("console", ConsoleSink, None, {}),
        *_jdbc_makers(),
        ("kafka-once", KafkaSink, "kafka", {"exactly_once": True}),
        ("kafka-default", KafkaSink, "kafka", {"exactly_once": False}),
    ]
}


def make_sink(request, name):
    adapter, fixture, options = SINKS[name]
    sink = adapter(*([request.getfixturevalue(fixture)] if fixture else []), **options)
    sink.name = name
    return sink
