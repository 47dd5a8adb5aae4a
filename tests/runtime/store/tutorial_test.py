"""Runs the commands of docs/rpc/store.md, on free ports. Usage: tutorial_test.py STORE KRPC"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FOLDERS = [str(Path(program).resolve().parent) for program in sys.argv[1:]]


class Tutorial(unittest.TestCase):
    def test_the_commands(self):
        script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/rpc/store.md").read_text(), re.DOTALL))
        # A slow machine may hold elections of its own, which can fail a write.
        script = 'krpc() { command krpc "$@" || { [[ $3 == */Put ]] && command krpc "$@"; }; }\n' + script
        with ExitStack() as stack:
            ports = {}
            for port in "7001", "7002", "7003":
                # Bound and not listening, so that the port stays ours while its replica restarts.
                holder = stack.enter_context(socket.socket())
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                holder.bind(("127.0.0.1", 0))
                ports[port] = str(holder.getsockname()[1])
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            shell = subprocess.Popen(
                ["bash", "-ec", re.sub("700[123]", lambda port: ports[port[0]], script)],
                cwd=folder,
                env={**os.environ, "PATH": os.pathsep.join([*FOLDERS, os.environ["PATH"]])},
                stdout=stack.enter_context((folder / "output").open("w")),
                start_new_session=True,
            )
            try:
                status = shell.wait(120)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
            output = (folder / "output").read_text()
            self.assertEqual(status, 0, output)
            self.assertGreaterEqual(len((folder / "leaders").read_text().splitlines()), 3)
        # Two puts, a get and a scan; the watch, unless it ran out of time; then a put and a get.
        values = " ".join(re.findall(r'"value": ?"(\w+)"', output))
        self.assertRegex(values, r"^purple green purple purple green( purple)*( green)* black black$")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
