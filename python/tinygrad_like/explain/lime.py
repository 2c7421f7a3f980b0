"""LIME (Ribeiro, Singh and Guestrin, 2016): explain one answer of any model by a linear one.

Hide random parts of the input, ask the model each time, and fit its answers with one weight for
each part. The samples that hide least count most.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinygrad_like import _C, linalg
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like._tabular._cells import column_names, columns_of, to_array
from tinygrad_like._tabular._scaling import Scaling
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import in_column_order, to_baseline, to_floats, to_image

KERNEL_WIDTH = 0.75  # a sample that hides this share of the parts counts 1/e as much as the input
RIDGE = 1e-3
GRID = 7  # patches along each side of an image


@dataclasses.dataclass(frozen=True, eq=False)
class Explanation:
    """The linear model that imitates a model near one input."""

    target: Any  # the class or the output that is explained
    output: float  # the model's answer for the whole input
    names: list[str]  # of the parts: a table's columns or an image's segments
    weights: Tensor  # what showing each part adds to the output
    intercept: float  # the linear model's answer with every part hidden
    r2: float  # the share of the answers' variance that the linear model explains
    attribution: Tensor  # the weights, laid out by column or by pixel

    def top(self, count: int = 10) -> list[tuple[str, float]]:
        """The names and weights of the parts that matter most, for or against."""
        require_count("top", "count", count)
        parts = zip(self.names, self.weights.tolist(), strict=True)
        return sorted(parts, key=lambda part: -abs(part[1]))[:count]

    def __str__(self) -> str:
        heading = f"output {self.target!r} is {self.output:.4g}; linear fit R² {self.r2:.2f}"
        return "\n".join([heading, *(f"{weight:+11.4g}  {name}" for name, weight in self.top())])


def lime_table(
    model: Any,
    row: Any,
    data: Any,
    target: Any = None,
    *,
    samples: int = 5000,
    batch_size: int = 1024,
    generator: Generator | None = None,
) -> Explanation:
    """What each value in `row` adds to the output, over the values that its column has in `data`.

    `model` is a Module, a function or a scikit-learn estimator. It gets tables of the same kind as
    `data`, so a pipeline may see text columns and gaps. `target` is the class or output to
    explain, by default the largest.
    """
    table = data if hasattr(data, "columns") else to_array(data)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(f"data must be a table of rows and columns; got shape {table.shape}")
    columns = column_names(data)
    values = _row_values(row, columns, table.shape[1])
    columns = columns or [f"column {j}" for j in range(len(values))]
    names = [f"{column} = {_as_text(value)}" for column, value in zip(columns, values, strict=True)]
    shown = _draw_shown(samples, len(values), generator)
    ordinary = _ordinary_rows(table)
    donors = ordinary[_C.randint(0, len(ordinary), (samples,), generator=generator)]

    def ask(batch: slice) -> Tensor:
        # All the hidden values of a sample come from one other row, so they suit each other.
        mixed = _mix(table, to_array(donors[batch]), to_array(shown[batch]), values)
        return _models.scores(model, _C.tensor(mixed) if isinstance(data, Tensor) else mixed)

    return _fit(model, ask, shown, target, names, _C.arange(len(names)), batch_size)


def lime_image(
    model: Any,
    image: Any,
    target: Any = None,
    *,
    segments: Any = None,
    baseline: Any = 0.0,
    samples: int = 1000,
    batch_size: int = 64,
    generator: Generator | None = None,
) -> Explanation:
    """What each segment of one image adds to the output, over `baseline` in its place.

    `segments` gives each pixel an integer, (height, width); by default it is a 7 by 7 grid.
    `model` and `target` are as in `lime_table`. An estimator gets each image as one row.
    """
    image = to_image(image, "image")
    blank = to_baseline(baseline, image)
    size = tuple(image.shape[-2:])
    segments = _grid(*size) if segments is None else _C.tensor(to_array(segments))
    if tuple(segments.shape) != size or segments.is_floating_point():
        raise ValueError(
            f"segments must hold an integer for each pixel, {size}; "
            f"got {segments.dtype} of shape {tuple(segments.shape)}"
        )
    labels, part_of_pixel = segments.unique(return_inverse=True)
    shown = _draw_shown(samples, len(labels), generator)

    def ask(batch: slice) -> Tensor:
        visible = shown[batch][:, part_of_pixel]
        visible = visible[:, None] if image.ndim == 3 else visible
        return _models.scores(model, _C.where(visible, image, blank))

    names = [f"segment {label}" for label in labels.tolist()]
    return _fit(model, ask, shown, target, names, part_of_pixel, batch_size)


def _ordinary_rows(table: Any) -> Tensor:
    """The rows without wild numbers, whose answers would drown every weight; or all, if few."""
    rows = _C.arange(len(table))
    columns = [column for column in columns_of(table) if column.dtype.kind in "iuf"]
    if not columns:
        return rows
    x = _C.tensor(np.stack(columns, 1, dtype=np.float64))
    known = x.isfinite()
    x = x.where(known, x.gather(0, known.long().argmax(0, keepdim=True)).nan_to_num(0, 0, 0))
    fences = Scaling.of(x).tamed(x).fences
    if fences is None:
        return rows
    ordinary = rows[((x == x.clamp(*fences)) | ~known).all(1)]
    return ordinary if 2 * len(ordinary) >= len(rows) else rows


def _draw_shown(samples: int, parts: int, generator: Generator | None) -> Tensor:
    """Which parts each sample shows. The first shows them all."""
    require_count("explain", f"with {parts} parts to weigh, samples", samples, least=5 * parts)
    share = _C.rand(samples, 1, generator=generator)
    shown = _C.rand(samples, parts, generator=generator) < share
    shown[0] = True
    return shown


def _fit(
    model: Any,
    ask: Callable[[slice], Tensor],
    shown: Tensor,
    target: Any,
    names: list[str],
    layout: Tensor,
    batch_size: int,
) -> Explanation:
    """Weighted least squares from the parts that are shown to the model's answers."""
    require_count("explain", "batch_size", batch_size)
    column = int(_models.target_columns(model, ask(slice(0, 1)), target))
    batches = (slice(first, first + batch_size) for first in range(0, len(shown), batch_size))
    answers = _C.cat([ask(batch)[:, column].double() for batch in batches])

    x, y = shown.double(), answers - answers[0]
    closeness = (-(((1 - x.mean(1)) / KERNEL_WIDTH) ** 2)).exp()
    x_mean, y_mean = closeness @ x / closeness.sum(), closeness @ y / closeness.sum()
    x, y = (x - x_mean) * closeness.sqrt()[:, None], (y - y_mean) * closeness.sqrt()
    weights = linalg.solve(x.T @ x + RIDGE * _C.eye(len(names), dtype=x.dtype), x.T @ y)

    spread, unexplained = float(y @ y), float((y - x @ weights).square().sum())
    labels = _models.class_labels(model)
    return Explanation(
        target=column if labels is None else labels[column],
        output=float(answers[0]),
        names=names,
        weights=weights,
        intercept=float(answers[0] + y_mean - x_mean @ weights),
        r2=1 - unexplained / spread if spread else 1.0,
        attribution=weights[layout],
    )


def _row_values(row: Any, columns: list[Any] | None, width: int) -> list[Any]:
    if isinstance(row, Mapping) and columns is not None:
        if absent := [column for column in columns if column not in row]:
            raise ValueError(f"row lacks the columns {absent}")
        return [row[column] for column in columns]
    row = in_column_order(row, columns, "row")
    row = row.rows() if hasattr(type(row), "rows") else row  # Polars, with its gaps as None
    values = np.asarray(to_array(row) if isinstance(row, Tensor) else row, dtype=object)
    if values.shape not in ((width,), (1, width)):
        raise ValueError(f"row must be one row of {width} values; got shape {values.shape}")
    return list(values.reshape(-1))


def _mix(table: Any, donors: Any, shown: Any, values: list[Any]) -> Any:
    """The donors' rows of the table, with `values` in the places that are shown."""
    if isinstance(table, np.ndarray):
        if table.dtype.kind in "biuf":
            row = to_array(to_floats(values, "row", finite=False))
            row = row.astype(table.dtype) if table.dtype.kind == "f" else row
        else:
            row = np.array(values, dtype=object)
        return np.where(shown, row, table[donors])
    if not hasattr(table, "iloc"):  # a Polars frame
        rows = zip(table[donors].rows(), shown.tolist(), strict=True)
        cells = [[v if s else d for v, d, s in zip(values, *row, strict=True)] for row in rows]
        return type(table)(cells, table.columns, orient="row", infer_schema_length=None)
    mixed = table.iloc[donors].reset_index(drop=True)
    for j, value in enumerate(values):
        mixed.isetitem(j, mixed.iloc[:, j].mask(shown[:, j], value))
    return mixed


def _as_text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)


def _grid(height: int, width: int) -> Tensor:
    rows, columns = _C.arange(height) * GRID // height, _C.arange(width) * GRID // width
    return rows[:, None] * GRID + columns
