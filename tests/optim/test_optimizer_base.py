"""What all optimizers share: groups, state, closures and subclassing."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_like as tg
from optim.optim_problem import MATRICES, loss_of, make_params, plain, take_step
from tinygrad_like import optim
from tinygrad_like.optim.optimizer import required

MAKERS = {
    "SGD": lambda params: optim.SGD(params, lr=0.1, momentum=0.9),
    "Adam": lambda params: optim.Adam(params, lr=0.1, amsgrad=True),
    "AdamW": lambda params: optim.AdamW(params, lr=0.1),
    "RMSprop": lambda params: optim.RMSprop(params, momentum=0.5, centered=True),
    "Adagrad": lambda params: optim.Adagrad(params, lr_decay=0.1),
    "Adadelta": optim.Adadelta,
    "Muon": optim.Muon,
    "LBFGS": lambda params: optim.LBFGS(params, max_iter=2, line_search_fn="strong_wolfe"),
}
every_optimizer = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def trained(make, steps=3, shapes=MATRICES, **options):
    params = make_params(tg, shapes, **options)
    optimizer = make(params)
    for step in range(steps):
        take_step(optimizer, params, step)
    return params, optimizer


@every_optimizer
def test_the_loss_falls_and_parameters_stay_leaves(make):
    params = make_params(tg, MATRICES)
    addresses = [p.data_ptr() for p in params]
    optimizer = make(params)
    first = take_step(optimizer, params).item()
    assert first == loss_of(make_params(tg, MATRICES)).item()
    assert loss_of(params).item() < first
    assert all(p.is_leaf and p.requires_grad for p in params)
    assert [p.data_ptr() for p in params] == addresses


@every_optimizer
def test_a_parameter_listed_twice_is_stepped_once(make):
    once, _ = trained(make)
    twice, _ = trained(lambda params: make(params + params[:2]))
    assert plain(twice) == plain(once)


@every_optimizer
def test_a_parameter_without_a_gradient_is_left_alone(make):
    params, unused = make_params(tg, MATRICES), tg.ones(2, 2, requires_grad=True)
    optimizer = make([*params, unused])
    take_step(optimizer, params)
    assert unused.tolist() == [[1, 1], [1, 1]]
    assert 4 not in optimizer.state_dict()["state"]


@every_optimizer
def test_transposed_and_empty_parameters(make):
    dense, _ = trained(make)
    params = [p.detach().T.contiguous().T.requires_grad_() for p in make_params(tg, MATRICES)]
    params.append(tg.zeros(3, 0, requires_grad=True))
    optimizer = make(params)
    for step in range(3):
        take_step(optimizer, params, step)
    for got, expected in zip(params, dense, strict=False):
        np.testing.assert_allclose(got.tolist(), expected.tolist(), rtol=1e-4, atol=1e-5)


@every_optimizer
def test_a_closure_records_gradients_under_no_grad(make):
    expected, _ = trained(make)
    with tg.no_grad():
        got, _ = trained(make)
    assert plain(got) == plain(expected)


@every_optimizer
def test_loaded_state_continues_bit_for_bit_and_is_a_copy(make):
    params, optimizer = trained(make)
    clones = [p.detach().clone().requires_grad_() for p in params]
    other = make(clones)
    other.param_groups[0]["lr"] = 123.0
    other.load_state_dict(optimizer.state_dict())
    for step in range(3, 6):
        take_step(optimizer, params, step)
        take_step(other, clones, step)
    assert plain(clones) == plain(params)
    assert plain(other.state_dict()) == plain(optimizer.state_dict())


@every_optimizer
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_deepcopy_and_pickle(make, duplicate):
    params, optimizer = trained(make)
    clones, other = duplicate((params, optimizer))
    take_step(optimizer, params)
    take_step(other, clones)
    assert plain(clones) == plain(params)


@every_optimizer
def test_state_of_other_parameters_is_refused_and_nothing_changes(make):
    _, optimizer = trained(make)
    before = plain(optimizer.state_dict())
    _, other_shapes = trained(make, shapes=[*MATRICES[:3], (9, 9)])
    with pytest.raises(ValueError, match=r"has shape .* same parameters"):
        optimizer.load_state_dict(other_shapes.state_dict())
    _, fewer = trained(make, shapes=MATRICES[:3])
    with pytest.raises(ValueError, match=r"groups of \[3\] .* groups of \[4\]"):
        optimizer.load_state_dict(fewer.state_dict())
    assert plain(optimizer.state_dict()) == before


def test_state_of_another_kind_is_refused():
    _, adam = trained(optim.Adam)
    with pytest.raises(ValueError, match=r"lacks the options .*betas"):
        adam.load_state_dict(trained(optim.SGD)[1].state_dict())
    with pytest.raises(ValueError, match="param_groups"):
        adam.load_state_dict({"weight": tg.ones(1)})


def test_adamw_stays_adamw_after_loading_from_adam():
    _, adamw = trained(optim.AdamW)
    adamw.load_state_dict(trained(optim.Adam)[1].state_dict())
    assert adamw.param_groups[0]["decoupled_weight_decay"] is True


def test_loaded_state_takes_the_dtype_of_its_parameter():
    params, optimizer = trained(optim.Adam, dtype="float64")
    optimizer.load_state_dict(trained(optim.Adam)[1].state_dict())
    assert optimizer.state[params[0]]["exp_avg"].dtype == tg.float64


def test_state_dict_layout():
    a, b, c = make_params(tg, [(2,), (3,), (4,)])
    optimizer = optim.Adam([{"params": [("a", a), ("b", b)]}, {"params": [("c", c)], "lr": 0.5}])
    take_step(optimizer, [a, c])
    saved = optimizer.state_dict()
    assert [group["params"] for group in saved["param_groups"]] == [[0, 1], [2]]
    assert [group["param_names"] for group in saved["param_groups"]] == [["a", "b"], ["c"]]
    assert [group["lr"] for group in saved["param_groups"]] == [1e-3, 0.5]
    assert saved["state"].keys() == {0, 2}
    assert saved["state"][2].keys() == {"step", "exp_avg", "exp_avg_sq"}
    assert "lr: 0.5" in repr(optimizer)


def test_options_changed_between_steps_take_effect():
    p = tg.zeros(1, requires_grad=True)
    group = {"params": p}
    optimizer = optim.SGD([group], lr=1.0)
    p.grad = tg.ones(1)
    positions = []
    changes = [{}, {"lr": 2}, {"momentum": 0.5}, {}, {"momentum": 0, "maximize": True}]
    for change in [*changes, {"lr": tg.tensor(0.5)}, {"lr": np.float32(0.25)}]:
        group.update(change)
        optimizer.step()
        positions.append(p.item())
    assert positions == [-1, -3, -5, -8, -6, -5.5, -5.25]


def test_zero_grad():
    params, optimizer = trained(optim.SGD)
    optimizer.zero_grad(set_to_none=False)
    assert all(p.grad.abs().sum().item() == 0 for p in params)
    optimizer.zero_grad()
    assert all(p.grad is None for p in params)


def test_a_step_between_forward_and_backward_is_noticed():
    params, optimizer = trained(optim.SGD)
    loss = (params[0] * params[0]).sum()
    optimizer.step()
    with pytest.raises(RuntimeError):
        loss.backward()


class SignByStep(optim.Optimizer):
    def __init__(self, params, lr=required):
        super().__init__(params, {"lr": lr})

    @tg.no_grad()
    def step(self, closure):
        with tg.enable_grad():
            closure()
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if not state:
                    state.update(step=tg.tensor(0.0), average=tg.zeros_like(p))
                state["step"] += 1
                state["average"].mul_(0.5).add_(p.grad, alpha=0.5)
                p.add_(state["average"].sign(), alpha=-group["lr"])


class SignByFormula(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    def formula(self, param, grad, state, group):
        state["average"] = 0.5 * state.get("average", 0.0) + 0.5 * grad
        return param - group["lr"] * state["average"].sign()


def test_both_ways_to_subclass_agree():
    by_step, optimizer = trained(lambda params: SignByStep(params + params, 0.125))
    by_formula, _ = trained(lambda params: SignByFormula(params, 0.125))
    assert plain(by_step) == plain(by_formula) != plain(make_params(tg, MATRICES))
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[by_step[0]]["step"].item() == 3


def test_a_formula_that_raises_changes_nothing():
    params, optimizer = trained(lambda params: optim.Adam([{"params": p} for p in params]))
    optimizer.param_groups[-1]["betas"] = None
    before = plain([params, optimizer.state_dict()])
    with pytest.raises(TypeError):
        optimizer.step()
    assert plain([params, optimizer.state_dict()]) == before


def test_a_subclass_needs_a_formula_or_a_step():
    with pytest.raises(NotImplementedError, match="formula"):
        trained(lambda params: optim.Optimizer(params, {}))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: optim.SGD(p), TypeError, "iterable of tensors"),
        (lambda p: optim.SGD({"params": [p]}), TypeError, "iterable of tensors"),
        (lambda p: optim.SGD(lambda: [p]), TypeError, r"parameters\(\)"),
        (lambda p: optim.SGD(iter([])), ValueError, "empty"),
        (lambda p: optim.SGD({p}), TypeError, "order"),
        (lambda p: optim.SGD([1.0]), TypeError, "only tensors, got float"),
        (lambda p: optim.SGD([p * 2]), ValueError, "not a leaf"),
        (lambda p: optim.SGD([{"lr": 1}]), TypeError, '"params"'),
        (lambda p: optim.SGD([{"params": p}, {"params": p}]), ValueError, "more than one group"),
        (lambda p: optim.SGD([("p", p), p.detach()]), ValueError, "names"),
        (lambda p: optim.SGD([p], lr=-1), ValueError, "SGD: lr must be at least 0, got -1"),
        (lambda p: optim.SGD([p], lr=float("nan")), ValueError, "lr"),
        (lambda p: optim.SGD([p], lr="1e-3"), TypeError, "lr must be a number"),
        (lambda p: optim.SGD([{"params": p, "momentum": -1}]), ValueError, "momentum"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "momentum above 0"),
        (lambda p: optim.SGD([p], 1, 0.9, 0.1, nesterov=True), ValueError, "dampening"),
        (lambda p: optim.Adam([p], betas=(0.9, 1.0)), ValueError, "betas"),
        (lambda p: optim.Adam([p], betas=0.9), ValueError, "betas"),
        (lambda p: optim.Adam([p], differentiable=True), TypeError, "differentiable"),
        (lambda p: optim.AdamW([p], eps=-1), ValueError, "AdamW: eps"),
        (lambda p: optim.RMSprop([p], alpha=2), ValueError, "alpha must be from 0 to 1"),
        (lambda p: optim.Adagrad([p], lr_decay=-1), ValueError, "lr_decay"),
        (lambda p: optim.Adadelta([p], rho=1.5), ValueError, "rho"),
        (lambda p: optim.Muon([tg.ones(3)]), ValueError, r"shape \(3,\).*AdamW"),
        (lambda p: optim.Muon([p], adjust_lr_fn="rms"), ValueError, "match_rms_adamw"),
        (lambda p: optim.Muon([p], ns_coefficients=(1, 2)), ValueError, "three"),
        (lambda p: optim.LBFGS([p], line_search_fn="wolfe"), ValueError, "strong_wolfe"),
        (lambda p: optim.LBFGS([p], history_size=0), ValueError, "history_size"),
        (lambda p: optim.LBFGS([{"params": p}, {"params": p.detach()}]), ValueError, "one group"),
        (lambda p: optim.LBFGS([p]).step(), TypeError, "closure"),
        (lambda p: optim.LBFGS([p]).step(lambda: None), TypeError, "return the loss"),
        (lambda p: SignByStep([p]), ValueError, "lacks the option lr"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make(tg.ones(2, 2, requires_grad=True))


def test_a_refused_group_is_not_added():
    _, optimizer = trained(optim.SGD)
    with pytest.raises(ValueError, match="lr"):
        optimizer.add_param_group({"params": tg.ones(1), "lr": -1})
    assert len(optimizer.param_groups) == 1
