"""Writes the API reference, as HTML, into a folder. Usage: generate.py FOLDER"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def generate(output: Path) -> int:
    libraries = sorted(
        found.parent for top in ["runtime", "services", "jni"] for found in (ROOT / top).glob("**/include/krpc")
    )
    folders = " ".join(f'"{folder}"' for folder in libraries)
    settings = [
        "@INCLUDE = Doxyfile",
        f'OUTPUT_DIRECTORY = "{output}"',
        f"INPUT = index.md {folders}",
        # So that a header is named as users include it.
        f'STRIP_FROM_PATH = "{HERE}" {folders}',
        f"STRIP_FROM_INC_PATH = {folders}",
    ]
    output.mkdir(parents=True, exist_ok=True)
    return subprocess.run(["doxygen", "-"], input="\n".join([*settings, ""]), text=True, cwd=HERE).returncode


if __name__ == "__main__":
    sys.exit(generate(Path(sys.argv[1]).resolve()))
