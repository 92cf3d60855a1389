import os
import socket
from pathlib import Path

import pytest
from support.programs import ROOT, Feedline


@pytest.fixture
def port():
    """A port only names a cache server. Holding the TCP port keeps other tests from taking the same name."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def feedline(tmp_path, port):
    return Feedline(tmp_path, port)


@pytest.fixture(scope="session")
def data():
    """The public test files, which are not part of the project."""
    folder = Path(os.environ.get("FEEDLINE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"no public test files in {folder}; set FEEDLINE_TEST_DATA")
    return folder.resolve()
