"""The PyTorch, Lightning and JAX examples, run as a user would."""

import re
import subprocess
import sys

import pytest
import torch
from support.programs import ROOT, TIMEOUT


@pytest.fixture
def run(feedline, running_server, fashion_mnist):
    def run(example, *arguments):
        result = subprocess.run(
            [sys.executable, ROOT / "examples" / example, fashion_mnist, *arguments],
            cwd=feedline.folder,
            env={**feedline.env, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stderr
        assert "RuntimeWarning" not in result.stderr
        assert float(re.search(r"test accuracy: (\S+)", result.stdout)[1]) >= 0.85
        return result.stdout

    return run


def test_the_plain_loop_learns_from_png_folders(run):
    assert re.findall(r"(\d+) cache hits", run("train_torch.py")) == ["0", "60000"]


def test_the_jitted_step_learns_from_bfloat16_batches(run):
    assert re.findall(r"bfloat16 batches, (\d+) cache hits", run("train_jax.py")) == ["0", "60000", "60000"]


def test_lightning_learns_and_reaches_the_same_weights_from_a_checkpoint_in_mid_epoch(run, feedline):
    last = feedline.folder / "checkpoints" / "epoch=1-step=600.ckpt"
    run("train_lightning.py")
    unbroken = torch.load(last)["state_dict"]
    last.unlink()
    output = run("train_lightning.py", "checkpoints/epoch=1-step=400.ckpt")
    assert "Epoch 0" not in output
    torch.testing.assert_close(torch.load(last)["state_dict"], unbroken, rtol=0, atol=0)
    assert "60000" in feedline.call("cache_admin", "--list_sessions").stdout
