"""What the core benchmarks share."""

import base64
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BRANCHFLIP = os.environ.get("BRANCHFLIP", str(ROOT / "bin" / "branchflip"))
CORES = sorted(os.sched_getaffinity(0))

Record = dict[str, Any]


def config(target: str) -> list[str]:
    return ["--config", str(ROOT / "configs" / f"{target}.yaml")]


def corpus(target: str) -> list[Path]:
    return sorted((ROOT / "examples" / target / "corpus").iterdir())


def run(command: Sequence[str | Path], **options: Any) -> bytes:
    """Runs a command that must succeed, and returns its output."""
    done = subprocess.run(command, capture_output=True, check=False, **options)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
    output: bytes = done.stdout
    return output


def measure(command: Sequence[str | Path], **options: Any) -> tuple[float, resource.struct_rusage]:
    """Returns the seconds that a command takes, and what it uses."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage


@contextmanager
def on_core(core: int) -> Iterator[None]:
    """Keeps this thread, and the processes that it starts, to one core."""
    os.sched_setaffinity(0, [core])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def records(lines: bytes) -> list[Record]:
    return [json.loads(line) for line in lines.splitlines()]


def write_records(path: Path, items: Iterable[Record]) -> Path:
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def answer(question: Record, data: bytes) -> Record:
    return {"id": question["id"], "response": f'<answer encoding="base64">{base64.b64encode(data).decode()}</answer>'}


class Goals:
    """Prints figures beside their goals, and fails at the end if one is missed."""

    def __init__(self) -> None:
        self.missed = 0

    def check(self, figure: str, goal: str, met: bool) -> None:
        print(f"{figure:<76} goal: {goal:<14} {'met' if met else 'MISSED'}")
        self.missed += not met

    def finish(self) -> None:
        sys.exit(1 if self.missed else 0)
