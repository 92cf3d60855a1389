"""The datasets of tokens and lines, pack() and mix()."""

import json
import shutil
from random import Random

import feedline as ds
import numpy as np
import pytest
from support.faults import IS_THOROUGH
from support.tokens import (
    COMPRESSORS,
    documents,
    joined_and_cut,
    pieces_of,
    random_lengths,
    write_jsonl,
    write_megatron,
)


def rows(data):
    return [pieces_of(*row) for row in data]


def numbers_in(text):
    return np.array(str(text).split(), np.int32)


def write_text(path, lists):
    content = "".join(" ".join(map(str, each)) + "\n" for each in lists).encode()
    path.write_bytes(COMPRESSORS.get(path.suffix, bytes)(content))
    return path


def test_windows_and_targets_are_shuffled_together(tmp_path):
    np.arange(1001, dtype=np.uint16).tofile("train.bin")
    data = ds.TokenDataset("train", length=10, dtype=np.uint16, with_targets=True).batch(100)
    ((tokens, targets),) = data
    assert (data.get_col_names(), len(data)) == (["tokens", "targets"], 1)
    assert np.array_equal(tokens + 1, targets) and not np.array_equal(tokens.ravel(), np.arange(1000))
    assert np.array_equal(np.sort(tokens, axis=0).ravel(), np.arange(1000))
    with pytest.raises(ValueError, match="trian"):
        ds.TokenDataset("trian")
    with pytest.raises(ValueError, match="whole numbers"):
        ds.TokenDataset("train", dtype=">u2")
    with pytest.raises(ValueError, match="best_fit"):
        data.pack(8, "bestfit")


def test_lines_come_as_text_and_objects_as_their_json(tmp_path):
    chat = [{"role": "user", "content": "é"}]
    write_jsonl(tmp_path / "a.jsonl.gz", [{"messages": chat, "meta": {"n": 3}}])
    ((messages, number),) = ds.JsonlDataset("a.jsonl.gz", ["messages", "meta.n"])
    assert (json.loads(str(messages)), number) == (chat, 3)
    (tmp_path / "a.txt").write_text("one\n\ntwo\nthree\n")
    with pytest.warns(RuntimeWarning, match="shard"):
        shards = [list(ds.TextFileDataset("a.txt", None, 1, False, 2, rank)) for rank in range(2)]
    assert [[str(text) for (text,) in shard] for shard in shards] == [["one", "three"], ["two"]]


def test_mindspores_unequal_shards_are_equal_once_packed(tmp_path):
    path = write_text(tmp_path / "a.txt", documents([9, 1, 9, 1]))
    shards = [ds.TextFileDataset(path, shuffle=False, num_shards=2, shard_id=rank) for rank in range(2)]
    assert [len(rows(shard.map(numbers_in).pack(4))) for shard in shards] == [3, 3]


@pytest.mark.usefixtures("server")
def test_a_tokenizer_before_a_cache_runs_once_and_a_random_one_cannot_be_measured(tmp_path):
    lists = documents(random_lengths(40, 20))
    text = ds.TextFileDataset(write_text(tmp_path / "a.txt", lists), shuffle=False)
    data = text.map(numbers_in).cache(version=1).pack(16)
    assert rows(data) == rows(data) == joined_and_cut(lists, 16)
    assert [epoch["cache"]["misses"] for epoch in data.stats()["epochs"]] == [sum(map(np.any, lists)), 0]
    with pytest.raises(RuntimeError, match="differ from epoch to epoch"):
        list(text.map(lambda text, rng: rng.permutation(numbers_in(text))).pack(16, measure=True))


def test_a_generators_lists_are_packed_and_other_values_refused():
    lists = [[1, 2, 3], [], [4, 5]]
    data = ds.GeneratorDataset(lambda: ((np.array(each),) for each in lists), "tokens")
    assert rows(data.pack(4)) == [[[1, 2, 3], [4]], [[5]]]
    with pytest.raises(RuntimeError, match=r"float64\[1\] here and int64\[1\]"):
        list(ds.GeneratorDataset([(np.array([1]),), (np.array([1.5]),)], "x", shuffle=False).pack(4))
    with pytest.raises(RuntimeError, match="'y' holds no numbers"):
        list(ds.GeneratorDataset([(np.array([1]), "a")], ["x", "y"]).pack(4))


def test_a_mix_reports_its_parts_in_the_midst_of_an_epoch(tmp_path):
    short = ds.TokenDataset(write_megatron(tmp_path / "short", documents([2] * 40)))
    long = ds.TokenDataset(write_megatron(tmp_path / "long", documents([80] * 5, first=100)))
    data = ds.mix([short, long], [1, 3], num_samples=40).pack(8).repeat().batch(10)
    batches = iter(data)
    count = sum((next(batches)[0][:, 0] < 100).sum() for _ in range(7))
    parts = data.stats()["epochs"][-1]["mix"]
    assert [(part["tokens"], part["passes"]) for part in parts] == [
        (8 * count, count / 10),
        (8 * (70 - count), (70 - count) / 50),
    ]


def test_a_tokenizer_after_a_mix_goes_into_each_part_with_the_pack(tmp_path):
    short, long = documents([2] * 40), documents([80] * 5, first=100)
    parts = [
        ds.TextFileDataset(write_text(tmp_path / f"{n}.txt", each)) for n, each in enumerate([short, long])
    ]
    found = rows(ds.mix(parts, num_samples=20).map(numbers_in).pack(8))
    assert sorted(map(len, found)) == [1] * 10 + [4] * 10


def draw_source(random, folder, lists):
    """Its documents, shuffled or not."""
    shuffle, kind = random.random() < 0.7, random.choice(["tokens", "saved", "text", "jsonl", "concat"])
    ending = random.choice(list(COMPRESSORS))
    if kind == "jsonl":
        path = write_jsonl(folder / f"a.jsonl{ending}", [{"tokens": each.tolist()} for each in lists])
        return ds.JsonlDataset(path, {"tokens": {"type": "int32"}}, shuffle=shuffle)
    if kind == "concat":
        halves = [write_megatron(folder / str(half), lists[half::2]) for half in range(2)]
        return ds.TokenDataset(halves[0], shuffle=shuffle) + ds.TokenDataset(halves[1])
    if kind == "tokens":
        return ds.TokenDataset(write_megatron(folder / "a", lists), shuffle=shuffle)
    text = ds.TextFileDataset(write_text(folder / f"a.txt{ending}", lists), shuffle=shuffle, keep_empty=True)
    if kind == "text":
        return text.map(numbers_in, "text", "tokens")
    text.map(numbers_in, "text", "tokens").save(folder / "out", random.randint(1, 3), "tokens")
    return ds.TokenDataset(folder / "out", shuffle=shuffle)


@pytest.mark.parametrize("first", range(0, 1000 if IS_THOROUGH else 40, 20))
def test_random_jobs_lose_no_token_and_resume_on_other_ranks(tmp_path, first):
    for seed in range(first, first + 20):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        (tmp_path / "data").mkdir()
        check_random_job(Random(seed), tmp_path / "data", f"seed {seed}")


def check_random_job(random, folder, name):
    length = random.choice([1, 7, 16, 300])
    lists = documents(
        [3 * length, 4 * length + 1, *random_lengths(random.randint(5, 60), 40, random.randrange(99))]
    )
    ds.config.set_error_samples_mode(random.choice(list(ds.ErrorSamplesMode)))
    source, passes = draw_source(random, folder, lists), 1
    step = random.choice(["cast", "filter", "repeat", "buffer", None, None])
    if step == "filter":
        source, lists = (
            source.filter(lambda tokens: len(tokens) != 1),
            [each for each in lists if len(each) != 1],
        )
    elif step == "repeat":
        source, passes = source.repeat(2), 2
    elif step:
        source = source.map(ds.transforms.TypeCast("int64")) if step == "cast" else source.shuffle(5)
    options = {"window": random.choice([1, 3, 512]), "measure": random.random() < 0.25}
    method, deals_first, shuffles_rows = (
        random.choice(["concat", "best_fit"]),
        *random.choices([True, False], k=2),
    )

    def job(rank, count, batch_size):
        data = source.shard(count, rank, "exact") if deals_first else source
        data = data.pack(length, method, **options)
        data = data.shuffle(4) if shuffles_rows else data
        return (data if deals_first else data.shard(count, rank, "exact")).batch(batch_size)

    def run(count, batch_size, epoch, state=None, steps=10**6):
        ranks = []
        for data in (job(rank, count, batch_size) for rank in range(count)):
            data.load_state_dict(state) if state else data.set_epoch(epoch)
            batches = iter(data)
            taken = zip(range(steps), batches, strict=False)
            ranks.append([pieces_of(*row) for _, batch in taken for row in zip(*batch, strict=True)])
        in_turns = [rank[turn] for turn in range(len(ranks[0])) for rank in ranks if turn < len(rank)]
        return in_turns, data.state_dict()

    epoch, (before, after) = random.randrange(3), random.sample([1, 2, 3], 2)
    whole, _ = run(1, 3, epoch)
    assert sorted(sum(sum(whole, []), [])) == sorted(np.concatenate(lists * passes)), name
    start, state = run(before, 2, epoch, steps=random.randint(1, (len(whole) - 1) // (2 * before)))
    assert start + run(after, random.choice([1, 2]), epoch, state)[0] == whole, name
