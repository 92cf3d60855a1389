"""States that earlier releases saved. Never change one: users' checkpoints hold the like."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.blocks import column, sorted_classes
from support.launchers import on
from support.tables import listed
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


# Release 0.1 filtered after the shard, and gave the two ranks these rows.
DEALT_FIRST = [[2, 11, 6, 5, 3, 13, 0, 10, 9], [4, 12, 7, 1, 8, 14]]
FILTERED = {
    "source": listed(x=range(20)),
    "shuffle": True,
    "stages": [{"filter": {"less_than": 15}}, {"batch": 2}],
}
FILTERED_STATE = {
    "version": 1,
    "job": "78293507408c5d2d4ec2e6e194e0d006",
    "epoch": 0,
    "shards": 2,
    "batch_size": 2,
    "held_by": "filter",
    "dealing": "fdfd37ff2c1346c12b6e36ce4e9cb6fd",
    "progress": [2],
}


def rows(feedline, job, *arguments, env=None):
    return [x for item in feedline.items(job, *arguments, env=env)["x"] for x in np.ravel(item).tolist()]


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("remainder", ["pad", "exact"])
def test_an_epoch_that_was_filtered_after_its_shard_is_finished_so(feedline, tmp_path, rank, remainder):
    job, env = {**FILTERED, "shard": {"remainder": remainder}}, on(2, rank)
    (tmp_path / "state").write_text(json.dumps({**FILTERED_STATE, "shard_id": rank}))
    rest = DEALT_FIRST[rank][2:]
    next_epoch = rows(feedline, job, "--epochs", 2, env=env)[len(rows(feedline, job, env=env)) :]
    assert rows(feedline, job, "--resume", "state", "--epochs", 2, env=env) == rest + next_epoch
    feedline.run(job, "--resume", "state", "--stop-after", 1, "--save-state", "again", env=env)
    assert rows(feedline, job, "--resume", "again", env=env) == rest[2:]


def test_a_state_from_when_replace_skipped_rows_in_sequence_goes_on(feedline, tmp_path):
    stages = [{"filter": {"less_than": 15}}, {"take": 9}, {"one_hot": {"num_classes": 20}}, {"skip": 1}]
    state = {
        "version": 1,
        "job": "59ba74ca0f35fb0eaf3eb0cd0c9b0295",
        "epoch": 0,
        "shards": 1,
        "batch_size": 0,
        "held_by": "filter",
        "dealing": "ea87bab7577105bdaa44ab3661082a5c",
        "progress": [4, 4, 4],
        "shard_id": 0,
    }
    (tmp_path / "state").write_text(json.dumps(state))
    job = {"source": listed(x=range(20)), "on_error": "replace", "stages": stages}
    assert [row.argmax() for row in feedline.items(job, "--resume", "state")["x"]] == [4, 5, 6, 7, 8]


# Each was saved after one batch of a compressed source. `rest` has a CRC of the rows that each rank then got.
BLOCK_STATES = json.loads(Path(__file__).with_name("block_states.json").read_text())


@pytest.mark.parametrize("name", BLOCK_STATES)
def test_an_epoch_of_compressed_files_is_finished_in_its_earlier_order(feedline, tmp_path, name):
    stored = BLOCK_STATES[name]
    job, ranks = {"source": sorted_classes(tmp_path, 11, 223), **stored["job"]}, len(stored["rest"])
    (tmp_path / "state").write_text(json.dumps(stored["state"]))
    for rank, expected in enumerate(stored["rest"]):
        env, stop = on(ranks, rank), ("--stop-after", 1, "--save-state", f"again{rank}")
        rest = column(feedline, job, "--resume", "state", *stop, env=env)
        rest += column(feedline, job, "--resume", f"again{rank}", env=env)
        assert zlib.crc32(np.array(rest, "<i8").tobytes()) == expected
    if name == "padded ranks":
        usual = column(feedline, job, "--epochs", 2, env=env)
        assert column(feedline, job, "--resume", "state", "--epochs", 2, env=env) == rest + usual[818:]
