"""Send distinct answers from 64 clients while the service's workers are killed.

Usage: soak_service.py DATASET QUESTIONS [ANSWERS]

Every result must equal that of an undisturbed `reward score`, with no retry by a client, and the
service's memory and descriptors must level off.
"""

import json
import os
import random
import signal
import statistics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from workload import Answer, as_lines, descendants, load_reward, make_answers, score_directly, serve

CLIENTS, PER_REQUEST, KILL_SECONDS, MOST_GROWTH = 64, 8, 0.5, 1.15


class Saboteur(threading.Thread):
    """Kills one of a service's workers or runs at intervals, and notes what the service holds."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.pid, self.kills, self.done = pid, 0, threading.Event()
        self.held: dict[str, list[int]] = {"resident_mib": [], "descriptors": [], "processes": []}

    def run(self) -> None:
        while not self.done.wait(KILL_SECONDS):
            victims = descendants(self.pid)
            pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
            self.held["resident_mib"].append(pages * os.sysconf("SC_PAGE_SIZE") >> 20)
            self.held["descriptors"].append(len(os.listdir(f"/proc/{self.pid}/fd")))
            self.held["processes"].append(len(victims))
            with suppress(ProcessLookupError, IndexError):
                os.kill(random.choice(victims), signal.SIGKILL)
                self.kills += 1


def main() -> None:
    dataset, questions = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    answers = make_answers(questions, int(sys.argv[3]) if len(sys.argv) > 3 else 100_000)
    reward = load_reward(dataset)
    # A cache that is full early on cannot be mistaken for a leak.
    with serve(dataset, "--cache-size", str(len(answers) // 10)) as (pid, url), ThreadPoolExecutor(CLIENTS) as clients:
        service, saboteur = reward.Remote(url, ""), Saboteur(pid)

        def send(part: list[Answer]) -> Any:
            items = [{"ground_truth": a.truth, "response": a.response} for a in part]
            return json.loads(service.post(json.dumps({"items": items}).encode()))["results"]

        saboteur.start()
        parts = [answers[i : i + PER_REQUEST] for i in range(0, len(answers), PER_REQUEST)]
        results = [result for part in clients.map(send, parts) for result in part]
        saboteur.done.set()
        saboteur.join()

    print("Scoring the same answers undisturbed", file=sys.stderr)
    expected = score_directly(dataset, questions, as_lines(answers))
    changed = [(want, got) for want, got in zip(expected, results, strict=True) if want != got]
    # The medians of the second and of the last quarter; the first is the warm-up.
    levels = {
        name: [statistics.median(values[len(values) * q // 4 : len(values) * (q + 1) // 4]) for q in (1, 3)]
        for name, values in saboteur.held.items()
    }
    print(json.dumps({"answers": len(results), "kills": saboteur.kills, "changed": len(changed)} | levels))
    if changed or not saboteur.kills:
        sys.exit(f"Results changed, or nothing was killed: {changed[:5]}")
    if grown := [name for name, (early, late) in levels.items() if late > early * MOST_GROWTH + 2]:
        sys.exit(f"Still growing: {', '.join(grown)}")


if __name__ == "__main__":
    main()
