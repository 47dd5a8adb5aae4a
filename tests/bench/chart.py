"""Draws the workloads of calls as SVG: a panel for each, with a bar for each system."""

from __future__ import annotations

from html import escape

from calls import WORKLOADS
from measure import Outcome
from report import Results
from workload import FIGURES

COLUMNS = 2
PANEL_WIDTH = 420
NAME_WIDTH = 90
BAR_WIDTH = 240
LINE = 20


def panel(name: str, outcomes: dict[str, Outcome], x: int, y: int) -> list[str]:
    judged_by = WORKLOADS[name].judged_by
    figure = FIGURES[judged_by]
    values = {system: outcome.figures[judged_by] for system, outcome in outcomes.items()}
    better = "less" if figure.lower_is_better else "more"
    shapes = [f'<text x="{x}" y="{y}" font-weight="bold">{name}: {figure.heading}, {better} is better</text>']
    for system in sorted(values, key=values.__getitem__, reverse=not figure.lower_is_better):
        y += LINE
        width = BAR_WIDTH * values[system] / max(values.values())
        colour = "#0969da" if system.startswith("krpc") else "#8c959f"
        shapes += [
            f'<text x="{x}" y="{y}">{escape(system)}</text>',
            f'<rect x="{x + NAME_WIDTH}" y="{y - 12}" width="{width:.1f}" height="15" fill="{colour}">'
            f"<title>{escape(system)}</title></rect>",
            f'<text x="{x + NAME_WIDTH + width + 5:.1f}" y="{y}">{values[system]:,.{figure.decimals}f}</text>',
        ]
    return shapes


def draw_chart(results: Results) -> str:
    names = [name for name in WORKLOADS if name in results]
    shapes: list[str] = []
    y = LINE
    for first in range(0, len(names), COLUMNS):
        row = names[first : first + COLUMNS]
        for column, name in enumerate(row):
            shapes += panel(name, results[name], LINE // 2 + column * PANEL_WIDTH, y)
        y += LINE * (2 + max(len(results[name]) for name in row))
    size = f'width="{COLUMNS * PANEL_WIDTH}" height="{y - LINE}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
