"""Every record where the kernels take other paths: vector tails, threads and odd strides.

test_op_instruction_sets.py runs this file again for each instruction set.
"""

import random

import numpy as np
import pytest

from ops import layouts
from ops.finite_differences import check_gradient
from ops.harness import (
    FLOAT32_GRADIENT_TOLERANCE,
    TOLERANCE,
    Run,
    assert_all_close,
    decomposed,
    for_each,
    threads,
    to_numpy,
)
from ops.sampling import Scale
from ops.table import OPS


def kernel_samples(op, wide, large):
    yield from op.samples(Scale.WIDE, wide * op.effort)
    yield from op.samples(Scale.LARGE, large * op.effort)


@for_each(OPS)
def test_wide_and_large_inputs(op):
    for call in kernel_samples(op, wide=3, large=1):
        run = Run(op, call, op.dtypes[0])
        run.check(run(*run.variables()))
        if "float64" not in op.dtypes:
            continue
        precise = Run(op, call, "float64")
        precise.check(precise(*precise.variables()))
        if op.differentiable:
            check_gradient(precise, precise.values, precise)
            expected = Run(op, call, "float64", values_dtype="float32").everything()
            assert_all_close(run.everything(), expected, FLOAT32_GRADIENT_TOLERANCE, run)


@for_each([op for op in OPS if len(op.dtypes) > 2])
def test_wide_and_large_inputs_in_the_other_dtypes(op):
    rng = random.Random(op.id)
    for call in (*op.samples(Scale.WIDE, 3), *op.samples(Scale.LARGE, 1)):
        run = Run(op, call, rng.choice(op.dtypes[2:]))
        run.check(run(*run.variables()))


class Rearranged(Run):
    """A run whose tensors, indices and cotangents each get a random layout."""

    def __init__(self, *args, rng):
        super().__init__(*args)
        self.rng, self.chosen = rng, []

    def __repr__(self):
        return f"{super().__repr__()} laid out {self.chosen}"

    def tensor(self, values, dtype=None):
        layout = self.rng.choice(layouts.LAYOUTS)
        self.chosen.append(layout.__name__)
        return layout(np.asarray(values), dtype or self.dtype)


NEEDS_CONTIGUOUS_INPUT = ("view", "view_as")
STRIDED = [op for op in OPS if op.name not in NEEDS_CONTIGUOUS_INPUT]


@for_each(STRIDED)
def test_layout_changes_nothing(op):
    rng = random.Random(op.id)
    for call in (*op.samples(Scale.SMALL, 3), *kernel_samples(op, wide=2, large=1)):
        dtype = rng.choice([op.dtypes[0], *op.dtypes[:2]])
        expected = Run(op, call, dtype).everything()
        for _ in range(2):
            run = Rearranged(op, call, dtype, rng=rng)
            assert_all_close(run.everything(), expected, 10 * TOLERANCE.get(dtype, 0), run)


@for_each(STRIDED)
def test_expanded_inputs_and_cotangents(op):
    rng = random.Random(op.id)

    def expand(values, dtype):
        dims = [dim for dim in range(np.ndim(values)) if rng.random() < 0.6]
        return layouts.expanded(np.asarray(values), dtype, dims)

    def outcome(run, variables, arrange):
        variables = [x.requires_grad_(op.differentiable) for x in variables]
        results = run(*variables)
        gradients = run.gradients(results, variables, arrange) if op.differentiable else []
        return [to_numpy(t) for t in (*results, *gradients)]

    for call in (*op.samples(Scale.SMALL, 1), *op.samples(Scale.WIDE, 2 * op.effort)):
        run = Run(op, call, op.dtypes[0])
        variables = [rng.choice([expand, run.tensor])(values, run.dtype) for values in run.values]
        copies = [run.tensor(to_numpy(x)) for x in variables]
        state = rng.getstate()
        actual = outcome(run, variables, expand)
        rng.setstate(state)
        expected = outcome(run, copies, lambda *args: expand(*args).contiguous())
        assert_all_close(actual, expected, FLOAT32_GRADIENT_TOLERANCE, run)


@for_each(OPS)
def test_same_bits_for_any_number_of_threads(op):
    for call in op.samples(Scale.LARGE, op.effort):
        run = Run(op, call, op.dtypes[0])
        with threads(1):
            expected = [array.tobytes() for array in run.everything()]
        for count in (2, 3, 5):
            with threads(count):
                same = [array.tobytes() for array in run.everything()] == expected
            assert same, f"{count} threads: {run}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@for_each([op for op in OPS if op.fused])
def test_fused_equals_decomposed(op, dtype):
    scales = (Scale.SMALL, Scale.EMPTY, Scale.WIDE)
    for call in (call for scale in scales for call in op.samples(scale, 5)):
        run = Run(op, call, dtype)
        with decomposed():
            expected = run.everything()
        assert_all_close(run.everything(), expected, 10 * TOLERANCE[dtype], run)
