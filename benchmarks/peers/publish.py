"""Puts results into the manual: the tables into performance.md, and the chart and the results beside it."""

import re
import shutil
from pathlib import Path

from peers import chart, results, tables
from peers.jobs import HERE

DOCS = HERE.parent.parent / "docs"
BEGIN, END = "<!-- Written by ./dev bench --peers --publish. -->\n", "<!-- End of what it writes. -->\n"


def publish(path: Path) -> None:
    found, page = results.load(path), DOCS / "performance.md"
    if not found:
        raise SystemExit(f"there are no results in {path}")
    picture = "![The medians and ranges of the table below](peers.svg)\n\n"
    section = f"{BEGIN}\n{picture}{tables.markdown(found)}- Every round is in [peers.json](peers.json).\n\n{END}"
    text, places = re.subn(f"(?s){re.escape(BEGIN)}.*{re.escape(END)}", lambda _: section, page.read_text())
    if places != 1:
        raise SystemExit(f"{page} lacks the lines\n{BEGIN}{END}")
    page.write_text(text)
    (DOCS / "peers.svg").write_text(chart.svg(found))
    if path.resolve() != DOCS / "peers.json":
        shutil.copyfile(path, DOCS / "peers.json")
