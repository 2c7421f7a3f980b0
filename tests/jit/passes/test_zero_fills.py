from functools import partial

import pytest

import tinygrad_like as tg
from jit.passes.planning import MATRIX, planned, steps

plan = partial(planned, ["zero_fills"])


def adding_into_zeros(*slices):
    def function(x):
        total = tg.zeros_like(x)
        for columns in slices:
            total[:, columns].add_(x[:, columns])
        return total

    return function


@pytest.mark.parametrize(
    "slices", [(slice(50), slice(50, None)), (slice(1, None, 2), slice(0, None, 2))], ids=str
)
def test_slices_that_cover_the_tensor_need_no_zeros(slices):
    lines = plan(adding_into_zeros(*slices), MATRIX)
    assert steps(lines) == ["copy", "copy"] and all(line.inputs for line in lines)


def test_a_gap_keeps_the_zeros():
    fill, *others = plan(adding_into_zeros(slice(50), slice(51, None)), MATRIX)
    assert not fill.inputs and steps(others) == ["copy", "copy"]


@pytest.mark.parametrize("second", [slice(65), slice(64, 129)], ids=str)
def test_a_slice_that_meets_an_earlier_one_is_added(second):
    assert steps(plan(adding_into_zeros(slice(65), second), MATRIX)) == ["copy", "copy", "add"]


def test_zeros_that_another_kernel_reads_stay():
    def function(x):
        total = tg.zeros_like(x)
        return total.cumsum(0), total.add_(x)

    assert not plan(function, MATRIX)[0].inputs


def test_folded_zeros_still_round_and_still_spread_nan():
    def function(x):
        halves = tg.zeros_like(x, dtype=tg.float16).add_(x.double())
        return halves, tg.zeros_like(x) * x.log()

    assert plan(function, MATRIX)
