import re
import subprocess

from support import ROOT


def pages(folder):
    return {page.name: page.read_text() for page in folder.iterdir()}


def test_the_reference_is_what_the_declarations_give(engine, tmp_path):
    subprocess.run([engine.binary.parent / "cli/write_reference", tmp_path], check=True)
    assert pages(tmp_path) == pages(ROOT / "docs/reference"), "run ./dev reference"


def test_every_link_leads_to_a_file():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
        for target in re.findall(r"\]\((?!\w+:)([\w./-]+)[#)]", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_readmes_job_is_valid(engine):
    job = re.search(r"```hocon\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert "the job is valid" in engine.run(job, "--check", "--strict", env={"DB_PASSWORD": "x"}).stderr
