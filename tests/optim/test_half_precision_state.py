"""The state of a 16-bit parameter is float32, however it was made or loaded."""

import pytest

import tinygrad_like as tg
from optim.optim_problem import VERSION_1, plain, take_step
from optim.test_optimizer_base import MAKERS, SignByFormula, SignByStep
from tinygrad_like import optim
from tinygrad_like._common import _tree

ALL = MAKERS | {"formula": lambda params: SignByFormula(params, 0.125)}
pytestmark = pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16], ids=str)


def matrix(dtype):
    return tg.tensor([[1.0, -2.0], [3.0, 0.5]], dtype=dtype, requires_grad=True)


def state_dtypes(optimizer):
    leaves = _tree.leaves(optimizer.state_dict()["state"])
    return {leaf.dtype for leaf in leaves if isinstance(leaf, tg.Tensor)}


@pytest.mark.parametrize("step", [take_step, tg.jit(take_step)], ids=["eager", "jit"])
@pytest.mark.parametrize("make", ALL.values(), ids=ALL)
def test_state_is_float32_and_resumes_exactly(make, step, dtype):
    p = matrix(dtype)
    optimizer = make([p])
    step(optimizer, [p])
    assert state_dtypes(optimizer) == {tg.float32}
    twin = p.detach().clone().requires_grad_()
    resumed = make([twin])
    resumed.load_state_dict(optimizer.state_dict())
    assert state_dtypes(resumed) == {tg.float32}
    step(optimizer, [p], 1)
    step(resumed, [twin], 1)
    assert p.dtype == dtype
    assert plain([twin, resumed.state_dict()]) == plain([p, optimizer.state_dict()])


@pytest.mark.parametrize("name", ["Adam", "Muon"])
def test_16_bit_state_that_was_put_in_by_hand_is_widened(name, dtype):
    p = matrix(dtype)
    optimizer = MAKERS[name]([p])
    optimizer.state[p]["exp_avg" if name == "Adam" else "momentum_buffer"] = tg.ones_like(p)
    take_step(optimizer, [p])
    assert state_dtypes(optimizer) == {tg.float32}


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_subclass_with_its_own_step_gets_back_the_dtype_that_it_chose(is_wide, dtype):
    p = matrix(dtype)
    chosen = tg.float32 if is_wide else dtype
    optimizer = SignByStep([p], 0.125)
    optimizer.state[p]["average"] = tg.ones(2, 2, dtype=chosen)
    optimizer.load_state_dict(optimizer.state_dict())
    assert state_dtypes(optimizer) == {chosen}


@pytest.mark.parametrize("name", ["Adam", "Muon", "LBFGS"])
def test_a_version_1_file_with_16_bit_state_resumes(name, dtype):
    p, saved = tg.load(VERSION_1)["optimizers"][name, dtype]
    wide = p.detach().float().requires_grad_()
    resumed, reference = getattr(optim, name)([p]), getattr(optim, name)([wide])
    resumed.load_state_dict(saved)
    reference.load_state_dict(saved)
    assert state_dtypes(resumed) == {tg.float32}
    assert plain(resumed.state_dict()) == plain(saved)
    before = p.tolist()
    take_step(resumed, [p], 2)
    take_step(reference, [wide], 2)
    assert p.tolist() != before
    assert tg.allclose(p.float(), wide, atol=16 * tg.finfo(dtype).eps)
