"""Measures how time and memory grow with the corpus, and how long SQLite takes to load."""

import random
import re
import tempfile
from pathlib import Path

from common import BRANCHFLIP, Goals, config, corpus, measure


def write_corpus(directory: Path, size: int) -> Path:
    """Makes distinct seeds from the example scripts: two joined, with their numbers redrawn."""
    directory.mkdir()
    scripts, draw = [path.read_text() for path in corpus("duktape")], random.Random(1)
    for number in range(size):
        text = scripts[number % len(scripts)] + draw.choice(scripts) + f"// {number}\n"
        (directory / f"{number}.js").write_text(re.sub(r"\b\d\b", lambda _: str(draw.randrange(10)), text))
    return directory


def main() -> None:
    goals = Goals()
    with tempfile.TemporaryDirectory() as directory:
        work, figures = Path(directory), []
        for size in (1000, 10000):
            seeds = write_corpus(work / f"seeds{size}", size)
            export = [BRANCHFLIP, "dataset", "export", *config("duktape"), f"--corpus={seeds}", f"-o{work}/{size}"]
            seconds, usage = measure(export)
            figures.append((seconds, usage.ru_maxrss / 1024))
    (time, memory), (more_time, more_memory) = figures
    goals.check(f"1,000 Duktape seeds become a dataset in {time:.1f} s", "under 60", time < 60)
    goals.check(f"  and {memory:.0f} MiB", "under 1000", memory < 1000)
    goals.check(f"10,000 take {more_time:.1f} s, {more_time / time:.1f}x that", "at most 11", more_time <= 11 * time)
    growth = more_memory / memory
    goals.check(f"  and {more_memory:.0f} MiB, {growth:.2f}x", "at most 2", growth <= 2)
    load, _ = measure([BRANCHFLIP, "cover", *config("sqlite"), corpus("sqlite")[0]])
    goals.check(f"SQLite loads, runs a seed and reports in {load:.2f} s", "under 2", load < 2)
    goals.finish()


if __name__ == "__main__":
    main()
