"""Times a `reward score` that stays running, so that its start-up is no part of any figure."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Self


class WarmScorer:
    """A scorer with a worker for each of some cores. It gets the same answers in every turn, and has no cache."""

    def __init__(self, command: list[str], cores: list[int], answers: bytes) -> None:
        self.command = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command, f"--jobs={len(cores)}"]
        self.answers, self.count = answers, answers.count(b"\n")
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=pipe, pipesize=1 << 20)

    def __enter__(self) -> Self:
        self.take_turn()
        return self

    def __exit__(self, *_: object) -> None:
        _, errors = self.process.communicate()
        if self.process.returncode != 0:
            sys.exit(f"{self.command} failed:\n{errors.decode(errors='replace')}")

    def take_turn(self) -> float:
        """Returns the seconds that an answer takes."""
        assert self.process.stdin and self.process.stdout
        start = time.perf_counter()
        self.process.stdin.write(self.answers)  # the pipe has room for all their results
        self.process.stdin.flush()
        for _ in range(self.count):
            if not self.process.stdout.readline():
                self.__exit__()
                sys.exit(f"{self.command} ended early")
        return (time.perf_counter() - start) / self.count


def take_turn_together(*scorers: WarmScorer) -> float:
    with ThreadPoolExecutor(len(scorers)) as pool:
        return 1 / sum(1 / seconds for seconds in pool.map(WarmScorer.take_turn, scorers))
