from functools import partial

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.passes.planning import WEIGHT, gradient, kernels, planned

plan = partial(planned, ["weight_gradients"])
STEPS = 5
SEQUENCE = (STEPS, 32, WEIGHT[0])


def products(function, *shapes):
    return kernels(plan(function, *shapes)).count("matmul")


@pytest.mark.parametrize("multiply", [tg.matmul, F.linear])
def test_a_loop_gets_one_product_for_its_weight(multiply):
    def recur(sequence, weight):
        state = sequence[0]
        for x in sequence:
            state = (x + multiply(state, weight) / 4).tanh()
        return state

    forward, backward = STEPS, STEPS - 1
    count = products(lambda xs, w: gradient(partial(recur, xs), w), SEQUENCE, WEIGHT)
    # The product that starts the sum may land in a buffer of its own, and so stay apart.
    assert count - forward - backward in (1, 2)


def test_a_sum_written_by_hand_is_merged_though_its_factors_differ_and_change():
    def function(sequence, total):
        x = sequence[0].clone()
        for rows in range(1, STEPS):
            total += x[:rows].T @ sequence[rows, :rows]
            x *= 2

    assert products(function, SEQUENCE, WEIGHT) == 1


def test_a_sum_that_is_read_on_the_way_is_not_merged():
    def function(sequence, total):
        return [total.add_(x.T @ x).sum(0) for x in sequence]

    assert products(function, SEQUENCE, WEIGHT) == STEPS


def test_a_sum_that_is_its_own_factor_is_not_merged():
    def function(total):
        for _ in range(STEPS):
            total += (total.tanh() / 8) @ total
            total += total[:, :1] @ total[:1].tanh()

    assert products(function, WEIGHT) == 2 * STEPS


def test_a_factor_changed_before_the_addition_keeps_its_old_value():
    def function(sequence, total):
        for x in sequence:
            product = x.T @ x
            x.zero_()
            total += product

    assert products(function, SEQUENCE, WEIGHT) == STEPS
