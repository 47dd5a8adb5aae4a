"""SQL on a cluster of 2 executors or in one DuckDB process, with the command line of the other programs.

`call` does all of the work, so that it can stop the daemons that it starts.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb  # type: ignore[import-not-found]
from serverless import run_without_server
from tpch import NUMBERS, SCALES, Row, Tpch, parse_csv

Engine = Callable[[str], list[Row]]


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@contextlib.contextmanager
def cluster(programs: Path, tables: dict[str, Path]) -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as folder:

        def command(name: str, *flags: str) -> str:
            line = [str(programs / "krpc-cluster"), name, "--dir", folder, *flags]
            return subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=300).stdout

        try:
            command("start", "--executors=2")
            for name, path in tables.items():
                command("sql", "-e", f"CREATE EXTERNAL TABLE {name} LOCATION {literal(path)}")
            yield lambda sql: parse_csv(command("sql", "--csv", "-e", sql))[1:]
        finally:
            command("stop")


@contextlib.contextmanager
def one_duckdb(tables: dict[str, Path]) -> Iterator[Engine]:
    with duckdb.connect(config={"threads": len(os.sched_getaffinity(0))}) as connection:
        for name, path in tables.items():
            files = path / "*.parquet" if path.is_dir() else path
            connection.execute(f"CREATE VIEW {name} AS FROM {literal(files)}")
        yield lambda sql: [[v if v is None else str(v) for v in row] for row in connection.execute(sql).fetchall()]


def timed(engine: Engine, sql: str) -> tuple[float, list[Row]]:
    start = time.monotonic()
    rows = engine(sql)
    return time.monotonic() - start, rows


def run_tpch(engine: Engine, tpch: Tpch, system: str) -> dict[str, float]:
    """Times the second of two passes."""
    seconds = {}
    for number in [*NUMBERS, *NUMBERS]:
        seconds[number], rows = timed(engine, tpch.query(number))
        tpch.check(number, rows)
    print(f"{system}, ms:", *(f"Q{number}={1000 * taken:.0f}" for number, taken in seconds.items()), file=sys.stderr)
    return {"seconds": sum(seconds.values())}


def run_trivial_scan(engine: Engine, seconds: float) -> dict[str, float]:
    """Each query differs from the last."""
    times: list[float] = []
    warmup = 50
    while len(times) < warmup + 2 or sum(times[warmup:]) < seconds:
        key = len(times) % 25
        taken, rows = timed(engine, f"SELECT n_nationkey FROM nation WHERE n_nationkey = {key}")
        if rows != [[str(key)]]:
            raise ValueError(f"the scan for {key} gave {rows}")
        times.append(taken)
    percentiles = statistics.quantiles(times[warmup:], n=100, method="inclusive")
    return {"p50_us": percentiles[49] * 1e6, "p99_us": percentiles[98] * 1e6}


def csv_file(cache: Path, megabytes: int) -> Path:
    """Rows of about 77 bytes: two integers, a price, a date, and two strings of which one is in quotes."""
    path = cache / f"sales-{megabytes}.csv"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        duckdb.execute(
            "COPY (SELECT range AS id, hash(range) % 1000 AS quantity, hash(range + 1) % 1000000 / 100 AS price,"
            " DATE '2020-01-01' + (range % 1500)::INT AS day, 'city ' || range % 97 AS city,"
            f" md5(range::VARCHAR) || ', x' AS note FROM range({megabytes * 13_000})) TO {literal(draft)} (FORMAT csv)"
        )
        draft.rename(path)
    return path.resolve()


def run_csv_scan(engine: Engine, path: Path) -> dict[str, float]:
    """Reads every column. Times the second of two passes, and checks it against DuckDB."""
    select = "SELECT count(*), sum(id), sum(quantity), max(price), max(day), max(city), max(note) FROM "
    expected = [[str(value) for value in row] for row in duckdb.execute(select + literal(path)).fetchall()]
    for _ in range(2):
        seconds, rows = timed(engine, select + "sales")
        if rows != expected:
            raise ValueError(f"the scan gave {rows}, not {expected}")
    return {"seconds": seconds}


def call(args: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tpch = Tpch(args.cache, args.scale if args.work == "tpch" else SCALES[0])
    tables = {"sales": csv_file(args.cache, args.csv_mb)} if args.work == "csv_scan" else tpch.data()
    with cluster(args.programs, tables) if args.system == "krpc" else one_duckdb(tables) as engine:
        if args.work == "csv_scan":
            figures = run_csv_scan(engine, tables["sales"])
        elif args.work == "tpch":
            figures = run_tpch(engine, tpch, args.system)
        else:
            figures = run_trivial_scan(engine, args.seconds)
    print(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of krpc-cluster and krpcd")
    parser.add_argument("--cache", type=Path, required=True, help="where the data, queries and answers are kept")
    parser.add_argument("--system", choices=["krpc", "duckdb"], default="krpc")
    parser.add_argument("--work", choices=["tpch", "trivial_scan", "csv_scan"], default="tpch")
    parser.add_argument("--csv-mb", type=int, default=os.environ.get("KRPC_BENCH_CSV_MB", "1000"))
    parser.add_argument("--scale", choices=SCALES, default=os.environ.get("KRPC_BENCH_TPCH_SCALE", "1"))
    run_without_server(parser, call)


if __name__ == "__main__":
    main()
