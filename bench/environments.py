"""The peers' Python environments, which are installed at first use."""

import functools
import os
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parent
SCRIPTS = BENCH.parent / "scripts"
TOOLS = Path.home() / ".cache" / "feedline-dev"
CONDA = {
    "torch": ["pytorch * cpu*", "torchvision", "pillow", "py-opencv", "pip"],
    "tf": ["tensorflow-cpu", "pillow"],
    "dali": ["nvidia-dali-python"],
    "ffcv": ["pip", "pytorch * cpu*", "torchvision", "opencv 4.*", "libjpeg-turbo", "numba", "pkg-config"],
}
PIP = {"torch": ["grain==0.2.19", "spdl==0.8.0"], "ffcv": ["ffcv==1.0.2"]}


@functools.cache
def python_with(environment: str, tools: Path) -> Path:
    """The one named "engines" is that of tests/engines: PyTorch, MindSpore and each format's library."""
    prefix = tools / environment if environment == "engines" else tools / "peers" / environment
    python = prefix / "bin" / "python"
    commands: list[list[str | Path]] = []
    if environment in CONDA:
        installer = [tools / "venv" / "bin" / "python", SCRIPTS / "install_conda.py"]
        commands.append([*installer, prefix, "python 3.11.*", *CONDA[environment]])
    elif environment == "engines":
        commands.append([SCRIPTS / "make_venv.sh", prefix, BENCH.parent / "tests/engines/requirements.txt"])
    else:
        commands.append([SCRIPTS / "make_venv.sh", prefix, BENCH / f"{environment}_requirements.txt"])
    if environment in PIP:
        commands.append([python, "-m", "pip", "install", "--quiet", *PIP[environment]])
    # FFCV is compiled, and must find this environment's libraries.
    variables = {**os.environ, "PATH": f"{python.parent}:{os.environ['PATH']}"}
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr, env=variables)
    return python
