"""Whole clusters. Most tests share one, from an installation that has been moved, and leave it running."""

import os
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from shell_checks import ShellChecks
from support import BUILD_DIR, JVM_FLAG, ProgramTest, children, live_children

FLAGS = ["--executors=2", "--max_running=3", JVM_FLAG]
LISTENING = "0A"


class ClusterTest(ShellChecks, ProgramTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for part in ["jni", "services/exec", "services/daemon"]:
            install = [os.environ["KRPC_CMAKE"], "--install", BUILD_DIR / part, "--prefix", cls.scratch / "first"]
            subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        cls.bin = (cls.scratch / "first").rename(cls.scratch / "moved prefix") / "bin"

        cls.dir.mkdir(mode=0o755)
        # Two at once, whose output and one more descriptor are pipes.
        cls.pipe, write_end = os.pipe()
        command = ["krpc-cluster", "start", "--dir", cls.dir, *FLAGS]
        starts = [cls.launch(*command, pass_fds=[write_end]) for _ in range(2)]
        os.close(write_end)
        cls.starts = [cls.finish(start) for start in starts]
        assert all(start.returncode == 0 for start in cls.starts), cls.starts

    def tearDown(self):
        self.assertEqual(live_children(), {daemon["pid"] for daemon in self.daemons()})
        self.assertEqual(list(self.cwd.iterdir()), [])
        for log in self.dir.glob("logs/*"):
            self.assertNotRegex(log.read_text(errors="replace"), "WARNING in native|WARNING: JNI|Sanitizer")

    def rows(self, sql, *flags):
        return self.succeeds(self.cluster("sql", "--csv", "-e", sql, *flags)).splitlines()

    def of_role(self, *roles):
        return [daemon for daemon in self.daemons() if daemon["role"] in roles]

    def test_two_starts_make_one_detached_cluster(self):
        self.assertEqual(self.starts[0].stdout, self.starts[1].stdout)
        os.set_blocking(self.pipe, False)
        self.assertEqual(os.read(self.pipe, 1), b"")
        daemons = self.daemons()
        self.assertEqual([d["role"] for d in daemons], ["coordinator", "executor", "executor", "admission", "catalog"])
        for daemon in daemons:
            self.assertEqual(list(daemon), ["role", "pid", "address", "status_url"])
            self.assertEqual(os.getsid(daemon["pid"]), daemon["pid"])
        self.succeeds(self.cluster("start"))
        self.assertEqual(self.daemons(), daemons)
        self.assertEqual((self.dir / "format").read_text(), "krpc-cluster 1\n")
        self.assertRegex((self.dir / "logs/catalog.log").read_text(), "through libhdfs, .*moved prefix")

    def test_every_door_is_closed_to_other_users(self):
        self.assertEqual(self.dir.stat().st_mode & 0o777, 0o700)
        sockets = [
            line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
        ]
        ports = {f"socket:[{fields[9]}]": int(fields[1][-4:], 16) for fields in sockets if fields[3] == LISTENING}
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        for daemon in self.daemons():
            self.assertEqual(Path(daemon["address"].removeprefix("unix:")).resolve().parent, self.dir / "run")
            origin, port, secret = re.fullmatch(r"(http://127\.0\.0\.1:(\d+))/(\w{32})/", daemon["status_url"]).groups()
            process = Path(f"/proc/{daemon['pid']}")
            held = {os.path.basename(os.path.realpath(link)) for link in (process / "fd").iterdir()}
            self.assertEqual([ports[name] for name in held & ports.keys()], [int(port)])
            self.assertNotIn(secret, (process / "cmdline").read_text())
            fetch(daemon["status_url"] + "metrics").close()
            with self.assertRaisesRegex(urllib.error.HTTPError, "404") as refusal:
                fetch(origin + "/metrics")
            refusal.exception.close()
        by_address = ["sql", "--coordinator", self.of_role("coordinator")[0]["address"], "-e", "SHOW DATABASES"]
        self.assertIn("default", self.succeeds(self.finish(self.launch("krpc-cluster", *by_address))))

    def test_create_table_travels_to_the_metastore_and_back(self):
        self.rows("CREATE DATABASE shop; USE shop; CREATE TABLE orders (größe INT, price DECIMAL(10,2))")
        self.assertTrue((self.dir / "catalog/warehouse/shop.db/orders").is_dir())
        self.assertEqual(self.rows("DESCRIBE shop.orders"), ["name,type", "größe,int", 'price,"decimal(10,2)"'])
        table = self.succeeds(self.cluster("sql", text="USE shop;\nSHOW TABLES"))
        self.assertEqual(table, "+--------+\n| name   |\n+--------+\n| orders |\n+--------+\n")

    def test_dropping_an_external_table_leaves_its_files(self):
        data = self.scratch / "my; data" / "a.csv"
        data.parent.mkdir()
        data.write_text("x\n1\n")
        self.rows(f"CREATE EXTERNAL TABLE outside (x INT) STORED AS CSV LOCATION '{data.parent}'; DROP TABLE outside")
        self.assertNotIn("outside", self.rows("SHOW TABLES"))
        self.assertEqual(data.read_text(), "x\n1\n")

    def test_errors_are_placed_in_what_the_user_gave(self):
        for sql, words in [
            ("CREATE TABEL t", "line 1, column 8: syntax error"),
            ("USE default; CREATE TABEL t", "line 1, column 21: syntax error"),
            ("-- note\nUSE default; CREATE\n  TABEL t", "line 3, column 3: syntax error"),
            ("TRUNCATE t", "line 1, column 1: TRUNCATE is not supported"),
            ("USE default;\nDESCRIBE absent; CREATE DATABASE never", "in the statement at line 2, column 1"),
        ]:
            with self.subTest(sql):
                result = self.cluster("sql", "-e", sql)
                self.fails(result, words)
                self.assertEqual(result.stdout, "")
        self.assertNotIn("never", self.rows("SHOW DATABASES"))

        script = self.scratch / "windows.sql"
        script.write_bytes("\ufeffUSE default;\r\n\r\nSHOW TABELS;\r\n".encode())
        self.fails(self.cluster("sql", "-f", script), "windows.sql: line 3, column 6: syntax error")
        self.fails(self.cluster("sql", "-f", "absent.sql"), "absent.sql")
        self.fails(self.cluster("sql", "-f", self.scratch), "cannot read")

    def test_the_machine_is_divided_among_the_executors(self):
        def number(role, flag):
            command = Path(f"/proc/{self.of_role(role)[0]['pid']}/cmdline").read_text()
            return int(re.search(rf"--{flag}=(\d+)", command)[1])

        # A container may have less. machine_test.cc covers that.
        machine_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20
        self.assertIn(number("executor", "memory_mib"), range(64, machine_mib // 4 + 1))
        self.assertLessEqual(number("coordinator", "instances_per_host"), max(1, len(os.sched_getaffinity(0)) // 2))

    def test_dead_daemons_are_replaced_and_found(self):
        coordinator = self.of_role("coordinator")
        dead = self.of_role("catalog", "admission") + self.of_role("executor")[:1]
        for daemon in dead:
            os.kill(daemon["pid"], signal.SIGKILL)
        self.assertEqual([daemon["role"] for daemon in self.daemons()], ["coordinator", "executor"])
        table = self.succeeds(self.cluster("status"))
        self.assertCountEqual(
            re.findall(r"\| dead +\| (\d+) +\| (.*?) +\|", table), [(str(d["pid"]), d["address"]) for d in dead]
        )
        self.assertEqual(table.count("| running "), 2)

        self.assertNotIn("dead", self.succeeds(self.cluster("start")))
        self.assertEqual(self.of_role("coordinator"), coordinator)
        self.assertEqual(len(self.daemons()), 5)
        self.assertEqual({children()[daemon["pid"]] for daemon in dead}, {"Z"})
        self.assertIn("--max_running=3", Path(f"/proc/{self.of_role('admission')[0]['pid']}/cmdline").read_text())
        self.assertEqual(self.rows("CREATE DATABASE found"), ["summary", "created database found"])

    def test_an_acknowledged_ddl_survives_kill_9_of_everything(self):
        daemons = self.daemons()
        self.rows("CREATE TABLE gone (a INT); DROP TABLE gone; CREATE TABLE kept (a DATE)")
        for daemon in daemons:
            os.kill(daemon["pid"], signal.SIGKILL)
        self.succeeds(self.cluster("start"))
        self.assertEqual(self.rows("DESCRIBE kept"), ["name,type", "a,date"])
        self.assertNotIn("gone", self.rows("SHOW TABLES"))


class SecureClusterTest(ProgramTest):
    def certify(self, name, subject, authority=""):
        script = Path(__file__).resolve().parents[2] / "make_certificate.sh"
        command = [script, name, subject, authority, "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=self.cwd, check=True, capture_output=True)
        return [f"--cert={name}.pem", f"--key={name}.key"]

    def check_that_sql_is_all_that_a_user_can_call(self, daemons, *credentials):
        def krpc(*words):
            return self.finish(self.launch("krpc", *words, *credentials))

        for_users = ("krpc.daemon.SqlService", "krpc.health.", "krpc.reflection.")
        refused = set()
        for address in {daemon["role"]: daemon["address"] for daemon in daemons}.values():
            for service in self.succeeds(krpc("list", address)).split():
                if service.startswith(for_users):
                    continue
                for method in self.succeeds(krpc("list", address, service)).split():
                    self.fails(krpc("call", address, method, "{}"), 'user "alice" may not call')
                    refused.add(method.rpartition("/")[2])
        self.assertLess({"TransmitData", "RemoteShutdown", "AdmitQuery", "RenewMembership", "ExecDdl"}, refused)

    def check_that_the_key_cannot_be_read(self):
        link, words = self.scratch / "links" / "link.csv", "may not hold the daemon's key"
        link.parent.mkdir()
        link.write_text("line\n")
        tables = {"of_file": link, "of_folder": link.parent}
        for name, location in tables.items():
            self.succeeds(self.cluster("sql", "-e", f"CREATE EXTERNAL TABLE {name} LOCATION '{location}'"))
        link.unlink()
        link.symlink_to(self.cwd / "daemon.key")
        for name in tables:
            self.fails(self.cluster("sql", "-e", f"SELECT * FROM {name}"), words)
        for location in (link, link.parent, self.cwd):
            self.fails(self.cluster("sql", "-e", f"CREATE EXTERNAL TABLE stolen LOCATION '{location}'"), words)

    # One test, because each start takes many seconds.
    def test_tls_with_authentication_a_debugger_and_stop(self):
        self.certify("ca", "/CN=ca")
        self.certify("other", "/CN=other")
        required = ["--ca=ca.pem", "--encryption=required", "--authentication=required"]
        flags = [*FLAGS, "--jvm_debug", *required, *self.certify("daemon", "/UID=krpcd", "ca")]
        ports = re.findall(r"debugger on 127\.0\.0\.1:(\d+)", self.succeeds(self.cluster("start", *flags)))
        self.assertEqual(len(set(ports)), 2)
        with socket.create_connection(("127.0.0.1", int(ports[0])), timeout=60) as debugger:
            debugger.sendall(b"JDWP-Handshake")
            self.assertEqual(debugger.recv(14, socket.MSG_WAITALL), b"JDWP-Handshake")
        self.succeeds(self.cluster("sql", "-e", "CREATE DATABASE secret"))
        self.fails(self.cluster("start", "--authentication=optional"), "stop it first")

        def show_databases(daemon, *flags):
            command = ["sql", "--coordinator", daemon["address"], "-e", "SHOW DATABASES", *flags]
            return self.finish(self.launch("krpc-cluster", *command))

        daemons = self.daemons()
        alice = self.certify("alice", "/UID=alice", "ca")
        self.assertIn("secret", self.succeeds(show_databases(daemons[0], "--ca=ca.pem", *alice)))
        self.fails(show_databases(daemons[0], "--ca=ca.pem", *self.certify("bob", "/UID=bob", "other")), "not trusted")
        for daemon in daemons:
            self.fails(show_databases(daemon, "--ca=ca.pem"), "authentication")

        self.check_that_sql_is_all_that_a_user_can_call(daemons, "--ca=ca.pem", *alice)
        self.check_that_the_key_cannot_be_read()

        # A daemon that is stopped cannot drain.
        stuck = daemons[1]
        os.kill(stuck["pid"], signal.SIGSTOP)
        result = self.cluster("stop", "--timeout_seconds=8")
        self.succeeds(result)
        self.assertEqual(result.stderr, "krpc-cluster: killing executor-1, which has not drained after 8 s\n")
        self.assertEqual(self.daemons(), [])
        for daemon in daemons:
            status = os.waitstatus_to_exitcode(os.waitpid(daemon["pid"], 0)[1])
            self.assertEqual(status, -signal.SIGKILL if daemon is stuck else 0, daemon)
        self.assertFalse((self.dir / "settings").exists())
        self.assertEqual(self.succeeds(self.cluster("status")), "No daemon is running.\n")
        self.succeeds(self.cluster("stop"))
