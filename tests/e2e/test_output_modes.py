"""What sinks get of a result that changes. docs/output-modes.md has the rules."""

import json
import random
import re
from collections import Counter, defaultdict

import pytest

from support import ROOT, read_json_lines, write_json_lines
from support.jdbc import jdbc_sink, only
from support.kafka_sink import kafka_sink, read_records

COUNTS = "select k, count(*) as n from t group by k"
# The expression hides its key.
NO_KEY = "select k || '' as name, n from (select k, sum(v) as n from t group by k) sums"
# A key goes when its sum falls to zero.
POSITIVE = "select k, sum(v) as n from t group by k having sum(v) > 0"
FILES = "LocalFile { path = out, file_format_type = %s\n%s }"
TABLE = 'Jdbc { url = "jdbc:sqlite:x", generate_sink_sql = true, table = t\n%s }'
TOPIC = kafka_sink("localhost:9092", "out", "%s")
FIELDS = "schema { fields { k = string, v = int } }"
CHANGES = f"file_format_type = debezium_json, {FIELDS}"
TIMED = 'schema { fields { at = timestamp } }, watermark { field = at, delay = "0 seconds" }'
MODES = ["", "update", "complete"]


def mode_option(mode):
    return f"output_mode = {mode}" if mode else ""


def job(source, query, sink, env):
    """The source gives the table t, and the query the table r."""
    transform = f'transform {{ Sql {{ plugin_input = t, plugin_output = r, query = "{query}" }} }}' if query else ""
    source = source.replace("{", "{ plugin_output = t,", 1)
    return f"env {{ {env} }}\nsource {{ {source} }}\n{transform}\nsink {{ {sink} }}\n"


def topic_job(kafka, topic, query, sink, parallelism=3):
    source = f'Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = "{topic}", start_mode = earliest, {FIELDS} }}'
    return job(source, query, sink, f"job.mode = STREAMING, checkpoint.interval = 100, parallelism = {parallelism}")


def file_job(query, sink, mode="STREAMING", source=f"file_format_type = json, {FIELDS}"):
    """Its input ends, so it has one checkpoint."""
    env = f"job.mode = {mode}, checkpoint.interval = 60000"
    return job(f"LocalFile {{ path = in.json, {source} }}", query, sink, env)


def after(query, transform):
    """The transform section, with the query before its block."""
    return transform.replace("{", f'{{ Sql {{ plugin_input = t, plugin_output = r, query = "{query}" }}\n', 1)


def pairs(*rows):
    return [{"k": k, "v": v} for k, v in rows]


def printed(run):
    return re.findall(r"kind=(\w+) : (.*)\n", run.stdout)


def tables(run):
    """The rows of each table that the Console has drawn whole."""
    bodies = re.findall(r"┌.*?\n.*?\n.*?\n(?:├.*?\n)?(.*?)└", run.stdout, re.DOTALL)
    return [[tuple(line.replace("│", " ").split()) for line in body.splitlines()] for body in bodies]


def compacted(records):
    last = {record.key(): record.value() for record in records}
    return sorted(tuple(json.loads(value).values()) for value in last.values() if value is not None)


def rounds_of_changes(seed):
    """Batches of records, each with the positive sums after it."""
    chance = random.Random(seed)
    sums = Counter()
    for _ in range(3):
        rows = [(f"k{chance.randrange(30)}", chance.randint(-5, 5)) for _ in range(300)]
        for k, v in rows:
            sums[k] += v
        yield pairs(*rows), sorted((+sums).items())


@pytest.mark.parametrize(
    ("query", "sink", "message"),
    [
        (COUNTS, FILES % ("json", ""), r"LocalFile can only append, but Sql aggregate \(job.conf:3\) updates rows"),
        (COUNTS, FILES % ("csv", "output_mode = update"), "LocalFile can only append.*RowKindExtractor"),
        (COUNTS, FILES % ("canal_json", "output_mode = complete"), "cannot replace what it has written"),
        (COUNTS, "Console { output_mode = append }", r"output_mode = append, but Sql aggregate \(job.conf:3\)"),
        ("select k from t", "Console { output_mode = complete }", "only for the result of a query with state"),
        (NO_KEY, 'Jdbc { url = "jdbc:sqlite:x", generate_sink_sql = true, table = t }', "only append.*primary_keys"),
        (COUNTS, 'Jdbc { url = "jdbc:sqlite:x", query = "insert into t values (?, ?)" }', "Jdbc can only append"),
        (NO_KEY, kafka_sink("localhost:9092", "out"), "Kafka can only append.*partition_key_fields"),
        (COUNTS, TOPIC % "format = canal_json", "Kafka writes at least once.*semantics = EXACTLY_ONCE"),
        (COUNTS, kafka_sink("localhost:9092", "out", "assign_partitions = [a]"), "Kafka can only append"),
    ],
)
def test_a_combination_that_would_give_wrong_rows_is_refused(engine, query, sink, message):
    assert re.search(message, engine.run(file_job(query, sink), "--check", status=2).stderr)


@pytest.mark.parametrize("mode", [*MODES, "append"])
def test_a_batch_job_writes_its_final_rows_once_in_any_mode(engine, tmp_path, mode):
    write_json_lines(tmp_path / "in.json", pairs(("a", 1), ("b", 1), ("a", 1)))
    engine.run(file_job(COUNTS, FILES % ("json", mode_option(mode)), "BATCH"), "--strict")
    assert sorted(tuple(row.values()) for row in read_json_lines(tmp_path / "out")) == [("a", 2), ("b", 1)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("query", [COUNTS, POSITIVE], ids=["counts", "having"])
def test_a_sink_that_a_crash_could_leave_stale_is_refused_with_its_setting(engine, query, mode):
    for sink, setting in [(TABLE, "is_exactly_once = true"), (TOPIC, "semantics = EXACTLY_ONCE")]:
        refused = engine.run(file_job(query, sink % mode_option(mode)), "--check", status=2)
        assert f"a crash could leave a row that the result does not hold; set {setting}" in refused.stderr
        engine.run(file_job(query, sink % f"{setting}\n{mode_option(mode)}"), "--check", "--strict")


@pytest.mark.parametrize("mode", MODES)
def test_rows_that_only_a_killed_run_gave_do_not_stay(engine, kafka, database, mode):
    """The last run reads each change together with its undoing, and so says nothing of a or b."""
    topic, out = kafka.create_topic(1), kafka.create_topic(1)
    table = database.create_table("k varchar(9) PRIMARY KEY, n int")
    sinks = [
        jdbc_sink(database, table, plugin_input="r", output_mode=mode or None, is_exactly_once=True),
        kafka_sink(kafka.bootstrap, out, f"plugin_input = r, semantics = EXACTLY_ONCE, {mode_option(mode)}"),
        "Console { plugin_input = r }",
    ]
    text = topic_job(kafka, topic, POSITIVE, "\n".join(sinks), parallelism=1)

    def run_until(expected):
        run = engine.start(text, "--strict")
        run.wait_until(lambda: sorted(database.rows(table)) == compacted(read_records(kafka, out)) == expected, "sums")
        run.terminate()

    kafka.produce(topic, pairs(("a", 5)))
    run_until([("a", 5)])
    kafka.produce(topic, pairs(("a", 1), ("b", 1)))
    run = engine.start(text.replace("interval = 100", "interval = 60000"))
    run.wait_until(lambda: {"a, 6", "b, 1"} <= {row for _, row in printed(run)}, "the rows that will not last")
    run.kill()
    kafka.produce(topic, pairs(("a", -1), ("b", -1), ("c", 1)))
    run_until([("a", 5), ("c", 1)])


@pytest.mark.parametrize(
    ("query", "sink"),
    [(NO_KEY, TABLE % "is_exactly_once = true, primary_keys = [name]"), (NO_KEY, "Console { output_mode = complete }")],
    ids=["materialize", "complete"],
)
def test_a_step_that_compares_rows_is_refused_without_their_retractions(engine, query, sink):
    kinds = "transform { FilterRowKind { plugin_input = r, plugin_output = f, exclude_kinds = [UPDATE_BEFORE] } }"
    text = file_job("", sink.replace("{", "{ plugin_input = f,", 1)) + after(query, kinds)
    assert "remove the FilterRowKind" in engine.run(text, "--check", status=2).stderr


@pytest.mark.parametrize("env", ["", 'state.ttl = "1 hour",'])
def test_live_rows_are_kept_for_as_long_as_the_query_can_take_them_back(engine, env):
    text = file_job(COUNTS, TABLE % "is_exactly_once = true, primary_keys = [n]")
    text = text.replace("Sql {", 'Sql { state_ttl = "1 day",').replace("env {", f"env {{ {env}")
    assert "expires 1 day after" in engine.run(text, "explain").stdout.partition("the newest live row")[2]


def test_a_row_goes_though_its_retraction_has_other_metadata(engine, kafka, sqlite):
    topic, table = kafka.create_topic(1), sqlite.create_table("k text PRIMARY KEY, n int, kind text")
    sink = jdbc_sink(sqlite, table, plugin_input="m", is_exactly_once=True)
    metadata = "transform { Metadata { plugin_input = r, plugin_output = m, metadata_fields { RowKind = kind } } }"
    run = engine.start(topic_job(kafka, topic, "", sink) + after(POSITIVE, metadata))
    for change, expected in [(1, [("a", 1)]), (2, [("a", 3)]), (-3, [])]:
        kafka.produce(topic, pairs(("a", change)))
        run.wait_until(lambda expected=expected: sqlite.rows(table, "k, n") == expected, f"the rows {expected}")


def test_changes_become_rows_behind_a_row_kind_extractor(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", pairs(("a", 1)))
    transforms = f"""transform {{
        Sql {{ plugin_input = t, plugin_output = counts, query = "{COUNTS}" }}
        RowKindExtractor {{ plugin_input = counts, plugin_output = log }}
    }}"""
    engine.run(file_job("", FILES % ("json", "plugin_input = log")) + transforms, "--strict")
    assert read_json_lines(tmp_path / "out") == [{"k": "a", "n": 1, "row_kind": "+I"}]


@pytest.mark.parametrize("mode", MODES)
def test_a_table_follows_the_result_through_restarts(engine, kafka, database, mode):
    topic, table = kafka.create_topic(), database.create_table("k varchar(9) PRIMARY KEY, n int")
    sink = jdbc_sink(database, table, output_mode=mode or None, is_exactly_once=True)
    for parallelism, (records, expected) in enumerate(rounds_of_changes(1), start=2):
        kafka.produce(topic, records)
        run = engine.start(topic_job(kafka, topic, POSITIVE, sink, parallelism), "--strict")
        run.wait_until(lambda expected=expected: sorted(database.rows(table)) == expected, "the sums")
        run.kill()


@pytest.mark.parametrize("mode", MODES)
def test_a_topic_compacts_to_the_result_through_restarts(engine, kafka, mode):
    topic, out = kafka.create_topic(), kafka.create_topic()
    sink = kafka_sink(kafka.bootstrap, out, f"semantics = EXACTLY_ONCE\n{mode_option(mode)}")
    for parallelism, (records, expected) in enumerate(rounds_of_changes(2), start=2):
        kafka.produce(topic, records)
        run = engine.start(topic_job(kafka, topic, POSITIVE, sink, parallelism), "--strict")
        run.wait_until(lambda expected=expected: compacted(read_records(kafka, out)) == expected, "the sums")
        run.kill()


@pytest.mark.parametrize("mode", ["", "update"])
@pytest.mark.parametrize("query", [POSITIVE, NO_KEY + " where n > 0"], ids=["key", "no_key"])
def test_a_changelog_folds_to_the_result_through_crashes(engine, kafka, tmp_path, mode, query):
    def folded():
        rows = Counter()
        for change in read_json_lines(tmp_path / "out") if (tmp_path / "out").exists() else []:
            rows[tuple((change["after"] or change["before"]).values())] += 1 if change["after"] else -1
        return {row: count for row, count in rows.items() if count}

    topic = kafka.create_topic()
    sink = FILES % ("debezium_json", mode_option(mode))
    for parallelism, (records, expected) in enumerate(rounds_of_changes(3), start=2):
        kafka.produce(topic, records)
        run = engine.start(topic_job(kafka, topic, query, sink, parallelism), "--strict")
        run.wait_until(lambda expected=expected: folded() == dict.fromkeys(expected, 1), "the sums")
        run.kill()


def test_a_topic_gets_each_new_row_and_a_tombstone_but_no_old_row(engine, kafka):
    topic, out = kafka.create_topic(1), kafka.create_topic(1)
    sink = kafka_sink(kafka.bootstrap, out, "semantics = EXACTLY_ONCE")
    run = engine.start(topic_job(kafka, topic, POSITIVE, sink), "--strict")
    for count, record in enumerate(pairs(("a", 1), ("a", 2), (None, 7), ("a", -3)), start=1):
        kafka.produce(topic, [record])
        run.wait_until(lambda count=count: len(read_records(kafka, out)) >= count, "the change")
    run.terminate()
    assert [(record.key(), record.value()) for record in read_records(kafka, out)] == [
        (b'{"k":"a"}', b'{"k":"a","n":1}'),
        (b'{"k":"a"}', b'{"k":"a","n":3}'),
        (b'{"k":null}', b'{"k":null,"n":7}'),
        (b'{"k":"a"}', None),
    ]


@only("postgres", "mariadb")
@pytest.mark.parametrize("mode", MODES)
def test_a_key_that_is_not_the_results_keeps_a_live_row(engine, kafka, database, mode):
    """Sums pass from one name to another, whose changes are made by different workers."""

    def holds_a_name_for_each_sum():
        rows = database.rows(table, "n, name")
        return {n for n, _ in rows} == set(names) and all(name in names[n] for n, name in rows)

    topic, table = kafka.create_topic(), database.create_table("name varchar(9), n int PRIMARY KEY")
    sink = jdbc_sink(database, table, primary_keys=["n"], output_mode=mode or None, is_exactly_once=True)
    for parallelism, (records, expected) in enumerate(rounds_of_changes(4), start=2):
        names = defaultdict(set)
        for name, n in expected:
            names[n].add(name)
        kafka.produce(topic, records)
        run = engine.start(topic_job(kafka, topic, NO_KEY + " where n > 0", sink, parallelism), "--strict")
        run.wait_until(holds_a_name_for_each_sum, "the sums")
        run.kill()


@pytest.mark.parametrize("mode", MODES)
def test_a_sink_of_two_results_keeps_the_row_that_one_still_has(engine, kafka, sqlite, mode):
    topic, table = kafka.create_topic(1), sqlite.create_table("k text PRIMARY KEY, n int")
    sink = jdbc_sink(sqlite, table, plugin_input=["up", "down"], output_mode=mode or None, is_exactly_once=True)
    queries = f"""transform {{
        Sql {{ plugin_input = t, plugin_output = up, query = "{POSITIVE}" }}
        Sql {{ plugin_input = t, plugin_output = down, query = "{POSITIVE.replace(">", "<")}" }}
    }}"""
    run = engine.start(topic_job(kafka, topic, "", sink) + queries)
    for change, expected in [(1, [("a", 1)]), (-3, [("a", -2)]), (5, [("a", 3)]), (-3, [])]:
        kafka.produce(topic, pairs(("a", change)))
        run.wait_until(lambda expected=expected: sqlite.rows(table) == expected, f"the rows {expected}")


def test_a_null_in_the_key_of_a_table_is_a_bad_row(engine, tmp_path, database):
    write_json_lines(tmp_path / "in.json", pairs((None, 1)))
    result = engine.run(file_job(COUNTS, jdbc_sink(database, database.table_name(), is_exactly_once=True)), status=1)
    assert re.search(r"\bk\b.* null", result.stderr)


def test_update_gives_each_key_that_changed_once_and_deletes(engine, kafka):
    topic = kafka.create_topic(1)
    text = topic_job(kafka, topic, POSITIVE, "Console { output_mode = update }")
    run = engine.start(text)
    kafka.produce(topic, pairs(("a", 1), ("b", 1), ("c", 1)))
    run.wait_until(lambda: len(printed(run)) == 3, "three keys")
    run.terminate()

    # All of these are in one checkpoint, since they are there before the job starts and its stop takes the only one.
    kafka.produce(topic, pairs(("a", 1), ("a", 1), ("b", -1), ("c", 2), ("c", -2), ("d", 1), ("d", -1), ("e", 4)))
    both = "Console { plugin_input = r, output_mode = update }\nConsole { plugin_input = t }"
    run = engine.start(topic_job(kafka, topic, POSITIVE, both).replace("interval = 100", "interval = 3600000"))
    run.wait_until(lambda: ("INSERT", "e, 4") in printed(run), "the last record")
    updates = re.findall(r"tableId=r \S+kind=(\w+) : (.*)\n", run.terminate().stdout)
    assert sorted(updates) == [("DELETE", "b, 1"), ("INSERT", "e, 4"), ("UPDATE_AFTER", "a, 3")]


@pytest.mark.parametrize("mode", ["update", "complete"])
def test_a_window_is_shown_while_it_is_open_and_stays_when_it_closes(engine, kafka, sqlite, mode):
    topic, table = kafka.create_topic(1), sqlite.create_table("minute int PRIMARY KEY, n int")
    query = """select minute(window_start) as minute, count(*) as n
        from table(tumble(table t, descriptor(at), interval '1' minute)) group by window_start, window_end"""
    sink = jdbc_sink(sqlite, table, primary_keys=["minute"], output_mode=mode, is_exactly_once=True)
    run = engine.start(topic_job(kafka, topic, " ".join(query.split()), sink).replace(FIELDS, TIMED), "--strict")
    for time, expected in [("00:10", [(0, 1)]), ("00:20", [(0, 2)]), ("01:05", [(0, 2), (1, 1)])]:
        kafka.produce(topic, [{"at": f"2025-01-01 00:{time}"}])
        run.wait_until(lambda expected=expected: sqlite.rows(table) == expected, f"the rows {expected}")


def counts_by_minute(engine, *sinks):
    """The table r counts by minute, and so does `other`. The last row is late."""
    times = ["00:10", "01:05", "00:20"]
    write_json_lines(engine.folder / "in.json", [{"at": f"2025-01-01 00:{time}"} for time in times])
    query = (
        "select minute(window_start) as minute, count(*) as n "
        "from table(tumble(table t, descriptor(at), interval '1' minute)) group by window_start, window_end"
    )
    other = f'transform {{ Sql {{ plugin_input = t, plugin_output = other, query = "{query}" }} }}'
    return file_job("", "\n".join(sinks), source=f"file_format_type = json, {TIMED}") + after(query, other)


def console(table, mode=""):
    return f"Console {{ plugin_input = {table}, layout = lines, {mode_option(mode)} }}"


@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
@pytest.mark.parametrize(("mode", "count"), [("", 1), ("update", 1), ("complete", 2)])
def test_a_query_runs_for_the_most_demanding_of_its_own_sinks(engine, mode, count, order):
    """Only in complete mode does no window close, so that the late row counts."""
    sinks = [f"Blackhole {{ plugin_input = r, {mode_option(mode)} }}", console("r", "update"), console("other")]
    output = engine.run(counts_by_minute(engine, *sinks[::order])).stdout
    rows = re.findall(r"tableId=(\w+) \S+kind=INSERT : 0, (\d)\n", output)
    assert sorted(rows) == [("other", "1"), ("r", str(count))]


@pytest.mark.parametrize("mode", ["update", "complete"])
def test_final_windows_are_refused_beside_a_sink_that_asks_for_open_ones(engine, mode):
    text = counts_by_minute(engine, console("r", "append"), console("r", mode), console("other", "append"))
    refused = engine.run(text, "--check", status=2).stderr
    assert refused.count("rows are final unless a sink asks for update or complete") == 1
    engine.run(counts_by_minute(engine, console("r", mode), console("other", "append")), "--check", "--strict")


@pytest.mark.parametrize("job_mode", ["BATCH", "STREAMING"])
def test_a_sources_changes_are_written_as_they_come_and_never_netted(engine, tmp_path, sqlite, job_mode):
    """They are those of SET id = id + 1, whose last change of the key 2 is a retraction."""
    rows = [{"k": "a", "v": 1}, {"k": "b", "v": 2}]
    changes = [{"op": "c", "before": None, "after": row} for row in rows]
    changes += [{"op": "u", "before": row, "after": row | {"v": row["v"] + 1}} for row in rows]
    write_json_lines(tmp_path / "in.json", changes)
    table = sqlite.create_table("k text, v int PRIMARY KEY")

    def text(mode):
        sink = jdbc_sink(sqlite, table, primary_keys=["v"], output_mode=mode)
        return file_job("", sink, job_mode, CHANGES)

    assert "That is wrong for a source's own changes" in engine.run(text("update"), status=2).stderr
    engine.run(text(None))
    assert sorted(sqlite.rows(table)) == [("a", 2), ("b", 3)]


def test_a_key_cannot_take_a_sources_changes_beside_a_querys(engine):
    sink = TABLE % "plugin_input = [t, r], is_exactly_once = true, primary_keys = [k]"
    text = file_job("select k, sum(v) as v from t group by k", sink + "\n" + console("r"), source=CHANGES)
    assert "give each its own sink" in engine.run(text, "--check", status=2).stderr


def test_a_result_that_has_become_empty_is_drawn_even_after_a_restart(engine, kafka):
    topic = kafka.create_topic(1)
    for change, expected in [(1, [("a", "1")]), (-1, []), (2, [("a", "2")])]:
        run = engine.start(topic_job(kafka, topic, POSITIVE, "Console { output_mode = complete }"))
        kafka.produce(topic, pairs(("a", change)))
        run.wait_until(lambda run=run: tables(run), "a table")
        result = run.terminate()
        assert tables(result) == [expected]
        assert f": {len(expected)} row" in result.stdout


def test_a_table_on_the_console_is_bounded_and_shows_text_as_text(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", pairs(("c", 1), ("a\x1b[2J", 1), ("b", 1), ("b", 1)))
    result = engine.run(file_job(COUNTS, "Console { output_mode = complete, max_rows = 2 }"))
    assert "checkpoint 1: the first 2 of 3 rows\n" in result.stdout
    assert "\x1b" not in result.stdout
    assert [row[1] for row in tables(result)[0]] == ["1", "2"]


def test_complete_keeps_rows_whose_keys_a_transform_has_made_equal(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", pairs(("a", 1), ("b", 1), ("b", 1)))
    transforms = f"""transform {{
        Sql {{ plugin_input = t, plugin_output = counts, query = "{COUNTS}" }}
        Replace {{ plugin_input = counts, plugin_output = r, replace_field = k, pattern = b, replacement = a }}
    }}"""
    result = engine.run(file_job("", "Console { plugin_input = r, output_mode = complete }") + transforms)
    assert sorted(tables(result)[0]) == [("a", "1"), ("a", "2")]


def test_complete_can_be_printed_as_lines(engine, tmp_path):
    write_json_lines(tmp_path / "in.json", pairs(("b", 1), ("a", 1), ("b", 1), ("c", 1)))
    query = "select count(*) as n from t group by k"
    result = engine.run(file_job(query, "Console { output_mode = complete, layout = lines }"))
    assert sorted(printed(result)) == [("INSERT", "1"), ("INSERT", "1"), ("INSERT", "2")]


def test_the_word_count_draws_all_words_after_each_change_and_a_restart(engine, kafka):
    topic = kafka.create_topic()
    arguments = ["--strict", "-i", f"brokers={kafka.bootstrap}", "-i", f"topic={topic}", "-i", "checkpoint_ms=100"]
    for line, expected in [
        ("The tide, the sea", [("sea", "1"), ("the", "2"), ("tide", "1")]),
        ("a tide", [("a", "1"), ("sea", "1"), ("the", "2"), ("tide", "2")]),
    ]:
        run = engine.start(ROOT / "examples/word_count/job.conf", *arguments)
        kafka.produce(topic, [line])
        run.wait_until(lambda run=run: tables(run), "a table")
        assert tables(run.terminate()) == [expected]


@pytest.mark.parametrize("query", [COUNTS, NO_KEY])
@pytest.mark.parametrize("mode", ["update", "complete"])
def test_a_sink_that_only_appends_can_log_the_results(engine, tmp_path, query, mode):
    write_json_lines(tmp_path / "in.json", pairs(("a", 1), ("a", 1), ("b", 1)))
    engine.run(file_job(query, FILES % ("json", f"output_mode = {mode}, append_results = true")), "--strict")
    assert sorted(tuple(row.values()) for row in read_json_lines(tmp_path / "out")) == [("a", 2), ("b", 1)]


@pytest.mark.parametrize(
    ("options", "message"), [("", "needs output_mode = update"), (", output_mode = update", "is_exactly_once = true")]
)
def test_a_log_of_results_needs_a_mode_and_exactly_once(engine, options, message):
    assert message in engine.run(file_job(COUNTS, TABLE % f"append_results = true{options}"), status=2).stderr
