"""A tensor as a Python object: operators, conversions, printing, copying and devices."""

import copy
import operator
import pickle
import weakref

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import assert_values, leaf

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor"]


@pytest.mark.parametrize(
    "name", [*ARITHMETIC, "lshift", "rshift", "lt", "le", "gt", "ge", "eq", "ne"]
)
@pytest.mark.parametrize("other", [5, np.int64(5), np.array([5, 2, 3])], ids=repr)
def test_operators_take_numbers_and_arrays_on_either_side(name, other):
    apply, values = getattr(operator, name), np.array([1, 2, 5])
    assert_values(apply(tg.tensor(values), other), apply(values, other))
    assert_values(apply(other, tg.tensor(values)), apply(other, values))


def test_an_array_on_the_left_keeps_the_gradient():
    w = leaf([1, 2])
    (np.array([[3.0, 4.0]]) @ w + np.float32(2) * w).sum().backward()
    assert w.grad.tolist() == [8, 10]


def test_operators_leave_other_types_their_turn():
    class Other:
        def __radd__(self, tensor):
            return "mine"

    x = tg.ones(2)
    assert x + Other() == "mine"
    assert operator.eq(x, None) is False and operator.ne(x, "text") is True
    for wrong in ("text", None, 1j):
        with pytest.raises(TypeError):
            x * wrong


def test_length_and_iteration():
    x = tg.arange(6).view(3, 2)
    assert len(x) == 3
    assert [row.tolist() for row in x] == x.tolist() == [[0, 1], [2, 3], [4, 5]]
    assert [row.tolist() for row in reversed(x)] == [[4, 5], [2, 3], [0, 1]]
    assert 5 in x and 6 not in x
    assert list(tg.zeros(0, 2)) == []
    for protocol in (len, list):
        with pytest.raises(TypeError, match="0-d"):
            protocol(tg.tensor(1))


def test_unpacked_elements_carry_gradients():
    x = leaf([2, 3])
    a, b = x
    (a * b + sum(x)).backward()
    assert x.grad.tolist() == [4, 3]


def test_one_element_converts_to_a_python_number():
    assert (float(tg.tensor([[1.5]])), int(tg.tensor(-2.7)), float(leaf(3))) == (1.5, -2, 3.0)
    assert bool(tg.tensor([0.1])) and not tg.tensor(0) and bool(tg.tensor(float("nan")))
    assert [type(tg.tensor(value).item()) for value in (True, 1, 1.0)] == [bool, int, float]
    for convert in (bool, int, float, tg.Tensor.item):
        for shape in (0, 2):
            with pytest.raises((ValueError, RuntimeError), match=str(shape)):
                convert(tg.zeros(shape))


def test_only_integer_tensors_are_indices():
    assert "abc"[tg.tensor(1)] == "b" and list(range(tg.tensor([2]))) == [0, 1]
    assert tg.zeros(tg.tensor(2), np.int64(3)).shape == (2, 3)
    for wrong in (tg.tensor(1.0), tg.tensor([1, 2])):
        with pytest.raises(TypeError):
            operator.index(wrong)


def test_tensors_hash_by_identity_and_take_attributes_and_weak_references():
    a, b = tg.ones(2), tg.ones(2)
    assert {a: 1, b: 2}[a] == 1
    a.label = "mine"
    reference = weakref.ref(a)
    assert reference().label == "mine"
    del a
    assert reference() is None


def test_format():
    assert f"{leaf(0.123456) * 1:.4f} {tg.tensor(7):03d} {tg.tensor(0.5)}" == "0.1235 007 0.5"
    assert f"{tg.tensor([1, 2])}" == "tensor([1, 2])"


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: tg.tensor(3), "tensor(3)"),
        (lambda: tg.tensor([1.0, 2.0]), "tensor([1., 2.])"),
        (lambda: tg.tensor([0.5, -1.25]), "tensor([ 0.5000, -1.2500])"),
        (lambda: tg.tensor([True, False]), "tensor([ True, False])"),
        (lambda: tg.tensor([[1, 2], [3, 4]]), "tensor([[1, 2],\n        [3, 4]])"),
        (lambda: tg.ones(1, dtype=tg.bfloat16), "tensor([1.], dtype=tinygrad_like.bfloat16)"),
        (lambda: leaf([1]), "tensor([1.], requires_grad=True)"),
        (lambda: tg.zeros(0, 3), "tensor([], size=(0, 3))"),
    ],
)
def test_repr(make, text):
    assert repr(make()) == str(make()) == text


def test_repr_of_large_special_and_computed_tensors():
    huge = repr(tg.zeros(1).expand(10**6, 10**6))
    assert "..." in huge and len(huge) < 1000
    assert all(
        word in repr(tg.tensor([np.nan, -np.inf, 1e-20])) for word in ("nan", "-inf", "e-20")
    )
    assert "grad_fn=" in repr(leaf([1]).exp())


def test_sizes_and_strides():
    x = tg.zeros(2, 3, 4)[:, 1:].transpose(0, 2)
    assert x.shape == x.size() == (4, 2, 2) and isinstance(x.shape, tg.Size)
    assert (x.size(-1), x.ndim, x.dim(), x.numel(), x.shape.numel()) == (2, 3, 3, 16, 16)
    assert (x.stride(), x.stride(1), x.storage_offset()) == ((1, 4, 12), 4, 4)
    assert not x.is_contiguous() and x.contiguous().is_contiguous()
    assert x.shape[1:].numel() == 4 and tg.zeros(x.shape[:-1] + (5,)).shape == (4, 2, 5)  # noqa: RUF005


def test_sizes_are_given_as_one_sequence_or_one_by_one():
    x = tg.zeros(2, 3)
    made = [tg.ones(3, 2), tg.ones([3, 2]), tg.ones(size=(3, 2)), tg.rand(3, 2), x.new_zeros(3, 2)]
    viewed = [x.view(3, 2), x.reshape([3, -1]), x.permute(1, 0), x[0, :2].expand(3, 2)]
    assert {t.shape for t in (*made, *viewed, x[0, :2].repeat(3, 1))} == {(3, 2)}


def test_results_with_indices_have_named_fields():
    x = tg.tensor([3.0, 1.0, 2.0])
    for result in (x.max(0), x.min(0), x.sort(), x.topk(2), x.median(0), x.kthvalue(1)):
        values, indices = result
        assert result.values is values and result.indices is indices
        assert tg.equal(x[indices], values)


def test_equal_and_allclose_give_python_booleans():
    x = tg.tensor([1.0, np.nan])
    assert tg.equal(x[:1], x[:1]) is True
    assert not tg.equal(x, x) and not tg.equal(tg.ones(2), tg.ones(1, 2))
    assert tg.allclose(x, x + 1e-6, equal_nan=True) is True
    assert not tg.allclose(x, x) and not tg.allclose(x[:1], x[:1] + 1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tg.exp(x, out=x),
        lambda x: x.sum(0, dim=0),
        lambda x: x.sum(dim=0, axis=0),
        lambda x: x.exp(1),
        lambda x: tg.add(x),
        lambda x: tg.zeros(2, layout="sparse"),
        lambda x: tg.zeros(2, dtype="float32"),
    ],
)
def test_an_argument_that_is_not_understood_raises(call):
    with pytest.raises(TypeError):
        call(tg.ones(2))


def test_at_most_sixteen_dimensions():
    x = tg.ones([1] * 16)
    assert (x + x).sum().item() == 2
    for grow in (
        lambda: x[None],
        lambda: x.unsqueeze(0),
        lambda: tg.stack([x]),
        lambda: tg.ones([1] * 17),
    ):
        with pytest.raises((ValueError, IndexError), match="16"):
            grow()


class Subclass(tg.Tensor):
    pass


def test_subclasses():
    x = Subclass([1, 2], requires_grad=True)
    assert type(x) is Subclass and type(x * 2) is tg.Tensor
    assert type(copy.deepcopy(x)) is type(pickle.loads(pickle.dumps(x))) is Subclass


@pytest.mark.parametrize("name", ["__torch_function__", "__torch_dispatch__"])
def test_a_subclass_that_would_intercept_ops_is_refused(name):
    with pytest.raises(TypeError, match=f"Logged: .*{name}"):
        type("Logged", (tg.Tensor,), {name: classmethod(print)})


duplicators = pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)


@duplicators
@pytest.mark.parametrize("dtype", [tg.bool, tg.int32, tg.bfloat16, tg.float64], ids=str)
def test_copies_are_equal_and_independent(duplicate, dtype):
    base = tg.arange(6).view(2, 3).to(dtype)
    for x in (base, base.T, base[0].expand(2, 3), base[1, 1], base[:0], base[:, ::-2]):
        twin = duplicate(x)
        assert (twin.dtype, twin.shape, twin.tolist()) == (dtype, x.shape, x.tolist())
        twin[...] = 0
    assert base.count_nonzero() == 5


@duplicators
def test_copies_keep_ties_flags_and_attributes(duplicate):
    x = leaf([1, 2])
    x.label = "mine"
    a, b, dtype, device, size = duplicate([x, x, x.dtype, x.device, x.shape])
    assert a is b and a.requires_grad and a.is_leaf and a.label == "mine"
    assert (dtype, device, size) == (tg.float32, x.device, (2,))


def test_the_cpu_device():
    x, cpu = tg.ones(2, device="cpu"), tg.device("cpu")
    assert x.device == cpu and (cpu.type, str(cpu)) == ("cpu", "cpu") and {cpu: 1}[x.device] == 1
    assert x.to(cpu) is x and x.to("cpu", non_blocking=True) is x and x.cpu() is x
    assert x.to(cpu, tg.float64).dtype == x.to(device="cpu", dtype=tg.float64).dtype == tg.float64
    assert not x.is_cuda and x.pin_memory() is x
    assert (tg.device("cuda:1").type, tg.device("cuda:1").index) == ("cuda", 1)
    with pytest.raises((ValueError, RuntimeError), match="abacus"):
        tg.device("abacus")


@pytest.mark.parametrize(
    "ask",
    [
        lambda: tg.ones(1).cuda(),
        lambda: tg.ones(1).to("cuda"),
        lambda: tg.tensor([1], device=tg.device("cuda", 0)),
        lambda: tg.randn(1, device="cuda"),
        lambda: tg.arange(3, device="cuda"),
        lambda: tg.zeros_like(tg.ones(1), device="cuda"),
    ],
)
def test_asking_for_a_gpu_without_a_gpu_backend_is_a_clear_error(ask):
    assert tg.cuda.is_available() is False
    with pytest.raises(RuntimeError, match=r"(?i)cuda|gpu"):
        ask()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("mse_loss", lambda x: tg.nn.functional.mse_loss(x[:, None], x)),
        ("add_", lambda x: x.expand(2, 3).add_(1)),
        ("fill_", lambda x: x.expand(2, 3).fill_(1)),
    ],
)
def test_an_error_names_the_called_function_and_no_inner_one(name, call):
    with pytest.raises(RuntimeError, match=rf"^{name}: (?!\w+:)"):
        call(tg.ones(3))


def test_cuda_refuses_a_device_that_is_no_gpu():
    with pytest.raises(ValueError, match="cpu is not a GPU"):
        tg.ones(1).cuda("cpu")
