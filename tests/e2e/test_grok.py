"""The Grok transform, and its built-in patterns."""

import json
import re

import pytest

from support import ROOT, write_json_lines


def grok(engine, rows, pattern, options="", fields="line = string", source="line", status=0):
    write_json_lines(engine.folder / "in", [{"line": row} if isinstance(row, str) else row for row in rows])
    job = f"""
    source {{ LocalFile {{ path = in, file_format_type = json, schema {{ fields {{ {fields} }} }} }} }}
    transform {{ Grok {{ source_field = "{source}", pattern = {json.dumps(pattern)}, {options} }} }}
    sink {{ Console {{ layout = json }} }}
    """
    result = engine.run(job, status=status)
    return result.stderr if status else [json.loads(line) for line in result.stdout.splitlines()]


def test_captures_become_columns_and_are_null_without_a_match(engine):
    rows = grok(engine, ["at 10.0.0.7 GET 12ms", "nothing", {}], r"%{IP:client} %{WORD} (?<took_ms>\d+)ms")
    assert rows == [
        {"line": "at 10.0.0.7 GET 12ms", "client": "10.0.0.7", "took_ms": "12"},
        {"line": "nothing", "client": None, "took_ms": None},
        {"line": None, "client": None, "took_ms": None},
    ]


def test_a_capture_takes_the_place_of_a_column_and_a_target_nests_them(engine):
    given = {"rows": [{"n": 1, "line": "a 7"}], "pattern": "%{WORD:line} %{INT:n}", "fields": "n = int, line = string"}
    assert [list(row.items()) for row in grok(engine, **given)] == [[("n", "7"), ("line", "a")]]
    assert grok(engine, **given, options="target_field = n") == [{"n": {"line": "a", "n": "7"}, "line": "a 7"}]


def test_the_source_may_be_nested_and_of_any_scalar_type(engine):
    rows = grok(engine, [{"a": {"code": 404}}, {}], r"(?<kind>\d)", fields="a { code = int }", source="a.code")
    assert [row["kind"] for row in rows] == ["4", None]


@pytest.mark.parametrize(
    ("pattern", "line", "value"),
    [
        ("a=%{INT:v}|b=%{WORD:v}", "b=x", "x"),
        ("%{QS:v}", r'say "a \" b" now', r"a \" b"),
        (r"%{CODE:v=[A-Z]{2}} %{CODE}", "x AB CD", "AB"),
        (r"(?<v>\w)\k<v>", "abccd", "c"),
        (r"[%{(?<]+(?<v>\w)\Q%{x}\E", "{(a%{x}", "a"),
        (r"%{2}(?<!a)(?<v>\w)", "%%z", "z"),
    ],
)
def test_the_syntax_of_patterns(engine, pattern, line, value):
    assert grok(engine, [line], pattern) == [{"line": line, "v": value}]


def test_inline_patterns_outrank_the_folder_which_outranks_the_built_in_ones(engine, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/shop").write_bytes(b"# The shop's.\r\nWORD w+\r\n\r\nSKU\tno\r\nITEM %{WORD:word}-%{SKU:sku}")
    rows = grok(engine, ["aww-42"], "%{ITEM}", 'patterns_dir = more, patterns { SKU = "%{INT}" }')
    assert rows == [{"line": "aww-42", "word": "ww", "sku": "42"}]


SAMPLES = {
    "NUMBER": (["-1.5", ".5", "+7"], ["1.", "1e3"]),
    "POSINT": (["10"], ["0", "-1"]),
    "BASE16NUM": (["0x1F", "ff"], ["0xg"]),
    "IPV4": (["192.168.0.255"], ["1.2.3.256", "1.2.3"]),
    "IPV6": (["::1", "fe80::1%eth0", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4", "2001:db8::"], ["1:2:3", "1::2::3"]),
    "HOSTPORT": (["a-b.example:80", "10.0.0.1:8"], ["-a:80"]),
    "MAC": (["00:1a:2B:3c:4d:5e", "001a.2b3c.4d5e"], ["00:1a"]),
    "EMAILADDRESS": (["a.b+c@example.org"], ["a@"]),
    "UUID": (["123e4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
    "PATH": (["/var/log/a.log", "C:\\a\\b.txt"], ["a/b"]),
    "URI": (["https://me:pw@example.org:8443/a/b?x=1&y=[2]", "file:///a"], ["example.org/a"]),
    "TIMESTAMP_ISO8601": (["2024-01-31T23:59:60.123+05:30", "2024-01-31 03:04Z"], ["2024-13-01T00:00"]),
    "HTTPDATE": (["10/Oct/2000:13:55:36 -0700"], ["10/Okx/2000:13:55:36 -0700"]),
    "DATESTAMP_RFC2822": (["Tue, 3 June 2008 11:05:30 +0200"], ["Tue 3 June 2008"]),
    "SYSLOGTIMESTAMP": (["Mar  7 04:02:16"], ["Mar 32 04:02:16"]),
    "LOGLEVEL": (["WARN", "Warning", "error"], ["loud"]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_built_in_patterns(engine, name):
    good, bad = SAMPLES[name]
    assert [row["v"] for row in grok(engine, good + bad, f"^%{{{name}:v}}$")] == good + [None] * len(bad)


def test_every_pattern_of_the_manual_compiles(engine):
    manual = (ROOT / "docs/grok.md").read_text().partition("## Built-in patterns")[2]
    names = sorted(set(re.findall(r"`([A-Z][A-Z0-9_]+)`", manual)))
    assert len(names) > 70
    for start in range(0, len(names), 10):
        pattern = "|".join(f"%{{{name}}}" for name in names[start : start + 10])
        assert grok(engine, ["?"], f"^(?<v>[?])|{pattern}")[0]["v"] == "?"


def test_lines_of_apache_and_syslog(engine):
    line = '::1 - ann [10/Oct/2000:13:55:36 -0700] "GET /a?b HTTP/1.1" 304 - "http://example.org/" "Some Agent/1.0"'
    assert grok(engine, [line], "%{COMBINEDAPACHELOG}")[0] == {
        **{"line": line, "clientip": "::1", "ident": "-", "auth": "ann", "timestamp": "10/Oct/2000:13:55:36 -0700"},
        **{"verb": "GET", "request": "/a?b", "httpversion": "1.1", "rawrequest": None, "response": "304"},
        **{"bytes": None, "referrer": "http://example.org/", "agent": "Some Agent/1.0"},
    }
    row = grok(engine, ["Mar  7 04:02:16 gate sshd[81]: a: b"], "%{SYSLOGLINE}")[0]
    assert [row[name] for name in ("logsource", "program", "pid", "message")] == ["gate", "sshd", "81", "a: b"]


DOUBLING = ", ".join(f'P{n} = "%{{P{n + 1}}}%{{P{n + 1}}}"' for n in range(40)) + ', P40 = ""'
CHAIN = ", ".join(f'P{n} = "%{{P{n + 1}}}"' for n in range(100))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pattern": "%{WROD:a}"}, 'uses "WROD", which is not defined; did you mean "WORD"?'),
        ({"pattern": "%{A:a}", "options": 'patterns { A = "%{B}", B = "x%{A}" }'}, "by way of A > B, is circular"),
        ({"pattern": "%{P0:a}", "options": f"patterns {{ {DOUBLING} }}"}, "more than 256 KiB"),
        ({"pattern": "%{P0:a}", "options": f"patterns {{ {CHAIN} }}"}, "more than 64 deep"),
        ({"pattern": "%{INT:a:int}"}, "captures are strings"),
        ({"pattern": "%{INT:a"}, "never closes"),
        ({"pattern": "%{INT}"}, "captures nothing"),
        ({"pattern": "%{INT:a}("}, "not a valid regular expression"),
        ({"pattern": "%{INT:a}", "options": "patterns_dir = absent"}, "is not a folder"),
        ({"pattern": "%{INT:a}", "source": "lime"}, 'no column "lime"; did you mean "line"?'),
    ],
)
def test_mistakes_are_found_at_the_start(engine, given, message):
    stderr = grok(engine, [], **given, status=2)
    assert "job.conf:3:" in stderr
    assert message in stderr


def test_a_search_that_is_given_up_fails_its_row(engine):
    assert "match limit" in grok(engine, ["a" * 60 + "!b"], r"^(?<v>(a|aa)+)+b", status=1)
