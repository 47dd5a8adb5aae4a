"""The manual's links lead somewhere, and its C++, Java, proto and CMake blocks are excerpts of what the tests build.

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
LINK = re.compile(r"\]\((?!https?://)(?P<path>[^)#]*)(?:#(?P<anchor>[^)]*))?\)")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/*/README.md")])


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


def without_blocks(markdown):
    return BLOCK.sub(r"\g<before>", "\n" + markdown)


def anchors_of(markdown):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", without_blocks(markdown), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links_in(markdown, folder):
    for link in LINK.finditer(re.sub(r"`[^`]*`", "", without_blocks(markdown))):
        target = folder / link["path"]
        if not target.exists():
            yield f"{link['path']} does not exist"
        elif link["anchor"] and link["anchor"] not in anchors_of(target.read_text() if link["path"] else markdown):
            yield f"{link['path'] or 'this page'} has no heading #{link['anchor']}"


class DocsTest(unittest.TestCase):
    def test_the_manual(self):
        for page in PAGES:
            with self.subTest(str(page.relative_to(ROOT))):
                text = page.read_text()
                mistakes = [*mistakes_in(text), *broken_links_in(text, page.parent)]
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

    def test_the_check_finds_broken_links(self):
        for markdown, count in [
            ("[a](../README.md#krpc) [b](examples/) [c](https://example.org/absent)", 0),
            ("## The `krpc` command, a how-to\n[a](#the-krpc-command-a-how-to)", 0),
            ("`[](int x)`\n```text\n[](int y)\n```\n", 0),
            ("[a](absent.md) [b](../README.md#absent)", 2),
            ("```sh\n# Comment\n```\n[a](#comment)", 1),
        ]:
            self.assertEqual(len(list(broken_links_in(markdown, ROOT / "docs"))), count, markdown)
