"""Attributions from a model's gradient with respect to its input."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like._common._precision import widened
from tinygrad_like._tabular._cells import column_names
from tinygrad_like.autograd import enable_grad, grad
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import in_column_order, to_baseline, to_floats


def saliency(model: Any, inputs: Any, target: Any = None, *, batch_size: int = 256) -> Tensor:
    """How strongly an output responds to each input value: the size of its gradient.

    `inputs` is a batch, and the result has its shape. `target` names the output to explain, one
    for all inputs or one for each; by default it is each input's largest.
    """
    network, inputs, columns = _prepare(model, inputs, target, batch_size)
    batches = zip(inputs.split(batch_size), columns.split(batch_size), strict=True)
    return _C.cat([_gradient(model, network, *batch) for batch in batches]).abs()


def integrated_gradients(
    model: Any,
    inputs: Any,
    target: Any = None,
    *,
    baseline: Any = 0.0,
    steps: int = 64,
    batch_size: int = 256,
) -> Tensor:
    """Shares out the change of an output, from `baseline` to each input, among the input's values.

    Each value gets its own change times its mean gradient along the straight path, at `steps`
    points (Sundararajan, Taly and Yan, 2017). The other arguments are those of `saliency`.
    """
    require_count("integrated_gradients", "steps", steps)
    baseline = in_column_order(baseline, column_names(inputs), "baseline")
    network, inputs, columns = _prepare(model, inputs, target, batch_size)
    start = to_baseline(baseline, inputs)
    change: Tensor = widened(inputs) - start
    total = _C.zeros_like(change)
    points = len(inputs) * steps
    for first in range(0, points, batch_size):
        point = _C.arange(first, min(first + batch_size, points))
        row, step = point // steps, point % steps
        share = ((step.to(change.dtype) + 0.5) / steps).reshape(-1, *[1] * (inputs.ndim - 1))
        on_path = (start[row] + share * change[row]).to(inputs.dtype)
        total.index_add_(0, row, widened(_gradient(model, network, on_path, columns[row])))
    return (change * (total / steps)).to(inputs.dtype)


def _check_columns(model: Any, inputs: Any) -> None:
    fitted, given = getattr(model, "feature_names_in_", None), column_names(inputs)
    if fitted is not None and given is not None and list(fitted) != given:
        raise ValueError(f"inputs has the columns {given}; the model was fitted on {list(fitted)}")


def _prepare(model: Any, inputs: Any, target: Any, batch_size: int) -> tuple[Any, Tensor, Tensor]:
    """The function to differentiate, the inputs as a tensor, and the output to explain for each."""
    require_count("explain", "batch_size", batch_size)
    network = _network(model)
    _check_columns(model, inputs)
    inputs = to_floats(inputs, "inputs")
    if inputs.ndim < 2 or len(inputs) == 0:
        raise ValueError(
            f"inputs must be a batch of one or more; got shape {tuple(inputs.shape)}. "
            "For a single input x, pass x[None]"
        )
    batches = inputs.split(batch_size)
    output = _C.cat([_by_class(model, _models.call(network, x.clone()), len(x)) for x in batches])
    return network, inputs, _models.target_columns(model, output, target)


def _network(model: Any) -> Any:
    if not _models.is_estimator(model):
        return model
    if not hasattr(model, "forward"):
        raise TypeError(
            f"this {type(model).__name__} has no gradient. Pass a Module, a function of tensors or "
            "a fitted linear model or MLP from tg.learn; lime_table and lime_image take any model"
        )
    return model.forward


def _by_class(model: Any, output: Any, count: int) -> Tensor:
    """A row of scores for each input. Between an estimator's two classes, those are log-odds."""
    rows = _models.as_rows(output, count)
    if len(_models.class_labels(model) or ()) == rows.shape[1] == 2:
        rows = rows[:, 1:] - rows[:, :1]
    return _models.by_class(model, rows)


def _gradient(model: Any, network: Any, batch: Tensor, columns: Tensor) -> Tensor:
    batch = batch.detach().requires_grad_()
    with enable_grad():
        # A copy, so that a first layer that works in place cannot change the caller's inputs.
        output = _by_class(model, _models.evaluated(network, batch.clone()), len(batch))
        chosen = output.gather(1, columns[:, None]).sum()
    slopes = grad(chosen, batch, allow_unused=True)[0] if chosen.requires_grad else None
    if not isinstance(slopes, Tensor):
        raise ValueError(
            "the model's output has no gradient with respect to its input. Look for detach, argmax "
            "or no_grad in it, or use lime_table or lime_image, which need no gradient"
        )
    return slopes
