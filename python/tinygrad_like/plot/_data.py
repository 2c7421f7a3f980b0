"""Checking what is to be drawn, and asking a model for its predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._cells import column_names, to_array
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import to_floats

MOST_CLASSES = 100
Names = Sequence[Any] | Mapping[Any, Any] | None


def vector(data: Any, name: str, *, finite: bool = True) -> Tensor:
    """One column of numbers, in float64."""
    values = to_floats(data, name, finite=finite)
    _check_column(tuple(values.shape), name)
    return values.double().reshape(-1)


def label_vector(data: Any, name: str) -> list[Any]:
    """One column of class labels, as Python values."""
    array = to_array(data)
    _check_column(array.shape, name)
    labels = [item.item() if isinstance(item, np.generic) else item for item in array.reshape(-1)]
    for row, label in enumerate(labels):
        # NaN differs from itself, and pandas' NA has no truth value.
        if label is None or (label == label) is not True:
            raise ValueError(f"{name} has a missing value in row {row}; fill it or drop it")
    return labels


def check_lengths(**columns: Any) -> None:
    """Raises unless all are equally long."""
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"these must be equally long, but their lengths are {lengths}")


def classes_of(labels: list[Any]) -> list[Any]:
    """The distinct labels, in order."""
    classes = set(labels)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"there are {len(classes)} different labels, and a plot shows at most {MOST_CLASSES}; "
            "are these scores or measurements, rather than classes?"
        )
    if len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(f"the labels mix text and numbers: {sorted(classes, key=str)}")
    return sorted(classes)


def positions(labels: list[Any], classes: list[Any]) -> Tensor:
    """Each label's index in `classes`."""
    index = {label: i for i, label in enumerate(classes)}
    return _C.tensor([index[label] for label in labels])


def class_names(classes: list[Any], names: Names) -> list[str]:
    """What to call each class. A list of names is indexed by label, if the labels allow it."""
    if names is None:
        return [str(label) for label in classes]
    if not isinstance(names, Mapping):
        indexed = all(label in range(len(names)) for label in classes)
        if not indexed and len(names) != len(classes):
            raise ValueError(f"there are {len(names)} names for the classes {classes}")
        names = dict(enumerate(names) if indexed else zip(classes, names, strict=True))
    return [str(names.get(label, label)) for label in classes]


def name_of(data: Any, given: str | None, default: str | None) -> Any:
    """An axis label: the one given, or that of a Series or a one-column DataFrame."""
    own = (column_names(data) or [getattr(data, "name", None)])[0]
    return next((name for name in (given, own) if name is not None), default)


def predict(model: Any, points: Tensor, like: Any) -> NDArray[Any]:
    """A model's predictions. An estimator gets the points as a DataFrame if `like` is one."""
    if not _models.is_estimator(model):
        dtype = (
            like.dtype if isinstance(like, Tensor) and like.is_floating_point() else points.dtype
        )
        return to_array(_models.call(model, points.to(dtype, copy=True)))
    table: Any = to_array(points)
    like = like.to_frame() if hasattr(like, "to_frame") and like.name is not None else like
    if (columns := column_names(like)) is not None:
        table = type(like)(dict(zip(columns, table.T, strict=True)))
    return np.asarray(model.predict(table))


def _check_column(shape: tuple[int, ...], name: str) -> None:
    if not shape or shape[0] == 0 or shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be one column of one or more values; got shape {shape}")
