"""backward, grad, the grad modes, hooks, and training loops written from scratch."""

import math
import threading

import pytest

import tinygrad_like as tg
from engine.helpers import assert_values, leaf
from tinygrad_like.autograd import grad


def test_a_value_used_twice_adds_both_gradients():
    a = leaf(1)
    b = a + a
    (b + b).backward()
    assert a.grad.item() == 4


@pytest.mark.parametrize("function", [lambda a: a + a, lambda a: a * a, tg.sum, lambda a: a[0]])
def test_a_second_backward_always_needs_retain_graph(function):
    a = leaf([1])
    y = function(a)
    y.backward(retain_graph=True)
    once = a.grad.item()
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert a.grad.item() == 2 * once


def test_a_view_of_a_parameter_serves_step_after_step_with_retain_graph():
    w = leaf([[1, 2]])
    transposed = w.T
    for _ in range(3):
        transposed.sum().backward(retain_graph=True)
    assert w.grad.tolist() == [[3, 3]]


def test_misuse_raises():
    x = leaf([1, 2])
    with pytest.raises(RuntimeError, match="grad"):
        tg.ones(1).backward()
    with pytest.raises(RuntimeError, match=r"scalar|one element"):
        (x * 2).backward()
    with pytest.raises(RuntimeError, match="shape"):
        (x * 2).backward(tg.ones(3))
    with pytest.raises(RuntimeError, match="float"):
        tg.tensor([1], requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf"):
        (x * 2).requires_grad_(False)
    with pytest.raises(RuntimeError, match="grad"):
        grad(x.sum(), tg.ones(1))
    assert x.grad is None


def test_flags():
    x, constant = leaf([1]), tg.ones(1)
    y = x * constant
    assert (x.is_leaf, constant.is_leaf, y.is_leaf) == (True, True, False)
    assert (x.grad_fn, (constant * 2).requires_grad, (x > 0).requires_grad) == (None, False, False)
    assert y.grad_fn is not None and y.requires_grad
    assert constant.requires_grad_() is constant and constant.requires_grad
    assert tg.zeros(1, requires_grad=True).requires_grad and not tg.zeros_like(x).requires_grad


def test_a_leaf_is_its_own_root():
    x = leaf(3)
    x.backward()
    assert x.grad.item() == grad(x, x)[0].item() == 1


def test_grad_returns_gradients_and_stores_none():
    x, unused = leaf([1, 2]), leaf(0)
    hidden = x * 3
    outputs = [hidden.sum(), hidden**2]
    found = grad(outputs, [x, hidden, x], [None, tg.tensor([1.0, 0.0])], retain_graph=True)
    assert [g.tolist() for g in found] == [[21, 3], [7, 1], [21, 3]]
    assert x.grad is None
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(outputs[0], [x, unused], retain_graph=True)
    assert grad(outputs[0], [x, unused], allow_unused=True)[1] is None


def test_grad_leaves_the_rest_of_the_graph_usable():
    x = leaf(2)
    hidden = x * x
    grad(hidden * 3, hidden)
    hidden.backward()
    assert x.grad.item() == 4


def test_backward_from_several_roots_or_to_chosen_inputs():
    a, b = leaf(2), leaf(3)
    product = a * b
    tg.autograd.backward([product, product * 2], retain_graph=True)
    assert (a.grad.item(), b.grad.item()) == (9, 6)
    product.backward(inputs=[b])
    assert (a.grad.item(), b.grad.item()) == (9, 8)


def test_derivatives_of_any_order():
    x = leaf(0.5, tg.float64)
    y = (2 * x).sin()
    for order in range(1, 6):
        (y,) = grad(y, x, create_graph=True)
        assert_values(y, 2**order * math.sin(1 + order * math.pi / 2), 1e-12)


def test_a_gradient_penalty_through_backward():
    x = leaf([1, 2])
    (x**3).sum().backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.square().sum().backward()
    assert x.grad.tolist() == [36, 288] and not x.grad.requires_grad


def test_gradients_share_memory_with_nothing():
    a, b, incoming = leaf([1, 2]), leaf([3, 4]), tg.ones(2)
    for _ in range(2):
        (a + b).backward(incoming)
    a.grad.zero_()
    assert b.grad.tolist() == [2, 2] and incoming.tolist() == [1, 1]
    c = leaf([1, 2])
    c.sum().backward()
    c.grad[0] = 5
    assert c.grad.tolist() == [5, 1]


def test_a_gradient_is_accumulated_in_place():
    x = leaf([1, 2])
    x.sum().backward()
    held = x.grad
    x[0].backward()
    assert x.grad is held and held.tolist() == [2, 1]


def test_a_gradient_can_be_viewed_like_its_tensor():
    w = tg.ones(3, 4, requires_grad=True)
    (w.T * tg.ones(4, 3)).sum().backward()
    assert w.grad.view(-1).tolist() == [1] * 12


def test_grad_is_assignable():
    x = leaf([1, 2])
    x.grad = tg.tensor([10.0, 20.0])
    x.sum().backward()
    assert x.grad.tolist() == [11, 21]
    for wrong in (tg.ones(3), tg.ones(2, dtype=tg.int64), [1, 2]):
        with pytest.raises((RuntimeError, TypeError)):
            x.grad = wrong
    x.grad = tg.ones(1).expand(2)
    x[0].backward()
    assert x.grad.tolist() == [2, 1]
    x.grad = None
    assert x.grad is None


def through_data(p):
    p.data -= 0.25 * p.grad
    p.grad.zero_()


def by_replacing_data(p):
    p.data = p.data - 0.25 * p.grad.data
    p.grad = None


def under_no_grad(p):
    with tg.no_grad():
        p -= 0.25 * p.grad
    p.grad.data.zero_()


def through_detach(p):
    p.detach().add_(p.grad, alpha=-0.25)
    p.grad *= 0


@pytest.mark.parametrize("update", [through_data, by_replacing_data, under_no_grad, through_detach])
def test_gradient_descent_from_scratch(update):
    p = leaf([0, 8])
    for _ in range(3):
        ((p - 4) ** 2).sum().backward()
        update(p)
    assert p.tolist() == [3.5, 4.5] and p.is_leaf and p.requires_grad


def test_data_may_change_shape_and_dtype():
    p = leaf([1, 2])
    stale = (p * p).sum()
    p.data = tg.ones(3, dtype=tg.float64)
    (p * p).sum().backward()
    assert (p.grad.dtype, p.grad.tolist()) == (tg.float64, [2, 2, 2])
    with pytest.raises(RuntimeError):
        stale.backward()


def test_replacing_data_before_backward_raises_or_keeps_the_gradient():
    p = leaf([3])
    loss = (p * p).sum()
    p.data = tg.zeros(1)
    try:
        loss.backward()
    except RuntimeError:
        assert p.grad is None
    else:
        assert p.grad.tolist() == [6]


def test_detach_shares_values_but_not_history():
    x = leaf([2])
    y = x * 3
    (y.detach() * x).backward()
    assert x.grad.tolist() == [6] and y.detach().data_ptr() == y.data_ptr()
    assert y.detach_() is y and y.is_leaf and not y.requires_grad


def test_a_frozen_tensor_gets_no_gradient():
    a, b = leaf(2), leaf(3)
    a.requires_grad = False
    (a * b).backward()
    assert a.grad is None and b.grad.item() == 2


def test_freezing_and_thawing_keeps_hooks_and_pending_graphs():
    x = leaf(2)
    x.register_hook(lambda g: g * 10)
    earlier = x * 3
    x.requires_grad_(False).requires_grad_(True)
    (earlier + x).backward()
    assert x.grad.item() == 40


def test_a_stored_gradient_may_be_the_incoming_one():
    a, b = leaf([1]), leaf([1])
    a.grad, b.grad = tg.ones(1), tg.ones(1)
    for first, second in ((a, b), (b, a)):
        before = first.grad.item(), second.grad.item()
        (a + b).backward(first.grad)
        assert (first.grad.item(), second.grad.item()) == (2 * before[0], sum(before))


def test_retain_grad():
    x = leaf([1, 2])
    kept, dropped = x * 2, x * 3
    kept.retain_grad()
    (kept * dropped).sum().backward()
    assert kept.grad.tolist() == [3, 6] and dropped.grad is None
    assert x.grad.tolist() == [12, 24]


def test_hooks_see_the_whole_gradient_and_may_replace_it():
    x, seen = leaf([1, 2]), []
    y = x * 2
    y.register_hook(lambda g: seen.append(g))
    y.register_hook(lambda g: g * 10)
    removed = x.register_hook(lambda g: g * 0)
    x.register_hook(lambda g: g + 1)
    removed.remove()
    (y + y + x).sum().backward()
    assert [g.tolist() for g in seen] == [[2, 2]] and x.grad.tolist() == [42, 42]


def test_a_hook_may_remove_itself():
    x = leaf(1)
    handle = x.register_hook(lambda g: handle.remove() or g * 10)
    for _ in range(2):
        (x * 1).backward()
    assert x.grad.item() == 11


@pytest.mark.parametrize(
    ("hook", "error"),
    [
        (lambda g: 1 / 0, ZeroDivisionError),
        (lambda g: g[:1], RuntimeError),
        (lambda g: "text", TypeError),
    ],
)
def test_a_failing_hook_leaves_the_engine_usable(hook, error):
    x = leaf([1, 2])
    y = x * 2
    y.register_hook(hook)
    with pytest.raises(error):
        y.sum().backward()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.parametrize("off", [tg.no_grad, tg.inference_mode, lambda: tg.set_grad_enabled(False)])
def test_grad_modes_nest_and_survive_exceptions(off):
    x = leaf(1)
    with pytest.raises(KeyError), off():
        assert not (x * 2).requires_grad and not tg.is_grad_enabled()
        with tg.enable_grad():
            assert tg.is_grad_enabled()
        assert not tg.is_grad_enabled()
        raise KeyError
    assert (x * 2).requires_grad


def test_no_grad_decorates_functions_and_generators():
    @tg.no_grad()
    def recurse(depth):
        return recurse(depth - 1) if depth else tg.is_grad_enabled()

    @tg.no_grad()
    def generate():
        yield tg.is_grad_enabled()
        yield tg.is_grad_enabled()

    assert recurse(2) is False and recurse.__name__ == "recurse"
    assert [(inside, tg.is_grad_enabled()) for inside in generate()] == [(False, True)] * 2


def test_the_grad_mode_is_per_thread():
    seen = []
    with tg.no_grad():
        thread = threading.Thread(target=lambda: seen.append((leaf(1) * 2).requires_grad))
        thread.start()
        thread.join()
    assert seen == [True]


def test_changing_a_leafs_dtype_before_backward_raises():
    x = leaf([1, 2])
    loss = (x * 2).sum()
    x.data = x.data.double()
    with pytest.raises(RuntimeError, match="dtype or shape has changed"):
        loss.backward()
    (x * 2).sum().backward()
    assert (x.grad.tolist(), x.grad.dtype) == ([2, 2], tg.float64)


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_retained_gradient_is_filled_once_on_the_way_to_chosen_inputs(is_listed):
    x = leaf([1, 2])
    hidden = x * 2
    hidden.retain_grad()
    (hidden * 3).sum().backward(inputs=[x, hidden] if is_listed else [x])
    assert (hidden.grad.tolist(), x.grad.tolist()) == ([3, 3], [6, 6])


def test_the_gradient_of_a_mean_can_be_written_to():
    x = leaf([1, 2, 3, 4])
    assert grad(x.mean(), x)[0].mul_(2).tolist() == [0.5] * 4

    def clear_the_first(gradient):
        gradient[0] = 0

    y = x * 1
    y.register_hook(clear_the_first)
    y.mean().backward()
    assert x.grad.tolist() == [0, 0.25, 0.25, 0.25]


@pytest.mark.parametrize(
    "hook",
    [
        lambda g: setattr(g, "data", g.data.half()),
        lambda g: setattr(g, "data", tg.zeros(1)),
        lambda g: g.squeeze_(),
    ],
)
@pytest.mark.parametrize("is_on_a_sibling", [False, True])
def test_a_hook_cannot_change_its_gradients_shape_or_dtype_in_place(hook, is_on_a_sibling):
    weight = tg.ones(2, 1, 3, 3, requires_grad=True)
    y = tg.nn.functional.conv2d(tg.ones(1, 1, 5, 5), weight)
    sibling = tg.ones_like(y, requires_grad=True) * 1
    (sibling if is_on_a_sibling else y).register_hook(hook)
    with pytest.raises(RuntimeError, match="a hook changed"):
        ((y + sibling) * 2).sum().backward()
    assert weight.grad is None


@pytest.mark.parametrize(
    "use",
    [
        lambda x, number: x.norm(p=number),
        lambda x, number: tg.nn.functional.scaled_dot_product_attention(x, x, x, scale=number),
    ],
)
def test_a_tensor_that_requires_grad_is_not_taken_as_a_plain_number(use):
    x, learned = tg.ones(1, 2, 2), leaf(2)
    with pytest.raises(TypeError, match="gradient would be lost"):
        use(x, learned)
    assert tg.equal(use(x, learned.detach()), use(x, 2))


def test_many_leaves_that_share_one_gradient_each_get_their_own():
    leaves = [leaf(i) for i in range(2000)]
    for _ in range(2):
        tg.stack(leaves).square().sum().backward()
    assert [x.grad.item() for x in leaves] == [4 * i for i in range(2000)]


@pytest.mark.parametrize(
    "write",
    [
        lambda g: g.add_(tg.tensor([[0.0, 0, 1], [0, 0, 0]])),
        lambda g: g.__setitem__((0, 2), 3),
        lambda g: g.view(-1)[2].fill_(3),
        lambda g: g.index_put_((tg.tensor([0]), tg.tensor([2])), tg.tensor(3.0)),
        lambda g: g.numpy().put(2, 3),
        lambda g: g.data.__setitem__((0, 2), 3),
    ],
)
def test_the_gradient_of_a_sum_is_an_ordinary_tensor(write):
    x, seed = tg.zeros(2, 3, requires_grad=True), tg.tensor([2.0, 5])
    (g,) = grad(x.sum(1), x, seed)
    seed.zero_()
    assert g.is_contiguous()
    write(g)
    assert g.tolist() == [[2, 2, 3], [5, 5, 5]]
    assert g.stride() == (3, 1)


def test_the_gradient_of_a_sum_can_go_on_collecting():
    x = tg.zeros(3, requires_grad=True)
    (x.grad,) = (g,) = grad(x.sum(), x)
    (x * tg.tensor([1.0, 2, 3])).sum().backward()
    assert x.grad is g
    assert g.tolist() == [2, 3, 4]


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_the_gradient_of_padding_can_be_viewed_flat(mode, create_graph):
    x = tg.randn(2, 3, 5, requires_grad=True)
    loss = tg.nn.functional.pad(x, (1, 1), mode).square().sum()
    (g,) = grad(loss, x, create_graph=create_graph)
    assert g.view(-1)[2].item() == 2 * x[0, 0, 2].item()
    if create_graph:
        assert grad(g.view(-1)[2], x)[0].view(-1).tolist() == [0, 0, 2] + [0] * 27
