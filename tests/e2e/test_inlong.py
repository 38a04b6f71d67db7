"""InLong's groups."""

import itertools
import json

import pytest

from support import ROOT
from support.kafka_sink import read_records
from support.scripts import give, written

TYPES = {"id": "int", "n": "long", "ts": "timestamp", "opens": "timestamp"}  # Other fields are strings.
EVENTS = [
    {"id": 1, "text": "a-b1-c", "ts": "2024-03-01 10:00:05"},
    {"id": 1, "text": '{"x": {"k": "deep"}}', "ts": "2024-03-01 10:00:40"},
    {"id": 2, "text": "it's", "ts": "2024-03-01 10:01:00"},
    {"id": None, "text": None, "ts": "2024-03-01 10:01:30"},
]


def field(name, node=None):
    return {"type": "field", "name": name, "nodeId": node, "formatInfo": {"type": TYPES.get(name, "string")}}


def constant(value):
    return {"type": "stringConstant" if isinstance(value, str) else "constant", "value": value}


def function(tag, **properties):
    return {
        "type": tag,
        **{key: value if isinstance(value, dict | list) else constant(value) for key, value in properties.items()},
    }


def window(tag):
    return function(
        tag, timeAttr=field("ts"), interval="1", timeUnit={"type": "timeUnitConstant", "timeUnit": "MINUTE"}
    )


def comparison(source, operator, target, logic="empty"):
    tags = {"logicOperator": {"type": logic}, "compareOperator": {"type": operator}}
    if isinstance(target, list):
        return function("multiValueFilter", source=source, targets=[constant(value) for value in target], **tags)
    return function("singleValueFilter", source=source, target=target, **tags)


def mapped(tag, node_id, outputs, **properties):
    """`outputs` has the value of each field; None for the input's field of that name."""
    relations = [
        {"type": "fieldRelation", "inputField": value or field(name), "outputField": field(name)}
        for name, value in outputs.items()
    ]
    return {
        "type": tag,
        "id": node_id,
        "fields": [field(name) for name in outputs],
        "fieldRelations": relations,
        **properties,
    }


def extract(node_id="1"):
    watermark = {"type": "watermark", "timeAttr": field("ts"), "interval": constant("5")}
    fields = [field(name) for name in EVENTS[0]]
    return {
        "type": "fileSystemExtract",
        "id": node_id,
        "fields": fields,
        "path": "events",
        "format": "json",
        "watermarkField": watermark,
    }


def load(outputs, **properties):
    return mapped("fileSystemLoad", "9", outputs, path="out", format="json", **properties)


def group(nodes, relations=None):
    ids = [node["id"] for node in nodes]
    chain = [{"type": "baseRelation", "inputs": [a], "outputs": [b]} for a, b in itertools.pairwise(ids)]
    return json.dumps(
        {"groupId": "g", "streams": [{"streamId": "s", "nodes": nodes, "relations": relations or chain}]}, indent=1
    )


def run_group(engine, *arguments):
    give(engine, "events", EVENTS)
    engine.run(group(*arguments), file="group.json")
    return written(engine)


def test_functions_split_replace_extract_format_and_substitute(engine):
    text = field("text")
    replacements = [
        function("regexpReplace", field=text, regex="([a-z])([0-9])", replacement="$2$1"),
        function("regexpReplaceFirst", field=text, regex="-", replacement="'"),
    ]
    outputs = {
        "part": function("splitIndex", field=text, separator="-", index=2),
        "replaced": function("cascadeFunctionWrapper", functions=replacements),
        "middle": function("substring", field=text, start=3, length=2),
        "found": function("jsonGetterFunction", field=text, key="k"),
        "day": {"type": "customFunction", "content": "DATE_FORMAT(`ts`, 'yyyy/MM/dd')"},
        "word": {"type": "customFunction", "content": "CASE WHEN id = 1 THEN 'one' END"},
        "n": function("addFunction", leftField=field("id"), rightField=10),
    }
    rows = run_group(engine, [extract(), load(outputs, filters=[comparison(field("id"), "equal", 1)])])
    assert rows == [
        ("c", "a'1b-c", "b1", None, "2024/03/01", "one", 11),
        (None, EVENTS[1]["text"], 'x"', "deep", "2024/03/01", "one", 11),
    ]


@pytest.mark.parametrize(("strategy", "kept"), [("RETAIN", [1, 2]), ("REMOVE", [1])])
def test_filters_bind_as_in_sql_and_a_null_passes_neither_strategy(engine, strategy, kept):
    filters = [
        comparison(field("text"), "in", ["it's", "x"]),
        comparison(field("id"), "lessThan", 2, "or"),
        comparison(field("text"), "notEqual", "a-b1-c", "and"),
    ]
    nodes = [
        extract(),
        mapped("baseTransform", "2", {"id": None}, filters=filters, filterStrategy=strategy),
        load({"id": None}),
    ]
    assert run_group(engine, nodes) == [(key,) for key in kept]


def test_a_distinct_node_keeps_one_row_in_each_bucket_of_time(engine):
    minute = {"type": "customFunction", "content": "FLOOR(ts TO MINUTE)"}
    buckets = mapped("baseTransform", "2", {"id": None, "ts": None, "opens": minute})
    latest = mapped(
        "distinct", "3", {"ts": None}, distinctFields=[field("opens")], orderField=field("ts"), orderDirection="DESC"
    )
    assert run_group(engine, [extract(), buckets, latest, load({"ts": None})]) == [
        (EVENTS[1]["ts"],),
        (EVENTS[3]["ts"],),
    ]


def test_an_aggregate_node_counts_in_windows(engine):
    outputs = {"opens": window("tumbleStart"), "id": None, "n": {"type": "customFunction", "content": "COUNT(*)"}}
    counts = mapped("aggregate", "2", outputs, groupFields=[field("id")], window=window("tumble"))
    assert run_group(engine, [extract(), counts, load(dict.fromkeys(outputs))]) == [
        ("2024-03-01 10:00:00", 1, 2),
        ("2024-03-01 10:01:00", 2, 1),
        ("2024-03-01 10:01:00", None, 1),
    ]


@pytest.mark.parametrize(
    ("tag", "pairs"),
    [
        ("innerJoin", {(1, 2)}),
        ("intervalJoin", {(1, 2)}),
        ("leftOuterJoin", {(1, 2), (2, None), (None, None)}),
        ("rightOutJoin", {(1, 2), (None, 1), (None, None)}),
        ("fullOuterJoin", {(1, 2), (2, None), (None, 1), (None, None)}),
    ],
)
def test_joins(engine, tag, pairs):
    condition = comparison(function("addFunction", leftField=field("id", "1"), rightField=1), "equal", field("id", "2"))
    join = {"type": tag, "inputs": ["1", "2"], "outputs": ["9"], "joinConditionMap": {"2": [condition]}}
    nodes = [extract("1"), extract("2"), load({"id": field("id", "1"), "n": field("id", "2")})]
    assert set(run_group(engine, nodes, [join])) == pairs


def test_in_a_union_an_input_has_its_own_relations_or_borrows_those_of_the_first(engine):
    sink = load({"id": None, "origin": constant("first")})
    sink["fieldRelations"].append(
        {"type": "fieldRelation", "inputField": constant("third"), "outputField": field("origin", "3")}
    )
    union = {"type": "union", "inputs": ["1", "2", "3"], "outputs": ["9"]}
    rows = run_group(engine, [extract("1"), extract("2"), extract("3"), sink], [union])
    assert rows == sorted([(event["id"], "first") for event in EVENTS] * 2 + [(None, "third")] * len(EVENTS), key=str)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"fileSystemLoad"', '"hiveLoad"', 'the node "hiveLoad" is not supported'),
        ('"path": "out"', '"place": "out"', 'needs the property "path"'),
        ('"type": "int"', '"type": "integer"', 'the type "integer" is not supported'),
        ('"id": "9"', '"id": "1"', "another node has the id"),
        ('"name": "id"', '"name": "key"', 'no column "id"'),
    ],
)
def test_a_mistake_is_named_at_its_place_in_the_group(engine, old, new, message):
    text = group([extract(), load({"id": None})]).replace(old, new, 1)
    error = engine.run(text, "--check", file="group.json", status=2).stderr
    assert message in error and "group.json:" in error


@pytest.mark.parametrize("example", ["inlong/group.json", "flink_sql/job.sql"])
def test_the_group_and_its_sql_give_the_same_changes_from_mysql_to_kafka(engine, mysql, kafka, example):
    members, young = mysql.create_table("nick VARCHAR(9) PRIMARY KEY, age INT, unused INT"), kafka.create_topic(1)
    mysql.execute(f"INSERT INTO {members} VALUES ('Ada', 24, 0), ('Bo', 17, 0), ('Cy', 25, 0)")
    values = {"port": mysql.port, "user": mysql.user, "password": mysql.password, "database": mysql.name}
    values |= {"table": members, "brokers": kafka.bootstrap, "topic": young}
    run = engine.start(ROOT / "examples" / example, *(f"-i{key}={value}" for key, value in values.items()))
    run.wait_until(lambda: read_records(kafka, young), "the snapshot")
    mysql.execute(f"UPDATE {members} SET age = age + 1")
    run.wait_until(lambda: len(read_records(kafka, young)) == 3, "the birthdays")
    run.terminate()
    records = [json.loads(record.value()) for record in read_records(kafka, young)]
    assert [(record["type"], record["data"], record["table"]) for record in records] == [
        ("INSERT", [{"nick": "Ada", "age": 24}], members),
        ("DELETE", [{"nick": "Ada", "age": 24}], members),
        ("INSERT", [{"nick": "Bo", "age": 18}], members),
    ]


def meta(key, name=None):
    return {"type": "metaField", "name": name or key.lower(), "metaField": key}


def kafka_node(kafka, tag, topic, form, **properties):
    node = {"type": tag, "id": "1" if tag == "kafkaExtract" else "9", "topic": topic, "format": form}
    if tag == "kafkaExtract":
        node |= {"scanStartupMode": "EARLIEST_OFFSET", "properties": {"scan.bounded.mode": "latest-offset"}}
    return node | {"bootstrapServers": kafka.bootstrap} | properties


def copying(fields):
    relations = [{"type": "fieldRelation", "inputField": one, "outputField": one} for one in fields]
    return {"fields": fields, "fieldRelations": relations}


def test_a_hop_slides_by_its_interval_and_needs_a_size(engine):
    def counts(**size):
        outputs = {"opens": window("hopStart") | size, "n": {"type": "customFunction", "content": "COUNT(*)"}}
        return [extract(), mapped("aggregate", "2", outputs, window=window("hop") | size), load(dict.fromkeys(outputs))]

    assert 'needs a "size"' in engine.run(group(counts()), "--check", file="group.json", status=2).stderr
    assert run_group(engine, counts(size=constant("2"))) == [
        ("2024-03-01 09:59:00", 2),
        ("2024-03-01 10:00:00", 4),
        ("2024-03-01 10:01:00", 2),
    ]


def test_encrypt_gives_what_javas_ciphers_give(engine):
    outputs = {name: function("encrypt", field=field("text"), key="1", encrypt=name) for name in ("AES", "DESede")}
    only_first = [comparison(field("text"), "equal", "a-b1-c")]
    assert run_group(engine, [extract(), load(outputs, filters=only_first)]) == [
        ("F33740A356C35D9E1E2429A4698BAEAB", "iPVOqdWWFqY=")
    ]
    outputs = {"secret": function("encrypt", field=field("text"), key="hunter2", encrypt="ROT13")}
    error = engine.run(group([extract(), load(outputs)]), "--check", file="group.json", status=2).stderr
    assert "'AES' or 'DESede'" in error and "hunter2" not in error


def test_the_key_of_encrypt_is_masked_in_the_plan(engine):
    secret = function("encrypt", field=field("text"), key="hunter2", encrypt="AES")
    counts = mapped("aggregate", "2", {"n": {"type": "customFunction", "content": "COUNT(*)"}}, groupFields=[secret])
    plan = engine.run(group([extract(), counts, load({"n": None})]), "explain", file="group.json").stdout
    assert "***" in plan and "hunter2" not in plan


def test_pairs_are_read_by_name_and_written_in_order(engine, kafka):
    source, target = kafka.create_topic(1), kafka.create_topic(1)
    kafka.produce(source, ["text=a=b&other=x&id=1", "id=x", "id=2&", "no pair", "id=3&text="])
    fields = [field("id"), field("text")]
    reading = {"type": "kvFormat", "ignoreParseErrors": True}
    writing = {"type": "kvFormat", "entryDelimiter": "|", "kvDelimiter": ":", "nullLiteral": "none"}
    nodes = [
        kafka_node(kafka, "kafkaExtract", source, reading, fields=fields),
        kafka_node(kafka, "kafkaLoad", target, writing, **copying(fields)),
    ]
    engine.run(group(nodes), file="group.json")
    assert [record.value() for record in read_records(kafka, target)] == [
        b"id:1|text:a=b",
        b"id:2|text:none",
        b"id:3|text:",
    ]


def test_meta_fields_carry_canals_envelope_from_one_topic_to_another(engine, kafka):
    source, target = kafka.create_topic(1), kafka.create_topic(1)
    envelope = {"database": "shop", "table": "orders", "pkNames": ["id"], "isDdl": False, "id": 12}
    envelope |= {"es": 1_700_000_000_123, "ts": 1_700_000_000_456, "sqlType": {"id": 4}, "mysqlType": {"id": "int"}}
    kafka.produce(source, [envelope | {"type": "INSERT", "data": [{"id": 1}, {"id": 2}]}])
    keys = "DATABASE_NAME TABLE_NAME PK_NAMES IS_DDL BATCH_ID OP_TS TS SQL_TYPE MYSQL_TYPE OP_TYPE UPDATE_BEFORE"
    fields, form = [field("id"), *map(meta, keys.split())], {"type": "canalJsonFormat"}
    nodes = [
        kafka_node(kafka, "kafkaExtract", source, form, fields=fields),
        kafka_node(kafka, "kafkaLoad", target, form, **copying(fields)),
    ]
    engine.run(group(nodes), file="group.json", env={"TZ": "Asia/Shanghai"})
    assert [json.loads(record.value()) for record in read_records(kafka, target)] == [
        envelope | {"type": "INSERT", "old": None, "data": [{"id": number}]} for number in (1, 2)
    ]


def test_a_keyed_node_of_csv_has_keys_of_csv(engine, kafka):
    target = kafka.create_topic(1)
    form = {"type": "csvFormat", "fieldDelimiter": ";", "disableQuoteCharacter": True, "ignoreParseErrors": True}
    sink = kafka_node(kafka, "kafkaLoad", target, form, primaryKey="id,ts", **copying([field("id"), field("ts")]))
    give(engine, "events", EVENTS[:1])
    engine.run(group([extract(), sink]), file="group.json")
    assert [record.key() for record in read_records(kafka, target)] == [b"1;2024-03-01 10:00:05"]


def test_the_meta_fields_of_mysql(engine, mysql):
    name = mysql.create_table("id INT PRIMARY KEY, n BIGINT")
    mysql.execute(f"INSERT INTO {name} VALUES (1, 1)")
    login = {"hostname": "127.0.0.1", "port": mysql.port, "username": mysql.user, "password": mysql.password}
    source = {"type": "mysqlExtract", "id": "1", "database": mysql.name, "tableNames": [name], "primaryKey": "id"}

    def job(*keys):
        outputs = {"n": None, "table": meta("TABLE_NAME"), "op": meta("OP_TYPE")}
        outputs["rest"] = {"type": "customFunction", "content": "NOT is_ddl AND pk_names[1] = 'id' AND ts IS NOT NULL"}
        fields = [field("id"), field("n"), *map(meta, keys)]
        sink = load(outputs, properties={"sink.ignore.changelog": "true"})
        return group([source | login | {"fields": fields}, sink])

    keys = ["TABLE_NAME", "OP_TYPE", "IS_DDL", "PK_NAMES", "TS"]
    assert 'no metadata "data"' in engine.run(job(*keys, "DATA"), "--check", file="group.json", status=2).stderr
    run = engine.start(job(*keys), file="group.json")
    run.wait_until(lambda: written(engine), "the snapshot")
    mysql.execute(f"UPDATE {name} SET n = 2")
    mysql.execute(f"DELETE FROM {name}")
    run.wait_until(lambda: len(written(engine)) == 4, "the changes")
    run.terminate()
    changes = [(1, "INSERT"), (1, "UPDATE"), (2, "DELETE"), (2, "UPDATE")]
    assert written(engine) == [(number, name, op, "TRUE") for number, op in changes]
