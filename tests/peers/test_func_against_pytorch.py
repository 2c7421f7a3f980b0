"""The same calls on tg.func and on torch.func."""

import inspect

import numpy as np
import pytest
import torch

import tinygrad_like as tg
from tinygrad_like._common import _tree


def layer(w, x):
    return (w["a"] @ x + w["b"][0]).tanh()


def loss(w, x):
    return layer(w, x).log_softmax(0)[1]


def both(w, x):
    return loss(w, x), {"y": layer(w, x)}


CALLS = {
    "grad": lambda f, w, x: f.grad(loss, (0, 1))(w, x[0]),
    "grad with aux": lambda f, w, x: f.grad(both, has_aux=True)(w, x[0]),
    "grad_and_value": lambda f, w, x: f.grad_and_value(both, -1, True)(w, x[0]),
    "vjp": lambda f, w, x: f.vjp(layer, w, x[0])[1](w["b"][0]),
    "vjp with aux": lambda f, w, x: f.vjp(both, w, x[0], has_aux=True)[::2],
    "jvp": lambda f, w, x: f.jvp(both, (w, x[0]), (w, x[1])),
    "jvp with aux": lambda f, w, x: f.jvp(both, (w, x[0]), (w, x[1]), has_aux=True),
    "jacrev": lambda f, w, x: f.jacrev(both, (0, 1), chunk_size=2)(w, x[0]),
    "jacfwd": lambda f, w, x: f.jacfwd(both, (1,), True)(w, x[0]),
    "hessian": lambda f, w, x: f.hessian(loss, (0, 1))(w, x[0]),
    "vmap": lambda f, w, x: f.vmap(both, (None, 0), (0, {"y": -1}))(w, x),
    "vmap of grad": lambda f, w, x: f.vmap(f.grad(loss), (None, 0), chunk_size=3)(w, x),
    "grad of vmap": lambda f, w, x: f.grad(lambda w: f.vmap(loss, (None, 0))(w, x).prod())(w),
    "vmap of hessian": lambda f, w, x: f.vmap(f.hessian(loss, 1), (None, 1))(w, x.T),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_same_trees_of_the_same_values(call):
    rng = np.random.default_rng(0)
    data = {"a": rng.normal(size=(2, 3)), "b": [rng.normal(size=2)]}, rng.normal(size=(4, 3))
    ours, theirs = (call(lib.func, *_tree.map_leaves(lib.tensor, data)) for lib in (tg, torch))
    kinds = [_tree.map_leaves(lambda x: (*x.shape, x.requires_grad), r) for r in (ours, theirs)]
    assert kinds[0] == kinds[1]
    for a, b in zip(_tree.leaves(ours), _tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b.numpy(), 1e-10, 1e-12)


@pytest.mark.parametrize("name", tg.func.__all__)
def test_arguments_have_pytorchs_places_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(lib.func, name)).parameters for lib in (tg, torch))
    places = [[k for k, v in p.items() if v.kind != v.KEYWORD_ONLY] for p in (ours, theirs)]
    assert places[0] == places[1]
    for key in ours.keys() & theirs.keys() - {"args"}:
        assert ours[key].default == theirs[key].default
