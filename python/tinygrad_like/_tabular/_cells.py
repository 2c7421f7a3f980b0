"""Users' tables as arrays of numbers, with errors that name the cell at fault.

`tg.learn`, `tg.explain` and `tg.plot` read their data here. Neither pandas nor Polars is imported.
"""

import contextlib
import datetime
import sys
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, Tensor
from tinygrad_like._tensor import _tables
from tinygrad_like._tensor._limits import finfo
from tinygrad_like._tensor._tables import Array

_NUMERIC = "biufc"
_NARROW_FLOATS = (_C.bfloat16, _C.float16, _C.float32)


def column_names(data: Any) -> list[Any] | None:
    """A DataFrame's column names, or None for anything else."""
    return list(data.columns) if hasattr(data, "columns") else None


def columns_of(table: Any) -> list[Array]:
    """The columns of a DataFrame or of an array of rows."""
    if isinstance(table, np.ndarray):
        return list(table.T)
    columns = [c for _, c in table.items()] if hasattr(table, "items") else table.get_columns()
    return list(map(np.asarray, columns))


def epsilons(data: Any, read: Tensor) -> Tensor:
    """The precision in which each column of `data` was given, or one for them all.

    `read` holds its values, perhaps in a wider dtype. Integers are as exact as float64.
    """
    dtypes = data.dtypes if column_names(data) else [getattr(data, "dtype", read.dtype)]
    names = [str(getattr(dtype, "name", dtype)).lower() for dtype in dtypes]
    given = [next((d for d in _NARROW_FLOATS if d.name in name), _C.float64) for name in names]
    return _C.tensor([finfo(dtype).eps for dtype in given], dtype=_C.float64)


def title(data: Any, name: str, column: Any) -> str:
    """What to call a column of the argument `name` in a message."""
    if (names := column_names(data)) is not None:
        return f"column {names[column]!r} of {name}"
    if getattr(data, "name", None):
        return f"{name} (column {data.name!r})"
    return name if to_array(data).ndim < 2 else f"column {column} of {name}"


def to_array(data: Any) -> Array:
    """Any values, text included, as a NumPy array."""
    if isinstance(data, Tensor):
        return np.asarray((data.float() if data.dtype == _C.bfloat16 else data).detach().cpu())
    if np.ma.is_masked(data):
        data = data.tolist()  # with None for what is masked
    if not isinstance(data, list | tuple):
        return np.asarray(data)
    # Such as a list of losses that still have their graphs.
    items = [to_array(item) if isinstance(item, Tensor) else item for item in data]
    values = np.asarray(items)
    if values.dtype.kind != "U":
        return values
    # NumPy spells out the numbers and NaNs of a list that also holds text.
    originals = np.asarray(items, dtype=object)
    return values if all(isinstance(item, str) for item in originals.flat) else originals


def to_numbers(data: Any, name: str) -> Array:
    """An array of numbers, with NaN for whatever marks a gap. Raises for text and dates."""
    if column_names(data):
        with contextlib.suppress(DTypeError):  # If it fails, the cells below will show why.
            return _tables.as_array(data)
        return _join(columns_of(data), data, name)
    values = to_array(data)
    if values.dtype.kind in _NUMERIC or not values.size:
        return values
    columns = list(values.reshape(len(np.atleast_1d(values)), -1).T)
    return _join(columns, data, name).reshape(values.shape)


def _join(columns: list[Array], data: Any, name: str) -> Array:
    others = [j for j, column in enumerate(columns) if column.dtype.kind not in _NUMERIC]
    # Digits kept as text are blamed last, since one word turns a whole NumPy array into text.
    for is_wrong in (_is_word_or_date, lambda value: isinstance(value, str | bytes)):
        for j in others:
            for row, value in enumerate(columns[j]):
                if is_wrong(value):
                    raise ValueError(f"{title(data, name, j)} {_complaint(value, row)}")
    gap = getattr(sys.modules.get("pandas"), "NA", None)
    for j in others:
        try:
            columns[j] = np.array([None if v is gap else v for v in columns[j]], np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{title(data, name, j)} does not hold numbers: {error}") from error
        if columns[j].ndim > 1:
            raise TypeError(f"{title(data, name, j)} holds lists; give each item its own column")
    return np.stack(columns).T


def _is_word_or_date(value: object) -> bool:
    if not isinstance(value, str | bytes):
        return isinstance(
            value, np.datetime64 | np.timedelta64 | datetime.date | datetime.timedelta
        )
    try:
        float(value)
    except ValueError:
        return True
    return False


def _complaint(value: object, row: int) -> str:
    if isinstance(value, str | bytes):
        return (
            f"holds text, such as {str(value)[:40]!r} in row {row}; convert it to numbers, "
            "encode it with scikit-learn's OneHotEncoder, or drop it"
        )
    return f"holds dates or times, such as {value}; convert it to a number, such as days"
