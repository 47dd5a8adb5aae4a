"""The workloads of krpc::http: gRPC's own protocol, beside gRPC, and JSON."""

from __future__ import annotations

import dataclasses

import calls
from workload import Setups, Target, Workload, each

MIXED = dict.fromkeys(("krpc", "grpc"), "mixed")
IN_FLIGHT = ("--in-flight=64",)


def on_grpc_wire(name: str) -> Workload:
    """That workload, with KRPC speaking gRPC at both ends."""
    base = calls.WORKLOADS[name]
    setups: Setups = {"krpc": [(*setup, "--wire=grpc") for setup in base.setups["krpc"]], "grpc": base.setups["grpc"]}
    summary = f"`{name}` on gRPC's protocol"
    return dataclasses.replace(base, summary=summary, setups=setups, targets=[Target("krpc", "grpc", 1)])


WORKLOADS = {
    "grpc_served": Workload(
        summary="h2load keeps 64 gRPC echoes in flight on each system's server; processor time is the server's",
        judged_by="calls_per_s",
        flags=(*IN_FLIGHT, "--caller=h2load-grpc"),
        setups={"krpc": each(["--server=krpc"]), "grpc": each(["--server=grpc"], calls.GRPC_SERVER)},
        targets=[Target("krpc", "grpc", 2)],
        programs=MIXED,
    ),
    "grpc_called": Workload(
        summary="each system's client keeps 64 echoes in flight on gRPC's server; processor time is the client's",
        judged_by="cpu_us_per_call",
        flags=(*IN_FLIGHT, "--server=grpc"),
        setups={"krpc": each(["--caller=krpc"]), "grpc": each(["--caller=grpc"])},
        targets=[Target("krpc", "grpc", 2)],
        programs=MIXED,
    ),
    **{
        name: Workload(
            summary=f"h2load keeps 64 JSON echoes in flight {how}; processor time is the server's",
            judged_by="calls_per_s",
            flags=(*IN_FLIGHT, f"--caller=h2load-{name}", "--server=krpc"),
            setups={"krpc": each()},
            targets=[],
            programs=MIXED,
        )
        for name, how in (("json_http1", "on as many connections"), ("json_http2", "on one connection"))
    },
    **{
        f"grpc_{name}": on_grpc_wire(name)
        for name in ("latency", "bytes_256k", "stream_64", "stream_64k", "stream_64k_down", "stream_round_trip")
    },
}
