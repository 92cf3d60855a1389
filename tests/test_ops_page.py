import subprocess
import sys

from support.programs import BIN, ROOT


def test_the_reference_page_is_up_to_date():
    command = [sys.executable, ROOT / "scripts" / "make_ops_page.py", BIN / "feedline"]
    fresh = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    is_current = (ROOT / "docs" / "ops.md").read_bytes() == fresh
    assert is_current, "docs/ops.md differs from the parameter tables; run `make format`"
