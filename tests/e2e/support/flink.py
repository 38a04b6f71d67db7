"""A mock of Flink's SQL Gateway, and jobs on the real one."""

import http.server
import json
import os
import re
import subprocess
import threading
import urllib.request
import uuid

from .servers import started_server, unique_name
from .waiting import DEFAULT_TIMEOUT

TIMEOUT = 180  # Seconds, for a job on the real Flink.


def _addresses():
    """The variables of the Flink of `./dev services`, which this starts unless they are set."""
    return os.environ if "FLINK_GATEWAY" in os.environ else started_server("flink")


class FlinkJobs:
    """One test's jobs on the real Flink, which share a name."""

    def __init__(self):
        self.name = unique_name("job")
        self.arguments = ("--engine", "flink", "--gateway", _addresses()["FLINK_GATEWAY"], "--name", self.name)

    def close(self):
        """Cancels those that still run."""
        for job in self._ask("GET", "/jobs/overview")["jobs"]:
            if job["name"] == self.name and job["end-time"] < 0:
                self._ask("PATCH", f"/jobs/{job['jid']}")

    @staticmethod
    def _ask(method, path):
        request = urllib.request.Request(_addresses()["FLINK_REST"] + path, method=method)
        with urllib.request.urlopen(request, timeout=DEFAULT_TIMEOUT) as answer:
            return json.load(answer)


def build_jar(source, folder):
    """Compiles a Java file against Flink, and gives the URI of its jar."""
    classes, jar = folder / "classes", folder / "udfs.jar"
    subprocess.run(["javac", "-proc:none", "-cp", _addresses()["FLINK_LIB"] + "/*", "-d", classes, source], check=True)
    subprocess.run(["jar", "--create", "--file", jar, "-C", classes, "."], check=True)
    return jar.as_uri()


def file_job(fields, transform, env="", source_options=""):
    """Reads in.json as the table `t`, and writes to the folder that the variable `out` names."""
    return f"""
    env {{ {env} }}
    source {{ LocalFile {{
      path = in.json, file_format_type = json, plugin_output = t, schema {{ fields {{ {fields} }} }}
      {source_options}
    }} }}
    transform {{ {transform} }}
    sink {{ LocalFile {{ path = "${{out:out}}", file_format_type = json }} }}
    """


def sql(query, options=""):
    return f"Sql {{ query = {json.dumps(query, ensure_ascii=False)}, {options} }}"


def stack_trace(cause):
    return f"<Exception on server side:\nSqlGatewayException: Failed.\n\tat a.B(B.java:1)\nCaused by: {cause}\n\tat c.D"


class MockGateway:
    """Takes any statement. An INSERT starts a job, which is in `state` until the test or STOP JOB changes that."""

    JOB = "0123456789abcdef0123456789abcdef"

    def __init__(self):
        self.state = "FINISHED"
        self.refusal = None  # The cause with which CREATE fails.
        self.failing_lists = 0  # How many of the next SHOW JOBS fail.
        self.is_away_on_insert = False
        self.other_jobs = []  # Rows of SHOW JOBS.
        self.statements = []
        self.sessions = {}  # The settings of those that are open.
        self.settings = None  # Of the session that inserted.
        self._operations = {}
        mock = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = mock._answer(self.command, self.path, json.loads(body or "{}"))
                text = json.dumps(reply).encode()
                is_away = mock.is_away_on_insert and mock.settings
                self.send_response(504 if is_away else 500 if "errors" in reply else 200)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, method, path, body):
        parts = path.split("/")[3:]
        handle = str(uuid.uuid4())
        if not parts:
            self.sessions[handle] = body["properties"]
            return {"sessionHandle": handle}
        if method == "DELETE":
            if len(parts) == 1:
                del self.sessions[parts[0]]
            return {"status": "CLOSED"}
        if parts[1] == "statements":
            self._operations[handle] = statement = body["statement"]
            self.statements.append(statement)
            if re.match("INSERT|EXECUTE", statement):
                self.settings = self.sessions[parts[0]]
            return {"operationHandle": handle}
        return self._result(self._operations[parts[2]]) if parts[4] == "0" else {"resultType": "EOS"}

    def _result(self, statement):
        rows = [["OK"]]
        if statement.startswith("CREATE") and self.refusal:
            return {"errors": ["Internal server error.", stack_trace(self.refusal)]}
        if statement == "SHOW JOBS" and self.failing_lists:
            self.failing_lists -= 1
            return {"errors": ["Internal server error.", stack_trace("java.net.ConnectException: no job manager")]}
        if statement == "SHOW JOBS":
            own = [[self.JOB, self.settings["pipeline.name"], self.state]] if self.settings else []
            rows = self.other_jobs + own
        elif statement.startswith("STOP JOB"):
            rows = [["file:/saved/savepoint-1" if statement.endswith("SAVEPOINT") else "OK"]]
        elif re.match("INSERT|EXECUTE", statement):
            if self.state == "RUNNING":
                return {"resultType": "NOT_READY"}
            if self.state != "FINISHED":
                return {"errors": ["Internal server error.", stack_trace("java.io.IOException: the disk is full")]}
        return {"resultType": "PAYLOAD", "results": {"data": [{"kind": "INSERT", "fields": row} for row in rows]}}
