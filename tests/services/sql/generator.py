"""Random queries over the sample tables. Each has one right answer, and a seed always gives the same one."""

import itertools
import random
from dataclasses import dataclass

import sample_tables
from expressions import COMPARISONS, INEXACT, KINDS, Column, Expressions
from reduction import optional, reducible

# About how many rows a query may join, and a sub-query, which can run for each of those.
MOST_ROWS, MOST_INNER_ROWS = 30_000, 300
TABLE_WEIGHTS = {"a": 8, "b": 8, "c": 6, "big": 2, "odd": 2}
JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
SET_OPERATIONS = ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
ODD_ALIASES = ['"c0"', '"c1"', '"a""b"', '"from"', '"é ;--"', '"EXPR$0"', '"$f1"']


@dataclass(frozen=True)
class Relation:
    """A query, whose columns are bare names, or what follows FROM, whose columns are qualified."""

    sql: str
    columns: list
    rows: int
    unique_key: tuple = ()


@dataclass(frozen=True)
class Query:
    # As reduction.py marks it.
    marked: str
    # The closing ORDER BY, if any, and the positions of the columns whose order it fixes.
    order_by: str = ""
    sorted_columns: tuple = ()


def generate(seed):
    return Generator(random.Random(seed)).statement()


class Generator:
    def __init__(self, source):
        self.source = source
        self.numbers = itertools.count()
        self.named = []

    def chance(self, share):
        return self.source.random() < share

    def kinds(self, most=4):
        return self.source.choices(KINDS, k=self.source.randint(1, most))

    def expressions(self, columns, depth=0):
        subquery = (lambda kind, outer: self.subquery(kind, outer, depth - 1)) if depth > 0 else None
        return Expressions(self.source, columns, subquery)

    def statement(self):
        if self.chance(0.08):
            return Query(self.many_expressions())
        prefix = ""
        if self.chance(0.2):
            shared = self.query(self.kinds(), 1, MOST_INNER_ROWS)
            self.named.append(Relation("w", shared.columns, shared.rows))
            prefix = optional(f"WITH w AS ({shared.sql}) ")
        kinds = self.kinds() + [INEXACT] * self.chance(0.25)
        body = self.query(kinds, self.source.choice([0, 1, 1, 1, 2]), MOST_ROWS)
        if self.chance(0.55):
            return Query(prefix + body.sql)
        keys = [at for at, kind in enumerate(kinds) if kind != INEXACT]
        self.source.shuffle(keys)
        if len(keys) == len(kinds) and self.chance(0.6):
            order_by = self.order_by(body, keys) + self.limit()
        else:
            keys = keys[: self.source.randint(1, len(keys))]
            order_by = self.order_by(body, keys)
        return Query(prefix + body.sql + optional(order_by), order_by, tuple(keys))

    def many_expressions(self):
        table = self.table(0, MOST_INNER_ROWS)
        values = (Expressions(self.source, table.columns, bare_share=0.2).value(kind) for kind in KINDS * 2 + [INEXACT])
        return f"SELECT {''.join(optional(f'{value}, ') for value in values)}1 FROM {table.sql}"

    def order_by(self, query, keys):
        names = (self.source.choice([str(at + 1), query.columns[at].sql]) for at in keys)
        return " ORDER BY " + ", ".join(map(self.expressions([]).sort_key, names))

    def limit(self):
        limit, offset = self.source.choice([0, 1, 1, 3, 10, 10, 50, 3000]), self.source.choice([1, 5, 100])
        return self.source.choice([f" LIMIT {limit}"] * 4 + [f" LIMIT {limit} OFFSET {offset}"] * 2 + [" OFFSET 3"])

    def limited(self, query):
        """Sorts by every column, so that it does not matter which of two equal rows is kept."""
        keys = self.source.sample(range(len(query.columns)), len(query.columns))
        return query.sql + optional(self.order_by(query, keys) + self.limit())

    def query(self, kinds, depth, most_rows, outer=()):
        if INEXACT in kinds or not self.chance(0.13):
            return self.select(kinds, depth, most_rows, outer)
        left = self.query(kinds, depth - 1, most_rows, outer)
        others = [kind if kind != "int" or self.chance(0.8) else "decimal" for kind in kinds]
        right = self.query(others, depth - 1, most_rows, outer)
        sql = f"({left.sql}) {self.source.choice(SET_OPERATIONS)} ({right.sql})"
        if others != kinds:  # The result is a decimal, and must again be of the kind that was asked for.
            alias = f"t{next(self.numbers)}"
            items = (f"CAST({c.sql} AS BIGINT) AS {c.sql}" if c.kind == "int" else c.sql for c in left.columns)
            sql = f"SELECT {', '.join(items)} FROM ({sql}) {alias}"
        return Relation(reducible(sql, left.sql, right.sql), left.columns, left.rows + right.rows)

    def select(self, kinds, depth, most_rows, outer=(), style=None):
        tables = self.joined(depth, most_rows)
        inner = self.expressions(tables.columns, depth if tables.rows <= 3000 else 0)
        conditions = [inner.condition()] * self.chance(0.4 if outer else 0.6)
        if outer:
            conditions.append(self.match(list(outer), tables.columns))
        where = optional(f" WHERE {' AND '.join(conditions)}") if conditions else ""

        rest, rows = "", tables.rows
        match style or self.source.choice(["plain"] * 5 + ["grouped"] * 3 + ["total", "window"]):
            case "plain":
                visible = self.expressions([*tables.columns, *outer]) if outer and self.chance(0.15) else inner
                items = [visible.value(kind) for kind in kinds]
            case "total":
                items, rows = [self.expressions(tables.columns).aggregate(kind) for kind in kinds], 1
            case "grouped":
                items, rest = self.grouped(kinds, tables, depth)
                rows = min(rows, 200)
            case "window":
                simple = self.expressions(tables.columns)
                items = [
                    reducible(simple.window(kind, tables.unique_key), simple.value(kind, 0))
                    if self.chance(0.6)
                    else simple.value(kind)
                    for kind in kinds
                ]
        names = self.source.sample(ODD_ALIASES, len(kinds)) if self.chance(0.08) else [f"x{n}" for n in range(9)]
        columns = [Column(name, kind) for name, kind in zip(names, kinds, strict=False)]
        listed = ", ".join(f"{item} AS {column.sql}" for item, column in zip(items, columns, strict=True))
        distinct = optional("DISTINCT ") if INEXACT not in kinds and self.chance(0.12) else ""
        return Relation(f"SELECT {distinct}{listed} FROM {tables.sql}{where}{rest}", columns, rows)

    def grouped(self, kinds, tables, depth):
        """The items of the SELECT, and its GROUP BY and HAVING."""
        simple = self.expressions(tables.columns)
        keys = [self.source.choice(tables.columns) for _ in range(self.source.choice([1, 1, 2, 3]))]
        keys = list(dict.fromkeys(keys))
        listed = ", ".join(key.sql for key in keys)
        if self.chance(0.12):
            forms = [f"ROLLUP ({listed})", f"CUBE ({listed})", f"GROUPING SETS (({listed}), ({keys[0].sql}), ())"]
            listed = reducible(self.source.choice(forms), listed)
        elif self.chance(0.25):
            keys.append(Column(f"({simple.column('int')} % 3)", "int"))
            listed += f", {keys[-1].sql}"
        results = [Column(simple.aggregate(kind), kind) for kind in [*kinds, "int"]]
        above = self.expressions(keys + [result for result in results if result.kind != INEXACT])
        items = [above.value(r.kind, 1) if r.kind != INEXACT and self.chance(0.6) else r.sql for r in results[:-1]]
        having = ""
        if self.chance(0.3):
            having = above.condition(1)
        elif depth > 0 and self.chance(0.15):
            having = f"{results[-1].sql} > {self.subquery('int', [], depth - 1)}"
        return items, f" GROUP BY {listed}" + (optional(f" HAVING {having}") if having else "")

    def subquery(self, kind, outer, depth):
        """An expression. Most of them refer to the columns `outer`."""
        source, around = self.source, self.expressions(outer)
        outer = outer if self.chance(0.65) else ()
        if kind != "boolean":
            if self.chance(0.75):
                return f"({self.select([kind], depth, MOST_INNER_ROWS, outer, style='total').sql})"
            return f"({self.query([kind], depth, MOST_INNER_ROWS, outer).sql} ORDER BY {around.sort_key('1')} LIMIT 1)"
        compared, negation = source.choice(KINDS), source.choice(["", "NOT "])
        query = self.query([around.comparable(compared)], depth, MOST_INNER_ROWS, outer)
        sql = self.limited(query) if self.chance(0.1) else query.sql
        value = around.value(compared, 1)
        match source.randrange(8):
            case 0 | 1 | 2:
                return f"({negation}EXISTS ({sql}))"
            case 3 | 4 | 5:
                return f"({value} {negation}IN ({sql}))"
            case 6:
                return f"({value} {source.choice(COMPARISONS[:7])} {source.choice(['ANY', 'ALL'])} ({sql}))"
        total = self.select([compared], depth, MOST_INNER_ROWS, outer, style="total")
        return f"({value} {source.choice(COMPARISONS)} ({total.sql}))"

    def match(self, left, right, equal=None):
        """A condition between two sets of columns."""
        source = self.source
        ours, theirs = self.expressions(left), self.expressions(right)
        shared = [kind for kind in KINDS if kind in {c.kind for c in left} & {c.kind for c in right}]

        def comparison(operators):
            kind = source.choice(shared or [right[0].kind])
            depth = int(self.chance(0.3))
            return (
                f"({ours.value(ours.comparable(kind), depth)} {source.choice(operators)} {theirs.value(kind, depth)})"
            )

        if not (self.chance(0.8) if equal is None else equal):
            first, second = comparison(["<", "<=", ">", "<>"]), comparison(["=", ">="])
            return source.choice([first, first, reducible(f"({first} OR {second})", first, second)])
        first = comparison(["="] * 9 + ["IS NOT DISTINCT FROM"])
        if self.chance(0.6):
            return first
        more = [comparison(["="]), comparison(COMPARISONS), ours.condition(0), theirs.condition(0)]
        second = source.choice([*more, self.expressions(left + right).condition(1)])
        return reducible(f"({first} AND {second})", first, second)

    def joined(self, depth, most_rows, nested=False):
        left = self.table(depth, most_rows)
        for _ in range(self.source.choice([0, 0, 0, 1, 1, 1, 2, 3] if most_rows > MOST_INNER_ROWS else [0, 0, 0, 1])):
            equal = self.chance(0.8)
            spread = 8 if equal else 1
            room = max(most_rows * spread // max(left.rows, 1), 1)
            right = self.joined(0, min(room, 300), nested=True) if self.chance(0.15) else self.table(depth, room)
            if not equal and self.chance(0.25):
                join = f" CROSS JOIN {right.sql}"
            else:
                join = f" {self.source.choice(JOINS)} {right.sql} ON {self.match(left.columns, right.columns, equal)}"
            left = Relation(
                reducible(f"({left.sql}{join})" if nested else left.sql + join, left.sql, right.sql),
                left.columns + right.columns,
                max(left.rows * right.rows // spread, left.rows, right.rows),
                left.unique_key + right.unique_key if left.unique_key and right.unique_key else (),
            )
        return left

    def table(self, depth, most_rows):
        alias, key = f"t{next(self.numbers)}", ()
        if self.named and self.chance(0.5):
            found = self.named[0]
        elif depth > 0 and self.chance(0.3):
            query = self.query(["int", *self.kinds(3)], depth - 1, most_rows)
            found = Relation(f"({self.limited(query) if self.chance(0.25) else query.sql})", query.columns, query.rows)
        elif self.chance(0.04):
            literal = self.expressions([]).literal
            rows = ", ".join(f"({literal('int')}, {literal('string')})" for _ in range(3))
            columns = [Column(f"{alias}.n", "int"), Column(f"{alias}.s", "string")]
            return Relation(f"(VALUES {rows}) {alias}(n, s)", columns, 3)
        else:
            tables = [table for table in sample_tables.TABLES if table.rows <= max(most_rows, 12)]
            (table,) = self.source.choices(tables, [TABLE_WEIGHTS.get(table.name, 0.7) for table in tables])
            found = Relation(table.name, list(map(Column, table.names, sample_tables.KINDS)), table.rows)
            key = (f"{alias}.{table.names[0]}",)
        columns = [Column(f"{alias}.{column.sql}", column.kind) for column in found.columns]
        return Relation(f"{found.sql} {alias}", columns, found.rows, key)
