"""What Python's functions and save() meet of the library's refusals."""

import feedline as ds
import numpy as np
import pytest
from feedline import vision
from PIL import Image
from support.images import encode, noise
from support.looking import put_files
from support.tfrecords import write_examples


@pytest.mark.parametrize("op", [vision.RandomHorizontalFlip(1.0), vision.Resize((16, 16))], ids=repr)
def test_channels_first_from_a_function_is_refused(op):
    data = ds.NumpySlicesDataset({"image": np.float32(noise(1, 32, 48, 3))})
    with pytest.raises(RuntimeError, match=r"float32\[3, 32, 48\], whose channels come first"):
        list(data.map(lambda image: image.transpose(2, 0, 1)).map(op))


def test_save_keeps_float64_and_stops_at_a_late_feature(feedline):
    times = np.array([1700000000.25, 1700000001.5])
    with pytest.warns(RuntimeWarning, match="for other programs"):
        ds.NumpySlicesDataset({"time": times}, shuffle=False).save("times/t")
    assert [time for (time,) in ds.TFRecordDataset("times/t-*", shuffle=False)] == list(times)
    write_examples(feedline.folder / "late", [{"x": 1}] * 1000 + [{"x": 1, "extra": 2}])
    with pytest.raises(RuntimeError, match="would lose the feature 'extra'"):
        ds.TFRecordDataset("late").save("copy/t")


def test_save_keeps_a_photograph_upright_or_stops(feedline):
    exif = Image.Exif()
    exif[0x0112] = 6
    put_files(feedline.folder, {"in/a/x.jpg": encode(noise(40, 80, 3), "JPEG", exif=exif)})
    decoded = ds.ImageFolderDataset("in").map(vision.Decode())
    decoded.map(vision.Resize(20)).map(vision.EncodeJpeg()).save("out", file_type="image_folder")
    assert Image.open("out/a/x.jpg").getexif()[0x0112] == 6
    with pytest.raises(RuntimeError, match="`apply_exif=True`"):
        decoded.map(lambda image: encode(image, "JPEG")).save("other", file_type="image_folder")
