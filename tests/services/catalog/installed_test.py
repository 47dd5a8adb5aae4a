"""The example, as a real process in an installation that has been moved, and that has no libhdfs.

Usage: installed_test.py CMAKE BUILD_DIR EXAMPLE JAVA_HOME TEST_CLASSES [LIBRARY TO PRELOAD]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CMAKE, BUILD_DIR, EXAMPLE, JAVA_HOME, TEST_CLASSES, *PRELOAD = sys.argv[1:]
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LANG": "C",
    "JAVA_HOME": JAVA_HOME,
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "ASAN_OPTIONS": "detect_leaks=0",
}


class InstalledTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        first = self.scratch / "first"
        (first / "lib/krpc/fe").mkdir(parents=True)
        (first / "lib/krpc/fe/earlier-version.jar").touch()
        install = [CMAKE, "--install", BUILD_DIR, "--component", "krpc_fe", "--prefix", first]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        self.prefix = first.rename(self.scratch / "moved prefix")
        (self.prefix / "bin").mkdir()
        self.state = self.scratch / "état"
        self.command = [shutil.copy(EXAMPLE, self.prefix / "bin"), self.state]

    def start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        process = self.enterContext(subprocess.Popen(self.command, cwd=self.scratch, env=ENVIRONMENT, **pipes))
        self.addCleanup(process.kill)
        address = process.stdout.readline().strip()
        self.assertRegex(address, r"^127\.0\.0\.1:\d+$")
        return process, address

    def run_sql(self, process, sql):
        print(sql, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    def list_tables_from_a_plain_jvm(self, address):
        class_path = f"{self.prefix}/lib/krpc/fe/*:{TEST_CLASSES}"
        java = [
            f"{JAVA_HOME}/bin/java",
            "-Xcheck:jni",
            f"-Djava.library.path={self.prefix}/lib/krpc",
            "-cp",
            class_path,
        ]
        environment = ENVIRONMENT | {"LD_PRELOAD": " ".join(PRELOAD)}
        return subprocess.check_output([*java, "krpc.fe.ListTables", address, "d"], env=environment, text=True)

    # One test, because each start takes many seconds.
    def test_a_life_that_is_killed_and_the_next(self):
        half_made = self.state / "metastore.new"
        half_made.mkdir(parents=True)
        (half_made / "left by a kill during the first start").touch()
        process, _ = self.start()

        second = subprocess.run(self.command, env=ENVIRONMENT, input="", capture_output=True, text=True, check=False)
        self.assertEqual(second.returncode, 1)
        self.assertIn("another process is using the metastore", second.stderr)

        self.assertEqual(self.run_sql(process, "CREATE DATABASE d"), "created database d")
        self.assertEqual(self.run_sql(process, "CREATE TABLE d.gone (a INT)"), "created table d.gone")
        self.assertEqual(self.run_sql(process, "DROP TABLE d.gone"), "dropped table d.gone")
        self.assertEqual(self.run_sql(process, "CREATE TABLE d.kept (größe DATE)"), "created table d.kept")
        process.kill()
        process.wait()

        process, address = self.start()
        self.assertEqual(self.run_sql(process, "DESCRIBE d.kept"), "größe\tdate")
        self.assertEqual(self.list_tables_from_a_plain_jvm(address), "kept\nthis client of the catalog is closed\n")
        process.stdin.close()
        self.assertEqual(process.wait(), 0)

        self.assertTrue((self.state / "warehouse/d.db/kept").is_dir())
        self.assertEqual(sorted(self.scratch.iterdir()), [self.prefix, self.state])
        self.assertFalse((self.prefix / "lib/krpc/fe/earlier-version.jar").exists())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
