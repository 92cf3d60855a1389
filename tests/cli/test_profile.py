"""Where a profile puts the time. tests/pipeline/test_verdict.c has the verdicts, on made-up figures.

No test here needs a certain verdict. A stage's seconds leave out its waits for a CPU, and they are compared
only with those of a far lighter stage.
"""

import json
import re

import numpy as np
import pytest
from PIL import Image
from support.cache import interruption
from support.folders import numbered_folder

ROWS = 24
SMALL = [{"resize": {"size": [16, 16]}}, {"normalize": {"mean": [1, 2, 3], "std": [4, 5, 6]}}, "hwc2chw"]
BATCH = {"batch": 4}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Noise, which is slow to decode."""
    folder = tmp_path_factory.mktemp("photos")
    pixels = np.random.default_rng(0).integers(0, 256, (600, 800, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(folder / "0.jpg", quality=95)
    for number in range(1, ROWS):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    return {"image_folder": {"path": folder}}


def bottleneck_by_the_manual(report):
    seconds, waits = report["seconds"], report["wait_seconds"]
    longest = max(report["stages"], key=lambda stage: stage["seconds"])
    work = sum(stage["seconds"] for stage in report["stages"]) + waits["storage"]
    rules = [
        ("startup", report["startup_seconds"], max(seconds, 1)),
        ("consumer", seconds / 10, report["waited_for_data_seconds"]),
        ("consumer", waits["consumer"], report["workers"] * seconds / 2),
        ("cache_misses", report["cache_miss_seconds"], work / 2),
        ("storage", waits["storage"], longest["seconds"]),
    ]
    return next((name for name, time, limit in rules if time > limit), longest["name"])


def profile(feedline, source, stages, *arguments, env=None):
    job = feedline.job_file({"source": source, "stages": stages})
    result = feedline.call("feedline", "run", job, "--json", "--profile", "--workers", 2, *arguments, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["profile"]


def judged(*arguments, **options):
    """A profile whose verdict follows from its figures, whatever a busy machine has made of those."""
    report = profile(*arguments, **options)
    assert report["bottleneck"] == bottleneck_by_the_manual(report), report
    return report


def blames_misses(report):
    return report["bottleneck"] == "cache_misses"


def by_name(report):
    return {stage["name"]: stage for stage in report["stages"]}


def test_decoding_is_told_from_the_pass_that_it_is_fused_with(feedline, photos):
    report = judged(feedline, photos, ["decode", *SMALL, BATCH])
    stages = by_name(report)
    assert list(stages)[:6] == ["image_folder", "decode", "resize", "normalize", "hwc2chw", "rendering"]
    assert [stage["calls"] for stage in report["stages"][:6]] == [ROWS] * 6
    assert stages["rendering"]["fused"] == ["resize", "normalize", "hwc2chw"]
    assert stages["decode"]["seconds"] > stages["rendering"]["seconds"] > 0
    assert re.fullmatch(r"\S*job\d+.yaml, line \d+", stages["decode"]["where"])


def test_a_costly_pass_is_not_blamed_on_decoding(feedline, tmp_path):
    stages = by_name(judged(feedline, numbered_folder(tmp_path / "data", 8), ["decode", {"resize": 2000}]))
    assert stages["rendering"]["seconds"] > stages["decode"]["seconds"] + stages["resize"]["seconds"]


def test_an_op_inside_another_has_its_own_time(feedline, tmp_path):
    blur = {"compose": {"stages": [{"gaussian_blur": {"kernel_size": 31}}]}}
    stages = by_name(
        judged(feedline, numbered_folder(tmp_path / "data", 8), ["decode", {"resize": 300}, blur])
    )
    assert stages["gaussian_blur"]["calls"] == 8
    assert stages["gaussian_blur"]["seconds"] > stages["compose"]["seconds"]


def test_slow_storage(feedline, photos):
    report = judged(feedline, photos, [{"take": 8}, BATCH], env=interruption("slow_read", 50))
    # A sleep may be longer, but never shorter.
    assert report["wait_seconds"]["storage"] > 8 * 0.045 > by_name(report)["image_folder"]["seconds"]


def test_a_slow_scan(feedline, photos):
    report = judged(feedline, photos, [{"take": 1}], env=interruption("slow_scan", 50))
    assert report["startup_seconds"] > ROWS * 0.045


def new_cache(feedline, **options):
    return {"cache": {"session_id": int(feedline.call("cache_admin", "-g").stdout.split()[-1]), **options}}


def test_cache_misses_until_the_cache_is_warm(feedline, photos, running_server):
    def run(cache):
        return judged(feedline, photos, ["decode", {"resize": 32}, cache, *SMALL, BATCH])

    cold = run(new_cache(feedline))
    assert cold["cache_miss_seconds"] > by_name(cold)["decode"]["seconds"] > 0
    assert (f"on {ROWS} rows: the cache was being filled" in cold["summary"]) == blames_misses(cold)
    passes = [stage["fused"] for stage in cold["stages"] if stage["name"] == "rendering"]
    assert passes == [["resize"], ["resize", "normalize", "hwc2chw"]]
    _, warm = run("cache"), run("cache")
    assert warm["bottleneck"] != "cache_misses" and warm["cache_miss_seconds"] == 0
    assert [by_name(warm)[name]["calls"] for name in ("decode", "cache")] == [0, ROWS]


def test_a_cache_that_is_too_small(feedline, photos, running_server):
    report = judged(feedline, photos, ["decode", {"cache": {"size": 2}}], "--epochs", 2)
    assert by_name(report)["decode"]["calls"] > ROWS
    assert report["cache_miss_seconds"] > by_name(report)["decode"]["seconds"]
    assert ("raise its `size`" in report["summary"]) == blames_misses(report)


def test_the_peak_counts_memory_that_has_been_freed(feedline, photos):
    def peak(size):
        stages = [{"take": 1}, "decode", {"resize": {"size": [size, size]}}, "equalize", {"center_crop": 8}]
        return profile(feedline, photos, stages)["peak_memory_bytes"]

    assert peak(6000) - peak(8) > 6000 * 6000 * 3


def test_the_table_shows_the_figures_and_profiling_changes_no_byte(feedline, photos):
    job = {"source": photos, "stages": [{"take": 4}, "decode", "random_horizontal_flip", *SMALL, BATCH]}
    plain = json.loads(feedline.attempt(job).stdout)
    assert list(plain) == ["epochs"]
    text = feedline.call("feedline", "run", feedline.job_file(job), "--profile", "--digest").stdout
    assert plain["epochs"][0]["digest"] in text
    for words in ("\ndecode ", "flip + resize", "on storage", "on the consumer", "Memory at peak: "):
        assert words in text
    assert text.splitlines()[-1].startswith("The bottleneck is ")


def load_trace(path):
    events = json.loads(path.read_text())["traceEvents"]
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    return threads, [event for event in events if event["ph"] == "X"], events


def test_a_trace_holds_every_call_properly_nested(feedline, photos, tmp_path):
    report = profile(feedline, photos, ["decode", *SMALL, BATCH], "--trace", "run.json")
    threads, slices, _ = load_trace(tmp_path / "run.json")
    assert list(threads.values()) == ["worker 1", "worker 2", "consumer"]
    for stage in report["stages"][:6]:
        assert sum(each["name"] == stage["name"] and "args" not in each for each in slices) == ROWS
    assert [each["name"] for each in slices if "args" in each] == ["decode"] * ROWS
    # Perfetto drops a slice that outlasts the one it starts in.
    open_until = {thread: [] for thread in threads}
    for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
        start, ends = round(each["ts"] * 1000), open_until[each["tid"]]
        ends[:] = [end for end in ends if end > start]
        ends.append(start + round(each["dur"] * 1000))
        assert ends[-1] == min(ends)


def test_a_long_trace_ends_at_its_limit_and_says_so(feedline, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(510_000, np.uint8))
    report = profile(feedline, {"npy": {"x": "x.npy"}}, [{"batch": 1000}], "--trace", "run.json")
    assert by_name(report)["npy"]["calls"] == 510_000
    lines = (tmp_path / "run.json").read_text().splitlines()
    assert 499_990 < len(lines) < 500_010 and json.loads(lines[-2])["name"] == "the trace is full"


def test_a_failed_run_leaves_its_trace(feedline, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "bad.jpg").write_text("no image")
    job = {"source": {"image_folder": "data"}, "stages": ["decode"]}
    assert "bad.jpg" in feedline.failure(job, "--trace", "run.json")
    assert "decode" in [each["name"] for each in load_trace(tmp_path / "run.json")[1]]


@pytest.mark.parametrize(("file", "cause"), [("no/run.json", "No such file"), ("/dev/full", "No space")])
def test_a_trace_that_cannot_be_written_is_an_error(feedline, photos, file, cause):
    assert f"cannot write the trace: {cause}" in feedline.failure({"source": photos}, "--trace", file)
