"""The file source and sink on S3 and HDFS."""

import gzip
import itertools
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from support import read_json_lines, write_json_lines
from support.http_proxy import BUSY, DROP, LOSE_REPLY, PASS, HttpProxy, failing_once
from support.stores import NO_CLOUD, hocon

SCHEMA = {"fields": {"id": "int", "tag": "string"}}
JSON = {"file_format_type": "json"}
ROWS = [{"id": number, "tag": f"t{number % 3}"} for number in range(30)]
TO_DISK = "LocalFile { path = out, file_format_type = json }"


def job(source, sink, env=""):
    return f"env {{\n{env}\n}}\nsource {{ {source} }}\nsink {{ {sink} }}"


def from_disk(engine, rows):
    write_json_lines(engine.folder / "in.json", rows)
    return f"LocalFile {{ path = in.json, file_format_type = json, schema = {json.dumps(SCHEMA)} }}"


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def on_disk(engine):
    return by_id(read_json_lines(engine.folder / "out"))


def test_partitions_with_awkward_names_are_written_and_read_back(engine, store):
    tags = ["plain", "a b", "a+b", "50%", "a/b", "12:30", "x&y=z?#", "订单", "<tag>;", None]
    rows = [{"id": number, "tag": tag} for number, tag in enumerate(tags * 2)]
    engine.run(job(from_disk(engine, rows), store.block("t", partition_by=["tag"], compress_codec="gzip", **JSON)))
    files = store.files("t")
    assert len(files) == len(tags) and files == store.visible("t")
    plain = next(name for name in files if name.startswith("t/tag=plain/"))
    assert gzip.decompress(store.read(plain)) == b'{"id":0}\n{"id":10}\n'

    engine.run(job(store.block("t", schema={"fields": {"id": "int"}}, compress_codec="gzip", **JSON), TO_DISK))
    assert on_disk(engine) == rows


def test_local_file_takes_a_url_and_the_rest_from_the_environment(engine, store):
    store.write_rows("in/a.json", ROWS)
    options = hocon({"path": store.whole_url("in/a.json"), "schema": SCHEMA} | JSON)
    source = f"LocalFile {{ {options} }}"
    sink = f'LocalFile {{ path = "{store.whole_url("out/")}", file_format_type = json }}'
    assert "can be read" in engine.run(job(source, sink), "--check", "--connect", env=store.environment()).stdout
    assert store.files("out") == []
    engine.run(job(source, sink), env=store.environment())
    assert store.rows("out") == ROWS


def test_a_job_of_seatunnel_1x_reads_a_glob_and_writes(engine, store):
    store.write_rows("in/a.json", ROWS)
    store.write("in/b.txt", b"not JSON\n")
    plugin = store.plugin.removesuffix("File").lower()
    text = f"""
        spark {{}}
        input {{ {plugin} {{ path = "{store.whole_url("in/*.json")}", format = json }} }}
        filter {{}}
        output {{ {plugin} {{ path = "{store.whole_url("out")}", format = json }} }}
    """
    engine.run(text, env=store.environment())
    assert store.rows("out") == ROWS


def test_a_sql_file_reads_and_writes(engine, store):
    store.write_rows("in/a.json", ROWS)
    options = "WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '{}')"
    text = f"""
        CREATE TABLE a (id INT, tag STRING) {options.format(store.whole_url("in"))};
        CREATE TABLE b (id INT, tag STRING) {options.format(store.whole_url("out"))};
        INSERT INTO b SELECT * FROM a;
    """
    engine.run(text, file="job.sql", env=store.environment())
    assert store.rows("out") == ROWS


def test_a_listing_of_several_pages_gives_every_file_once(engine, store, cleanup):
    rows = [{"id": number, "tag": "x"} for number in range(45)]
    for row in rows:
        store.write_rows(f"in/f {row['id']:02}+.json" if row["id"] % 9 else f"in/d{row['id']}/f.json", [row])
    store.write("in/_SUCCESS", b"")
    store.write("in/.hidden", b"not JSON\n")
    link = cleanup(HttpProxy(store.address))
    pages = {"hadoop_s3_properties": {"fs.s3a.paging.maximum": 7}} if store.plugin == "S3File" else {}
    engine.run(job(store.block("in", via=link.address, schema=SCHEMA, **JSON, **pages), TO_DISK))
    assert on_disk(engine) == rows
    assert any("continuation-token=" in target or "startAfter=" in target for _, target in link.requests)


def listing(content):
    return f"<ListBucketResult>{content}</ListBucketResult>".encode()


def test_an_empty_page_does_not_end_a_listing(engine, s3, cleanup):
    def decide(method, target):
        if "list-type" not in target or "continuation-token" in target:
            return PASS
        token = parse_qs(urlsplit(target).query)["prefix"][0] + "!"  # To SeaweedFS it is the key to go on after.
        return listing(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>")

    link = cleanup(HttpProxy(s3.address, decide))
    s3.write_rows("in/a.json", ROWS)
    s3.write_rows("out/old.json", ROWS)
    sink = s3.block("out", via=link.address, data_save_mode="DROP_DATA", **JSON)
    engine.run(job(s3.block("in", via=link.address, schema=SCHEMA, **JSON), sink))
    assert s3.rows("out") == ROWS


def test_keys_that_no_file_system_could_hold_are_all_read(engine, cleanup, closed_address):
    objects = {"in": b"", "in/a.json": b'{"id":1}\n', "in//a.json": b'{"id":2}\n'}

    def serve(method, target):
        url = urlsplit(target)
        if not url.query:
            return objects[url.path.removeprefix("/b/")]
        [prefix] = parse_qs(url.query)["prefix"]
        stamp = "<LastModified>2020-01-01T00:00:00Z</LastModified>"
        inner = "<CommonPrefixes><Prefix>in//</Prefix></CommonPrefixes>" if prefix == "in/" else ""
        return listing(f"<Contents><Key>{prefix}a.json</Key><Size>9</Size>{stamp}</Contents>{inner}")

    link = cleanup(HttpProxy(closed_address, serve))
    place = f'bucket = b, fs.s3a.endpoint = "http://{link.address}", access_key = a, secret_key = unchecked'
    source = f"S3File {{ {place}, path = in, file_format_type = json, schema {{ fields {{ id = int }} }} }}"
    engine.run(job(source, TO_DISK), env=NO_CLOUD)
    assert on_disk(engine) == [{"id": 1}, {"id": 2}]


def test_a_large_file_goes_in_parts_and_comes_back_in_ranges(engine, store, cleanup):
    rows = [{"id": number, "tag": f"{number:01000}"} for number in range(11_000)]
    completions = itertools.count()

    def decide(method, target):  # The first upload is completed unheard.
        return LOSE_REPLY if method == "POST" and "uploadId" in target and next(completions) == 0 else PASS

    link = cleanup(HttpProxy(store.address, decide))
    parts = {"hadoop_s3_properties": {"fs.s3a.multipart.size": "5M"}} if store.plugin == "S3File" else {}
    engine.run(job(from_disk(engine, rows), store.block("big", via=link.address, **JSON, **parts)))
    assert len(store.files("big")) == 1 and store.rows("big") == rows
    if parts:
        third_parts = {target.split("?")[0] for _, target in link.requests if "partNumber=3" in target}
        assert len(third_parts) == 2, "the staged file and its copy"

    engine.run(job(store.block("big", schema=SCHEMA, **JSON), TO_DISK, "parallelism = 2"))
    assert on_disk(engine) == rows


def test_scratch_files_of_partitions_and_archives_stay_on_this_machine(engine, store, cleanup):
    rows = [{"id": number, "tag": f"{number:01000}"} for number in range(2400)]
    link = cleanup(HttpProxy(store.address))
    packing = {"archive_compress_codec": "tar"} | JSON
    sink = store.block("out", via=link.address, partition_by=["p"], **packing)
    spread = 'transform { Sql { query = "select id, tag, mod(id, 12) as p from t" } }'
    engine.run(job(from_disk(engine, rows), sink, "buffer.bytes = 100000") + "\n" + spread)
    assert len(store.files("out")) == 12
    assert [target for _, target in link.requests if ".overflow" in target or ".loose" in target] == []
    engine.run(job(store.block("out", schema=SCHEMA, parse_partition_from_path=False, **packing), TO_DISK))
    assert on_disk(engine) == rows


@pytest.mark.parametrize("fates", [(LOSE_REPLY,), (BUSY, DROP)], ids=["unheard", "refused"])
def test_requests_that_fail_are_sent_again_and_take_effect_once(engine, store, cleanup, fates):
    link = cleanup(HttpProxy(store.address, failing_once(*fates)))
    sink = store.block("out", via=link.address, batch_size=10, **JSON)
    log = engine.run(job(from_disk(engine, ROWS), sink, "job.retry.times = 0")).stderr
    assert "trying again" in log
    assert store.rows("out") == ROWS and len(store.files("out")) == 3


def test_a_store_that_is_away_for_longer_restarts_the_job(engine, store, cleanup):
    store.write_rows("in/a.json", ROWS)
    reads = itertools.count()

    def decide(method, target):
        is_read = method == "GET" and "a.json" in target and "STATUS" not in target
        return BUSY if is_read and next(reads) < 2 else PASS

    link = cleanup(HttpProxy(store.address, decide))
    source = store.block("in", via=link.address, max_retries=1, schema=SCHEMA, **JSON)
    log = engine.run(
        job(source, TO_DISK, "checkpoint.interval = 1000\njob.retry.times = 1\njob.retry.interval.seconds = 0")
    )
    assert "restarting from the checkpoint" in log.stderr
    assert on_disk(engine) == ROWS


def test_no_file_shows_before_its_commit_and_a_commit_that_was_cut_short_is_completed(faulty, store):
    text = job(from_disk(faulty, ROWS), store.block("out", batch_size=10, **JSON), "checkpoint.interval = 3600000")
    faulty.crash(text, "epoch-prepared")
    assert len(store.files("out")) == 3 and store.visible("out") == []
    faulty.crash(text, "file-renamed")
    assert len(store.files("out")) == 3 and store.rows("out") == ROWS[:10]
    faulty.run(text)
    assert len(store.files("out")) == 3 and store.rows("out") == ROWS


def test_save_modes(engine, store):
    def run(mode, status=0, source=None):
        sink = store.block("out", data_save_mode=mode, **JSON)
        return engine.run(job(source or from_disk(engine, ROWS), sink), status=status).stderr

    store.write("out/.kept", b"x")
    run("ERROR_WHEN_DATA_EXISTS")
    assert "holds files already" in run("ERROR_WHEN_DATA_EXISTS", status=1)
    store.write_rows("out/old/a.json", ROWS)
    store.write_rows("outer/a.json", ROWS)
    assert "the job's input" in run("DROP_DATA", status=2, source=store.block("out/old", schema=SCHEMA, **JSON))
    run("DROP_DATA")
    assert store.rows("out") == ROWS and "out/.kept" in store.files("out") and store.rows("outer") == ROWS


def test_a_stream_watches_a_folder_and_resumes(engine, store):
    store.write("in/.keep", b"")
    source = store.block("in", schema=SCHEMA, scan_interval="50MS", file_settle_time="0S", **JSON)
    text = job(source, TO_DISK, "job.mode = STREAMING\ncheckpoint.interval = 100")
    for end in (10, 20, 30):
        process = engine.start(text)
        process.wait_for_log("resuming" if end > 10 else "starting afresh")
        store.write_rows(f"in/{end}.json", ROWS[end - 10 : end])
        process.wait_until(lambda end=end: (engine.folder / "out").exists() and len(on_disk(engine)) >= end, "rows")
        process.terminate()
    assert on_disk(engine) == ROWS


def test_a_file_that_is_replaced_while_it_is_read_stops_the_job(engine, store, cleanup):
    store.write_rows("in/a.json", ROWS)

    def decide(method, target):
        if method == "GET" and "a.json" in target and "STATUS" not in target:
            store.write_rows("in/a.json", ROWS[::-1])
        return PASS

    link = cleanup(HttpProxy(store.address, decide))
    log = engine.run(job(store.block("in", via=link.address, schema=SCHEMA, **JSON), TO_DISK), status=1).stderr
    assert "a.json: it is gone, cut short or replaced" in log


def test_a_missing_input_is_an_error(engine, store):
    log = engine.run(job(store.block("absent", schema=SCHEMA, **JSON), TO_DISK), status=1).stderr
    assert "absent: there is no such file or folder" in log


def test_wrong_keys_end_the_job_at_once_and_are_not_shown(engine, s3):
    keys = {"secret_key": "marker-of-the-secret", "session_token": "marker-of-the-token"}
    result = engine.run(job(from_disk(engine, ROWS), s3.block("out", **keys, **JSON)), status=1)
    assert "S3 answers 403" in result.stderr and "trying again" not in result.stderr
    assert "marker-of" not in result.stderr + result.stdout


def test_a_test_case_stands_in_for_the_store(engine, cleanup, closed_address):
    link = cleanup(HttpProxy(closed_address))
    place = f'bucket = b, fs.s3a.endpoint = "http://{link.address}", access_key = a, secret_key = ${{SECRET}}'
    source = f"S3File {{ {place}, path = in, file_format_type = json, schema = {json.dumps(SCHEMA)} }}"
    env = f'checkpoint.path = "s3://b/c"\ncheckpoint.storage.fs.s3a.endpoint = "http://{link.address}"'
    text = job(source, f"S3File {{ {place}, path = out }}", f"job.mode = STREAMING\n{env}")
    write_json_lines(engine.folder / "case/input.jsonl", ROWS)
    write_json_lines(engine.folder / "case/expected.jsonl", ROWS)
    engine.run(text, "test", "case", env=NO_CLOUD)
    write_json_lines(engine.folder / "case/expected.jsonl", ROWS[1:])
    engine.run(text, "test", "case", env=NO_CLOUD, status=1)
    assert link.requests == []


def test_a_line_break_in_a_key_is_refused(engine, closed_address):
    sink = f'S3File {{ bucket = b, path = out, fs.s3a.endpoint = "http://{closed_address}" }}'
    env = NO_CLOUD | {"AWS_ACCESS_KEY_ID": "id\n", "AWS_SECRET_ACCESS_KEY": "key"}
    assert "holds a line break" in engine.run(job(from_disk(engine, ROWS), sink), env=env, status=2).stderr


@pytest.mark.parametrize("cluster", ["hdfs://127.0.0.1:1", "hdfs://localhost", "swebhdfs://localhost:1"])
def test_a_save_mode_knows_the_input_by_another_address(engine, closed_address, cluster):
    options = "file_format_type = raw, parse_partition_from_path = false"
    source = f'LocalFile {{ path = "webhdfs://{closed_address}/d/in", {options} }}'

    def check(folder, status):
        sink = f'LocalFile {{ path = "{cluster}/{folder}", data_save_mode = DROP_DATA }}'
        return engine.run(job(source, sink), "--check", env=NO_CLOUD, status=status).stderr

    for folder in ("", "d", "d/in"):
        assert "the job's input" in check(folder, status=2)
    check("d/i", status=0)


def test_without_keys_nothing_is_asked(engine, cleanup, closed_address):
    link = cleanup(HttpProxy(closed_address))
    sink = f'S3File {{ bucket = b, path = out, fs.s3a.endpoint = "http://{link.address}" }}'
    engine.run(job(from_disk(engine, ROWS), sink), "--check", env=NO_CLOUD)
    assert "S3 needs keys" in engine.run(job(from_disk(engine, ROWS), sink), env=NO_CLOUD, status=1).stderr
    assert link.requests == []


@pytest.mark.slow
def test_the_active_name_node_of_a_name_service_is_found(engine, hdfs, closed_address):
    site = {
        "dfs.ha.namenodes.localhost": "one, two",
        "dfs.namenode.http-address.localhost.one": closed_address,
        "dfs.namenode.http-address.localhost.two": hdfs.address,
    }
    properties = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in site.items())
    (engine.folder / "hdfs-site.xml").write_text(f"<configuration>{properties}</configuration>")
    options = {"fs.defaultFS": "hdfs://localhost", "webhdfs_address": None, "hdfs_site_path": "hdfs-site.xml"}
    engine.run(job(from_disk(engine, ROWS), hdfs.block("out", max_retries=0, **options, **JSON)))
    assert hdfs.rows("out") == ROWS


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        ("S3File { path = out, S3 }", 'needs the option "bucket"'),
        ('S3File { bucket = "hdfs://localhost", path = out, S3 }', 'needs "bucket" to be like'),
        ('S3File { bucket = "s3a://id:marker/of-secret@b", path = out, S3 }', "names only a bucket"),
        ('S3File { bucket = b, path = "a/../b", S3 }', 'must not hold ".."'),
        (
            "S3File { bucket = b, path = out, S3\n"
            "fs.s3a.aws.credentials.provider = com.amazonaws.auth.InstanceProfileCredentialsProvider }",
            "keys come only from the job or the environment",
        ),
        (
            'S3File { bucket = b, path = out, S3, hadoop_s3_properties { "fs.s3a.encryption.algorithm" = SSE-C } }',
            "fs.s3a.encryption.algorithm is not supported",
        ),
        ('HdfsFile { fs.defaultFS = "webhdfs://HOST", path = "/a", kerberos_principal = u }', "Kerberos"),
        ('HdfsFile { fs.defaultFS = "webhdfs://HOST", path = a }', "must begin with a slash"),
        ('LocalFile { path = "gs://b/out" }', "or in s3://, hdfs:// or webhdfs://"),
    ],
)
def test_what_cannot_work_is_refused_by_name(engine, closed_address, sink, message):
    sink = sink.replace(", S3", ', fs.s3a.endpoint = "http://HOST"').replace("HOST", closed_address)
    result = engine.run(job(from_disk(engine, ROWS), sink), "--check", env=NO_CLOUD, status=2)
    assert message in result.stderr and "marker" not in result.stderr and "of-secret" not in result.stderr
