"""The main job on an aarch64 cache server."""

import json
import tempfile

from aarch64.twin import emulated
from support.programs import ROOT

JOB = ROOT / "configs" / "imagenet_train_cached.yaml"


def test_a_cold_and_a_warm_epoch_give_the_native_builds_digests(feedline):
    assert feedline.call("make_samples", "photos").returncode == 0
    settings = "--set", "source.image_folder.path=photos", "--set", "shard={num_shards: 8, shard_id: 0}"
    settings += "--set", "shuffle=false", "--epochs", 2
    expected = feedline.digests(JOB.read_text().replace("  - cache\n", ""), *settings)
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        feedline.env["FEEDLINE_RUNTIME_DIR"] = runtime
        assert feedline.call(*emulated("cache_server"), "--start").returncode == 0
        try:
            result = feedline.call(*emulated("feedline"), "run", JOB, "--json", "--digest", *settings)
        finally:
            assert feedline.call(*emulated("cache_admin"), "--stop").returncode == 0
    assert result.returncode == 0, result.stderr
    cold, warm = json.loads(result.stdout)["epochs"]
    assert [cold["digest"], warm["digest"]] == expected
    assert cold["cache"]["misses"] == warm["cache"]["memory_hits"] == warm["samples"] > 0
