"""Runs SQL scripts in DuckDB, by the commands that engines.py describes. A script's last statement is its job."""

import importlib
import sys
from pathlib import Path

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def main() -> None:
    duckdb = importlib.import_module("duckdb")  # By name, since the linters run without it.
    count = 0
    for line in sys.stdin:
        command, _, script = line.strip().partition(" ")
        if command == "start":
            connection = duckdb.connect(config=OFFLINE)
            *preparations, job = Path(script).read_text().strip().split(";\n")
            for statement in preparations:
                connection.execute(statement)
        elif command == "await":
            (count,) = connection.execute(job).fetchone()
        print("answer", count if command == "count" else 0, flush=True)


if __name__ == "__main__":
    main()
