import numpy as np
import pytest
from support.looking import encoded, put_files, tinted
from support.programs import load_dump
from support.scenes import palette_png, scene_mask
from support.tfrecords import write_examples, write_records

PHOTOS = [encoded(tinted(seed, 250 + seed, 300)) for seed in range(4)]
SMALL = [encoded(tinted(seed, 48, 64)) for seed in range(4)]
CORNERS = {
    f"image/object/bbox/{name}": [0.9 if "max" in name else 0.1] for name in ("xmin", "ymin", "xmax", "ymax")
}


def classes(path):
    put_files(path, {"c/bad.jpg": b"", **{f"{n % 2}/{n}.jpg": file for n, file in enumerate(PHOTOS)}})


def flat(path):
    put_files(path, {f"{n}.jpg": file for n, file in enumerate(SMALL)})


def imagenet(path):
    for n in (0, 2):
        examples = [
            {"image/encoded": file, "image/class/label": n, "image/height": 9, **CORNERS}
            for file in PHOTOS[n : n + 2]
        ]
        write_examples(path / f"train-{n // 2}-of-2", examples)
    (path / "train-1-of-2.json").write_text("{}")


def detection(path):
    write_examples(
        path / "a", [{"image/encoded": file, "image/object/class/label": [1], **CORNERS} for file in SMALL]
    )


def segmentation(path):
    write_examples(
        path / "a", [{"picture": file, "annotation/mask": palette_png(scene_mask())} for file in SMALL]
    )


def tokens(path):
    write_examples(path / "a", [{"ids": range(n), "label": n} for n in range(1, 5)], "GZIP")


def raw(path):
    write_records(path / "a", [b"some text"] * 4)


def arrays(path):
    path.mkdir()
    np.save(path / "x.npy", [tinted(seed, 32, 32) for seed in range(4)])
    np.save(path / "labels.npy", np.arange(4))


def mnist(path):
    header = np.array([0x803, 4, 28, 28, 0x801, 4], ">u4").tobytes()
    put_files(
        path,
        {
            "raw/train-images-idx3-ubyte": header[:16] + tinted(0, 112, 28)[..., 0].tobytes(),
            "raw/train-labels-idx1-ubyte": header[16:] + bytes(4),
        },
    )


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (classes, {"image": (5, 3, 224, 224), "label": (5,)}),
        (flat, {"image": (4, 3, 48, 64)}),
        (imagenet, {"image": (4, 3, 224, 224), "label": (4,)}),
        (
            detection,
            {
                "image": (4, 3, 64, 64),
                "boxes": (4, 4),
                "labels": (4,),
                "boxes_offsets": (5,),
                "labels_offsets": (5,),
            },
        ),
        (segmentation, {"image": (4, 3, 64, 64), "mask": (4, 64, 64, 1)}),
        (tokens, {"ids": (4, 4), "label": (4, 1)}),
        (raw, {"record": (4, 9)}),
        (arrays, {"image": (4, 3, 32, 32), "label": (4,)}),
        (mnist, {"image": (4, 1, 28, 28), "label": (4,)}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_job_runs_and_gives_training_batches(feedline, tmp_path, make, shapes):
    name = 'odd: "name" #1\n[é]'
    make(tmp_path / name)
    result = feedline.call("feedline", "init", name)
    assert result.returncode == 0, result.stderr
    feedline.run(result.stdout + "  - dump: out\n")
    assert {name: batch.shape for name, (batch,) in load_dump(tmp_path / "out").items()} == shapes


def test_the_job_normalizes_by_what_was_measured(feedline, tmp_path):
    flat(tmp_path / "data")
    lines = feedline.call("feedline", "init", "data").stdout.splitlines(keepends=True)
    feedline.run("".join(line for line in lines if "- random_" not in line) + "  - dump: out\n")
    (images,) = load_dump(tmp_path / "out")["image"]
    np.testing.assert_allclose([images.mean((0, 2, 3)), images.std((0, 2, 3))], [[0] * 3, [1] * 3], atol=1e-3)


def test_a_file_is_replaced_only_by_force(feedline, tmp_path):
    imagenet(tmp_path / "data")
    job = put_files(tmp_path, {"job.yaml": b"mine"}) / "job.yaml"
    result = feedline.call("feedline", "init", "data", "-o", job)
    assert (result.returncode, job.read_text()) == (1, "mine") and "--force" in result.stderr
    assert feedline.call("feedline", "init", "data", "-o", job, "--force").returncode == 0
    assert 'files: "data/train-?-of-2"' in job.read_text()


def put_rows(path, count):
    """One file of any kind, or for a picture's name a folder of them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jpg":
        put_files(path.parent, {f"{n}.jpg": SMALL[0] for n in range(count)})
    elif path.suffix == ".npy":
        np.save(path, np.arange(count))
    elif path.name.endswith("-ubyte"):
        sizes = [0x803, count, 28, 28] if "images" in path.name else [0x801, count]
        path.write_bytes(np.array(sizes, ">u4").tobytes() + bytes(int(np.prod(sizes[1:]))))
    elif path.suffix == ".bin":
        path.write_bytes(bytes(3073 * count))
    else:
        write_examples(path, [{"x": 1}] * count)


def idx_files(start):
    return [f"{start}-images-idx3-ubyte", f"{start}-labels-idx1-ubyte"]


def rows_trained_on(feedline, *paths):
    result = feedline.call("feedline", "init", *paths)
    assert result.returncode == 0, result.stderr
    return feedline.run(result.stdout)[0]["samples"]


@pytest.mark.parametrize(
    ("training", "others", "rows"),
    [
        (["pets-train.tfrecord-00000-of-00001"], ["pets-test.tfrecord-00000-of-00001"], 3),
        (
            ["1.0/test_set-train-0", "1.0/test_set-train-1"],
            ["1.0/test_set-validation-0", "1.0/test_set-extra-0"],
            6,
        ),
        (["train/0.tfrecord"], ["val/0.tfrecord", "test/0.tfrecord"], 3),
        (["en/train-0", "de/train-0"], ["en/dev-0", "de/dev-0"], 6),
        (["part-0"], ["eval-0"], 3),
        (["train/cat/a.jpg", "train/dog/a.jpg"], ["val/cat/a.jpg", "test/a.jpg"], 6),
        (["images/train2017/a.jpg"], ["images/val2017/a.jpg"], 3),
        (["seg_train/a/a.jpg"], ["seg_test/a/a.jpg", "seg_pred/a.jpg"], 3),
        (["Training/a/a.jpg"], ["Testing/a/a.jpg"], 3),
        (["x_train.npy", "y_train.npy"], ["x_test.npy", "y_test.npy"], 3),
        (["trainX.npy", "trainY.npy"], ["validX.npy", "validY.npy"], 3),
        (["train/x.npy"], ["test/x.npy"], 3),
        (idx_files("train"), idx_files("t10k"), 3),
        (idx_files("train/train"), idx_files("test/t10k"), 3),
        ([f"data_batch_{n}.bin" for n in range(1, 6)], ["test_batch.bin"], 15),
        # These are no splits.
        (["bullet_train/a.jpg", "test_tube/a.jpg"], [], 6),
        (["train/a.jpg", "car/a.jpg"], [], 6),
        (["train-0", "contest-0", "interval-0"], [], 9),
        (["test-0", "test-1"], [], 6),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and value else "",
)
def test_the_job_trains_on_the_training_split_alone(feedline, tmp_path, training, others, rows):
    for name in [*training, *others]:
        put_rows(tmp_path / "test" / name, 3 if name in training else 2)
    assert rows_trained_on(feedline, "test") == rows


def test_a_pattern_and_a_lists_column_are_split_too(feedline, tmp_path):
    put_rows(tmp_path / "a-train-0", 3)
    put_rows(tmp_path / "a-test-0", 2)
    assert rows_trained_on(feedline, "a-*") == rows_trained_on(feedline, "a-train-0", "a-test-0") == 3
    lines = [f"a.jpg,{split},{n}" for n, split in enumerate(["val", "train", "test", "train"])]
    put_files(tmp_path, {"a.jpg": SMALL[0], "l.csv": "\n".join(["image,split,label", *lines]).encode()})
    feedline.run(feedline.call("feedline", "init", "l.csv").stdout + "  - dump: out\n")
    assert sorted(load_dump(tmp_path / "out")["label"][0]) == [1, 3]


@pytest.mark.parametrize(
    "names",
    [
        ["val-0", "test-0"],
        ["val/a/a.jpg", "test/a/a.jpg"],
        ["cat/train/a.jpg", "cat/test/a.jpg", "dog/train/a.jpg", "dog/test/a.jpg"],
    ],
    ids=lambda names: names[0],
)
def test_without_one_training_split_it_asks_which_to_read(feedline, tmp_path, names):
    for name in names:
        put_rows(tmp_path / "data" / name, 1)
    result = feedline.call("feedline", "init", "data")
    assert (result.returncode, result.stdout) == (2, "") and "held-out" in result.stderr


def test_pixels_of_zeros_and_ones_get_a_job_that_runs(feedline, tmp_path):
    np.save(tmp_path / "x.npy", [tinted(seed, 32, 32) % 2 for seed in range(4)])
    assert rows_trained_on(feedline, "x.npy") == 4
