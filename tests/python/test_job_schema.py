"""configs/job.schema.json, read by the jsonschema package, against feedline's own verdicts."""

import json

import feedline as ds
from jsonschema import Draft7Validator
from support.manual import blocks, parse_yaml, whole_job
from support.programs import ROOT

SCHEMA = json.loads((ROOT / "configs" / "job.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
SOURCE = {"source": {"mnist": "unread"}}

SOUND = """
{seed: -1, shuffle: {buffer_size: 4}, shard: auto, on_error: SKIP, output: false, stages: null}
{shard: {num_shards: 2, shard_id: 1}, shuffle: false, output: {tfrecord: out}}
stages: [decode, {decode: null}, {decode: gray}, {decode: {mode: RGB, column: 7}}, shard: auto, shuffle: 4]
stages: [resize: 4, resize: [4], resize: {size: [4, 5]}, encode_jpeg: {subsampling: 420}]
stages: [pad_array: [[1, 2], [3, 4]], random_apply: [invert, compose: [resize: 4]]]
stages: [views: {a: [invert], b: {stages: [], count: 2}}, views: {views: {a: [invert]}}]
source: {npy: {image: x.npy, label: {path: y.npy}}}
source: {file_list: {header: false, columns: {image: file, label: null}}}
source: {zip: [{source: {mnist: a}, stages: [take: 1]}, {source: {tfrecord: [a, b]}}]}
"""
WRONG = """
source: null
source: decode
source: image_folder
source: {image_folder: a, tfrecord: b}
source: {npy: {image: [x.npy]}}
source: {zip: [{stages: []}]}
source: {image_folder: {path: a, class_indexing: {cat: -1}}}
shufle: true
shuffle: 100
shuffle: auto
shard: 2
shard: {num_shard: 2}
seed: "7"
on_error: ignore
output: true
output: {mnist: out}
stages: decode
stages: [resise: 4]
stages: [mnist: a]
stages: [{}]
stages: [null]
stages: [{resize: null, size: 4}]
stages: [invert: image]
stages: [normalize: [1]]
stages: [pad_array: [[1, 2, 3]]]
stages: [random_apply: [batch: 2]]
stages: [views: {a: {count: 2}}]
"""


def test_it_is_a_schema():
    Draft7Validator.check_schema(SCHEMA)


def test_it_accepts_the_ready_jobs_and_the_manuals():
    ready = [parse_yaml(path.read_text()) for path in (ROOT / "configs").glob("*.yaml")]
    examples = list(map(whole_job, blocks("yaml")))
    assert ready and examples
    for job in ready + examples:
        VALIDATOR.validate(job)


def agreed_verdict(job):
    """load() reads a job and checks it against the tables, but does not plan it."""
    try:
        ds.load({**SOURCE, **job})
        refusal = None
    except ValueError as error:
        refusal = error
    assert VALIDATOR.is_valid({**SOURCE, **job}) == (not refusal), (job, refusal)
    return not refusal


def test_both_accept_every_way_to_write_a_job():
    for line in SOUND.strip().splitlines():
        assert agreed_verdict(parse_yaml(line)), line


def test_both_refuse_a_wrong_job():
    for line in WRONG.strip().splitlines():
        assert not agreed_verdict(parse_yaml(line)), line


def sound_value(parameter):
    kind = parameter["type"]
    whole = {
        "stages": ["invert"],
        "jobs": [SOURCE],
        "mapping": {},
        "choice": parameter.get("choices", [0])[0],
    }
    if kind in whole:
        return whole[kind]
    one = {"bool": True, "text": "a", "path": "a"}.get(kind.removesuffix(" list"))
    one = one or int(min(max(1, parameter.get("min", 1)), parameter.get("max", 1)))
    return [one] * parameter.get("min_count", 1) if kind.endswith(" list") else one


def values_to_try(parameter):
    limits = [parameter[key] for key in ("min", "max") if abs(parameter.get(key, 2**53)) < 2**53]
    numbers = [int(limit) + step for limit in limits for step in (-1, 0, 1)]
    return [
        sound_value(parameter),
        None,
        True,
        0.5,
        "",
        "a",
        {"a": 1},
        *numbers,
        *([1] * n for n in (0, 1, 2, 3, 9)),
    ]


def job_with(entry, value):
    named = {entry["name"]: value}
    return {entry["kind"]: named} if entry["kind"] in ("source", "output") else {"stages": [named]}


def test_both_agree_on_each_table_and_each_kind_of_parameter(feedline):
    described = json.loads(feedline.call("feedline", "ops", "--json").stdout)
    verdicts, tried = [], []
    for entry in described["ops"] + described["outputs"]:
        least = {each["name"]: sound_value(each) for each in entry["parameters"] if each["required"]}
        assert agreed_verdict(job_with(entry, least)), entry["name"]
        forms = [
            {**least, "unknown": 1},
            *(values_to_try(entry["parameters"][0]) if entry["parameters"] else [1]),
        ]
        for each in entry["parameters"]:
            rules = {key: each[key] for key in each.keys() - {"name", "help", "default"}}
            if rules not in tried:
                tried.append(rules)
                forms += [{**least, each["name"]: value} for value in values_to_try(each)]
        verdicts += [agreed_verdict(job_with(entry, form)) for form in forms]
    assert min(verdicts.count(True), verdicts.count(False)) > 500
