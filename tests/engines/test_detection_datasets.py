"""COCO and VOC, against torchvision's datasets and MindSpore's."""

from pathlib import Path

import feedline
import mindspore.dataset
import numpy as np
import pytest
from support.detection_sets import coco_document, write_coco, write_voc
from support.images import assert_same
from torchvision import datasets


def rows(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def assert_same_as_mindspore(make):
    ours, theirs = make(feedline), make(mindspore.dataset)
    assert ours.get_col_names() == theirs.get_col_names()
    assert ours.get_dataset_size() == theirs.get_dataset_size() > 0
    for own, other in zip(rows(ours), rows(theirs), strict=True):
        for name, value in other.items():
            if value.dtype.kind == "U":
                assert own[name].tolist() == value.tolist()
            else:
                assert_same(own[name], value)
    return ours, theirs


def with_file_name(data):
    return data.rename("_meta-filename", "filename")


def test_coco_gives_torchvisions_targets(tmp_path):
    paths = write_coco(tmp_path, coco_document()).values()
    keys = ["boxes", "labels", "masks", "image_id"]
    theirs = datasets.wrap_dataset_for_transforms_v2(datasets.CocoDetection(*paths), keys)
    options = {"masks": True, "crowds": True, "with_image_id": True}
    ours = feedline.CocoDataset(*paths, "Objects", shuffle=False, decode=True, **options)
    for row, (image, target) in zip(rows(ours), theirs, strict=True):
        assert_same(row["image"], np.asarray(image))
        assert len(target) == len(keys) or len(row["boxes"]) == 0
        for key, value in target.items():
            assert_same(row[key], np.asarray(value))


def test_voc_gives_torchvisions_targets(tmp_path):
    write_voc(folder := tmp_path / "VOCdevkit/VOC2012")
    boxes = datasets.wrap_dataset_for_transforms_v2(datasets.VOCDetection(tmp_path))
    ours = feedline.VOCDataset(folder, "Objects", shuffle=False, decode=True, masks=True)
    for row, (image, target), (_, mask) in zip(
        rows(ours), boxes, datasets.VOCSegmentation(tmp_path), strict=True
    ):
        assert_same(row["image"], np.asarray(image))
        assert_same(row["masks"][..., 0], np.asarray(mask))
        assert_same(row["boxes"], np.float32(target["boxes"]))
        assert_same(row["labels"], target["labels"].numpy())


@pytest.mark.parametrize("task", ["Detection", "Stuff", "Keypoint", "Panoptic", "Captioning"])
def test_coco_dataset_gives_mindspores_columns(tmp_path, task):
    document = coco_document()
    for number, each in enumerate(document["annotations"]):
        each["caption"] = "a café " * (number % 5 + 1)
    if task == "Panoptic":
        pairs = zip(document["annotations"][::2], document["annotations"][1::2], strict=True)
        document["annotations"] = [{"segments_info": pair, "image_id": pair[0]["image_id"]} for pair in pairs]
    paths = write_coco(tmp_path, document).values()
    ours, theirs = assert_same_as_mindspore(lambda ds: ds.CocoDataset(*paths, task, shuffle=False))
    if task in ("Detection", "Panoptic"):
        assert ours.get_class_indexing() == theirs.get_class_indexing()
    if task == "Detection":
        options = {"num_shards": 2, "shard_id": 1, "shuffle": False, "extra_metadata": True}
        assert_same_as_mindspore(lambda ds: with_file_name(ds.CocoDataset(*paths, **options)))


def test_voc_dataset_gives_mindspores_columns(tmp_path):
    write_voc(tmp_path)
    for options in ({}, {"class_indexing": {"cat": 4}}):
        ours, theirs = assert_same_as_mindspore(
            lambda ds: ds.VOCDataset(str(tmp_path), "Detection", shuffle=False, **options)  # noqa: B023
        )
        assert ours.get_class_indexing() == theirs.get_class_indexing()
    options = {"usage": "val", "extra_metadata": True}
    assert_same_as_mindspore(lambda ds: with_file_name(ds.VOCDataset(str(tmp_path), **options)))
    ours, theirs = (
        rows(ds.VOCDataset(str(tmp_path), shuffle=False, decode=True)) for ds in (feedline, mindspore.dataset)
    )
    assert_same(ours[0]["target"], theirs[0]["target"])


def test_decrypt_reads_each_file(tmp_path):
    def decrypt(path):
        return Path(path).read_bytes()[::-1]

    write_voc(tmp_path)
    paths = write_coco(tmp_path, coco_document()).values()
    assert_same_as_mindspore(lambda ds: ds.VOCDataset(str(tmp_path), shuffle=False, decrypt=decrypt))
    assert_same_as_mindspore(lambda ds: ds.CocoDataset(*paths, shuffle=False, decrypt=decrypt))
