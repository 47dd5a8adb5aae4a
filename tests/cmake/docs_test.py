"""The manual's links lead somewhere, and its C++, Java, proto and CMake blocks are excerpts of what the tests build.

The line before a block names the file: `<!-- from: PATH -->`. The block is consecutive lines of it, less their common
indentation. A line that is only `// ...` or `# ...` skips ahead.
"""

import html
import re
import subprocess
import sys
import tempfile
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
        if block["language"].lower() not in CHECKED_LANGUAGES and "<!-- from:" not in block["before"]:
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

    def test_the_index_lists_every_page(self):
        index = ROOT / "docs/README.md"
        listed = {index.parent / link["path"] for link in LINK.finditer(index.read_text())}
        pages = set(ROOT.glob("docs/**/*.md")) - {index, ROOT / "docs/api/index.md"}
        self.assertEqual(pages - listed, set(), "add these to docs/README.md")

    def test_the_check_finds_each_kind_of_mistake(self):
        source = "<!-- from: docs/examples/calculator/calculator.proto -->\n"
        for markdown, count in [
            (source + "```proto\nint64 x = 1;\n// ...\nint64 sum = 1;\n```\n", 0),
            ("```text\nanything\n```\n", 0),
            (source + "```proto\nint64 sum = 1;\n// ...\nint64 x = 1;\n```\n", 1),
            (source + "```proto\nint32 x = 1;\n```\n", 1),
            (source + "```yaml\nx: 1\n```\n", 1),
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


class ReferenceTest(unittest.TestCase):
    """What `./dev docs` makes."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="api reference ")))
        subprocess.run([sys.executable, "-B", ROOT / "docs/api/generate.py", cls.folder], check=True)

    def text_of(self, page):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", (self.folder / page).read_text())).split())

    def test_each_name_on_the_first_page_has_a_page(self):
        names = re.findall(r"krpc::[\w:]+", (ROOT / "docs/api/index.md").read_text())
        linked = re.findall(r'<a class="el"[^>]*>([^<]*)</a>', (self.folder / "index.html").read_text())
        self.assertLessEqual({"krpc::Client", "krpc::Server", "krpc::Status", *names}, set(linked))

    def test_each_comment_is_with_what_it_describes(self):
        for header, comment, page, name in [
            ("server.h", r"\n\n// (.*)\n(?://.*\n)*class \w+ Server ", "classkrpc_1_1Server", "Class Reference"),
            ("retry_policy.h", r"// (.*)\n *int max_attempts", "structkrpc_1_1RetryPolicy", r"max_attempts = \d+"),
            ("balancing.h", r"kRoundRobin, *// (.*)", "namespacekrpc", "kRoundRobin"),
            ("stream.h", r"\A// (.*)", "stream_8h", "Detailed Description"),
        ]:
            text = re.search(comment, (ROOT / "runtime/include/krpc" / header).read_text())[1].replace("`", "")
            self.assertRegex(self.text_of(f"{page}.html"), f"{name} {re.escape(text)}")

    def test_headers_are_named_as_users_include_them(self):
        self.assertIn("#include <krpc/server.h>", self.text_of("classkrpc_1_1Server.html"))
        self.assertIn("#include <krpc/testing/network.h>", self.text_of("classkrpc_1_1testing_1_1Network.html"))

    def test_internals_are_left_out(self):
        self.assertEqual(list(self.folder.glob("*krpc_1_1*internal*")), [])
