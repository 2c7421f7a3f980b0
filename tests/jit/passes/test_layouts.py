from functools import partial

import pytest

import tinygrad_like as tg
from jit.passes.planning import MATRIX, WEIGHT, planned, steps

plan = partial(planned, ["layouts"])


def copies(function, *shapes):
    return steps(plan(function, *shapes)).count("copy")


@pytest.mark.parametrize("join", [tg.cat, tg.stack])
@pytest.mark.parametrize("dim", [0, 1])
def test_parts_are_computed_straight_into_the_whole(join, dim):
    assert copies(lambda x, w: join([x.sin(), x @ w], dim), MATRIX, WEIGHT) == 0


def test_later_readers_follow_the_temporary():
    def function(x):
        y = x.unflatten(0, (4, -1)).sin()
        return y.transpose(0, 1).contiguous(), y[1:, 2:].sum(0)

    assert copies(function, MATRIX) == 0


def test_a_kernel_that_needs_contiguous_memory_keeps_its_copy():
    assert copies(lambda x: tg.cat([x.softmax(1), x.sin()], 1), MATRIX) == 1
    assert copies(lambda x: tg.cat([x.softmax(1), x.sin()], 0), MATRIX) == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, place: (place.copy_(y), y),
        lambda x, y, place: (place.cos(), place.copy_(y)),
        lambda x, y, place: (place.copy_(y).mul_(2), y + 1),
        lambda x, y, place: (place.copy_(y), y.mul_(2) + 1),
    ],
    ids=["source kept", "place read first", "place changed", "source changed"],
)
def test_two_values_that_are_needed_together_stay_apart(function):
    assert copies(lambda x, place: function(x, x.sin(), place), MATRIX, MATRIX) == 1


def test_a_product_is_not_written_over_its_factor():
    assert copies(lambda x, w: x.copy_(x @ w), MATRIX, WEIGHT) == 1
