"""What is measured: the workloads, the ways that each system runs them, and the targets."""

from __future__ import annotations

import itertools

import calls
import failover
import growth
import other_wires
from workload import ASYNC, BLOCKING, Flags, Target, Workload, each

# Each system's program, which is krpc-bench-NAME or a full path, and the flags that it always gets.
SYSTEMS: dict[str, tuple[str, Flags]] = {
    "krpc": ("krpc", ()),
    "krpc_retry": ("krpc", ("--retry=on",)),
    "krpc_three": ("krpc", ("--addresses=3",)),
    "krpc_inline": ("krpc", ("--dispatch=inline",)),
    "krpc_tuned": ("krpc", ("--busy-poll-us=50",)),
    "krpc_no_poll": ("krpc", ("--busy-poll-us=0",)),
    "krpc_metrics": ("krpc", ("--metrics=on",)),
    "krpc_overloaded": ("overload", ("--load=tenfold",)),
    "krpc_peak": ("overload", ("--load=peak",)),
    "krpc_stop_and_wait": ("exchange", ("--window=one",)),
    "krpc_lz4": ("exchange", ("--compression=lz4",)),
    "krpc_narrow": ("exchange", ()),
    "krpc_jni": ("jni", ("--call=typed",)),
    "bare_jni": ("jni", ("--call=bare",)),
    "krpc_admitting": ("admission", ("--work=cycle",)),
    "krpc_empty": ("admission", ("--work=empty",)),
    "krpc_queued_100": ("admission", ("--work=decision", "--queued=100")),
    "krpc_queued_10000": ("admission", ("--work=decision", "--queued=10000")),
    "tcp": ("tcp", ()),
    "grpc": ("grpc", ()),
    "thrift": ("thrift", ()),
    "flight": ("flight", ()),
    "duckdb": ("sql", ("--system=duckdb",)),
}

WORKLOADS = dict(calls.WORKLOADS)
WORKLOADS["latency_options"] = Workload(
    summary="`latency` with inline handlers, and with more polling or none",
    judged_by="p50_us",
    flags=WORKLOADS["latency"].flags,
    setups=dict.fromkeys(("krpc", "krpc_inline", "krpc_tuned", "krpc_no_poll"), BLOCKING),
    targets=[],
)
WORKLOADS["idle"] = Workload(
    summary="both processes after `latency`, still connected; `tcp` shows the cost of measuring",
    judged_by="cpu_us_per_s",
    flags=(*WORKLOADS["latency"].flags, "--pattern=idle"),
    setups={"krpc": BLOCKING, "krpc_tuned": BLOCKING, "tcp": BLOCKING},
    targets=[Target(system, 1000, 1) for system in ("krpc", "krpc_tuned")],
)
WORKLOADS["metrics"] = Workload(
    summary="`pipelined_64`, with metrics at both ends and without",
    judged_by="cpu_us_per_call",
    flags=WORKLOADS["pipelined_64"].flags,
    setups={"krpc_metrics": ASYNC, "krpc": ASYNC},
    targets=[Target("krpc_metrics", "krpc", 1 / 1.05)],
)


def exchange(summary: str, rows: int, channels: int, peers: dict[str, list[Flags]], ratio: float) -> Workload:
    """`ratio` is the target, against the one peer."""
    (peer,) = peers
    return Workload(
        summary=f"{summary}, four int64 columns, {rows:,} rows a batch",
        judged_by="mib_per_s",
        flags=("--method=put", f"--bytes={32 * rows}", f"--in-flight={channels}"),
        setups={"krpc": peers[peer] if peer.startswith("krpc") else BLOCKING, **peers},
        targets=[Target("krpc", peer, ratio)],
        programs={"krpc": "exchange"},
    )


FLIGHT = {"flight": each(["--write=batches", "--write=tables"])}
WORKLOADS["exchange_large"] = exchange("one sender to one receiver", 32_768, 1, FLIGHT, 2.5)
WORKLOADS["exchange_small"] = exchange("one sender to one receiver", 2_048, 1, FLIGHT, 2.5)
# With these flags, `tcp` does just what it does in `upload`.
WORKLOADS["shuffle"] = exchange("4 senders by hash to 4 receivers", 32_768, 4, {"tcp": ASYNC + BLOCKING}, 0.4)
WORKLOADS["exchange_delayed"] = exchange(
    "2 ms added to each round trip", 2_048, 1, {"krpc_stop_and_wait": each(["--delay-ms=2"])}, 8
)
WORKLOADS["exchange_mixed"] = Workload(
    summary="one sender to one receiver, with strings, decimals, nulls, a dictionary and a list, 1 MiB a batch",
    judged_by="mib_per_s",
    flags=("--method=put", f"--bytes={1 << 20}", "--in-flight=1", "--rows=mixed"),
    setups={"krpc": BLOCKING, "krpc_lz4": BLOCKING, **FLIGHT},
    targets=[Target("krpc", "flight", 2)],
    programs={"krpc": "exchange"},
)
WORKLOADS["shuffle_wide"] = Workload(
    summary="4 senders by hash to 64 receivers, 200 int64 columns, 1 MiB a batch, beside shuffle",
    judged_by="mib_per_s",
    flags=("--method=put", f"--bytes={1 << 20}", "--in-flight=4"),
    setups={"krpc": each(["--rows=wide"]), "krpc_narrow": BLOCKING},
    targets=[Target("krpc", "krpc_narrow", 0.5)],
    programs={"krpc": "exchange"},
)
for routing, senders, summary in (
    ("broadcast", 1, "one sender to 4 receivers, counting each row once"),
    ("merge", 4, "4 senders whose rows alternate at random to one merging receiver"),
):
    WORKLOADS[f"exchange_{routing}"] = Workload(
        summary=f"{summary}, four int64 columns, 32,768 rows a batch",
        judged_by="mib_per_s",
        flags=("--method=put", f"--bytes={1 << 20}", f"--in-flight={senders}", f"--routing={routing}"),
        setups={"krpc": BLOCKING},
        targets=[],
        programs={"krpc": "exchange"},
    )
for kind, keys in itertools.product(("bloom", "range", "list"), ("integers", "strings")):
    WORKLOADS[f"filter_{kind}_{keys}"] = Workload(
        summary="a runtime filter applied to 65,536 keys, of which it was given one in 64",
        judged_by="p50_us",
        flags=("--in-flight=1", f"--kind={kind}", f"--keys={keys}"),
        setups={"krpc": BLOCKING},
        targets=[],
        programs={"krpc": "filter"},
    )
for name, channels in (("exchange_large", 1), ("shuffle", 4)):
    WORKLOADS[f"cancel_in_{name.removesuffix('_large')}"] = Workload(
        summary=f"from Query::Cancel to the executor's stop token, while both processes run {name}",
        judged_by="p99_us",
        flags=(f"--bytes={1 << 20}", f"--in-flight={channels}", "--cancels=timed"),
        setups={"krpc": BLOCKING},
        targets=[Target("krpc", 100_000, 1)],
        programs={"krpc": "exchange"},
    )
WORKLOADS["overload"] = Workload(
    summary="answers within a 100 ms deadline, from 4 threads that each take 1 ms a call",
    judged_by="calls_per_s",
    flags=("--method=echo", "--bytes=64"),
    setups={"krpc_overloaded": BLOCKING, "krpc_peak": BLOCKING},
    targets=[Target("krpc_overloaded", "krpc_peak", 0.8)],
)
WORKLOADS["jni"] = Workload(
    summary="64-byte echo by a Java method in the caller's process; each figure is for 1,000 calls",
    judged_by="p50_us",
    flags=("--method=echo", "--bytes=64", "--in-flight=1"),
    setups={"krpc_jni": BLOCKING, "bare_jni": each(["--references=delete", "--references=frame"])},
    targets=[Target("krpc_jni", "bare_jni", 1 / 2)],
)
WORKLOADS["admission_cycles"] = Workload(
    summary="admit and release on 4 executors, 16 blocking callers",
    judged_by="calls_per_s",
    flags=("--in-flight=16",),
    setups={"krpc_admitting": BLOCKING, "krpc_empty": BLOCKING},
    targets=[Target("krpc_admitting", "krpc_empty", 0.25)],
)
WORKLOADS["admission_decision"] = Workload(
    summary="a release, the admission that it allows and a submission, with a queue",
    judged_by="p50_us",
    flags=("--in-flight=1",),
    setups={"krpc_queued_10000": BLOCKING, "krpc_queued_100": BLOCKING},
    targets=[Target("krpc_queued_10000", "krpc_queued_100", 1 / 3)],
)
WORKLOADS["tpch"] = Workload(
    summary="the 22 queries at scale factor 1, on 2 executors or in one DuckDB process",
    judged_by="seconds",
    flags=("--work=tpch",),
    setups={"krpc": BLOCKING, "duckdb": BLOCKING},
    targets=[Target("krpc", "duckdb", 1 / 1.8)],
    programs={"krpc": "sql"},
    grace_seconds=1800,
)
WORKLOADS["csv_scan"] = Workload(
    summary="every column of one CSV file of 1 GB, on 2 executors or in one DuckDB process",
    judged_by="seconds",
    flags=("--work=csv_scan",),
    setups={"krpc": BLOCKING, "duckdb": BLOCKING},
    targets=[Target("krpc", "duckdb", 1 / 1.5)],
    programs={"krpc": "sql"},
    grace_seconds=600,
)
WORKLOADS["trivial_scan"] = Workload(
    summary="one row of a small table, from the start of `krpc-cluster sql` to its exit",
    judged_by="p50_us",
    flags=("--work=trivial_scan",),
    setups={"krpc": BLOCKING},
    targets=[Target("krpc", 100_000, 1)],
    programs={"krpc": "sql"},
    grace_seconds=1800,
)

WORKLOADS |= growth.WORKLOADS | failover.WORKLOADS | other_wires.WORKLOADS
SYSTEMS |= growth.SYSTEMS | failover.SYSTEMS
