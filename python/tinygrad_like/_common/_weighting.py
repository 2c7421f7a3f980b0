"""Products in which a weight of 0 means "leave this out"."""

from tinygrad_like._C import Tensor


def muted(values: Tensor, weight: Tensor) -> Tensor:
    """`values`, with 0 for each infinity or NaN whose weight is 0.

    Finite values stay, since they are the weight's gradient.
    """
    return values.where(weight.logical_or(values.isfinite()), 0)


def weighted(weight: Tensor, values: Tensor) -> Tensor:
    """Their product, which is 0 and has finite gradients where 0 meets an infinite value."""
    return weight * muted(values, weight)
