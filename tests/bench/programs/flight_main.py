"""Arrow Flight's DoPut, with the rows of exchange_rows.cc and the command line of the other programs."""

import argparse
import decimal
import itertools
import json
import math
import os
import random
import string
import time
from typing import Any

import pyarrow  # type: ignore[import-not-found]
from pyarrow import compute, flight

COLUMNS = 4
KINDS = 1000
MIXED_ROW_BYTES = 80
DISTINCT_BYTES = 4 << 20
# So that Python's share of the time is small, a table is this many batches, and the server checks one in as many.
BATCHES_AT_ONCE = 64


def random_batch(size: int, seed: int) -> Any:
    column_bytes = size // COLUMNS
    source = random.Random(seed)
    buffers = [pyarrow.py_buffer(source.randbytes(column_bytes)) for _ in range(COLUMNS - 1)]
    a, b, c = (pyarrow.Array.from_buffers(pyarrow.int64(), column_bytes // 8, [None, data]) for data in buffers)
    return pyarrow.record_batch([a, b, c, compute.bit_wise_xor(compute.bit_wise_xor(a, b), c)], names=list("abcd"))


def mixed_row(number: int) -> dict[str, Any]:
    """Each value follows from the number, bar the letters of the text."""
    return {
        "number": number,
        "price": decimal.Decimal(number % 10**9) / 100,
        "weight": None if number % 10 == 0 else float(number >> 11),
        "kind": f"kind {number % KINDS}",
        "parts": [(number >> 32) + part for part in range(number % 7)],
    }


def mixed_batches(size: int, count: int) -> list[Any]:
    source = random.Random(0)
    rows = size // MIXED_ROW_BYTES
    numbers = [source.getrandbits(62) for _ in range(rows * count)]
    types = {
        "number": pyarrow.int64(),
        "price": pyarrow.decimal128(38, 2),
        "weight": pyarrow.float64(),
        "kind": pyarrow.dictionary(pyarrow.int32(), pyarrow.string()),
        "parts": pyarrow.list_(pyarrow.int32()),
    }
    whole = pyarrow.RecordBatch.from_pylist(list(map(mixed_row, numbers)), pyarrow.schema(types))
    texts = ["".join(source.choices(string.ascii_lowercase, k=8 + number % 33)) for number in numbers]
    whole = whole.append_column("text", pyarrow.array(texts))
    # Copies, so that Flight need not shift the offsets of slices. They share the dictionary, which it then sends once.
    return [whole.take(pyarrow.array(range(first, first + rows))) for first in range(0, len(numbers), rows)]


def last_row_is_right(batch: Any) -> bool:
    row = batch.slice(batch.num_rows - 1).to_pylist()[0]
    if "text" not in row:
        return bool(row["a"] ^ row["b"] ^ row["c"] == row["d"])
    return bool(len(row.pop("text")) == 8 + row["number"] % 33 and row == mixed_row(row["number"]))


class Sink(flight.FlightServerBase):  # type: ignore[misc]
    def do_put(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        rows = 0
        for number, batch in enumerate(reader.to_reader()):
            rows += batch.num_rows
            if number % BATCHES_AT_ONCE == 0 and not last_row_is_right(batch):
                raise ValueError("a row is not as it was sent")
        writer.write(pyarrow.py_buffer(str(rows).encode()))


def serve(args: argparse.Namespace) -> None:
    server = Sink("grpc://127.0.0.1:0")
    print(f"PORT {server.port}", flush=True)
    time.sleep(args.lifetime)
    os._exit(0)


def call(args: argparse.Namespace) -> None:
    count = math.ceil(DISTINCT_BYTES / args.bytes)
    if args.rows == "mixed":
        distinct = mixed_batches(args.bytes, count)
    else:
        distinct = [random_batch(args.bytes, seed) for seed in range(count)]
    source = itertools.cycle(distinct)
    table = pyarrow.Table.from_batches(itertools.islice(source, BATCHES_AT_ONCE))
    client = flight.connect(f"grpc://127.0.0.1:{args.port}")
    writer, replies = client.do_put(flight.FlightDescriptor.for_path("rows"), table.schema)

    def write_for(seconds: float) -> tuple[int, float]:
        batches, start = 0, time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            if args.write == "tables":
                writer.write_table(table)
                batches += BATCHES_AT_ONCE
            else:
                writer.write_batch(next(source))
                batches += 1
        return batches, elapsed

    unmeasured, _ = write_for(args.warmup)
    batches, seconds = write_for(args.seconds)
    writer.done_writing()
    reply = replies.read()
    writer.close()
    if int(reply.to_pybytes()) != (unmeasured + batches) * distinct[0].num_rows:
        raise SystemExit("error: the server did not get every row")
    print(json.dumps({"calls_per_s": batches / seconds, "mib_per_s": batches * args.bytes / seconds / 2**20}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["serve", "call"])
    parser.add_argument("--method", choices=["put"])
    parser.add_argument("--in-flight", choices=["1"])
    parser.add_argument("--bytes", type=int, default=1 << 20, help="the size of a batch")
    parser.add_argument("--rows", choices=["narrow", "mixed"], default="narrow")
    parser.add_argument("--write", choices=["batches", "tables"], default="batches", help="what one call writes")
    parser.add_argument("--lifetime", type=float, default=600)
    parser.add_argument("--port", type=int)
    parser.add_argument("--server-pid", type=int)
    parser.add_argument("--warmup", type=float, default=0.5)
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    {"serve": serve, "call": call}[args.side](args)


if __name__ == "__main__":
    main()
