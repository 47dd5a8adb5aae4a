"""The daemons' own pages and metrics, while queries run and wait."""

import html
import json
import os
import re
import shutil
import subprocess
import urllib.request

from cluster import ENDLESS, EXECUTORS, MAX_RUNNING, ClusterTest, wait_until
from support import BUILD_DIR, PATIENCE

# `./dev` unpacks it beside the build.
PROMTOOL = shutil.which("promtool", path=f"{os.environ['PATH']}:{BUILD_DIR.parent / 'promtool'}") or "promtool"
KRPC = BUILD_DIR / "bin/krpc"
MARKUP = "SELECT count(*) FROM lineitem WHERE l_comment = '</td><script>größe</script>'"


def fetch(daemon, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(daemon["status_url"] + path, timeout=PATIENCE) as page:
        return page.read().decode()


def tables(daemon, page):
    return json.loads(fetch(daemon, page + "?format=json"))


class PagesTest(ClusterTest):
    def test_they_show_what_runs_and_what_waits(self):
        (coordinator,), (admission,) = self.cluster.daemons("coordinator"), self.cluster.daemons("admission")
        for _ in range(MAX_RUNNING):
            self.stalled_client()
        waiting = self.client(MARKUP)

        def queries():
            return tables(coordinator, "queries")["queries"]

        wait_until(lambda: any(query["waiting_for"] for query in queries()), "a query to be queued")
        self.assertIn(b"krpc-cluster: queued: ", waiting.stderr.readline())
        listed = queries()
        expected = [("running", ENDLESS)] * MAX_RUNNING + [("queued", MARKUP)]
        self.assertEqual([(query["state"], query["sql"].strip()) for query in listed], expected)
        page = fetch(coordinator, "queries")
        self.assertNotIn("<script>", page)
        self.assertIn(MARKUP, html.unescape(page))

        pools = tables(admission, "pools")
        self.assertEqual([(pool["running"], pool["queued"]) for pool in pools["pools"]], [(MAX_RUNNING, 1)])
        self.assertEqual({query["id"] for query in pools["queries"]}, {query["id"] for query in listed})
        self.assertEqual(sum(executor["state"] == "live" for executor in pools["executors"]), EXECUTORS)
        heap = {row["metric"]: row["value"] for row in tables(coordinator, "jvm")["readings"]}[
            "krpcd_jvm_heap_used_bytes"
        ]
        self.assertGreater(heap, 1 << 20)

        pages = {"coordinator": ["queries", "jvm"], "executor": ["queries"], "admission": ["pools"], "catalog": ["jvm"]}
        for daemon in self.cluster.daemons():
            with self.subTest(daemon["role"]):
                links = re.findall(r'<dt><a href="(\w+)"', fetch(daemon, ""))
                self.assertEqual(links, ["metrics", "rpcz", *pages[daemon["role"]]])
                for link in links[1:]:
                    self.assertTrue(any(tables(daemon, link).values()), link)
                for command, words in ("list", "krpc.daemon.DaemonService\n"), ("health", "SERVING\n"):
                    self.assertIn(words, subprocess.check_output([KRPC, command, daemon["address"]], text=True))
                metrics = fetch(daemon, "metrics")
                self.assertNotIn("# Error", metrics)
                command = [PROMTOOL, "check", "metrics"]
                checked = subprocess.run(command, input=metrics, capture_output=True, text=True, check=False)
                self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))
