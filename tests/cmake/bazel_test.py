"""The Bazel module of an installation. It runs with no registry: Debian's rules_cc and empty modules stand in."""

import shutil
import zipfile

from support import CALCULATOR, LIBDIR, LINK_FLAGS, ProjectTest, conda_tool, proto, run

# What Bazel's own module names, and C++ does not use.
UNUSED_MODULES = [
    "apple_support",
    "buildozer",
    "protobuf",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "zlib",
]
ADDITIONS = {
    # Bazel carries a copy of this module's files.
    "platforms/MODULE.bazel": """
module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
""",
    # Debian's rules_cc is from before it took CcInfo over from Bazel.
    "rules_cc/cc/common/BUILD": "",
    "rules_cc/cc/common/built_in.bzl": "BuiltIn = CcInfo",
    "rules_cc/cc/common/cc_info.bzl": 'load(":built_in.bzl", "BuiltIn")\nCcInfo = BuiltIn',
}
SHOP = {
    "money/money.proto": proto("google/protobuf/empty.proto", body="message Money {}"),
    "money/BUILD.bazel": """
load("@krpc//:defs.bzl", "krpc_cc_library")
krpc_cc_library(name = "money", srcs = ["money.proto"], visibility = ["//visibility:public"])
""",
    "till/api/till.proto": proto(
        "money/money.proto",
        "kudu/rpc/rpc_header.proto",
        body="service Till { rpc Pay(Money) returns (Money) { option (kudu.rpc.track_rpc_result) = true; } }",
    ),
    "till/main.cc": """
#include <krpc/http.h>
#include <krpc/server.h>
#include "till/api/till.service.h"
int main() {
  krpc::Server server;
  krpc::AddHttp(server);
  server.AddService(std::make_shared<UnimplementedTill>());
  return server.Start("127.0.0.1:0").ok() ? 0 : 1;
}
""",
    "till/BUILD.bazel": """
load("@krpc//:defs.bzl", "krpc_cc_library")
load("@rules_cc//cc:defs.bzl", "cc_binary")
krpc_cc_library(name = "rpc", srcs = ["api/till.proto"], deps = ["//money", "@krpc//:kudu_compat"], options = ["mocks"])
cc_binary(name = "till", srcs = ["main.cc"], deps = [":rpc", "@krpc//:http"])
""",
}


class BazelTest(ProjectTest):
    def offline_flags(self):
        modules = self.new_project()
        with zipfile.ZipFile(conda_tool("bazel-real")) as bazel:
            bazel.extractall(modules.source, [name for name in bazel.namelist() if name.startswith("platforms/")])
        shutil.copytree("/usr/share/bazel/rules/cc/cc", modules.source / "rules_cc/cc")
        names = ["platforms", "rules_cc", *UNUSED_MODULES]
        modules.write({f"{name}/MODULE.bazel": f'module(name = "{name}")' for name in names})
        modules.write(ADDITIONS)
        folder = modules.source.rename(self.scratch / "modules")
        return [
            *(f"--override_module={name}={folder / name}" for name in names),
            f"--registry={folder.as_uri()}",
            "--experimental_repository_disable_download",
            "--noenable_workspace",
        ]

    def test_the_first_service_and_one_with_imports_and_other_libraries(self):
        # Neither pkg-config's users nor conda-forge's script for Bazel can take spaces in paths.
        prefix = self.prefix.rename(self.scratch / "prefix")
        folder = self.new_project(CALCULATOR).write(SHOP).source.rename(self.scratch / "project")
        module = folder / "MODULE.bazel"
        module.write_text(module.read_text().replace("/opt/krpc/lib", str(prefix / LIBDIR)))
        bazel = [conda_tool("bazel"), "--batch", "--ignore_all_rc_files", f"--output_base={self.scratch}/bazel"]
        bazel.append(f"--server_javabase={conda_tool('java').resolve().parents[1]}")
        linking = [f"--linkopt={flag}" for flag in LINK_FLAGS.split()]
        run(*bazel, "build", "--cxxopt=-std=c++20", *linking, *self.offline_flags(), "//...", cwd=folder)
        run(folder / "bazel-bin/calculator")
        run(folder / "bazel-bin/till/till")
        self.assertTrue((folder / "bazel-bin/till/api/till.mock.h").is_file())
