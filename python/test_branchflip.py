"""Tests of the package against the real scorer. The arguments are exported datasets that have a witness."""

import json
import os
import pickle
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import branchflip

PATHS = [Path(path) for path in sys.argv[1:]]


def solved(dataset):
    question = next(q for q in dataset.questions() if q.witness)
    return question, f'<answer encoding="hex">{question.witness.hex()}</answer>'


class PackageTest(unittest.TestCase):
    def test_each_dataset_is_read_and_scored(self):
        for path in PATHS:
            with self.subTest(path), branchflip.Dataset(path, preset="strict") as dataset:
                rows = json.loads((path / "manifest.json").read_text())["splits"]["train"]["rows"]
                self.assertEqual(len(dataset.questions()), rows)
                question, reply = solved(dataset)
                self.assertIn(question.condition, question.prompt[-1]["content"])
                good, bad = dataset.score([question, question.ground_truth], [reply, "No idea."])
                self.assertEqual((good.id, good.status, good.score), (question.id, "inverted", 2))
                self.assertEqual((bad.status, bad.score, bool(bad.problem)), ("malformed", 0, True))

    def test_the_trainers_functions(self):
        dataset = pickle.loads(pickle.dumps(branchflip.Dataset(PATHS[0], preset="strict")))
        dataset.check()
        question, reply = solved(dataset)
        columns = {"completions": [reply, ""], "reward_model": [{"ground_truth": question.ground_truth}] * 2}
        self.assertEqual(dataset.branchflip_reward(prompts=[], **columns), [2, 0])
        with mock.patch.dict(os.environ, BRANCHFLIP_DATASET=str(PATHS[0]), BRANCHFLIP_PRESET="strict"):
            self.assertEqual(branchflip.branchflip_reward(**columns), [2, 0])
        dataset.close()
        self.assertEqual(branchflip.compute_score("", reply, question.ground_truth, dataset=PATHS[0])["acc"], 1)
        with self.assertRaisesRegex(branchflip.ScoringError, "BRANCHFLIP_DATASET"):
            branchflip.compute_score("", reply, question.ground_truth)

    def test_it_has_the_reward_py_of_an_export(self):
        self.assertEqual(Path(branchflip.reward.__file__).read_bytes(), (PATHS[0] / "reward.py").read_bytes())

    def test_wrong_use(self):
        dataset = branchflip.Dataset(PATHS[0])
        self.assertRaisesRegex(ValueError, "no split 'dev'", dataset.questions, "dev")
        self.assertRaisesRegex(ValueError, "one reply for each", dataset.score, ["{}"], [])
        self.assertRaisesRegex(branchflip.ScoringError, "not one of branchflip's", dataset.score, ["{}"], [""])
        self.assertRaisesRegex(TypeError, "'presett'", branchflip.Dataset, PATHS[0], presett="strict")
        with tempfile.TemporaryDirectory() as directory:
            self.assertRaisesRegex(FileNotFoundError, "dataset export", branchflip.Dataset, directory)
            shutil.copy(PATHS[0] / "manifest.json", directory)
            self.assertRaisesRegex(branchflip.ScoringError, "export again", branchflip.Dataset, directory)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], warnings="ignore")  # scorers are meant to end unwaited for
