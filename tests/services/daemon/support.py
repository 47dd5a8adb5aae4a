"""Runs the programs so that no daemon outlives a test."""

import atexit
import contextlib
import ctypes
import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD_DIR = Path(os.environ["KRPC_BUILD_DIR"])
PATIENCE = 300
JVM_FLAG = "--jvm_args=-Xcheck:jni -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

# Detached daemons become our children: they can all be found, and one that dies stays a zombie.
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
signal.signal(signal.SIGTERM, signal.default_int_handler)


def children():
    """Maps each child's pid to its state."""
    states = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = stat.read_text(errors="replace").rpartition(")")[2].split()[:2]
            if int(parent) == os.getpid():
                states[int(stat.parent.name)] = state
    return states


def live_children():
    return {pid for pid, state in children().items() if state != "Z"}


def kill_children():
    while pids := children():
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            Path(f"/tmp/.java_pid{pid}").unlink(missing_ok=True)
            os.waitpid(pid, 0)


atexit.register(kill_children)


class ProgramTest(unittest.TestCase):
    """Its tests share a scratch folder, in which the programs run and which they are to leave alone."""

    bin = BUILD_DIR / "bin"

    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.addClassCleanup(kill_children)
        cls.cwd = cls.scratch / "cwd"
        cls.cwd.mkdir()
        cls.dir = cls.scratch / "l'état du cluster"
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "JAVA_HOME") or "SAN_" in name}
        cls.environment = kept | {"LANG": "C", "TMPDIR": str(cls.cwd)}

    @classmethod
    def launch(cls, program, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = cls.environment | (env or {})
        command = [cls.bin / program, *arguments]
        process = subprocess.Popen(command, cwd=cls.cwd, env=environment, encoding="utf-8", **pipes)
        cls.enterClassContext(process)
        cls.addClassCleanup(process.kill)
        return process

    @staticmethod
    def finish(process, text=None):
        out, err = process.communicate(text, timeout=PATIENCE)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    @classmethod
    def cluster(cls, command, *arguments, text=None, **options):
        relative_dir = os.path.relpath(cls.dir, cls.cwd)
        return cls.finish(cls.launch("krpc-cluster", command, "--dir", relative_dir, *arguments, **options), text)

    def succeeds(self, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def fails(self, result, words):
        self.assertIn(result.returncode, (1, 2), result.stderr)
        self.assertIn(words, result.stderr)

    def daemons(self):
        return json.loads(self.succeeds(self.cluster("status", "--json")))
