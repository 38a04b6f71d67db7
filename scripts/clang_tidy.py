#!/usr/bin/env python3
"""Runs clang-tidy on files of the project, except where the same input has passed before.

The input is the tool's version, its configuration, the compile command, the source and the project headers that it
reaches. The checkout's path is no part of it, so that checkouts share one cache. Run this in the project root.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path.cwd()
CLANG_TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Unit:
    """A translation unit."""

    source: Path
    command: str

    @functools.cached_property
    def files(self) -> set[Path]:
        """The source and the project headers that it includes, also indirectly and whatever an #if says."""
        search_path = [Path(word[2:]) for word in shlex.split(self.command) if word.startswith(f"-I{ROOT}")]
        found = {self.source}
        pending = [self.source]
        while pending:
            file = pending.pop()
            candidates = (folder / name for name in included_names(file) for folder in (file.parent, *search_path))
            new = {candidate.resolve() for candidate in candidates if candidate.is_file()} - found
            found |= new
            pending += new
        return found

    def key(self, tool_version: bytes) -> str:
        configs = {config for file in self.files for config in configs_above(file)}
        parts = [tool_version, shlex.join(CLANG_TIDY).encode(), self.command.encode()]
        for file in sorted(self.files | configs):
            parts += [bytes(file), file.read_bytes()]
        return hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def included_names(file: Path) -> list[str]:
    return [name.decode() for name in INCLUDE.findall(file.read_bytes())]


@functools.cache
def configs_above(file: Path) -> list[Path]:
    candidates = (folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(ROOT))
    return [candidate for candidate in candidates if candidate.is_file()]


def read_units(build: Path) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return [Unit(Path(entry["file"]).resolve(), entry["command"]) for entry in entries]


def choose_units(files: list[Path], units: list[Unit]) -> tuple[list[Unit], list[Path]]:
    """Returns the units that cover the files, and the files that no unit covers."""
    chosen = [unit for unit in units if unit.source in files]
    uncovered = []
    for file in files:
        if any(file in unit.files for unit in chosen):
            continue
        if includers := [unit for unit in units if file in unit.files]:
            chosen.append(min(includers, key=lambda unit: (unit.source.stem != file.stem, len(unit.files))))
        else:
            uncovered.append(file)
    return chosen, uncovered


def check(unit: Unit, build: Path, passed_marker: Path) -> bool:
    result = subprocess.run([*CLANG_TIDY, "-p", build, unit.source], capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        passed_marker.touch()
        return True
    # Headers are reached through links in the build folder; name the real files.
    report = re.sub(rf"{re.escape(str(build))}/include/[^/]+/|{re.escape(str(ROOT))}/", "", result.stdout)
    print(report or result.stderr, end="", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that remembers what has passed")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    units, uncovered = choose_units([file.resolve() for file in arguments.files], read_units(build))
    for file in uncovered:
        print(f"{file.relative_to(ROOT)}: error: no CMake target compiles or includes this file, so it has no check")

    # The later lines name this machine's processor.
    version = subprocess.run([CLANG_TIDY[0], "--version"], capture_output=True, check=True).stdout.splitlines()[0]
    markers = {unit: arguments.cache / unit.key(version) for unit in units}
    stale = [unit for unit in units if not markers[unit].exists()]
    print(f"clang-tidy: {len(stale)} to check, {len(units) - len(stale)} unchanged", flush=True)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(unit, build, markers[unit]), stale))
    return 0 if all(passed) and not uncovered else 1


if __name__ == "__main__":
    sys.exit(main())
