"""Forward and backward hooks of modules."""

import copy

import pytest

import tinygrad_like as tg
from tinygrad_like import nn


class Scale(nn.Module):
    def forward(self, x, factor=2):
        return x * factor


def test_forward_hooks_run_in_order_and_may_replace_values():
    module = Scale()
    module.register_forward_pre_hook(lambda _, args: args[0] + 1)
    module.register_forward_pre_hook(lambda _, args: (args[0] * 10,), prepend=True)
    module.register_forward_hook(lambda _, args, output: None)
    module.register_forward_hook(lambda owner, args, output: (owner, args, output))
    assert module(1, factor=3) == (module, (11,), 33)
    assert module.forward(1) == 2


def test_hooks_with_kwargs():
    module = Scale()
    module.register_forward_pre_hook(lambda _, args, kw: (args, {"factor": 5}), with_kwargs=True)
    module.register_forward_hook(lambda _, args, kw, out: out + kw["factor"], with_kwargs=True)
    assert module(2) == 15


def test_removing_hooks():
    module = Scale()
    once = module.register_forward_hook(lambda _, args, output: once.remove())
    with module.register_forward_hook(lambda _, args, output: -output):
        assert module(1) == -2
    once.remove()
    assert module(1) == 2
    assert not module._hooked
    module.register_forward_hook(lambda _, args, output: 0)
    assert module(1) == 0


def test_a_deep_copy_has_hooks_of_its_own():
    module = Scale()
    handle = module.register_forward_hook(lambda owner, args, output: owner)
    twin = copy.deepcopy(module)
    handle.remove()
    assert (module(1), twin(1)) == (2, twin)


def test_backward_hooks_see_and_replace_gradients():
    module, seen = Scale(), []

    def hook(_, grad_input, grad_output):
        seen.append((grad_input[0].item(), grad_input[1], grad_output[0].item()))
        return grad_input[0] + 1, None

    module.register_full_backward_pre_hook(lambda _, grad_output: (grad_output[0] * 10,))
    module.register_full_backward_hook(hook)
    x = tg.ones(1, requires_grad=True)
    (module(x, 3).relu_() * 2 + x).backward()
    assert seen == [(60, None, 20)]
    assert x.grad.item() == 62


def test_a_backward_hook_runs_when_only_parameters_get_gradients():
    module, seen = nn.LSTMCell(1, 1), []
    module.register_full_backward_hook(lambda _, *gradients: seen.append(gradients))
    h, c = module(tg.ones(1))
    (2 * h + 3 * c).backward()
    ((grad_input, grad_output),) = seen
    assert grad_input == (None,)
    assert [gradient.item() for gradient in grad_output] == [2, 3]


def test_second_derivatives_pass_through_backward_hooks():
    module = nn.Softplus()
    module.register_full_backward_hook(lambda *_: None)
    x = tg.zeros(1, requires_grad=True)
    (slope,) = tg.autograd.grad(module(x), x, create_graph=True)
    assert tg.autograd.grad(slope, x)[0].item() == pytest.approx(0.25)


def test_bad_hooks_are_explained():
    module = Scale()
    with pytest.raises(TypeError, match="callable"):
        module.register_forward_hook(None)
    module.register_full_backward_hook(lambda _, grad_input, grad_output: grad_input[0])
    with pytest.raises(RuntimeError, match="tuple of 1 gradients"):
        module(tg.ones(1, requires_grad=True)).backward()
