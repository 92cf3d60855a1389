"""These tests run under the engines' Python, with the built package importable, in child processes too."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import BIN, ROOT

PACKAGE_PARENT = str(BIN.parent / "python")
sys.path.insert(0, PACKAGE_PARENT)
os.environ.update(
    PYTHONPATH=PACKAGE_PARENT,
    JAX_PLATFORMS="cpu",
    NO_ALBUMENTATIONS_UPDATE="1",
    TF_CPP_MIN_LOG_LEVEL="2",
    # The engines are installed uncompiled, and compiling them costs each process several seconds.
    PYTHONPYCACHEPREFIX=str(Path(sys.prefix) / "bytecode"),
    PYTHONDONTWRITEBYTECODE="",
)
sys.pycache_prefix, sys.dont_write_bytecode = os.environ["PYTHONPYCACHEPREFIX"], False


@pytest.fixture(scope="session")
def tensorflow_python():
    """Run TensorFlow in a child process with this. Its libraries clash with the other engines' in one."""
    return Path(sys.executable)


@pytest.fixture(scope="session")
def fashion_mnist():
    """The folder that examples/make_fashion_mnist.py writes. It is kept between runs: do not change it."""
    script = ROOT / "examples" / "make_fashion_mnist.py"
    folder = Path(sys.prefix) / f"fashion-mnist-{hashlib.sha256(script.read_bytes()).hexdigest()[:8]}"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            subprocess.run([sys.executable, script, partial], check=True)
            partial.rename(folder)
    return folder


@pytest.fixture
def own_settings(feedline, monkeypatch):
    """For a test that uses the package in this process: its own folder, cache directory and config."""
    from feedline import config

    for name in ("XDG_CACHE_HOME", "MS_CACHE_PORT"):
        monkeypatch.setenv(name, feedline.env[name])
    monkeypatch.chdir(feedline.folder)
    monkeypatch.setattr(config, "_current", config._Settings())


@pytest.fixture
def server(own_settings, running_server, feedline, monkeypatch):
    # A worker process that outlives its test may start another.
    monkeypatch.setenv("FEEDLINE_CACHE_IDLE_TIMEOUT", "1")
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", feedline.env["FEEDLINE_RUNTIME_DIR"])
