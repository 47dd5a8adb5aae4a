"""A cluster's folder, with a daemon that needs no JVM."""

import os
import signal
import time

from support import PATIENCE, ProgramTest


class FolderTest(ProgramTest):
    def serve(self):
        daemon = self.launch("krpcd", "--role=admission", "--recovery_seconds=0", f"--cluster_dir={self.dir}")
        return daemon, daemon.stdout.readline().removeprefix("READY ").strip()

    def test_its_path_may_be_longer_than_a_sockets(self):
        type(self).dir = self.scratch / ("long " * 40)
        daemon, address = self.serve()
        self.assertEqual(self.succeeds(self.finish(self.launch("krpc", "health", address))), "SERVING\n")
        self.assertTrue((self.dir / "run/admission.socket").is_socket())
        daemon.kill()
        self.succeeds(self.cluster("stop"))
        self.assertEqual([path.name for path in self.dir.glob("run/*")], ["admission.lock"])

    def test_a_long_log_is_rotated(self):
        type(self).dir = self.scratch / "logged"
        daemon, _ = self.serve()
        log = self.dir / "logs/admission.log"
        # Or it might rotate the log when that is half written.
        daemon.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.pid, os.WSTOPPED)
        log.write_text("old\n" * (5 << 20) + "last\n")
        daemon.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + PATIENCE
        while log.stat().st_size > 0:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
        kept = log.with_suffix(".log.1").read_text()
        self.assertEqual((len(kept), kept[-5:]), (8 << 20, "last\n"))
