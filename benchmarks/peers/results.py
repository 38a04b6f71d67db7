"""The file of results, into which separate runs merge."""

import dataclasses
import json
from pathlib import Path

from peers.jobs import HERE
from peers.launch import PEERS
from peers.work import Figures

FORMAT = 1
DEFAULT_PATH = HERE.parent.parent / "build/peers.json"


@dataclasses.dataclass
class Sitting:
    """Interleaved rounds of one work. Only figures of one round are compared."""

    date: str
    machine: str
    versions: dict[str, str]
    records: int
    rounds: dict[str, list[Figures]]  # By contender.
    failures: dict[str, str]  # By peer.


Results = dict[str, list[Sitting]]  # By work, the newest first.


def load(path: Path) -> Results:
    if not path.exists():
        return {}
    stored = json.loads(path.read_text())
    if stored.get("format") != FORMAT:
        raise SystemExit(f"{path} is not in format {FORMAT} of the results")
    return {work: [Sitting(**sitting) for sitting in sittings] for work, sittings in stored["works"].items()}


def add(path: Path, work: str, new: Sitting) -> None:
    """An earlier sitting of the work stays only for the peers that the new one did not try."""
    results, tried = load(path), PEERS.keys() & {*new.rounds, *new.failures}
    for old in results.get(work, []):
        old.rounds = {name: rounds for name, rounds in old.rounds.items() if name not in tried}
        old.failures = {name: cause for name, cause in old.failures.items() if name not in tried}
    results[work] = [new, *(old for old in results.get(work, []) if PEERS.keys() & {*old.rounds, *old.failures})]
    works = {name: [dataclasses.asdict(sitting) for sitting in sittings] for name, sittings in results.items()}
    path.write_text(json.dumps({"format": FORMAT, "works": works}, indent=1) + "\n")


def series(sittings: list[Sitting]) -> dict[str, dict[str, list[float]]]:
    """The newest values, by contender and figure."""
    found: dict[str, dict[str, list[float]]] = {}
    for sitting in sittings:
        for name, rounds in sitting.rounds.items():
            found.setdefault(name, {figure: [one[figure] for one in rounds] for figure in rounds[0]})
    return found
