import re

import pytest

from support import read_json_lines, write_json_lines

JOB = """
source { LocalFile { path = "in.json", file_format_type = json, schema { fields { n = int } } } }
transform { Sql { query = "select n, '${tag:none}' as tag from dual" } }
sink { LocalFile { path = "out", file_format_type = json } }
"""


@pytest.fixture(autouse=True)
def one_row(tmp_path):
    write_json_lines(tmp_path / "in.json", [{"n": 1}])


def test_help_and_version(engine):
    usage = engine.run(None, "--help").stdout
    for flag in ["--config", "--variable", "--name", "--check", "--strict", "--lib", "--embedded-kafka"]:
        assert flag in usage
    assert re.fullmatch(r"etl-engine \d+\.\d+\.\d+\n", engine.run(None, "--version").stdout)


def test_a_run_writes_nothing_to_stdout_and_ends_with_its_summary(engine, tmp_path):
    result = engine.run(JOB, "-m", "local", "-e", "local")
    assert result.stdout == ""
    assert re.search(r"finished: 1 rows read, 1 written, 0 filtered, 0 rejected, in .* rows/s\)\n$", result.stderr)
    assert not (tmp_path / ".etl-engine").exists()


@pytest.mark.parametrize("value", ["a=b", "#1 $x: y", "h1:9092,h2:9092", "é 中"])
def test_a_variable_arrives_whole(engine, tmp_path, value):
    engine.run(JOB, "-i", f"tag={value}", "-i", "other=1")
    assert read_json_lines(tmp_path / "out") == [{"n": 1, "tag": value}]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--confg"], "--confg"),
        (["-m", "cluster"], "cluster"),
        (["--lib", "nowhere"], "nowhere"),
        (["--name", ""], "empty"),
        (["-i", "password=two", "w0rds"], "belongs to no option"),
    ],
)
def test_a_wrong_command_line_gives_status_2(engine, arguments, cause):
    stderr = engine.run(JOB, *arguments, status=2).stderr
    assert cause in stderr
    assert "w0rds" not in stderr


def test_a_missing_job_file_is_named(engine):
    assert "--config" in engine.run(None, status=2).stderr
    assert "absent.conf" in engine.run(None, "-c", "absent.conf", status=2).stderr


def test_an_unknown_option_warns_and_strict_makes_it_an_error(engine, tmp_path):
    job = JOB.replace('path = "out"', 'path = "out", sink_colums = [n]')
    assert 'did you mean "sink_columns"' in engine.run(job, "--strict", status=2).stderr
    assert not (tmp_path / "out").exists()
    assert "job.conf:4:" in engine.run(job).stderr


def test_check_finds_errors_and_touches_nothing(engine, tmp_path, proxy, postgres):
    link = proxy(postgres.port)
    job = f"""
    env {{ job.mode = STREAMING }}
    source {{ Kafka {{ bootstrap.servers = "{link.address}", topic = t, schema {{ fields {{ amount = int }} }} }} }}
    transform {{ Sql {{ query = "select amount from dual" }} }}
    sink {{ Jdbc {{ url = "{link.reroute(postgres.url)}", generate_sink_sql = true, database = etl, table = t }} }}
    """
    assert "the job is valid" in engine.run(job, "--check").stderr
    misspelt = job.replace("select amount", "select amuont")
    assert 'did you mean "amount"' in engine.run(misspelt, "--check", status=2).stderr
    assert link.accepted == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.json", "job.conf"]
