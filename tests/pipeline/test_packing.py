"""`pack`, on documents whose lengths are known and on those that come in sequence."""

import json

import numpy as np
import pytest
from support.parquet import write
from support.tables import table
from support.tokens import (
    as_lines,
    documents,
    fewest_rows_by_best_fit,
    joined_and_cut,
    random_lengths,
    rows_of,
    write_jsonl,
    write_megatron,
)

LENGTH = 32
LENGTHS = [*random_lengths(70, 80), LENGTH, 2 * LENGTH, 0]
DOCUMENTS = documents(LENGTHS)
METHODS = ["concat", "best_fit"]


@pytest.fixture
def sources(tmp_path):
    return {
        "known": {"tokens": write_megatron(tmp_path / "corpus", DOCUMENTS)},
        "unknown": as_lines(tmp_path / "corpus.jsonl", DOCUMENTS),
    }


def packing(source, method="concat", before=(), after=(), **options):
    pack = {"length": LENGTH, "method": method, **options}
    return {"source": source, "shuffle": True, "stages": [*before, {"pack": pack}, *after]}


def packed(feedline, job, *arguments):
    return rows_of(feedline.items(job, *arguments))


def on_rank(job, number, count, remainder="exact"):
    return {**job, "shard": {"num_shards": count, "shard_id": number, "remainder": remainder}}


def in_turns(ranks):
    return [rank[turn] for turn in range(len(ranks[0])) for rank in ranks if turn < len(rank)]


def test_concat_joins_and_cuts_each_epochs_documents(feedline, sources):
    order = feedline.items({"source": sources["known"], "shuffle": True}, "--epochs", 2)["tokens"]
    epochs = [joined_and_cut(order[at : at + len(DOCUMENTS)], LENGTH) for at in (0, len(DOCUMENTS))]
    assert epochs[0] != epochs[1]
    for source in sources.values():
        assert packed(feedline, packing(source), "--epochs", 2) == epochs[0] + epochs[1]
        assert packed(feedline, packing(source, drop_remainder=True)) == epochs[0][:-1]


def test_best_fit_keeps_documents_whole_in_as_few_rows_as_the_textbook(feedline, sources):
    pieces = sorted(
        each[at : at + LENGTH].tolist() for each in DOCUMENTS for at in range(0, len(each), LENGTH)
    )
    count = fewest_rows_by_best_fit(LENGTHS, LENGTH)
    for source in sources.values():
        rows = packed(feedline, packing(source, "best_fit"), "--epochs", 2)
        assert len(rows) == 2 * count and rows[:count] != rows[count:]
        assert sorted(sum(rows[:count], [])) == sorted(sum(rows[count:], [])) == pieces


@pytest.mark.parametrize("method", METHODS)
def test_every_way_of_packing_gives_the_same_rows(feedline, sources, method):
    same_type = {"type_cast": "int32"}
    jobs = [
        packing(sources["known"], method, window=4),
        packing(sources["known"], method, [same_type], window=4),
        packing(sources["known"], method, [{"cache": {}}], window=4),
        packing(sources["unknown"], method, window=4),
        packing(sources["unknown"], method, [{"cache": {}}], window=4, measure=True),
    ]
    digests = {feedline.digests(job, "--workers", 1 + number)[0] for number, job in enumerate(jobs)}
    assert len(digests) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["known", "unknown"])
def test_ranks_deal_one_sequence_of_rows_and_resume_it_on_another_number(feedline, sources, kind, method):
    job = packing(sources[kind], method, window=4)
    whole = packed(feedline, job)
    first = [
        packed(feedline, on_rank(job, n, 2), "--stop-after", 7, "--save-state", f"state{n}") for n in range(2)
    ]
    rest = [packed(feedline, on_rank(job, n, 3), "--resume", "state1") for n in range(3)]
    assert in_turns(first) + in_turns(rest) == whole
    assert packed(feedline, job, "--resume", "state0") == whole[14:]
    assert len(whole) % 7 != 0
    launched = {**job, "shard": "auto"}
    counts = [feedline.run(launched, env={"RANK": str(n), "WORLD_SIZE": "7"})[0]["samples"] for n in (0, 6)]
    assert counts == [len(whole) // 7 + 1] * 2


def test_packing_within_a_shard_is_unequal_and_resumes_on_the_same_ranks(feedline, sources):
    job = packing(sources["unknown"], within_shard=True)
    own = feedline.items(on_rank({"source": job["source"], "shuffle": True}, 1, 2))["tokens"]
    first = packed(feedline, on_rank(job, 1, 2), "--stop-after", 5, "--save-state", "state")
    assert first + packed(feedline, on_rank(job, 1, 2), "--resume", "state") == joined_and_cut(own, LENGTH)
    assert "resume on 2" in feedline.failure(on_rank(job, 1, 3), "--resume", "state", status=2)
    result = feedline.attempt({**job, "shard": "auto"}, env={"RANK": "0", "WORLD_SIZE": "2"})
    assert result.returncode == 2 and "`pack` leaves the shards unequal" in result.stderr


@pytest.mark.parametrize("measure", [False, True])
def test_further_columns_are_packed_alongside(feedline, tmp_path, measure):
    rows = [
        {
            "text": "left out",
            "tokens": [1, 2, 3],
            "labels": [-100, 2, 3],
            "weight": 0.5,
            "spans": [[1, 1]] * 3,
        },
        {"text": "left out", "tokens": [4, 5], "labels": [4, 5], "weight": 2, "spans": [[2, 3]] * 2},
    ]
    pack = {"length": 4, "pad": {"tokens": 9}, "measure": measure}
    job = {
        "source": {"jsonl": write_jsonl(tmp_path / "a.jsonl", rows)},
        "stages": [{"pack": pack}, {"batch": 2}],
    }
    assert {name: batch.tolist() for name, (batch,) in feedline.items(job).items()} == {
        "tokens": [[1, 2, 3, 4], [5, 9, 9, 9]],
        "labels": [[-100, 2, 3, 4], [5, -100, -100, -100]],
        "weight": [[0.5, 0.5, 0.5, 2], [2, 0, 0, 0]],
        "spans": [[[1, 1], [1, 1], [1, 1], [2, 3]], [[2, 3], [0, 0], [0, 0], [0, 0]]],
        "segment_ids": [[1, 1, 1, 2], [1, 0, 0, 0]],
        "positions": [[0, 1, 2, 0], [0, 0, 0, 0]],
    }


def test_any_source_with_a_list_can_be_packed(feedline, sources):
    expected = joined_and_cut(DOCUMENTS, LENGTH)
    records = table(feedline, [{"tokens": each} for each in DOCUMENTS], compression="GZIP")
    assert packed(feedline, {"source": records, "stages": [{"pack": LENGTH}]}) == expected
    write(feedline.folder / "a.parquet", {"tokens": DOCUMENTS, "title": ["left out"] * len(DOCUMENTS)})
    assert packed(feedline, {"source": {"parquet": "a.parquet"}, "stages": [{"pack": LENGTH}]}) == expected
    both = {"concat": {"jobs": [{"source": sources["known"]}] * 2}}
    assert packed(feedline, {"source": both, "stages": [{"pack": LENGTH}]}) == joined_and_cut(
        DOCUMENTS * 2, LENGTH
    )
    shuffled = packed(feedline, {"source": records, "stages": [{"pack": LENGTH}, "shuffle"]})
    assert shuffled != expected and sorted(shuffled) == sorted(expected)


@pytest.mark.parametrize(("kind", "measure"), [("known", False), ("unknown", False), ("unknown", True)])
def test_a_long_document_is_an_error_if_the_job_says_so(feedline, sources, kind, measure):
    job = {**packing(sources[kind], "best_fit", too_long="error", measure=measure), "shuffle": False}
    number, length = next((number, each) for number, each in enumerate(LENGTHS) if each > LENGTH)
    place = f"document {number}" if kind == "known" else f"line {number + 1}"
    assert f"{place}: its {length} tokens do not fit in a row of {LENGTH}" in feedline.failure(job)
    short = [each.tolist() for each in DOCUMENTS if 0 < len(each) <= LENGTH]
    assert sorted(sum(packed(feedline, {**job, "on_error": "skip"}), [])) == short


def test_what_cannot_be_packed_is_refused(feedline, tmp_path, sources):
    def failure(rows, *before, status=2, **pack):
        source = {"jsonl": write_jsonl(tmp_path / "a.jsonl", rows)}
        return feedline.failure(
            {"source": source, "stages": [*before, {"pack": {"length": 4, **pack}}]}, status=status
        )

    assert "tokenize the text first" in failure([{"text": "a", "id": 1}])
    assert "'text' is text" in failure([{"text": "a", "x": [1]}], columns=["x", "text"])
    assert "line 1: 'x' has 1 values and 'y' has 2" in failure([{"x": [1], "y": [1, 2]}], status=1)
    assert "before the batch" in failure([{"x": [1]}], {"batch": 1})
    assert "cannot hold -100" in failure([{"labels": [1]}], {"type_cast": "uint16"})
    assert "pad: " in failure([{"x": [1]}], pad={"y": 1})
    assert "'positions' already" in failure([{"x": [1], "positions": [0]}])
    assert "never end" in failure([{"x": [1]}], "repeat", measure=True)


def test_a_mix_holds_its_weights_in_packed_rows_and_reports_its_parts(feedline, tmp_path):
    short, long = documents([4] * 80), documents([160] * 10, first=1000)
    parts = [
        {"source": {"tokens": write_megatron(tmp_path / "short", short)}, "shuffle": True},
        {"source": as_lines(tmp_path / "long.jsonl", long), "shuffle": True},
    ]
    mix = {"weights": [3, 1], "num_samples": 40}
    outside = {"source": {"mix": {**mix, "jobs": parts}}, "stages": [{"pack": LENGTH}]}
    inside = {"source": {"mix": {**mix, "jobs": [{**part, "stages": [{"pack": LENGTH}]} for part in parts]}}}
    rows = packed(feedline, outside)
    assert rows == packed(feedline, inside)
    from_short = [token for row in rows for piece in row for token in piece if token < 1000]
    assert sorted(from_short) == sorted(list(range(1, 321)) * 3)

    def used(report):
        return [(part["rows"], part["tokens"], part["passes"]) for part in report["mix"]]

    (stopped,) = feedline.run(on_rank(outside, 0, 2), "--stop-after", 9, "--save-state", "state")
    count = sum(row[0][0] < 1000 for row in rows[:18])
    assert used(stopped) == [
        (count, 32 * count, count / 10),
        (18 - count, 32 * (18 - count), (18 - count) / 50),
    ]
    reports = feedline.run(on_rank(outside, 2, 3), "--resume", "state", "--epochs", 2)
    assert list(map(used, reports)) == [[(30, 960, 3), (10, 320, 0.2)], [(60, 1920, 6), (20, 640, 0.4)]]
    assert reports[0]["mix"][0]["source"] == str(tmp_path / "short.bin")


def many_parts(tmp_path, weights, rows):
    """Part p's rows are p * 1000, p * 1000 + 1 and so on."""
    np.save(tmp_path / "x.npy", np.arange(1000 * len(weights)))
    picks = [
        {"sequential_sampler": {"start_index": 1000 * part, "num_samples": 1000}}
        for part in range(len(weights))
    ]
    jobs = [{"source": {"npy": {"x": "x.npy"}}, "stages": [pick]} for pick in picks]
    return {
        "source": {"mix": {"jobs": jobs, "weights": weights, "num_samples": rows}},
        "stages": [{"batch": 256}],
    }


def test_a_mix_of_many_parts_is_exact_and_even(feedline, tmp_path):
    weights = [0, *np.random.default_rng(0).integers(1, 20, 97).tolist(), 0, 0]
    job = many_parts(tmp_path, weights, 8 * sum(weights))
    batches = feedline.items(job)["x"]
    expected = [1000 * part + row for part, weight in enumerate(weights) for row in range(8 * weight)]
    assert sorted(np.concatenate(batches)) == expected
    so_far = np.cumsum([np.bincount(batch // 1000, minlength=len(weights)) for batch in batches], axis=0)
    assert np.abs(so_far - np.outer(so_far.sum(axis=1), weights) / sum(weights)).max() < 2
    (report,) = feedline.run(job, "--stop-after", 5)
    assert [part["rows"] for part in report["mix"]] == so_far[4].tolist()


def test_a_state_of_a_large_mix_from_before_the_tree_finishes_its_epoch(feedline, tmp_path):
    weights = list(range(1, 21))
    job = many_parts(tmp_path, weights, 5 * sum(weights))
    feedline.run(job, "--stop-after", 1, "--save-state", "state")
    state = json.loads((tmp_path / "state").read_text())
    assert state.pop("mix_tree")
    (tmp_path / "state").write_text(json.dumps({**state, "version": 1}))
    # Release 0.1 spread each part over the positions that those before it had left.
    expected, used, left = [], 256, 5 * sum(weights)
    for part, quota in enumerate(5 * weight for weight in weights):
        own = (used * quota + left // 2) // left
        expected += range(1000 * part + own, 1000 * part + quota)
        used, left = used - own, left - quota
    assert sorted(np.concatenate(feedline.items(job, "--resume", "state")["x"])) == expected
