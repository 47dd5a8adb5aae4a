"""Sends pyarrow's batches through the exchange. The first argument is krpc_exchange_relay, without sanitizers."""

import ctypes
import decimal
import random
import sys
import time
import unittest

import pyarrow as pa

ON_BATCH = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
RELAY = ctypes.CDLL(sys.argv.pop(1)).KrpcRelay
RELAY.argtypes = ctypes.c_void_p, ctypes.c_void_p, ON_BATCH
RELAY.restype = ctypes.c_char_p

UNITS = "s", "ms", "us", "ns"
# Each makes a value for its types from a number under 100.
VALUES = [
    (lambda n: n % 2 == 0, [pa.bool_()]),
    (lambda n: n, [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64(), pa.date32()]),
    (lambda n: n, [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]),
    (lambda n: n - 50, [pa.int8(), pa.int16(), pa.int32(), pa.int64(), *map(pa.duration, UNITS)]),
    (lambda n: n << 30, [*map(pa.timestamp, UNITS), pa.timestamp("us", "Europe/Paris")]),
    (lambda n: n * 86_400_000, [pa.date64()]),
    (lambda n: n / 4 - 9, [pa.float16(), pa.float32(), pa.float64()]),
    (lambda n: decimal.Decimal(n - 50) / 4, [pa.decimal32(9, 2), pa.decimal64(18, 2)]),
    (lambda n: decimal.Decimal(n - 50) * 10**20, [pa.decimal128(38, 2), pa.decimal256(76, 2)]),
    (lambda n: (n, -n, n << 40), [pa.month_day_nano_interval()]),
    (lambda n: "aé€𝄞"[: n % 5] * (n % 3), [pa.string(), pa.large_string()]),
    (lambda n: bytes([255 - n] * (n % 7)), [pa.binary(), pa.large_binary()]),
    (lambda n: bytes([n] * 3), [pa.binary(3)]),
    (lambda n: bytes([n] * 16), [pa.uuid()]),  # An extension type lives in the metadata.
]


def relay(exportable):
    schema, array = ctypes.create_string_buffer(72), ctypes.create_string_buffer(80)
    exportable._export_to_c(ctypes.addressof(array), ctypes.addressof(schema))
    batches = []
    on_batch = ON_BATCH(lambda schema, array: batches.append(pa.RecordBatch._import_from_c(array, schema)))
    return RELAY(schema, array, on_batch).decode(), batches


def every_type(rows):
    """Each column has an offset of its own."""
    chance = random.Random(1)
    columns = {}
    for value_of, types in VALUES:
        for kind in types:
            skipped = chance.randrange(20)
            values = [None if chance.random() < 0.2 else value_of(chance.randrange(100)) for _ in range(skipped + rows)]
            columns[str(kind)] = pa.array(values, kind).slice(skipped)
    batch = pa.record_batch(columns)
    return batch.append_column(pa.field("id", pa.int64(), False, {"k": "v"}), pa.array(range(rows)))


class PyarrowTest(unittest.TestCase):
    def assert_comes_back(self, exportable, expected):
        status, batches = relay(exportable)
        self.assertEqual(status, "OK")
        table = pa.Table.from_batches(batches, None if batches else expected.schema)
        table.validate(full=True)
        self.assertTrue(table.equals(pa.Table.from_batches([expected]), check_metadata=True))

    def test_every_type_whole_and_sliced(self):
        batch = every_type(2000)
        for first, rows in (0, 2000), (3, 1501), (64, 9), (5, 0):
            with self.subTest(first=first, rows=rows):
                part = batch.slice(first, rows)
                self.assert_comes_back(part, part)
                # This puts the offset in the parent.
                self.assert_comes_back(batch.to_struct_array().slice(first, rows), part)

    def test_other_types_are_refused_by_name(self):
        refused = {
            "null": pa.null(),
            "string view": pa.string_view(),
            "list": pa.list_(pa.int32()),
            "large list": pa.large_list(pa.int32()),
            "fixed-size list": pa.list_(pa.int32(), 2),
            "list view": pa.list_view(pa.int32()),
            "struct": pa.struct([("a", pa.int32())]),
            "map": pa.map_(pa.string(), pa.int32()),
            "dense union": pa.dense_union([pa.field("a", pa.int32())]),
            "run-end encoded": pa.run_end_encoded(pa.int32(), pa.int64()),
            "dictionary": pa.dictionary(pa.int32(), pa.string()),
        }
        for name, kind in refused.items():
            status, _ = relay(pa.record_batch({"odd": pa.nulls(1, kind)}))
            self.assertIn(f'("odd"): the exchange cannot carry the type {name}', status)

    def test_pyarrow_gets_its_memory_back(self):
        before = pa.total_allocated_bytes()
        batch = every_type(2000)
        self.assertGreater(pa.total_allocated_bytes(), before)
        self.assertEqual(relay(batch)[0], "OK")
        del batch
        deadline = time.monotonic() + 20  # An I/O thread may be the last to let go.
        while pa.total_allocated_bytes() > before:
            self.assertLess(time.monotonic(), deadline)


if __name__ == "__main__":
    unittest.main()
