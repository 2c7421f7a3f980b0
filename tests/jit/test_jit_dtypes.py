"""Random elementwise chains through every dtype, at NaN, infinity and the ends of each range.

Fusion keeps each step and its rounding, so here there is no tolerance.
"""

import contextlib

import numpy as np
from hypothesis import given, note
from hypothesis import strategies as st

import tinygrad_like as tg
from jit.comparing import assert_like_eager
from ops.record import ALL

VALUES = [0, 1, -1, 0.5, -0.3, 2, 3.7, 127, 200, 255, -128, 2049.01, 65519, 7e4, 2**24 + 1, 2e9]
SPECIAL = [np.nan, np.inf, -np.inf, 1e-30, 1e30, 1 + 2**-11 + 2**-30, 1e-50]
NUMBERS = ["0", "1", "0.0", "0.1", "-2", "3", "200", "True", "False", "2.5"]
FORMS = [
    *(f"A {sign} B" for sign in ("+", "-", "*", "<", "==", ">=", "!=", "&", "|", "^")),
    *(f"A {sign} N" for sign in ("+", "-", "*", "/", ">", "//", "%", "**", "<<")),
    *(f"A.{name}()" for name in ("neg", "abs", "sign", "sqrt", "tanh", "floor", "isnan", "relu")),
    *(f"A.{name}(B)" for name in ("maximum", "logical_or", "add_", "mul_", "copy_")),
    *(f"tg.zeros_like(A).{name}(B)" for name in ("add", "add_", "sub_", "mul_", "copy_")),
    *["A.to(T)"] * 10,
    "~A",
    "A.logical_not()",
    "A.clamp(N, 100)",
    "A.nan_to_num()",
    "A.fill_(N)",
    "A.zero_()",
    "tg.full_like(A, N, dtype=T)",
    "tg.where(A.bool(), B, N)",
    "A.masked_fill(B.bool(), N)",
]


def inputs(dtypes, seed):
    rng = np.random.default_rng(seed)
    choices = [VALUES + SPECIAL if "float" in dtype else VALUES for dtype in dtypes]
    return [
        tg.tensor(rng.choice(values, (48, 67))).to(getattr(tg, dtype))
        for values, dtype in zip(choices, dtypes, strict=True)
    ]


@given(rng=st.randoms(use_true_random=True))
def test_chains_through_every_dtype_give_the_same_values(rng):
    dtypes, lines = rng.choices(ALL, k=3), []
    trial = inputs(dtypes, 0)
    for _ in range(40):
        words = {
            "A": f"v[-{rng.choice([1, 1, 1, 2])}]",
            "B": f"v[-{rng.randint(1, 3)}]",
            "N": rng.choice(NUMBERS),
            "T": f"tg.{rng.choice(ALL)}",
        }
        line = rng.choice(FORMS).translate(str.maketrans(words))
        with contextlib.suppress(TypeError, ValueError, ArithmeticError, RuntimeError):
            trial.append(eval(line, {"tg": tg, "v": trial}))
            lines.append(line)
    kept = rng.sample(range(len(trial)), 8)
    note(f"{dtypes}, keeping {kept} of {lines}")

    def chain(*arguments):
        values = list(arguments)
        for line in lines:
            values.append(eval(line, {"tg": tg, "v": values}))
        return [values[index] for index in kept], arguments

    def scenario(jit):
        jitted = jit(chain)
        for seed in range(2):
            yield jitted(*inputs(dtypes, seed))

    assert_like_eager(scenario, tolerance=0)
