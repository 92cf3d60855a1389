"""What random jobs are made of. A new source, stage or output is one entry here."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from random_jobs import data

FILTERS = ["nearest", "linear", "cubic", "area", "lanczos"]


class Reader(NamedTuple):
    write: Callable  # From data.py.
    gives_files: bool  # Otherwise pixels.
    weight: int = 1
    stages: tuple = ()  # They leave the columns `image`, a file or RGB, and `label`, an int32.


class Combiner(NamedTuple):
    options: Callable = lambda random, count: {}  # For so many jobs.
    rows: Callable = sum  # From those of its jobs.
    columns: tuple = ()  # If each job must give one of its own.
    weight: int = 1


class Place(enum.Enum):
    """Where jobs.py puts a stage."""

    SAMPLER = enum.auto()
    ORDER = enum.auto()
    CACHE = enum.auto()
    IMAGES = enum.auto()
    SHARD = enum.auto()
    BATCHER = enum.auto()


class Stage(NamedTuple):
    place: Place
    options: Callable  # Of a generator and the source's rows, which only a sampler is sure to be told.
    weight: int = 1
    needs_one_shape: bool = False


class Output(NamedTuple):
    options: Callable = lambda random: {}
    weight: int = 1
    needs_one_shape: bool = False
    needs_files: bool = False


def _indices(random, rows):
    return {"indices": [random.randrange(rows) for _ in range(random.randint(1, 20))]}


def _batch(random, rows):
    return {"batch_size": random.choice([1, 2, 3, 5]), "drop_remainder": random.random() < 0.2}


def _buckets(random, rows):
    sizes = [random.choice([1, 2, 3, 5]), 2, 3, 2]
    return {"column_names": ["image"], "bucket_boundaries": [35, 100, 5000], "bucket_batch_sizes": sizes}


def _rank(random):
    count = random.randint(2, 4)
    return {"num_shards": count, "shard_id": random.randrange(count)}


def _shard(random, rows):
    shard = _rank(random)
    shard.update(remainder=random.choice(["pad", "drop", "exact"]), with_valid=random.random() < 0.3)
    if random.random() < 0.2:
        shard.update(machine_local=True, num_machines=shard["num_shards"])
    return shard


def shuffle_by(random):
    """A small window has few of the blocks, of which these datasets have one in each file."""
    return {"by": random.choice(["rows", "blocks", "files"]), **random.choice([{}, {"buffer_size": 7}])}


def _mix(random, count):
    return {"weights": [random.randint(1, 4) for _ in range(count)]} if random.random() < 0.7 else {}


_SIGNED_LABEL = {"type_cast": {"data_type": "int32", "column": "label"}}
_FINE_LABEL = {"rename": {"input_columns": "fine_label", "output_columns": "label"}}
_ONLY_OBJECT = (
    {"project": ["image", "labels"]},
    {"rename": {"input_columns": "labels", "output_columns": "label"}},
    {"squeeze": {"column": "label"}},
    _SIGNED_LABEL,
)
_WINDOW_AS_PICTURE = (
    {"rename": {"input_columns": ["tokens", "targets"], "output_columns": ["image", "label"]}},
    {"reshape": {"shape": [*data.WINDOW_SHAPE], "column": "image"}},
    {"slice": {"slices": 0, "column": "label"}},
    _SIGNED_LABEL,
)

READERS = {
    "image_folder": Reader(data.image_folders, gives_files=True, weight=9),
    "file_list": Reader(data.file_lists, gives_files=True, weight=3),
    "coco": Reader(data.cocos, gives_files=True, stages=_ONLY_OBJECT),
    "voc": Reader(data.vocs, gives_files=True, stages=_ONLY_OBJECT),
    "tfrecord": Reader(data.tfrecords, gives_files=True, weight=6),
    "webdataset": Reader(data.archives, gives_files=True, weight=4),
    "parquet": Reader(data.tables, gives_files=True, weight=4),
    "mindrecord": Reader(data.mindrecords, gives_files=True, weight=3),
    "npy": Reader(data.arrays, gives_files=False, weight=3),
    "jsonl": Reader(data.json_lines, gives_files=False),
    "tokens": Reader(data.token_windows, gives_files=False, stages=_WINDOW_AS_PICTURE),
    "mnist": Reader(data.mnist, gives_files=False, stages=({"broadcast_to": [28, 28, 3]}, _SIGNED_LABEL)),
    "cifar10": Reader(data.cifar10, gives_files=False, stages=(_SIGNED_LABEL,)),
    "cifar100": Reader(
        data.cifar100,
        gives_files=False,
        stages=({"project": ["image", "fine_label"]}, _FINE_LABEL, _SIGNED_LABEL),
    ),
}

COMBINERS = {
    "concat": Combiner(weight=2),
    "zip": Combiner(rows=min, columns=("image", "label")),
    "mix": Combiner(_mix),
}

STAGES = {
    "split": Stage(Place.SAMPLER, lambda random, rows: {"sizes": [0.7, 0.3], "part": random.randrange(2)}),
    "sequential_sampler": Stage(Place.SAMPLER, lambda random, rows: {"start_index": random.randrange(rows)}),
    "random_sampler": Stage(
        Place.SAMPLER,
        lambda random, rows: {"replacement": random.random() < 0.5, "num_samples": random.choice([0, 11])},
    ),
    "distributed_sampler": Stage(
        Place.SAMPLER, lambda random, rows: {**_rank(random), "shuffle": random.random() < 0.5}
    ),
    "subset_sampler": Stage(Place.SAMPLER, _indices),
    "subset_random_sampler": Stage(Place.SAMPLER, _indices),
    "weighted_random_sampler": Stage(
        Place.SAMPLER, lambda random, rows: {"weights": [random.randint(1, 5) for _ in range(rows)]}
    ),
    "pk_sampler": Stage(Place.SAMPLER, lambda random, rows: {"num_val": 4, "shuffle": True}),
    "file_sampler": Stage(Place.SAMPLER, lambda random, rows: random.choice(["files", "rows"])),
    "repeat_each": Stage(Place.SAMPLER, lambda random, rows: 2),
    "shuffle": Stage(
        Place.ORDER, lambda random, rows: random.choice([{}, {}, {}, 2, 5, 100, shuffle_by(random)]), weight=2
    ),
    "repeat": Stage(Place.ORDER, lambda random, rows: random.choice([2, 3])),
    "take": Stage(Place.ORDER, lambda random, rows: random.choice([3, 14, 40])),
    "skip": Stage(Place.ORDER, lambda random, rows: random.choice([1, 4])),
    "cache": Stage(Place.CACHE, lambda random, rows: {}),
    "mosaic": Stage(Place.IMAGES, lambda random, rows: {"size": random.choice([24, [40, 70]])}),
    "shard": Stage(Place.SHARD, _shard),
    "batch": Stage(Place.BATCHER, _batch, weight=4, needs_one_shape=True),
    "padded_batch": Stage(Place.BATCHER, _batch),
    "bucket_batch_by_length": Stage(Place.BATCHER, _buckets),
}

OUTPUTS = {
    "tfrecord": Output(
        lambda random: {"shards": random.choice([1, 3, 7]), "compression": random.choice(["none", "gzip"])}
    ),
    "webdataset": Output(
        lambda random: {
            "shards": random.choice([1, 3]),
            "compression": random.choice(["none", "none", "gzip"]),
        }
    ),
    "mindrecord": Output(
        lambda random: {"shards": random.choice([1, 3, 11]), "header_size": 1 << 14, "page_size": 1 << 20},
        needs_one_shape=True,
    ),
    "npy": Output(needs_one_shape=True),
    "image_folder": Output(lambda random: {"numbered": random.random() < 0.4}, weight=2, needs_files=True),
}

_NO_FUNCTIONS = "it calls a program's function, and `feedline run` has none"
_NO_PICTURES = "it is not for pictures; tests/python/test_language.py draws random jobs with it"
EXEMPT = {
    ("source", "text"): _NO_PICTURES,
    ("stage", "pack"): _NO_PICTURES,
    ("output", "tokens"): _NO_PICTURES,
    ("source", "function_source"): _NO_FUNCTIONS,
    ("source", "function_files"): _NO_FUNCTIONS,
    ("source", "generator"): _NO_FUNCTIONS,
    ("stage", "function_sampler"): _NO_FUNCTIONS,
    ("stage", "function_batch"): _NO_FUNCTIONS,
    ("stage", "flat_map"): _NO_FUNCTIONS,
    ("stage", "hooks"): _NO_FUNCTIONS,
    (
        "source",
        "arrow",
    ): "only a program can hold a table; tests/python/test_arrow.py holds random jobs to Parquet's",
    ("source", "stream"): "it has its producer's rows only once, so no two runs can be compared on it",
}


def _names(job):
    return [next(iter(stage)) for stage in job["stages"]]


def _inner(job, name):
    return job["source"].get(name, {}).get("jobs", [])


def _follows(job, *names):
    rest = iter(_names(job))
    return all(name in rest for name in names)


def _is_nested(job):
    return "lists" in job["source"].get("tfrecord", {})


def _drops_rows(job):
    """Planning applies a filter on labels, which then leaves no gaps."""
    return any(stage.get("filter", {}).get("column") == "image" for stage in job["stages"])


def _goes_by(job, unit):
    return "tfrecord" in job["source"] and job.get("shuffle") == {"by": unit, "buffer_size": 7}


# Each is too rare to be left to chance.
COMBINATIONS = {
    "zip of filtered jobs": lambda job: any(map(_drops_rows, _inner(job, "zip"))),
    "concat of filtered jobs": lambda job: any(map(_drops_rows, _inner(job, "concat"))),
    "shards by blocks": lambda job: _goes_by(job, "blocks") and "shard" in job,
    "shards by files": lambda job: _goes_by(job, "files") and "shard" in job,
    "shard after buckets": lambda job: _follows(job, "bucket_batch_by_length", "shard"),
    "shard after filtered batches": lambda job: (
        _drops_rows(job) and _follows(job, "filter", "batch", "shard")
    ),
    "nested columns in a cache": lambda job: _is_nested(job) and _follows(job, "cache", "batch"),
    "nested columns in buckets": lambda job: _is_nested(job) and _follows(job, "bucket_batch_by_length"),
    "nested columns in a concat": lambda job: sum(map(_is_nested, _inner(job, "concat"))) > 1,
    "nested columns as records": lambda job: _is_nested(job) and "tfrecord" in job.get("output", {}),
}

# As (kind, name).
ENTRIES = [
    *(("source", name) for name in [*READERS, *COMBINERS]),
    *(("stage", name) for name in STAGES),
    *(("output", name) for name in OUTPUTS),
]
WANTED = [*ENTRIES, *(("combination", name) for name in COMBINATIONS)]


def _resampling(random, *sizes):
    return {
        "size": random.choice(sizes),
        "interpolation": random.choice(FILTERS),
        "antialias": random.random() < 0.5,
    }


def fixed_op(random):
    """Ops are only a sample: some that are fused, and some that end a fused pass."""
    return random.choice(
        [
            {"resize": _resampling(random, 33, 150, [150, 170], [21, 40])},
            {"center_crop": random.choice([31, 64, 160])},
            {"crop": {"coordinates": [random.randrange(4), random.randrange(4)], "size": [12, 13]}},
            {"pad": {"padding": 3, "padding_mode": random.choice(["edge", "constant"])}},
            {"letterbox": {"size": random.choice([32, [20, 45]]), "fill_value": [1, 2, 3]}},
            {"gaussian_blur": 3},
            *({name: {}} for name in ("horizontal_flip", "vertical_flip", "invert", "equalize")),
        ]
    )


def random_op(random):
    return random.choice(
        [
            {"random_resized_crop": _resampling(random, 17, 32)},
            {"random_crop": {"size": random.choice([16, 37]), "pad_if_needed": True}},
            {"random_apply": {"stages": [fixed_op(random)]}},
            {"random_choice": {"stages": ["invert", "random_horizontal_flip"]}},
            {"random_color_adjust": {"brightness": 0.4, "contrast": 0.3, "saturation": 0.3, "hue": 0.1}},
            {"random_rotation": {"degrees": 20, "resample": random.choice(FILTERS[:3])}},
            {"scale_jitter": {"target_size": 40, "scale_range": [0.8, 2]}},
            {"random_zoom_out": {"side_range": [1, 2]}},
            {"random_perspective": {}},
            {"cut_out": 5},
            *({name: {}} for name in ("random_horizontal_flip", "random_vertical_flip", "rand_augment")),
        ]
    )


def length_filter(random, is_decoded):
    """It needs the image, so the rows after it come in sequence."""
    return {
        "filter": {
            "column": "image",
            "of": "length",
            "at_least": random.choice([30, 90] if is_decoded else [2000]),
        }
    }


def label_filter(random):
    return {"filter": {"column": "label", random.choice(["not_equal", "at_most"]): random.randrange(3)}}
