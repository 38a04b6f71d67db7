"""With share_partitions, any number of processes run one job."""

import random

import pytest

from support import write_json_lines
from support.faults import stop_at
from support.groups import PARTITIONS, KeylessTable, Load, Topic, finish, share_of, shared_job, wait_for_balance
from support.kafka_sink import kafka_sink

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


def test_a_pattern_finds_new_topics(engine, kafka, topic, target):
    source = "pattern = true, partition-discovery.interval-millis = 200, start_mode = latest"
    process = engine.start(shared_job(kafka.bootstrap, topic + r"\w*", target.sink(), source=source, group=topic))
    wait_for_balance(engine, [process])
    kafka.produce(kafka.create_topic(2, name=topic + "_2"), records(range(10)))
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
