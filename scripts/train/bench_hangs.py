"""Time a good answer that arrives behind 32 requests of one endless loop each, on two workers.

Usage: bench_hangs.py DATASET QUESTIONS, for Duktape
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workload import load_reward, make_answers, serve

HANGS, MOST_SECONDS = 32, 1.0


def main() -> None:
    dataset, questions = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    reward, good = load_reward(dataset), make_answers(questions, 21)
    with serve(dataset, "--jobs=2") as (_, url), ThreadPoolExecutor(HANGS) as pool:

        def seconds_for(response: str, truth: str) -> float:
            began = time.perf_counter()
            reward.compute_score("", response, truth, url=url)
            return time.perf_counter() - began

        seconds_for(good[0].response, good[0].truth)
        hangs = [pool.submit(seconds_for, f"<answer>for (;;) {n};</answer>", good[0].truth) for n in range(HANGS)]
        time.sleep(0.05)  # until they have all arrived
        waits = []
        for answer in good[1:]:
            waits.append(seconds_for(answer.response, answer.truth))
            time.sleep(0.25)
        last = max(hang.result() for hang in hangs)
    print(json.dumps({"longest_wait_of_a_good_answer": round(max(waits), 3), "last_endless_loop": round(last, 1)}))
    if max(waits) >= MOST_SECONDS:
        sys.exit(f"The goal is under {MOST_SECONDS:g} s")


if __name__ == "__main__":
    main()
