"""In-place writes: under autograd, through views, and over their own source."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_like as tg
from engine.helpers import assert_values, gradient, leaf
from ops import layouts
from ops.harness import to_numpy
from tinygrad_like import _C


@pytest.mark.parametrize(
    "alias",
    [
        lambda y: y,
        lambda y: y.data,
        tg.Tensor.detach,
        lambda y: y[:1],
        lambda y: y.data.view(tg.int32),
    ],
)
def test_changing_a_saved_value_raises(alias):
    y = leaf([0, 1]).sigmoid()
    alias(y).zero_()
    with pytest.raises(RuntimeError, match="sigmoid"):
        y.sum().backward()


def test_a_view_follows_a_later_write_to_its_base():
    def function(x):
        y = x * 1
        v = y[0]
        y.mul_(2)
        return v * v

    assert_values(gradient(function, [[1, 2], [3, 4]]), [[8, 16], [0, 0]])


def test_writing_rows_of_a_plain_buffer():
    def function(h):
        buffer = tg.zeros(3, 2)
        early_view = buffer[1:]
        for i in range(3):
            buffer[i].add_(h * i)
        assert buffer.requires_grad and early_view.requires_grad
        return buffer.sum() + 10 * early_view[0].sum()

    assert_values(gradient(function, [1, 2]), [13, 13])


def test_augmented_assignment_to_a_column_and_relu_in_place():
    def function(x):
        y = x * 1
        y[:, 0] += 1
        y[0] *= y[1].clone()
        return y.clone().relu_()

    assert_values(gradient(function, [[1, -2], [3, 4]]), [[4, 0], [3, 1]])


def test_more_parts_than_memory_could_hold_are_refused():
    x = tg.empty(2**40, 0)
    for cut in (lambda: x.split(3), x.unbind, lambda: x.chunk(2**40), lambda: x.chunk(2**40, 1)):
        with pytest.raises(MemoryError, match="too many"):
            cut()


def test_writing_to_one_of_several_chunks():
    def function(x):
        y = x * 1
        first, second = y.chunk(2)
        first.mul_(3)
        return y.sum() + second.sum()

    assert_values(gradient(function, [1, 2]), [3, 2])


@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_writing_through_a_view_of_a_base_with_any_layout(layout):
    def function(x):
        buffer = layout(np.ones((2, 2, 3)), "float32").detach()
        buffer[1, :, 1:].mul_(x)
        return buffer * tg.arange(12).view(2, 2, 3)

    assert_values(gradient(function, [1, 2]), [7 + 10, 8 + 11])


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(1),
        lambda x: x[0].zero_(),
        lambda x: x.__setitem__([0], 5),
        lambda x: x.normal_(),
        lambda x: x.copy_(tg.ones(2)),
    ],
)
def test_a_leaf_that_requires_grad_is_written_only_under_no_grad(write):
    x = leaf([1, 2])
    with pytest.raises(RuntimeError, match="no_grad"):
        write(x)
    assert x.tolist() == [1, 2]
    with tg.no_grad():
        write(x)
    assert x.tolist() != [1, 2] and x.is_leaf


def test_a_view_made_under_no_grad_cannot_hide_a_write():
    x = leaf([1, 2])
    y = x * 1
    with tg.no_grad():
        view = y[:1]
    try:
        view.mul_(x[1])
    except RuntimeError:
        assert y.tolist() == [1, 2]
    else:
        y.sum().backward()
        assert x.grad.tolist() == [2, 2]


def test_random_values_written_in_place_cut_the_gradient():
    assert_values(gradient(lambda x: (x * 1).uniform_() + x, [1, 2]), [1, 1])


def test_writing_to_an_expanded_tensor_raises():
    x = tg.zeros(1)
    with pytest.raises((RuntimeError, ValueError), match=r"clone|contiguous"):
        x.expand(3).add_(tg.arange(3))
    assert x.item() == 0


@st.composite
def windows(draw, length, size):
    step = draw(st.sampled_from([1, 2, -1]))
    start = draw(st.integers(0, min(size - length * abs(step), 20)))
    return lambda x: x[start : start + length * abs(step)][::step]


@settings(max_examples=3 * settings().max_examples)
@given(
    st.sampled_from([3, 70, 40_000]), st.sampled_from(["__iadd__", "__imul__", "assign"]), st.data()
)
def test_an_overlapping_source_is_read_before_it_is_written(length, name, data):
    array = np.arange(2.0 * length + 20)
    x = tg.tensor(array)
    target, source = (data.draw(windows(length, len(array))) for _ in range(2))
    for values, read in ((array, np.copy), (x, lambda view: view)):
        if name == "assign":
            target(values)[...] = read(source(values))
        else:
            getattr(target(values), name)(read(source(values)))
    assert_values(x, array, 0)


@pytest.mark.parametrize(
    "write",
    [
        lambda x, same: x.add_(same.T),
        lambda x, same: x.copy_(same.T),
        lambda x, same: x.sub_(same[0]),
        lambda x, same: x.mul_(same[1, 1]),
        lambda x, same: x.addcmul_(same.T, same[:, :1]),
        lambda x, same: x.__setitem__(tg.arange(40).flip(0), same),
        lambda x, same: x.index_add_(0, tg.arange(40).roll(1), same),
        lambda x, same: x.scatter_(1, tg.arange(40).flip(0).expand(40, 40), same),
    ],
)
@pytest.mark.parametrize("alias", [lambda x: x, lambda x: tg.from_numpy(x.numpy())])
def test_overlap_in_two_dimensions_and_through_numpy(write, alias):
    x, expected = (tg.arange(1600.0).view(40, 40) for _ in range(2))
    write(x, alias(x))
    write(expected, expected.clone())
    assert tg.equal(x, expected)


def test_an_index_that_is_its_own_target_is_read_first():
    x = tg.tensor([1, 2, 0])
    x[x] = tg.tensor([10, 20, 30])
    assert x.tolist() == [30, 10, 20]


def test_view_refuses_what_needs_a_copy_and_reshape_copies():
    x = tg.arange(6).view(2, 3)
    with pytest.raises(tg.ShapeError, match="reshape"):
        x.T.view(-1)
    x.T.reshape(-1).zero_()
    assert x.T.view(3, 1, 2).tolist() == [[[0, 3]], [[1, 4]], [[2, 5]]]


@settings(max_examples=5 * settings().max_examples)
@given(
    st.permutations([2, 3, 4, 1]),
    st.sampled_from(layouts.LAYOUTS),
    st.sampled_from([(24,), (6, 4), (2, 12), (4, 3, 2), (2, 2, 6), (3, 1, 8)]),
)
def test_reshape_is_a_view_exactly_when_numpy_can_make_one(shape, layout, new_shape):
    x = layout(np.arange(24.0).reshape(shape), "float32")
    ours, theirs = x.reshape(new_shape).numpy(), x.numpy().reshape(new_shape)
    assert np.array_equal(ours, theirs)
    assert np.shares_memory(ours, x.numpy()) == np.shares_memory(theirs, x.numpy())


@pytest.mark.parametrize("keep", [lambda y: y[0], tg.Tensor.detach, lambda y: y.detach().numpy()])
def test_a_flat_view_of_a_transposed_result_shares_memory_with_every_alias_or_raises(keep):
    y = tg.zeros(2, 3).T + 1
    alias = keep(y)
    try:
        y.view(-1).zero_()
    except tg.ShapeError:
        y.zero_()
    assert not y.any() and not alias.any()


def test_a_flat_view_of_a_transposed_result_keeps_its_gradient():
    def function(x):
        y = x.T.tril() * 1
        squares = y * y
        return y.view(-1) * tg.arange(4) + squares.flatten()

    assert_values(gradient(function, [[1, 2], [3, 4]]), [[2, 6], [0, 11]])


def convolved(x):
    return _C.conv2d(x, tg.ones(17, x.shape[1], 3, 3) / 9, None, (1, 1), (1, 1), (1, 1), 1)


IMAGE_OPS = {
    "conv": convolved,
    "conv, relu": lambda x: convolved(x).relu(),
    "conv, residual": lambda x: convolved(x) + convolved(x * 2),
    "conv, cat": lambda x: tg.cat([convolved(x), convolved(x)], 1),
    "conv, clone": lambda x: convolved(x).clone(),
    "conv, max pool": lambda x: _C.max_pool2d(convolved(x), (2, 2), (2, 2), (0, 0), (1, 1), False),
    "conv, average pool": lambda x: _C.adaptive_avg_pool2d(convolved(x), (2, 2)),
    "conv, batch norm": lambda x: _C.batch_norm(convolved(x), None, None, 1e-5)[0],
    "conv, dropout": lambda x: _C.dropout(convolved(x), 0.5),
    "conv, sum over width": lambda x: convolved(x).sum(3),
    "conv, softmax": lambda x: convolved(x).softmax(1),
    "transposed conv": lambda x: _C.conv_transpose2d(
        x, tg.ones(3, 17, 2, 2), None, (2, 2), (0, 0), (0, 0), 1, (1, 1)
    ),
}


@pytest.mark.parametrize("name", IMAGE_OPS)
@pytest.mark.parametrize(
    "part", [lambda y: y, lambda y: y[1:], lambda y: y[:, 2:], tg.Tensor.detach]
)
def test_a_flat_view_of_an_image_result_works_and_shares_its_memory(name, part):
    y = IMAGE_OPS[name](tg.rand(3, 3, 4, 6))
    earlier_view, expected = y[0], to_numpy(y)
    piece = part(y)
    flat = piece.view(len(piece), -1)
    assert_values(flat, to_numpy(piece).reshape(len(piece), -1), 0)
    flat.add_(1)
    part(tg.from_numpy(expected)).add_(1)
    assert_values(y, expected)
    assert_values(earlier_view, expected[0])
    y.zero_()
    assert not flat.any()


@pytest.mark.parametrize(
    "flatten", [lambda y: y.view(3, -1), lambda y: y.reshape(3, -1), lambda y: y.flatten(1)]
)
@pytest.mark.parametrize("name", IMAGE_OPS)
def test_gradients_through_a_written_flat_view_of_an_image_result(name, flatten):
    def run(scale):
        tg.manual_seed(0)
        x = tg.rand(3, 3, 4, 6, requires_grad=True)
        y = scale(IMAGE_OPS[name](x) * 1)
        return to_numpy(tg.autograd.grad(y, x, tg.randn(y.shape))[0])

    def in_place(y):
        flatten(y)[:, 5:].mul_(3)
        return y

    def with_a_factor(y):
        return y * tg.where(tg.arange(y[0].numel()) < 5, 1, 3).view(y.shape[1:])

    np.testing.assert_allclose(run(in_place), run(with_a_factor), rtol=1e-4, atol=1e-4)


def test_a_view_outlives_a_base_whose_data_has_shrunk():
    base, x = tg.zeros(400_000), leaf([1])
    view = base[200_000:]
    base.data = base.data[:2]
    view.add_(x).sum().backward()
    assert x.grad.tolist() == [200_000] and not base.requires_grad


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.masked_fill(x > 3, 1),
        lambda x: x.tril(),
        lambda x: 2**x,
        lambda x: x.scatter(0, tg.tensor([[0]]), 1.0),
        lambda x: x.index_add(0, tg.tensor([0]), x[:1]),
    ],
)
@pytest.mark.parametrize("flatten", [lambda y: y.view(-1), tg.flatten])
def test_results_that_pytorch_makes_contiguous_flatten_in_place_after_a_look(function, flatten):
    y = function(tg.arange(9.0).view(3, 3).T)
    row = y[1]
    assert row.any()
    flatten(y).zero_()
    assert not y.any() and not row.any()


@pytest.mark.parametrize("base", [lambda x: x, lambda x: x * 1])
def test_a_view_made_under_no_grad_cannot_be_scaled_by_a_number(base):
    y = base(leaf([1, 2, 3]))
    with tg.no_grad():
        view = y[:2]
    with pytest.raises(RuntimeError, match="mul_"):
        view.mul_(2)
    assert y.tolist() == [1, 2, 3]


def test_a_view_cannot_be_detached_in_place():
    with pytest.raises(RuntimeError, match=r"use detach\(\)"):
        (leaf([1, 2]) * 1)[:1].detach_()


def test_elements_assigned_as_a_list_or_used_as_a_fill_keep_their_gradient():
    def assigned(x):
        y = tg.zeros(3)
        y[:2] = [x[1], 2 * x[0]]
        return y

    assert_values(gradient(assigned, [1, 2]), [2, 1])
    assert_values(gradient(lambda x: tg.full((3,), x[0]), [1, 2]), [3, 0])
    assert_values(gradient(lambda x: tg.full_like(x, x[1]), [1, 2]), [0, 2])


def test_backward_through_additions_to_each_row_is_linear_in_the_rows():
    def bytes_moved(rows):
        x, buffer = tg.ones(64, requires_grad=True), tg.zeros(rows, 64)
        for row in range(rows):
            buffer[row] += x
        with tg.profile() as profile:
            buffer.sum().backward()
        assert x.grad.unique().tolist() == [rows]
        return sum(event.bytes for event in profile.events())

    assert bytes_moved(400) < 5 * bytes_moved(100)


def test_a_view_as_another_dtype_never_stops_sharing_memory():
    x = tg.ones(2, 3)
    bits = x.T.view(tg.int32)
    with pytest.raises(tg.ShapeError):
        bits.view(-1)
    bits.zero_()
    assert not x.any()
