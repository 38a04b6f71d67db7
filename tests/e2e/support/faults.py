"""Runs etl-engine-faults, the engine with crash points and a bad disk. docs/fault-testing.md has an overview."""

import dataclasses
import functools
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

from .engine import Engine
from .waiting import DEFAULT_TIMEOUT


@dataclasses.dataclass(frozen=True)
class Fault:
    """One line of ETL_FAULTS. The functions below make them. Passes, bytes and syncs are counted for each process."""

    action: str
    number: int
    subject: str

    def __str__(self):
        return f"{self.action} {self.number} {self.subject}"

    def was_hit(self, run):
        """Whether a Process or a Result has reported this fault."""
        return f"fault hit: {self}\n" in run.stderr


def kill_at(point, nth=1):
    """The process dies by SIGKILL at the nth pass of a crash point."""
    return Fault("kill", nth, point)


def pause_at(point, nth=1):
    """The thread that makes the nth pass waits there for `FaultyEngine.release`. All other threads go on."""
    return Fault("pause", nth, point)


def stop_at(point, nth=1):
    """The whole process stops, by SIGSTOP, until `FaultyEngine.release`."""
    return Fault("stop", nth, point)


def fill_disk(after_bytes, path="/"):
    """The files whose absolute path contains `path` take so many bytes in all. Then a write is short, and all fail."""
    return Fault("fill", after_bytes, path)


def fail_sync(nth=1, path="/"):
    """The nth sync of a file or folder whose absolute path contains `path` fails."""
    return Fault("fail-sync", nth, path)


def flip_on_read(offset, path):
    """Those files are read with a wrong bit in the byte at `offset`, modulo their size. The disk stays right."""
    return Fault("flip-read", offset, path)


def flip_on_write(offset, path):
    """Those files are stored with a wrong bit in the byte at `offset`. `flip_bit` mends it."""
    return Fault("flip-write", offset, path)


def flip_bit(file, offset):
    """Flips in place the bit that the two faults above flip."""
    with Path(file).open("r+b") as opened:
        os.pwrite(opened.fileno(), bytes([os.pread(opened.fileno(), 1, offset)[0] ^ 1]), offset)


def passed_points(run):
    """The crash points that a Process or a Result has passed at least once."""
    whole_lines = run.stderr.split("\n")[:-1]
    return {line.rpartition(" ")[2] for line in whole_lines if "first pass of the crash point " in line}


class FaultyEngine(Engine):
    """An Engine that runs the etl-engine-faults beside `binary`.

    It keeps its record of unsynced changes in `log_folder`, which must be on the same file system as the job's files.
    """

    def __init__(self, binary, folder, log_folder):
        super().__init__(Path(binary).with_name("etl-engine-faults"), folder, log_folder)
        assert self.binary.is_file(), f"{self.binary} does not exist; ./dev test builds it"
        self._state = Path(log_folder).absolute() / "faults"
        self._state.mkdir(parents=True, exist_ok=True)

    @functools.cached_property
    def crash_points(self):
        """The names of all crash points, in the order of the protocol."""
        listing = subprocess.run([self.binary, "--list-crash-points"], capture_output=True, text=True, check=True)
        return listing.stdout.split()

    def start(self, job, *args, faults=(), env=None, **options):
        """As `Engine.start`, with a list of faults. `run` takes them too."""
        variables = {"ETL_FAULTS": "\n".join(map(str, faults)), "ETL_FAULTS_FOLDER": self._state}
        return super().start(job, *args, env=variables | (env or {}), **options)

    def crash(self, job, point, *args, nth=1, timeout=DEFAULT_TIMEOUT, **options):
        """Runs the job until it dies at the crash point, and asserts that it did."""
        __tracebackhide__ = True
        fault = kill_at(point, nth)
        process = self.start(job, *args, faults=[fault], **options)
        self.wait_for_hit(process, fault, timeout)
        return process.wait(-signal.SIGKILL)

    def wait_for_hit(self, process, fault, timeout=DEFAULT_TIMEOUT):
        __tracebackhide__ = True
        process.wait_until(lambda: fault.was_hit(process), f"the fault '{fault}'", timeout)
        if fault.action == "stop":  # It reports first, and a SIGCONT that came before the stop would be lost.
            status = Path(f"/proc/{process.pid}/status")
            process.wait_until(lambda: "T (stopped)" in status.read_text(), "the process to stop", timeout)

    def release(self, process, fault):
        """Waits until a `pause_at` or `stop_at` is hit, and lets the process go on."""
        __tracebackhide__ = True
        self.wait_for_hit(process, fault)
        if fault.action == "stop":
            process.send_signal(signal.SIGCONT)
        else:
            (self._state / f"release {process.pid} {fault}").touch()

    def power_cut(self, seed=None):
        """Undoes what the runs since the last cut have not synced, and returns the number of changes undone.

        With a seed, some of it survives: of each folder's changes the earlier ones, and of each file's bytes the first.
        No process may be running. tests/faults/undo_journal.h describes the records that are read here.
        """
        assert not any(process.running for process in self._uncollected()), "a power cut ends the process first"
        chance = random.Random(seed)

        def survivors(count):
            return 0 if seed is None else chance.choice([0, count, chance.randint(0, count)])

        journal = self._state / "journal"
        undone = _drop_content(journal / "content", survivors) + _undo_names(journal / "names", survivors)
        if journal.exists():
            shutil.rmtree(journal)
        return undone


def _drop_content(links, survivors):
    undone = 0
    for link in sorted(links.glob("*")):
        synced, size = int(link.suffix[1:]), link.stat().st_size
        kept = synced + survivors(size - synced)
        os.truncate(link, kept)
        undone += kept < size
    return undone


def _undo_names(mirror, survivors):
    lost = []
    for folder in sorted({record.parent for record in mirror.rglob("*.undo")}):
        records = sorted(folder.glob("*.undo"))
        lost += records[survivors(len(records)) :]
    for record in sorted(lost, key=lambda record: record.name, reverse=True):
        folder = "/" / record.parent.relative_to(mirror)
        if folder.exists():  # Else its own removal has survived.
            for index, line in enumerate(record.read_text().splitlines()):
                was, _, name = line.partition(" ")
                _restore(folder / name, was, record.with_suffix(f".{index}"))
    return len(lost)


def _restore(path, was, backup):
    if was == "folder":
        path.mkdir(exist_ok=True)
        return
    path.unlink(missing_ok=True)
    if was == "file":
        path.hardlink_to(backup)
