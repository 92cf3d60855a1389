"""feedline.ray on a real cluster: a bare head, and two nodes with a cache each. test_ray.py runs this."""

import contextlib
import hashlib
import os
import pickle
import runpy
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from feedline import vision
from support.bucket_outputs import objects
from support.buckets import Minio, free_port
from support.cache import wait_until
from support.datasets import firsts, numbers, photo_folder
from support.faults import IS_THOROUGH
from support.manual import RAY_PAGE, blocks, samples  # noqa: F401
from support.outputs import photos, tree
from support.programs import BIN, ROOT, TIMEOUT
from support.ray_cluster import Cluster
from support.tfrecords import write_examples

pytestmark = [pytest.mark.usefixtures("cluster", "own_settings")]
thorough = pytest.mark.skipif(not IS_THOROUGH, reason="it takes long; set FEEDLINE_THOROUGH")
PORTS = [free_port(), free_port()]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        made = Cluster(
            FEEDLINE_RUNTIME_DIR=runtime,
            XDG_CACHE_HOME=str(tmp_path_factory.mktemp("user-cache")),
            OMP_NUM_THREADS="1",
            CUDA_VISIBLE_DEVICES="",
        )
        try:
            for port in PORTS:
                made.add_node(2, MS_CACHE_PORT=str(port))
            yield made
        finally:
            made.stop()
            for port in PORTS:
                subprocess.run([BIN / "cache_admin", "--stop", "-p", str(port)], capture_output=True)


@contextlib.contextmanager
def remote(data, workers=2, **options):
    with contextlib.closing(ds.ray.remote(data, workers, **options)) as there:
        yield there


def digest(items):
    return hashlib.sha256(
        repr([[column.tobytes() for column in item] for item in items]).encode()
    ).hexdigest()


def augmented(count=48, cache=False):
    if not os.path.exists("photos"):
        photo_folder(Path("photos"), count)
    data = ds.ImageFolderDataset("photos").map(vision.Decode())
    data = data.cache() if cache else data
    return data.map([vision.RandomResizedCrop(16), vision.RandomHorizontalFlip()])


def noting(folder, seconds=0.0):
    """A step that changes nothing, and leaves a file named for its process and its node."""

    def note(value):
        Path(folder, f"{os.getpid()} {os.environ.get('NODE', 'lasting')}").touch()
        time.sleep(seconds)
        return value

    os.makedirs(folder, exist_ok=True)
    return note


def noted(folder, node="lasting"):
    return [int(name.split()[0]) for name in os.listdir(folder) if name.endswith(node)]


def test_remote_has_the_same_batches_length_state_and_tensors():
    import torch

    ds.config.set_seed(5)
    here = augmented().batch(5)
    with remote(augmented().batch(5), 1, local=1) as there:
        assert (len(there), there.classes) == (len(here), here.classes)
        assert [digest(there) for _ in range(2)] == [digest(here) for _ in range(2)]
        ours, theirs = iter(there), iter(here)
        kept = [next(ours) for _ in range(3)]
        assert digest(kept) == digest(next(theirs) for _ in range(3)) and kept[0][0].flags.writeable
        state = there.state_dict()
        assert state == here.state_dict()
        rest = digest(theirs)
        there.load_state_dict(state)
        assert digest(there) == rest
        ops = [vision.ToTensor(), vision.Normalize([0.5] * 3, [0.25] * 3, is_hwc=False)]
        torch.testing.assert_close(
            *(list(each.to_torch(on_device=ops)) for each in (there, here)), rtol=0, atol=0
        )
        derived = [each.map(lambda label: label + 1, "label").take(3) for each in (there, here)]
        assert digest(derived[0]) == digest(derived[1])
        assert pickle.loads(pickle.dumps(there))._job.helpers is not there._job.helpers
    here.load_state_dict(state)
    assert ds.ray.remote(here, 1).state_dict() == state


def test_functions_run_on_the_actors_with_their_seeds_bad_rows_and_exceptions():
    class Refusal(Exception):
        pass

    class Rows:
        offset = 0

        def __len__(self):
            return 12

        def __getitem__(self, index):
            if index == 7:
                raise Refusal("not seven")
            return index + self.offset + np.random.rand(), os.getpid()

    def build():
        return (
            ds.GeneratorDataset(rows, ["x", "pid"])
            .map(lambda x: 2 * x, "x", python_multiprocessing=True)
            .batch(4)
        )

    rows = Rows()
    with remote(build()) as there:
        with pytest.raises(Refusal, match="row 7"):
            list(there)
        ds.config.set_error_samples_mode(ds.ErrorSamplesMode.REPLACE)
        here = build()
        for rows.offset in (0, 100):
            outcomes = []
            for each in (here, there):
                each.set_epoch(rows.offset)
                with warnings.catch_warnings(record=True, action="always") as heard:
                    items = list(each)
                outcomes.append(
                    (firsts(items), [str(one.message) for one in heard if "seven" in str(one.message)])
                )
            assert outcomes[0] == outcomes[1] and len(outcomes[0][1]) == 1
            assert os.getpid() not in np.concatenate([pids for _, pids in items])


def test_killed_stopped_and_added_actors_and_a_lost_node_change_no_byte(cluster):
    def build(folder, seconds):
        return augmented().map(noting(os.path.abspath(folder), seconds), "label").repeat().batch(8)

    node = cluster.add_node(1, NODE="doomed")
    expected, stopped = iter(build("unused", 0)), []
    with remote(build("seen", 0.01), 5) as there:
        items = iter(there)

        def read_until(condition, least=4):
            deadline = time.monotonic() + TIMEOUT
            while (least := least - 1) >= 0 or not condition():
                assert digest([next(items)]) == digest([next(expected)]) and time.monotonic() < deadline

        try:
            read_until(lambda: noted("seen", "doomed") and len(noted("seen")) == 4)
            first = noted("seen")
            cluster.kill(node)
            read_until(lambda: True, 100)
            os.kill(first[0], signal.SIGKILL)
            read_until(lambda: len(noted("seen")) == 5)
            os.kill(first[1], signal.SIGSTOP)
            stopped.append(first[1])
            read_until(lambda: True, 100)
            os.kill(stopped.pop(), signal.SIGCONT)
        finally:
            for pid in stopped:
                os.kill(pid, signal.SIGCONT)
    expected = iter(build("unused", 0).take(10**6))
    with remote(build("later", 0.01).take(10**6), 1) as there:
        items = iter(there)
        read_until(lambda: len(noted("later")) == 1)
        there.add_workers(1)
        read_until(lambda: len(noted("later")) == 2)


@pytest.mark.filterwarnings("ignore:started a cache server")
def test_each_machine_caches_only_its_own_rows(feedline):
    with remote(augmented(60, cache=True).batch(6), 4) as there:
        here = augmented(60).batch(6)
        assert [digest(there) for _ in range(4)] == [digest(here) for _ in range(4)]
        counts = [epoch["cache"] for epoch in there.stats()["epochs"]]
    assert sum(each["misses"] for each in counts) == 60 and counts[-1]["memory_hits"] == 60
    tables = [feedline.call("cache_admin", "--list_sessions", "-p", port).stdout for port in PORTS]
    held = [int(table.splitlines()[-1].split()[2]) for table in tables]
    assert sum(held) == 60 and min(held) > 10


def test_what_cannot_run_on_actors_is_refused():
    for convert in (lambda data: ds.ray.remote(data, 2), ds.ray.to_dataset):
        with pytest.raises(RuntimeError, match="by their position.*`filter`"):
            convert(numbers(8).filter(lambda x: x > 2))
    with pytest.raises(ValueError, match="above 0"):
        ds.ray.remote(numbers(8), 0)


@thorough
def test_a_row_that_kills_every_actor_is_an_error():
    data = numbers(8).map(lambda x: os._exit(1) if x == 5 else x)
    with remote(data) as there, pytest.raises(RuntimeError, match="5 actors have died on the same rows"):
        list(there)


def test_tasks_write_one_processs_files_to_a_bucket_though_a_task_and_a_node_die(
    cluster, tmp_path, monkeypatch
):
    def fragile(label):
        if os.environ.get("NODE") == "doomed":
            Path(tmp_path, "reached").touch()
            time.sleep(TIMEOUT)
        while os.getpid() != driver and not list(tmp_path.glob("*.lost")):
            time.sleep(0.05)
        with contextlib.suppress(FileExistsError):
            if os.getpid() != driver:
                os.mkdir(tmp_path / "killed.once")
                os.kill(os.getpid(), signal.SIGKILL)
        return label + 1

    def lose_the_node():
        wait_until((tmp_path / "reached").exists)
        cluster.kill(node)
        (tmp_path / "node.lost").touch()

    driver, node = os.getpid(), cluster.add_node(1, NODE="doomed")
    (tmp_path / "minio").mkdir()
    server = Minio(os.environ["FEEDLINE_TEST_MINIO"], tmp_path / "minio")
    try:
        bucket = server.new_bucket()
        for name, value in bucket.env.items():
            monkeypatch.setenv(name, value)
        photos(tmp_path / "in", 40)
        data = ds.ImageFolderDataset(bucket.upload(tmp_path / "in")).map(fragile, "label")
        data.save("out/a", 8)
        loser = threading.Thread(target=lose_the_node)
        loser.start()
        executor = ds.ray.executor(runtime_env={"env_vars": bucket.env}, scheduling_strategy="SPREAD")
        data.save(f"{bucket.url}/out/a", 8, executor=executor)
        loser.join()
        assert (tmp_path / "killed.once").exists() and objects(bucket) == tree(Path("out"))
    finally:
        server.stop()


def test_the_executor_keeps_to_concurrent_futures():
    with ds.ray.executor() as executor:
        assert list(executor.map(pow, [2, 3], [3, 2])) == [8, 9]
        assert executor.submit(int, "11", base=2).result() == 3
        assert type(executor.submit(int, "x").exception()) is ValueError
        assert executor.submit(time.sleep, TIMEOUT).cancel()
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)


def test_a_job_file_runs_with_one_command_and_again_only_for_what_is_missing(feedline):
    def run(*arguments):
        command = [sys.executable, "-m", "feedline.ray", "job.yaml", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)

    photos(Path("in"), 24)
    Path("in/cat/0003.jpg").write_bytes(b"no image")
    Path("job.yaml").write_text(
        "source: {image_folder: in}\nshuffle: true\nshard: auto\non_error: skip\n"
        "stages: [decode, random_resized_crop: 8, encode_jpeg]\n"
        "output: {webdataset: {path: out/a, shards: 2}}\n"
    )
    feedline.run(Path("job.yaml"), "--set", "output.webdataset.shards=4")
    expected = tree(Path("out"))
    for shard in sorted(Path("out").glob("*.tar"))[:3]:
        shard.unlink()
    kept = {path: path.stat().st_ino for path in Path("out").glob("*.tar")}
    result = run("--set", "output.webdataset.shards=4")
    assert result.returncode == 0 and "keeping 2 of 8 files" in result.stderr, result.stderr
    assert tree(Path("out")) == expected and {path: path.stat().st_ino for path in kept} == kept
    result = run()
    assert result.returncode == 1 and "--force" in result.stderr
    result = run("--force")
    assert result.stderr.count("1 bad row was skipped:\n") == result.stderr.count("0003.jpg") == 1
    assert (result.returncode, len(list(Path("out").glob("*.tar")))) == (0, 2)


def test_ray_data_reads_the_same_rows_in_parallel(monkeypatch):
    import ray.data

    monkeypatch.setattr(ray.data.DataContext.get_current().execution_options, "preserve_order", True)
    data = augmented().map(noting(os.path.abspath("seen"), 0.03), "label")
    rows = ds.ray.to_dataset(data.batch(5), epoch=1, tasks=4).take_all()
    assert len(set(noted("seen")) - {os.getpid()}) > 1
    data = augmented()
    data.set_epoch(1)
    assert [(row["image"].tobytes(), row["label"]) for row in rows] == [
        (image.tobytes(), label) for image, label in data
    ]

    examples = [{"id": n, "words": list(range(n % 3)), **({"note": n} if n % 2 else {})} for n in range(7)]
    write_examples(Path("records"), examples)
    source = {
        "files": "records",
        "columns": ["id", "words", "note"],
        "lists": ["words"],
        "nullable": ["note"],
    }
    for stages in ([], [{"padded_batch": {"batch_size": 3, "ragged": ["words"]}}]):
        rows = ds.ray.to_dataset(
            ds.load({"source": {"tfrecord": source}, "stages": stages}), tasks=2
        ).take_all()
        assert [(row["id"], list(row["words"]), row["note"]) for row in rows] == [
            (each["id"], each["words"], each.get("note")) for each in examples
        ]


@thorough
def test_the_example_resumes_under_ray_train_on_other_workers(monkeypatch, capsys):
    photo_folder(Path("photos"), 48)
    for arguments in (["--workers", "2", "--steps", "3"], ["--workers", "3"]):
        monkeypatch.setattr(sys, "argv", ["train_ray.py", "photos", "runs", "--batch", "12", *arguments])
        runpy.run_path(str(ROOT / "examples" / "train_ray.py"), run_name="__main__")
    assert [line for line in capsys.readouterr().out.splitlines() if "each row" in line] == [
        "step 3: each row has been trained on 0 to 1 times",
        "step 8: each row has been trained on 2 to 2 times",
    ]


def test_ray_train_gives_the_rank_without_an_engine_and_each_worker_has_its_actors(tmp_path):
    import ray.train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    data = ds.ray.remote(numbers(10).shard("auto"), 1)

    def train():
        rank = ray.train.get_context().get_world_rank()
        (tmp_path / f"rank{rank}").write_text(str([int(row[0]) for row in data]))

    scaling, run = ray.train.ScalingConfig(num_workers=2), ray.train.RunConfig("plain", str(tmp_path))
    DataParallelTrainer(train, scaling_config=scaling, run_config=run).fit()
    assert [(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)] == [
        "[0, 2, 4, 6, 8]",
        "[1, 3, 5, 7, 9]",
    ]


@pytest.mark.usefixtures("samples")
def test_the_manuals_examples_run():
    names = {}
    for block in blocks("python", pages=[RAY_PAGE]):
        exec(compile("\n" * block.line + block.text, RAY_PAGE, "exec"), names)
    names.clear()
    Path("shrink.yaml").write_text(blocks("yaml", pages=[RAY_PAGE])[0].text)
    lines = [line for block in blocks("sh", pages=[RAY_PAGE]) for line in block.text.splitlines()]
    (command,) = (shlex.split(line, comments=True) for line in lines if "feedline.ray" in line)
    subprocess.run([sys.executable, *command[1:]], check=True, timeout=TIMEOUT)
    assert len(ds.TFRecordDataset("out/small-*")) == 12
