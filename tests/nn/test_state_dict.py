"""state_dict and load_state_dict."""

import itertools
import signal
import sys

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import nn


def make_model():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2, bias=False))
    model[2].weight = model[0].weight
    return model


def snapshot(model):
    return {key: value.tolist() for key, value in model.state_dict().items()}


def test_the_state_dict_shares_memory_and_records_no_gradient():
    model = make_model()
    state = model.state_dict(prefix="m.")
    assert not any(value.requires_grad for value in state.values())
    state["m.2.weight"].zero_()
    assert model[0].weight.tolist() == [[0, 0], [0, 0]]
    assert model.state_dict(keep_vars=True)["0.bias"] is model[0].bias


@pytest.mark.parametrize(("assign", "dtype"), [(False, tg.float32), (True, tg.float64)])
def test_loading_keeps_parameters_and_ties(assign, dtype):
    source, model = make_model(), make_model()
    source(tg.randn(4, 2))
    weight = model[0].weight
    result = model.load_state_dict(source.double().state_dict(), assign=assign)
    assert result == ([], []) and repr(result) == "<All keys matched successfully>"
    assert snapshot(model) == snapshot(source)
    assert model[0].weight is model[2].weight is weight
    assert weight.requires_grad and weight.dtype == dtype
    assert (weight.data_ptr() == source[0].weight.data_ptr()) == assign


def test_every_problem_is_named_and_nothing_changes():
    model, state = make_model(), make_model().state_dict()
    before = snapshot(model)
    del state["1.bias"]
    state.update({"extra": tg.ones(1), "1.running_var": tg.ones(1), "1.weight": [1.0, 1.0]})
    with pytest.raises(RuntimeError) as error:
        model.load_state_dict(state)
    for part in (
        'Missing key(s) in state_dict: "1.bias"',
        'Unexpected key(s) in state_dict: "extra"',
        '"1.running_var": (1,) in the state dict, (2,) in the model',
        '"1.weight" is a list',
    ):
        assert part in str(error.value)
    assert snapshot(model) == before


def test_without_strict_keys_are_reported_but_shapes_still_raise():
    model = nn.Linear(1, 1)
    result = model.load_state_dict({"bias": tg.ones(1), "other": 3}, strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["weight"], ["other"])
    with pytest.raises(RuntimeError, match="size mismatch"):
        model.load_state_dict({"bias": tg.zeros(1), "weight": tg.ones(2, 1)}, strict=False)
    assert model.bias.item() == 1


def test_a_write_that_would_fail_halfway_is_refused_first():
    model = nn.Linear(1, 1)
    model.register_buffer("wide", tg.zeros(1).expand(3))
    before = snapshot(model)
    state = {"weight": tg.ones(1, 1), "bias": tg.tensor([1]), "wide": tg.arange(3.0)}
    with pytest.raises(RuntimeError, match='"wide" is an expanded tensor'):
        model.load_state_dict(state)
    with pytest.raises(RuntimeError, match='"bias" is trained'):
        model.load_state_dict(state, assign=True)
    assert snapshot(model) == before


def test_a_path_is_not_a_state_dict():
    with pytest.raises(TypeError, match="got str"):
        make_model().load_state_dict("model.safetensors")


def test_a_read_only_buffer_and_one_in_a_graph_are_refused_first():
    model, frozen = nn.Linear(1, 1), np.zeros(2, np.float32)
    frozen.flags.writeable = False
    model.register_buffer("frozen", tg.from_numpy(frozen))
    model.register_buffer("derived", model.bias * 2)
    before = snapshot(model)
    state = {key: value.double() + 1 for key, value in model.state_dict().items()}
    with pytest.raises(RuntimeError, match='"frozen" is a read-only array'):
        model.load_state_dict(state)
    with pytest.raises(RuntimeError, match='"derived" is part of a graph'):
        model.load_state_dict(state, assign=True)
    assert snapshot(model) == before


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "jit"])
def test_a_models_own_tensors_can_change_places(wrap):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    own = model.state_dict()
    state = own | {"0.bias": own["1.bias"], "1.bias": own["0.bias"], "0.weight": own["0.weight"].T}
    expected = {key: value.tolist() for key, value in state.items()}
    wrap(model.load_state_dict)(state)
    assert snapshot(model) == expected


def test_loading_is_a_write_that_a_waiting_backward_pass_notices():
    model = nn.Linear(2, 2)
    loss = model(tg.ones(2, requires_grad=True)).sum()
    model.load_state_dict(nn.Linear(2, 2).state_dict())
    with pytest.raises(RuntimeError, match=r"in.place"):
        loss.backward()


CHANGES = {
    "copy": lambda model, state: model.load_state_dict(state),
    "assign": lambda model, state: model.load_state_dict(state, assign=True),
    "half": lambda model, state: model.half(),
}


def model_and_other_state():
    tg.manual_seed(0)
    model, other = make_model(), make_model()
    model(tg.randn(4, 2)).square().sum().backward()
    return model, {key: value + 1 for key, value in other.double().state_dict().items()}


def everything(model):
    grads = [parameter.grad for parameter in model.parameters()]
    tensors = [*model.state_dict().values(), *grads, model[1].running_mean]
    return [(tensor.dtype, tensor.tolist()) for tensor in tensors]


def before_and_after(change):
    model, state = model_and_other_state()
    before = everything(model)
    change(model, state)
    assert everything(model) != before
    return before, everything(model)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_interrupt_at_any_line_leaves_all_changed_or_nothing(change):
    def trace(frame, event, _):
        if event == "line" and next(lines) == fatal_line:
            raise KeyboardInterrupt
        return trace

    outcomes, previous = before_and_after(change), sys.gettrace()
    for fatal_line in itertools.count():  # noqa: B007
        lines, (model, state) = itertools.count(), model_and_other_state()
        try:
            sys.settrace(trace)
            change(model, state)
            break
        except KeyboardInterrupt:
            assert everything(model) in outcomes and tg.is_grad_enabled()
        finally:
            sys.settrace(previous)
    assert fatal_line > 20


@pytest.mark.parametrize("assign", [False, True])
def test_a_real_signal_never_leaves_a_model_half_loaded(assign):
    model = nn.ParameterList(nn.Parameter(tg.zeros(20_000)) for _ in range(50))
    states = [{key: p + value for key, p in model.state_dict().items()} for value in (1, 2)]
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(30):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.001 + 0.00013 * attempt)
                for state in itertools.cycle(states):
                    model.load_state_dict(state, assign=assign)
            assert len({parameter[-1].item() for parameter in model}) == 1
    finally:
        signal.signal(signal.SIGALRM, previous)
