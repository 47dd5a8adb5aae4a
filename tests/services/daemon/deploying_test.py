"""Runs the commands of docs/cluster/deploying.md. Its machines are network namespaces with no route elsewhere."""

import csv
import ctypes
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

from support import JVM_FLAG, PATIENCE, ProgramTest

DOCS = Path(__file__).resolve().parents[3] / "docs"
MACHINES = {name: f"10.77.0.{number}" for number, name in enumerate(["head", "worker1", "worker2", "laptop"], 1)}
CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000


def run(command):
    subprocess.run(command.split(), check=True, env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})


def leave_the_real_network_and_mounts():
    """All that this process makes from here on is unseen outside it, and ends with it."""
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "this test needs user, mount and network namespaces")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    run("mount --make-rprivate /")


class DeployingTest(ProgramTest):
    def setUp(self):
        leave_the_real_network_and_mounts()
        hosts = self.scratch / "hosts"
        lines = [f"{address} {name}\n" for name, address in MACHINES.items()]
        hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n" + "".join(lines))
        run(f"mount --bind {hosts} /etc/hosts")
        run("mount -t tmpfs none /run")
        run("mount -t tmpfs none /srv")
        run("ip link add switch up type bridge")
        for name, address in MACHINES.items():
            (self.scratch / name).mkdir()
            run(f"ip netns add {name}")
            run(f"ip link add {name} up master switch type veth peer name eth0 netns {name}")
            for command in [f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"]:
                run(f"ip -n {name} {command}")

    def on(self, machine, script, *arguments):
        environment = {
            "HOSTNAME": machine,
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "LIBHDFS_OPTS": JVM_FLAG.removeprefix("--jvm_args="),
        }
        ip = shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin:/sbin")
        script = f"cd {self.scratch / machine}\n{script}"
        return self.launch(ip, "netns", "exec", machine, "bash", "-ec", script, "bash", *arguments, env=environment)

    def start(self, machine, script):
        shell = self.on(machine, script)
        lines = [shell.stdout.readline() for _ in re.findall("^krpcd ", script, re.MULTILINE)]
        logs = [log.read_text() for log in (self.scratch / machine).glob("*.log")]
        self.assertTrue(all(line.startswith("READY ") for line in lines), logs)
        self.assertEqual(shell.wait(PATIENCE), 0)

    def test_the_page_gives_a_cluster_that_joins_inserts_and_drains(self):
        page = (DOCS / "cluster/deploying.md").read_text()
        certify, head, worker, client, drain = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
        self.succeeds(self.finish(self.on("laptop", certify)))
        for machine, script in [("worker1", worker), ("worker2", worker), ("head", head)]:
            for file in ["ca.pem", f"{machine}.pem", f"{machine}.key"]:
                shutil.copy(self.scratch / "laptop" / file, self.scratch / machine)
            self.start(machine, script)
        self.assertIn("| default ", self.succeeds(self.finish(self.on("laptop", client))))
        stranger = "krpc-cluster sql --coordinator head:7000 --ca=ca.pem -e 'SHOW DATABASES'"
        self.fails(self.finish(self.on("laptop", stranger)), "authentication")

        def rows(sql):
            script = client.replace("-e 'SHOW DATABASES'", '--csv -e "$1"')
            return list(csv.reader(self.succeeds(self.finish(self.on("laptop", script, sql))).splitlines()))

        def instances_of_a_join():
            join = "SELECT count(*) FROM sample.orders a JOIN sample.orders b ON a.id = b.id + 1"
            _, (count,), header, *fragments = rows(f"{join}; profile")
            self.assertEqual(count, "999999")
            return max(int(fragment[header.index("instances")]) for fragment in fragments)

        rows((DOCS / "examples/cluster/sample.sql").read_text())
        self.assertEqual(instances_of_a_join(), 4)
        rows("CREATE TABLE sales (id BIGINT, region STRING)")
        rows("INSERT INTO sales SELECT o.id, region FROM sample.orders o JOIN sample.customers c ON customer_id = c.id")
        self.assertGreater(len(list(Path("/srv/krpc/catalog/warehouse/sales").rglob("*.parquet"))), 2)

        self.succeeds(self.finish(self.on("worker2", drain)))
        leaver = int((self.scratch / "worker2/executor.pid").read_text())
        self.assertEqual(os.waitpid(leaver, 0)[1], 0)
        self.assertEqual(instances_of_a_join(), 2)
        self.assertEqual(rows("SELECT sum(id) AS total FROM sales"), [["total"], [str(sum(range(10**6)))]])
