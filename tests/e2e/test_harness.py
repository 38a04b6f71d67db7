"""The harness must notice what goes wrong, and the servers must be what the other tests take them for."""

import contextlib
import sys

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from support import Database, Engine, read_json_lines, server_setting, unique_name, wait_until, write_json_lines


@pytest.fixture
def python(tmp_path, cleanup):
    """An Engine whose binary is Python, which can misbehave on request."""
    return cleanup(Engine(sys.executable, tmp_path, tmp_path))


@pytest.mark.parametrize(
    ("script", "status", "complaint"),
    [
        ("raise SystemExit(2)", 0, "expected exit status 0"),
        ("import os; os.abort()", None, "crashed"),
        ("raise SystemExit('==7==ERROR: AddressSanitizer: heap-use-after-free')", 1, "sanitizer"),
        ("raise SystemExit('a.cpp:1:2: runtime error: signed integer overflow')", 1, "sanitizer"),
        ("raise SystemExit('WARNING: ThreadSanitizer: data race')", 1, "sanitizer"),
    ],
)
def test_a_bad_end_fails_the_test(python, script, status, complaint):
    with pytest.raises(AssertionError, match=complaint):
        python.run(None, "-c", script, status=status)


def test_waiting_ends_with_the_engine(python):
    python.start(None, "-c", "raise SystemExit('last words')")
    with pytest.raises(AssertionError, match=r"(?s)ended while waiting for rows.*stderr\nlast words"):
        python.wait_until(lambda: False, "rows")


def test_peak_memory_outlasts_its_release_and_the_process(python):
    script = "import signal, sys; b'x' * (100 << 20); print('freed', file=sys.stderr); signal.pause()"
    process = python.start(None, "-c", script)
    process.wait_for_log("freed")
    assert process.kill().status == -9
    assert 100 << 20 < process.peak_rss < 150 << 20


def test_hidden_files_are_not_output(tmp_path):
    for number, name in enumerate(["a", "b/c", ".d", "_e", "_f/g", "b/.h/i"]):
        write_json_lines(tmp_path / name, [number])
    assert read_json_lines(tmp_path) == [0, 1]


def test_database_keeps_text(database):
    column = database.quote('a "b` c')
    table = database.create_table(f"id INT, {column} VARCHAR(20)")
    database.execute(f"INSERT INTO {table} VALUES (?, ?)", 1, "50% 🙂'")
    assert database.rows(table) == [(1, "50% 🙂'")]
    assert (database.count(table), database.count(database.table_name())) == (1, 0)


def test_proxy_loses_the_reply_to_a_statement_that_ran(postgres, proxy, cleanup):
    table = postgres.create_table("id INT")
    link = proxy(postgres.port)
    behind = cleanup(Database("postgres", link.reroute(postgres.url), postgres.user, postgres.password))
    connection = behind.connect().pgconn
    link.stall(replies_only=True)
    connection.send_query(f"INSERT INTO {table} VALUES (1)".encode())
    wait_until(link.holding.is_set, "the reply")
    link.cut(refuse=True)
    assert postgres.count(table) == 1
    with pytest.raises(Exception, match=r"closed|eof"):
        behind.query("SELECT 1")
    with pytest.raises(Exception, match=r"closed|reset"):
        behind.connect()
    link.resume()
    assert behind.connect().execute("SELECT 1").fetchall() == [(1,)]


def test_broker_keeps_offsets_and_transactions(kafka):
    topic, group = kafka.create_topic(2), unique_name("group")
    kafka.produce(topic, [{"id": 1}, "text", b"bytes", None, 5])
    kafka.add_partitions(topic, 3)
    producer = kafka.transactional_producer()
    producer.begin_transaction()
    kafka.produce(topic, ["aborted"], partition=2, producer=producer)
    producer.abort_transaction()
    wait_until(lambda: kafka.end_offsets(topic) == {0: 3, 1: 2, 2: 2}, "the records and the transaction's marker")
    kafka.delete_records(topic, 0, before=2)
    assert kafka.start_offsets(topic) == {0: 2, 1: 0, 2: 0}
    assert kafka.committed_offsets(group, topic) == {}
    kafka.commit_offsets(group, topic, {1: 2})
    assert kafka.committed_offsets(group, topic) == {1: 2}


@pytest.mark.parametrize(
    ("listener", "protocol"), [("SSL", "SSL"), ("SASL", "SASL_PLAINTEXT"), ("SASL_SSL", "SASL_SSL")]
)
def test_secure_listeners_admit_only_known_clients(listener, protocol, tls_dir):
    base = {
        "bootstrap.servers": server_setting(f"KAFKA_{listener}_BOOTSTRAP"),
        "security.protocol": protocol,
        "ssl.ca.location": str(tls_dir / "ca.pem"),
    }
    if protocol == "SSL":
        stranger = base
        known = base | {
            "ssl.keystore.location": str(tls_dir / "client.p12"),
            "ssl.keystore.password": server_setting("TLS_PASSWORD"),
        }
    else:
        login = {"sasl.mechanism": "PLAIN", "sasl.username": server_setting("KAFKA_SASL_USER")}
        stranger = base | login | {"sasl.password": "wrong"}
        known = base | login | {"sasl.password": server_setting("KAFKA_SASL_PASSWORD")}
    assert AdminClient(known).list_topics(timeout=60).brokers

    errors = []
    client = AdminClient(stranger | {"error_cb": errors.append})

    def refused():
        with contextlib.suppress(KafkaException):
            assert not client.list_topics(timeout=0.1).brokers
        client.poll(0)
        return any("certificate" in error.str() or "Authentication failed" in error.str() for error in errors)

    wait_until(refused, "the broker's refusal")
