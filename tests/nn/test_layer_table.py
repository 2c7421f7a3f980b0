"""What must hold for every layer and loss, checked without another framework."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_like as tg
from nn.layer_table import CASES, leaves
from tinygrad_like import nn

LAYERS = [case for case in CASES if case.options is not None]


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def substitute(value, replacements):
    if isinstance(value, (tuple, list)):
        return tuple(substitute(item, replacements) for item in value)
    return replacements.get(id(value), value)


def as_function(case):
    """The case as a function of its inputs and its parameters, and the point to check it at."""
    module = case.build(tg, "float64")
    args, kwargs, variables = case.inputs(tg, "float64")
    slots = [
        (owner, name, parameter)
        for owner in module.modules()
        for name, parameter in owner.named_parameters(recurse=False)
    ]
    originals = [*variables, *(parameter for _, _, parameter in slots)]

    def function(*tensors):
        replacements = dict(zip(map(id, originals), tensors, strict=True))
        for owner, name, parameter in slots:
            vars(owner)[name] = replacements[id(parameter)]
        outputs = leaves(module(*substitute(args, replacements), **kwargs))
        return tg.cat([output.reshape(-1) for output in outputs if output.is_floating_point()])

    return function, tuple(tensor.detach().clone().requires_grad_() for tensor in originals)


@pytest.mark.parametrize("case", [case for case in CASES if case.true_gradient], ids=str)
def test_first_and_second_derivatives_match_finite_differences(case):
    assert tg.autograd.gradcheck(*as_function(case))
    assert tg.autograd.gradgradcheck(*as_function(case))


@pytest.mark.parametrize("case", LAYERS, ids=str)
def test_copies_give_the_same_results(case):
    module = case.build(tg, "float32")
    copies = [copy.deepcopy(module), pickle.loads(pickle.dumps(module)), case.build(tg, "float32")]
    copies[-1].load_state_dict(module.state_dict())
    args, kwargs, _ = case.inputs(tg, "float32")
    expected = leaves(module(*args, **kwargs))
    for twin in copies:
        assert repr(twin) == repr(module)
        for got, want in zip(leaves(twin(*args, **kwargs)), expected, strict=True):
            assert tg.equal(got, want)


@pytest.mark.parametrize("case", LAYERS, ids=str)
def test_a_float32_layer_takes_a_float64_batch(case):
    module = case.build(tg, "float32")
    wide = copy.deepcopy(module).double()
    args, kwargs, variables = case.inputs(tg, "float64")
    outputs = zip(leaves(module(*args, **kwargs)), leaves(wide(*args, **kwargs)), strict=True)
    for got, want in outputs:
        assert got.dtype == want.dtype or not variables
        np.testing.assert_allclose(got.tolist(), want.tolist(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16], ids=str)
@pytest.mark.parametrize("case", LAYERS, ids=str)
def test_half_precision_goes_in_and_comes_out(case, dtype):
    module = case.build(tg, "float32").to(dtype)
    args, kwargs, variables = case.inputs(tg, "float32")
    given = [leaf for leaf in leaves([args, *kwargs.values()]) if isinstance(leaf, tg.Tensor)]
    narrow = {id(tensor): tensor.to(dtype) for tensor in given if tensor.is_floating_point()}
    kwargs = {key: substitute(value, narrow) for key, value in kwargs.items()}
    output = leaves(module(*substitute(args, narrow), **kwargs))[0]
    assert output.dtype == dtype and output.isfinite().all()
    gradients = tg.autograd.grad(output.sum(), [*variables, *module.parameters()])
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_every_layer_has_a_record():
    bases = {"Module", "RNNBase", "RNNCellBase"}
    containers = {"ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}
    public = {
        name
        for name, value in vars(nn).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
    assert public - bases - containers == {case.name for case in LAYERS}
