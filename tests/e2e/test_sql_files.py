"""Job files of SQL statements, in SeaTunnel's form and in Flink's, over files."""

import json

import pytest

from support import ROOT, read_json_lines
from support.scripts import files, give, run_script, table, written

PEOPLE = [{"name": "Ada", "age": 17}, {"name": "Bo", "age": 18}, {"name": "Cy", "age": None}]
SOURCE = files("people", "name STRING, age INT")
SINK = files("out", "name STRING, age INT")
COPY = SOURCE + SINK + "INSERT INTO `out` SELECT * FROM people;"
SEATUNNELS = """/* config
env { parallelism = 2, job.name = named }
*/
CREATE TABLE people WITH ('connector' = 'LocalFile', 'type' = 'source', 'path' = 'people', 'file_format_type' = 'json',
  'schema' = '{ fields { name = string, age = int } }');
CREATE TABLE copy WITH ('connector' = 'LocalFile', 'type' = 'sink', 'path' = 'copy', 'file_format_type' = 'json');
CREATE TABLE shown WITH ('connector' = 'LocalFile', 'type' = 'sink', 'path' = 'out', 'file_format_type' = 'json');
CREATE TABLE labels AS SELECT concat(name, age) AS label FROM people WHERE name <> '${skipped}';
INSERT INTO copy SELECT people;
INSERT INTO shown SELECT * FROM labels;
"""


@pytest.fixture(autouse=True)
def people(engine):
    give(engine, "people", PEOPLE)


def test_seatunnels_form_has_its_plugins_and_its_functions(engine):
    run_script(engine, SEATUNNELS, "-i", "skipped=Ada")
    assert read_json_lines(engine.folder / "copy") == PEOPLE
    assert written(engine) == [("Bo18",), ("Cy",)]


def test_an_insert_goes_by_position_and_takes_the_sinks_names_and_types(engine):
    sink = files("out", "who STRING, again STRING, years DECIMAL(5, 1), note STRING, c AS 1")
    run_script(
        engine,
        f"""{SOURCE}{sink}
        CREATE TEMPORARY VIEW grown (n, a) AS SELECT name, age FROM people WHERE age >= 18; -- a comment; whole
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO `out` SELECT n, n, a, ';' FROM grown;
          INSERT INTO `out` (years, who) SELECT COUNT(*), 'all' FROM people;
        END;""",
    )
    assert written(engine) == [("Bo", "Bo", 18.0, ";"), ("all", None, 3.0, None)]
    assert list(read_json_lines(engine.folder / "out")[0]) == ["who", "again", "years", "note"]


@pytest.mark.parametrize("spell", [lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"), str.lower])
def test_a_file_as_people_save_it_is_the_same_job_whatever_its_name(engine, spell):
    engine.run(spell(COPY), file="job.txt")
    assert read_json_lines(engine.folder / "out") == PEOPLE


def test_functions_give_what_flink_gives(engine):
    lines = (ROOT / "tests/e2e/data/flink_expressions.txt").read_text().splitlines()[1:]
    cases = dict(line.split(" => ") for line in lines)
    sink = files("out", ", ".join(f"c{place} STRING" for place in range(len(cases))))
    query = "SELECT " + ",\n".join(cases) + " FROM people WHERE age = 17"
    run_script(engine, f"{SOURCE}{sink}INSERT INTO `out` {query}", env={"TZ": "UTC"})
    assert dict(zip(cases, written(engine)[0], strict=True)) == {key: json.loads(text) for key, text in cases.items()}


def test_functions_keep_flinks_meaning_in_groups_and_joins(engine):
    query = """SELECT CONCAT(a.name, CAST(b.age AS STRING)) AS label, CAST(SUM(a.age) / 2.0 * 2 AS INT)
        FROM people a JOIN people b ON a.name = b.name GROUP BY CONCAT(a.name, CAST(b.age AS STRING))"""
    run_script(engine, f"{SOURCE}{SINK}INSERT INTO `out` {query}")
    assert written(engine) == [("Ada17", 17), ("Bo18", 18), (None, None)]


def test_nested_types_computed_columns_and_unnest(engine):
    give(engine, "orders", [{"buyer": {"first name": "Ada"}, "tags": ["a", None], "at": "2024-01-02 03:04:05.5"}])
    row = "ROW<`first name` VARCHAR(9) NOT NULL>"
    columns = f"""buyer {row} COMMENT 'who', day_of AS DAYOFMONTH(`at`), -- computed before what it reads
        tags ARRAY<STRING>, `at` TIMESTAMP(3) WITH LOCAL TIME ZONE, PRIMARY KEY (`at`) NOT ENFORCED"""
    sink = files("out", f"buyer {row}, day_of INT, head STRING, tag STRING, `at` TIMESTAMP(3)")
    query = "SELECT buyer, day_of, tags[1], tag, `at` FROM orders CROSS JOIN UNNEST(tags) AS t (tag)"
    run_script(engine, f"{files('orders', columns)}{sink}INSERT INTO `out` {query}")
    assert written(engine) == [({"first name": "Ada"}, 2, "a", tag, "2024-01-02 03:04:05.5") for tag in ("a", None)]


def test_csv_partitions_and_skipped_lines(engine):
    (engine.folder / "in/year=2024").mkdir(parents=True)
    (engine.folder / "in/year=2024/a.csv").write_text("id;note\n1;\nx;bad\n;b\n")
    source = files("src", "id INT, note STRING, `year` INT", path="in", format="csv")
    source = source.replace(
        "WITH (", "PARTITIONED BY (`year`) WITH ('csv.field-delimiter' = ';', 'csv.ignore-parse-errors' = 'true',"
    )
    sink = files("out", "").replace("() ", "").replace(";", " LIKE src (EXCLUDING ALL);")
    run_script(engine, f"{source}{sink} INSERT INTO `out` SELECT * FROM src")
    assert written(engine) == [(1, "", 2024), (None, "b", 2024)]


@pytest.mark.parametrize(
    ("line", "cause", "kept"), [("2", "only 1 of the 2 fields", [(2, None)]), ("2,b,c", "more fields than the 2", [])]
)
def test_csv_with_a_wrong_count_of_fields_fails_unless_errors_are_ignored(engine, line, cause, kept):
    (engine.folder / "src").mkdir()
    (engine.folder / "src/a.csv").write_text(f"1,a\n{line}\n")

    def script(**options):
        source = files("src", "id INT, note STRING", format="csv", **options)
        return source + files("out", "id INT, note STRING") + "INSERT INTO `out` SELECT * FROM src"

    assert cause in run_script(engine, script(), status=1).stderr
    run_script(engine, script(csv__ignore_parse_errors="true"))
    assert written(engine) == [(1, "a"), *kept]


def test_json_may_leave_out_its_nulls(engine):
    give(engine, "src", [{"id": 1}])
    sink = files("out", "id INT, note STRING", json__encode__ignore_null_fields="true")
    run_script(engine, files("src", "id INT, note STRING") + sink + "INSERT INTO `out` SELECT * FROM src")
    assert written(engine) == [(1,)]


BY_MINUTE = "TABLE(TUMBLE(TABLE visits, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"
INLONGS_TRANSFORMS = {
    "deduplication": (
        "SELECT path FROM (SELECT path, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, id ORDER BY ts) AS rn"
        f" FROM {BY_MINUTE}) WHERE rn = 1",
        ["a/1", "c/3"],
    ),
    "aggregation": ("SELECT COUNT(*) FROM visits GROUP BY id, TUMBLE(ts, INTERVAL '1' MINUTE)", ["1", "2"]),
    "time format": ("SELECT DATE_FORMAT(ts, 'HH.mm') FROM visits", ["10.00", "10.00", "10.01"]),
    "segmentation": ("SELECT SPLIT_INDEX(path, '/', 1) FROM visits", ["1", "2", "3"]),
    "replacement": ("SELECT REGEXP_REPLACE_FIRST(path, '(.)/', '$1-') FROM visits", ["a-1", "b-2", "c-3"]),
    "filtering": ("SELECT path FROM visits WHERE NOT (path < 'c')", ["c/3"]),
    "extraction": (
        "SELECT SUBSTRING(path, 1, 1) || REGEXP_EXTRACT(path, '/(.)', 1) FROM visits",
        ["a1", "b2", "c3"],
    ),
    "join": (
        "SELECT a.path || b.path FROM visits a JOIN visits b ON a.id = b.id AND a.path = 'b/2' AND b.path > a.path",
        ["b/2c/3"],
    ),
    "substitution": ("SELECT CASE WHEN path = 'a/1' THEN 'home' ELSE path END FROM visits", ["b/2", "c/3", "home"]),
}


@pytest.mark.parametrize("mode", ["batch", "streaming"])
@pytest.mark.parametrize("transform", INLONGS_TRANSFORMS)
def test_each_of_inlongs_nine_transforms(engine, transform, mode):
    query, values = INLONGS_TRANSFORMS[transform]
    visits = {"a/1": "10:00:05", "b/2": "10:00:40", "c/3": "10:01:00"}
    give(engine, "visits", [{"id": 1, "path": path, "ts": f"2024-03-01 {time}"} for path, time in visits.items()])
    script = f"SET 'execution.runtime-mode' = '{mode}';" + files("out", "result STRING")
    script += files("visits", "id INT, path STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts")
    run_script(engine, f"{script} INSERT INTO `out` {query}")
    assert written(engine) == [(value,) for value in values]


def test_an_overwrite_replaces_the_files(engine):
    for _ in range(2):
        run_script(engine, COPY.replace("INSERT INTO", "INSERT OVERWRITE"))
    assert len(written(engine)) == len(PEOPLE)


def test_datagen_gives_sequences_and_values_within_their_bounds(engine):
    options = {"fields__id__kind": "sequence", "fields__id__start": 5, "fields__id__end": 204}
    options |= {"fields__die__min": 1, "fields__die__max": 3, "fields__word__length": 40}
    columns = "id BIGINT, die INT, word STRING, ts TIMESTAMP(3), yes BOOLEAN, small TINYINT, price DECIMAL(4, 2)"
    script = table("made", columns, "datagen", **options) + files("out", columns) + table("shown", "id INT", "print")
    result = run_script(
        engine, script + "INSERT INTO `out` SELECT * FROM made; INSERT INTO shown SELECT MAX(id) FROM made"
    )
    ids, dice, words, *_ = zip(*written(engine), strict=True)
    assert (sorted(ids), set(dice), set(map(len, words))) == (list(range(5, 205)), {1, 2, 3}, {40})
    assert "204" in result.stdout


MISTAKES = {
    "column": (COPY.replace("SELECT *", "SELECT name,\n  agge"), "job.sql:12:3: ", 'did you mean "age"'),
    "table": (COPY.replace("FROM people", "FROM peple"), "job.sql:11:33: ", 'did you mean "people"'),
    "count": (COPY.replace("*", "name"), "job.sql:11:26: ", "gives 1 column, but must give 2: name, age"),
    "type": (COPY.replace("age INT", "age NUMBER", 1), "job.sql:1:39: ", "there is no type NUMBER"),
    "option": (COPY.replace("'format'", "'fromat'", 1), "job.sql:4:3: ", "did you mean it by 'fromat'"),
    "extra": (
        COPY.replace("'path'", "'json.colour' = 'x', 'path'", 1),
        "job.sql:3:3: ",
        "not supported for the format json",
    ),
    "connector": (COPY.replace("filesystem", "hudi", 1), "job.sql:2:3: ", 'the connector "hudi" is not supported'),
    "metadata": (COPY.replace("age INT", "age INT METADATA", 1), "job.sql:1:35: ", 'has no metadata "age"'),
    "written metadata": (
        SOURCE + files("out", "n INT METADATA") + "INSERT INTO `out` SELECT age FROM people",
        "job.sql:6:",
        'has no metadata "n"',
    ),
    "twice": (SOURCE + COPY, "job.sql:6:14: ", "declared twice"),
    "circle": (
        SINK + "CREATE VIEW v AS SELECT * FROM v; INSERT INTO `out` SELECT * FROM v",
        "job.sql:6:32: ",
        "circle",
    ),
    "hint": (COPY.replace("people;", "people /*+ OPTIONS('a' = 'b') */;"), "job.sql:11:40: ", "OPTIONS hint"),
    "nothing": (SOURCE, "job.sql:1:1: ", "it needs an INSERT INTO"),
    "zone": ("SET 'table.local-time-zone' = 'Asia/Shanghai';" + COPY, "job.sql:1:5: ", "the variable TZ"),
    "instant": (COPY.replace("age INT", "age TIMESTAMP_LTZ(3)", 1), "job.sql:1:35: ", "TZ=UTC"),
    "variable": (COPY.replace("people;", "people WHERE age > ${least};"), "job.sql:11:52: ", "-i least=VALUE"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_named_at_its_place(engine, case):
    script, place, message = MISTAKES[case]
    error = run_script(engine, script, "--check", status=2, env={"TZ": "Europe/Berlin"}).stderr
    assert place in error and message in error


@pytest.mark.parametrize(
    "option",
    [
        "'password' = 'hunter2' 'x' = 'y'",
        "'password' = hunter2",
        "'password = 'hunter2', 'x' = 'y",
        "'passwrod' = 'hunter2'",
        "'url' = 'jdbc:mysql://me:hunter2@host', 'colour' = 'x'",
        "'colour' = 'x' -- hunter2\n",
    ],
)
def test_a_message_shows_no_secret(engine, option):
    script = COPY.replace("'path' = 'out'", f"'path' = 'out', {option}")
    assert "hunter2" not in run_script(engine, script, "--check", status=2).stderr


def test_a_variable_is_an_options_value_whatever_it_holds(engine):
    run_script(engine, COPY.replace("'out'", "'${folder}'"), "-i", "folder=it's;here")
    assert len(written(engine, "it's;here")) == len(PEOPLE)
