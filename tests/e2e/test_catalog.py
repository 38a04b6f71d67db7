"""`etl-engine list`, `describe` and `json-schema`."""

import json
import os
import re
import shutil
import signal
import subprocess

import jsonschema
import pytest
import yaml

from support import ROOT

REFERENCE = ROOT / "docs/reference"


def show(engine, *args, columns=120, status=0):
    result = engine.run(None, *args, env={"COLUMNS": columns}, status=status)
    return result.stderr if status else result.stdout


def listed(engine, kind):
    return re.findall(r"^  (\w+)", show(engine, "list", kind), re.MULTILINE)


@pytest.mark.parametrize("kind", ["sources", "transforms", "sinks"])
def test_the_plugins_are_those_of_the_reference(engine, kind):
    assert listed(engine, kind) == re.findall(r"^## (\w+)", (REFERENCE / f"{kind}.md").read_text(), re.MULTILINE)


def test_every_function_and_format_is_listed(engine):
    dialects = re.split(r"## \w+'s functions", (REFERENCE / "functions.md").read_text())
    functions = [name for text in dialects for name in sorted(re.findall(r"^\| `(\w+)", text, re.MULTILINE))]
    assert listed(engine, "Function") == [*functions, "QDMX"]
    assert "in Flink's dialect" in show(engine, "describe", "convert_tz")
    choices = re.search(r"`format` .*One of (.*?)\.", (REFERENCE / "sources.md").read_text())[1]
    assert listed(engine, "formats") == re.findall(r"\w+", choices)
    assert re.findall(r"^\w+$", show(engine, "list"), re.MULTILINE) == [
        "Sources",
        "Transforms",
        "Sinks",
        "Formats",
        "Functions",
        "UDFs",
    ]


@pytest.mark.parametrize(
    ("name", "headings", "text"),
    [
        ("kAFKA", ["Kafka (source)", "Kafka (sink)"], "bootstrap.servers string; required"),
        ("env", ["env (section)"], "parallelism integer, 1 to 256; default 1"),
        ("DataValidator", ["DataValidator (transform)"], "A list of rules. Each"),
        ("kafka.START_MODE", ["Kafka.start_mode (source option)"], "One of `group_offsets`, `earliest`"),
        (
            "start_mode",
            [f"{source}.start_mode (source option)" for source in ("HdfsFile", "Kafka", "LocalFile", "S3File")],
            "default earliest",
        ),
        ("Sql.result_table_name", ["plugin_output (common option)"], "Names the table"),
        ("table_transform", ["table_transform (common option)"], "table_path"),
        ("Kafka.poll.timeout", ["Kafka.poll.timeout (source option of SeaTunnel's)"], "ignored: Records are passed"),
        (
            "replace",
            [
                "Replace (transform)",
                "REPLACE(s, old[, new]) (SQL function)",
                "REPLACE(s, old, new) (in Flink's dialect)",
                "REPLACE(s, old[, new]) (in Spark's dialect)",
            ],
            "gives",
        ),
        ("lcase", ["LOWER(s) (SQL function)"], "`LOWER('ÉTÉ')` gives `'été'`"),
        ("sum", ["SUM(x) (SQL function with state)"], "GROUP BY city"),
        ("native", ["native (format)"], "Kafka source: format = native"),
        ("postgres-cdc", ["Postgres-CDC (source of SeaTunnel's)"], "not supported; let Debezium"),
        ("qdmx", ["QDMX (UDF)"], "lib/libqdmx.so; it takes ("),
    ],
)
def test_describe(engine, name, headings, text):
    shown = show(engine, "describe", name)
    assert re.findall(r"^\S.*", shown, re.MULTILINE) == headings
    assert text in " ".join(shown.split())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["describe", "Kafak"], 'is named "Kafak"; did you mean "Kafka"?'),
        (["describe", "Kafka.strat_mode"], 'Kafka has no option "strat_mode"; did you mean "Kafka.start_mode"?'),
        (["describe", "zzzzzz\x1b"], r'"zzzzzz\x1b"; `etl-engine list` shows them'),
        (["describe", "vector_reduce"], "VECTOR_REDUCE is not supported"),
        (["describe"], "NAME is required"),
        (["list", "snks"], 'did you mean "sinks"?'),
        (["list", "--config", "absent.conf"], "absent.conf"),
    ],
)
def test_a_wrong_name(engine, args, message):
    assert message in show(engine, *args, status=2)


@pytest.mark.parametrize("args", [["list"], ["list", "functions"], ["describe", "Kafka"]])
def test_text_is_wrapped_to_the_terminal(engine, args):
    assert [
        line for line in show(engine, *args, columns=60).splitlines() if len(line) > 60 and len(line.split()) > 1
    ] == []


@pytest.mark.parametrize("args", [["--lib", "jobs/lib"], ["--config", "jobs/job.conf"]])
def test_udfs_are_found_as_a_job_finds_them(engine, args):
    (engine.folder / "jobs/lib").mkdir(parents=True)
    (engine.folder / "jobs/job.conf").touch()
    shutil.copy(engine.binary.parent / "lib/libqdmx.so", engine.folder / "jobs/lib")
    assert "From jobs/lib/libqdmx.so;" in show(engine, "describe", "QDMX", *args)


@pytest.mark.parametrize("command", ["list", "describe Kafka", "json-schema", "explain -c JOB", "preview -c JOB"])
def test_a_reader_that_has_seen_enough_gets_no_error(engine, command):
    (engine.folder / "JOB").write_text("source { FakeSource { schema { fields { id = int } } } }, sink { Console {} }")
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([engine.binary, *command.split()], cwd=engine.folder, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft7Validator(json.loads((REFERENCE / "job.schema.json").read_text()))


def test_the_schema_is_valid_and_is_the_one_in_the_reference(engine, validator):
    assert json.loads(show(engine, "json-schema")) == validator.schema
    jsonschema.Draft7Validator.check_schema(validator.schema)
    definitions = validator.schema["definitions"]
    assert set(re.findall(r'"#/definitions/(.*?)"', json.dumps(validator.schema))) == set(definitions)
    start_mode = definitions["source.Kafka:start_mode"]
    assert start_mode["default"] == "group_offsets"
    assert start_mode["description"].startswith("Where to begin")
    assert "earliest" in start_mode["anyOf"][0]["enum"]


def test_the_schema_accepts_the_projects_jobs(validator):
    texts = [path.read_text() for path in (ROOT / "examples").rglob("*.yaml")]
    for page in (ROOT / "docs").rglob("*.md"):
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    jobs = [job for job in map(yaml.safe_load, texts) if "source" in job]
    assert len(jobs) >= 2
    for job in jobs:
        validator.validate(job)


KAFKA = "plugin_name: Kafka, topic: t, schema: {fields: {id: int}}"
BROKER = f"{KAFKA}, bootstrap.servers: ADDRESS"
FAKE = "plugin_name: FakeSource, schema: {table: t, fields: {id: int}}"
JDBC = "plugin_name: Jdbc, url: 'jdbc:sqlite:a.db', generate_sink_sql: true, database: main, table: t"
FILES = "path: bad, file_format_type: json"

RIGHT = [
    "env: {job: {mode: streaming, name: 7, retry.times: '5'}, checkpoint.interval: 1000.0, parallelism: '${n}'}",
    "env: {job.retry: {interval: {seconds: 1}}, execution: {parallelism: 2, other: {a: 1}}, spark.app.name: x}",
    "env: {parallelism: null, job.mode: null, shade.options: 'a, b'}",
    "env: null\ntransform: null",
    f"env: {{dead_letters: {{plugin_name: localfile, {FILES}}}, reject_limit.percent: '2.5'}}",
    f"env: {{dead_letters: {{LocalFile: {{{FILES}}}}}}}",
    f"env: {{dead_letters: [{{plugin_name: LocalFile, {FILES}}}]}}",
    "shared: &id {fields: {id: int}}\nsource: [{plugin_name: FAKESOURCE, schema: *id, row: {num: ' 3 '}}]",
    f"source: [{{{KAFKA}, bootstrap: {{servers: ADDRESS}}, pattern: 'FALSE', format: JSON, poll.timeout: 5}}]",
    f"source: [{{{BROKER}, kafka.config.client.id: a, kafka: {{config: {{fetch.min.bytes: 1}}}}}}]",
    f"source: [{{{BROKER}, kafka: {{config.check.crcs: true}}}}]",
    f"source: [{{{BROKER}, start_mode: Timestamp, start_mode.timestamp: 5, ignore_no_leader_partition: false}}]",
    f"source: [{{{BROKER}, start_mode: specific_offsets, start_mode.offsets.t-0: 5, kafka_headers_fields: [a, 1]}}]",
    "source: [{plugin_name: Kafka, bootstrap.servers: ADDRESS, table_list: [{topic: a, format: text}, {topic: b}]}]",
    f"source: [{{{FAKE}, result_table_name: a}}]\nsink: [{{plugin_name: console, source_table_name: a}}]",
    "transform: [{plugin_name: sql, query: select id from dual, engine: zeta}]",
    "transform: [{plugin_name: Sql, table_transform: [{table_path: t, query: select id from dual}]}]",
    f"sink: [{{{JDBC}, primary_keys: id, batch_size: '10', driver: org.sqlite.JDBC}}]",
]
WRONG = [
    "env: {paralelism: 2}",
    "env: {job: {mod: BATCH}}",
    "env: {job.mode: STREAM}",
    "env: {parallelism: 0}",
    "env: {parallelism: 257}",
    "env: {parallelism: two}",
    "env: {checkpoint.interval: 1.5}",
    "env: {dead_letters: {plugin_name: LocalFile, pth: bad}}",
    "Env: {parallelism: 2}",
    "transfrom: [{plugin_name: Sql, query: select id from dual}]",
    "transforms: [{plugin_name: Sql, query: select id from dual}]",
    "source: []",
    f"source: {{{FAKE}}}",
    "source: [{schema: {fields: {id: int}}}]",
    "source: [{plugin_name: Kafak}]",
    "source: [{plugin_name: Console}]",
    f"source: [{{{KAFKA}}}]",
    f"source: [{{{BROKER}, startmode: earliest}}]",
    f"source: [{{{BROKER}, start_mode: first}}]",
    f"source: [{{{BROKER}, start_mode: timestamp}}]",
    f"source: [{{{BROKER}, pattern: maybe}}]",
    f"source: [{{{BROKER}, kafka.config: [a]}}]",
    f"source: [{{{BROKER}, consumer.group: [a]}}]",
    f"source: [{{{BROKER}, sasl.mechanism: PLAIN}}]",
    f"source: [{{{BROKER}, ignore_no_leader_partition: true}}]",
    "source: [{plugin_name: Kafka, bootstrap.servers: ADDRESS, tables_configs: [{topic: a, fromat: text}]}]",
    "transform: [{plugin_name: Sql}]",
    "transform: [{plugin_name: Sql, query: null}]",
    "sink: [{plugin_name: LocalFile, path: out, file_format_type: parquet}]",
    f"sink: [{{{JDBC}, primary_key: [id]}}]",
]


@pytest.mark.parametrize("sections", RIGHT + WRONG)
def test_the_schema_and_the_engine_agree(engine, validator, closed_address, sections):
    job = yaml.safe_load(f"source: [{{{FAKE}}}]\nsink: [{{plugin_name: Console}}]")
    job |= yaml.safe_load(sections.replace("ADDRESS", f"'{closed_address}'"))
    right = sections in RIGHT
    engine.run(yaml.safe_dump(job), "--check", "--strict", "-i", "n=2", file="job.yaml", status=0 if right else 2)
    errors = [error.message for error in validator.iter_errors(job)]
    assert (errors == []) == right, errors
