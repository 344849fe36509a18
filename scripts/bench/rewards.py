"""Times `reward score` against other ways to learn what an input does.

Usage: rewards.py [duktape] [mix] [sqlite] [libpng] [heap] [asan]
"""

import base64
import os
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from builds import library, program, rebuild
from common import BRANCHFLIP, Goals, Record, answer, config, measure, on_cores, records, run, write_records
from yardsticks import afl_showmap, bare_loop, stock_route

ROUNDS = int(os.environ.get("ROUNDS", "7"))
# The answers go through this many questions again and again, so that each way gets the same blend.
CYCLE = 200
# A workload is a target, whether it gets the mix, and how many answers the fast ways get.
WORKLOADS = {
    "duktape": ("duktape", False, 3000),
    "mix": ("duktape", True, 2000),
    "sqlite": ("sqlite", False, 2000),
    "libpng": ("libpng", False, 10000),
    "heap": ("duktape", False, 2000),
    "asan": ("duktape", False, 1000),
}


def make_input(question: Record, number: int, mixed: bool) -> bytes:
    """Every input is distinct. In the mix, 10% invert their branch and 20% are syntax errors."""
    seed = base64.b64decode(question["seed_b64"])
    if mixed and number % 10 == 0:
        return base64.b64decode(question["witness_b64"]) + b"/*%d*/" % number
    if mixed and number % 10 <= 2:
        return seed + b"\nvar %d = (;" % number
    return seed + b"/*%d*/" % number


def large_state(name: str, work: Path) -> list[str]:
    """Returns the flags for a Duktape that has much memory to put back, if the workload is one of those."""
    if name == "heap":
        keys: Record = {"program": str(program("duktape")), "ld_preload": [str(library("ballast.c", work))]}
    elif name == "asan":
        keys = {"program": str(rebuild("duktape", "asan"))}
    else:
        return []
    path = write_records(work / f"{name}.yaml", [{"targets": {"duktape": keys | {"deterministic": True}}}])
    return [f"--config={path}"]


class Workload:
    """Answers to a target's best questions. The first cycle of them only warms a scorer up."""

    def __init__(self, name: str, work: Path) -> None:
        self.target, mixed, self.count = WORKLOADS[name]
        self.large_state = large_state(name, work)
        self.work, self.book = work, work / f"{self.target}.jsonl"
        if not self.book.exists():
            run([BRANCHFLIP, "questions", *config(self.target), f"--limit={CYCLE}", f"--output={self.book}"])
        known = [q for q in records(self.book.read_bytes()) if q["witness_b64"] is not None]
        self.questions = [known[n % CYCLE % len(known)] for n in range(CYCLE + self.count)]
        self.inputs = [make_input(question, n, mixed) for n, question in enumerate(self.questions)]
        self.answers = list(map(answer, self.questions, self.inputs))

    def command(self, count: int, *flags: str) -> list[str]:
        files = [f"--questions={self.book}", f"--answers={write_records(self.work / 'answers', self.answers[:count])}"]
        return [BRANCHFLIP, "reward", "score", *(self.large_state or config(self.target)), *files, *flags]

    def score(self, count: int, cores: int, *flags: str) -> float:
        with on_cores(cores):
            warm_up, whole = (measure(self.command(n, f"--jobs={cores}", *flags))[0] for n in (CYCLE, CYCLE + count))
        return (whole - warm_up) / count


def compare(name: str, work: Path, goals: Goals) -> None:
    w = Workload(name, work)
    results = run(w.command(3 * CYCLE))
    if results != run(w.command(3 * CYCLE, "--executor=fork")):
        sys.exit(f"{name}: the executors disagree")
    print(f"\n{name}: {dict(Counter(result['status'] for result in records(results)))}")

    ways: dict[str, Callable[[], float]] = {
        "--executor fork": lambda: w.score(w.count // 4, 1, "--executor=fork"),
        "one worker": lambda: w.score(w.count, 1),
    }
    if not w.large_state:
        ways |= {
            "two workers": lambda: w.score(w.count, 2),
            "in-process loop": lambda: bare_loop(w.target, w.inputs, work, forks=False),
            "two such loops": lambda: bare_loop(w.target, w.inputs, work, forks=False, cores=2),
            "bare fork loop": lambda: bare_loop(w.target, w.inputs[: 3 * CYCLE], work, forks=True),
            "afl-showmap": lambda: afl_showmap(w.target, w.inputs, work),
            "stock route": lambda: stock_route(w.target, w.inputs[:1], work),
        }
    if name == "mix":
        ways["--preset strict"] = lambda: w.score(w.count, 1, "--preset=strict")
    # Rounds alternate, so that a drift in the machine's speed hits all alike.
    rounds = [[way() for way in ways.values()] for _ in range(ROUNDS)]
    seconds = {way: statistics.median(times) for way, times in zip(ways, zip(*rounds))}
    for (way, spent), times in zip(seconds.items(), zip(*rounds)):
        print(f"  {way:<18}{spent * 1000:9.3f} ms per answer ({min(times) * 1000:.3f} to {max(times) * 1000:.3f})")

    def check(way: str, against: str, least: float) -> None:
        speed = seconds[against] / seconds[way]
        goals.check(f"  {way}: {speed:.2f}x the speed of {against}", f"at least {least:g}", speed >= least)

    check("one worker", "--executor fork", 1)
    if name == "duktape":
        check("one worker", "stock route", 700)
        check("one worker", "bare fork loop", 2)
        check("one worker", "in-process loop", 0.5)
        check("two workers", "one worker", 1.8)
    elif name == "mix":
        check("one worker", "stock route", 500)
        check("one worker", "--preset strict", 0.91)


def main() -> None:
    goals = Goals()
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or WORKLOADS:
            compare(name, Path(directory), goals)
    goals.finish()


if __name__ == "__main__":
    main()
