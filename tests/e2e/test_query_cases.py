"""Runs each SQL case as BATCH, and as a stream with crashes and restores. queries/README.md describes the files."""

import contextlib
import zlib

import pytest

from support import ROOT
from support.queries import BATCH, STREAMING, QueryJob, install_library
from support.query_cases import read_cases, read_stateless_cases

STATEFUL_FILES = sorted((ROOT / "tests/e2e/queries").glob("*.test"))
STATELESS_FILES = sorted((ROOT / "tests/transforms/sql/cases").glob("*.test"))
STATELESS_FILES.remove(ROOT / "tests/transforms/sql/cases/user_functions.test")  # Its functions are in the unit test.

PARALLELISMS = [(2, 3, 1, 2), (1, 2, 3, 1), (3, 1, 2, 3)]
LAST_CRASHES = ["epoch-prepared", "epoch-decided"]


class Judge:
    """Notes every case that is wrong, so that one does not hide the next."""

    def __init__(self, faulty, mode, path):
        self._engine = faulty
        self._mode = mode
        self._variant = zlib.crc32(path.name.encode())
        self._mistakes = []

    def check(self, cases):
        __tracebackhide__ = True
        running = []
        for case in cases:
            expected = case.expected[self._mode]
            if expected.refusal or expected.failure:
                with self._noting(case):
                    job = QueryJob(self._engine, [case.query])
                    message = job.refusal(self._mode) if expected.refusal else job.failure(self._mode)
                    expected.check_message(message)
            else:
                running.append(case)
        if running:
            self._check_together(running)
        if self._mistakes:
            pytest.fail("\n\n".join(self._mistakes), pytrace=False)

    def _check_together(self, cases):
        try:
            answers = self._run(cases)
        except AssertionError as error:
            self._engine.close()
            self._find_culprits(cases, error)
            return
        for case, answer in zip(cases, answers, strict=True):
            with self._noting(case):
                case.expected[self._mode].check(answer)

    def _find_culprits(self, cases, error):
        known = len(self._mistakes)
        if len(cases) > 1 and "timed out" not in str(error):
            self._check_together(cases[: len(cases) // 2])
            self._check_together(cases[len(cases) // 2 :])
        if len(self._mistakes) == known:
            self._note(cases, error)

    def _run(self, cases):
        rejects = any(case.expected[self._mode].rejections for case in cases)
        job = QueryJob(self._engine, [case.query for case in cases], dead_letters=rejects)
        parallelisms = PARALLELISMS[self._variant % len(PARALLELISMS)]
        if self._mode == BATCH:
            return job.run_batch(parallelisms[0])
        return job.run_stream(parallelisms, LAST_CRASHES[self._variant % len(LAST_CRASHES)])

    @contextlib.contextmanager
    def _noting(self, case):
        try:
            yield
        except AssertionError as error:
            self._note([case], error)

    def _note(self, cases, error):
        query = cases[0].query.sql if len(cases) == 1 else "in one job"
        self._mistakes.append(f"{', '.join(case.place for case in cases)}: {query}\n{error}")


@pytest.mark.threaded
@pytest.mark.parametrize("mode", [BATCH, STREAMING])
@pytest.mark.parametrize("path", STATEFUL_FILES, ids=lambda path: path.stem)
def test_queries_with_state(faulty, path, mode):
    cases = read_cases(path)
    if cases[0].library:
        install_library(faulty, cases[0].library)
    Judge(faulty, mode, path).check(cases)


@pytest.mark.parametrize("path", STATELESS_FILES, ids=lambda path: path.stem)
def test_the_unit_tests_queries_as_a_stream(faulty, path):
    Judge(faulty, STREAMING, path).check(read_stateless_cases(path))
