"""Results as Markdown: the targets, all figures, and what was run."""

import statistics
from collections.abc import Iterator

from harness import spread
from peers.engines import OURS
from peers.launch import PEERS
from peers.results import Results, Sitting, series
from peers.work import PER_CPU_SECOND, PER_SECOND, Limit, Ratio
from peers.works import WORKS


def title(contender: str) -> str:
    return PEERS[contender].title if contender in PEERS else contender


def shown(values: list[float]) -> str:
    """With three digits that count."""
    middle = statistics.median(values)
    return spread([float(f"{value:.3g}") for value in values], 0 if middle >= 100 else 1 if middle >= 10 else 2)


def _ratios(target: Ratio, rival: str, sittings: list[Sitting]) -> list[float]:
    for sitting in sittings:
        if rival in sitting.rounds:
            pairs = zip(sitting.rounds[target.subject], sitting.rounds[rival], strict=True)
            power = 1 if target.figure in (PER_CPU_SECOND, PER_SECOND) else -1
            return [(mine[target.figure] / theirs[target.figure]) ** power for mine, theirs in pairs]
    return []


def judge(target: Ratio | Limit, sittings: list[Sitting]) -> tuple[str, str, str, bool | None]:
    """What is compared, the outcome, the target, and whether it is met; None if no rival ran."""
    if isinstance(target, Limit):
        values = series(sittings)[OURS][target.figure]
        return target.figure, shown(values), f"under {target.under:g}", statistics.median(values) < target.under
    wanted = f"{target.least:g} times"
    ratios = {rival: found for rival in target.rivals if (found := _ratios(target, rival, sittings))}
    if not ratios:
        return target.figure, "no peer ran", wanted, None
    best = min(ratios, key=lambda rival: statistics.median(ratios[rival]))
    absent = "".join(f", without {title(rival)}" for rival in target.rivals if rival not in ratios)
    what = f"{target.figure}: {target.subject} against {title(best)}{absent}"
    return what, shown(ratios[best]), wanted, statistics.median(ratios[best]) >= target.least


def _table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ("---",) * len(head), *rows))


def _notes(results: Results) -> Iterator[str]:
    versions: dict[str, set[str]] = {}
    for work, sittings in results.items():
        for sitting in sittings:
            for name, version in sitting.versions.items():
                versions.setdefault(name, set()).add(version)
        failures = {peer: cause for sitting in sittings for peer, cause in sitting.failures.items()}
        for peer, cause in (WORKS[work].unable | failures).items():
            yield f"- {title(peer)} has no figure for {WORKS[work].title}: {cause}.\n"
    machines = sorted({sitting.machine for sittings in results.values() for sitting in sittings})
    yield f"- Machine: {'; '.join(machines)}.\n"
    yield f"- Versions: {', '.join(name + ' ' + ' and '.join(sorted(found)) for name, found in versions.items())}.\n"


def markdown(results: Results) -> str:
    targets: list[tuple[str, ...]] = []
    figures: list[tuple[str, ...]] = []
    for name, work in WORKS.items():
        if name not in results:
            continue
        for target in work.targets:
            *cells, met = judge(target, results[name])
            targets.append((work.title, *map(str, cells), {True: "met", False: "**missed**", None: ""}[met]))
        for number, (contender, found) in enumerate(series(results[name]).items()):
            rates = [shown(found.pop(rate)) if rate in found else "" for rate in (PER_CPU_SECOND, PER_SECOND)]
            others = "; ".join(f"{figure}: {shown(values)}" for figure, values in found.items())
            heading = "" if number else f"{work.title}, {results[name][0].records:,} records"
            figures.append((heading, title(contender), *rates, others))
    return "\n".join(
        (
            _table(("work", "compared", "measured", "target", ""), targets),
            _table(("work", "engine", PER_CPU_SECOND, PER_SECOND, "other figures"), figures),
            "".join(_notes(results)),
        )
    )
