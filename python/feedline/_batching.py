"""The methods of a dataset that join rows: batches and buckets."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from . import _checks, _mapping, _regroups, _structures
from ._job import Node, checked, node
from ._lineage import Lineage
from ._structures import Structure

Made = TypeVar("Made", bound=Lineage)

Columns = str | Sequence[str]

PadInfo = Mapping[str, tuple[Sequence[int | None] | None, float | str | bytes | None] | None]

_LENGTH_COLUMN = "bucket length"


def _pad_info(pad_info: PadInfo | None) -> dict[str, Any] | None:
    written: dict[str, Any] = {}
    for name, entry in _checks.of_type("pad_info", {} if pad_info is None else pad_info, dict).items():
        if entry is not None and (not isinstance(entry, tuple | list) or len(entry) != 2):
            raise ValueError(f"pad_info[{name!r}] must be (shape, value), got {entry!r}")
        shape, value = entry or (None, None)
        sizes = (
            None
            if shape is None
            else [-1 if size is None else _checks.whole("a padded size", size, 1) for size in shape]
        )
        written[name] = {"shape": sizes} if sizes else {}
        if isinstance(value, str | bytes):
            written[name]["text"] = os.fsdecode(value)
        elif value is not None:
            written[name]["value"] = _checks.number("a padding value", value)
    return written or None


class _WithLength:
    def __init__(self, measure: Callable[..., int]) -> None:
        self.func = measure

    def __call__(self, *columns: Any) -> tuple[Any, ...]:
        return *columns, int(self.func(*columns))


class Batching(Lineage, Generic[Made]):
    def _then(self, *stages: Node) -> Made:
        raise NotImplementedError

    def batch(
        self,
        batch_size: int | Callable[[_regroups.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Columns | None = None,
        output_columns: Columns | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
        ragged: Columns | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
    ) -> Made:
        """Stack rows of one shape.

        `ragged` columns are joined end to end instead, with a column NAME_offsets.

        `per_batch_map` gets a list of arrays for each of `input_columns` and then a BatchInfo, and returns
        such lists. Like a function in map(), it may take `rng`, and runs on threads or in processes.

        `collate_fn` gets a list of rows instead, as in a DataLoader, and may return anything.
        """
        workers = (
            _checks.workers(num_parallel_workers),
            bool(python_multiprocessing),
        )
        if collate_fn is not None and (per_batch_map or ragged or input_columns):
            raise ValueError("collate_fn cannot be combined with per_batch_map, input_columns or ragged")
        if per_batch_map is None and collate_fn is None and (input_columns or output_columns):
            raise ValueError("input_columns and output_columns are for per_batch_map")
        options: dict[str, Any] = {
            "drop_remainder": _checks.flag("drop_remainder", drop_remainder) or None,
            "ragged": _checks.optional_names("ragged", ragged),
        }
        if self._as_mindspore and batch_size is True:
            batch_size = 1
        if callable(batch_size):
            options["size_function"] = _regroups.Regrouping(_regroups.BatchSize, batch_size)
        else:
            options = {"batch_size": _checks.whole("batch_size", batch_size, 1, _checks.INT32_MAX), **options}
        if per_batch_map is not None:
            function = _checks.operation("per_batch_map", per_batch_map)
            options["function"] = _regroups.Regrouping(_regroups.PerBatchMap, function).run_on(*workers)
            options["input_columns"] = _checks.optional_names("input_columns", input_columns)
            options["output_columns"] = _checks.optional_names("output_columns", output_columns)
            options["function"].gives = Structure(options["output_columns"] or options["input_columns"] or [])
        form = self._form
        if collate_fn is not None:
            names = _checks.optional_names("output_columns", output_columns)
            takes, gives = (
                Structure(self.get_col_names(), form),
                Structure(names) if names else _structures.BATCH,
            )
            options |= _regroups.collation(_checks.function("collate_fn", collate_fn), takes, gives)
            options["function"].run_on(*workers)
            form = gives.form
        is_plain = "function" not in options and not callable(batch_size)
        batched = self._then(node("batch" if is_plain else "function_batch", **options))
        batched._form = form
        for condition in self._conditions.values():
            condition.rows *= options.get("batch_size", 1)
        return batched

    def padded_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
        *,
        pad_to_multiple_of: int | None = None,
        ragged: Columns | None = None,
    ) -> Made:
        """Pad rows until they agree, and stack them.

        `pad_info` is {column: (shape, value)}; None is the batch's largest.
        """
        _checks.workers(num_parallel_workers)
        stage = node(
            "padded_batch",
            batch_size=_checks.whole("batch_size", batch_size),
            drop_remainder=_checks.flag("drop_remainder", drop_remainder) or None,
            pad_info=_pad_info(pad_info),
            pad_to_multiple_of=_checks.optional_whole("pad_to_multiple_of", pad_to_multiple_of, 1),
            ragged=_checks.optional_names("ragged", ragged),
        )
        return self._then(checked(stage))

    def bucket_batch_by_length(
        self,
        column_names: Sequence[str],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
        *,
        pad_to_multiple_of: int | None = None,
    ) -> Made:
        """Batch rows of similar length, padded.

        n rising boundaries make n + 1 buckets, each with its batch size.
        """
        names = _checks.names("column_names", column_names)
        boundaries = [_checks.whole("bucket_boundaries", each) for each in bucket_boundaries]
        sizes = [_checks.whole("bucket_batch_sizes", each) for each in bucket_batch_sizes]
        if boundaries != sorted(set(boundaries)) or len(sizes) != len(boundaries) + 1:
            raise ValueError(
                f"bucket_boundaries must rise, with one more batch size than boundaries; got {boundaries} "
                f"and {sizes}"
            )
        if element_length_function is None and len(names) > 1:
            raise ValueError("several column_names need an element_length_function")
        stage = node(
            "bucket_batch_by_length",
            column_names=[_LENGTH_COLUMN] if element_length_function else names,
            bucket_boundaries=boundaries,
            bucket_batch_sizes=sizes,
            pad_info=_pad_info(pad_info),
            pad_to_bucket_boundary=_checks.flag("pad_to_bucket_boundary", pad_to_bucket_boundary) or None,
            drop_remainder=_checks.flag("drop_remainder", drop_remainder) or None,
            pad_to_multiple_of=_checks.optional_whole("pad_to_multiple_of", pad_to_multiple_of, 1),
        )
        if element_length_function is None:
            return self._then(checked(stage))
        measure = _mapping.stages(
            _WithLength(_checks.function("element_length_function", element_length_function)),
            names,
            [*names, _LENGTH_COLUMN],
        )
        return self._then(*measure, checked(stage), node("project", columns=self.get_col_names()))
