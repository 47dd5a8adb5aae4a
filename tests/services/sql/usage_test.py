"""Shows from the daemons' metrics that queries really go through the 14 methods and the five sinks."""

import signal

from cluster import MAX_RUNNING, TPCH, ClusterTest, Metrics, wait_until
from remote_shutdown import remote_shutdown

METHODS = {
    "krpc.exchange.DataStreamService": ["TransmitData", "EndDataStream", "UpdateFilter", "PublishFilter"],
    "krpc.control.ControlService": [
        "ExecQueryFInstances",
        "ReportExecStatus",
        "CancelQueryFInstances",
        "RemoteShutdown",
    ],
    "krpc.admission.AdmissionControlService": [
        *("AdmitQuery", "GetQueryStatus", "ReleaseQuery", "ReleaseQueryBackends", "CancelAdmission"),
        "AdmissionHeartbeat",
    ],
}
SINKS = ["data_stream", "plan_root", "table", "hash_join_builder", "nested_loop_join_builder"]
# One instance makes all of its rows, so the other hosts finish, and are released early.
LOPSIDED = "SELECT * FROM (SELECT * FROM a ORDER BY id LIMIT 199) x, (SELECT * FROM big ORDER BY id LIMIT 6999) y"


def uses(metrics):
    calls = {
        method: metrics.total("krpc_server_calls_total", service=service, method=method)
        for service, methods in METHODS.items()
        for method in methods
    }
    return calls | {sink: metrics.total("krpcd_instances_total", sink=sink) for sink in SINKS}


class UsageTest(ClusterTest):
    def test_all_methods_and_sinks_are_used(self):
        daemons = self.cluster.daemons()
        before = uses(Metrics(daemons))
        self.assertEqual(len(before), 14 + 5)

        TPCH.check(3, self.cluster.rows(TPCH.query(3), broadcast_limit=0))
        self.cluster.rows("CREATE TABLE pairs AS SELECT a.id AS x, c.id AS y FROM a JOIN c ON a.k < c.k")
        self.duckdb.execute("CREATE TABLE pairs AS SELECT a.id AS x, c.id AS y FROM a JOIN c ON a.k < c.k")
        self.assert_like_duckdb("SELECT * FROM pairs")
        self.wait_until_nothing_is_held()

        running = [self.stalled_client(LOPSIDED)]
        running += [self.stalled_client() for _ in range(MAX_RUNNING - 1)]
        queued = self.client("SELECT count(*) FROM a")
        wait_until(lambda: self.queued() == 1, "a query to be queued")
        queued.send_signal(signal.SIGINT)
        wait_until(lambda: self.queued() == 0, "its place to be given up")
        # The executor stays, with its metrics, while it has queries.
        leaving = self.cluster.daemons("executor")[0]
        remote_shutdown(leaving)

        def unused():
            return [name for name, count in uses(Metrics(daemons)).items() if count <= before[name]]

        wait_until(lambda: set(unused()) <= {"CancelQueryFInstances"}, lambda: f"a use of {unused()}")
        running.pop(0).send_signal(signal.SIGINT)
        wait_until(lambda: not unused(), lambda: f"a use of {unused()}")
        running.pop().send_signal(signal.SIGINT)
        wait_until(lambda: leaving not in self.cluster.daemons(), "the executor to exit")

    def test_filters_drop_rows_at_scans(self):
        sql = "SELECT count(*), sum(l_quantity) FROM lineitem JOIN part ON l_partkey = p_partkey WHERE p_size = 7"

        def dropped(**options):
            before = self.metrics("executor").total("krpcd_filtered_rows_total")
            self.assert_like_duckdb(sql, broadcast_limit=0, **options)
            self.wait_until_nothing_is_held()
            return self.metrics("executor").total("krpcd_filtered_rows_total") - before

        self.assertEqual(dropped(runtime_filters="false"), 0)
        # Of 60,175 rows, 1,479 have a match.
        self.assertIn(dropped(), range(50_000, 60_175 - 1_479 + 1))
