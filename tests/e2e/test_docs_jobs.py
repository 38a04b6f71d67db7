"""Every job, part of a job and query in the manual is planned by `--check --strict`."""

import re
import shutil

import pytest

from support import server_setting
from support.manual import blocks_in
from support.stores import NO_CLOUD

# Tables with all the columns that the manual's parts of jobs speak of.
SOURCE = '''
source {
  FakeSource {
    plugin_output = orders
    tables_configs = [{ schema {
      table = shop.orders_1
      fields {
        id = bigint, name = string, email = string, age = int, region = string, day = date, card_number = string
        body = string, price = "decimal(10, 2)", quantity = int, note = string, j = json, total = "decimal(10, 2)"
        city = string, status = string, ts = timestamp
        customer { name = string }
        items = """array<{ sku = string, price = "decimal(10, 2)", count = int }>"""
      }
    } }
    %s]
  }
}
'''
USERS = "{ schema { table = shop.users, fields { id = bigint, name = string } } }"
SINK = "sink { Console {} }\n"
KAFKA = 'bootstrap.servers = "localhost:9092"\n'
TOPIC = "topic = orders, schema { fields { id = bigint } }\n"

# Where a part that begins with this word belongs. Any other that begins with a capital is a transform.
SURROUNDINGS = {
    "Kafka": "source { %s }",
    "schema": "source { LocalFile { path = in, file_format_type = json\n%s } }",
    "tables_configs": "source { Kafka { " + KAFKA + "%s } }",
    "message_columns": "source { Kafka { " + KAFKA + TOPIC + "%s } }",
    "kafka.config": "source { Kafka { " + KAFKA + TOPIC + "%s } }",
}


def whole_job(block):
    text = block.text
    first_word = re.search(r"^[\w.]+", text, re.MULTILINE)[0]
    if block.language == "sql":
        text = f'transform {{ Sql {{ query = """{text}""" }} }}'
    elif first_word in SURROUNDINGS:
        text = SURROUNDINGS[first_word] % text
    elif first_word[0].isupper():
        text = f"transform {{ {text} }}"
    source = SOURCE % (USERS if "shop.users" in text else "")
    for section, stock in (("source", source), ("sink", SINK)):
        if not re.search(rf"^{section}\b", text, re.MULTILINE):
            text += "\n" + stock
    return text


def whole_yaml_job(block):
    if not block.text.startswith("kafka.config:"):
        return block.text
    options = "".join(f"    {line}\n" for line in block.text.splitlines())
    source = "  - plugin_name: Kafka\n    bootstrap.servers: localhost:9092\n    topic: orders\n"
    return f"source:\n{source}{options}sink:\n  - plugin_name: Console\n"


# The tutorial's own test runs its files. The settings of a test case are no job.
BLOCKS = [
    block
    for block in blocks_in("hocon", "yaml", "sql")
    if block.page.name != "tutorial.md" and block.file != "test.conf"
]


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_a_job_in_the_manual_is_valid(engine, tls_dir, closed_address, block):
    is_yaml = block.language == "yaml"
    is_script = "CREATE TABLE" in block.text and block.page.name == "sql-files.md"
    is_whole = is_script or block.text.startswith("spark {")
    text = block.text if is_whole else whole_yaml_job(block) if is_yaml else whole_job(block)
    job = re.sub(r"localhost(:\d+)?", closed_address, text)
    for store in ("ca.p12", "client.p12"):
        shutil.copy(tls_dir / store, engine.folder)
    names = set(re.findall(r"\$\{([A-Z_]+|input)\}", job))
    values = [word for name in names for word in ("-i", f"{name}={server_setting('TLS_PASSWORD')}")]

    file = "job.yaml" if is_yaml else "job.conf"
    result = engine.run(job, "--check", "--strict", *values, file=file, env=NO_CLOUD, status=None)

    # Only its server can tell the columns of these sources, so the check gets as far as asking it.
    if re.search(r"source \{\s*(Jdbc|MySQL-CDC)|schema\.registry\.url", job):
        assert result.status == 1, result.stderr
        assert closed_address.split(":")[1] in result.stderr
    elif 'checkpoint.path = "s3://' in job:  # Likewise, only the store can tell whether the job resumes.
        assert result.status == 1 and "the job is well formed" in result.stderr
        assert "S3 needs keys" in result.stdout
    else:
        assert result.status == 0, result.stderr
        assert "the job is valid" in result.stderr
