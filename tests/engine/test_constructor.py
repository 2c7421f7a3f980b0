"""What `Tensor(...)` makes of sizes, data and other tensors."""

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import leaf

SIZE = tg.Size([2, 3])


class Subclass(tg.Tensor):
    pass


@pytest.mark.parametrize("kind", [tg.Tensor, Subclass])
@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        *[((), (0,)), ((0,), (0,)), ((8,), (8,)), ((2, 3), (2, 3)), ((np.prod(SIZE),), (6,))],
        *[((np.uint8(2), tg.tensor(3)), (2, 3)), ((SIZE,), (2, 3)), ((SIZE[:0],), ())],
    ],
    ids=repr,
)
def test_integers_are_sizes_and_the_result_holds_nan(kind, arguments, shape):
    x = kind(*arguments)
    assert (type(x), x.shape, x.dtype, x.requires_grad) == (kind, shape, tg.float32, False)
    assert x.isnan().all()


@pytest.mark.parametrize("make", [tg.Tensor, tg.FloatTensor, tg.ones(1).new])
def test_arithmetic_on_a_size_gives_sizes(make):
    assert make(SIZE[:1] + (5,)).shape == (2, 5)  # noqa: RUF005
    assert make((5,) + SIZE).shape == (5, 2, 3)  # noqa: RUF005
    assert make(SIZE + SIZE).shape == make(SIZE * 2).shape == make(2 * SIZE).shape == (2, 3, 2, 3)


def test_a_size_with_other_items_is_a_plain_tuple():
    longer = SIZE + (None,)  # noqa: RUF005
    assert type(longer) is tuple and longer == (2, 3, None)
    assert (SIZE + np.array([1, 1])).tolist() == [3, 4]


@pytest.mark.parametrize("name", ["uniform_", "normal_", "zeros_", "eye_", "orthogonal_"])
def test_a_parameter_made_from_sizes_trains_once_it_is_filled(name):
    with tg.autograd.detect_anomaly():
        w = tg.nn.Parameter(tg.Tensor(2, 8))
        getattr(tg.nn.init, name)(w)
        (w * tg.arange(8.0)).sum().backward()
    assert w.isfinite().all() and w.grad.tolist() == [list(range(8))] * 2


@pytest.mark.parametrize(
    ("data", "values"),
    [
        *[(3.0, 3), (True, 1), (np.float64(3), 3), (np.array(3), 3), ([3], [3]), ((2, 3), [2, 3])],
        *[(range(2), [0, 1]), (np.ones(2), [1, 1]), (np.array([True]), [1]), ([np.int8(2)], [2])],
        ([tg.tensor(1), tg.tensor(2)], [1, 2]),
    ],
    ids=repr,
)
def test_all_else_is_data_in_the_default_float_dtype(data, values):
    x = tg.Tensor(data)
    assert (x.dtype, x.tolist()) == (tg.float32, values)
    tg.set_default_dtype(tg.float64)
    try:
        assert tg.Tensor(data).dtype == tg.Tensor(2).dtype == tg.float64
    finally:
        tg.set_default_dtype(tg.float32)


def test_bytes_do_not_wrap():
    assert (tg.Tensor(np.uint8([100])) - tg.Tensor(np.uint8([200]))).tolist() == [-100]
    assert tg.Tensor(np.uint8([1]), dtype=tg.int32).dtype == tg.int32


@pytest.mark.parametrize("flag", [True, False])
def test_an_integer_with_requires_grad_is_data(flag):
    for x in (tg.Tensor(3, requires_grad=flag), tg.Tensor(3, flag)):
        assert (x.tolist(), x.dtype, x.requires_grad) == (3, tg.float32, flag)
    assert tg.Tensor(data=3).tolist() == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: tg.Tensor(2, 3, requires_grad=True),
        lambda: tg.Tensor(SIZE, requires_grad=True),
        lambda: tg.Tensor([1, 2], 1),
        lambda: tg.Tensor(2.0, 3),
        lambda: tg.Tensor(3, dtype=tg.int64),
    ],
)
def test_a_call_that_is_neither_sizes_nor_data_raises(call):
    with pytest.raises(TypeError, match=r"tg\.zeros"):
        call()


KEEPERS = {
    "Tensor": tg.Tensor,
    "subclass": Subclass,
    "dtype": lambda t: tg.Tensor(t, dtype=tg.float64),
    "FloatTensor": tg.FloatTensor,
    "DoubleTensor": tg.DoubleTensor,
    "new": lambda t: t.new(t),
}


@pytest.mark.parametrize("make", KEEPERS.values(), ids=KEEPERS)
def test_a_tensor_keeps_its_gradient(make):
    def loss(a):
        return (make(a * 2) * tg.tensor([3.0, 4.0])).sum()

    for run in (loss, tg.jit(loss)):
        a = leaf([1, 2])
        run(a).backward()
        assert a.grad.tolist() == [6, 8]
    assert tg.vmap(tg.func.grad(loss))(tg.ones(3, 2)).tolist() == [[6, 8]] * 3


def test_a_tensor_gives_a_view_of_its_own_dtype():
    x = tg.tensor([1, 2])
    for view in (tg.Tensor(x), tg.LongTensor(x), x.new(x)):
        assert view is not x and view.dtype == tg.int64
        view += 1
    assert x.tolist() == [4, 5]


def test_a_tensor_with_requires_grad_gives_a_new_leaf():
    a = leaf([1, 2])
    b = tg.Tensor(a, requires_grad=True)
    b.sum().backward()
    assert b.is_leaf and b.data_ptr() != a.data_ptr() and a.grad is None


def test_full_takes_a_tensor_as_the_number_that_it_holds():
    assert (tg.full((1,), tg.tensor(200, dtype=tg.uint8)) * 2).tolist() == [400]
    assert tg.full((1,), tg.tensor(1.5).half()).dtype == tg.float32
    assert tg.full((1,), tg.tensor(True)).dtype == tg.bool
