"""Jobs that print the ids of the records in Kafka topics."""

import json


def kafka_job(
    servers, topic, options="", *, mode="BATCH", env="", start_mode="earliest", config=None, sink="Console {}"
):
    """`config` becomes kafka.config. A streaming job takes a checkpoint every 200 ms."""
    properties = "\n".join(f"{key} = {json.dumps(str(value))}" for key, value in (config or {}).items())
    return f"""
        env {{
          job.mode = {mode}
          {"checkpoint.interval = 200" if mode == "STREAMING" else ""}
          {env}
        }}
        source {{
          Kafka {{
            bootstrap.servers = "{servers}"
            topic = {json.dumps(topic)}
            start_mode = {start_mode}
            consumer.group = {json.dumps(group_of(topic))}
            schema {{ fields {{ id = int }} }}
            kafka.config {{
              {properties}
            }}
            {options}
          }}
        }}
        sink {{ {sink} }}
    """


def group_of(topic):
    return f"group-{topic}"


def records(ids):
    return [{"id": number} for number in ids]


def printed_ids(run):
    """What the Console sink of a Process or a Result has printed, in that order."""
    whole_lines = run.stdout.split("\n")[:-1]
    return [int(line.rpartition(" : ")[2]) for line in whole_lines if "SeaTunnelRow#" in line]


def wait_for_ids(process, ids):
    __tracebackhide__ = True
    process.wait_until(lambda: set(printed_ids(process)) >= set(ids), f"the ids {ids}")
