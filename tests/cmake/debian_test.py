"""The Debian package of the build under test."""

import re
import tempfile
from pathlib import Path
from unittest import TestCase

from support import BUILD_DIR, CALCULATOR, CMAKE, Project, run


class DebianTest(TestCase):
    def test_it_names_its_dependencies_and_builds_the_first_service(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="krpc-")))
        quickly = "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"
        run(Path(CMAKE).with_name("cpack"), "--config", BUILD_DIR / "CPackConfig.cmake", "-B", folder, *quickly)
        [package] = folder.glob("krpc_*.deb")
        depends = run("dpkg-deb", "--field", package, "Depends").strip()
        names = set(re.findall(r"(?:^|, )([^ ,]+)", depends))
        wanted = {"libprotobuf-dev", "protobuf-compiler", "libev-dev", "libssl-dev", "libgoogle-glog-dev", "libc6"}
        self.assertLessEqual(wanted, names)
        self.assertRegex(depends, r"libprotoc\d+")
        run("apt-get", "satisfy", "--simulate", "--no-remove", depends)

        run("dpkg-deb", "--extract", package, folder / "root")
        prefix = folder / "root/usr"
        project = Project(folder, prefix, CALCULATOR)
        project.configure()
        project.build()
        run(project.binary / "calculator")
        listed = run(prefix / "bin/krpc", "list", "--proto", project.source / "calculator.proto")
        self.assertEqual(listed, "demo.CalculatorService\n")
