"""Every C++, Java, proto and CMake block in the manual is an excerpt of a file that the tests build.

The line before a block names the file: `<!-- from: PATH -->`. The block is consecutive lines of it, less their common
indentation. A line that is only `// ...` or `# ...` skips ahead.
"""

import re
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(?P<before>[^\n]*)\n *```(?P<language>[\w+]*)\n(?P<code>.*?)^ *```$", re.DOTALL | re.MULTILINE)
CHECKED_LANGUAGES = {"cpp", "c++", "cc", "cxx", "proto", "protobuf", "cmake", "make", "makefile", "java"}
SKIP = re.compile(r"^ *(?://|#) \.\.\.\n", re.MULTILINE)


def is_excerpt(code, text):
    lines = text.splitlines(keepends=True)
    start = 0
    for piece in SKIP.split(code):
        wanted = textwrap.dedent(piece).strip("\n")
        count = len(wanted.splitlines())
        ends = (
            first + count
            for first in range(start, len(lines) + 1)
            if textwrap.dedent("".join(lines[first : first + count])).strip("\n") == wanted
        )
        start = next(ends, None)
        if start is None:
            return False
    return True


def mistakes_in(markdown):
    for block in BLOCK.finditer("\n" + markdown):
        if block["language"].lower() not in CHECKED_LANGUAGES:
            continue
        source = re.fullmatch(r" *<!-- from: ((?:docs/examples|tests|jni/fe/src/test)/\S+) -->", block["before"])
        if not source:
            yield f"no <!-- from: PATH --> under docs/examples/ or tests/ before:\n{block['code']}"
        elif not (ROOT / source[1]).is_file():
            yield f"{source[1]} does not exist"
        elif not is_excerpt(block["code"], (ROOT / source[1]).read_text()):
            yield f"not an excerpt of {source[1]}:\n{block['code']}"


class DocsTest(unittest.TestCase):
    def test_the_manual(self):
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
            with self.subTest(page.name):
                mistakes = list(mistakes_in(page.read_text()))
                self.assertFalse(mistakes, "\n".join(mistakes))

    def test_the_check_finds_each_kind_of_mistake(self):
        source = "<!-- from: docs/examples/calculator/calculator.proto -->\n"
        for markdown, count in [
            (source + "```proto\nint64 x = 1;\n// ...\nint64 sum = 1;\n```\n", 0),
            ("```text\nanything\n```\n", 0),
            (source + "```proto\nint64 sum = 1;\n// ...\nint64 x = 1;\n```\n", 1),
            (source + "```proto\nint32 x = 1;\n```\n", 1),
            ("```sh\nls\n```\n```cpp\nint x;\n```\n", 1),
            ("<!-- from: tests/absent.cc -->\n```cpp\nint x;\n```\n", 1),
        ]:
            self.assertEqual(len(list(mistakes_in(markdown))), count, markdown)
