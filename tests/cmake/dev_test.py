"""What ./dev does before it builds. It runs with a PATH on which apt and CMake only print their arguments."""

import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

DEV = Path(__file__).resolve().parents[2] / "dev"


class DevTest(unittest.TestCase):
    def setUp(self):
        self.bin = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ["bash", "cat", "dirname", "env", "grep", "nproc", "readlink", "realpath"]:
            (self.bin / name).symlink_to(shutil.which(name))
        self.add_program("cmake", 'echo cmake "$@"')
        self.add_program("sudo", 'exec "$@"')

    def add_program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def add_apt(self, missing):
        self.add_program("apt-get", 'echo apt-get "$@"')
        self.add_program("dpkg-query", f'case "$3" in {missing}) exit 1 ;; *) echo installed ;; esac')

    def dev(self, *arguments, script=DEV):
        return subprocess.run(
            [script, *arguments], env={"PATH": self.bin}, cwd=self.bin, capture_output=True, text=True
        )

    def test_it_installs_only_what_is_missing_and_needed(self):
        self.add_apt(missing="libev-dev|libthrift-dev")
        output = self.dev("install", "prefix").stdout
        self.assertIn("== Installing libev-dev\n", output)
        self.assertIn("--no-install-recommends libev-dev\n", output)

    def test_it_leaves_apt_alone_when_nothing_is_missing_and_takes_a_relative_prefix(self):
        self.add_apt(missing="none")
        output = self.dev("install", "my prefix").stdout
        self.assertNotIn("apt-get", output)
        self.assertIn(f"cmake --install build/rpc --prefix {self.bin.resolve()}/my prefix\n", output)

    def dev_install(self, *arguments):
        """Gives the packages that `./dev install` asks for, the preset that it builds, and the folder it installs."""
        self.add_apt(missing="libev-dev|libcli11-dev|maven|npm|cargo-web")
        output = self.dev("install", *arguments, "prefix").stdout
        patterns = [r"--no-install-recommends (.*)", r"--build --preset (\w+)", r"--install (\S+)"]
        return [re.search(pattern, output)[1] for pattern in patterns]

    def test_only_the_whole_install_needs_maven_cargo_and_npm(self):
        self.assertEqual(self.dev_install("--minimal"), ["libev-dev", "minimal", "build/rpc"])
        self.assertEqual(self.dev_install(), ["libev-dev libcli11-dev", "rpc", "build/rpc"])
        everything = "libev-dev libcli11-dev maven cargo-web npm"
        self.assertEqual(self.dev_install("--all"), [everything, "release", "build/release"])

    def test_a_prefix_that_has_the_services_is_upgraded_whole(self):
        (self.bin / "prefix/include/krpc/exchange").mkdir(parents=True)
        self.assertEqual(self.dev_install()[1:], ["release", "build/release"])

    def test_cluster_shows_a_query_and_replaces_the_cluster_of_its_last_run(self):
        self.add_apt(missing="libedit-dev")
        checkout = self.bin.resolve() / "my checkout"
        shutil.copytree(DEV.parent / "docs/examples/cluster", checkout / "docs/examples/cluster")
        for folder in ["build/release/bin", "build/cluster"]:
            (checkout / folder).mkdir(parents=True)
        self.add_program(checkout / "build/release/bin/krpc-cluster", 'echo "$@" >&2; : >"$3/settings"')
        script = shutil.copy(DEV, checkout)

        for commands in [["start", "sql", "sql", "sql"], ["stop", "start", "sql", "sql", "sql"]]:
            result = self.dev("cluster", script=script)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(re.findall(r"(\w+) --dir build/cluster", result.stderr), commands)
        self.assertIn("== Installing libedit-dev\n", result.stdout)
        self.assertIn("-e EXPLAIN SELECT ", result.stderr)
        stop = shlex.split(result.stdout.partition("Stop it:")[2])
        self.assertEqual(
            stop, [f"{checkout}/build/release/bin/krpc-cluster", "stop", "--dir", f"{checkout}/build/cluster"]
        )

    def dev_test(self, *arguments, failing="nothing"):
        """Runs `./dev test` in a checkout that has its Python packages. Gives the result, and what it built and ran."""
        checkout = self.bin / "checkout"
        (checkout / "build/grpc-peers/proto").mkdir(parents=True, exist_ok=True)
        self.add_apt(missing="none")
        self.add_program("nice", 'shift 2; exec "$@"')
        for name in ["cmp", "promtool", "etcd", "micromamba"]:
            self.add_program(name, "true")
        for name in ["cmake", "ctest"]:
            self.add_program(name, f'echo {name} "$@"; case "{name} $* " in "{failing} "*) exit 1 ;; esac')
        result = self.dev("test", *arguments, script=shutil.copy(DEV, checkout))
        patterns = [r"^cmake --build --preset (\S+)", r"^ctest --preset (\w+)"]
        return result, *(re.findall(pattern, result.stdout, re.MULTILINE) for pattern in patterns)

    def test_each_stage_is_built_tested_and_timed(self):
        usual = ["asan", "optimized", "tsan"]
        for arguments, stages in [([], usual), (["tsan"], ["tsan"]), (["--full"], [*usual, "bench"])]:
            result, built, tested = self.dev_test(*arguments)
            only_built = ["newest-services"] if "--full" in arguments else []
            self.assertEqual((result.returncode, built, tested), (0, stages + only_built, stages), result.stderr)
            for step in ["Building", "Testing"]:
                self.assertEqual(re.findall(rf"== {step} (\w+) took \d+ s", result.stderr), stages)

    def test_a_failure_of_any_build_or_test_fails_the_run(self):
        for stage in ["asan", "optimized", "tsan"]:
            for command in [f"cmake --preset {stage}", f"cmake --build --preset {stage}", f"ctest --preset {stage}"]:
                self.assertEqual(self.dev_test(failing=command)[0].returncode, 1, command)

    def test_without_apt_it_lists_what_is_missing(self):
        result = self.dev("demo")
        self.assertEqual(result.returncode, 1)
        self.assertIn("these Debian packages: g++ ninja-build protobuf-compiler", result.stderr)

    def test_misuse_prints_the_usage(self):
        installs = [["install", *rest] for rest in [[], ["--help"], ["--all"], ["--all", "--minimal"], ["a", "--all"]]]
        for arguments in [[], ["deploy"], ["test", "--fast"], ["cluster", "stop"], *installs]:
            result = self.dev(*arguments)
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn("Usage: ./dev COMMAND", result.stderr)
