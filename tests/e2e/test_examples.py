"""The jobs under examples/ that need no server. test_main_job.py runs the streaming one."""

from support import ROOT, read_json_lines

EXAMPLES = ROOT / "examples"


def test_orders_reach_sqlite_through_the_embedded_cluster(engine, sqlite):
    folder = EXAMPLES / "orders"
    database = sqlite.url.removeprefix("jdbc:sqlite:")
    arguments = ["--strict", "--embedded-kafka", f"orders={folder / 'orders.jsonl'}", "-i", f"database={database}"]
    result = engine.run(folder / "job.conf", *arguments)
    assert sqlite.rows("orders", "id, customer, phone, origin, destination, CAST(total AS TEXT), status") == [
        (1, "Fjord Books", "*******123", "Oslo", "Bergen", "39.98", "shipped"),
        (2, "山茶书店", "*******456", "杭州", "成都", "120.50", "placed"),
        (3, "Sol, Mar & Co", None, "Lima", None, "0.30", None),
    ]
    assert "5 rows read, 4 written, 1 filtered, 0 rejected" in result.stderr


def test_visits_fan_out_to_a_folder_and_the_console(engine, tmp_path):
    folder = EXAMPLES / "files"
    result = engine.run(folder / "job.yaml", "--strict", "-i", f"input={folder / 'visits.jsonl'}", "-i", "output=out")
    assert read_json_lines(tmp_path / "out") == [
        {"at": "2025-03-01T09:00:00", "path": "/home", "status": 200},
        {"at": "2025-03-01T09:00:02.25", "path": "/missing", "status": 404},
        {"at": "2025-03-01T09:00:05", "path": None, "status": None},
    ]
    assert [line.split(" : ")[1] for line in result.stdout.splitlines()] == ["/missing, 404"]
    assert "3 rows read, 4 written (LocalFile 3, Console 1), 2 filtered, 0 rejected" in result.stderr


def test_payments_are_diverted_and_replayed(engine, tmp_path):
    folder = EXAMPLES / "dead_letters"
    result = engine.run(folder / "job.conf", "--strict", "-i", f"input={folder / 'payments.jsonl'}")
    assert "5 rows read, 2 written, 0 filtered, 3 rejected" in result.stderr
    assert "3 replayed, 1 waiting now" in engine.run(folder / "job.conf", "replay", "-i", "decimal_mark=,").stderr
    rows = read_json_lines(tmp_path / "accepted")
    assert sorted((row["id"], row["amount"]) for row in rows) == [(1, 19.9), (2, 7.5), (4, 120), (5, 3)]
