"""The LocalFile source beyond plain JSON Lines: text, csv, charsets, archives, filters, tables and watched folders."""

import csv
import gzip
import io
import json
import os
import re
import tarfile
import time
import zipfile
import zlib
from pathlib import Path

import pytest

from support import read_json_lines, write_json_lines
from support.files import visible_files
from support.operating import rewind, show

FIELDS = "schema { fields { n = int, s = string } }"
CSV = f"file_format_type = csv, {FIELDS}"
ROWS = [{"n": 1, "s": "茶"}, {"n": 2, "s": "b"}]
TEXT = "1,茶\n2,b\n"
STREAMING = "job.mode = STREAMING, checkpoint.interval = 20"
WATCH = "scan_interval = 10MS, file_settle_time = 1H"


def job(source=CSV, env="", sink="path = out", more=""):
    return f"""
    env {{ {env} }}
    source {{ LocalFile {{ path = in, plugin_output = t, {source} }} }}
    sink {{
      LocalFile {{ plugin_input = t, file_format_type = json, {sink} }}
      {more}
    }}
    """


def numbers(folder):
    return sorted(row["n"] for row in read_json_lines(folder / "out"))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content.encode())
            archive.addfile(info, io.BytesIO(content.encode()))
    return buffer.getvalue()


def gzipped(content):
    return gzip.compress(content.encode() if isinstance(content, str) else content, 1, mtime=0)


def zstd_frame(text):
    """A frame of one stored block, as RFC 8878 lays it out."""
    data = text.encode()
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


MEMBERS = {"d/": "", "d/é.csv": "n,s\n1,茶", "__MACOSX/d/._é.csv": "x", "README": "x", "b.CSV": "\ufeffs,n\nb,2\n"}
BY_NAME = "csv_use_header_line = true"
GOOD_FILES = {
    "mark, CRLF and blank lines": ("", '\ufeff"1",茶\r\n\r\n \r\n2,b'),
    "CR alone": ("", "1,茶\r2,b\r"),
    "extra fields": ("", "1,茶,x\n2,b,\n"),
    "skipped lines": ("skip_header_row_number = 2", "Report\n\n" + TEXT),
    "blank line above the header": ("skip_header_row_number = 1", "\nN,S\n" + TEXT),
    "sep line": ('delimiter = ";", skip_header_row_number = 1', "sep=;\nn;s\n1;茶\n2;b\n"),
    "counted sep line": ("skip_header_row_number = 2", "sep=,\na,b\n" + TEXT),
    "header": (BY_NAME, '\ufeff S ,"x\ny",n\n茶,,1\nb,,2\n'),
    "title and header": (f"{BY_NAME}, skip_header_row_number = 1", "Report\nn,s\n" + TEXT),
    "header that is also counted": (f"{BY_NAME}, skip_header_row_number = 1", "n,s\n" + TEXT),
    "row delimiter": ('file_format_type = text, row_delimiter = "<>"', "1\x01茶<>2\x01b<>"),
    "class of a bar": ('file_format_type = text, field_delimiter = "[|]"', "1|茶\n2|b\n"),
    "classes": ('file_format_type = text, field_delimiter = "[\\\\|]~[$]"', "1|~$茶\n2|~$b\n"),
    "title with another delimiter": ("skip_header_row_number = 2", "Names; sizes\nn,s\n" + TEXT),
    "GBK": ("encoding = gbk", TEXT.encode("gbk")),
    "UTF-16": ("encoding = UTF-16", TEXT.encode("utf-16")),
    "UTF-16LE with a mark": ("encoding = UTF-16LE", ("\ufeff" + TEXT).encode("utf-16-le")),
    "JSON in UTF-16": (
        "file_format_type = json, encoding = UTF-16",
        "\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS).encode("utf-16"),
    ),
    "joined gzip": ("compress_codec = gzip", gzipped("1,茶\n2") + gzipped(",b\n") + bytes(9)),
    "gz in GBK": ("archive_compress_codec = gz, encoding = GBK", gzipped(TEXT.encode("gbk"))),
    "joined zstd": ("compress_codec = zstd", zstd_frame("1,茶\n") + zstd_frame("2,b\n")),
    "zip": (f"archive_compress_codec = zip, {BY_NAME}", zipped(MEMBERS)),
    "tar": (f"archive_compress_codec = tar, {BY_NAME}", tarred(MEMBERS)),
    "tar.gz": (f"archive_compress_codec = TAR_GZ, {BY_NAME}", gzipped(tarred(MEMBERS))),
    "chosen members": (
        'archive_compress_codec = zip, archive_member_pattern = "a.*"',
        zipped({"a": TEXT, "b.csv": "x"}),
    ),
    "gzip in zip": ("archive_compress_codec = zip, compress_codec = gzip", zipped({"a.csv.gz": gzipped(TEXT)})),
}


@pytest.mark.parametrize("name", GOOD_FILES)
def test_each_kind_of_file_gives_the_same_rows(engine, tmp_path, name):
    options, content = GOOD_FILES[name]
    put(tmp_path / "in", content)
    engine.run(job(f"{CSV}, {options}"))
    assert read_json_lines(tmp_path / "out") == ROWS


TAR = tarred({"a.csv": TEXT, "b.csv": TEXT})
ZIP = zipped({"a.csv": TEXT})
BAD_FILES = [
    ("", '1,"a\nb"\nx,c\n', 'in, line 3: .*field n: "x"'),
    ("", "1,a\rx,c\r", "in, line 2: "),
    ("", '1,a\n2,"b\n3,c\n', "in, line 2: .*never closed"),
    ("", "n,s\n" + TEXT, "line 1: the line is a header"),
    ("", "1\ta\n", r'set field_delimiter = "\\t"'),
    ("", "sep=;\n1;a\n", 'set field_delimiter = ";"'),
    ("", TEXT.encode("gbk"), "line 1: .*not UTF-8; set `encoding`"),
    ("", TEXT.encode("utf-16"), "it is UTF-16"),
    ("", ZIP, "archive_compress_codec = zip"),
    ("", TAR, "archive_compress_codec = tar"),
    ("skip_header_row_number = 1", "n;s\n1,5;a\n", 'line 1: .*set field_delimiter = ";"'),
    (BY_NAME, "Report\nn,s\n", "names no column of the schema; skip_header_row_number"),
    (BY_NAME, "n,ss\n1,a\n", 'lacks the column "s"'),
    (BY_NAME, "n,s,n\n1,a,2\n", 'the name "n" twice'),
    (BY_NAME, "n,s\n1,a,b\n", "line 2: .*more fields than the 2 of the header"),
    ("encoding = GBK", b"1,a\n2,\xb2\n", "in, line 2: the bytes B2 at offset 6 are not GBK"),
    ("encoding = GBK", "\ufeff" + TEXT, "byte order mark of UTF-8"),
    ("encoding = UTF-16", TEXT.encode("utf-16")[:-1], "line 2: .*not UTF-16"),
    ("compress_codec = gzip", TEXT, "not compressed with gzip"),
    ("compress_codec = gzip", gzipped(TEXT)[:-3], "cut short"),
    ("compress_codec = gzip", flipped(gzipped(TEXT), -6), "damaged"),
    ("compress_codec = gzip, max_unpacked_bytes = 5", gzipped(TEXT), "limit of 5 bytes; max_unpacked_bytes"),
    ("compress_codec = zstd", zstd_frame(TEXT)[:-1], "cut short"),
    ("archive_compress_codec = zip", zipped({"d/a.csv": '1,"a\nb"\nx,c'}), "in, member d/a.csv, line 3: "),
    ("archive_compress_codec = zip", ZIP[:-30], "cut short"),
    ("archive_compress_codec = zip", flipped(flipped(ZIP, 14), ZIP.index(b"PK\1\2") + 16), "member a.csv.*CRC"),
    ("archive_compress_codec = zip", zipped({"a.txt": TEXT}), 'nothing to read: members such as "a.txt"'),
    ("archive_compress_codec = zip, max_unpacked_bytes = 5", ZIP, "max_unpacked_bytes"),
    ("archive_compress_codec = tar", TAR[:1024], "cut short"),
    ("archive_compress_codec = tar", TAR[:1540], "cut short"),
    ("archive_compress_codec = tar", flipped(TAR, 1025), "damaged"),
    ("archive_compress_codec = tar_gz", flipped(gzipped(TAR + bytes(200_000)), -6), "damaged"),
]


@pytest.mark.parametrize(("options", "content", "cause"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_fault_is_named_with_its_place_and_leaves_no_output(engine, tmp_path, options, content, cause):
    put(tmp_path / "in", content)
    assert re.search(cause, engine.run(job(f"{CSV}, {options}"), status=1).stderr)
    assert not visible_files(tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("file_format_type = Parquet", "not supported; use avro"),
        ("file_format_type = excel", "not supported; use csv"),
        ("file_format_type = null", 'needs the option "file_format_type"'),
        ("file_format_type = raw", "just one column"),
        ("compress_codec = lzo", "not supported; use gzip or zstd"),
        ("tables_configs = [{ file_format_type = orc }]", "not supported; use avro"),
        ("tables_configs = [{ path = a }, { path = b }]", "its own schema.table"),
        ("encoding = UTF-9", "no charset named"),
        ('field_delimiter = "\\\\s+"', "regular expression"),
        ("date_format = dd-MMM-yy", "not a format for a date"),
        ('file_filter_pattern = "*.csv"', "any text is .* and not *"),
        ("read_columns = [S]", 'did you mean "s"'),
        ("discovery_mode = continuous", "needs job.mode = STREAMING"),
        ("scan_interval = soon", "not a duration"),
        ("scan_interval = 10", "not a duration with a unit"),
    ],
)
def test_a_wrong_option_is_refused_by_check(engine, options, cause):
    assert cause in engine.run(job(f"{CSV}, {options}"), "--check", status=2).stderr


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("Report,\na,1\n", 'line 1: "Report," looks like a title'),
        ("a,1\nb\nc\n", 'line 2: "b" has too few fields'),
        ("a,1\n,\n", 'line 2: "," has only empty fields'),
        ("a,1\nTotal,1\n", 'line 2: "Total,1" looks like a line of totals'),
        ("a, 1\n", 'line 1: "a, 1" has a space after each delimiter'),
    ],
)
def test_a_doubtful_record_is_a_row_with_one_warning(engine, tmp_path, content, doubt):
    put(tmp_path / "in", content)
    log = engine.run(job("file_format_type = csv, schema { fields { s = string, n = int } }")).stderr
    assert doubt in log
    assert log.count("warning") == 1
    assert len(read_json_lines(tmp_path / "out")) == content.count("\n")


@pytest.mark.parametrize(
    ("options", "content", "rows", "doubt"),
    [
        ("", "a,b,c\n1,2,3\n", [["a", "b", "c"], ["1", "2", "3"]], "looks like a header"),
        ("skip_header_row_number = 1", "c,b,a\n1,2,3\n", [["1", "2", "3"]], "unless csv_use_header_line is set"),
        ("skip_header_row_number = 1", "a,x,b,c\n1,2,3,4\n", [["1", "2", "3"]], "in other places"),
        ("", "1,2,3\nx|y|z\n", [["1", "2", "3"], ["x|y|z", None, None]], "too few fields"),
        ('delimiter = ";"', "1;x,y,z\n", [["1", "x,y,z", None]], "too few fields"),
        (BY_NAME, "c,a\n3,1\n", [["1", None, "3"]], "lacks a column"),
    ],
)
def test_an_odd_file_that_seatunnel_reads_gives_its_rows_and_a_warning(engine, tmp_path, options, content, rows, doubt):
    put(tmp_path / "in", content)
    fields = "schema { fields { a = string, b = string, c = string } }"
    assert doubt in engine.run(job(f"file_format_type = csv, {fields}, {options}")).stderr
    assert [list(row.values()) for row in read_json_lines(tmp_path / "out")] == rows


def test_one_file_does_not_vouch_for_the_delimiter_of_the_next(engine, tmp_path):
    put(tmp_path / "in/a", TEXT)
    put(tmp_path / "in/b", "3;c\n")
    assert re.search('in/b, line 1: .*set field_delimiter = ";"', engine.run(job(), status=1).stderr)


def test_text_without_a_schema_and_chosen_columns(engine, tmp_path):
    put(tmp_path / "in/day=1/a", 'head\n1,"a\n')
    engine.run(job("file_format_type = csv, skip_header_row_number = 1", sink="path = lines"))
    assert read_json_lines(tmp_path / "lines") == [{"content": '1,"a', "day": "1"}]
    put(tmp_path / "in/day=1/a", '{"a":1,"b":2,"c":3}')
    engine.run(job("file_format_type = json, schema { fields { a = int, b = int, c = int } }, read_columns = [c, a]"))
    assert [list(row.items()) for row in read_json_lines(tmp_path / "out")] == [[("c", 3), ("a", 1), ("day", "1")]]


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ('file_filter_pattern = "a\\\\..*"', [0, 2]),
        ('file_filter_pattern = "in/sub/.*"', [2]),
        ("filename_extension = .txt", [1]),
        ("recursive_file_scan = false", [0, 1]),
        ("read_partitions = [sub]", [2]),
        ('file_filter_modified_start = "1970-01-02 08:00:00", file_filter_modified_end = "1970-01-03 08:00:00"', [1]),
        ("sort_files_by_modification_time = true", [2, 1, 0]),
    ],
)
def test_filters_choose_the_files(engine, tmp_path, options, want):
    for n, name in enumerate(["a.csv", "ba.txt", "sub/a.csv"]):
        put(tmp_path / "in" / name, f"{n},x")
        os.utime(tmp_path / "in" / name, (0, n * 86400))
    engine.run(job(f"{CSV}, {options}"), env={"TZ": "Asia/Shanghai"})
    assert [row["n"] for row in read_json_lines(tmp_path / "out")] == want


@pytest.mark.parametrize("form", ["avro", "debezium_json", "text"])
def test_what_the_sink_packs_is_read_back(engine, tmp_path, form):
    put(tmp_path / "in", TEXT)
    packing = f"file_format_type = {form}, archive_compress_codec = tar_gz"
    engine.run(job(sink=f"path = packed, {packing}"))
    engine.run(job(f"path = packed, {FIELDS}, {packing}", "parallelism = 2"))
    assert read_json_lines(tmp_path / "out") == ROWS


def test_changes_keep_their_order_on_many_lanes(engine, tmp_path):
    for file in range(6):
        changes = ({"op": "c", "before": None, "after": {"n": file * 2000 + n}} for n in range(2000))
        write_json_lines(tmp_path / f"in/{file}", changes)
    source = f"file_format_type = debezium_json, debezium_record_include_schema = false, {FIELDS}"
    engine.run(job(source, "parallelism = 3", "path = out, file_format_type = debezium_json"))
    assert [change["after"]["n"] for change in read_json_lines(tmp_path / "out")] == list(range(12_000))


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.parametrize("form", ["json", "csv", "text"])
def test_a_record_of_16_mib_is_written_and_read(engine, tmp_path, form, codec):
    rows = [ROWS[0], {"n": 1, "s": ('é",' if form == "text" else 'é"\n') * (4 << 20)}, ROWS[1]]
    write_json_lines(tmp_path / "in", rows)
    options = f"file_format_type = {form}, compress_codec = {codec}"
    engine.run(job(f"file_format_type = json, {FIELDS}", sink=f"path = between, {options}"))
    engine.run(job(f"path = between, {FIELDS}, {options}"))
    assert read_json_lines(tmp_path / "out") == rows


@pytest.mark.memory
@pytest.mark.parametrize("form", ["json", "csv"])
def test_ten_times_the_records_take_no_more_memory(engine, tmp_path, form):
    line = json.dumps({"n": 1, "s": "x" * 100}) if form == "json" else "1," + "x" * 100
    peaks = []
    for count in (100_000, 1_000_000):
        put(tmp_path / "in", f"{line}\n" * count)
        # It waits at the end of its input, so its peak can be read.
        source = f"{CSV}, file_format_type = {form}, discovery_mode = continuous"
        env = f"{STREAMING}, checkpoint.path = state{count}"
        process = engine.start(job(source, env, "path = out, sink_columns = [n]"))
        process.wait_for_log(f"{count} rows read")
        peaks.append(process.peak_rss)
        process.terminate()
    assert peaks[1] < peaks[0] + (8 << 20)


@pytest.mark.memory
@pytest.mark.parametrize(
    ("kilobyte", "cause", "most"),
    [(b" " * 1023 + b"\n", "limit of 268435456 bytes", 64), (b'"' + b"x" * 1022 + b'"', "limit of 64 MiB", 200)],
    ids=["unpacked", "record"],
)
def test_a_bomb_is_refused_in_little_memory(engine, tmp_path, kilobyte, cause, most):
    put(tmp_path / "in", gzip.compress(kilobyte * 1024, mtime=0) * 400)
    process = engine.start(job(f"{CSV}, compress_codec = gzip"))
    assert cause in process.wait(1).stderr
    assert process.peak_rss < most << 20


TABLES = """file_format_type = csv, tables_configs = [
  { path = in/a, schema { table = db.a, fields { n = %s } } }
  { path = in/b, file_format_type = json, schema { table = db.b, fields { m = %s } } }
]"""


def test_each_table_has_its_own_files_positions_and_dead_letters(engine, tmp_path):
    put(tmp_path / "in/a/f", "1\n300\n")
    put(tmp_path / "in/b/f", '{"m":2}\n{"m":400}\n')

    def tables(kind):
        env = f"{STREAMING}, dead_letters {{ LocalFile {{ path = bad, file_format_type = json }} }}"
        return job(TABLES % (kind, kind) + ", discovery_mode = once", env, 'path = "out/${table_name}"')

    for _ in range(2):
        engine.run(tables("tinyint"))
    assert list(show(engine, tables("int"))["sources"]["LocalFile:t"]["splits"]) == ["db.a/f", "db.b/f"]
    engine.run(tables("int"), "replay")
    assert sorted(row["n"] for row in read_json_lines(tmp_path / "out/a")) == [1, 300]
    assert sorted(row["m"] for row in read_json_lines(tmp_path / "out/b")) == [2, 400]


def test_a_dead_letter_keeps_its_header_and_needs_no_file(engine, tmp_path):
    put(tmp_path / "in/day=1/a.zip", zipped({"k=v/a.csv": 's,n\n"x\ny",300\n', "b.csv": "n,s\n400,z\n"}))
    env = "dead_letters { LocalFile { path = bad, file_format_type = json } }"
    mended = job(f"{CSV}, {BY_NAME}, archive_compress_codec = zip", env)
    engine.run(mended.replace("n = int", "n = tinyint"))
    assert read_json_lines(tmp_path / "bad")[0]["record"] == 's,n\n"x\ny",300'
    put(tmp_path / "in/day=1/a.zip", zipped({}))
    engine.run(mended, "replay")
    assert read_json_lines(tmp_path / "out") == [{"n": 300, "s": "x\ny", "day": "1"}, {"n": 400, "s": "z", "day": "1"}]


def large_csv(count):
    """Each record has a line that looks like another."""
    text = io.StringIO()
    csv.writer(text).writerows([("s", "n"), *((f'{"é" * (n % 90)}"\nx,-1\n', n) for n in range(count))])
    return text.getvalue()


@pytest.mark.threaded
@pytest.mark.parametrize("kind", ["plain", "UTF-16", "tar.gz"])
def test_kills_give_each_row_once(engine, tmp_path, kind):
    count = 90_000 if kind == "plain" else 20_000
    text = large_csv(count)
    options, pack, copies = {
        "plain": ("", lambda: text, 1),
        "UTF-16": ("encoding = UTF-16", lambda: text.encode("utf-16"), 1),
        "tar.gz": ("archive_compress_codec = tar_gz", lambda: gzipped(tarred({"a.csv": text, "b.csv": text})), 2),
    }[kind]
    put(tmp_path / "in", pack())

    def killable(lanes, delay):
        slow = f"Console {{ plugin_input = few, log.print.delay.ms = {delay} }}"
        few = 'Sql { plugin_input = t, plugin_output = few, query = "select n from t where n % 1000 = 0" }'
        env = f"checkpoint.interval = 10, parallelism = {lanes}"
        return (
            job(f"{CSV}, {BY_NAME}, {options}", env, "path = out, sink_columns = [n]", slow) + f"transform {{ {few} }}"
        )

    for lanes in (2, 1, 3):
        enough = len(visible_files(tmp_path / "out")) + 2
        process = engine.start(killable(lanes, 100))
        process.wait_until(lambda enough=enough: len(visible_files(tmp_path / "out")) >= enough, "more files")
        assert process.kill().status == -9
    assert kind != "plain" or '"in#2"' in (tmp_path / ".etl-engine/job/sources/LocalFile:t").read_text()
    assert "resuming from checkpoint" in engine.run(killable(2, 0)).stderr
    assert numbers(tmp_path) == sorted([*range(count)] * copies)


def test_a_compressed_file_may_grow_and_be_rewound_but_not_change(engine, tmp_path):
    text = job(f"{CSV}, compress_codec = gzip", STREAMING)
    put(tmp_path / "in", gzipped("1\n"))
    engine.run(text)
    put(tmp_path / "in", gzipped("1\n") + gzipped("2\n"))
    for _ in range(2):
        engine.run(text)
    assert numbers(tmp_path) == [1, 2]
    assert "only from its start" in rewind(engine, text, "--to-offset", "in=5", status=2).stderr
    put(tmp_path / "in", gzipped("1\n3\n"))
    assert "in has changed" in engine.run(text, status=1).stderr
    rewind(engine, text, "--to-latest")
    put(tmp_path / "in", gzipped("1\n3\n4\n"))
    engine.run(text)
    rewind(engine, text, "--to-earliest")
    engine.run(text)
    assert numbers(tmp_path) == [1, 1, 2, 3, 4, 4]


def test_a_rewind_of_csv_goes_only_to_the_start_of_a_record(engine, tmp_path):
    put(tmp_path / "in", 's,n\n"a\nb",1\nc,2\n')
    text = job(f"{CSV}, {BY_NAME}", STREAMING)
    engine.run(text)
    assert "the next one starts at 12" in rewind(engine, text, "--to-offset", "in=7", status=2).stderr
    rewind(engine, text, "--to-offset", "in=12")
    engine.run(text)
    assert numbers(tmp_path) == [1, 2, 2]


def test_a_position_that_does_not_tell_of_its_file_is_resumed(engine, tmp_path):
    put(tmp_path / "in/a", "1,a\n")
    engine.run(job(f"{CSV}, discovery_mode = once", STREAMING))
    for path in (tmp_path / ".etl-engine/job").glob("[os]*/*"):
        content = json.loads(path.read_text())
        del content["crc32"]
        position = (content.get("start") or content["positions"]["LocalFile:t"])["a#0"]
        del position["inode"], position["born_ns"], position["modified_ns"]
        text = json.dumps(content)[:-1]
        path.write_text(f'{text},\n  "crc32": "{zlib.crc32(text.encode()):08x}"\n}}\n')
    put(tmp_path / "in/a", "1,a\n2,b\n")
    Watched(engine).expect(1, 2)


class Watched:
    """A streaming job on the folder in/."""

    def __init__(self, engine, options="", lanes=1):
        self.engine = engine
        self.folder = engine.folder / "in"
        self.folder.mkdir(exist_ok=True)
        self.job = job(f"{CSV}, {WATCH}, {options}", f"{STREAMING}, parallelism = {lanes}")
        self.rows = []
        self.start()

    def start(self):
        self.process = self.engine.start(self.job)
        self.process.wait_for_log("is running")

    def append(self, name, content):
        with (self.folder / name).open("ab") as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def settle(self, name):
        os.utime(self.folder / name, (0, time.time() - 7200))

    def expect(self, *more):
        self.rows = sorted([*self.rows, *more])
        self.process.wait_until(lambda: len(numbers(self.engine.folder)) >= len(self.rows), f"the rows {more}")
        assert numbers(self.engine.folder) == self.rows

    def splits(self):
        offsets = self.engine.folder / ".etl-engine/job/offsets"
        last = max(int(path.name) for path in offsets.glob("[0-9]*"))
        try:
            return sorted(json.loads((offsets / str(last)).read_text())["positions"]["LocalFile:t"])
        except FileNotFoundError:
            return None


@pytest.mark.threaded
@pytest.mark.parametrize("lanes", [1, 3])
def test_a_watched_folder_gives_each_row_once_as_files_come_grow_move_and_go(engine, lanes):
    watched = Watched(engine, BY_NAME, lanes)
    watched.append("log", 'n,s\n1,a\n2,"half\n')
    watched.expect(1)
    watched.append("log", 'way"\n3')
    watched.expect(2)
    watched.append("log", "0,c\n")
    watched.expect(30)

    (watched.folder / "log").rename(watched.folder / "log.1")
    watched.append("log", "s,n\nd,4\n")
    watched.append("log.1", "5,e")
    watched.expect(4)
    watched.settle("log.1")
    watched.expect(5)

    watched.process.kill()
    (watched.folder / "log.1").rename(watched.folder / "log.2")
    watched.append("log", "f,6\n")
    watched.start()
    watched.expect(6)

    put(watched.folder / ".next", "n,s\n7,g\n")
    watched.settle(".next")
    (watched.folder / ".next").rename(watched.folder / "log")
    watched.expect(7)
    assert "read from its start as a new file" in watched.process.stderr

    (watched.folder / "log.2").unlink()
    watched.process.wait_until(lambda: watched.splits() == ["log#0"], "the checkpoint to forget a file")
    (watched.folder / "log").unlink()
    watched.append("same", "n,s\n7,g\n")
    watched.expect(7)
    watched.process.terminate()
    watched.start()
    watched.process.terminate()
    watched.expect()


@pytest.mark.threaded
def test_files_that_grow_under_several_lanes_and_kills_give_each_row_once(engine):
    watched = Watched(engine, lanes=3)
    count = 0
    for turn in range(6):
        visible = len(visible_files(engine.folder / "out"))
        while len(visible_files(engine.folder / "out")) < visible + 3 and watched.process.running:
            for _ in range(20):
                watched.append(f"{turn}-{count % 7}" if count % 2 else f"{count % 5}", f"{count},x\n")
                count += 1
        assert watched.process.kill().status == -9
        watched.start()
    watched.expect(*range(count))


def test_a_watched_compressed_file_waits_until_it_has_settled(engine, tmp_path):
    put(tmp_path / "in/old", gzipped("0\n"))
    os.utime(tmp_path / "in/old", (0, 0))
    watched = Watched(engine, "compress_codec = gzip, start_mode = latest")
    watched.append("a", gzipped("1\n")[:12])
    watched.append("b", gzipped("2\n"))
    watched.settle("b")
    watched.expect(2)
    watched.append("a", gzipped("1\n")[12:])
    watched.settle("a")
    watched.expect(1)


def test_a_record_that_grows_after_it_was_taken_as_whole_stops_the_job(engine):
    watched = Watched(engine)
    watched.append("a", "1")
    watched.settle("a")
    watched.expect(1)
    watched.append("a", "2\n")
    assert "in/a, line 1: the record has grown" in watched.process.wait(1).stderr


def test_a_watched_file_that_was_partly_read_must_not_go_or_change(engine, tmp_path):
    put(tmp_path / "in/a", "1,a\n2,b\n")
    text = job(f"{CSV}, {WATCH}", STREAMING)
    engine.run(job(f"{CSV}, discovery_mode = once", STREAMING))
    rewind(engine, text, "--to-offset", "a=4")
    put(tmp_path / "in/a", "7,a\n2,b\n")
    assert "in/a has changed" in engine.run(text, status=1).stderr
    (tmp_path / "in/a").unlink()
    assert "the file a is gone" in engine.run(text, status=1).stderr


def test_an_idle_job_sleeps(engine, tmp_path):
    write_json_lines(tmp_path / "in/a", ROWS)
    process = engine.start(job(f"file_format_type = json, {FIELDS}", "job.mode = STREAMING, parallelism = 2"))
    process.wait_for_log("is running")

    def all_asleep():
        samples = (stat for _ in range(50) for stat in Path(f"/proc/{process.pid}/task").glob("*/stat"))
        return {stat.read_text().rpartition(")")[2].split()[0] for stat in samples} == {"S"}

    process.wait_until(all_asleep, "all threads to sleep")
    process.terminate()
    assert numbers(tmp_path) == [1, 2]
