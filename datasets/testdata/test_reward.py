"""Tests of a bundle's reward.py against the real scorer. $DATASET is an export of rewards/testdata/service.c."""

import http.server
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

DATASET = Path(os.environ["DATASET"]).resolve()
ROWS = [json.loads(line) for line in (DATASET / "train.jsonl").read_text().splitlines()]
ROW = next(row for row in ROWS if row["extra_info"]["condition"] == "key == '!'")
TRUTH, GOOD = ROW["reward_model"]["ground_truth"], "<think>\ud800 é</think><answer>x!</answer>"


def wait_until_gone(pid):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            if not Path(f"/proc/{pid}/cmdline").read_bytes():
                return
        except OSError:
            return
        time.sleep(0.02)
    raise AssertionError(f"process {pid} is still there")


class RewardTest(unittest.TestCase):
    def setUp(self):
        # As verl loads it: by path, and not into sys.modules.
        spec = importlib.util.spec_from_file_location("custom_module", DATASET / "reward.py")
        self.reward = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.reward)
        self.addCleanup(self.reward._forget_scorers)

    def score(self, response=GOOD, truth=TRUTH, **settings):
        return self.reward.compute_score(
            data_source="x", solution_str=response, ground_truth=truth, extra_info={"x": object()}, **settings
        )

    def serve(self, *flags):
        command = ["branchflip", "reward", "serve", "--listen=127.0.0.1:0", "--exit-with-stdin", *flags]
        process = subprocess.Popen(command, cwd=DATASET, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.addCleanup(process.communicate)
        return process, process.stdout.readline().strip()

    def scripted(self, *replies):
        """Serve the replies in turn, the last one for good."""
        seen = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                seen.append(self.rfile.read(int(self.headers["Content-Length"])))
                if reply := replies[min(len(seen), len(replies)) - 1]:
                    self.send_response(reply[0])
                    self.end_headers()
                    self.wfile.write(json.dumps(reply[1]).encode())

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return seen, f"http://127.0.0.1:{server.server_port}"

    def test_threads_share_one_scorer_and_get_the_same_keys(self):
        responses = [GOOD, "", "<answer>C.</answer>", "<answer>ab</answer>"] * 16
        with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as start, ThreadPoolExecutor(32) as pool:
            results = list(pool.map(self.score, responses))
        self.assertEqual(start.call_count, 1)
        self.assertEqual(
            [(r["score"], r["acc"], r["crash"]) for r in results], [(2, 1, 0), (0, 0, 0), (0.1, 0, 1), (0, 0, 0)] * 16
        )
        self.assertEqual(len({tuple(r) for r in results}), 1)
        deadline = time.monotonic() + 120
        while not (inputs := list(DATASET.glob(".branchflip/findings/[!.]*/input"))) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual([path.read_bytes()[:1] for path in inputs], [b"C"])

    def test_a_batch_beyond_the_limit_of_a_request_keeps_its_order(self):
        responses = [GOOD if n % 7 == 0 else "" for n in range(5000)]
        results = self.reward.compute_score_batch(
            data_sources=[], solution_strs=responses, ground_truths=[TRUTH] * 5000, extra_infos=[]
        )
        self.assertEqual([r["score"] for r in results], [2 if response else 0 for response in responses])
        self.assertEqual(self.reward.compute_score_batch([], [], []), [])

    def test_trl(self):
        logged = {}
        completions = [GOOD, [{"role": "assistant", "content": GOOD}], [{"role": "assistant", "content": None}], []]
        columns = {"reward_model": [ROW["reward_model"]] * 4, "url": ["a column"] * 4, "prompts": []}
        scores = self.reward.branchflip_reward(completions=completions, log_metric=logged.__setitem__, **columns)
        self.assertEqual((scores, logged["branchflip/acc"]), ([2, 2, 0, 0], 0.5))

    def test_presets_and_failures_of_the_local_scorer(self):
        self.assertEqual(self.score("<answer>xy</answer>", preset="classic")["score"], 1)
        for message, arguments in {
            "not one of branchflip's": {"truth": "{}"},
            "unknown preset": {"preset": "lax"},
            "missing or not executable": {"binary": "./nowhere"},
            "ended with status 2": {"serve_args": "--nonsense"},
            "not a scorer's URL": {"url": "nonsense"},
        }.items():
            with self.assertRaisesRegex(self.reward.ScoringError, message):
                self.score(**arguments)

    def test_a_killed_scorer_is_replaced(self):
        self.score()
        self.reward.get_scorer().fixed[0].running[0].kill()
        self.assertEqual(self.score()["score"], 2)

    def test_the_scorer_ends_with_a_killed_trainer_whose_child_lives_on(self):
        trainer = """if True:
            import os, sys, reward
            reward.compute_score("", "", sys.argv[1])
            if os.fork():
                print(reward.get_scorer().fixed[0].running[0].pid, flush=True)
            sys.stdin.read()"""
        command, pipe = [sys.executable, "-B", "-c", trainer, TRUTH], subprocess.PIPE
        with subprocess.Popen(command, cwd=DATASET, stdin=pipe, stdout=pipe) as process:
            scorer = int(process.stdout.readline())
            process.kill()
            wait_until_gone(scorer)

    def test_urls_with_a_token_and_one_that_stops(self):
        with tempfile.NamedTemporaryFile() as token:
            token.write(b"\xef\xbb\xbfsecret\r\n")
            token.flush()
            (first, a), (_, b) = self.serve("--token-file", token.name), self.serve("--token-file", token.name)
            with self.assertRaisesRegex(self.reward.ScoringError, "status 401"):
                self.score(url=a)
            for stop in True, False:
                scores = [self.score(url=f"{a}/, {b}", token_file=token.name)["score"] for _ in range(4)]
                self.assertEqual(scores, [2] * 4)
                if stop:
                    first.send_signal(signal.SIGTERM)
                    self.assertEqual(first.wait(), 0)

    def test_passing_faults_are_retried(self):
        good = {"results": [{"score": 2, "status": "inverted", "outcome": "ok"}]}
        seen, url = self.scripted(None, (429, {}), (200, {"results": [{"error": "x", "retry": True}]}), (200, good))
        self.assertEqual((self.score(url=url)["score"], len(seen)), (2, 4))

    def test_lasting_faults_are_raised(self):
        for message, reply in {
            "after retrying.*status 503": (503, {}),
            "0 results for 1": (200, {"results": []}),
            "is not `branchflip reward serve`": (200, {"results": [{}]}),
        }.items():
            with self.assertRaisesRegex(self.reward.ScoringError, message):
                self.score(url=self.scripted(reply)[1], retry_seconds=0.1)

    def test_verl_is_launched_only_after_the_preflight(self):
        with tempfile.TemporaryDirectory() as directory:
            copy = shutil.copytree(DATASET, Path(directory, "it's é"))
            Path(directory, "verl/trainer").mkdir(parents=True)
            Path(directory, "verl/trainer/main_ppo.py").write_text("import sys; print(*sys.argv, sep='\\n')")
            environment = os.environ | {"PYTHON": sys.executable, "BRANCHFLIP_PRESET": "classic"}

            def launch():
                command = [copy / "train_verl.sh", "a=b"]
                return subprocess.run(
                    command, cwd=directory, env=environment, capture_output=True, text=True, check=False
                )

            arguments = launch().stdout.splitlines()
            self.assertIn(f"data.val_files='{directory}/it\\'s é/train.jsonl'", arguments)
            self.assertIn("+reward.custom_reward_function.reward_kwargs.preset='classic'", arguments)
            self.assertEqual(arguments[-1], "a=b")
            checks = copy / "preflight.json"
            checks.write_text(checks.read_text().replace('"status":"inverted"', '"status":"reached"'))
            failed = launch()
            self.assertEqual((failed.returncode, failed.stdout), (1, ""))
            self.assertIn("Preflight failed: the local scorer: the witness", failed.stderr)


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # scorers are meant to end unwaited for
