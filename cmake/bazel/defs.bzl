"""krpc_cc_library, which turns .proto files into a C++ library."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _import_name(file):
    """A file's path from the top of its repository."""
    return file.short_path.split("/", 2)[2] if file.short_path.startswith("../") else file.short_path

def _generate(ctx):
    kinds = ["pb.h", "pb.cc", "service.h", "service.cc", "proxy.h", "proxy.cc"]
    if "mocks" in ctx.attr.options:
        kinds.append("mock.h")
    outputs = [
        ctx.actions.declare_file(file.basename.removesuffix("proto") + kind, sibling = file)
        for file in ctx.files.srcs
        for kind in kinds
    ]

    # A library passes its schemas on among its headers.
    headers = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    schemas = ctx.files.srcs + [file for file in headers.to_list() if file.extension == "proto"]
    out_dir = ctx.bin_dir.path + "/" + ctx.label.workspace_root
    arguments = ["--plugin=" + ctx.file._plugin.path, "--cpp_out=" + out_dir, "--krpc_out=" + out_dir]
    arguments += ["--krpc_opt=" + option for option in ctx.attr.options]
    arguments += ["-I{}={}".format(_import_name(file), file.path) for file in schemas]
    ctx.actions.run(
        executable = ctx.file._protoc,
        arguments = arguments + [_import_name(file) for file in ctx.files.srcs],
        inputs = schemas,
        tools = [ctx.file._plugin],
        outputs = outputs,
        mnemonic = "KrpcGenerate",
    )
    return [OutputGroupInfo(
        headers = [file for file in outputs if file.extension == "h"],
        sources = [file for file in outputs if file.extension == "cc"],
    )]

_krpc_generate = rule(
    implementation = _generate,
    attrs = {
        "srcs": attr.label_list(allow_files = [".proto"], allow_empty = False),
        "deps": attr.label_list(providers = [CcInfo]),
        "options": attr.string_list(),
        "_plugin": attr.label(default = "@installed//:bin/protoc-gen-krpc", allow_single_file = True),
        "_protoc": attr.label(default = "@installed//:bin/protoc", allow_single_file = True),
    },
)

def krpc_cc_library(name, srcs, deps = [], options = [], **kwargs):
    """A cc_library with the messages, services and proxies of `srcs`, linked to the runtime.

    Args:
      name: The library's name.
      srcs: The .proto files, which are in this package.
      deps: The libraries of the files that they import.
      options: The plugin's options.
      **kwargs: Passed to cc_library.
    """
    generated = name + "_generated"
    common = {"testonly": kwargs.get("testonly"), "visibility": ["//visibility:private"]}
    _krpc_generate(name = generated, srcs = srcs, deps = deps, options = options, **common)
    for group in ["headers", "sources"]:
        native.filegroup(name = generated + "_" + group, srcs = [generated], output_group = group, **common)
    cc_library(
        name = name,
        srcs = [generated + "_sources"],
        hdrs = [generated + "_headers"],
        textual_hdrs = srcs,
        deps = deps + [Label("//:runtime")],
        linkstatic = True,
        **kwargs
    )
