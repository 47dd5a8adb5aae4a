"""What the tests against other projects' programs share. Their first arguments are the probe server and `krpc`."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROBE_SERVER, COMMAND = sys.argv[1:3]
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PATIENCE = 60


class PeerTest(unittest.TestCase):
    def start(self, *command, stop=subprocess.Popen.terminate):
        """Starts a server that prints PORT n, and must end well."""
        log = self.enterContext(tempfile.TemporaryFile())
        server = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log))

        def end():
            stop(server)
            code = server.wait(PATIENCE)
            log.seek(0)
            self.assertEqual(code, 0, log.read()[-8000:].decode(errors="replace"))

        self.addCleanup(end)
        self.port = int(server.stdout.readline().split()[1])
        self.address = f"127.0.0.1:{self.port}"

    def serve(self, *flags):
        self.start(PROBE_SERVER, "--http", *flags)

    def make_certificates(self):
        """Gives a folder with NAME.pem and NAME.key for ca, server and ann."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for arguments in ("ca /CN=ca", "server /CN=s ca subjectAltName=IP:127.0.0.1", "ann /UID=ann ca"):
            script = ROOT / "tests/make_certificate.sh"
            subprocess.run(["sh", script, *arguments.split()], cwd=folder, check=True, capture_output=True)
        return folder

    def run_program(self, *command, text="", code=0, timeout=PATIENCE):
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=timeout)
        self.assertEqual(done.returncode, code, f"{command}\n{done.stdout[-20_000:]}\n{done.stderr[-8000:]}")
        return done

    def krpc(self, *arguments, **options):
        return self.run_program(COMMAND, *arguments, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
