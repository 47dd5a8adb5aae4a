"""How a query behaves when its rows are many, its client slow or gone, or its memory small."""

from cluster import ENDLESS, MAX_RUNNING, ClusterTest, SqlError, wait_until
from reference import Answer
from tpch import parse_csv


class FlowTest(ClusterTest):
    def test_a_limit_ends_a_huge_query_early(self):
        self.assertEqual(len(self.cluster.rows(f"{ENDLESS} LIMIT 5000")), 5000)
        self.assertEqual(self.cluster.rows(f"SELECT count(*) FROM ({ENDLESS} LIMIT 10) t"), [["10"]])

    def test_a_slow_client_holds_back_a_big_result(self):
        self.stalled_client(reader_timeout_seconds=1)  # Which does not apply, as nothing is queued.

        # Other queries serve as a clock. Between two of them, no more bytes may come than they account for.
        def received():
            self.assertEqual(self.cluster.rows("SELECT count(*) FROM a"), [["200"]])
            return self.metrics("coordinator").total("krpc_server_request_bytes_total", method="TransmitData")

        def has_stopped():
            first, _, _, last = (received() for _ in range(4))
            self.assertLess(last - start, 256 << 20)
            return last - first < 10_000

        start = received()
        wait_until(has_stopped, "the rows to stop")
        self.assertEqual(self.metrics("admission").total("krpcd_pool_running_queries"), 1)

    def test_clients_that_do_not_read_give_way_to_a_queued_query(self):
        patient = [self.stalled_client() for _ in range(MAX_RUNNING - 1)]
        idle = self.stalled_client(reader_timeout_seconds=1)
        self.assertEqual(self.cluster.rows("SELECT count(*) FROM a"), [["200"]])
        self.assertRaisesRegex(SqlError, "took no rows for 1 s", self.cluster.finish, idle)
        wait_until(lambda: self.metrics("coordinator").total("krpcd_queries") == len(patient), "the others to be left")

    def test_a_client_that_was_slow_gets_every_row(self):
        sql = "SELECT l_orderkey, l_linenumber, l_comment FROM lineitem ORDER BY l_comment, l_orderkey, l_linenumber"
        client = self.client(sql)
        client.stdout.peek()
        self.assert_like_duckdb("SELECT count(*) FROM a")
        rows = parse_csv(client.stdout.read().decode())[1:]
        self.assertEqual(client.wait(), 0)
        self.assertIsNone(Answer.of(self.duckdb, sql).difference(rows, sorted_columns=[0, 1]))

    def test_the_query_of_a_killed_client_is_cancelled(self):
        client = self.stalled_client()
        self.assertEqual(self.metrics("admission").total("krpcd_pool_running_queries"), 1)
        client.kill()
        self.wait_until_nothing_is_held()

    def test_a_failure_after_rows_were_sent_is_an_error(self):
        # Only the last rows of one file fail, and the rows before them are more than all buffers hold.
        value = "CAST(CASE WHEN l_orderkey = 60000 THEN 'sixty thousand' ELSE '1' END AS INT)"
        client = self.stalled_client(f"SELECT {value}, repeat(l_comment, 40) FROM lineitem", max_executors=1)
        self.assertRaisesRegex(SqlError, "sixty thousand", self.cluster.finish, client)

    def test_a_scalar_subquery_with_two_rows_is_an_error(self):
        for sql in ("SELECT (SELECT k FROM c) FROM a", "SELECT (SELECT c.id FROM c WHERE c.j = a.j) FROM a"):
            self.assertRaisesRegex(SqlError, "(?i)more than one row", self.cluster.rows, sql)

    def test_a_query_spills_and_succeeds_in_little_memory(self):
        # 3 million groups, of some 250 MB.
        keys = "l_orderkey, l_linenumber, l_comment || n_name, r_regionkey"
        groups = f"SELECT DISTINCT {keys} AS r FROM lineitem, nation, region WHERE r_regionkey < 2"
        sql = f"SELECT count(*), sum(l_orderkey), sum(r) FROM ({groups}) t"
        client = self.client(sql, memory_limit="128MB", max_executors=1, instances_per_host=1)
        spilled = []

        def has_spilled_or_ended():
            spilled.extend(self.query_files())  # They may be gone by a second look.
            return spilled or client.poll() is not None

        wait_until(has_spilled_or_ended, "a spill")
        rows = parse_csv(self.cluster.finish(client))[1:]
        self.assertTrue(spilled)
        self.assertIsNone(Answer.of(self.duckdb, sql).difference(rows))
