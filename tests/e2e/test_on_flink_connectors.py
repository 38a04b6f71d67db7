"""Jobs on a real Flink read and write Kafka and the databases as they do here."""

import json
import re

import pytest

from support import ROOT, write_json_lines
from support.flink import TIMEOUT, sql
from support.kafka_sink import read_records

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)
def test_from_table_to_table(engine, on_flink, database):
    columns = "id INT PRIMARY KEY, s VARCHAR(9), m DECIMAL(5, 2), day DATE"
    source, ours, flinks = (database.create_table(columns) for _ in range(3))
    database.execute(f"INSERT INTO {source} VALUES (1, 'é', 1.50, '2024-02-29'), (2, NULL, NULL, NULL)")
    login = f'url = "{database.url}", user = {database.user}, password = "{database.password}"'
    job = f"""
    source {{ Jdbc {{ {login}, table_path = {source} }} }}
    transform {{ {sql("select id, s || '!' as s, m * 2 as m, day from dual")} }}
    sink {{ Jdbc {{ {login}, generate_sink_sql = true, table = ${{table}} }} }}
    """
    engine.run(job, "-i", f"table={ours}")
    engine.run(job, "-i", f"table={flinks}", *on_flink, timeout=TIMEOUT)
    assert database.count(ours) == 2
    assert database.rows(flinks) == database.rows(ours)


def kafka_job(kafka, source, query):
    return f"""
    env {{ job.mode = STREAMING, parallelism = 2, checkpoint.interval = 500 }}
    source {{ Kafka {{
      bootstrap.servers = "{kafka.bootstrap}", topic = {source}, start_mode = earliest, plugin_output = sales
      schema {{ fields {{ city = string, n = int, ts = timestamp }} }}
      watermark {{ field = ts, delay = "5 seconds" }}
    }} }}
    transform {{ {sql(query)} }}
    sink {{ Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = ${{topic}}, semantics = EXACTLY_ONCE }} }}
    """


def sell(kafka, topic, *sales):
    kafka.produce(topic, [json.dumps({"city": city, "n": n, "ts": f"2024-03-01 10:{time}"}) for city, n, time in sales])


def test_windows_from_kafka_to_kafka_go_on_from_a_savepoint(engine, on_flink, kafka, tmp_path):
    source, ours, flinks = (kafka.create_topic(1) for _ in range(3))
    query = """select window_start, city, avg(n) as mean, count(*) as sales
               from table(tumble(table sales, descriptor(ts), interval '1' minute))
               group by window_start, window_end, city"""
    job = kafka_job(kafka, source, query)
    arguments = ("-i", f"topic={flinks}", *on_flink, "--savepoint-dir", (tmp_path / "saved").as_uri())

    def written(topic):
        return sorted(record.value() for record in read_records(kafka, topic))

    sell(kafka, source, ("Oslo", 1, "00:10"), ("Oslo", 2, "00:59.999"), (None, 4, "00:30"), ("Oslo", 8, "01:05"))
    first = engine.start(job, *arguments)
    first.wait_until(lambda: len(written(flinks)) == 2, "the first window", TIMEOUT)
    savepoint = re.search(r"--from-savepoint (\S+)", first.terminate(timeout=TIMEOUT).stderr)[1]

    sell(kafka, source, ("Late", 1, "00:40"), ("Oslo", 16, "01:30"), ("Lima", 1, "03:00"))
    second = engine.start(job, *arguments, "--from-savepoint", savepoint)
    second.wait_until(lambda: len(written(flinks)) >= 3, "the second window", TIMEOUT)
    second.terminate(timeout=TIMEOUT)

    here = engine.start(job, "-i", f"topic={ours}")
    here.wait_until(lambda: len(written(ours)) == 3, "both windows")
    here.terminate()
    assert written(flinks) == written(ours)
    assert b'{"window_start":"2024-03-01T10:01:00","city":"Oslo","mean":12,"sales":2}' in written(flinks)


def test_a_topic_of_text_is_read_to_its_end(engine, on_flink, kafka):
    source, ours, flinks = (kafka.create_topic(1) for _ in range(3))
    kafka.produce(source, ["to be", "", None, "be"])
    query = "select word, count(*) as n from t lateral view explode(split(content, ' ')) as word group by word"
    servers = f'bootstrap.servers = "{kafka.bootstrap}"'
    job = f"""
    source {{ Kafka {{ {servers}, topic = {source}, start_mode = earliest, format = raw, plugin_output = t }} }}
    transform {{ {sql(query)} }}
    sink {{ Kafka {{ {servers}, topic = ${{topic}}, partition_key_fields = [word] }} }}
    """
    engine.run(job, "-i", f"topic={ours}")
    engine.run(job, "-i", f"topic={flinks}", *on_flink, timeout=TIMEOUT)
    own, other = (sorted((one.key(), one.value()) for one in read_records(kafka, topic)) for topic in (ours, flinks))
    assert len(own) == 2
    assert other == own


def changes_in(kafka, topic):
    return [(one["type"], one["data"]) for one in (json.loads(each.value()) for each in read_records(kafka, topic))]


def test_canal_records_keep_their_kinds(engine, on_flink, kafka, tmp_path):
    ours, flinks = kafka.create_topic(1), kafka.create_topic(1)
    changes = [("INSERT", "5", None), ("UPDATE", "6", [{"n": "5"}]), ("DELETE", "6", None)]
    records = [{"type": kind, "data": [{"id": "1", "n": n}], "old": old} for kind, n, old in changes]
    write_json_lines(tmp_path / "in.json", records)
    job = f"""
    env {{ job.mode = STREAMING }}
    source {{ LocalFile {{
      path = in.json, file_format_type = canal_json, discovery_mode = once, schema {{ fields {{ id = int, n = int }} }}
    }} }}
    sink {{ Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = ${{topic}}, format = canal_json }} }}
    """
    engine.run(job, "-i", f"topic={ours}")
    engine.run(job, "-i", f"topic={flinks}", *on_flink, "--savepoint-dir", tmp_path.as_uri(), timeout=TIMEOUT)
    assert len(changes_in(kafka, ours)) == 4
    assert changes_in(kafka, flinks) == changes_in(kafka, ours)


def test_a_group_that_updates_is_upserted(engine, on_flink, kafka, tmp_path):
    source, target = kafka.create_topic(1), kafka.create_topic(1)
    sell(kafka, source, ("Oslo", 1, "00:10"), ("Lima", 2, "00:20"), ("Oslo", 4, "00:30"))
    job = kafka_job(kafka, source, "select city, sum(n) as n from sales group by city")
    run = engine.start(job, "-i", f"topic={target}", *on_flink, "--savepoint-dir", (tmp_path / "saved").as_uri())
    want = {b'{"city":"Oslo"}': b'{"city":"Oslo","n":5}', b'{"city":"Lima"}': b'{"city":"Lima","n":2}'}
    run.wait_until(lambda: {one.key(): one.value() for one in read_records(kafka, target)} == want, "the sums", TIMEOUT)
    assert "has stopped" in run.terminate(timeout=TIMEOUT).stderr


def test_an_inlong_group_captures_mysql(engine, on_flink, mysql, kafka, tmp_path):
    members = mysql.create_table("nick VARCHAR(9) PRIMARY KEY, age INT, unused INT")
    mysql.execute(f"INSERT INTO {members} VALUES ('Ada', 24, 0), ('Bo', 17, 0), ('Cy', 25, 0)")
    values = {"port": mysql.port, "user": mysql.user, "password": mysql.password, "database": mysql.name}
    values |= {"table": members, "brokers": kafka.bootstrap}
    group = (ROOT / "examples/inlong/group.json", *(f"-i{key}={value}" for key, value in values.items()))
    ours, flinks = kafka.create_topic(1), kafka.create_topic(1)
    here = engine.start(*group, f"-itopic={ours}")
    there = engine.start(*group, f"-itopic={flinks}", *on_flink, "--savepoint-dir", (tmp_path / "saved").as_uri())

    def both_write(count):
        here.wait_until(lambda: len(changes_in(kafka, ours)) >= count, "our changes")
        there.wait_until(lambda: len(changes_in(kafka, flinks)) >= count, "Flink's changes", TIMEOUT)

    both_write(1)
    mysql.execute(f"UPDATE {members} SET age = age + 1")
    mysql.execute(f"DELETE FROM {members} WHERE nick = 'Bo'")
    both_write(4)
    here.terminate()
    assert "has stopped" in there.terminate(timeout=TIMEOUT).stderr
    ada, bo = [{"nick": "Ada", "age": 24}], [{"nick": "Bo", "age": 18}]
    want = [("INSERT", ada), ("DELETE", ada), ("INSERT", bo), ("DELETE", bo)]
    assert changes_in(kafka, flinks) == changes_in(kafka, ours) == want


def test_captured_values_are_alike(engine, on_flink, mysql, kafka, tmp_path):
    table = mysql.create_table(
        """id INT PRIMARY KEY, ok TINYINT(1), small TINYINT UNSIGNED, big BIGINT UNSIGNED, f FLOAT, m DECIMAL(9, 2),
           s TEXT, b VARBINARY(4), day DATE, at DATETIME(6), stamp TIMESTAMP(3) NULL, e ENUM('a', 'b'), y YEAR"""
    )
    row = """1, 200, 18446744073709551615, 1.1, 2.50, 'é😀', X'00FF', '1969-12-31', '1969-12-31 23:59:59.123456',
             '2024-03-01 10:00:00.5', 'b', 2024"""
    mysql.execute(f"INSERT INTO {table} VALUES (1, {row})")
    job = f"""
    env {{ job.mode = STREAMING, checkpoint.interval = 500 }}
    source {{ MySQL-CDC {{
      url = "jdbc:mysql://127.0.0.1:{mysql.port}", username = {mysql.user}, password = "{mysql.password}"
      table-names = ["{mysql.name}.{table}"]
    }} }}
    sink {{ Kafka {{ bootstrap.servers = "{kafka.bootstrap}", topic = ${{topic}}, format = canal_json }} }}
    """
    ours, flinks = kafka.create_topic(1), kafka.create_topic(1)
    here = engine.start(job, f"-itopic={ours}")
    there = engine.start(job, f"-itopic={flinks}", *on_flink, "--savepoint-dir", (tmp_path / "saved").as_uri())
    for count in (1, 2):  # From the snapshot, and then from the binlog.
        here.wait_until(lambda count=count: len(changes_in(kafka, ours)) >= count, "our rows")
        there.wait_until(lambda count=count: len(changes_in(kafka, flinks)) >= count, "Flink's rows", TIMEOUT)
        mysql.execute(f"INSERT IGNORE INTO {table} VALUES (2, {row})")
    assert changes_in(kafka, flinks) == changes_in(kafka, ours)
