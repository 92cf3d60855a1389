"""MindSpore's own pipeline, and its own cache server. It does not antialias."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import BATCH, MEAN, RECORD_BATCH, SHORT, SHUFFLE_BUFFER, SIZE, STD, Pipeline, start_server


def start_cache(ds: Any) -> Any:
    admin = Path(sys.executable).with_name("dataset-cache")
    port = start_server(admin)
    session = subprocess.check_output([admin, "-g", "-p", str(port)]).split()[-1]
    return ds.DatasetCache(int(session), port=port, prefetch_size=2 * BATCH)


def records(ds: Any, workload: str, files: list[str]) -> Any:
    ds.config.set_prefetch_size(RECORD_BATCH)  # It counts rows, and short queues make the threads wait.
    rows = ds.TFRecordDataset(
        files, shuffle=False, compression_type="GZIP" if workload == "records_gzip" else None
    )
    rows = rows.shuffle(SHUFFLE_BUFFER) if workload == "records_shuffled" else rows
    return rows.repeat().batch(RECORD_BATCH)


def images(ds: Any, workload: str, files: list[str]) -> Any:
    """Each run of ops is one map, which spares a queue between them."""
    vision, folder = ds.vision, str(Path(files[0]).parents[1])
    shrink = [vision.Decode(), vision.Resize(SHORT)]
    finish = [vision.HWC2CHW(), vision.Normalize(MEAN, STD, is_hwc=False)]
    augment = [vision.RandomHorizontalFlip(), *finish]
    if workload == "train_tfrecord":
        columns = ["image/encoded", "image/class/label"]
        rows = ds.TFRecordDataset(files, columns_list=columns, shuffle=ds.Shuffle.FILES).shuffle(4 * BATCH)
    elif workload == "train_mindrecord":
        rows = ds.MindDataset(files, ["image", "label"], shuffle=True)
    else:
        rows = ds.ImageFolderDataset(folder, shuffle=workload not in ("eval", "png"))
    if workload in ("cached", "hits"):
        kept = shrink if workload == "cached" else [*shrink, vision.CenterCrop(SIZE)]
        rows = rows.map(kept, cache=start_cache(ds))
        for _ in rows.create_tuple_iterator(num_epochs=1, output_numpy=True):
            pass
        rows = rows.map([vision.RandomResizedCrop(SIZE), *augment]) if workload == "cached" else rows
    elif workload in ("eval", "png"):
        rows = rows.map([*shrink, vision.CenterCrop(SIZE), *finish])
    else:
        rows = rows.map([vision.RandomCropDecodeResize(SIZE), *augment])
    return rows.repeat().batch(BATCH)


def mindspore(workload: str, files: list[str], workers: int) -> Pipeline:
    os.environ.setdefault("GLOG_v", "3")
    import mindspore
    import mindspore.dataset as ds

    ds.config.set_num_parallel_workers(workers)
    is_records = workload.startswith("records")
    data = (records if is_records else images)(ds, workload, files)
    return f"mindspore {mindspore.__version__}", data.create_tuple_iterator(num_epochs=1, output_numpy=True)
