"""Times `reward score` on Duktape against the stock LLVM route and a bare fork loop."""

import base64
import os
import random
import re
import statistics
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import BRANCHFLIP, ROOT, Goals, Record, answer, config, measure, records, run, write_records

PROGRAM = ROOT / "build" / "duktape" / "duktape_fuzzer"
ANSWERS = int(os.environ.get("ANSWERS", "6000"))
ROUNDS = 3
STOCK_RUNS = 4


def make_input(question: Record, number: int, mixed: bool) -> bytes:
    """Every input is distinct. In the mix, 10% invert their branch and 20% are syntax errors."""
    seed = base64.b64decode(question["seed_b64"])
    if mixed and number % 10 == 0:
        return base64.b64decode(question["witness_b64"]) + b"/*%d*/" % number
    if mixed and number % 10 <= 2:
        return seed + b"\nvar %d = (;" % number
    return seed + b"/*%d*/" % number


def stock_route(inputs: list[bytes], work: Path) -> float:
    """Returns the seconds per input of a run, a merge and an lcov export."""
    version = re.search(rb"clang version (\d+)", PROGRAM.read_bytes())
    suffix = version.group(1).decode() if version else ""
    start = time.perf_counter()
    for data in inputs:
        (work / "input").write_bytes(data)
        run([PROGRAM, work / "input"], env={"LLVM_PROFILE_FILE": str(work / "raw")})
        run([f"llvm-profdata-{suffix}", "merge", "-sparse", work / "raw", "-o", work / "merged"])
        run(
            [
                f"llvm-cov-{suffix}",
                "export",
                "-format=lcov",
                "-skip-expansions",
                PROGRAM,
                f"-instr-profile={work}/merged",
            ]
        )
    return (time.perf_counter() - start) / len(inputs)


def bare_loop(inputs: list[bytes], work: Path) -> float:
    run(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("bare_loop.c"), "-o", work / "bare.so"])
    symbols = {fields[-1]: fields[0] for fields in map(str.split, run(["nm", PROGRAM]).decode().splitlines())}
    names = ["_start", "LLVMFuzzerTestOneInput", "__start___llvm_prf_cnts", "__stop___llvm_prf_cnts"]
    (work / "inputs").write_bytes(b"".join(struct.pack("<I", len(data)) + data for data in inputs))
    with (work / "inputs").open("rb") as stdin:
        environment = {"LD_PRELOAD": str(work / "bare.so"), "LD_BIND_NOW": "1"}
        seconds, _ = measure([PROGRAM, *(symbols[name] for name in names)], stdin=stdin, env=environment)
    return seconds / len(inputs)


def compare(questions: list[Record], mixed: bool, work: Path, goals: Goals) -> None:
    chosen = random.Random(1).choices(questions, k=ANSWERS)
    inputs = [make_input(question, number, mixed) for number, question in enumerate(chosen)]
    answers = write_records(work / "answers.jsonl", map(answer, chosen, inputs))
    score = [BRANCHFLIP, "reward", "score", *config("duktape"), f"--questions={work}/q.jsonl", f"--answers={answers}"]
    statuses = Counter(result["status"] for result in records(run(score)))
    print(f"\n{ANSWERS} distinct answers, {'mixed' if mixed else 'plain'}: {dict(statuses)}")

    # Rounds alternate, so that a drift in the machine's speed hits all alike. Start-up is included.
    rounds = [
        (
            stock_route(inputs[:STOCK_RUNS], work),
            bare_loop(inputs, work),
            measure([*score, "--jobs=1"])[0] / ANSWERS,
            measure([*score, "--jobs=2"])[0] / ANSWERS,
            measure([*score, "--jobs=1", "--preset=strict"])[0] / ANSWERS,
        )
        for _ in range(ROUNDS)
    ]
    stock, bare, one, two, strict = (statistics.median(times) for times in zip(*rounds))
    ways = {"stock route": stock, "bare fork loop": bare, "one worker": one, "two workers": two, "strict": strict}
    for name, seconds in ways.items():
        print(f"  {name:<16}{seconds * 1000:9.3f} ms per answer")
    limit = 1.8 if mixed else 1.5
    goals.check(f"  one worker is {stock / one:.0f}x as fast as the stock route", "at least 150", stock / one >= 150)
    goals.check(f"  it takes {one / bare:.2f}x the time of the bare loop", f"at most {limit}", one / bare <= limit)
    goals.check(f"  two workers are {one / two:.2f}x as fast as one", "at least 1.7", one / two >= 1.7)
    goals.check(f"  aimed takes {one / strict:.2f}x the time of strict", "at most 1.1", one / strict <= 1.1)


def main() -> None:
    goals = Goals()
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        everything = records(run([BRANCHFLIP, "questions", *config("duktape")]))
        questions = [question for question in everything if question["witness_b64"] is not None][:500]
        write_records(work / "q.jsonl", questions)
        for mixed in (False, True):
            compare(questions, mixed, work, goals)
    goals.finish()


if __name__ == "__main__":
    main()
