"""Runs protoc with the plugin, and a compiler on the output. CMakeLists.txt passes the tools in the environment."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
KUDU_PROTOS = ROOT / "runtime/kudu_compat/proto"
CXX = os.environ.get("KRPC_CXX", "g++")
PROTOC = os.environ.get("KRPC_PROTOC", "protoc")
PROTOBUF_INCLUDE = os.environ.get("KRPC_PROTOBUF_INCLUDE", "/usr/include")
# Naming /usr/include would move it ahead of the C++ library's folders.
INCLUDES = [
    f"-I{ROOT / 'runtime/include'}",
    *([] if PROTOBUF_INCLUDE == "/usr/include" else ["-isystem", PROTOBUF_INCLUDE]),
]
# Editions that this protoc has. Its version reads "3.21.12", and from the next release on "22.0".
PROTOC_RELEASE = int(re.search(r" (?:3\.)?(\d+)", subprocess.check_output([PROTOC, "--version"], text=True))[1])
EDITIONS = [edition for edition, release in [("2023", 27), ("2024", 32)] if release <= PROTOC_RELEASE]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Woverloaded-virtual", "-Wnon-virtual-dtor", "-Werror"]
if "clang" in Path(CXX).name:
    WARNINGS.append("-Wno-nullability-extension")  # Recent releases of protoc write _Nonnull.
# The GNU dialect has every macro and keyword of the standard one, and a few more.
FLAGS = ["-std=gnu++20", *WARNINGS, *INCLUDES]

# Everything that generated code, and a program that uses it, brings in.
COMMON_HEADERS = "".join(
    f"#include <{header}>\n"
    for header in (
        "google/protobuf/descriptor.pb.h",
        "google/protobuf/generated_message_bases.h",
        "google/protobuf/service.h",
        "google/protobuf/struct.pb.h",
        "krpc/client.h",
        "krpc/proxy.h",
        "krpc/server.h",
        "krpc/service.h",
    )
)

KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete do
double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires return
short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef
typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
""".split()  # noqa: SIM905

Result = subprocess.CompletedProcess[str]


def run(command: Sequence[object], stdin: str = "") -> Result:
    words = [str(word) for word in command]
    return subprocess.run(
        words, input=stdin, capture_output=True, text=True, errors="replace", timeout=500, check=False
    )


@functools.cache
def precompiled_header() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="krpc-pch-"))
    atexit.register(shutil.rmtree, folder)
    header = folder / "common.h"
    header.write_text(COMMON_HEADERS)
    result = run([CXX, *FLAGS, "-x", "c++-header", header, "-o", f"{header}.gch"])
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return header


class Workspace:
    """A folder of schemas, and one for the output."""

    def __init__(self, folder: Path, schemas: Path) -> None:
        self.schemas = schemas
        self.out = folder / "out"
        self.out.mkdir()

    def protos(self) -> list[str]:
        return sorted(str(path.relative_to(self.schemas)) for path in self.schemas.rglob("*.proto"))

    def generate(self, options: str = "pb", protos: Iterable[str] = (), arguments: Iterable[str] = ()) -> Result:
        roots = [f"-I{root}" for root in (self.schemas, KUDU_PROTOS, PROTOBUF_INCLUDE)]
        plugin = f"--plugin=protoc-gen-krpc={os.environ['KRPC_PLUGIN']}"
        output = [f"--krpc_out={self.out}", f"--krpc_opt={options}"] if options else [f"--krpc_out={self.out}"]
        return run([PROTOC, plugin, *roots, *output, *arguments, *(list(protos) or self.protos())])

    def read(self, name: str) -> str:
        return (self.out / name).read_text()

    def stub_sources(self) -> list[Path]:
        return sorted([*self.out.rglob("*.service.cc"), *self.out.rglob("*.proxy.cc")])

    def compile(self, code: str, flags: Iterable[str] = (), precompiled: bool = True) -> Result:
        if not (self.out / "kudu/rpc/rpc_header.pb.h").exists():
            run(
                [
                    PROTOC,
                    f"-I{KUDU_PROTOS}",
                    f"-I{PROTOBUF_INCLUDE}",
                    f"--cpp_out={self.out}",
                    "kudu/rpc/rpc_header.proto",
                ]
            )
        header = ["-include", precompiled_header()] if precompiled else []
        return run([CXX, *FLAGS, *flags, *header, f"-I{self.out}", "-fsyntax-only", "-x", "c++", "-"], code)

    def compile_stubs(self, more_code: str = "", flags: Iterable[str] = ()) -> Result:
        """All sources in one translation unit, which is quick and also shows that their names do not meet."""
        files = [*self.stub_sources(), *sorted(self.out.rglob("*.mock.h"))]
        return self.compile("".join(f'#include "{file}"\n' for file in files) + more_code, flags)


class GeneratorTest(unittest.TestCase):
    def workspace(self, schemas: "Path | Mapping[str, str | bytes]") -> Workspace:
        folder = Path(tempfile.mkdtemp(prefix="krpc-generator-"))
        self.addCleanup(shutil.rmtree, folder)
        if isinstance(schemas, Path):
            return Workspace(folder, schemas)
        for name, text in schemas.items():
            path = folder / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Workspace(folder, folder / "in")

    def assert_ok(self, result: Result) -> None:
        self.assertEqual(result.returncode, 0, result.stderr[:4000])

    def assert_refused(self, files, position, *words, options="pb"):
        workspace = self.workspace(files)
        result = workspace.generate(options)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rf"--krpc_out: {position}[^\n]+; \w+")
        for word in words:
            self.assertIn(word, result.stderr)
        self.assertEqual(list(workspace.out.iterdir()), [])
        return workspace

    def method_names(self, methods):
        """From the name on the wire to the one in C++."""
        workspace = self.generated({"a.proto": proto2("message M {}\n" + service(methods))})
        rows = re.findall(r'&SIf_*::(\w+)>\("(\w+)"', workspace.read("a.service.cc"))
        return workspace, {wire: cpp for cpp, wire in rows}

    def generated(self, schemas: "Path | Mapping[str, str | bytes]", options: str = "pb") -> Workspace:
        workspace = self.workspace(schemas)
        self.assert_ok(workspace.generate(options))
        return workspace


def service(methods, name="S"):
    return f"service {name} {{\n" + "".join(f"rpc {method}(.p.M) returns (.p.M);\n" for method in methods) + "}\n"


def proto2(body: str, package: str = "p") -> str:
    """A file whose `body` starts on line 3."""
    return 'syntax = "proto2";\n' + (f"package {package};" if package else "") + "\n" + body
