"""The workloads of calls: each is a load, the ways in which each system may carry it, and KRPC's targets."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from workload import ASYNC, BEST, BLOCKING, Flags, Setups, Target, Workload, each

GRPC_SERVER = ["--server-threads=1", "--server-threads=2"]
GRPC_ASYNC = ["--async", "--async --client-threads=2"]
GRPC_SPREAD = ["--async", "--async --channels=own --client-threads=2", "--channels=own"]
GRPC_WINDOWS = ["--windows=default", "--windows=large"]
GRPC_POOL = ["--server-threads=each"]
THRIFT = each(["--transport=framed-buffered", "--transport=buffered"])
THRIFT_LARGE = [*THRIFT, ("--transport=framed",)]
TCP_SPREAD = each(["", "--async", "--async --client-threads=2"])

# The shapes of traffic. Where a load only says how many calls are in flight, a peer may give each its own thread.
CALLER: Setups = {"krpc": BLOCKING, "tcp": BLOCKING, "thrift": THRIFT}
CALLER["grpc"] = each(GRPC_SERVER, ["--client=sync", "--client=queue"])
CALLERS = CALLER | {"grpc": CALLER["grpc"] + [(*setup, "--channels=own") for setup in CALLER["grpc"]]}
RECORD_CALLER = CALLER | {"grpc": each(GRPC_SERVER)}
RECONNECTING = CALLER | {"tcp": each(["", "--server-threads=1"]), "grpc": each(["--client=sync"])}
SOME_BLOCK = CALLER | {"grpc": each(GRPC_POOL, ["", "--channels=own"])}
PIPELINED: Setups = {"krpc": ASYNC, "tcp": ASYNC, "grpc": each(GRPC_ASYNC, GRPC_SERVER)}
PACED = PIPELINED | {"grpc": each(["--async"], GRPC_SERVER)}
IN_FLIGHT: Setups = {"krpc": ASYNC, "tcp": TCP_SPREAD, "thrift": THRIFT, "grpc": each(GRPC_SPREAD, GRPC_SERVER)}
ALL_BLOCK = IN_FLIGHT | {"tcp": BLOCKING, "grpc": each(GRPC_SPREAD, GRPC_POOL)}
LARGE = IN_FLIGHT | {"thrift": THRIFT_LARGE, "grpc": each(GRPC_SPREAD, GRPC_SERVER, GRPC_WINDOWS)}
ONE_CHANNEL: Setups = {"krpc": ASYNC, "grpc": each(["--async"], GRPC_SERVER, GRPC_WINDOWS)}
CONNECTIONS = IN_FLIGHT | {"grpc": each(GRPC_ASYNC, GRPC_SERVER)}
CONNECTIONS["tcp"] = BLOCKING + each(["--async"], ["--server-threads=1", "--server-threads=2 --client-threads=2"])
ONE_WAY: Setups = {"krpc": BLOCKING, "tcp": BLOCKING, "grpc": each(GRPC_WINDOWS, ["", "--writes=buffered"])}
BOTH_WAYS = ONE_WAY | {"grpc": BLOCKING}

BULK = f"--bytes={1 << 20} --in-flight=4"
P50, P99, RATE, MIB = "p50_us", "p99_us", "calls_per_s", "mib_per_s"

LEVEL = Target("krpc", BEST, 1, group="against the best peer")
THRIFTY = Target("krpc", BEST, 1 / 1.1, "cpu_us_per_call", "processor time, against that peer's")
RETRYING = Target("krpc_retry", "krpc", 0.9, group="with a retry policy")
THREE = Target("krpc_three", "krpc", 0.9, group="with three addresses")


def row(judged_by: str, flags: str, shape: Setups, **ratios: float) -> Workload:
    """`ratios` are KRPC's targets, by peer."""
    setups = dict.fromkeys(("krpc", "krpc_retry", "krpc_three"), shape["krpc"]) | shape
    if "--tls" in flags:
        setups = {system: setups[system] for system in ("krpc", "krpc_retry", "krpc_three", "grpc")}
    targets = [Target("krpc", peer, ratio) for peer, ratio in ratios.items()]
    return Workload(flags, judged_by, tuple(flags.split()), setups, [*targets, THRIFTY, RETRYING, THREE])


# These make up the geometric mean.
MAIN = {
    "latency": row(P50, "--in-flight=1", CALLER, thrift=4),
    "latency_unix": row(P50, "--in-flight=1 --unix", CALLER, thrift=6),
    "callers_2": row(RATE, "--in-flight=2", CALLERS, thrift=1),
    "callers_4": row(RATE, "--in-flight=4", CALLERS, thrift=1.1),
    "callers_16": row(RATE, "--in-flight=16", CALLERS, thrift=2.3),
    "callers_64": row(RATE, "--in-flight=64", CALLERS, thrift=3),
    "pipelined_64": row(RATE, "--in-flight=64", PIPELINED, tcp=0.9),
    "pipelined_512": row(RATE, "--in-flight=512", PIPELINED, tcp=0.4),
    "connections_256": row(RATE, "--in-flight=256 --connections=256", CONNECTIONS, tcp=0.85),
    "record_latency": row(P50, "--method=record --in-flight=1", RECORD_CALLER, thrift=2.5),
    "record": row(RATE, "--method=record --in-flight=16", IN_FLIGHT, thrift=1.5),
    "bytes_16k": row(RATE, f"--bytes={16 << 10} --in-flight=8", LARGE, thrift=1.15),
    "bytes_256k": row(RATE, f"--bytes={256 << 10} --in-flight=4", LARGE, thrift=1.15),
    "compute_50us": row(RATE, "--pattern=compute --in-flight=16", IN_FLIGHT, thrift=1),
    "sleep_1ms": row(RATE, "--pattern=sleep --in-flight=64", ALL_BLOCK, thrift=1),
    "upload": row(MIB, f"--method=put {BULK}", LARGE, thrift=1.25),
    "download": row(MIB, f"--method=get {BULK}", LARGE, thrift=1.25),
    "beside_bulk": row(P99, f"--method=put {BULK} --pattern=beside", ONE_CHANNEL, grpc=15),
    "beside_bulk_apart": row(P99, f"--method=put {BULK} --pattern=beside-apart", LARGE, thrift=6),
    "open_loop": row(P50, "--rate=20000 --in-flight=256", PACED, grpc=1.5),
    "open_loop_threads": row(P50, "--rate=20000 --in-flight=16", CALLERS, thrift=2),
    "stream_64": row(RATE, "--stream --method=put", ONE_WAY, grpc=5),
    "stream_64k": row(MIB, f"--stream --method=put --bytes={64 << 10}", ONE_WAY, grpc=2.8),
}
MAIN["open_loop_threads"].targets.append(Target("krpc", "thrift", 1, P99))
for main in MAIN.values():
    main.targets.append(LEVEL)

WORKLOADS = MAIN | {
    # The rate keeps closed connections from using up the ports.
    "connect": row("cpu_us_per_call", "--pattern=reconnect --rate=1000", RECONNECTING, thrift=1 / 2),
    "blocking": row(P99, "--pattern=some-block --in-flight=16", SOME_BLOCK, thrift=1 / 2),
    "stream_64_down": row(RATE, "--stream --method=get", ONE_WAY, grpc=5),
    "stream_64k_down": row(MIB, f"--stream --method=get --bytes={64 << 10}", ONE_WAY, grpc=2.8),
    "stream_round_trip": row(P50, "--stream", BOTH_WAYS, grpc=1),
    "pipelined_tls": row(RATE, "--in-flight=64 --tls", PIPELINED, grpc=12),
    "bulk_tls": row(MIB, f"--method=put {BULK} --tls", LARGE, grpc=1.5),
}
WORKLOADS["connect"].targets.remove(THRIFTY)  # Its own target is one of processor time.

# The values that a sweep takes unless it is given others, from the least that is allowed to the most.
SWEEPS = {"bytes": [16 << 2 * n for n in range(11)] + [32 << 20], "in-flight": [1 << n for n in range(11)]}

# Each end keeps a few copies of what is in flight.
MAX_BYTES_IN_FLIGHT = 256 << 20


def sweep(name: str, axes: Mapping[str, Sequence[int]]) -> dict[str, Workload]:
    """The workload `name` at each point that fits in memory. Its own targets are for its own point, and are dropped."""
    base = WORKLOADS[name]
    points = {}
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        options = dict(flag.removeprefix("--").partition("=")[::2] for flag in base.flags)
        options |= {axis: str(value) for axis, value in point.items()}
        if "connections" in options:
            options["connections"] = options["in-flight"]
        if int(options.get("bytes", 64)) * int(options.get("in-flight", 1)) > MAX_BYTES_IN_FLIGHT:
            continue
        flags: Flags = tuple(f"--{option}={value}".removesuffix("=") for option, value in options.items())
        suffix = "".join(f"@{axis}={value}" for axis, value in point.items())
        points[name + suffix] = dataclasses.replace(
            base, summary=" ".join(flags), flags=flags, targets=[LEVEL, THRIFTY, RETRYING, THREE]
        )
    return points


def quick(workload: Workload) -> Workload:
    """Leaves out gRPC, which has the most set-ups, where Thrift runs and no target names gRPC."""
    if "thrift" not in workload.setups or any(target.peer == "grpc" for target in workload.targets):
        return workload
    return dataclasses.replace(
        workload, setups={name: ways for name, ways in workload.setups.items() if name != "grpc"}
    )
