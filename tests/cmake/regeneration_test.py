"""Editing a file, anything that it imports, or the plugin regenerates that file. Nothing else does.

What is no longer generated is deleted.
"""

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
        project.configure(generator)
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

    def check_left_overs_and_made_imports(self, generator):
        made = """
            foreach(name units scale old_units)
              add_custom_command(OUTPUT ${name}.proto DEPENDS ${name}.in VERBATIM
                COMMAND cp "${CMAKE_SOURCE_DIR}/${name}.in" ${name}.proto)
            endforeach()
            krpc_add_library(orders
              PROTOS orders.proto alone.proto "${CMAKE_BINARY_DIR}/units.proto" "${CMAKE_BINARY_DIR}/scale.proto")
            KRPC_GENERATE(SRCS HDRS TGTS EXTRA_PROTO_PATHS "${CMAKE_BINARY_DIR}" PROTO_FILES old.proto)
            add_library(old ${SRCS})
        """
        first = """
            krpc_add_library(shop PROTOS shop.proto moves.proto goes.proto OPTIONS mocks)
            krpc_add_library(unsure PROTOS goes.proto OPTIONS $<1:mocks>)
            krpc_add_library(renamed PROTOS goes.proto)
            KRPC_GENERATE(SRCS HDRS TGTS BINARY_ROOT kudu_form PROTO_FILES goes.proto)
            add_library(kudu_form ${SRCS})
        """
        second = """
            krpc_add_library(moved PROTOS moves.proto)
            krpc_add_library(shop PROTOS shop.proto DEPS moved)
            krpc_add_library(unsure PROTOS goes.proto OPTIONS $<0:mocks> STUBS_ONLY)
        """
        files = dict.fromkeys(["alone.proto", "moves.proto", "goes.proto", "scale.in", "old_units.in"], proto())
        files |= {"orders.proto": proto("units.proto"), "units.in": proto("scale.proto")}
        files |= {"old.proto": proto("old_units.proto"), "shop.proto": proto("moves.proto")}
        project = self.new_project().write_lists(SKIP_COMPILING + made + first).write(files)
        project.configure(generator)
        project.build()
        self.assertIn("unsure.krpc/goes.mock.h", project.generated("*.mock.h"))
        self.let_the_file_clock_tick()
        self.expect(project.write({"old_units.in": proto()}), ["old.proto"])

        (project.binary / "kudu_form/mine.pb.h").touch()
        project.write_lists(SKIP_COMPILING + second).build()
        kinds = {"moved.krpc/moves": "pb proxy service", "shop.krpc/shop": "pb proxy service"}
        kinds |= {"unsure.krpc/goes": "proxy service", "kudu_form/mine": "pb"}
        headers = [f"{stem}.{kind}.h" for stem, words in kinds.items() for kind in words.split()]
        self.assertCountEqual(project.generated("*.h"), headers)

    def check_odd_path(self, generator, folder):
        lists = """
            krpc_add_library(base PROTOS base/base.proto IMPORT_DIRS base OPTIONS mocks)
            krpc_add_library(api PROTOS a,b=c.proto DEPS base)
            file(GENERATE OUTPUT includes CONTENT "$<TARGET_PROPERTY:api,INCLUDE_DIRECTORIES>")
            KRPC_GENERATE(SRCS HDRS TGTS EXTRA_PROTO_PATHS base PROTO_FILES old.proto)
            add_library(old ${SRCS})
        """
        files = {"base/base.proto": proto(), "a,b=c.proto": proto("base.proto"), "old.proto": proto("base.proto")}
        project = self.new_project(folder=folder).write_lists(SKIP_COMPILING + lists).write(files)
        project.configure(generator)
        for _ in range(2):
            self.expect(project, ["base.proto", "a,b=c.proto", "old.proto"])
            (project.source / "base/base.proto").touch()
        self.assertIn(f"{project.binary}/base.krpc", (project.binary / "includes").read_text().split(";"))
        self.assertEqual([path for path in project.binary.rglob("*") if path.is_symlink()], [])

    def test_ninja(self):
        self.check_rules(NINJA)
        self.check_left_overs_and_made_imports(NINJA)
        self.check_odd_path(NINJA, "os=linux,cc=g++ team:main (é) [1] 50% @~")
        self.check_odd_path(NINJA, "R&D's $1")

    def test_make(self):
        self.check_rules(MAKE)
        self.check_left_overs_and_made_imports(MAKE)
        self.check_odd_path(MAKE, "os=linux,cc=g++ (é) @~")
        project = self.new_project(folder="team:main").write_lists("krpc_add_library(a PROTOS a.proto)")
        self.assertIn("has a colon", project.write({"a.proto": proto()}).configure(MAKE, succeeds=False))
