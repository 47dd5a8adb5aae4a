"""Turns results into tables and JSON."""

from __future__ import annotations

import json
import statistics
from collections.abc import Mapping

from calls import LEVEL
from measure import Outcome
from workload import BEST, FIGURES, Target, Workload

MEAN_TARGET = 2

# By workload, then by system.
Results = dict[str, dict[str, Outcome]]


def align(rows: list[list[str]], right: range) -> str:
    """Pads cells into columns. Those in `right` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def workload_table(name: str, workload: Workload, outcomes: dict[str, Outcome]) -> str:
    columns = [figure for figure in FIGURES if all(figure in outcome.figures for outcome in outcomes.values())]
    columns.sort(key=lambda figure: figure != workload.judged_by)
    rows = [["system", *(FIGURES[figure].heading for figure in columns), "set-up"]]
    for system, outcome in outcomes.items():
        cells = (f"{outcome.figures[figure]:,.{FIGURES[figure].decimals}f}" for figure in columns)
        rows.append([system, *cells, " ".join(outcome.setup)])
    return f"{name}: {workload.summary}\n{align(rows, right=range(1, 1 + len(columns)))}"


def peer_of(workload: Workload, target: Target, outcomes: dict[str, Outcome]) -> str | float:
    peers = [system for system in outcomes if system != "tcp" and not system.startswith("krpc")]
    if target.peer != BEST or not peers:
        return target.peer
    best = min if FIGURES[workload.judged_by].lower_is_better else max
    return best(peers, key=lambda system: outcomes[system].figures[workload.judged_by])


def ratio_of(workload: Workload, target: Target, outcomes: dict[str, Outcome]) -> float | None:
    """How many times as good as its peer the target's system is, if both were measured."""
    figure = target.figure or workload.judged_by
    values = {system: outcome.figures[figure] for system, outcome in outcomes.items() if figure in outcome.figures}
    peer = peer_of(workload, target, outcomes)
    ours, theirs = values.get(target.system), values.get(peer) if isinstance(peer, str) else peer
    if ours is None or theirs is None:
        return None
    above, below = (theirs, ours) if FIGURES[figure].lower_is_better else (ours, theirs)
    return above / below if below else float("inf")


def judge(workload: Workload, target: Target, outcomes: dict[str, Outcome]) -> list[str]:
    """The cells for what is compared, the ratio, its target and the verdict."""
    heading = FIGURES[target.figure or workload.judged_by].heading
    subject = f"{target.system} to {peer_of(workload, target, outcomes)}, {heading}"
    ratio = ratio_of(workload, target, outcomes)
    if ratio is None:
        return [subject, "-", f"{target.ratio:.2f}", "not measured"]
    return [subject, f"{ratio:.2f}", f"{target.ratio:.2f}", "met" if ratio >= target.ratio else "MISSED"]


def target_tables(workloads: Mapping[str, Workload], results: Results) -> str:
    groups: dict[str, list[list[str]]] = {}
    for name, outcomes in results.items():
        for target in workloads[name].targets:
            rows = groups.setdefault(target.group, [["workload", "more is better", "ratio", "target", ""]])
            rows.append([name, *judge(workloads[name], target, outcomes)])
    tables = [f"{group}\n{align(rows, right=range(2, 4))}" for group, rows in groups.items()]

    counted = (name for name in results if LEVEL in workloads[name].targets)
    if ratios := [ratio for name in counted if (ratio := ratio_of(workloads[name], LEVEL, results[name]))]:
        mean = statistics.geometric_mean(ratios)
        tables.append(
            f"geometric mean {LEVEL.group}: {mean:.2f}, target {MEAN_TARGET}, "
            f"{'met' if mean >= MEAN_TARGET else 'MISSED'}; "
            f"behind on {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
        )
    return "\n\n".join(tables)


def to_json(results: Results) -> str:
    figures = {
        name: {system: outcome.figures for system, outcome in outcomes.items()} for name, outcomes in results.items()
    }
    return json.dumps(figures, indent=2) + "\n"
