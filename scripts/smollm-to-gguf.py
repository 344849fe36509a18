"""Convert SmolLM2 from the Hugging Face Hub, or a folder, to a GGUF file for llama.cpp.

Usage: smollm-to-gguf.py MODEL OUTPUT.gguf

llama.cpp's own converter handles every architecture, but needs PyTorch and is not in its
binary packages.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import deserialize

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
DTYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokenizer = read_json(folder / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    # This adds the merges, the special tokens' ids and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    tensors = dict(deserialize((folder / "model.safetensors").read_bytes()))
    for name, tensor in sorted(tensors.items()):
        data = np.frombuffer(tensor["data"], DTYPES[tensor["dtype"]])
        data = data.astype(np.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # Transformers rotates a head's two halves; llama.cpp, neighbouring rows.
            halves = data.reshape(count, 2, -1, data.shape[1])
            data = halves.swapaxes(1, 2).reshape(data.shape)
        kinds = gguf.GGMLQuantizationType
        kind = kinds.Q8_0 if data.ndim == 2 else kinds.F32
        new_name = names.get_name(name, try_suffixes=[".weight"])
        if new_name is None:
            sys.exit(f"{name} is not a tensor of a Llama model")
        writer.add_tensor(new_name, gguf.quantize(data, kind), raw_dtype=kind)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, output = Path(sys.argv[1]), Path(sys.argv[2])
    if not folder.is_dir():
        folder = Path(snapshot_download(sys.argv[1], allow_patterns=FILES))
    config = read_json(folder / "config.json")
    partial = output.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, folder)
    add_tensors(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


if __name__ == "__main__":
    main()
