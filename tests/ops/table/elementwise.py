"""Arithmetic, mathematical functions, comparisons, activations and elementwise losses."""

import operator
from functools import partial

import numpy as np

from ops.record import ALL, BITS, FLOATS, INTEGERS, NUMBERS, Op, T
from ops.sampling import ANY, BROAD, NONZERO, POSITIVE, PROBABILITY, SPARSE, UNIT, Call, Domain
from ops.table import special_functions as special
from ops.table.special_functions import sigmoid, softplus
from tinygrad_like import DTypeError, ShapeError


def elementwise(id, reference, domains, dtypes=ALL, extra=(), **options):
    """`extra` are the plain arguments after the tensors: a tuple, or a dict of keywords."""
    args, kwargs = ((), extra) if isinstance(extra, dict) else (extra, {})
    errors = []
    if len(domains) > 1:
        mismatched = [T(2, 3)] * (len(domains) - 1) + [T(4)]
        errors.append((ShapeError, Call(*mismatched, *args, **kwargs)))
    if id.startswith("bitwise"):
        errors.append((DTypeError, Call(*[np.ones(2, "float32")] * len(domains))))
    options.setdefault("arity", len(domains) if "float32" in dtypes else 0)

    def inputs(s):
        return Call(*s.tensors(*domains), *args, **kwargs)

    return Op(id, reference, inputs, dtypes, errors, **options)


def unary(id, reference, domain=ANY, dtypes=ALL, **options):
    return elementwise(id, reference, [domain], dtypes, **options)


def binary(id, reference, left=ANY, right=ANY, dtypes=ALL, **options):
    return elementwise(id, reference, [left, right], dtypes, **options)


def activation(id, reference, *extra, dtypes=FLOATS, **options):
    return unary(id, reference, BROAD, dtypes, extra=extra, signed_zero=False, **options)


def loss(id, reference, left=ANY, right=ANY, **options):
    return binary(id, reference, left, right, FLOATS, signed_zero=False, **options)


def with_number(id, reference, number, domain=ANY, dtypes=NUMBERS, **options):
    return unary(id, reference, domain, dtypes, extra=(number,), **options)


def reflected(name, reference, number, domain=ANY, dtypes=NUMBERS):
    """`number <op> tensor`, through Python's operator."""
    flipped = {"extra": (number,), "call": lambda _, x, n: reference(n, x), "arity": 0}
    return unary(f"{name}/reflected", lambda x, n: reference(n, x), domain, dtypes, **flipped)


predicate = partial(unary, differentiable=False)
comparison = partial(binary, left=SPARSE, right=SPARSE, differentiable=False)
bitwise = partial(binary, left=BROAD, right=BROAD, dtypes=BITS, differentiable=False)
shift = partial(bitwise, right=Domain(0, 5), dtypes=INTEGERS)
division = partial(binary, left=BROAD, right=NONZERO, dtypes=NUMBERS)


def whole(function):
    """Rounding leaves integers as they are."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


def truncated_quotient(a, b, rounding_mode):
    return np.trunc(a / b).astype(a.dtype)


def power(a, b):
    return np.power(a, b)  # `**` takes a square root for 0.5, which differs at -0 and -inf


def elu(x, alpha, width=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x / width))


def gelu_tanh(x):
    return x * sigmoid(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))


def huber(a, b, delta):
    distance = np.abs(a - b)
    return np.where(distance < delta, distance**2 / 2, delta * (distance - delta / 2))


def binary_cross_entropy(p, t):
    return -t * np.maximum(np.log(p), -100) - (1 - t) * np.maximum(np.log1p(-p), -100)


def xlogy(x, y):
    return np.where((x == 0) & ~np.isnan(y), 0.0, x * np.log(y))


def selection(s):
    a, b = s.tensors(ANY, ANY)
    return Call(s.mask(s.broadcastable(np.broadcast_shapes(a.shape, b.shape))), a, b)


def masked(s, value):
    x = s.tensor(s.shape())
    return Call(x, s.mask(s.broadcastable(x.shape)), value)


def masked_fill(x, mask, value):
    return np.where(mask, value, x).astype(x.dtype)


UNSIGNED = {"signed_zero": False}
COMPOSITE = {"dtypes": FLOATS, "arity": 0}  # several roundings: no bound on the relative error

OPS = [
    unary("neg", np.negative, dtypes=NUMBERS),
    unary("abs", np.abs, dtypes=NUMBERS),
    unary("sign", lambda x: np.sign(np.nan_to_num(x)), dtypes=NUMBERS, **UNSIGNED),
    unary("reciprocal", lambda x: 1 / x, NONZERO),
    unary("square", np.square, dtypes=NUMBERS),
    unary("sqrt", np.sqrt, POSITIVE),
    unary("rsqrt", lambda x: 1 / np.sqrt(x), POSITIVE),
    unary("exp", np.exp),
    unary("exp2", np.exp2),
    unary("expm1", np.expm1),
    unary("log", np.log, POSITIVE),
    unary("log2", np.log2, POSITIVE),
    unary("log10", np.log10, POSITIVE),
    unary("log1p", np.log1p, Domain(-0.8, 4)),
    unary("sin", np.sin, BROAD),
    unary("cos", np.cos, BROAD),
    unary("tan", np.tan, Domain(-1.3, 1.3)),
    unary("asin", np.arcsin, UNIT),
    unary("acos", np.arccos, UNIT),
    unary("atan", np.arctan),
    unary("sinh", np.sinh),
    unary("cosh", np.cosh),
    unary("tanh", np.tanh),
    unary("asinh", np.arcsinh),
    unary("acosh", np.arccosh, Domain(1.2, 5)),
    unary("atanh", np.arctanh, UNIT),
    unary("erf", special.erf),
    unary("erfc", special.erfc),
    unary("erfinv", special.erfinv, UNIT),
    unary("floor", whole(np.floor), dtypes=NUMBERS),
    unary("ceil", whole(np.ceil), dtypes=NUMBERS),
    unary("round", whole(np.rint), dtypes=NUMBERS),
    # In float32 a value next to a step can land on either side of it.
    *[
        unary(
            f"round/{n}", np.round, BROAD, ("float64",), extra={"decimals": n}, differentiable=False
        )
        for n in (1, -1)
    ],
    unary("trunc", whole(np.trunc), dtypes=NUMBERS),
    unary("frac", lambda x: x - np.trunc(x), dtypes=FLOATS, **UNSIGNED),
    unary("sigmoid", sigmoid, BROAD, slack=3e-39),
    unary("logit", lambda p: np.log(p / (1.0 - p)), PROBABILITY, slack=3e-7),
    unary(
        "nan_to_num",
        lambda x, *v: np.nan_to_num(x, True, *v),
        dtypes=FLOATS,
        extra=(1.0, 2.0, -3.0),
    ),
    predicate("isnan", np.isnan),
    predicate("isinf", np.isinf),
    predicate("isfinite", np.isfinite),
    predicate("logical_not", np.logical_not, SPARSE),
    predicate("bitwise_not", np.invert, BROAD, BITS),
    # Arithmetic
    binary("add", np.add),
    binary("sub", np.subtract, dtypes=NUMBERS),
    binary("mul", np.multiply),
    binary("div", np.divide, right=NONZERO),
    binary(
        "add/alpha", lambda a, b, alpha: a + alpha * b, dtypes=NUMBERS, extra={"alpha": 3}, arity=0
    ),
    binary(
        "sub/alpha", lambda a, b, alpha: a - alpha * b, dtypes=NUMBERS, extra={"alpha": 3}, arity=0
    ),
    division("div/floor", lambda a, b, **_: a // b, extra={"rounding_mode": "floor"}),
    division("div/trunc", truncated_quotient, extra={"rounding_mode": "trunc"}, arity=0),
    division("floor_divide", np.floor_divide, differentiable=False),
    division("remainder", np.remainder, **UNSIGNED),
    division("fmod", np.fmod),
    binary("pow", power, POSITIVE, ANY, FLOATS),
    binary("pow/whole", power, ANY, Domain(0, 3), INTEGERS, differentiable=False, arity=0),
    with_number("add/number", np.add, 2),
    with_number("sub/number", np.subtract, 0.75),
    with_number("mul/number", np.multiply, -1.5),
    with_number("div/number", np.divide, 3),
    with_number("remainder/number", np.remainder, 3, BROAD, **UNSIGNED),
    *[with_number(f"pow/{e}", power, e) for e in (0, 1, 2, 3, 4)],
    *[with_number(f"pow/{e}", power, e, NONZERO, FLOATS) for e in (-1, -2, -3)],
    *[with_number(f"pow/{e}", power, e, POSITIVE, arity=0) for e in (0.5, -0.5, 1.5)],
    reflected("sub", operator.sub, 2),
    reflected("div", operator.truediv, 2, NONZERO),
    reflected("remainder", operator.mod, 7, NONZERO),
    reflected("pow", operator.pow, 2.5),
    binary("atan2", np.arctan2, NONZERO, NONZERO),
    binary("hypot", np.hypot, NONZERO, NONZERO, FLOATS),
    binary("logaddexp", np.logaddexp, BROAD, BROAD, FLOATS, slack=2e-7, **UNSIGNED),
    binary("xlogy", xlogy, ANY, POSITIVE, **UNSIGNED),
    binary("maximum", np.maximum, **UNSIGNED),
    binary("minimum", np.minimum, **UNSIGNED),
    unary("clamp", np.clip, dtypes=NUMBERS, extra=(1, 2), **UNSIGNED),
    unary("clamp/min", lambda x, min: np.maximum(x, min), extra={"min": 0.5}, **UNSIGNED),
    unary("clamp/max", lambda x, max: np.minimum(x, max), extra={"max": 0.5}, **UNSIGNED),
    elementwise("clamp/tensors", np.clip, [ANY] * 3, NUMBERS, **UNSIGNED),
    with_number("clamp_min", np.maximum, 1, **UNSIGNED),
    with_number("clamp_max", np.minimum, 1, **UNSIGNED),
    elementwise("lerp", lambda a, b, w: a + w * (b - a), [ANY, ANY, UNIT], **COMPOSITE),
    binary("lerp/number", lambda a, b, w: a + w * (b - a), extra=(0.75,), **COMPOSITE),
    elementwise(
        "addcmul",
        lambda a, b, c, value: a + value * b * c,
        [ANY] * 3,
        extra={"value": 0.5},
        **COMPOSITE,
    ),
    elementwise(
        "addcdiv",
        lambda a, b, c, value: a + value * b / c,
        [ANY, ANY, NONZERO],
        extra={"value": 0.5},
        **COMPOSITE,
    ),
    Op("where", np.where, selection, ALL, [(DTypeError, Call(T(2), T(2), T(2)))]),
    Op(
        "masked_fill",
        masked_fill,
        lambda s: masked(s, 1),
        ALL,
        [(DTypeError, Call(T(2), T(2), 0)), (ShapeError, Call(T(2), np.ones(3, bool), 0))],
    ),
    Op("masked_fill/tensor", masked_fill, lambda s: masked(s, s.tensor(()))),
    # Comparisons and logic
    *[comparison(name, getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")],
    predicate("lt/number", operator.lt, extra=(1.5,)),
    predicate("eq/number", operator.eq, SPARSE, extra=(0,)),
    comparison("isclose", np.isclose, dtypes=FLOATS[:2], extra={"rtol": 0.25, "atol": 0.125}),
    comparison("logical_and", np.logical_and),
    comparison("logical_or", np.logical_or),
    comparison("logical_xor", np.logical_xor),
    bitwise("bitwise_and", np.bitwise_and),
    bitwise("bitwise_or", np.bitwise_or),
    bitwise("bitwise_xor", np.bitwise_xor),
    shift("bitwise_left_shift", np.left_shift),
    shift("bitwise_right_shift", np.right_shift),
    # Activations
    activation("relu", lambda x: np.maximum(x, 0), dtypes=NUMBERS),
    activation("relu6", lambda x: np.clip(x, 0, 6)),
    activation("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x), 0.2),
    activation("elu", elu, 1.5),
    activation("celu", lambda x, alpha: elu(x, alpha, alpha), 1.5),
    activation("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    activation("gelu", lambda x: x / 2 * special.erfc(-x / np.sqrt(2)), slack=5e-7),
    activation("gelu_tanh", gelu_tanh, slack=5e-7),
    activation("silu", lambda x: x * sigmoid(x), slack=1e-35),
    activation("mish", lambda x: x * np.tanh(softplus(x)), slack=1e-35),
    activation(
        "softplus", lambda x, k, top: np.where(k * x > top, x, softplus(k * x) / k), 2.0, 20.0
    ),
    activation("softsign", lambda x: x / (1 + np.abs(x))),
    activation("logsigmoid", lambda x: -softplus(-x)),
    activation("hardtanh", np.clip, -1.5, 2.0),
    activation("hardsigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1), slack=1e-7),
    activation("hardswish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1), slack=3e-7),
    # Losses
    loss("squared_error", lambda a, b: (a - b) ** 2),
    loss("huber", huber, extra=(1.5,)),
    loss("binary_cross_entropy", binary_cross_entropy, PROBABILITY, PROBABILITY, arity=0),
    loss(
        "binary_cross_entropy_with_logits",
        lambda x, t: softplus(x) - x * t,
        BROAD,
        PROBABILITY,
        arity=0,
    ),
]
