"""Small tables with NULL and skewed keys. Columns of one name differ in type, and most tables have several ranges."""

import datetime
import random
from dataclasses import dataclass

WORDS = ["", " ", "a", "A", "a ", "ab", "abc", "b", "it's", 'say "hi"', "50%", "a_c", "x,y", "two\nlines", "größe"]
WORDS += ["日本語", "back\\slash", "'; --", "NULL", "7", "input_0", "a string that is too long to be inlined"]
DAYS = [datetime.date.fromisoformat(day) for day in ("1969-12-31", "1970-01-01", "2000-02-29", "2023-12-31")]
DAYS += [datetime.date(2024, 1, 31) + datetime.timedelta(days) for days in (0, 1, 29, 30, 60, 335)]
TIMES = ["00:00:00", "00:00:00", "12:30:45", "23:59:59.999999"]

ROW_GROUPS = 12  # In each file that has so many rows.
NAMES = ["id", "k", "j", "d", "f", "s", "dt", "ts", "b"]
KINDS = ["int", "int", "int", "decimal", "double", "string", "date", "timestamp", "boolean"]
TYPES = ["INT", "INT", "INT", "DECIMAL(9,2)", "DOUBLE", "VARCHAR", "DATE", "TIMESTAMP", "BOOLEAN"]
# Words of SQL, and names that Calcite or a fragment might give to something else.
ODD_NAMES = ['"c1"', '"c0"', '"select"', '"größe"', '"a b"', '"it\'s"', '"$f0"', '"input_0"', '"file_row_number"']


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    files: int = 1
    null_share: float = 0.12
    types: tuple = ()
    names: tuple = tuple(NAMES)


TABLES = [
    Table("a", 200, files=4),
    Table("b", 90, files=3, types=(("k", "BIGINT"), ("j", "TINYINT"), ("d", "DECIMAL(20,4)"), ("f", "FLOAT"))),
    Table("c", 12, files=2, null_share=0, types=(("id", "BIGINT"), ("k", "SMALLINT"), ("d", "DECIMAL(4,2)"))),
    Table("big", 7000, types=(("id", "BIGINT"),)),
    Table("odd", 30, files=2, names=tuple(ODD_NAMES)),
    Table("nulls_only", 5, files=2, null_share=1),
    Table("one_row", 1, null_share=0),
    Table("no_rows", 0),
]

# Values that generated expressions could not use without overflow or rounding. The fixed queries read them.
EXTREMES = """
    SELECT id, t::TINYINT t, i::INT i, l::BIGINT l, d::DECIMAL(38,2) d, f::DOUBLE f, f::FLOAT r, dt::DATE dt
    FROM (VALUES
    (1, '-128', '-2147483648', '-9223372036854775808', '-9999999999999999999999999999999999.99', '-inf', '0001-01-01'),
    (2, '127', '2147483647', '9223372036854775807', '9999999999999999999999999999999999.99', 'inf', '9999-12-31'),
    (3, '127', '2147483647', '9223372036854775807', '0.01', 'nan', '1582-10-10'),
    (4, '0', '0', '9007199254740993', '0', '-0.0', '1970-01-01'),
    (5, '0', '16777217', '9007199254740992', '-0.01', '0.0', '1970-01-01'),
    (6, '1', '16777216', '0', '1', '-nan', NULL),
    (7, NULL, NULL, NULL, NULL, '0.1', NULL),
    (8, '-1', '-1', '-1', '-1', NULL, '1969-12-31')) v(id, t, i, l, d, f, dt)"""


def text_literal(text):
    return "'" + str(text).replace("'", "''") + "'"


def row_literal(table, number, source):
    day = source.choice(DAYS)
    # Quarters are exact as doubles, so that a sum does not depend on the order of its rows.
    values = [
        7 if source.random() < 0.3 else source.randint(-3, 40),
        source.randint(-1, 4),
        source.randint(-8, 40) / 4,
        source.randint(-8, 40) / 4,
        source.choice(WORDS),
        source.choice(DAYS),
        f"{day} {source.choice(TIMES)}",
        source.random() < 0.5,
    ]
    literals = ("NULL" if source.random() < table.null_share else text_literal(value) for value in values)
    return f"({number}, {', '.join(literals)})"


def create(duckdb, folder):
    """Makes the tables in DuckDB, and as Parquet files. Maps each one's name to its folder."""
    source = random.Random(0)
    for table in TABLES:
        types = dict(zip(NAMES, TYPES, strict=True)) | dict(table.types)
        columns = (f"{name} {type}" for name, type in zip(table.names, types.values(), strict=True))
        duckdb.execute(f"CREATE TABLE {table.name} ({', '.join(columns)})")
        if table.rows:
            rows = (row_literal(table, number, source) for number in range(table.rows))
            duckdb.execute(f"INSERT INTO {table.name} VALUES {', '.join(rows)}")
    duckdb.execute(f"CREATE TABLE extremes AS {EXTREMES}")
    duckdb.execute("CREATE TABLE ramp AS SELECT range AS l, range::INT AS i FROM range(-300, 300)")

    files = {table.name: table.files for table in TABLES} | {"extremes": 4, "ramp": 1}
    for name, count in files.items():
        (folder / name).mkdir(parents=True)
        (rows,) = duckdb.execute(f"SELECT count(*) FROM {name}").fetchone()
        for file in range(count):
            path = text_literal(folder / name / f"{file}.parquet")
            # Each operand becomes a row group, which a scan may skip by its statistics.
            group = f"rowid * {ROW_GROUPS} // {max(rows, 1)}"
            parts = (f"FROM {name} WHERE rowid % {count} = {file} AND {group} = {at}" for at in range(ROW_GROUPS))
            duckdb.execute(f"COPY ({' UNION ALL '.join(parts)}) TO {path} (ROW_GROUP_SIZE 1)")
    return {name: folder / name for name in files}
