"""The GPU's own sums, norms and scatters on the inputs of engine/test_range_and_rounding.py."""

import pytest

import tinygrad_like as tg
from engine import test_range_and_rounding as cases
from jit.comparing import eager
from on_gpu import on_gpu


@pytest.fixture(autouse=True)
def tensors_are_on_the_gpu():
    with on_gpu():
        yield


@pytest.mark.parametrize(("dtype", "size"), [(tg.float32, 1e20), (tg.float64, 1e-300)])
def test_deviation_and_norm(dtype, size):
    cases.test_deviation_and_norm_at_any_magnitude(eager, dtype, size)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_sums_and_constants(dtype):
    cases.test_sums_that_overflow_on_the_way(eager, dtype)
    cases.test_a_constant_has_no_spread(eager, (2, 2, 768), 3.3, dtype)


@pytest.mark.parametrize("name", ["layer", "batch"])
@pytest.mark.parametrize(("dtype", "size"), [(tg.float32, 2.0**66), (tg.float64, 2.0**900)])
def test_norm_layers(name, dtype, size):
    cases.test_a_norm_layer_is_blind_to_magnitude(eager, name, dtype, size)


def test_distances_and_a_small_spread():
    cases.test_distances_of_every_size_in_one_call(eager, 2)
    cases.test_a_spread_of_one_last_place(eager)


def test_many_additions_to_one_slot():
    total = tg.zeros(1).index_add(0, tg.zeros(20_000, dtype=tg.int64), tg.full((20_000,), 0.1))
    cases.assert_near(total, 2000, 1e-7)
