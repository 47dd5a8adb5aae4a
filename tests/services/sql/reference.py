"""One DuckDB, and the comparison of a cluster's text with its rows."""

import datetime
import decimal
import math
from dataclasses import dataclass

import duckdb

PARSERS = {
    "BOOLEAN": {"true": True, "false": False}.__getitem__,
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"], int),
    "DECIMAL": decimal.Decimal,
    "FLOAT": float,
    "DOUBLE": float,
    "VARCHAR": str,
    "DATE": datetime.date.fromisoformat,
    "TIMESTAMP": datetime.datetime.fromisoformat,
}


def connect():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False, "memory_limit": "1GB"})


def sort_key(row):
    """Exact values decide first, and floats by their first digits, so that rows that are close sort alike."""
    exact = [(0,) if value is None or isinstance(value, float) else (1, value) for value in row]
    return exact, [f"{value + 0.0:.4e}" if isinstance(value, float) else "" for value in row]


def same_value(left, right):
    if isinstance(left, float) and isinstance(right, float):
        # A FLOAT is printed with only the digits that it has.
        return math.isclose(left, right, rel_tol=1e-7, abs_tol=1e-9) or (math.isnan(left) and math.isnan(right))
    if isinstance(left, decimal.Decimal):
        return str(left) == str(right)  # Also in scale.
    return left == right


def same_row(left, right):
    return all(map(same_value, left, right))


@dataclass(frozen=True)
class Answer:
    types: list
    rows: list

    @classmethod
    def of(cls, connection, sql):
        result = connection.execute(sql)
        return cls([str(column[1]).partition("(")[0] for column in result.description], result.fetchall())

    def difference(self, text_rows, sorted_columns=()):
        """How rows of text differ from these, as a multiset and in the order of `sorted_columns`, or None."""
        parsers = [PARSERS[name] for name in self.types]
        rows = []
        for row in text_rows:
            try:
                rows.append(
                    tuple(text if text is None else parse(text) for parse, text in zip(parsers, row, strict=True))
                )
            except (ValueError, KeyError, decimal.InvalidOperation):
                return f"wrong types: {row} is not {self.types}"
        for got, expected in zip(sorted(rows, key=sort_key), sorted(self.rows, key=sort_key), strict=False):
            if not same_row(got, expected):
                return f"wrong rows: {len(rows)} with {got}, and DuckDB has {len(self.rows)} with {expected}"
        if len(rows) != len(self.rows):
            return f"wrong rows: {len(rows)}, and DuckDB has {len(self.rows)}"
        for number, (got, expected) in enumerate(zip(rows, self.rows, strict=True)):
            if not all(same_value(got[at], expected[at]) for at in sorted_columns):
                return f"wrong order: row {number} is {got}, and DuckDB has {expected}"
        return None
