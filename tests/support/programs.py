"""Running the built programs as a user would."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FEEDLINE_BUILD", ROOT / "build")).resolve() / "bin"
TIMEOUT = 300


class Feedline:
    """The `feedline` command, run in a test's own folder with its own cache directory and server port."""

    def __init__(self, folder, port):
        self.folder = folder
        self.port = port
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("MS_CACHE_")},
            "XDG_CACHE_HOME": str(folder / "user-cache"),
            "MS_CACHE_PORT": str(port),
        }
        self._jobs = 0

    def start(self, program, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [BIN / program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env={**self.env, **(env or {})}, **options)

    def call(self, program, *arguments, env=None, **options):
        with self.start(program, *arguments, env=env, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def job_file(self, job):
        """`job` is a dict, YAML text, or the Path of a job file."""
        if isinstance(job, Path):
            return job
        self._jobs += 1
        path = self.folder / f"job{self._jobs}.yaml"
        path.write_text(job if isinstance(job, str) else json.dumps(job, indent=1, default=str))
        return path

    def attempt(self, job, *arguments, env=None):
        return self.call("feedline", "run", self.job_file(job), "--json", "--digest", *arguments, env=env)

    def run(self, job, *arguments, env=None):
        """The report of each epoch."""
        result = self.attempt(job, *arguments, env=env)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["epochs"]

    def system_calls(self, names, job, *arguments, env=None):
        """What strace logs of a run that succeeds."""
        trace, variables = self.folder / "trace", dict(env or {})
        # The leak checker cannot work under strace.
        variables["ASAN_OPTIONS"] = {**self.env, **variables}.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
        command = ["strace", "-f", "-o", trace, "-e", f"trace={names}"]
        command += [f"-E{name}={value}" for name, value in variables.items()]
        command += [BIN / "feedline", "run", self.job_file(job), *map(str, arguments)]
        subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, check=True, timeout=TIMEOUT
        )
        return trace.read_text()

    def digests(self, job, *arguments, env=None):
        return [epoch["digest"] for epoch in self.run(job, *arguments, env=env)]

    def failure(self, job, *arguments, status=1):
        """The message of a run that must fail: 1 for bad data, 2 for a bad job."""
        result = self.attempt(job, *arguments)
        assert result.returncode == status, result.stderr
        return result.stderr

    def items(self, job, *arguments, env=None):
        """What the job delivers, as {column: [array per item]}, with `_` for `/` in a column's name."""
        dump = self.folder / "dumped"
        shutil.rmtree(dump, ignore_errors=True)
        stages = [*job.get("stages", []), {"dump": {"path": dump}}]
        self.run({**job, "stages": stages}, *arguments, env=env)
        return load_dump(dump)


def load_dump(folder):
    return {column.name: [np.load(file) for file in sorted(column.iterdir())] for column in folder.glob("*")}


def in_own_namespaces(flags, steps, *command):
    """A command line that runs `steps` first, in the new namespaces that unshare's `flags` name."""
    script = " && ".join([*(shlex.join(map(str, step)) for step in steps), 'exec "$@"'])
    prefix = ["unshare", "-Ur", *flags.split(), "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"this machine does not let a user run `{script}` under `unshare -Ur {flags}`")
    return [*prefix, *map(str, command)]


def in_own_mounts(mounts, *command):
    """A command line that makes `mounts`, {directory: tmpfs size}, in a namespace that only it sees."""
    steps = [["mount", "-t", "tmpfs", "-o", f"size={size}", "none", at] for at, size in mounts.items()]
    return in_own_namespaces("-m", steps, *command)
