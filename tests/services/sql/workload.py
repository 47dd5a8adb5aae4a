"""The soak's clients, which know what the cluster has promised them."""

import collections
import concurrent.futures
import contextlib
import itertools
import random
import re
import threading
import time

import tpch
from cluster import ENDLESS, TPCH, SqlError, wait_until

# Several executors write each of these, and the count and sum show whether all of it is there once.
ROWS, CHECKSUM = "l_orderkey AS item FROM lineitem WHERE l_linenumber = 7", "count(*), sum(item)"
WHOLE = ["2173", "65357968"]
# A fault excuses an error, but not one that is about the program's insides, or that is itself a wrong answer.
# The one file that may be missing is the socket of a daemon that has stopped.
UNCLEAN = re.compile(
    r"Exception|INTERNAL|Corruption|std::|does not exist|already exists|(?<!reach the peer: )No such file|syntax error"
)
TABLES_KEPT = 3


class Workload:
    """Streams of statements, in a database of their own."""

    def __init__(self, cluster, database, source, is_light):
        """A light one leaves time for the tests that run beside it."""
        self.cluster, self.database, self.source = cluster, database, source
        self.queries, self.rest_seconds = ([4, 12, 14], 1) if is_light else (tpch.NUMBERS, 0)
        self.steps = [self.read, self.insert, self.check_inserts, self.create_and_drop]
        self.steps += [] if is_light else [self.read, self.abandon]
        self.numbers, self.lock, self.stop = itertools.count(), threading.Lock(), threading.Event()
        # The inserts that were acknowledged or seen, and the tables whose last statement was acknowledged.
        self.inserted, self.created, self.dropped = set(), [], set()
        self.successes, self.errors = collections.Counter(), collections.Counter()
        self.start_of_last_success = [0] * len(self.steps)

    def rows(self, sql):
        return self.cluster.rows(sql.replace("db.", f"{self.database}."))

    @contextlib.contextmanager
    def running(self):
        self.rows(f"CREATE DATABASE {self.database}; CREATE TABLE db.ledger (number INT, item BIGINT)")
        with concurrent.futures.ThreadPoolExecutor(len(self.steps)) as threads:
            seeds = [self.source.random() for _ in self.steps]
            self.streams = [threads.submit(self.repeat, i, random.Random(seed)) for i, seed in enumerate(seeds)]
            try:
                yield
            finally:
                self.stop.set()
        for stream in self.streams:
            stream.result()

    def repeat(self, stream, source):
        step, backoff = self.steps[stream], 0.25
        while not self.stop.is_set():
            start = time.monotonic()
            try:
                step(source)
            except SqlError as error:
                message = str(error).rpartition("krpc-cluster: ")[2]
                assert message != str(error) and not UNCLEAN.search(message), f"an unclean error: {error}"
                message = re.sub(r"^in the statement at .*?: ", "", message)
                with self.lock:
                    self.errors[re.sub(r"\b[\da-f:.-]*\d[\da-f:.-]*\b", "N", message)] += 1
                self.stop.wait(backoff)
                backoff = min(2 * backoff, 2)
            else:
                with self.lock:
                    self.successes[step.__name__] += 1
                self.start_of_last_success[stream], backoff = start, 0.25
                self.stop.wait(source.random() * self.rest_seconds)

    def wait_until_each_stream_succeeds(self):
        """With a statement that starts from now on. Raises what has ended a stream."""
        now = time.monotonic()

        def have_succeeded():
            for stream in self.streams:
                if stream.done():
                    stream.result()
            return min(self.start_of_last_success) > now

        wait_until(have_succeeded, lambda: f"the cluster to recover, after {dict(self.errors)}")

    def read(self, source):
        number = source.choice(self.queries)
        options = {"broadcast_limit": source.choice([0, "1GB"]), "instances_per_host": source.choice([1, 2])}
        TPCH.check(number, self.cluster.rows(TPCH.query(number), **options))

    def insert(self, _=None):
        number = next(self.numbers)
        self.rows(f"INSERT INTO db.ledger SELECT {number}, {ROWS}")
        self.inserted.add(number)

    def check_inserts(self, _=None):
        promised = self.inserted.copy()
        found = {int(row[0]): row[1:] for row in self.rows(f"SELECT number, {CHECKSUM} FROM db.ledger GROUP BY 1")}
        broken = {number: sums for number, sums in found.items() if sums != WHOLE}
        assert not broken, f"inserts are there in part, or twice: {broken}"
        assert promised <= found.keys(), f"inserts were lost: {promised - found.keys()}"
        self.inserted.update(found)

    def check_table(self, table):
        found = self.rows(f"SELECT {CHECKSUM} FROM db.{table}")
        assert found == [WHOLE], f"{table} is there in part, or twice: {found}"

    def create_and_drop(self, _):
        table = f"t{next(self.numbers)}"
        self.rows(f"CREATE TABLE db.{table} AS SELECT {ROWS}")
        self.created.append(table)
        while len(self.created) > TABLES_KEPT:
            self.check_table(self.created[0])
            table = self.created.pop(0)
            self.rows(f"DROP TABLE db.{table}")
            self.dropped.add(table)

    def abandon(self, _):
        """The client is killed while rows stream to it."""
        client = self.cluster.client(ENDLESS)
        if not (client.stdout.readline() and client.stdout.readline()):
            self.cluster.finish(client)
            raise AssertionError("an endless query gave no rows")
        with client:
            client.kill()
        # Its query keeps a place in the pool for a time, and the other streams need their turn.
        self.stop.wait(1)

    def check_and_drop_database(self):
        """For when the streams have stopped. It reads past the caches."""
        self.rows("INVALIDATE METADATA")
        self.check_inserts()
        tables = {name for (name,) in self.rows(f"SHOW TABLES IN {self.database}")} - {"ledger"}
        assert tables >= set(self.created), f"tables were lost: {set(self.created) - tables}"
        assert not tables & self.dropped, f"dropped tables are back: {tables & self.dropped}"
        for table in tables:
            self.check_table(table)
        self.rows(f"DROP DATABASE {self.database} CASCADE")
