"""state_dict and load_state_dict."""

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
