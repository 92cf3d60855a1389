"""mindspore.set_seed, in a process of its own, since a seed cannot be unset."""

import subprocess
import sys

from support.programs import TIMEOUT

SCRIPT = """
import itertools, json, os
import feedline as ds, mindspore, numpy as np

def noisy(derived=False):
    data = ds.NumpySlicesDataset({"x": np.arange(40.0)}).shard("auto")
    data = data.map(lambda x, rng: x + rng.random() / 2)
    return data.batch(4, per_batch_map=lambda x, info: (x,)) if derived else data.batch(4)

def rows(data):
    return [x for batch, in data for x in batch.tolist()]

def run(seed, rank=0, count=1, derived=False):
    mindspore.set_seed(seed)
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(count))
    return noisy(derived)

unseeded = rows(noisy())
assert ds.config.get_seed() == 0
first, second = rows(run(1)), rows(run(2))
assert ds.config.get_seed() == 2
assert len({tuple(map(int, each)) for each in (unseeded, first, second)}) == 3 and rows(run(1)) == first

shards = [rows(run(7 + rank, rank, 2)) for rank in range(2)]
assert sorted(map(int, shards[0] + shards[1])) == list(range(40))
assert shards[0] != rows(run(8, 0, 2))

for derived in (False, True):
    whole, data = rows(run(1, derived=derived)), run(1, derived=derived)
    list(itertools.islice(data, 3))
    state = json.loads(json.dumps(data.state_dict()))
    resumed = run(2, derived=derived)
    resumed.load_state_dict(state)
    assert rows(resumed) == whole[12:], derived

ds.config.set_seed(1)
assert rows(run(2)) == first and ds.config.get_seed() == 1
"""


def test_mindspores_seed_decides_unless_feedlines_is_set_and_splits_no_ranks(feedline):
    command = [sys.executable, "-c", SCRIPT]
    result = subprocess.run(
        command, cwd=feedline.folder, env=feedline.env, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert result.returncode == 0, result.stderr
