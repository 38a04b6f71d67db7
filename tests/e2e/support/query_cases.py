"""Reads files of query cases, and judges what a query wrote. tests/e2e/queries/README.md describes the files."""

import dataclasses
import re

from .queries import BATCH, STREAMING, Query, Table, difference, respell_row


@dataclasses.dataclass
class Expected:
    rows: list = dataclasses.field(default_factory=list)
    rejections: list = dataclasses.field(default_factory=list)
    columns: list = dataclasses.field(default_factory=list)
    refusal: str = ""
    failure: str = ""
    ordered: bool = False
    only_inserts: bool = False

    def add(self, word, text):
        match word:
            case "gives":
                self.rows += [] if text == "nothing" else [respell_row(text)]
            case "rejects":
                self.rejections.append(text)
            case "columns":
                self.columns = text.split(", ")
            case "refused":
                self.refusal = text
            case "fails":
                self.failure = text
            case "ordered":
                self.ordered = True
            case "appends":
                self.only_inserts = True

    def check_message(self, log):
        errors = "\n".join(line for line in log.splitlines() if " error: " in line)
        for text in (self.refusal or self.failure).split(" ... "):
            assert text.lower() in errors.lower(), f"{text!r} is not in: {log}"

    def check(self, answer):
        assert not (wrong := difference(answer.fold(), self.rows)), f"its rows are wrong:\n{wrong}"
        assert answer.only_inserts or not self.only_inserts, "it retracts rows"
        in_order = [row for _, row in answer.changes]
        assert not self.ordered or in_order == self.rows, f"its order is {in_order}"
        assert not self.columns or answer.columns == self.columns, f"its columns are {answer.columns}"
        causes = list(answer.rejections)
        for text in sorted(self.rejections, key=len, reverse=True):
            cause = next((cause for cause in causes if text in cause), None)
            assert cause, f"it rejects no row for {text!r}, only for {answer.rejections}"
            causes.remove(cause)
        assert not causes, f"it rejects rows for {causes}"


@dataclasses.dataclass
class Case:
    place: str
    query: Query
    library: str = ""
    expected: dict = dataclasses.field(
        default_factory=lambda: {BATCH: Expected(only_inserts=True), STREAMING: Expected()}
    )


_TABLE = re.compile(r"table (\w+) (\{.*\})(?: watermark (\S+) (.+)|( in sqlite))?")
_CHANGE = re.compile(r"(row|delete|update) (.*)")
_EXPECTATION = re.compile(r"(?:(batch|streaming) )?(gives|rejects|columns|refused|fails|ordered|appends)(?: (.*))?")


def _lines(path):
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{path.name}:{number}", line.strip()


def _change(word, values):
    images = [f"[{image}]" for image in values.split(" => ")]
    return {"row": (None, *images), "delete": (*images, None), "update": tuple(images)}[word]


def read_cases(path):
    tables, cases, in_query, library = [], [], False, ""
    for place, line in _lines(path):
        if match := _EXPECTATION.fullmatch(line):
            in_query = False
            for mode in [match[1].upper()] if match[1] else [BATCH, STREAMING]:
                cases[-1].expected[mode].add(match[2], match[3])
        elif in_query:
            assert not line.startswith("query "), f"{place}: the query before this one expects nothing"
            cases[-1].query.sql += "\n" + line
        elif line.startswith("query "):
            in_query = True
            cases.append(Case(place, Query(line.removeprefix("query "), []), library))
        elif line.startswith("library "):
            assert not cases, f"{place}: the library comes before the first query"
            library = line.removeprefix("library ")
        elif match := _TABLE.fullmatch(line):
            assert all(table.name != match[1] for table in tables), f"{place}: a second table of that name"
            watermark = match[3] and (match[3], match[4])
            tables.append(Table(match[1], match[2], watermark=watermark, looked_up=bool(match[5])))
        elif match := _CHANGE.fullmatch(line):
            tables[-1].changes.append(_change(match[1], match[2]))
        else:
            raise AssertionError(f"{place}: cannot read {line}")
    assert cases and not in_query, f"{path.name} does not end with what a query gives"
    for case in cases:
        case.query = Query.over(case.query.sql, tables)
    return cases


_UNIT_TEST_FUNCTIONS = re.compile(r"\b(opaque|tick|calls|odd) ?\(", re.IGNORECASE)
_EXPRESSION_ROWS = 3


def read_stateless_cases(path):
    """Those of tests/transforms/sql/cases_test.cpp that are not refused, and need none of its own functions."""
    one_column = Table("numbers", "{unused = int}", [(None, "[0]")] * _EXPRESSION_ROWS)
    table, cases, values = Table("one", "{unused = int}", [(None, "[0]")]), [], []
    for place, line in _lines(path):
        word, _, text = line.partition(" ")
        if word == "schema":
            table = Table(f"t{place.rpartition(':')[2]}", re.sub(r"= (decimal\(.*?\))", r'= "\1"', text))
        elif word == "row":
            table.changes.append((None, f"[{text}]"))
        elif word == "query":
            cases.append(Case(place, Query(text.replace("\\n", "\n"), [table])))
        elif " => " in line:
            expression, _, outcome = line.partition(" => ")
            word, _, text = outcome.partition(" ")
            if word == "fails":
                cases.append(Case(place, Query(f"select {expression} from t", [one_column])))
                _expect(cases[-1], "rejects", text, _EXPRESSION_ROWS)
            elif word != "refused" and not _UNIT_TEST_FUNCTIONS.search(expression):
                values.append((expression, outcome))
        elif word in ("gives", "fails", "refused"):
            _expect(cases[-1], "rejects" if word == "fails" else word, text)
    if values:  # One query has them all.
        items = ", ".join(f"{expression}\nas c{number}" for number, (expression, _) in enumerate(values))
        cases.append(Case(path.name, Query(f"select {items} from t", [one_column])))
        _expect(cases[-1], "gives", ", ".join(outcome for _, outcome in values), _EXPRESSION_ROWS)
    return [c for c in cases if not c.expected[BATCH].refusal and not _UNIT_TEST_FUNCTIONS.search(c.query.sql)]


def _expect(case, word, text, times=1):
    for expected in list(case.expected.values()) * times:
        expected.add(word, text)
