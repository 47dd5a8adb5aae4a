"""Joins one system's server to another's client, or to h2load, on gRPC's protocol or JSON. Calls are 64-byte echoes."""

import argparse
import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = bytes(range(64))
MESSAGE = bytes([10, len(DATA)]) + DATA
JSON = json.dumps({"data": base64.b64encode(DATA).decode()}, separators=(",", ":")).encode()

# The type and the body of a request, which the answer repeats, and whether it goes by HTTP/1.1.
H2LOAD = {
    "h2load-grpc": ("application/grpc", len(MESSAGE).to_bytes(5, "big") + MESSAGE, False),
    "h2load-json_http1": ("application/json", JSON, True),
    "h2load-json_http2": ("application/json", JSON, False),
}


def become(args: argparse.Namespace, system: str, *flags: str) -> None:
    program = args.programs / f"krpc-bench-{system}"
    own = ["--wire=grpc"] if system == "krpc" else [f"--server-threads={args.server_threads}"]
    os.execv(program, [str(program), args.side, f"--in-flight={args.in_flight}", *own, *flags])


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_h2load(args: argparse.Namespace, count: int) -> dict[str, float]:
    content_type, body, is_http1 = H2LOAD[args.caller]
    count = max(count, args.in_flight)
    with tempfile.NamedTemporaryFile() as request:
        request.write(body)
        request.flush()
        command = ["h2load", f"-n{count}", "-d", request.name, "-H", f"content-type: {content_type}"]
        command += ["--h1", f"-c{args.in_flight}"] if is_http1 else [f"-m{args.in_flight}", "-H", "te: trailers"]
        command += [f"http://127.0.0.1:{args.port}/krpc_bench.KrpcBench/Echo"]
        before = processor_seconds(args.server_pid)
        report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    spent = processor_seconds(args.server_pid) - before
    # A failure of gRPC has the status 200 too, but no body.
    rate = re.search(r"([\d.]+) req/s", report)
    if rate is None or f" {count} succeeded" not in report or f"({count * len(body)}) data" not in report:
        sys.exit(f"not every call was echoed:\n{report}")
    return {"calls_per_s": float(rate[1]), "cpu_us_per_call": spent * 1e6 / count}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["serve", "call"])
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--server", choices=["krpc", "grpc"], required=True)
    parser.add_argument("--caller", choices=["krpc", "grpc", *H2LOAD], required=True)
    for flag in ("in-flight", "server-threads", "port", "server-pid"):
        parser.add_argument(f"--{flag}", type=int, default=1)
    for flag in ("lifetime", "warmup", "seconds"):
        parser.add_argument(f"--{flag}", type=float, default=1)
    args = parser.parse_args()
    if args.side == "serve":
        become(args, args.server, f"--lifetime={args.lifetime}")
    elif args.caller in H2LOAD:
        # It is given a number of calls, so that every one ends and can be checked. The warm-up shows how many.
        end, rate = time.monotonic() + args.warmup, 0.0
        while rate == 0 or time.monotonic() < end:
            rate = run_h2load(args, 10_000)["calls_per_s"]
        print(json.dumps(run_h2load(args, int(rate * args.seconds))))
    else:
        # With no process of the server to look at, only the client's time is counted.
        times = [f"--warmup={args.warmup}", f"--seconds={args.seconds}"]
        become(args, args.caller, "--async", f"--port={args.port}", *times)


if __name__ == "__main__":
    main()
