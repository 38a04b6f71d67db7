"""What every sink promises, under crashes, power cuts, a bad disk and a bad network. See docs/fault-testing.md."""

import re

import pytest

from support import ROOT, read_json_lines, write_json_lines
from support.faults import fail_sync, fill_disk, flip_bit, flip_on_read, flip_on_write, kill_at, pause_at, stop_at
from support.sinks import FIELDS, SINKS, make_sink
from support.trial import Trial, check_sink, make_row

# One of each implementation, for the faults that do not depend on the table's key or the server's make.
EXACTLY_ONCE = ["file", "mysql-once", "postgres-once", "sqlite-once", "kafka-once"]
BEHIND_A_NETWORK = [name for name in SINKS if name.startswith(("mysql", "mariadb", "postgres")) or name == "kafka-once"]
BATCH = "job.mode = BATCH"


def case(value, name):
    return pytest.param(value, id=name, marks=[pytest.mark.slow] if name == "hdfs" else [])


def each(names):
    return pytest.mark.parametrize("trial", [case([name], name) for name in names], indirect=True)


def together(*names):
    return pytest.mark.parametrize("trial", [names], ids=["together"], indirect=True)


@pytest.fixture
def trial(request, faulty, kafka):
    return Trial(faulty, kafka, [make_sink(request, name) for name in request.param])


def test_every_built_in_sink_has_an_adapter():
    built_in = re.findall(r"^## (\w+)$", (ROOT / "docs/reference/sinks.md").read_text(), re.MULTILINE)
    # Assert and Blackhole promise nothing.
    assert set(built_in) == {adapter.plugin for adapter, _, _ in SINKS.values()} | {"Assert", "Blackhole"}


@pytest.mark.parametrize("name", [case(name, name) for name in SINKS])
def test_a_batch_job_prints_its_guarantee_and_stores_the_values_unaltered(request, engine, name):
    sink = make_sink(request, name)
    fields = ", ".join(f"{column} = {type_}" for column, type_ in FIELDS.items())
    job = f"""
        source {{ LocalFile {{ path = "in.json", file_format_type = json, schema {{ fields {{ {fields} }} }} }} }}
        sink {{ {sink.block()} }}
    """
    write_json_lines(engine.folder / "in.json", [])
    checked = engine.run(job, "--check")
    assert re.search(r"^sink .*?: (exactly once|at least once)", checked.stdout, re.MULTILINE)[1] == sink.promise
    runs = [engine.run(job)]
    assert sink.rows(runs) == []

    rows = [make_row(number) for number in range(2500)]
    write_json_lines(engine.folder / "in.json", [row._asdict() for row in rows])
    runs.append(engine.run(job))
    check_sink(sink, sink.settled_rows(runs), rows)


@each(list(SINKS))
def test_a_crash_at_every_point(trial):
    """Each run is the recovery from the crash before, so the points of recovery are among them."""
    (sink,) = trial.sinks
    trial.feed(60)
    hit = trial.crash_everywhere()
    trial.finish()
    assert hit == trial.passed_points()
    if sink.spools:
        assert set(trial.engine.crash_points) - hit == {"file-renamed", "refusals-saved"}
    else:
        assert {"epoch-prepared", "epoch-decided", "commit-recorded"} <= hit


@pytest.mark.threaded
@together(*EXACTLY_ONCE, "postgres-once-keyed", "mariadb-default-keyed")
def test_several_sinks_crash_when_only_some_have_passed_a_point(trial):
    trial.feed(60)
    assert {"commit-due", "writer-committed", "replay-committed", "file-renamed"} <= trial.crash_everywhere(nth=3)
    trial.finish()


@pytest.mark.threaded
@together(*EXACTLY_ONCE, "mariadb-once-keyed", "postgres-default", "kafka-default", "console")
def test_idle_epochs_and_graceful_stops_neither_lose_nor_repeat(trial):
    for sink in trial.sinks:
        sink.promise = "exactly once"  # Without a crash, none may repeat a row.

    def idle():
        epoch = trial.last_epoch()
        trial.runs[-1].wait_until(lambda: trial.last_epoch() > epoch + 2, "epochs without rows")

    process = trial.start()
    idle()
    process.terminate()
    trial.check()

    process = trial.start()
    trial.feed(1)  # Only one writer has a row.
    trial.wait_for_all_rows()
    idle()
    trial.feed_until(lambda: trial.completed_checkpoints() > 3, "some checkpoints")
    trial.feed(600)
    process.terminate()
    trial.engine.power_cut()
    trial.check(trial.rows_up_to("offsets"))
    trial.finish()


@pytest.mark.threaded
@together(*EXACTLY_ONCE)
def test_rows_stay_hidden_until_their_epoch_is_decided(trial):
    trial.feed(60)
    pause = pause_at("epoch-prepared")
    process = trial.start(pause, env=BATCH)
    trial.engine.wait_for_hit(process, pause)
    assert [sink.rows(trial.runs) for sink in trial.sinks] == [[]] * len(trial.sinks)
    trial.engine.release(process, pause)
    process.wait()
    trial.check()


@each(EXACTLY_ONCE[1:])
def test_a_batch_job_without_an_interval_is_all_or_nothing(trial):
    trial.feed(300)
    for point in ("rows-sent", "epoch-prepared"):
        trial.engine.crash(trial.job(env=BATCH), point)
        trial.engine.power_cut()
        assert trial.sinks[0].rows([]) == []
    for parallelism, point in [(3, "commit-due"), (1, "commit-recorded")]:
        trial.engine.crash(trial.job(parallelism, env=BATCH), point)
        trial.engine.power_cut()
    trial.start(env=BATCH).wait()
    trial.check()


@each(["mysql-once", "postgres-once"])
def test_a_row_that_is_refused_only_in_recovery_becomes_one_dead_letter(trial):
    (sink,) = trial.sinks
    env = BATCH + ', dead_letters { LocalFile { path = "letters", file_format_type = json } }'
    trial.feed(60)
    refused = trial.given.pop(7)
    trial.engine.crash(trial.job(env=env), "epoch-decided")
    sink.database.execute(f"ALTER TABLE {sink.table} ADD CHECK (id <> {refused.id})")
    for point in ("refusals-saved", "replay-committed", "sinks-recovered", "epoch-prepared", "epoch-decided"):
        trial.engine.crash(trial.job(env=env), point)
        trial.engine.power_cut()
    trial.start(env=env).wait()
    trial.check()
    (letter,) = read_json_lines(trial.engine.folder / "letters")
    assert str(refused.id) in str(letter)


@together("file", "mysql-once", "postgres-once-keyed", "kafka-default", "console")
def test_a_failing_disk_stops_the_job_and_loses_nothing(trial):
    trial.feed(60)
    places = ["/spool/", f"/{trial.sinks[0].folder.name}", "/offsets", "/commits"]
    faults = [(fill_disk(100, place), "No space left on device") for place in places]
    # Each place has a file synced, and its folder.
    faults += [(fail_sync(nth, place), "Input/output error") for place in places for nth in (2, 3)]
    for number, (fault, cause) in enumerate(faults):
        trial.run_into(fault, status=1)
        assert re.search(f"{fault.subject[1:]}.*: {cause}", trial.runs[-1].stderr)
        if number % 2:
            trial.engine.power_cut()
        trial.check_nothing_is_early()
    trial.finish()


@each(EXACTLY_ONCE[1:])
def test_a_corrupt_spool_stops_the_job_until_it_is_mended(trial):
    trial.feed(60)
    offset = 300
    assert len(trial.run_into(kill_at("commit-due"), flip_on_write(offset, "/spool/"), parallelism=1)) == 2
    (spool,) = (trial.folder / f"spool/{trial.last_epoch()}").iterdir()

    def assert_refused(*faults):
        assert re.search(f"{spool.name} is damaged", trial.start(*faults).wait(status=1).stderr)
        assert trial.sinks[0].rows(trial.runs) == []

    assert_refused()
    flip_bit(spool, offset)
    assert_refused(flip_on_read(spool.stat().st_size - 1, "/spool/"))
    trial.finish()


@together(*EXACTLY_ONCE)
def test_a_corrupt_checkpoint_stops_the_job_until_it_is_mended(trial):
    trial.feed(60)
    trial.run_into(kill_at("commit-due"))
    for file in (f"/offsets/{trial.last_epoch()}", "/metadata", "/sources/"):
        trial.run_into(flip_on_read(40, file), status=1)
        assert re.search(f"the checkpoint is corrupt: .*{file}", trial.runs[-1].stderr)
    trial.finish()


@pytest.mark.threaded
@each(BEHIND_A_NETWORK)
def test_a_commit_that_goes_astray(trial, proxy):
    (sink,) = trial.sinks
    sink.go_through(proxy)

    def spring(fault):
        trap = sink.link.on_commit(fault)
        trial.feed_until(trap.hit.is_set, f"a commit for {fault}")
        return trap

    def see_progress():
        epoch = trial.last_epoch()
        trial.feed()
        trial.wait_for_all_rows()
        trial.runs[-1].wait_until(lambda: trial.last_epoch("commits") > epoch, "the next checkpoint")

    def deliver(trap):
        trap.release()
        trial.runs[-1].wait_until(trap.settled.is_set, "the late commit to be answered")

    trial.start()
    see_progress()
    for fault in ("drop", "lose_reply"):
        spring(fault)
        see_progress()

    def attempts():
        return sink.link.accepted + trial.runs[-1].stderr.count("retrying a batch")

    # The commit arrives while the writer tries again: on a new connection, or on an idle one that it shares.
    earlier = attempts()
    trap = spring("deliver_late")
    trial.runs[-1].wait_until(lambda: attempts() > earlier, "another attempt")
    deliver(trap)
    see_progress()

    if sink.spools:  # These leave a session with its locks on the server, which only a claim of the marker ends.
        spring("half_close")
        see_progress()

        # The commit arrives when its rows have been sent again: in the same run, and in the next.
        trap = spring("deliver_late")
        see_progress()
        deliver(trap)
        trap = spring("stall")
        trial.runs[-1].kill()
        trial.start()
        see_progress()
        deliver(trap)
    trial.finish()


@each(["mysql-once", "mariadb-once", "postgres-once", "kafka-once"])
def test_a_late_commit_cannot_commit_the_next_epoch(trial, proxy):
    (sink,) = trial.sinks
    sink.go_through(proxy)
    undecided = pause_at("spool-sealed", 2)
    process = trial.start(undecided, parallelism=1)
    process.wait_for_log("is running")
    trap = sink.link.on_commit("deliver_late")
    trial.feed_until(lambda: undecided.was_hit(process), "the second transaction")
    trap.release()
    process.wait_until(trap.settled.is_set, "the late commit to be answered")
    process.kill()
    trial.finish()


@together(*EXACTLY_ONCE)
def test_a_paused_process_keeps_a_second_one_out(trial):
    trial.feed(60)
    stop = stop_at("commit-due")
    process = trial.start(stop)
    trial.engine.wait_for_hit(process, stop)
    assert "another process is using the checkpoint folder" in trial.engine.run(trial.job(), status=1).stderr
    trial.engine.release(process, stop)
    trial.finish()
    assert "retrying" not in process.stderr  # The second one has ended none of its sessions.
