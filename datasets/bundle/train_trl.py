"""Train a model on this dataset with TRL's GRPO.

  python train_trl.py [--model NAME] [--dtype bfloat16] [any GRPOConfig option, such as --max_steps 100 --use_vllm]
  accelerate launch train_trl.py ...

The weights stay in float32, because bfloat16 rounds away most steps of GRPO's small learning rate.
That takes 16 bytes for each parameter, so the default is a model that one GPU can train.
reward.py lists the BRANCHFLIP_ variables that choose a scorer.
"""

import json
import sys
from typing import Any

from reward import HERE, ScoringError, branchflip_reward, preflight


def load_rows(tokenizer: Any, room: int) -> Any:
    """Return the training rows whose prompts fit, since TRL passes longer ones to the model as they are."""
    from datasets import load_dataset  # type: ignore[attr-defined, unused-ignore]

    manifest = json.loads((HERE / "manifest.json").read_text(encoding="utf-8"))
    builder = "parquet" if manifest["options"]["format"] == "parquet" else "json"
    rows = load_dataset(builder, data_files=str(HERE / manifest["splits"]["train"]["file"]), split="train")

    def fits(prompt: list[dict[str, str]]) -> bool:
        text = tokenizer.apply_chat_template(prompt, tokenize=False, add_generation_prompt=True)
        return len(tokenizer(text, add_special_tokens=False)["input_ids"]) <= room

    kept = rows.filter(fits, input_columns="prompt")
    print(f"{len(kept)} of {len(rows)} prompts fit in {room} tokens", file=sys.stderr)
    if not len(kept):
        sys.exit("Export with a lower --max-prompt-tokens, or lower --max_completion_length")
    return kept


def note_memory(model: Any) -> None:
    """Say what training takes besides activations: weights, gradients and AdamW's two moments."""
    size = 4 * sum(getattr(p, "ds_numel", p.numel()) * p.element_size() for p in model.parameters())
    print(f"Training in {model.dtype} with AdamW takes about {size / 1e9:.1f} GB, before activations", file=sys.stderr)


def main() -> None:
    try:
        preflight()
    except (ScoringError, OSError) as failure:
        sys.exit(f"Preflight failed: {failure}")

    from transformers import AutoConfig, AutoTokenizer, HfArgumentParser
    from trl import GRPOConfig, GRPOTrainer

    parser = HfArgumentParser(GRPOConfig, description=__doc__)
    parser.add_argument("--model", default="Qwen/Qwen2.5-1.5B-Instruct")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"], help="of the weights")
    parser.set_defaults(output_dir="grpo", max_completion_length=2048, num_train_epochs=1, report_to="none")
    config, own = parser.parse_args_into_dataclasses()
    config.model_init_kwargs = {"dtype": own.dtype} | (config.model_init_kwargs or {})

    context = AutoConfig.from_pretrained(own.model).get_text_config().max_position_embeddings
    rows = load_rows(AutoTokenizer.from_pretrained(own.model), context - config.max_completion_length)
    trainer = GRPOTrainer(model=own.model, reward_funcs=branchflip_reward, args=config, train_dataset=rows)
    note_memory(trainer.model)
    trainer.train(resume_from_checkpoint=config.resume_from_checkpoint)
    trainer.save_model()
    trainer.save_state()


if __name__ == "__main__":
    main()
