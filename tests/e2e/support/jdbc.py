"""Jobs that end in a Jdbc sink."""

import json

import pytest

from .files import write_json_lines

PAIR = {"k": "string", "v": "int"}
SERVERS = ["mysql", "mariadb", "postgres"]
MYSQL_LIKE = ["mysql", "mariadb"]


def jdbc_sink(database, /, table=None, **options):
    """A Jdbc block that generates its SQL for `table`. An option of None is left out."""
    defaults = {"url": database.url, "driver": database.driver, "user": database.user, "password": database.password}
    if table:
        defaults |= {"generate_sink_sql": True, "table": table}
    lines = (f"{key} = {json.dumps(value)}" for key, value in (defaults | options).items() if value is not None)
    return "Jdbc {\n" + "\n".join(lines) + "\n}"


def file_job(engine, rows, fields, sink, *, parallelism=1, schema=None):
    """A batch job that reads the rows, in order, from rows.json. Only the sink runs in parallel."""
    write_json_lines(engine.folder / "rows.json", rows)
    schema = json.dumps({"fields": fields} | (schema or {}))
    return f"""
        env {{ parallelism = {parallelism} }}
        source {{ LocalFile {{ path = "rows.json", file_format_type = json, parallelism = 1, schema = {schema} }} }}
        sink {{ {sink} }}
    """


def stream_job(kafka, topic, fields, sink, *, parallelism=1):
    """A streaming job that reads a topic from its start, is not retried, and takes no checkpoint until it stops."""
    return f"""
        env {{ job.mode = STREAMING, parallelism = {parallelism}, checkpoint.interval = 3600000, job.retry.times = 0 }}
        source {{ Kafka {{
            bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", start_mode = earliest
            schema = {json.dumps({"fields": fields})}
        }} }}
        sink {{ {sink} }}
    """


def only(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)


def pairs(*rows):
    return [{"k": k, "v": v} for k, v in rows]


def upsert(engine, database, table, rows, fields=PAIR, *, status=0, parallelism=1, **options):
    sink = jdbc_sink(database, table, **({"primary_keys": ["k"]} | options))
    return engine.run(file_job(engine, rows, fields, sink, parallelism=parallelism), status=status)
