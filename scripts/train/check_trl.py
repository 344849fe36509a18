"""Run the bundle's train_trl.py for a few steps on CPU, and check that the reward drove them.

Usage: check_trl.py DATASET MODEL OUTPUT

A tiny model seldom writes an answer block, and a group of zeros has no gradient. So it first
learns the format from the dataset's --sft conversations, with only its top layers free to save time.
"""

import json
import runpy
import sys
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

from datasets import load_dataset  # type: ignore[attr-defined, unused-ignore]

STEPS = 3


def warm_up(dataset: Path, model: str, output: Path) -> None:
    rows = load_dataset(str(dataset), "sft", split="train")
    pairs = rows.map(
        lambda row: {"prompt": row["messages"][:-1], "completion": row["messages"][-1:]},
        remove_columns=rows.column_names,
    )
    learner = AutoModelForCausalLM.from_pretrained(model, dtype="float32").requires_grad_(False)
    learner.model.layers[-6:].requires_grad_(True)
    config = SFTConfig(
        output_dir=str(output),
        max_steps=16,
        per_device_train_batch_size=1,
        learning_rate=1e-3,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        logging_steps=2,
        save_strategy="no",
        report_to="none",
    )
    trainer = SFTTrainer(model=learner, args=config, train_dataset=pairs)
    trainer.train()
    trainer.save_model()


def main() -> None:
    dataset, model, output = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    warm_up(dataset, model, output / "sft")
    options = f"""--max_steps {STEPS} --per_device_train_batch_size 2 --num_generations 2 --max_completion_length 40
        --use_cpu --bf16 False --gradient_checkpointing False --logging_steps 1 --save_strategy no""".split()
    places = ["--model", str(output / "sft"), "--output_dir", str(output / "grpo")]
    sys.argv, sys.path[0] = [str(dataset / "train_trl.py"), *places, *options], str(dataset)
    runpy.run_path(sys.argv[0], run_name="__main__")

    history = json.loads((output / "grpo" / "trainer_state.json").read_text())["log_history"]
    steps = [step for step in history if "reward" in step]
    columns = ["reward", "reward_std", "grad_norm", "branchflip/acc", "branchflip/malformed"]
    for step in steps:
        print(f"step {step['step']}:", ", ".join(f"{name} {step[name]:.3f}" for name in columns))
    if len(steps) != STEPS or not any(step["reward_std"] > 0 and step["grad_norm"] > 0 for step in steps):
        sys.exit("No step had both differing rewards and a gradient")
    # These are what a model server needs in the directory.
    AutoModelForCausalLM.from_pretrained(output / "grpo")
    if not AutoTokenizer.from_pretrained(output / "grpo").chat_template:
        sys.exit("The saved model has no chat template")
    print("TRL trained on the reward")


if __name__ == "__main__":
    main()
