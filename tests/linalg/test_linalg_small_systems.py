"""The core's own solvers, which stand in for LAPACK on small systems."""

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import _C

rng = np.random.default_rng(0)


@pytest.mark.parametrize("columns", [1, 4, 7])
@pytest.mark.parametrize("size", [1, 2, 5, 16])
def test_solutions_agree_with_lapack(size, columns):
    a, b = rng.standard_normal((3, size, size)), rng.standard_normal((3, size, columns))
    found = _C.solve_by_elimination(tg.tensor(a), tg.tensor(b), 1e10)
    np.testing.assert_allclose(found.numpy(), np.linalg.solve(a, b), atol=1e-10)
    a += 5 * np.eye(size)
    for upper, triangle in ((True, np.triu), (False, np.tril)):
        found = _C.solve_by_substitution(tg.tensor(a), tg.tensor(b), upper)
        np.testing.assert_allclose(found.numpy(), np.linalg.solve(triangle(a), b), atol=1e-10)


def test_elimination_never_underestimates_a_condition_number():
    for a in rng.standard_normal((200, 4, 4)):
        limit = 0.999 * np.abs(a).max() * np.abs(np.linalg.inv(a)).sum()
        assert _C.solve_by_elimination(tg.tensor(a), tg.ones(4, 1), limit) is None


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", range(9))
def test_elimination_declines_a_matrix_that_is_not_finite(bad, place):
    a = tg.eye(3)
    a.view(-1)[place] = bad
    assert _C.solve_by_elimination(a, tg.ones(3, 1), 1e10) is None


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32, tg.float64])
def test_operands_may_have_any_strides_and_dtypes(dtype):
    a = tg.tensor(rng.standard_normal((4, 4)) + 5 * np.eye(4)).mT.expand(2, 3, 4, 4)
    b = tg.tensor(rng.standard_normal((3, 2, 5, 4))).to(dtype).permute(1, 0, 3, 2)
    expected = tg.tensor(np.linalg.solve(a.numpy(), b.double().numpy())).to(dtype)
    found = _C.solve_by_elimination(a, b, 1e10)
    assert found.dtype == dtype
    np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=100 * tg.finfo(dtype).eps)


def test_vmap_and_the_jit_take_the_kernel_by_its_descriptor():
    def solve(a, b):
        return _C.solve_by_substitution(a * 2, b, True) + 1

    a, b = tg.rand(3, 4, 4) + tg.eye(4), tg.rand(4, 2)
    expected = tg.stack([solve(matrix, b) for matrix in a])
    batched = tg.jit(tg.vmap(solve, in_dims=(0, None)))
    assert tg.equal(batched(a, b), expected)
    assert "solve" in batched.plan()


def test_shapes_that_are_no_system_raise():
    with pytest.raises(tg.ShapeError):
        _C.solve_by_substitution(tg.ones(3, 2), tg.ones(3, 1), True)


def test_a_vast_batch_of_empty_systems_is_solved_at_once():
    empty = tg.empty(2**40, 0, 0)
    assert tg.linalg.solve_triangular(empty, empty, upper=True).shape == empty.shape
    assert tg.linalg.solve(empty, empty).shape == empty.shape
