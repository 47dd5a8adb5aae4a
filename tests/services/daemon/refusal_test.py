"""Mistakes, each of which must be named, and leave no daemon behind."""

import socket

from support import ProgramTest, live_children


class RefusalTest(ProgramTest):
    def setUp(self):
        type(self).dir = self.scratch / self._testMethodName

    def tearDown(self):
        self.assertEqual(live_children(), set())

    def krpcd(self, *flags):
        return self.finish(self.launch("krpcd", *flags))

    def test_bad_flags_of_a_daemon(self):
        (self.scratch / "pools").write_text("pool { max_runing: 1 }")
        for flags, words in [
            ([], "--role"),
            (["--role=cook"], "cook"),
            (["--role=admission", "--speed=1"], "--speed"),
            (["--role=admission", "--max_queued=-1"], "--max_queued"),
            (["--role=admission", "--listen=nowhere"], "--listen"),
            (["--role=admission", "--listen=", "--max_queued=1"], "--listen"),
            (["--role=admission", "--jvm_args=-Xmx1g"], "--role=admission does not take --jvm_args"),
            (["--role=admission", "--pools_file=../pools"], "max_runing"),
            (["--role=admission", "--pools_file=../pools", "--max_running=1"], "excludes"),
            (["--role=admission", "--authentication=required"], "needs --cert, --key and --ca"),
            (["--role=admission", "--cert=absent.pem"], "absent.pem"),
            (["--role=admission", "--cert=../pools", "--key=../pools"], "pools"),
            (["--role=executor"], "needs --admission"),
            (["--role=coordinator"], "needs --catalog"),
            (["--role=catalog"], "needs --state_dir or --metastore_uri"),
        ]:
            with self.subTest(flags):
                self.fails(self.krpcd(*flags), words)

    def test_a_port_that_is_taken(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            self.fails(self.krpcd("--role=admission", f"--listen={address}"), address)

    def test_a_wide_address_without_authentication(self):
        # The JVM starts before anything is bound, so even a daemon that passed the check would bind nothing.
        flags = ["--role=catalog", "--state_dir=state", "--jvm_args=no_option", "--listen=0.0.0.0:0"]
        self.fails(self.krpcd(*flags), "--listen=0.0.0.0:0 is not a loopback address")
        self.fails(self.krpcd(*flags, "--allow_unauthenticated"), "is not a JVM option")

    def test_a_start_that_fails_says_why(self):
        self.fails(self.cluster("start", "--executors=many"), "--executors")
        self.assertFalse(self.dir.exists())
        self.fails(self.cluster("start", "--jvm_args=-Xmx1k"), '"-Xmx1k" (jvm_args)')
        self.fails(self.cluster("start", env={"JAVA_HOME": "", "PATH": str(self.cwd)}), "there is no Java")
        self.fails(self.cluster("start", "--timeout_seconds=0"), "is not ready")
        self.assertNotIn("Xmx", (self.dir / "settings").read_text())
        self.assertEqual(self.daemons(), [])
        self.fails(self.cluster("sql", "-e", "SHOW TABLES"), "no coordinator is running")
        (self.dir / "settings").write_text('jvm_args: "-Xbad"')
        self.fails(self.cluster("start"), 'An earlier start gave --jvm_args="-Xbad"')

    def test_a_folder_that_is_missing_foreign_or_later(self):
        self.fails(self.cluster("status"), "cannot find the cluster")
        self.dir.mkdir()
        (self.dir / "thesis.tex").touch()
        for command in ["start", "status", "sql", "stop"]:
            self.fails(self.cluster(command), "is not a cluster's folder")
        self.assertEqual([path.name for path in self.dir.iterdir()], ["thesis.tex"])
        (self.dir / "format").write_text("krpc-cluster 2\n")
        for command in ["start", "status", "sql", "stop"]:
            self.fails(self.cluster(command), "format version 2")

    def test_a_stranger_with_a_dead_daemons_pid_is_left_alone(self):
        flags = ["--role=admission", f"--cluster_dir={self.dir}"]
        dead = self.launch("krpcd", *flags)
        self.assertRegex(dead.stdout.readline(), r"^READY unix:/.*/admission\.socket$")
        self.assertEqual([daemon["pid"] for daemon in self.daemons()], [dead.pid])
        self.fails(self.krpcd(*flags), "admission is already running")
        dead.kill()
        self.finish(dead)

        stranger = self.launch("krpcd", "--role=admission")
        stranger.stdout.readline()
        record = self.dir / "run/admission.address"
        record.write_text(record.read_text().replace(f"pid: {dead.pid}", f"pid: {stranger.pid}"))
        self.assertEqual(self.daemons(), [])
        self.succeeds(self.cluster("stop"))
        self.assertIsNone(stranger.poll())
        stranger.terminate()
        self.succeeds(self.finish(stranger))
