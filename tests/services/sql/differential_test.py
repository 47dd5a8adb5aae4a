"""Compares the cluster with one DuckDB, on generated queries and on those of fixed_queries.sql."""

import os
import random
import unittest
from pathlib import Path

import duckdb
from cluster import SCALE, ClusterTest, SqlError, with_options
from generator import generate
from reduction import optional, plain, reduce, reducible
from reference import Answer, connect

FIRST_SEED = int(os.environ.get("KRPC_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("KRPC_SEEDS", 40 if SCALE == 1 else 150 * SCALE)))
MOST_FAILURES = 5
OPTIONS = {
    "max_executors": [1, 2, 3, 3],
    "instances_per_host": [1, 1, 2],
    "broadcast_limit": [0, "1GB"],
    "runtime_filters": ["true", "true", "false"],
}


def options_for(seed):
    source = random.Random(f"options {seed}")
    return {name: source.choice(values) for name, values in OPTIONS.items()}


def worth_running(connection, seed, sql):
    """DuckDB's answer, unless it has none. Most answers that are empty or very long are passed over too."""
    try:
        answer = Answer.of(connection, sql)
    except duckdb.Error:
        return None
    return answer if 0 < len(answer.rows) < 10_000 or seed % 4 == 0 else None


def difference(cluster, answer, sql, sorted_columns, options):
    try:
        return answer.difference(cluster.rows(sql, **options), sorted_columns)
    except SqlError as error:
        return f"failed: {error}"


def reduced(cluster, connection, query, options, problem):
    """A simpler query with a problem of the same sort, and that problem."""
    problems = {plain(query.marked): problem}

    def still_fails(sql):
        if answer := worth_running(connection, 0, sql):
            keys = query.sorted_columns if sql.endswith(query.order_by) else ()
            problems[sql] = difference(cluster, answer, sql, keys, options)
        return (problems.get(sql) or "").partition(":")[0] == problem.partition(":")[0]

    sql = reduce(query.marked, still_fails)
    return sql, problems[sql]


def fixed_queries():
    text = (Path(__file__).parent / "fixed_queries.sql").read_text(encoding="utf-8")
    statements = "".join(line for line in text.splitlines(keepends=True) if not line.startswith("--")).split(";\n")
    return [sql.strip() for sql in statements if sql.strip()]


class DifferentialTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # Executors run DuckDB too, so a reference that optimized would share their faults.
        self.duckdb = self.enterContext(self.duckdb.cursor())
        self.duckdb.execute("PRAGMA disable_optimizer")

    def test_generated_queries(self):
        compared, failures = 0, []
        for seed in SEEDS:
            query, options = generate(seed), options_for(seed)
            sql = plain(query.marked)
            if not (answer := worth_running(self.duckdb, seed, sql)):
                continue
            compared += 1
            if problem := difference(self.cluster, answer, sql, query.sorted_columns, options):
                simpler, its_problem = reduced(self.cluster, self.duckdb, query, options, problem)
                failures += [f"seed {seed}: {with_options(sql, options)}\n{problem}\nreduced: {simpler}\n{its_problem}"]
                if len(failures) == MOST_FAILURES:
                    break
        if failures:
            self.fail("\n\n".join(failures))
        self.assertGreaterEqual(compared, len(SEEDS) // 2)

    def test_fixed_queries(self):
        plans = [{"broadcast_limit": 0, "instances_per_host": 2}, {"broadcast_limit": "1GB"}]
        for number, sql in enumerate(fixed_queries()):
            answer = Answer.of(self.duckdb, sql)
            ordered = "ORDER BY" in sql.rpartition(")")[2]
            for options in plans if SCALE > 1 else [plans[number % 2]]:
                with self.subTest(with_options(sql, options)):
                    keys = range(len(answer.types)) if ordered else ()
                    self.assertIsNone(difference(self.cluster, answer, sql, keys, options))

    def test_the_uses_of_a_query_get_the_same_rows(self):
        some = "(SELECT id, k FROM a LIMIT 1)"
        uses = " UNION ALL ".join(["SELECT id FROM w"] * 6)
        for sql in (
            f"WITH w AS {some} SELECT count(DISTINCT id) FROM ({uses})",
            f"SELECT count(DISTINCT least) FROM (SELECT min(id) least FROM {some} GROUP BY CUBE (id, k))",
        ):
            self.assertEqual(self.cluster.rows(sql, instances_per_host=2), [["1"]])
            self.assertEqual(str(self.cluster.rows(f"EXPLAIN {sql}")).count("scan default.a "), 1)

    def test_an_alias_is_not_seen_by_its_own_expression(self):
        self.assertEqual(self.cluster.rows("SELECT (SELECT k + 1 AS k) FROM (VALUES (1)) v(k)"), [["2"]])

    def test_too_many_digits_overflow_and_are_never_rounded(self):
        wide = "CAST(k AS DECIMAL(38,0))"
        self.assertEqual(self.cluster.rows(f"SELECT coalesce(0.25, {wide}) FROM one_row"), [["0.25"]])
        self.assertEqual(self.cluster.rows(f"SELECT {10**30 + 1}::DECIMAL(38,0) % 0.75"), [["0.50"]])
        self.assertRaisesRegex(SqlError, "out of range", self.cluster.rows, f"SELECT {10**37} UNION ALL SELECT 0.25")

    def test_what_is_unsupported_is_refused_by_name(self):
        for sql, name in [
            ("SELECT id FROM a WHERE (k, j) NOT IN (SELECT k, j FROM c)", "a row value"),
            ("SELECT * FROM c, LATERAL (SELECT count(*) FROM a WHERE a.k = c.k) t", "LATERAL"),
            ("SELECT random() FROM c", '"random"'),
        ]:
            self.assertRaisesRegex(SqlError, rf"line 1, column \d+: .*{name} is not supported", self.cluster.rows, sql)


class MethodTest(unittest.TestCase):
    def test_each_sort_of_difference_is_seen(self):
        answer = Answer.of(connect(), "VALUES (1, '', 1 / 3), (1, '', 1 / 3), (2, NULL, 'nan'::DOUBLE)")
        one, two = ["1", "", "0.33333333333333"], ["2", None, "nan"]
        self.assertIsNone(answer.difference([two, one, one]))
        self.assertIn("wrong order", answer.difference([two, one, one], sorted_columns=[0]))
        self.assertIn("wrong types", answer.difference([one, one, ["2.0", None, "nan"]]))
        for rows in ([one, two], [one, two, two], [one, one, ["2", "", "nan"]], [one, ["1", "", "0.33334"], two]):
            self.assertIn("wrong rows", answer.difference(rows))

    def test_a_query_is_reduced_to_what_fails(self):
        marked = "SELECT " + reducible(f"(a + {reducible('f(b)', 'b')})", "a") + optional(" WHERE c")
        self.assertEqual(plain(marked), "SELECT (a + f(b)) WHERE c")
        self.assertEqual(reduce(marked, lambda sql: "b" in sql), "SELECT (a + b)")
