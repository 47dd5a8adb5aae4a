"""Asks the compiler which names the headers of generated code take. Run it to add them to the plugin's lists."""

import re
import textwrap

from harness import COMMON_HEADERS, CXX, INCLUDES, KEYWORDS, PROTOC_RELEASE, ROOT, run

LISTS_FILE = ROOT / "protoc-gen-krpc/system_names.h"
# cpp_names.cc knows these by their form.
BY_FORM = re.compile(r"_[_A-Z].*|(PROTOBUF|GOOGLE_PROTOBUF|ABSL|KRPC)_.*[^_]|SYS_[^A-Z]*[^A-Z_]")
PREAMBLE = """\
// The names that the standard, protobuf and KRPC headers take, as words. tests/protoc-gen-krpc/system_names.py writes
// this file, and only ever adds to it, so that generated names stay as they are.
#pragma once

#include <string_view>

namespace krpc::generator {
"""


def preprocess(*flags: str) -> str:
    result = run([CXX, *flags, *INCLUDES, "-E", "-x", "c++", "-"], COMMON_HEADERS)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return result.stdout


def macros(*flags: str) -> dict[str, str]:
    """Each macro's name, with the rest of its definition."""
    return dict(re.findall(r"^#define (\w+)(.*)$", preprocess("-dM", *flags), re.MULTILINE))


def global_names() -> set[str]:
    """The words of the headers that cannot name a namespace."""
    words = set(re.findall(r"\b[A-Za-z]\w*", preprocess("-std=gnu++20", "-P")))
    candidates = sorted(words - set(KEYWORDS) - set(macros("-std=gnu++20")))
    code = COMMON_HEADERS + '#line 1 "probe"\n' + "".join(f"namespace {name} {{}}\n" for name in candidates)
    all_errors = "-ferror-limit=0" if "clang" in run([CXX, "--version"]).stdout else "-fno-diagnostics-show-caret"
    errors = run([CXX, "-std=gnu++20", all_errors, *INCLUDES, "-fsyntax-only", "-x", "c++", "-"], code).stderr
    return {candidates[int(line) - 1] for line in re.findall(r"^probe:(\d+):\d+: error", errors, re.MULTILINE)}


def read_lists() -> dict[str, set[str]]:
    lists = re.findall(r'(k\w+) = R"\((.*?)\)"', LISTS_FILE.read_text(), re.DOTALL)
    return {name: set(words.split()) for name, words in lists}


def main() -> None:
    lists = read_lists()
    standard = macros("-std=c++20") | macros("-std=c++20", "-O2")
    for name, definition in (macros("-std=gnu++20") | standard).items():
        if BY_FORM.fullmatch(name):
            continue
        if PROTOC_RELEASE > 21:
            # Not the guards of headers, which change with each release, nor the compiler's intrinsics.
            if not re.fullmatch(r"_.*|.*_", name) and not any(name in words for words in lists.values()):
                lists["kLaterMacros"].add(name)
        elif name not in standard:
            lists["kGnuOnlyMacros"].add(name)
        elif definition.startswith("("):
            lists["kFunctionMacros"].add(name)
        else:
            lists["kOwnNameMacros" if definition.strip() == name else "kObjectMacros"].add(name)
    if PROTOC_RELEASE == 21:
        lists["kGlobalNames"] |= global_names()
    blocks = (
        f'\ninline constexpr std::string_view {name} = R"(\n{textwrap.fill(" ".join(sorted(words)), 120)}\n)";\n'
        for name, words in lists.items()
    )
    LISTS_FILE.write_text(PREAMBLE + "".join(blocks) + "\n}  // namespace krpc::generator\n")


if __name__ == "__main__":
    main()
