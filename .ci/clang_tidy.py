"""Runs clang-tidy on source files in parallel, and skips those that passed before with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
CLANG_TIDY = "clang-tidy-22"
# Our own folders only: generated headers are under build/.
HEADER_FILTER = f"^{re.escape(str(ROOT))}/(protoc-gen-krpc|runtime|services|jni|tests|docs)/"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def generate_headers(build_dir: Path) -> None:
    """Builds what must exist before each target's sources are compiled, and not the targets themselves."""
    targets = output_of("ninja", "-C", build_dir, "-t", "targets", "all")
    prerequisites = re.findall(r"^cmake_object_order_depends_target_\S+(?=:)", targets, re.MULTILINE)
    subprocess.run(["ninja", "--quiet", "-C", build_dir, "krpc_pch", "krpc_gtest_pch", *prerequisites], check=True)


def is_batch(unit: Path) -> bool:
    return unit.parent.name == "Unity"


def sources_of(unit: Path) -> list[Path]:
    """The files that a translation unit compiles. A unity batch is checked whole, which is many times quicker."""
    names = re.findall(r'#include "(.+)"', unit.read_text()) if is_batch(unit) else [unit]
    return [Path(name).resolve() for name in names]


def clang_flags(command: str) -> list[str]:
    """The flags of a compile command, without its files."""
    flags = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c"):
            next(words)
        else:
            flags.append(word)
    return flags


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest() if path.exists() else b""


@functools.cache
def version() -> str:
    return output_of(CLANG_TIDY, "--version")


def fingerprint(flags: list[str], depfile: Path) -> str:
    """A hash of all that decides clang-tidy's verdict. The depfile lists what its last run read."""
    key = hashlib.sha256(repr([version(), flags]).encode())
    for path in [__file__, str(CONFIG), *shlex.split(depfile.read_text().replace("\\\n", " "))[1:]]:
        key.update(digest(Path(path)))
    return key.hexdigest()


def check(unit: Path, command: str, cache_dir: Path) -> bool:
    flags = clang_flags(command)
    record = cache_dir / hashlib.sha256(bytes(unit)).hexdigest()
    depfile = record.with_suffix(".d")
    if record.exists() and record.read_text() == fingerprint(flags, depfile):
        return True
    record.unlink(missing_ok=True)
    options = ["--quiet", f"--config-file={CONFIG}", f"--header-filter={HEADER_FILTER}"]
    left_out = ["bugprone-suspicious-include", "google-global-names-in-headers"] if is_batch(unit) else []
    if sources_of(unit)[0].is_relative_to(ROOT / "tests"):
        # A test should be clear rather than fast. The other two read the whole precompiled header, a second each time.
        left_out += ["performance-*", "modernize-deprecated-headers", "modernize-use-using"]
    options.append("--checks=" + ",".join(f"-{name}" for name in left_out))
    line: list[str | Path] = [CLANG_TIDY, *options, unit, "--", *flags, f"-Wp,-MD,{depfile}"]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"FAILED {os.path.relpath(unit)}\n{result.stdout}{result.stderr}", flush=True)
        return False
    record.write_text(fingerprint(flags, depfile))
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_dir", type=Path, help="a build folder of the preset asan")
    parser.add_argument("files", type=Path, nargs="+", help="headers are checked through the sources that use them")
    arguments = parser.parse_args()

    generate_headers(arguments.build_dir)
    entries = json.loads((arguments.build_dir / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    unit_of = {source: unit for unit in commands for source in sources_of(unit)}
    cache_dir = arguments.build_dir.resolve() / "clang-tidy-passed"
    cache_dir.mkdir(exist_ok=True)

    sources = {file.resolve() for file in arguments.files if file.suffix == ".cc"}
    strays = sorted(sources - unit_of.keys())
    for source in strays:
        print(f"{source}: no CMake target compiles this. Add it to one, with EXCLUDE_FROM_ALL if need be.")
    units = sorted({unit_of[source] for source in sources & unit_of.keys()})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(unit, commands[unit], cache_dir), units))
    print(f"{sum(passed)} of {len(passed)} translation units pass")
    return 0 if passed and all(passed) and not strays else 1


if __name__ == "__main__":
    sys.exit(main())
