"""Check a bundle with all of verl that needs no GPU.

Usage: check_verl.py DATASET MODEL

Hydra composes train_verl.sh's overrides. From that config, verl's dataset class reads the rows,
and its loader and its per-sample and batch reward managers call reward.py.
"""

import asyncio
import base64
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from omegaconf import OmegaConf
from verl import DataProto
from verl.trainer.ppo.reward import get_custom_reward_fn, load_reward_manager
from verl.utils import hf_tokenizer
from verl.utils.config import omega_conf_to_dataclass, validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset
from verl.workers.reward_manager.batch import BatchRewardManager
from workload import load_reward


def compose(dataset: Path) -> Any:
    environment = os.environ | {"PYTHON": sys.executable, "BRANCHFLIP_SERVE_ARGS": "--jobs 2"}
    text = subprocess.check_output([dataset / "train_verl.sh", "--cfg", "job"], env=environment, text=True)
    config = OmegaConf.create(text)
    validate_config(config, use_reference_policy=True, use_critic=False)
    return config


def rollouts(rows: list[dict[str, Any]], replies: list[str], tokenizer: Any) -> Any:
    encoded = tokenizer([reply + tokenizer.eos_token for reply in replies], padding=True, return_tensors="pt")
    prompts = torch.ones((len(rows), 1), dtype=torch.long)
    mask = torch.cat([prompts, encoded["attention_mask"]], dim=1)
    columns = ("data_source", "reward_model", "extra_info")
    return DataProto.from_dict(
        tensors={"prompts": prompts, "responses": encoded["input_ids"], "attention_mask": mask},
        non_tensors={name: np.array([row[name] for row in rows], dtype=object) for name in columns},
    )


async def score_singly(config: Any, tokenizer: Any, data: Any) -> list[dict[str, Any]]:
    manager = load_reward_manager(config, tokenizer)
    return list(await asyncio.gather(*(manager.run_single(data[i : i + 1]) for i in range(len(data)))))


def main() -> None:
    dataset, tokenizer = Path(sys.argv[1]).resolve(), hf_tokenizer(sys.argv[2])
    tokenizer.padding_side = "right"
    config = compose(dataset)
    assert config.trainer.resume_mode == "disable"
    assert config.trainer.experiment_name in config.trainer.default_local_dir
    rollout = omega_conf_to_dataclass(config.actor_rollout_ref.rollout)
    assert rollout.max_model_len == rollout.prompt_length + rollout.response_length, rollout
    splits = json.loads((dataset / "manifest.json").read_text())["splits"]
    solvable = []
    for name, path in ("train", config.data.train_files), ("test", config.data.val_files):
        loaded = RLHFDataset(path, tokenizer, config.data)
        assert len(loaded) == splits[name]["rows"], f"verl dropped {name} prompts as too long"
        solvable += [loaded[i] for i in range(len(loaded)) if loaded[i]["extra_info"]["has_witness"]]
    assert solvable and config.data.train_batch_size <= splits["train"]["rows"]

    witnesses = [base64.b64decode(row["extra_info"]["witness_b64"]).hex() for row in solvable]
    replies = [f'<think>So.</think><answer encoding="hex">{witness}</answer>' for witness in witnesses]
    data = rollouts(2 * solvable, replies + ["No idea."] * len(solvable), tokenizer)
    truths = [row["reward_model"]["ground_truth"] for row in solvable]
    paid = [result["score"] for result in load_reward(dataset).compute_score_batch([], replies, truths)]
    assert 0.25 <= min(paid) < max(paid) == 2, f"the default preset does not pay by breadth: {paid}"
    expected = paid + [0.0] * len(solvable)

    results = asyncio.run(score_singly(config, tokenizer, data))
    assert [result["reward_score"] for result in results] == expected, results
    assert len({tuple(result["reward_extra_info"]) for result in results}) == 1, "the keys differ"

    config.reward.custom_reward_function.name = "compute_score_batch"
    tensor = BatchRewardManager(tokenizer, 0, get_custom_reward_fn(config))(data)
    assert torch.allclose(tensor.sum(dim=1), torch.tensor(expected)), tensor
    print(f"verl read every row, and both of its managers scored {len(expected)} replies as expected")


if __name__ == "__main__":
    main()
