"""Compare reward.py and `reward serve` with `reward score` on the same steps of 128 x 8 distinct answers.

Usage: bench_service.py DATASET QUESTIONS
"""

import json
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workload import Answer, as_lines, load_reward, make_answers, score_directly, serve

STEP, ROUNDS, THREADS = 128 * 8, 9, 8
LEAST_FOR_BATCHES, LEAST_SHARE, MOST_SECONDS = 0.85, 0.7, 3.0


def main() -> None:
    dataset, questions = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    reward = load_reward(dataset)
    # The cache is on, as in training. Each way gets its own service, so none sees an answer twice.
    with serve(dataset) as (_, batch_url), serve(dataset) as (_, single_url), ThreadPoolExecutor(THREADS) as pool:

        def directly(answers: list[Answer]) -> list[float]:
            return [result["score"] for result in score_directly(dataset, questions, as_lines(answers))]

        def as_batch(answers: list[Answer]) -> list[float]:
            responses, truths = [a.response for a in answers], [a.truth for a in answers]
            return [result["score"] for result in reward.compute_score_batch([], responses, truths, url=batch_url)]

        def singly(answers: list[Answer]) -> list[float]:
            results = pool.map(lambda a: reward.compute_score("", a.response, a.truth, url=single_url), answers)
            return [result["score"] for result in results]

        ways: dict[str, Callable[[list[Answer]], list[float]]] = {
            "start-up": lambda answers: directly(answers[:1]),
            "reward score": directly,
            "compute_score_batch": as_batch,
            f"compute_score, {THREADS} threads": singly,
        }
        times: dict[str, list[float]] = {name: [] for name in ways}
        for n in range(ROUNDS):
            answers, scores = make_answers(questions, STEP, n * STEP), []
            for name, way in ways.items():
                began = time.perf_counter()
                scores.append(way(answers))
                times[name].append(time.perf_counter() - began)
            assert scores[1] == scores[2] == scores[3], "the scores differ"
        for url in batch_url, single_url:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "/metrics") as page:
                assert b"\nbranchflip_cache_hits_total 0\n" in page.read(), "the cache did some of the work"

    seconds = {name: statistics.median(values) for name, values in times.items()}
    seconds["reward score"] -= seconds.pop("start-up")  # the services are warm too
    shares = {name: seconds["reward score"] / value for name, value in seconds.items()}
    for name, value in seconds.items():
        row = {"way": name, "step_seconds": round(value, 3), "answers_per_second": round(STEP / value)}
        print(json.dumps(row | {"share": round(shares[name], 2)}))
    if shares["compute_score_batch"] < LEAST_FOR_BATCHES:
        sys.exit(f"The goal for batches is {LEAST_FOR_BATCHES:.0%} of reward score's throughput")
    if min(shares.values()) < LEAST_SHARE or max(seconds.values()) >= MOST_SECONDS:
        sys.exit(f"The goals are {LEAST_SHARE:.0%} of reward score's throughput, and a step in {MOST_SECONDS:g} s")


if __name__ == "__main__":
    main()
