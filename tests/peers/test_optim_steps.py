"""Optimizers and gradient clipping against PyTorch, over several steps and every option."""

import inspect
import itertools

import numpy as np
import pytest
import torch

import tinygrad_like as tg
from optim.optim_problem import MATRICES, SHAPES, loss_of, make_params, plain, take_step

CHOICES = {
    "SGD": {"momentum": [0, 0.9], "dampening": [0, 0.3], "nesterov": [False, True]},
    "Adam": {
        "betas": [(0.9, 0.999), (0.0, 0.6)],
        "eps": [1e-8, 1e-2],
        "amsgrad": [False, True],
        "decoupled_weight_decay": [False, True],
    },
    "AdamW": {"betas": [(0.9, 0.999), (0.8, 0.5)], "amsgrad": [False, True]},
    "RMSprop": {
        "alpha": [0.99, 0.8],
        "eps": [1e-8, 1e-2],
        "momentum": [0, 0.7],
        "centered": [False, True],
    },
    "Adagrad": {"lr_decay": [0, 0.2], "initial_accumulator_value": [0, 0.5], "eps": [1e-10, 0.1]},
    "Adadelta": {"rho": [0.9, 0.5], "eps": [1e-6, 1e-2]},
}
SHARED = {"weight_decay": [0, 0.1], "maximize": [False, True]}
MUON = {
    "nesterov": [False, True],
    "adjust_lr_fn": [None, "original", "match_rms_adamw"],
    "momentum": [0.95, 0.0],
    "weight_decay": [0.1, 0.0],
}
TOLERANCE = {"float32": 2e-5, "float64": 1e-11}


def combinations(choices):
    products = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in products]


def assert_close(ours, theirs, tolerance):
    for got, expected in zip(plain(ours), plain(theirs), strict=True):
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def assert_same_training(ours, theirs, tolerance):
    (params, optimizer), (their_params, their_optimizer) = ours, theirs
    assert_close(params, their_params, tolerance)
    saved, expected = optimizer.state_dict(), their_optimizer.state_dict()
    assert saved["state"].keys() == expected["state"].keys()
    for index, state in expected["state"].items():
        assert saved["state"][index].keys() == state.keys()
        assert_close([saved["state"][index][key] for key in state], [*state.values()], tolerance)
    for group, their_group in zip(saved["param_groups"], expected["param_groups"], strict=True):
        unsupported = ("capturable", "differentiable")
        assert group == {k: v for k, v in their_group.items() if k not in unsupported}


def train(lib, name, options, dtype="float64", shapes=SHAPES):
    """Two groups, one added late; a parameter that skips steps; a rate that changes."""
    params = make_params(lib, shapes, dtype)
    optimizer = getattr(lib.optim, name)(params[:3], lr=0.05, **options)
    for step in range(8):
        if step == 2:
            optimizer.add_param_group({"params": params[3], "lr": 0.02})
        optimizer.param_groups[0]["lr"] *= 0.9
        active = [p for i, p in enumerate(params) if (step, i) not in [(0, 1), (4, 0)]]
        take_step(optimizer, active, step)
    return params, optimizer


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", CHOICES)
def test_every_combination_of_options(name, dtype, subtests):
    for options in combinations(CHOICES[name] | SHARED):
        if options.get("nesterov") and (options["dampening"] or not options["momentum"]):
            continue  # both refuse this
        with subtests.test(str(options)):
            ours, theirs = train(tg, name, options, dtype), train(torch, name, options, dtype)
            assert_same_training(ours, theirs, TOLERANCE[dtype])


@pytest.mark.parametrize("name", [*CHOICES, "Muon", "LBFGS"])
def test_arguments_have_the_same_positions_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(lib.optim, name)).parameters for lib in (tg, torch))
    assert theirs.keys() - ours.keys() <= {"capturable", "differentiable"}
    for position, (key, argument) in enumerate(ours.items()):
        assert argument.default == theirs[key].default
        assert argument.kind == argument.KEYWORD_ONLY or list(theirs)[position] == key


def converted(value, lib):
    if isinstance(value, dict):
        return {key: converted(item, lib) for key, item in value.items()}
    if isinstance(value, list):
        return [converted(item, lib) for item in value]
    return lib.tensor(value.detach().numpy()) if hasattr(value, "numpy") else value


@pytest.mark.parametrize(("source", "target"), [(torch, tg), (tg, torch)])
@pytest.mark.parametrize("name", [*CHOICES, "LBFGS"])
def test_training_continues_from_the_state_of_the_other(name, source, target):
    options = {"SGD": {"momentum": 0.9}, "LBFGS": {"max_iter": 3}}.get(name, {})
    params = make_params(source, dtype="float64")
    optimizer = getattr(source.optim, name)(params, lr=0.05, **options)
    take_step(optimizer, params)
    moved = [p.requires_grad_() for p in converted(params, target)]
    other = getattr(target.optim, name)(moved)
    other.load_state_dict(converted(optimizer.state_dict(), target))
    take_step(optimizer, params)
    take_step(other, moved)
    assert_close(moved, params, 1e-10)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_muon_at_full_precision(dtype, monkeypatch, subtests):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    unusual = {"ns_coefficients": (2.0, -1.5, 0.5), "ns_steps": 3, "eps": 10.0}
    for options in [*combinations(MUON), unusual]:
        with subtests.test(str(options)):
            runs = [train(lib, "Muon", options, dtype, MATRICES) for lib in (tg, torch)]
            assert_same_training(*runs, TOLERANCE[dtype])


def test_muon_differs_from_the_bfloat16_original_only_by_its_rounding():
    updates = []
    for lib in (tg, torch):
        (p,) = make_params(lib, [(48, 96)])
        start = np.array(p.tolist())
        take_step(lib.optim.Muon([p], lr=0.1, weight_decay=0), [p])
        updates.append(np.array(p.tolist()) - start)
    assert np.linalg.norm(updates[0] - updates[1]) < 0.03 * np.linalg.norm(updates[1])


def valley(params):
    x = params[1]
    return (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum() + loss_of(params[2:3])


@pytest.mark.parametrize("objective", [loss_of, valley])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1},
        {"lr": 0.1, "history_size": 2},
        {"lr": 0.1, "max_eval": 3},
        {"lr": 0.1, "tolerance_grad": 3.0},
        {"lr": 0.1, "tolerance_change": 0.5},
        *({"lr": lr, "line_search_fn": "strong_wolfe"} for lr in (1, 1e-3, 0.05, 7, 300)),
        {"lr": 30, "line_search_fn": "strong_wolfe", "max_eval": 3},
        {"lr": 5e-3, "line_search_fn": "strong_wolfe", "max_eval": 2},
        {"line_search_fn": "strong_wolfe", "history_size": 3, "max_eval": 50},
    ],
    ids=str,
)
def test_lbfgs_evaluates_the_same_points(options, objective):
    def losses(lib):
        params, seen = make_params(lib, dtype="float64"), []
        optimizer = lib.optim.LBFGS(params, max_iter=5, **options)

        def closure():
            optimizer.zero_grad()
            loss = objective(params)
            loss.backward()
            seen.append(loss.item())
            return loss.detach()

        returned = [optimizer.step(closure).item() for _ in range(3)]
        state = optimizer.state[params[0]]
        return [seen, returned, state["n_iter"], state["func_evals"], *params]

    assert_close(losses(tg), losses(torch), 1e-7)


@pytest.mark.parametrize("limit", [0.5, 1e4])
@pytest.mark.parametrize("norm_type", [2, 1, 3.5, 0.5, "inf", None])
def test_clipping(norm_type, limit):
    def clipped(lib):
        params = make_params(lib)
        loss_of(params[:3]).backward()
        if norm_type is None:
            lib.nn.utils.clip_grad_value_(params, limit)
            return [p.grad for p in params[:3]]
        norm = lib.nn.utils.clip_grad_norm_(params, limit, norm_type)
        return [norm, *(p.grad for p in params[:3])]

    assert_close(clipped(tg), clipped(torch), 1e-5)
