"""Calling a Module, a function or a scikit-learn estimator, and choosing one of its outputs."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._atomic import at_exit
from tinygrad_like._tabular._cells import to_array
from tinygrad_like.autograd import no_grad
from tinygrad_like.explain._inputs import to_floats
from tinygrad_like.nn.modules.module import Module


def is_estimator(model: Any) -> bool:
    """Whether the model follows scikit-learn's protocol."""
    return hasattr(model, "predict") and not isinstance(model, Module)


def evaluated(model: Any, batch: Any) -> Any:
    """Calls the model with a Module's dropout and batch statistics off for that time."""
    owner = getattr(model, "__self__", model)  # a method, such as `model.encode`, counts too
    if not isinstance(owner, Module):
        return model(batch)
    with at_exit([(vars(m).update, {"training": m.training}) for m in owner.modules()]):
        owner.eval()
        return model(batch)


def call(model: Any, batch: Any) -> Any:
    """The output of a Module or a function, with no graph. A Module always gets a tensor."""
    with no_grad():
        return evaluated(
            model, to_floats(batch, "the input") if isinstance(model, Module) else batch
        )


def scores(model: Any, batch: Any) -> Tensor:
    """One row of outputs for each input. An estimator gives probabilities if it has them."""
    if not is_estimator(model):
        output = call(model, batch)
    else:
        methods = ("predict_proba", "decision_function", "predict")
        method = next(getattr(model, name) for name in methods if hasattr(model, name))
        output = method(to_array(batch.flatten(1)) if isinstance(batch, Tensor) else batch)
    return by_class(model, as_rows(to_floats(output, "the model's output"), len(batch)))


def as_rows(output: Any, count: int) -> Tensor:
    """A model's output for `count` inputs, as (count, outputs)."""
    if not isinstance(output, Tensor):
        raise TypeError(f"the model must return one tensor; got a {type(output).__name__}")
    if output.ndim not in (1, 2) or len(output) != count:
        raise ValueError(
            f"the model must return (inputs,) or (inputs, outputs); for a batch of {count} it "
            f"returned {tuple(output.shape)}. Is the first dimension of the input the batch?"
        )
    return output.reshape(count, -1)


def by_class(model: Any, output: Tensor) -> Tensor:
    """Gives a classifier's single score, which favours its second class, a column for each."""
    if len(class_labels(model) or ()) == 2 and output.shape[1] == 1:
        return _C.cat([-output, output], dim=1)
    return output


def class_labels(model: Any) -> list[Any] | None:
    """The labels of a fitted classifier, in the order of its outputs."""
    return list(to_array(model.classes_).tolist()) if hasattr(model, "classes_") else None


def target_columns(model: Any, output: Tensor, target: Any) -> Tensor:
    """For each row of `output`, the column that `target` names; by default the largest."""
    count, width = output.shape
    if target is None:
        return output.argmax(1)
    wanted = to_array(target)
    if wanted.shape not in ((), (count,)):
        raise ValueError(f"target must be one class, or {count} of them; got shape {wanted.shape}")
    labels = class_labels(model) or range(width)
    columns = []
    for label in wanted.reshape(-1).tolist():
        if label not in labels:
            raise ValueError(f"target {label!r} is not among the model's outputs, {labels}")
        columns.append(labels.index(label))
    return _C.tensor(columns).expand(count)
