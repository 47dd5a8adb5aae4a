"""Schemas that are spread over several libraries, installed or not. Nothing here is compiled."""

from support import CMAKE, SKIP_COMPILING, SOURCE_DIR, ProjectTest, proto, run

EXAMPLE = SOURCE_DIR / "docs/examples/library"
HEADER = "kudu/rpc/rpc_header.proto"


class LibrariesTest(ProjectTest):
    def install(self, project, name, *prefixes):
        lists = project.source / "CMakeLists.txt"
        lists.write_text(lists.read_text() + SKIP_COMPILING)
        project.configure(CMAKE_PREFIX_PATH=";".join(map(str, [self.prefix, *prefixes])))
        project.build()
        run(CMAKE, "--install", project.binary, "--prefix", self.scratch / name)
        return self.scratch / name

    def test_imports_through_installed_and_interface_libraries(self):
        prices = self.install(self.new_project(EXAMPLE), "prices")
        self.assertTrue((prices / "include/shop/prices.pb.h").is_file())
        # The manual's example again, for a library that links the first.
        files = {}
        for name in "CMakeLists.txt", "pricesConfig.cmake":
            text = (EXAMPLE / name).read_text().replace("prices", "goods").replace("(krpc", "(prices")
            files[name.replace("prices", "goods")] = text
        files["CMakeLists.txt"] = files["CMakeLists.txt"].replace("DIRS proto", "DIRS proto DEPS shop::prices")
        files["proto/shop/goods.proto"] = proto("shop/prices.proto")
        goods = self.install(self.new_project().write(files), "goods", prices)

        lists = """
            krpc_add_library(direct PROTOS till.proto DEPS shop::goods)

            add_library(headers INTERFACE)
            target_include_directories(headers INTERFACE "$<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/plain>")
            krpc_add_library(near PROTOS near/near.proto IMPORT_DIRS near)
            add_library(inner INTERFACE)
            add_library(outer INTERFACE)
            add_library(api::outer ALIAS outer)
            target_link_libraries(inner INTERFACE "$<BUILD_INTERFACE:near;headers>" outer m)
            target_link_libraries(outer INTERFACE inner "$<$<BOOL:ON>:shop::goods>")
            krpc_add_library(wrapped PROTOS all.proto DEPS api::outer)
        """
        files = {"till.proto": proto("shop/goods.proto"), "near/near.proto": proto(), "plain/plain.proto": proto()}
        files["all.proto"] = proto("near.proto", "plain.proto", "shop/goods.proto")
        project = self.new_project().write_lists(SKIP_COMPILING + lists, "find_package(goods REQUIRED)").write(files)
        search = {"CMAKE_PREFIX_PATH": f"{self.prefix};{prices};{goods}"}
        project.configure(**search)
        project.build()
        self.assertIn('#include "shop/goods.pb.h"', (project.binary / "direct.krpc/till.pb.h").read_text())
        self.assertIn('#include "plain.pb.h"', (project.binary / "wrapped.krpc/all.pb.h").read_text())

        with self.subTest("an installed schema's name is taken, though only a sub-folder has found it"):
            lists = """
                find_package(goods REQUIRED)
                krpc_add_library(mine PROTOS shop/prices.proto)
                add_executable(main main.cc)
                target_link_libraries(main mine shop::goods)
            """
            project.write_lists("add_subdirectory(sub)", get_krpc="")
            project.write({"sub/CMakeLists.txt": lists, "sub/shop/prices.proto": proto(), "sub/main.cc": ""})
            output = project.configure(succeeds=False, **search)
            self.assertIn('schemas named "shop/prices.proto", in mine and in shop::prices', output)

    def test_only_a_program_with_two_different_schemas_of_one_name_is_refused(self):
        lists = f"""
            function(program name)
              add_executable(${{name}} main.cc)
              target_link_libraries(${{name}} PRIVATE ${{ARGN}})
            endfunction()
            program(both_privately users bills_user)
            program(kudu_form users old)
            program(two_headers own_header krpc::kudu_compat)
            program(one users)
            program(other bills)
            program(same_text users copy)
            program(lite lite_a lite_b)
            program(renamed users named_from_above)
            program(stubs bills stubs_only)

            foreach(name users bills copy lite_a lite_b)
              krpc_add_library(${{name}} PROTOS ${{name}}/service.proto IMPORT_DIRS ${{name}})
            endforeach()
            add_library(bills_user main.cc)
            target_link_libraries(bills_user PRIVATE bills)
            krpc_add_library(named_from_above PROTOS bills/service.proto)
            krpc_add_library(stubs_only PROTOS users/service.proto IMPORT_DIRS users STUBS_ONLY)
            krpc_add_library(own_header PROTOS {HEADER})
            KRPC_GENERATE(SRCS HDRS TGTS SOURCE_ROOT bills PROTO_FILES bills/service.proto)
            add_library(old ${{SRCS}})
        """
        packages = {"users": "users;", "copy": "users;", "bills": "bills;"}
        packages |= {name: f"{name}; option optimize_for = LITE_RUNTIME;" for name in ["lite_a", "lite_b"]}
        files = {f"{folder}/service.proto": proto(body=f"package {rest}") for folder, rest in packages.items()}
        project = self.new_project().write_lists(lists).write(files | {HEADER: proto(), "main.cc": ""})
        output = project.configure(succeeds=False)
        self.assertEqual(output.count("links two different schemas"), 3, output)
        for words in [
            'both_privately links two different schemas named "service.proto", in users and in bills,',
            'kudu_form links two different schemas named "service.proto", in users and in old,',
            f'two_headers links two different schemas named "{HEADER}", in own_header and in krpc::kudu_compat,',
            "give a folder above both in IMPORT_DIRS",
        ]:
            self.assertIn(words, output)
