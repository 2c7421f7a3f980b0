"""Every layer and loss under vmap(grad), and under anomaly detection."""

import numpy as np
import pytest

import tinygrad_like as tg
from nn.layer_table import CASES, leaves
from tinygrad_like._common import _tree
from tinygrad_like.func import functional_call, grad, vmap

SAMPLES = 3


def weighted_sum(result):
    outputs = [y for y in leaves(result) if y.is_floating_point()]
    return sum((y.flatten() * tg.arange(y.numel()).cos()).sum() for y in outputs)


@pytest.mark.parametrize("own_weights", [False, True], ids=["shared", "ensemble"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_per_sample_gradients_equal_a_loop(case, own_weights):
    tg.manual_seed(0)
    module = case.build(tg, "float64")
    args, kwargs, variables = case.inputs(tg, "float64")
    given = _tree.leaves((args, kwargs))
    # Labels and masks differ between samples as well.
    fixed = [x for x in given if isinstance(x, tg.Tensor) and not x.requires_grad]

    def loss(parameters, new_variables, new_fixed, buffers):
        new = dict(zip(map(id, variables + fixed), new_variables + new_fixed, strict=True))
        own_args, own_kwargs = _tree.map_leaves(lambda x: new.get(id(x), x), (args, kwargs))
        state = parameters, {name: buffer.clone() for name, buffer in buffers.items()}
        return weighted_sum(functional_call(module, state, tuple(own_args), own_kwargs))

    def varied(x):
        if x.is_floating_point() and not (x.abs() == 1).all():  # Signs must stay signs.
            return tg.stack([x.detach() * (1 - 0.1 * i) for i in range(SAMPLES)])
        rolls = x.ndim and x.dtype != tg.bool
        return tg.stack([x.roll(i, 0) if rolls else x for i in range(SAMPLES)])

    parameters = {name: p.detach() for name, p in module.named_parameters()}
    weights = _tree.map_leaves(varied, parameters) if own_weights else parameters
    data = _tree.map_leaves(varied, (variables, fixed))
    buffers = dict(module.named_buffers())
    gradient = grad(loss, (0, 1))
    mapped = vmap(gradient, (0 if own_weights else None, 0, 0, None), randomness="same")
    if getattr(module, "max_norm", None) and not own_weights:  # It writes to the weights.
        with pytest.raises(RuntimeError, match="cannot write each sample's values"):
            mapped(weights, *data, buffers)
        return

    tg.manual_seed(1)
    found = _tree.leaves(mapped(weights, *data, buffers))
    for i in range(SAMPLES):
        own, sample = _tree.map_leaves(lambda x, i=i: x[i], (weights if own_weights else {}, data))
        tg.manual_seed(1)
        expected = _tree.leaves(gradient(own or parameters, *sample, buffers))
        for actual, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(actual[i], wanted, 1e-9, 1e-9)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_sane_inputs_are_no_anomaly(case):
    tg.manual_seed(0)
    module = case.build(tg, "float32")
    args, kwargs, variables = case.inputs(tg, "float32")
    variables += list(module.parameters())
    for create_graph in (False, True):
        with tg.autograd.detect_anomaly():
            loss = weighted_sum(module(*args, **kwargs))
            found = tg.autograd.grad(loss, variables, create_graph=create_graph)
        assert all(gradient.isfinite().all() for gradient in found)
