"""Kills an executor, a coordinator and the controller of a cluster of real processes. Usage: kill_test.py DAEMON"""

import os
import select
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PATIENCE_SECONDS = 30
MAX_RUNNING = 2


class KillTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.socket = Path(folder.name) / "controller"
        # All write to one pipe, so a cause comes before its effect whichever processes they are in.
        reader, self.writer = os.pipe()
        self.events = os.fdopen(reader, "rb", buffering=0)
        self.addCleanup(self.events.close)
        self.addCleanup(os.close, self.writer)
        self.daemons = {}
        self.log = []
        self.running = set()

    def boot(self, *names):
        for name in names:
            daemon = subprocess.Popen(
                [DAEMON, name, f"unix:{self.socket}"], stdin=subprocess.PIPE, stdout=self.writer, bufsize=0
            )
            self.daemons[name] = self.enterContext(daemon)
            self.addCleanup(daemon.kill)

    def kill(self, name):
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()
        self.running = {(executor, query) for executor, query in self.running if executor != name}

    def tell(self, name, command):
        self.daemons[name].stdin.write(f"{command}\n".encode())

    def read_event(self):
        """Takes the next event, and checks the rules that it could break."""
        ready, _, _ = select.select([self.events], [], [], PATIENCE_SECONDS)
        self.assertTrue(ready, f"nothing happened after {self.log}")
        line = self.events.readline().decode().strip()
        name, verb, query, *_ = line.split()
        if verb == "holds":
            return line
        self.assertNotIn(line, self.log)
        if verb == "outcome":
            self.assertEqual(self.matching(f"{name} outcome {query} "), [])
        elif verb == "started":
            self.running.add((name, query))
        elif verb in ("stopped", "finished"):
            self.running.remove((name, query))
        self.log.append(line)
        self.assertLessEqual(len({query for _, query in self.running}), MAX_RUNNING, self.log)
        return line

    def matching(self, prefix):
        return [line for line in self.log if line.startswith(prefix)]

    def expect(self, prefix):
        """Gives the rest of the event that starts so."""
        while not self.matching(prefix):
            self.read_event()
        return self.matching(prefix)[0].removeprefix(prefix).strip()

    def expect_on_both(self, event):
        for executor in ("executor1", "executor3"):
            self.expect(f"{executor} {event}")

    def expect_held(self, name, expected):
        """Asks until it is so, as nothing announces it."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            self.tell(name, "held")
            while not (line := self.read_event()).startswith(f"{name} holds"):
                pass
            if line == f"{name} holds {expected}":
                return
            self.assertLess(time.monotonic(), deadline, f"{line}, after {self.log}")
            time.sleep(0.02)

    def finish(self, query):
        self.expect_on_both(f"started {query}")
        for executor in ("executor1", "executor3"):
            self.tell(executor, query)
        self.assertEqual(self.expect(f"coordinator2 outcome {query}"), "success")
        for executor in ("executor1", "executor3"):
            self.assertIn(f"{executor} finished {query}", self.log)
            self.assertIn(f"coordinator2 item {query} {executor}", self.log)

    def test_the_cluster_outlives_each_role(self):
        self.boot("controller1", "controller2", "executor1", "executor2", "coordinator1", "coordinator2")
        self.tell("controller1", "new")

        # A dead executor fails its query by name, and the other host stops.
        self.tell("coordinator1", "a")
        self.expect("executor1 started a")
        self.expect("executor2 started a")
        self.kill("executor2")
        self.assertIn(f"executor {self.expect('executor2 listens')}: ", self.expect("coordinator1 outcome a"))
        self.expect("executor1 stopped a")
        self.expect_held("controller1", "0 running, 0 queued, 1 executors")
        self.boot("executor3")

        # A dead coordinator's query stops, and only then does another take its place.
        self.tell("coordinator1", "b")
        self.tell("coordinator2", "c")
        self.expect_on_both("started b")
        self.expect_on_both("started c")
        self.tell("coordinator2", "d")
        self.expect_held("controller1", "2 running, 1 queued, 2 executors")
        self.kill("coordinator1")
        self.expect_on_both("stopped b")
        self.expect_on_both("started d")

        # The next controller learns what runs, and keeps a query waiting behind it.
        self.tell("coordinator2", "e")
        self.expect_held("controller1", "2 running, 1 queued, 2 executors")
        self.kill("controller1")
        self.socket.unlink()
        self.tell("controller2", "recover")
        self.expect_held("controller2", "2 running, 1 queued, 2 executors")
        for query in "cde":
            self.finish(query)

        self.expect_held("controller2", "0 running, 0 queued, 2 executors")
        for name in ("coordinator2", "executor1", "executor3"):
            self.expect_held(name, "0")
        self.assertEqual(self.running, set())
        for name, daemon in self.daemons.items():
            daemon.stdin.close()
            self.assertEqual(daemon.wait(PATIENCE_SECONDS), 0, name)


if __name__ == "__main__":
    DAEMON = sys.argv.pop(1)
    unittest.main()
