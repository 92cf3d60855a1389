"""The checks of test_trainers.py, which every rank runs: python trainer_ranks.py GROUP:RANKS...

The packages are imported once and the ranks forked. Each writes its checks' failures to GROUP-RANK.json.
"""

import datetime
import itertools
import json
import os
import pickle
import random
import sys
import traceback
import warnings
from pathlib import Path

import feedline as ds
import feedline.torch
import lightning
import numpy as np
import pytest
import torch
import torch.distributed as dist
import torchvision
import transformers
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from feedline.torch import DataLoader
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from support.datasets import photo_folder
from torch.utils import data as td

ROWS = 21
CHECKS = {}


def check(group, *cases):
    def add(function):
        for case in cases or [None]:
            name = function.__name__ + (f"[{case}]" if case else "")
            CHECKS.setdefault(group, {})[name] = (function, [case] if case else [])

    return add


class Noisy(td.Dataset):
    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return {"x": index, "noise": float(torch.rand(())) + random.random() + np.random.rand()}


class NoisyStream(td.IterableDataset):
    def __iter__(self):
        return map(Noisy().__getitem__, range(ROWS))


def generate():
    return ((row, row) for row in range(ROWS))


def rows(**options):
    data = ds.NumpySlicesDataset({"x": np.arange(ROWS), "noise": np.zeros(ROWS)}, **options)
    return data.map(lambda noise, rng: rng.random(), "noise")


def sampled():
    return rows(sampler=td.DistributedSampler(range(ROWS), shuffle=False))


def make(kind, shuffle=True):
    datasets = {
        "to_torch": lambda: rows(shuffle=shuffle).batch(4),
        "sharded": lambda: rows(shuffle=shuffle).shard("auto").batch(4),
        "sampled": lambda: sampled().batch(4),
        "generator": lambda: ds.GeneratorDataset(generate, ["x", "noise"]).batch(4),
        "batches dealt": lambda: rows(shuffle=shuffle).batch(3).shard("auto"),
        "batch_sampler": lambda: ds.GeneratorDataset(
            Noisy(), batch_sampler=td.BatchSampler(range(ROWS), 3, False)
        ),
        "buckets": lambda: rows(shuffle=shuffle).bucket_batch_by_length(["x"], [5], [3, 3], lambda x: 1),
    }
    if kind in datasets:
        return datasets[kind]().to_torch(as_dict=True)
    if "stream" in kind:
        return DataLoader(NoisyStream(), 4)
    if kind == "weighted":  # Rows come again, so their seeds go by position.
        return DataLoader(Noisy(), 4, sampler=td.WeightedRandomSampler([1.0] * ROWS, ROWS))
    return DataLoader(Noisy(), 4, shuffle=shuffle, num_workers=2 * (kind == "workers"))


def plain(batch):
    return batch["x"].tolist(), batch["noise"].tolist()


def of_all_ranks(value):
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def assert_dealt(batches):
    """Each row comes, and only padding comes twice."""
    seen = [row for rank in of_all_ranks(batches) for xs, _ in rank for row in xs]
    assert set(seen) == set(range(ROWS)) and len(seen) < ROWS + 4 * dist.get_world_size(), seen


def accelerator(kind="", **options):
    transformers.set_seed(3)
    dispatch = {"dispatched": True, "sharded stream": False}.get(kind)
    config = DataLoaderConfiguration(dispatch_batches=dispatch, **options)
    return Accelerator(cpu=True, gradient_accumulation_steps=4, dataloader_config=config)


LOADERS = ["loader", "workers", "stream", "dispatched", "to_torch", "sharded", "sampled", "generator"]


def gathers_each_row_once(kind):
    engine, own = accelerator(kind), make(kind, shuffle=False)
    loader = engine.prepare(own)
    for _ in range(2):
        tensors, objects, syncs = [], [], []
        for batch in loader:
            with engine.accumulate():
                syncs.append(engine.sync_gradients)
            tensors += engine.gather_for_metrics(batch)["x"].tolist()
            objects += engine.gather_for_metrics(batch["x"].tolist())
        assert tensors == objects == list(range(ROWS)), (tensors, objects)
        assert syncs == [step % 4 == 3 for step in range(len(syncs) - 1)] + [True]
        assert "stream" in kind or len(loader) == len(syncs)
    is_read_here = engine.is_main_process or kind not in ("stream", "dispatched")
    assert len(own.stats()["epochs"]) == 2 * is_read_here


check("accelerate", *LOADERS, "batches dealt", "buckets", "batch_sampler")(gathers_each_row_once)
check("three ranks", "loader", "to_torch", "sharded", "sampled", "generator")(gathers_each_row_once)


@check("three ranks")
def padding_on_several_ranks_is_dropped():
    engine = accelerator()
    for count in 4, 13, 16, 19:
        loader = engine.prepare(ds.NumpySlicesDataset(np.arange(count), shuffle=False).batch(4).to_torch())
        assert [row for (x,) in loader for row in engine.gather_for_metrics(x).tolist()] == list(range(count))


@check("accelerate", "seedable", "split", "uneven", "plain")
def the_order_is_that_of_torchs_loader(case):
    options = {"use_seedable_sampler": case == "seedable", "split_batches": case == "split"}
    orders = []
    for kind in td.DataLoader, DataLoader:
        dataset = td.TensorDataset(torch.arange(ROWS))
        loader = accelerator(**options, even_batches=case != "uneven").prepare(kind(dataset, 4, True))
        assert loader.dataset is dataset and isinstance(loader, DataLoader) == (kind is DataLoader)
        orders.append([[x.tolist() for (x,) in loader] for _ in range(2)])
        orders[-1].append([x.tolist() for (x,) in skip_first_batches(loader, 1)])
    assert orders[0] == orders[1]


@check("accelerate")
def split_and_uneven_batches_of_a_dataset():
    loader = accelerator(split_batches=True).prepare(make("to_torch"))
    assert [len(batch["x"]) for batch in loader] == [2] * 5 + [1]
    loader = accelerator(even_batches=False).prepare(make("to_torch"))
    assert sorted(sum(of_all_ranks([x for batch in loader for x in plain(batch)[0]]), [])) == list(
        range(ROWS)
    )


@check("accelerate", *LOADERS, "weighted", "sharded stream")
def a_saved_state_resumes(kind):
    engine, own = accelerator(kind), make(kind)
    loader, epochs, states = engine.prepare(own), [], []
    for _ in range(3):
        epochs.append([])
        for batch in loader:
            epochs[-1].append(plain(batch))
            if kind != "dispatched":  # Which leaves its sampler to the global generator.
                torch.rand(1 + dist.get_rank())  # As dropout does.
            engine.save_state(f"{kind}-{len(states)}")
            states.append(own.state_dict())
    dist.barrier()
    if kind != "weighted":
        assert_dealt(epochs[0])
    assert kind == "generator" or epochs[0] != epochs[1] != epochs[2]
    steps, expected = len(epochs[0]), sum(epochs, [])
    for done, way in itertools.product([1, steps, steps + 2], ["load", "load and skip", "own state"]):
        engine, own = accelerator(kind), make(kind)
        loader = first = engine.prepare(own)
        if way == "own state":
            own.load_state_dict(json.loads(json.dumps(states[done - 1])))
        else:
            engine.load_state(f"{kind}-{done - 1}")
        if way == "load and skip":
            first = engine.skip_first_batches(loader, done % steps)
        passes = [first] + [loader] * (2 - done // steps)
        assert [plain(batch) for each in passes for batch in each] == expected[done:], (done, way)


@check("accelerate", "loader", "stream", "dispatched", "to_torch", "sharded", "generator", "weighted")
def skipping_alone_resumes(kind):
    def prepared():
        own = make(kind)
        if kind == "weighted":
            own = DataLoader(Noisy(), 4, sampler=[row // 2 for row in range(ROWS)])
        return accelerator(kind, use_seedable_sampler=True).prepare(own)

    loader = prepared()
    epochs = [list(map(plain, loader)) for _ in range(3)]
    for epoch in 0, 1:
        loader = prepared()
        rest = skip_first_batches(loader, 2)
        rest.set_epoch(epoch)
        assert kind == "stream" or len(rest) == len(epochs[epoch]) - 2
        assert list(map(plain, rest)) == epochs[epoch][2:]
        assert list(map(plain, loader)) == epochs[epoch + 1]


@check("accelerate", "loader", "to_torch")
def a_loader_that_is_not_prepared_skips_too(kind):
    with warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        expected = list(map(plain, make(kind)))
        torch.manual_seed(0)
        own = make(kind)
        assert list(map(plain, skip_first_batches(own, 2))) == expected[2:]
    assert own.stats()["epochs"][0]["batches"] == len(expected) - 2


@check("accelerate")
def one_rank_may_look_at_a_first_batch():
    expected = list(map(plain, accelerator().prepare(make("to_torch"))))
    loader = accelerator().prepare(make("to_torch"))
    if dist.get_rank() == 0:
        next(iter(loader))
    assert list(map(plain, loader)) == expected


@check("accelerate")
def the_cache_is_kept_and_a_copy_works():
    own = DataLoader([torch.tensor(row) for row in range(ROWS)], 4, cache=True)
    loader = accelerator().prepare(own)
    epochs = [[batch.tolist() for batch in loader] for _ in range(2)]
    assert epochs[0] == epochs[1] and own.stats()["epochs"][1]["cache"]["memory_hits"] == 12
    copied = pickle.loads(pickle.dumps(loader))
    assert [batch.tolist() for batch in copied] == epochs[0] and copied.stats()["epochs"]


@check("accelerate")
def lowering_takes_effect():
    folder = photo_folder(Path(f"photos-{dist.get_rank()}"))
    dataset = torchvision.datasets.ImageFolder(folder, torchvision.transforms.ToTensor())
    own = DataLoader(dataset, 4)
    got, want = (list(accelerator().prepare(each)) for each in (own, td.DataLoader(dataset, 4)))
    torch.testing.assert_close(got, want, rtol=0, atol=0)
    assert "decode" in json.dumps(own.stats()["profile"])


@check("accelerate")
def a_state_that_does_not_fit_is_left_out():
    engine = accelerator()
    next(iter(engine.prepare(make("loader"))))
    engine.save_state("other")
    dist.barrier()
    engine = accelerator()
    loader = engine.prepare(DataLoader(Noisy(), 2))
    with pytest.warns(UserWarning, match="was not restored.*len"):
        engine.load_state("other")
    assert len(list(loader)) == 6


@check("accelerate")
def a_distributed_sampler_is_a_sources_shard():
    theirs = td.DistributedSampler(range(ROWS))
    data = rows(sampler=td.DistributedSampler(range(ROWS)))
    loader = data.batch(4).to_torch(as_dict=True)
    for epoch in 2, 0:
        theirs.set_epoch(epoch), loader.sampler.set_epoch(epoch)
        batches = list(map(plain, loader))
        assert [row for xs, _ in batches for row in xs] == list(theirs)
    draws = sum(of_all_ranks([draw for _, noise in batches for draw in noise]), [])
    assert len(set(draws)) == len(draws) == ROWS + 1
    assert (len(loader.sampler), len(loader.dataset)) == (len(theirs), ROWS)
    for twice in data.shard("auto"), data.shard(2, dist.get_rank()), (data + rows()).shard("auto"):
        with pytest.raises(RuntimeError, match="this rank's shard already"):
            next(iter(twice))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, x, noise, labels=None):
        self.seen.append(plain({"x": x, "noise": noise}))
        return {"loss": (self.weight + x).mean(), "logits": x}


def hugging_face(kind, folder):
    class Overridden(transformers.Trainer):
        def get_train_dataloader(self):
            return own if kind == "not prepared" else self.accelerator.prepare(own)

    def collate(features):
        batch = transformers.default_data_collator(features)
        return batch | {"noise": batch["noise"] + torch.rand(())}

    options = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 4, "save_steps": 1}
    options |= {"use_cpu": True, "report_to": [], "disable_tqdm": True, "logging_strategy": "no"}
    options |= {"gradient_accumulation_steps": 2, "dataloader_pin_memory": False}
    arguments = transformers.TrainingArguments(folder, num_train_epochs=3, **options)
    datasets = {"rows": rows, "batches": lambda: rows().batch(4), "collated": rows, "patched": Noisy}
    if kind in datasets:
        own = datasets[kind]()
        return transformers.Trainer(Model(), arguments, collate if kind == "collated" else None, own), own
    own = make("sharded" if kind == "not prepared" else kind)
    return Overridden(Model(), arguments), own


@check("trainer", "rows", "batches", "collated", "loader", "to_torch", "sharded", "not prepared", "patched")
def a_checkpoint_resumes(kind):
    if kind == "patched":
        feedline.torch.patch_transformers()
    trainer, own = hugging_face(kind, kind)
    trainer.train()
    expected = trainer.model.seen
    assert len(expected) == 9 and expected[:3] != expected[3:6] != expected[6:]
    assert_dealt(expected[3:6])
    assert (
        len((trainer.callback_handler.train_dataloader if kind == "patched" else own).stats()["epochs"]) == 3
    )
    dist.barrier()
    for step, done in (1, 2), (2, 3), (3, 5):
        trainer, _ = hugging_face(kind, "resumed")
        trainer.train(f"{kind}/checkpoint-{step}")
        assert trainer.model.seen == expected[done:], step


@check("trainer", "rows", "batches")
def predictions_are_in_the_datasets_order(kind):
    columns = {
        "x": np.arange(ROWS),
        "noise": np.zeros(ROWS),
        "label": -np.arange(ROWS),
        "unused": np.ones(ROWS),
    }
    data = ds.NumpySlicesDataset(columns, shuffle=False)
    output = hugging_face("rows", "predicted")[0].predict(data.batch(4) if kind == "batches" else data)
    assert output.predictions.tolist() == (-output.label_ids).tolist() == list(range(ROWS))


class Recorder(lightning.LightningModule):
    def __init__(self, kind):
        super().__init__()
        self.weight, self.seen, self.kind = torch.nn.Parameter(torch.zeros(())), [], kind

    def training_step(self, batch):
        self.seen.append(plain(batch))
        return self.weight * batch["x"].sum()

    def predict_step(self, batch):
        self.seen.append(plain(batch))

    def train_dataloader(self):
        return make(self.kind)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def lightning_trainer(folder):
    torch.manual_seed(5)
    saver = ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    ranks = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "plugins": [LightningEnvironment()]}
    return lightning.Trainer(max_epochs=3, callbacks=[saver], **quiet, **ranks)


@check("lightning", "loader", "workers", "to_torch", "sharded")
def lightning_divides_the_rows_once_and_resumes(kind):
    trainer, model = lightning_trainer(f"lightning-{kind}"), Recorder(kind)
    trainer.fit(model, make(kind))
    expected = model.seen
    assert len(expected) == 9 and expected[:3] != expected[3:6] != expected[6:]
    assert_dealt(expected[3:6])
    assert [each["batches"] for each in trainer.train_dataloader.stats()["epochs"]] == [3, 3, 3]
    for step in 1, 3, 5:  # With the loader from the module's hook, which Lightning remakes in another way.
        model = Recorder(kind)
        lightning_trainer("lightning-resumed").fit(model, ckpt_path=f"lightning-{kind}/step={step}.ckpt")
        assert model.seen == expected[step:], step


@check("lightning", "loader", "to_torch")
def lightning_predicts_each_row_once(kind):
    model = Recorder(kind)
    lightning_trainer("unused").predict(model, make(kind, shuffle=False))
    assert sorted(row for rank in of_all_ranks(model.seen) for xs, _ in rank for row in xs) == list(
        range(ROWS)
    )


def run(rank, group, count):
    numbers = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    os.environ.update({name: str(value) for name, value in numbers.items()})
    store = Path(f"{group.replace(' ', '-')}.store").absolute().as_uri()
    dist.init_process_group("gloo", store, datetime.timedelta(seconds=60), count, rank)
    warnings.filterwarnings("error", ".*(has no shard|divides rows)")
    failures = {}
    for name, (function, arguments) in CHECKS[group].items():
        try:
            function(*arguments)
        except (Exception, pytest.fail.Exception):
            failures[name] = traceback.format_exc()
        Path(f"{group}-{rank}.json").write_text(json.dumps(failures))
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    transformers.Trainer  # noqa: B018 (it is imported on first use)
    for group, count in (each.split(":") for each in sys.argv[1:]):
        torch.multiprocessing.start_processes(run, (group, int(count)), int(count), start_method="fork")
