"""What tg.jit returns for a function, a method and a Module."""

import copy
import functools
import gc
import inspect
import pickle
import sys
import weakref

import pytest

import tinygrad_like as tg
from tinygrad_like import nn


@tg.jit
def scale(x, factor: float = 2, *, shift=0):
    """Scales and shifts."""
    return x * factor + shift


def double(x):
    return x * 2


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.register_buffer("calls", tg.zeros(()))
        self.fast_describe = tg.jit(self.describe)

    def forward(self, x, shift=0):
        self.calls += 1
        return self.layer(x) + shift

    def describe(self):
        return self.calls * 1

    def twice(self, x):
        return self(x) + self(x)

    @tg.jit()
    def bias_times(self, factor):
        return self.layer.bias * factor


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_a_function_keeps_its_name_docstring_and_signature():
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales and shifts.")
    assert scale.__module__ == __name__
    assert str(inspect.signature(scale)) == "(x, factor: float = 2, *, shift=0)"
    assert scale(tg.ones(2), factor=3, shift=1).tolist() == [4, 4]
    assert tg.jit(double).__wrapped__ is double
    assert tg.compile is tg.jit


def test_any_arguments_and_results_pass_through():
    value = {"text": "a", "nested": [None, (tg.ones(1), object())]}
    assert tg.jit(lambda x: x)(value) is value
    assert tg.jit(functools.partial(scale, factor=5))(tg.ones(1)).item() == 5


def test_a_call_adds_no_python_frame():
    class Caller(nn.Module):
        def forward(self):
            return sys._getframe(1)

    assert tg.jit(lambda: sys._getframe(1))() is sys._getframe()
    assert tg.jit(Caller())() is sys._getframe()


def test_static_and_class_methods_in_either_order():
    class Holder:
        outer_static = tg.jit(staticmethod(double))
        inner_static = staticmethod(tg.jit(double))
        outer_class = tg.jit(classmethod(lambda cls: cls))
        inner_class = classmethod(tg.jit(lambda cls: cls))

    for holder in (Holder, Holder()):
        assert holder.outer_static(2) == holder.inner_static(2) == 4
        assert holder.outer_class() is holder.inner_class() is Holder


def generator():
    yield 1


async def coroutine():
    return 1


@pytest.mark.parametrize(
    ("wrong", "words"),
    [(None, "NoneType"), (3, "int"), (Net, "instance"), (generator, "generator"), (coroutine, "")],
)
def test_what_cannot_be_jitted_is_refused(wrong, words):
    with pytest.raises(TypeError, match=f"jit: .*{words}"):
        tg.jit(wrong)


def test_options_of_other_compilers_are_refused():
    with pytest.raises(TypeError, match="mode"):
        tg.compile(double, mode="max-autotune")


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy, copy.copy])
def test_functions_can_be_pickled_and_copied(duplicate):
    assert duplicate(scale) is scale
    twin = duplicate(tg.jit(double))
    assert twin(tg.ones(1)).item() == 2 and twin.misses == 1


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_a_copy_of_a_module_is_jitted_and_has_state_of_its_own(duplicate):
    model = tg.jit(Net())
    twin = duplicate(model)
    assert tg.equal(twin.bias_times(2), model.layer.bias * 2)
    twin(tg.ones(3))
    assert (twin.misses, twin.fast_describe().item()) == (1, 1)
    assert (model.misses, model.fast_describe().item()) == (0, 0)


def test_a_shallow_copy_shares_parameters_but_not_attributes():
    model = tg.jit(Net())
    twin = copy.copy(model).eval()
    assert twin.layer is model.layer and model.training and twin.hits == 0


def test_a_module_keeps_its_class_methods_and_keys():
    model = Net()
    fast = tg.jit(model)
    assert isinstance(fast, Net) and repr(fast) == repr(model)
    assert list(fast.state_dict()) == list(model.state_dict())
    assert list(map(id, fast.parameters())) == list(map(id, model.parameters()))
    assert tg.allclose(fast(tg.ones(3), shift=1), model(tg.ones(3)) + 1)
    assert tg.allclose(fast.twice(tg.ones(3)), 2 * model(tg.ones(3)))
    assert fast.hits + fast.misses == 3, "its own methods call it jitted, the original is eager"
    assert fast.__wrapped__ is model and tg.jit(fast) is fast
    assert not hasattr(model, "hits") and not hasattr(fast, "missing")


def test_a_module_shares_all_its_state_with_the_original():
    model = Net()
    fast = tg.jit(model)
    assert fast.eval() is fast and not model.training
    fast.layer = nn.Identity()
    model.note = "both"
    fast.register_forward_hook(lambda module, inputs, output: -output)
    assert fast(tg.ones(1)).item() == model(tg.ones(1)).item() == -1
    assert fast.note == "both" and model.calls == 2


def test_a_modules_own_attributes_win_over_the_reports():
    class Planner(Net):
        def plan(self):
            return "mine"

    model = Planner()
    fast = tg.jit(model)
    fast.hits = "mine too"
    fast(tg.ones(3))
    assert (fast.plan(), fast.hits, model.hits, fast.misses) == ("mine", "mine too", "mine too", 1)
    assert fast.__call__.hits == 0 and fast.__call__.plan()


def test_a_jitted_container_is_still_a_container_and_can_be_a_child():
    fast = tg.jit(nn.Sequential(nn.Linear(3, 2), nn.ReLU(), nn.Linear(2, 1)))
    assert len(fast) == 3 and fast[:2](tg.ones(3)).shape == (2,)
    assert list(nn.Sequential(fast).state_dict()) == [f"0.{key}" for key in fast.state_dict()]


def test_a_module_is_freed_and_finalized_once():
    ended = []

    class Finalized(nn.Linear):
        def __del__(self):
            ended.append(True)

    model = Finalized(2, 2)
    tg.jit(model)(tg.ones(2))
    assert not ended
    del model
    assert ended == [True]


def test_a_cycle_through_a_jitted_method_is_collected():
    model = Net()
    model.fast_describe()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
