"""Jobs give the same rows on a real Flink as they do here."""

import re
from decimal import Decimal

import pytest

from support import ROOT, read_json_lines, write_json_lines
from support.flink import TIMEOUT, build_jar, file_job, sql

pytestmark = pytest.mark.slow


FIELDS = """id = int, s = string, n = int, big = bigint, d = double, m = "decimal(10, 2)", ok = boolean, ts = timestamp
            day = date, tags = "array<string>", attrs = "map<string, int>", who { name = string, born = date }"""

ROWS = [
    {"id": 1, "s": "a,b,c,d", "n": 7, "big": 2**53 + 1, "d": 1e7, "m": 12.345, "ok": 1, "ts": "2024-01-31 23:59:00"}
    | {"day": "2024/2/29", "tags": ["x", None, "z"], "attrs": {"k": 1}, "who": {"name": "Ada", "born": "18151210"}},
    {"id": 2, "s": " 长😀'\\ \n", "n": -7, "big": -5, "d": -2.5, "m": -0.5, "ok": "false"}
    | {"ts": "1969-12-31T23:59:59.123456+02:00", "day": "2023年03月31日", "tags": [], "attrs": {}, "who": {}},
    {"id": 3, "s": "", "n": 0, "big": 3, "d": 1.005, "m": "7", "ok": True, "ts": "2024-02-01T00:00:20.5"}
    | {"day": "2024-01-31", "tags": ["x"]},
    {"id": 4, "s": "12%_a.b,", "n": 2, "big": 3, "d": 0.0001, "ts": "20240201000050", "day": "2024-03-01"},
    {"id": 5},
]

# A job for each, since a job takes Flink seconds.
EXPRESSIONS = {
    "text": """concat(s, n, ok); s || d; concat_ws('/', s, n); concat_ws(s, 'a', 'b'); length(s); upper(s);
        substring(s, 2);
        substring(s, 0, 2); substring(s, -3, 2); substring(s, n, 3); substring(s, -20, 15); left(s, n); right(s, n);
        lpad(s, 9, '·x'); rpad(s, 3); lpad(s, n); trim(s); ltrim(s, 'ab'); rtrim(s); trim(s, ''); replace(s, ',', null);
        replace(s, '', '-'); repeat(s, n); space(n); locate('b', s); instr(s, ''); split_index(s, ',', n); md5(s);
        to_base64(s); url_encode(s); sha256(s); octet_length(s); bit_length(s)""",
    "patterns": r"""s like '%\%%'; s like '12!%!_%' escape '!'; s not like '_,%'; s like '%'; regexp_like(s, 'A', 'i');
        regexp_replace(s, '[a-c]', '\$'); regexp_replace_first(s, '(\w),(\w)', '$2-$1'); regexp_substr(s, '\d+');
        regexp_extract(s, ',(.)', 1); split(s, ',')""",
    "numbers": """n / 2; n % 3; big + n; n / 2.0; m * m; m / 3; m + 0.1; m % 2; -m; abs(n); sign(d);
        round(d, 2); round(m, 1);
        round(n, -1); trunc(d, 1); ceil(d); floor(m); mod(big, 2); power(n, 2); big > 9007199254740992; m = 7; d > m;
        n in (7, 2.0, null); n not between 0 and 5; coalesce(m, n); nullif(n, 0); greatest(n, d); if(ok, n, d);
        case n when 7 then 'seven' when 0 then 'nil' else n end; ok is not true""",
    "casts": """cast(d as string); cast(ts as string); cast(ok as string); cast(m as string); cast(tags as string);
        cast(who as string); cast(d as int); cast(m as int); cast(d as decimal(12, 2)); cast(ok as int);
        cast(ts as date);
        cast(day as timestamp); try_cast(s as int); try_cast(s as date); try_cast(s as boolean); cast(s as bytes)""",
    "dates": """datediff(day, ts); datediff(ts, day, 'MONTH'); datediff(day, ts, 'YEAR'); datediff(ts, day, 'HOUR');
        datediff(day, ts, 'MILLISECOND'); datediff(day, ts, 'WEEK'); dateadd(ts, n); dateadd(ts, 1, 'MONTH');
        dateadd(day, n, 'YEAR'); dateadd(day, 1, 'WEEK'); day + interval '90' minute; ts - interval '1.5' second;
        date_trunc(ts, 'HOUR'); date_trunc(day, 'MONTH'); day_of_week(ts); hour(ts); second(ts); iso_week(day);
        extract(microsecond from ts); dayname(day); date_format(ts, 'yy/M/d h:mm a'); ts > '2024-01-01';
        to_date(date_format(ts, 'ddMMyyyy'), 'ddMMyyyy'); is_date(s, 'yyyy-MM-dd'); from_unixtime(n, 'dd HH:mm:ss')""",
    "times": """cast(ts as time); cast(cast(ts as time) as string); hour(cast(ts as time)); minute(ts); year(ts);
        cast(ts as time) > '00:00:20'; cast(cast(cast(ts as time) as string) as time); dateadd(ts, n, 'MILLISECOND');
        ts + interval '1500' minute; ts - interval '200.5' second; day_of_month(ts);
        from_unixtime(n, 'dd HH:mm', 'UTC+8'); from_unixtime(n, 'dd HH:mm', 'America/New_York')""",
    "nested": """tags[0]; tags[n]; element_at(tags, -1); attrs.k; attrs['no']; who.name; who.born; cardinality(tags);
        array_contains(tags, 'z'); array_position(tags, 'z'); array_join(tags, '+'); array_max(tags); array(n, big)""",
}

FLINKS = """s || 'x'; concat_ws('-', s, 'y'); substring(s, 0, 2); substring(s, -2); tags[1]; cast(ok as string);
    cast(ts as string); m * 0.908; m / 3; trim(s); lpad(s, 9, 'xy'); regexp_replace(s, '(a)', '$1'); dayofweek(day);
    timestampdiff(day, ts, day); floor(d); cast(s as varchar(2)); split(s, ','); initcap(s)"""

QUERIES = [
    "select * from t",
    """select big, avg(n) a, avg(m) b, sum(d) c, count(distinct ok) e, count(*) filter (where n > 0) f
       from t group by big""",
    "select id, tag from t lateral view outer explode(tags) as tag",
    "select id, s from t lateral view explode(split(s, ',')) as s",
    "select a.id, b.id from t a left join t b on a.big = b.big and a.id < b.id",
    "select id from t where n not in (select id from t where ok) and exists (select 1 from t u where u.big = t.big)",
    "select id, (select max(u.n) from t u where u.big = t.big) as most from t",
    "select id, n in (select id from t) as known from t",
    "select id from t where n not in (select n from t where id < 3) or id = 1",
    "select id from t union select big from t",
    "select id from (select *, row_number() over (partition by big order by n desc) rn from t) where rn = 1",
    """select window_start, window_end, count(*) c from table(session(table t, descriptor(ts), interval '30' second))
       group by window_start, window_end""",
    """select window_start, sum(n) n from table(hop(table t, descriptor(ts), interval '1' minute, interval '2' minute))
       group by window_start, window_end""",
]

WINDOWS = "table(tumble(table t, descriptor(ts), interval '1' minute))"

STREAM_QUERIES = [
    "select id, ts, who from t",
    "select big from t union select id from t",
    """select window_start, count(*) c from table(tumble(table (select * from (
          select *, row_number() over (partition by big order by proctime()) rn from t
        ) where rn = 1), descriptor(ts), interval '1' day)) group by window_start, window_end""",
    """select a.id, b.id, a.ts, b.ts from t a left join t b
       on a.big = b.big and b.ts between a.ts + interval '1' second and a.ts + interval '1' minute""",
    """select big, window_start, window_end, count(*) c
       from table(session(table t partition by big, descriptor(ts), interval '40' second))
       group by big, window_start, window_end""",
    f"""select id, window_end from (
          select *, row_number() over (partition by window_start, window_end order by n desc) rn from {WINDOWS}
        ) where rn <= 1""",
    f"""with m as (select window_time as at, sum(n) n from {WINDOWS} group by window_start, window_end, window_time)
        select window_start, max(n) n from table(tumble(table m, descriptor(at), interval '1' day))
        group by window_start, window_end""",
    f"""select a.id, b.id from (select * from {WINDOWS}) a join (select * from {WINDOWS}) b
        on a.window_start = b.window_start and a.window_end = b.window_end and a.big = b.big""",
    """select tumble_end(ts, interval '1' minute) e, sum(n * 2) n from t where id > 0
       group by tumble(ts, interval '1' minute)""",
]

TRANSFORMS = r"""
    Split { plugin_input = t, plugin_output = a, split_field = s, separator = "[,.]", output_fields = [x, y, z] }
    Replace { plugin_input = a, plugin_output = b, replace_field = [d, s], pattern = ".", replacement = "$1" }
    RegexExtract {
      plugin_input = b, plugin_output = c
      source_field = s, regex_pattern = "(\\w),(x)?", output_fields = [p, q], default_values = [no, none]
    }
    FieldRename { plugin_input = c, plugin_output = e, prefix = "a`" }
"""


@pytest.fixture
def compare(engine, on_flink, tmp_path):
    """Runs a job on ROWS, here and on Flink, and compares the results."""

    def run(job, ordered=False, rows=ROWS):
        write_json_lines(tmp_path / "in.json", rows)
        engine.run(job, "-i", "out=ours")
        engine.run(job, "-i", "out=flinks", *on_flink, timeout=TIMEOUT)
        ours, flinks = (read_json_lines(tmp_path / folder, parse_float=Decimal) for folder in ("ours", "flinks"))
        if not ordered:
            ours, flinks = (
                sorted(rows, key=lambda row: [str(value) for value in row.values()][:2]) for rows in (ours, flinks)
            )
        assert ours
        assert len(flinks) == len(ours)
        assert [list(row) for row in flinks] == [list(row) for row in ours]
        pairs = zip(ours, flinks, strict=True)
        differences = [(key, own[key], other[key]) for own, other in pairs for key in own if own[key] != other[key]]
        assert not differences, "\n".join(map(repr, differences))

    return run


def select_each(expressions):
    items = [item.strip() for item in expressions.split(";")]
    return "select id, " + ", ".join(f"{item} as `{item}`" for item in items) + " from t"


@pytest.mark.parametrize("subject", EXPRESSIONS)
def test_expressions(compare, subject):
    compare(file_job(FIELDS, sql(select_each(EXPRESSIONS[subject]))))


def test_a_float_is_cast_by_its_spelling_and_computed_by_its_value(compare):
    items = """cast(f as double); cast(f as decimal(12, 10)); coalesce(f, d); greatest(f, d); f = d; f = 1.1; f * 2;
        f in (1.1, 2.5); sqrt(f); f + d"""
    compare(file_job("id = int, f = float, d = double", sql(select_each(items))), rows=[{"id": 1, "f": 1.1, "d": 1.1}])


def test_a_float_is_cast_by_its_value_in_flinks_dialect(compare, tmp_path):
    query = sql("select cast(f as double) d, cast(f as decimal(12, 10)) m from t", "engine = FLINK")
    compare(file_job("f = float", query), rows=[{"f": 1.1}])
    assert read_json_lines(tmp_path / "ours") == [{"d": 1.100000023841858, "m": 1.1000000238}]


@pytest.mark.parametrize("dialect", ["ZETA", "FLINK"])
def test_try_cast_takes_only_what_ours_does(compare, dialect):
    texts = """1e2; 3.9; 3.0; -0; 1f; 0x1p3; 1e999; .5; -Infinity; NaN; \t1\t; TRUE; 99999; 2024; 2024-01; 0000-01-01;
        2024-02-30; 2024-02-30 10:00:00; 2024-01-02 24:00:00; 2024-01-02 junk; 2024/1/2; 20240102; 20240102030405;
        2024-01-02T03:04:05.678+02:00; 2024-01-02 3:04; 2024年01月02日; 3:04; 24:00:00; 03时04分05秒"""
    rows = [{"id": number, "s": text.strip(" \n")} for number, text in enumerate(texts.split(";"))]
    types = ["smallint", "double", "decimal(5, 2)", "boolean", "date", "time", "timestamp"]
    query = select_each("; ".join(f"try_cast(s as {name})" for name in types))
    compare(file_job("id = int, s = string", sql(query, f"engine = {dialect}")), rows=rows)


def test_a_quotient_is_rounded_once(compare, tmp_path):
    pairs = [("49999996", "10000000000"), ("-49999996", "10000000000"), ("1", "200"), ("-2", "3"), ("7.77", "0.07")]
    rows = [{"id": number, "a": a, "b": b} for number, (a, b) in enumerate(pairs)]
    fields = 'id = int, a = "decimal(38, 2)", b = "decimal(38, 2)"'
    compare(file_job(fields, sql("select id, a / b as q from t")), rows=rows)
    quotients = [str(row["q"]) for row in read_json_lines(tmp_path / "flinks", parse_float=Decimal)]
    assert quotients == ["0.00", "0.00", "0.01", "-0.67", "111.00"]


def test_a_unit_of_time_counts_only_once_it_is_whole(compare, tmp_path):
    query = "select datediff(a, b, 'WEEK') weeks, datediff(b, a, 'HOUR') hours, datediff(a, b, 'SECOND') seconds from t"
    rows = [{"a": "2024-01-01 00:00:00", "b": "2024-01-07 23:59:59.999999999"}]
    rows.append({"a": "2024-03-31 00:00:00.000000001", "b": "9999-12-31"})
    compare(file_job("a = timestamp, b = timestamp", sql(query)), rows=rows)
    assert read_json_lines(tmp_path / "flinks")[0] == {"weeks": 0, "hours": -167, "seconds": 604799}


def test_names_and_text_with_quotes_and_escapes(compare):
    query = "select id, s || 'it''s\n\\长😀\"' as \"a`b';\\\", s || '\\u0022 */' as \"\\u000a*/\" from t"
    compare(file_job(FIELDS, sql(query)))


@pytest.mark.parametrize("pattern", ['pattern = ""', 'pattern = "b*", is_regex = true'])
def test_an_empty_match_spares_an_emoji(compare, pattern):
    compare(file_job(FIELDS, f'Replace {{ replace_field = s, replacement = "-", {pattern} }}'))


@pytest.mark.parametrize("path", ["$.a", "$['a']", "$.list[1]"])
def test_json_path_tells_null_from_missing_and_respells_fractions(compare, path):
    values = ["null", "1.50", "1e2", '"1.50"', '"null"', "12", "0.12345678901234567891"]
    documents = [None, '{"list": [0]}', *(f'{{"a": {value}, "list": [0, {value}]}}' for value in values)]
    column = f'src_field = s, path = "{path}", dest_field = a, column_error_handle_way = SKIP_ROW'
    rows = [{"id": number, "s": document} for number, document in enumerate(documents)]
    compare(file_job("id = int, s = string", f"JsonPath {{ columns = [{{ {column} }}] }}"), rows=rows)


def test_json_path_reads_rows_and_maps(compare):
    columns = """{ src_field = who, path = "$[0]", dest_field = name }
        { src_field = who, path = "$[1]", dest_field = born, dest_type = date }
        { src_field = attrs, path = "$['k']", dest_field = k, column_error_handle_way = SKIP }"""
    compare(file_job(FIELDS, f"JsonPath {{ columns = [{columns}] }}"))


def test_a_join_takes_both_zeros_for_equal_and_nan_for_nothing(compare):
    rows = [{"id": number, "d": value} for number, value in enumerate([0.0, -0.0, "NaN", "NaN", 1.5])]
    compare(file_job("id = int, d = double", sql("select a.id, b.id from t a join t b on a.d = b.d")), rows=rows)


def test_both_zeros_share_a_partition_and_keep_their_signs(compare, tmp_path):
    query = sql("select id, d, row_number() over (partition by d order by id) n from t")
    compare(file_job("id = int, d = double", query), rows=[{"id": 1, "d": 0.0}, {"id": 2, "d": -0.0}])
    assert sorted((str(row["d"]), row["n"]) for row in read_json_lines(tmp_path / "flinks")) == [
        ("-0.0", 2),
        ("0.0", 1),
    ]


def test_flinks_dialect(compare):
    compare(file_job(FIELDS, sql(select_each(FLINKS), "engine = FLINK")))


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_queries(compare, query):
    compare(file_job(FIELDS, sql(query), "parallelism = 2"))


@pytest.mark.parametrize("cut", ["", "limit 3 offset 1"])
def test_a_file_keeps_the_order(compare, cut):
    compare(
        file_job(FIELDS, sql(f"select id from t order by n desc nulls first {cut}"), "parallelism = 2"), ordered=True
    )


def test_transforms(compare):
    compare(file_job(FIELDS, TRANSFORMS).replace("sink { LocalFile {", "sink { LocalFile { plugin_input = e,"))


@pytest.mark.parametrize("query", STREAM_QUERIES, ids=range(len(STREAM_QUERIES)))
def test_streams(compare, query):
    env = 'job.mode = STREAMING, flink.execution.checkpointing.savepoint-dir = "file:///unused"'
    job = file_job(FIELDS, sql(query), env, 'discovery_mode = once, watermark { field = ts, delay = "1 minute" }')
    compare(job, rows=[ROWS[0], ROWS[2], ROWS[3]])


def texts_in(folder):
    return [file.read_text() for file in folder.glob("[!._]*")]


def test_csv_is_written_and_read_alike(engine, on_flink, tmp_path):
    (tmp_path / "in.csv").write_text('1,"a, ""b""",2.50,2.50\n2,,,80\n3, x ,,0\n')
    job = """
    source { LocalFile {
      path = in.csv, file_format_type = csv, schema { fields { id = int, s = string, d = double, e = "decimal(6, 2)" } }
    } }
    sink { LocalFile { path = ${out}, file_format_type = csv } }
    """
    engine.run(job, "-i", "out=ours")
    engine.run(job, "-i", "out=flinks", *on_flink, timeout=TIMEOUT)
    assert texts_in(tmp_path / "flinks") == texts_in(tmp_path / "ours") == ['1,"a, ""b""",2.5,2.5\n2,,,80\n3, x ,,0\n']


def test_csv_quotes_the_same_values(engine, on_flink, tmp_path):
    write_json_lines(tmp_path / "in.json", [{"s": "\ufeffa", "n": -1}, {"s": "\t", "n": 1}])
    job = file_job("s = string, n = int", "").replace("= json }", '= csv, field_delimiter = "-" }')
    engine.run(job, "-i", "out=ours")
    engine.run(job, "-i", "out=flinks", *on_flink, timeout=TIMEOUT)
    assert texts_in(tmp_path / "flinks") == texts_in(tmp_path / "ours") == ['"\ufeffa"-"-1"\n"\t"-1\n']


def from_lines(form, fields):
    return f"""
    source {{ LocalFile {{ path = in.txt, file_format_type = {form}, schema {{ fields {{ {fields} }} }} }} }}
    sink {{ LocalFile {{ path = "${{out:out}}", file_format_type = json }} }}
    """


@pytest.mark.parametrize(
    ("form", "fields", "text", "want"),
    [
        ("raw", "s = string", "\ufeffa\r\n\t\n b\n", ["a", " b"]),
        ("text", "s = string, n = int", "\ufeffa\x011\r\n\t\n\t\x012\n", ["a", None]),
        ("csv", "s = string, n = int", "\ufeffa,1\r\n\t,2\n", ["a", None]),
    ],
)
def test_a_byte_order_mark_and_tabs_are_no_data(engine, on_flink, tmp_path, form, fields, text, want):
    (tmp_path / "in.txt").write_bytes(text.encode())
    engine.run(from_lines(form, fields), "-i", "out=ours")
    engine.run(from_lines(form, fields), "-i", "out=flinks", *on_flink, timeout=TIMEOUT)
    assert [row["s"] for row in read_json_lines(tmp_path / "ours")] == want
    assert read_json_lines(tmp_path / "flinks") == read_json_lines(tmp_path / "ours")


@pytest.mark.parametrize(
    ("job", "text", "cause"),
    [
        (from_lines("raw", "s = string"), "a\rb\n", "carriage return"),
        (from_lines("csv", "s = string").replace("= json", "= text"), '"a\nb"\n', "holds a delimiter"),
        (
            file_job("s = string", 'JsonPath { columns = [{ src_field = s, path = "$.a", dest_field = a }] }'),
            '{"s": "{a: word}"}',
            "not strict JSON",
        ),
    ],
    ids=["carriage return", "delimiter", "bare words"],
)
def test_what_would_give_other_rows_fails_the_job(engine, on_flink, tmp_path, job, text, cause):
    for name in ("in.txt", "in.json"):
        (tmp_path / name).write_bytes(text.encode())
    assert re.search(f"failed on Flink: .*{cause}", engine.run(job, *on_flink, status=1, timeout=TIMEOUT).stderr)


def test_a_java_class_stands_for_a_udf(engine, on_flink, tmp_path):
    write_json_lines(tmp_path / "in.json", [{"r": {"m": m}} for m in ({"Key": "v"}, {"key": None}, {"x": "y"}, None)])
    job = file_job('r { m = "map<string, string>" }', sql("select qdmx(r, 'KEY') || '!' as x, qdmx(r, 'x') y from t"))
    jar = build_jar(ROOT / "tests/e2e/data/Qdmx.java", tmp_path)
    engine.run(job, "-i", "out=ours")
    engine.run(job, "-i", "out=flinks", *on_flink, "--java-udf", "qdmx=Qdmx", "--jar", jar, timeout=TIMEOUT)
    want = [{"x": "v!", "y": None}, {"x": "!", "y": None}, {"x": "!", "y": "y"}, {"x": "!", "y": None}]
    assert read_json_lines(tmp_path / "flinks") == read_json_lines(tmp_path / "ours") == want
    lost = engine.run(job, *on_flink, "--java-udf", "qdmx=Other", "--jar", jar, status=1, timeout=TIMEOUT)
    assert "Other" in lost.stderr


def test_a_failure_has_its_cause(engine, on_flink, tmp_path):
    write_json_lines(tmp_path / "in.json", [{"s": "seven"}])
    job = file_job("s = string", sql("select cast(s as int) as n from t"))
    assert re.search("failed on Flink: .*seven", engine.run(job, *on_flink, status=1, timeout=TIMEOUT).stderr)
