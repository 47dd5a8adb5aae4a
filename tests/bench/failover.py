"""The workloads of one proxy with several addresses. Each of calls.py's also runs with three, as `krpc_three`."""

from __future__ import annotations

from growth import NOISE
from workload import BLOCKING, Flags, Target, Workload

WAYS = ("sticky", "round-robin", "least-loaded", "by-key")
COUNTS = (3, 1000)

# A proxy for each address shows what the connections cost by themselves.
ALL_WAYS = (*WAYS, "by-hand")


def system_for(way: str, count: int) -> str:
    return f"{way.replace('-', '_')}_{count}"


SYSTEMS: dict[str, tuple[str, Flags]] = {
    "one_slow": ("failover", ("--fault=slow",)),
    "all_healthy": ("failover", ("--fault=none",)),
    **{
        system_for(way, n): ("failover", (f"--balancing={way}", f"--addresses={n}")) for way in ALL_WAYS for n in COUNTS
    },
}


def lost_server(fault: str, most_us: float) -> Workload:
    return Workload(
        summary=f"from when a server is {fault} until its caller, with a retry policy, is served by another",
        judged_by="p99_us",
        flags=("--pattern=sleep", "--in-flight=1", f"--fault={fault}"),
        setups={"krpc": BLOCKING},
        targets=[Target("krpc", most_us, 1)],
        programs={"krpc": "failover"},
        unreported=("peak_mib", "connecting_s", "calls_per_s", "cpu_us_per_call"),
    )


WORKLOADS = {
    "slow_server": Workload(
        summary="16 blocking callers take the less loaded of three servers, whose calls take 1 ms, or at one 10 ms",
        judged_by="p99_us",
        flags=("--pattern=sleep", "--in-flight=16", "--balancing=least-loaded"),
        setups={"one_slow": BLOCKING, "all_healthy": BLOCKING},
        targets=[Target("one_slow", "all_healthy", 1 / 2)],
    ),
    "killed_server": lost_server("killed", 100_000),
    "frozen_server": lost_server("frozen", 5_000_000),
    "growth_addresses": Workload(
        summary="one blocking caller, with 3 addresses and with 1,000",
        judged_by="cpu_us_per_call",
        flags=("--in-flight=1",),
        setups={system_for(way, count): BLOCKING for way in ALL_WAYS for count in COUNTS},
        targets=[Target(system_for(way, COUNTS[1]), system_for(way, COUNTS[0]), 1 / NOISE) for way in WAYS],
    ),
}
