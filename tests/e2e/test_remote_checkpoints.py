"""Checkpoint folders in S3 and HDFS: moving between machines, the lease, and a bad network."""

import collections
import functools
import json
import re
import threading
from urllib.parse import unquote, urlsplit

import pytest

from support import FaultyEngine, wait_until, write_json_lines
from support.faults import stop_at
from support.http_proxy import BUSY, CLAIM_SUCCESS, DROP, LOSE_REPLY, PASS, SILENT, HttpProxy, failing_once
from support.jdbc import jdbc_sink
from support.stores import NO_CLOUD
from support.waiting import DEFAULT_TIMEOUT

FIELDS = {"id": "int", "k": "string", "v": "int"}


@pytest.fixture
def machine(engine, tmp_path_factory, cleanup):
    """Gives an engine with crash points, each time in a new, empty folder."""
    return lambda: cleanup(FaultyEngine(engine.binary, *(tmp_path_factory.mktemp(name) for name in ("work", "logs"))))


class Stream:
    """A job from a topic: each row to a keyless table and to files, and totals by key, which are its state."""

    def __init__(self, store, kafka, database):
        self.store, self.kafka, self.database = store, kafka, database
        self.topic = kafka.create_topic(2)
        self.copies = database.create_table("id int, k text, v int")
        self.totals = database.create_table("k varchar(200) primary key, n bigint, total bigint")
        self.rows = []

    def job(self, *, parallelism=2, env="", **storage):
        exactly_once = {"is_exactly_once": True}
        return f"""
            env {{
                job.mode = STREAMING, parallelism = {parallelism}, checkpoint.interval = 100, job.retry.times = 0
                {self.store.checkpoint(**storage)}
                {env}
            }}
            source {{ Kafka {{
                bootstrap.servers = "{self.kafka.bootstrap}", topic = "{self.topic}", start_mode = earliest
                schema = {json.dumps({"fields": FIELDS})}, plugin_output = events
            }} }}
            transform {{ Sql {{
                plugin_input = events, plugin_output = totals
                query = "select k, count(*) as n, sum(v) as total from events group by k"
            }} }}
            sink {{
                {jdbc_sink(self.database, self.copies, plugin_input="events", **exactly_once)}
                {jdbc_sink(self.database, self.totals, plugin_input="totals", primary_keys=["k"], **exactly_once)}
                {self.store.block("out", plugin_input="events", file_format_type="json")}
            }}
        """

    def produce(self, count, keys=50):
        rows = [{"id": n, "k": f"{n % keys:0100}", "v": n % 7} for n in range(len(self.rows), len(self.rows) + count)]
        self.kafka.produce(self.topic, rows)
        self.rows += rows

    def wait_for_all(self, process):
        process.wait_until(lambda: self.database.count(self.copies) >= len(self.rows), "all rows")

    def assert_exact(self):
        assert self.database.query(f"SELECT id, k, v FROM {self.copies} ORDER BY id") == [
            tuple(row.values()) for row in self.rows
        ]
        totals = collections.defaultdict(lambda: (0, 0))
        for row in self.rows:
            totals[row["k"]] = (totals[row["k"]][0] + 1, totals[row["k"]][1] + row["v"])
        assert {k: (n, total) for k, n, total in self.database.query(f"SELECT * FROM {self.totals}")} == totals
        assert sorted(self.store.rows("out"), key=lambda row: row["id"]) == self.rows
        assert self.store.files("out") == self.store.visible("out")


@pytest.fixture
def stream(store, kafka, postgres):
    return Stream(store, kafka, postgres)


def indexes(store):
    return [name for name in store.files("checkpoint/index") if name.endswith(".json")]


def last_index(store):
    return json.loads(store.read(indexes(store)[-1]))


def test_a_stateful_job_killed_in_one_folder_resumes_in_another(stream, machine):
    machines = [machine()]
    stream.produce(3000, keys=3000)
    first = machines[-1].start(stream.job())
    stream.wait_for_all(first)
    first.kill()

    # Each of these points is passed only with rows to commit. The second and third leave spools to send again.
    for point, parallelism in (("spool-sealed", 3), ("commit-due", 1), ("spool-replayed", 2), ("file-renamed", 2)):
        stream.produce(2000, keys=3000)
        machines.append(machine())
        assert "resuming from checkpoint" in machines[-1].crash(stream.job(parallelism=parallelism), point).stderr

    stream.produce(1000, keys=3000)
    machines.append(machine())
    last = machines[-1].start(stream.job(env="state.memory.bytes = 100000"))
    stream.wait_for_all(last)
    last.terminate()
    stream.assert_exact()
    assert [[path.name for path in one.folder.iterdir()] for one in machines] == [["job.conf"]] * len(machines)

    # Nothing is left of the killed processes, and no secret is stored.
    store, index = stream.store, last_index(stream.store)
    named = [f"checkpoint/blobs/{file['blob']}" for file in index["files"].values()]
    assert store.files("checkpoint") == sorted([*named, indexes(store)[-1]])
    assert index["holder"] == "" and any(path.startswith("state/") for path in index["files"])
    assert not any(path.startswith("spool/") for path in index["files"])
    stored = b"".join(map(store.read, store.files("checkpoint")))
    for secret in (stream.database.password, store.options().get("secret_key")):
        assert secret is None or secret.encode() not in stored


def test_a_second_process_is_refused_and_can_look(stream, machine):
    stream.produce(100)
    owner = machine().start(stream.job(lease="1 minute"))
    stream.wait_for_all(owner)
    other = machine()
    assert "another process is using the checkpoint folder" in other.run(stream.job(), status=1).stderr

    def show():
        return json.loads(other.run(stream.job(), "checkpoint", "show", "--json").stdout)

    assert show()["held"] and show()["state"] == "resumable"
    owner.terminate()
    assert not show()["held"]

    stream.produce(100)
    heir = other.start(stream.job())
    stream.wait_for_all(heir)
    assert "waiting up to" not in heir.terminate().stderr
    stream.assert_exact()


@pytest.mark.parametrize("point", ["start-recorded", "spool-sealed", "commit-due"])
def test_a_process_that_was_paused_past_its_lease_changes_nothing(stream, machine, point):
    stream.produce(500)
    pause, paused_machine = stop_at(point), machine()
    paused = paused_machine.start(stream.job(), faults=[pause])
    paused_machine.wait_for_hit(paused, pause)

    stream.produce(500)
    heir = machine().start(stream.job(parallelism=3))
    stream.wait_for_all(heir)
    stream.produce(500)
    stream.wait_for_all(heir)
    heir.terminate()
    before = last_index(stream.store)
    stream.produce(100)

    paused_machine.release(paused, pause)
    paused.wait(status=1)
    assert last_index(stream.store) == before
    last = machine().start(stream.job())
    stream.wait_for_all(last)
    last.terminate()
    stream.assert_exact()


def test_a_process_that_was_replaced_in_its_first_start_applies_no_save_mode(store, postgres, machine):
    table = postgres.create_table("id int")
    text = f"""
        env {{ checkpoint.interval = 60000, {store.checkpoint()} }}
        source {{ FakeSource {{ row.num = 5, schema {{ fields {{ id = int }} }} }} }}
        sink {{ {jdbc_sink(postgres, table, data_save_mode="DROP_DATA")} }}
    """
    pause, paused_machine = stop_at("start-recorded"), machine()
    paused = paused_machine.start(text, faults=[pause])
    paused_machine.wait_for_hit(paused, pause)
    machine().run(text)
    assert postgres.count(table) == 5

    paused_machine.release(paused, pause)
    assert "another process has taken over" in paused.wait(status=1).stderr
    assert postgres.count(table) == 5


def test_an_index_that_arrives_after_its_number_was_pruned_decides_nothing(stream, machine, cleanup):
    held, released = threading.Event(), threading.Event()

    def hold_an_index(method, target):
        if method == "PUT" and "/index/" in target and "op=CREATE" not in target:
            held.set()
            released.wait(DEFAULT_TIMEOUT)
        return PASS

    link = cleanup(HttpProxy(stream.store.address))
    stream.produce(300)
    cut_off = machine().start(stream.job(via=link.address))
    stream.wait_for_all(cut_off)
    link.decide = hold_an_index
    stream.produce(300)
    cut_off.wait_until(held.is_set, "an index")

    heir = machine().start(stream.job())
    stream.wait_for_all(heir)
    heir.wait_for_log("resuming from checkpoint")
    heir.terminate()
    before = last_index(stream.store)
    released.set()
    assert "another process has taken over" in cut_off.wait(status=1).stderr
    assert last_index(stream.store) == before
    stream.assert_exact()


def test_writes_whose_answers_are_lost_do_not_cost_the_lease(stream, machine, cleanup):
    link = cleanup(HttpProxy(stream.store.address, failing_once(LOSE_REPLY)))
    stream.produce(200)
    process = machine().start(stream.job(via=link.address, lease="1 minute", parallelism=1))
    stream.wait_for_all(process)
    assert "restarting" not in process.terminate().stderr
    stream.assert_exact()


def test_after_an_outage_a_process_takes_over_from_itself(stream, machine, cleanup):
    link = cleanup(HttpProxy(stream.store.address))
    stream.produce(200)
    text = stream.job(via=link.address, lease="1 hour", max_retries=1)
    process = machine().start(
        text.replace("job.retry.times = 0", "job.retry.times = 1000, job.retry.interval.seconds = 0")
    )
    stream.wait_for_all(process)
    link.decide = lambda method, target: DROP
    stream.produce(200)
    process.wait_for_log("restarting from the checkpoint", count=2)
    link.decide = lambda method, target: PASS
    stream.wait_for_all(process)
    assert "corrupt" not in process.terminate().stderr
    stream.assert_exact()


def test_a_process_that_was_cut_off_does_not_take_the_job_back(stream, machine, cleanup):
    link = cleanup(HttpProxy(stream.store.address))
    stream.produce(200)
    text = stream.job(via=link.address, max_retries=1)
    first = machine().start(
        text.replace("job.retry.times = 0", "job.retry.times = 1000, job.retry.interval.seconds = 0")
    )
    stream.wait_for_all(first)
    link.decide = lambda method, target: DROP
    first.wait_for_log("restarting from the checkpoint")
    stream.produce(200)
    second = machine().start(stream.job())
    stream.wait_for_all(second)
    second.terminate()
    link.decide = lambda method, target: PASS
    assert "since this one held it" in first.wait(status=1).stderr
    stream.assert_exact()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_process_that_starts_itself_again_remembers_its_lease(engine, machine, store, cleanup, replaced):
    link, stuck = cleanup(HttpProxy(store.address)), threading.Event()

    def hold_an_upload(method, target):
        if method != "PUT" or ".staged" not in target or stuck.is_set():
            return PASS
        link.decide = lambda method, target: DROP
        stuck.set()
        return SILENT

    output = cleanup(HttpProxy(store.address, hold_an_upload))
    env = "checkpoint.interval = 60000, job.retry.times = 1000, job.retry.interval.seconds = 0"

    def job(engine, sink, **storage):
        return copying_job(engine, store, [{"id": 1}], env, sink, **storage).replace("STREAMING", "BATCH")

    first = engine.start(
        job(engine, {"via": output.address, "silence_timeout": "1 hour"}, via=link.address, max_retries=1)
    )
    first.wait_for_log("starts itself again")
    if replaced:
        other = machine()
        other.run(job(other, {}))
    link.decide = lambda method, target: PASS
    assert ("since this one held it" in first.wait(status=int(replaced)).stderr) == replaced
    assert store.rows("out") == [{"id": 1}]


def test_an_outage_at_the_end_of_a_batch_job_repeats_no_row(engine, s3, cleanup):
    link = cleanup(HttpProxy(s3.address))
    env = "checkpoint.interval = 60000, job.retry.times = 3, job.retry.interval.seconds = 0"
    job = copying_job(engine, s3, [{"id": 1}], env, via=link.address, max_retries=0, lease="1 hour")
    job = job.replace("STREAMING", "BATCH")

    def writes(requests):
        return sum(method == "PUT" and "/index/" in target for method, target in requests)

    engine.run(job)
    link.requests.clear()
    engine.run(job)
    voiding = writes(link.requests) - 1  # The last one lets the lease go.
    link.requests.clear()
    faults = iter([BUSY])
    link.decide = lambda method, target: (
        next(faults, PASS) if method == "GET" and writes(link.requests) == voiding else PASS
    )
    assert "all rows are committed" in engine.run(job, status=1).stderr
    assert s3.rows("out") == [{"id": 1}] * 3


def copying_job(engine, store, rows, env="", sink=None, **storage):
    write_json_lines(engine.folder / "in.json", rows)
    return f"""
        env {{
            job.mode = STREAMING
            {store.checkpoint(**storage)}
            {env}
        }}
        source {{ LocalFile {{ path = in.json, file_format_type = json, schema {{ fields {{ id = int }} }} }} }}
        sink {{ {store.block("out", file_format_type="json", **(sink or {}))} }}
    """


def test_a_signal_ends_the_wait_for_a_lease(faulty, store):
    text = copying_job(faulty, store, [{"id": 1}], lease="1 hour")
    faulty.crash(text, "start-recorded")
    before = last_index(store)
    process = faulty.start(text)
    process.wait_for_log("waiting up to")
    assert "stopped while waiting for the lease" in process.terminate(status=1).stderr
    assert last_index(store) == before


@pytest.mark.parametrize("fate", [SILENT, BUSY])
@pytest.mark.parametrize("asked", ["/index", "/blobs/"], ids=["to plan", "to start"])
def test_a_signal_ends_a_start_against_a_dead_store(engine, store, cleanup, fate, asked):
    dead = threading.Event()

    def decide(method, target):
        if asked in unquote(target) and (asked == "/index" or method == "PUT"):
            dead.set()
        return fate if dead.is_set() else PASS

    link = cleanup(HttpProxy(store.address, decide))
    patience = {"max_retries": 1000, "silence_timeout": "1 hour"}
    process = engine.start(copying_job(engine, store, [{"id": 1}], "job.retry.times = 9", via=link.address, **patience))
    process.wait_until(dead.is_set, "the store to die")
    assert "restarting" not in process.terminate(status=1).stderr
    assert store.files("out") == []


def test_the_last_checkpoint_after_a_signal_outlasts_passing_faults(stream, machine, cleanup):
    link = cleanup(HttpProxy(stream.store.address))
    stream.produce(100)
    process = machine().start(stream.job(via=link.address, lease="1 minute"))
    stream.wait_for_all(process)
    faults = iter([BUSY] * 3)
    link.decide = lambda method, target: next(faults, PASS) if "stopping once" in process.stderr else PASS
    assert "trying again" in process.terminate().stderr
    stream.assert_exact()


def test_a_silent_store_is_asked_only_twice(engine, store, cleanup):
    link = cleanup(HttpProxy(store.address, lambda method, target: SILENT))
    text = copying_job(engine, store, [{"id": 1}], via=link.address, max_retries=1000, silence_timeout="500 ms")
    assert f"{link.address} has been silent for 500 milliseconds" in engine.run(text, status=1).stderr
    assert len(link.requests) == 2


def test_a_finished_batch_job_leaves_no_state(engine, store):
    text = f"""
        env {{ checkpoint.interval = 10, read_limit.rows_per_second = 1, {store.checkpoint()} }}
        source {{ FakeSource {{ row.num = 400, schema {{ fields {{ id = int }} }} }} }}
        transform {{ Sql {{ query = "select id, count(*) as n from t group by id" }} }}
        sink {{ {store.block("out", file_format_type="json")} }}
    """

    def state():
        return [path for path in last_index(store)["files"] if path.startswith("state/")]

    process = engine.start(text)
    process.wait_until(lambda: re.search(r"is complete: [1-9]", process.stderr), "a checkpoint with rows")
    process.terminate()
    assert state()
    engine.run(text.replace("read_limit.rows_per_second = 1,", ""))
    assert sum(row["n"] for row in store.rows("out")) == 400
    assert state() == []
    assert len(store.files("checkpoint/blobs")) == len(last_index(store)["files"])


def test_rewinding(engine, store):
    text = copying_job(engine, store, [{"id": 1}])
    engine.run(text)
    assert "resume" in engine.run(text, "--check").stdout
    engine.run(text)
    assert store.rows("out") == [{"id": 1}]
    engine.run(text, "checkpoint", "rewind", "--to-earliest", "--yes")
    engine.run(text)
    assert store.rows("out") == [{"id": 1}] * 2


def test_dead_letters_in_a_store_are_replayed_once(engine, store):
    text = copying_job(engine, store, [{"id": 1}, {"id": 2**40}], f"dead_letters {{ {store.block('letters')} }}")
    engine.run(text)
    assert store.rows("out") == [{"id": 1}] and len(store.rows("letters")) == 1
    for _ in range(2):
        engine.run(text.replace("id = int", "id = bigint"), "replay")
        assert sorted(row["id"] for row in store.rows("out")) == [1, 2**40]


@pytest.mark.parametrize("damage", ["changed", "missing"])
def test_a_damaged_index_never_starts_the_job_afresh(engine, store, damage):
    text = copying_job(engine, store, [{"id": 1}])
    engine.run(text)
    [index] = indexes(store)
    if damage == "changed":
        store.write(index, store.read(index).replace(b"metadata", b"metadatb"))
    else:
        store.remove(index)
    assert "the checkpoint is corrupt" in engine.run(text, status=1).stderr
    assert store.rows("out") == [{"id": 1}]


def test_https_trusts_only_the_given_authority(engine, s3, cleanup, tls_dir):
    link = cleanup(HttpProxy(s3.address, tls_dir=tls_dir))

    def job(authority):
        storage = {"fs.s3a.endpoint": link.address, "ca_file": str(tls_dir / authority)}
        return copying_job(engine, s3, [{"id": 1}], **storage)

    log = engine.run(job("other-ca.pem"), status=1).stderr
    assert "certificate" in log and "trying again" not in log and link.requests == []
    engine.run(job("ca.pem"))
    assert s3.rows("out") == [{"id": 1}] and link.requests


@pytest.mark.slow
def test_swebhdfs_sends_nothing_in_the_clear(engine, hdfs, cleanup, tls_dir):
    name_node = cleanup(HttpProxy(hdfs.address, tls_dir=tls_dir))

    def job(authority):
        reach = {"webhdfs_address": None, "ca_file": str(tls_dir / authority)}
        text = copying_job(engine, hdfs, [{"id": 1}], sink=reach, **reach)
        return text.replace(hdfs.root_option["fs.defaultFS"], f"swebhdfs://{name_node.address}")

    assert "certificate" in engine.run(job("other-ca.pem"), status=1).stderr and name_node.requests == []
    assert "reached by HTTPS, but its data node" in engine.run(job("ca.pem"), status=1).stderr
    assert hdfs.files() == []

    secured = functools.cache(lambda address: cleanup(HttpProxy(address, tls_dir=tls_dir)).address)
    name_node.relocate = lambda url: (
        urlsplit(url)._replace(scheme="https", netloc=secured(urlsplit(url).netloc)).geturl()
    )
    engine.run(job("ca.pem"))
    assert "resuming" in engine.run(job("ca.pem")).stderr
    assert hdfs.rows("out") == [{"id": 1}]


def test_a_store_without_conditional_writes_is_refused(engine, s3, cleanup):
    link = cleanup(HttpProxy(s3.address, lambda method, target: CLAIM_SUCCESS if method == "PUT" else PASS))
    log = engine.run(copying_job(engine, s3, [{"id": 1}], via=link.address), status=1).stderr
    assert "ignores the condition If-None-Match" in log and s3.files("out") == []


def test_of_processes_that_start_at_once_one_runs(stream, machine):
    stream.produce(100)
    processes = [machine().start(stream.job(lease="1 minute")) for _ in range(4)]
    wait_until(lambda: sum(process.running for process in processes) <= 1, "all but one to end")
    [winner] = [process for process in processes if process.running]
    for loser in set(processes) - {winner}:
        assert "another process is using" in loser.wait(status=1).stderr
    stream.wait_for_all(winner)
    winner.terminate()
    stream.assert_exact()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ('checkpoint.path = "gs://b/c"', "cannot be in gs://"),
        ('checkpoint.path = "hdfs:///c"', "needs a name node"),
        ('state.spill.path = "s3://b/c"', "must be a folder on this machine"),
        ('checkpoint.path = "s3://b/c"\ncheckpoint.storage { secret_key = marker, S3, lease = 0 }', "lease"),
    ],
)
def test_a_place_that_cannot_work_is_refused(engine, closed_address, env, message):
    env = env.replace("S3", f'fs.s3a.endpoint = "http://{closed_address}"')
    text = (
        f"env {{\n{env}\n}}\nsource {{ FakeSource {{ schema {{ fields {{ id = int }} }} }} }}\nsink {{ Console {{}} }}"
    )
    log = engine.run(text, "--check", env=NO_CLOUD, status=2).stderr
    assert message in log and "marker" not in log
