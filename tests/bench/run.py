#!/usr/bin/env python3
"""Measures KRPC beside its peers on loopback. A missed target is marked; only a failed run gives a non-zero exit."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import calls
from chart import draw_chart
from keys import make_keys
from measure import Figures, RunError, ask_setups, least_disturbed, program_path, run_once, run_workload
from plan import SYSTEMS, WORKLOADS
from report import Results, target_tables, to_json, workload_table
from workload import BEST, Flags, Workload

UNPACED = Path("tests/bench/libkrpc_bench_unpaced.so")

# Without --quick, and with it.
DEFAULTS = {"only": (list(WORKLOADS), ["calls"]), "rounds": (3, 1), "seconds": (2.0, 0.3)}


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return names

    return parse


def add_peer(text: str) -> str:
    """Puts NAME=PROGRAM among the systems, and gives its name."""
    name, _, program = text.partition("=")
    if name in (*SYSTEMS, BEST) or name.startswith("krpc"):
        raise argparse.ArgumentTypeError(f"the name {name} is taken")
    if not (os.path.isfile(program) and os.access(program, os.X_OK)):
        raise argparse.ArgumentTypeError(f"write NAME=PROGRAM: {program or text} is not a program")
    SYSTEMS[name] = (os.path.abspath(program), ())
    return name


def parse_sweep(text: str) -> tuple[str, list[int]]:
    axis, _, listed = text.partition("=")
    if axis not in calls.SWEEPS:
        raise argparse.ArgumentTypeError(f"{axis!r} is not one of {', '.join(calls.SWEEPS)}")
    usual = calls.SWEEPS[axis]
    if not listed:
        return axis, usual
    if not all(word.isdecimal() and usual[0] <= int(word) <= usual[-1] for word in listed.split(",")):
        raise argparse.ArgumentTypeError(f"{axis} takes whole numbers from {usual[0]} to {usual[-1]}")
    return axis, [int(word) for word in listed.split(",")]


def choose_workloads(args: argparse.Namespace) -> dict[str, Workload]:
    chosen: dict[str, Workload] = {}
    for name in args.only:
        chosen |= calls.sweep(name, dict(args.sweep)) if args.sweep else {name: WORKLOADS[name]}
    return {name: calls.quick(workload) for name, workload in chosen.items()} if args.quick else chosen


def with_peers(workload: Workload, peers: Sequence[str]) -> Workload:
    """Asks each peer how it would carry the load that KRPC is given."""
    (ours,) = workload.setups["krpc"]
    asked = {peer: ask_setups(Path(SYSTEMS[peer][0]), workload.flags + ours) for peer in peers}
    added = {peer: [ours + setup for setup in setups] for peer, setups in asked.items()}
    return dataclasses.replace(workload, setups=workload.setups | added)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True, metavar="DIR", help="where krpc_bench was built")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write {workload: {system: {figure: number}}}")
    for flag, known in (("--only", ["calls", *WORKLOADS]), ("--systems", SYSTEMS)):
        parser.add_argument(flag, type=names_from(known), metavar="A,B", help=", ".join(known))
    parser.add_argument("--quick", action="store_true", help="the calls, for one short round, with less of gRPC")
    parser.add_argument(
        "--sweep",
        type=parse_sweep,
        action="append",
        default=[],
        metavar="AXIS[=N,N]",
        help=f"vary {' or '.join(calls.SWEEPS)} in the workloads of calls that --only names",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the workloads of calls, as SVG")
    parser.add_argument(
        "--peer", type=add_peer, action="append", default=[], metavar="NAME=PROGRAM", help="a system built elsewhere"
    )
    parser.add_argument("--rounds", type=int, metavar="N", help="rounds to take the median of (3)")
    parser.add_argument("--seconds", type=float, metavar="S", help="measured time in each round (2)")
    args = parser.parse_args(argv)
    for option, (usual, quick) in DEFAULTS.items():
        if getattr(args, option) is None:
            setattr(args, option, quick if args.quick else usual)

    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 0 < args.seconds <= 3600:
        parser.error("--seconds must be above 0 and at most 3600")
    for flag, path in (("--json", args.json), ("--chart", args.chart)):
        if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
            parser.error(f"{flag}: cannot write {path}")
    args.systems = list(dict.fromkeys((args.systems or list(SYSTEMS)) + args.peer))
    args.only = [name for word in args.only for name in (calls.WORKLOADS if word == "calls" else [word])]
    if (args.sweep or args.quick) and not set(args.only) <= calls.WORKLOADS.keys():
        parser.error("--quick and --sweep go only with workloads of calls: name those in --only")
    for_peers = calls.WORKLOADS.keys() if args.peer else set[str]()
    args.only = [name for name in args.only if name in for_peers or WORKLOADS[name].setups.keys() & args.systems]
    if not args.only:
        parser.error("none of these systems runs any of these workloads")
    args.workloads = choose_workloads(args)
    if not args.workloads:
        parser.error(f"every point of the sweep has over {calls.MAX_BYTES_IN_FLIGHT >> 20} MiB in flight")
    args.build_dir = args.build_dir.absolute()
    for workload in args.workloads.values():
        for system in workload.setups.keys() & args.systems:
            if not (program := program_path(args.build_dir, workload, system)).is_file():
                parser.error(f"{program} is missing: configure with -DKRPC_BUILD_BENCHMARKS=ON and build krpc_bench")
    if not (args.build_dir / UNPACED).is_file() or re.search("[ :]", str(args.build_dir)):
        parser.error(f"cannot preload {args.build_dir / UNPACED}: build krpc_bench, in a path with no space or colon")
    return args


def find_in_file(path: Path, pattern: str) -> str:
    match = re.search(pattern, path.read_text(errors="replace"), re.MULTILINE) if path.is_file() else None
    return match[1] if match else "unknown"


def heading(args: argparse.Namespace) -> str:
    cpu = find_in_file(Path("/proc/cpuinfo"), r"^model name\s*: (.+)$")
    build_type = find_in_file(args.build_dir / "CMakeCache.txt", r"^CMAKE_BUILD_TYPE:\w+=(.+)$")
    return (
        f"CPU: {cpu}; cores: {len(os.sched_getaffinity(0))}; build type: {build_type}\n"
        f"Rounds: {args.rounds} of {args.seconds:g} s each. Figures are medians of a system's best set-up."
    )


def main(argv: Sequence[str]) -> int:
    args = parse_arguments(argv)

    def run(workload: Workload, system: str, flags: Flags) -> Figures:
        program = program_path(args.build_dir, workload, system)
        figures = least_disturbed(lambda: run_once(program, flags, args.seconds, workload.grace_seconds))
        return {name: value for name, value in figures.items() if name not in workload.unreported}

    print(heading(args), flush=True)
    results: Results = {}
    try:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(make_keys(Path(folder)))
            os.environ["LD_PRELOAD"] = f"{args.build_dir / UNPACED} {os.environ.get('LD_PRELOAD', '')}"
            for name, workload in args.workloads.items():
                if name.partition("@")[0] in calls.WORKLOADS:
                    workload = with_peers(workload, args.peer)
                results[name] = run_workload(workload, args.systems, args.rounds, functools.partial(run, workload))
                print(f"\n{workload_table(name, workload, results[name])}", flush=True)
        print(f"\n{target_tables(args.workloads, results)}", flush=True)
        if args.json:
            args.json.write_text(to_json(results))
        if args.chart:
            args.chart.write_text(draw_chart(results))
    except (RunError, OSError, subprocess.SubprocessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
