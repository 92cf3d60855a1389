from pathlib import Path

import pytest
from support.every_source import tree  # noqa: F401
from support.stores import *  # noqa: F403
from support.twins import twins  # noqa: F401


@pytest.fixture(autouse=True)
def _always_offline(offline):
    pass


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all that need MinIO, so that it starts once."""
    for item in items:
        if Path(__file__).parent in item.path.parents and "minio" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("minio"))
