"""NumPy's protocols, DLPack with NumPy, and the hooks that tg.distributed stands on."""

import gc
import operator
import threading
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import _C

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
LAYOUTS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[1:, ::2],
    "reversed": lambda a: a[::-1],
    "0-d": lambda a: a[1, 2, ...],
    "empty": lambda a: a[:0],
}
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lt", "ge", "eq"]
CALLS = {
    "asarray": np.asarray,
    "array of items": lambda t: np.array([t[0], t[1]]),
    "sum": np.sum,
    "mean by keyword": lambda t: np.mean(a=t, axis=0, keepdims=True),
    "std": np.std,
    "max": np.max,
    "any": np.any,
    "exp": np.exp,
    "reduce": np.add.reduce,
    "dot": lambda t: np.dot(np.ones(2), t),
    "concatenate": lambda t: np.concatenate([t, t]),
    "stack of a deque": lambda t: np.stack(deque([t, t])),
    "where": lambda t: np.where([True, False], t, 0),
    "norm": np.linalg.norm,
    "+=": lambda t: operator.iadd(np.ones((2, 2)), t),
    "slice assignment": lambda t: (lambda a: (operator.setitem(a, ..., t), a)[1])(np.ones((2, 2))),
    "masked *": lambda t: (np.ma.array(np.ones((2, 2)), mask=np.eye(2)) * t).filled(0),
    "masked /": lambda t: (np.ma.array(np.ones((2, 2)), mask=np.eye(2)) / t).filled(0),
    "masked **": lambda t: (np.ma.array(np.ones((2, 2)), mask=np.eye(2)) ** t).filled(0),
    "masked +=": lambda t: operator.iadd(np.ma.array(np.ones((2, 2)), mask=np.eye(2)), t).filled(0),
}
VALUES = np.array([[1.0, 2.0], [3.0, 5.0]])


@pytest.mark.parametrize("name", OPERATORS)
def test_an_array_on_the_left_gives_a_tensor_in_the_graph(name):
    apply, w = getattr(operator, name), tg.tensor(VALUES.T, requires_grad=True)
    found, expected = apply(VALUES, w), apply(tg.tensor(VALUES), w)
    assert tg.equal(found, expected)
    if expected.requires_grad:
        assert tg.equal(*(tg.autograd.grad(y.sum(), w)[0] for y in (found, expected)))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_numpy_gets_the_values_unless_that_cuts_a_gradient(call):
    found = call(tg.tensor(VALUES))
    assert not isinstance(found, tg.Tensor)
    np.testing.assert_array_equal(found, call(VALUES))
    with pytest.raises(RuntimeError, match="cut its gradient"):
        call(tg.tensor(VALUES, requires_grad=True))


def test_numpy_may_always_ask_for_the_shape():
    w = tg.ones(2, 3, requires_grad=True)
    assert (np.shape(w), np.ndim(w), np.size(w), np.size(a=w, axis=1)) == ((2, 3), 2, 6, 3)


def test_asarray_shares_and_array_copies():
    x = tg.zeros(2)
    np.array(x)[0] = np.asarray(x, np.float64)[0] = 1
    np.asarray(x)[1] = 2
    assert x.tolist() == [0, 2]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_takes_our_dtypes(dtype):
    assert np.zeros(1, getattr(tg, dtype)).dtype.name == dtype


def test_a_mask_is_never_dropped():
    masked, w = np.ma.array([1.0, 2.0], mask=[True, False]), tg.ones(2, requires_grad=True)
    for call in (tg.tensor, tg.from_dlpack, lambda m: w * m):
        with pytest.raises(ValueError, match="masked values"):
            call(masked)
    with pytest.raises(RuntimeError, match="cut its gradient"):
        masked * w


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_dlpack_both_ways(layout, dtype):
    array = layout((np.arange(12).reshape(3, 4) % 5).astype(dtype))
    tensor = tg.from_dlpack(array)
    back = np.from_dlpack(tensor)
    assert tensor.dtype.name == dtype
    assert tensor.tolist() == array.tolist()
    np.testing.assert_array_equal(back, array, strict=True)
    if array.size:
        assert np.shares_memory(tensor.numpy(), array)
        assert np.shares_memory(back, array) == all(stride >= 0 for stride in array.strides)


def test_copy_true_and_false():
    array = np.zeros(3)
    tg.from_dlpack(array, copy=True).add_(1)
    np.from_dlpack(tg.from_dlpack(array), copy=True)[:] = 2
    assert not array.any()
    with pytest.raises(BufferError, match="negative strides"):
        np.from_dlpack(tg.from_dlpack(array[::-1]), copy=False)


class Producer:
    """Another library's array."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, *, stream=None):  # As before DLPack 1.0.
        return self.array.__dlpack__()


def test_a_library_from_before_dlpack_1_gives_a_read_only_tensor():
    array = np.arange(3.0)
    tensor = tg.from_dlpack(Producer(array))
    assert np.shares_memory(tensor.numpy(), array)
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.add_(1)
    assert tg.from_dlpack(Producer(array), copy=True).add_(1).tolist() == [1, 2, 3]


def test_an_array_of_numpy_2_0_stays_writable():
    class OldArray(np.ndarray):
        def __dlpack__(self, *, stream=None):
            return super().__dlpack__()

    array = np.zeros(2).view(OldArray)
    tg.from_dlpack(array).add_(1)
    assert array.tolist() == [1, 1]


@pytest.mark.parametrize("offer", [lambda a: a, Producer], ids=["array", "capsule"])
@pytest.mark.parametrize("dtype", ["float16", "int32", "float64"])
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "stepped", "reversed", "0-d"])
def test_unaligned_memory_is_copied_on_request(layout, dtype, offer):
    memory = bytearray(1) + np.arange(12, dtype=dtype).tobytes()
    array = LAYOUTS[layout](np.frombuffer(memory, dtype, offset=1).reshape(3, 4))
    tensor = tg.from_dlpack(offer(array), copy=True)
    np.testing.assert_array_equal(tensor.add_(1).numpy(), array + 1, strict=True)
    for copy in (None, False):
        with pytest.raises(BufferError, match=r"not aligned.*copy=True"):
            tg.from_dlpack(offer(array), copy=copy)


def test_another_byte_order_is_copied_on_request():
    assert tg.from_dlpack(np.arange(3, dtype=">f4"), copy=True).tolist() == [0, 1, 2]


def test_read_only_memory_stays_so():
    array = np.broadcast_to(np.ones(3), (2, 3))
    tensor = tg.from_dlpack(array)
    with pytest.raises(RuntimeError, match="read-only"):
        tensor[0].add_(1)
    assert not np.from_dlpack(tensor).flags.writeable
    # The old kind of capsule has no flag, so it holds a copy.
    assert tg.from_dlpack(tensor.__dlpack__()).data_ptr() != tensor.data_ptr()


@pytest.mark.parametrize("last_user", ["view", "array", "unused capsule"])
def test_memory_lives_as_long_as_its_last_user_on_any_thread(last_user):
    array = np.arange(4.0)
    alive = weakref.ref(array)
    hold = {
        "view": lambda t: t[1:],
        "array": np.from_dlpack,
        "unused capsule": tg.Tensor.__dlpack__,
    }
    users = [hold[last_user](tg.from_dlpack(array))]
    del array
    gc.collect()
    assert alive() is not None
    thread = threading.Thread(target=users.clear)
    thread.start()
    thread.join()
    assert alive() is None


def test_an_array_outlives_its_tensor():
    def round_trip(i):
        tensor = tg.full((50_000,), float(i))
        array = np.from_dlpack(tensor)
        tensor.data = tg.zeros(50_000)
        return tg.from_dlpack(array)

    with ThreadPoolExecutor(4) as pool:
        assert [x.unique().item() for x in pool.map(round_trip, range(20))] == list(range(20))


def test_dlpack_refuses_what_it_cannot_share():
    with pytest.raises(BufferError, match="cut its gradient"):
        np.from_dlpack(tg.ones(2, requires_grad=True))
    with pytest.raises(BufferError, match="no dtype matches"):
        tg.from_dlpack(np.ones(2, np.complex64))
    capsule = tg.ones(2).__dlpack__()
    tg.from_dlpack(capsule)
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        tg.from_dlpack(capsule)


def test_dlpack_under_jit_sees_writes_in_order():
    @tg.jit
    def function(array):
        doubled = tg.from_dlpack(array) * 2
        array += 1
        seen = np.from_dlpack(doubled)
        first = seen.tolist()
        doubled.add_(1)
        return first, seen.tolist()

    array = np.zeros(1)
    assert [function(array) for _ in range(3)] == [([2 * i], [2 * i + 1]) for i in range(3)]


def test_after_backward_runs_once_the_gradients_are_in_place():
    x, seen = tg.ones((), requires_grad=True), []
    x.register_hook(lambda _: _C.after_backward(lambda: seen.append(x.grad.item())))
    tg.autograd.grad(x * 2, x)
    (x * 3).backward()
    assert seen == [3]
    with pytest.raises(RuntimeError, match="no backward pass"):
        _C.after_backward(print)


def test_after_backward_waits_for_the_outermost_pass_and_is_dropped_if_that_fails():
    inner, outer, order = tg.ones((), requires_grad=True), tg.ones((), requires_grad=True), []
    inner.register_hook(lambda _: _C.after_backward(lambda: order.append("callback")))
    outer.register_hook(lambda _: (inner.backward(), order.append("inner pass"))[1])
    outer.backward()
    assert order == ["inner pass", "callback"]
    outer.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        outer.backward()
    tg.ones((), requires_grad=True).backward()
    assert order[2:] == ["inner pass"]


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "jit"])
def test_with_buffers_lends_memory_in_order(wrap):
    def double(buffer):
        np.frombuffer(buffer, np.float32)[:] *= 2

    @wrap
    def function(x):
        y = x + 1
        before = y * 1
        _C.with_buffers([y], True, double)
        return before, y + 1

    for _ in range(2):
        assert [y.item() for y in function(tg.ones(1))] == [2, 5]


def test_with_buffers_guards_the_memory():
    x = tg.ones(2, 2)
    loss = (tg.ones((), requires_grad=True) * x).sum()
    assert _C.with_buffers([x], False, lambda buffer: (buffer.readonly, len(buffer))) == (True, 16)
    loss.backward(retain_graph=True)
    _C.with_buffers([x], True, len)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()
    with pytest.raises(ValueError, match="not contiguous"):
        _C.with_buffers([x.T], False, len)
    with pytest.raises(RuntimeError, match="read-only"):
        _C.with_buffers([tg.from_numpy(np.frombuffer(bytes(8)))], True, len)
