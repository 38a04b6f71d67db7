"""Results as an SVG chart: for each work, a bar for each contender's median and a line for its range."""

import html
import statistics

from peers.engines import OURS
from peers.results import Results, series
from peers.tables import shown, title
from peers.work import PER_CPU_SECOND, PER_SECOND
from peers.works import WORKS

WIDTH, LEFT, LONGEST, LINE = 760, 220, 450, 20


def _text(x: float, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 14}" {style}>{html.escape(text)}</text>'


def _bar(y: int, contender: str, values: list[float], scale: float) -> list[str]:
    middle, colour = statistics.median(values), "#1f6feb" if contender.startswith(OURS) else "#afb8c1"
    return [
        _text(LEFT - 8, y, title(contender), 'text-anchor="end"'),
        f'<rect x="{LEFT}" y="{y + 3}" width="{middle * scale:.1f}" height="14" fill="{colour}"/>',
        f'<path d="M{LEFT + min(values) * scale:.1f} {y + 10}H{LEFT + max(values) * scale:.1f}" stroke="black"/>',
        _text(LEFT + max(values) * scale + 6, y, shown([middle])),
    ]


def svg(results: Results) -> str:
    shapes, y = [], LINE // 2
    for name, work in WORKS.items():
        figure = work.targets[0].figure
        bars = {contender: found[figure] for contender, found in series(results.get(name, [])).items()}
        if len(bars) < 2:
            continue
        better = "more" if figure in (PER_CPU_SECOND, PER_SECOND) else "less"
        shapes.append(_text(10, y, f"{work.title}: {figure} ({better} is better)", 'font-weight="bold"'))
        for contender, values in bars.items():
            y += LINE
            shapes += _bar(y, contender, values, LONGEST / max(map(max, bars.values())))
        y += LINE * 3 // 2
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
