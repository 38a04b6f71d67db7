"""The Console and Blackhole sinks."""

import re
import subprocess

import pytest

from support import write_json_lines


def job(sink="Console {}", fields="n = int, s = string", parallelism=1):
    return f"""
    env {{ parallelism = {parallelism} }}
    source {{ LocalFile {{ path = in, file_format_type = json, schema {{ fields {{ {fields} }} }} }} }}
    sink {{ {sink} }}
    """


def test_prints_each_type_as_seatunnel_does(engine, tmp_path):
    fields = 'n = int, a = "array<double>", r { x = string, m = "map<string,int>" }, b = bytes, t = timestamp'
    full = {"n": 1, "a": [1e7, None], "r": {"m": {"k": 2}}, "b": "aP8=", "t": "2024-01-02 03:04:00"}
    write_json_lines(tmp_path / "in", [full, {}])
    lead = "subtaskIndex=0  rowIndex={}:  SeaTunnelRow#tableId=default.default.default SeaTunnelRow#kind=INSERT : "
    assert engine.run(job(fields=fields)).stdout.splitlines() == [
        lead.format(1) + '1, [1.0E7, null], [null, {"k":2}], [104, -1], 2024-01-02T03:04',
        lead.format(2) + ", , , , ",
    ]


@pytest.mark.threaded
def test_the_lines_of_several_writers_never_mix(engine, tmp_path):
    for part in range(8):
        write_json_lines(tmp_path / f"in/{part}", ({"n": n, "s": "x" * 300} for n in range(part, 16000, 8)))
    lines = engine.run(job(parallelism=4)).stdout.splitlines()
    rows = [re.fullmatch(r"subtaskIndex=\d  rowIndex=\d+:  \S+ \S+ : (\d+), x{300}", line) for line in lines]
    assert sorted(int(row[1]) for row in rows) == list(range(16000))


@pytest.mark.parametrize("sink", ["Blackhole {}", "Console { log.print.data = false }"])
def test_rows_can_be_counted_without_printing(engine, tmp_path, sink):
    write_json_lines(tmp_path / "in", [{"n": 1}, {"n": 2}, {"n": 3}])
    result = engine.run(job(sink))
    assert result.stdout == ""
    assert re.search(r"\b3 written|written:? 3\b", result.stderr)


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full"])
def test_output_that_cannot_be_written_fails_the_job(engine, tmp_path, redirect):
    write_json_lines(tmp_path / "in", [{"n": 1}])
    (tmp_path / "job.conf").write_text(job())
    command = ["sh", "-c", f'exec "$0" --config job.conf {redirect}', engine.binary]
    result = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, timeout=60, check=False)
    assert result.returncode == 1
    assert "Console cannot write to standard output" in result.stderr
