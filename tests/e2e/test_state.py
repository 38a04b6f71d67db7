"""Running, editing, rewinding and replaying a job whose queries keep state."""

import datetime
import re

import pytest

from support import read_json_lines, write_json_lines
from support.letters import Mailbox, ids_in
from support.operating import file_sink, file_source, rewind, show, snapshot, stored_ids, table_sink, write_ids

DISTINCT = "select distinct id from numbers"
STEP = re.compile(r"Sql:first/\w+")


def query(text, output="first"):
    return f'Sql {{ query = "{text}", plugin_input = numbers, plugin_output = {output} }}'


def job_of(transform=None, sinks=None, env="", source=None, mode="STREAMING"):
    """By default it writes each id of in.json to out/ once, with one checkpoint at the end of each run."""
    return f"""
    env {{ job.mode = {mode}, checkpoint.interval = 3600000, {env} }}
    source {{ {source or file_source()} }}
    transform {{ {transform or query(DISTINCT)} }}
    sink {{ {sinks or file_sink(tables="first")} }}
    """


@pytest.fixture
def feed(engine, tmp_path):
    """Adds ids to the input, runs the job, and returns the ids that this run wrote."""
    given = []

    def run(job, ids):
        given.extend(ids)
        write_ids(tmp_path / "in.json", given)
        before = stored_ids(tmp_path / "out")
        engine.run(job)
        after = stored_ids(tmp_path / "out")
        for number in before:
            after.remove(number)
        return after

    return run


def test_state_survives_each_change_of_parallelism_and_is_shown(engine, feed, tmp_path):
    for run, parallelism in enumerate([1, 3, 2, 7], start=1):
        job = job_of(env=f"parallelism = {parallelism}")
        assert feed(job, range(50 * run)) == list(range(50 * run - 50, 50 * run))
    [(name, state)] = show(engine, job)["operators"].items()
    assert STEP.fullmatch(name)
    files = list((tmp_path / ".etl-engine/job/state").iterdir())
    assert state == {"files": len(files), "bytes": sum(path.stat().st_size for path in files), "watermark_ms": None}
    assert re.search(rf"{name} +{state['files']} +{state['bytes']} +none", engine.run(job, "checkpoint", "show").stdout)


def test_a_rewind_to_an_epoch_restores_its_state(engine, feed):
    job = job_of()
    assert feed(job, [1, 2]) == [1, 2]
    assert feed(job, [2, 3]) == [3]
    assert "state and watermarks are those of epoch 1" in rewind(engine, job, "--to-epoch", 1).stdout
    assert feed(job, []) == [3]
    assert "state is dropped" in rewind(engine, job, "--to-epoch", 0).stdout
    assert feed(job, []) == [1, 2, 3]


def test_any_other_rewind_must_say_what_becomes_of_the_state(engine, feed, tmp_path):
    job = job_of()
    feed(job, [1, 2])
    before = snapshot(tmp_path)
    assert re.search("--drop-state.*--keep-state", rewind(engine, job, "--to-earliest", status=2).stderr)
    assert "just one of" in rewind(engine, job, "--to-earliest", "--drop-state", "--keep-state", status=2).stderr
    assert snapshot(tmp_path) == before
    rewind(engine, job, "--to-earliest", "--keep-state")
    assert feed(job, [3]) == [3]
    rewind(engine, job, "--to-latest", "--drop-state")
    assert feed(job, [1, 1]) == [1]


@pytest.mark.parametrize(
    ("before", "after", "obstacle", "rows"),
    [
        (DISTINCT, "select distinct id, id + 1 as next from numbers", "was made for", [2, 3]),
        (DISTINCT, "select id from numbers", "which the job has lost", [2, 3, 3]),
        ("select id from numbers", DISTINCT, "no state for the new step", [2, 3]),
    ],
)
def test_an_edit_to_state_is_an_obstacle_whose_mend_works(engine, feed, before, after, obstacle, rows):
    feed(job_of(query(before)), [1, 2])
    edited = job_of(query(after))
    assert obstacle in engine.run(edited, "--check", status=1).stdout
    refusal = engine.run(edited, status=1).stderr
    assert obstacle in refusal
    assert "still in the way" in rewind(engine, edited, "--to-epoch", 1, "--dry-run").stdout
    rewind(engine, edited, *re.findall(r"`etl-engine checkpoint rewind (.*?)`", refusal)[-1].split())
    assert feed(edited, [2, 3, 3]) == rows


LONG = " + ".join(["n.id"] * 40)


@pytest.mark.parametrize(
    "text",
    [
        f"select n.id from numbers n join numbers m on n.id = m.id and {LONG} + EDIT > m.id",
        f"select n.id from numbers n join numbers m on {LONG} + EDIT = m.id",
        f"select count(*) as c from numbers n group by {LONG} + EDIT",
        f"select sum({LONG} + EDIT) as c from numbers n",
        f"select count(*) filter (where {LONG} > EDIT) as c from numbers n",
        "select listagg(cast(id as string), 'EDIT') as c from numbers",
    ],
    ids=["condition", "join key", "group key", "argument", "filter", "separator"],
)
def test_an_edit_at_the_end_of_any_expression_of_a_state_is_refused(engine, tmp_path, text):
    def job(digit):
        return job_of(query(text.replace("EDIT", digit)), "Console { plugin_input = first }")

    write_ids(tmp_path / "in.json", [1])
    engine.run(job("1"))
    engine.run(job("1"), "--check")
    assert "was made for" in engine.run(job("2"), status=1).stderr


def test_an_edit_before_a_state_holds_for_later_rows(feed):
    def job(where):
        return job_of(query(f"select distinct id from numbers where {where}"))

    assert feed(job("id < 3"), [1, 2, 3]) == [1, 2]
    assert feed(job("id > 1"), [1, 2, 3]) == [3]


def test_the_secrets_of_a_query_are_in_no_checkpoint_and_the_job_resumes(engine, tmp_path):
    secret, key = "hunter2-hunter2-hunter2", "0123456789abcdef"
    encrypted = f"aes_encrypt(cast(id as string), '{key}', '{key}')"
    text = f"select count(*) as c from numbers group by cast(id as string) = '\"${{API_TOKEN}}\"', {encrypted}"
    job = job_of(query(text), "Console { plugin_input = first }")
    write_ids(tmp_path / "in.json", [1])
    for _ in range(2):
        engine.run(job, "-i", f"API_TOKEN={secret}")
    stored = b"".join(snapshot(tmp_path / ".etl-engine").values()).decode(errors="replace")
    assert "= '***'" in stored
    assert secret not in stored
    assert key not in stored


def test_a_full_disk_decides_nothing_and_the_next_run_goes_on(engine, feed, tmp_path):
    job = job_of()
    feed(job, [1, 2])
    [file] = (tmp_path / ".etl-engine/job/state").iterdir()
    full = file.with_name(file.name.replace("-1-0.", "-2-0."))
    full.symlink_to("/dev/full")
    write_ids(tmp_path / "in.json", [1, 2, 2, 3])
    assert f"{full.name}: No space left on device" in engine.run(job, status=1).stderr
    full.unlink()
    assert feed(job, [2, 3]) == [3]


def test_a_spill_folder_that_cannot_be_made_is_named(engine, tmp_path):
    write_ids(tmp_path / "in.json", range(20_000))
    job = job_of(env='state.memory.bytes = 100000, state.spill.path = "in.json"')
    assert re.search("in.json/etl-engine-spill-.*Set state.spill.path", engine.run(job, status=1).stderr)


def test_the_spill_of_a_killed_run_is_removed_and_that_of_a_living_one_is_not(engine, tmp_path):
    def job(path, env=""):
        return f"""
        env {{ job.mode = BATCH, state.memory.bytes = 100000, {env} }}
        source {{ {file_source(path)} }}
        transform {{ {query(DISTINCT)} }}
        sink {{ Console {{ plugin_input = first }} }}
        """

    scratch = tmp_path / "scratch"
    (scratch / "etl-engine-spill-notes").mkdir(parents=True)
    write_ids(tmp_path / "many.json", range(300_000))
    write_ids(tmp_path / "in.json", [1])
    env = {"TMPDIR": scratch}
    slow = engine.start(job("many.json", "read_limit.rows_per_second = 5000"), env=env, file="slow.conf")
    slow.wait_until(lambda: list(scratch.glob("*/CURRENT")), "a spill")
    engine.run(job("in.json"), env=env)
    slow.kill()
    assert list(scratch.glob("*/CURRENT"))
    engine.run(job("in.json"), env=env)
    assert [path.name for path in scratch.iterdir()] == ["etl-engine-spill-notes"]


def test_a_separate_query_is_added_without_losing_the_first_ones_state(engine, feed, tmp_path):
    feed(job_of(), [1, 2])
    both = job_of(
        query(DISTINCT) + "\n" + query(DISTINCT, "second"),
        file_sink(tables="first") + "\n" + file_sink("other", "second"),
    )
    assert "--to-epoch 1 --keep-state" in engine.run(both, status=1).stderr
    assert re.search(r"Sql:second/\w+ begins with none", rewind(engine, both, "--to-epoch", 1, "--keep-state").stdout)
    assert feed(both, [2, 3]) == [3]
    assert stored_ids(tmp_path / "other") == [2, 3]


def test_a_lost_state_file_is_named_and_a_rewind_gets_past_it(engine, feed, tmp_path):
    job = job_of()
    feed(job, [1, 2])
    [file] = (tmp_path / ".etl-engine/job/state").iterdir()
    file.unlink()
    refusal = engine.run(job, status=1).stderr
    assert re.search(rf"{file.name} is missing.*rewind --to-epoch 0", refusal)
    assert file.name in engine.run(job, "--check", status=1).stdout
    assert file.name in rewind(engine, job, "--to-epoch", 1, "--dry-run").stdout
    assert [state["bytes"] for state in show(engine, job)["operators"].values()] == [None]
    rewind(engine, job, "--to-epoch", 0)
    assert feed(job, [2]) == [1, 2]


def test_the_spill_touches_nothing_else_in_its_folder_and_a_finished_batch_leaves_no_state(feed, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch/mine").write_text("keep")
    job = job_of(env="state.memory.bytes = 100000, state.spill.path = scratch", mode="BATCH")
    assert feed(job, [*range(20_000)] * 2) == list(range(20_000))
    assert [path.name for path in (tmp_path / "scratch").iterdir()] == ["mine"]
    assert not list((tmp_path / ".etl-engine/job/state").iterdir())


def test_a_replay_refuses_letters_that_meet_state_and_takes_the_others(engine, tmp_path):
    def job(divisor):
        return job_of(
            query(f"select id, 6 / (count(*) - {divisor}) as share from numbers group by id")
            + "\n"
            + query(f"select id, 6 / (id - {divisor}) as share from numbers", "plain"),
            file_sink(tables="first") + "\n" + file_sink("plain", "plain"),
            env=f"dead_letters {{ {mailbox.sink} }}",
            mode="BATCH",
        )

    mailbox = Mailbox.in_folder(tmp_path / "letters")
    write_json_lines(tmp_path / "in.json", [{"id": 2}, {"id": 3}, {"id": 3}, {"id": "x"}])
    engine.run(job(2))
    letters = {letter["stage"]: letter for letter in mailbox.letters()}
    assert set(letters) == {"LocalFile:numbers", "Sql:first", "Sql:plain"}
    assert STEP.fullmatch(letters["Sql:first"]["source"])
    assert re.fullmatch(r'\{"[^"]+":3,"[^"]+":2\}', letters["Sql:first"]["record"])

    for stage, advice in [("Sql:first", "do not send those again"), ("LocalFile:numbers", "Send the mended records")]:
        refusal = engine.run(job(9), "replay", "--stage", stage, status=2).stderr
        assert re.search(f"which keeps state.*{advice}.*--stage", refusal)
    assert "1 replayed" in engine.run(job(9), "replay", "--stage", "Sql:plain").stderr
    assert (ids_in(tmp_path / "plain"), ids_in(tmp_path / "out")) == ([2, 3, 3], [2])


def test_a_replay_leaves_an_exactly_once_sink_behind_state_as_it_is(engine, tmp_path, postgres):
    def job(divisor):
        return job_of(
            query(DISTINCT) + "\n" + query(f"select id, 6 / (id - {divisor}) as share from numbers", "plain"),
            table_sink(postgres, table, plugin_input="first") + "\n" + file_sink("plain", "plain"),
            env=f"dead_letters {{ {file_letters.sink} }}",
        )

    table = postgres.table_name("ids")
    file_letters = Mailbox.in_folder(tmp_path / "letters")
    write_ids(tmp_path / "in.json", [1, 2])
    engine.run(job(2))
    assert "1 replayed" in engine.run(job(9), "replay").stderr
    write_ids(tmp_path / "in.json", [1, 2, 2, 3])
    engine.run(job(9))
    assert sorted(postgres.rows(table, "id")) == [(1,), (2,), (3,)]
    assert ids_in(tmp_path / "plain") == [1, 2, 2, 3]


def test_only_rows_that_were_read_count_as_filtered(engine, tmp_path):
    write_ids(tmp_path / "in.json", [1, 2, 2, 3, 4])
    job = job_of(query("select id from numbers where id > 1 group by id having count(*) > 1"), mode="BATCH")
    assert "5 rows read, 1 written, 1 filtered, 0 rejected, in" in engine.run(job, "--summary", "summary").stderr
    assert re.search(r'"filtered": *(\d+)', (tmp_path / "summary").read_text())[1] == "1"


def timed_source(field):
    return f"""LocalFile {{
        path = in.json, file_format_type = json, plugin_output = numbers, watermark {{ field = "{field}" }}
        schema {{ fields {{ id = int, meta {{ at = bigint }} }} }}
    }}"""


@pytest.mark.parametrize("mode", ["BATCH", "STREAMING"])
@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("metta.at", 'has no column "metta"; did you mean "meta"?'),
        ("meta.time", '"meta" has no member "time"'),
        ("id", "it is of type int"),
        ("id.at", '"id" is of type int, which has no members'),
    ],
)
def test_a_watermark_needs_a_field_that_holds_a_time(engine, mode, field, cause):
    assert cause in engine.run(job_of(source=timed_source(field), mode=mode), "--check", status=2).stderr


def test_the_time_is_read_though_no_step_uses_it_and_only_a_stream_rejects_a_row_without(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", [{"id": 1, "meta": {"at": 5}}, {"id": 2}])
    env = f"dead_letters {{ {Mailbox.in_folder(tmp_path / 'letters').sink} }}"
    engine.run(job_of(source=timed_source("meta.at"), env=env, mode="BATCH"))
    assert stored_ids(tmp_path / "out") == [1, 2]
    job = job_of(source=timed_source("meta.at"), env=env)
    engine.run(job)
    assert stored_ids(tmp_path / "out") == [1, 1, 2]
    assert [letter["stage"] for letter in read_json_lines(tmp_path / "letters")] == ["LocalFile:numbers"]
    assert [state["watermark_ms"] for state in show(engine, job)["operators"].values()] == [5]


def test_a_query_with_state_takes_no_choice_of_tables(engine):
    block = query(DISTINCT).replace("}", ', table_match_regex = ".*" }')
    assert "table_match_regex goes only with a simple query" in engine.run(job_of(block), "--check", status=2).stderr


def two_tables():
    tables = ", ".join(
        f"{{ path = {name}.json, file_format_type = json, schema {{ table = shop.{name}, fields {{ id = int }} }} }}"
        for name in "ab"
    )
    return f"LocalFile {{ plugin_output = numbers, tables_configs = [{tables}] }}"


def test_each_table_of_one_input_has_state_of_its_own(engine, tmp_path):
    write_ids(tmp_path / "a.json", [1, 1, 2])
    write_ids(tmp_path / "b.json", [2, 3, 3])
    job = job_of(source=two_tables(), sinks=file_sink("out/${table_name}", "first"))
    engine.run(job)
    assert [stored_ids(tmp_path / "out" / name) for name in "ab"] == [[1, 2], [2, 3]]
    assert [name.split("/")[0] for name in show(engine, job)["operators"]] == ["Sql:first[shop.a]", "Sql:first[shop.b]"]


def test_each_of_several_inputs_must_be_one_table(engine):
    join = query("select n.id from numbers n join other o on n.id = o.id").replace("= numbers,", "= [numbers, other],")
    job = job_of(join, source=two_tables() + "\n" + file_source(table="other"))
    assert 'each must be one table, but "numbers" holds 2' in engine.run(job, "--check", status=2).stderr


def test_windows_by_the_clock_are_in_the_zone_of_the_process(engine, tmp_path):
    def now():
        return datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=8))).replace(tzinfo=None)

    write_ids(tmp_path / "in.json", [1])
    windows = query(
        "with stamped as (select id, proctime() as pt from numbers) select window_start, window_end, count(*) as n "
        "from table(tumble(table stamped, descriptor(pt), interval '1' minute)) group by window_start, window_end"
    )
    before = now()
    engine.run(job_of(windows), env={"TZ": "Asia/Shanghai"})
    [row] = read_json_lines(tmp_path / "out")
    assert datetime.datetime.fromisoformat(row["window_start"]) <= now()
    assert datetime.datetime.fromisoformat(row["window_end"]) > before
