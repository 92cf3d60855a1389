"""States that earlier releases saved. Never change one: users' checkpoints hold the like."""

import json

import numpy as np
import pytest
from support.tfrecords import write_examples

# One grey pixel. A listing includes each file's size, so no encoder may write this.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)

SHARED = {"shuffle": True, "shard": {"num_shards": 2, "shard_id": 1}}
FOLDER = {
    **SHARED,
    "seed": 7,
    "source": {"image_folder": {"path": "data", "with_index": True}},
    "stages": [
        "decode",
        {"random_resized_crop": {"size": 4, "antialias": True}},
        {"random_apply": {"prob": 0.2, "stages": ["invert"]}},
        {"normalize": {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}},
        "hwc2chw",
        {"one_hot": {"num_classes": 2, "column": "label"}},
        {"batch": 2},
    ],
}
RECORDS = {
    **SHARED,
    "source": {"tfrecord": {"files": "records", "with_index": True}},
    "stages": [{"filter": {"less_than": 12}}, {"shuffle": 3}, {"batch": 2}],
}

# Each was saved after one batch.
FOLDER_STATE = {
    "version": 1,
    "job": "a622bb7305de75a0f0fcf92315e64dbf",
    "epoch": 0,
    "shards": 2,
    "batch_size": 2,
    "pass": 0,
    "position": 4,
    "machines": 1,
}
RECORDS_STATE = {
    "version": 1,
    "job": "f64ab73e18a864dbaa1421bd12ddaa1b",
    "epoch": 0,
    "shards": 2,
    "batch_size": 2,
    "held_by": "filter",
    "dealing": "fdfd37ff2c1346c12b6e36ce4e9cb6fd",
    "progress": [3],
    "shard_id": 1,
}


@pytest.mark.parametrize(
    ("job", "state", "rest"),
    [(FOLDER, FOLDER_STATE, [3, 2, 6, 9, 11]), (RECORDS, RECORDS_STATE, [0, 7, 1, 2])],
)
def test_a_stored_state_leads_to_the_same_rows(feedline, tmp_path, job, state, rest):
    for number in range(13):
        path = tmp_path / "data" / f"class{number % 2}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(PNG)
    write_examples(tmp_path / "records", [{"x": x} for x in range(13)])
    (tmp_path / "state").write_text(json.dumps(state))
    assert np.concatenate(feedline.items(job)["index"][1:]).tolist() == rest
    assert np.concatenate(feedline.items(job, "--resume", "state")["index"]).tolist() == rest
