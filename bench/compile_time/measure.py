#!/usr/bin/env python3
"""Reports what files that use weft cost to compile at -O2: CPU seconds, memory and object size."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NATIVE = "-march=native"

# Name, source file, flags.
CASES: list[tuple[str, str, list[str]]] = [
    ("pipeline", "pipeline.cpp", []),
    ("pipeline, static", "pipeline_static.cpp", []),
    ("pipeline, single target", "pipeline.cpp", ["-DWEFT_SINGLE_TARGET", NATIVE]),
    ("pipeline, Eigen Tensor", "pipeline_eigen.cpp", [NATIVE]),
    *((f"chain of {n} ops", "chain.cpp", [f"-DCOUNT={n}"]) for n in (15, 30, 60)),
    *((f"{n} residual blocks", "blocks.cpp", [f"-DCOUNT={n}"]) for n in (2, 4, 8, 12)),
    ("12 residual blocks, with gradients", "blocks.cpp", ["-DCOUNT=12", "-DGRADIENTS"]),
]


def measure(command: list[str]) -> str | None:
    """The table's cells for one compilation, or None if it fails."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "case.o")
        environment = {**os.environ, "CCACHE_DISABLE": "1"}
        process = subprocess.Popen([*command, "-c", "-o", str(output)], env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            return None
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        seconds = usage.ru_utime + usage.ru_stime
        return f"{seconds:7.1f} | {mebibytes:8.0f} | {output.stat().st_size / 2**10:10.0f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cxx", default=os.environ.get("CXX", "c++"), help="the compiler")
    parser.add_argument("--filter", default="", help="a regular expression for the cases' names")
    parser.add_argument("--eigen", default="/usr/include/eigen3", help="Eigen's headers")
    parser.add_argument("flags", nargs="*", help="more compiler flags, after --")
    arguments = parser.parse_args()

    includes = [f"-I{ROOT}/dsl/include", f"-I{ROOT}/backend/include", "-isystem", arguments.eigen]
    common = [arguments.cxx, "-std=c++20", "-O2", *includes]
    cases = [case for case in CASES if re.search(arguments.filter, case[0])]
    if not cases:
        parser.error(f"no case matches {arguments.filter}")
    try:
        version = subprocess.check_output([arguments.cxx, "--version"], text=True)
    except OSError as error:
        parser.error(str(error))

    print(version.splitlines()[0], end="\n\n")
    print(f"| {'File':23} | Seconds | Peak MiB | Object KiB |")
    print(f"|{'-' * 25}|--------:|---------:|-----------:|", flush=True)
    failed = False
    for name, source, flags in cases:
        cells = measure([*common, *flags, *arguments.flags, str(HERE / source)])
        failed |= cells is None
        print(f"| {name:23} | {cells or 'failed | |'} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
