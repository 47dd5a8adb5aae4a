"""Runs servers and clients, and boils their rounds down to one result for each system."""

from __future__ import annotations

import json
import os
import select
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from plan import SYSTEMS
from workload import FIGURES, Flags, Workload

Figures = dict[str, float]

# How long a server may take to start.
START_SECONDS = 30.0

# How many of a system's set-ups go on after the first round.
FINALISTS = 3

# A turn is taken again if a hypervisor kept over this share of the cores' time from us, up to so many times in all.
MOST_STOLEN = 0.04
MOST_TRIES = 3


class RunError(Exception):
    """A program is missing, failed or hung."""


@dataclass(frozen=True)
class Outcome:
    """The medians of a system's best set-up."""

    setup: Flags
    figures: Figures


def program_path(build_dir: Path, workload: Workload, system: str) -> Path:
    program = workload.programs.get(system, SYSTEMS[system][0])
    return Path(program) if Path(program).is_absolute() else build_dir / "tests" / "bench" / f"krpc-bench-{program}"


def read_port(server: subprocess.Popen[str]) -> str:
    assert server.stdout is not None
    ready, _, _ = select.select([server.stdout], [], [], START_SECONDS)
    words = server.stdout.readline().split() if ready else []
    if len(words) != 2 or words[0] != "PORT":
        raise RunError("the server did not announce a port")
    return words[1]


def ask_setups(program: Path, flags: Flags) -> list[Flags]:
    """The ways in which a program that was built elsewhere would carry the load that `flags` describe."""
    listed = subprocess.run(
        [program, "setups", *flags], stdout=subprocess.PIPE, text=True, timeout=START_SECONDS, check=True
    )
    return [tuple(line.split()) for line in listed.stdout.splitlines()]


def run_once(program: Path, flags: Flags, seconds: float, grace_seconds: float) -> Figures:
    """Measures with a fresh server and client. Their stderr is ours."""
    warmup = min(0.5, seconds / 2)
    limit = warmup + seconds + grace_seconds
    serve = [str(program), "serve", f"--lifetime={limit + START_SECONDS}", *flags]
    try:
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                call = [str(program), "call", f"--port={read_port(server)}", f"--server-pid={server.pid}"]
                call += [f"--warmup={warmup}", f"--seconds={seconds}", *flags]
                client = subprocess.run(call, stdout=subprocess.PIPE, text=True, timeout=limit, check=False)
                if server.poll() is not None:
                    raise RunError(f"the server ended with status {server.returncode}")
            finally:
                server.kill()
        if client.returncode != 0:
            raise RunError(f"the client ended with status {client.returncode}")
        figures = json.loads(client.stdout)
        return {name: float(figures[name]) for name in FIGURES if name in figures}
    except (RunError, OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise RunError(f"{shlex.join([program.name, *flags])}: {error}") from error


def stolen_seconds() -> float:
    """For each core, since the machine started."""
    ticks = int(Path("/proc/stat").read_text().split(maxsplit=9)[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def least_disturbed(run: Callable[[], Figures], stolen: Callable[[], float] = stolen_seconds) -> Figures:
    """Chooses among tries by the time that was stolen, and never by their figures."""
    tries: list[tuple[float, Figures]] = []
    while len(tries) < MOST_TRIES and (not tries or tries[-1][0] > MOST_STOLEN):
        began, before = time.monotonic(), stolen()
        figures = run()
        tries.append(((stolen() - before) / (time.monotonic() - began), figures))
    return min(tries, key=lambda taken: taken[0])[1]


def medians(rounds: Sequence[Figures]) -> Figures:
    return {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}


def run_workload(
    workload: Workload, systems: Sequence[str], rounds: int, run: Callable[[str, Flags], Figures]
) -> dict[str, Outcome]:
    """Gives each set-up one turn a round, so that a slow spell of the machine does not fall on one alone."""
    samples: dict[tuple[str, Flags], list[Figures]] = {
        (system, setup): [] for system in systems for setup in workload.setups.get(system, [])
    }

    def best_first(system: str) -> list[Flags]:
        figure = workload.judged_by
        return sorted(
            (setup for owner, setup in samples if owner == system),
            key=lambda setup: medians(samples[system, setup])[figure],
            reverse=not FIGURES[figure].lower_is_better,
        )

    for number in range(rounds):
        for system, setup in reversed(samples) if number % 2 else samples:
            samples[system, setup].append(run(system, workload.flags + SYSTEMS[system][1] + setup))
        samples = {key: taken for key, taken in samples.items() if key[1] in best_first(key[0])[:FINALISTS]}

    best = {system: best_first(system)[0] for system, _ in samples}
    return {system: Outcome(setup, medians(samples[system, setup])) for system, setup in best.items()}
