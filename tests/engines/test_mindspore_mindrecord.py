"""MindRecord files in both directions, and MindDataset beside MindSpore's own."""

import feedline as ours
import mindspore.dataset as theirs
import mindspore.mindrecord
import numpy as np
import pytest
from support.mindrecords import SCHEMA, SMALL, index_of, plain, read_file, rows_of_every_type, write_file
from support.outputs import photos

pytestmark = pytest.mark.usefixtures("own_settings")

# Those with large blobs fill blob pages first, and the others raw pages. MindSpore misreads empty arrays.
MADE = [*rows_of_every_type(60, 9000), *rows_of_every_type(400, 20)]
FULL = [row for row in MADE if all(row[name].size for name in ("tokens", "boxes", "trace"))]
ROWS = [row | {"id": number} for number, row in enumerate(FULL)]
WRITERS = {"ours": ours.mindrecord.FileWriter, "theirs": mindspore.mindrecord.FileWriter}


def write(side, name, shards=1, schema=SCHEMA, rows=ROWS):
    writer = WRITERS[side](name, shards)
    writer.set_header_size(SMALL["header_size"])
    writer.set_page_size(SMALL["page_size"])
    writer.add_schema(schema)
    for first in range(0, len(rows), 42):
        writer.write_raw_data(rows[first : first + 42])
    writer.commit()


def read(module, *arguments, **options):
    """MindSpore gives bytes as a NumPy string in a list of one, which is read whole here."""
    data = module.MindDataset(*arguments, num_parallel_workers=1, **options)
    return [
        plain({name: array.tobytes() if array.dtype.kind == "S" else array for name, array in row.items()})
        for row in data.create_dict_iterator(num_epochs=1, output_numpy=True)
    ]


def by_id(rows):
    return sorted(map(plain, rows), key=lambda row: row["id"])


@pytest.mark.parametrize("side", WRITERS)
def test_each_reads_what_either_writes(side, tmp_path):
    write(side, "x", 3)
    expected = read(theirs, "x1", shuffle=False)
    assert read(ours, "x1", shuffle=False) == expected and by_id(expected) == by_id(ROWS)
    assert read(ours, ["x2", "x0"], shuffle=False) == read(theirs, ["x2", "x0"], shuffle=False)
    readers = [module.mindrecord.FileReader("x0", 1) for module in (ours, mindspore)]
    assert readers[0].schema() == readers[1].schema() and readers[0].len() == readers[1].len()
    assert list(map(plain, readers[0].get_next())) == list(map(plain, readers[1].get_next())) == expected
    # This holds the other tests' reader to MindSpore too.
    assert [plain(row) for number in range(3) for row in read_file(tmp_path / f"x{number}")] == expected
    index_of(tmp_path / "x1").unlink()
    assert read(ours, "x1", shuffle=False) == expected


@pytest.mark.parametrize("side", WRITERS)
@pytest.mark.parametrize("names", [["id"], ["tokens"], ["data", "name"]])
def test_files_with_no_blob_no_raw_field_or_one_blob(side, names):
    write(side, "x", schema={name: SCHEMA[name] for name in names}, rows=ROWS[:9])
    expected = [plain({name: row[name] for name in names}) for row in ROWS[:9]]
    assert read(ours, "x", shuffle=False) == read(theirs, "x", shuffle=False) == expected


@pytest.mark.parametrize(("first", "second"), [("ours", "theirs"), ("theirs", "ours"), ("theirs", "theirs")])
def test_each_appends_to_the_others_files(first, second):
    write(first, "x", 2, rows=ROWS[:100])
    writer = WRITERS[second].open_for_append("x0")
    writer.write_raw_data(ROWS[100:])
    writer.commit()
    assert by_id(read(ours, "x0")) == by_id(read(theirs, "x0")) == by_id(ROWS)


def test_version_2_and_files_without_rows(tmp_path):
    write_file(tmp_path / "old", SCHEMA, ROWS[60:80], "2.0")
    assert read(ours, "old", shuffle=False) == read(theirs, "old", shuffle=False) == by_id(ROWS[60:80])
    for side in WRITERS:
        write(side, side, 3, rows=ROWS[:1])
        assert read(ours, f"{side}0") == read(theirs, f"{side}0") == by_id(ROWS[:1])


def test_save_gives_what_mindspores_does():
    rng = np.random.default_rng(0)
    kinds = ["bool", "int8", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]
    columns = {kind: rng.integers(0, 99, (4, 2, 3)).astype(kind) for kind in kinds}
    columns |= {
        "a/b": rng.integers(0, 255, (4, 2, 2), np.uint8),
        "one": np.arange(4.0),
        "text": np.array(list("abcd")),
    }
    for name, module in ("ours", ours), ("theirs", theirs):
        module.NumpySlicesDataset(columns, shuffle=False).save(name, 1, "mindrecord")
    expected = read(theirs, "theirs", shuffle=False)
    assert read(theirs, "ours", shuffle=False) == read(ours, "theirs", shuffle=False) == expected


def test_mindspore_decodes_a_converted_folder_and_finds_the_classes_in_its_index(feedline, tmp_path):
    photos(tmp_path / "in", 9)
    assert feedline.call("feedline", "convert", "in", "out/train.mindrecord", "--shards", 2).returncode == 0
    images = [
        [row[0].tolist() for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]
        for module in (ours, theirs)
        for data in [
            module.MindDataset("out/train.mindrecord0", ["image"], 1, False).map(
                module.vision.Decode(), "image", num_parallel_workers=1
            )
        ]
    ]
    assert images[0] == images[1] and len(images[0]) == 9
    # It counts the classes rightly, but even from its own files draws rows of the wrong ones.
    assert len(read(theirs, "out/train.mindrecord0", ["label"], sampler=theirs.PKSampler(2))) == 6


PADDING = {"padded_sample": ROWS[7] | {"id": -1}, "num_padded": 2}
ORDERS = [
    lambda _: {"shuffle": False, "num_samples": 3},
    lambda _: {"shuffle": False, "num_shards": 4, "shard_id": 3},
    lambda _: {"shuffle": False, "num_shards": 4, "shard_id": 2, "num_samples": 2},
    lambda _: {"shuffle": False, **PADDING},
    lambda _: {"shuffle": False, "num_shards": 4, "shard_id": 3, **PADDING},
    lambda module: {"sampler": module.DistributedSampler(3, 2, False), **PADDING},
    lambda module: {"sampler": module.SequentialSampler(7), **PADDING},
    lambda module: {"sampler": module.SubsetSampler([8, 1, 1])},
]


@pytest.mark.parametrize("by_block", ["False", "True"])
def test_orders_and_padding_are_mindspores(monkeypatch, by_block):
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", by_block)
    write("theirs", "x", 2, rows=ROWS[:10])
    for order in ORDERS:
        both = [read(module, "x0", list(SCHEMA), **order(module)) for module in (ours, theirs)]
        assert both[0] == both[1], order(ours)
        both = [module.MindDataset("x0", list(SCHEMA), 1, **order(module)) for module in (ours, theirs)]
        assert both[0].get_dataset_size() == both[1].get_dataset_size()
    assert [int(module.MindDataset("x0", ["id"], 1, False, 2, 1)[2][0]) for module in (ours, theirs)] == [
        7 if by_block == "True" else 5
    ] * 2


def test_an_encrypted_file_is_refused_by_name():
    mindspore.mindrecord.set_enc_key("0123456789abcdef")
    try:
        write("theirs", "x", rows=ROWS[:3])
    finally:
        mindspore.mindrecord.set_enc_key(None)
    with pytest.raises(RuntimeError, match="/x': it is an encrypted MindRecord file"):
        read(ours, "x")
