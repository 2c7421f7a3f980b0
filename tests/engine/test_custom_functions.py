"""autograd.Function, and gradcheck, which people use to test theirs."""

import gc
import weakref

import pytest

import tinygrad_like as tg
from engine.helpers import leaf
from tinygrad_like.autograd import Function, gradcheck, gradgradcheck


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), methods).apply


class ScaledProduct(Function):
    @staticmethod
    def forward(ctx, a, factor, b):
        assert not tg.is_grad_enabled()
        ctx.save_for_backward(a, b)
        ctx.factor = factor
        return factor * a * b

    @staticmethod
    def backward(ctx, incoming):
        a, b = ctx.saved_tensors
        scaled = incoming * ctx.factor
        return scaled * b, None, scaled * a if ctx.needs_input_grad[2] else None


class Exp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, incoming):
        return incoming * ctx.saved_tensors[0]


def test_tensors_and_plain_arguments():
    a = leaf([1, 2])
    ScaledProduct.apply(a, 10, tg.tensor([3.0, 4.0])).sum().backward()
    assert a.grad.tolist() == [30, 40]
    assert not ScaledProduct.apply(a.detach(), 10, a.detach()).requires_grad


def test_saved_inputs_and_outputs_are_differentiable_again():
    a, b = leaf([1, 2], tg.float64), leaf([3, -1], tg.float64)
    for check in (gradcheck, gradgradcheck):
        assert check(ScaledProduct.apply, (a, 3, b)) and check(Exp.apply, (a,))


def test_returning_the_input_leaves_it_a_leaf():
    x = leaf([1, 2])
    function(lambda ctx, x: x, lambda ctx, g: -g)(x).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [-1, -1]


def test_an_unused_output_has_a_zero_gradient_and_an_integer_output_has_none():
    x = leaf([1, 2])
    split = function(lambda ctx, x: (x * 2, x * 3, x.argmax()), lambda ctx, g, h, _: 2 * g + 3 * h)
    _, tripled, position = split(x)
    tripled.sum().backward()
    assert x.grad.tolist() == [3, 3] and not position.requires_grad


def test_mark_non_differentiable():
    def forward(ctx, x):
        sign = x.sign()
        ctx.mark_non_differentiable(sign)
        return x.abs(), sign

    magnitude, sign = function(forward, lambda ctx, g, _: g)(leaf([1]))
    assert magnitude.requires_grad and not sign.requires_grad


def test_backward_may_run_a_backward_of_its_own():
    def recompute(ctx, incoming):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with tg.enable_grad():
            (x**3).backward(incoming)
        return x.grad

    x = leaf([1, 2])
    function(lambda ctx, x: ctx.save_for_backward(x) or x**3, recompute)(x * 1).sum().backward()
    assert x.grad.tolist() == [3, 12]


def test_a_gradient_that_backward_keeps_is_not_written_to():
    kept, x = tg.ones(2), leaf([1, 2])
    constant_slope = function(lambda ctx, x: x * 1, lambda ctx, g: kept)
    for _ in range(2):
        (constant_slope(x) + constant_slope(x)).sum().backward()
    assert kept.tolist() == [1, 1] and x.grad.tolist() == [4, 4]


def test_a_changed_saved_tensor_raises():
    y = Exp.apply(leaf([1]))
    y.zero_()
    with pytest.raises(RuntimeError, match=r"in.place"):
        y.backward()


@pytest.mark.parametrize(
    "backward", [lambda ctx, g: (g, g), lambda ctx, g: tg.ones(5), lambda ctx, g: 1.0]
)
def test_wrong_gradients_raise_and_name_the_function(backward):
    with pytest.raises((RuntimeError, TypeError), match="Custom"):
        function(lambda ctx, x: x * 1, backward)(leaf([1, 2])).sum().backward()


def test_a_missing_backward_raises():
    class ForwardOnly(Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    with pytest.raises(NotImplementedError):
        ForwardOnly.apply(leaf(1)).backward()


def test_a_dropped_graph_frees_its_context():
    contexts = []

    def forward(ctx, x):
        contexts.append(weakref.ref(ctx))
        return Exp.forward(ctx, x)

    function(forward, Exp.backward)(leaf([1]))
    gc.collect()
    assert contexts[0]() is None


@pytest.mark.parametrize(
    "backward", [lambda ctx, g: g * 1.01, lambda ctx, g: g.flip(0), lambda ctx, g: g * float("nan")]
)
def test_gradcheck_catches_a_wrong_derivative(backward):
    wrong, x = function(lambda ctx, x: x * 1, backward), leaf([1, 2], tg.float64)
    with pytest.raises(RuntimeError):
        gradcheck(wrong, (x,))
    assert gradcheck(wrong, (x,), raise_exception=False) is False
    assert x.tolist() == [1, 2] and x.grad is None


def test_gradcheck_catches_a_cut_graph():
    x = leaf([1, 2], tg.float64)
    assert not gradcheck(lambda x: x.detach() * 2, (x,), raise_exception=False)
    square = function(
        lambda ctx, x: ctx.save_for_backward(x) or x * x,
        lambda ctx, g: 2 * g * ctx.saved_tensors[0].detach(),
    )
    assert gradcheck(square, (x,)) and not gradgradcheck(square, (x,), raise_exception=False)


def test_changing_an_input_that_was_returned_raises():
    hidden = leaf([1, 2]) * 1
    output = function(lambda ctx, x: x.view_as(x), lambda ctx, g: -g)(hidden)
    hidden.mul_(3)
    with pytest.raises(RuntimeError, match="shares memory"):
        output.sum().backward()


@pytest.mark.parametrize("written", [0, 1])
def test_changing_one_of_two_outputs_that_share_memory_raises(written):
    def forward(ctx, x):
        y = x * 2
        return y, y[:1]

    outputs = function(forward, lambda ctx, whole, part: 2 * whole)(leaf([1, 2]))
    with pytest.raises(RuntimeError, match="changed in place"):
        outputs[written].mul_(3)
        outputs[1 - written].sum().backward()


def test_backward_may_view_and_write_the_gradient_of_a_mean():
    def backward(ctx, gradient):
        gradient.view(-1)[0] = 0
        return gradient

    x = leaf([[1, 2], [3, 4]])
    function(lambda ctx, x: x * 1, backward)(x).mean(1).sum().backward()
    assert x.grad.tolist() == [[0, 0.5], [0.5, 0.5]]


def test_a_cycle_through_the_context_is_collected():
    def forward(ctx, x, owner):
        ctx.owner = owner
        return x * 2

    module = tg.nn.Identity()
    module.output = function(forward, lambda ctx, g: (2 * g, None))(leaf([1]), module)
    reference = weakref.ref(module)
    del module
    gc.collect()
    assert reference() is None


def test_a_function_that_works_in_place_marks_its_input_dirty():
    def triple(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(3)

    x = tg.ones(2, requires_grad=True)
    hidden = x * 2
    assert function(triple, lambda ctx, incoming: incoming * 3)(hidden) is hidden
    hidden.sum().backward()
    assert (hidden.tolist(), x.grad.tolist()) == ([6, 6], [6, 6])
    with pytest.raises(RuntimeError, match="must return the tensors that it marks dirty"):
        function(lambda ctx, x: triple(ctx, x).clone(), None)(x * 2)
