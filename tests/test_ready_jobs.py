"""The jobs in configs/ and the C example, end to end on real photographs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.cache import is_sanitized, kilobytes
from support.programs import ROOT, load_dump
from support.tfrecords import write_examples

TRAIN, CACHED, EVAL, TFRECORD = (
    ROOT / "configs" / f"imagenet_{name}.yaml" for name in ("train", "train_cached", "eval", "tfrecord")
)
MEAN, STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
PHOTOS = 20
SMALL_BATCHES = ("--epochs", 2, "--set", "stages.batch.batch_size=8")


@pytest.fixture
def photos(data, tmp_path):
    """Copies, where the ready jobs look for them."""
    copies = []
    for original in sorted((data / "imagenet").glob("*/*"))[::12][:PHOTOS]:
        folder = tmp_path / "data" / "train" / original.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        copies.append(shutil.copyfile(original, folder / original.name))
    (tmp_path / "data" / "val").symlink_to("train")
    return copies


def edited(job, old, new):
    text = job.read_text()
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize("job", [TRAIN, EVAL], ids=["train", "eval"])
def test_one_digest_for_any_workers_kernels_and_fusion(feedline, photos, job):
    expected = feedline.digests(job, *SMALL_BATCHES, "--workers", 1)
    assert (expected[0] == expected[1]) == (job == EVAL)
    for workers in (2, 7):
        assert feedline.digests(job, *SMALL_BATCHES, "--workers", workers) == expected
    for env in ({"FEEDLINE_SIMD": "none"}, {"FEEDLINE_SIMD": "avx2"}, {"FEEDLINE_FUSION": "none"}):
        assert feedline.digests(job, *SMALL_BATCHES, env=env) == expected


def test_one_digest_with_no_cache_a_cold_one_and_another_processs_warm_one(feedline, photos, running_server):
    uncached = feedline.digests(edited(CACHED, "  - cache\n", ""), *SMALL_BATCHES)
    first, second = (feedline.run(CACHED, *SMALL_BATCHES, "--workers", workers) for workers in (7, 1))
    assert [epoch["digest"] for epoch in first + second] == uncached * 2
    assert [epoch["cache"]["misses"] for epoch in first + second] == [PHOTOS, 0, 0, 0]
    assert [epoch["cache"]["memory_hits"] for epoch in first + second] == [0, PHOTOS, PHOTOS, PHOTOS]


def test_seed_shard_and_order_share_a_cache_and_an_earlier_op_does_not(feedline, photos, running_server):
    feedline.run(CACHED)
    for setting in (
        "seed=5",
        "shuffle=false",
        "shard={num_shards: 2, shard_id: 1}",
        "stages.resize.interpolation=linear",
    ):
        assert feedline.run(CACHED, "--set", setting)[0]["cache"]["misses"] == 0
    assert feedline.run(edited(CACHED, "  - cache\n", "  - take: 5\n  - cache\n"))[0]["cache"]["misses"] == 0
    for setting in ("stages.resize.interpolation=cubic", "source.image_folder.with_index=true"):
        assert feedline.run(CACHED, "--set", setting)[0]["cache"]["misses"] == PHOTOS


@pytest.mark.parametrize("mode", ["skip", "replace"])
def test_a_cache_changes_nothing_about_bad_rows(feedline, photos, running_server, mode):
    photos[3].write_bytes(photos[3].read_bytes()[:5000])
    arguments = (*SMALL_BATCHES, "--set", f"on_error={mode}")
    uncached = feedline.run(edited(CACHED, "  - cache\n", ""), *arguments)
    cached = feedline.run(CACHED, *arguments)
    assert [(epoch["digest"], epoch["errors"]) for epoch in cached] == [
        (epoch["digest"], 1) for epoch in uncached
    ]


@pytest.mark.parametrize(
    ("job", "op"), [(TRAIN, "random_resized_crop"), (EVAL, "resize")], ids=["train", "eval"]
)
def test_training_and_evaluation_shrink_with_one_antialiased_filter(feedline, photos, job, op):
    bilinear = ("--set", f"stages.{op}.interpolation=linear", "--set")
    smooth, rough = (
        feedline.digests(job, *bilinear, f"stages.{op}.antialias={on}") for on in ("true", "false")
    )
    assert feedline.digests(job) == smooth != rough


def test_evaluation_is_within_one_level_of_pillow(feedline, photos, tmp_path):
    feedline.run(EVAL.read_text() + "  - dump: out\n")
    (batch,) = load_dump(tmp_path / "out")["image"]
    for tensor, photo in zip(batch, photos, strict=True):
        image = Image.open(photo).convert("RGB")
        width, height = (int(np.float32(side) / np.float32(min(image.size)) * 256) for side in image.size)
        left, top = (width - 224) // 2, (height - 224) // 2
        expected = image.resize((width, height), Image.BILINEAR).crop((left, top, left + 224, top + 224))
        assert np.abs(tensor.transpose(1, 2, 0) * STD + MEAN - np.asarray(expected)).max() < 1.001


def test_tfrecord_shards_give_the_same_images_as_the_folder(feedline, photos, tmp_path):
    examples = [{"image/encoded": photo.read_bytes(), "image/class/label": 1} for photo in photos]
    write_examples(tmp_path / "data" / "train-0", examples[:7])
    write_examples(tmp_path / "data" / "train-1", examples[7:])
    for job in (TRAIN, TFRECORD):
        feedline.run(job.read_text() + f"  - dump: {job.stem}\n")
    records = load_dump(tmp_path / TFRECORD.stem)
    np.testing.assert_array_equal(records["image_encoded"], load_dump(tmp_path / TRAIN.stem)["image"])
    assert records["image_class_label"][0].tolist() == [[1]] * PHOTOS


def test_the_c_example_trains_through_the_cache(feedline, photos, running_server):
    result = feedline.call("consumer", CACHED, "data/val")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(f"32-bit batch of shape {PHOTOS} 3 224 224") == 2
    (session,) = json.loads(feedline.call("cache_admin", "--list_sessions", "--json").stdout)["sessions"]
    assert session["caches"][0]["memory_rows"] == PHOTOS


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory would be counted")
def test_training_memory_is_under_200_mb_and_flat_over_50_epochs(feedline, data):
    arguments = ("--epochs", 99, "--workers", 2, "--set", f"source.image_folder.path={data / 'imagenet'}")
    with feedline.start("feedline", "run", TRAIN, "--set", "cache=false", *arguments) as process:
        try:
            peaks, outside_batches = [], []
            for _ in range(50):
                assert process.stdout.readline().startswith("epoch")
                peaks.append(kilobytes(f"/proc/{process.pid}/status", "VmHWM"))
                outside_batches.append(resident_outside_batches(process.pid))
        finally:
            process.kill()
    assert peaks[-1] * 1024 < 200e6
    assert max(outside_batches[-10:]) - max(outside_batches[:20]) < 4096


def resident_outside_batches(pid):
    """In kilobytes. Timing decides the blocks for batches and reading ahead; the peak bounds those."""
    total = 0
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if line.startswith("Rss:"):
            resident = int(line.split()[1])
        elif line.startswith("VmFlags:") and "hg" not in line.split():
            total += resident
    return total
