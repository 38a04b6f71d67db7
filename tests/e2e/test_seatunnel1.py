"""Jobs of SeaTunnel 1.x: their frame and their filters."""

import datetime
import hashlib
import json
import shutil
import zlib

import pytest

from support import read_json_lines, write_json_lines
from support.files import visible_files


def job(filters="", source="file { path = in.json, format = json }", sink="file { path = out }", head="spark {}"):
    """The filters begin on line 3."""
    return f"{head}\ninput {{ {source} }}\nfilter {{ {filters} }}\noutput {{ {sink} }}\n"


def run_on(engine, events, filters, *arguments, **options):
    """An event that is a string is a line of text."""
    if isinstance(events[0], str):
        (engine.folder / "in.txt").write_text("".join(line + "\n" for line in events))
        return engine.run(job(filters, "file { path = in.txt }"), *arguments, **options)
    write_json_lines(engine.folder / "in.json", events)
    return engine.run(job(filters), *arguments, **options)


def lines_written(engine, folder="out"):
    return [line for file in visible_files(engine.folder / folder) for line in file.read_text().splitlines()]


def filtered(engine, events, filters):
    """Each event as its list of fields, so that their order counts."""
    run_on(engine, events, filters, "--strict", env={"TZ": "UTC"})
    return [list(json.loads(line).items()) for line in lines_written(engine)]


TEXT = {"s": "Ab 1&é"}
RAW = "raw_message"


@pytest.mark.parametrize(
    ("filters", "event", "expected"),
    [
        ("""add { target_field = t, value = "it's \\\\ `" }""", TEXT, TEXT | {"t": "it's \\ `"}),
        ("add { target_field = S, value = 1 }", TEXT, {"S": "1"}),
        ("remove { source_field = [A, absent] }", {"a": 1, "b": 2}, {"b": 2}),
        ("rename { source_field = a }", {"a": 1, "b": 2}, {"renamed": 1, "b": 2}),
        ("rename { source_field = a, target_field = b }", {"a": 1, "b": 2}, {"b": 1}),
        ("rename { source_field = absent }", TEXT, TEXT),
        ("convert { source_field = a, new_type = long }", {"a": "12", "b": 1}, {"a": 12, "b": 1}),
        ("convert { source_field = a, new_type = integer }", {"a": "x", "b": 1}, {"b": 1}),
        ("convert { source_field = a, new_type = integer }", {"a": 3_000_000_000, "b": 1}, {"b": 1}),
        ("convert { source_field = a, new_type = integer }", {"a": "1.9"}, {"a": 1}),
        ("convert { source_field = a, new_type = boolean }", {"a": "yes"}, {"a": True}),
        ("convert { source_field = a, new_type = string }", {"a": 1.5}, {"a": "1.5"}),
        ("LowerCase { source_field = s }", TEXT, TEXT | {"lowercased": "ab 1&é"}),
        ("uppercase { source_field = n.s, target_field = n }", {"n": TEXT}, {"n": "AB 1&É"}),
        ("uppercase { source_field = n.absent.s }", {"n": TEXT}, {"n": TEXT}),
        ("truncate { source_field = s, max_length = 2 }", TEXT, TEXT | {"truncated": "Ab"}),
        (
            r'replace { source_field = s, pattern = "(\\d)", replacement = "<$1>" }',
            TEXT,
            TEXT | {"replaced": "Ab <1>&é"},
        ),
        ("urlencode { source_field = s }", TEXT, {"s": "Ab+1%26%C3%A9"}),
        ("urldecode { source_field = u, target_field = s }", {"u": "Ab+1%26%C3%A9"}, {"u": "Ab+1%26%C3%A9"} | TEXT),
        ("checksum {}", "abc", {RAW: "abc", "checksum": hashlib.sha1(b"abc").hexdigest()}),
        ("checksum { method = md5 }", "abc", {RAW: "abc", "checksum": hashlib.md5(b"abc").hexdigest()}),
        ("checksum { method = CRC32 }", "abc", {RAW: "abc", "checksum": zlib.crc32(b"abc")}),
        ("repartition { num_partitions = 4 }", TEXT, TEXT),
        ("split { fields = [a, b, c] }", "x \ty", {RAW: "x \ty", "a": "x", "b": "y", "c": ""}),
        ("split { fields = [raw_message, b] }", "x y z", {RAW: "x", "b": "y"}),
        ("split { keys = [b, a], target_field = t }", "x y", {RAW: "x y", "t": {"b": "x", "a": "y"}}),
        ("split { source_field = n.s, keys = [a] }", {"n": TEXT}, {"n": TEXT, "a": "Ab"}),
        ('grok { pattern = "%{INT:n} %{WORD:w}" }', "12 up", {RAW: "12 up", "n": "12", "w": "up"}),
        ("kv {}", "b = 2&a=x=y&&c", {RAW: "b = 2&a=x=y&&c", "a": "x=y", "b": "2", "c": ""}),
        (
            'kv { field_split = "[;,]", value_split = ":", field_prefix = p_, exclude_fields = [b], target_field = t }',
            "a:1;b:2,c:3",
            {RAW: "a:1;b:2,c:3", "t": {"p_a": "1", "p_c": "3"}},
        ),
        (
            'kv { include_fields = [a], default_values = ["a=0", "z=9"] }',
            "a=1&b=2",
            {RAW: "a=1&b=2", "a": "1", "z": "9"},
        ),
        (
            'date { source_field = t, target_field = t, target_time_format = "yyyy-MM-dd HH:mm:ss.SSS" }',
            {"t": 1700000000123},
            {"t": "2023-11-14 22:13:20.123"},
        ),
        (
            "date { source_field = t, source_time_format = UNIX }",
            {"t": "1700000000"},
            {"t": "1700000000", "datetime": "2023/11/14 22:13:20"},
        ),
        (
            'date { source_field = t, target_field = t, source_time_format = "dd/MMM/yyyy:HH:mm:ss Z" }',
            {"t": "10/Oct/2020:13:55:36 +0200"},
            {"t": "2020/10/10 11:55:36"},
        ),
        ("date { source_field = t, target_field = t, default_value = never }", {"t": "1.5"}, {"t": "never"}),
    ],
)
def test_a_filter_changes_one_event(engine, filters, event, expected):
    assert filtered(engine, [event], filters) == [list(expected.items())]


def test_a_date_falls_back_on_the_clock(engine):
    def year():
        return str(datetime.datetime.now(datetime.UTC).year)

    years = {year()}
    filters = "date { source_field = t, target_field = t, target_time_format = yyyy }\n"
    [event] = filtered(engine, [{"t": "x"}], filters + "date { target_field = u, target_time_format = yyyy }")
    assert {value for _, value in event} <= years | {year()}


def test_uuid_numbers_each_event(engine):
    events = filtered(engine, ["x"] * 3000, "uuid {}")
    assert len({dict(event)["uuid"] for event in events}) == 3000


def test_a_split_tags_the_events_without_a_value(engine):
    events = [{"id": 1, "s": "a b", "t": "c"}, {"id": 2, "t": "d"}, {"id": 3, "s": "e"}]
    filters = "split { source_field = s, keys = [x] }\nsplit { source_field = t, keys = [y] }"
    assert [dict(event) for event in filtered(engine, events, filters)] == [
        events[0] | {"x": "a", "y": "c"},
        events[1] | {"_tag": "split", "y": "d"},
        events[2] | {"x": "e", "_tag": "split"},
    ]


def test_a_tag_that_no_event_needs_is_no_column(engine):
    write_json_lines(engine.folder / "in.json", [{"s": "a b"}])
    sink = "file { path = out, format = csv, options.header = true }"
    engine.run(job("split { source_field = s, keys = [x], tag_on_failure = failed }", sink=sink))
    assert lines_written(engine) == ["s,x", "a b,a"]


def test_json_is_typed_over_all_events(engine):
    first = '{"z":1,"n":1,"m":1,"o":{"b":true},"l":[1],"e":{},"big":1}'
    last = '{"n":2.5,"m":"x","o":{"a":[{"k":1},{"j":null}]},"l":{"a":1},"big":123456789012345678901234567890}'
    run_on(engine, [first] * 3000 + [last], "json {}")
    lines = lines_written(engine)
    assert len(lines) == 3001
    assert lines[0] == '{"big":1,"l":"[1]","m":"1","n":1.0,"o":{"b":true},"z":1}'
    assert lines[-1] == (
        '{"big":123456789012345678901234567890,"l":"{\\"a\\":1}","m":"x","n":2.5,"o":{"a":[{"k":1},{}]}}'
    )


def test_bad_json_stays_as_text_and_an_array_is_several_events(engine):
    lines = ['{"a":1}', "{oops", "", "7", '[{"a":2,"s":"}\\""},{"a":3}]', "[]"]
    assert [dict(event) for event in filtered(engine, lines, "json {}")] == [
        {"a": 1},
        {"_corrupt_record": "{oops"},
        {"_corrupt_record": "7"},
        {"a": 2, "s": '}"'},
        {"a": 3},
    ]


def test_json_of_another_field_adds_to_the_event(engine):
    events = [{"a": 0, "j": '{"a":1,"b":2}'}, {"a": 0, "j": '{"b":3}'}, {"a": 0, "j": "{oops"}, {"a": 0}]
    assert [dict(event) for event in filtered(engine, events, "json { source_field = j }")] == [
        {"a": 1, "j": events[0]["j"], "b": 2},
        {"j": events[1]["j"], "b": 3},
        {"j": "{oops"},
        {},
    ]


def test_json_within_json_within_pairs(engine):
    line = "k=" + json.dumps({"inner": json.dumps({"n": 5})})
    filters = """kv {}
        json { source_field = k, target_field = one }
        json { source_field = one.inner, target_field = two }
        sql { sql = "select two.n + 1 as n from mytable" }"""
    assert filtered(engine, [line], filters) == [[("n", 6)]]


def test_a_schema_file_fixes_the_fields(engine):
    (engine.folder / "s.json").write_text('\ufeff{\r\n "n": 0.5,\r\n "s": ""\r\n}\r\n')
    result = run_on(engine, ['{"n":1,"s":2,"x":3}', '{"n":"x"}'], 'json { schema_dir = ".", schema_file = s.json }')
    assert lines_written(engine) == ['{"n":1.0,"s":"2"}']
    assert "in.txt, line 2" in result.stderr and "1 rejected" in result.stderr


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ('drop { condition = "k = 1 -- ones" }', [3]),
        ('deduplication { source_field = [k] }\nsql { sql = "select nvl(k, 0) as id from mytable" }', [0, 1, 2]),
        ("sample { fraction = 1 }", [1, 2, 3, 4]),
        ("sample { fraction = 0 }", []),
        ('sample { fraction = 1, limit = 2 }\nsql { sql = "select count(*) as id from mytable" }', [2]),
        ('sql { sql = "select a.id + b.id as id from MyTable a join mytable b on a.k = b.k and a.id < b.id" }', [3]),
        (
            'sql { table_name = all_of, sql = "select * from all_of where id > 2", result_table_name = some }\n'
            'sql { sql = "select id from some union all select id from mytable union all select id from all_of" }',
            [1, 2, 3, 3, 3, 4, 4, 4],
        ),
        (
            'sql { table_name = t, sql = "select id + 1 as id from t" }\n'
            'sql { table_name = t, sql = "select t.id * 2 as id from t" }',
            [4, 6, 8, 10],
        ),
    ],
)
def test_a_filter_sees_all_events(engine, filters, ids):
    events = [{"id": 1, "k": 1}, {"id": 2, "k": 1}, {"id": 3, "k": 2}, {"id": 4}]
    assert sorted(dict(event)["id"] for event in filtered(engine, events, filters)) == ids


def test_tables_are_joined_and_written_by_their_names(engine):
    write_json_lines(engine.folder / "in.json", [{"at": 1, "city": "a"}, {"at": 2, "city": "b"}])
    (engine.folder / "cities.csv").write_text("land,city\nNO,a\n")
    sources = """file { path = in.json, format = json, result_table_name = visits }
        file { path = cities.csv, format = csv, options.header = true, table_name = cities }
        file { path = unread }"""
    sinks = "file { path = out }\nfile { path = all, source_table_name = VISITS }"
    result = engine.run(job("join { source_field = city, table_name = cities }", sources, sinks))
    assert lines_written(engine) == ['{"city":"a","at":1,"land":"NO"}']
    assert len(lines_written(engine, "all")) == 2
    assert "job.conf:4:9: no output gets the events of this block" in result.stderr


@pytest.mark.parametrize("filters", ["", 'json {}\nsql { sql = "select city, count(*) from mytable group by city" }'])
@pytest.mark.parametrize("format", ["text", "json", "csv"])
def test_an_empty_input_writes_nothing(engine, filters, format):
    (engine.folder / "in").write_text("")
    engine.run(job(filters, f"file {{ path = in, format = {format} }}"))
    assert read_json_lines(engine.folder / "out") == []


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ('add { target_field = "a.b", value = 1 }', '3:31: "a.b" cannot name a new field'),
        ('rename { target_field = "a@" }', '3:34: "a@" cannot name a new field'),
        ("lowercase { target_field = __root__ }", '3:37: "__root__" cannot name'),
        ("spilt {}", '3:10: there is no filter "spilt"; did you mean "split"?'),
        ("script { script_name = a }", "3:10: the filter script runs code for the JVM"),
        ("split { field = [a] }", '3:18: split needs the option "fields"; did you mean it by "field"?'),
        ("convert { source_field = s, new_type = date }", '3:49: "new_type" can be one of string, integer'),
        ("lowercase { source_field = z }", '3:37: the input has no column "z"'),
        ("json { source_field = z }", '3:32: the input has no column "z"'),
        ("json { source_field = s, schema_file = none }", "3:49: there is no file"),
        ('sql { sql = "select s from other" }', '3:37: there is no table "other"'),
        ('sql { sql = "select s,, from mytable" }', "3:32: "),
        ('sql { query { sql = "select s from mytable" }\nquery { sql = "select z from mytable" } }', "4:23: "),
        ('drop { condition = "z > 1" }', "3:29: in the query"),
        ("lowercase { source_table_name = none }", '3:42: there is no table "none"'),
        ("sample { fraction = 2 }", '3:30: "fraction" takes a number from 0 to 1'),
    ],
)
def test_a_mistake_is_told_at_its_place(engine, filters, message):
    assert "job.conf:" + message in run_on(engine, [TEXT], filters, status=2).stderr
    assert not (engine.folder / "out").exists()


@pytest.mark.parametrize("text", ["", "{}\n"])
@pytest.mark.parametrize(
    "options", ["format = csv, options.header = true", "format = text", "serializer = tar.gz", "partition_by = [d]"]
)
def test_events_without_fields_leave_other_formats_nothing_to_write(engine, text, options):
    (engine.folder / "in.json").write_text(text)
    assert f"0 written, {len(text) // 3} filtered" in engine.run(job(sink=f"file {{ path = out, {options} }}")).stderr


@pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)
def test_overwrite_keeps_a_table_that_it_could_not_fill_again(engine, database):
    table = database.create_table("id INT")
    database.execute(f"INSERT INTO {table} VALUES (1)")
    block = (
        f'jdbc {{ url = "{database.url}", user = "{database.user}", password = "{database.password}", table = {table}'
    )
    (engine.folder / "in.json").write_text("")
    engine.run(job(sink=block + ", save_mode = overwrite }"))
    errors = engine.run(job(source=block + "}", sink=block + ", save_mode = overwrite }"), status=2).stderr
    assert "before the job has read it" in errors
    assert database.rows(table) == [(1,)]


@pytest.mark.parametrize(("section", "slip"), [("filter", "filters"), ("filter", "Filter"), ("input", "Input")])
def test_a_misspelt_section_is_refused(engine, section, slip):
    assert f'did you mean "{section}"' in engine.run(job().replace(section, slip), status=2).stderr


def test_all_mistakes_are_told_at_once(engine):
    errors = engine.run(job("spilt {}\nadd {}", "flie {}", "stdot {}"), "--check", status=2).stderr
    assert all(place in errors for place in ("job.conf:2:", "job.conf:3:", "job.conf:4:", "job.conf:5:"))


def test_an_unknown_option_warns(engine):
    result = run_on(engine, ["a"], "lowercase { target_feild = x }")
    assert 'job.conf:3:22: lowercase has no option "target_feild", so it is ignored; did you mean' in result.stderr


def test_a_check_reads_nothing_and_says_what_it_cannot_know(engine):
    result = engine.run(job('sql { sql = "select a from mytable" }'), "--check", "--strict")
    assert "learns its columns from the data" in result.stderr and "the job is valid" in result.stderr


def test_a_preview_shows_the_learnt_columns(engine):
    assert "bigint" in run_on(engine, ['{"visits":12}'], "json {}", "preview").stdout
    assert not (engine.folder / "out").exists()


def test_our_own_jobs_may_use_the_names_of_its_sections(engine):
    text = "input { rows = 2 }\nsource { FakeSource { row.num = ${input->rows}, schema { fields { a = int } } } }"
    assert len(engine.run(text + "\nsink { Console {} }").stdout.splitlines()) == 2


@pytest.mark.parametrize(("language", "file"), [("hocon", "job.conf"), ("yaml", "job.yaml")])
def test_the_converted_job_gives_the_same_events(engine, language, file):
    filters = """json {}
        split { source_field = s, keys = [a, "b`c"], delimiter = "\\\\s+" }
        sql { sql = "select a, `b``c`, sum(n) from mytable group by 1, 2" }"""
    run_on(engine, ['{"s":"x  y","n":2}'] * 2, filters)
    assert lines_written(engine) == ['{"a":"x","b`c":"y","sum(n)":4}']
    shutil.rmtree(engine.folder / "out")
    engine.run(
        run_on(engine, ['{"s":"x  y","n":2}'] * 2, filters, "convert", "--to", language).stdout, "--strict", file=file
    )
    assert lines_written(engine) == ['{"a":"x","b`c":"y","sum(n)":4}']
