from functools import partial

import pytest

import tinygrad_like as tg
from jit.passes.planning import MATRIX, ROW, WEIGHT, planned, steps

plan = partial(planned, ["fuse_maps", "dead_results"])


def test_a_chain_becomes_one_map_with_one_output():
    (line,) = plan(lambda x, b: (x * 2 + b).view(-1).tanh(), MATRIX, ROW)
    assert line.steps[-1] == "tanh" and len(line.outputs) == 1


def test_a_value_that_is_kept_becomes_a_second_output():
    (line,) = plan(lambda x: (y := x.sin(), y.cos()), MATRIX)
    assert len(line.outputs) == 2


def test_an_optimizer_written_by_hand_becomes_one_map():
    def update(weight, grad, mean, square):
        mean.mul_(0.9).add_(grad, alpha=0.1)
        square.copy_(0.9 * square.abs() + mean * mean)
        weight -= 0.01 * mean / (square.sqrt() + 1e-3)

    (line,) = plan(update, *[MATRIX] * 4)
    assert len(line.outputs) == 3


def test_masks_are_fused():
    assert len(plan(lambda x: tg.where(x.sin() > 0, x, x * 2), MATRIX)) == 1


@pytest.mark.parametrize(
    "read",
    [lambda y: y + y.T, lambda y: y[1:] - y[:-1], lambda y: y + y[0], lambda y: y[::-1] + y],
    ids=["transposed", "shifted", "broadcast", "reversed"],
)
def test_a_reader_of_other_elements_is_not_fused(read):
    assert steps(plan(lambda x: read(x.sin()), WEIGHT))[0] == "sin"


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.int32, tg.uint8, tg.bool], ids=str)
def test_a_narrow_type_on_the_way_still_rounds(dtype):
    assert plan(lambda x: (x.abs() * 9).to(dtype).float() * 3 - x, MATRIX)


@pytest.mark.parametrize("dtype", [tg.int8, tg.int16], ids=str)
def test_steps_on_narrow_integers_are_fused_and_still_wrap(dtype):
    def function(floats):
        x = (floats * 1e4).to(dtype)
        return (x * x + 100).abs().clamp(max=50) >> 1

    assert len(plan(function, MATRIX)) == 2  # One map of floats, and one of integers.


def test_an_input_overwritten_in_the_chain_is_read_first():
    def function(x, y):
        z = x * y
        x.copy_(y + z)
        y.copy_(z - x)

    assert len(plan(function, MATRIX, MATRIX)) == 1


def test_a_chain_too_long_for_one_program_is_cut():
    def function(x):
        for step in range(500):
            x = (x + step / 500).sin()
        return x

    assert 1 < len(plan(function, MATRIX)) < 100
