"""What the tests of the wheel and of the installed tree share."""

import contextlib
import json
import re
import subprocess
import tempfile

from support.cache import write_picture
from support.programs import ROOT, TIMEOUT

VERSION = re.search(r"project\(feedline VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
COMMANDS = "feedline", "cache_admin", "dataset-cache", "cache_server"
JOB = ROOT / "configs" / "imagenet_train_cached.yaml"
PHOTOS = "source.image_folder.path=photos"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running_from(prefix, feedline):
    """Runs a command with only the prefix's on PATH, in a folder that has photos/."""
    # The last two need the libraries that are loaded at first use.
    for number, extension in enumerate(["jpg"] * 68 + ["tif", "gif"]):
        write_picture(feedline.folder / "photos" / f"class{number % 3}" / f"{number}.{extension}", number)
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        feedline.env["FEEDLINE_RUNTIME_DIR"] = runtime
        env = {
            name: feedline.env[name] for name in ("FEEDLINE_RUNTIME_DIR", "MS_CACHE_PORT", "XDG_CACHE_HOME")
        }
        try:
            yield lambda *command: output_of(
                *command, cwd=feedline.folder, env={**env, "PATH": f"{prefix}/bin"}
            )
        finally:
            feedline.call("cache_admin", "--stop")


def check_main_job(installed, feedline):
    """It starts its own server, hits in the second epoch, and gives the bytes of the build under test."""
    arguments = "--set", PHOTOS, "--epochs", "2"
    cold, warm = json.loads(installed("feedline", "run", JOB, *arguments, "--json", "--digest"))["epochs"]
    assert cold["cache"]["misses"] == warm["cache"]["memory_hits"] == warm["samples"] > 0
    assert installed("dataset-cache", "--list_sessions") == installed("cache_admin", "--list_sessions")
    installed("cache_admin", "--stop")
    installed("dataset-cache", "--start")
    assert [cold["digest"], warm["digest"]] == feedline.digests(JOB, *arguments)
