"""pandas and Polars frames and series as arrays. Neither library is imported."""

import sys
from typing import Any

import numpy as np

from tinygrad_like._C import DTypeError

Array = np.ndarray[Any, Any]


def _is_a(data: Any, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], kind))


def _not_numbers(column: Any) -> DTypeError:
    name = "the series" if column.name in (None, "") else f"column {column.name!r}"
    return DTypeError(
        f"tensor: {name} holds {column.dtype} values, not numbers; "
        "drop it, or encode it as numbers first"
    )


# What pandas may infer for the objects in a column, and the dtype that holds such values.
_OBJECT_DTYPES = {"boolean": "boolean", "integer": "Int64"} | dict.fromkeys(
    ("floating", "mixed-integer-float", "decimal", "empty"), "Float64"
)


def _from_pandas(column: Any) -> Array:
    if column.dtype == object:  # Numbers with None among them end up here too.
        kind = sys.modules["pandas"].api.types.infer_dtype(column.dropna())
        column = column.astype(_OBJECT_DTYPES.get(kind, object))
    if column.dtype.kind not in "biuf":
        raise _not_numbers(column)
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    dtype = np.dtype(getattr(column.dtype, "numpy_dtype", column.dtype.type))
    if not column.hasnans:
        return np.asarray(column.to_numpy(dtype))
    return np.asarray(column.to_numpy(dtype if dtype.kind == "f" else float, na_value=np.nan))


def _from_polars(column: Any) -> Array:
    polars = sys.modules["polars"]
    if not (column.dtype.is_numeric() or column.dtype in (polars.Boolean, polars.Null)):
        raise _not_numbers(column)
    if not column.dtype.is_float() and (column.dtype.is_decimal() or column.null_count()):
        column = column.cast(polars.Float64)
    if column.dtype == polars.Int128:  # NumPy has none. The cast raises for what does not fit.
        column = column.cast(polars.Int64)
    return np.asarray(column.to_numpy())


def as_array(data: Any) -> Array:
    """A frame gives one column for each of its own. Missing values become NaN."""
    if _is_a(data, "pandas", "Series"):
        return _from_pandas(data)
    if _is_a(data, "polars", "Series"):
        return _from_polars(data)
    if _is_a(data, "pandas", "DataFrame"):
        columns = [_from_pandas(column) for _, column in data.items()]
    elif _is_a(data, "polars", "DataFrame"):
        columns = [_from_polars(column) for column in data.get_columns()]
    else:
        return np.asarray(data)
    return np.stack(columns).T if columns else np.empty(data.shape)
