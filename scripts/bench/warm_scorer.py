"""Times a `reward score` that stays running, so that its start-up is no part of any figure."""

import subprocess
import sys
import time


class WarmScorer:
    """A scorer with a worker for each of some cores. It has no cache, so the same answers may come again."""

    def __init__(self, command: list[str], cores: list[int], answers: bytes) -> None:
        self.command = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command, f"--jobs={len(cores)}"]
        self.answers = answers
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=pipe, pipesize=1 << 20)
        self.expected = self.score(answers)

    def close(self) -> None:
        _, errors = self.process.communicate()
        if self.process.returncode != 0:
            sys.exit(f"{self.command} failed:\n{errors.decode(errors='replace')}")

    def score(self, answers: bytes) -> list[bytes]:
        """Returns a line for each of some lines of answers."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(answers)  # the pipe has room for all their results
        self.process.stdin.flush()
        results = [self.process.stdout.readline() for _ in range(answers.count(b"\n"))]
        if not all(results):
            sys.exit(f"{self.command} ended early:\n{self.process.communicate()[1].decode(errors='replace')}")
        return results

    def take_turn(self) -> float:
        """Scores the answers that it was made with, and returns the seconds that one takes."""
        start = time.perf_counter()
        results = self.score(self.answers)
        seconds = time.perf_counter() - start
        if results != self.expected:
            sys.exit(f"{self.command} changed its results")
        return seconds / len(results)
