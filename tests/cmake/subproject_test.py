"""KRPC built from source inside another project. Only the first test compiles it."""

import os
import shutil

from support import CMAKE, LIBDIR, SOURCE_DIR, ProjectTest, install_and_move, proto, run

ADD_KRPC = f'add_subdirectory("{SOURCE_DIR}" krpc)'
GENERATE = (
    "KRPC_GENERATE(SRCS HDRS TGTS PROTO_FILES a.proto)\nadd_custom_target(stubs)\nadd_dependencies(stubs ${TGTS})"
)
# Naming the system is what makes CMake cross-compile.
CROSS = {"CMAKE_SYSTEM_NAME": "Linux"}


class SubprojectTest(ProjectTest):
    def make_repository(self):
        """Commits the files as they are now, which need not be in a git checkout."""
        repository = self.scratch / "repository"
        for folder in ["cmake", "docs", "jni", "protoc-gen-krpc", "runtime", "services", "tests"]:
            shutil.copytree(SOURCE_DIR / folder, repository / folder)
        shutil.copy(SOURCE_DIR / "CMakeLists.txt", repository)
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in [["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Snapshot"]]:
            run(*git, *command, env=environment)
        return repository

    def logging_wrapper(self, name, program):
        """A program that notes in the file `name`.log that it ran."""
        wrapper = self.scratch / name
        wrapper.write_text(f'#!/bin/sh\ntouch "$0.log"\nexec "{program}" "$@"\n')
        wrapper.chmod(0o755)
        return wrapper

    def test_fetch_content_shared_then_installed_then_static(self):
        project = self.new_project(SOURCE_DIR / "tests/cmake/consumer")
        output = project.configure(
            KRPC_URL=self.make_repository().as_uri(), BUILD_SHARED_LIBS="ON", KRPC_WITH_KERBEROS="OFF"
        )
        self.assertIn("builds: runtime (shared), plugin --", output)
        project.build()
        self.check_consumer(project)

        with self.subTest("it adds only the plugin and the runtime"):
            self.assertCountEqual(
                [target for target in project.compile_commands() if target.startswith("krpc_")],
                ["krpc_protoc_gen_krpc", "krpc_runtime", "krpc_reflection", "krpc_kudu_compat", "krpc_kudu_pb_util"],
            )
            self.assertIn("Total Tests: 0", run(CMAKE.removesuffix("cmake") + "ctest", "-N", cwd=project.binary))
            self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", (project.binary / "CMakeCache.txt").read_text())
            run(CMAKE, "--install", project.binary, "--prefix", self.scratch / "nothing")
            self.assertFalse((self.scratch / "nothing").exists())

        with self.subTest("a shared installation"):
            project.configure(KRPC_INSTALL="ON", CMAKE_INSTALL_LIBDIR=LIBDIR)
            project.build()
            prefix = install_and_move(project.binary, self.scratch / "shared prefix")
            exported = run("nm", "--dynamic", "--defined-only", "--demangle", prefix / LIBDIR / "libkrpc_runtime.so")
            self.assertIn("krpc::Server::Start", exported)
            self.assertEqual([line for line in exported.splitlines() if " T krpc::wire::" in line], [])
            user = self.new_project(SOURCE_DIR / "docs/examples/calculator")
            user.configure(CMAKE_PREFIX_PATH=prefix, CMAKE_DISABLE_FIND_PACKAGE_glog="ON")
            user.build()
            run(user.binary / "calculator")

        with self.subTest("static"):
            project.configure(BUILD_SHARED_LIBS="OFF")
            project.build()
            self.assertNotIn("libkrpc", run("ldd", project.binary / "foreign/foreign_main"))
            self.check_consumer(project)

    def test_cross_compiling_runs_the_hosts_tools(self):
        plugin = self.logging_wrapper("host plugin", self.prefix / "bin/protoc-gen-krpc")
        protoc = self.logging_wrapper("host protoc", shutil.which("protoc"))
        for get_krpc in [ADD_KRPC, "find_package(krpc REQUIRED)"]:
            with self.subTest(get_krpc):
                project = self.new_project().write_lists(GENERATE, get_krpc).write({"a.proto": proto()})
                tools = {"KRPC_HOST_PLUGIN": plugin, "KRPC_HOST_PROTOC": protoc}
                project.configure(**tools, **CROSS)
                project.build("stubs")
                self.assertEqual(project.generated("*.proxy.h"), ["a.proxy.h"])
                self.assertEqual(project.generated("krpc_protoc_gen_krpc.dir"), [])
                for tool in tools.values():
                    tool.with_suffix(".log").unlink()

    def test_cross_compiling_without_a_host_plugin_is_explained(self):
        project = self.new_project().write_lists(GENERATE).write({"a.proto": proto()})
        no_search = {"CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH": "OFF", "CMAKE_MAKE_PROGRAM": shutil.which("ninja")}
        ignored = {"CMAKE_IGNORE_PATH": "/usr/local/bin"}
        output = project.configure(succeeds=False, **no_search, **ignored, **CROSS)
        self.assertIn("set KRPC_HOST_PLUGIN to the path of its bin/protoc-gen-krpc", output)

    def test_a_parents_protobuf_and_glog_are_reused(self):
        parent = f"""
            foreach(target protobuf::libprotobuf protobuf::libprotoc glog::glog)
              string(MAKE_C_IDENTIFIER parent_${{target}} name)
              add_library(${{name}} INTERFACE)
              target_compile_definitions(${{name}} INTERFACE ${{name}})
              add_library(${{target}} ALIAS ${{name}})
            endforeach()
            add_executable(parent_protoc protoc.cc)
            add_executable(protobuf::protoc ALIAS parent_protoc)
            {ADD_KRPC}
        """
        project = self.new_project().write_lists("", parent).write({"protoc.cc": "int main() {}"})
        project.configure(CMAKE_DISABLE_FIND_PACKAGE_Protobuf="ON", CMAKE_DISABLE_FIND_PACKAGE_glog="ON")
        flags = project.compile_commands()["krpc_runtime"]
        self.assertIn("-w", flags)  # The parent's warnings are not for KRPC's code.
        self.assertIn("-Dparent_glog__glog", flags)
        self.assertIn("-Dparent_protobuf__libprotobuf", flags)
        commands = run("ninja", "-C", project.binary, "-t", "commands", "krpc_runtime")
        self.assertRegex(commands, r"-DPROTOC=[^=]*parent_protoc")
