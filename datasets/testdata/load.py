"""Load exports of the same questions in several formats; all must give the same rows."""

import json
import sys
from pathlib import Path

import pyarrow.json
import pyarrow.parquet

import datasets

loaded = []
for directory in map(Path, sys.argv[1:]):
    manifest = json.loads((directory / "manifest.json").read_text())
    rows = {}
    for subset, key in ("default", "splits"), ("sft", "sft"):
        dataset = datasets.load_dataset(str(directory), subset)  # by way of the card
        assert dataset.keys() == manifest[key].keys() == {"train", "test"}
        rows[subset] = datasets.concatenate_datasets([dataset["train"], dataset["test"]]).to_list()
        for name, split in manifest[key].items():
            path = directory / split["file"]
            assert len(dataset[name]) == split["rows"]
            if path.suffix == ".parquet":
                assert pyarrow.parquet.read_table(path).to_pylist() == dataset[name].to_list()
            elif path.suffix == ".jsonl":
                assert pyarrow.json.read_json(path).to_pylist() == dataset[name].to_list()
            else:
                assert json.loads(path.read_bytes()) == dataset[name].to_list()
    loaded.append(rows)

assert all(rows == loaded[0] for rows in loaded)
row, conversation = loaded[0]["default"][1], loaded[0]["sft"][0]
assert row["prompt"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": 'é\r\n"<\0'}]
assert row["reward_model"] == {"style": "rule", "ground_truth": '{"é":1}'}
assert (row["data_source"], row["extra_info"]["index"], row["extra_info"]["witness_b64"]) == ("branchflip/a", 1, "/wA=")
answer = {"role": "assistant", "content": '<answer encoding="hex">ff00</answer>'}
assert conversation["messages"] == [*row["prompt"], answer]
print(len(loaded[0]["default"]), "rows,", len(loaded[0]["sft"]), "conversations")
