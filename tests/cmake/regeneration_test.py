"""Editing a file, anything that it imports, or the plugin regenerates that file. Nothing else does."""

import re
import time

from support import MAKE, NINJA, SKIP_COMPILING, ProjectTest, proto

LISTS = """
add_subdirectory("base lib")
krpc_add_library(api PROTOS "api/v1.2/user store.v1.proto" alone.proto IMPORT_DIRS "third party" DEPS base)
KRPC_GENERATE(SRCS HDRS TGTS EXTRA_PROTO_PATHS "third party" PROTO_FILES kudu_form/old.proto)
add_library(old ${SRCS})
"""
API = "api/v1.2/user store.v1.proto"
OLD = "kudu_form/old.proto"
EVERYTHING = [API, OLD, "alone.proto", "base.proto"]
FILES = {
    "base lib/CMakeLists.txt": "krpc_add_library(base PROTOS base.proto)",
    "base lib/base.proto": proto("part.proto"),
    "base lib/part.proto": proto(),
    API: proto("base.proto", "direct.proto"),
    OLD: proto("indirect.proto"),
    "alone.proto": proto(),
    "third party/direct.proto": proto("indirect.proto"),
    "third party/indirect.proto": proto(),
    "third party/unused.proto": proto(),
}


class RegenerationTest(ProjectTest):
    def let_the_file_clock_tick(self):
        """Returns once a file that is written will be newer than every file written so far."""
        probe = self.scratch / "clock"
        probe.touch()
        before = probe.stat().st_mtime_ns
        while probe.stat().st_mtime_ns == before:
            time.sleep(0.001)
            probe.touch()

    def expect(self, project, names):
        """Builds, and expects exactly `names` to be generated, once each. A second build must do nothing."""
        for expected in [names, []]:
            output = project.build()
            self.assertCountEqual(re.findall(r"Generating C\+\+ for (.+)", output), expected, output)
        self.let_the_file_clock_tick()

    def check_rules(self, generator):
        project = self.new_project().write_lists(SKIP_COMPILING + LISTS).write(FILES)
        project.configure(generator, CMAKE_PREFIX_PATH=self.prefix)
        self.expect(project, EVERYTHING)

        for edited, names in [
            (project.source / "alone.proto", ["alone.proto"]),
            (project.source / "base lib/part.proto", ["base.proto", API]),
            (project.source / "third party/indirect.proto", [API, OLD]),
            (project.source / "third party/unused.proto", []),
            (project.source / "CMakeLists.txt", []),
            (self.prefix / "bin/protoc-gen-krpc", EVERYTHING),
        ]:
            with self.subTest(edited=edited.name):
                edited.touch()
                self.expect(project, names)

        with self.subTest("a new import is followed"):
            self.expect(project.write({"alone.proto": proto("unused.proto")}), ["alone.proto"])
            self.expect(project.write({"third party/unused.proto": proto()}), ["alone.proto"])

        with self.subTest("a dropped import is forgotten"):
            self.expect(project.write({"alone.proto": proto()}), ["alone.proto"])
            (project.source / "third party/unused.proto").unlink()
            self.expect(project, [])

        with self.subTest("a mistake fails every build until it is mended"):
            project.write({"alone.proto": proto(body="message {")})
            for _ in range(2):
                self.assertIn("alone.proto:2:9: Expected message name", project.build(succeeds=False))
            self.expect(project.write({"alone.proto": proto()}), ["alone.proto"])

        with self.subTest("a deleted output comes back"):
            (project.binary / "api.krpc/alone.proxy.h").unlink()
            project.build()
            self.assertTrue((project.binary / "api.krpc/alone.proxy.h").exists())

    def test_ninja(self):
        self.check_rules(NINJA)

    def test_make(self):
        self.check_rules(MAKE)
