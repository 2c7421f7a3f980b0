"""Our arguments have PyTorch's names, places and defaults."""

import inspect

import pytest
import torch

from tinygrad_like import nn

# We have no nested tensors, so they are off; and `pop` has a list's default.
OWN_DEFAULTS = {"enable_nested_tensor", "key"}
# Bases that are there for isinstance; and a layer that shares the 2-d one's divisor_override.
OWN_CONSTRUCTORS = {"RNNBase.__init__", "RNNCellBase.__init__", "AvgPool1d.__init__"}


def counterparts(ours, theirs, prefix):
    """Pairs of callables that have the same name, where PyTorch's spells out its arguments."""
    for name in sorted(set(dir(ours)) & set(dir(theirs))):
        mine, other = getattr(ours, name), getattr(theirs, name)
        if inspect.isclass(mine) and issubclass(mine, nn.Module):
            yield from counterparts(mine, other, f"{prefix}{name}.")
        elif (name.startswith("_") and name != "__init__") or prefix + name in OWN_CONSTRUCTORS:
            continue
        elif inspect.isfunction(mine) and inspect.isfunction(other) and spelled_out(mine, other):
            inherited = inspect.isclass(ours) and ours is not nn.Module and name in vars(nn.Module)
            if not inherited or name in ("__init__", "forward"):
                yield pytest.param(mine, other, id=prefix + name)


def spelled_out(*functions):
    return not any(inspect.getfullargspec(inspect.unwrap(f)).varargs for f in functions)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *counterparts(nn, torch.nn, ""),
        *counterparts(nn.functional, torch.nn.functional, "F."),
        *counterparts(nn.init, torch.nn.init, "init."),
        *counterparts(nn.utils.rnn, torch.nn.utils.rnn, "rnn."),
    ],
)
def test_signature(ours, theirs):
    mine, other = (inspect.signature(function).parameters for function in (ours, theirs))
    for place, (name, parameter) in enumerate(mine.items()):
        if parameter.kind == parameter.POSITIONAL_ONLY:
            continue
        assert name in other
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            assert list(other).index(name) == place, name
        if name not in OWN_DEFAULTS:
            default, expected = parameter.default, other[name].default
            assert getattr(default, "__name__", default) == getattr(expected, "__name__", expected)
