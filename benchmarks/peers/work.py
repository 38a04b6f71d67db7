"""What a kind of work declares: who takes part, what is measured, and the targets."""

import dataclasses
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from peers.engines import OURS, Run

Figures = dict[str, float]

# Yields the figures of one run after another, for ever. The first are those of its warm-up, and do not count.
Contender = Generator[Figures, None, None]

PER_CPU_SECOND = "records per CPU-second"
PER_SECOND = "records per second"


def rates(run: Run) -> Figures:
    return {PER_CPU_SECOND: run.records / run.cpu_seconds, PER_SECOND: run.records / run.wall_seconds}


@dataclasses.dataclass(frozen=True)
class Ratio:
    """The subject must be `least` times as good as the best of the rivals. Less is better, except for rates."""

    figure: str
    rivals: tuple[str, ...]
    least: float
    subject: str = OURS


@dataclasses.dataclass(frozen=True)
class EachPart:
    """In each of the work's parts, we must be `least` times as good as the rival."""

    rival: str
    least: float


@dataclasses.dataclass(frozen=True)
class Limit:
    """Our figure must be under it."""

    figure: str
    under: float


@dataclasses.dataclass(frozen=True)
class Work:
    title: str
    records: int  # Without --records.
    # Given the records and a scratch folder, makes the input, yields the contenders by name once, and cleans up.
    # A contender whose name is a peer's is left out unless that peer is chosen.
    contenders: Callable[[int, Path], Iterator[dict[str, Contender]]]
    targets: tuple[Ratio | Limit, *tuple[Ratio | EachPart | Limit, ...]]  # The chart shows the figure of the first.
    unable: dict[str, str] = dataclasses.field(default_factory=dict)  # Why a peer cannot do it, for the report.
    parts: tuple[str, ...] = ()  # Figures that are each the records per CPU-second of one job of many.
