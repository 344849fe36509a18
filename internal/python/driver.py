"""Runs the program on standard input once for each seed, inside the sandbox.

Standard output gets the mark, and then for each seed: what the program wrote,
the mark, its fault (nothing if it had none), and the mark again.
"""

from __future__ import annotations

import itertools
import os
import random
import resource
import sys
import time

TYPE_CHECKING = False  # the module typing is slow to load
if TYPE_CHECKING:
    from typing import Any

NAME = "<answer>"
OUTPUT = os.fstat(1)
SEED = random.Random.seed


def fix_chance(seed: int) -> None:
    """Make random numbers and the time of day depend on the seed alone."""
    entropy = random.Random()
    SEED(entropy, f"entropy {seed}")

    def reseed(self: random.Random, a: int | None = None, version: int = 2) -> None:
        SEED(self, entropy.getrandbits(64) if a is None else a, version)

    def urandom(size: int) -> bytes:
        return entropy.getrandbits(8 * size + 8).to_bytes(size + 1, "little")[:size]

    clock = itertools.count(1_700_000_000.0, 0.001)
    setattr(random.Random, "seed", reseed)  # noqa: B010
    vars(random).update(seed=reseed.__get__(vars(random)["_inst"]), _urandom=urandom)
    vars(os).update(urandom=urandom, getrandom=lambda size, flags=0: urandom(size))
    for name in "time", "monotonic", "perf_counter":
        vars(time).update({name: lambda: next(clock), name + "_ns": lambda: int(next(clock) * 1e9)})
    random.seed(seed)


def refuse_own_output(event: str, arguments: tuple[Any, ...]) -> None:
    """Keep a program from reading its own output, which would wait for ever."""
    if event != "open" or arguments[2] & os.O_ACCMODE == os.O_WRONLY:
        return
    if os.path.exists(arguments[0]) and os.path.samestat(os.stat(arguments[0]), OUTPUT):
        raise PermissionError("standard output cannot be read")


def describe(error: BaseException, source: bytes) -> str:
    """Return the program's own frames of a traceback, and the error."""
    import traceback  # slow to load, and most programs do not fail

    lines = source.decode(errors="replace").split("\n")
    frames = [
        f"line {number}, in {frame.f_code.co_name}: {''.join(lines[number - 1 : number]).strip()[:120]}\n"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == NAME
    ]
    return "".join(frames[-3:]) + "".join(traceback.format_exception_only(type(error), error))[:400]


def main() -> None:
    mark = sys.argv[1].encode()
    first, count, seconds, memory = map(int, sys.argv[2:])
    source = sys.stdin.buffer.read()
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path = [path for path in sys.path if path]
    output = os.dup(1)
    os.write(output, mark)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    sys.addaudithook(refuse_own_output)
    code = None
    for seed in range(first, first + count):
        os.dup2(output, 1)  # the last run may have closed it
        stdout = sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
        stdout.reconfigure(write_through=True)  # text and bytes keep their order
        sys.argv = [NAME]
        fix_chance(seed)
        fault = ""
        names = {"__name__": "__main__"}
        try:
            code = code or compile(source, NAME, "exec", dont_inherit=True)
            exec(code, names)  # noqa: S102
        except SystemExit as error:
            if error.code:
                fault = describe(error, source)
        except BaseException as error:  # noqa: BLE001
            fault = describe(error, source)
        for stream in sys.stdout, stdout:
            try:
                stream.flush()
            except (ValueError, OSError, AttributeError):  # the program closed or replaced it
                continue
        names.clear()  # which flushes the files that it left open
        os.write(output, mark + fault.encode(errors="replace") + mark)
    os._exit(0)


vars(sys.modules["builtins"]).update(exit=sys.exit, quit=sys.exit)  # the module site, which is not loaded, adds these
main()
