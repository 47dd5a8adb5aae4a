"""Makes and builds outside projects, for the tests in this folder. ctest sets the environment that it reads."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
CALCULATOR = SOURCE_DIR / "docs/examples/calculator"
BUILD_DIR = Path(os.environ["KRPC_BUILD_DIR"])
CMAKE = os.environ["KRPC_CMAKE"]
LIBDIR = os.environ["KRPC_LIBDIR"]
# What a program needs to link the runtime that is under test.
SANITIZE_FLAG = f"-fsanitize={os.environ['KRPC_SANITIZE']}" if os.environ["KRPC_SANITIZE"] else ""
LINK_FLAGS = f"{SANITIZE_FLAG} {os.environ['KRPC_LINK_FLAGS']}"
JOBS = len(os.sched_getaffinity(0))
NINJA = "Ninja"
MAKE = "Unix Makefiles"


def run(*command, succeeds=True, **options):
    """Gives the command's output, and fails the test unless the command ends as expected."""
    words = [str(word) for word in command]
    result = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if (result.returncode == 0) != succeeds:
        raise AssertionError(f"{shlex.join(words)} exited with {result.returncode}:\n{result.stdout}")
    return result.stdout


def conda_tool(name):
    """A program that `./dev test --full` installs from conda-forge."""
    return Path(os.environ["KRPC_CONDA_TOOLS"], "bin", name)


def install_and_move(build_dir, prefix):
    first_place = prefix.with_name("first place")
    run(CMAKE, "--install", build_dir, "--prefix", first_place)
    return first_place.rename(prefix)


def proto(*imports, body=""):
    return 'syntax = "proto2";\n' + "".join(f'import "{name}";\n' for name in imports) + body + "\n"


class Project:
    def __init__(self, folder, prefix, copy_of=None):
        self.defaults = {"CMAKE_PREFIX_PATH": prefix, "CMAKE_EXE_LINKER_FLAGS": LINK_FLAGS}
        self.source = folder / "source dir"
        self.binary = folder / "build dir"
        if copy_of:
            shutil.copytree(copy_of, self.source)

    def write(self, files):
        for name, text in files.items():
            path = self.source / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return self

    def write_lists(self, body, get_krpc="find_package(krpc REQUIRED)"):
        head = "cmake_minimum_required(VERSION 3.16)\nproject(outside CXX)\n"
        return self.write({"CMakeLists.txt": f"{head}{get_krpc}\n{body}\n"})

    def configure(self, generator=NINJA, succeeds=True, **variables):
        """Gives CMake's output on one line, because CMake wraps its messages."""
        if not self.binary.exists() and "CMAKE_SYSTEM_NAME" not in variables:
            # Examining the compiler is most of the cost of a small project, and the build under test has done it.
            for file in BUILD_DIR.glob("CMakeFiles/[0-9]*/CMake*.cmake"):
                copy = self.binary / file.relative_to(BUILD_DIR)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
            variables |= {
                "CMAKE_PLATFORM_INFO_INITIALIZED": 1,
                "CMAKE_EXECUTABLE_FORMAT": "ELF",
                "CMAKE_HAVE_LIBC_PTHREAD": 1,
            }
        definitions = [f"-D{name}={value}" for name, value in (self.defaults | variables).items()]
        command = [CMAKE, "-S", self.source, "-B", self.binary, "-G", generator, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        return " ".join(run(*command, *definitions, succeeds=succeeds).split())

    def build(self, target="all", succeeds=True):
        return run(CMAKE, "--build", self.binary, "--parallel", JOBS, "--target", target, succeeds=succeeds)

    def compile_commands(self):
        """For each target, the words of one of its compile commands."""
        commands = [entry["command"] for entry in json.loads((self.binary / "compile_commands.json").read_text())]
        return {re.search(r"CMakeFiles/(\w+)\.dir/", command)[1]: shlex.split(command) for command in commands}

    def generated(self, pattern):
        return sorted(str(path.relative_to(self.binary)) for path in self.binary.rglob(pattern))


class ProjectTest(unittest.TestCase):
    """Has a scratch folder, and in it the build under test, installed and then moved to `prefix`."""

    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="krpc-"))).resolve()
        cls.prefix = install_and_move(BUILD_DIR, cls.scratch / "moved prefix")

    def new_project(self, copy_of=None, folder="project"):
        return Project(Path(tempfile.mkdtemp(prefix=folder, dir=self.scratch)), self.prefix, copy_of)

    def check_consumer(self, project):
        """Runs the programs of consumer/, which `project` has built."""
        self.assertEqual(run(project.binary / "shop_main"), "change 25\nshort by 40\nredact 1\n")
        self.assertEqual(run(project.binary / "foreign/foreign_main"), 'only_in_this_copy: "hello"\n')
        self.assertEqual(run(project.binary / "stubs_only/ping_main"), "hits 1\n")
        self.assertEqual(project.generated("ping.pb.h"), ["stubs_only/ping.pb.h"])
        for target, words in project.compile_commands().items():
            if not target.startswith("krpc_"):
                self.assertEqual([word for word in words if word.startswith("-W")], [], target)


# Lets a test of the generation rules build a library in no time, by leaving its objects empty.
SKIP_COMPILING = 'set(CMAKE_CXX_COMPILE_OBJECT "<CMAKE_COMMAND> -E touch <OBJECT>")\n'
