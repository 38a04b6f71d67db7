"""A join that asks a Jdbc table for the rows of each key."""

import itertools
import json

import pytest

from support.files import read_json_lines, write_json_lines
from support.jdbc import MYSQL_LIKE, SERVERS, only
from support.jdbc_source import filled, insert, jdbc_source, read
from support.operating import rewind

AS_OF = "d for system_time as of proctime()"
BY_K = f"select s.n, d.v from s left join {AS_OF} on s.k = d.k"


def lookup_job(stream, database, sql, sink, env="", **options):
    return f"""
        env {{ {env} }}
        source {{
          {stream}
          {jdbc_source(database, plugin_output="d", **options)}
        }}
        transform {{ Sql {{ plugin_input = [s, d], plugin_output = joined, query = {json.dumps(sql)} }} }}
        sink {{ {sink} }}
    """


def run_lookup(engine, database, keys, key_type="int", sql=BY_K, *, status=0, **options):
    """The stream has the columns n, which counts from 0, and k. Returns the rows as tuples, and the log."""
    write_json_lines(engine.folder / "keys.json", [{"n": n, "k": k} for n, k in enumerate(keys)])
    schema = json.dumps({"fields": {"n": "int", "k": key_type}})
    stream = f'LocalFile {{ plugin_output = s, path = "keys.json", file_format_type = json, schema = {schema} }}'
    out = next(path for n in itertools.count() if not (path := engine.folder / f"out{n}").exists())
    sink = f'LocalFile {{ plugin_input = joined, path = "{out.name}", file_format_type = json }}'
    log = engine.run(lookup_job(stream, database, sql, sink, **options), status=status).stderr
    return [tuple(row.values()) for row in read_json_lines(out)], log


def look_up(*args, **options):
    return run_lookup(*args, **options)[0]


def test_inner_and_left_with_several_rows_for_a_key(engine, database):
    table = database.create_table("k INT, v VARCHAR(9)")
    insert(database, table, [(1, "b"), (1, "a"), (2, "c"), (None, "d")])
    keys = [1, 3, None, 2, 1]
    matches = [(0, "a"), (0, "b"), (3, "c"), (4, "a"), (4, "b")]
    assert look_up(engine, database, keys, sql=BY_K.replace("left ", ""), table_path=table) == matches
    assert look_up(engine, database, keys, table_path=table) == [*matches[:2], (1, None), (2, None), *matches[2:]]
    further = look_up(engine, database, keys, sql=BY_K + " and (d.v = 'b' or s.n = 4)", table_path=table)
    assert further == [(0, "b"), (1, None), (2, None), (3, None), (4, "a"), (4, "b")]
    query = f"select k + 1 as k, v from {table}"
    assert look_up(engine, database, [1, 2], query=query, where_condition="where v <> 'a'") == [(0, None), (1, "b")]


def test_rows_that_change_are_refused_and_join_the_table_as_it_is_read(engine, sqlite):
    table = filled(sqlite, "k INT, v INT", "n, -n", 2)
    write_json_lines(engine.folder / "keys.json", [{"k": 1}])
    stream = "LocalFile { plugin_output = s, path = keys.json, file_format_type = json, schema { fields { k = int } } }"
    sql = f"select c.n, d.v from (select k, count(*) as n from s group by k) c join {AS_OF} on c.k = d.k"
    env = "job.mode = STREAMING, checkpoint.interval = 60000"
    job = lookup_job(stream, sqlite, sql, "Console { plugin_input = joined }", env, table_path=table)
    assert "a lookup cannot take rows that are updated or deleted" in engine.run(job, status=2).stderr
    assert " : 1, -1\n" in engine.run(job.replace(AS_OF, "d")).stdout


def test_text_is_matched_exactly_and_stays_text(engine, database):
    collation = {"sqlite": "COLLATE NOCASE", "postgres": ""}.get(database.kind, "COLLATE utf8mb4_general_ci")
    table = database.create_table(f"k VARCHAR(40) {collation}, v INT")
    stored = ["abc", "ABC", "é", "pad ", "", "it's", "back\\", "\\' OR 1 = 1 -- ", "?", "%", "😀", "7"]
    insert(database, table, [(k, v) for v, k in enumerate(stored)])
    absent = ["Abc", "e", "pad", " ", "' OR ''='", "a\0", "😁", "07", "x" * 5000]
    found = look_up(engine, database, stored + absent, "string", table_path=table)
    assert found == [(n, n if n < len(stored) else None) for n in range(len(stored + absent))]


@pytest.mark.parametrize("cache", [0, 7, 10000])
def test_many_keys_of_two_columns(engine, database, cache):
    table = filled(database, "k INT, m INT, v INT, PRIMARY KEY (k, m)", "n, n % 3, -n", 1500)
    keys = [n * 7 % 1600 for n in range(4000)]
    options = {"table_path": table, "lookup.cache.max_rows": cache}
    found = look_up(engine, database, keys, sql=BY_K + " and d.m = s.n % 3", **options)
    assert found == [(n, -k if 1 <= k <= 1500 and k % 3 == n % 3 else None) for n, k in enumerate(keys)]


COMMON_KEYS = [
    ("BIGINT", "-9223372036854775808", "bigint", 5),
    ("DOUBLE PRECISION", "0.1", "double", "NaN"),
    ("BOOLEAN", "TRUE", "boolean", False),
]
SERVER_KEYS = [
    ("DECIMAL(30, 0)", "123456789012345678901234567890", "decimal(30, 0)", 123456789012345678901234567891),
    ("DATE", "'2024-02-29'", "date", "0001-01-01"),
    ("TIME(6)", "'01:02:03.000004'", "time", "01:02:03.000004001"),
]
MYSQL_KEYS = [
    ("FLOAT", "0.1", "float", 0.2),
    ("DATETIME(6)", "'2024-02-29 01:02:03.5'", "timestamp", "9999-12-31T23:59:59.999999999"),
    ("VARBINARY(9)", "X'00ff27'", "bytes", ""),
    ("ENUM('a', 'b')", "'b'", "string", "2"),
    ("JSON", "'[1]'", "string", "{"),
    ("VARCHAR(9) CHARACTER SET latin1", "'é'", "string", "😀"),
]
POSTGRES_KEYS = [
    ("real", "0.1", "float", "Infinity"),
    ("timestamptz", "'2024-02-29 01:02:03.5'", "timestamp", "2024-02-29T01:02:03"),
    ("bytea", "'\\x00ff27'", "bytes", ""),
    ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "string", "no uuid"),
    ("inet", "'10.0.0.1'", "string", "no address"),
    ("json", "'[1]'", "string", "{"),
    ("char(4)", "'ab'", "string", "ab"),
]
SQLITE_KEYS = [("BLOB", "X'00ff27'", "bytes", ""), ("DATE", "20240229", "string", "20240229.0")]


def test_keys_of_each_type(engine, database):
    """Each is found by the value that the source reads, beside a key that the column may be unable to hold."""
    own = {"sqlite": SQLITE_KEYS, "postgres": SERVER_KEYS + POSTGRES_KEYS}.get(database.kind, SERVER_KEYS + MYSQL_KEYS)
    for sql_type, literal, key_type, other in COMMON_KEYS + own:
        table = database.create_table(f"k {sql_type}, v INT")
        database.execute(f"INSERT INTO {table} VALUES ({literal}, 1)")
        key = read(engine, database, table_path=table)[0]["k"]
        keys = [float(key) if key_type in ("float", "double") else key, other]
        assert look_up(engine, database, keys, key_type, table_path=table) == [(0, 1), (1, None)], sql_type


@only(*MYSQL_LIKE)
def test_a_value_that_cannot_be_read_ends_the_job_only_if_it_is_wanted(engine, database):
    table = database.create_table("k VARCHAR(9) COLLATE utf8mb4_general_ci, v TINYINT(1)")
    insert(database, table, [("a", 1), ("A", 5)])
    assert look_up(engine, database, ["a"], "string", table_path=table) == [(0, True)]
    _, log = run_lookup(engine, database, ["A"], "string", table_path=table, status=1)
    assert f'{table}, k = "A": column "v"' in log


def test_a_table_that_is_only_looked_up_is_never_read_whole_and_has_no_position(engine, sqlite):
    table = filled(sqlite, "k INT, v INT", "n, -n", 2)
    insert(sqlite, table, [(3, "no number")])
    write_json_lines(engine.folder / "in/1.json", [{"n": 0, "k": 1}])
    stream = """LocalFile {
        plugin_output = s, path = "in", file_format_type = json, discovery_mode = once
        schema { fields { n = int, k = int } }
    }"""
    sink = 'LocalFile { plugin_input = joined, path = "out", file_format_type = json }'
    job = lookup_job(stream, sqlite, BY_K, sink, "job.mode = STREAMING, checkpoint.path = state", table_path=table)
    engine.run(job)
    assert list(json.loads((engine.folder / "state/offsets/1").read_bytes())["positions"]) == ["LocalFile:s"]

    write_json_lines(engine.folder / "in/2.json", [{"n": 1, "k": 2}])
    engine.run(job)
    assert read_json_lines(engine.folder / "out") == [{"n": 0, "v": -1}, {"n": 1, "v": -2}]
    assert "Jdbc" not in rewind(engine, job, "--to-earliest").stdout
    assert "2 rows read" in engine.run(job).stderr


def test_a_table_can_be_read_and_looked_up_by_one_query(engine, sqlite):
    table = filled(sqlite, "k INT, v INT", "n, -n", 2)
    found = look_up(engine, sqlite, [2], sql=BY_K + " union all select k + 10, v from d", table_path=table)
    assert sorted(found) == [(0, -2), (11, -1), (12, -2)]


class Asker:
    """A streaming job that looks up one key at a time. The Console shows a null as nothing."""

    def __init__(self, engine, database, **options):
        self._keys = engine.folder / "in" / "keys.json"
        self._keys.parent.mkdir()
        self._keys.touch()
        self._numbers = itertools.count()
        stream = """LocalFile {
            plugin_output = s, path = "in", file_format_type = json, discovery_mode = continuous, scan_interval = 20ms
            schema { fields { n = int, k = int } }
        }"""
        env = "job.mode = STREAMING, checkpoint.interval = 50, job.retry.times = 0"
        self.process = engine.start(
            lookup_job(stream, database, BY_K, "Console { plugin_input = joined }", env, **options)
        )

    def send(self, key):
        number = next(self._numbers)
        with self._keys.open("a") as file:
            file.write(json.dumps({"n": number, "k": key}) + "\n")
        return f" : {number}, "

    def __call__(self, key):
        mark = self.send(key)
        self.process.wait_until(lambda: "\n" in self.process.stdout.partition(mark)[2], f"the answer for {key}")
        return self.process.stdout.partition(mark)[2].partition("\n")[0]


def test_the_cache_keeps_the_keys_used_last_and_their_misses(engine, database):
    table = filled(database, "k INT, v VARCHAR(9)", "n, 'old'", 2)
    ask = Asker(engine, database, table_path=table, **{"lookup.cache.max_rows": 3, "lookup.cache.ttl": "1 hour"})
    assert [ask(1), ask(2), ask(3)] == ["old", "old", ""]
    database.execute(f"UPDATE {table} SET v = 'new'")
    insert(database, table, [(3, "new"), (4, "new")])
    assert [ask(3), ask(1), ask(4), ask(1), ask(2), ask(3)] == ["", "old", "new", "old", "new", "new"]
    ask.process.terminate()


def test_an_answer_expires_however_often_it_is_used(engine, sqlite):
    table = filled(sqlite, "k INT, v TEXT", "n, 'old'", 1)
    ask = Asker(engine, sqlite, table_path=table, **{"lookup.cache.ttl": "300 ms"})
    assert ask(1) == "old"
    sqlite.execute(f"UPDATE {table} SET v = 'new'")
    ask.process.wait_until(lambda: ask(1) == "new", "the new value")
    ask.process.terminate()


@only(*SERVERS)
def test_a_lost_connection_is_made_again(engine, database, proxy):
    table = filled(database, "k INT, v INT", "n, -n", 3)
    link = proxy(database.port)
    ask = Asker(engine, database, table_path=table, url=link.reroute(database.url, plain=True))
    assert ask(1) == "-1"
    link.cut()
    assert ask(2) == "-2"
    link.cut(refuse=True)
    tried = link.accepted
    mark = ask.send(3)
    ask.process.wait_until(lambda: link.accepted > tried + 1, "two more attempts")
    link.resume()
    ask.process.wait_until(lambda: mark + "-3" in ask.process.stdout, "the answer")
    ask.process.terminate()


def test_a_table_that_is_gone_ends_the_job(engine, database):
    table = filled(database, "k INT, v INT", "n, -n", 1)
    ask = Asker(engine, database, table_path=table)
    assert ask(1) == "-1"
    database.execute(f"DROP TABLE {table}")
    ask.send(2)
    assert "cannot look rows up in table" in ask.process.wait(status=1).stderr
