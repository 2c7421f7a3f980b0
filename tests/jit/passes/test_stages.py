from functools import partial

import pytest

import tinygrad_like.nn.functional as F
from jit.passes.planning import COLUMNS, ROW, WEIGHT, gradient, kernels, planned

plan = partial(planned, ["stages"])
TALL = (1031, COLUMNS)


def staged(lines):
    return [line.in_stage for line in lines]


def norm(x, scale):
    centered = x - x.mean(-1, keepdim=True)
    return centered / (centered.square().mean(-1, keepdim=True) + 1e-5).sqrt() * scale


def test_a_norm_written_by_hand_a_product_and_a_softmax_share_a_stage():
    lines = plan(lambda x, scale, w: (norm(x, scale) @ w).softmax(-1), TALL, ROW, WEIGHT)
    assert all(staged(lines)) and {"reduce", "matmul", "softmax"} <= set(kernels(lines))


def test_a_convolution_and_its_pooling_share_a_stage():
    lines = plan(
        lambda x, w: F.max_pool2d(F.conv2d(x, w).relu(), 2), (37, 3, 20, 21), (16, 3, 3, 3)
    )
    assert {"convolution", "max_pool"} <= set(kernels(line for line in lines if line.in_stage))


def test_a_sum_over_the_rows_starts_in_the_stage_and_ends_after_it():
    lines = plan(lambda x: (y := x.sin()) - y.sum(0) / len(y), TALL)
    assert kernels(lines)[:3] == ["map", "reduce", "reduce"]
    assert staged(lines)[:3] == [True, True, False]


@pytest.mark.parametrize(
    "mix",
    [
        lambda y: y[1:] - y[:-1],
        lambda y: y[::-1] + y,
        lambda y: y - y[-1],
        lambda y: y.view(COLUMNS, -1).T + y,
        lambda y: y - y.amax(0),
        lambda y: y @ (y.T @ y) / len(y),
    ],
    ids=["shifted", "reversed", "one row", "recut", "column maxima", "as a weight"],
)
def test_what_mixes_rows_sees_all_of_them_finished(mix):
    assert any(staged(plan(lambda x: mix(x.sin().cos()).sin().cos(), TALL)))


def test_a_write_waits_for_the_blocks_that_read_its_old_value():
    def function(x, row):
        y = (x - x[0]).sin() * row
        x.copy_(y)
        row.copy_(y.mean(0))

    assert any(staged(plan(function, TALL, ROW)))


@pytest.mark.parametrize("layer", [norm, lambda x, scale: F.layer_norm(x, ROW, scale)])
def test_the_gradient_of_a_shared_parameter_sums_over_the_blocks(layer):
    assert any(staged(plan(lambda x, scale: gradient(partial(layer, x), scale), TALL, ROW)))


def test_small_work_stays_whole():
    assert not any(staged(plan(norm, (8, 16), (16,))))
