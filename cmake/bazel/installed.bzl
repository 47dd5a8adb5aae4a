"""Makes a repository of the installation that this module lies in, with a library for each module of pkg-config."""

_HEAD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(["bin/protoc", "bin/protoc-gen-krpc"])
"""

# The archives are inputs so that a new installation links programs again.
_LIBRARY = """
cc_library(
    name = {name},
    hdrs = glob(["krpc/**", "kudu/**"]),
    includes = ["."],
    linkopts = {linkopts},
    additional_linker_inputs = glob(["lib/*"]),
    visibility = ["//visibility:public"],
)
"""

def _pkg_config(ctx, folder, *arguments):
    path = "{}:{}".format(folder, ctx.os.environ.get("PKG_CONFIG_PATH", ""))
    result = ctx.execute(["pkg-config"] + list(arguments), environment = {"PKG_CONFIG_PATH": path})
    if result.return_code != 0:
        fail("KRPC needs pkg-config, which failed:", result.stderr)
    return result.stdout.strip()

def _installed_krpc(ctx):
    libdir = ctx.path(Label("//:MODULE.bazel")).realpath.dirname.dirname.dirname
    modules = libdir.get_child("pkgconfig")
    protoc = ctx.which("protoc")
    if not protoc:
        fail("KRPC needs protoc on the PATH (on Debian: protobuf-compiler).")
    ctx.symlink(protoc, "bin/protoc")
    ctx.symlink(_pkg_config(ctx, modules, "--variable=plugin", "krpc"), "bin/protoc-gen-krpc")
    includedir = _pkg_config(ctx, modules, "--variable=includedir", "krpc")
    for folder in ["krpc", "kudu"]:
        ctx.symlink(includedir + "/" + folder, folder)
    for file in libdir.readdir():
        if file.basename.startswith("libkrpc_"):
            ctx.symlink(file, "lib/" + file.basename)

    build = _HEAD
    for file in modules.readdir():
        module = file.basename.removesuffix(".pc")
        if module == "krpc" or module.startswith("krpc-"):
            name = module[len("krpc-"):].replace("-", "_") or "runtime"
            linkopts = [word for word in _pkg_config(ctx, modules, "--libs", module).split(" ") if word]
            build += _LIBRARY.format(name = repr(name), linkopts = linkopts)
    ctx.file("BUILD.bazel", build)

installed_krpc = repository_rule(implementation = _installed_krpc, environ = ["PKG_CONFIG_PATH"], local = True)
