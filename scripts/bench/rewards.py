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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from builds import library, program, rebuild
from common import BRANCHFLIP, CORES, Goals, Record, answer, config, records, run, write_records
from warm_scorer import WarmScorer
from yardsticks import afl_showmap, bare_loop, each, stock_route

# A shared machine's cores change speed within seconds, each on its own. So the ways take short
# turns, and are compared within a round.
ROUNDS = max(int(os.environ.get("ROUNDS", "15")), 3)
# The answers go through this many questions again and again, so that each way gets the same blend.
CYCLE = 200
# A workload is a target, whether it gets the mix, and how many answers the fast ways get in a turn.
WORKLOADS = {
    "duktape": ("duktape", False, 600),
    "mix": ("duktape", True, 600),
    "sqlite": ("sqlite", False, 600),
    "libpng": ("libpng", False, 3000),
    "heap": ("duktape", False, 200),
    "asan": ("duktape", False, 200),
}
# How many times as fast as another way one worker must be.
GOALS: dict[str, dict[str, float]] = {
    "duktape": {"stock route": 700, "bare fork loop": 2, "in-process loop": 0.5},
    "mix": {"stock route": 500, "--preset strict": 0.91},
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
    """Answers to a target's best questions."""

    def __init__(self, name: str, work: Path) -> None:
        self.target, mixed, self.count = WORKLOADS[name]
        self.large_state = large_state(name, work)
        self.rounds = 6 * ROUNDS if name == "duktape" else ROUNDS  # two of its goals are close to what can be had
        book = work / f"{self.target}.jsonl"
        if not book.exists():
            run([BRANCHFLIP, "questions", *config(self.target), f"--limit={CYCLE}", f"--output={book}"])
        known = [q for q in records(book.read_bytes()) if q["witness_b64"] is not None]
        questions = [known[n % CYCLE % len(known)] for n in range(self.count)]
        self.inputs = [make_input(question, n, mixed) for n, question in enumerate(questions)]
        self.answers = write_records(work / "answers", map(answer, questions, self.inputs)).read_bytes()
        flags = self.large_state or config(self.target)
        self.command = [BRANCHFLIP, "reward", "score", *flags, f"--questions={book}", "--answers=-"]
        self.results = run(self.command, input=self.answers)


def take_turns(ways: dict[str, Callable[[], float]], rounds: int) -> dict[str, tuple[float, ...]]:
    """Prints and returns each way's seconds for an answer, by round."""
    seconds = dict(zip(ways, zip(*([way() for way in ways.values()] for _ in range(rounds)))))
    for way, times in seconds.items():
        low, middle, mean, high = (1000 * pick(times) for pick in (min, statistics.median, statistics.mean, max))
        print(f"  {way:<18}{middle:9.3f} ms per answer (mean {mean:.3f}, {low:.3f} to {high:.3f})")
    return seconds


def check(goals: Goals, seconds: dict[str, tuple[float, ...]], way: str, against: str, least: float | None) -> None:
    """Prints the median of the rounds' ratios with its quartiles, beside its goal if it has one."""
    low, ratio, high = statistics.quantiles(theirs / ours for ours, theirs in zip(seconds[way], seconds[against]))
    figure = f"  {way}: {ratio:.2f}x the speed of {against} ({low:.2f} to {high:.2f})"
    if least is None:
        print(figure)
    else:
        goals.check(figure, f"at least {least:g}", ratio >= least)


def warm_scorer(stack: ExitStack, w: Workload, cores: list[int], *flags: str) -> Callable[[], float]:
    """Starts a scorer that gets the workload once for each core in a turn."""
    scorer = stack.enter_context(closing(WarmScorer([*w.command, *flags], cores, len(cores) * w.answers)))
    if "--preset=strict" not in flags and b"".join(scorer.expected) != len(cores) * w.results:
        sys.exit(f"{scorer.command} disagrees with the default settings")
    return scorer.take_turn


def compare(name: str, w: Workload, work: Path, goals: Goals) -> None:
    """Times one worker against the other ways, all on one core."""
    print(f"\n{name}: {dict(Counter(result['status'] for result in records(w.results)))}")
    with ExitStack() as stack:
        ways = {"--executor fork": warm_scorer(stack, w, CORES[:1], "--executor=fork")}
        if name == "mix":
            ways["--preset strict"] = warm_scorer(stack, w, CORES[:1], "--preset=strict")
        ways["one worker"] = warm_scorer(stack, w, CORES[:1])
        if not w.large_state:
            ways |= {
                "bare fork loop": lambda: each(partial(bare_loop, w.target, work, True), w.inputs),
                "in-process loop": lambda: each(partial(bare_loop, w.target, work, False), w.inputs),
                "stock route": lambda: stock_route(w.target, work, w.inputs[0]),
                "afl-showmap": lambda: each(partial(afl_showmap, w.target, work), w.inputs),
            }
        seconds = take_turns(ways, w.rounds)

    for against, least in {"--executor fork": 1, **GOALS.get(name, {})}.items():
        check(goals, seconds, "one worker", against, least)


def compare_cores(name: str, w: Workload, work: Path, goals: Goals) -> None:
    """Times two workers against one, which gets each core in turn. Bare loops show what a second core is worth."""

    def loop(core: int) -> float:
        return each(partial(bare_loop, w.target, work, False, core=core), w.inputs)

    cores = CORES[:2]
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        single = [warm_scorer(stack, w, [core]) for core in cores]
        ways = {
            "one of them": lambda: statistics.harmonic_mean(take_turn() for take_turn in single),
            "two workers": warm_scorer(stack, w, cores),
            "one loop": lambda: statistics.harmonic_mean(map(loop, cores)),
            "two loops": lambda: statistics.harmonic_mean(pool.map(loop, cores)) / 2,
        }
        seconds = take_turns(ways, w.rounds)
    check(goals, seconds, "two workers", "one of them", 1.8 if name == "duktape" else None)
    check(goals, seconds, "two loops", "one loop", None)


def main() -> None:
    if len(CORES) < 2:
        sys.exit("This benchmark needs two cores.")
    goals = Goals()
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or WORKLOADS:
            w = Workload(name, Path(directory))
            compare(name, w, Path(directory), goals)
            if not w.large_state:
                compare_cores(name, w, Path(directory), goals)
    goals.finish()


if __name__ == "__main__":
    main()
