"""Sends the streams of pyarrow, DuckDB and Polars through the exchange, and gives them back.

The first argument is krpc_exchange_relay, without sanitizers.
"""

import ctypes
import decimal
import random
import sys
import time
import unittest

import duckdb
import polars as pl
import polars.testing
import pyarrow as pa
import pyarrow.compute as pc

RELAY = ctypes.CDLL(sys.argv.pop(1)).KrpcRelay
RELAY.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
RELAY.restype = ctypes.c_char_p

CAPSULE_NAME = b"arrow_array_stream"
OPEN_CAPSULE = ctypes.pythonapi.PyCapsule_GetPointer
OPEN_CAPSULE.argtypes = ctypes.py_object, ctypes.c_char_p
OPEN_CAPSULE.restype = ctypes.c_void_p
NEW_CAPSULE = ctypes.pythonapi.PyCapsule_New
NEW_CAPSULE.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
NEW_CAPSULE.restype = ctypes.py_object

# With the first the sender slices what it is given, and with the second it gathers that.
BATCH_BYTES = 50_000, 4 << 20

UNITS = "s", "ms", "us", "ns"
LISTS = pa.list_, pa.large_list, pa.list_view, pa.large_list_view
WORDS = pa.dictionary(pa.int8(), pa.string())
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
    (lambda n: "aé€𝄞"[: n % 5] * (n % 3), [pa.string(), pa.large_string(), pa.string_view()]),
    (lambda n: bytes([255 - n] * (n % 17)), [pa.binary(), pa.large_binary(), pa.binary_view()]),
    (lambda n: bytes([n] * 3), [pa.binary(3)]),
    (lambda n: b"", [pa.binary(0)]),
    (lambda n: bytes([n] * 16), [pa.uuid()]),  # An extension type lives in the metadata.
    (lambda n: None, [pa.null()]),
    (lambda n: [n, None][: n % 3], [kind(pa.int32()) for kind in LISTS]),
    (lambda n: [["x" * n], None, []][n % 3 :], [kind(pa.list_view(pa.string_view())) for kind in LISTS]),
    (lambda n: [n, -n], [pa.list_(pa.int8(), 2)]),
    (lambda n: {"a": n, "b": [str(n)]}, [pa.struct({"a": pa.int8(), "b": pa.list_(WORDS)})]),
    (lambda n: {"a": n, "b": None}, [pa.map_(pa.string(), pa.int64(), keys_sorted=True)]),
    (lambda n: f"word {n}", [WORDS, pa.dictionary(pa.uint64(), pa.large_string(), ordered=True)]),
    (lambda n: str(n // 90), [pa.run_end_encoded(ends, pa.string()) for ends in (pa.int16(), pa.int32(), pa.int64())]),
]


class Relayed:
    """What `source` gives, after it has been through the exchange. Each reader gets it anew."""

    def __init__(self, source, batch_bytes=BATCH_BYTES[0]):
        self.source = source
        self.batch_bytes = batch_bytes
        self.streams = []

    def __arrow_c_stream__(self, requested_schema=None):
        capsule = self.source().__arrow_c_stream__()
        self.streams.append(stream := ctypes.create_string_buffer(40))
        status = RELAY(OPEN_CAPSULE(capsule, CAPSULE_NAME), stream, self.batch_bytes).decode()
        if status != "OK":
            raise OSError(status)
        return NEW_CAPSULE(stream, CAPSULE_NAME, None)


def every_type(rows):
    """Each column has an offset of its own."""
    chance = random.Random(1)
    columns = {}
    for value_of, types in VALUES:
        for kind in types:
            skipped = chance.randrange(20)
            values = [None if chance.random() < 0.2 else value_of(chance.randrange(100)) for _ in range(skipped + rows)]
            columns[str(kind)] = pa.array(values, kind).slice(skipped)
    members = [columns["int16"], columns["string_view"]]
    ids = pa.array([chance.choice((7, 2)) for _ in range(rows)], pa.int8())
    offsets = pa.array(range(rows), pa.int32())
    columns["sparse"] = pa.UnionArray.from_sparse(ids, members, type_codes=[7, 2])
    columns["dense"] = pa.UnionArray.from_dense(ids, offsets, members, type_codes=[7, 2])
    columns["extension within"] = pa.StructArray.from_arrays([columns[str(pa.uuid())]], ["id"])
    columns["runs of lists"] = pa.RunEndEncodedArray.from_arrays([5, rows], pa.array([[1], None]))
    batch = pa.record_batch(columns)
    return batch.append_column(pa.field("id", pa.int64(), False, {"k": "v"}), pa.array(range(rows)))


class PyarrowTest(unittest.TestCase):
    def assert_comes_back(self, source, expected):
        for batch_bytes in BATCH_BYTES:
            table = pa.table(Relayed(lambda: source, batch_bytes))
            table.validate(full=True)
            self.assertTrue(table.schema.equals(expected.schema, check_metadata=True))
            for name in table.column_names:
                # Dictionaries may differ in their entries, where their rows do not.
                got, sent = table[name], pa.chunked_array(expected[name])
                self.assertTrue(got.equals(sent) or got.to_pylist() == sent.to_pylist(), name)

    def test_every_type_whole_and_sliced(self):
        batch = every_type(2000)
        for first, rows in (0, 2000), (3, 1501), (64, 9), (5, 0):
            with self.subTest(first=first, rows=rows):
                part = batch.slice(first, rows)
                self.assert_comes_back(part, part)
                # This puts the offset in the parent.
                self.assert_comes_back(pa.chunked_array([batch.to_struct_array().slice(first, rows)]), part)

    def test_small_batches_with_changing_dictionaries(self):
        batch = every_type(300)
        table = pa.Table.from_batches([*(batch.slice(i, 7) for i in range(0, 300, 7)), every_type(40), batch])
        self.assert_comes_back(table, table)

    def test_a_failure_of_the_stream_is_reported(self):
        def batches():
            yield pa.record_batch({"a": [1]})
            raise ValueError("the source ran dry")

        with self.assertRaisesRegex(OSError, "the source ran dry"):
            pa.table(Relayed(lambda: pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())))

    def test_pyarrow_gets_its_memory_back(self):
        before = pa.total_allocated_bytes()
        self.assertEqual(pc.sum(pa.table(Relayed(lambda: every_type(100)))["id"]).as_py(), 4950)
        deadline = time.monotonic() + 20  # An I/O thread may be the last to let go.
        while pa.total_allocated_bytes() > before:
            self.assertLess(time.monotonic(), deadline)


class DuckDbTest(unittest.TestCase):
    # Each of DuckDB's types at its least, its greatest and null, and then some that vary from row to row.
    # Its widest integers leave as decimals, which cannot hold their extremes.
    QUERY = """
        SELECT types.* EXCLUDE (large_enum) REPLACE (hugeint // 10 AS hugeint, uhugeint // 10 AS uhugeint),
            i, 'text of row ' || i AS text, {'list': range(i % 4)} AS nested
        FROM test_all_types() AS types, range(1500) AS rows(i) ORDER BY i, types.bool"""

    def test_every_type_in_each_of_its_layouts(self):
        views = {"arrow_output_version": "1.5", "produce_arrow_string_view": True, "arrow_output_list_view": True}
        for settings in {}, {"arrow_large_buffer_size": True}, {"arrow_lossless_conversion": True}, views:
            with self.subTest(settings), duckdb.connect(config=settings) as source, duckdb.connect() as sink:
                # What DuckDB makes of its own output, as a few of its types change on the way.
                sink.register("direct", pa.table(source.sql(self.QUERY)))
                sink.register("relayed", Relayed(lambda: source.sql(self.QUERY)))
                direct, relayed = (
                    sink.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {name}").fetchall() for name in ("direct", "relayed")
                )
                self.assertEqual(len(relayed), 4500)
                self.assertTrue(relayed == direct)
                self.assertEqual(sink.table("relayed").types, sink.table("direct").types)


class PolarsTest(unittest.TestCase):
    def test_strings_categories_and_nested_types(self):
        number = pl.col("number")
        text = pl.when(number % 7 > 0).then(pl.format("row {}", number**3))
        frame = pl.DataFrame({"number": range(5000)}).with_columns(
            text=text,
            binary=text.cast(pl.Binary),
            category=pl.format("kind {}", number % 11).cast(pl.Categorical),
            size=pl.when(number % 2 == 0)
            .then(pl.lit("small"))
            .otherwise(pl.lit("large"))
            .cast(pl.Enum(["small", "large"])),
            texts=pl.concat_list(text, pl.lit("the same long text in each row")),
            pair=pl.concat_list(number, -number).list.to_array(2),
            record=pl.struct(number, text.alias("text")),
            price=number.cast(pl.Decimal(20, 2)),
            time=number.cast(pl.Datetime("us", "UTC")),
            nothing=pl.lit(None),
        )
        for part in frame, frame.slice(13, 777), frame.filter(number % 50 == 1).reverse():
            for batch_bytes in BATCH_BYTES:
                polars.testing.assert_frame_equal(pl.DataFrame(Relayed(part.clone, batch_bytes)), part)


if __name__ == "__main__":
    unittest.main()
