"""With share_partitions, any number of processes run one job."""

import random

import confluent_kafka
import pytest

from support import write_json_lines
from support.faults import stop_at
from support.groups import PARTITIONS, KeylessTable, Load, Topic, finish, share_of, shared_job, wait_for_balance
from support.jdbc import jdbc_sink
from support.kafka_sink import kafka_sink, proxy_to
from support.waiting import DEFAULT_TIMEOUT

pytestmark = pytest.mark.threaded


def records(ids):
    return [{"id": number} for number in ids]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def topic(kafka):
    return kafka.create_topic(PARTITIONS)


@pytest.fixture
def target(request, kafka, open_database):
    kind = getattr(request, "param", "postgres")
    return Topic(kafka) if kind == "topic" else KeylessTable(open_database(kind))


# At rows-sent a transaction is open; at commit-due it has the offsets too, and lacks only its commit.
@pytest.mark.parametrize(
    ("target", "point"),
    [
        ("mysql", "commit-due"),
        ("postgres", "rows-sent"),
        ("topic", "commit-due"),
        slow("mysql", "rows-sent"),
        slow("mariadb", "commit-due"),
        slow("postgres", "commit-due"),
        slow("topic", "rows-sent"),
    ],
    indirect=["target"],
)
def test_processes_that_join_leave_die_and_hang_lose_and_repeat_no_row(faulty, kafka, cleanup, topic, target, point):
    job = faulty.folder / "job.conf"
    job.write_text(shared_job(kafka.bootstrap, topic, target.sink(), env="parallelism = 2"))
    load = cleanup(Load(kafka, topic))
    survivor, leaver, victim = (faulty.start(job) for _ in range(3))
    wait_for_balance(faulty, [survivor, leaver, victim])
    leaver.wait_for_log("is complete", count=leaver.stderr.count("is complete") + 2)
    leaver.terminate()
    wait_for_balance(faulty, [survivor, victim])

    pause = stop_at(point, 4)
    sleeper = faulty.start(job, faults=[pause])
    faulty.wait_for_hit(sleeper, pause)
    assert share_of(sleeper)
    victim.kill()
    wait_for_balance(faulty, [survivor])
    stored = len(target.ids())
    faulty.wait_until(lambda: len(target.ids()) > stored, "rows to show while a process hangs in its transaction")

    faulty.release(sleeper, pause)
    newcomer = faulty.start(job)
    wait_for_balance(faulty, [survivor, sleeper, newcomer])
    finish(faulty, [survivor, sleeper, newcomer], target, load.close())
    assert list(faulty.folder.iterdir()) == [job]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["mysql", "topic"], indirect=True)
def test_rebalances_that_overlap_lose_and_repeat_no_row(engine, kafka, cleanup, topic, target):
    job = engine.folder / "job.conf"
    job.write_text(shared_job(kafka.bootstrap, topic, target.sink()))
    load = cleanup(Load(kafka, topic))
    processes = [engine.start(job) for _ in range(3)]
    chance = random.Random(1)
    for turn in range(20):
        process = processes.pop(chance.randrange(3))
        process.wait_for_log("this process reads", count=chance.randint(1, 2))
        process.kill() if turn % 8 == 3 else process.terminate()
        processes.append(engine.start(job))
    wait_for_balance(engine, processes)
    finish(engine, processes, target, load.close())


@pytest.mark.parametrize("target", ["mysql"], indirect=True)
def test_changes_keep_their_order_when_their_partition_moves(engine, kafka, topic, target):
    def change(operation, ids):
        rows = [{"op": operation, "before" if operation == "d" else "after": row} for row in records(ids)]
        kafka.produce(topic, rows, key=lambda row: row.get("before") or row["after"])

    job = engine.folder / "job.conf"
    source = "start_mode = earliest, format = debezium_json, debezium_record_include_schema = false"
    job.write_text(shared_job(kafka.bootstrap, topic, target.sink(primary_keys=["id"]), source=source))
    change("c", range(60))
    first = engine.start(job)
    engine.wait_until(target.ids, "the first rows")
    second = engine.start(job)
    change("d", range(40))
    wait_for_balance(engine, [first, second])
    change("c", range(20))
    engine.wait_until(lambda: kafka.committed_offsets(topic, topic) == kafka.end_offsets(topic), "all changes")
    finish(engine, [first, second], target, [*range(20), *range(40, 60)])


def test_a_row_that_moves_onto_a_taken_key_stops_the_job_and_one_process_goes_on(engine, kafka, topic, target):
    def move(old, new):
        change = {"type": "UPDATE", "old": [{"id": old}], "data": [{"id": new, "was": old}]}
        kafka.produce(topic, [change], partition=0)

    def job(sink, start):
        text = shared_job(kafka.bootstrap, topic, sink, source=f"format = canal_json, start_mode = {start}")
        return text.replace("id = int", "id = int, was = int")

    def wait_for(rows):
        database = target.database
        engine.wait_until(lambda: target.ids() and database.rows(target.table) == rows, f"the rows {rows}")

    kafka.produce(topic, [{"type": "INSERT", "data": [{"id": 1, "was": 1}, {"id": 3, "was": 3}]}], partition=0)
    process = engine.start(job(target.sink(primary_keys=["id"]), "earliest"))
    move(3, 2)
    wait_for([(1, 1), (2, 3)])
    move(1, 2)
    assert "moved a row onto a key that another row still had" in process.wait(1).stderr
    wait_for([(1, 1), (2, 3)])

    kafka.produce(topic, [{"type": "UPDATE", "old": [{"id": 2}], "data": [{"id": 3, "was": 3}]}], partition=0)
    alone = job(jdbc_sink(target.database, target.table, primary_keys=["id"]), "group_offsets")
    engine.start(alone.replace("share_partitions = true", "share_partitions = false"))
    wait_for([(2, 1), (3, 3)])


@pytest.mark.parametrize("target", [slow("postgres"), slow("topic")], indirect=True)
def test_a_process_that_is_cut_off_from_kafka_loses_its_share_and_joins_again(engine, kafka, cleanup, topic, target):
    link = cleanup(proxy_to(kafka))
    job = shared_job(kafka.bootstrap, topic, target.sink())
    load = cleanup(Load(kafka, topic))
    near = engine.start(job)
    far = engine.start(job.replace(kafka.bootstrap, link.reroute(kafka.bootstrap)), file="far.conf")
    wait_for_balance(engine, [near, far])
    link.stall()
    wait_for_balance(engine, [near])
    link.resume()
    wait_for_balance(engine, [near, far])
    finish(engine, [near, far], target, load.close())


@pytest.mark.parametrize("target", ["topic"], indirect=True)
def test_a_process_beyond_the_partitions_stands_by_and_calls_udfs_once_it_gets_one(engine, kafka, target):
    topic = kafka.create_topic(1)
    query = """Sql { query = "select cast(qdmx(m, 'id') as int) as id from stream" }"""
    job = engine.folder / "job.conf"
    text = shared_job(kafka.bootstrap, topic, target.sink(), transform=query)
    job.write_text(text.replace("id = int", 'm { data = "map<string, string>" }'))
    first = engine.start(job)
    kafka.produce(topic, [{"m": {"data": {"ID": "1"}}}])
    engine.wait_until(target.ids, "the first row")
    second = engine.start(job)
    second.wait_for_log("is running")
    assert share_of(second) == []
    first.terminate()
    kafka.produce(topic, [{"m": {"data": {"ID": "2"}}}])
    finish(engine, [second], target, [1, 2])


@pytest.mark.parametrize("target", ["topic"], indirect=True)
def test_the_start_of_another_members_partition_names_no_transaction_to_fence(engine, kafka, cleanup, target):
    ours, theirs = sorted(kafka.create_topic(1) for _ in range(2))
    settings = {"group.id": ours, "partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 100}
    member = cleanup(confluent_kafka.Consumer({"bootstrap.servers": kafka.bootstrap, **settings}))
    member.subscribe([theirs])
    engine.wait_until(lambda: member.poll(0) or member.assignment(), "the other member's partition")
    leader = engine.start(shared_job(kafka.bootstrap, f"{ours},{theirs}", target.sink(), group=ours))
    engine.wait_until(lambda: member.poll(0) or share_of(leader) == [f"{ours}-0"], "the leader's partition")

    starts = member.committed([confluent_kafka.TopicPartition(name, 0) for name in (ours, theirs)], DEFAULT_TIMEOUT)
    assert [(start.offset, (start.metadata or "")[:12]) for start in starts] == [(0, "etl-engine 1"), (0, "")]


@pytest.mark.parametrize("target", ["topic"], indirect=True)
def test_an_exactly_once_topic_in_another_cluster_is_refused_before_any_row(engine, target):
    other_cluster = confluent_kafka.Producer({"test.mock.num.brokers": 1})
    other_cluster.produce("orders", '{"id": 1}')
    assert other_cluster.flush(DEFAULT_TIMEOUT) == 0
    (broker,) = other_cluster.list_topics("orders", DEFAULT_TIMEOUT).brokers.values()
    log = engine.run(shared_job(f"{broker.host}:{broker.port}", "orders", target.sink()), status=1).stderr
    assert "must write to the cluster that the job reads" in log
    assert "0 rows read" in log


def test_the_group_has_the_tables_offsets_before_any_checkpoint(engine, kafka, topic, target):
    kafka.produce(topic, records(range(60)))
    engine.start(shared_job(kafka.bootstrap, topic, target.sink(), env="checkpoint.interval = 600000"))
    starts = dict.fromkeys(range(PARTITIONS), 0)
    engine.wait_until(lambda: kafka.committed_offsets(topic, topic) == starts, "the group to have the start")


def test_a_group_that_is_ahead_of_the_table_is_reported(engine, kafka, topic, target):
    job = shared_job(kafka.bootstrap, topic, target.sink())
    kafka.produce(topic, records(range(5)), partition=0)
    first = engine.start(job)
    finish(engine, [first], target, range(5))
    assert "outranks" not in first.stderr
    kafka.produce(topic, records(range(5, 8)), partition=0)
    kafka.commit_offsets(topic, topic, {0: 8})
    second = engine.start(job)
    finish(engine, [second], target, range(8))
    assert f"is at 8 in {topic}-0, but the sink has stored 5, which outranks it" in second.stderr


def test_the_brokers_refuse_a_former_member_whose_transaction_nobody_has_ended(faulty, kafka, topic):
    target = Topic(kafka)
    kafka.produce(topic, records(range(60)))
    pause = stop_at("rows-sent")
    sleeper = faulty.start(shared_job(kafka.bootstrap, topic, target.sink("transaction_prefix = a")), faults=[pause])
    faulty.wait_for_hit(sleeper, pause)
    heir = faulty.start(shared_job(kafka.bootstrap, topic, target.sink("transaction_prefix = b")), file="heir.conf")
    faulty.wait_until(lambda: sum(kafka.committed_offsets(topic, topic).values()) == 60, "the heir's commit")
    faulty.release(sleeper, pause)
    sleeper.wait_for_log("what it has not committed will be read again")
    finish(faulty, [sleeper, heir], target, range(60))


def test_an_offset_moves_only_for_the_owner_that_its_row_names(engine, kafka, topic, target):
    process = engine.start(shared_job(kafka.bootstrap, topic, target.sink()))
    wait_for_balance(engine, [process])
    target.database.execute(f"UPDATE {target.offsets} SET owner_id = 'another'")
    kafka.produce(topic, records(range(60)))
    process.wait_for_log("another process has claimed a partition")
    finish(engine, [process], target, range(60))
    assert kafka.committed_offsets(topic, topic) == kafka.end_offsets(topic)


@pytest.mark.parametrize("fault", ["drop", "lose_reply", "half_close"])
def test_the_stored_offsets_tell_what_became_of_a_commit(engine, kafka, proxy, topic, target, fault):
    link = proxy(target.database.port)
    process = engine.start(
        shared_job(kafka.bootstrap, topic, target.sink(url=link.reroute(target.database.url, plain=True)))
    )
    wait_for_balance(engine, [process])
    link.on_commit(fault)
    kafka.produce(topic, records(range(60)))
    process.wait_for_log("retry 1 of 3")
    kafka.produce(topic, records(range(60, 120)))
    finish(engine, [process], target, range(120))


def test_at_least_once_sinks_are_flushed_before_a_partition_moves(engine, kafka, cleanup, topic):
    target = Topic(kafka)
    sink = kafka_sink(kafka.bootstrap, target.topic)
    job = engine.folder / "job.conf"
    job.write_text(shared_job(kafka.bootstrap, topic, sink, env="checkpoint.interval = 600000"))
    load = cleanup(Load(kafka, topic))
    first = engine.start(job)
    engine.wait_until(target.ids, "the first rows")
    second = engine.start(job)
    wait_for_balance(engine, [first, second])
    first.terminate()
    wait_for_balance(engine, [second])
    finish(engine, [second], target, load.close())
    assert kafka.committed_offsets(topic, topic) == kafka.end_offsets(topic)


@pytest.mark.parametrize("target", ["postgres", "topic"], indirect=True)
def test_latest_holds_only_for_the_first_start_and_for_the_partitions_of_that_time(engine, kafka, topic, target):
    job = engine.folder / "job.conf"
    job.write_text(shared_job(kafka.bootstrap, topic, target.sink(), source="start_mode = latest"))
    kafka.produce(topic, records(range(-60, 0)))
    processes = [engine.start(job) for _ in range(3)]
    wait_for_balance(engine, processes)
    assert sum(process.stderr.count("has no offsets yet") for process in processes) == 1
    for process in processes:
        process.terminate()

    kafka.add_partitions(topic, PARTITIONS + 2)
    kafka.produce(topic, records(range(80)))
    finish(engine, [engine.start(job)], target, range(80))


@pytest.mark.parametrize("interval", ["partition-discovery.interval-millis = 200", slow("")], ids=["given", "default"])
def test_a_pattern_finds_new_topics(engine, kafka, topic, target, interval):
    source = f"pattern = true, start_mode = latest, {interval}"
    process = engine.start(shared_job(kafka.bootstrap, topic + r"\w*", target.sink(), source=source, group=topic))
    wait_for_balance(engine, [process])
    kafka.produce(kafka.create_topic(2, name=topic + "_2"), records(range(10)))
    engine.wait_until(target.ids, "the new topic's rows", 3 * DEFAULT_TIMEOUT)
    finish(engine, [process], target, range(10))


def test_stored_offsets_that_cannot_be_trusted_stop_the_job(engine, kafka, topic, target):
    def job(source=""):
        return shared_job(kafka.bootstrap, topic, target.sink(), source=f"start_mode = earliest\n{source}")

    kafka.produce(topic, records(range(5)), partition=0)
    finish(engine, [engine.start(job())], target, range(5))
    kafka.produce(topic, records(range(5, 10)), partition=0)
    kafka.delete_records(topic, 0, 8)
    assert "3 offsets were deleted unread" in engine.run(job(), status=1).stderr
    finish(engine, [engine.start(job("fail_on_data_loss = false"))], target, [*range(5), 8, 9])

    target.database.execute(f"UPDATE {target.offsets} SET cluster_id = 'elsewhere'")
    assert 'is of the cluster "elsewhere"' in engine.run(job(), status=1).stderr
    target.database.execute(f"UPDATE {target.offsets} SET format = 2")
    assert "this release reads only format 1" in engine.run(job(), status=1).stderr


def test_every_process_joins_its_share_with_the_whole_reference(engine, kafka, cleanup, topic, target):
    write_json_lines(engine.folder / "kinds.json", [{"kind": 0}, {"kind": 1}])
    kinds = """
        LocalFile {
          path = kinds.json, file_format_type = json, reference = true, plugin_output = kinds
          schema { fields { kind = int } }
        }
    """
    join = """
        Sql {
          plugin_input = [stream, kinds], plugin_output = joined, scope = checkpoint
          query = "select id from stream join kinds on mod(id, 3) = kind"
        }
    """
    job = engine.folder / "job.conf"
    sink = target.sink(plugin_input="joined")
    job.write_text(shared_job(kafka.bootstrap, topic, sink, sources=kinds, transform=join))
    load = cleanup(Load(kafka, topic))
    first = engine.start(job)
    engine.wait_until(target.ids, "the first rows")
    second = engine.start(job)
    wait_for_balance(engine, [first, second])
    finish(engine, [first, second], target, [number for number in load.close() if number % 3 < 2])


def test_a_session_that_the_brokers_do_not_allow_is_reported(engine, kafka, topic):
    job = shared_job(kafka.bootstrap, topic, "Console {}").replace("6000", "1000")
    assert "set the property session.timeout.ms" in engine.run(job, status=1).stderr
