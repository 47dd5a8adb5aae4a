"""The one cluster that all of these tests share: 3 executors, and a pool that runs 2 queries at once."""

import atexit
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path

import reference
import sample_tables
from support import BUILD_DIR, JVM_FLAG, PATIENCE, kill_children
from tpch import Tpch, parse_csv

EXECUTORS = 3
MAX_RUNNING = 2
# How many times the usual work to do.
SCALE = int(os.environ.get("KRPC_SQL_SCALE", "1"))
TPCH = Tpch(Path(os.environ["KRPC_TPCH_DIR"]), "0.01")
# 3.6 billion rows, which no test waits for.
ENDLESS = "SELECT x.l_orderkey, y.l_comment FROM lineitem x, lineitem y"
# The gauges that are 0 in an idle cluster.
HOLDINGS = """
    krpcd_pool_running_queries krpcd_pool_queued_queries krpcd_pool_admitted_bytes krpcd_admission_admitted_slots
    krpcd_open_statements krpcd_coordinated_queries krpcd_admission_requests krpcd_queries
    krpcd_executing_queries krpcd_executing_limit_bytes krpcd_running_instances krpcd_open_databases krpcd_join_builds
    krpcd_stream_receivers krpcd_stream_early_senders krpcd_stream_uncopied_bytes
    krpcd_filter_queries krpcd_filter_reserved_bytes""".split()  # noqa: SIM905


class SqlError(Exception):
    pass


def wait_until(condition, what):
    """Gives the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def with_options(sql, options):
    return "".join(f"SET {name} = '{value}'; " for name, value in options.items()) + sql


class Cluster:
    def __init__(self, folder, flags=(f"--max_running={MAX_RUNNING}", JVM_FLAG), environment=None):
        """The flags and the environment are those of `start`."""
        self.dir, self.flags, self.environment = folder, flags, environment

    def launch(self, command, *arguments, env=None):
        line = [BUILD_DIR / "bin/krpc-cluster", command, "--dir", self.dir, *arguments]
        return subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env)

    @staticmethod
    def finish(process):
        """Gives the rest of its output, or raises its error."""
        with process:
            try:
                out, err = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        if process.returncode != 0:
            assert process.returncode == 1 and b"Sanitizer" not in err, (process.returncode, err)
            raise SqlError(err.decode(errors="replace").strip())
        return out.decode()

    def start(self):
        """Also replaces the daemons that have died."""
        self.finish(self.launch("start", f"--executors={EXECUTORS}", *self.flags, env=self.environment))

    def client(self, sql, **options):
        return self.launch("sql", "--csv", "-e", with_options(sql, options))

    def rows(self, sql, **options):
        """The last statement's rows, as text. The statements before it must print nothing."""
        return parse_csv(self.finish(self.client(sql, **options)))[1:]

    def daemons(self, role=None):
        found = json.loads(self.finish(self.launch("status", "--json")))
        return [daemon for daemon in found if role in (None, daemon["role"])]

    def add_tables(self, locations):
        statement = "CREATE EXTERNAL TABLE {} STORED AS PARQUET LOCATION {}"
        self.rows(";".join(statement.format(name, sample_tables.text_literal(at)) for name, at in locations.items()))


class Metrics:
    """What some daemons' /metrics pages say now."""

    def __init__(self, daemons):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.samples = []
        for daemon in daemons:
            with direct.open(daemon["status_url"] + "metrics", timeout=PATIENCE) as page:
                for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", page.read().decode(), re.MULTILINE):
                    self.samples.append((name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value)))

    def total(self, name, **labels):
        """A name that no daemon has is a mistake, and not 0."""
        assert any(name == sample[0] for sample in self.samples), f"there is no metric {name}"
        return sum(value for called, has, value in self.samples if called == name and labels.items() <= has.items())


def scratch_folder():
    """It lasts as long as this process and its daemons."""
    scratch = Path(tempfile.mkdtemp()).resolve()
    atexit.register(shutil.rmtree, scratch)
    atexit.register(kill_children)
    return scratch


@functools.cache
def shared():
    """The cluster, and a DuckDB with the same tables."""
    scratch = scratch_folder()
    duckdb = reference.connect()
    for name, path in TPCH.data().items():
        files = sample_tables.text_literal(path / "*.parquet" if path.is_dir() else path)
        duckdb.execute(f"CREATE VIEW {name} AS FROM read_parquet({files})")
    cluster = Cluster(scratch / "cluster")
    cluster.start()
    cluster.add_tables(TPCH.data() | sample_tables.create(duckdb, scratch / "the user's tables"))
    return cluster, duckdb


class ClusterTest(unittest.TestCase):
    """Each test starts with all daemons running, and must leave them holding nothing."""

    def start_cluster(self):
        self.cluster, self.duckdb = shared()
        self.cluster.start()

    def setUp(self):
        self.start_cluster()
        self.addCleanup(self.check_logs)
        self.addCleanup(self.wait_until_nothing_is_held)

    def check_logs(self):
        for log in self.cluster.dir.glob("logs/*"):
            found = re.search(
                r"WARNING in native|WARNING: JNI|Sanitizer|runtime error:|\*\*\* SIG",
                text := log.read_text(errors="replace"),
            )
            if found:
                self.fail(f"{log.name}: {text[found.start() :][:5000]}")

    def metrics(self, role=None):
        return Metrics(self.cluster.daemons(role))

    def queued(self):
        return self.metrics("admission").total("krpcd_pool_queued_queries")

    def query_files(self):
        """What the executors have spilled."""
        folders = self.cluster.dir.glob("tmp/executor*")
        return [name for folder in folders for _, _, names in os.walk(folder) for name in names]

    def wait_until_nothing_is_held(self):
        daemons = self.cluster.daemons()

        def held():
            metrics = Metrics(daemons)
            return {name: value for name in HOLDINGS if (value := metrics.total(name))} or self.query_files()

        wait_until(lambda: not held(), lambda: f"the release of {held()}")

    def client(self, sql, **options):
        process = self.enterContext(self.cluster.client(sql, **options))
        self.addCleanup(process.kill)
        return process

    def stalled_client(self, sql=ENDLESS, **options):
        """A client that has had its first rows. It stops when its pipe is full."""
        client = self.client(sql, **{"reader_timeout_seconds": 3600} | options)
        if not (client.stdout.readline() and client.stdout.readline()):
            self.fail(client.stderr.read())
        return client

    def assert_like_duckdb(self, sql, **options):
        self.assertIsNone(reference.Answer.of(self.duckdb, sql).difference(self.cluster.rows(sql, **options)), sql)
