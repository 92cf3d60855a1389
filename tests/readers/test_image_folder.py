import json
import os
import shutil

import numpy as np
import pytest
from support.folders import put_image


def job_for(folder, **options):
    return {"source": {"image_folder": {"path": folder, "with_path": True, **options}}}


def listing(feedline, folder):
    items = feedline.items(job_for(folder))
    names = [os.path.relpath(os.fsdecode(path.item()), folder) for path in items["path"]]
    return list(zip(names, (label.item() for label in items["label"]), strict=True))


def test_rows_are_the_files_bytes_and_an_int32_label(feedline, tmp_path):
    file = put_image(tmp_path / "data" / "cat" / "1.png")
    items = feedline.items(job_for(tmp_path / "data", with_index=True))
    assert items["image"][0].dtype == np.uint8
    assert items["image"][0].tobytes() == file.read_bytes()
    assert (items["label"][0].dtype, items["label"][0].shape) == (np.int32, ())
    assert (items["index"][0].dtype, items["index"][0].shape) == (np.int64, ())


def test_classes_and_files_are_sorted_bytewise_and_nested_folders_are_entered(feedline, tmp_path):
    expected = [
        ("Zebra/10.JPG", 0),
        ("Zebra/9.Jpeg", 0),
        ("ant/a.png", 1),
        ("ant/nest/deep/b.png", 1),
        ("ant b/c.jpg", 2),
        ("éland/\udcff*.png", 4),
    ]
    for name, _ in reversed(expected):
        put_image(tmp_path / "data" / name)
    (tmp_path / "data" / "empty").mkdir()
    assert listing(feedline, tmp_path / "data") == expected


def test_clutter_shifts_no_label_and_is_counted_in_one_note(feedline, tmp_path):
    folder = tmp_path / "data"
    for name in ("cat/1.png", "dog/2.png", ".ipynb_checkpoints/3.png", "cat/._1.png", "cat/.thumbs/4.png"):
        put_image(folder / name)
    for name in ("README", "cat/Thumbs.db", "dog/notes.txt"):
        (folder / name).write_text("no image")
    assert listing(feedline, folder) == [("cat/1.png", 0), ("dog/2.png", 1)]
    (note,) = feedline.attempt(job_for(folder)).stderr.splitlines()
    assert "ignored 2 file(s) without an image extension" in note
    plan = feedline.call("feedline", "explain", feedline.job_file(job_for(folder)), "--json")
    assert json.loads(plan.stdout)["source"]["classes"] == ["cat", "dog"]


def test_images_beside_the_class_folders_are_reported(feedline, tmp_path):
    put_image(tmp_path / "data" / "cat" / "1.png")
    put_image(tmp_path / "data" / "stray.png")
    result = feedline.attempt(job_for(tmp_path / "data"))
    assert json.loads(result.stdout)["epochs"][0]["samples"] == 1
    assert "outside the class folders, such as 'stray.png'" in result.stderr


def test_a_flat_folder_has_no_labels(feedline, tmp_path):
    put_image(tmp_path / "data" / "1.png")
    assert sorted(feedline.items(job_for(tmp_path / "data"))) == ["image", "path"]


def test_links_are_followed_and_loops_refused(feedline, tmp_path):
    put_image(tmp_path / "elsewhere" / "1.png")
    folder = tmp_path / "data"
    (folder / "dog").mkdir(parents=True)
    (folder / "cat").symlink_to(tmp_path / "elsewhere")
    (folder / "dog" / "2.png").symlink_to(tmp_path / "elsewhere" / "1.png")
    assert listing(feedline, folder) == [("cat/1.png", 0), ("dog/2.png", 1)]
    (folder / "dog" / "up").symlink_to(folder)
    assert "dog/up': it is a link to a folder above it" in feedline.failure(job_for(folder))


@pytest.mark.parametrize("make", [lambda path: path.symlink_to("gone"), os.mkfifo], ids=["dangling", "pipe"])
def test_an_image_name_that_is_no_file_is_a_bad_row(feedline, tmp_path, make):
    put_image(tmp_path / "data" / "cat" / "1.png")
    make(tmp_path / "data" / "cat" / "2.png")
    assert "cat/2.png" in feedline.failure({**job_for(tmp_path / "data"), "stages": ["decode"]})


def test_a_file_past_the_size_limit_is_refused_unread(feedline, tmp_path):
    os.truncate(put_image(tmp_path / "data" / "cat" / "1.png"), 2**40)
    assert "limit of 1 GiB" in feedline.failure(job_for(tmp_path / "data"))


def test_a_missing_or_empty_folder_is_named(feedline, tmp_path):
    assert "cannot open the folder 'nowhere': No such file" in feedline.failure(job_for("nowhere"))
    (tmp_path / "data" / "cat").mkdir(parents=True)
    assert "'data' holds no images" in feedline.failure(job_for("data"))


def test_a_copy_of_the_folder_gives_the_same_bytes(feedline, tmp_path):
    for number in range(12):
        put_image(tmp_path / "a" / f"class{number % 3}" / f"{number}.png", number)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    jobs = [{**job_for(name, with_path=False), "shuffle": True} for name in ("a", "~/b/")]
    assert feedline.digests(jobs[0]) == feedline.digests(jobs[1], env={"HOME": str(tmp_path)})


def test_extensions_match_in_any_case_with_or_without_the_dot(feedline, tmp_path):
    for name in ("a/1.JPEG", "a/2.png", "a/3.nii.gz", "b/4.Npy", "b/5npy", "b/6.gz"):
        put_image(tmp_path / "data" / name)
    job = job_for("data", extensions=[".jpeg", "NPY", "nii.gz"])
    paths = [path.item() for path in feedline.items(job)["path"]]
    assert paths == [b"data/a/1.JPEG", b"data/a/3.nii.gz", b"data/b/4.Npy"]
    assert "no files with one of the `extensions`" in feedline.failure(job_for("data", extensions="tif"))


def test_class_indexing_chooses_folders_and_their_labels(feedline, tmp_path):
    for name in ("ant", "cat", "dog", "kitten"):
        put_image(tmp_path / "data" / name / "1.png")
    job = job_for("data", class_indexing={"kitten": 2, "dog": 0, "cat": 2})
    items = feedline.items(job)
    assert [path.item().split(b"/")[1] for path in items["path"]] == [b"cat", b"dog", b"kitten"]
    assert items["label"] == [2, 0, 2]
    plan = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    assert json.loads(plan.stdout)["source"]["classes"] == ["dog", None, "cat, kitten"]
    message = feedline.failure(job_for("data", class_indexing={"kiten": 0}), status=2)
    assert "'data' has no folder 'kiten'; did you mean 'kitten'?" in message


@pytest.mark.parametrize(
    ("classes", "warns"), [(["Train", "val", "meta"], True), (["train"], True), (["bus", "train"], False)]
)
def test_classes_that_look_like_splits_draw_a_warning(feedline, tmp_path, classes, warns):
    for name in classes:
        put_image(tmp_path / "data" / name / "1.png")
    result = feedline.attempt(job_for("data"))
    assert result.returncode == 0
    assert ("`path` probably should be" in result.stderr) == warns


def test_splits_that_hold_classes_are_refused_unless_that_is_meant(feedline, tmp_path):
    for name in ("Train/cat", "meta", "val/cat"):
        put_image(tmp_path / "data" / name / "1.png")
    message = feedline.failure(job_for("data"), status=2)
    assert "splits 'Train' and 'val'" in message and "such as 'data/Train'" in message
    assert feedline.items(job_for("data", mix_splits=True))["label"] == [0, 1, 2]
    assert feedline.items(job_for("data", class_indexing={"val": 0, "Train": 1}))["label"] == [1, 0]
    for command in ("inspect", "verify"):
        assert feedline.call("feedline", command, "data").returncode == 0
