"""Both kinds of loader under Accelerate, Hugging Face's Trainer and Lightning, on several processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

GROUPS = {"accelerate": 2, "three ranks": 3, "trainer": 2, "lightning": 2}
# The ranks meet through a file, so nothing listens on the port.
LOCAL = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1", "OMP_NUM_THREADS": "1"}
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def python(feedline, *arguments):
    paths = {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[1])])}
    options = {"cwd": feedline.folder, "env": feedline.env | LOCAL | OFFLINE | paths, "timeout": 600}
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.usefixtures("server")
def test_every_check_passes_on_every_rank(feedline):
    groups = [f"{group}:{ranks}" for group, ranks in GROUPS.items()]
    result = python(feedline, Path(__file__).with_name("trainer_ranks.py"), *groups)
    files = sorted(feedline.folder.glob("*-?.json"))
    failures = [
        f"{path.stem}: {name}\n{text}"
        for path in files
        for name, text in json.loads(path.read_text()).items()
    ]
    assert not failures, "\n".join(failures)
    assert (result.returncode, len(files)) == (0, sum(GROUPS.values())), result.stderr


ACCELERATE_FIRST = """
import inspect, torch
from accelerate import Accelerator, skip_first_batches as skip
signature = inspect.signature(skip)
from feedline.torch import DataLoader
assert inspect.signature(skip) == signature
engine, own = Accelerator(cpu=True), DataLoader(range(9), 2)
assert [batch.tolist() for batch in skip(engine.prepare(own), num_batches=3)] == [[6, 7], [8]]
assert own.stats()["epochs"][0]["samples"] == 3
other = skip(engine.prepare(torch.utils.data.DataLoader(range(9), 2)), 3)
assert type(other).__module__ == "accelerate.data_loader"
assert type(other.base_dataloader) is torch.utils.data.DataLoader
"""


def test_accelerate_may_be_imported_first_and_other_loaders_are_left_alone(feedline):
    result = python(feedline, "-c", ACCELERATE_FIRST)
    assert result.returncode == 0, result.stderr


def test_feedline_imports_no_trainer(feedline):
    program = "import sys, feedline; print(*{'torch', 'accelerate', 'lightning'} & sys.modules.keys())"
    assert python(feedline, "-c", program).stdout == "\n"
