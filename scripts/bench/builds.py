"""The binaries that the benchmarks run."""

import os
import re
import tempfile
from pathlib import Path

from common import ROOT, run


def program(target: str) -> Path:
    return ROOT / "build" / target / f"{target}_fuzzer"


def clang_version(target: str) -> str:
    version = re.search(rb"clang version (\d+)", program(target).read_bytes())
    assert version
    return version.group(1).decode()


def rebuild(target: str, kind: str) -> Path:
    """Builds an example's sources again, once: with AddressSanitizer as well, or with AFL++'s edge coverage alone."""
    sources, binary = program(target).with_name("src"), program(target).with_name(f"{target}_{kind}")
    if binary.exists() and binary.stat().st_mtime >= program(target).stat().st_mtime:
        return binary
    print(f"Compiling {binary.name}")
    # The stamp's last line has the directory and then the flags of the coverage build.
    flags = program(target).with_name(f"{target}.stamp").read_text().rsplit(f"{target}/src ", 1)[1].split()
    if kind == "afl":
        command = ["afl-clang-fast", *(flag for flag in flags if not flag.startswith(("-g", "-fprofile", "-fcov")))]
    else:
        command = [f"clang-{clang_version(target)}", *flags, "-fsanitize=address"]
    environment = os.environ | {"AFL_DONT_OPTIMIZE": "1"}
    compiling = [flag for flag in command if flag != "-fsanitize=fuzzer"]  # which is only there to supply main
    with tempfile.TemporaryDirectory() as directory:
        objects = {file: f"{directory}/{file.stem}.o" for file in sources.rglob("*.c")}
        for file, built in objects.items():
            run([*compiling, "-c", file.relative_to(sources), "-o", built], cwd=sources, env=environment)
        run([command[0], *objects.values(), *command[1:], "-o", binary], env=environment)
    return binary


def library(source: str, work: Path) -> Path:
    """Builds a C file of this directory for preloading."""
    built = (work / source).with_suffix(".so")
    if not built.exists():
        run(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name(source), "-o", built])
    return built
