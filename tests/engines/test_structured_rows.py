"""Dicts, objects, tensors and tokenizers, against DataLoader, MindSpore and Albumentations themselves."""

import collections
import tracemalloc

import albumentations as A
import feedline as ds
import h5py
import numpy as np
import pytest
import torch
from support.images import noise
from torch.utils.data import DataLoader
from torchvision import tv_tensors

pytestmark = pytest.mark.usefixtures("own_settings")

Pair = collections.namedtuple("Pair", "x y")


def assert_alike(got, expected):
    if isinstance(expected, dict):
        assert isinstance(got, dict) and list(got) == list(expected)
        got, expected = list(got.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        assert getattr(got, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(got, expected, strict=True):
            assert_alike(ours, theirs)
    elif torch.is_tensor(expected):
        assert type(got) is type(expected)
        torch.testing.assert_close(got, expected, rtol=0, atol=0)
    else:
        assert got == expected


@pytest.mark.parametrize(
    "row",
    [
        lambda n: {"x": torch.full((2,), n / 2), "labels": n, "name": str(n)},
        lambda n: {"x": np.ones(2), "inner": {"a": n, "b": {"c": torch.ones(3).bfloat16(), "d": "text"}}},
        lambda n: (np.full(2, n), {"boxes": torch.full((2, 4), n), "score": n / 2}),
        lambda n: Pair(np.ones(1), n),
        lambda n: torch.full((3,), n),
    ],
)
def test_to_torch_gives_what_a_dataloader_does(row):
    rows = list(map(row, range(5)))
    loader = ds.GeneratorDataset(rows, shuffle=False).batch(2).to_torch(device="cpu")
    assert_alike(list(loader), list(DataLoader(rows, 2)))


def by_column(rows):
    return tuple(zip(*rows, strict=True))


@pytest.mark.parametrize("workers", [1, 2])
def test_detection_batches_keep_their_tensors_classes(workers):
    def row(count):
        boxes = tv_tensors.BoundingBoxes(torch.ones(count, 4), format="XYWH", canvas_size=(9, 9))
        return torch.rand(3, 100 + count, 90), {"boxes": boxes, "image_id": count}

    rows = list(map(row, range(5)))
    data = ds.GeneratorDataset(rows, shuffle=False, collate_fn=by_column, num_parallel_workers=workers)
    batches = list(data.batch(2).to_torch())
    assert_alike(batches, list(DataLoader(rows, 2, collate_fn=by_column)))
    assert batches[1][1][0]["boxes"].format == tv_tensors.BoundingBoxFormat.XYWH
    plain = ds.GeneratorDataset(rows, shuffle=False).project("column_1").batch(5)
    ((targets,),) = plain.to_torch(device="meta")
    assert [(len(each), each.is_meta) for each in targets["boxes"]] == [(count, True) for count in range(5)]


def test_a_view_of_a_large_tensor_travels_alone():
    from feedline._objects import to_bytes

    assert len(to_bytes({"x": torch.zeros(1000, 1000)[3]})) < 5000


def test_a_tokenizers_batches_go_straight_into_a_model():
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"]
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=7, **sizes)).eval()
    texts, labels = ["a b a", "b"], [0, 1]
    expected = model(**tokenizer(texts, padding=True, return_tensors="pt"), labels=torch.tensor(labels)).loss
    data = ds.NumpySlicesDataset({"text": texts, "labels": labels}, shuffle=False)
    encode = tokenizer
    rows = [{**tokenizer(text), "labels": label} for text, label in zip(texts, labels, strict=True)]
    for batches in (
        data.map(tokenizer, "text").padded_batch(2),
        data.map(lambda text: encode(text, truncation=True)).padded_batch(2),
        ds.GeneratorDataset(
            rows, shuffle=False, collate_fn=transformers.DataCollatorWithPadding(tokenizer)
        ).batch(2),
    ):
        (batch,) = batches.to_torch()
        torch.testing.assert_close(model(**batch).loss, expected)


def test_a_named_dict_is_batched_as_mindspore_does():
    import mindspore.dataset

    rows = [{"x": np.full(2, n), "y": n, "s": "ab"[n % 2], "l": [n, 1]} for n in range(4)]
    ours, theirs = (
        next(module.GeneratorDataset(rows, "data", shuffle=False).batch(3).create_dict_iterator())["data"]
        for module in (ds, mindspore.dataset)
    )
    assert {key: (type(each), each.tolist()) for key, each in ours.items()} == {
        key: (type(each), each.tolist()) for key, each in theirs.items()
    }


def test_jax_gets_dicts_too():
    import jax

    (batch,) = ds.GeneratorDataset([{"x": 1, "inner": {"y": np.ones(2, "f4")}}]).batch(1).to_jax()
    assert isinstance(batch["inner"]["y"], jax.Array) and batch["x"].tolist() == [1]


def test_tensors_and_hdf5_are_read_where_they_lie(tmp_path, running_server, feedline, monkeypatch):
    for name in ("MS_CACHE_PORT", "FEEDLINE_RUNTIME_DIR"):
        monkeypatch.setenv(name, feedline.env[name])
    values = torch.arange(4_000_000.0).reshape(2000, 2000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["y"] = values.numpy(), -values.numpy()
    with h5py.File(tmp_path / "a.h5") as file:
        for array, expected in (
            (values.T.requires_grad_(), values.T),
            (values.bfloat16()[:, ::2], values.bfloat16()[:, ::2]),
            (file["x"], values),
            (file["y"], -values),
        ):
            tracemalloc.start()
            data = ds.NumpySlicesDataset(array, shuffle=False)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 1_000_000
            assert_alike(list(data.cache().take(2).batch(2).to_torch()), [[expected[:2]]])


def scene(count):
    boxes = np.array([[0, 0, 4, 8], [10, 2, 14, 6], [1, 1, 3, 3]], np.float32)[:count]
    masks = np.zeros((count, 8, 16), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int), strict=True):
        mask[top:bottom, left:right] = 1
    return noise(8, 16, 3), {"boxes": boxes, "labels": np.arange(count) + 5, "masks": masks, "id": count}


def crop_and_flip(**options):
    """It drops the second box."""
    parameters = A.BboxParams("pascal_voc", label_fields=["labels"])
    return A.Compose([A.Crop(0, 0, 8, 8), A.HorizontalFlip(p=1)], bbox_params=parameters, **options)


@pytest.mark.parametrize("as_dict", [False, True])
def test_albumentations_moves_boxes_labels_and_masks_together(as_dict):
    rows = [scene(count) for count in (3, 0, 1)]
    names = ["image", "target"] if as_dict else ["image", *rows[0][1]]
    flat = rows if as_dict else [(image, *target.values()) for image, target in rows]
    data = ds.GeneratorDataset(flat, names, shuffle=False).map(crop_and_flip(), names)
    for (image, *rest), (pixels, before), kept in zip(data, rows, ([0, 2], [], [0]), strict=True):
        target = rest[0] if as_dict else dict(zip(names[1:], rest, strict=True))
        np.testing.assert_array_equal(image, pixels[:, 7::-1])
        expected = np.array([[4, 0, 8, 8], [0, 0, 0, 0], [5, 1, 7, 3]], np.float32)[kept]
        np.testing.assert_array_equal(target["boxes"], expected, strict=True)
        np.testing.assert_array_equal(target["labels"], before["labels"][kept], strict=True)
        np.testing.assert_array_equal(target["masks"], before["masks"][kept][:, :, 7::-1], strict=True)


def test_albumentations_takes_keypoints_and_additional_targets():
    image, points = noise(8, 16, 3), np.array([[[1, 2], [3, 4]]], np.float32)
    options = {"keypoint_params": A.KeypointParams("xy"), "additional_targets": {"depth": "mask"}}
    flip = A.Compose([A.HorizontalFlip(p=1)], **options)
    expected = flip(image=image, keypoints=points[0], depth=image[..., 0])
    rows = [(image, each, image[..., 0], 7) for each in (points, points[0], points[0, :0])]
    names = ["photo", "keypoints", "depth", "label"]
    first, second, third = ds.GeneratorDataset(rows, names, shuffle=False).map(flip, names)
    assert first[1].tolist() == [second[1].tolist()] == [expected["keypoints"].tolist()] != points.tolist()
    assert third[1].shape == (0, 2) and third[3] == 7
    np.testing.assert_array_equal(third[2], expected["depth"])


@pytest.mark.parametrize(
    ("transform", "columns", "message"),
    [
        (A.Compose([A.HorizontalFlip()]), {"label": np.ones((8, 16), "u1")}, "would leave 'label' as it is"),
        (A.HorizontalFlip(), {"boxes": np.ones((1, 4))}, "format of 'boxes'.*bbox_params"),
        (
            crop_and_flip(),
            {"boxes": scene(2)[1]["boxes"], "labels": [1, 2], "area": [3, 4]},
            "'area'.*label_fields",
        ),
    ],
)
def test_albumentations_refuses_what_it_would_leave_behind(transform, columns, message):
    data = ds.GeneratorDataset([{"image": noise(8, 16, 3), **columns}])
    with pytest.raises(TypeError, match=message):
        list(data.map(transform, data.get_col_names()))


def test_torchvisions_objects_and_models_have_identities():
    from feedline._identity import identity_of
    from torchvision.transforms import v2

    def linear(k):
        torch.manual_seed(k)
        return torch.nn.Linear(2, 2)

    for make in (
        lambda k: v2.Compose([v2.Resize(k), v2.ToDtype(torch.float32), v2.Normalize([0], [1])]),
        lambda k: A.Compose([A.Resize(k, k)]),
        lambda k: torch.utils.data.Subset(torch.utils.data.TensorDataset(torch.arange(3)), [k]),
        linear,
    ):
        assert identity_of(make(1)) == identity_of(make(1)) != identity_of(make(2))


@pytest.mark.filterwarnings("error")
def test_a_distributed_batch_sampler_is_the_ranks_shard(own_settings, monkeypatch):
    class Drawing:
        def __len__(self):
            return 12

        def __getitem__(self, index):
            return index, np.random.rand()

    rows = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        sampler = torch.utils.data.BatchSampler(
            torch.utils.data.DistributedSampler(Drawing(), 2, rank), 2, False
        )
        data = ds.GeneratorDataset(Drawing(), ["index", "draw"], batch_sampler=sampler)
        rows += [pair for _ in range(2) for batch in data for pair in zip(*batch, strict=True)]
        with pytest.raises(RuntimeError, match="shard already"):
            list(data.shard("auto"))
    assert sorted(index for index, _ in rows) == sorted(2 * list(range(12)))
    assert len({draw for _, draw in rows}) == 24
