"""Checks krpc-probe-server from outside. Its path is the first argument."""

import signal
import subprocess
import sys
import unittest
from pathlib import Path

import krpc_wire as wire

SERVER = sys.argv.pop(1)
PATIENCE = 20
TOO_BUSY = 4


def negotiate(stream):
    header = wire.field(3, wire.NEGOTIATION_ID)
    initiate = wire.field(2, 2) + wire.field(3, b"\0alice\0") + wire.field(4, wire.field(2, b"PLAIN"))
    stream.sendall(wire.CONNECTION_HEADER + wire.frame(header, wire.field(2, 1)) + wire.frame(header, initiate))
    stream.sendall(wire.frame(wire.field(3, wire.CONTEXT_ID), b""))
    for _ in range(2):
        wire.read_response(stream)


def call(call_id, method, body=b""):
    names = wire.field(1, b"krpc.probe.Probe") + wire.field(2, method)
    return wire.frame(wire.field(3, call_id) + wire.field(6, names), body)


def sleep(call_id, millis):
    return call(call_id, b"Sleep", wire.field(1, millis))


def outcome(stream):
    """The next response's call id, and its error code or None."""
    response = wire.read_response(stream)
    return response.call_id, wire.fields(response.message)[2][0] if response.is_error else None


class ProbeServerTest(unittest.TestCase):
    def start(self, *flags):
        process, port = self.enterContext(wire.probe_server([SERVER, *flags]))
        stream = self.enterContext(wire.connect(port, PATIENCE))
        negotiate(stream)
        return process, port, stream

    def run_to_end(self, *command):
        return subprocess.run(command, capture_output=True, text=True, timeout=10 * PATIENCE, check=False)

    def test_answers_recorded_clients_as_kudu_does(self):
        for flags in [], ["--inline"]:
            with self.subTest(flags=flags):
                result = self.run_to_end(sys.executable, "-B", Path(__file__).with_name("replay.py"), SERVER, *flags)
                self.assertEqual(result.stdout + result.stderr, "36 passed, 0 failed\n")

    def test_threads_and_queue_bound_the_calls(self):
        _, _, stream = self.start("--threads=2", "--queue=3")
        stream.sendall(b"".join(sleep(call_id, 60_000) for call_id in range(6)))
        self.assertEqual(outcome(stream), (5, TOO_BUSY))

    def test_a_call_overtakes_a_sleeping_one_unless_handlers_are_inline(self):
        for flags, millis, first in ([], 60_000, 1), (["--inline"], 50, 0):
            with self.subTest(flags=flags):
                _, _, stream = self.start(*flags)
                stream.sendall(sleep(0, millis) + call(1, b"WhoAmI"))
                self.assertEqual(outcome(stream), (first, None))

    def test_sigterm_drains_and_exits_0(self):
        process, _, stream = self.start()
        stream.sendall(sleep(0, 1000) + call(1, b"WhoAmI"))
        self.assertEqual(outcome(stream), (1, None))
        process.send_signal(signal.SIGTERM)
        self.assertEqual(outcome(stream), (0, None))
        self.assertEqual(stream.recv(1), b"")
        self.assertEqual(process.wait(PATIENCE), 0)

    def test_a_port_in_use_is_named(self):
        _, port, _ = self.start()
        result = self.run_to_end(SERVER, f"--port={port}")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn(f"127.0.0.1:{port}", result.stderr)

    def test_a_bad_flag_is_named(self):
        for flag in "--threads=0", "--queue=-1", "--port=65536", "--nonsense":
            with self.subTest(flag=flag):
                result = self.run_to_end(SERVER, flag)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(flag.split("=")[0], result.stderr)


if __name__ == "__main__":
    unittest.main()
