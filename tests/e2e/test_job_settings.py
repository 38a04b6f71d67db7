"""Settings of a whole job: read limits, encoded secrets, the tables of a transform, and plugins that are refused."""

import base64

import pytest

from support import read_json_lines, write_json_lines
from support.jdbc import jdbc_sink
from support.letters import file_sink, file_source, ids_in


def job(*, env="", source=None, transform="", sink=None):
    return f"""
        env {{ {env} }}
        source {{ {source or file_source("id = int")} }}
        transform {{ {transform} }}
        sink {{ {sink or file_sink()} }}
    """


@pytest.mark.parametrize("limit", ["rows_per_second = 2", "bytes_per_second = 16"])
def test_a_limited_job_takes_checkpoints_between_few_rows_and_resumes(engine, tmp_path, limit):
    write_json_lines(tmp_path / "in.json", [{"id": number} for number in range(1000)])
    run = engine.start(job(env=f"checkpoint.interval = 50, read_limit.{limit}"))
    run.wait_until(lambda: len(ids_in(tmp_path / "out")) >= 2, "two rows")
    run.terminate()
    assert len(ids_in(tmp_path / "out")) < 1000  # At this rate they take longer than any test may.
    engine.run(job(env="checkpoint.interval = 50"))
    assert ids_in(tmp_path / "out") == list(range(1000))


def test_base64_secrets_are_decoded_and_not_logged(engine, tmp_path, open_database):
    database = open_database("postgres")
    table = database.table_name("shaded")
    write_json_lines(tmp_path / "in.json", [{"id": 1}])
    user, password = (base64.b64encode(text.encode()).decode() for text in (database.user, database.password))
    sink = f"""Jdbc {{
        url = "{database.url}", username = "{user}", password = "{password}"
        generate_sink_sql = true, table = "{base64.b64encode(table.encode()).decode()}"
    }}"""
    result = engine.run(job(env="shade.identifier = base64, shade.options = [table]", sink=sink))
    assert database.rows(table, "id") == [(1,)]
    assert password not in result.stderr


def fake_tables(*names):
    tables = (
        f"{{ row.num = 2, schema {{ table = db.{name}, fields {{ id = int, {name} = int }} }} }}" for name in names
    )
    return f"FakeSource {{ tables_configs = [{', '.join(tables)}] }}"


def test_a_transform_chooses_its_options_by_table(engine, tmp_path):
    transform = """Sql {
        table_match_regex = "db[.][ab]", query = "select 1 as common from t"
        table_transform = [{ table_path = db.b, query = "select 2 as own from t" }]
    }"""
    source = fake_tables("a", "b", "bb")
    result = engine.run(job(source=source, transform=transform, sink=file_sink("out/${table_name}")))
    columns = {name: list(read_json_lines(tmp_path / "out" / name)[0]) for name in ("a", "b", "bb")}
    assert columns == {"a": ["common"], "b": ["own"], "bb": ["id", "bb"]}
    assert "6 rows read, 6 written, 0 filtered" in result.stderr


@pytest.mark.parametrize(
    ("transform", "status", "message"),
    [
        ('Sql { query = "select a from t" }', 2, '(for the table "db.b")'),
        ('Sql { table_transform = [{ table_path = db.c, query = "select 1 from t" }] }', 0, 'has no table "db.c"'),
        ('Sql { table_match_regex = a, query = "select 1 from t" }', 0, "matches no whole table id"),
        ('Sql { table_match_regex = "(", query = "select 1 from t" }', 2, "is not a valid regular expression"),
    ],
)
def test_a_check_names_the_table(engine, transform, status, message):
    checked = job(source=fake_tables("a", "b"), transform=transform)
    assert message in engine.run(checked, "--check", status=status).stderr


def test_a_sink_keeps_its_markers_when_a_table_is_added(engine, tmp_path, open_database):
    database = open_database("sqlite")
    sink = jdbc_sink(database, "${table_name}", is_exactly_once=True)

    def streaming(*names):
        schema = "file_format_type = json, schema {{ table = {0}, fields {{ id = int }} }}"
        tables = ", ".join(f"{{ path = {name}, {schema.format(name)} }}" for name in names)
        source = f"LocalFile {{ tables_configs = [{tables}] }}"
        return job(env="job.mode = STREAMING, checkpoint.interval = 50", source=source, sink=sink)

    for names in (["a"], ["a", "b"]):
        write_json_lines(tmp_path / names[-1] / "1.json", [{"id": 1}])
        run = engine.start(streaming(*names))
        run.wait_for_log("1 written")
        log = run.terminate().stderr
    assert log.count("is new since the checkpoint") == 1
    assert database.rows("a", "id") == database.rows("b", "id") == [(1,)]


@pytest.mark.parametrize(
    ("section", "block", "advice"),
    [
        ("source", "Postgres-CDC {}", "debezium_json"),
        ("source", "ftpfile {}", "LocalFile"),
        ("sink", "OssFile {}", "S3File"),
        ("transform", "DynamicCompile {}", "lib/"),
        ("sink", "Clickhouse {}", "Kafka or LocalFile"),
        ("sink", "LocalFile { path = out, file_format_type = parquet }", "avro"),
        ("source", "LocalFile { path = in, file_format_type = excel }", "csv"),
    ],
)
def test_what_only_seatunnel_has_is_refused_with_the_nearest_way(engine, section, block, advice):
    log = engine.run(job(**{section: block}), "--check", status=2).stderr.lower()
    assert "support" in log and advice.lower() in log and "job.conf:" in log
