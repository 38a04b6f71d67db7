"""What --check says of guarantees and of resuming, and which edits a job resumes after."""

import pytest

from support.operating import file_sink, file_source, rewind, snapshot, stored_ids, streaming, table_sink, write_ids


@pytest.fixture(autouse=True)
def numbers(tmp_path):
    write_ids(tmp_path / "in.json", [1, 2])


def test_each_sink_has_its_guarantee_and_what_would_strengthen_it(engine, sqlite, postgres):
    sinks = "\n".join([file_sink(), table_sink(sqlite, "a", is_exactly_once=False), table_sink(postgres, "b")])
    job = streaming(sink=sinks, env="dead_letters { LocalFile { path = bad, file_format_type = json } }")
    files, plain, stronger, once, letters, start = engine.run(job, "--check").stdout.splitlines()
    assert files == "sink LocalFile (job.conf:4), folder out: exactly once"
    assert ": at least once" in plain
    assert stronger == "  to strengthen it: is_exactly_once = true"
    assert once.endswith(": exactly once")
    assert letters.startswith("sink dead_letters (job.conf:2), folder bad: exactly once")
    assert start == "start: afresh, with checkpoints in .etl-engine/job"


def test_a_batch_job_without_checkpoints_is_told_what_a_crash_means(engine):
    job = f"source {{ {file_source()} }}\nsink {{ {file_sink()}, Console {{ plugin_input = numbers }} }}"
    report = engine.run(job, "--check").stdout
    assert "exactly once\n  nothing shows until the renames at the end" in report
    assert "at least once\n  after a crash, the next run sends it every row again" in report
    assert "start: always afresh" in report


def test_a_finished_batch_job_starts_afresh_and_its_folder_is_left_alone(engine, tmp_path):
    job = streaming().replace("STREAMING", "BATCH")
    engine.run(job)
    before = snapshot(tmp_path)
    assert "start: afresh, since the last run finished" in engine.run(job, "--check").stdout
    assert snapshot(tmp_path) == before


def test_all_that_is_in_the_way_is_listed_with_the_status_that_a_run_would_have(engine, faulty, tmp_path):
    faulty.crash(streaming(), "epoch-decided")
    report = engine.run(streaming(), "--check").stdout
    assert "start: resumes from checkpoint 1 in .etl-engine/job" in report
    assert "it first commits what is left for LocalFile<numbers" in report

    write_ids(tmp_path / "in.json", [3, 4])
    edited = streaming(sink=file_sink("elsewhere")).replace("STREAMING", "BATCH")
    result = engine.run(edited, "--check", status=1)
    mode, sink, source = (line for line in result.stdout.splitlines() if line.startswith("  in the way: "))
    assert "job.mode = STREAMING" in mode
    assert "they are for folder out, while it now writes to folder elsewhere" in sink
    assert "in.json has changed" in source
    assert "the job is valid" not in result.stderr
    assert "rows left to commit" in engine.run(edited, status=1).stderr


def test_a_changed_target_with_nothing_left_to_commit_only_warns(engine, tmp_path):
    engine.run(streaming())
    write_ids(tmp_path / "in.json", [1, 2, 3])
    edited = streaming(sink=file_sink("elsewhere"))
    warning = "wrote to folder out until the checkpoint; folder elsewhere gets only later rows"
    assert warning in engine.run(edited, "--check").stdout
    assert warning in engine.run(edited).stderr
    assert stored_ids(tmp_path / "elsewhere") == [3]


def test_spooled_rows_need_the_columns_that_they_were_spooled_with(engine, faulty, postgres):
    table = postgres.create_table("id INT, twice INT")

    def job(columns):
        sink = table_sink(postgres, table, plugin_input="made")
        sql = f'Sql {{ plugin_input = numbers, plugin_output = made, query = "select {columns} from numbers" }}'
        return streaming(sink=sink) + f"transform {{ {sql} }}"

    faulty.crash(job("id"), "epoch-decided")
    edited = job("id, 2 * id as twice")
    assert "(id int), while it now takes (id int, twice int)" in engine.run(edited, "--check", status=1).stdout
    engine.run(job("id"))
    write_ids(engine.folder / "in.json", [1, 2, 3])
    engine.run(edited)
    assert postgres.rows(table) == [(1, None), (2, None), (3, 6)]


def test_sinks_of_one_kind_keep_their_rows_and_markers_when_they_are_swapped_or_removed(engine, faulty, postgres):
    tables = [postgres.create_table("id INT") for _ in range(2)]
    first, second = (table_sink(postgres, table) for table in tables)
    faulty.crash(streaming(sink=f"{first}\n{second}"), "epoch-decided")
    assert '"Jdbc<numbers" has rows left to commit' in engine.run(streaming(sink=second), status=1).stderr
    assert "warning" not in engine.run(streaming(sink=f"{second}\n{first}")).stderr

    write_ids(engine.folder / "in.json", [1, 2, 3])
    faulty.crash(streaming(sink=second), "epoch-decided")
    engine.run(streaming(sink=f"{first}\n{second}"))
    assert [postgres.rows(table) for table in tables] == [[(1,), (2,)], [(1,), (2,), (3,)]]


def test_a_damaged_checkpoint_is_in_the_way_until_the_job_is_rewound(engine, tmp_path):
    engine.run(streaming())
    write_ids(tmp_path / "in.json", [1, 2, 3])
    engine.run(streaming())
    (tmp_path / ".etl-engine/job/offsets/2").write_text("{")
    assert "checkpoint rewind --to-epoch 1" in engine.run(streaming(), "--check", status=1).stdout
    assert "checkpoint rewind --to-epoch 1" in engine.run(streaming(), status=1).stderr
    assert "corrupt" in rewind(engine, streaming(), "--to-latest", status=1).stderr

    report = rewind(engine, streaming(), "--to-epoch", "1").stdout
    assert "epoch 2 is damaged, so what was read after epoch 1 is repeated" in report
    assert "gets the repeated rows a second time" in report
    assert "resumes from checkpoint 3" in engine.run(streaming(), "--check").stdout
    engine.run(streaming())
    assert stored_ids(tmp_path / "out") == [1, 2, 3, 3]


def test_a_job_that_no_longer_takes_checkpoints_says_that_it_ignores_its_own(engine):
    batch = streaming().replace("job.mode = STREAMING, checkpoint.interval = 3600000,", "")
    assert "ignores" not in engine.run(batch).stderr
    engine.run(streaming())
    assert "ignores the checkpoint in .etl-engine/job" in engine.run(batch, "--check").stdout
    assert "starts afresh and ignores the one in .etl-engine/job" in engine.run(batch).stderr
