"""An installation that has been moved, used through find_package and pkg-config."""

import os
import re
import shutil

from support import BUILD_DIR, CALCULATOR, LIBDIR, MAKE, SANITIZE_FLAG, SOURCE_DIR, ProjectTest, proto, run


class PackageTest(ProjectTest):
    def test_layout(self):
        for name in [
            "bin/protoc-gen-krpc",
            "bin/krpc-probe-server",
            "bin/krpc",
            "bin/krpcd",
            "bin/krpc-cluster",
            "include/krpc/server.h",
            "include/krpc/health/health.proto",
            "include/krpc/health/health.proxy.h",
            "include/krpc/daemon/sql_service.pb.h",
            "include/krpc/exchange/data_stream_service.proto",
            "include/krpc/exchange/data_stream_service.pb.h",
            "include/kudu/rpc/rpc_context.h",
            "include/kudu/rpc/rpc_header.proto",
            "include/kudu/rpc/rpc_header.pb.h",
            "include/kudu/util/pb_util.proto",
            "include/kudu/util/pb_util.pb.h",
        ]:
            self.assertTrue((self.prefix / name).is_file(), name)
        self.assertEqual(list(self.prefix.rglob("wire.*")), [self.prefix / "include/krpc/wire.proto"])

    def test_no_file_names_the_place_where_it_was_built(self):
        files = [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]
        self.assertTrue(files)
        for file in files:
            for place in [f"{SOURCE_DIR}/", f"{BUILD_DIR}/", str(self.scratch)]:
                self.assertNotIn(place, file.read_text(), file)

    def test_the_first_service_of_the_manual(self):
        project = self.new_project(CALCULATOR)
        project.configure()
        project.build()
        run(project.binary / "calculator")

    def test_the_examples_of_the_optional_libraries(self):
        project = self.new_project().write_lists(
            f'krpc_add_library(stubs PROTOS "{CALCULATOR}/calculator.proto" IMPORT_DIRS "{CALCULATOR}")\n'
            f'add_executable(example "{SOURCE_DIR}/docs/examples/testing.cc")\n'
            "target_link_libraries(example PRIVATE stubs krpc::testing)\n"
            f'add_executable(monitoring "{SOURCE_DIR}/docs/examples/monitoring.cc")\n'
            "target_link_libraries(monitoring PRIVATE stubs krpc::status_http)\n"
            f'add_executable(compression "{SOURCE_DIR}/docs/examples/compression.cc")\n'
            "target_link_libraries(compression PRIVATE stubs krpc::compression)\n"
            f'add_executable(reflection "{SOURCE_DIR}/docs/examples/reflection.cc")\n'
            "target_link_libraries(reflection PRIVATE krpc::reflection)",
            "find_package(krpc REQUIRED COMPONENTS testing status_http)",
        )
        project.configure()
        project.build()
        run(project.binary / "example")
        run(project.binary / "monitoring")
        run(project.binary / "compression")
        run(project.binary / "reflection")

    def test_each_service_library_links_alone(self):
        examples = {"exchange": "shuffle", "control": "control", "admission": "admission"}
        project = self.new_project().write_lists(
            "".join(
                f'add_executable({name} "{SOURCE_DIR}/docs/examples/{library}/{name}.cc")\n'
                f"target_link_libraries({name} PRIVATE krpc::{library})\n"
                for library, name in examples.items()
            ),
            f"find_package(krpc REQUIRED COMPONENTS {' '.join(examples)})",
        )
        project.configure()
        project.build()
        run(project.binary / "shuffle")
        run(project.binary / "control")
        run(project.binary / "admission", SOURCE_DIR / "docs/examples/admission/pools.txtpb")

    def test_every_form_of_generation_with_make(self):
        project = self.new_project(SOURCE_DIR / "tests/cmake/consumer")
        project.configure(MAKE)
        project.build()
        self.check_consumer(project)

    def test_pkg_config_with_a_makefile(self):
        prefix = self.scratch / "no-spaces"
        prefix.symlink_to(self.prefix)
        folder = shutil.copytree(CALCULATOR, self.scratch / "makefile")
        # The import checks the variable protoincludedir and the second module.
        schema = folder / "calculator.proto"
        schema.write_text(schema.read_text() + 'import "kudu/rpc/rpc_header.proto";\n')
        environment = os.environ | {
            "PKG_CONFIG_PATH": str(prefix / LIBDIR / "pkgconfig"),
            "LD_LIBRARY_PATH": str(prefix / LIBDIR),
            "LDFLAGS": SANITIZE_FLAG,
        }
        environment["LDLIBS"] = run("pkg-config", "--libs", "krpc-kudu-compat", env=environment).strip()
        run("make", cwd=folder, env=environment)
        run(folder / "calculator", env=environment)

    def test_a_later_release_or_an_unknown_component_is_not_found(self):
        for request, message in [
            ("99", 'compatible with requested version "99"'),
            ("COMPONENTS runtime teleport", "This installation has no krpc::teleport."),
        ]:
            project = self.new_project().write_lists("", f"find_package(krpc {request} REQUIRED)")
            self.assertIn(message, project.configure(succeeds=False))

    def test_a_missing_dependency_is_named_and_is_not_fatal_to_an_optional_search(self):
        project = self.new_project().write_lists('message("found=${krpc_FOUND}")', "find_package(krpc)")
        output = project.configure(CMAKE_DISABLE_FIND_PACKAGE_Protobuf="ON")
        self.assertIn("Protobuf >= 3.21 (on Debian: libprotobuf-dev)", output)
        self.assertIn("found=0", output)

    def test_a_projects_own_find_modules_choose_protobuf_and_keep_their_functions(self):
        toolchain = self.scratch / "toolchain"
        (toolchain / "include/google/protobuf/stubs").mkdir(parents=True)
        version = toolchain / "include/google/protobuf/stubs/common.h"
        (toolchain / "protoc").symlink_to(shutil.which("protoc"))
        module = f"""
            set(PROTOBUF_INCLUDE_DIR "{toolchain}/include")
            set(PROTOBUF_STATIC_LIBRARY "{toolchain}/libprotobuf.a")
            set(PROTOBUF_PROTOC_EXECUTABLE "{toolchain}/protoc")
            function(PROTOBUF_GENERATE_CPP)
              message("the project's own function")
            endfunction()
        """
        start = """
            set(CMAKE_MODULE_PATH "${CMAKE_SOURCE_DIR}/modules")
            if(FINDS_FIRST)
              find_package(Protobuf)
              add_library(protobuf STATIC IMPORTED)
              set_target_properties(protobuf PROPERTIES IMPORTED_LOCATION /chosen/libprotobuf.a)
            endif()
            find_package(krpc REQUIRED)
        """
        lists = "PROTOBUF_GENERATE_CPP()\nkrpc_add_library(a PROTOS a.proto)\nadd_executable(main main.cc)\n"
        project = self.new_project().write_lists(lists + "target_link_libraries(main a)", start)
        project.write({"modules/FindProtobuf.cmake": module, "modules/Findglog.cmake": "set(glog_FOUND ON)"})
        project.write({"a.proto": proto(), "main.cc": ""})
        version.write_text("#define GOOGLE_PROTOBUF_VERSION 3021012\n")
        for finds_first, library in ("ON", "/chosen/libprotobuf.a"), ("OFF", f"{toolchain}/libprotobuf.a"):
            self.assertIn("the project's own function", project.configure(FINDS_FIRST=finds_first))
            commands = run("ninja", "-C", project.binary, "-t", "commands", "main")
            self.assertEqual(set(re.findall(r"\S*/libprotobuf\.\w+", commands)), {library})
            self.assertIn(f"-DPROTOC={toolchain}/protoc", commands)
            self.assertIn(f"{toolchain}/include", project.compile_commands()["main"])
        version.write_text("#define GOOGLE_PROTOBUF_VERSION 3014000\n")
        self.assertIn("Protobuf >= 3.21", project.configure(succeeds=False))

    def test_go_can_be_generated_from_the_installed_schemas_and_one_that_imports_them(self):
        include = self.prefix / "include"
        names = [str(path.relative_to(include)) for path in include.rglob("*.proto")]
        # Only a lite file may import another, such as wire.proto.
        options = 'option go_package = "shop/a"; option optimize_for = LITE_RUNTIME;'
        folder = self.new_project().write({"a.proto": proto(*names, body=options)}).source
        run("protoc", "-I.", f"-I{include}", "--go_out=.", "a.proto", *names, cwd=folder)
        self.assertIn('_ "krpc/kudu/rpc"', (folder / "shop/a/a.pb.go").read_text())
        self.assertEqual(len(list(folder.glob("krpc/**/*.pb.go"))), len(names))

    def test_it_can_be_found_twice_and_in_sibling_folders(self):
        find = "find_package(krpc 0.0 REQUIRED)\n"  # As a project that was written for an earlier release.
        project = self.new_project().write_lists("add_subdirectory(a)\nadd_subdirectory(b)", get_krpc="")
        project.write(
            {
                "a/CMakeLists.txt": find + find + "krpc_add_library(a PROTOS a.proto)",
                "a/a.proto": proto(),
                "b/CMakeLists.txt": find + "krpc_add_library(b PROTOS b.proto DEPS a)",
                "b/b.proto": proto("a.proto"),
            }
        )
        project.configure()
        project.build("b/b.krpc/b.pb.h")
        self.assertIn('#include "a.pb.h"', (project.binary / "b/b.krpc/b.pb.h").read_text())
