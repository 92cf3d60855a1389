"""A dataset to make a newcomer's mistakes on."""

from support.folders import put_image
from support.tfrecords import write_examples


def write_dataset(folder):
    """Images of several sizes in train/ and in train-0, one that is cut short in broken/, and empty/."""
    images = [put_image(folder / "train" / f"class{n % 2}" / f"{n}.png", size=(9 + n, 8)) for n in range(4)]
    write_examples(folder / "train-0", [{"id": 1, "photo": image.read_bytes()} for image in images])
    put_image(folder / "broken" / "cat" / "0.png").write_bytes(images[0].read_bytes()[:50])
    put_image(folder / "broken" / "dog" / "0.png")
    (folder / "empty").mkdir()
