"""How time and memory grow with connections, bytes and methods. Each size is a system of its own."""

from __future__ import annotations

from workload import BLOCKING, Flags, Target, Workload

# Without it, a figure that grows exactly in line would miss in every other run.
NOISE = 1.25

SYSTEMS: dict[str, tuple[str, Flags]] = {}


def series(summary: str, program: str, flags: Flags, unit: str, sizes: list[int], linear: list[str]) -> Workload:
    """Each figure in `linear` may grow, over the last step, by as much as the size does."""
    names = [f"{size}_{unit}" for size in sizes]
    SYSTEMS.update({name: (program, (f"--{unit}={size}",)) for name, size in zip(names, sizes, strict=True)})
    return Workload(
        summary=summary,
        judged_by=linear[0],
        flags=flags,
        setups=dict.fromkeys(names, BLOCKING),
        targets=[Target(names[-1], names[-2], sizes[-2] / sizes[-1] / NOISE, figure) for figure in linear],
        grace_seconds=120,
        unreported=() if "connecting_s" in linear else ("connecting_s",),
    )


BYTES = [64, 4 << 10, 128 << 10, 1 << 20, 8 << 20, 32 << 20]

WORKLOADS = {
    "growth_connections": series(
        "64 asynchronous 64-byte echoes in flight, each on a random connection; the memory is the server's",
        "krpc",
        ("--method=echo", "--bytes=64", "--in-flight=64", "--async"),
        "connections",
        [1, 10, 100, 1000, 10_000],
        ["cpu_us_per_call", "peak_mib", "connecting_s"],
    ),
    "growth_sidecar": series(
        "a sidecar one way, one blocking caller", "krpc", ("--method=put",), "bytes", BYTES, ["p50_us", "peak_mib"]
    ),
    "growth_message": series(
        "a message each way, one blocking caller", "krpc", ("--method=echo",), "bytes", BYTES, ["p50_us", "peak_mib"]
    ),
    "growth_methods": series(
        "protoc and the plugin write the stubs of one service, with two messages for each method",
        "generate",
        (),
        "methods",
        [100, 1000, 10_000],
        ["seconds", "peak_mib"],
    ),
}
