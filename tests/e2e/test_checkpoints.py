"""What a user meets of the checkpoint folder."""

import json
import signal
import subprocess

import pytest

from support import read_json_lines, write_json_lines


def job(
    mode="STREAMING",
    table="numbers",
    source='LocalFile { path = "in.json", file_format_type = json',
    sink='LocalFile { path = "out", file_format_type = json }',
    env="",
):
    return f"""
    env {{ job.mode = {mode}, checkpoint.interval = 50, {env} }}
    source {{ {source}, result_table_name = {table}, schema {{ fields {{ n = int }} }} }} }}
    sink {{ {sink} }}
    """


@pytest.fixture(autouse=True)
def numbers(tmp_path):
    write_json_lines(tmp_path / "in.json", [{"n": 1}, {"n": 2}])


def test_a_streaming_job_resumes_and_a_finished_batch_job_starts_again(engine, tmp_path):
    engine.run(job())
    assert "resuming from checkpoint" in engine.run(job()).stderr
    assert len(read_json_lines(tmp_path / "out")) == 2
    for _ in range(2):
        assert "starting afresh" in engine.run(job("BATCH"), "--name", "batch").stderr
    assert len(read_json_lines(tmp_path / "out")) == 6


@pytest.mark.parametrize(
    ("env", "arguments", "folder"),
    [
        ("", [], ".etl-engine/job"),
        ("job.name = nightly", [], ".etl-engine/nightly"),
        ("job.name = nightly", ["--name", "../up"], ".etl-engine/%2E.%2Fup"),
        ('checkpoint.path = "state/here"', [], "state/here"),
    ],
)
def test_the_folder_follows_the_name_and_holds_readable_json(engine, tmp_path, env, arguments, folder):
    engine.run(job(env=env), *arguments)
    assert json.loads((tmp_path / folder / "metadata").read_text())["format"] == 4
    assert "LocalFile:numbers" in json.loads((tmp_path / folder / "offsets/1").read_text())["positions"]


@pytest.mark.parametrize("file", ["metadata", "sources/LocalFile:numbers", "offsets/{}", "commits/{}"])
def test_a_file_cut_short_stops_the_job_by_name(engine, tmp_path, file):
    engine.run(job())
    folder = tmp_path / ".etl-engine/job"
    file = file.format(max(int(path.name) for path in (folder / "offsets").iterdir()))
    (folder / file).write_bytes((folder / file).read_bytes()[:-30])
    result = engine.run(job(), status=1)
    assert f"corrupt: .etl-engine/job/{file}" in result.stderr
    assert len(read_json_lines(tmp_path / "out")) == 2


@pytest.mark.parametrize(
    ("edit", "cause"), [({"table": "renamed"}, "LocalFile:numbers"), ({"mode": "BATCH"}, "job.mode")]
)
def test_an_edit_that_would_start_afresh_stops_the_job(engine, edit, cause):
    engine.run(job())
    result = engine.run(job(**edit), status=1)
    assert "cannot resume" in result.stderr
    assert cause in result.stderr


@pytest.mark.threaded
def test_stop_resume_kill_resume_with_a_second_process_refused(engine, kafka, tmp_path):
    topic = kafka.create_topic()
    source = f'Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = {topic}, start_mode = latest'
    for n, end in enumerate(["terminate", "kill", "kill", "terminate"]):
        process = engine.start(job(source=source, env=f"parallelism = {n + 1}"))
        process.wait_for_log("is running")
        assert "another process is using the checkpoint folder" in engine.run(job(source=source), status=1).stderr
        kafka.produce(topic, [{"n": 2 * n}], partition=n)
        process.wait_until(lambda n=n: len(read_json_lines(tmp_path / "out")) == 2 * n + 1, "the rows so far")
        getattr(process, end)()
        kafka.produce(topic, [{"n": 2 * n + 1}], partition=n)
    assert sorted(row["n"] for row in read_json_lines(tmp_path / "out")) == list(range(7))


def test_a_kill_before_the_first_checkpoint_does_not_apply_start_mode_again(engine, kafka, tmp_path):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"n": 1}])
    text = job(source=f'Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = {topic}, start_mode = latest')
    first = engine.start(text.replace("interval = 50", "interval = 600000"))
    first.wait_for_log("is running")
    first.kill()
    kafka.produce(topic, [{"n": 2}])
    second = engine.start(text)
    second.wait_until(lambda: read_json_lines(tmp_path / "out") == [{"n": 2}], "the row sent in between")
    assert "where the job first started" in second.terminate().stderr


@pytest.mark.parametrize("subfolder", ["sources", "offsets", "commits"])
def test_a_folder_of_other_files_is_refused_and_left_as_it_was(engine, tmp_path, subfolder):
    own = tmp_path / "data" / subfolder / "mine.json"
    own.parent.mkdir(parents=True)
    own.write_text("{}")
    assert f"data/{subfolder}/mine.json" in engine.run(job(env="checkpoint.path = data"), status=1).stderr
    assert sorted((tmp_path / "data").rglob("*")) == [own.parent, own]


def test_an_empty_folder_name_fails_the_check(engine):
    assert "checkpoint.path is empty" in engine.run(job(env='checkpoint.path = ""'), "--check", status=2).stderr


def start_slow_job(engine, delay_ms):
    process = engine.start(job(sink=f"Console {{ log.print.delay.ms = {delay_ms} }}"))
    process.wait_until(lambda: process.stdout, "the first row")
    return process


def test_a_signal_that_arrives_twice_as_from_timeout_is_one_request(engine):
    process = start_slow_job(engine, 1000)
    # Two kinds, since the kernel merges a signal with one of its own kind that is still pending.
    process.send_signal(signal.SIGINT)
    assert len(process.terminate().stdout.splitlines()) == 2


def test_a_later_signal_ends_a_job_that_cannot_drain(engine):
    process = start_slow_job(engine, 3_600_000)
    process.wait_until(lambda: process.send_signal(signal.SIGTERM) or not process.running, "the engine to end")
    assert "stopped at once" in process.wait(status=1).stderr


def test_with_standard_error_closed_the_log_reaches_no_file(engine, tmp_path):
    (tmp_path / "job.conf").write_text(job())
    command = ["sh", "-c", 'exec "$0" --config job.conf 2>&-', engine.binary]
    subprocess.run(command, cwd=tmp_path, timeout=60, check=True)
    assert read_json_lines(tmp_path / "out") == [{"n": 1}, {"n": 2}]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and "is running" in path.read_text()]


@pytest.mark.threaded
def test_a_batch_of_two_sources_into_two_sinks_gives_each_row_once_however_it_is_interrupted(engine, kafka, tmp_path):
    topic = kafka.create_topic(3)
    kafka.produce(topic, [{"n": n} for n in range(3000)])
    write_json_lines(tmp_path / "in.json", [{"n": n} for n in range(3000, 6000)])
    text = f"""
    env {{ job.mode = BATCH, checkpoint.interval = 10, parallelism = ${{lanes}} }}
    source {{
      Kafka {{
        bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", start_mode = earliest, result_table_name = a
        kafka.config {{ max.poll.records = 20 }}, schema {{ fields {{ n = int }} }}
      }}
      LocalFile {{
        path = "in.json", file_format_type = json, result_table_name = b, schema {{ fields {{ n = int }} }}
      }}
    }}
    sink {{
      LocalFile {{ source_table_name = [a, b], path = "one", file_format_type = json }}
      LocalFile {{ source_table_name = [a, b], path = "two", file_format_type = json, parallelism = 2 }}
      Console {{ source_table_name = a, log.print.delay.ms = ${{delay}} }}
    }}
    """
    for lanes, stop in [(2, signal.SIGKILL), (3, signal.SIGTERM), (1, signal.SIGKILL), (4, signal.SIGKILL)]:
        process = engine.start(text, "-i", f"lanes={lanes}", "-i", "delay=10")
        process.wait_until(lambda process=process: process.stdout.count("\n") > 70, "some rows")
        process.send_signal(stop)
        process.wait(status=0 if stop == signal.SIGTERM else -stop)
        kafka.produce(topic, [{"n": -1}])  # Past the end that the batch saw at its start.
    assert "resuming from checkpoint" in engine.run(text, "-i", "lanes=2", "-i", "delay=0").stderr
    for folder in ("one", "two"):
        assert sorted(row["n"] for row in read_json_lines(tmp_path / folder)) == list(range(6000))
