"""ArrowDataset, with pyarrow as the reference."""

import datetime
import functools
import gc
import json
import pickle
from random import Random

import feedline as ds
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feedline import vision
from support.images import encode, noise
from support.parquet import IMAGE, expected_columns, rebuilt_columns, varied_table


def delivered(table, like, **options):
    """As expected_columns(like)."""
    data = ds.ArrowDataset(table, shuffle=False, **options)
    ragged = [
        column["name"]
        for column in data._describe()["columns"]
        if "role" not in column and (column["type"] == "string" or column["shape"][:1] == [-1])
    ]
    data = data.batch(37, ragged=ragged or None)
    return rebuilt_columns(like, list(data.create_dict_iterator(1, output_numpy=True)))


def recast(array, random):
    """The same values in other layouts, each with an offset of its own."""
    kind, nulls = array.type, array.is_null()
    if pa.types.is_struct(kind):
        fields = [recast(array.field(i), random) for i in range(kind.num_fields)]
        array = pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=nulls)
    elif pa.types.is_list(kind):
        values, offsets = recast(array.values, random), array.offsets.to_numpy()
        width = random.choice([np.int32, np.int64])
        if random.random() < 0.5:
            lists = pa.ListArray if width is np.int32 else pa.LargeListArray
            array = lists.from_arrays(offsets.astype(width), values, mask=nulls)
        else:
            views = pa.ListViewArray if width is np.int32 else pa.LargeListViewArray
            array = views.from_arrays(
                offsets[:-1].astype(width), np.diff(offsets).astype(width), values, mask=nulls
            )
    elif kind != pa.float16() and random.random() < 0.3:
        numbers = array.dictionary_encode(random.choice(["mask", "encode"]))
        width = random.choice([pa.int16(), pa.uint32(), pa.int64()])
        return pa.DictionaryArray.from_arrays(numbers.indices.cast(width), numbers.dictionary)
    elif kind in (pa.string(), pa.binary()):
        array = array.cast(getattr(pa, random.choice(["{}", "large_{}", "{}_view"]).format(kind))())
    if pa.types.is_nested(kind):
        return array
    return pa.concat_arrays([array[:3], array])[min(3, len(array)) :]


@pytest.mark.parametrize("seed", range(12))
def test_every_type_in_every_layout_with_nulls_at_every_depth(seed):
    random = Random(seed)
    plain = varied_table(random, 90, has_nulls=seed % 4 > 0)
    other = pa.table({name: recast(plain[name].chunk(0), random) for name in plain.column_names})
    cuts = [0, *sorted(random.choices(range(91), k=4)), 90]
    spans = [(first, end - first) for first, end in zip(cuts, cuts[1:], strict=False)][seed % 2 :]
    plain, other = (pa.concat_tables(table.slice(*span) for span in spans) for table in (plain, other))
    assert delivered(other, plain) == expected_columns(plain)


def test_fixed_lists_are_dimensions_unless_an_inner_one_is_null():
    kind = pa.list_(pa.list_(pa.int8(), 2), 2)
    whole = pa.table({"x": pa.array([[[9, 9], [9, 9]], [[1, 2], [3, 4]], None], kind)}).slice(1)
    assert [(x.tolist(), valid) for x, valid in ds.ArrowDataset(whole, shuffle=False)] == [
        ([[1, 2], [3, 4]], True),
        ([[0, 0], [0, 0]], False),
    ]
    holed = pa.table({"x": pa.array([[[1, 2], None], [[3, None], [5, 6]]], kind)})
    assert delivered(holed, holed) == expected_columns(holed)


def numbers(count=50):
    return pa.table({"x": np.arange(count), "y": np.arange(count, dtype=np.float32) / 2})


def test_it_takes_batches_readers_and_single_columns():
    table = numbers()
    reader = pa.RecordBatchReader.from_batches(table.schema, (each for each in table.to_batches(7)))
    for source in (table.to_batches()[0], reader, table["x"]):
        data = ds.ArrowDataset(source, shuffle=False).batch(50)
        assert [next(iter(data))[0].tolist() for _ in range(2)] == [[*range(50)]] * 2
    assert data.get_col_names() == ["column_0"]


def test_it_copies_nothing_and_lets_go_with_the_dataset():
    array, before = np.zeros(4, np.int64), pa.total_allocated_bytes()
    data = ds.ArrowDataset(pa.table({"x": array, "y": pa.array([1, 2, 3, 4])}), shuffle=False).batch(4)
    array[:] = 5, 6, 7, 8
    gc.collect()
    assert [each.tolist() for each in next(iter(data))] == [[5, 6, 7, 8], [1, 2, 3, 4]]
    assert pa.total_allocated_bytes() > before
    del data
    gc.collect()
    assert pa.total_allocated_bytes() <= before


@pytest.mark.parametrize("step", [lambda data: data, lambda data: data.map(np.abs, "y")], ids=["many", "one"])
def test_shuffles_shards_and_resumes_on_other_ranks(step):
    table = pa.Table.from_batches(numbers(48).to_batches(5))

    def rank(count, number):
        return step(ds.ArrowDataset(table).shard(count, number)).batch(2)

    first = [rank(2, number) for number in range(2)]
    batches = [next(iter(each)) for each in first]
    for number in range(4):
        later = pickle.loads(pickle.dumps(rank(4, number)))
        later.load_state_dict(first[0].state_dict())
        batches += later
    xs, ys = (np.concatenate(column) for column in zip(*batches, strict=True))
    assert sorted(xs) == [*range(48)] != xs.tolist() and (ys == xs / 2).all()
    with pytest.raises(RuntimeError, match="another job or other files"):
        ds.ArrowDataset(numbers(47)).shard(2, 0).batch(2).load_state_dict(first[0].state_dict())


def random_steps(random):
    count = random.randint(2, 4)
    rank, size = random.randrange(count), random.choice([1, 3, 7])
    orders = [
        lambda data: data.shuffle(by="rows"),
        lambda data: data.shuffle(9),
        lambda data: data.repeat(2),
        lambda data: data.skip(3),
        lambda data: data.take(41),
        lambda data: data.map(np.negative, "y"),
        lambda data: data.filter(lambda x: x % 3 > 0, "x"),
    ]
    steps = [
        *random.sample(orders, random.randint(0, 3)),
        *[lambda data: data.shard(count, rank)] * random.randint(0, 1),
    ]
    return [*steps, lambda data: data.batch(size)]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:skip leaves out")
def test_random_jobs_give_and_resume_what_they_do_from_the_same_table_in_parquet(server):
    pq.write_table(numbers(60), "table.parquet")
    table = pa.Table.from_batches(numbers(60).to_batches(7))

    def epochs(data, count=2):
        return [[column.tolist() for column in batch] for _ in range(count) for batch in data]

    for seed in range(25):
        random = Random(seed)
        steps = [*[lambda data: data.cache()] * (seed % 5 == 0), *random_steps(random)]
        options = {"shuffle": False, "num_parallel_workers": random.randint(1, 3)}

        def made(source, what, steps=steps, options=options):
            return functools.reduce(lambda data, step: step(data), steps, source(what, **options))

        expected = epochs(made(ds.ParquetDataset, "table.parquet"))
        assert epochs(made(ds.ArrowDataset, table)) == expected, seed
        stopped, resumed = made(ds.ArrowDataset, table), made(ds.ArrowDataset, table)
        batches = iter(stopped)
        next(batches)
        resumed.load_state_dict(stopped.state_dict())
        assert epochs(resumed) == expected[1:], seed


def hugging_face(files, labels, **columns):
    features = {"image": {"_type": "Image"}, "label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    table = pa.table({"image": pa.array(files, IMAGE), "label": labels, **columns})
    return table.replace_schema_metadata(
        {"a": "b", "huggingface": json.dumps({"info": {"features": features}})}
    )


def test_hugging_faces_images_and_classes(tmp_path):
    pictures = [noise(4, 5, 3, seed=seed) for seed in range(3)]
    (tmp_path / "1.png").write_bytes(encode(pictures[1], "PNG"))
    files = [{"bytes": encode(each, "PNG"), "path": None} for each in pictures]
    files[1] = {"bytes": None, "path": str(tmp_path / "1.png")}
    data = ds.ArrowDataset(hugging_face(files, [1, 0, 1]), shuffle=False).map(vision.Decode()).batch(3)
    assert data.get_col_names() == ["image", "label"] and data.get_class_indexing() == {"cat": 0, "dog": 1}
    assert [each.tolist() for each in next(iter(data))] == [np.stack(pictures).tolist(), [1, 0, 1]]
    unlabelled = hugging_face(files, [1, -1, 1])
    for columns in (None, "label"):
        with pytest.raises(RuntimeError, match="the Arrow table, row 1: column 'label' has no label"):
            list(ds.ArrowDataset(unlabelled, columns).batch(3))
    marked = ds.ArrowDataset(unlabelled, "label", nullable="label", shuffle=False).batch(3)
    assert [each.tolist() for each in next(iter(marked))] == [[1, -1, 1], [True, False, True]]


def test_what_cannot_be_read_is_named():
    table = pa.table({"when": [datetime.date(2000, 1, 1)], "x": [1]})
    with pytest.warns(RuntimeWarning, match="left out 'when', which is a date"):
        assert [row[0] for row in iter(ds.ArrowDataset(table))] == [1]
    for columns, message in ("when", "'when' is a date"), ("y", "has no column 'y'"):
        with pytest.raises(RuntimeError, match=message):
            len(ds.ArrowDataset(table, columns))
    with pytest.raises(TypeError, match="must have __arrow_c_stream__"):
        ds.ArrowDataset({"x": [1]})
    with pytest.raises(RuntimeError, match="cannot read the Arrow stream: .*by zero"):
        ds.ArrowDataset(pa.RecordBatchReader.from_batches(table.schema, (1 // 0 for _ in "a")))
    with pytest.raises(ValueError, match="only in Python: an Arrow table"):
        ds.ArrowDataset(table).to_yaml()
    with pytest.raises(RuntimeError, match="the program has given it no table"):
        len(ds.load({"source": {"arrow": {}}}))


def unchecked(kind, *buffers, children=None):
    return pa.Array.from_buffers(kind, 3, [None, *map(pa.py_buffer, buffers)], children=children)


DAMAGED = {
    "list": lambda: unchecked(
        pa.list_(pa.int8()), np.int32([0, 1, 99, 3]), children=[pa.array([1] * 3, "i1")]
    ),
    "text": lambda: unchecked(pa.string(), np.int32([0, 1, -5, 3]), b"abc"),
    "dictionary": lambda: pa.DictionaryArray.from_arrays(pa.array([0, 7, -1]), pa.array([1]), safe=False),
    "view": lambda: unchecked(
        pa.binary_view(), np.int32([[1, 97, 0, 0], [20, 0, 4, 0], [20, 0, 0, 9]]), bytes(20)
    ),
}


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("make", DAMAGED.values(), ids=DAMAGED)
def test_an_offset_that_points_outside_is_a_bad_row(make):
    data = ds.ArrowDataset(pa.table({"x": make()}), shuffle=False).cache()
    rows = iter(data)
    next(rows)
    with pytest.raises(RuntimeError, match="row 1: cannot read column 'x': an offset points outside"):
        next(rows)


def misses(data):
    for _ in data:
        pass
    return data.stats()["epochs"][-1]["cache"]["misses"]


@pytest.mark.usefixtures("server")
@pytest.mark.filterwarnings("ignore:the cache .* nearly matches")
def test_the_cache_goes_by_the_content_of_the_columns_that_are_read():
    def table(changed=None):
        plain, random = varied_table(Random(0), 12), Random(1)
        order = {name: [*range(12)] for name in plain.column_names}
        if changed:
            values = expected_columns(plain.select([changed])).values()
            order[changed][11] = next(i for i in range(11) if any(each[i] != each[11] for each in values))
        return pa.table({name: recast(plain[name].take(order[name]).chunk(0), random) for name in order})

    assert [misses(ds.ArrowDataset(table()).cache()) for _ in "ab"] == [12, 0]
    for name in ("int8", "flag", "text", "blob", "tokens", "cube", "pages", "one", "many"):
        changed = table(name)
        cached, plain = (
            ds.ArrowDataset(changed, shuffle=False).cache(),
            ds.ArrowDataset(changed, shuffle=False),
        )
        assert misses(cached) > 0 and repr(list(iter(cached))) == repr(list(iter(plain))), name
    assert misses(ds.ArrowDataset(table(), "text").cache()) == 12
    assert misses(ds.ArrowDataset(table("flag"), "text").cache()) == 0


@pytest.mark.usefixtures("server")
def test_a_large_mapped_file_is_known_unread_and_told_from_its_successor(tmp_path):
    def mapped(fill):
        table = pa.table({"x": [bytes([fill]) * (1 << 20)] * 40})
        with pa.ipc.new_stream(str(tmp_path / "draft"), table.schema) as writer:
            writer.write_table(table, 20)
        (tmp_path / "draft").rename(tmp_path / "rows.arrow")
        return reopened()

    def reopened():
        return pa.ipc.open_stream(pa.memory_map(str(tmp_path / "rows.arrow"))).read_all()

    def first(table):
        data = ds.ArrowDataset(table, shuffle=False, num_samples=1).cache()
        return misses(data), next(iter(data))[0][0]

    old = mapped(1)
    assert first(old) == (1, 1) and first(reopened()) == (0, 1)
    with open("/proc/self/smaps") as maps:
        resident = [int(part.split("Rss:")[1].split()[0]) for part in maps.read().split("rows.arrow\n")[1:]]
    assert 0 < max(resident) < 20_000
    new = mapped(2)
    assert first(old)[1] == 1 and first(new) == (1, 2)


@pytest.mark.usefixtures("server")
def test_auto_keeps_pixels_but_not_the_table_nor_files_that_it_only_names(tmp_path):
    (tmp_path / "0.png").write_bytes(file := encode(noise(4, 5, 3), "PNG"))
    held, named = (
        ds.ArrowDataset(hugging_face([image] * 4, [0] * 4))
        for image in ({"bytes": file}, {"path": str(tmp_path / "0.png")})
    )
    for data, cold in (held, 0), (named.map(vision.Decode()), 0), (held.map(vision.Decode()), 4):
        assert (misses(data.auto_cache()) > 0) == (cold > 0)
    assert misses(held.map(vision.Decode()).auto_cache()) == 0
