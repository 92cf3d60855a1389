"""As test_library.py, for an Arrow table. It reads no file, and each of its parts must be released."""

import pytest
from support.faults import assert_survives, needs_faults


@needs_faults
@pytest.mark.parametrize("kind", ["memory", "thread"])
def test_arrow(feedline, kind):
    job = {
        "source": {"arrow": {}},
        "shuffle": True,
        "stages": [{"batch": {"batch_size": 2, "ragged": ["x"]}}],
    }
    assert_survives(feedline, job, kind, "arrow")
