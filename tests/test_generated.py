import subprocess
import sys

import pytest
from support.programs import ROOT


@pytest.mark.parametrize(
    ("script", "file"),
    [("make_ops_page.py", "docs/ops.md"), ("make_job_schema.py", "configs/job.schema.json")],
)
def test_what_is_made_from_the_parameter_tables_is_up_to_date(feedline, script, file):
    tables = feedline.call("feedline", "ops", "--json", text=False).stdout
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts" / script], input=tables)
    is_current = (ROOT / file).read_bytes() == fresh
    assert is_current, f"{file} differs from the parameter tables; run `make generated`"
