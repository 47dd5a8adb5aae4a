"""Daemons that use servers of other makers: a Hive Metastore and a Kerberos KDC, both on loopback."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from support import JVM_FLAG, ProgramTest

METASTORE = """
public class Main {
  public static void main(String[] folder) throws Exception {
    var config = krpc.catalog.proto.MetastoreConfigPB.newBuilder().setStateDir(folder[0]).build();
    var server = new krpc.catalog.LoopbackMetastore(config.toByteArray());
    System.out.println(config.getParserForType().parseFrom(server.config(null)).getUri());
    System.in.read();
  }
}
"""

KERBEROS = """
[libdefaults]
 default_realm = KRPC.TEST
 udp_preference_limit = 1
 rdns = false
 dns_lookup_kdc = false
 dns_lookup_realm = false
 dns_canonicalize_hostname = false
 qualify_shortname = ""
 default_ccache_name = FILE:{folder}/no-cache
[kdcdefaults]
 kdc_listen = ""
 kdc_tcp_listen = 127.0.0.1:{port}
[realms]
 KRPC.TEST = {{
  kdc = 127.0.0.1:{port}
  database_name = {folder}/database
  key_stash_file = {folder}/stash
 }}
"""


class OutsideTest(ProgramTest):
    def serve(self, *flags):
        daemon = self.launch("krpcd", *flags, stderr=None)
        return daemon.stdout.readline().removeprefix("READY ").strip()

    def test_daemons_started_by_hand_on_a_remote_metastore(self):
        (self.cwd / "Main.java").write_text(METASTORE)
        jars = Path(os.environ["KRPC_FE_BUILD_DIR"])
        java = Path(os.environ["JAVA_HOME"], "bin/java")
        class_path = f"{jars}/jars/*:{jars}/target/test-classes"
        metastore = self.launch(java, "-XX:TieredStopAtLevel=1", "-cp", class_path, "Main.java", "remote", stderr=None)
        catalog_flags = ["--role=catalog", "--metastore_uri=" + metastore.stdout.readline().strip(), JVM_FLAG]
        peers = ["--catalog=" + self.serve(*catalog_flags), "--admission=" + self.serve("--role=admission")]
        coordinator = self.serve("--role=coordinator", *peers, JVM_FLAG)

        sql = ["sql", "--coordinator", coordinator, "--csv", "-e", "CREATE TABLE t (x INT); SHOW TABLES"]
        self.assertEqual(self.succeeds(self.finish(self.launch("krpc-cluster", *sql))).splitlines()[-2:], ["name", "t"])
        self.assertTrue((self.cwd / "remote/warehouse/t").is_dir())

        metastore.kill()
        self.finish(metastore)
        self.fails(self.finish(self.launch("krpcd", *catalog_flags)), "no answer from the metastore at thrift://")

    def test_a_cluster_with_kerberos(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        config = self.scratch / "krb5.conf"
        config.write_text(KERBEROS.format(folder=self.scratch, port=port))
        realm = {"KRB5_CONFIG": str(config), "KRB5_KDC_PROFILE": str(config), "PATH": os.environ["PATH"] + ":/usr/sbin"}
        for command in [
            "kdb5_util create -s -P master",
            "kadmin.local addprinc -randkey kudu/127.0.0.1",
            "kadmin.local ktadd -k daemon.keytab kudu/127.0.0.1",
        ]:
            subprocess.run(command.split(), cwd=self.cwd, env=realm, check=True, capture_output=True)
        kdc = self.launch(shutil.which("krb5kdc", path=realm["PATH"]), "-n", env=realm)
        self.assertIn("starting", kdc.stderr.readline())

        flags = ["--keytab=daemon.keytab", "--principal=kudu/127.0.0.1", "--authentication=required", JVM_FLAG]
        self.succeeds(self.cluster("start", *flags, "--encryption=required", env=realm))
        self.assertIn("created", self.succeeds(self.cluster("sql", "-e", "CREATE DATABASE d", env=realm)))
        anonymous = ["sql", "--coordinator", self.daemons()[0]["address"], "-e", "SHOW TABLES"]
        self.fails(self.finish(self.launch("krpc-cluster", *anonymous, env=realm)), "authentication")
        self.succeeds(self.cluster("stop"))
