"""The tools of the fault tests do what those tests rely on."""

import psycopg
import pymysql
import pytest

from support import Database, read_json_lines, unique_name, wait_until, write_json_lines
from support.faults import fail_sync, fill_disk, kill_at
from support.files import visible_files

JOB = """
    env { checkpoint.interval = 3600000 }
    source { LocalFile { path = "in.json", file_format_type = json, schema { fields { n = int } } } }
    sink { LocalFile { path = "out", file_format_type = json } }
"""
ROWS = [{"n": number} for number in range(100)]


@pytest.fixture
def out(tmp_path):
    write_json_lines(tmp_path / "in.json", ROWS)
    return tmp_path / "out"


def test_the_product_ignores_the_fault_variables(engine, faulty, out):
    faults = [fill_disk(0), *map(kill_at, faulty.crash_points)]
    engine.run(JOB, env={"ETL_FAULTS": "\n".join(map(str, faults)), "ETL_FAULTS_FOLDER": out.with_name("faults")})
    assert read_json_lines(out) == ROWS
    assert not out.with_name("faults").exists()
    assert b"ETL_FAULTS" not in engine.binary.read_bytes()


def test_a_misspelt_crash_point_is_refused(faulty, out):
    assert "'epoch-decide' is not one of" in faulty.run(JOB, faults=[kill_at("epoch-decide")], status=2).stderr


def test_a_power_cut_undoes_an_unsynced_rename_even_after_another_run(faulty, out):
    faulty.crash(JOB, "file-renamed")
    assert read_json_lines(out) == ROWS
    faulty.run(JOB, "--check")
    assert faulty.power_cut() == 1
    assert visible_files(out) == []
    (staged,) = out.iterdir()
    assert len(staged.read_text().splitlines()) == len(ROWS)
    faulty.run(JOB)
    faulty.power_cut()
    assert read_json_lines(out) == ROWS


@pytest.mark.parametrize(("fault", "size"), [(fill_disk(7, "/out"), 7), (fail_sync(1, ".staged"), 890)])
def test_a_power_cut_drops_unsynced_bytes_and_names(faulty, out, fault, size):
    assert fault.was_hit(faulty.run(JOB, faults=[fault], status=1))
    (staged,) = out.iterdir()
    content = out.with_name("content")
    content.hardlink_to(staged)
    assert content.stat().st_size == size
    faulty.power_cut()
    assert (content.stat().st_size, staged.exists()) == (0, False)


@pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)
@pytest.mark.parametrize(("fault", "stored"), [("drop", 0), ("lose_reply", 1), ("half_close", 0), ("deliver_late", 1)])
def test_a_trap_decides_what_becomes_of_a_commit(database, proxy, cleanup, fault, stored):
    table = database.create_table("id INT")
    link = proxy(database.port)
    behind = cleanup(Database(database.kind, link.reroute(database.url), database.user, database.password))
    cursor = behind.connect(tls=False).cursor()
    trap = link.on_commit(fault)
    cursor.execute("BEGIN")
    cursor.execute(f"INSERT INTO {table} VALUES (1)")
    with pytest.raises((pymysql.OperationalError, psycopg.OperationalError)):
        cursor.execute("COMMIT")
    if fault == "deliver_late":
        assert database.count(table) == 0
        trap.release()
    wait_until(trap.settled.is_set, "the commit to settle")
    assert database.count(table) == stored
    link.cut()


def test_a_broker_is_reached_only_through_the_proxy(kafka, proxy):
    topic = kafka.create_topic(1)
    link = proxy(int(kafka.bootstrap.rpartition(":")[2]), kafka=True)
    settings = {"bootstrap.servers": link.address, "transactional.id": unique_name("id"), "retry.backoff.ms": 20}
    producer = kafka.producer(settings)
    producer.init_transactions(60)
    assert [broker.port for broker in producer.list_topics(topic, 60).brokers.values()] == [link.port]
    trap = link.on_commit("lose_reply")
    for end in (producer.abort_transaction, producer.commit_transaction):
        assert not trap.hit.is_set()
        producer.begin_transaction()
        kafka.produce(topic, ["row"], producer=producer)
        end(60)
    assert trap.settled.is_set() and link.commits == 2  # The client asked again.
