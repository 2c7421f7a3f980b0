"""Reductions, scans and softmax."""

from functools import partial

import numpy as np

from ops.record import ALL, BITS, FLOATS, NUMBERS, SCATTERS, WIDENED, Op, T, Temporaries
from ops.sampling import ANY, BROAD, NONZERO, SPARSE, Call, Domain, Scale, resized
from ops.table.special_functions import log_softmax, logsumexp
from tinygrad_like import DTypeError, ShapeError

NEAR_ONE = Domain(0.99, 1.01)  # a product of many thousands of these stays in range
TERMS = Temporaries(1.5, "all the terms are made before they are reduced")
TIES = Temporaries(0.6, "the ties of each result are counted in float32", forward=False)


def over(function):
    """Gives a NumPy reduction PyTorch's arguments; a 0-d tensor has a dimension 0 to reduce."""

    def reference(x, dim=None, keepdim=False, **options):
        return function(x, axis=dim if x.ndim else None, keepdims=keepdim, **options)

    return reference


def along(function):
    """The same for a function of (x, axis) that keeps the shape."""

    def reference(x, dim, **options):
        return function(np.atleast_1d(x), dim, **options).reshape(x.shape)

    return reference


def reduction(
    id, function, dtypes=ALL, domain=ANY, *, dims="any", empty=True, extra=None, **options
):
    """`dims` says what `dim` may be: "any", "some" (not left out), "one" or "one or all"."""
    extra = extra or {}

    def inputs(s):
        x, dim = s.tensor_and_dim(domain=domain, empty=empty)
        choices = [dim]
        if dims in ("any", "some") and x.shape:
            choices.append(s.dims(len(x.shape)))
        if dims in ("any", "one or all"):
            choices.append(None)
        dim = s.pick(*choices)
        return Call(x, **extra) if dim is None else Call(x, dim=dim, keepdim=s.flag(), **extra)

    errors = [(IndexError, Call(T(2, 3), dim=2)), (IndexError, Call(T(2, 3), dim=-3))]
    if dims in ("any", "some"):
        errors.append(((ValueError, RuntimeError), Call(T(2, 3), dim=(0, -2))))
    if not empty:
        errors.append(((ShapeError, IndexError), Call(T(2, 0), dim=1, **extra)))
    options.setdefault("effort", 2)
    return Op(id, over(function), inputs, dtypes, errors, **options)


def scan(id, function, dtypes=ALL, domain=ANY, **options):
    def inputs(s):
        x, dim = s.tensor_and_dim(domain=domain)
        return Call(x, dim=dim)

    return Op(id, along(function), inputs, dtypes, [(IndexError, Call(T(2), dim=1))], **options)


def spread(id, function, ddof=1, **keywords):
    """var and std, over at least two values."""

    def inputs(s):
        x, dim = s.tensor_and_dim(1, empty=False)
        x = s.tensor(resized(x.shape, dim, max(x.shape[dim], 2)))
        dim = s.pick(dim, None, tuple({dim % len(x.shape), 0}))
        return Call(x, dim=dim, keepdim=s.flag(), **keywords)

    def reference(x, dim, keepdim, **_):
        return function(x, axis=dim, keepdims=keepdim, ddof=ddof)

    errors = [(DTypeError, Call(np.arange(3))), (IndexError, Call(T(2), dim=1))]
    return Op(id, reference, inputs, FLOATS, errors, effort=2, memory=[TERMS])


def with_mean(function):
    return lambda x, ddof, **where: (function(x, ddof=ddof, **where), np.mean(x, **where))


def with_index(value, index):
    return lambda x, **where: (value(x, **where), index(x, **where))


def norm(x, p=2, **where):
    if p in (np.inf, -np.inf):
        return (np.max if p > 0 else np.min)(np.abs(x), **where)
    return np.sum(np.abs(x) ** p, **where) ** (1 / p)


def p_norm(p):
    options = {"empty": np.isfinite(p), "extra": {"p": p}, "effort": 1}
    return reduction(f"norm/{p}", norm, FLOATS, NONZERO, memory=[TERMS, WIDENED], **options)


def product_inputs(s, dim_needed=False):
    small = s.scale not in (Scale.WIDE, Scale.LARGE)
    domain = (
        s.pick(Domain(-1, 1, gap=0.5), Domain(-1, 1, gap=0.5, zeros=0.2)) if small else NEAR_ONE
    )
    x, dim = s.tensor_and_dim(domain=domain)
    if not small and x.shape[dim] > 300:  # rounding errors of a product add up, in any order
        x = s.tensor((*resized(x.shape, dim, 300), x.shape[dim] // 300), domain)
        dim %= len(x.shape) - 1
    if dim_needed:
        return Call(x, dim=dim)
    return Call(x) if small and s.flag() else Call(x, dim=dim, keepdim=s.flag())


def whole_tensor(s):
    return Call(s.tensor(s.shape(empty=False)))


def count_inputs(s):
    x, dim = s.tensor_and_dim(1, SPARSE)
    return Call(x, dim=s.pick(dim, None, s.dims(len(x.shape))))


extreme = partial(reduction, empty=False)
position = partial(extreme, dtypes=NUMBERS, dims="one or all", differentiable=False)
NO_ELEMENTS = [((ShapeError, IndexError), Call(T(0)))]

OPS = [
    reduction("sum", np.sum, effort=6),
    reduction("mean", np.mean, FLOATS, effort=3),
    Op(
        "prod",
        over(np.prod),
        product_inputs,
        ALL,
        [(IndexError, Call(T(2), dim=1))],
        memory=[Temporaries(3, "the products before and after each element", forward=False)],
    ),
    extreme("amax", np.max, effort=4, memory=[TIES]),
    extreme("amin", np.min, memory=[TIES]),
    extreme("max/dim", with_index(np.max, np.argmax), dims="one", memory=[SCATTERS]),
    extreme("min/dim", with_index(np.min, np.argmin), dims="one", memory=[SCATTERS]),
    Op("max", np.max, whole_tensor, ALL, NO_ELEMENTS),
    Op("min", np.min, whole_tensor, ALL, NO_ELEMENTS),
    Op("max/pair", np.maximum, lambda s: Call(*s.tensors(ANY, ANY)), ALL),
    Op("min/pair", np.minimum, lambda s: Call(*s.tensors(ANY, ANY)), ALL),
    position("argmax", np.argmax, effort=4),
    position("argmin", np.argmin),
    reduction("any", np.any, ALL, Domain(-3, 3, zeros=0.9), differentiable=False),
    reduction("all", np.all, ALL, Domain(1, 3, zeros=0.1), differentiable=False),
    Op("count_nonzero", over(np.count_nonzero), count_inputs, ALL, differentiable=False),
    spread("var", np.var),
    spread("var/biased", np.var, 0, unbiased=False),
    spread("std/correction", np.std, 0.5, correction=0.5),
    spread("std", np.std),
    spread("var_mean", with_mean(np.var)),
    spread("std_mean", with_mean(np.std)),
    reduction("norm", norm, FLOATS, NONZERO),
    *[p_norm(p) for p in (1, 3, np.inf, -np.inf)],
    reduction(
        "logsumexp",
        logsumexp,
        ALL,
        BROAD,
        dims="some",
        memory=[TERMS, WIDENED, Temporaries(1, "integers are converted to float32 first", BITS)],
    ),
    scan(
        "softmax",
        lambda x, dim: np.exp(log_softmax(x, dim)),
        FLOATS,
        BROAD,
        fused=True,
        effort=4,
        memory=[WIDENED],
    ),
    scan("log_softmax", log_softmax, FLOATS, BROAD, fused=True, effort=4, memory=[WIDENED]),
    scan("cumsum", np.cumsum, effort=2),
    Op("cumprod", along(np.cumprod), partial(product_inputs, dim_needed=True), ALL),
]
