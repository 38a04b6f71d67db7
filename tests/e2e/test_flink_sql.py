"""`etl-engine explain --format flink-sql`. test_on_flink.py runs such SQL."""

import pytest

from support import ROOT
from support.flink import file_job, sql

FIELDS = 'id = int, s = string, tags = "array<string>", m = "map<string, int>", ts = timestamp'

PRINTED = """\
SET 'execution.runtime-mode' = 'batch';
SET 'parallelism.default' = '1';
SET 'pipeline.name' = 'job';
SET 'table.exec.legacy-cast-behaviour' = 'DISABLED';
SET 'table.local-time-zone' = 'Asia/Tokyo';

-- LocalFile (job.conf:3)
CREATE TEMPORARY TABLE `t_source` (
  `id` INT,
  `s` STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file://DIR/in.json',
  'format' = 'json',
  'json.timestamp-format.standard' = 'ISO-8601',
  'json.decode.json-parser.enabled' = 'false'
);

CREATE TEMPORARY VIEW `t` AS
SELECT `id`, `s`
FROM `t_source`;

-- Sql (job.conf:7)
CREATE TEMPORARY VIEW `sql` AS
SELECT `id`, CONCAT_WS('', `s`, '!') AS `loud`
FROM `t`
WHERE `id` > 1;

-- LocalFile (job.conf:8)
CREATE TEMPORARY TABLE `localfile_sink` (
  `id` INT,
  `loud` STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file://DIR/out',
  'format' = 'json',
  'json.timestamp-format.standard' = 'ISO-8601',
  'json.encode.decimal-as-plain-number' = 'true'
);

INSERT INTO `localfile_sink`
SELECT `id`, `loud`
FROM `sql`;
"""


def explain(engine, job, *args, status=0, file="job.conf", env=None):
    if isinstance(job, str):
        (engine.folder / file).write_text(job)
        job = file
    return engine.run(None, "explain", "--format", "flink-sql", "--config", job, *args, status=status, env=env)


def test_a_job_is_tables_views_and_an_insert(engine, tmp_path):
    job = file_job("id = int, s = string", sql("select id, concat(s, '!') as loud from t where id > 1"))
    printed = explain(engine, job, env={"TZ": "Asia/Tokyo"}).stdout
    assert printed.replace(str(tmp_path), "DIR") == PRINTED


def test_text_stays_text(engine):
    query = "select s || 'it''s; DROP TABLE t; --\n\\' as \"a`b\" from t"
    printed = explain(engine, file_job(FIELDS, sql(query))).stdout
    assert r"U&'it''s; DROP TABLE t; --\000A\005C') AS `a``b`" in printed


def test_secrets_are_hidden(engine):
    job = """
    source { Kafka {
      bootstrap.servers = "127.0.0.1:1", topic = orders, schema { fields { s = string } }
      kafka.config {
        security.protocol = SASL_PLAINTEXT, sasl.mechanism = PLAIN
        sasl.jaas.config = "org.apache.kafka.common.security.plain.PlainLoginModule required username=u password=hush1;"
      }
    } }
    transform { Sql { query = "select s || upper('${api_token}') as s from dual" } }
    sink { Jdbc {
      url = "jdbc:mysql://127.0.0.1:1/shop?password=hush2", user = etl, password = "h'3"
      generate_sink_sql = true, table = orders
    } }
    """
    printed = explain(engine, job, "-i", "api_token=hush4-and-more").stdout
    assert "hush" not in printed.lower()
    for key in ("properties.sasl.jaas.config", "url", "password"):
        assert f"'{key}' = '***'" in printed


@pytest.mark.parametrize(
    ("transform", "named"),
    [
        (sql("select soundex(s) as x from t"), "the function SOUNDEX"),
        (sql("select cast(m as string) as x from t"), "the text of a value of type map<string, int>"),
        (sql("select regexp_replace(s, '(a)', '$1$1') as x from t"), "every match with a group"),
        (sql("select cast(s as json) as x from t"), "the type json"),
        (sql("select array_contains(null, id) as x from t"), "the function ARRAY_CONTAINS"),
        (sql("select split(s, '::') as x from t"), "the function SPLIT"),
        (sql("select cast(id as decimal(38, 4)) / cast(s as decimal(38, 4)) x from t"), "keeps too few places"),
        (sql("select id from t where cast(s as double) <> cast(s as double)"), "a test for NaN"),
        (sql('select s as "a\nb" from t'), "which has a line break"),
        ('Split { split_field = s, separator = "(?<c>,)", output_fields = [a, b, c] }', "a named group"),
        (sql("select listagg(s) as x from t"), "the aggregate LISTAGG"),
        (sql("select count(*) n from t group by array(cast(id as double))"), "a key of type array<double>"),
        (sql("select id, row_number() over (order by proctime() desc) n from t"), "ORDER BY PROCTIME() in a batch job"),
        ('JsonPath { columns = [{ src_field = m, path = "$[0]", dest_field = x }] }', "in a value of type map"),
        (sql("select s from t", "engine = SPARK"), "Spark's dialect"),
        ("Json { source_field = s }", "learns its columns"),
        ("Metadata { metadata_fields { Table = name } }", "Metadata: this transform"),
        ('Split { split_field = s, separator = "x*", output_fields = [a, b] }', "can match empty text"),
    ],
)
def test_what_would_differ_is_refused_by_name(engine, transform, named):
    result = explain(engine, file_job(FIELDS, transform), status=2)
    assert "job.conf:7" in result.stderr
    assert named in result.stderr
    assert result.stdout == ""


ONLY_IN_BATCH = {
    "a window with an offset": """
        select count(*) n from table(tumble(table t, descriptor(ts), interval '1' day, interval '-8' hour))
        group by window_start, window_end""",
    "grouping sessions after a WHERE": """
        select count(*) n from table(session(table t, descriptor(ts), interval '1' hour))
        where id > 0 group by window_start, window_end""",
    "a join of the top rows of windows": """
        select t.id from t join (
          select id, row_number() over (partition by window_start, window_end order by id) rn
          from table(tumble(table t, descriptor(ts), interval '1' hour))
        ) best on t.id = best.id where rn = 1""",
}


@pytest.mark.parametrize("named", ONLY_IN_BATCH)
def test_windows_that_flink_gets_right_only_in_a_batch_job(engine, named):
    parts = ("id = int, ts = timestamp", sql(ONLY_IN_BATCH[named]))
    stream = file_job(*parts, "job.mode = STREAMING", 'discovery_mode = once, watermark { field = ts, delay = "1 s" }')
    assert named in explain(engine, stream, status=2).stderr
    assert "INSERT INTO" in explain(engine, file_job(*parts)).stdout


def from_topic(options):
    return f'source {{ Kafka {{ bootstrap.servers = "127.0.0.1:1", topic = t, {options} }} }}\nsink {{ Console {{}} }}'


def test_keys_and_logins_in_settings_are_hidden(engine):
    env = """flink.fs.azure.account.key.a = hush1, flink.s3.access-key = hush2
        flink.jars = ["https://u:hush3@h/a.jar"], flink.execution.checkpointing.savepoint-dir = "s3://u:hush4@b/s" """
    assert "hush" not in explain(engine, file_job(FIELDS, "", env)).stdout


def test_a_secret_is_hidden_in_a_pattern(engine):
    job = file_job(FIELDS, sql("select id from t where s like '${api_token}%'"))
    assert "hush" not in explain(engine, job, "-i", "api_token=hush_1.and+more").stdout


def test_a_secret_is_hidden_in_a_name_a_number_and_a_cast(engine):
    job = file_job(FIELDS, sql("select cast('${api_token}' as bytes), id + ${pin_secret} as n from t"))
    printed = explain(engine, job, "-i", "api_token=hush", "-i", "pin_secret=4711").stdout
    assert "ENCODE('***', 'UTF-8')" in printed and "`id` + ***" in printed
    assert "hush" not in printed


def to_table(password, query="select id from dual"):
    return f"""
    source {{ FakeSource {{
      schema {{ fields {{ id = int }} }}, rows = [{{ kind = INSERT, fields = [1] }}], plugin_output = orders
    }} }}
    transform {{ {sql(query)} }}
    sink {{ Jdbc {{
      url = "jdbc:mysql://127.0.0.1:1/a", user = u, password = "{password}", generate_sink_sql = true, table = orders
    }} }}
    """


@pytest.mark.parametrize("word", ["orders", "mysql", "password", "batch"])
def test_a_password_that_is_a_word_is_hidden_only_in_its_place(engine, word):
    printed = explain(engine, to_table(word)).stdout
    assert printed == explain(engine, to_table("hush")).stdout
    assert printed.count("***") == printed.count("'password' = '***'") == 1


@pytest.mark.parametrize("word", ["password", "SELECT", "connector"])
def test_a_secret_variable_masks_no_keyword(engine, word):
    printed = explain(engine, to_table("${db_password}"), "-i", f"db_password={word}").stdout
    assert printed == explain(engine, to_table("hush")).stdout


@pytest.mark.parametrize(("password", "text"), [("hush", "hush"), ("hush-1", "key hush-1")])
def test_a_password_is_hidden_in_a_query(engine, password, text):
    assert "hush" not in explain(engine, to_table(password, f"select id || '{text}' from dual")).stdout


@pytest.mark.parametrize(
    ("path", "file", "named"),
    [("in", "in/_a", "_a"), ("in", "in/b/_c/d", "b/_c/d"), ("_in/", "_in/a", "_in"), (".in", ".in", ".in")],
)
def test_a_file_that_flink_would_pass_over_is_refused(engine, tmp_path, path, file, named):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("{}")
    result = explain(engine, file_job(FIELDS, "").replace("in.json", f'"{path}"'), status=2)
    assert f'reading "{named}", which Flink takes for hidden' in result.stderr


def test_files_that_both_pass_over_are_no_obstacle(engine, tmp_path):
    (tmp_path / "_above/in").mkdir(parents=True)
    for name in ("_SUCCESS", ".part", "a_b"):
        (tmp_path / "_above/in" / name).write_text("{}")
    assert "_above/in'" in explain(engine, file_job(FIELDS, "").replace("in.json", "_above/in")).stdout


def test_a_captured_name_is_no_pattern(engine, mysql):
    mysql.execute("CREATE TABLE `a$b` (id INT PRIMARY KEY)")
    login = f'url = "jdbc:mysql://127.0.0.1:{mysql.port}", username = {mysql.user}, password = "{mysql.password}"'
    job = f"""env {{ job.mode = STREAMING }}
    source {{ MySQL-CDC {{ {login}, table-names = ["{mysql.name}.a$b"] }} }}
    sink {{ Console {{}} }}"""
    try:
        assert "which Flink CDC takes for a pattern" in explain(engine, job, status=2).stderr
    finally:
        mysql.execute("DROP TABLE `a$b`")


def test_properties_that_have_no_effect_here_have_none_there(engine):
    options = "format = raw, consumer.group = mine, kafka.config { group.id = other, enable.auto.commit = true }"
    printed = explain(engine, from_topic(options)).stdout
    assert "'properties.group.id' = 'mine'" in printed and "other" not in printed and "auto.commit" not in printed


def test_a_topic_without_a_schema_is_refused(engine):
    assert "a topic without a schema" in explain(engine, from_topic("format = json"), status=2).stderr


def test_a_condition_keeps_its_parentheses(engine):
    job = file_job(FIELDS, sql("select id from t where id > 5 and cast(id = 1 or id = 7 as boolean)"))
    assert "AND (`id` = 1 OR `id` = 7)" in " ".join(explain(engine, job).stdout.split())


def test_an_option_is_never_dropped(engine):
    job = file_job(FIELDS, "", source_options='file_filter_pattern = "a.*"')
    assert 'the option "file_filter_pattern" cannot be carried over' in explain(engine, job, status=2).stderr


def test_a_udf_needs_a_java_class(engine):
    fields = 'r { m = "map<string, string>" }'
    query = sql("select qdmx(r, 'k') as x from t")
    assert "the native UDF QDMX" in explain(engine, file_job(fields, query), status=2).stderr
    by_flag = explain(engine, file_job(fields, query), "--java-udf", "qdmx=my.Qdmx", "--jar", "file:///my.jar").stdout
    by_env = explain(engine, file_job(fields, query, 'flink { udfs.QDMX = my.Qdmx, jars = ["file:///my.jar"] }')).stdout
    assert by_flag == by_env
    assert "ADD JAR 'file:///my.jar';" in by_flag
    assert "CREATE TEMPORARY FUNCTION `UDF_QDMX` AS 'my.Qdmx';" in by_flag
    assert "CAST(`UDF_QDMX`(`r`, 'k') AS STRING) AS `x`" in by_flag


@pytest.mark.parametrize("example", ["inlong/group.json", "flink_sql/job.sql"])
def test_an_inlong_group_and_a_sql_file(engine, mysql, example):
    table = mysql.create_table("nick VARCHAR(20) PRIMARY KEY, age INT")
    values = {
        "port": mysql.port,
        "user": mysql.user,
        "password": mysql.password,
        "database": mysql.name,
        "table": table,
    }
    variables = [word for key, value in values.items() for word in ("-i", f"{key}={value}")]
    printed = explain(engine, ROOT / "examples" / example, *variables).stdout
    assert "'connector' = 'mysql-cdc'" in printed
    assert f"'table-name' = '{table}'" in printed
    assert "'value.format' = 'canal-json'" in printed
    assert "`age` >= 18" in printed
    assert mysql.password not in printed
