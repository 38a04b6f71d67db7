"""Spark's dialect in whole jobs. Its expressions are in tests/transforms/sql/spark."""

import json
import re

from support import ROOT, read_json_lines
from support.scripts import give

TABLES = {
    "sales": (
        'shop = string, n = int, amount = string, price = "decimal(5, 2)", tags = "array<string>",'
        ' who { name = string, age = int }, ts = string, none = "null"',
        [
            {"shop": "a", "n": 2000000000, "amount": "1.5", "price": 1.1, "tags": ["x", None]}
            | {"who": {"name": "Ada", "age": 30}, "ts": "2024-05-17 10:01:00"},
            {"shop": "a", "n": 2000000001, "amount": "bad", "price": 2.25, "tags": []}
            | {"who": {"name": "Bo"}, "ts": "2024-05-17 10:09:59"},
            {"shop": "b", "amount": "3", "price": 1, "tags": ["y"], "ts": "2024-05-17 10:10:00"},
            {"n": 1, "amount": "4"},
        ],
    ),
    "ids": ("id = bigint, label = string", [{"id": 3, "label": "three"}, {"id": 1, "label": "one"}]),
}


def answers(engine, queries, dialect):
    """The rows of each query without their nulls, in any order."""
    sources, transforms, sinks = [], [], []
    for name, (fields, rows) in TABLES.items():
        give(engine, name, rows)
        sources.append(
            f"LocalFile {{ plugin_output = {name}, path = {name}, file_format_type = json,"
            f" schema {{ fields {{ {fields} }} }} }}"
        )
    for number, query in enumerate(queries):
        inputs = ", ".join(name for name in TABLES if re.search(rf"\b{name}\b", query))
        transforms.append(
            f"Sql {{ plugin_input = [{inputs}], plugin_output = q{number}, engine = {dialect},"
            f" query = {json.dumps(query)} }}"
        )
        sinks.append(f'LocalFile {{ plugin_input = q{number}, path = "out/{number}", file_format_type = json }}')
    sections = {"source": sources, "transform": transforms, "sink": sinks}
    engine.run("".join(f"{name} {{\n" + "\n".join(blocks) + "\n}\n" for name, blocks in sections.items()))
    return {query: comparable(read_json_lines(engine.folder / f"out/{n}")) for n, query in enumerate(queries)}


def comparable(rows):
    return sorted(json.dumps({name: value for name, value in row.items() if value is not None}) for row in rows)


def test_queries_give_what_spark_gives(engine):
    lines = (ROOT / "tests/e2e/data/spark_queries.txt").read_text().splitlines()[1:]
    cases = {query: comparable(json.loads(rows)) for query, rows in (line.split(" => ") for line in lines)}
    assert answers(engine, list(cases), "SPARK") == cases


def test_a_column_of_the_null_type_is_grouped_joined_and_sorted_in_any_dialect(engine):
    cases = {
        "select none, count(none) as a, sum(none) as b, avg(none) as c, max(none) as d, first_value(none) as e,"
        " count(distinct none) as f, stddev(none) as g, listagg(none) as h from sales group by none": [
            {"a": 0, "f": 0}
        ],
        "select label, shop from ids left join sales on id = none": [{"label": "one"}, {"label": "three"}],
        "select count(*) as pairs from sales a join sales b on a.none = b.none": [{"pairs": 0}],
        "select shop from sales order by none, shop desc limit 1": [{"shop": "b"}],
    }
    assert answers(engine, list(cases), "ZETA") == {query: comparable(rows) for query, rows in cases.items()}
