"""compose, random_choice, random_order and views."""

import json
from collections import Counter

import numpy as np
import pytest
from support.folders import numbered_folder
from support.images import arrays_source, assert_same, encode, files_source, noise

CROP = {"random_resized_crop": 8}
TO_PLANES = [{"normalize": {"mean": [1, 2, 3], "std": [4, 5, 6]}}, "hwc2chw"]


def affine(factor, shift):
    return {"rescale": {"rescale": factor, "shift": shift}}


def outcomes(feedline, stage, rows=3000):
    """How often the stage turns 0 into each value."""
    source = arrays_source(feedline, [np.zeros(1, np.float32)])
    (batch,) = feedline.items({"source": source, "stages": [stage, {"repeat": rows}, {"batch": rows}]})[
        "image"
    ]
    return Counter(batch.ravel().tolist())


def explain(feedline, source, stages):
    result = feedline.call(
        "feedline", "explain", feedline.job_file({"source": source, "stages": stages}), "--json"
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def photos(feedline):
    return files_source(feedline, [encode(noise(40, 50, 3, seed=seed), "JPEG") for seed in range(4)])


def test_compose_gives_the_bytes_of_its_stages_written_out(feedline, photos):
    stages = ["decode", CROP, "random_horizontal_flip", *TO_PLANES]
    nested = [{"compose": stages[:2]}, {"compose": [stages[2], {"compose": stages[3:]}]}]
    flat, composed = ({"source": photos, "stages": [*chain, {"batch": 2}]} for chain in (stages, nested))
    assert feedline.digests(flat) == feedline.digests(composed)


def test_a_cache_may_follow_combinators_only_if_they_hold_nothing_random(feedline, photos):
    fixed = [{"compose": ["decode", {"resize": 8}]}, {"views": {"a": ["invert"]}}, "cache"]
    assert explain(feedline, photos, fixed)["cache"]["rows"] == 4
    for stage in ({"compose": [CROP]}, {"views": {"a": [CROP]}}):
        message = feedline.failure({"source": photos, "stages": ["decode", stage, "cache"]}, status=2)
        assert "random_resized_crop" in message


def test_an_image_stays_pending_through_combinators(feedline, photos):
    flips = ["horizontal_flip", "vertical_flip"]
    stages = ["decode", {"compose": [CROP]}, {"random_choice": flips}, {"random_order": flips}, "hwc2chw"]
    plan = explain(feedline, photos, stages)
    assert plan["fused"] == [["decode", "compose", "random_choice", "random_order", "hwc2chw"]]
    assert plan["columns"][0]["shape"] == [3, 8, 8]


@pytest.mark.parametrize("weights", [None, [1, 0, 3, 0]])
def test_random_choice_follows_its_weights(feedline, weights):
    counts = outcomes(
        feedline, {"random_choice": {"stages": [affine(1, n) for n in range(4)], "weights": weights}}
    )
    expected = np.array(weights or [1] * 4) / 4 * 3000
    assert (np.abs([counts[n] for n in range(4)] - expected) <= 4 * np.sqrt(expected)).all()


def test_random_order_takes_every_order_equally_often(feedline):
    counts = outcomes(feedline, {"random_order": [affine(10, digit) for digit in (1, 2, 3)]})
    assert sorted(counts) == [123, 132, 213, 231, 312, 321]
    assert all(420 < count < 580 for count in counts.values())


def test_random_order_allows_for_sizes_that_depend_on_the_order(feedline, photos):
    stages = ["decode", {"resize": [9, 9]}, {"random_order": [{"resize": [4, 4]}, {"resize": [6, 4]}]}]
    assert explain(feedline, photos, stages)["columns"][0]["shape"] == [-1, -1, 3]
    items = feedline.items({"source": photos, "stages": [*stages, {"repeat": 5}]})
    assert {image.shape for image in items["image"]} == {(4, 4, 3), (6, 4, 3)}


def test_views_replace_the_image_and_each_gets_the_original(feedline, photos):
    views = {
        "plain": [],
        "dark": ["invert"],
        "flipped": {"count": 2, "stages": ["horizontal_flip", "hwc2chw"]},
    }
    stages = ["decode", {"views": views}, {"batch": 4}]
    names = [column["name"] for column in explain(feedline, photos, stages)["columns"]]
    assert names == ["plain", "dark", "flipped_0", "flipped_1", "label"]
    (original,) = feedline.items({"source": photos, "stages": ["decode", {"batch": 4}]})["image"]
    items = feedline.items({"source": photos, "stages": stages})
    assert_same(items["plain"][0], original)
    assert_same(items["dark"][0], 255 - original)
    assert_same(items["flipped_1"][0], original[:, :, ::-1].transpose(0, 3, 1, 2))


def test_every_view_draws_independently(feedline, tmp_path):
    maybe = [{"random_apply": ["invert"]}]
    views = {"views": {"a": {"count": 2, "stages": maybe}, "b": maybe}}
    stages = ["decode", views, {"repeat": 1600}, {"batch": 1600}]
    items = feedline.items({"source": numbered_folder(tmp_path / "data", 1), "stages": stages})
    counts = Counter(zip(*(items[name][0][:, 0, 0, 0] for name in ("a_0", "a_1", "b")), strict=True))
    assert len(counts) == 8 and all(150 < count < 250 for count in counts.values())


def test_nested_ops_give_the_same_bytes_however_they_run(feedline, photos):
    jitter = {"random_order": ["invert", {"random_choice": ["horizontal_flip", CROP]}]}
    views = {"big": {"count": 2, "stages": [CROP, jitter, *TO_PLANES]}, "small": [{"random_crop": 4}]}
    job = {"source": photos, "stages": ["decode", {"views": views}, {"repeat": 8}, {"batch": 3}]}
    plain = {"FEEDLINE_FUSION": "none", "FEEDLINE_SIMD": "none"}
    assert feedline.digests(job, "--workers", 3) == feedline.digests(job, "--workers", 1, env=plain)


def test_a_wrong_combinator_is_refused_with_the_fix(feedline, photos):
    for stage, words in [
        ({"random_choice": []}, "list some ops"),
        ({"random_choice": {"stages": ["invert"], "weights": [1, 2]}}, "give one for each"),
        ({"random_choice": {"stages": ["invert"], "weights": 0}}, "at least one positive"),
        ({"random_choice": ["invert", {"views": {"a": []}}]}, "leave different columns"),
        ({"random_order": ["invert", "to_tensor"]}, "when to_tensor comes first"),
        ({"random_order": ["invert", {"views": {"a": []}}]}, "views changes the columns"),
        ({"views": {}}, "name some"),
        ({"views": {"label": []}}, "two columns named 'label'"),
        ({"views": {"a": ["decode"]}}, "view 'a'"),
        ({"views": {"a": [{"views": {"b": [], "c": []}}]}}, "must leave one"),
    ]:
        assert words in feedline.failure({"source": photos, "stages": ["decode", stage]}, status=2)
