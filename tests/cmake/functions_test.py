"""The arguments of krpc_add_library and KRPC_GENERATE: what they name, link and refuse."""

from support import SKIP_COMPILING, ProjectTest, proto

HEADER = "kudu/rpc/rpc_header.proto"
STREAMING = proto(body="message M {} service S { rpc Watch(M) returns (stream M); }")


class FunctionsTest(ProjectTest):
    def build(self, lists, files):
        project = self.new_project().write_lists(SKIP_COMPILING + lists).write(files)
        project.configure()
        project.build()
        return project

    def test_a_file_is_named_from_the_first_folder_that_holds_it(self):
        lists = """
            configure_file(sub/made.in made/e.proto COPYONLY)
            krpc_add_library(default PROTOS sub/a.proto ../outside/b.proto "${CMAKE_CURRENT_BINARY_DIR}/made/e.proto")
            krpc_add_library(rooted PROTOS sub/a.proto c.v1.proto IMPORT_DIRS sub)
            KRPC_GENERATE(SRCS HDRS TGTS SOURCE_ROOT sub BINARY_ROOT kudu_form PROTO_FILES sub/deep/d.v1.proto)
            add_custom_target(generate ALL)
            add_dependencies(generate ${TGTS})
            file(WRITE "${CMAKE_BINARY_DIR}/lists" "${SRCS};${HDRS}")
        """
        names = ["sub/a.proto", "../outside/b.proto", "c.v1.proto", "sub/deep/d.v1.proto", "sub/made.in"]
        project = self.build(lists, dict.fromkeys(names, proto()))
        stems = ["default.krpc/b", "default.krpc/made/e", "default.krpc/sub/a", "kudu_form/deep/d.v1"]
        stems += ["rooted.krpc/a", "rooted.krpc/c.v1"]
        self.assertEqual(project.generated("*.proxy.h"), [f"{stem}.proxy.h" for stem in stems])
        suffixes = ["pb.cc", "service.cc", "proxy.cc", "pb.h", "service.h", "proxy.h"]
        self.assertEqual(
            (project.binary / "lists").read_text().split(";"),
            [f"{project.binary}/kudu_form/deep/d.v1.{suffix}" for suffix in suffixes],
        )

    def test_options_generator_expressions_and_generated_schemas(self):
        lists = """
            krpc_add_library(commas PROTOS s.proto OPTIONS skip_streaming,dllexport_decl=MY_API)
            krpc_add_library(by_plugin PROTOS s.proto OPTIONS pb skip_streaming)
            KRPC_GENERATE(SRCS HDRS TGTS BINARY_ROOT kudu_form OPTIONS dllexport_decl=MY_API PROTO_FILES s.proto)
            add_custom_target(generate ALL)
            add_dependencies(generate ${TGTS})
            krpc_add_library(expressions PROTOS i.proto
              IMPORT_DIRS "$<1:${CMAKE_SOURCE_DIR}/x;${CMAKE_SOURCE_DIR}/y>" "$<0:/nowhere>"
              OPTIONS "$<1:dllexport_decl=MY_API>" "$<0:no_such_option>")
            add_custom_command(OUTPUT late.proto COMMAND cp "${CMAKE_SOURCE_DIR}/x/x.proto" late.proto VERBATIM)
            krpc_add_library(late PROTOS "${CMAKE_BINARY_DIR}/late.proto")
        """
        files = {"s.proto": STREAMING, "x/x.proto": proto(), "y/y.proto": proto()}
        files["i.proto"] = proto("x.proto", "y.proto", body="message M {} service S {}")
        project = self.build(lists, files)
        for stem in ["commas.krpc/s", "expressions.krpc/i", "kudu_form/s"]:
            self.assertIn("class MY_API M ", (project.binary / f"{stem}.pb.h").read_text())
            self.assertIn("MY_API SProxy", (project.binary / f"{stem}.proxy.h").read_text())
        self.assertIn("class M ", (project.binary / "by_plugin.krpc/s.pb.h").read_text())
        self.assertEqual(project.generated("late.proxy.h"), ["late.krpc/late.proxy.h"])

    def test_kudu_compat_is_linked_when_it_is_imported(self):
        compat = "krpc::kudu_compat;krpc::runtime"
        cases = {
            "plain": (proto(), "", "krpc::runtime"),
            "direct": (proto(HEADER), "", compat),
            "indirect": (proto("direct.proto"), "", compat),
            "spread_out": (proto(body=f"option go_package = '//';import /* a; [ */ public\n'{HEADER}';"), "", compat),
            "commented": (proto(body=f'// import "{HEADER}";\n/** import "{HEADER}"; **/'), "", "krpc::runtime"),
            "quoted": (proto(body=f'option go_package = "\\" import \'{HEADER}\'";'), "", "krpc::runtime"),
            "after_comment": (proto(body=f'// C:\\\nimport "{HEADER}";'), "", compat),
            "redact": (proto("kudu/util/pb_util.proto"), "", "krpc::kudu_pb_util;krpc::runtime"),
            "own": (proto(HEADER), "own", "krpc::kudu_headers;krpc::runtime"),
            "installed": (proto(HEADER), f'"{self.prefix}/include"', compat),
        }
        lists = "".join(
            f"krpc_add_library({name} PROTOS {name}.proto IMPORT_DIRS {dirs})\n"
            f'file(GENERATE OUTPUT {name}.links CONTENT "$<TARGET_PROPERTY:{name},LINK_LIBRARIES>")\n'
            for name, (_, dirs, _) in cases.items()
        )
        files = {f"{name}.proto": text for name, (text, _, _) in cases.items()}
        project = self.build(lists, files | {f"own/{HEADER}": proto()})
        for name, (_, _, libraries) in cases.items():
            self.assertEqual((project.binary / f"{name}.links").read_text(), libraries, name)

        project.write({"plain.proto": proto(HEADER)}).build()
        self.assertEqual((project.binary / "plain.links").read_text(), compat)

    def test_misuse_is_explained(self):
        project = self.new_project().write(dict.fromkeys(["a.proto", "x/a.proto"], proto()))
        for call, message in [
            ("krpc_add_library(PROTOS a.proto)", "the first argument is the name of the library"),
            ("krpc_add_library(l a.proto)", 'unknown argument "a.proto"'),
            ("krpc_add_library(l)", "PROTOS must name at least one .proto file"),
            ("krpc_add_library(l PROTOS a.proto IMPORT_DIR x)", 'IMPORT_DIR" in PROTOS is not a .proto file'),
            ("krpc_add_library(l PROTOS b.proto)", "b.proto does not exist"),
            ("krpc_add_library(l PROTOS $<1:a.proto>)", "PROTOS cannot hold generator expressions"),
            ("krpc_add_library(l PROTOS a.proto DEPS later)", '"later" in DEPS is not a target'),
            ("krpc_add_library(l PROTOS a.proto OPTIONS pb STUBS_ONLY)", "the option pb asks for them"),
            ("krpc_add_library(l PROTOS a.proto x/a.proto IMPORT_DIRS x)", 'both imported as "a.proto"'),
            ("KRPC_GENERATE(S H T a.proto)", 'unknown argument "a.proto"'),
            ("KRPC_GENERATE(S H T SOURCE_ROOT x PROTO_FILES a.proto)", "is not under SOURCE_ROOT"),
        ]:
            with self.subTest(call):
                output = project.write_lists(call).configure(succeeds=False)
                self.assertIn(message, output)
