import numpy as np
import pytest
from support.folders import GREY_STEP, numbered_folder, put_image
from support.programs import load_dump
from support.tfrecords import write_examples


@pytest.fixture
def source(tmp_path):
    return numbered_folder(tmp_path / "data", 5)


def test_dump_numbers_items_from_the_start_of_the_run_and_stops_with_it(feedline, source, tmp_path):
    job = {"source": source, "stages": ["decode", {"batch": 2}]}
    dumping = {"source": source, "stages": ["decode", {"dump": {"path": "a/b"}}, {"batch": 2}]}
    assert feedline.digests(dumping, "--epochs", 2) == feedline.digests(job, "--epochs", 2)
    assert sorted(file.name for file in (tmp_path / "a/b/index").iterdir()) == [
        f"{n:06}.npy" for n in range(10)
    ]
    assert load_dump(tmp_path / "a/b")["index"] == [0, 1, 2, 3, 4] * 2


def test_dump_keeps_to_its_limit_and_column(feedline, source, tmp_path):
    feedline.run({"source": source, "stages": [{"dump": {"path": "out", "limit": 3, "column": "index"}}]})
    assert load_dump(tmp_path / "out") == {"index": [0, 1, 2]}


def test_a_columns_name_cannot_lead_out_of_the_dump(feedline, tmp_path):
    write_examples(tmp_path / "records", [{"..": 1, "../up": 2, "a/b": 3}])
    items = feedline.items({"source": {"tfrecord": {"files": "records"}}})
    assert {name: arrays[0].item() for name, arrays in items.items()} == {"__": 1, ".._up": 2, "a_b": 3}


def test_a_dump_that_cannot_be_written_fails_whatever_on_error_says(feedline, source, tmp_path):
    (tmp_path / "file").touch()
    job = {"source": source, "on_error": "skip", "stages": [{"dump": {"path": "file"}}]}
    assert "dump: cannot write 'file/image/000000.npy'" in feedline.failure(job)


@pytest.mark.parametrize(("prob", "least", "most"), [(0, 0, 0), (0.2, 60, 140), (1, 500, 500)])
def test_random_apply_applies_its_stages_at_its_rate(feedline, source, prob, least, most):
    stages = [
        "decode",
        {"random_apply": {"prob": prob, "stages": ["invert"]}},
        {"repeat": 100},
        {"batch": 500},
    ]
    items = feedline.items({"source": source, "stages": stages})
    greys, originals = items["image"][0][:, 0, 0, 0], items["index"][0] * GREY_STEP
    inverted = greys == 255 - originals
    assert (inverted | (greys == originals)).all()
    assert least <= inverted.sum() <= most


def test_two_random_ops_draw_independently(feedline, source):
    maybe_invert = {"random_apply": {"stages": ["invert"]}}
    stages = ["decode", maybe_invert, maybe_invert, {"repeat": 100}, {"batch": 500}]
    (images,) = feedline.items({"source": source, "stages": stages})["image"]
    assert 200 < (images[:, 0, 0, 0] > 127).sum() < 300


def test_random_apply_passes_its_column_to_its_stages(feedline, source):
    stage = {"random_apply": {"prob": 1, "column": "label", "stages": [{"one_hot": 2}]}}
    assert feedline.items({"source": source, "stages": [stage]})["label"][0].tolist() == [1, 0]


@pytest.fixture
def three_classes(tmp_path):
    for name in "abc":
        put_image(tmp_path / "classes" / name / "1.png")
    return {"image_folder": {"path": "classes"}}


def test_one_hot_keeps_the_labels_type_before_or_after_batch(feedline, three_classes):
    one_hot = {"one_hot": {"num_classes": 4, "column": "label"}}
    for stages in ([one_hot, {"batch": 3}], [{"batch": 3}, one_hot]):
        (labels,) = feedline.items({"source": three_classes, "stages": stages})["label"]
        np.testing.assert_array_equal(labels, np.eye(3, 4, dtype=np.int32), strict=True)


def test_one_hot_keeps_the_dimension_of_a_batch_of_one(feedline, three_classes):
    stages = [{"batch": 2}, {"one_hot": {"num_classes": 3, "column": "label"}}]
    labels = feedline.items({"source": three_classes, "stages": stages})["label"]
    assert [batch.tolist() for batch in labels] == [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]]]


def test_one_hot_smooths_a_list_of_one_label(feedline, tmp_path):
    write_examples(tmp_path / "records", [{"label": 2}])
    stages = [{"one_hot": {"num_classes": 4, "smoothing_rate": 0.2}}]
    (label,) = feedline.items({"source": {"tfrecord": {"files": "records"}}, "stages": stages})["label"]
    np.testing.assert_allclose(label, np.array([0.05, 0.05, 0.85, 0.05]), strict=True)


def test_a_label_out_of_range_names_its_file(feedline, three_classes):
    stages = [{"one_hot": {"num_classes": 2, "column": "label"}}]
    message = feedline.failure({"source": three_classes, "stages": stages})
    assert "classes/c/1.png" in message and "the label 2 is not from 0 to 1" in message
