# Made from the parameter tables by scripts/make_stubs.py; `make generated` runs it.
# ruff: noqa: F401, I001
# fmt: off
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from . import transforms as transforms
from ._ops import Op
from ._transforms import Implementation as Implementation
from ._transforms import Mask as Mask
from ._transforms import Relational as Relational
from ._transforms import Slice as Slice
from ._transforms import Unique as Unique
from ._transforms import keeps_geometry as keeps_geometry
from ._transforms import not_random as not_random

class TypeCast(Op):
    """Convert numbers to another type, without scaling them.

    Args:
        data_type: The new type. Integers wrap, and floats become integers by truncation.
    """

    def __init__(
        self,
        data_type: Any,
    ) -> None: ...

class OneHot(Op):
    """Turn each label into a vector with a 1 at its class. It keeps the label's type; with smoothing it is
    float64.

    Args:
        num_classes: The vector's length.
        smoothing_rate: The share spread evenly over all classes.
    """

    def __init__(
        self,
        num_classes: int,
        smoothing_rate: float = 0,
    ) -> None: ...

class Reshape(Op):
    """Give the same elements another shape.

    Args:
        shape: The new sizes. One may be -1, for what is left. [] gives a scalar.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
    ) -> None: ...

class Squeeze(Op):
    """Remove dimensions of size 1.

    Args:
        axis: The dimensions to remove; by default all of size 1, that of a batch of one row included.
    """

    def __init__(
        self,
        axis: int | Sequence[int] | None = None,
    ) -> None: ...

class ExpandDims(Op):
    """Add dimensions of size 1.

    Args:
        axis: Where they stand in the result. Negative axes count from the end.
    """

    def __init__(
        self,
        axis: int | Sequence[int],
    ) -> None: ...

class Transpose(Op):
    """Reorder the dimensions. For images, hwc2chw is faster.

    Args:
        axes: Every dimension, in its new order; by default reversed.
    """

    def __init__(
        self,
        axes: int | Sequence[int] | None = None,
    ) -> None: ...

class BroadcastTo(Op):
    """Repeat an array along new leading dimensions, and along those of size 1.

    Args:
        shape: The sizes of the result.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
    ) -> None: ...

class Concatenate(Op):
    """Join columns along an axis, and put values before and after them. Several columns become one, which
    has the name of the first and comes first in the row.

    Args:
        axis: The dimension that grows.
        prepend: Numbers, or texts for strings, to put first. Each fills one position of the axis.
        append: The same, to put last.
    """

    def __init__(
        self,
        axis: int = 0,
        prepend: str | float | Sequence[str | float] | None = None,
        append: str | float | Sequence[str | float] | None = None,
    ) -> None: ...

class Clip(Op):
    """Limit numbers to a range, keeping their type. NaN stays NaN.

    Args:
        min: The least number kept; by default there is no bound.
        max: The greatest number kept; by default there is no bound.
    """

    def __init__(
        self,
        min: str | float | None = None,
        max: str | float | None = None,
    ) -> None: ...

class PadArray(Op):
    """Pad any dimensions of an array, on either side.

    Args:
        pad_width: One width, [before, after], or such a pair for each dimension. The other lists take
            the same forms.
        mode: What fills the margins.
        constant_values: For constant: numbers, or texts for strings; by default 0 or empty.
        end_values: For linear_ramp: the outermost values; by default 0.
        stat_length: For maximum, minimum, mean and median: how many elements at the edge count; by
            default all.
    """

    def __init__(
        self,
        pad_width: int | Sequence[Any],
        mode: str = "constant",
        constant_values: str | float | Sequence[str | float] | None = None,
        end_values: float | Sequence[float] | None = None,
        stat_length: int | Sequence[int] | None = None,
    ) -> None: ...

class PadEnd(Op):
    """Pad each dimension at its end to a given size, or cut it to that size.

    Args:
        pad_shape: The size of each dimension, or -1 to keep it.
        pad_value: A number, or text for strings; by default 0 or empty.
    """

    def __init__(
        self,
        pad_shape: int | Sequence[int],
        pad_value: str | float | None = None,
    ) -> None: ...

class PadLists(Op):
    """Make a nested column dense, with a dimension for each level and lists padded to the longest.

    Args:
        pad_value: A number, or text for strings; by default 0 or empty.
    """

    def __init__(
        self,
        pad_value: str | float | None = None,
    ) -> None: ...

class Fill(Op):
    """Set every element to one value, keeping the type and shape.

    Args:
        fill_value: A number that the type can hold, or text for strings.
    """

    def __init__(
        self,
        fill_value: str | float,
    ) -> None: ...

class Duplicate(Op):
    """Make two columns of one. As in MindSpore, the two come first in the row.

    Args:
        output_column: The copy's name; by default COLUMN_copy.
    """

    def __init__(
        self,
        output_column: str | float | None = None,
    ) -> None: ...

class DecodeRaw(Op):
    """Read the array that some bytes hold, as written by NumPy's tobytes. It takes each string, or the
    last dimension of a uint8 column.

    Args:
        data_type: The type of the elements.
        shape: The array's sizes. One may be -1, for what is left.
        little_endian: Whether the lowest byte of each element comes first.
    """

    def __init__(
        self,
        data_type: Any,
        shape: int | Sequence[int] = [-1],
        little_endian: bool = True,
    ) -> None: ...

class ParseTensor(Op):
    """Read the array that TensorFlow's tf.io.serialize_tensor wrote, with its own type and shape.
    """

    def __init__(
        self,
    ) -> None: ...

class Compose(Op):
    """Apply some ops in order, as one op: to give them all one `column`, or to make them one choice of
    random_choice.

    Args:
        transforms: The ops, in order.
    """

    def __init__(
        self,
        transforms: list[Callable[..., Any]],
    ) -> None: ...

class RandomApply(Op):
    """Apply all of some ops to a row, or none of them.

    Args:
        transforms: The ops, in order.
        prob: The chance that they are applied.
    """

    def __init__(
        self,
        transforms: list[Callable[..., Any]],
        prob: float = 0.5,
    ) -> None: ...

class RandomChoice(Op):
    """Apply one of some ops, chosen for each row, or after batch for each batch.

    Args:
        transforms: The ops to choose from. Use compose to make several into one choice.
        weights: How likely each is, in any unit; by default all are equally likely.
    """

    def __init__(
        self,
        transforms: list[Callable[..., Any]],
        weights: float | Sequence[float] | None = None,
    ) -> None: ...

class RandomOrder(Op):
    """Apply all of some ops, in a new order for each row.

    Args:
        transforms: Up to 64 ops, each of which must be able to follow any other.
    """

    def __init__(
        self,
        transforms: list[Callable[..., Any]],
    ) -> None: ...

class Dump(Op):
    """Pass items on unchanged, and save every column, or just `column`, as PATH/COLUMN/000000.npy.

    Args:
        path: The folder to write to. It is created if need be.
        limit: How many items to save; -1 for all.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        limit: int = -1,
    ) -> None: ...
