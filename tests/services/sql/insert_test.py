"""INSERT ... VALUES stores what DuckDB stores."""

from cluster import ClusterTest

# A column's type, and values of which one could change another on the way through a common type.
MIXTURES = [
    ("BIGINT", "9007199254740993", "1e3", "NULL"),
    ("DECIMAL(20,2)", "123456789012345678.91", "1e3", "7"),
    ("NUMERIC(9,2)", "1.005", "1e0", "'2.5'"),
    ("INT", "2.5", "1e0", "'1.5'"),
    ("INT", "2.5", "1", "-0.125"),
    ("TEXT", "1", "2.50", "true"),
    ("VARCHAR", "DATE '2024-01-31'", "TIMESTAMP '2024-01-31 10:00:00'", "NULL"),
    ("DOUBLE", "1.5", "'NaN'", "1 + 1"),
]


class InsertTest(ClusterTest):
    def check(self, table, types, rows):
        columns = [f"c{i}" for i in range(len(types))]
        values = ", ".join(f"({', '.join(reversed(row))})" for row in rows)
        for sql in [
            f"CREATE TABLE {table} ({', '.join(map(' '.join, zip(columns, types, strict=True)))})",
            f"INSERT INTO {table} ({', '.join(reversed(columns))}) VALUES {values}",
        ]:
            self.duckdb.execute(sql)
            self.cluster.rows(sql)
        # As text, so that no difference passes as rounding.
        self.assert_like_duckdb(f"SELECT {', '.join(f'CAST({name} AS VARCHAR)' for name in columns)} FROM {table}")

    def test_no_row_changes_another(self):
        types, *rows = zip(*MIXTURES, strict=True)
        self.check("mixtures", types, rows)

    def test_thousands_of_literals(self):
        rows = [(f"{i / 8}", f"{i / 8}", f"'{i}'", "'2024-01-31'" if i % 2 else "NULL") for i in range(1500)]
        self.check("many", ["FLOAT", "DECIMAL(9,2)", "INT", "DATE"], rows)
