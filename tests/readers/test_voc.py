"""The source `voc`. tests/engines/test_detection_datasets.py holds it to torchvision and MindSpore."""

import json

import numpy as np
from support.detection_sets import voc_xml, write_voc
from support.images import assert_same, encode, noise
from support.looking import put_files, report

USUAL = {"cat": 8, "dog": 12, "person": 15}


def rows(feedline, *stages, **options):
    return feedline.items({"source": {"voc": {"path": "voc", **options}}, "stages": list(stages)})


def test_rows_have_the_objects_and_the_mask(feedline, tmp_path):
    *scenes, _ = write_voc(tmp_path / "voc").items()
    found = rows(feedline, masks=True, with_difficult=True)
    assert len(found["image"]) == len(scenes)
    for row, (id, (objects, _)) in enumerate(scenes):
        names, corners, difficult = zip(*objects, strict=True)
        assert found["image"][row].tobytes() == (tmp_path / f"voc/JPEGImages/{id}.jpg").read_bytes()
        assert found["masks"][row].tobytes() == (tmp_path / f"voc/SegmentationClass/{id}.png").read_bytes()
        assert_same(found["boxes"][row], np.float32(corners))
        assert_same(found["labels"][row], np.int64([USUAL[name] for name in names]))
        assert_same(found["difficult"][row], np.array(difficult, bool))
    easy = rows(feedline, skip_difficult=True, one_based=True)["boxes"]
    for boxes, all_boxes, difficult in zip(easy, found["boxes"], found["difficult"], strict=True):
        assert_same(boxes, all_boxes[~difficult] - np.float32([1, 1, 0, 0]))


def test_every_split_numbers_other_classes_alike(feedline, tmp_path):
    scenes = write_voc(tmp_path / "voc", ("dog", "cat", "ant"))
    labels = [
        [1 + ["ant", "cat", "dog"].index(name) for name, *_ in objects] for objects, _ in scenes.values()
    ]
    for split, expected in (("train", labels[:-1]), ("val", labels[-1:]), ("all", labels[::-1])):
        assert [each.tolist() for each in rows(feedline, split=split)["labels"]] == expected
    chosen = rows(feedline, class_indexing={"dog": 0}, skip_empty=True)["labels"]
    assert [each.tolist() for each in chosen] == [[0] * row.count(3) for row in labels[:-1] if 3 in row]


def test_files_as_tools_write_them_give_the_same_rows(feedline, tmp_path):
    ids, job = list(write_voc(tmp_path / "voc")), {"source": {"voc": "voc"}}
    expected, folder = feedline.digests(job), tmp_path / "voc"
    (folder / "ImageSets/Main/train.txt").write_text("\ufeff" + " \r\n\r\n".join(ids[:-1]))
    (folder / f"JPEGImages/{ids[0]}.jpg").rename(folder / f"JPEGImages/{ids[0]}.JPG")
    for id, encoding in zip(ids, ("utf-8-sig", "utf-16", "iso-8859-1"), strict=False):
        path = folder / f"Annotations/{id}.xml"
        text = path.read_text().replace("</xmin>", ".0\n</xmin>").replace("<name>", "<name> <!-- é -->")
        path.write_text(
            f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n{text}', encoding
        )
    assert feedline.digests(job) == expected


def test_a_faulty_file_makes_only_its_row_bad(feedline, tmp_path):
    ids, sound = list(write_voc(tmp_path / "voc", count=10)), voc_xml(0, 0, [("cat", [1, 2, 3, 4], 0)])
    faults = [
        (sound[:-9], "not XML in UTF-8, in line"),
        ("<html></html>", "its root is <html>"),
        (sound.replace("<ymax>4", "<ymax>4,5"), "no number as the <ymax>"),
        (sound.replace("<name>cat</name>", ""), "no <name>"),
        (sound.replace("<xmin>1", "<xmin>7"), "swap its corners"),
        (voc_xml(999, 999, [("cat", [1, 2, 3, 4], 0)]), "`check_sizes: false`"),
        (None, "No such file"),
    ]
    for id, (text, _) in zip(ids, [*faults, (voc_xml(0, 0, []), "")], strict=False):
        path = tmp_path / f"voc/Annotations/{id}.xml"
        path.unlink() if text is None else path.write_text(text)
    result = feedline.attempt({"source": {"voc": "voc"}, "on_error": "skip"})
    assert json.loads(result.stdout)["epochs"][0]["samples"] == 2
    for id, (_, words) in zip(ids, faults, strict=False):
        assert any(id in line and words in line for line in result.stderr.splitlines()), words
    assert "ImageSets/Main/test.txt" in feedline.failure(
        {"source": {"voc": {"path": "voc", "split": "test"}}}
    )


def test_the_cache_sees_a_new_mask_and_a_new_box(feedline, tmp_path, running_server):
    (first, (_, mask)), (second, _), *_ = write_voc(tmp_path / "voc").items()
    plain = {"source": {"voc": {"path": "voc", "masks": True}}, "stages": ["decode", {"resize": 16}]}
    changes = [
        ({}, 5),
        ({}, 0),
        ({f"SegmentationClass/{first}.png": encode(noise(*mask.shape), "PNG")}, 1),
        ({f"Annotations/{second}.xml": voc_xml(0, 0, [("cat", [1, 2, 9, 9], 0)]).encode()}, 1),
    ]
    for files, misses in changes:
        put_files(tmp_path / "voc", files)
        (epoch,) = feedline.run({**plain, "stages": [*plain["stages"], "cache"]})
        assert ([epoch["digest"]], epoch["cache"]["misses"]) == (feedline.digests(plain), misses)


def test_the_tools_find_the_dataset(feedline, tmp_path):
    write_voc(tmp_path / "voc")
    found = report(feedline, "inspect", "voc")
    assert (found["source"], found["rows"], len(found["classes"])) == ("voc", 6, 20)
    assert found["classes"][14] == {"label": 15, "name": "person", "objects": 1}
    assert feedline.run(feedline.call("feedline", "init", "voc").stdout)[0]["samples"] == 5
    (tmp_path / "voc/Annotations").rename(tmp_path / "elsewhere")
    job = feedline.call("feedline", "init", "voc").stdout
    assert "masks: true" in job and feedline.run(job)[0]["samples"] == 5
