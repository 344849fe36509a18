"""Compare reward.py and `reward serve` with `reward score` on the same steps of 128 x 8 distinct answers.

Usage: bench_service.py DATASET QUESTIONS
"""

import json
import os
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from operator import truediv
from pathlib import Path

from warm_scorer import WarmScorer
from workload import Answer, as_lines, load_reward, make_answers, score_command, serve

STEP, ROUNDS, THREADS = 128 * 8, 61, 8
LEAST_FOR_BATCHES, LEAST_SHARE, MOST_SECONDS = 0.85, 0.7, 3.0


def main() -> None:
    dataset, questions = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    reward = load_reward(dataset)
    cores, warm_up = sorted(os.sched_getaffinity(0)), as_lines(make_answers(questions, 8))
    # The cache is on, as in training. Each way gets its own service, so none sees an answer twice.
    with (
        serve(dataset) as (_, batch_url),
        serve(dataset) as (_, single_url),
        closing(WarmScorer(score_command(dataset, questions), cores, warm_up)) as scorer,
        ThreadPoolExecutor(THREADS) as pool,
    ):

        def directly(answers: list[Answer]) -> list[float]:
            return [json.loads(line)["score"] for line in scorer.score(as_lines(answers))]

        def as_batch(answers: list[Answer]) -> list[float]:
            responses, truths = [a.response for a in answers], [a.truth for a in answers]
            return [result["score"] for result in reward.compute_score_batch([], responses, truths, url=batch_url)]

        def singly(answers: list[Answer]) -> list[float]:
            results = pool.map(lambda a: reward.compute_score("", a.response, a.truth, url=single_url), answers)
            return [result["score"] for result in results]

        ways: dict[str, Callable[[list[Answer]], list[float]]] = {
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
            assert scores[0] == scores[1] == scores[2], "the scores differ"
        for url in batch_url, single_url:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "/metrics") as page:
                assert b"\nbranchflip_cache_hits_total 0\n" in page.read(), "the cache did some of the work"

    seconds = {name: statistics.median(values) for name, values in times.items()}
    # Ways are compared within a round, since a shared machine's speed changes from one to the next.
    shares = {name: statistics.median(map(truediv, times["reward score"], values)) for name, values in times.items()}
    for name, value in seconds.items():
        row = {"way": name, "step_seconds": round(value, 3), "answers_per_second": round(STEP / value)}
        print(json.dumps(row | {"share": round(shares[name], 2)}))
    if shares["compute_score_batch"] < LEAST_FOR_BATCHES:
        sys.exit(f"The goal for batches is {LEAST_FOR_BATCHES:.0%} of reward score's throughput")
    if min(shares.values()) < LEAST_SHARE or max(seconds.values()) >= MOST_SECONDS:
        sys.exit(f"The goals are {LEAST_SHARE:.0%} of reward score's throughput, and a step in {MOST_SECONDS:g} s")


if __name__ == "__main__":
    main()
