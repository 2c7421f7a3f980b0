"""A regression model's fit, above its residuals."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tinygrad_like import _C
from tinygrad_like._tabular._cells import to_array
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import to_floats
from tinygrad_like.plot import _data, _style


def fit(
    model: Any,
    x: Any,
    y: Any,
    *,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """The data and the model's predictions on one axes, and y minus the prediction on another.

    With one numeric feature, that runs across and the model is a curve. Otherwise the prediction
    runs across, and a perfect model would put every point on the diagonal.
    """
    if axes is not None and len(axes) != 2:
        raise ValueError(f"axes must be a pair, for the fit and the residuals; got {len(axes)}")
    actual, ylabel = _data.vector(y, "y"), _data.name_of(y, ylabel, "y")
    _data.check_lengths(x=x, y=actual)
    table = to_array(x)
    if _is_one_feature(table):
        across, xlabel = _data.vector(x, "x"), _data.name_of(x, xlabel, "x")
        predicted = _predictions(_data.predict(model, across[:, None], x), len(actual))
        line_x = _C.linspace(float(across.min()), float(across.max()), 400, dtype=_C.float64)
        line_y = _predictions(_data.predict(model, line_x[:, None], x), len(line_x))
        line_name = "model"
    else:
        if _models.is_estimator(model):
            output = model.predict(table if isinstance(x, _C.Tensor) else x)
        else:
            output = _models.call(model, to_floats(x, "x").clone())
        across = predicted = _predictions(output, len(actual))
        xlabel = f"predicted {ylabel}" if xlabel is None else xlabel
        line_x = line_y = _C.stack([across.min(), across.max()])
        line_name = "perfect prediction"

    if axes is None:
        _, axes = plt.subplots(2, height_ratios=(2, 1), figsize=(6.4, 5.6), layout="constrained")
    top, bottom = axes
    dots: dict[str, Any] = {"s": 18, "color": _style.COLORS[0], "alpha": 0.6, "linewidths": 0}
    points = top.scatter(across.numpy(), actual.numpy(), **dots)
    (line,) = top.plot(line_x.numpy(), line_y.numpy(), color=_style.COLORS[1], linewidth=2)
    _style.legend(top, [(points, "data"), (line, line_name)])
    bottom.scatter(across.numpy(), (actual - predicted).numpy(), **dots)
    bottom.axhline(0, color=_style.COLORS[1], linewidth=2)
    if not bottom.get_shared_x_axes().joined(top, bottom):
        bottom.sharex(top)
    top.tick_params(labelbottom=False)
    _style.finish(bottom, None, xlabel, "residual")
    return _style.finish(top, title, None, ylabel)


def _is_one_feature(table: Any) -> bool:
    """Whether this is one column of numbers with no gaps, which can run across a plot."""
    numeric = table.shape[1:] in ((), (1,)) and table.dtype.kind in "iuf"
    return bool(numeric and to_floats(table, "x", finite=False).isfinite().all())


def _predictions(output: Any, count: int) -> _C.Tensor:
    predicted = _data.vector(output, "the model's output")
    _data.check_lengths(inputs=range(count), predictions=predicted)
    return predicted
