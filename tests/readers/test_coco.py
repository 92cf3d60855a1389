"""The source `coco`, against pycocotools."""

import copy
import json
import unicodedata

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from support.detection_sets import coco_document, runs_of, write_coco
from support.images import assert_same, encode, noise
from support.looking import put_files, report
from support.programs import ROOT, load_dump

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
EVERYTHING = {"masks": True, "keypoints": True, "crowds": True, "with_image_id": True}


@pytest.fixture
def document():
    return coco_document()


def rows(feedline, parameters, *stages, **options):
    return feedline.items({"source": {"coco": {**parameters, **options}}, "stages": list(stages)})


def lists(arrays):
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize("crowds", [True, False])
def test_rows_are_what_pycocotools_gives(feedline, tmp_path, document, crowds):
    parameters = write_coco(tmp_path, document)
    found, coco = (
        rows(feedline, parameters, **EVERYTHING | {"crowds": crowds}),
        COCO(parameters["annotations"]),
    )
    assert lists(found["image_id"]) == sorted(coco.imgs)
    assert any(each["iscrowd"] for each in document["annotations"]) and ("iscrowd" in found) == crowds
    for row, id in enumerate(sorted(coco.imgs)):
        image, objects = coco.imgs[id], coco.loadAnns(coco.getAnnIds(id, iscrowd=None if crowds else False))

        def column(name, dtype, *shape):
            return np.array([each[name] for each in objects], dtype).reshape(-1, *shape)  # noqa: B023

        boxes = column("bbox", np.float32, 4)
        masks = np.uint8([coco.annToMask(each) for each in objects]).reshape(
            -1, image["height"], image["width"]
        )
        assert found["image"][row].tobytes() == (tmp_path / "train" / image["file_name"]).read_bytes()
        assert_same(found["boxes"][row], np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))
        assert_same(found["labels"][row], column("category_id", np.int64))
        assert_same(found["masks"][row], masks)
        assert_same(found["keypoints"][row], column("keypoints", np.float32, 5, 3))
        if crowds:
            assert_same(found["iscrowd"][row], column("iscrowd", bool))


def test_any_polygon_and_any_runs_give_pycocotools_pixels(feedline, tmp_path):
    rng, (height, width), outlines = np.random.default_rng(1), (37, 53), []
    for number in range(1500):
        # They cross themselves and the border, and lie on whole pixels, on the fine grid or anywhere.
        reach = rng.choice([3, 20, 60, 400])
        vertices = rng.random(2) * 50 + rng.uniform(-reach, reach, (rng.integers(3, 12), 2))
        outlines.append([vertices.round([0, 1, 2, 14][number % 4]).ravel().tolist()])
    outlines.append([[5, 5, 5, 5, 30, 5, 30, 20, 30, 20], [1, 1, 9, 9], [40, 1, 50, 1, 50, 30, 7]])
    for share in (0, 0.01, 0.5, 0.99, 1):
        mask = np.asfortranarray(rng.random((height, width)) < share, np.uint8)
        packed = rle.encode(mask)["counts"].decode()
        outlines += [{"size": [height, width], "counts": counts} for counts in (packed, runs_of(mask))]
    document = {
        "images": [{"id": 0, "file_name": "a.jpg", "height": height, "width": width}],
        "annotations": [
            {"id": id, "image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1], "segmentation": outline}
            for id, outline in enumerate(outlines)
        ],
    }
    parameters = write_coco(tmp_path, document)
    (masks,), coco = rows(feedline, parameters, masks=True)["masks"], COCO(parameters["annotations"])
    assert_same(masks, np.stack([coco.annToMask(each) for each in document["annotations"]]))


def test_classes_can_be_numbered_and_chosen(feedline, tmp_path, document):
    parameters = write_coco(tmp_path, document)
    ids = lists(rows(feedline, parameters)["labels"])
    dense = lists(rows(feedline, parameters, contiguous=True)["labels"])
    assert dense == [[[1, 7, 90].index(id) for id in row] for row in ids]
    chosen = lists(rows(feedline, parameters, class_indexing={"dog": 3}, skip_empty=True)["labels"])
    assert chosen == [[3] * row.count(7) for row in ids if 7 in row] and len(chosen) < len(ids) - 1
    result = feedline.attempt({"source": {"coco": {**parameters, "class_indexing": {"dog": 0, "persn": 1}}}})
    assert "'persn'" in result.stderr and "did you mean 'person'" in result.stderr


def test_files_as_tools_write_them_give_the_same_rows(feedline, tmp_path, document):
    document["images"][0]["file_name"] = unicodedata.normalize("NFD", "sub/café.jpg")
    parameters = write_coco(tmp_path, document)
    job = {"source": {"coco": {**parameters, **EVERYTHING}}}
    expected, odd = feedline.digests(job), copy.deepcopy(document)
    odd["images"][0]["file_name"] = "sub\\café.jpg"
    odd["images"][2]["coco_url"] = f"http://images.invalid/./{odd['images'][2].pop('file_name')}"
    for image in odd["images"]:
        image.update(width=str(image["width"]), height=float(image["height"]), extra={"id": 1, "width": [2]})
    for each in odd["annotations"]:
        each.update(image_id=str(each["image_id"]), category_id=float(each["category_id"]))
        each.update(iscrowd=bool(each["iscrowd"]), attributes={"bbox": [1], "counts": "?", "id": {"size": 1}})
        each.update(area=np.nan, note='a \\" NaN \\')
        each["keypoints"] = np.reshape(each["keypoints"], (-1, 3)).tolist()
    # The long text puts what follows it into another piece of the file.
    texts = [
        "\ufeff" + json.dumps(odd, indent=1, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n"),
        json.dumps({"info": {"images": [{"id": 5}], "text": "x" * ((4 << 20) - 900)}, **document}),
    ]
    for text in texts:
        put_files(tmp_path, {"annotations/instances_train.json": text.encode()})
        assert feedline.digests(job) == expected


def test_ids_may_be_text_and_annotations_may_be_absent(feedline, tmp_path, document):
    expected = rows(feedline, write_coco(tmp_path, document), with_image_id=True)
    by_id = dict(zip(lists(expected["image_id"]), lists(expected["boxes"]), strict=True))
    in_order = [by_id[image["id"]] for image in document["images"]]
    for image in document["images"]:
        image["id"] = f"frame-{image['id']}"
    for each in document["annotations"]:
        each["image_id"] = f"frame-{each['image_id']}"
    assert lists(rows(feedline, write_coco(tmp_path, document))["boxes"]) == in_order
    del document["annotations"]
    assert [boxes.shape for boxes in rows(feedline, write_coco(tmp_path, document))["boxes"]] == [(0, 4)] * 6


def test_a_faulty_annotation_makes_only_its_row_bad(feedline, tmp_path):
    faults = [
        ({"bbox": [1, 2, 3]}, "no `bbox` of four numbers"),
        ({"bbox": [1, 2, None, 4]}, "no `bbox` of four numbers"),
        ({"bbox": [1, 2, np.nan, 4]}, "no `bbox` of four numbers"),
        ({"bbox": [1, -np.inf, 3, 4]}, "no `bbox` of four numbers"),
        ({"bbox": [9, 9, -3, 4]}, "negative width"),
        ({"category_id": 8}, "no `category_id` that is among"),
        ({"segmentation": []}, "leave out `masks`"),
        ({"segmentation": [[1, 2, "x", 4, 5, 6]]}, "neither polygons nor run lengths"),
        ({"segmentation": [[1, 2, 1e300, 4, 5, 6]]}, "neither polygons nor run lengths"),
        ({"segmentation": {"size": [3, 3], "counts": [4, 5]}}, "do not fit"),
        ({"segmentation": {"size": [3, 3], "counts": "o"}}, "neither polygons nor run lengths"),
        ({"keypoints": [1, 2]}, "not triples"),
    ]
    document = coco_document(len(faults) + 3)
    for each, (change, _) in zip(document["annotations"], faults, strict=False):
        each.update(change)
    document["annotations"].append({**document["annotations"][-1], "image_id": 4})
    result = feedline.attempt(
        {"source": {"coco": write_coco(tmp_path, document) | EVERYTHING}, "on_error": "skip"}
    )
    (epoch,) = json.loads(result.stdout)["epochs"]
    assert (epoch["samples"], epoch["errors"]) == (3, len(faults))
    assert "`image_id` is none of its images" in result.stderr
    for each, (_, words) in zip(document["annotations"], faults, strict=False):
        (line,) = (line for line in result.stderr.splitlines() if f"annotation {each['id']} " in line)
        assert f"/{each['image_id']}.jpg" in line and words in line


def test_a_file_that_cannot_be_used_says_why(feedline, tmp_path, document):
    parameters, text = write_coco(tmp_path, document), json.dumps(document)

    def changed(section, **values):
        return json.dumps({**document, section: [each | values for each in document[section]]})

    for content, words in [
        (text[:-99], "cut short"),
        (text.replace('"bbox": [', '"bbox": [None, ', 1), "not JSON in UTF-8, near byte"),
        (json.dumps(document["annotations"]), "a detector's results"),
        ("{}", "has no `images`"),
        (changed("images", id=1), "have the same id"),
        (changed("images", file_name=None), "no `file_name`"),
        (changed("images", file_name="lost.jpg"), "lost.jpg'; check `images`"),
        (changed("annotations", bbox=None), "for captions"),
        (changed("annotations", image_id=4), "has the `image_id` of one"),
    ]:
        (tmp_path / "bad.json").write_text(content)
        message = feedline.failure({"source": {"coco": {**parameters, "annotations": "bad.json"}}})
        assert "bad.json" in message and words in message


def test_an_image_of_another_size_than_its_annotations_is_a_bad_row(feedline, tmp_path, document):
    parameters, image = write_coco(tmp_path, document), document["images"][0]
    path, job = tmp_path / "train" / image["file_name"], {"source": {"coco": parameters}}
    turned = Image.Exif()
    turned[274] = 6
    path.write_bytes(encode(noise(image["width"], image["height"], 3), "JPEG", exif=turned))
    assert feedline.run(job)[0]["samples"] == 6
    path.write_bytes(encode(noise(image["width"], image["height"], 3), "JPEG"))
    message = feedline.failure(job)
    assert image["file_name"] in message and "`check_sizes: false`" in message
    assert feedline.run({"source": {"coco": {**parameters, "check_sizes": False}}})[0]["samples"] == 6


def test_an_edit_costs_the_cache_only_the_rows_that_it_touches(feedline, tmp_path, document, running_server):
    parameters = write_coco(tmp_path, document) | EVERYTHING

    def misses(*stages):
        plain = {"source": {"coco": parameters}, "stages": list(stages)}
        (epoch,) = feedline.run({**plain, "stages": [*stages, "cache"]})
        assert [epoch["digest"]] == feedline.digests(plain)
        return epoch["cache"]["misses"]

    def edit(change):
        change(document["annotations"])
        put_files(tmp_path, {"annotations/instances_train.json": json.dumps(document).encode()})
        return misses("decode"), misses("decode", {"resize": 16})

    assert [edit(lambda annotations: None) for _ in range(2)] == [(6, 6), (0, 0)]
    # Decoding alone depends on no annotation.
    assert edit(lambda annotations: annotations[0].update(bbox=[1, 2, 3, 4])) == (0, 1)
    assert edit(lambda annotations: annotations[1].update(segmentation=[[1, 1, 9, 1, 9, 9]])) == (0, 1)
    assert edit(lambda annotations: annotations.pop(2)) == (0, 1)


def test_the_tools_find_the_dataset(feedline, tmp_path, document):
    write_coco(tmp_path / "coco", document, "train2017")
    write_coco(tmp_path / "coco", coco_document(3, seed=1), "val2017")
    objects = [each["category_id"] for each in document["annotations"] if not each["iscrowd"]]
    for path in ("coco", "coco/annotations/instances_train2017.json"):
        found = report(feedline, "inspect", path)
        assert (found["source"], found["rows"]) == ("coco", 6)
        assert found["classes"] == [
            {"label": id, "name": name, "objects": objects.count(id)}
            for id, name in ((1, "person"), (7, "dog"), (90, "sky"))
        ]
    assert report(feedline, "verify", "coco/annotations/instances_val2017.json")["rows"] == 3
    # Roboflow's layout has the annotations among each split's images.
    for split, own in (("train", "train2017"), ("valid", "val2017")):
        (tmp_path / "export").mkdir(exist_ok=True)
        (tmp_path / "export" / split).symlink_to(tmp_path / "coco" / own)
    for folder in ("coco", "export"):
        job = feedline.call("feedline", "init", folder).stdout
        assert "coco:" in job and "Only the training split" in job
        assert feedline.run(job)[0]["samples"] == 6
        for own in ("train2017", "val2017") if folder == "coco" else ():
            (tmp_path / f"coco/annotations/instances_{own}.json").rename(
                tmp_path / f"coco/{own}/_annotations.coco.json"
            )


def test_a_flip_moves_everything_and_swaps_left_and_right(feedline, tmp_path, document):
    parameters = write_coco(tmp_path, document) | EVERYTHING
    before, after = (
        rows(feedline, parameters, "decode"),
        rows(feedline, parameters, "decode", "horizontal_flip"),
    )
    for row, image in enumerate(before["image"]):
        points = before["keypoints"][row][:, [0, 2, 1, 4, 3]] * [-1, 1, 1] + [image.shape[1], 0, 0]
        boxes = before["boxes"][row][:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [image.shape[1], 0] * 2
        np.testing.assert_allclose(after["keypoints"][row], points, atol=1e-4)
        np.testing.assert_allclose(after["boxes"][row], boxes, atol=1e-4)
        assert_same(after["masks"][row], before["masks"][row][..., ::-1])


def test_the_ready_job_keeps_each_mask_within_its_box(feedline, tmp_path, document):
    write_coco(tmp_path / "data/coco", document, "train2017")
    job = (ROOT / "configs/coco.yaml").read_text().replace("640", "96").replace("labels]", "labels, masks]")
    masks = "--set", "source.coco.masks=true"
    digests = feedline.digests(job + "  - dump: out\n", *masks, "--workers", 1)
    assert feedline.digests(job, *masks, "--workers", 3, env={"FEEDLINE_FUSION": "none"}) == digests
    batch = {name: column for name, (column,) in load_dump(tmp_path / "out").items()}
    assert batch["image"].shape == (6, 3, 96, 96) and len(batch["boxes"]) == batch["boxes_offsets"][-1] > 3
    for (x1, y1, x2, y2), mask in zip(batch["boxes"], batch["masks"], strict=True):
        ys, xs = np.nonzero(mask)
        assert np.all((xs > x1 - 6) & (xs < x2 + 6) & (ys > y1 - 6) & (ys < y2 + 6))
    assert batch["masks"].any()
