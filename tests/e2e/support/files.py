"""JSON Lines files."""

import json
from pathlib import Path


def write_json_lines(path, rows):
    """Writes one line for each row, creating the folders, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return path


def visible_files(folder):
    """The files under a folder, sorted, without those hidden by a name that starts with `.` or `_`."""
    if not folder.exists():
        return []
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "_")))
    return [file for entry in entries for file in (visible_files(entry) if entry.is_dir() else [entry])]


def read_json_lines(folder, **json_options):
    """The rows of all visible files under a folder; none if it does not exist yet. Options go to `json.loads`."""
    lines = (line for file in visible_files(Path(folder)) for line in file.read_bytes().splitlines())
    return [json.loads(line.decode(), **json_options) for line in lines]
