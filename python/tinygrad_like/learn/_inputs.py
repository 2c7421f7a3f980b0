"""From users' tables to tensors, with errors that name the column at fault."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._cells import title, to_array, to_numbers
from tinygrad_like._tensor._tables import Array

_FILL = "drop those rows, or fill them in with scikit-learn's SimpleImputer"
_MOST_SPARSE_CELLS = 1 << 27  # 1 GiB of float64


def read_features(estimator: Any, X: Any, *, reset: bool, allow_nd: bool = False) -> Tensor:
    """X as finite floats, perhaps in the caller's memory. `reset` records its columns."""
    if not reset:
        check_is_fitted(estimator)
    if hasattr(type(X), "collect"):
        raise TypeError("X is a lazy frame; pass X.collect()")
    # Wrong names come first, since they would explain any other fault in a frame.
    if is_frame := hasattr(X, "columns"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    values = _finite_numbers(X, "X", estimator=estimator, allow_nd=allow_nd)
    if not is_frame:
        validate_data(estimator, values, reset=reset, skip_check_array=True)
    return _C.as_tensor(values)


def read_targets(y: Any, rows: int) -> Tensor:
    """A regression's y in float64, with one dimension or two."""
    _require_y(y)
    values = _finite_numbers(y, "y", ensure_2d=False)
    _require_rows("y", values, rows)
    return _C.tensor(values, dtype=_C.float64)


def read_labels(y: Any, rows: int, classes: Array | None = None) -> tuple[Array, Tensor]:
    """The sorted classes, unless they are given, and each label's position among them."""
    _require_y(y)
    labels = column_or_1d(to_array(y), warn=True)
    _require_rows("y", labels, rows)
    unusable = np.flatnonzero(~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels))
    if len(unusable):
        raise ValueError(
            f"{title(y, 'y', 0)} has a missing (NaN) or infinite label in row {unusable[0]}; "
            "drop the rows without a label"
        )
    if labels.dtype == object:
        texts = [isinstance(label, str) for label in labels]
        if not any(texts):
            labels = np.array(labels.tolist())
        elif not all(texts):
            raise ValueError(f"{title(y, 'y', 0)} mixes text and numbers; use labels of one kind")
    check_classification_targets(labels)
    found, positions = np.unique(labels, return_inverse=True)
    if classes is None:
        return found, _C.tensor(positions)
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in position_of]:
        raise ValueError(f"y has the labels {unknown}, which are not among the classes {classes}")
    return classes, _C.tensor([position_of[label] for label in found.tolist()])[positions]


def read_weights(sample_weight: Any, rows: int) -> Tensor:
    """One float64 weight for each row: 1 by default."""
    if sample_weight is None:
        return _C.ones(rows, dtype=_C.float64)
    if np.isscalar(sample_weight):
        sample_weight = [sample_weight] * rows
    weights = read_numbers(sample_weight, "sample_weight", (rows,))
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and not all can be zero")
    return weights


def read_numbers(data: Any, name: str, shape: tuple[int, ...]) -> Tensor:
    """An argument that must be finite numbers of this shape, in float64."""
    values = _finite_numbers(data, name, ensure_2d=False, allow_nd=True)
    if values.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, got {values.shape}")
    return _C.tensor(values, dtype=_C.float64)


def in_class_order(given: Any, name: str, classes: Array, default: float | None = None) -> Any:
    """A dict's, a Series' or a frame's values by their labels, in the order of `classes`.

    `default` stands for a class that is not named. Anything without labels is left as it is.
    """
    labels = classes.tolist()
    axes = [given.keys()] if isinstance(given, Mapping) else getattr(given, "axes", [])
    if all(isinstance(keys, pd.RangeIndex) and (keys.start, keys.step) == (0, 1) for keys in axes):
        return given
    for keys in axes:
        absent = [label for label in labels if label not in keys]
        unknown = [key for key in keys if key not in labels]
        # A spare label alone is fine, since a fold of the data may lack a rare class.
        if absent and (unknown or default is None):
            raise ValueError(
                f"{name} is labelled {list(keys)}, but the classes are {labels}; correct its labels"
            )
    if isinstance(given, pd.DataFrame):
        return given.reindex(index=labels, columns=labels)
    by_label = dict(given.items())
    return [by_label.get(label, default) for label in labels]


def _require_y(y: Any) -> None:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")


def _require_rows(name: str, values: Array, rows: int) -> None:
    if len(values) != rows:
        raise ValueError(
            f"inconsistent numbers of samples: X has {rows} rows and {name} has {len(values)}"
        )


def _finite_numbers(data: Any, name: str, **options: Any) -> Array:
    """An array of float32, if that holds the values exactly, or else of float64."""
    values = to_numbers(_dense(data, name) if hasattr(data, "toarray") else data, name)
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    table: Array = check_array(
        values, dtype=dtype, ensure_all_finite=False, input_name=name, **options
    )
    # A finite sum clears the whole table in one pass.
    if not _C.as_tensor(table).sum().isfinite():
        _require_finite(table.reshape(len(table), -1), data, name)
    return table


def _dense(matrix: Any, name: str) -> Array:
    """A sparse matrix, such as OneHotEncoder gives, with its zeros written out."""
    if math.prod(matrix.shape) > _MOST_SPARSE_CELLS:
        raise ValueError(
            f"{name} is sparse with the shape {matrix.shape}, which is too large to make dense; "
            f"reduce its columns, for example with TruncatedSVD, or pass {name}.toarray()"
        )
    return np.asarray(matrix.toarray())


def _require_finite(table: Array, data: Any, name: str) -> None:
    wrong = ~np.isfinite(table)
    if not wrong.any():
        return
    first, *more = np.flatnonzero(wrong.any(0))
    row = wrong[:, first].argmax()
    what = "a missing value (NaN)" if np.isnan(table[row, first]) else "an infinite value"
    also = ", ".join(title(data, name, j) for j in more[:5]) + (", ..." if more[5:] else "")
    raise ValueError(
        f"{title(data, name, first)} has {what} in row {row}; {_FILL}"
        + (f". Also not finite: {also}" if more else "")
    )
