"""Every record of the op table against PyTorch: dtype, shape, value and gradient."""

import dataclasses
import itertools

import numpy as np
import torch
import torch.nn.functional as F

import tinygrad_like as tg
from ops.harness import TOLERANCE, Run, assert_all_close, dtype_name, for_each, method, to_numpy
from ops.sampling import Call, Scale
from ops.table import ELEMENTWISE, OPS


def batch_norm(x, weight, bias, eps):
    variance, mean = torch.var_mean(x.detach(), [0, *range(2, x.ndim)], correction=0)
    return F.batch_norm(x, None, None, weight, bias, training=True, eps=eps), mean, variance


def group_norm(x, groups, weight, bias, eps):
    # PyTorch's backward pass fails for a bias without a weight.
    weight = torch.ones(x.shape[1], dtype=x.dtype) if weight is None else weight
    return F.group_norm(x, groups, weight, bias, eps)


def lstm(x, h, c, *parameters):
    given = [p for p in parameters if p is not None]
    output, h, c = torch.lstm(
        x, (h[None], c[None]), given, len(given) == 4, 1, 0.0, True, False, False
    )
    return output, h[0], c[0]


def cross_entropy(scores, target, ignore_index, reduction):
    # With every label ignored our mean is 0, where PyTorch's is NaN.
    reduction = "sum" if reduction == "mean" and (target == ignore_index).all() else reduction
    return F.cross_entropy(scores, target, ignore_index=ignore_index, reduction=reduction)


def unreduced(loss):
    return lambda a, b, *rest: loss(*torch.broadcast_tensors(a, b), *rest)


def unless_uint8(function):
    """PyTorch's any and all return uint8 for uint8; ours always return bool."""
    return lambda *args, **kwargs: function(*args, **kwargs).bool()


SPELLED_DIFFERENTLY = {
    # PyTorch drops the gradient of two equal bounds, and has none for `number % tensor`.
    "clamp/tensors": lambda x, low, high: torch.clamp_max(
        *torch.broadcast_tensors(x.clamp_min(low), high)
    ),
    "remainder/reflected": lambda x, number: x.new_tensor(number) % x,
    "any": unless_uint8(torch.any),
    "all": unless_uint8(torch.all),
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "squared_error": unreduced(lambda a, b: F.mse_loss(a, b, reduction="none")),
    "huber": unreduced(lambda a, b, delta: F.huber_loss(a, b, "none", delta)),
    "binary_cross_entropy": unreduced(lambda p, t: F.binary_cross_entropy(p, t, reduction="none")),
    "binary_cross_entropy_with_logits": unreduced(
        lambda x, t: F.binary_cross_entropy_with_logits(x, t, reduction="none")
    ),
    "pick_labels": lambda x, t, ignored: -F.nll_loss(x, t, ignore_index=ignored, reduction="none"),
    "cross_entropy": cross_entropy,
    "batch_norm": batch_norm,
    "batch_norm_inference": lambda *args: F.batch_norm(*args[:-1], eps=args[-1]),
    "group_norm": group_norm,
    "lstm": lstm,
    "embedding": F.embedding,
    "adaptive_max_pool2d": F.adaptive_max_pool2d_with_indices,
    # PyTorch has no 16-bit kernel for it.
    "avg_pool3d": lambda x, *args: F.avg_pool3d(x.double(), *args).to(x.dtype),
    "adaptive_max_pool3d": F.adaptive_max_pool3d_with_indices,
    "unfold": method("unfold"),
}


def peer(op):
    name = op.name
    if function := SPELLED_DIFFERENTLY.get(op.id) or SPELLED_DIFFERENTLY.get(name):
        return function
    if name.endswith("_"):
        return method(name)
    return getattr(torch, name, None) or getattr(F, name, None) or method(name)


def both(op, call, dtype):
    theirs = dataclasses.replace(op, call=None) if op.id == "remainder/reflected" else op
    return Run(op, call, dtype), Run(theirs, call, dtype, function=peer(op), library=torch)


@for_each(OPS)
def test_result_dtype_and_shape(op):
    scales = (Scale.SMALL, Scale.LOWEST_RANK, Scale.EMPTY)
    for call, dtype in itertools.product([c for s in scales for c in op.samples(s, 2)], op.dtypes):
        ours, theirs = (
            [(dtype_name(y), tuple(y.shape)) for y in run(*run.variables())]
            for run in both(op, call, dtype)
        )
        assert ours == theirs, (dtype, call)


@for_each(OPS)
def test_values_and_gradients(op):
    counts = {Scale.SMALL: 8, Scale.LOWEST_RANK: 2, Scale.EMPTY: 2, Scale.WIDE: 2}
    for call in (call for scale, n in counts.items() for call in op.samples(scale, n)):
        for dtype in {"float64", "int64", "bool"}.intersection(op.dtypes):
            ours, theirs = both(op, call, dtype)
            # PyTorch holds some constants, such as hardsigmoid's 1/6, in float32.
            tolerance = TOLERANCE["float32"] if dtype != "float64" else 1e-7
            assert_all_close(ours.everything(), theirs.everything(), tolerance, ours)


def with_dims_reversed_in_memory(x):
    order = list(range(x.ndim))[::-1]
    return x.permute(order).contiguous().permute(order)


@for_each([op for op in OPS if op.name not in ("view", "view_as")])
def test_a_result_can_be_viewed_flat_whenever_pytorchs_can(op):
    for call in op.samples(Scale.SMALL, 8):
        for arrange in (lambda x: x, with_dims_reversed_in_memory):
            ours, theirs = (
                run(*map(arrange, run.variables())) for run in both(op, call, op.dtypes[0])
            )
            for our_result, their_result in zip(ours, theirs, strict=True):
                if their_result.is_contiguous():
                    expected = to_numpy(our_result.clone()).ravel()
                    np.testing.assert_array_equal(to_numpy(our_result.view(-1)), expected)


@for_each([op for op in ELEMENTWISE if op.differentiable])
def test_gradients_at_kinks_and_ties(op):
    points = np.array(list(itertools.product([-3, -1.5, -1, 0, 0.5, 1, 2, 3, 6], repeat=op.arity)))
    sample = next(op.samples(Scale.SMALL, 1))

    def slopes(library, function):
        inputs = [library.tensor(column.copy(), requires_grad=True) for column in points.T]
        y = Call(*inputs, *sample.args[op.arity :], **sample.kwargs).apply(function)
        y.sum().backward()
        found = [np.zeros(len(points)) if x.grad is None else to_numpy(x.grad) for x in inputs]
        return to_numpy(y), np.stack(found, 1)

    ours, theirs = both(op, sample, "float64")
    (_, actual), (values, expected) = slopes(tg, ours.function), slopes(torch, theirs.function)
    defined = np.isfinite(values)[:, None] & ~np.isnan(expected)
    wrong = (defined & ~np.isclose(actual, expected, rtol=1e-7)).any(1)
    assert not wrong.any(), [array[wrong][:4].tolist() for array in (points, actual, expected)]
