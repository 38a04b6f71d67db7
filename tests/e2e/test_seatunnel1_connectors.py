"""The inputs, outputs and serializers of SeaTunnel 1.x."""

import gzip
import io
import json
import re
import tarfile

import pytest

from support import read_json_lines, write_json_lines
from support.files import visible_files
from support.kafka_sink import read_records

TO_FILES = "file { path = out }"
JSON_LINES = "file { path = in, format = json }"
COUNTS = 'sql { sql = "select raw_message as word, count(*) as n from mytable group by raw_message" }'
SERVERS = pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)


def job(source, sink=TO_FILES, filters=""):
    """The input is on line 2, and the output on line 4."""
    return f"spark {{}}\ninput {{ {source} }}\nfilter {{ {filters} }}\noutput {{ {sink} }}\n"


def stream(*parts):
    return job(*parts) + "env { checkpoint.interval = 100 }\n"


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def written(engine):
    return read_json_lines(engine.folder / "out")


def messages(engine):
    return [row["raw_message"] for row in written(engine)]


def content(engine):
    return b"".join(file.read_bytes() for file in visible_files(engine.folder / "out"))


def from_topic(kafka, topic, options="consumer.auto.offset.reset = earliest", name="kafkaStream"):
    address = f'consumer.bootstrap.servers = "{kafka.bootstrap}", consumer.group.id = "{topic}"'
    return f'{name} {{ topics = "{topic}", {address}, {options} }}'


def to_topic(kafka, topic, options=""):
    return f'kafka {{ topic = "{topic}", producer.bootstrap.servers = "{kafka.bootstrap}", {options} }}'


def in_database(database, options):
    name = "mysql" if database.is_mysql_like else "jdbc"
    login = f'url = "{database.url}", user = "{database.user}", password = "{database.password}"'
    return f'{name} {{ {login}, driver = "{database.driver}", {options} }}'


def values(kafka, topic):
    return [record.value() for record in read_records(kafka, topic)]


def run_until_read(engine, kafka, topic, text):
    """Runs a stream until the group's offsets, which follow the checkpoint, are at the end."""
    run = engine.start(text)
    run.wait_until(lambda: kafka.committed_offsets(topic, topic) == kafka.end_offsets(topic), "the group's offsets")
    return run.terminate()


def test_a_folder_is_read_as_spark_reads_it(engine, tmp_path):
    files = {"a.log": "one\n\n  \r\nlast", "b.gz": gzip.compress(b"packed\n"), "c": "bare\n"}
    put(tmp_path / "in", files | dict.fromkeys(["_x", ".y", "_tmp/z", "deeper/z", "d._COPYING_"], "never\n"))
    engine.run(job(f'FILE {{ path = "file://{tmp_path}/in/" }}'), "--strict")
    assert messages(engine) == ["one", "", "  ", "last", "packed", "bare"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("*.log", ["a.log"]), ("m{1,3}", ["m1/x", "m3/y"]), ("m[!1]/?", ["m2/x", "m3/y"]), ("_b.log", ["_b.log"])],
)
def test_a_path_may_be_a_glob(engine, tmp_path, glob, expected):
    put(tmp_path / "in", {name: name for name in ["a.log", "_b.log", "m1/x", "m1/a.log/no", "m2/x", "m3/y"]})
    engine.run(job(f'file {{ path = "in/{glob}" }}'))
    assert messages(engine) == expected


@pytest.mark.parametrize(
    ("options", "text", "fields"),
    [
        ("format = text", "x", {"raw_message": "x"}),
        ("format = json", '{"raw_message": "x", "b": 1}', {"b": 1, "raw_message": "x"}),
        ("format = csv, options.header = true", "a,b\nx,1", {"a": "x", "b": "1"}),
    ],
)
def test_only_the_partition_folders_below_the_path_add_fields(engine, tmp_path, options, text, fields):
    put(tmp_path / "site=a", {"year=2024/city=Oslo/part": text, "year=2025/city=7/part": text})
    engine.run(job(f'file {{ path = "{tmp_path}/site=a", {options} }}'))
    expected = [fields | {"year": 2024, "city": "Oslo"}, fields | {"year": 2025, "city": "7"}]
    assert [list(row.items()) for row in written(engine)] == [list(row.items()) for row in expected]


def test_csv_is_read_and_written_by_sparks_options(engine, tmp_path):
    put(tmp_path / "in", {"1.csv": 'n;text\n1;"a;\\"b"\n', "2.csv": "n;text\n2;NA\n"})
    source = (
        'file { path = in, format = CSV, options { HEADER = true, sep = ";", inferSchema = true, nullValue = NA } }'
    )
    sink = 'file { path = out, serializer = csv, options { header = true, sep = "|", compression = gzip } }'
    engine.run(job(source, sink, 'sql { sql = "select n + 1 as n, text from mytable" }'), "--strict")
    assert gzip.decompress(content(engine)) == b'n|text\n2|"a;\\"b"\n3|\n'


def test_every_regular_member_of_an_archive_is_read_and_an_output_has_one(engine, tmp_path):
    with tarfile.open(tmp_path / "in", "w:gz") as archive:
        for name, text in {"a/b.dat": "北京\n\nopen", ".hidden": "成都\n"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode("gbk"))
            archive.addfile(member, io.BytesIO(text.encode("gbk")))
        archive.add(tmp_path, "folder", recursive=False)
    source = 'file { path = in, serializer = "tar.gz", charset = gbk }'
    engine.run(job(source, 'file { path = out, serializer = "tar.gz", charset = GB18030 }', "split { fields = [a] }"))
    with tarfile.open(fileobj=io.BytesIO(content(engine))) as archive:
        assert [archive.extractfile(member).read().decode("gb18030") for member in archive] == ["北京\n\nopen\n成都\n"]


def test_json_omits_null_fields_at_every_depth(engine, tmp_path):
    rows = [{"a": 1, "b": {"c": 1, "d": [{"e": 1}]}}, {"a": None, "b": {"c": None, "d": [None, {"e": None}]}}, {}]
    write_json_lines(tmp_path / "in", rows)
    result = engine.run(job(JSON_LINES, TO_FILES + "\nstdout { format = json, limit = -1 }"))
    assert result.stdout.splitlines() == ['{"a":1,"b":{"c":1,"d":[{"e":1}]}}', '{"b":{"d":[null,{}]}}', "{}"]
    assert content(engine).decode() == result.stdout


def test_raw_writes_the_only_column_or_else_the_message_and_text_needs_one(engine, tmp_path):
    write_json_lines(tmp_path / "in", [{"a": "x", "b": "y"}, {"b": "z"}])
    engine.run(job(JSON_LINES, "file { path = out, serializer = raw }", "remove { source_field = [b] }"))
    assert content(engine) == b"x\n\n"
    for name, message in (("raw", 'or else "raw_message"'), ("text", "just one column")):
        stderr = engine.run(job(JSON_LINES, f"file {{ path = other, serializer = {name} }}"), status=2).stderr
        assert "job.conf:4:" in stderr and message in stderr


@pytest.mark.parametrize(
    ("mode", "status", "expected"),
    [
        ("", 1, ["old"]),
        ("save_mode = Append", 0, ["new", "old"]),
        ("save_mode = overwrite", 0, ["new"]),
        ("save_mode = ignore", 0, ["old"]),
    ],
)
def test_the_save_modes_of_a_folder(engine, tmp_path, mode, status, expected):
    for line, ending in (("old", 0), ("new", status)):
        put(tmp_path, {"in": line})
        engine.run(job("file { path = in }", f"file {{ path = out, {mode} }}"), status=ending)
    assert sorted(messages(engine)) == expected


def test_the_save_mode_applies_to_the_folder_that_the_time_names(engine, tmp_path):
    put(tmp_path, {"in": "a b", "out/y1999/kept": '{"raw_message": "kept"}'})
    sink = 'file { path = "out/y${now}", path_time_format = yyyy, save_mode = overwrite, partition_by = [k] }'
    for _ in range(2):
        engine.run(job("file { path = in }", sink, "split { fields = [k] }"))
    assert messages(engine) == ["kept", "a b"]
    assert re.fullmatch(r"y2\d\d\d/k=a", str(visible_files(tmp_path / "out")[1].parent.relative_to(tmp_path / "out")))


def test_a_watched_folder_gives_its_new_files_and_each_batch_has_its_own_folder(engine, tmp_path):
    put(tmp_path, {"in/old": "old\n"})
    run = engine.start(stream("fileStream { path = in }", 'file { path = "out/${uuid}" }'))
    run.wait_until(lambda: any(tmp_path.glob(".etl-engine/*/sources/*")), "the start")
    for count, name in enumerate(["first", "second"], 1):
        put(tmp_path, {"new": name + "\n"})
        (tmp_path / "new").rename(tmp_path / "in" / name)
        run.wait_until(lambda count=count: len(written(engine)) == count, name)
    run.terminate()
    assert sorted(messages(engine)) == ["first", "second"]
    assert len({file.parent for file in visible_files(tmp_path / "out")}) == 2


def test_stdout_prints_a_table_lines_or_the_schema(engine, tmp_path):
    write_json_lines(tmp_path / "in", [{"n": n, "r": {"s": "x" * 300}, "raw_message": f"m{n}"} for n in range(150)])

    def printed(options):
        return engine.run(job(JSON_LINES, f"Stdout {{ {options} }}")).stdout

    assert printed("").count("x" * 300) == 100
    assert [json.loads(line)["n"] for line in printed("serializer = json, limit = 2").splitlines()] == [0, 1]
    assert printed("format = json, limit = 0") == ""
    assert printed("serializer = raw, limit = 2") == "m0\nm1\n"
    assert (
        printed("format = schema")
        == "root\n |-- n: bigint\n |-- r: row\n |    |-- s: string\n |-- raw_message: string\n"
    )


def test_the_fake_inputs(engine):
    assert len(engine.run(job("fake {}", "stdout { format = json }")).stdout.splitlines()) == 3
    for options, line in (("content = [a, b]", "[ab]"), ("num_of_fields = 2", r"Random1\d+,Random2\d+")):
        text = stream(f"fakestream {{ rate = 200, {options} }}", "stdout { serializer = raw }")
        run = engine.start(text, file=f"{len(line)}.conf")
        run.wait_until(lambda run=run: run.stdout.count("\n") > 5, "some lines")
        assert all(re.fullmatch(line, printed) for printed in run.terminate().stdout.splitlines())


def test_kafka_gives_topic_and_message_and_the_group_follows_the_checkpoint(engine, kafka):
    source, target = kafka.create_topic(1), kafka.create_topic(1)
    kafka.produce(source, [text.encode("gbk") for text in ("read", "雨", "")])
    kafka.commit_offsets(source, source, {0: 1})
    sinks = to_topic(kafka, target, "serializer = raw, charset = UTF-16LE") + "\n" + TO_FILES
    run_until_read(engine, kafka, source, stream(from_topic(kafka, source, "charset = GBK", "Kafka"), sinks))
    assert [list(row.items()) for row in written(engine)] == [
        [("topic", source), ("raw_message", text)] for text in ("雨", "")
    ]
    assert values(kafka, target) == ["雨".encode("utf-16-le"), b""]


@SERVERS
def test_json_messages_may_bring_new_fields(engine, kafka, database):
    source, target, table = kafka.create_topic(1), kafka.create_topic(1), database.table_name()
    sinks = to_topic(kafka, target) + "\n" + in_database(database, f"table = {table}")
    run = engine.start(
        stream(from_topic(kafka, source, "serializer = json, consumer.startingOffsets = earliest"), sinks)
    )
    for count, row in enumerate([{"a": 1}, {"b": "x"}], 1):
        kafka.produce(source, [row])
        run.wait_until(lambda count=count: database.count(table) == count, "the row")
    run.terminate()
    assert values(kafka, target) == [b'{"a":1}', b'{"b":"x"}']
    assert set(database.rows(table, "a, b")) == {(1, None), (None, "x")}


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", ""),
        ("consumer.startingoffsets = earliest", "abcdef"),
        ('consumer.startingOffsets = """{"TOPIC": {"0": 1, "1": -2, "2": -1}}"""', "bcd"),
        ("consumer.startingOffsets = latest, consumer.startingTimestamp = 4000000000001", "bdf"),
        ('offset.location = "broker"', "abd"),
    ],
)
def test_a_structured_job_starts_as_spark_does_and_then_from_its_checkpoint(engine, kafka, tmp_path, start, expected):
    topic = kafka.create_topic(3, config={"message.timestamp.after.max.ms": str(2**62)})
    for age, texts in enumerate(["ace", "bdf"]):
        kafka.produce(topic, texts, timestamp=4_000_000_000_000 + age)
    kafka.commit_offsets(topic, topic, {0: 0, 1: 1, 2: 2})
    sink = f'file {{ path = out, checkpointLocation = "file://{tmp_path}/kept" }}'
    run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic, start.replace("TOPIC", topic)), sink))
    kafka.produce(topic, ["z"])
    run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic, "consumer.startingOffsets = earliest"), sink))
    assert "".join(sorted(messages(engine))) == expected + "z"
    assert (tmp_path / "kept/metadata").exists()


def test_lost_records_stop_the_job_unless_it_says_otherwise(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, "abc")
    kafka.delete_records(topic, 0, 2)
    start = f'consumer.startingOffsets = """{{"{topic}": {{"0": 0}}}}"""'
    assert "deleted unread" in engine.run(stream(from_topic(kafka, topic, start)), status=1).stderr
    run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic, start + ", consumer.failOnDataLoss = false")))
    assert messages(engine) == ["c"]


def test_a_batch_has_no_more_records_than_max_offsets_per_trigger(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, ["x"] * 7)
    options = "consumer.startingOffsets = earliest, consumer.maxOffsetsPerTrigger = 3"
    run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic, options), TO_FILES, COUNTS))
    counts = [row["n"] for row in written(engine)]
    assert sum(counts) == 7 and max(counts) <= 3


def test_a_schema_adds_fields_and_sparks_columns_are_there_when_they_are_named(engine, kafka):
    topic = kafka.create_topic(1)
    kafka.produce(topic, ['{"age": 7, "at": {"city": "Oslo"}, "tags": ["a"], "other": 1}', "bad"], key="k")
    schema = json.dumps({"age": "integer", "at": {"city": "string"}, "tags": ["string"]})
    source = from_topic(kafka, topic, f'consumer.startingOffsets = earliest, schema = """{schema}"""')
    query = "select age, at.city, tags, `offset`, string(key) as k, length(string(value)) > 3 as is_long from mytable"
    run_until_read(engine, kafka, topic, stream(source, TO_FILES, f'sql {{ sql = "{query}" }}'))
    assert written(engine) == [
        {"age": 7, "city": "Oslo", "tags": ["a"], "offset": 0, "k": "k", "is_long": True},
        {"offset": 1, "k": "k", "is_long": False},
    ]


@SERVERS
@pytest.mark.parametrize(
    ("mode", "second"), [("Update", [("a", 2), ("c", 1)]), ("Complete", [("a", 2), ("b", 1), ("c", 1)])]
)
def test_update_and_complete_give_plain_rows(engine, kafka, database, mode, second):
    source, target, table = kafka.create_topic(1), kafka.create_topic(1), database.table_name()
    option = f"streaming_output_mode = {mode}"
    sinks = [to_topic(kafka, target, option), in_database(database, f"table = {table}, {option}")]
    sinks.append(f"stdout {{ format = json, {option} }}")
    text = stream(from_topic(kafka, source), "\n".join(sinks), COUNTS)
    printed = ""
    for words in ("ab", "ac"):
        kafka.produce(source, words)
        printed += run_until_read(engine, kafka, source, text).stdout
    expected = sorted([("a", 1), ("b", 1), *second])
    records = read_records(kafka, target)
    assert sorted(tuple(json.loads(record.value()).values()) for record in records) == expected
    assert {record.key() for record in records} == {None}
    assert database.rows(table, order_by="1, 2") == expected
    assert sorted(tuple(json.loads(line).values()) for line in printed.splitlines()) == expected


def test_a_row_that_leaves_the_result_is_not_taken_back(engine, kafka):
    source, target = kafka.create_topic(1), kafka.create_topic(1)
    rare = COUNTS.replace('" }', ' having count(*) < 2" }')
    sink = to_topic(
        kafka, target, 'streaming_output_mode = update, trigger_type = ProcessingTime, interval = "0 seconds"'
    )
    for words in ("a", "ab"):
        kafka.produce(source, words)
        run_until_read(engine, kafka, source, job(from_topic(kafka, source), sink, rare))
    assert values(kafka, target) == [b'{"word":"a","n":1}', b'{"word":"b","n":1}']


def test_output_sql_runs_for_each_changed_row(engine, kafka, mysql):
    topic, table = kafka.create_topic(1), mysql.create_table("word varchar(9) primary key, n bigint")
    sink = in_database(mysql, f'output_sql = "replace into {table} values (?, ?)", streaming_output_mode = update')
    for words in ("ab", "a"):
        kafka.produce(topic, words)
        run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic), sink, COUNTS))
    assert mysql.rows(table) == [("a", 2), ("b", 1)]


@SERVERS
def test_the_counts_of_each_micro_batch_are_appended_to_a_table(engine, kafka, database):
    topic, table = kafka.create_topic(1), database.table_name()
    sink = in_database(database, f"table = {table}, save_mode = overwrite")
    for _ in range(2):
        kafka.produce(topic, "a")
        run_until_read(engine, kafka, topic, stream(from_topic(kafka, topic), sink, COUNTS))
    assert database.rows(table) == [("a", 1), ("a", 1)]


@SERVERS
def test_a_table_is_read_and_written_in_each_save_mode(engine, database):
    source, target = database.create_table("id int primary key, name varchar(9)"), database.table_name()
    database.execute(f"insert into {source} values (1, 'a'), (2, null)")

    def copy(options, table=source, status=0):
        sink = in_database(database, f"table = {target}, {options}")
        engine.run(
            job(in_database(database, f'table = "{table}", jdbc.fetchsize = 9'), sink), "--strict", status=status
        )
        return database.rows(target)

    assert copy("save_mode = ignore") == [(1, "a"), (2, None)]
    assert copy("") == [(1, "a"), (1, "a"), (2, None), (2, None)]
    assert len(copy("save_mode = ignore")) == 4
    assert len(copy("save_mode = error", status=1)) == 4
    assert copy("save_mode = overwrite", f"(select name from {source} where id = 1) t") == [("a",)]


KAFKA = 'kafkaStream { topics = t, consumer.group.id = g, consumer.bootstrap.servers = "ADDRESS", %s }'
FILE = "file { path = in }"


@pytest.mark.parametrize(
    ("source", "sink", "place", "message"),
    [
        ("file { path = in, format = parquet }", TO_FILES, "parquet", 'format = "parquet" is not supported; use json'),
        (FILE, "file { path = out, serializer = ORC }", "ORC", 'serializer = "ORC" is not supported'),
        ('file { path = "gs://name/in" }', TO_FILES, '"gs', "a path in gs:// is not supported; mount"),
        ('hdfs { path = "/in" }', TO_FILES, '"/in', 'hdfs needs "path" to be a whole URL'),
        ("alluxio { path = in }", TO_FILES, "alluxio", "the input alluxio is not supported; mount"),
        (FILE, "Clickhouse {}", "Clickhouse", "the output Clickhouse is not supported"),
        (FILE, "stdot {}", "stdot", 'did you mean "stdout"?'),
        ("file { path = in, options.multiLine = true }", TO_FILES, "true", '"options.multiLine" is not supported'),
        ("file { path = in, charset = klingon }", TO_FILES, "klingon", "klingon"),
        ('file { path = "in/{a" }', TO_FILES, '"in/', "not closed"),
        (FILE, "file { path = out, save_mode = merge }", "merge", '"save_mode" can be one of'),
        (FILE, "file { path = out, partition_by = [day] }", "day", 'partition_by names "day"'),
        (FILE, "stdout { limit = -2 }", "-2", '"limit" takes'),
        (KAFKA % 'consumer.startingOffsets = "{1"', TO_FILES, '"{1', '"consumer.startingOffsets" takes'),
        (KAFKA % "consumer.maxOffsetsPerTrigger = 0", TO_FILES, "0 }", '"consumer.maxOffsetsPerTrigger" takes'),
        (KAFKA % 'schema = """{"a": "text"}"""', TO_FILES, '"""', '"schema" has the type "text"'),
        (KAFKA % "", "file { path = out, save_mode = overwrite }", "overwrite", "each batch would replace"),
        (KAFKA % "", "file { path = out, streaming_output_mode = update }", "update", "files take only"),
        (KAFKA % "", "stdout { trigger_type = OneTime }", "OneTime", "OneTime is not supported"),
        (KAFKA % "", "stdout { trigger_type = Continuous }", "stdout", 'needs the option "interval"'),
    ],
)
def test_a_mistake_is_told_at_its_place(engine, closed_address, source, sink, place, message):
    text = job(source.replace("ADDRESS", closed_address), sink)
    stderr = engine.run(text, "--check", status=2).stderr
    before = text[: text.index(place)].split("\n")
    assert f"job.conf:{len(before)}:{len(before[-1]) + 1}:" in stderr
    assert message in stderr


def test_an_unknown_option_warns(engine):
    text = job("file { path = in, format = csv, options.heder = true }", "file { path = out, colour = red }")
    stderr = engine.run(text, "--check").stderr
    assert 'no option "options.heder", so it is ignored; did you mean "options.header"?' in stderr
    assert 'no option "colour"' in stderr


@pytest.mark.parametrize("command", [["--check"], ["explain"], []])
@pytest.mark.parametrize("slip", ["typo = 1", "format = xml"])
def test_secrets_stay_masked(engine, closed_address, tmp_path, command, slip):
    entry = 'org.apache.kafka.common.security.plain.PlainLoginModule required username=\\"u\\" password=\\"hush-1\\";'
    security = f'security.protocol = SASL_PLAINTEXT, sasl.mechanism = PLAIN, sasl.jaas.config = "{entry}"'
    options = re.sub(r"(^|, )(?=s)", r"\1consumer.", security) + ', consumer.ssl.keystore.key = "hush-3"' * (
        "xml" in slip
    )
    source = KAFKA.replace("ADDRESS", closed_address) % f"{options}, {slip}"
    sink = f'mysql {{ url = "jdbc:mysql://{closed_address}/d", user = u, password = "hush-2", table = t, {slip} }}'
    (tmp_path / "job.conf").write_text(job(source, sink))
    result = engine.run(None, *command, "--config", "job.conf", status=None)
    assert "job.conf:2:" in result.stderr
    assert "hush" not in result.stdout + result.stderr
