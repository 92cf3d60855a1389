"""Code that is written for MindSpore, with and without patch_mindspore(). Each run needs its own process."""

import json
import subprocess
import sys

import pytest
from support.programs import TIMEOUT

SCRIPT = """
import json, sys
import numpy as np
if sys.argv[1] == "patched":
    import feedline
    feedline.patch_mindspore()
import mindspore as ms
import mindspore.dataset as ds
import mindspore.dataset.vision.transforms as vision
from mindspore.dataset import text, transforms
from mindspore.dataset.core import config
from mindspore.dataset.dataloader import DataLoader
from mindspore.dataset.engine.datasets import BatchDataset, Dataset
from mindspore.dataset.vision.utils import Inter
from mindspore.mindrecord import FileReader

def rows(data):
    return [[each.tolist() for each in row] for row in data.create_tuple_iterator(None, 1, True)]

out, name = {}, sys.argv[1]
config.set_seed(3)
images = np.random.default_rng(0).integers(0, 255, (8, 6, 6, 3), np.uint8)
source = ds.NumpySlicesDataset((images, np.arange(8) % 2), ["image", "label"], shuffle=False)
ops = [vision.Equalize(), vision.Resize(3, Inter.NEAREST), vision.Posterize(4), vision.ToTensor()]
data = source.map(ops, "image")
data = data.map(transforms.TypeCast(ms.int32), "label").batch(4)
out["kinds"] = [isinstance(data, Dataset), isinstance(data, BatchDataset), isinstance(source, BatchDataset)]
out["seed"] = ds.config.get_seed()
out["loop"] = [[type(image).__name__, (image.asnumpy() * 255).round().tolist()] for image, _ in data]

network = ms.nn.SequentialCell([ms.nn.Flatten(), ms.nn.Dense(27, 2, "ones", "zeros")])
model = ms.Model(network, ms.nn.CrossEntropyLoss(), ms.nn.SGD(network.trainable_params(), 0.1))
model.train(2, data, dataset_sink_mode=True)
out["weights"] = network[1].weight.asnumpy().astype(float).round(4).tolist()

ds.NumpySlicesDataset(np.arange(8), ["label"], shuffle=False).save(name)
out["saved"] = [int(row["label"]) for row in FileReader(name).get_next()]

open("words", "w").write("b a b\\nc\\n")
words = ds.TextFileDataset("words", shuffle=False).map(text.WhitespaceTokenizer())
out["text"] = rows(words.map(text.Lookup(text.Vocab.from_dataset(words))))

def fakes(sampler):
    return ds.FakeImageDataset(40, (2, 2, 1), 40, 5, sampler=sampler).project("label")

out["named source"] = rows(fakes(ds.SequentialSampler(2, 3)).batch(3))
epochs = fakes(ds.RandomSampler()).create_tuple_iterator(num_epochs=2, output_numpy=True)
first, second = ([int(label) for (label,) in epochs] for _ in range(2))
out["epochs"] = [len(first), first != second]

def shown(value):
    if isinstance(value, dict):
        return {key: shown(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(shown, value))
    return [type(value).__name__, value.dtype.kind, repr(value.tolist())]

def arrays(data):
    return shown(list(data.create_tuple_iterator(None, 1, True)))

def count(size, **options):
    return ds.GeneratorDataset(list(range(size)), ["x"], **options or {"shuffle": False})

class Events(ds.DSCallback):
    seen = []
    def ds_epoch_begin(self, run):
        self.seen.append(["epoch", run.cur_epoch_num, run.cur_step_num])
    def ds_step_begin(self, run):
        self.seen.append([run.cur_epoch_num, run.cur_step_num_in_epoch, run.cur_step_num])

class Short(ds.Sampler):
    def __iter__(self):
        return iter(range(6))
    def __len__(self):
        return 3

manners = out["manners"] = {}
raw = ds.NumpySlicesDataset(np.array([[b"a\\xff", b"b"], [b"c", b"d"]]), ["x"], shuffle=False)
apart = {"num_parallel_workers": 2, "python_multiprocessing": True}
manners["bytes"] = arrays(raw.map(lambda x: x[::-1].copy(), **apart).map(transforms.Slice(0)).batch(2))
manners["types"] = [each.str for each in raw.output_types() + words.output_types()]
dicts = ds.GeneratorDataset([{"x": 1, "y": (2.5, "z")}] * 2, ["x"])
manners["dicts"] = [arrays(dicts), arrays(count(1).map(lambda x: {"a": x}))]
manners["batched dicts"] = arrays(count(2).batch(2, per_batch_map=lambda xs, _: ([{"a": x} for x in xs],)))
by_epoch = count(2).batch(2, per_batch_map=lambda xs, info: ([x + info.get_epoch_num() for x in xs],))
epochs = by_epoch.repeat(2).create_tuple_iterator(num_epochs=2, output_numpy=True)
manners["epochs"] = [shown(list(epochs)) for _ in range(2)]
epochs = count(3).map(lambda x: x, callbacks=Events(2)).repeat(2).create_tuple_iterator(num_epochs=2)
manners["callbacks"] = [[len(list(epochs)) for _ in range(2)], sorted(map(str, Events.seen))]
manners["sampler's length"] = arrays(count(6, sampler=Short()))
open("lines", "w").write("\\n".join("abcdefgh"))
manners["one file"] = rows(ds.TextFileDataset("lines", shuffle=ds.Shuffle.FILES))
manners["loader"] = [[type(each).__name__, each.tolist()] for each in DataLoader(range(3), 2)]

if name == "patched":
    config.set_num_parallel_workers(4096)
    config.set_num_parallel_workers(2)
    assert DataLoader.__module__.startswith("feedline")
    out["own"] = [type(data).__module__, type(next(iter(feedline.NumpySlicesDataset([1])))[0]).__name__]
    out["shards"] = []
    for rank, set_seed in enumerate([ms.set_seed, config.set_seed]):
        set_seed(1 + rank)
        shard = ds.NumpySlicesDataset(np.arange(20), num_shards=2, shard_id=rank)
        out["shards"] += [x for (x,) in rows(shard)]
print(json.dumps(out))
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(name):
        command = [sys.executable, "-c", SCRIPT, name]
        done = subprocess.run(
            command, cwd=tmp_path_factory.mktemp(name), capture_output=True, text=True, timeout=TIMEOUT
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run("patched"), run("plain")


def test_a_script_gives_what_it_gives_on_mindspore(runs):
    patched, plain = runs
    own, shards = patched.pop("own"), patched.pop("shards")
    assert patched == plain
    assert own == ["feedline._dataset", "ndarray"], "it runs on feedline, whose own names stay as they are"
    assert sorted(shards) == list(range(20)), "a seed for each rank leaves the shards apart"
