import numpy as np
import pytest
from support.looking import encoded, noise, put_files
from support.programs import load_dump
from support.scenes import palette_png, scene_mask
from support.tfrecords import write_examples, write_records

PHOTOS = [encoded(noise(seed, 250 + seed, 300)) for seed in range(4)]
SMALL = [encoded(noise(seed, 48, 64)) for seed in range(4)]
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
        write_examples(path / f"train-{n}-of-2", examples)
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
    np.save(path / "x.npy", [noise(seed, 32, 32) for seed in range(4)])
    np.save(path / "labels.npy", np.arange(4))


def mnist(path):
    header = np.array([0x803, 4, 28, 28, 0x801, 4], ">u4").tobytes()
    put_files(
        path,
        {
            "raw/train-images-idx3-ubyte": header[:16] + noise(0, 112, 28)[..., 0].tobytes(),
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
    assert 'files: "data/train-*-of-2"' in job.read_text()
