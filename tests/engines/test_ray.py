"""Ray probes outside addresses, so its tests share one cluster in a process that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path

from support.network import only_network
from support.programs import ROOT
from support.stores import minio_program  # noqa: F401


def test_everything_on_a_cluster_of_several_nodes(tmp_path, minio_program):  # noqa: F811
    cases = Path(__file__).with_name("ray_cases.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--durations=0",
        f"--basetemp={tmp_path / 'cases'}",
        cases,
    ]
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "RAY_"))}
    env["FEEDLINE_TEST_MINIO"] = str(minio_program)
    with only_network().entered():
        result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=1500)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
