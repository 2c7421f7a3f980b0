"""Reading and assigning with any key that NumPy takes."""

from collections import deque

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tinygrad_like as tg
from engine.helpers import assert_values
from ops import layouts

many = settings(max_examples=8 * settings().max_examples)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
full_shapes = arrays.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4)
any_layout = st.sampled_from(layouts.LAYOUTS)


def numbered(shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float64).reshape(shape)


@st.composite
def advanced_keys(draw, shape):
    """Index arrays, lists and masks among integers, slices, None and an ellipsis."""
    key, remaining = [], list(shape)
    while remaining:
        kind = draw(st.sampled_from(["array", "slice", "mask", "list", "integer", "new", "skip"]))
        position = st.integers(-remaining[0], remaining[0] - 1)
        used = {"new": 0}.get(kind, 1)
        if kind == "array":
            index_shape = st.sampled_from([(2,), (1,), (3, 1), (3, 2), (0,)])
            key.append(draw(arrays.arrays(np.int64, index_shape, elements=position)))
        elif kind == "mask":
            used = draw(st.integers(1, len(remaining)))
            key.append(draw(arrays.arrays(bool, tuple(remaining[:used]), fill=st.nothing())))
        elif kind == "skip" and not any(entry is ... for entry in key):
            # NumPy and PyTorch disagree on whether an empty ellipsis separates two index arrays.
            used = draw(st.integers(1, len(remaining)))
            key.append(...)
        else:
            plain = {"list": st.lists(position, min_size=2, max_size=2), "integer": position}
            key.append(None if kind == "new" else draw(plain.get(kind, st.slices(remaining[0]))))
        remaining = remaining[used:]
    return tuple(key)


def with_tensors(key):
    return tuple(tg.tensor(entry) if isinstance(entry, np.ndarray) else entry for entry in key)


def integers_first(array, key):
    """As in PyTorch, integers are applied before index arrays; NumPy counts them among those."""
    whole = [slice(None)]
    first, rest = [], []
    for entry in key:
        if isinstance(entry, int):
            first.append(entry)
        else:
            is_mask = isinstance(entry, np.ndarray) and entry.dtype == bool
            first += (
                []
                if entry is None
                else [...]
                if entry is ...
                else whole * (entry.ndim if is_mask else 1)
            )
            rest.append(entry)
    return array[tuple(first)][tuple(rest)]


def check_key(array, key, picked, layout=layouts.contiguous, form="number"):
    """`array` holds each element's flat position, and `picked` those that `key` should reach."""
    places = np.ravel(picked).astype(int)
    x = layout(array, "float64").requires_grad_()
    assert_values(x[key], picked, 0)
    cotangent = numbered(np.shape(picked)) + 1
    x[key].backward(tg.tensor(cotangent))
    assert_values(x.grad.flatten(), np.bincount(places, np.ravel(cotangent), array.size), 0)

    # Each place gets a value that depends only on the place, so repeats cannot disagree.
    value = -1 if form == "number" else np.asarray(-picked)
    x, expected = layout(array, "float64"), array.flatten()
    x[key] = tg.tensor(value) if form == "tensor" else value
    x[key] += 100
    expected[places] = np.ravel(value) + 100
    assert_values(x.flatten(), expected, 0)


forms = st.sampled_from(["tensor", "array", "number"])


@many
@given(shapes, any_layout, forms, st.data())
def test_basic_keys(shape, layout, form, data):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    check_key(numbered(shape), key, numbered(shape)[key], layout, form)


@many
@given(full_shapes, any_layout, forms, st.booleans(), st.data())
def test_advanced_keys(shape, layout, form, as_tensors, data):
    key = data.draw(advanced_keys(shape))
    our_key = with_tensors(key) if as_tensors else key
    try:
        picked = integers_first(numbered(shape), key)
    except IndexError:  # the index arrays do not broadcast
        with pytest.raises((IndexError, tg.ShapeError)):
            tg.zeros(shape)[our_key]
        reject()
    check_key(numbered(shape), our_key, picked, layout, form)


@pytest.mark.parametrize(
    "key",
    [
        *[True, False, (True, 1), [], ([], []), [True, False, True], range(2), [[0, 1]] * 32],
        *[np.int32(1), np.array(1), np.array([2, 0], np.int32), slice(np.int64(1), 10**30)],
        *[slice(-(10**30), None, 10**30), (0, [1, 1]), ((0, 1), (2, 3))],
    ],
    ids=repr,
)
def test_unusual_keys(key):
    check_key(numbered((3, 4)), key, numbered((3, 4))[key])


def test_a_basic_key_gives_a_view_and_an_advanced_key_a_copy():
    x = tg.zeros(3)
    x[1:].add_(1)
    x[0].add_(5)
    x[[0, 1]].add_(100)
    x[x > 0].add_(100)
    assert x.tolist() == [5, 1, 1]


def test_tensors_serve_as_integers_in_keys():
    x = tg.arange(5)
    assert x[tg.tensor(1) : tg.tensor(3)].tolist() == [1, 2]
    assert x[tg.tensor(-1)].tolist() == 4
    assert x[[tg.tensor(1), tg.tensor(3)]].tolist() == [1, 3]


def test_assignment_converts_and_broadcasts():
    x = tg.zeros(2, 2, dtype=tg.int64)
    x[0] = tg.tensor([[[1.9, -1.9]]])
    x[1] = [3, 4]
    assert x.tolist() == [[1, -1], [3, 4]]


def test_the_last_of_repeated_writes_wins():
    x = tg.zeros(2)
    x[tg.zeros(100_000, dtype=tg.int64)] = tg.arange(100_000.0)
    assert x.tolist() == [99_999, 0]


@pytest.mark.parametrize(
    "key",
    [1.0, "a", (..., ...), [0.5], tg.tensor([0.0]), slice(0, 2, 0), slice(0.5), 2**70, {}],
    ids=repr,
)
def test_keys_that_make_no_sense_raise(key):
    with pytest.raises((IndexError, TypeError, ValueError)):
        tg.zeros(3, 3)[key]


@pytest.mark.parametrize(
    "write",
    [
        lambda x, index: x.__setitem__(index, 1),
        lambda x, index: x.scatter_(0, index, 1),
        lambda x, index: x.scatter_add_(0, index, tg.ones(3)),
        lambda x, index: x.index_add_(0, index, tg.ones(3)),
    ],
)
def test_an_index_out_of_range_writes_nothing(write):
    x = tg.zeros(3)
    with pytest.raises(IndexError, match="7"):
        write(x, tg.tensor([0, 1, 7]))
    assert x.tolist() == [0, 0, 0]


def test_elements_cannot_be_deleted():
    with pytest.raises(TypeError):
        del tg.zeros(3)[0]


def test_a_list_of_index_tensors_or_slices_has_an_entry_for_each_dim():
    x = tg.arange(9).view(3, 3)
    assert x[[tg.tensor([0, 1]), tg.tensor([1, 2])]].tolist() == [1, 5]
    assert x[[slice(None), 1]].tolist() == [1, 4, 7]
    assert x[[..., 1]].tolist() == [1, 4, 7] and x[[None, 1]].tolist() == [[3, 4, 5]]


@pytest.mark.parametrize(
    "key",
    [
        *[[[0, 1], [2, 3]], [(0, 1), (2, 3)], [[0, 1]], [[0, 1], 2], [[0, 1]] * 31],
        *[[np.array([0, 1]), np.array([2, 3])], [range(2), range(2)], deque([[0, 1], [2, 3]])],
        *[[tg.tensor(2), tg.tensor(0)], [0, tg.tensor(1)], [np.array(2), np.array(0)]],
        *[[tg.tensor(True)] * 4, [[True, False, True, False]]],
    ],
    ids=lambda key: repr(key)[:40],
)
def test_a_list_that_pytorch_and_numpy_read_differently_raises(key):
    x = tg.zeros(4, 4)
    for use in (lambda: x[key], lambda: x.__setitem__(key, 1)):
        with pytest.raises(IndexError, match=r"x\[tuple\(index\)\].*x\[tg.tensor\(index\)\]"):
            use()
    assert not x.any()


def test_both_readings_of_a_list_of_lists_can_be_spelled():
    x, index = tg.arange(16).view(4, 4), [[0, 1], [2, 3]]
    assert x[tuple(index)].tolist() == [2, 7]
    assert_values(x[tg.tensor(index)], x.numpy()[index])
    assert_values(x[:, index], x.numpy()[:, index])


def test_a_subset_with_a_tensor_of_indices_takes_a_list():
    data = tg.utils.data.TensorDataset(tg.arange(6).view(3, 2))
    (rows,) = tg.utils.data.Subset(data, tg.tensor([2, 1, 0]))[[0, 1]]
    assert rows.tolist() == [[4, 5], [2, 3]]
