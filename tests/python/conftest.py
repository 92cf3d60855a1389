"""These tests import the built package, and so does any Python that they start."""

import sys

import pytest
from support.programs import BIN

PACKAGE_PARENT = str(BIN.parent / "python")
sys.path.insert(0, PACKAGE_PARENT)


@pytest.fixture(autouse=True)
def own_settings(feedline, monkeypatch):
    """The test's own folder, cache directory and port, and the default config."""
    from feedline import config

    feedline.env["PYTHONPATH"] = PACKAGE_PARENT
    for name in ("XDG_CACHE_HOME", "MS_CACHE_PORT", "PYTHONPATH"):
        monkeypatch.setenv(name, feedline.env[name])
    monkeypatch.chdir(feedline.folder)
    monkeypatch.setattr(config, "_current", config._Settings())


@pytest.fixture
def server(running_server, feedline, monkeypatch):
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", feedline.env["FEEDLINE_RUNTIME_DIR"])


@pytest.fixture
def become(monkeypatch):
    def become(rank, count):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", str(count))

    return become
