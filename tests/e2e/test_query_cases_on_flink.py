"""The SQL cases with state, and random queries, give the same rows on a real Flink or are refused by name."""

import collections
import itertools
import json
import random
from decimal import Decimal

import pytest

from support import ROOT, read_json_lines
from support.kafka_sink import read_records
from support.queries import BATCH, STREAMING, Query
from support.query_cases import Case, read_cases
from support.random_queries import Generator, random_tables, seeds

pytestmark = pytest.mark.slow

# The others have what Flink is not given, or what docs/on-flink.md says differs: late rows in files, and retractions
# of rows that are not there.
LEFT_OUT = ("aggregate_udfs", "lookups", "lateness", "join_conditions")

# The beginnings of single queries that meet such a difference.
DIFFERING = {
    BATCH: ("select driver, lap from (select *, row_number() over (partition by driver order by ts desc)",),  # Ties.
    STREAMING: (
        "select sum(x) as total, avg(x) as mean, max(x) as hi from swings",  # NaN is taken out of a sum.
        "select ask, bid from asks a join bids b on a.item = b.item and b.ts between",  # A microsecond decides.
        "select ask, bid from asks a right join",
    ),
}
CASES_IN_JOB = 8
TIMEOUT = 300


def hashable(value):
    """Numbers are equal however they are spelled, and a map has no order."""
    if isinstance(value, dict):
        return frozenset((key, hashable(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(hashable, value))
    return isinstance(value, bool), value


class Trial:
    def __init__(self, engine, kafka, on_flink, mode):
        self._engine, self._kafka, self._on_flink, self._mode = engine, kafka, on_flink, mode
        self._numbers = itertools.count()
        self._updating = set()

    def compare(self, cases):
        admitted = list(filter(self._admits, cases))
        assert len(admitted) >= len(cases) / 2
        jobs = [admitted[first : first + CASES_IN_JOB] for first in range(0, len(admitted), CASES_IN_JOB)]
        mistakes = [mistake for job in jobs for mistake in self._mistakes(job)]
        assert not mistakes, "\n\n".join(mistakes)

    def _admits(self, case):
        """A query that only inserts here must get into a sink that takes nothing else."""
        if self._check(case).status != 0:
            self._updating.add(case.place)
        translated = self._check(case, *self._on_flink)
        assert translated.status == 0 or "cannot be carried over to Flink" in translated.stderr
        return translated.status == 0

    def _mistakes(self, cases):
        """Halves a job that fails, down to the cases that do."""
        try:
            ours, flinks = self._run(cases), self._run(cases, *self._on_flink)
        except AssertionError as error:
            if len(cases) == 1:
                return [f"{cases[0].place}: {cases[0].query.sql}\n{error}"]
            return self._mistakes(cases[: len(cases) // 2]) + self._mistakes(cases[len(cases) // 2 :])
        return [
            f"{case.place}: {case.query.sql}\nlacks {own - other}\nshould not have {other - own}"
            for case, own, other in zip(cases, ours, flinks, strict=True)
            if own != other
        ]

    def _check(self, case, *arguments):
        return self._engine.run(self._text([case], ["unused"]), "--check", *arguments, status=None)

    def _run(self, cases, *arguments):
        targets = [
            self._kafka.create_topic(1) if case.place in self._updating else f"out{next(self._numbers)}"
            for case in cases
        ]
        checkpoints = f"checkpoints{next(self._numbers)}"
        self._engine.run(self._text(cases, targets, checkpoints), *arguments, timeout=TIMEOUT)
        return [self._rows(case, target) for case, target in zip(cases, targets, strict=True)]

    def _rows(self, case, target):
        if case.place not in self._updating:
            return collections.Counter(
                map(hashable, read_json_lines(self._engine.folder / target, parse_float=Decimal))
            )
        rows = collections.Counter()
        for record in read_records(self._kafka, target):
            change = json.loads(record.value(), parse_float=Decimal)
            rows[hashable(change["data"][0])] += 1 if change["type"] == "INSERT" else -1
        return rows

    def _text(self, cases, targets, checkpoints="unused"):
        tables = {table.name: table for case in cases for table in case.query.tables}
        transforms = [
            f"Sql {{ plugin_input = [{', '.join(table.name for table in case.query.tables)}], plugin_output = q{number}"
            f", query = {json.dumps(case.query.sql, ensure_ascii=False)} }}"
            for number, case in enumerate(cases)
        ]
        sinks = [
            f'Kafka {{ plugin_input = q{number}, bootstrap.servers = "{self._kafka.bootstrap}", topic = {target}'
            ", format = canal_json, semantics = EXACTLY_ONCE }"
            if case.place in self._updating
            else f"LocalFile {{ plugin_input = q{number}, path = {target}, file_format_type = json }}"
            for number, (case, target) in enumerate(zip(cases, targets, strict=True))
        ]
        env = [f"job.mode = {self._mode}, checkpoint.path = {checkpoints}"]
        env.append('flink.execution.checkpointing.savepoint-dir = "file:///unused"')
        sections = {"env": env, "source": map(self._source, tables.values()), "transform": transforms, "sink": sinks}
        return "".join(f"{name} {{\n" + "\n".join(lines) + "\n}\n" for name, lines in sections.items())

    def _source(self, table):
        (self._engine.folder / f"{table.name}.json").write_text("".join(f"{line}\n" for line in table.named_records()))
        options = f"path = {table.name}.json, file_format_type = {'json' if table.only_inserts else 'canal_json'}"
        if self._mode == STREAMING:
            options += ", discovery_mode = once"
            if table.watermark:
                options += ', watermark {{ field = {}, delay = "{}" }}'.format(*table.watermark)
        return f"LocalFile {{ plugin_output = {table.name}, {options}, schema {{ fields {table.fields} }} }}"


def cases_of(path, mode):
    def gives_rows(case):
        expected = case.expected[mode]
        return not (expected.refusal or expected.failure or expected.rejections)

    def is_carried_over(case):
        return mode == STREAMING or all(table.only_inserts for table in case.query.tables)

    cases = filter(is_carried_over, filter(gives_rows, read_cases(path)))
    return [case for case in cases if not case.query.sql.startswith(DIFFERING[mode])]


FILES = [
    pytest.param(cases, mode, id=f"{path.stem}-{mode}")
    for path in sorted(ROOT.glob("tests/e2e/queries/*.test"))
    for mode in (BATCH, STREAMING)
    if path.stem not in LEFT_OUT and (cases := cases_of(path, mode))
]


@pytest.fixture
def trial(engine, kafka, on_flink, mode):
    return Trial(engine, kafka, on_flink, mode)


@pytest.mark.parametrize(("cases", "mode"), FILES)
def test_the_cases(trial, cases):
    trial.compare(cases)


@pytest.mark.parametrize("mode", [BATCH, STREAMING])
@pytest.mark.parametrize("seed", seeds("30-31"))  # The last has a NOT IN inside an EXISTS.
def test_random_queries(trial, seed, mode):
    chance = random.Random(seed)
    tables = [table for table, _ in random_tables(chance)]
    for table in tables if mode == BATCH else []:
        table.changes = [(None, after) for _, after in table.changes if after]
    generator = Generator(chance)
    queries = [generator.query().ours() for _ in range(CASES_IN_JOB)]
    trial.compare([Case(str(number), Query.over(sql, tables)) for number, sql in enumerate(queries)])
