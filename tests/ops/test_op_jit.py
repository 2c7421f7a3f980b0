"""Every record under tg.jit, against eager: values and gradients, on a miss and on a hit."""

import random

import numpy as np

import tinygrad_like as tg
from ops import layouts
from ops.harness import TOLERANCE, Run, assert_close, for_each, to_numpy, vjp
from ops.sampling import Scale
from ops.table import OPS


def check(run, amid_other_ops, layout=layouts.contiguous):
    """Amid other ops, the operands and results are temporaries, which a plan may rearrange."""
    wanted = run.op.differentiable and "float" in run.dtype

    def touch(x):
        return x * 1 if amid_other_ops and x.dtype.is_floating_point else x

    def function(variables):
        results = run(*map(touch, variables))
        floating = [y for y in results if wanted and y.dtype.is_floating_point]
        gradients = vjp(floating, variables if wanted else [], list(map(tg.rand_like, floating)))
        return [touch(x) for x in (*results, *gradients)]

    def outcome(function, seed):
        tg.manual_seed(seed)
        # Reversed values keep to the op's domain, and show a result that is stale.
        values = [np.flip(v) if seed else v for v in run.values]
        results = function([layout(v, run.dtype).requires_grad_(wanted) for v in values])
        return [(x.dtype, x.stride()) for x in results], list(map(to_numpy, results))

    jitted = tg.jit(function)
    for seed in range(2):
        kinds, values = outcome(jitted, seed)
        expected_kinds, expected = outcome(function, seed)
        assert kinds == expected_kinds, run
        for (dtype, _), actual, wanted_values in zip(kinds, values, expected, strict=True):
            tolerance = TOLERANCE.get(dtype.name, 0)  # Integer inputs may give floats.
            assert_close(actual, wanted_values, tolerance, run)


@for_each(OPS)
def test_small_inputs_in_each_dtype(op):
    for scale in (Scale.SMALL, Scale.EMPTY, Scale.LOWEST_RANK):
        for call in op.samples(scale, 1):
            for dtype in op.dtypes:
                check(Run(op, call, dtype), amid_other_ops=False)
            check(Run(op, call, op.dtypes[0]), amid_other_ops=True)


@for_each(OPS)
def test_wide_and_large_inputs(op):
    rng = random.Random(op.id)
    strided = [layouts.contiguous] if op.name in ("view", "view_as") else layouts.LAYOUTS
    for call in (*op.samples(Scale.WIDE, op.effort), *op.samples(Scale.LARGE, op.effort)):
        check(Run(op, call, op.dtypes[0]), amid_other_ops=True)
        check(Run(op, call, rng.choice(op.dtypes)), rng.random() < 0.5, rng.choice(strided))
