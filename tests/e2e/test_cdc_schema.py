"""What becomes of a captured table's ALTER TABLE."""

import pytest

from support.capture import BY_KIND, capture_job, cdc_source, changes
from support.jdbc import MYSQL_LIKE, jdbc_sink, only
from support.jdbc_source import filled
from support.operating import rewind

pytestmark = only(*MYSQL_LIKE)
COLUMNS = "id INT PRIMARY KEY, name VARCHAR(5) NOT NULL, n SMALLINT, gone INT"
FOLLOWS = {"schema_changes__enabled": True}
HISTORY = [
    "ALTER TABLE {} ADD COLUMN city VARCHAR(9) NOT NULL DEFAULT 'it''s' AFTER id, ADD score INT",
    "INSERT INTO {} VALUES (2, 'Oslo', 'b', 2, 2, 20)",
    "ALTER TABLE {} DROP COLUMN gone",
    "UPDATE {} SET n = n + 1",
    "ALTER TABLE {} CHANGE name title VARCHAR(30) NULL, MODIFY n BIGINT",
    "INSERT INTO {} VALUES (3, 'Lima', 'longer than five', 5000000000, 30), (4, 'Rome', NULL, 4, 40)",
]
FINAL = [(1, "it's", "a", 2, None), (2, "Oslo", "b", 3, 20), (3, "Lima", "longer than five", 5000000000, 30)]
FINAL.append((4, "Rome", None, 4, 40))


def one_row(database):
    return filled(database, COLUMNS, "1, 'a', 1, 1", 1)


def copy_job(database, table, target, copy, *, transform="", exactly_once=True, **options):
    source = cdc_source(database, table, **({"stop__mode": "latest"} | options))
    return capture_job(source, jdbc_sink(target, copy, is_exactly_once=exactly_once), transform=transform)


def happen(database, table, statements):
    for statement in statements:
        database.execute(statement.format(table))


@pytest.mark.parametrize("kind", ["postgres", "mysql", "sqlite"])
def test_changes_that_happened_while_the_job_was_down_reach_the_sink_in_order(engine, database, open_database, kind):
    target = open_database(kind)
    table, copy = one_row(database), target.table_name()
    if kind == "sqlite":  # Which cannot lift a NOT NULL.
        database.execute(f"ALTER TABLE {table} MODIFY name VARCHAR(5)")
    job = copy_job(database, table, target, copy, **FOLLOWS)
    engine.run(job)
    happen(database, table, HISTORY)
    engine.run(job)
    assert target.rows(copy, "id, city, title, n, score") == FINAL
    assert len(target.rows(copy)[0]) == 5


@pytest.mark.threaded
def test_a_running_job_follows_through_a_transform(engine, database, postgres):
    table, copy = one_row(database), postgres.table_name()
    transform = "FieldRename { prefix = c_ }"
    run = engine.start(
        copy_job(
            database, table, postgres, copy, transform=transform, exactly_once=False, stop__mode="never", **FOLLOWS
        )
    )
    run.wait_until(lambda: postgres.count(copy) == 1, "the snapshot")
    happen(database, table, HISTORY)
    run.wait_until(lambda: postgres.count(copy) == 4, "the last rows")
    run.terminate()
    assert postgres.rows(copy, "c_id, c_city, c_title, c_n, c_score") == FINAL


@pytest.mark.parametrize("point", ["epoch-decided", "sinks-recovered"])
def test_a_crash_around_each_change_alters_the_target_once(faulty, database, postgres, point):
    table, copy = one_row(database), postgres.table_name()
    job = copy_job(database, table, postgres, copy, **FOLLOWS).replace("interval = 50", "interval = 3600000")
    faulty.run(job)
    happen(database, table, HISTORY)
    for _ in range(3):
        faulty.crash(job, point, nth=2)
    faulty.run(job)
    assert postgres.rows(copy, "id, city, title, n, score") == FINAL


def test_otherwise_a_change_stops_the_job_which_goes_on_after_the_mend(engine, database, postgres):
    table, copy = one_row(database), postgres.table_name()
    job = copy_job(database, table, postgres, copy)
    engine.run(job)
    happen(database, table, ["UPDATE {} SET n = 2", "ALTER TABLE {} ADD age INT", "UPDATE {} SET age = 30"])
    error = engine.run(job, status=1).stderr
    assert "adds `age` int" in error and "schema-changes.enabled" in error
    assert postgres.rows(copy) == [(1, "a", 2, 1)]
    assert 'has no column "age"' in engine.run(job, status=1).stderr
    postgres.execute(f"ALTER TABLE {copy} ADD age int")
    engine.run(job)
    assert postgres.rows(copy) == [(1, "a", 2, 1, 30)]


def test_a_change_that_reaches_no_sink_does_not_stop_the_job(engine, database, postgres):
    table, copy = one_row(database), postgres.table_name()
    job = copy_job(database, table, postgres, copy, transform='Sql { query = "select id, n from dual" }')
    engine.run(job)
    alters = ["ALTER TABLE {} ADD age INT FIRST, DROP gone", "CREATE INDEX i ON {} (n)", "ALTER TABLE {} COMMENT 'x'"]
    happen(database, table, [*alters, "UPDATE {} SET n = 2"])
    engine.run(job)
    assert postgres.rows(copy) == [(1, 2)]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["ALTER TABLE {} MODIFY n TINYINT"], "may change values of `n`"),
        (["ALTER TABLE {} MODIFY gone BIGINT, CHANGE n m SMALLINT, ADD n SMALLINT"], "passes to another column"),
        (["ALTER TABLE {} DROP PRIMARY KEY, ADD PRIMARY KEY (id, name)"], "changes the primary key"),
        (
            ["CREATE TABLE {0}_new LIKE {0}", "RENAME TABLE {0} TO {0}_old, {0}_new TO {0}"],
            "another table in its place",
        ),
    ],
)
def test_a_change_that_no_sink_can_follow_stops_the_job_once(engine, database, statements, message):
    table = one_row(database)
    database.drop_later(f"{table}_old")
    job = capture_job(cdc_source(database, table, stop__mode="latest", **FOLLOWS))
    engine.run(job)
    happen(database, table, [*statements, "INSERT INTO {} (id, name) VALUES (2, 'b')"])
    assert message in engine.run(job, status=1).stderr
    assert len(changes(engine, table)) == 1
    engine.run(job)
    assert changes(engine, table)[1][:3] == ("+I", 2, "b")


def test_a_statement_in_another_charset_is_understood(engine, database, postgres):
    table, copy = one_row(database), postgres.table_name()
    job = copy_job(database, table, postgres, copy, **FOLLOWS)
    engine.run(job)
    with database.connect().cursor() as session:
        session.execute("SET NAMES gbk")
        session.execute(f"ALTER TABLE {table} ADD `城市` VARCHAR(9) DEFAULT '杭州'".encode("gbk"))
    engine.run(job)
    assert postgres.rows(copy, '"城市"') == [("杭州",)]


def test_a_column_that_is_added_within_the_snapshot_reaches_all_rows(engine, database, postgres):
    table, copy = filled(database, "id INT PRIMARY KEY, gone INT", "n, n", 200), postgres.table_name()
    job = copy_job(database, table, postgres, copy, snapshot__split__size=5, **FOLLOWS)
    run = engine.start(job.replace("env {", "env { read_limit.rows_per_second = 50,"))
    run.wait_until(lambda: postgres.count(copy) > 0, "the first chunk")
    database.execute(f"ALTER TABLE {table} ADD age INT NOT NULL DEFAULT 7, DROP gone")
    run.wait_for_log("going on after")
    assert "is read" not in run.terminate().stderr
    engine.run(job)
    assert postgres.rows(copy) == database.rows(table)


def test_a_sink_whose_records_name_no_fields_stops_the_job(engine, database):
    table = one_row(database)
    source, sink = (
        cdc_source(database, table, stop__mode="latest", **FOLLOWS),
        "LocalFile { path = csv, file_format_type = csv }",
    )
    job = capture_job(source, sink, transform=BY_KIND)
    engine.run(job)
    database.execute(f"ALTER TABLE {table} MODIFY gone INT AFTER id")
    assert "moves `gone`" in engine.run(job, status=1).stderr


def test_a_crash_does_not_take_the_job_past_a_change_that_stops_it(faulty, database):
    table = one_row(database)
    job = capture_job(cdc_source(database, table, stop__mode="latest")).replace("interval = 50", "interval = 3600000")
    faulty.run(job)
    database.execute(f"ALTER TABLE {table} MODIFY n TINYINT")
    faulty.crash(job, "commit-recorded")
    assert "may change values" in faulty.run(job, status=1).stderr


def test_a_rewind_past_an_unseen_rename_drops_no_column(engine, database, postgres):
    table, copy = one_row(database), postgres.table_name()
    job = copy_job(database, table, postgres, copy, **FOLLOWS)
    engine.run(job)
    database.execute(f"ALTER TABLE {table} RENAME COLUMN n TO m")
    rewind(engine, job, "--to-latest")
    assert "Make the targets fit" in engine.run(job, status=1).stderr
    assert postgres.rows(copy, "n") == [(1,)]
