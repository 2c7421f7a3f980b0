"""Pictures of classes: where they lie, where a model divides them, and which it confuses."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like._tabular._cells import column_names
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import to_floats
from tinygrad_like.plot import _data, _style
from tinygrad_like.plot._style import COLORS, LITERAL, nth

GRID = 300  # points along each side of a decision boundary's picture
MOST_WRITTEN = 20  # a confusion matrix with more classes has no room for numbers


def histogram(
    values: Any,
    labels: Any,
    *,
    bins: int = 30,
    thresholds: Any = (),
    names: _data.Names = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str = "count",
    ax: Axes | None = None,
) -> Figure:
    """A histogram of `values` for each class, on shared bins, with a line at each threshold."""
    require_count("histogram", "bins", bins)
    x, y = _data.vector(values, "values"), _data.label_vector(labels, "labels")
    _data.check_lengths(values=x, labels=y)
    classes = _data.classes_of(y)
    shown_names, class_of = _data.class_names(classes, names), _data.positions(y, classes)
    cuts = to_floats(thresholds, "thresholds").reshape(-1).tolist()
    edges = _edges(x, bins)

    ax = _style.axes_or_new(ax)
    entries: list[tuple[Artist, Any]] = []
    for i, name in enumerate(shown_names):
        color = nth(COLORS, i)
        drawn: Any = ax.hist(
            x[class_of == i].numpy(),
            edges,
            histtype="stepfilled",
            facecolor=to_rgba(color, 0.35),
            edgecolor=color,
            hatch=nth(_style.HATCHES, i),
        )
        entries.append((drawn[2][0], name))
    for i, cut in enumerate(cuts):
        line = ax.axvline(cut, color="black", linestyle=nth(_style.LINES, i + 1))
        entries.append((line, f"threshold {cut:.4g}"))
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    _style.legend(ax, entries, _data.name_of(labels, None, None))
    return _style.finish(ax, title, _data.name_of(values, xlabel, "value"), ylabel)


def decision_boundary(
    model: Any,
    x: Any,
    y: Any,
    *,
    names: _data.Names = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The points `x`, of shape (n, 2), over the regions that the model gives to each class.

    The model is an estimator, or a Module or a function that returns a score for each class, one
    logit, one probability or labels.
    """
    points, labels = to_floats(x, "x").double(), _data.label_vector(y, "y")
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"x must have two columns, one for each axis; got {tuple(points.shape)}")
    _data.check_lengths(x=points, y=labels)
    across, up = _span(points[:, 0]), _span(points[:, 1])
    grid = _C.stack(_C.meshgrid(across, up, indexing="xy"), dim=-1).reshape(-1, 2)
    output = [_data.predict(model, rows, x) for rows in grid.split(10 * GRID)]
    decided = _decisions(model, output, _data.classes_of(labels))
    classes = _data.classes_of(labels + decided)
    shown_names, class_of = _data.class_names(classes, names), _data.positions(labels, classes)
    regions = _data.positions(decided, classes).reshape(GRID, GRID).numpy()

    ax = _style.axes_or_new(ax)
    tints = ListedColormap([to_rgba(nth(COLORS, i), 0.2) for i in range(len(classes))])
    extent = (float(across[0]), float(across[-1]), float(up[0]), float(up[-1]))
    layout: dict[str, Any] = {"extent": extent, "origin": "lower"}
    limits: dict[str, Any] = {"vmin": -0.5, "vmax": len(classes) - 0.5}
    ax.imshow(regions, tints, aspect="auto", interpolation="nearest", **limits, **layout)
    entries: list[tuple[Artist, Any]] = []
    for i, name in enumerate(shown_names):
        if (inside := regions == i).any() and not inside.all():
            ax.contour(inside, [0.5], colors="dimgray", linewidths=0.8, **layout)
        members = points[class_of == i].numpy()
        dots = ax.scatter(
            members[:, 0],
            members[:, 1],
            s=26,
            color=nth(COLORS, i),
            marker=nth(_style.MARKERS, i),
            edgecolors="white",
            linewidths=0.4,
            zorder=3,
        )
        entries.append((dots, name))
    _style.legend(ax, entries, _data.name_of(y, None, "class"), beside=True)
    first, second = column_names(x) or ("feature 0", "feature 1")
    return _style.finish(
        ax, title, first if xlabel is None else xlabel, second if ylabel is None else ylabel
    )


def confusion_matrix(
    true: Any,
    predicted: Any,
    *,
    names: _data.Names = None,
    normalize: bool = False,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """How often each true class (a row) got each prediction; as shares with `normalize`."""
    true, predicted = _data.label_vector(true, "true"), _data.label_vector(predicted, "predicted")
    _data.check_lengths(true=true, predicted=predicted)
    classes = _data.classes_of(true + predicted)
    shown_names, size = _data.class_names(classes, names), len(classes)
    cells = _data.positions(true, classes) * size + _data.positions(predicted, classes)
    table = cells.bincount(minlength=size * size).reshape(size, size)
    if normalize:
        table = table / table.sum(1, keepdim=True).clamp_min(1)

    side = min(3.6 + 0.22 * size, 14)
    ax = _style.axes_or_new(ax, (side + 0.9, side))
    darkest = 1 if normalize else int(table.max())
    image = ax.imshow(table.numpy(), "Blues", vmin=0, vmax=darkest)
    ax.figure.colorbar(image, label="share of the true class" if normalize else "count", shrink=0.8)
    for row, values in enumerate(table.tolist() if size <= MOST_WRITTEN else ()):
        for column, value in enumerate(values):
            color = "white" if value > 0.55 * darkest else "black" if value else "gray"
            text = f"{value:.0%}" if normalize else str(value)
            points = 10 if size <= 6 else 8
            ax.text(column, row, text, color=color, ha="center", va="center", fontsize=points)
    slanted = max(map(len, shown_names)) * size > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(size), shown_names, **(slant if slanted else {}), **LITERAL)
    ax.set_yticks(range(size), shown_names, **LITERAL)
    return _style.finish(ax, title, "predicted class", "true class")


def _edges(x: Tensor, bins: int) -> list[float]:
    """Whole numbers get bins of a whole width, so that no bin catches more of them than another."""
    low, high = float(x.min()), float(x.max())
    if low == high:
        return [low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20]
    if (x % 1 == 0).all() and max(-low, high) < 1e15:
        width = (high - low) // bins + 1
        return [low - 0.5 + width * i for i in range(int((high - low) // width) + 2)]
    return [low + (high - low) * i / bins for i in range(bins)] + [high]


def _span(values: Tensor) -> Tensor:
    low, high = float(values.min()), float(values.max())
    margin = 0.08 * (high - low) or 0.5
    return _C.linspace(low - margin, high + margin, GRID, dtype=_C.float64)


def _decisions(model: Any, batches: list[NDArray[Any]], classes: list[Any]) -> list[Any]:
    """The label that the model's output stands for, at each point."""
    if _models.is_estimator(model) or (batches[0].dtype.kind != "f" and batches[0].ndim == 1):
        return [label for batch in batches for label in _data.label_vector(batch, "the output")]
    scores = _C.cat([to_floats(batch, "the model's output") for batch in batches])
    scores = _models.as_rows(scores, GRID * GRID)
    if scores.shape[1] > 1:
        count, choices = scores.shape[1], scores.argmax(1)
    elif set(scores.unique().tolist()) <= set(classes):
        return list(scores[:, 0].tolist())
    else:
        is_probability = ((scores >= 0) & (scores <= 1)).all()
        count, choices = 2, (scores[:, 0] > (0.5 if is_probability else 0)).long()
    if len(classes) == count:
        return [classes[choice] for choice in choices.tolist()]
    if all(label in range(count) for label in classes):
        return list(choices.tolist())
    raise ValueError(f"the model tells {count} classes apart, but y has the labels {classes}")
