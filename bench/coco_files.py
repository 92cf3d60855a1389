"""Generated datasets in COCO's format, with the proportions of its training split of 2017."""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

IMAGES, ANNOTATIONS, CATEGORIES, LONG_SIDE = 118_287, 860_001, 80, 640
CROWD_SHARE, MEAN_VERTICES, DISTINCT_SHAPES = 0.012, 26, 5000


def shape(rng: random.Random, height: int, width: int) -> dict[str, Any]:
    """A star-shaped polygon, more often small than large; or at times a crowd's run lengths."""
    w, h = (side * (0.03 + 0.9 * rng.random() ** 3) for side in (width, height))
    x, y = rng.uniform(0, width - w), rng.uniform(0, height - h)
    count, outline = 4 + int(rng.expovariate(1 / (MEAN_VERTICES - 4))), []
    for angle in (2 * math.pi * step / count for step in range(count)):
        reach = rng.uniform(0.3, 0.5)
        outline += [x + w * (0.5 + reach * math.cos(angle)), y + h * (0.5 + reach * math.sin(angle))]
    segmentation: Any = [[round(value, 2) for value in outline]]
    if is_crowd := rng.random() < CROWD_SHARE:
        ends = [0, *sorted(rng.sample(range(height * width), 500)), height * width]
        segmentation = {
            "counts": [b - a for a, b in zip(ends, ends[1:], strict=False)],
            "size": [height, width],
        }
    box = [round(value, 2) for value in (x, y, w, h)]
    return {"segmentation": segmentation, "area": w * h / 2, "iscrowd": int(is_crowd), "bbox": box}


def text_of(value: Any) -> str:
    return json.dumps(value, separators=(",", ": "))


def image_entry(number: int, height: int, width: int) -> dict[str, Any]:
    name = f"{number:012}.jpg"
    return {
        "license": 1,
        "file_name": name,
        "coco_url": f"http://images.example.invalid/train2017/{name}",
        "height": height,
        "width": width,
        "date_captured": "2013-11-14 11:18:45",
        "flickr_url": f"http://farm9.example.invalid/8186/{number:010}_4e622c86ff_z.jpg",
        "id": number,
    }


def write_annotations(path: Path, images: list[dict[str, Any]], shapes: Iterator[tuple[int, str]]) -> None:
    """Each shape is an image's id and a JSON object."""
    categories = [{"id": id, "name": f"class {id}"} for id in range(1, CATEGORIES + 1)]
    with path.open("w") as file:
        file.write(f'{{"images": {text_of(images)},"annotations": [')
        for id, (image, text) in enumerate(shapes):
            ids = f'"image_id": {image},"category_id": {id % CATEGORIES + 1},"id": {id}'
            file.write(f"{',' if id else ''}{text[:-1]},{ids}}}")
        file.write(f'],"categories": {text_of(categories)}}}')


def write_large(folder: Path) -> None:
    """As many images and annotations as COCO. The images are only there to be listed."""
    rng, images = random.Random(0), [image_entry(number, 480, LONG_SIDE) for number in range(IMAGES)]
    (folder / "images").mkdir(parents=True)
    for image in images:
        (folder / "images" / image["file_name"]).write_bytes(b"-")
    pool = [text_of(shape(rng, 480, LONG_SIDE)) for _ in range(DISTINCT_SHAPES)]
    shapes = ((rng.randrange(IMAGES), rng.choice(pool)) for _ in range(ANNOTATIONS))
    write_annotations(folder / "annotations.json", images, shapes)


def write_small(folder: Path, photos: list[Path], copies: int) -> None:
    """The photographs at COCO's size, each listed so many times that no loader pays for an epoch's end."""
    (folder / "images").mkdir(parents=True)
    rng, entries = random.Random(0), []
    for number, photo in enumerate(photos):
        image = Image.open(photo).convert("RGB")
        width, height = (round(side * LONG_SIDE / max(image.size)) for side in image.size)
        entries.append(image_entry(number, height, width))
        image.resize((width, height)).save(folder / "images" / entries[-1]["file_name"], quality=95)
    images = [{**entry, "id": id} for id, entry in enumerate(entries * copies)]
    extra = (rng.choice(images) for _ in range(len(images) * (ANNOTATIONS - IMAGES) // IMAGES))
    shapes = ((each["id"], text_of(shape(rng, each["height"], each["width"]))) for each in [*images, *extra])
    write_annotations(folder / "annotations.json", images, shapes)
