"""Making tensors from Python data and NumPy arrays, and getting arrays back."""

import contextlib
import gc
from collections import deque

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import assert_values, leaf

SHARED_DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]


def grid():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(bytearray(1) + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def record_field(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


AWKWARD = {
    "reversed": lambda a: a[::-1, ::-1],
    "gapped": lambda a: a[::2, 1::2],
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">f4"),
    "read-only": read_only,
    "broadcast": lambda a: np.broadcast_to(a[0], (3, 4)),
    "misaligned": misaligned,
    "record field": record_field,
    "0-d": lambda a: a[1, 1, ...],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("make", [tg.tensor, tg.Tensor, tg.as_tensor])
@pytest.mark.parametrize("name", AWKWARD)
def test_any_array_gives_the_values_that_numpy_shows(make, name):
    array = AWKWARD[name](grid())
    assert_values(make(array) + 1, array + 1, 0)


@pytest.mark.parametrize("name", AWKWARD)
def test_from_numpy_shares_or_refuses(name):
    array = AWKWARD[name](grid())
    try:
        x = tg.from_numpy(array)
    except (ValueError, TypeError) as error:
        assert name in ("big-endian", "misaligned", "record field") and "tensor" in str(error)
        return
    assert_values(x * 2, array * 2, 0)
    if array.flags.writeable:
        x += 1
        assert_values(x, array, 0)


@pytest.mark.parametrize("make", [tg.from_numpy, tg.as_tensor, tg.tensor])
@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(1),
        lambda x: x[0].zero_(),
        lambda x: x.data.copy_(tg.ones(4)),
        lambda x: x.__setitem__([1], 9),
        lambda x: x.normal_(),
        lambda x: x.numpy().fill(9),
    ],
)
def test_a_read_only_source_is_never_written(make, write):
    array = read_only(grid())
    x = make(array)
    with contextlib.suppress(ValueError, RuntimeError, BufferError):
        write(x)
    assert np.array_equal(array, grid())


@pytest.mark.parametrize("make", [tg.tensor, tg.Tensor, lambda array: array])
def test_refilling_a_batch_buffer_before_backward_is_harmless(make):
    batch, w = np.array([1, 2], np.float32), leaf([0, 0])
    loss = (w * make(batch)).sum()
    batch[:] = 100
    loss.backward()
    assert w.grad.tolist() == [1, 2]


def test_refilling_an_index_array_before_backward_is_harmless():
    index, w = np.array([0, 0]), leaf([0, 0])
    loss = w[index].sum()
    index[:] = 1
    loss.backward()
    assert w.grad.tolist() == [2, 0]


@pytest.mark.parametrize("dtype", SHARED_DTYPES)
@pytest.mark.parametrize("way_in", [tg.from_numpy, tg.as_tensor])
@pytest.mark.parametrize("way_out", [tg.Tensor.numpy, np.asarray])
def test_sharing_both_ways(dtype, way_in, way_out):
    array = grid().astype(dtype).T[1:]
    x = way_in(array)
    back = way_out(x)
    assert x.dtype == getattr(tg, dtype) and back.dtype == dtype
    assert np.shares_memory(back, array) and np.array_equal(back, array)


def test_shared_memory_outlives_its_first_owner():
    x, array = tg.from_numpy(np.full(100_000, 3.0)), tg.full((100_000,), 3.0)[::-1].numpy()
    replaced = tg.full((100_000,), 3.0)
    before_replacement = replaced.numpy()
    replaced.data = tg.zeros(1)
    gc.collect()
    litter = [tg.zeros(100_000) for _ in range(3)], [np.zeros(100_000) for _ in range(3)]
    assert (x == 3).all() and (array == 3).all() and (before_replacement == 3).all() and litter


def test_array_conversion_copies_when_asked():
    x = tg.ones(2)
    assert not np.shares_memory(np.array(x), x.numpy())
    assert np.asarray(x, dtype=np.float64).dtype == np.float64
    assert np.array([x, x]).shape == (2, 2)


def test_numpy_says_how_to_get_past_a_gradient_or_bfloat16():
    with pytest.raises(RuntimeError, match="detach"):
        leaf([1]).numpy()
    with pytest.raises(TypeError, match="float"):
        tg.ones(1, dtype=tg.bfloat16).numpy()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        *[
            (True, tg.bool),
            (1, tg.int64),
            (1.5, tg.float32),
            ([], tg.float32),
            ([[], []], tg.float32),
        ],
        *[
            ([True, 2], tg.int64),
            ([[1], [2.5]], tg.float32),
            (range(3), tg.int64),
            ((1, 2), tg.int64),
        ],
        *[
            (np.float64(1), tg.float64),
            (np.ones(2), tg.float64),
            ([np.ones(2, "i4")] * 2, tg.int32),
        ],
        ([tg.tensor(1.0), tg.tensor(2.0)], tg.float32),
        ([tg.tensor(1.0).double(), 0.1], tg.float64),
        ([np.float32(1), 2.0], tg.float32),
        ([np.float64(1), 0.1], tg.float64),
        ([np.int64(1), 2.5], tg.float32),
        ([np.int32(1), np.float16(2)], tg.float16),
        ([np.ones(2, "f4"), [1.0, 2]], tg.float32),
        ([np.ones(2), [0.1, 2]], tg.float64),
        ([range(2), deque([0.5, 1])], tg.float32),
        (deque([1.0, 2.0]), tg.float32),
    ],
    ids=repr,
)
def test_tensor_infers_the_dtype(data, dtype):
    x = tg.tensor(data)
    assert x.dtype == dtype
    assert_values(x, np.array(data), 0)


def test_tensor_copies_a_tensor_and_as_tensor_does_not():
    x = leaf([1, 2])
    assert tg.as_tensor(x) is x
    assert tg.tensor(x).data_ptr() != x.data_ptr() and not tg.tensor(x).requires_grad
    assert x.new_tensor([1]).dtype == tg.float32


@pytest.mark.parametrize(
    "data",
    [
        [[1], [2, 3]],
        [1, [2]],
        [[1], 2],
        "text",
        [None],
        None,
        1j,
        np.ones(2, complex),
        np.array(["a"]),
        {1},
    ],
    ids=repr,
)
def test_data_that_is_not_a_block_of_real_numbers_raises(data):
    with pytest.raises((TypeError, ValueError)):
        tg.tensor(data)


def test_a_list_that_contains_itself_raises():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError):
        tg.tensor(endless)


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_integer_dtypes_that_we_lack_convert_on_request(dtype):
    assert tg.tensor(np.array([1, 127], dtype), dtype=tg.int64).tolist() == [1, 127]


@pytest.mark.parametrize(
    "convert",
    [
        lambda raw: tg.tensor(raw.view(bool)),
        lambda raw: tg.from_numpy(raw.view(bool)),
        lambda raw: tg.tensor(raw).view(tg.bool),
    ],
)
def test_any_byte_but_zero_is_true(convert):
    mask, plain = convert(np.array([255, 0, 2], np.uint8)), tg.tensor([True, False, True])
    assert tg.equal(mask, plain) and mask.sum().item() == 2
    assert mask.eq(True).tolist() == [True, False, True]
    assert (mask ^ True).tolist() == (~mask).tolist() == [False, True, False]
    assert mask.float().tolist() == [1, 0, 1] and int(mask[0]) == 1


def test_nan_among_numbers_cannot_become_an_integer():
    with pytest.raises((ValueError, OverflowError), match="nan"):
        tg.tensor([1.0, float("nan"), 2.0], dtype=tg.int64)


@pytest.mark.parametrize("data", [[np.int64(300)], [np.array([1, -1])], deque([256])], ids=repr)
def test_an_integer_in_a_list_does_not_wrap(data):
    with pytest.raises(ValueError, match="does not fit uint8"):
        tg.tensor(data, dtype=tg.uint8)


def test_a_float_in_a_list_does_not_round_the_integers_beside_it():
    assert tg.tensor([2**62 + 1, -1.5], dtype=tg.int64).tolist() == [2**62 + 1, -1]


def test_a_list_of_one_element_tensors_is_a_vector():
    assert tg.tensor([tg.tensor([1.0]), tg.tensor([2.0])]).tolist() == [1, 2]


def test_a_list_that_holds_a_tensor_and_itself_is_refused():
    endless = [tg.ones(1)]
    endless.append(endless)
    with pytest.raises(ValueError, match="hold themselves"):
        tg.tensor(endless)


def test_a_long_complex_number_does_not_lose_its_imaginary_part():
    assert (tg.ones(1) + np.longdouble(2)).tolist() == [3]
    with pytest.raises(TypeError):
        tg.ones(1).add(np.clongdouble(1j))


def test_tolist_leaves_the_garbage_collector_as_it_was():
    for switch, is_enabled in ((gc.disable, False), (gc.enable, True)):
        switch()
        assert tg.ones(2, 1).tolist() == [[1], [1]]
        assert gc.isenabled() is is_enabled
