"""Runs many queries in one job: as BATCH, or as a stream that crashes three times and is restored after each."""

import collections
import contextlib
import dataclasses
import itertools
import json
import re
import shutil
import sqlite3

from .files import read_json_lines, visible_files

BATCH, STREAMING = "BATCH", "STREAMING"


@dataclasses.dataclass
class Table:
    name: str
    fields: str  # As in a job file: {id = int}.
    changes: list = dataclasses.field(default_factory=list)  # Pairs of JSON arrays, before and after; one may be None.
    watermark: tuple | None = None  # The field and the delay.
    files: int = 1  # Inserts are dealt to so many, and keep their order only in one.
    looked_up: bool = False  # It lies in SQLite, whole from the start, and has only inserts.

    @property
    def only_inserts(self):
        return all(before is None for before, _ in self.changes)

    def records(self):
        if self.only_inserts:
            return [after for _, after in self.changes]
        return [self._debezium_record(*images) for images in self.changes]

    def named_records(self):
        """As objects, and changes in Canal's format. Flink reads those."""
        for before, after in self.changes:
            record = {"type": "INSERT" if before is None else "DELETE" if after is None else "UPDATE"}
            record |= {"data": [self._object(after or before)], "old": before and after and [self._object(before)]}
            yield _text(self._object(after) if self.only_inserts else record)

    def store(self, database):
        columns = self.fields[1:-1].replace(" = string", " text").replace(" =", "")
        rows = [json.loads(record) for record in self.records()]
        with contextlib.closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(f"CREATE TABLE {self.name} ({columns})")
            connection.executemany(f"INSERT INTO {self.name} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def _object(self, image):
        names = re.findall(r"(\w+) =", re.sub(r"\{.*?\}", "", self.fields[1:]))
        return image and dict(zip(names, json.loads(image, parse_float=Digits), strict=True))

    def _debezium_record(self, before, after):
        operation = "c" if before is None else "d" if after is None else "u"
        return _text({"op": operation, "before": self._object(before), "after": self._object(after)})


@dataclasses.dataclass
class Query:
    sql: str
    tables: list
    output_mode: str = ""

    @classmethod
    def over(cls, sql, tables):
        """It reads those of the tables whose names it holds as words."""
        return cls(sql, [table for table in tables if re.search(rf"\b{table.name}\b", sql)])


@dataclasses.dataclass
class Answer:
    """What a query wrote. A row is the text of its JSON values, as in `1, "a", null`."""

    changes: list  # Pairs of 1 or -1 and a row, in the order of their epochs and then of each writer.
    columns: list  # Empty if there is no row.
    rejections: list  # The causes in its dead letters.

    @property
    def only_inserts(self):
        return all(sign > 0 for sign, _ in self.changes)

    def fold(self):
        rows = collections.Counter()
        for sign, row in self.changes:
            rows[row] += sign
            assert rows[row] >= 0, f"it retracts the row {row}, which is not there"
        return sorted(rows.elements())


class Digits(str):
    """A JSON number with a fraction, as it was written."""


def _text(value):
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_text(key)}:{_text(member)}" for key, member in value.items()) + "}"
    return value if isinstance(value, Digits) else json.dumps(value, ensure_ascii=False)


def row_text(values):
    return ", ".join(map(_text, values))


def respell_row(text):
    """In the one spelling that an Answer has."""
    return row_text(json.loads(f"[{text}]", parse_float=Digits))


def difference(found, wanted):
    """Of two lists of rows in any order; empty if there is none."""
    found, wanted = collections.Counter(found), collections.Counter(wanted)
    sides = {"lacks": wanted - found, "should not have": found - wanted}
    return "\n".join(f"  it {verb} {row}" for verb, rows in sides.items() for row in sorted(rows.elements())[:10])


def install_library(engine, name):
    """Makes that one of tests/udf/libraries the only one that the engine's jobs load."""
    shutil.rmtree(engine.folder / "lib", ignore_errors=True)
    shutil.copytree(engine.binary.parent / "tests/udf/libraries" / name, engine.folder / "lib")


class QueryJob:
    """Has a new folder below the engine's. `settings` are further lines of `env`."""

    def __init__(self, engine, queries, *, settings="", dead_letters=False):
        self._engine = engine
        self._queries = queries
        self._tables = list({table.name: table for query in queries for table in query.tables}.values())
        self._folder = next(path for n in itertools.count() if not (path := engine.folder / f"job{n}").exists())
        self._settings = settings
        if dead_letters:
            self._settings += f'\n  dead_letters {{ LocalFile {{ path = "{self._folder}/letters" }} }}'
        self._sizes = {}
        self._folder.mkdir()
        for table in self._tables:
            if table.looked_up:
                table.store(self._folder / "lookups.db")
        self._feed(0)

    def refusal(self, mode):
        return self._engine.run(self._text(mode, 1), "--check", status=2).stderr

    def failure(self, mode):
        self._feed(1)
        return self._engine.run(self._text(mode, 2), status=1).stderr

    def run_batch(self, parallelism):
        self._feed(1)
        self._engine.run(self._text(BATCH, parallelism))
        return self._answers()

    def run_stream(self, parallelisms, last_crash="epoch-prepared"):
        """Takes a FaultyEngine, and a parallelism for each of four runs. Each crash is also a power cut.

        The first two runs are killed once a checkpoint holds one more third of each table. The third reads the rest,
        and dies at that point of its only checkpoint.
        """
        first, second, third, last = parallelisms
        for share, parallelism in ((1 / 3, first), (2 / 3, second)):
            self._feed(share)
            process = self._engine.start(self._text(STREAMING, parallelism, waits=True))
            process.wait_until(self._has_committed_all, "a checkpoint of all rows so far")
            process.kill()
            self._engine.power_cut()
        self._feed(1)
        self._engine.crash(self._text(STREAMING, third), last_crash)
        self._engine.power_cut()
        self._engine.run(self._text(STREAMING, last))
        return self._answers()

    def _feed(self, share):
        """Lets the files grow to that share of their records."""
        for table in (table for table in self._tables if not table.looked_up):
            folder = self._folder / "in" / table.name
            folder.mkdir(parents=True, exist_ok=True)
            records = table.records()[: round(share * len(table.changes))]
            for number in range(table.files):
                content = "".join(record + "\n" for record in records[number :: table.files]).encode()
                with (folder / f"{number}.json").open("ab") as file:
                    file.write(content[file.tell() :])
                self._sizes[table.name, f"{number}.json"] = len(content)

    def _has_committed_all(self):
        checkpoints = self._folder / "checkpoints"
        epochs = [int(file.name) for file in visible_files(checkpoints / "commits") if file.name.isdigit()]
        try:
            positions = json.loads((checkpoints / "offsets" / str(max(epochs, default=0))).read_bytes())["positions"]
        except FileNotFoundError:  # There is none yet, or it was just pruned.
            return False
        read = collections.Counter()
        for source, splits in positions.items():
            for split, position in splits.items():
                read[source.partition(":")[2], split.partition("#")[0]] += position["next"] - position["begin"]
        return all(read[file] == size for file, size in self._sizes.items())

    def _answers(self):
        letters = read_json_lines(self._folder / "letters")
        answers = []
        for number in range(len(self._queries)):
            records = read_json_lines(self._folder / "out" / str(number), parse_float=Digits)
            rows = [(-1, record["before"]) if record["op"] == "d" else (1, record["after"]) for record in records]
            causes = [letter["cause"] for letter in letters if re.search(rf":query{number}\b", letter["stage"])]
            changes = [(sign, row_text(row.values())) for sign, row in rows]
            answers.append(Answer(changes, list(rows[0][1]) if rows else [], causes))
        return answers

    def _text(self, mode, parallelism, *, waits=False):
        checkpoints = f'checkpoint.path = "{self._folder}/checkpoints", checkpoint.interval = {20 if waits else 600000}'
        sources = [self._source(table, mode, waits) for table in self._tables]
        transforms = [
            f"Sql {{ plugin_input = [{', '.join(table.name for table in query.tables)}], plugin_output = query{number}"
            f"\n    query = {json.dumps(query.sql, ensure_ascii=False)} }}"
            for number, query in enumerate(self._queries)
        ]
        sinks = [
            f'LocalFile {{ plugin_input = query{n}, path = "{self._folder}/out/{n}", file_format_type = debezium_json'
            f"{query.output_mode and ', output_mode = '}{query.output_mode} }}"
            for n, query in enumerate(self._queries)
        ]
        env = [f"job.mode = {mode}, parallelism = {parallelism}", checkpoints * (mode == STREAMING), self._settings]
        sections = {"env": env, "source": sources, "transform": transforms, "sink": sinks}
        return "".join(f"{name} {{\n  " + "\n  ".join(lines) + "\n}\n" for name, lines in sections.items())

    def _source(self, table, mode, waits):
        if table.looked_up:
            url = f"jdbc:sqlite:{self._folder}/lookups.db"
            return f'Jdbc {{ plugin_output = {table.name}, url = "{url}", table_path = {table.name} }}'
        options = [
            f'plugin_output = {table.name}, path = "{self._folder}/in/{table.name}"',
            f"file_format_type = {'json' if table.only_inserts else 'debezium_json'}",
            f"schema {{ fields {table.fields} }}",
        ]
        if mode == STREAMING:
            options.append(f"discovery_mode = {'continuous' if waits else 'once'}")
            if table.watermark:
                options.append('watermark {{ field = {}, delay = "{}" }}'.format(*table.watermark))
        return f"LocalFile {{ {', '.join(options)} }}"
