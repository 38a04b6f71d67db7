"""Results as Markdown: the targets, all figures, and what was run."""

import statistics
from collections.abc import Iterator

from harness import spread
from peers.engines import OURS
from peers.launch import PEERS
from peers.results import Results, Sitting, series
from peers.work import PER_CPU_SECOND, PER_SECOND, Limit, Ratio, Work
from peers.works import WORKS

# What is compared, the outcome, the target, and whether it is met; None if no rival ran.
Verdict = tuple[str, str, str, bool | None]


def title(contender: str) -> str:
    return PEERS[contender].title if contender in PEERS else contender


def shown(values: list[float]) -> str:
    """With three digits that count."""
    middle = statistics.median(values)
    return spread([float(f"{value:.3g}") for value in values], 0 if middle >= 100 else 1 if middle >= 10 else 2)


def _ratios(figure: str, subject: str, rival: str, sittings: list[Sitting]) -> list[float]:
    """In each round of the newest sitting that the rival had."""
    for sitting in sittings:
        if rival in sitting.rounds:
            pairs = zip(sitting.rounds[subject], sitting.rounds[rival], strict=True)
            return [mine[figure] / theirs[figure] for mine, theirs in pairs]
    return []


def _judge_limit(target: Limit, sittings: list[Sitting]) -> Verdict:
    values = series(sittings)[OURS][target.figure]
    return target.figure, shown(values), f"under {target.under:g}", statistics.median(values) < target.under


def _judge_lowest(ratios: dict[str, list[float]], least: float) -> Verdict:
    """The ratios are by what they compare."""
    if not any(ratios.values()):
        return next(iter(ratios)), "no peer ran", f"{least:g} times", None
    what = min(filter(ratios.get, ratios), key=lambda name: statistics.median(ratios[name]))
    return what, shown(ratios[what]), f"{least:g} times", statistics.median(ratios[what]) >= least


def _by_rival(target: Ratio, sittings: list[Sitting]) -> dict[str, list[float]]:
    power = 1 if target.figure in (PER_CPU_SECOND, PER_SECOND) else -1
    ratios = {rival: _ratios(target.figure, target.subject, rival, sittings) for rival in target.rivals}
    absent = "".join(f", without {title(rival)}" for rival, found in ratios.items() if not found)
    return {
        f"{target.figure}: {target.subject} against {title(rival)}{absent}": [ratio**power for ratio in found]
        for rival, found in ratios.items()
    }


def verdicts(work: Work, sittings: list[Sitting]) -> Iterator[Verdict]:
    for target in work.targets:
        if isinstance(target, Limit):
            yield _judge_limit(target, sittings)
        elif isinstance(target, Ratio):
            yield _judge_lowest(_by_rival(target, sittings), target.least)
        else:
            ratios = {f"the lowest, {part}": _ratios(part, OURS, target.rival, sittings) for part in work.parts}
            yield _judge_lowest(ratios, target.least)


def _table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ("---",) * len(head), *rows))


def _parts(work: Work, sittings: list[Sitting]) -> str:
    found = series(sittings)
    rivals = [name for name in found if name != OURS]
    rows = [
        (
            part,
            *(shown(figures[part]) for figures in found.values()),
            *(shown(_ratios(part, OURS, rival, sittings)) for rival in rivals),
        )
        for part in work.parts
    ]
    return _table((f"{work.title}, {PER_CPU_SECOND}", *map(title, found), *["ratio"] * len(rivals)), rows)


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
        for *cells, met in verdicts(work, results[name]):
            targets.append((work.title, *map(str, cells), {True: "met", False: "**missed**", None: ""}[met]))
        for number, (contender, found) in enumerate(series(results[name]).items()):
            rates = [shown(found.pop(rate)) if rate in found else "" for rate in (PER_CPU_SECOND, PER_SECOND)]
            others = "; ".join(
                f"{figure}: {shown(values)}" for figure, values in found.items() if figure not in work.parts
            )
            heading = "" if number else f"{work.title}, {results[name][0].records:,} records"
            figures.append((heading, title(contender), *rates, others))
    return "\n".join(
        (
            _table(("work", "compared", "measured", "target", ""), targets),
            _table(("work", "engine", PER_CPU_SECOND, PER_SECOND, "other figures"), figures),
            *(_parts(work, results[name]) for name, work in WORKS.items() if name in results and work.parts),
            "".join(_notes(results)),
        )
    )
