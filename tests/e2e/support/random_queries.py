"""Seeded random tables, and queries over them that mean the same to the engine and to PostgreSQL.

In a query's text, `<<ours|theirs>>` marks where the two are spelt differently.
"""

import dataclasses
import datetime
import itertools
import json
import os
import re

from .queries import Table

INT, TEXT, DECIMAL, DATE, TIMESTAMP, BOOLEAN = "int", "text", "decimal", "date", "timestamp", "boolean"
FIELDS = (
    '{k = int, v = bigint, s = string, m = "decimal(4, 1)", n = "decimal(9, 3)", d = date, t = timestamp, b = boolean, '
    "ts = timestamp}"
)
POSTGRES_FIELDS = (
    'k int, v bigint, s text COLLATE "C", m decimal(4, 1), n decimal(9, 3), d date, t timestamp, b boolean, '
    "ts timestamp"
)
CHANGING, TIMED = ("accounts", "balances"), ("events", "follow_ups")

_HOUR = datetime.datetime(2031, 3, 4, 10)  # Every time and every window lies within it.
_DISORDER_SECONDS = 8
_RECORDS = 60
_MOST_ROWS = 1500  # Of a join, by a rough guess.

_RARER_COLUMNS = {"m": DECIMAL, "n": DECIMAL, "d": DATE, "t": TIMESTAMP, "b": BOOLEAN}
_CONSTANTS = {
    TEXT: ["'a'", "'b'"],
    DECIMAL: ["cast(1.5 as decimal(2, 1))", "cast(-0.25 as decimal(3, 2))"],
    DATE: ["date '1969-12-31'", "date '2031-03-04'"],
    TIMESTAMP: ["timestamp '1969-12-31 23:59:59'", "timestamp '2031-03-04 00:00:00'"],
    BOOLEAN: ["true", "false"],
}
_COMPARABLE = [{INT, DECIMAL}, {DATE, TIMESTAMP}]


def _values(chance, time=None):
    def or_null(value):
        return None if chance.random() < 0.12 else value

    text = chance.choice(["a", "b", "c", "B", "", "é"])
    days = ["1969-12-31", "2031-03-04", "2032-02-29"]
    moment = f"{chance.choice(days)}T{chance.choice(['00:00:00', '00:00:00', '00:00:00.000001', '23:59:59'])}"
    values = [chance.randint(0, 6), chance.randint(-9, 20), text, chance.randint(-2, 6) / 2, chance.randint(-4, 12) / 8]
    values += [chance.choice(days), moment, chance.random() < 0.5]
    return [*map(or_null, values), time and time.isoformat()]


def _changing_table(name, chance):
    rows, changes = [], []
    for _ in range(_RECORDS):
        action = chance.choices(["insert", "copy", "update", "delete"], [5, 1, 3, 2])[0] if rows else "insert"
        before = rows.pop(chance.randrange(len(rows))) if action in ("update", "delete") else None
        after = None if action == "delete" else chance.choice(rows) if action == "copy" else _values(chance)
        if action == "update":  # Some columns stay, and at times all.
            after = [chance.choice(pair) for pair in zip(before, after, strict=True)]
        rows += [after] if after else []
        changes.append(tuple(image and json.dumps(image) for image in (before, after)))
    return Table(name, FIELDS, changes), rows


def _timed_table(name, chance):
    """No row is late. Several files may be read in any order, so there the watermark waits for the end."""
    rows, seconds = [], 600
    for _ in range(_RECORDS * 2 // 3):
        seconds += chance.choice([0, 1, 1, 2, 3, 12])
        time = _HOUR + datetime.timedelta(seconds=seconds - chance.randrange(_DISORDER_SECONDS))
        rows += [_values(chance, time)] * chance.choice([1] * 9 + [2])
    files = chance.choice([1, 1, 3])
    watermark = ("ts", f"{_DISORDER_SECONDS} seconds" if files == 1 else "1 hour")
    return Table(name, FIELDS, [(None, json.dumps(row)) for row in rows], watermark, files), rows


def seeds(usual):
    """Those of ETL_QUERY_SEEDS, which is written as `usual` is: 100-399, or 7."""
    first, _, last = os.environ.get("ETL_QUERY_SEEDS", usual).partition("-")
    return range(int(first), int(last or first) + 1)


def random_tables(chance):
    """Pairs of a Table and the rows that it ends with."""
    return [_changing_table(name, chance) for name in CHANGING] + [_timed_table(name, chance) for name in TIMED]


@dataclasses.dataclass(frozen=True)
class Relation:
    select: str
    columns: dict  # The type of each name. At least one is an INT.
    rows: int  # A guess.
    inputs: tuple = ()  # The relations that it reads, each of which is a query too.
    name: str = ""  # Under which others read it, if it is a CTE.

    def ours(self):
        return re.sub(r"<<(.*?)\|(.*?)>>", r"\1", self._text(), flags=re.DOTALL)

    def theirs(self):
        return re.sub(r"<<(.*?)\|(.*?)>>", r"\2", self._text(), flags=re.DOTALL)

    def parts(self):
        """Each after those that it reads, and itself last."""
        return [*{part.select: part for input_ in self.inputs for part in input_.parts()}.values(), self]

    def _text(self):
        ctes = ",\n".join(f"{part.name} as ({part.select})" for part in self.parts()[:-1] if part.name)
        return f"with {ctes}\n{self.select}" if ctes else self.select


class Generator:
    def __init__(self, chance):
        self._chance = chance
        self._numbers = itertools.count(1)

    def query(self):
        return self._stateful(self._chance.choice([1, 2, 2, 3]))

    # Relations

    def _relation(self, depth):
        if depth == 0:
            relation = self._scan()
        else:
            relation = self._chance.choices([self._stateful, self._union, self._projection], [7, 2, 1])[0](depth)
        return dataclasses.replace(relation, name=self._name("cte")) if self._maybe(0.3) else relation

    def _stateful(self, depth):
        makers = [self._aggregate, self._join, self._join, self._top, self._semi_join, self._distinct, self._scalar]
        timed = [
            self._window_aggregate,
            self._window_aggregate,
            self._window_top,
            self._interval_join,
            self._window_join,
        ]
        if depth == 1 and self._maybe(0.4):
            return self._chance.choice(timed)()
        return self._chance.choice([self._aggregate, *makers])(depth)

    def _input(self, depth):
        return self._relation(self._chance.choice([depth - 1, depth - 1, self._chance.randrange(depth)]))

    def _scan(self):
        table = self._chance.choice(CHANGING * 2 + TIMED)
        columns = self._table_columns()
        return self._select(columns.items(), f"from {table}{self._where(columns, 0.2)}", 30)

    def _table_columns(self, prefix=""):
        rarer = self._sample(_RARER_COLUMNS.items(), self._chance.randint(0, 4))
        return {prefix + name: kind for name, kind in [("k", INT), ("v", INT), ("s", TEXT), *rarer]}

    def _projection(self, depth):
        source = self._input(depth)
        text, columns = self._from(source)
        items = [(self._value(columns, kind), kind) for kind in (INT, *self._kinds(columns, 2))]
        return self._select(items, f"from {text}{self._where(columns, 0.5)}", source.rows, source)

    def _union(self, depth):
        sources = [self._input(depth) for _ in range(self._chance.choice([2, 2, 3]))]
        branches, kinds = [], [INT, *self._kinds(sources[0].columns, 2)]
        for source in sources:
            text, columns = self._from(source)
            branches.append(self._select([(self._value(columns, t), t) for t in kinds], f"from {text}", 0))
        select = "\nunion all ".join(branch.select for branch in branches)
        return Relation(select, branches[0].columns, sum(source.rows for source in sources), tuple(sources))

    def _distinct(self, depth):
        source = self._input(depth)
        text, columns = self._from(source)
        relation = self._select(self._some(columns, 2), f"from {text}", min(source.rows, 40), source)
        return dataclasses.replace(relation, select=relation.select.replace("select", "select distinct", 1))

    def _aggregate(self, depth):
        source = self._input(depth)
        text, columns = self._from(source)
        keys = self._sample(columns.items(), self._chance.choice([0, 1, 1, 1, 2]))
        keys = [(f"{key} % 3" if kind == INT and self._maybe(0.2) else key, kind) for key, kind in keys]
        # Over no rows, a stream gives no row where BATCH gives one.
        having = ([] if keys else ["count(*) > 0"]) + self._having(columns)
        rest = f"from {text}{self._where(columns, 0.2)}{self._group_by([key for key, _ in keys], having)}"
        shown = [key for key in keys if self._maybe(0.9)]
        return self._select(shown + self._calls(columns), rest, min(source.rows, 8 ** len(keys)), source)

    def _join(self, depth):
        left = self._input(depth)
        right = left if left.name and self._maybe(0.5) else self._input(depth)
        if (rows := left.rows * right.rows // 6) > _MOST_ROWS:
            return self._aggregate(depth)
        (left_text, ours), (right_text, theirs) = self._from(left), self._from(right)
        conditions = [self._equality(ours, theirs) for _ in range(self._chance.choice([1, 1, 1, 2]))]
        conditions += [self._condition(ours | theirs)] * self._maybe(0.4)
        kind = self._join_kind()
        if kind != "full" and rows < 50 and self._maybe(0.3):  # PostgreSQL needs an equality for a full join.
            conditions = [f"{self._column(ours, INT)} < {self._column(theirs, INT)}"]
        rest = f"from {left_text}\n{kind} join {right_text}\non {' and '.join(conditions)}"
        items = self._some(ours, 2) + self._some(theirs, 2)
        return self._select(
            items, rest + self._where(ours | theirs, 0.2), max(rows, left.rows, right.rows), left, right
        )

    def _top(self, depth):
        source = self._input(depth)
        text, columns = self._from(source)
        return self._ranked(text, columns, self._sample(columns, self._chance.choice([0, 1, 1, 2])), source)

    def _ranked(self, text, columns, partition, *inputs, bounds=()):
        """The order takes in every column that is shown, so rows that tie are equal."""
        directions = ["<<| nulls first>>", " desc<<| nulls last>>", " asc nulls last", " desc nulls first"]
        order = [column + self._chance.choices(directions, [3, 3, 1, 1])[0] for column in self._sample(columns, 99)]
        over = f"partition by {', '.join([*bounds, *partition])} " * bool(bounds or partition)
        rank = (f"row_number() over ({over}order by {', '.join(order)})", INT)
        inner = self._select([*columns.items(), rank], f"from {text}", 0)
        *shown, (number, _) = inner.columns.items()
        limit = self._chance.choice(["= 1", "= 1", "<= 2", "<= 3", "< 6"])
        rest = f"from ({inner.select}) {self._name('t')} where {number} {limit}"
        return self._select(shown + [(number, INT)] * self._maybe(0.5), rest, 20, *inputs)

    def _semi_join(self, depth):
        left, right = self._input(depth), self._input(depth)
        (left_text, ours), (right_text, theirs) = self._from(left), self._from(right)
        negation = self._chance.choice(["", "not "])
        if self._maybe(0.5):
            value, member = self._equality(ours, theirs).split(" = ")
            where = self._chance.choice(["", f" where {member} is not null", *[self._where(theirs, 1)] * 2])
            test = f"{value} {negation}in (select {member} from {right_text}{where})"
        else:
            conditions = [self._equality(theirs, ours)] + [self._condition(ours | theirs)] * self._maybe(0.5)
            test = f"{negation}exists (select 1 from {right_text} where {' and '.join(conditions)})"
        if self._maybe(0.3):
            test += f" {self._chance.choice(['and', 'or'])} {self._condition(ours)}"
        return self._select(self._some(ours, 3), f"from {left_text}\nwhere {test}", left.rows, left, right)

    def _scalar(self, depth):
        left, right = self._input(depth), self._input(depth)
        (left_text, ours), (right_text, theirs) = self._from(left), self._from(right)
        where = f" where {self._equality(theirs, ours)}" if self._maybe(0.5) else ""
        value = f"(select {self._call(theirs, INT)} from {right_text}{where})"
        if self._maybe(0.5):
            return self._select([*self._some(ours, 2), (value, INT)], f"from {left_text}", left.rows, left, right)
        rest = f"from {left_text}\nwhere {self._column(ours, INT)} {self._comparison()} {value}"
        return self._select(self._some(ours, 3), rest, left.rows, left, right)

    # Event time

    def _windowed(self, window):
        """As `_from`, and then the bounds and the columns that partition its sessions."""
        kind, step, size, offset, partition = window
        table, alias = self._chance.choice(TIMED), self._name("t")
        by = f" partition by {partition}" * bool(partition)
        lengths = [step, size] if kind in ("hop", "cumulate") else [size]
        intervals = ", ".join(map(_seconds, lengths + [offset] * bool(offset)))
        ours = f"(select * from table({kind}(table {table}{by}, descriptor(ts), {intervals})))"
        if self._maybe(0.7):
            ours = ours.removeprefix("(select * from ")[:-1]
        theirs = _sessions(table, size, by) if kind == "session" else _grid_windows(table, kind, step, size, offset)
        columns = self._table_columns(f"{alias}.")
        bounds = [f"{alias}.window_start", f"{alias}.window_end"]
        return f"<<{ours}|({theirs})>> {alias}", columns, bounds, [f"{alias}.{partition}"] * bool(partition)

    def _window(self, kinds=("tumble", "hop", "cumulate", "session")):
        kind, step = self._chance.choice(kinds), self._chance.choice([2, 5, 10])
        if kind == "session":
            return kind, 0, step, 0, self._chance.choice(["", "k", "s"])
        return kind, step, step * self._chance.randint(1, 4), self._chance.choice([0, 0, 1, -3]), ""

    def _window_aggregate(self):
        text, columns, bounds, partition = self._windowed(self._window())
        keys = list(dict.fromkeys(partition + self._sample(columns, self._chance.randint(0, 1))))
        rest = f"from {text}{self._where(columns, 0.3)}{self._group_by(bounds + keys, self._having(columns))}"
        items = [(key, columns[key]) for key in keys] + [_second_of_hour(bound) for bound in bounds]
        return self._select(items + self._calls(columns), rest, 40)

    def _window_top(self):
        text, columns, bounds, partition = self._windowed(self._window())
        return self._ranked(text, columns, partition or self._sample(columns, self._maybe(0.5)), bounds=bounds)

    def _window_join(self):
        window = self._window(["tumble", "hop", "cumulate"])
        (left, ours, our_bounds, _), (right, theirs, their_bounds, _) = self._windowed(window), self._windowed(window)
        conditions = [f"{a} = {b}" for a, b in zip(our_bounds, their_bounds, strict=True)]
        return self._timed_join(left, ours, right, theirs, conditions, [our_bounds[1], their_bounds[0]])

    def _interval_join(self):
        a, b = self._name("t"), self._name("t")
        ours, theirs = (self._table_columns(f"{alias}.") for alias in (a, b))
        bounds = sorted(self._chance.choices(range(-15, 16), k=2))
        low, high = (f"{a}.ts {'-' if bound < 0 else '+'} {_seconds(abs(bound))}" for bound in bounds)
        interval = self._chance.choice([f"{b}.ts between {low} and {high}", f"{b}.ts > {low} and {high} > {b}.ts"])
        left, right = (f"{self._chance.choice(TIMED)} {alias}" for alias in (a, b))
        return self._timed_join(left, ours, right, theirs, [interval], [f"{a}.ts", f"{b}.ts"])

    def _timed_join(self, left, ours, right, theirs, conditions, times):
        conditions = [self._equality(ours, theirs), *conditions] + [self._condition(ours | theirs)] * self._maybe(0.3)
        rest = f"from {left}\n{self._join_kind()} join {right}\non {' and '.join(conditions)}"
        return self._select([*self._some(ours, 2), *self._some(theirs, 2), *map(_second_of_hour, times)], rest, 100)

    # Clauses

    def _select(self, items, rest, rows, *inputs):
        named = [(self._name("c"), text, kind) for text, kind in items]
        select = f"select {', '.join(f'{text} as {name}' for name, text, _ in named)}\n{rest}"
        return Relation(select, {name: kind for name, _, kind in named}, rows, inputs)

    def _from(self, relation):
        """Its text in a FROM, and its columns as they are then named."""
        alias = self._name("t")
        columns = {f"{alias}.{name}": kind for name, kind in relation.columns.items()}
        return f"{relation.name or f'({relation.select})'} {alias}", columns

    def _where(self, columns, odds):
        return f" where {self._condition(columns)}" if self._maybe(odds) else ""

    def _having(self, columns):
        return [f"{self._call(columns, INT)} {self._comparison()} {self._chance.randint(1, 5)}"] * self._maybe(0.3)

    @staticmethod
    def _group_by(keys, having):
        return f" group by {', '.join(keys)}" * bool(keys) + f" having {' and '.join(having)}" * bool(having)

    def _join_kind(self):
        return self._chance.choice(["inner", "left", "right", "full"])

    # Expressions

    def _calls(self, columns):
        kinds = [INT, *self._kinds(columns, self._chance.randint(0, 3))]
        return [(self._call(columns, kind), kind) for kind in kinds]

    def _call(self, columns, kind):
        functions = ["min", "max"] + ["count"] * 2 * (kind == INT) + ["sum", "sum", "avg"] * (kind in (INT, DECIMAL))
        function = self._chance.choice(functions)
        argument = self._value(columns, self._kinds(columns, 1)[0] if function == "count" else kind)
        if kind == BOOLEAN:
            function = f"<<{function}|{'bool_and' if function == 'min' else 'bool_or'}>>"
        argument = "*" if function == "count" and self._maybe(0.3) else "distinct " * self._maybe(0.3) + argument
        call = f"{function}({argument})" + f" filter (where {self._condition(columns)})" * self._maybe(0.25)
        if kind == DECIMAL and function == "avg":
            return f"<<|round(>>{call}<<|, 6)>>"
        return f"<<|trunc(>>{call}<<|)::bigint>>" if kind == INT and function in ("sum", "avg") else call

    def _kinds(self, columns, count):
        return self._chance.choices(list(columns.values()), k=count)

    def _value(self, columns, kind):
        if kind not in columns.values():
            return f"case when {self._condition(columns)} then {' else '.join(_CONSTANTS[kind])} end"
        one, other = self._column(columns, kind), self._column(columns, kind)
        forms = [f"coalesce({one}, {other})", f"case when {self._condition(columns)} then {one} end"]
        forms += [f"{one} + {other}", f"{one} % 4", f"{one} / 2 - 1"] * (kind == INT)
        return one if self._maybe(0.7) else self._chance.choice(forms)

    def _condition(self, columns):
        column, kind = self._chance.choice(list(columns.items()))
        constant = self._chance.randint(0, 6) if kind == INT else self._chance.choice(_CONSTANTS[kind])
        others = [other for other in columns if other != column and columns[other] == kind]
        operand = self._chance.choice(others) if others and self._maybe(0.5) else constant
        test = f"{column} {self._comparison()} {operand}"
        if self._maybe(0.15):
            test = f"{column} is {self._chance.choice(['not ', 'not ', ''])}null"
        return f"({test} or {self._condition(columns)})" if self._maybe(0.2) else test

    def _equality(self, ours, theirs):
        pairs = [(a, b) for a in ours for b in theirs if ours[a] == theirs[b] or {ours[a], theirs[b]} in _COMPARABLE]
        return " = ".join(self._chance.choice(pairs))

    def _comparison(self):
        return self._chance.choice(["<", "<=", ">", ">=", "<>", "<>"])

    def _column(self, columns, kind):
        return self._chance.choice([name for name in columns if columns[name] == kind])

    def _some(self, columns, most):
        """Items for a select, with an INT among them."""
        names = [self._column(columns, INT), *self._sample(columns, self._chance.randint(0, most - 1))]
        return [(name, columns[name]) for name in names]

    def _sample(self, things, most):
        return self._chance.sample(list(things), min(most, len(things)))

    def _maybe(self, odds):
        return self._chance.random() < odds

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"


def _seconds(count):
    return f"interval '{count}' second"


def _second_of_hour(time):
    return f"<<minute({time}) * 60 + second({time})|extract(epoch from {time})::bigint % 3600>>", INT


def _grid_windows(table, kind, step, size, offset):
    """For PostgreSQL: each row with each window of the hour that holds it."""
    grid = step if kind == "hop" else size
    first = _HOUR + datetime.timedelta(seconds=offset - int(_HOUR.replace(tzinfo=datetime.UTC).timestamp()) % grid)
    starts = f"generate_series(timestamp '{first}', timestamp '{first}' + interval '30' minute, {_seconds(grid)})"
    ends = f"generate_series(window_start + {_seconds(step if kind == 'cumulate' else size)}"
    ends += f", window_start + {_seconds(size)}, {_seconds(step)})"
    return (
        f"select * from {table}, {starts} window_start, {ends} window_end where window_start <= ts and ts < window_end"
    )


def _sessions(table, gap, partition):
    """For PostgreSQL: a session's number is the count of longer pauses up to the row."""
    in_order = f"over ({partition} order by ts)"
    pauses = f"select *, ts - lag(ts) {in_order} > {_seconds(gap)} as pause from {table}"
    numbered = f"select *, count(*) filter (where pause) {in_order} as number from ({pauses}) p"
    whole = f"over ({partition + ',' if partition else 'partition by'} number)"
    bounds = f"min(ts) {whole} as window_start, max(ts) {whole} + {_seconds(gap)} as window_end"
    return f"select *, {bounds} from ({numbered}) n"
