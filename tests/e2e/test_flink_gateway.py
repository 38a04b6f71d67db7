"""`--engine flink`, against a mock of the SQL Gateway."""

import signal

import pytest

from support.flink import MockGateway, file_job, sql

BATCH = file_job("id = int", sql("select id + 1 as id from t"))
STREAM = file_job("id = int", "", "job.mode = STREAMING", "discovery_mode = once")


@pytest.fixture
def gateway(cleanup):
    return cleanup(MockGateway())


def on(gateway):
    return "--engine", "flink", "--gateway", gateway.url


def test_it_submits_what_explain_prints(engine, gateway):
    assert "has finished on Flink" in engine.run(BATCH, *on(gateway)).stderr
    printed = engine.run(None, "explain", "--format", "flink-sql", "--config", "job.conf").stdout
    sent = [statement for statement in gateway.statements if statement != "SHOW JOBS"]
    assert [statement.split()[0] for statement in sent] == ["CREATE"] * 4 + ["INSERT"]
    assert all(statement + ";" in printed for statement in sent)
    assert gateway.settings["execution.runtime-mode"] == "batch"
    assert gateway.sessions == {}


def test_the_job_may_name_the_gateway_and_settings(engine, gateway):
    env = f'flink.gateway = "{gateway.url}", flink.pipeline.max-parallelism = 4'
    engine.run(file_job("id = int", "", env), "--engine", "flink")
    assert gateway.settings["pipeline.max-parallelism"] == "4"


def test_there_is_no_default_gateway(engine):
    assert "give --gateway URL" in engine.run(BATCH, "--engine", "flink", status=2).stderr
    assert "must be a URL" in engine.run(BATCH, "--engine", "flink", "--gateway", "gateway:8083", status=2).stderr


def test_flinks_options_need_its_engine(engine, gateway):
    assert "it needs --engine flink" in engine.run(BATCH, "--gateway", gateway.url, status=2).stderr


def test_a_check_or_a_refusal_sends_nothing(engine, gateway):
    assert "can be carried over" in engine.run(BATCH, *on(gateway), "--check").stderr
    assert (
        "SOUNDEX" in engine.run(file_job("s = string", sql("select soundex(s) from t")), *on(gateway), status=2).stderr
    )
    assert gateway.statements == []


def test_a_gateway_that_is_away(engine, closed_address):
    result = engine.run(BATCH, "--engine", "flink", "--gateway", f"http://etl:hush-hush@{closed_address}", status=1)
    assert "cannot reach Flink's SQL Gateway" in result.stderr
    assert "hush" not in result.stderr


def test_a_failure_is_reported_by_its_cause(engine, gateway):
    gateway.state = "RUNNING"
    run = engine.start(BATCH, *on(gateway))
    run.wait_for_log("is RUNNING")
    gateway.state = "FAILED"
    log = run.wait(1).stderr
    assert f"job {gateway.JOB} failed on Flink" in log
    assert "the disk is full" in log
    assert "B.java" not in log


def test_a_job_is_followed_through_a_change_of_job_manager(engine, gateway):
    gateway.state = "RUNNING"
    run = engine.start(BATCH, *on(gateway))
    run.wait_for_log("is RUNNING")
    gateway.failing_lists = 2
    run.wait_until(lambda: gateway.failing_lists == 0, "two lists of jobs")
    gateway.state = "FINISHED"
    assert "has finished on Flink" in run.wait().stderr


def test_an_insert_without_an_answer_may_have_started(engine, gateway):
    gateway.is_away_on_insert = True
    assert "the job may have been started on Flink" in engine.run(BATCH, *on(gateway), status=1).stderr


@pytest.mark.parametrize(("password", "literal"), [("hush'hush", "'hush''hush'"), ("hush", "'hush'")])
def test_a_password_is_sent_but_never_logged(engine, gateway, password, literal):
    job = f"""
    source {{ FakeSource {{ schema {{ fields {{ id = int }} }}, rows = [{{ kind = INSERT, fields = [1] }}] }} }}
    sink {{ Jdbc {{
      url = "jdbc:mysql://127.0.0.1:1/a", user = u, password = "{password}", generate_sink_sql = true, table = t
    }} }}
    """
    engine.run(job, *on(gateway))
    assert any(f"'password' = {literal}" in statement for statement in gateway.statements)
    gateway.refusal = f"ValidationException: near {literal} and {password}"
    log = engine.run(job, *on(gateway), status=1).stderr
    assert "Flink refuses a statement" in log
    assert "hush" not in log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_stream_with_a_savepoint(engine, gateway, number):
    gateway.state = "RUNNING"
    run = engine.start(STREAM, *on(gateway), "--savepoint-dir", "file:/saved", "--from-savepoint", "file:/saved/0")
    run.wait_for_log("is RUNNING")
    run.send_signal(number)
    assert "--from-savepoint file:/saved/savepoint-1" in run.wait().stderr
    assert gateway.statements[-2:] == ["SET 'client.timeout' = '600000 ms'", f"STOP JOB '{gateway.JOB}' WITH SAVEPOINT"]
    assert gateway.settings["execution.state-recovery.path"] == "file:/saved/0"


def test_a_signal_cancels_a_batch_job(engine, gateway):
    gateway.state = "RUNNING"
    run = engine.start(BATCH, *on(gateway))
    run.wait_for_log("is RUNNING")
    assert "was cancelled" in run.terminate(1).stderr
    assert gateway.statements[-1] == f"STOP JOB '{gateway.JOB}'"


def test_a_stream_that_could_not_be_stopped_is_not_started(engine, gateway):
    assert "give --savepoint-dir" in engine.run(STREAM, *on(gateway), status=2).stderr
    assert gateway.settings is None


def test_a_job_does_not_run_twice_at_once(engine, gateway):
    gateway.other_jobs = [["a" * 32, "job", "RUNNING"]]
    assert "already runs a job named" in engine.run(BATCH, *on(gateway), status=1).stderr
    assert gateway.settings is None
