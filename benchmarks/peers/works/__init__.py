"""Each kind of work is a file here, and a line in this list."""

from peers.works import beyond, capture, database, discard, exactly_once, files, idle, latency, memory, nexmark, start

WORKS = {
    "discard": discard.WORK,
    "file": files.AGAINST_DUCKDB,
    "mysql": database.work("mysql", "MySQL", 500_000),
    "postgres": database.work("postgres", "PostgreSQL", 1_000_000),
    "exactly-once": exactly_once.WORK,
    "nexmark": nexmark.WORK,
    "memory": memory.WORK,
    "start": start.WORK,
    "latency": latency.WORK,
    "lanes": files.LANES,
    "idle": idle.WORK,
    "capture": capture.WORK,
    "beyond": beyond.WITHOUT_STATE,
    "beyond-state": beyond.WITH_STATE,
}
