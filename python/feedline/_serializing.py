"""MindSpore's functions for a pipeline as JSON, which here is the job."""

from __future__ import annotations

import json
import os
from typing import Any

from ._dataset import Dataset
from ._loading import load


def serialize(dataset: Dataset, json_filepath: str | os.PathLike[str] = "") -> dict[str, Any]:
    """The job, also written to that file if one is named."""
    return dataset.to_json(json_filepath)


def deserialize(
    input_dict: dict[str, Any] | None = None, json_filepath: str | os.PathLike[str] | None = None
) -> Dataset:
    """As load(), of what serialize() gave or wrote."""
    job = json_filepath or input_dict
    if not job:
        raise ValueError("give input_dict or json_filepath")
    return load(job)


def compare(pipeline1: Dataset, pipeline2: Dataset) -> bool:
    return pipeline1.to_json() == pipeline2.to_json()


def show(dataset: Dataset, indentation: int = 2) -> None:
    print(json.dumps(dataset.to_json(), indent=indentation))
