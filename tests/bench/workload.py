"""The terms in which plan.py, calls.py and growth.py say what is measured."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

Flags = tuple[str, ...]

# The systems that can run a workload, each with its candidate set-ups. The best of each system's is reported.
Setups = dict[str, list[Flags]]

# As a target's peer: the fastest RPC system in the run but KRPC. Bare TCP is a floor, not a peer.
BEST = "best"


@dataclass(frozen=True)
class Figure:
    heading: str
    decimals: int
    lower_is_better: bool


FIGURES = {
    "p50_us": Figure("p50 us", 1, lower_is_better=True),
    "p99_us": Figure("p99 us", 1, lower_is_better=True),
    "calls_per_s": Figure("calls/s", 0, lower_is_better=False),
    "mib_per_s": Figure("MiB/s", 0, lower_is_better=False),
    "seconds": Figure("seconds", 3, lower_is_better=True),
    "cpu_us_per_call": Figure("CPU us/call", 1, lower_is_better=True),
    "cpu_us_per_s": Figure("CPU us/s", 0, lower_is_better=True),
    "peak_mib": Figure("peak MiB", 1, lower_is_better=True),
    "connecting_s": Figure("connecting s", 3, lower_is_better=True),
}


@dataclass(frozen=True)
class Target:
    """`system` must be at least `ratio` times as good as `peer`: so many times the rate, or that part of the time.

    The peer may also be a figure to compare with.
    """

    system: str
    peer: str | float
    ratio: float
    # Where it is not the one that the workload is judged by.
    figure: str | None = None
    # The heading that it is reported under.
    group: str = "targets"


@dataclass(frozen=True)
class Workload:
    summary: str
    judged_by: str
    flags: Flags
    setups: Setups
    targets: list[Target]
    # By system, where it is not that of SYSTEMS.
    programs: dict[str, str] = field(default_factory=dict)
    # How long a run may take beyond the time that it was asked to measure.
    grace_seconds: float = 30
    # Figures that a program gives and that say nothing here.
    unreported: tuple[str, ...] = ("peak_mib", "connecting_s")


def each(*choices: list[str]) -> list[Flags]:
    """Every way to take one string of flags from each list."""
    return [tuple(" ".join(picked).split()) for picked in itertools.product(*choices)]


BLOCKING = each()
ASYNC = each(["--async"])
