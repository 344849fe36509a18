"""Score on a Ray cluster of two nodes, kill one node mid-way, then add another.

Usage: check_ray.py DATASET QUESTIONS

The cluster lives in a network namespace that has only loopback, since Ray's ports have no
authentication.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from workload import as_lines, descendants, load_reward, make_answers, score_directly

ANSWERS = 1000


def scorers_below(node: Any) -> list[int]:
    found = []
    for pid in descendants(node.all_processes["raylet"][0].process.pid):
        with suppress(OSError):
            if b"\0reward\0serve\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(pid)
    return found


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def is_gone(pid: int) -> bool:
    with suppress(OSError):
        return not Path(f"/proc/{pid}/cmdline").read_bytes()
    return True


def check(cluster: Any, dataset: Path, questions: Path) -> list[int]:
    """Return the scorers that are still running."""
    import ray

    reward, answers = load_reward(dataset), make_answers(questions, ANSWERS)
    expected = [result["score"] for result in score_directly(dataset, questions, as_lines(answers))]
    head, doomed = (
        cluster.add_node(include_dashboard=False, include_log_monitor=False, no_monitor=True),
        cluster.add_node(),
    )
    ray.init(address=cluster.address)
    other = load_reward(dataset)  # as a second reward worker would
    other.preflight()

    def score_batch(module: Any) -> None:
        results = module.compute_score_batch([], [a.response for a in answers], [a.truth for a in answers])
        assert [result["score"] for result in results] == expected

    def scores_on(node: Any) -> list[int]:
        score_batch(reward)
        return scorers_below(node)

    score_batch(reward)
    wait_for(lambda: len(scorers_below(head)) == len(scorers_below(doomed)) == 1, "each node has one scorer")
    print(f"Two nodes, one scorer on each: {ANSWERS} scores equal those of reward score")

    first_scorers = scorers_below(head) + scorers_below(doomed)
    for node in other.get_scorer().endpoints():
        node.actor = None
    wait_for(lambda: all(map(is_gone, first_scorers)), "the actors end with their creator's handles")
    wait_for(lambda: scores_on(head) and scores_on(doomed), "both nodes score again")
    print("The actors were replaced when their creator let go of them")

    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(reward.compute_score, "", a.response, a.truth) for a in answers]
        calls[ANSWERS // 10].result()
        raylet = doomed.all_processes["raylet"][0].process.pid
        for pid in [raylet, *descendants(raylet)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        unfinished = sum(not call.done() for call in calls)
        assert [call.result()["score"] for call in calls] == expected and unfinished
    wait_for(lambda: sum(node["Alive"] for node in ray.nodes()) == 1, "Ray sees the loss")
    score_batch(reward)
    print(f"One node killed with {unfinished} answers to go: none lost, no score changed")

    survivor, fresh = scorers_below(head), cluster.add_node(wait=False)  # which forks this process
    wait_for(lambda: scores_on(fresh), "the new node scores")
    assert scorers_below(head) == survivor, "a healthy node's scorer was replaced"
    print("A new node took its share")
    return scorers_below(head) + scorers_below(fresh)


def main() -> None:
    if sys.argv[1] != "--inside":
        isolate = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        sys.exit(subprocess.call([*isolate, sys.executable, __file__, "--inside", *sys.argv[1:]]))
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file Ray asks cloud metadata services where it is, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_ENABLED="0", BRANCHFLIP_RAY="1")
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Ray's switch for a loopback address
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            scorers = check(cluster, Path(sys.argv[2]).resolve(), Path(sys.argv[3]))
            ray.shutdown()
            wait_for(lambda: all(map(is_gone, scorers)), "the scorers end with the job")
            print("The scorers ended with the job")
        finally:
            ray.shutdown()
            cluster.shutdown()


if __name__ == "__main__":
    main()
