"""Streaming jobs of numbers, and the commands that operate on their checkpoints."""

import json

from .files import read_json_lines, write_json_lines
from .jdbc import jdbc_sink
from .kafka_jobs import records

SCHEMA = "schema { fields { id = int } }"


def file_source(path="in.json", table="numbers"):
    return f'LocalFile {{ path = "{path}", file_format_type = json, plugin_output = {table}, {SCHEMA} }}'


def kafka_source(servers, topic, options="", table="numbers"):
    return f"""Kafka {{
        bootstrap.servers = "{servers}", topic = "{topic}", start_mode = earliest, consumer.group = "group-{topic}"
        plugin_output = {table}, {SCHEMA}, {options}
    }}"""


def file_sink(path="out", tables="numbers"):
    return f'LocalFile {{ path = "{path}", file_format_type = json, plugin_input = [{tables}] }}'


def table_sink(database, table, **options):
    """Exactly once, unless the options say otherwise."""
    return jdbc_sink(database, table, **({"plugin_input": "numbers", "is_exactly_once": True} | options))


def streaming(source=None, sink=None, env="", interval=3_600_000):
    """By default from in.json to out/, with one checkpoint at the end of each run."""
    return f"""
    env {{ job.mode = STREAMING, checkpoint.interval = {interval}, {env} }}
    source {{ {source or file_source()} }}
    sink {{ {sink or file_sink()} }}
    """


def write_ids(path, ids):
    """Each id below 10 takes 10 bytes."""
    write_json_lines(path, records(ids))


def stored_ids(folder):
    return sorted(row["id"] for row in read_json_lines(folder))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def show(engine, job, status=0):
    return json.loads(engine.run(job, "checkpoint", "show", "--json", status=status).stdout)


def rewind(engine, job, *arguments, status=0):
    return engine.run(job, "checkpoint", "rewind", *arguments, "--yes", status=status)
