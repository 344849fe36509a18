"""Other ways to learn what inputs do. Each returns the seconds that it takes."""

import shutil
import struct
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from builds import clang_version, library, program, rebuild
from common import CORES, measure, on_core, run


def each(way: Callable[[list[bytes]], float], inputs: list[bytes]) -> float:
    """Returns the seconds for one input, without the way's start-up."""
    return (way(inputs) - way(inputs[:1])) / (len(inputs) - 1)


def stock_route(target: str, work: Path, data: bytes) -> float:
    """Runs the program, merges its profile and exports that as lcov."""
    binary, suffix = program(target), clang_version(target)
    export = [f"llvm-cov-{suffix}", "export", "-format=lcov", "-skip-expansions", f"-instr-profile={work}/merged"]
    start = time.perf_counter()
    with on_core(CORES[0]):
        (work / "input").write_bytes(data)
        run([binary, work / "input"], env={"LLVM_PROFILE_FILE": str(work / "raw")})
        run([f"llvm-profdata-{suffix}", "merge", "-sparse", work / "raw", "-o", work / "merged"])
        run([*export, binary])
    return time.perf_counter() - start


@cache
def loop_addresses(binary: Path) -> list[str]:
    symbols = {fields[-1]: fields[0] for fields in map(str.split, run(["nm", binary]).decode().splitlines())}
    names = ["_start", "LLVMFuzzerTestOneInput", "__start___llvm_prf_cnts", "__stop___llvm_prf_cnts"]
    return [symbols[name] for name in names]


def bare_loop(target: str, work: Path, forks: bool, inputs: list[bytes], core: int = CORES[0]) -> float:
    """Runs the harness and copies its counters, and does nothing else."""
    binary = program(target)
    environment = {"LD_PRELOAD": str(library("bare_loop.c", work)), "LD_BIND_NOW": "1"}
    arguments = loop_addresses(binary) + ["fork"] * forks
    stream = work / f"inputs-{core}"
    stream.write_bytes(b"".join(struct.pack("<I", len(data)) + data for data in inputs))
    with on_core(core), stream.open("rb") as stdin:
        return measure([binary, *arguments], stdin=stdin, env=environment)[0]


def afl_showmap(target: str, work: Path, inputs: list[bytes]) -> float:
    """Uses persistent mode and shared memory, and writes one map for all inputs."""
    command: list[str | Path] = ["afl-showmap", "-q", "-C", "-i", work / "afl", "-o", work / "map", "--"]
    shutil.rmtree(work / "afl", ignore_errors=True)
    (work / "afl").mkdir()
    for number, data in enumerate(inputs):
        (work / "afl" / str(number)).write_bytes(data)
    binary = rebuild(target, "afl")
    with on_core(CORES[0]):
        return measure([*command, binary], cwd=work)[0]
