"""Functions that make a tensor. The random ones are tested by their distributions instead."""

import numpy as np

from ops.record import ALL, FLOATS, NUMBERS, Op, Temporaries
from ops.sampling import DTYPE, Call

BAD_SIZE = (ValueError, RuntimeError)


def creation(id, reference, inputs, dtypes=ALL, errors=(), **options):
    return Op(id, reference, inputs, dtypes, errors, differentiable=False, **options)


def filled(name, value, *fill, **options):
    """The records of `name`, `name_like` and `new_name`."""
    errors = [(BAD_SIZE, Call((2, -1), *fill)), (TypeError, Call((2.5,), *fill))]
    return [
        creation(
            name,
            lambda shape, *_, dtype: np.full(shape, value, dtype),
            lambda s: Call(s.shape(), *fill, dtype=DTYPE),
            errors=errors,
            **options,
        ),
        creation(
            f"{name}_like",
            lambda x, *_: np.full_like(x, value),
            lambda s: Call(s.tensor(s.shape()), *fill),
            **options,
        ),
        creation(
            f"new_{name}",
            lambda x, shape, *_: np.full(shape, value, x.dtype),
            lambda s: Call(s.tensor((2,)), s.shape(), *fill),
            **options,
        ),
    ]


def zeroed(function, *args, **kwargs):
    return function(*args, **kwargs).zero_()


def count(s):
    return s.size(large=(40_009,), least=0)


def arange_inputs(s):
    start, step, length = s.integer(-3, 3), s.pick(1, 2, -1, -3), count(s)
    return s.pick(Call(start, start + step * length, step, dtype=DTYPE), Call(length, dtype=DTYPE))


def logspace_inputs(s):
    return Call(-1, 2, count(s), base=s.pick(10.0, 2.0), dtype=DTYPE)


OPS = [
    *filled("zeros", 0),
    *filled("ones", 1),
    *filled("full", 3, 3),
    *filled("empty", 0, call=zeroed),
    creation(
        "arange",
        np.arange,
        arange_inputs,
        NUMBERS[:-1],
        [(BAD_SIZE, Call(0, 1, 0)), (BAD_SIZE, Call(0, np.inf))],
    ),
    creation(
        "arange/fractions",
        np.arange,
        lambda s: Call(-0.5, count(s) * 0.3, 0.3, dtype=DTYPE),
        FLOATS,
    ),
    creation(
        "linspace",
        np.linspace,
        lambda s: Call(s.pick(-1, 4.5), 2, count(s), dtype=DTYPE),
        FLOATS,
        [(BAD_SIZE, Call(0, 1, -1))],
    ),
    creation(
        "logspace",
        np.logspace,
        logspace_inputs,
        FLOATS[:2],
        memory=[Temporaries(4, "the exponents and powers, in float64")],
    ),
    creation(
        "eye",
        np.eye,
        lambda s: Call(*[s.size(least=0) for _ in range(s.integer(1, 2))], dtype=DTYPE),
        errors=[(BAD_SIZE, Call(-1))],
    ),
]
