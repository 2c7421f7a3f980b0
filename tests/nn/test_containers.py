"""Sequential, and the lists and dicts of modules and parameters."""

from collections import OrderedDict

import pytest

import tinygrad_like as tg
from tinygrad_like import nn


@pytest.mark.parametrize(
    ("container", "item"),
    [
        (nn.Sequential, nn.PReLU),
        (nn.ModuleList, nn.PReLU),
        (nn.ParameterList, lambda: nn.Parameter(tg.ones(1))),
    ],
)
def test_lists_behave_like_a_list(container, item):
    a, b, c, d = (item() for _ in range(4))
    ours, plain = container(), []
    for items in (ours, plain):
        items.append(a)
        items.extend([b, c])
        items.insert(-1, d)
        items[-1] = a
        del items[0]
        items += [c, b]
        assert items.pop(1) is d
    assert list(map(id, ours)) == list(map(id, plain))
    assert list(map(id, ours[1:] + ours[:1])) == list(map(id, plain[1:] + plain[:1]))
    assert type(ours[1:]) is container and ours[tg.tensor(1)] is a
    assert [key.split(".")[0] for key in ours.state_dict()] == ["0", "1", "2", "3"]
    with pytest.raises(IndexError, match="index 4 is out of range for 4"):
        ours[4]


def test_sequential_keeps_names_also_in_slices():
    model = nn.Sequential(OrderedDict(first=nn.Linear(1, 2), relu=nn.ReLU(), last=nn.Linear(2, 3)))
    assert model.last is model[-1]
    assert list(model[1:].state_dict()) == ["last.weight", "last.bias"]
    assert model(tg.ones(1)).shape == (3,)


def test_appending_to_a_slice_loses_no_layer():
    layers = [nn.Tanh(), nn.ReLU(), nn.ELU()]
    assert list(nn.Sequential(*layers[:2])[1:].append(layers[2])) == layers[1:]


def test_a_bad_item_changes_nothing():
    layers = nn.ModuleList([nn.Tanh()])
    with pytest.raises(TypeError, match="expected a Module"):
        layers.extend([nn.ReLU(), nn.ReLU])
    with pytest.raises(TypeError, match="expected a Module"):
        layers.insert(0, len)
    assert len(layers) == 1
    with pytest.raises(TypeError, match=r"unpack it with \*"):
        nn.Sequential([nn.Tanh()])


def test_module_dict():
    layers = nn.ModuleDict({"b": nn.PReLU()})
    layers.update([("a", nn.PReLU()), ("c", nn.Tanh())])
    assert layers.b is layers["b"] and "a" in layers and len(layers) == 3
    assert isinstance(layers.pop("c"), nn.Tanh) and not hasattr(layers, "c")
    assert list(nn.ModuleDict(layers).state_dict()) == ["b.weight", "a.weight"]
    with pytest.raises(KeyError, match="already has an attribute 'train'"):
        layers["train"] = nn.Tanh()
    layers.clear()
    assert not list(layers.parameters())


def test_parameter_containers_wrap_plain_tensors():
    table = nn.ParameterDict({"b": tg.ones(2), "a": tg.ones(1)})
    assert list(table) == ["a", "b"]
    assert all(
        isinstance(p, nn.Parameter) for p in [*table.values(), *nn.ParameterList([tg.ones(1)])]
    )
    assert "(b): float32 of shape (2,)" in repr(table)
