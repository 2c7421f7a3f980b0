"""Tensors, arrays, lists and DataFrames as checked tensors, for `tg.explain` and `tg.plot`."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import broadcasts_to
from tinygrad_like._tabular._cells import column_names, to_numbers


def to_floats(data: Any, name: str, *, finite: bool = True) -> Tensor:
    """A float tensor with no graph. Raises for text, and for gaps unless `finite` is false."""
    columns = column_names(data)
    if isinstance(data, Tensor):
        values = data.detach() if data.is_floating_point() else data.to(_C.get_default_dtype())
    else:
        array = to_numbers(data, name)
        values = _C.tensor(array, dtype=None if array.dtype.kind == "f" else _C.float64)
    if finite and not values.isfinite().all():
        index = (~values.isfinite()).nonzero()[0].tolist()
        raise ValueError(
            f"{name} has a missing or infinite value{_place(index, columns)}; fill it or drop it"
        )
    return values


def to_image(data: Any, name: str) -> Tensor:
    """One image as floats: (height, width) or (channels, height, width)."""
    image = to_floats(data, name)
    if image.ndim not in (2, 3) or image.numel() == 0:
        raise ValueError(
            f"{name} must be one image, (height, width) or (channels, height, width); "
            f"got shape {tuple(image.shape)}"
        )
    if image.ndim == 3 and image.shape[0] > 4 and image.shape[2] in (1, 3, 4):
        raise ValueError(
            f"{name} has shape {tuple(image.shape)}, with its channels last; "
            "move them to the front, as tg.transforms.ToTensor() does"
        )
    return image


def to_baseline(baseline: Any, like: Tensor) -> Tensor:
    """The values that stand for "nothing there", in the shape and dtype of `like`."""
    values = to_floats(baseline, "baseline").to(like.dtype)
    if not broadcasts_to(values.shape, like.shape):
        raise ValueError(
            f"baseline has shape {tuple(values.shape)}, which does not broadcast to the input's "
            f"{tuple(like.shape)}"
        )
    return values.expand(like.shape)


def in_column_order(data: Any, columns: list[Any] | None, name: str) -> Any:
    """A DataFrame's or a Series' values in the order of `columns`. Other data is left as it is."""
    labels = list(data.index) if hasattr(data, "to_frame") else column_names(data)
    if columns is None or labels is None:
        return data
    if absent := [column for column in columns if column not in labels]:
        raise ValueError(f"{name} lacks the columns {absent}")
    return data[columns]


def _place(index: list[int], columns: list[Any] | None) -> str:
    if columns is not None:
        return f" in column {columns[index[1]]!r}, row {index[0]}"
    return f" at index {index}" if index else ""
