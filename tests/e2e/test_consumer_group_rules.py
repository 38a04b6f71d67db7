"""What share_partitions refuses, and its Kubernetes manifest. No test here needs a server."""

import kubernetes_validate
import pytest
import yaml

from support import ROOT
from support.groups import shared_job
from support.served import Served, slow_job

SERVERS = "127.0.0.1:1"
REFERENCE = "FakeSource { reference = true, plugin_output = kinds, schema { fields { kind = int } } }"
TOPIC = f'Kafka {{ bootstrap.servers = "{SERVERS}", plugin_input = stream, topic = out, semantics = EXACTLY_ONCE }}'


def table(options=""):
    return f'Jdbc {{ url = "jdbc:postgresql://{SERVERS}/d", user = u, generate_sink_sql = true, table = t, {options} }}'


def job(sink="Console {}", **parts):
    return shared_job(SERVERS, "orders", sink, **parts)


def query(sql, options="", inputs="stream", sources=""):
    transform = f'Sql {{ plugin_input = {inputs}, plugin_output = out, query = "{sql}", {options} }}'
    return job("Console { plugin_input = out }", sources=sources, transform=transform)


def with_reference(sql):
    return query(sql, "scope = checkpoint", "[stream, kinds]", REFERENCE)


REFUSED = {
    "state": (query("select id, count(*) n from stream group by id"), "Sql keeps state"),
    "micro-batches": (query("select count(*) n from stream", "scope = checkpoint"), "Sql keeps state"),
    "unmatched references": (with_reference("select id, kind from kinds left join stream on id = kind"), "keeps state"),
    "another source": (
        slow_job().replace("env {", "env { share_partitions = true,"),
        "FakeSource has no consumer group",
    ),
    "batch": (job().replace("STREAMING", "BATCH"), "set job.mode = STREAMING"),
    "default group": (job().replace(", consumer.group = orders", ""), "needs a consumer.group"),
    "no commits": (job(source="commit_on_checkpoint = false"), "remove commit_on_checkpoint"),
    "two streams": (
        job(
            "Console { plugin_input = stream }\nConsole { plugin_input = more }",
            sources=f'Kafka {{ bootstrap.servers = "{SERVERS}", topic = more, plugin_output = more }}',
        ),
        "is a second stream",
    ),
    "two transactions": (
        job(TOPIC + "\n" + table("plugin_input = stream, is_exactly_once = true")),
        "is a second exactly-once sink",
    ),
    "files": (job("LocalFile { path = out, file_format_type = json }"), "LocalFile cannot commit offsets"),
    "dead letters": (job(env=f"dead_letters {{ {table()} }}"), "cannot keep dead letters"),
    "emptied table": (job(table("data_save_mode = DROP_DATA")), "would apply its save mode"),
    "recreated table": (job(table("schema_save_mode = RECREATE_SCHEMA")), "would apply its save mode"),
    "upserts": (job(table("primary_keys = [id]")), "could put an old row over a newer; set is_exactly_once"),
    "updating query": (
        job(f'Jdbc {{ url = "jdbc:postgresql://{SERVERS}/d", user = u, query = "update t set n = ?" }}'),
        "has a query that may change rows",
    ),
    "sqlite": (job('Jdbc { url = "jdbc:sqlite:a.db", generate_sink_sql = true, table = t }'), "cannot write to SQLite"),
    "learnt columns": (
        job(source="format = raw", transform="Json { source_field = content, replace_row = true }").replace(
            "plugin_output = stream, schema { fields { id = int } }", ""
        ),
        "learns its columns",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_job_that_would_be_wrong_is_refused_before_it_connects(engine, case):
    text, cause = REFUSED[case]
    for arguments in (["--check"], []):
        log = engine.run(text, *arguments, status=2).stderr
        assert cause in log
        assert "--engine flink" in log
    engine.run(text.replace("share_partitions = true", "share_partitions = false"), "--check")


@pytest.mark.parametrize(
    "text",
    [
        job(TOPIC + "\n" + table("plugin_input = stream")),
        job(table("primary_keys = [id], is_exactly_once = true")),
        with_reference("select id, kind from stream left join kinds on id = kind"),
    ],
    ids=["one transaction among other sinks", "exactly-once upserts", "a left join with a reference"],
)
def test_a_job_that_stays_right_is_accepted(engine, text):
    assert "start: joins its consumer group" in engine.run(text, "--check").stdout


@pytest.mark.parametrize("shared", ["true", "false"])
def test_a_query_that_passes_on_only_its_reference_is_refused(engine, shared):
    text = with_reference("select kind from kinds").replace("share_partitions = true", f"share_partitions = {shared}")
    assert "Console gets only the rows of a table that each run reads again" in engine.run(text, status=2).stderr


@pytest.mark.parametrize("command", [["show"], ["rewind", "--to-earliest"]])
def test_there_is_no_checkpoint_to_work_on(engine, command):
    (engine.folder / "job.conf").write_text(job())
    log = engine.run(None, "checkpoint", *command, "--config", "job.conf", status=2).stderr
    assert "has no checkpoint folder" in log


@pytest.fixture
def manifest():
    documents = yaml.safe_load_all((ROOT / "packaging/kubernetes/consumer-group.yaml").read_text())
    return {document["kind"]: document for document in documents}


def container_of(manifest):
    return manifest["Deployment"]["spec"]["template"]["spec"]["containers"][0]


def test_the_manifest_fits_the_schema_of_kubernetes(manifest):
    for document in manifest.values():
        kubernetes_validate.validate(document, "1.37", strict=True)
    container_of(manifest)["livenessProbe"]["periodSecond"] = 1
    with pytest.raises(kubernetes_validate.ValidationError, match="periodSecond"):
        kubernetes_validate.validate(manifest["Deployment"], "1.37", strict=True)


def test_the_manifests_job_is_valid_and_its_probes_are_served(engine, manifest):
    (engine.folder / "secrets").mkdir()
    (engine.folder / "secrets/DB_PASSWORD").write_text("a-password")
    checked = engine.run(manifest["ConfigMap"]["data"]["job.conf"], "--check", "--strict", "--secrets", "secrets")
    assert "start: joins its consumer group" in checked.stdout

    container = container_of(manifest)
    port = container["ports"][0]
    assert container["args"][-2:] == ["--http", f"0.0.0.0:{port['containerPort']}"]
    served = Served(engine, slow_job())
    served.process.wait_for_log("is running")
    for probe in ("livenessProbe", "readinessProbe"):
        assert container[probe]["httpGet"]["port"] == port["name"]
        assert served.ask(container[probe]["httpGet"]["path"]).status == 200
