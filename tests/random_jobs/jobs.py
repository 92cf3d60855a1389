"""Drawing a job from the tables. It may be one that feedline refuses. Each stage is {name: options}."""

from random import Random
from typing import NamedTuple

from random_jobs.data import CLASSES
from random_jobs.tables import (
    COMBINATIONS,
    COMBINERS,
    OUTPUTS,
    READERS,
    STAGES,
    Place,
    fixed_op,
    label_filter,
    length_filter,
    random_op,
    shuffle_by,
)

OUTPUT_FOLDER = "out"
TAILS = [
    [],
    [],
    [{"normalize": {"mean": [1, 2, 3], "std": [50, 60, 70]}}, {"hwc2chw": {}}],
    [{"to_tensor": {}}],
]
MIX_UP = [{"one_hot": {"num_classes": CLASSES, "column": "label"}}, {"mix_up_batch": {}}]


class Drawn(NamedTuple):
    job: dict
    is_decoded: bool


def write_datasets(seed, folder):
    """Each reader's, by its name."""
    datasets = {}
    for name, reader in READERS.items():
        (folder / name).mkdir(parents=True)
        datasets[name] = reader.write(Random(f"{seed} {name}"), folder / name)
    return datasets


def name_of(node):
    return next(iter(node))


def is_batcher(stage):
    return name_of(stage) in STAGES and STAGES[name_of(stage)].place == Place.BATCHER


def inner_jobs(job):
    return job["source"][name_of(job["source"])].get("jobs", [])


def names_in(job):
    """As (kind, name). Ops count as stages."""
    names = {(kind, name_of(job[kind])) for kind in ("source", "output") if kind in job}
    names |= {("stage", name_of(stage)) for stage in job["stages"]}
    return names.union(*map(names_in, inner_jobs(job)))


def traits_of(job):
    return names_in(job) | {("combination", name) for name, holds in COMBINATIONS.items() if holds(job)}


def with_cache(job, options):
    """The job with these options for each cache, or with no cache for None."""
    stages = [{"cache": options} if "cache" in stage else stage for stage in job["stages"]]
    job = {**job, "stages": [stage for stage in stages if stage != {"cache": None}]}
    if jobs := [with_cache(inner, options) for inner in inner_jobs(job)]:
        job["source"] = {name: {**body, "jobs": jobs} for name, body in job["source"].items()}
    return job


class Drawing:
    def __init__(self, random, datasets):
        self.random = random
        self.datasets = datasets

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, table, suits=lambda entry: True):
        names = [name for name, entry in table.items() if suits(entry)]
        (name,) = self.random.choices(names, [table[name].weight for name in names])
        return name, table[name]

    def stage(self, place, rows=None):
        name, entry = self.pick(STAGES, lambda entry: entry.place == place)
        return {name: entry.options(self.random, rows)}

    def insert_anywhere(self, stages, stage):
        stages.insert(self.random.randint(0, len(stages)), stage)

    def decoding(self):
        return [{"decode": {"min_size": 20} if self.chance(0.2) else {}}]

    def source(self, is_decoded, depth=0):
        """A job of `image` and `label`, and its rows if they are known."""
        if self.chance([0.5, 0.15, 0][depth]):
            return self.combined(is_decoded, depth)
        name, reader = self.pick(READERS, lambda reader: reader.gives_files or is_decoded)
        datasets = self.datasets[name]
        (dataset,) = self.random.choices(datasets, [dataset.weight for dataset in datasets])
        stages = [*reader.stages, *(self.decoding() if is_decoded and reader.gives_files else [])]
        return {"source": {name: dict(dataset.options)}, "stages": stages}, dataset.rows

    def combined(self, is_decoded, depth):
        name, combiner = self.pick(COMBINERS)
        decodes_inside = is_decoded and self.chance(0.6)
        is_cacheable = self.chance(0.5)
        jobs, counts = [], []
        for column in combiner.columns or [None] * self.random.randint(1, 3):
            job, rows = self.source(decodes_inside, depth + 1)
            if decodes_inside and self.chance(0.4):
                job["stages"].append(fixed_op(self.random))
            if not is_cacheable:
                rows = self.vary_inner_job(job, rows, decodes_inside)
            if column:
                job["stages"].append({"project": [column]})
            jobs.append(job)
            counts.append(rows)
        source = {name: {"jobs": jobs, **combiner.options(self.random, len(jobs))}}
        stages = self.decoding() if is_decoded and not decodes_inside else []
        return {"source": source, "stages": stages}, combiner.rows(counts) if all(counts) else None

    def vary_inner_job(self, job, rows, is_decoded):
        """Returns its rows, if they are still known."""
        stages = job["stages"]
        if self.chance(0.4):
            stages.append(self.stage(Place.CACHE))
        if is_decoded and self.chance(0.3):
            stages.append(random_op(self.random))
        if self.chance(0.35):
            job["shuffle"] = True
        if self.chance(0.25):
            job["on_error"] = self.random.choice(["skip", "replace"])
        if self.chance(0.3):
            stages.append(self.stage(Place.ORDER))
            rows = None
        if rows and self.chance(0.2):
            stages.insert(0, self.stage(Place.SAMPLER, rows))
            rows = None
        if self.chance(0.1):
            stages.append(label_filter(self.random))
        elif self.chance(0.1):
            stages.append(length_filter(self.random, is_decoded))
            rows = None
        if self.chance(0.1):
            job["shard"] = {"num_shards": 2, "shard_id": self.random.randrange(2)}
            rows = None
        return rows

    def job(self):
        random = self.random
        output = self.pick(OUTPUTS) if self.chance(0.3) else None
        is_decoded = self.chance(0.85)
        job, rows = self.source(is_decoded)
        if self.chance(0.5):
            job["source"][name_of(job["source"])]["with_index"] = True
        job.update(
            seed=random.randrange(100), on_error=random.choice(["raise", "skip", "replace", "replace"])
        )
        if self.chance(0.6):
            job["shuffle"] = random.choice([True, True, {"buffer_size": 6}, shuffle_by(random)])
        self.add_row_stages(job["stages"], rows, is_decoded)
        one_shape = [{"resize": [12, 14]}] if is_decoded else [{"pad_end": [50]}]
        if output:
            self.add_output(job, *output, one_shape, is_decoded)
        else:
            self.add_batches(job["stages"], one_shape, is_decoded)
            self.add_shard(job)
        return Drawn(job, is_decoded)

    def add_row_stages(self, stages, rows, is_decoded):
        random = self.random
        if is_decoded:
            stages += [fixed_op(random) for _ in range(random.choice([0, 1, 1, 2]))]
        if self.chance(0.6):
            stages.insert(0 if self.chance(0.25) else len(stages), self.stage(Place.CACHE))
        if is_decoded:
            kinds = random.choices([random_op, fixed_op], [2, 1], k=random.randrange(4))
            stages += [kind(random) for kind in kinds]
            stages += [self.stage(Place.IMAGES)] if self.chance(0.1) else []
        if rows and self.chance(0.3):
            stages.insert(0, self.stage(Place.SAMPLER, rows))
        for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
            self.insert_anywhere(stages, self.stage(Place.ORDER))
        if self.chance(0.1):
            self.insert_anywhere(stages, label_filter(random))
        elif self.chance(0.1):
            stages.append(label_filter(random))
        elif self.chance(0.1):
            stages.append(length_filter(random, is_decoded))

    def add_output(self, job, name, output, one_shape, is_decoded):
        stages = job["stages"]
        if not output.needs_files and self.chance(0.2):
            stages += [*one_shape, {"batch": 4}]
        elif output.needs_one_shape:
            stages += one_shape
        elif is_decoded and (output.needs_files or self.chance(0.5)):
            stages.append({self.random.choice(["encode_jpeg", "encode_png"]): {}})
        job["output"] = {name: {"path": f"{OUTPUT_FOLDER}/data", **output.options(self.random)}}

    def add_batches(self, stages, one_shape, is_decoded):
        if self.chance(0.15):
            return
        batcher = self.stage(Place.BATCHER)
        needs_one_shape = STAGES[name_of(batcher)].needs_one_shape
        stages += one_shape if needs_one_shape else []
        stages += self.random.choice(TAILS) if is_decoded else []
        stages.append(batcher)
        if self.chance(0.2):
            stages.append(self.stage(Place.ORDER))
        if needs_one_shape and is_decoded and self.chance(0.1):
            stages += MIX_UP

    def add_shard(self, job):
        if self.chance(0.18):
            job.update(self.stage(Place.SHARD))
        elif self.chance(0.15):
            self.insert_anywhere(job["stages"], self.stage(Place.SHARD))
        elif self.chance(0.1):
            job["stages"].append(self.stage(Place.SHARD))
