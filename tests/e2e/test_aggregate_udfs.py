"""The aggregates of tests/udf/libraries/aggregates.cpp. queries/aggregate_udfs.test has more queries."""

import json
import re

import pytest

from support.files import read_json_lines, write_json_lines
from support.queries import BATCH, STREAMING, Query, QueryJob, Table, install_library

FIELDS = "{k = string, n = int, s = string, ts = timestamp}"


def install(engine, name="udf_aggregates"):
    install_library(engine, name)


def row(k, n, s, second=0):
    return json.dumps([k, n, s, f"2031-01-01T00:00:{second:02}"])


def inserts(*rows):
    return Table("t", FIELDS, [(None, values) for values in rows], watermark=("ts", "1 minute"))


def check(faulty, mode, table, cases):
    install(faulty)
    job = QueryJob(faulty, [Query(sql, [table]) for sql in cases])
    answers = job.run_batch(2) if mode == BATCH else job.run_stream((2, 3, 1, 2))
    assert {sql: answer.fold() for sql, answer in zip(cases, answers, strict=True)} == cases


@pytest.mark.parametrize("mode", [BATCH, STREAMING])
def test_over_inserts(faulty, mode):
    # So many that a batch is combined before the exchange.
    rows = [row("a", 1, "", 1), row("a", 2, "bb", 19), row("b", None, "", 2), row("a", 3, None, 10)]
    table = inserts(*(values for values in rows for _ in range(50)))
    cases = {
        "select k, squares(n), longest(s), tally(n) from t group by k": [
            '"a", 700, "bb", [0,150]',
            '"b", 0, "", [50,0]',
        ],
        "select squares(distinct n), squares(n) filter (where n > 2), tally(distinct s) from t": ["14, 450, [1,2]"],
        "select second(window_end), squares(n), squares(distinct n), longest(s) "
        "from table(hop(table t, descriptor(ts), interval '10' second, interval '20' second)) "
        "group by window_start, window_end": ['10, 50, 1, ""', '20, 700, 14, "bb"', '30, 650, 13, "bb"'],
        "select k, squares(n), longest(s) from t group by k, session(ts, interval '9' second)": [
            '"a", 700, "bb"',
            '"b", 0, ""',
        ],
    }
    check(faulty, mode, table, cases)


@pytest.mark.parametrize("mode", [BATCH, STREAMING])
@pytest.mark.parametrize(
    ("call", "cause"),
    [("squares(n + 1)", "SQUARES of .*libudf_aggregates.so failed: 13 is unlucky"), ("tiny_squares(n)", "for tinyint")],
)
def test_a_failure_ends_the_job(engine, mode, call, cause):
    install(engine)
    job = QueryJob(engine, [Query(f"select {call} from t", [inserts(row("a", 12, ""))])], dead_letters=True)
    assert re.search(cause, job.failure(mode))


def test_wrong_arguments_are_found_by_check(engine):
    install(engine)
    assert "it takes (bigint)" in QueryJob(engine, [Query("select squares(s) from t", [inserts()])]).refusal(BATCH)


def job(query, env=""):
    return f"""
        env {{ {env} }}
        source {{ LocalFile {{
            path = in, discovery_mode = once, file_format_type = json, schema {{ fields {{ n = int }} }}
        }} }}
        transform {{ Sql {{ query = "{query}" }} }}
        sink {{ LocalFile {{ path = out, file_format_type = debezium_json }} }}
    """


def test_a_state_of_another_version_is_refused(engine, tmp_path):
    install(engine)
    write_json_lines(tmp_path / "in/1.json", [{"n": 2}])
    text = job("select squares(n) as x from t", "job.mode = STREAMING, checkpoint.path = state")
    engine.run(text)
    install(engine, "udf_aggregates_revised")
    assert "state version 1" in engine.run(text, status=1).stderr


def test_a_library_from_before_aggregates_still_loads(engine, tmp_path):
    install(engine, "udf_before_aggregates")
    write_json_lines(tmp_path / "in/1.json", [{"n": 2}])
    engine.run(job("select answer() as x from t"))
    assert [record["after"] for record in read_json_lines(tmp_path / "out")] == [{"x": 42}]


def test_list_and_describe(engine):
    install(engine)
    listed = engine.run(None, "list", "functions").stdout.partition("Aggregate UDFs")[2]
    assert all(name in listed for name in ("LONGEST", "SQUARES", "TALLY"))
    described = " ".join(engine.run(None, "describe", "longest").stdout.split())
    assert "aggregate UDF" in described
    assert "it takes (string)" in described
