"""feedline.dataloader against mindspore.dataset.dataloader."""

import collections

import mindspore as ms
import numpy as np
import pytest
from feedline import dataloader as ours
from mindspore.dataset import dataloader as theirs
from support.datasets import finish, start_python
from support.programs import TIMEOUT

Pair = collections.namedtuple("Pair", "left right")


def described(value):
    if isinstance(value, ms.Tensor):
        return "Tensor", str(value.dtype), value.asnumpy().tolist()
    if isinstance(value, dict):
        return type(value), {key: described(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value), list(map(described, value))
    return type(value), np.asarray(value).tolist()


def row(index):
    return {
        "large": np.full((70, 70), index, np.float32),
        "numbers": (index, index / 2, index % 2 == 0, np.uint8(index)),
        "nested": [Pair(np.int32([index, 1]), f"text {index}"), collections.OrderedDict(a=b"bytes")],
    }


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 3},
        {"batch_size": 3, "drop_last": True, "num_workers": 2},
        {"batch_size": None},
        {"batch_sampler": [[4, 1], [0]]},
        {"batch_size": 2, "sampler": [3, 3, 1], "collate_fn": len},
    ],
    ids=str,
)
def test_batches_are_mindspores(options):
    loaders = [each.DataLoader(list(map(row, range(7))), **options) for each in (ours, theirs)]
    assert len(loaders[0]) == len(loaders[1])
    assert described(list(loaders[0])) == described(list(loaders[1]))


def test_tensors_are_sliced_and_collated_in_workers_after_the_trainer_has_computed():
    tensors = ms.ops.arange(12).reshape(6, 2) * 2, ms.Tensor(np.arange(6.0))
    expected = described(list(theirs.DataLoader(theirs.TensorDataset(*tensors), 4)))
    for collate in None, lambda rows: ours.default_collate(rows):
        loader = ours.DataLoader(
            ours.TensorDataset(*tensors), 4, num_workers=2, collate_fn=collate, timeout=TIMEOUT
        )
        assert described(list(loader)) == expected


def test_workers_leave_an_idle_mindspore_its_choice_of_device_and_python_its_ctrl_c():
    program = """
        import signal, mindspore as ms
        print(sum(x for x, in ds.GeneratorDataset(range(4), "x", num_parallel_workers=2)))
        ms.set_device("CPU")
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print("caught")
    """
    result = finish(start_python(program))
    assert result.stdout.split() == ["6", "caught"], result.stderr


def test_a_source_and_a_function_run_operators_in_workers_after_the_trainer_has():
    program = """
        import mindspore as ms
        table = ms.ops.arange(12).reshape(6, 2) * 2
        class Rows:
            def __len__(self):
                return 6
            def __getitem__(self, index):
                return (table[index] + 1).asnumpy()
        data = ds.GeneratorDataset(Rows(), "x", num_parallel_workers=2, shuffle=False)
        tripled = lambda x: (ms.Tensor(x) * 3).asnumpy()
        data = data.map(tripled, "x", num_parallel_workers=2, python_multiprocessing=True)
        for _ in range(2):
            print([int((ms.Tensor(x) - 3).sum()) for x, in data])
    """
    result = finish(start_python(program))
    assert result.stdout.splitlines() == ["[6, 30, 54, 78, 102, 126]"] * 2, result.stderr


@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.RandomSampler(range(10), generator=np.random.default_rng(3)),
        lambda m: m.RandomSampler(range(10), num_samples=25, generator=np.random.default_rng(3)),
        lambda m: m.RandomSampler(range(10), True, 70, np.random.default_rng(3)),
        lambda m: m.BatchSampler(m.SequentialSampler(range(10)), 4, False),
        lambda m: m.DistributedSampler(range(10), 4, 3, seed=5),
        lambda m: m.DistributedSampler(range(10), 4, 1, False, drop_last=True),
        lambda m: m.DistributedSampler(range(2), 7, 6),
        lambda m: m.DistributedSampler(range(5)),
    ],
)
def test_samplers_give_mindspores_indices_in_two_passes(make):
    results = [(len(each), list(each), list(each)) for each in (make(ours), make(theirs))]
    assert results[0] == results[1]
