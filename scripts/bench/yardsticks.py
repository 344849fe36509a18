"""Other ways to learn what inputs do. Each function returns the seconds that one input takes."""

import os
import re
import shutil
import struct
import time
from pathlib import Path

from common import ROOT, measure, on_cores, run


def program(target: str) -> Path:
    return ROOT / "build" / target / f"{target}_fuzzer"


def stock_route(target: str, inputs: list[bytes], work: Path) -> float:
    """Runs the program, merges its profile and exports that as lcov."""
    binary = program(target)
    version = re.search(rb"clang version (\d+)", binary.read_bytes())
    suffix = version.group(1).decode() if version else ""
    export = [f"llvm-cov-{suffix}", "export", "-format=lcov", "-skip-expansions", f"-instr-profile={work}/merged"]
    start = time.perf_counter()
    with on_cores(1):
        for data in inputs:
            (work / "input").write_bytes(data)
            run([binary, work / "input"], env={"LLVM_PROFILE_FILE": str(work / "raw")})
            run([f"llvm-profdata-{suffix}", "merge", "-sparse", work / "raw", "-o", work / "merged"])
            run([*export, binary])
    return (time.perf_counter() - start) / len(inputs)


def bare_loop(target: str, inputs: list[bytes], work: Path, forks: bool) -> float:
    binary, library = program(target), work / "bare.so"
    if not library.exists():
        run(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("bare_loop.c"), "-o", library])
    symbols = {fields[-1]: fields[0] for fields in map(str.split, run(["nm", binary]).decode().splitlines())}
    names = ["_start", "LLVMFuzzerTestOneInput", "__start___llvm_prf_cnts", "__stop___llvm_prf_cnts"]
    arguments = [symbols[name] for name in names] + ["fork"] * forks
    (work / "inputs").write_bytes(b"".join(struct.pack("<I", len(data)) + data for data in inputs))
    with (work / "inputs").open("rb") as stdin, on_cores(1):
        seconds, _ = measure([binary, *arguments], stdin=stdin, env={"LD_PRELOAD": str(library), "LD_BIND_NOW": "1"})
    return seconds / len(inputs)


def build_for_afl(target: str) -> Path:
    """Builds the same sources with AFL++'s edge coverage, once."""
    sources, binary = ROOT / "build" / target / "src", ROOT / "build" / target / f"{target}_afl"
    if not binary.exists() or binary.stat().st_mtime < program(target).stat().st_mtime:
        print(f"Compiling {target} for AFL++")
        # The stamp's last line has the directory and then the flags of the coverage build.
        flags = program(target).with_name(f"{target}.stamp").read_text().rsplit(f"{target}/src ", 1)[1].split()
        flags = [flag for flag in flags if not flag.startswith(("-g", "-fprofile", "-fcoverage"))]
        environment = os.environ | {"AFL_DONT_OPTIMIZE": "1"}
        run(["afl-clang-fast", *sources.rglob("*.c"), *flags, "-o", binary], cwd=sources, env=environment)
    return binary


def afl_showmap(target: str, inputs: list[bytes], work: Path) -> float:
    """Uses persistent mode and shared memory, and writes one map for all inputs."""
    command: list[str | Path] = ["afl-showmap", "-q", "-C", "-i", work / "afl", "-o", work / "map", "--"]
    shutil.rmtree(work / "afl", ignore_errors=True)
    (work / "afl").mkdir()
    for number, data in enumerate(inputs):
        (work / "afl" / str(number)).write_bytes(data)
    binary = build_for_afl(target)
    with on_cores(1):
        return measure([*command, binary], cwd=work)[0] / len(inputs)
