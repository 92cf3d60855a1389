"""The wheel, installed where nothing of the checkout can be seen."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.programs import ROOT, TIMEOUT

# One worker takes them all, so the wheel is built once.
pytestmark = pytest.mark.xdist_group("wheel")

JOB = ROOT / "configs" / "imagenet_train_cached.yaml"
PHOTOS = "source.image_folder.path=photos"
# What manylinux lets a wheel count on, and any Python needs too.
BASE_SYSTEM = {"libc.so.6", "libm.so.6", "libz.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1"}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel():
    output_of("make", "wheel", cwd=ROOT)
    (built,) = ROOT.glob("build/dist/*.whl")
    return built


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel") / "an [odd] {name,*}"
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    output_of(
        sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", wheel
    )
    return folder


@pytest.fixture
def installed(prefix, feedline):
    """Runs a command with only the environment's on PATH, in a folder that has photos/."""
    assert feedline.call("make_samples", "photos").returncode == 0
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        feedline.env["FEEDLINE_RUNTIME_DIR"] = runtime
        env = {
            name: feedline.env[name] for name in ("FEEDLINE_RUNTIME_DIR", "MS_CACHE_PORT", "XDG_CACHE_HOME")
        }
        yield lambda *command: output_of(*command, cwd=feedline.folder, env={**env, "PATH": f"{prefix}/bin"})
        feedline.call("cache_admin", "--stop")


def test_one_wheel_serves_every_python_from_3_11(wheel):
    assert re.fullmatch(r"feedline-[\d.]+-cp311-abi3-manylinux\S+\.whl", wheel.name)


def test_the_commands_run_the_main_job_through_the_cache(installed, feedline):
    report = installed("feedline", "run", JOB, "--set", PHOTOS, "--epochs", "2", "--json", "--digest")
    cold, warm = json.loads(report)["epochs"]
    assert cold["cache"]["misses"] == warm["cache"]["memory_hits"] == warm["samples"] > 0
    assert installed("dataset-cache", "--list_sessions") == installed("cache_admin", "--list_sessions")
    installed("cache_admin", "--stop")
    installed("dataset-cache", "--start")
    assert [cold["digest"], warm["digest"]] == feedline.digests(JOB, "--set", PHOTOS, "--epochs", "2")


def test_python_starts_the_server_and_fills_a_cache_that_the_command_hits(installed):
    script = """
import sys, feedline
data = feedline.load(sys.argv[1], overrides={"source.image_folder.path": "photos"})
print(sum(len(images) for images, labels in data))
"""
    rows = int(installed("python", "-c", script, JOB))
    (epoch,) = json.loads(installed("feedline", "run", JOB, "--set", PHOTOS, "--json"))["epochs"]
    assert epoch["cache"]["memory_hits"] == epoch["samples"] == rows > 0


def test_no_program_or_library_loads_anything_from_a_system_package(prefix):
    files = [*prefix.glob("bin/*cache*"), *prefix.glob("lib/*/site-packages/feedline*/**/*")]
    binaries = [file for file in files if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    assert {"cache_server", "libfeedline.so.0", "_native.abi3.so"} <= {file.name for file in binaries}
    for binary in binaries:
        for name, path in re.findall(r"(\S+) => (.+)", output_of("ldd", binary)):
            assert name in BASE_SYSTEM or path.startswith(str(prefix)), f"{binary.name} loads {name}: {path}"


def test_every_python_file_and_stub_ships(prefix):
    def typed_files(package):
        return {
            path.relative_to(package)
            for path in package.rglob("*")
            if path.suffix in (".py", ".pyi", ".typed")
        }

    (package,) = prefix.glob("lib/*/site-packages/feedline")
    assert (
        typed_files(package)
        == typed_files(ROOT / "python/feedline")
        >= {Path("py.typed"), Path("vision.pyi")}
    )


def test_a_command_copied_away_from_its_package_says_so(prefix, tmp_path):
    (tmp_path / "linked").symlink_to(prefix / "bin/feedline")
    assert "feedline" in output_of(tmp_path / "linked", "--version")
    output_of("cp", prefix / "bin/feedline", tmp_path)
    result = subprocess.run([tmp_path / "feedline", "--version"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "not installed beside this command" in result.stderr


def test_a_source_build_names_every_package_that_it_lacks(tmp_path):
    no_libraries = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path], env=no_libraries, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert {"libevent-dev", "libjpeg-dev"} <= set(re.search("apt-get install (.+)", result.stderr)[1].split())
