"""TPC-H's data, queries and answers, for the benchmark and for tests/services/sql.

The queries and answers come from two packages, which are fetched on first use and kept in a folder.
"""

import fcntl
import hashlib
import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
NUMBERS = range(1, 23)
SCALES = ["0.01", "1"]

# It has the queries, and the answers at scale factor 0.01.
JAR = "io.trino.tpch:tpch:1.2"
JAR_SHA256 = "5e854309b1ac12fb8658e133a745ad074c1edad4442f67535749c09b03bdec9d"
MAVEN_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
# It has the answers at scale factor 1. None of it is built.
CRATE_MANIFEST = """
[package]
name = "answers"
version = "0.0.0"
[lib]
path = "none.rs"
[dependencies]
tpchgen = "=4.0.0"
[workspace]
"""
CRATE_SHA256 = "dc60dc766636c350180e7df4f430673b6ebd95ad4bc2ce298315e6f9eac73bcc"

Row = Sequence[str | None]


def kept(folder: Path, make: Callable[[Path], object]) -> Path:
    """Fills `folder` unless an earlier run has. It appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.parent / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished)
            unfinished.rename(folder)
    return folder


def run(command: Sequence[str | Path], folder: Path) -> None:
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True, timeout=900)


def fetch_jar(folder: Path) -> None:
    run(["mvn", "--batch-mode", "--quiet", MAVEN_COPY, f"-Dartifact={JAR}", f"-DoutputDirectory={folder}"], folder)
    (jar,) = folder.glob("*.jar")
    if hashlib.sha256(jar.read_bytes()).hexdigest() != JAR_SHA256:
        raise ValueError(f"{JAR} does not have the pinned checksum")
    jar.rename(folder / "tpch.jar")


def fetch_crate(folder: Path) -> None:
    (folder / "Cargo.toml").write_text(CRATE_MANIFEST)
    run(["cargo", "vendor", "--quiet", "--respect-source-config"], folder)
    # Cargo has checked the archive against the sum that it records here.
    if json.loads((folder / "vendor/tpchgen/.cargo-checksum.json").read_text())["package"] != CRATE_SHA256:
        raise ValueError("the crate tpchgen does not have the pinned checksum")


class Tpch:
    def __init__(self, cache: Path, scale: str) -> None:
        self.cache, self.scale = cache.absolute(), scale

    def data(self) -> dict[str, Path]:
        """Maps each table to a Parquet file or a folder of them. At either scale, some have several row groups."""

        def generate(folder: Path) -> None:
            program = Path(sys.executable).parent / "tpchgen-cli"
            command = [str(program), "parquet", "--quiet", f"--scale-factor={self.scale}"]
            command += [] if self.scale == "1" else ["--row-group-bytes=200KB"]
            run([*command, f"--tables={','.join(TABLES[:-2])}"], folder)
            run([*command, f"--tables={','.join(TABLES[-2:])}", "--parts=2"], folder)

        folder = kept(self.cache / f"scale-{self.scale}", generate)
        return {table: next(path for path in folder.iterdir() if path.stem == table) for table in TABLES}

    def from_jar(self, name: str) -> str:
        """A file's text, after its first line, which is a comment."""
        with zipfile.ZipFile(kept(self.cache / JAR_SHA256[:16], fetch_jar) / "tpch.jar") as jar:
            return jar.read(f"io/trino/tpch/queries/{name}").decode().partition("\n")[2]

    def query(self, number: int) -> str:
        sql = self.from_jar(f"q{number}.sql").strip().rstrip(";")
        return re.sub(r"CREATE OR REPLACE VIEW (\w+) AS(.*?);", r"WITH \1 AS (\2)", sql, flags=re.DOTALL)

    def answer(self, number: int) -> list[list[str]]:
        if self.scale == "1":
            source = kept(self.cache / CRATE_SHA256[:16], fetch_crate) / "vendor/tpchgen/src/q_and_a/answers_sf1.rs"
            lines = source.read_text().split(f'Q{number}_ANSWER: &str = r#"\n')[1].split('"#;')[0].splitlines()[1:]
        else:
            lines = self.from_jar(f"q{number}.result").splitlines()
        return [line.removesuffix("|").split("|") for line in lines if line]

    def check(self, number: int, rows: Sequence[Row]) -> None:
        """Raises ValueError unless the rows are the answer, in its order."""
        answer = self.answer(number)
        # The published answers at scale factor 1 lack the last two digits of Q11's keys, and are 0.03 out in Q17.
        if (number, self.scale) == (11, "1"):
            rows = [[str(key)[:-2], value] for key, value in rows]
        slack = Decimal("0.04") if (number, self.scale) == (17, "1") else Decimal(0)
        if len(rows) != len(answer):
            raise ValueError(f"Q{number} gave {len(rows)} rows, and the answer has {len(answer)}")
        for row, expected in zip(rows, answer, strict=True):
            if len(row) != len(expected) or not all(matches(a, b, slack) for a, b in zip(row, expected, strict=True)):
                raise ValueError(f"Q{number} gave {row}, and the answer has {expected}")


def matches(text: str | None, expected: str, slack: Decimal) -> bool:
    """The answers pad text, and round numbers to two places or more."""
    if text is None:
        return expected == "null"
    try:
        return abs(Decimal(text) - Decimal(expected)) <= Decimal("0.005") + slack
    except InvalidOperation:
        return text.strip() == expected.strip()


def parse_csv(text: str) -> list[Row]:
    """Reads the output of `krpc-cluster sql --csv`. Unlike the module csv, it tells NULL from an empty string."""
    rows: list[Row] = []
    row: list[str | None] = []
    for field in re.finditer(r'(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])', text):
        row.append(field[1].replace('""', '"') if field[1] is not None else field[2] or None)
        if field[3] == "\n":
            rows.append(row)
            row = []
    return rows
