"""Random queries over random changelogs must fold to what PostgreSQL answers for the final tables.

ETL_QUERY_SEEDS=100-399 runs those seeds in place of the usual few, and ETL_QUERY_SEEDS=7 only that one.
"""

import contextlib
import datetime
import decimal
import random
import re

import psycopg
import pytest

from support.queries import BATCH, STREAMING, Digits, Query, QueryJob, difference, row_text
from support.random_queries import POSTGRES_FIELDS, Generator, random_tables, seeds

QUERIES_IN_JOB = 12
TINY_STATE = "state.memory.bytes = 1"


def plain_value(value):
    """One of PostgreSQL's, as the engine writes it in JSON."""
    if isinstance(value, decimal.Decimal):
        return Digits(f"{value:f}")
    return value.isoformat() if isinstance(value, datetime.date) else value


def without_scale(row):
    """PostgreSQL's decimals have a scale for each value, and the engine's for each column."""
    return re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", row)


class Trial:
    def __init__(self, faulty, postgres, seed, mode):
        self._engine, self._postgres, self._mode = faulty, postgres, mode
        self._chance = random.Random(seed)
        self._parallelisms = self._chance.sample([1, 2, 3, 4], 4)
        self._last_crash = self._chance.choice(["epoch-prepared", "epoch-decided"])
        self._settings = TINY_STATE if seed % 3 == 2 else ""
        self._tables = []
        postgres.execute("SET jit = off")  # Compiling would take far longer than these queries do.
        for table, rows in random_tables(self._chance):
            self._tables.append(table)
            postgres.execute(f"CREATE TEMPORARY TABLE {table.name} ({POSTGRES_FIELDS})")
            values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
            postgres.execute(f"INSERT INTO {table.name} VALUES {values}", *(value for row in rows for value in row))
            postgres.execute(f"ANALYZE {table.name}")

    def draw_queries(self):
        """Most of those that give no row are passed over."""
        generator, relations = Generator(self._chance), []
        while len(relations) < QUERIES_IN_JOB:
            with contextlib.suppress(psycopg.errors.FeatureNotSupported):  # A full join whose key is a constant.
                if self._wanted(relation := generator.query()) or self._chance.random() < 0.2:
                    relations.append(relation)
        return relations

    def first_mistake(self, relations):
        """A relation that is wrong and a report on it, or None."""
        job = QueryJob(self._engine, [self._query(relation) for relation in relations], settings=self._settings)
        try:
            if self._mode == BATCH:
                answers = job.run_batch(self._parallelisms[0])
            else:
                answers = job.run_stream(self._parallelisms, self._last_crash)
        except AssertionError as error:
            self._engine.close()
            alone = (self.first_mistake([relation]) for relation in relations if len(relations) > 1)
            culprit = None if "timed out" in str(error) else next(filter(None, alone), None)
            return culprit or self._report(relations[-1], f"the job of {len(relations)} queries failed: {error}")
        for relation, answer in zip(relations, answers, strict=True):
            try:
                wrong = difference(map(without_scale, answer.fold()), map(without_scale, self._wanted(relation)))
                assert not wrong, f"its rows are wrong:\n{wrong}"
            except AssertionError as error:
                return self._report(relation, error)
        return None

    def _query(self, relation):
        return Query.over(relation.ours(), self._tables)

    def _wanted(self, relation):
        return [row_text(map(plain_value, row)) for row in self._postgres.query(relation.theirs())]

    def _report(self, relation, error):
        query = self._query(relation)
        lines = [f"at the parallelisms {self._parallelisms} {self._settings}", query.sql, str(error), "", "As a case:"]
        for table in query.tables:
            watermark = " watermark {} {}".format(*table.watermark) if table.watermark else ""
            lines.append(f"table {table.name} {table.fields}{watermark}")
            for images in table.changes:
                word = "row" if images[0] is None else "delete" if images[1] is None else "update"
                lines.append(f"  {word} {' => '.join(image[1:-1] for image in images if image)}")
        lines += [f"query {query.sql}", *(f"  gives {row}" for row in self._wanted(relation) or ["nothing"])]
        return relation, "\n".join(lines)


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [BATCH, STREAMING])
@pytest.mark.parametrize("seed", seeds("0-5"))
def test_random_queries_give_what_postgresql_does(faulty, postgres, seed, mode):
    trial = Trial(faulty, postgres, seed, mode)
    if mistake := trial.first_mistake(trial.draw_queries()):
        relation, report = mistake
        if "timed out" not in report:  # The first of its parts that is wrong makes a smaller case.
            _, report = trial.first_mistake(relation.parts()) or mistake
        pytest.fail(f"ETL_QUERY_SEEDS={seed}, {mode}, {report}", pytrace=False)
