"""An exported dataset, with its questions and its scorer."""

import base64
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from . import reward

VERSION = 1  # of the newest manifest that this module reads


@dataclass(frozen=True)
class Question:
    """Asks for an input that gives a condition the value `want`."""

    id: str
    target: str
    file: str
    line: int
    function: str
    condition: str
    want: bool
    prompt: list[dict[str, str]] = field(repr=False)  # chat messages
    ground_truth: str = field(repr=False)
    witness: bytes | None = field(repr=False)  # an input that is known to answer it


@dataclass(frozen=True)
class Result:
    """The verdict on one reply."""

    id: str
    score: float
    status: Literal["inverted", "reached", "missed", "copied", "malformed"]
    outcome: Literal["ok", "crash", "timeout", "oom", "exit", "not_run"]
    undecided: bool = False
    flaky: bool = False
    breadth: float = 0.0
    lowered: str = ""  # why an inversion got less than the full score
    problem: str = ""  # why the reply is malformed


class Dataset:
    """A dataset's directory. Threads may share it, and it can be pickled.

    The settings are those of branchflip.reward, such as preset or url. The scorer starts with
    the first reply, and ends with close or with the process.
    """

    def __init__(self, path: str | os.PathLike[str], **settings: str | float) -> None:
        if unknown := settings.keys() - (set(reward.Settings._fields) - {"dataset"}):
            raise TypeError(f"unknown setting {min(unknown)!r}: help(branchflip.reward) lists them")
        self.path = Path(path).resolve()
        manifest = self.path / "manifest.json"
        if not manifest.is_file():
            raise FileNotFoundError(f"{manifest} is missing: name a directory that `branchflip dataset export` wrote")
        record = json.loads(manifest.read_text(encoding="utf-8"))
        if record["version"] > VERSION:
            raise ValueError(f"{manifest} has version {record['version']}, not {VERSION}: install a newer branchflip")
        reward.check_splits(self.path)
        self.splits: dict[str, Path] = {name: self.path / split["file"] for name, split in record["splits"].items()}
        self._settings = {**settings, "dataset": str(self.path)}

    def questions(self, split: str = "train") -> list[Question]:
        """Return the questions of a split, in order."""
        if split not in self.splits:
            raise ValueError(f"{self.path} has no split {split!r}, only {', '.join(sorted(self.splits))}")
        return [_question(row) for row in _rows(self.splits[split])]

    def score(self, questions: Iterable[Question | str], replies: Iterable[str]) -> list[Result]:
        """Score each reply against its question, or its question's ground truth. A failure raises ScoringError."""
        truths = [q if isinstance(q, str) else q.ground_truth for q in questions]
        replies = list(replies)
        if len(truths) != len(replies):
            raise ValueError(f"give one reply for each question, not {len(replies)} for {len(truths)}")
        known = {f.name for f in fields(Result)}
        results = reward.get_scorer(**self._settings).score(truths, replies)
        return [Result(**{name: result[name] for name in known & result.keys()}) for result in results]

    def branchflip_reward(
        self, completions: Sequence[reward.Completion], reward_model: Sequence[Mapping[str, Any]], **kwargs: Any
    ) -> list[float]:
        """TRL's reward function, for this dataset and its settings."""
        scorer = reward.get_scorer(**self._settings)
        return reward.trl_scores(scorer, completions, reward_model, kwargs.get("log_metric"))

    def check(self) -> None:
        """Score known answers and print the results. A wrong one raises ScoringError."""
        reward.preflight(**self._settings)

    def close(self) -> None:
        """End the scorer."""
        reward.get_scorer(**self._settings).release()

    def __enter__(self) -> "Dataset":  # noqa: PYI034, since Python 3.10 has no Self
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _rows(path: Path) -> Any:
    if path.suffix == ".parquet":
        import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

        return pyarrow.parquet.read_table(path).to_pylist()  # type: ignore[no-untyped-call, unused-ignore]
    with path.open(encoding="utf-8") as file:
        return json.load(file) if path.suffix == ".json" else [json.loads(line) for line in file]


def _question(row: Mapping[str, Any]) -> Question:
    info = row["extra_info"]
    return Question(
        **{name: info[name] for name in ("id", "target", "file", "line", "function", "condition", "want")},
        prompt=row["prompt"],
        ground_truth=row["reward_model"]["ground_truth"],
        witness=base64.b64decode(info["witness_b64"]) if info["has_witness"] else None,
    )
