"""Other releases of Python and of libraries than the system's."""

from pathlib import Path

import pytest

from support.installing import output_of
from support.programs import ROOT


@pytest.fixture(scope="session")
def versions():
    """The folder that has a prefix for each."""
    return Path(output_of("make", "--silent", "versions", cwd=ROOT).splitlines()[-1])
