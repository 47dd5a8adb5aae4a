"""Measures what callers cost krpc-probe-server with its defaults. The first argument is a build without sanitizers."""

import contextlib
import re
import resource
import sys
import unittest
from pathlib import Path

import krpc_wire as wire
from probe_client import Connection, call, trusting_context

SERVER = sys.argv.pop(1)
PATIENCE = 20
KIB = 1 << 10
MIB = 1 << 20
CONNECTIONS = 10_000
LARGEST = 50 * MIB - KIB


def memory(process, name):
    return int(re.search(rf"{name}:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) * KIB


def echo(call_id, size):
    return call(call_id, b"Echo", wire.field(1, b"x" * size))


class PlainTest(unittest.TestCase):
    flags = ()
    context = None
    idle_limit = 3 * KIB

    @classmethod
    def setUpClass(cls):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        # The server inherits it, and closes idle connections well before it would run out of descriptors.
        resource.setrlimit(resource.RLIMIT_NOFILE, (CONNECTIONS * 3 // 2, hard))

    @contextlib.contextmanager
    def server(self):
        with wire.probe_server([SERVER, *self.flags]) as (self.process, self.port):
            self.assert_serving()
            self.before = memory(self.process, "VmRSS")
            yield

    def connect(self):
        connection = Connection(self.enterContext(wire.connect(self.port, PATIENCE)), self.context)
        self.assertEqual(connection.encrypted, self.context is not None)
        return connection

    def assert_serving(self):
        self.assertEqual(self.connect().ask(b"Echo", wire.field(1, b"hello")), {1: [b"hello"]})

    def assert_peak_is_bounded(self, what):
        self.assert_serving()
        growth = memory(self.process, "VmHWM") - self.before
        print(f"{type(self).__name__}: {what}: the peak grew by {growth / MIB:.0f} MiB")
        self.assertLess(growth, 256 * MIB)

    def test_idle_connections(self):
        with self.server():
            for _ in range(CONNECTIONS):
                self.assert_serving()
            each = (memory(self.process, "VmRSS") - self.before) / CONNECTIONS
            self.assertGreater(len(list(Path(f"/proc/{self.process.pid}/fd").iterdir())), CONNECTIONS)
        print(f"{type(self).__name__}: an idle connection takes {each / KIB:.1f} KiB")
        self.assertLess(each, self.idle_limit)

    def test_a_caller_that_never_reads(self):
        for size in 64 * KIB, MIB, 8 * MIB, 20 * MIB, 32 * MIB, LARGEST:
            with self.subTest(size=size), self.server():
                greedy = self.connect()
                # Nothing announces that the server has stopped reading, so a send that makes no progress stands for it.
                greedy.stream.settimeout(1)
                with contextlib.suppress(TimeoutError):
                    for call_id in range(1024 * MIB // size):
                        frame = echo(call_id, size)
                        for at in range(0, len(frame), MIB):
                            greedy.sendall(frame[at : at + MIB])
                self.assert_peak_is_bounded(f"unread echoes of {size // KIB} KiB")

    def test_callers_that_promise_large_frames_and_stall(self):
        frame = echo(0, LARGEST)
        for callers, sent in (1, len(frame) - 1), (300, 64 * KIB):
            with self.subTest(callers=callers), self.server():
                for _ in range(callers):
                    self.connect().sendall(frame[:sent])
                self.assert_peak_is_bounded(f"{callers} stalled after {sent // KIB} KiB")


class EncryptedTest(PlainTest):
    flags = ("--tls", "--encrypt_loopback")
    context = trusting_context()
    idle_limit = 32 * KIB


if __name__ == "__main__":
    unittest.main()
