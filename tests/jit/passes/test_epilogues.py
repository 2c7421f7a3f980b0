from functools import partial

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.passes.planning import COLUMNS, MATRIX, ROW, WEIGHT, kernels, planned

plan = partial(planned, ["fuse_maps", "epilogues", "dead_results"])


@pytest.mark.parametrize("activation", [tg.relu, F.gelu, lambda y: y * y.sigmoid().sqrt()])
@pytest.mark.parametrize("shape", [MATRIX, (3, 129, COLUMNS)], ids=str)
def test_a_bias_an_activation_and_a_residual_join_the_product(activation, shape):
    (line,) = plan(lambda x, w, b: activation(x @ w + b) + x, shape, WEIGHT, ROW)
    assert line.kernel == "matmul" and len(line.outputs) == 1


def test_an_epilogue_can_have_several_outputs_of_several_dtypes():
    def function(x, w):
        y = (x @ w).tanh()
        return y > 2, y, y.sin()

    (line,) = plan(function, MATRIX, WEIGHT)
    assert len(line.outputs) == 3


def test_a_product_that_must_be_stored_anyway_takes_no_epilogue():
    assert kernels(plan(lambda x, w: (y := x @ w, y.tanh()), MATRIX, WEIGHT)) == ["matmul", "map"]


@pytest.mark.parametrize("groups", [1, 2, 18])
def test_a_scale_and_an_activation_join_a_convolution(groups):
    def function(x, w, scale):
        return (F.conv2d(x, w, padding=1, groups=groups) * scale).relu()

    lines = plan(function, (7, 18, 20, 21), (18, 18 // groups, 3, 3), (18, 1, 1))
    assert lines[-1].kernel == "convolution" and "mul" in lines[-1].steps


@pytest.mark.parametrize(("convolve", "sides"), [(F.conv1d, (400,)), (F.conv3d, (5, 9, 10))])
def test_an_activation_joins_a_convolution_over_any_axes(convolve, sides):
    shapes = (7, 18, *sides), (18, 18, *[3] * len(sides)), (18, *[1] * len(sides))
    lines = plan(lambda x, w, scale: (convolve(x, w, padding=1) * scale).relu(), *shapes)
    assert lines[-1].kernel == "convolution" and "mul" in lines[-1].steps


def test_a_weight_is_updated_as_its_deep_gradient_is_computed():
    lines = plan(lambda x, w: w.sub_(0.1 * (x.T @ x)), (3000, COLUMNS), WEIGHT)
    assert kernels(lines) == ["matmul"]


@pytest.mark.parametrize("factor", [0, 1])
def test_a_write_to_a_factor_waits_for_the_whole_product(factor):
    lines = plan(lambda *xs: xs[factor].mul_(xs[0] @ xs[1]), WEIGHT, WEIGHT)
    assert kernels(lines) == ["matmul", "map"]


def test_a_reader_of_other_elements_waits_for_the_whole_product():
    assert kernels(plan(lambda w: (y := w @ w) + y.T, WEIGHT)) == ["matmul", "map"]
