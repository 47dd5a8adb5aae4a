"""The 22 queries at scale factor 0.01, against the published answers."""

import tpch
from cluster import TPCH, ClusterTest


class TpchTest(ClusterTest):
    def check_all(self, **options):
        for number in tpch.NUMBERS:
            with self.subTest(f"Q{number}"):
                TPCH.check(number, self.cluster.rows(TPCH.query(number), **options))

    def test_on_one_executor(self):
        self.check_all(max_executors=1)

    def test_on_three_executors(self):
        self.check_all()

    def test_with_partitioned_joins_and_two_instances_on_each_host(self):
        self.check_all(broadcast_limit=0, instances_per_host=2)

    def test_a_wrong_answer_would_be_noticed(self):
        rows = self.cluster.rows(TPCH.query(1))
        for wrong in (rows[:-1], rows[::-1], [[*row[:-1], str(int(row[-1]) + 1)] for row in rows]):
            self.assertRaises(ValueError, TPCH.check, 1, wrong)
