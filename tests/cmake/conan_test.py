"""The Conan recipe, in a cache of its own with no remote. conan_dependency.py stands in for ConanCenter."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from support import CALCULATOR, CMAKE, JOBS, SOURCE_DIR, conda_tool, run

# Debian 12's releases.
DEPENDENCIES = {
    "boost": "1.74.0",
    "glog": "0.6.0",
    "libev": "4.33",
    "libnghttp2": "1.52.0",
    "openssl": "3.0.0",
    "protobuf": "3.21.12",
    "zlib": "1.2.13",
}
# To optimize would double the time.
OPTIONS = "--no-remote", "-s", "compiler.cppstd=20", "-s", "build_type=Debug", "-o", "krpc/*:with_http=True"
GRPC_EXAMPLE = f"""
add_executable(grpc "{SOURCE_DIR}/docs/examples/grpc.cc")
target_link_libraries(grpc PRIVATE calculator_rpc krpc::http)
"""


class ConanTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="krpc-"))).resolve()
        self.home = self.scratch / "conan"
        self.conan("profile", "detect")
        for name, version in DEPENDENCIES.items():
            self.conan("export", Path(__file__).with_name("conan_dependency.py"), "--name", name, "--version", version)

    def conan(self, *arguments, **options):
        return run(conda_tool("conan"), *arguments, env=os.environ | {"CONAN_HOME": str(self.home)}, **options)

    def test_the_package_builds_the_first_service_with_conans_libraries(self):
        refusal = self.conan("create", SOURCE_DIR, "--no-remote", "-s", "compiler.cppstd=17", succeeds=False)
        self.assertIn("lower than the required C++ standard (20)", refusal)

        self.conan("create", SOURCE_DIR, "--build=missing", *OPTIONS)
        project = shutil.copytree(CALCULATOR, self.scratch / "calculator")
        with (project / "CMakeLists.txt").open("a") as lists:
            lists.write(GRPC_EXAMPLE)
        self.conan("install", ".", "--output-folder=build", "--build=missing", *OPTIONS, cwd=project)
        run(CMAKE, "--preset", "conan-debug", cwd=project)
        commands = run(CMAKE, "--build", "--preset", "conan-debug", "--parallel", JOBS, "--verbose", cwd=project)
        run(project / "build/calculator")
        run(project / "build/grpc")

        libraries = {Path(path) for path in re.findall(r"/\S+/lib\w+\.(?:a|so)\b", commands)}
        names = {"libcrypto", "libev", "libglog", "libnghttp2", "libprotobuf", "libssl", "libz", "libkrpc_runtime"}
        self.assertLessEqual(names, {library.stem for library in libraries})
        self.assertEqual([library for library in libraries if not library.is_relative_to(self.home)], [])
        self.assertIn(f"-DPROTOC={self.home}/", commands)
