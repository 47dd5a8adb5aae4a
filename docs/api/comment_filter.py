"""Prints a header with its plain // comments in Doxygen's form. Usage: comment_filter.py HEADER"""

import re
import sys
from collections.abc import Iterable, Iterator

LINE = re.compile(r'(?P<code>(?:"(?:\\.|[^"\\])*"|[^"])*?)//(?P<text>.*)')
NOT_FOR_READERS = re.compile(r" (namespace\b|NOLINT|clang-format)")


def escaped(text: str) -> str:
    """Our comments have no markup but `code`, so what Doxygen would take for a command or for HTML is plain text."""
    return re.sub(r"`[^`]*`|([\\@&$#<>%])", lambda found: "\\" + found[1] if found[1] else found[0], text)


def converted(lines: Iterable[str]) -> Iterator[str]:
    trailing_column = None  # Of a comment after code, which the next line may go on with.
    for number, line in enumerate(lines):
        comment = LINE.fullmatch(line)
        if not comment or NOT_FOR_READERS.match(comment["text"]):
            trailing_column = None
            yield line
            continue
        code = comment["code"]
        trailing_column = len(code) if code.strip() or len(code) == trailing_column else None
        mark = "///" if trailing_column is None else "///<"
        if number == 0:  # A comment on the first line is about the whole header.
            mark = "/// \\file\n/// \\brief"
        yield code + mark + escaped(comment["text"])


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as header:
        source = re.sub(r"(?<=\d)'(?=\d)", "", header.read())  # Doxygen takes the ' in 1'000 for a quote.
    sys.stdout.buffer.write("".join(line + "\n" for line in converted(source.splitlines())).encode())
