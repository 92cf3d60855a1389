"""Where `cache: auto` goes, and that it changes no byte."""

import json

import numpy as np
import pytest
from PIL import Image
from support.tfrecords import write_examples

ROWS, SIDE, MIB = 24, 200, 1 << 20
PIXELS = ROWS * SIDE * SIDE * 3  # Between 2 and 3 MiB. The files take a tenth of one.
CROP = {"random_resized_crop": 16}
NORMALIZE = {"normalize": {"mean": [1, 2, 3], "std": [4, 5, 6]}}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Smooth JPEGs that lie on their side, and in "flawed" the same with two bad files."""
    root = tmp_path_factory.mktemp("photos")
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("sound", "flawed"):
        for number in range(ROWS):
            (folder := root / name / str(number % 3)).mkdir(parents=True, exist_ok=True)
            coarse = np.random.default_rng(number).integers(0, 256, (4, 4, 3), np.uint8)
            Image.fromarray(coarse).resize((SIDE, SIDE)).save(folder / f"{number:02}.jpg", exif=exif)
    for name in ("0/03.jpg", "1/10.jpg"):
        (root / "flawed" / name).write_bytes(b"no image")
    return root


def job_of(folder, *stages, **keys):
    return {"source": {"image_folder": str(folder)}, "shuffle": True, "stages": list(stages), **keys}


def explained(feedline, job, *arguments):
    result = feedline.call("feedline", "explain", feedline.job_file(job), *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) if arguments else result.stdout


def places(feedline, job):
    return [choice["after"] for choice in explained(feedline, job, "--json")["auto_cache"]]


def results(epochs):
    return [(epoch["digest"], epoch["samples"], epoch["errors"]) for epoch in epochs]


def hits_with_same_bytes(feedline, job, *arguments):
    """Those of the second epoch."""
    plain, cached = (
        feedline.run(job, "--epochs", 2, *arguments, *more) for more in (["--set", "cache=false"], [])
    )
    assert results(cached) == results(plain)
    return cached[1]["cache"]["memory_hits"]


CASES = {
    "pixels that fit": (["decode", CROP], 3, "decode"),
    "pixels that do not": (["decode", CROP], 2, "image_folder"),
    "the last costly op": (["decode", {"resize": 100}, {"gaussian_blur": 3}, CROP], 1, "gaussian_blur"),
    "small pixels of large ones": (["decode", {"resize": 100}, CROP], 1, "resize"),
    "not an enlargement that overflows": (["decode", {"resize": 400}, CROP], 3, "decode"),
    "a crop, and no table": (["decode", {"center_crop": 64}, NORMALIZE, "hwc2chw"], 9, "center_crop"),
    "across orders": (["decode", {"repeat": 1}, "shuffle", {"resize": 50}, {"batch": 4}], 1, "resize"),
    "inside one op": ([{"compose": ["decode", {"resize": 50}]}, CROP], 1, "compose"),
    "before a fused crop": ([{"random_crop_decode_resize": 16}], 9, "image_folder"),
    "smaller files": (["decode", {"encode_jpeg": 50}, "decode", CROP], 2, "encode_jpeg"),
    "before an encoder loses its orientation": (["decode", CROP, "encode_jpeg"], 9, "image_folder"),
    "before an encoder gains it": (["decode", "shuffle", "encode_jpeg"], 9, "image_folder"),
}


@pytest.mark.parametrize(("stages", "size", "after"), CASES.values(), ids=CASES)
def test_it_takes_the_place_that_saves_most_and_fits(feedline, running_server, photos, stages, size, after):
    job = job_of(photos / "sound", *stages, cache={"size": size})
    plan = explained(feedline, job, "--json")
    steps = [step["name"] for step in plan["steps"]]
    assert steps[steps.index("cache") - 1] == plan["auto_cache"][0]["after"] == after
    assert hits_with_same_bytes(feedline, job) == ROWS


def test_explain_gives_the_reason_and_starts_no_server(feedline, photos):
    job = job_of(photos / "sound", "decode", CROP, cache="auto")
    text = explained(feedline, job)
    assert "auto: after decode, since the rows take 2.7 MiB there, within the budget of" in text
    assert "it cannot follow random_resized_crop (" in text and "which is random" in text
    text = explained(feedline, job | {"cache": {"size": 2}})
    assert "auto: after image_folder and before decode" in text
    assert "the budget of 2.0 MiB, and after decode they would take 2.7 MiB" in text
    (choice,) = explained(feedline, job, "--json")["auto_cache"]
    assert PIXELS < choice["estimated_bytes"] < PIXELS + 64 * ROWS
    assert feedline.call("cache_admin", "--list_sessions").returncode == 1


def test_it_goes_by_the_servers_budget_and_not_by_what_is_free(feedline, server, photos):
    job = job_of(photos / "sound", "decode", {"resize": 600}, CROP, cache="auto")
    server.start("--memory", "16M")
    before = explained(feedline, job, "--json")["auto_cache"]
    assert (before[0]["after"], before[0]["budget_bytes"]) == ("decode", 16 * MIB)
    ranks = [server.run(job | {"shard": {"num_shards": 3, "shard_id": rank}}) for rank in range(3)]
    assert [rank.misses for rank in ranks] == [[ROWS // 3]] * 3 and server.cache()["memory_rows"] == ROWS
    assert explained(feedline, job, "--json")["auto_cache"] == before
    # It is the cache that a job gets by naming that place.
    assert server.run(job_of(photos / "sound", "decode", "cache")).misses == [0]


def test_if_nothing_fits_it_takes_the_smallest(feedline, server):
    """The pictures' files are not compressed."""
    job = job_of(server.pictures, "decode", {"resize": 100}, CROP, cache={"size": 1})
    assert "auto: after resize, since" in (text := explained(feedline, job)) and "which is least" in text
    assert 0 < hits_with_same_bytes(feedline, job) < 96


def test_a_machine_needs_room_only_for_its_own_rows(feedline, photos):
    shard = {"num_shards": 4, "shard_id": 1}
    job = job_of(photos / "sound", "decode", CROP, cache={"size": 2}, shard=shard)
    assert places(feedline, job) == ["image_folder"]
    assert places(feedline, job | {"shard": shard | {"machine_local": True, "num_machines": 2}}) == ["decode"]


@pytest.mark.parametrize("size", [1, 9])
@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_rows_shards_and_states_are_as_without_it(feedline, running_server, photos, on_error, size):
    job = job_of(photos / "flawed", "decode", CROP, {"batch": 2}, on_error=on_error, cache={"size": size})
    job["shard"] = {"num_shards": 2, "shard_id": 1, "remainder": "exact"}
    assert hits_with_same_bytes(feedline, job) > 0
    rests = []
    for saves, resumes in [("false", "false"), ("false", job["cache"]), (job["cache"], "false")]:
        feedline.run(job, "--set", f"cache={saves}", "--stop-after", 2, "--save-state", "state")
        rests.append(results(feedline.run(job, "--set", f"cache={resumes}", "--resume", "state")))
    assert rests[0] == rests[1] == rests[2]


SPLIT = {"split": {"sizes": [0.5, 0.5], "part": 0, "by": "label"}}
VALID = {"shard": {"num_shards": 5, "shard_id": 4, "with_valid": True}}
STOPS = {
    "a split by a column": ([SPLIT, "decode", {"one_hot": {"num_classes": 3, "column": "label"}}], "split"),
    "rows that are counted": (["decode", {"take": 9}], "counted"),
    "the column of a shard": ([VALID, "decode", {"project": ["image", "valid"]}], "comes later"),
    "a filter": (["decode", {"filter": {"column": "label", "at_most": 1}}], "go together"),
    "a dump": (["decode", {"dump": "out"}], "would not see"),
}


@pytest.mark.parametrize(("stages", "words"), STOPS.values(), ids=STOPS)
def test_it_stops_before_what_it_would_change(feedline, running_server, photos, stages, words):
    job = job_of(photos / "flawed", *stages, {"resize": 8}, on_error="skip", cache="auto", shuffle=False)
    (choice,) = explained(feedline, job, "--json")["auto_cache"]
    assert choice["after"] == "decode" and words in choice["reason"]
    assert hits_with_same_bytes(feedline, job) > 0


@pytest.mark.parametrize("name", ["concat", "mix"])
def test_jobs_that_are_combined_share_the_budget(feedline, running_server, photos, name):
    parts = [job_of(photos / folder, "decode", CROP) for folder in ("sound", "flawed")]
    more = {"weights": [1, 1]} if name == "mix" else {}
    job = {"source": {name: {"jobs": parts, **more}}, "on_error": "replace"}
    assert places(feedline, job | {"cache": {"size": 6}}) == ["decode", "decode"]
    assert places(feedline, job | {"cache": {"size": 4}}) == ["image_folder", "decode"]
    assert hits_with_same_bytes(feedline, job | {"cache": {"size": 4}}) > ROWS


def test_work_that_follows_a_concat_is_cached_after_it(feedline, running_server, photos):
    parts = [job_of(photos / "sound", shuffle=False)] * 2
    job = {"source": {"concat": {"jobs": parts}}, "cache": "auto", "stages": ["decode", CROP]}
    assert places(feedline, job) == ["decode"] and hits_with_same_bytes(feedline, job) == 2 * ROWS


def test_it_gives_way_to_a_cache_stage_an_output_and_a_preview(feedline, photos):
    job = job_of(photos / "sound", "decode", {"resize": [8, 8]}, cache="auto")
    written = job | {"output": {"npy": {"path": "out"}}}
    assert "no place, since the job writes an output" in explained(feedline, written)
    assert "no place, since the job has a cache" in explained(feedline, job | {"stages": ["cache", "decode"]})
    assert feedline.run(written)[0]["samples"] == ROWS
    assert feedline.call("feedline", "preview", feedline.job_file(job), "-o", "sheet.png").returncode == 0
    assert feedline.call("cache_admin", "--list_sessions").returncode == 1


def test_a_damaged_file_gives_the_same_rows_and_the_same_error(feedline, running_server, tmp_path):
    write_examples(tmp_path / "records", [{"x": number} for number in range(9)])
    with open(tmp_path / "records", "ab") as file:
        file.write(bytes(range(40)))
    job = feedline.job_file({"source": {"tfrecord": "records"}, "cache": "auto"})
    plain, cached = (feedline.attempt(job, *more) for more in (["--set", "cache=false"], []))
    assert (cached.returncode, cached.stderr) == (1, plain.stderr)


def test_auto_among_the_stages_is_told_where_it_goes(feedline, photos):
    job = job_of(photos / "sound", "decode", {"cache": "auto"})
    assert "at the top of the job" in feedline.failure(job, status=2)
    assert "expected 'auto'" in feedline.failure(job | {"cache": "fast", "stages": []}, status=2)
