"""Module: its members, modes, conversions and printing."""

import copy
import gc
import pickle
import weakref

import pytest

import tinygrad_like as tg
from tinygrad_like import nn


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 3)
        self.body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        self.head = nn.Linear(3, 5, bias=False)
        self.head.weight = self.embed.weight
        self.scale = nn.Parameter(tg.ones(()))
        self.register_buffer("steps", tg.zeros(1), persistent=False)

    def forward(self, ids):
        return self.head(self.body(self.embed(ids))) * self.scale


def names(pairs):
    return [name for name, _ in pairs]


def test_members_are_listed_in_order_and_once():
    model = Tied()
    body = ["body.0.weight", "body.0.bias", "body.1.weight", "body.1.bias"]
    assert names(model.named_parameters()) == ["scale", "embed.weight", *body]
    assert names(model.named_parameters(remove_duplicate=False))[-1] == "head.weight"
    assert names(model.named_parameters("m", recurse=False)) == ["m.scale"]
    assert names(model.named_buffers())[:2] == ["steps", "body.1.running_mean"]
    assert names(model.named_modules()) == ["", "embed", "body", "body.0", "body.1", "head"]
    assert list(model.children()) == [model.embed, model.body, model.head]


def test_a_shared_module_is_listed_once_but_runs_twice():
    double = nn.Linear(1, 1, bias=False)
    nn.init.constant_(double.weight, 2)
    model = nn.Sequential(double, double)
    assert len(list(model.modules())) == 2
    assert len(list(model.parameters())) == 1
    assert model(tg.ones(1)).item() == 4


def test_members_are_plain_instance_attributes():
    model = Tied()
    assert {"embed", "scale", "steps"} <= vars(model).keys()
    assert not hasattr(nn.Module, "__getattr__")


def test_a_name_can_change_its_kind():
    module = nn.Module()
    module.thing = 3
    module.thing = nn.ReLU()
    assert names(module.named_children()) == ["thing"]
    module.thing = nn.Parameter(tg.ones(1))
    assert (names(module.named_children()), names(module.named_parameters())) == ([], ["thing"])
    module.thing = None
    assert module.thing is None and not module.state_dict()
    del module.thing
    assert not hasattr(module, "thing")


def test_assigning_to_a_buffer_keeps_it_a_buffer():
    model = Tied()
    model.steps = model.steps + 1
    assert model.get_buffer("steps").item() == 1
    assert "steps" not in model.state_dict()


def test_buffer_objects_register_themselves():
    module = nn.Module()
    module.saved = nn.Buffer(tg.ones(1))
    module.unsaved = nn.Buffer(tg.ones(1), persistent=False)
    assert names(module.named_buffers()) == ["saved", "unsaved"]
    assert list(module.state_dict()) == ["saved"]


def test_writing_to_the_private_dicts_changes_the_attributes_too():
    model, layer = Tied(), nn.Identity()
    model._modules["body"] = layer
    assert model.body is layer
    del model._parameters["scale"]
    assert not hasattr(model, "scale")


@pytest.mark.parametrize(
    ("name", "value"), [("scale", tg.ones(())), ("scale", nn.ReLU()), ("body", len), ("steps", 1)]
)
def test_a_member_is_not_replaced_by_another_kind_of_value(name, value):
    model = Tied()
    before = getattr(model, name)
    with pytest.raises(TypeError, match=name):
        setattr(model, name, value)
    assert getattr(model, name) is before


@pytest.mark.parametrize("name", ["", "a.b", "train", "scale"])
def test_bad_names_are_refused(name):
    with pytest.raises(KeyError, match="Tied"):
        Tied().register_buffer(name, tg.ones(1))


def test_forgetting_init_or_forward_is_explained():
    class Forgetful(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Forgetful()
    with pytest.raises(NotImplementedError, match="ModuleList does not define forward"):
        nn.ModuleList()(1)


def test_a_parameter_shares_memory_and_needs_a_tensor():
    data = tg.zeros(2)
    parameter = nn.Parameter(data)
    data += 1
    assert parameter.tolist() == [1, 1]
    assert parameter.requires_grad and parameter.is_leaf and not data.requires_grad
    assert type(parameter * 2) is tg.Tensor
    assert repr(parameter).startswith("Parameter containing:\n")
    with pytest.raises(TypeError, match=r"tg\.tensor"):
        nn.Parameter([1.0])


def test_paths():
    model, layer = Tied(), nn.Tanh()
    assert model.get_submodule("") is model
    assert model.get_parameter("body.0.bias") is model.body[0].bias
    model.set_submodule("body.1", layer, strict=True)
    assert model.get_submodule("body.1") is model.body[1] is layer
    with pytest.raises(AttributeError, match="Sequential has no module '7'"):
        model.get_submodule("body.7.weight")
    with pytest.raises(AttributeError, match="no module 'new'"):
        model.set_submodule("new", layer, strict=True)


def test_apply_visits_children_first():
    model, visited = Tied(), []
    assert model.apply(visited.append) is model
    assert visited == [model.embed, *model.body, model.body, model.head, model]


def test_train_and_eval_reach_every_module():
    model = Tied()
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())
    with pytest.raises(ValueError, match="True or False"):
        model.train([1, 2])


def test_zero_grad_and_freezing():
    model = Tied()
    model.body.requires_grad_(False)
    model(tg.tensor([0, 1])).square().sum().backward()
    assert model.body[0].weight.grad is None and model.scale.grad.item() > 0
    model.zero_grad(set_to_none=False)
    assert model.scale.grad.item() == 0
    model.zero_grad()
    assert model.scale.grad is None


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        (nn.Module.double, tg.float64),
        (nn.Module.half, tg.float16),
        (nn.Module.bfloat16, tg.bfloat16),
        (lambda model: model.double().float().cpu(), tg.float32),
        (lambda model: model.to("cpu", tg.float64), tg.float64),
        (lambda model: model.to(device=tg.device("cpu"), dtype=tg.float64), tg.float64),
        (lambda model: model.to(tg.ones(1).double()), tg.float64),
    ],
)
def test_conversions_keep_parameters_ties_gradients_and_integers(convert, dtype):
    model = Tied()
    model(tg.tensor([0, 1])).sum().backward()
    weight = model.embed.weight
    assert convert(model) is model
    assert model.head.weight is weight and weight.requires_grad
    assert weight.dtype == weight.grad.dtype == model.body[1].running_var.dtype == dtype
    assert model.body[1].num_batches_tracked.dtype == tg.int64
    assert model(tg.tensor([0, 1])).dtype == dtype


def test_a_failed_conversion_changes_nothing():
    model = Tied()
    with pytest.raises(TypeError, match="floating-point"):
        model.to(tg.int64)
    with pytest.raises(RuntimeError):
        model.to("cuda:99", tg.float64)
    assert model.scale.dtype == tg.float32


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_deep_copies_keep_ties_and_share_nothing(duplicate):
    model = Tied()
    model.scale.requires_grad_(False)
    model.scale.note = "frozen"
    twin = duplicate(model)
    assert twin.head.weight is twin.embed.weight is dict(twin.named_parameters())["embed.weight"]
    assert type(twin.scale) is nn.Parameter and twin.scale.note == "frozen"
    assert twin.head.weight.requires_grad and not twin.scale.requires_grad
    nn.init.zeros_(twin.head.weight)
    assert model.head.weight.abs().sum() > 0


def test_a_shallow_copy_has_its_own_tables():
    model = Tied()
    twin = copy.copy(model)
    twin.body = nn.Identity()
    assert twin.scale is model.scale
    assert model.get_submodule("body") is model.body is not twin.body


def test_a_module_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        reference = weakref.ref(Tied())
        assert reference() is None
    finally:
        gc.enable()


def test_repr():
    blocks = nn.ModuleList([nn.Tanh(), nn.Tanh(), nn.LeakyReLU(0.2, inplace=True)])
    model = nn.Sequential(nn.Linear(2, 3, bias=False), nn.Conv2d(1, 2, 3, padding=1), blocks)
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=2, out_features=3, bias=False)",
        "  (1): Conv2d(1, 2, kernel_size=(3, 3), stride=(1, 1), padding=(1, 1))",
        "  (2): ModuleList(",
        "    (0-1): 2 x Tanh()",
        "    (2): LeakyReLU(negative_slope=0.2, inplace=True)",
        "  )",
        ")",
    ]
