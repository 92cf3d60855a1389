"""`shuffle: {by: ...}`, and what else goes by blocks: shards, samplers, splits and buffers."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.blocks import column, sorted_classes
from support.launchers import on, torchrun
from support.looking import report
from support.tables import listed

ROWS = 803  # In 13 blocks.
BATCH = {"batch": 100}
BY_BLOCKS = {"by": "blocks", "buffer_size": 200}
BY_FILES = {"by": "files", "buffer_size": 300}


@pytest.fixture
def source(tmp_path):
    return sorted_classes(tmp_path, 11, 73)


def rows(feedline, source, *stages, arguments=(), env=None, **keys):
    return column(feedline, {"source": source, **keys, "stages": [*stages, BATCH]}, *arguments, env=env)


def loads(feedline, job, *arguments, env=None):
    """How often a block is inflated from an access point. The index has been stored."""
    return len(re.findall(r"\.points", feedline.system_calls("openat", job, *arguments, env=env)))


def test_data_sorted_by_class_is_mixed_well_and_each_block_inflated_once(feedline, tmp_path):
    source = sorted_classes(tmp_path, 100, 200)  # 305 blocks, in 3 windows.
    job = {"source": source, "shuffle": True, "stages": [{"batch": 256}]}
    items = feedline.items(job)
    assert sorted(np.concatenate(items["index"])) == list(range(20000))
    assert np.mean([len(np.unique(labels)) for labels in items["label"]]) > 80
    assert len(set(column(feedline, {**job, "shard": "auto"}, name="label", env=on(8, 0)))) > 80

    # Beyond the first of each file, and with one worker, since others may lag.
    split = {"split": {"sizes": [0.9, 0.1], "part": 0}}
    for keys, stages in [
        ({"shuffle": True}, [{"shuffle": 10000}]),
        ({}, [{"shuffle": 10000}]),
        ({"shuffle": True}, [split]),
        ({}, [split]),
        ({}, [{"distributed_sampler": {"num_shards": 1, "shard_id": 0}}]),
    ]:
        other = {"source": source, **keys, "stages": [*stages, {"batch": 256}]}
        assert 250 < loads(feedline, other, "--workers", 1) < 320, other
    ranks = [loads(feedline, {**job, "shard": "auto"}, "--workers", 1, env=on(3, rank)) for rank in range(3)]
    assert 250 < sum(ranks) < 320


@pytest.mark.parametrize("shuffle", [True, {"by": "rows"}, BY_BLOCKS, {"by": "files"}, BY_FILES])
def test_every_row_comes_once_in_an_order_that_only_the_job_decides(feedline, tmp_path, source, shuffle):
    def order(*arguments, env=None):
        return rows(feedline, source, shuffle=shuffle, arguments=("--epochs", 5, *arguments), env=env)

    first = order("--workers", 1)
    epochs = np.reshape(first, (5, ROWS))
    assert (np.sort(epochs) == np.arange(ROWS)).all() and len(np.unique(epochs, axis=0)) == 5
    assert order("--workers", 5) == order(env={"XDG_CACHE_HOME": str(tmp_path / "part-0/no")}) == first


@pytest.mark.parametrize("shuffle", [BY_BLOCKS, BY_FILES, {"by": "rows"}])
def test_with_by_plain_files_give_the_same_batches(feedline, tmp_path, source, shuffle):
    plain = sorted_classes(tmp_path, 11, 73, name="plain", is_compressed=False)
    split = {"split": {"sizes": [0.8, 0.2], "part": 0}}
    for stages, keys in [([], {}), ([split], {}), ([], {"shard": {"num_shards": 3, "shard_id": 1}})]:
        ours, theirs = (rows(feedline, each, *stages, shuffle=shuffle, **keys) for each in (source, plain))
        assert ours == theirs


def test_a_window_has_about_its_buffer_size_of_blocks(feedline, source):
    order = np.array(rows(feedline, source, shuffle=BY_BLOCKS))
    # A file has 201 rows, and a block 66.
    blocks = order // 201 * 4 + order % 201 // 66
    spans = [np.flatnonzero(blocks == block)[[0, -1]] for block in np.unique(blocks)]
    assert max(last - first for first, last in spans) < 300
    assert len(set(blocks[:20])) > 1 and (np.diff(order) == 1).mean() < 0.05


@pytest.mark.parametrize("by", ["blocks", "files"])
def test_a_source_that_is_no_container_is_shuffled_by_rows(feedline, by):
    job = {"source": listed(index=range(50)), "stages": [BATCH]}
    assert column(feedline, {**job, "shuffle": {"by": by}}) == column(feedline, {**job, "shuffle": True})


@pytest.mark.parametrize(
    ("by", "words"),
    [("rows", "read at random"), ("blocks", "sharded by block"), ("files", "shuffled by file")],
)
def test_explain_says_what_is_shuffled(feedline, tmp_path, by, words):
    job = {"source": sorted_classes(tmp_path, 2, 9, size=9), "shuffle": {"by": by}}
    assert words in feedline.call("feedline", "explain", feedline.job_file(job)).stdout
    assert report(feedline, "explain", feedline.job_file(job))["source"]["shuffled_by"] == by


@pytest.mark.parametrize("has_index", [False, True])
def test_a_parquet_page_is_read_by_one_rank_in_one_window(feedline, tmp_path, has_index):
    # Each group ends with a short page, so the footer cannot tell where the others start.
    options = {"row_group_size": 1601, "max_rows_per_page": 16, "write_batch_size": 1}
    table = pa.table({"index": range(3202), "value": [b"%100d" % n for n in range(3202)]})
    pq.write_table(table, tmp_path / "a", write_page_index=has_index, use_dictionary=False, **options)
    keys = {"shuffle": {"by": "blocks", "buffer_size": 300}, "shard": "auto"}
    order = np.array(
        [rows(feedline, {"parquet": "a"}, {"project": "index"}, env=on(2, rank), **keys) for rank in range(2)]
    ).ravel()
    assert sorted(order) == list(range(3202))
    pages = order // 1601 * 101 + order % 1601 // 16
    spans = np.array([np.ptp(np.flatnonzero(pages == page)) for page in range(202)])
    # The two lanes may meet within a page.
    assert (spans > 300).sum() <= 1 and np.median(spans) > 200


def test_rows_in_sequence_have_no_blocks(feedline, source):
    stages = [{"filter": {"column": "label", "at_most": 3}}, {"take": 9}, {"shuffle": BY_BLOCKS}]
    assert "no blocks or files to go by" in feedline.failure({"source": source, "stages": stages}, status=2)


# Files.


def test_files_are_not_counted_before_the_first_batch(feedline, tmp_path):
    source = sorted_classes(tmp_path, 4, 2500, files=2)  # 80 MB in each.
    del source["tfrecord"]["with_index"]
    job = {"source": source, "shuffle": BY_FILES, "shard": "auto", "stages": [{"batch": 8}, {"take": 2}]}
    job["on_error"] = "replace"
    assert set(column(feedline, job, name="label", env=on(2, 1))) == {0, 2}
    assert not list(tmp_path.glob("user-cache/feedline/*/*.index"))


def test_by_files_random_numbers_depend_on_no_index_cache_or_rank(feedline, tmp_path, running_server):
    source = sorted_classes(tmp_path, 11, 73, files=40)
    del source["tfrecord"]["with_index"]
    chance = {"random_apply": {"stages": [{"type_cast": "int64"}, {"fill": 99}]}}

    def labels(*first, shuffle=BY_FILES, env=None, **keys):
        job = {"source": source, "shuffle": shuffle, "stages": [*first, chance, BATCH], **keys}
        return column(feedline, job, "--epochs", 2, name="label", env=env)

    cold = labels()
    assert 700 < cold.count(99) < 900 and cold[:ROWS] != cold[ROWS:]
    assert labels() == labels("cache") == labels("cache") == cold
    ranks = [labels(shard={"remainder": "exact"}, env=on(3, rank)) for rank in range(3)]
    assert sorted(sum(ranks, [])) == sorted(cold)
    # Before the shuffle, an op draws by the row's number in the source.
    early = {"source": source, "stages": [chance, {"shuffle": BY_FILES}, BATCH]}
    elsewhere = {"XDG_CACHE_HOME": str(tmp_path / "other")}
    assert feedline.digests(early, env=elsewhere) == feedline.digests(early)
    unshuffled = column(feedline, {**early, "stages": [chance, BATCH]}, name="label")
    assert sorted(column(feedline, early, name="label")) == sorted(unshuffled)


def test_by_files_substitutes_depend_on_no_index_or_rank(feedline, tmp_path):
    source = sorted_classes(tmp_path, 40, 3, size=9, files=40)
    del source["tfrecord"]["with_index"]
    job = {"source": source, "shuffle": {"by": "files", "buffer_size": 30}, "on_error": "replace"}
    job["stages"] = [{"one_hot": {"num_classes": 30, "column": "label"}}, {"batch": 120}]

    def labels(ranks, rank):
        return (
            feedline.items({**job, "shard": "auto"}, env=on(ranks, rank))["label"][0]
            .argmax(-1)
            .ravel()
            .tolist()
        )

    cold = labels(1, 0)
    assert len(cold) == 120 and np.bincount(cold).min() >= 3 and np.bincount(cold).max() < 9
    assert labels(1, 0) == cold
    assert sorted(labels(2, 0) + labels(2, 1)) == sorted(cold)
    # A later shuffle takes this one's place.
    again = {**job, "stages": [{"repeat_each": 2}, "shuffle", *job["stages"]]}
    outer = {"source": {"concat": {"jobs": [{**job, "stages": job["stages"][:1]}]}}, "shuffle": True}
    assert [feedline.run(each)[0]["samples"] for each in (again, outer)] == [240, 120]


# Ranks.


@pytest.mark.parametrize("shuffle", [False, BY_BLOCKS, BY_FILES])
@pytest.mark.parametrize(("remainder", "lengths"), [("pad", [161] * 5), ("drop", [160] * 5)])
def test_shards_are_equal(feedline, source, shuffle, remainder, lengths):
    job = {"source": source, "shuffle": shuffle, "stages": [BATCH]}
    job["shard"] = {"remainder": remainder, "with_valid": True}
    ranks = [feedline.items(job, env=on(5, rank)) for rank in range(5)]
    assert [sum(map(len, rank["index"])) for rank in ranks] == lengths
    index, valid = (np.concatenate(sum((rank[name] for rank in ranks), [])) for name in ("index", "valid"))
    assert len(set(index[valid])) == valid.sum() == min(ROWS, sum(lengths))


def test_which_rows_are_taken_does_not_depend_on_the_ranks(feedline, source):
    stages = [{"take": 90}, "shard"]
    ranks = [rows(feedline, source, *stages, shuffle=BY_BLOCKS, env=on(3, rank)) for rank in range(3)]
    assert sum(ranks, []) == rows(feedline, source, *stages, shuffle=BY_BLOCKS)


def changing_ranks(feedline, make_job, steps, env=lambda count, rank: on(count, rank)):
    """The rows of an epoch that each (ranks, batches) goes on with, the last to its end."""
    seen, resume = [], ()
    for number, (count, batches) in enumerate(steps):
        stop = ("--stop-after", batches, "--save-state", f"state{number}") if batches else ()
        for rank in range(count):
            (feedline.folder / f"state{number}").unlink(missing_ok=True)
            seen += column(feedline, make_job(count, rank), *resume, *stop, env=env(count, rank))
        resume = ("--resume", f"state{number}")
    return seen


EXACT = {"remainder": "exact"}
SPLIT = {"split": {"sizes": [703, 100], "part": 0}}


@pytest.mark.parametrize(
    ("keys", "stages"),
    [
        ({}, []),
        ({"shuffle": BY_BLOCKS}, []),
        ({"shuffle": BY_FILES}, []),
        ({"shuffle": {"buffer_size": 150}}, []),
        ({}, [SPLIT]),
        ({"shuffle": BY_BLOCKS}, [SPLIT, {"repeat_each": 2}]),
        ({"shuffle": BY_BLOCKS, "on_error": "replace"}, [{"repeat": 2}]),
    ],
)
def test_an_epoch_goes_on_with_other_ranks_again_and_again(feedline, source, keys, stages):
    def job(count, rank):
        shard = [{"shard": EXACT}] if count > 1 else []
        return {"source": source, **keys, "stages": [*stages, *shard, {"batch": 30 + count}]}

    seen = changing_ranks(feedline, job, [(3, 2), (1, 3), (2, 1), (2, 1), (4, None)])
    assert sorted(seen) == sorted(column(feedline, job(1, 0)))


def test_a_filter_and_a_distributed_sampler_go_on_with_other_ranks(feedline, source):
    def filtered(count, rank):
        stages = [{"filter": {"column": "label", "at_most": 5}}, {"batch": 30}]
        return {"source": source, "shuffle": BY_BLOCKS, "shard": "auto", "stages": stages}

    assert sorted(changing_ranks(feedline, filtered, [(2, 2), (1, 1), (3, None)])) == list(range(438))

    def sampled(count, rank):
        sampler = {"distributed_sampler": {"num_shards": count, "shard_id": rank}}
        return {"source": source, "shuffle": True, "stages": [sampler, {"batch": 50}]}

    assert sorted(changing_ranks(feedline, sampled, [(4, 1), (1, 3), (3, None)])) == list(range(ROWS))


def test_a_sampler_that_deals_runs_needs_no_lanes(feedline, source):
    sampler = {"num_shards": 3, "shard_id": 1, "shuffle": False, "in_runs": True}
    assert rows(feedline, source, {"distributed_sampler": sampler}) == list(range(268, 536))


@pytest.mark.parametrize("shuffle", [BY_BLOCKS, BY_FILES])
@pytest.mark.parametrize("kind", ["mindrecord", "parquet"])
def test_other_containers_are_mixed_and_go_on_with_other_ranks(feedline, tmp_path, kind, shuffle):
    (tmp_path / "out").mkdir()
    if kind == "parquet":
        for part, index in enumerate(np.array_split(range(ROWS), 4)):
            pq.write_table(pa.table({"index": index}), tmp_path / f"out/a{part}", row_group_size=50)
    else:
        np.save(tmp_path / "index.npy", np.arange(ROWS))
        np.save(tmp_path / "x.npy", np.zeros((ROWS, 4000), np.float32))
        arrays = {"npy": {"index": "index.npy", "x": "x.npy"}}
        feedline.run({"source": arrays, "output": {kind: {"path": "out/a", "shards": 4}}})
    job = {"source": {kind: {"files": "out/a[0-3]"}}, "shuffle": shuffle, "shard": EXACT}
    job["stages"] = [{"project": "index"}, {"batch": 60}]
    seen = changing_ranks(feedline, lambda *_: job, [(1, 2), (2, 1), (3, None)])
    assert sorted(seen) == list(range(ROWS))
    # The first batch is from a few blocks, which are no neighbours.
    assert np.ptp(seen[:60]) > 150 and len({row // 25 for row in seen[:60]}) < 22


def test_machines_keep_to_their_rows_and_may_change_within_an_epoch(feedline, source):
    job = {"source": source, "shuffle": BY_BLOCKS, "shard": {**EXACT, "machine_local": True}}
    job["stages"] = [{"batch": 40}]
    second = [column(feedline, job, "--epochs", 2, env=torchrun(rank, 4, 2)) for rank in (2, 3)]
    assert sorted(sum(second, [])) == sorted([*range(402, ROWS)] * 2)
    seen = changing_ranks(
        feedline, lambda *_: job, [(4, 2), (6, 1), (2, None)], lambda n, r: torchrun(r, n, 2)
    )
    assert sorted(seen) == list(range(ROWS))


@pytest.mark.parametrize("shuffle", [BY_BLOCKS, BY_FILES])
def test_the_same_ranks_get_the_batches_that_would_have_followed(feedline, source, shuffle):
    job = {
        "source": source,
        "shuffle": shuffle,
        "shard": "auto",
        "stages": ["repeat", {"batch": 90}, {"take": 7}],
    }
    whole = column(feedline, job, "--epochs", 2, env=on(3, 1))
    feedline.run(job, "--stop-after", 4, "--save-state", "state", env=on(3, 2))
    assert column(feedline, job, "--resume", "state", "--epochs", 2, env=on(3, 1)) == whole[360:]


def test_the_epoch_after_a_change_of_ranks_is_the_usual_one(feedline, source):
    job = {"source": source, "shuffle": BY_BLOCKS, "shard": "auto", "stages": [BATCH]}
    feedline.run(job, "--stop-after", 1, "--save-state", "state", env=on(3, 0))
    usual = column(feedline, job, "--epochs", 2, env=on(2, 1))
    assert column(feedline, job, "--resume", "state", "--epochs", 2, env=on(2, 1))[-402:] == usual[402:]


def test_batches_that_are_dealt_keep_an_epoch_on_its_ranks(feedline, source):
    job = {"source": source, "shuffle": True, "stages": [{"batch": 10}, "shard"]}
    feedline.run(job, "--stop-after", 1, "--save-state", "state", env=on(3, 0))
    result = feedline.attempt(job, "--resume", "state", env=on(2, 0))
    assert result.returncode == 2 and "dealt by block" in result.stderr


@pytest.mark.parametrize(
    "damage",
    [
        {"lanes": [3, 2]},
        {"lanes": [0, 1]},
        {"lanes": 3},
        {"deals": [[1, 3, 1]]},
        {"deals": [[0, 3, 1], [0, 2, 1]]},
        {"deals": [[0, 3, 1], [9000, 2, 1]]},
        {"deals": [[0, 3]]},
        {"deals": 1},
    ],
)
def test_damaged_lanes_are_refused(feedline, tmp_path, damage):
    source = sorted_classes(tmp_path, 2, 9, size=9)
    job = {"source": source, "shuffle": True, "shard": {"num_shards": 3, "shard_id": 0}}
    feedline.run(job, "--stop-after", 1, "--save-state", "state")
    (tmp_path / "state").write_text(json.dumps({**json.loads((tmp_path / "state").read_text()), **damage}))
    assert "damaged" in feedline.failure(job, "--resume", "state", status=2)


# In combination.


def test_a_split_keeps_its_rows_and_is_not_left_sorted(feedline, tmp_path, source):
    plain = sorted_classes(tmp_path, 11, 73, name="plain", is_compressed=False)
    halves = {"split": {"sizes": [0.5, 0.5], "part": 1}}
    for stages in ([SPLIT], [SPLIT, halves], [SPLIT, {"take": 50}]):
        expected = rows(feedline, plain, *stages)
        found = rows(feedline, source, *stages, arguments=("--epochs", 2))
        assert found[: len(expected)] == found[len(expected) :] != sorted(expected)
        assert sorted(found[: len(expected)]) == sorted(expected)
    assert sorted(rows(feedline, source, SPLIT, halves, shuffle=True)) == sorted(
        rows(feedline, plain, SPLIT, halves)
    )


@pytest.mark.parametrize(
    ("stages", "warns"),
    [
        ([SPLIT], False),
        ([SPLIT, {"take": 5}], True),
        ([{"random_sampler": {"num_samples": 5}}], False),
        ([{"random_sampler": {"replacement": True}}], True),
        ([{"subset_sampler": {"indices": [7, 1]}}, "shuffle"], False),
    ],
)
def test_only_what_still_reads_at_random_draws_a_warning(feedline, tmp_path, stages, warns):
    job = {"source": sorted_classes(tmp_path, 11, 73, size=9), "stages": stages}
    assert ("at random, which is slow" in feedline.attempt(job).stderr) == warns


@pytest.mark.parametrize("inner", [{}, {"shuffle": True}, {"shuffle": {"by": "files"}}])
def test_a_concat_is_shuffled_across_its_parts(feedline, tmp_path, source, inner):
    other = sorted_classes(tmp_path, 5, 73, name="other")
    jobs = [{"source": each, **inner} for each in (source, other)]
    for each in (source, other):
        del each["tfrecord"]["with_index"]
    both = {"concat": {"jobs": jobs, "with_index": True}}
    order = np.array(rows(feedline, both, shuffle={"by": "blocks", "buffer_size": 600}))
    assert sorted(order) == list(range(ROWS + 365))
    assert all(10 < (part >= ROWS).sum() < 90 for part in order[:1100].reshape(-1, 100))
    job = {"source": both, "shuffle": BY_BLOCKS, "stages": [BATCH]}
    labels = np.bincount(column(feedline, job, name="label"))
    assert labels.tolist() == [146] * 5 + [73] * 6


def test_a_concat_may_have_a_part_without_blocks(feedline, tmp_path, source):
    np.save(tmp_path / "x.npy", np.arange(1000, 1500))
    jobs = [{"source": source, "stages": [{"project": "index"}]}, {"source": {"npy": {"index": "x.npy"}}}]
    order = np.array(rows(feedline, {"concat": {"jobs": jobs}}, shuffle={"by": "blocks", "buffer_size": 450}))
    assert sorted(order) == [*range(ROWS), *range(1000, 1500)]
    assert all((part >= 1000).any() and (part < 1000).any() for part in order[:1300].reshape(-1, 100))


def test_zip_mix_batches_and_a_shard_are_shuffled_by_their_blocks(feedline, source):
    labels = {"source": source, "stages": [{"project": "label"}]}
    pairs = {"zip": {"jobs": [labels, {"source": source, "stages": [{"project": "index"}]}]}}
    items = feedline.items({"source": pairs, "shuffle": BY_BLOCKS, "stages": [{"batch": ROWS}]})
    assert items["index"][0].tolist() == rows(feedline, source, shuffle=BY_BLOCKS)
    assert (items["label"][0].ravel() == items["index"][0] // 73).all()

    for inner in ({}, {"shuffle": BY_BLOCKS}):
        mixed = {"mix": {"jobs": [{"source": source, **inner}] * 2}}
        ranks = [rows(feedline, mixed, shuffle=True, shard="auto", env=on(2, rank)) for rank in range(2)]
        assert sorted(sum(ranks, [])) == sorted([*range(ROWS)] * 2) and ranks[0] != sorted(ranks[0])

    batches = feedline.items({"source": source, "stages": [{"batch": 20}, {"shuffle": BY_BLOCKS}]})["index"]
    starts = [batch[0] for batch in batches]
    assert starts != sorted(starts) == list(range(0, ROWS, 20))

    own = rows(feedline, source, {"shuffle": {**BY_BLOCKS, "buffer_size": 70}}, shard=EXACT, env=on(2, 1))
    assert own != sorted(own) == list(range(402, ROWS))


@pytest.mark.parametrize("shuffle", [BY_BLOCKS, BY_FILES])
def test_a_cache_a_damaged_file_and_an_output_change_no_order(
    feedline, tmp_path, running_server, source, shuffle
):
    content = (tmp_path / "part-1").read_bytes()
    (tmp_path / "part-1").write_bytes(content[:9000] + b"\x07" * 99)
    (tmp_path / "part-9").write_bytes(b"")
    assert "part-1, record " in feedline.failure({"source": source, "shuffle": shuffle})
    keys = {"shuffle": shuffle, "on_error": "skip"}
    order = rows(feedline, source, **keys)
    assert sorted(order) == rows(feedline, source, on_error="skip") and 600 < len(order) < ROWS
    (report,) = feedline.run({"source": source, "shuffle": shuffle, "on_error": "replace"})
    assert report["samples"] == len(order) + report["errors"] > len(order)
    assert rows(feedline, source, "cache", **keys) == rows(feedline, source, "cache", **keys) == order

    output = {"tfrecord": {"path": "out/a", "shards": 4}}
    for rank in (1, 0):
        feedline.run({"source": source, **keys, "shard": "auto", "output": output}, env=on(2, rank))
    assert rows(feedline, {"tfrecord": {"files": "out/a-*"}}) == order
