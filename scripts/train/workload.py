"""What the service's benchmark and checks share."""

import base64
import importlib.util
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple


class Answer(NamedTuple):
    id: str
    truth: str
    response: str


def load_reward(dataset: Path) -> Any:
    spec = importlib.util.spec_from_file_location("reward", dataset / "reward.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def make_answers(questions: Path, count: int, start: int = 0) -> list[Answer]:
    """Return answers that all differ, so that no cache helps: some question's seed and a numbered comment."""
    with questions.open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    reasoning = "<think>" + "The condition needs another value, so the input has to change. " * 16 + "</think>"
    answers = []
    for n in range(start, start + count):
        question, donor = records[n // 8 % len(records)], records[(n // 8 + n % 8) % len(records)]
        program = base64.b64decode(donor["seed_b64"]) + b"\n// %08d" % n
        response = f'{reasoning}<answer encoding="base64">{base64.b64encode(program).decode()}</answer>'
        answers.append(Answer(question["id"], question["ground_truth"], response))
    return answers


def scorer_command(dataset: Path, verb: str) -> list[str]:
    return [str(dataset / "bin" / "branchflip"), "reward", verb, "--config", str(dataset / "branchflip.yaml")]


def as_lines(answers: list[Answer]) -> bytes:
    return "".join(json.dumps({"id": a.id, "response": a.response}) + "\n" for a in answers).encode()


def score_command(dataset: Path, questions: Path) -> list[str]:
    return [*scorer_command(dataset, "score"), "--questions", str(questions), "--answers", "-"]


def score_directly(dataset: Path, questions: Path, lines: bytes) -> list[dict[str, Any]]:
    done = subprocess.run(score_command(dataset, questions), input=lines, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def serve(dataset: Path, *flags: str) -> Iterator[tuple[int, str]]:
    """Yield the process id and the URL of a service, which must exit cleanly afterwards."""
    command = [*scorer_command(dataset, "serve"), "--listen", "127.0.0.1:0", "--exit-with-stdin", "--findings=", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        url = process.stdout.readline().strip()
        assert url, "the service did not start"
        yield process.pid, url
    assert process.returncode == 0, f"the service exited with status {process.returncode}"


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # processes and threads come and go
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return children + [below for child in children for below in descendants(child)]
