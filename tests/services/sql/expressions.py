"""Random expressions that neither overflow nor round, so that their values do not depend on the plan."""

from dataclasses import dataclass

from reduction import reducible
from sample_tables import DAYS, TIMES, WORDS, text_literal

NUMBERS = ["int", "decimal", "double"]
KINDS = ["int", "int", "int", "decimal", "double", "string", "string", "date", "timestamp", "boolean"]
# The kind of a double that may be rounded differently by another plan. It is only ever a column of the final result.
INEXACT = "inexact"
SQL_TYPES = {"int": "INT", "decimal": "DECIMAL(9,2)", "double": "DOUBLE", "string": "VARCHAR"}
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">=", "!=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]

# In a form, {KIND} is an expression of that kind, {same} one of the form's own, and {N} a number from 0 to 4.
ANY_KIND = [
    "CASE WHEN {boolean} THEN {same} ELSE {same} END",
    "CASE WHEN {boolean} THEN {same} WHEN {boolean} THEN {same} END",
    "CASE {int} WHEN 7 THEN {same} WHEN {N} THEN NULL ELSE {same} END",
    "coalesce({same}, {same})",
    "nullif({same}, {same})",
    "greatest({same}, {same})",
    "least({same}, {same})",
    "if({boolean}, {same}, {same})",
    "ifnull({same}, {same})",
]
FORMS = {
    "int": [
        *("({int} + {int})", "({int} - {int})", "(CAST({int} AS BIGINT) * {N})", "({int} % 3)", "({int} % {int})"),
        *("(- {int})", "abs({int})", "sign({decimal})", "mod({int}, 4)", "length({string})", "({date} - {date})"),
        *("CAST({decimal} AS INT)", "CAST({double} AS BIGINT)", "CAST({boolean} AS INT)", "TRY_CAST({string} AS INT)"),
        *("EXTRACT(YEAR FROM {date})", "EXTRACT(MONTH FROM {timestamp})", "EXTRACT(DAY FROM {date})"),
        *("EXTRACT(DOW FROM {date})", "EXTRACT(SECOND FROM {timestamp})", "year({date})", "POSITION('a' IN {string})"),
        *("({int} // 2)", "{double}::INT", "(ascii({string}) % 50)", "strpos({string}, {string})", "quarter({date})"),
        *("date_diff('month', {date}, {timestamp})", "date_part('doy', {timestamp})", "round({int}, -1)"),
    ],
    "decimal": [
        *("({decimal} + {decimal})", "({decimal} - {int})", "({decimal} * {N})", "({decimal} * 0.5)", "(- {decimal})"),
        *("abs({decimal})", "round({decimal})", "floor({decimal})", "ceil({decimal})", "({decimal} % 2)"),
        *("CAST({int} AS DECIMAL(18,3))", "CAST({decimal} AS DECIMAL(15,0))", "coalesce({decimal}, {int})"),
        *("trunc({decimal})", "greatest({int}, {decimal})", "({int} + 0.25)", "{double}::DECIMAL"),
    ],
    "double": [
        *("({double} + {double})", "({double} - {int})", "({double} * {N})", "({int} / 4)", "({decimal} / 2)"),
        *("abs({double})", "floor({double})", "round({double})", "CAST({int} AS DOUBLE)", "coalesce({double}, {int})"),
    ],
    "string": [
        *("({string} || {string})", "upper({string})", "lower({string})", "trim({string})", "ltrim({string})"),
        *("substring({string}, {N}, {N})", "SUBSTRING({string} FROM 2)", "replace({string}, 'a', {string})"),
        *("concat({string}, {string})", "left({string}, {N})", "right({string}, {N})", "reverse({string})"),
        *("CAST({int} AS VARCHAR)", "CAST({date} AS VARCHAR)", "CAST({boolean} AS VARCHAR)"),
        *("CAST({timestamp} AS VARCHAR)", "TRIM(LEADING 'a' FROM {string})"),
        *("lpad({string}, {N}, 'é')", "split_part({string}, ' ', 1)", "regexp_replace({string}, '\\w', '.', 'g')"),
        *("concat_ws('-', {string}, {int})", "({string} || {int})", "strftime({date}, '%d/%m')", "md5({string})"),
        *("dayname({date})", "repeat({string}, {N})", "CAST({decimal} AS VARCHAR)"),
    ],
    "date": [
        "last_day({date})",
        "CAST({timestamp} AS DATE)",
        "({date} + {N})",
        "CAST({date} + INTERVAL '1' MONTH AS DATE)",
    ],
    "timestamp": [
        *("CAST({date} AS TIMESTAMP)", "({date} + INTERVAL '120' DAY)", "({timestamp} - INTERVAL '1' YEAR)"),
        *("({timestamp} + INTERVAL '90' MINUTE)", "date_trunc('month', {timestamp})"),
    ],
    "boolean": [
        *("({string} LIKE 'a%')", "({string} NOT LIKE '%_c')", "({string} LIKE '%!%' ESCAPE '!')"),
        *("({string} ILIKE 'A%')", "({string} LIKE '%\\%')", "starts_with({string}, {string})"),
        *(
            "contains({string}, {string})",
            "regexp_matches({string}, '^a.')",
            "({date} > '2024-01-31')",
            "({int} = '7')",
        ),
        *("({boolean} IS TRUE)", "({boolean} IS NOT TRUE)", "({boolean} IS FALSE)", "({boolean} IS NOT FALSE)"),
    ],
    INEXACT: [
        *("({int} / 3)", "({decimal} / {int})", "({double} / {double})", "sqrt(abs({double}))", "power({int}, 2)"),
        *("ln(abs({decimal}) + 1)", "({decimal} * 1e-1)", "({double} + 0.1)", "round({decimal}, 1)"),
    ],
}


@dataclass(frozen=True)
class Column:
    sql: str
    kind: str


class Expressions:
    """`subquery(kind, columns)` may give an expression with a sub-query in it."""

    def __init__(self, source, columns, subquery=None, bare_share=0.55):
        self.source, self.columns, self.subquery = source, columns, subquery
        self.bare_share = bare_share

    def literal(self, kind):
        source = self.source
        if source.random() < 0.04:
            return f"CAST(NULL AS {SQL_TYPES.get(kind, kind.upper())})"
        return {
            "int": str(source.choice([0, 1, 2, 3, 7, 7, 10, 25, "(-1)"])),
            "decimal": source.choice(["0.0", "0.25", "2.5", "7.00", "(-1.5)"]),
            "double": source.choice(["0e0", "2.5e0", "7e0"]),
            "string": text_literal(source.choice(WORDS)),
            "date": f"DATE '{source.choice(DAYS)}'",
            "timestamp": f"TIMESTAMP '{source.choice(DAYS)} {source.choice(TIMES)}'",
            "boolean": source.choice(["TRUE", "FALSE"]),
        }[kind]

    def column(self, kind):
        fitting = [column.sql for column in self.columns if column.kind == kind]
        return self.source.choice(fitting) if fitting else self.literal(kind)

    def comparable(self, kind):
        """A kind that `kind` can be compared with."""
        family = next((kinds for kinds in (NUMBERS, ["date", "timestamp"]) if kind in kinds), [kind])
        return self.source.choice(family) if self.source.random() < 0.25 else kind

    def value(self, kind, depth=2):
        source = self.source
        if kind == INEXACT:
            return reducible(self.fill(source.choice(FORMS[kind]), kind, 1), "1e0")
        if depth <= 0 or source.random() < self.bare_share:
            return self.column(kind) if source.random() < 0.9 else self.literal(kind)
        if kind == "boolean":
            return self.condition(depth - 1)
        if self.subquery and source.random() < 0.2:
            return reducible(self.subquery(kind, self.columns), self.column(kind))
        form = source.choice(ANY_KIND if source.random() < 0.35 else FORMS[kind])
        return reducible(self.fill(form, kind, depth - 1), self.column(kind))

    def fill(self, form, kind, depth):
        first, *holes = form.split("{")
        for hole in holes:
            name, text = hole.split("}")
            first += str(self.source.randint(0, 4)) if name == "N" else self.value(name.replace("same", kind), depth)
            first += text
        return first

    def condition(self, depth=2):
        source = self.source
        dice = source.random()
        if depth > 0 and dice < 0.3:
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            return reducible(f"({left} {source.choice(['AND', 'OR'])} {right})", left, right)
        if depth > 0 and dice < 0.38:
            inner = self.condition(depth - 1)
            return reducible(f"(NOT {inner})", inner)
        if self.subquery and dice > 0.7:
            return reducible(self.subquery("boolean", self.columns), "TRUE")
        return reducible(self.test(min(depth, 1)), "TRUE")

    def test(self, depth):
        source = self.source
        kind = source.choice(self.columns).kind if self.columns else "int"
        value, other, negation = self.value(kind, depth), self.comparable(kind), source.choice(["", "", "NOT "])
        match source.randrange(9):
            case 0:
                return f"({value} IS {source.choice(['', 'NOT ', 'NOT '])}NULL)"
            case 1:
                items = [self.literal(other) for _ in range(source.choice([1, 3, 3, 25]))]
                return f"({value} {negation}IN ({', '.join(items)}{source.choice(['', '', '', ', NULL'])}))"
            case 2:
                return f"({value} {negation}BETWEEN {self.literal(other)} AND {self.value(other, 0)})"
            case 3:
                return self.fill(source.choice(FORMS["boolean"]), "boolean", depth)
            case 4 | 5:
                return f"({value} {source.choice(COMPARISONS)} {self.value(other, depth)})"
        return f"({value} {source.choice(COMPARISONS[2:])} {self.literal(other)})"

    def aggregate(self, kind):
        source = self.source
        distinct = source.choice(["", "", "", "DISTINCT "])
        calls = [] if kind == INEXACT else [f"{source.choice(['min', 'max'])}({self.value(kind, 1)})"]
        if kind in NUMBERS:
            # A sum has 38 digits, so DuckDB, unlike the cluster, would round a longer fraction that meets it.
            summand = "CAST({} AS DECIMAL(18,6))" if kind == "decimal" else "{}"
            calls += [f"sum({distinct}{summand.format(self.value(kind, 1))})"] * 2
        if kind == "int":
            calls += [
                "count(*)",
                *(f"count({word}{self.value(source.choice(KINDS), 1)})" for word in ("", "DISTINCT ")),
            ]
        if kind == "boolean":
            calls += [f"{source.choice(['bool_and', 'bool_or'])}({self.value(kind, 1)})"]
        if kind == INEXACT:
            calls += [f"avg({distinct}{self.value(source.choice(NUMBERS), 1)})"] * 3
            calls += [f"{source.choice(['stddev_samp', 'var_pop', 'median'])}({self.value('int', 1)})"]
        call = source.choice(calls)
        return reducible(f"{call} FILTER (WHERE {self.condition(0)})", call) if source.random() < 0.12 else call

    def sort_key(self, sql):
        return sql + self.source.choice(["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST", " ASC"])

    def window(self, kind, unique_key):
        """`unique_key` lists columns that tell all rows apart. Without it, a call must treat ties alike."""
        source = self.source
        parts = [self.value(source.choice(KINDS), 1) for _ in range(source.choice([0, 1, 1, 2]))]
        partition = f"PARTITION BY {', '.join(parts)} " if parts else ""
        order = f"ORDER BY {self.sort_key(self.column(source.choice(KINDS)))}"
        call = self.aggregate(kind)
        choices = [f"{call} OVER ({partition})", f"{call} OVER ({partition}{order})"]
        if kind == "int":
            choices += [f"{source.choice(['rank', 'dense_rank'])}() OVER ({partition}{order})"]
        if kind == INEXACT:
            choices += [f"{source.choice(['percent_rank', 'cume_dist'])}() OVER ({partition}{order})"]
        near = f"ORDER BY {self.sort_key(self.column('int'))} RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING"
        choices += [f"{call} OVER ({partition}{near})"]
        if unique_key and kind != INEXACT:
            total, value = f"{partition}{order}, {', '.join(unique_key)}", self.column(kind)
            start = source.choice(["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"])
            end = source.choice(["UNBOUNDED FOLLOWING", "1 FOLLOWING", "CURRENT ROW"])
            framed = source.choice(
                [call, call, f"first_value({value})", f"last_value({value})", f"nth_value({value}, 2)"]
            )
            choices += [f"{framed} OVER ({total} ROWS BETWEEN {start} AND {end})"]
            choices += [f"{source.choice([f'lag({value})', f'lead({value}, 2, {value})'])} OVER ({total})"]
            if kind == "int":
                choices += [f"{source.choice(['row_number()', 'row_number()', 'ntile(3)'])} OVER ({total})"] * 2
        return source.choice(choices)
