"""Small datasets in COCO's format and in Pascal VOC's layout."""

import json

import numpy as np
from PIL import Image

from support.images import encode, noise
from support.looking import put_files

POINTS = ["nose", "left_eye", "right_eye", "RWrist", "LWrist"]
CATEGORIES = [
    {"id": 7, "name": "dog", "isthing": 1},
    {"id": 1, "name": "person", "keypoints": POINTS, "isthing": 1},
    {"id": 90, "name": "sky", "isthing": 0},
]


def runs_of(mask):
    """Down the columns, starting with the background."""
    flat = mask.T.ravel()
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), flat.size]).tolist()


def _annotation(rng, height, width):
    box = (rng.random(4) * [width / 2, height / 2, width / 2 - 2, height / 2 - 2] + [0, 0, 2, 2]).round(2)
    polygons = [box[:2] + rng.random((rng.integers(3, 9), 2)) * box[2:] for _ in range(rng.integers(1, 3))]
    points = np.hstack([(box[:2] + rng.random((5, 2)) * box[2:]).round(), rng.integers(1, 3, (5, 1))])
    is_crowd = rng.random() < 0.2
    crowd = {"counts": runs_of(rng.integers(0, 2, (height, width))), "size": [height, width]}
    return {
        "segmentation": crowd if is_crowd else [each.round(2).ravel().tolist() for each in polygons],
        "num_keypoints": 5,
        "area": float(box[2] * box[3]),
        "iscrowd": int(is_crowd),
        "keypoints": points.ravel().tolist(),
        "bbox": box.tolist(),
        "category_id": int(rng.choice([1, 7, 90])),
    }


def coco_document(count=6, seed=0):
    """Ids are in no order, each image's annotations are scattered, and the second image has none."""
    rng = np.random.default_rng(seed)
    images = [
        {
            "file_name": f"{id}.jpg",
            "height": int(rng.integers(20, 60)),
            "width": int(rng.integers(20, 60)),
            "id": id,
        }
        for id in (rng.permutation(count) * 3 + 5).tolist()
    ]
    owners = [image for _ in range(3) for image in images if image is not images[1]]
    annotations = [
        {**_annotation(rng, image["height"], image["width"]), "image_id": image["id"], "id": 100 + number}
        for number, image in enumerate(owners[:-1])
    ]
    licences = [{"id": 1, "name": "none"}]
    return {"licenses": licences, "images": images, "annotations": annotations, "categories": CATEGORIES}


def write_coco(folder, document, split="train"):
    """As COCO's download is laid out. Returns the source's parameters."""
    files = {
        f"{split}/{image['file_name']}": encode(
            noise(image["height"], image["width"], 3, seed=number), "JPEG"
        )
        for number, image in enumerate(document["images"])
    }
    annotations = f"annotations/instances_{split}.json"
    put_files(folder, {**files, annotations: json.dumps(document).encode()})
    return {"images": str(folder / split), "annotations": str(folder / annotations)}


def voc_xml(height, width, objects):
    """Each object is a name, four corners and whether it is difficult. All have a part, as persons do."""

    def box(corners):
        names = ("xmin", "ymin", "xmax", "ymax")
        return f"<bndbox>{''.join(f'<{n}>{v}</{n}>' for n, v in zip(names, corners, strict=True))}</bndbox>"

    items = "".join(
        f"\n\t<object><name>{name}</name><truncated>{number % 2}</truncated>"
        f"<difficult>{difficult}</difficult>{box(corners)}"
        f"<part><name>head</name>{box([1, 1, 2, 2])}</part></object>"
        for number, (name, corners, difficult) in enumerate(objects)
    )
    size = f"<size><width>{width}</width><height>{height}</height><depth>3</depth></size>"
    return f"<annotation>\n\t<owner><name>nobody</name></owner>{size}{items}\n</annotation>\n"


def write_voc(folder, names=("dog", "cat", "person"), count=6):
    """The last image is `val`, and only it has the last name. Returns each image's objects and mask."""
    rng, scenes = np.random.default_rng(0), {}
    for number in range(count):
        height, width = rng.integers(20, 60, 2).tolist()
        own = names[-1:] if number == count - 1 else rng.choice(names[:-1], 1 + number % 3).tolist()
        objects = [
            (name, [*rng.integers(1, 9, 2).tolist(), *rng.integers(10, 20, 2).tolist()], int(place == 1))
            for place, name in enumerate(own)
        ]
        id, mask = f"2007_{count - number:06}", rng.choice(np.uint8([0, 8, 12, 255]), (height, width))
        files = {
            f"JPEGImages/{id}.jpg": encode(noise(height, width, 3, seed=number), "JPEG"),
            f"Annotations/{id}.xml": voc_xml(height, width, objects).encode(),
            f"SegmentationClass/{id}.png": b"",
        }
        put_files(folder, files)
        painted = Image.fromarray(mask)
        painted.putpalette(noise(768).tobytes())
        painted.save(folder / f"SegmentationClass/{id}.png")
        scenes[id] = objects, mask
    *train, val = (f"{id}\n" for id in scenes)
    lists = {"train": "".join(train).encode(), "val": val.encode()}
    put_files(
        folder,
        {
            f"ImageSets/{task}/{name}.txt": text
            for task in ("Main", "Segmentation")
            for name, text in lists.items()
        },
    )
    return scenes
