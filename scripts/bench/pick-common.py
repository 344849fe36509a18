#!/usr/bin/env python3
"""Picks the same questions from two files, to compare two kinds of prompt.

Usage: pick-common.py COUNT OLD.jsonl NEW.jsonl [--solvable]

Of the ids that both files have, it takes the lowest COUNT. Ids are hashes, so that is a fixed
random sample. It writes OLD.picked.jsonl and NEW.picked.jsonl. With --solvable, only questions
that have a witness count.
"""

import json
import pathlib
import sys


def read(path: pathlib.Path, solvable: bool) -> dict[str, str]:
    questions = ((json.loads(line), line) for line in path.read_text().splitlines(keepends=True))
    return {q["id"]: line for q, line in questions if q["witness_b64"] is not None or not solvable}


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    paths = [pathlib.Path(name) for name in sys.argv[2:4]]
    old, new = (read(path, "--solvable" in sys.argv) for path in paths)
    ids = sorted(old.keys() & new.keys())[: int(sys.argv[1])]
    for path, lines in zip(paths, (old, new), strict=True):
        path.with_suffix(".picked.jsonl").write_text("".join(lines[i] for i in ids))


if __name__ == "__main__":
    main()
