"""etl-engine checkpoint show, and etl-engine checkpoint rewind."""

import os
import re
import subprocess

import pytest

from support import unique_name
from support.kafka_jobs import group_of, records
from support.kafka_sink import kafka_sink, written_ids
from support.operating import (
    file_sink,
    file_source,
    kafka_source,
    rewind,
    show,
    snapshot,
    stored_ids,
    streaming,
    table_sink,
    write_ids,
)

NEW_YEAR_MS = 1_704_067_200_000  # 2024-01-01T00:00:00Z


@pytest.fixture(autouse=True)
def numbers(tmp_path):
    write_ids(tmp_path / "in.json", [1, 2])


@pytest.fixture
def topic(kafka):
    """Ids 0 to 5, dealt to two partitions. The pairs are a minute apart."""
    name = kafka.create_topic(2, config={"retention.ms": "-1"})
    for minute in range(3):
        kafka.produce(name, records([2 * minute, 2 * minute + 1]), timestamp=NEW_YEAR_MS + 60_000 * minute)
    return name


def run_until(engine, job, rows):
    """Runs a job that takes frequent checkpoints until out/ holds so many rows, and returns their ids."""
    process = engine.start(job)
    process.wait_for_log("is running")
    process.wait_until(lambda: len(stored_ids(engine.folder / "out")) >= rows, f"{rows} rows")
    process.terminate()
    return stored_ids(engine.folder / "out")


def splits(status, source="Kafka:numbers"):
    return [(split["position"], split["lag"]) for split in status["sources"][source]["splits"].values()]


@pytest.mark.threaded
def test_show_and_check_work_while_the_job_runs_and_rewind_does_not(engine, kafka, topic, tmp_path):
    job = streaming(kafka_source(kafka.bootstrap, topic), interval=1)
    assert show(engine, job)["state"] == "none"
    assert not (tmp_path / ".etl-engine").exists()

    process = engine.start(job, file="running/job.conf")
    process.wait_until(lambda: len(stored_ids(tmp_path / "out")) == 6, "the rows")
    for _ in range(10):  # Old epochs are pruned meanwhile.
        assert "a process holds the folder" in engine.run(job, "--check").stdout
    status = show(engine, job)
    assert status["held"] and status["epoch"] > 0 and 0 <= status["age_ms"] < 60_000
    assert splits(status) == [(3, 0), (3, 0)]
    assert status["ledger"]["LocalFile<numbers"] == {"in": 6, "out": 6, "filtered": 0, "rejected": 0}
    assert "another process is using" in rewind(engine, job, "--to-earliest", status=1).stderr
    process.terminate()

    kafka.add_partitions(topic, 3)
    kafka.produce(topic, records(range(4)))
    status = show(engine, job)
    assert not status["held"]
    assert splits(status) == [(3, 2), (3, 1), (0, 1)]
    assert status["retained"][-1]["epoch"] == status["epoch"]
    text = engine.run(job, "checkpoint", "show").stdout
    assert "no process holds it" in text and "source Kafka:numbers: lag of 4 offsets" in text
    assert re.search(rf"{topic}-0 +3 +2\n", text)


def test_positions_are_shown_and_an_epoch_is_reached_without_the_source(engine, kafka, topic, closed_address):
    run_until(engine, streaming(kafka_source(kafka.bootstrap, topic), interval=20), 6)
    job = streaming(kafka_source(closed_address, topic))
    status = show(engine, job)
    assert splits(status) == [(3, None), (3, None)]
    assert closed_address in status["sources"]["Kafka:numbers"]["failure"]
    assert "stays where it is" in rewind(engine, job, "--to-epoch", status["epoch"]).stdout


def test_a_kafka_source_goes_to_each_kind_of_place(engine, kafka, topic, tmp_path):
    job = streaming(kafka_source(kafka.bootstrap, topic), interval=20)
    run_until(engine, job, 6)
    before = snapshot(tmp_path)
    preview = engine.run(job, "checkpoint", "rewind", "--to-earliest", status=1)
    assert re.search(rf"{topic}-1 +3 +0 +repeats 3 offsets", preview.stdout)
    assert "gets the repeated rows a second time" in preview.stdout
    assert "nothing was changed" in preview.stderr
    assert snapshot(tmp_path) == before

    for arguments, positions in [
        (["--to-earliest"], [0, 0]),
        (["--to-time", "2024-01-01T08:00:30+08:00"], [1, 1]),
        (["--to-time", NEW_YEAR_MS + 120_000], [2, 2]),
        (["--to-time", "2024-01-02 00:00Z"], [3, 3]),
        (["--to-offset", f"{topic}-1=1"], [3, 1]),
    ]:
        rewind(engine, job, *arguments)
        assert [position for position, _ in splits(show(engine, job))] == positions, arguments
    assert "from offsets 0 to 3, and not from 4" in rewind(engine, job, "--to-offset", f"{topic}-0=4", status=2).stderr
    assert "reads no partition" in rewind(engine, job, "--to-offset", f"{topic}-2=0", status=2).stderr
    assert run_until(engine, job, 8) == [0, 1, 2, 3, 3, 4, 5, 5]

    kafka.produce(topic, records([6]))
    report = rewind(engine, job, "--to-latest").stdout
    assert re.search(rf"{topic}-0 +3 +4 +skips 1 offsets\n +{topic}-1 +3 +3 +stays", report)
    assert "never gets the skipped rows" in report and "repeated" not in report
    assert kafka.committed_offsets(group_of(topic), topic) == {0: 3, 1: 3}
    kafka.produce(topic, records([7]))
    assert run_until(engine, job, 9)[-2:] == [5, 7]
    assert show(engine, job)["ledger"]["Kafka:numbers"]["in"] == 9


def test_a_rewind_is_the_way_past_deleted_offsets(engine, kafka, topic):
    job = streaming(kafka_source(kafka.bootstrap, topic), interval=20)
    run_until(engine, job, 6)
    kafka.produce(topic, records([6, 7]), partition=0)
    kafka.delete_records(topic, 0, 4)
    assert "1 offsets were deleted unread" in engine.run(job, "checkpoint", "show").stdout
    assert "skips 1 offsets" in rewind(engine, job, "--to-offset", f"{topic}-0=4").stdout
    assert run_until(engine, job, 7) == [0, 1, 2, 3, 4, 5, 7]


def test_the_first_start_has_all_of_a_partition_that_was_discovered_later(engine, kafka, topic, tmp_path):
    job = streaming(kafka_source(kafka.bootstrap, topic, "partition-discovery.interval-millis = 100"), interval=20)
    process = engine.start(job)
    process.wait_for_log("is running")
    kafka.add_partitions(topic, 3)
    kafka.produce(topic, records([6]), partition=2)
    process.wait_until(lambda: len(stored_ids(tmp_path / "out")) == 7, "the new partition's row")
    process.terminate()
    run_until(engine, job, 7)
    rewind(engine, job, "--to-epoch", "0")
    assert splits(show(engine, job)) == [(0, 3), (0, 3), (0, 1)]


def test_an_interrupted_batch_keeps_its_own_end(engine, faulty, kafka, topic, tmp_path):
    job = streaming(kafka_source(kafka.bootstrap, topic)).replace("STREAMING", "BATCH")
    faulty.crash(job, "epoch-prepared")
    kafka.add_partitions(topic, 3)
    kafka.produce(topic, records([6, 7, 8]))
    assert splits(show(engine, job)) == [(0, 3), (0, 3)]
    rewind(engine, job, "--to-latest")
    assert splits(show(engine, job)) == [(3, 0), (3, 0)]
    rewind(engine, job, "--to-offset", f"{topic}-1=2")
    engine.run(job)
    assert stored_ids(tmp_path / "out") == [5]
    assert show(engine, job)["state"] == "finished"
    assert "the last run finished" in rewind(engine, job, "--to-earliest", status=1).stderr


def test_a_rewind_moves_a_job_to_another_cluster(engine, kafka, topic, tmp_path):
    job = streaming(kafka_source(kafka.bootstrap, topic), interval=20)
    embedded = ["--embedded-kafka", f"{topic}=in.json"]
    process = engine.start(job, *embedded)
    process.wait_until(lambda: stored_ids(tmp_path / "out"), "the embedded cluster's rows")
    process.terminate()
    assert "new in each run" in engine.run(job, "checkpoint", "show", *embedded).stdout
    assert "belongs to another Kafka cluster" in engine.run(job, "checkpoint", "show").stdout
    assert "may repeat or skip rows" in rewind(engine, job, "--to-time", NEW_YEAR_MS + 120_000).stdout
    assert run_until(engine, job, 4) == [1, 2, 4, 5]


def test_a_file_source_moves_by_bytes_and_by_epochs(engine, tmp_path):
    job = streaming()
    engine.run(job)
    write_ids(tmp_path / "in.json", [1, 2, 3])
    assert splits(show(engine, job), "LocalFile:numbers") == [(20, 10)]
    engine.run(job)
    assert "repeats 10 bytes" in rewind(engine, job, "--to-epoch", "1").stdout
    status = show(engine, job)
    assert (status["epoch"], status["rewound"], status["ledger"]["LocalFile:numbers"]["in"]) == (3, True, 3)
    engine.run(job)
    assert stored_ids(tmp_path / "out") == [1, 2, 3, 3]

    assert "the next one starts at 10" in rewind(engine, job, "--to-offset", "in.json=5", status=2).stderr
    rewind(engine, job, "--to-offset", "in.json=10")
    engine.run(job)
    assert stored_ids(tmp_path / "out") == [1, 2, 2, 3, 3, 3]

    write_ids(tmp_path / "in.json", [7])
    assert "has changed" in engine.run(job, status=1).stderr
    rewind(engine, job, "--to-earliest")
    engine.run(job)
    write_ids(tmp_path / "in.json", [7, 8])
    rewind(engine, job, "--to-latest")
    write_ids(tmp_path / "in.json", [7, 8, 9])
    engine.run(job)
    assert stored_ids(tmp_path / "out")[6:] == [7, 9]


def test_a_file_of_several_ranges_moves_as_a_whole(engine, tmp_path):
    line = '{"id": 1, "padding": "%s"}\n' % ("x" * 100_000)
    (tmp_path / "in.json").write_text(line * 100)
    job = streaming(env="parallelism = 2")
    engine.run(job)
    rewind(engine, job, "--to-offset", f"in.json={30 * len(line)}")
    assert "70 rows read" in engine.run(job).stderr
    assert splits(show(engine, job), "LocalFile:numbers") == [(100 * len(line), 0)]


def test_one_source_moves_alone(engine, tmp_path):
    write_ids(tmp_path / "more.json", [5])
    sources = file_source() + "\n" + file_source("more.json", "more")
    job = streaming(sources, file_sink() + "\n" + file_sink("rest", "more"))
    engine.run(job)
    assert "needs --source" in rewind(engine, job, "--to-offset", "more.json=0", status=2).stderr
    report = rewind(engine, job, "--to-earliest", "--source", "more").stdout
    assert "folder out: exactly once\n  has no row repeated or skipped" in report
    assert "folder rest: exactly once\n  gets the repeated rows" in report
    engine.run(job)
    assert (stored_ids(tmp_path / "out"), stored_ids(tmp_path / "rest")) == ([1, 2], [5, 5])


def test_a_destination_that_is_unclear_changes_nothing(engine, tmp_path):
    assert "no run has begun there" in rewind(engine, streaming(), "--to-earliest", status=1).stderr
    assert not (tmp_path / ".etl-engine").exists()
    engine.run(streaming())
    before = snapshot(tmp_path)
    for arguments, cause in [
        ([], "just one of"),
        (["--to-earliest", "--to-epoch", "1"], "just one of"),
        (["--to-time", "2024-01-01T00:00:00"], "has no time zone"),
        (["--to-time", "2024-01-01"], "has no time zone"),
        (["--to-time", "1704067200"], "does not look like milliseconds"),
        (["--to-time", "202401020304"], "does not look like milliseconds"),
        (["--to-time", "20240102030405"], "does not look like milliseconds"),
        (["--to-time", "yesterday"], "is not a time"),
        (["--to-time", "2024-01-01T00:00:00-05:00"], "the lines of a file have no time"),
        (["--to-offset", "in.json"], "SPLIT=NUMBER"),
        (["--to-offset", "in.json=0", "--to-offset", "in.json=10"], "twice"),
        (["--to-offset", "other.json=0"], "reads no file named"),
        (["--to-epoch", "9"], "choose from 0, 1"),
        (["--to-epoch", "010"], "epoch 10 is not retained"),
        (["--to-epoch", "last"], "it takes a number"),
        (["--to-earliest", "--source", "numbrs"], "the job has LocalFile:numbers"),
        (["--to-earlyest"], "--to-earlyest"),
    ]:
        assert cause in rewind(engine, streaming(), *arguments, status=2).stderr
    assert "`etl-engine checkpoint rewind`?" in engine.run(streaming(), "rewind", "--to-earliest", status=2).stderr
    assert "repeats 20 bytes" in rewind(engine, streaming(), "--to-earliest", "--dry-run").stdout
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("answer", "epoch"), [(b"y\n", 2), (b"\n", 1)])
def test_a_terminal_is_asked(engine, tmp_path, answer, epoch):
    engine.run(streaming())
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(answer)
        command = [engine.binary, "checkpoint", "rewind", "--config", "job.conf", "--to-earliest"]
        result = subprocess.run(command, cwd=tmp_path, stdin=stdin, capture_output=True, timeout=60, check=False)
    assert b"[y/N]" in result.stderr
    assert show(engine, streaming())["epoch"] == epoch


def test_rows_left_to_commit_are_committed_before_a_rewind(engine, faulty, database, tmp_path):
    table = database.create_table("id INT")
    job = streaming(sink=file_sink() + "\n" + table_sink(database, table))
    faulty.crash(job, "epoch-decided")
    assert show(engine, job)["left_to_commit"] == ["Jdbc<numbers", "LocalFile<numbers"]
    assert "they are committed first" in engine.run(job, "checkpoint", "rewind", "--to-latest", status=1).stdout
    assert database.count(table) == 0

    rewind(engine, job, "--to-offset", "in.json=10")
    assert database.rows(table) == [(1,), (2,)]
    engine.run(job)
    assert [n for (n,) in database.rows(table)] == stored_ids(tmp_path / "out") == [1, 2, 2]


@pytest.mark.parametrize("point", ["epoch-prepared", "epoch-decided", "sinks-committed"])
def test_a_rewind_of_an_exactly_once_topic_repeats_just_what_it_says(engine, faulty, kafka, tmp_path, point):
    topic, markers = kafka.create_topic(2), kafka.create_topic(1, config={"cleanup.policy": "compact"})
    options = f"plugin_input = numbers, semantics = EXACTLY_ONCE, marker_topic = {markers}"
    job = streaming(sink=kafka_sink(kafka.bootstrap, topic, options), interval=600_000)
    engine.run(job)
    write_ids(tmp_path / "in.json", [1, 2, 3])
    faulty.crash(job, point)
    stored = [1, 2] if point == "epoch-prepared" else [1, 2, 3]
    assert f"repeats {10 * len(stored[1:])} bytes" in rewind(engine, job, "--to-offset", "in.json=10").stdout
    assert written_ids(kafka, topic) == stored
    engine.run(job)
    engine.run(job)
    assert written_ids(kafka, topic) == sorted([*stored, 2, 3])


@pytest.mark.parametrize("mailbox", ["folder", "topic", "postgres"], indirect=True)
def test_a_rewind_commits_the_dead_letters_and_keeps_late_refusals(engine, faulty, postgres, mailbox, tmp_path):
    table = postgres.create_table("id INT")
    write_ids(tmp_path / "in.json", [1, 2, 1 << 40])
    job = streaming(sink=table_sink(postgres, table), env=f"dead_letters {{ {mailbox.sink} }}", interval=600_000)
    faulty.crash(job, "epoch-decided")
    postgres.execute(f"ALTER TABLE {table} ADD CHECK (id <> 2)")
    assert "gets no letter twice" in rewind(engine, job, "--to-epoch", "1").stdout
    assert (postgres.rows(table), mailbox.ids()) == ([(1,)], [1 << 40])

    assert "gets another letter" in rewind(engine, job, "--to-offset", "in.json=20").stdout
    engine.run(job)
    assert (postgres.rows(table), mailbox.ids()) == ([(1,)], [2, 1 << 40, 1 << 40])
    assert show(engine, job)["ledger"]["Jdbc<numbers"] == {"in": 2, "out": 1, "filtered": 0, "rejected": 1}


@pytest.mark.parametrize("trouble", ["removed", "refusing", "silent"])
def test_only_the_rows_that_cannot_be_committed_are_abandoned(engine, faulty, postgres, proxy, tmp_path, trouble):
    table, link = postgres.create_table("id INT"), proxy(postgres.port)
    jdbc = table_sink(postgres, table, url=link.reroute(postgres.url), retry_timeout_sec=0)
    job = streaming(sink=jdbc + "\n" + file_sink())
    faulty.crash(job, "epoch-decided")
    if trouble == "silent":
        link.stall()
        edited = job.replace("env {", "env { checkpoint.timeout = 500,")
    else:
        link.cut(refuse=True)
        edited = streaming() if trouble == "removed" else job
        assert "--abandon-pending" in rewind(engine, edited, "--to-epoch", "1", status=1).stderr
        assert show(engine, job)["epoch"] == 1

    report = rewind(engine, edited, "--to-epoch", "1", "--abandon-pending").stdout
    assert "gave up the rows of epoch 1 that Jdbc<numbers had not committed" in report
    link.resume()
    write_ids(tmp_path / "in.json", [1, 2, 3])
    engine.run(job)
    assert (postgres.rows(table), stored_ids(tmp_path / "out")) == ([(3,)], [1, 2, 3])


def test_a_rewind_to_the_current_epoch_accepts_a_missing_marker(engine, sqlite, tmp_path):
    table = sqlite.create_table("id INT")
    job = streaming(sink=table_sink(sqlite, table))
    engine.run(job)
    [(markers,)] = sqlite.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> ?", table)
    sqlite.execute(f"DELETE FROM {markers}")
    assert "checkpoint rewind --to-epoch" in engine.run(job, status=1).stderr
    assert "has its markers accepted as they are" in rewind(engine, job, "--to-epoch", "1").stdout
    write_ids(tmp_path / "in.json", [1, 2, 3])
    engine.run(job)
    assert sqlite.rows(table) == [(1,), (2,), (3,)]


def test_no_command_prints_or_stores_a_secret(engine, faulty, postgres, tmp_path):
    secret = unique_name("secret")
    url = f"{postgres.url}?sslpassword={secret}"
    job = streaming(sink=table_sink(postgres, postgres.create_table("id INT"), url=url))
    results = [faulty.crash(job, "epoch-decided")]
    wrong = job.replace(f'password = "{postgres.password}"', f'password = "{secret}"')
    for arguments, status in [
        (["--check"], 0),
        (["checkpoint", "show"], 0),
        (["checkpoint", "show", "--json"], 0),
        (["checkpoint", "rewind", "--to-earliest", "--yes"], 1),
        ([], 1),
    ]:
        results.append(engine.run(wrong, *arguments, status=status))
    assert not [result for result in results if secret in result.stdout + result.stderr]
    assert not [path for path, content in snapshot(tmp_path / ".etl-engine").items() if secret.encode() in content]
