"""The manual's example, run from an installation that was moved, and from a folder with no libhdfs beside it."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CMAKE, HOST_BUILD_DIR, JAVA_HOME, EXAMPLE, *JARS = sys.argv[1:]


class InstallTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def run_example_in(self, prefix):
        (prefix / "bin").mkdir(parents=True)
        environment = {
            "JAVA_HOME": JAVA_HOME,
            "JAVA_TOOL_OPTIONS": "-Xcheck:jni -XX:-UsePerfData -XX:+DisableAttachMechanism",
            "ASAN_OPTIONS": "detect_leaks=0",
        }
        command = [shutil.copy(EXAMPLE, prefix / "bin"), *JARS]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Hello, Ada\nNot found: no user 2\nInvalid argument: ids start at 1\n", done.stdout)
        self.assertNotRegex(done.stdout, "WARNING")
        return done.stderr

    def test_a_moved_installation_uses_its_own_libhdfs_and_jars(self):
        subprocess.run([CMAKE, "--install", HOST_BUILD_DIR, "--prefix", self.scratch / "first"], check=True)
        prefix = (self.scratch / "first").rename(self.scratch / "moved prefix")
        log = self.run_example_in(prefix)
        self.assertIn(f'through libhdfs, "{prefix}/lib/krpc/hadoop/lib/native/libhdfs.so"', log)
        self.assertIn(f"{prefix}/lib/krpc/hadoop/share/hadoop/common/hadoop-client-api", log)

    def test_without_libhdfs_it_falls_back_and_says_so(self):
        self.assertIn("through JNI_CreateJavaVM, without libhdfs", self.run_example_in(self.scratch))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
