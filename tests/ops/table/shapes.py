"""Views, and the copies that join, repeat and rearrange."""

import math
from functools import partial

import numpy as np

from ops.record import ALL, HALVES, NUMBERS, Op, T, Temporaries
from ops.sampling import ANY, DTYPE, Call, resized
from tinygrad_like import ShapeError

BAD_SIZE = (ValueError, RuntimeError)
BAD_RANGE = (ValueError, RuntimeError, IndexError)


def copy(id, reference, inputs, *errors, dtypes=ALL, **options):
    return Op(id, reference, inputs, dtypes, errors, **options)


view = partial(copy, view=True)


def alone(min_rank=0, max_rank=4):
    return lambda s: Call(s.tensor(s.shape(min_rank, max_rank)))


def attribute(name):
    return lambda _, x: getattr(x, name)


def like(inputs):
    """Turns the inputs of `op(x, shape)` into those of `op_as(x, other)`."""

    def converted(s):
        x, shape = inputs(s, wildcard=False).args
        return Call(x, s.tensor(shape, constant=True))

    return converted


def reshape_inputs(s, wildcard=True):
    x = s.tensor(s.shape())
    shape = [int(size) for size in s.rng.permutation(x.shape)]
    if len(shape) > 1 and s.flag():
        shape[:2] = [shape[0] * shape[1]]
    if s.flag():
        shape.insert(s.integer(0, len(shape)), 1)
    if wildcard and shape and math.prod(shape) and s.flag():
        shape[s.dim(len(shape))] = -1
    return Call(x, tuple(shape))


def expand_inputs(s, wildcard=True):
    shape = s.shape()
    x = s.tensor(s.broadcastable(shape))
    return Call(x, resized(shape, -1, -1) if wildcard and x.shape and s.flag() else shape)


def expand(x, shape):
    return np.broadcast_to(x, [x.shape[-1] if size == -1 else size for size in shape])


def flatten(x, start_dim=0, end_dim=-1):
    shape = x.shape or (1,)
    start, end = start_dim % len(shape), end_dim % len(shape) + 1
    return x.reshape(*shape[:start], math.prod(shape[start:end]), *shape[end:])


def flatten_inputs(s):
    x, dim = s.tensor_and_dim()
    rank = max(len(x.shape), 1)
    return s.pick(Call(x, start_dim=dim, end_dim=s.integer(dim % rank, rank - 1)), Call(x))


def unflatten(x, dim, sizes):
    return x.reshape(x.shape[: dim % x.ndim] + sizes + x.shape[dim % x.ndim + 1 :])


def unflatten_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    factor = math.gcd(x.shape[dim], 6)
    return Call(x, dim, s.pick((factor, -1), (x.shape[dim] // factor, 1, factor)))


def squeeze(x, dim=None):
    dims = range(x.ndim) if dim is None or x.ndim == 0 else np.atleast_1d(dim)
    return x.squeeze(tuple(d for d in dims if x.shape[d] == 1))


def squeeze_inputs(s):
    x, dim = s.tensor_and_dim()
    return s.pick(Call(x, dim=dim), Call(x), Call(x, dim=s.dims(len(x.shape))))


def with_dims(count, min_rank=0, extra_rank=0):
    def inputs(s):
        x = s.tensor(s.shape(min_rank))
        return Call(x, *[s.dim(len(x.shape) + extra_rank) for _ in range(count)])

    return inputs


def with_dim_list(every=False):
    def inputs(s):
        x = s.tensor(s.shape())
        return Call(x, s.dims(len(x.shape), len(x.shape) if every else 1))

    return inputs


def narrow_inputs(s):
    x, dim = s.tensor_and_dim(1)
    start = s.integer(0, x.shape[dim] // 2)
    return Call(x, dim, start, x.shape[dim] - start - s.integer(0, x.shape[dim] // 2))


def select_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    return Call(x, dim, s.dim(x.shape[dim]))


def diagonal_inputs(s):
    x = s.tensor(s.shape(2))
    dim1, dim2 = s.dims(len(x.shape), 2)[:2]
    return Call(x, s.pick(0, 1, -1, 2, -5), dim1, dim2)


def unfold(x, dim, size, step):
    windows = np.lib.stride_tricks.sliding_window_view(x, size, dim)
    return np.take(windows, np.arange(0, x.shape[dim] - size + 1, step), dim % x.ndim)


def unfold_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    return Call(x, dim, s.integer(1, min(x.shape[dim], 3)), s.integer(1, 3))


def split(x, sizes, dim):
    cuts = np.cumsum(sizes)[:-1] if isinstance(sizes, list) else range(sizes, x.shape[dim], sizes)
    return np.split(x, list(cuts), dim)


def split_inputs(s):
    x, dim = s.tensor_and_dim(1)
    first = s.integer(0, x.shape[dim])
    return Call(x, s.pick(x.shape[dim] // 3 + 1, [first, 0, x.shape[dim] - first]), dim=dim)


def chunk_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    return Call(x, s.integer(1, 5), dim=dim)


def unbind_inputs(s):
    stacked = stack_inputs(s)
    (parts,), dim = stacked.args, stacked.kwargs["dim"]
    shape = list(parts[0].shape)
    shape.insert(dim % (len(shape) + 1), len(parts))
    return Call(s.tensor(shape), dim=dim)


def cat_inputs(s):
    x, dim = s.tensor_and_dim(1)
    sizes = [s.pick(1, 2, 0, x.shape[dim]) for _ in range(s.integer(0, 2))]
    return Call([x, *[s.tensor(resized(x.shape, dim, size)) for size in sizes]], dim=dim)


def stack_inputs(s):
    shape = s.shape()
    return Call([s.tensor(shape) for _ in range(s.integer(1, 3))], dim=s.dim(len(shape) + 1))


def same_shapes(s):
    return Call(*stack_inputs(s).args)


def roll_inputs(s):
    x = s.tensor(s.shape(1))
    dims = s.dims(len(x.shape))
    shifts = tuple(s.integer(-5, 5) for _ in dims)
    return s.pick(Call(x, shifts, dims), Call(x, shifts[0], dims[0]), Call(x, shifts[0]))


def repeat_inputs(s, fewest=None):
    x = s.tensor(s.shape(0, 3))
    count = s.integer(len(x.shape) if fewest is None else fewest, len(x.shape) + 1)
    return Call(x, tuple(s.pick(1, 2, 1, 2, 1, 0) for _ in range(count)))


def repeat_interleave_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    each = s.indices(x.shape[dim], 3)
    return s.pick(Call(x, 2, dim=dim), Call(x, each, dim=dim), Call(x, s.integer(0, 2)))


def triangle_inputs(s):
    return Call(s.tensor(s.shape(2)), diagonal=s.pick(0, 1, -1, 3, -20))


def pad(x, amounts, mode="constant", value=None):
    pairs = [(0, 0)] * (x.ndim - len(amounts) // 2) + np.reshape(amounts, (-1, 2))[::-1].tolist()
    if mode != "constant":
        return np.pad(x, pairs, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))
    padded = np.pad(x, np.maximum(pairs, 0), constant_values=value or 0)
    return padded[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pairs)]


def constant_pad_inputs(s):
    x = s.tensor(s.shape(1))
    sizes = x.shape[::-1][: s.integer(1, len(x.shape))]
    amounts = [s.integer(-min(size // 2, 1), 2) for size in sizes for _ in "ab"]
    return Call(x, amounts, "constant", s.maybe(1))


def edge_pad_inputs(s):
    x = s.tensor(s.shape(3, empty=False))
    amounts = [s.integer(0, min(size - 1, 3)) for size in x.shape[:1:-1] for _ in "ab"]
    return Call(x, amounts, s.pick("reflect", "replicate", "circular"))


def diff_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    return Call(x, n=s.integer(1, 2), dim=dim)


def diag_embed_inputs(s):
    return Call(s.tensor((*s.pick((), (2,)), s.size())), s.integer(-1, 1))


def meshgrid_inputs(s):
    axes = [s.tensor((s.size((7, 17), (37,)),)) for _ in range(s.integer(2, 3))]
    return Call(*axes, indexing=s.pick("ij", "xy"))


WRONG_COUNT = [(ShapeError, Call(T(2, 3), shape)) for shape in [(4,), (-1, -1), (4, -1), (-2, -3)]]
NOT_BROADCASTABLE = [(ShapeError, Call(T(2, 3), shape)) for shape in [(3, 3), (3,), (-1, 2, 3)]]
DIAGONALS = Temporaries(1.5, "a mask, and an int64 position for each row and column")

OPS = [
    view("view", np.reshape, reshape_inputs, *WRONG_COUNT),
    view("reshape", np.reshape, reshape_inputs, *WRONG_COUNT),
    view("view_as", lambda x, other: x.reshape(other.shape), like(reshape_inputs)),
    view("reshape_as", lambda x, other: x.reshape(other.shape), like(reshape_inputs)),
    view("expand", expand, expand_inputs, *NOT_BROADCASTABLE),
    view("broadcast_to", expand, expand_inputs, *NOT_BROADCASTABLE),
    view("expand_as", lambda x, other: expand(x, other.shape), like(expand_inputs)),
    view("flatten", flatten, flatten_inputs, (BAD_RANGE, Call(T(2, 3), 1, 0))),
    view("ravel", np.ravel, alone()),
    view("unflatten", unflatten, unflatten_inputs, (ShapeError, Call(T(6), 0, (4, 2)))),
    view("squeeze", squeeze, squeeze_inputs, (IndexError, Call(T(1), 1))),
    view("unsqueeze", np.expand_dims, with_dims(1, extra_rank=1), (IndexError, Call(T(1), 2))),
    view(
        "permute",
        np.transpose,
        with_dim_list(every=True),
        (BAD_SIZE, Call(T(2, 3), (0, 0))),
        (BAD_SIZE, Call(T(2, 3), (0,))),
    ),
    view(
        "transpose",
        lambda x, a, b: x.swapaxes(a, b) if x.ndim else x,
        with_dims(2),
        (IndexError, Call(T(2, 3), 0, 2)),
    ),
    view("t", np.transpose, alone(0, 2), (ShapeError, Call(T(2, 2, 2)))),
    view("t/T", np.transpose, alone(2, 2), call=attribute("T")),
    view("t/mT", np.matrix_transpose, alone(2), call=attribute("mT")),
    view("movedim", np.moveaxis, with_dims(2, min_rank=1), (IndexError, Call(T(2), 0, 1))),
    view(
        "narrow",
        lambda x, dim, start, n: np.take(x, np.arange(start, start + n), dim),
        narrow_inputs,
        (BAD_RANGE, Call(T(3), 0, 2, 2)),
        (BAD_RANGE, Call(T(3), 0, 2, -1)),
    ),
    view(
        "select",
        lambda x, dim, index: np.take(x, index, dim),
        select_inputs,
        (IndexError, Call(T(3), 0, 3)),
        (IndexError, Call(T(3), 0, -4)),
    ),
    view("diagonal", np.diagonal, diagonal_inputs, (BAD_RANGE, Call(T(2, 2), 0, 1, -1))),
    view(
        "unfold",
        unfold,
        unfold_inputs,
        (BAD_SIZE, Call(T(3), 0, 4, 1)),
        (BAD_SIZE, Call(T(3), 0, 2, 0)),
        memory=[Temporaries(1, "the windows are added up in float32", HALVES, forward=False)],
    ),
    view(
        "split",
        split,
        split_inputs,
        (BAD_SIZE, Call(T(3), [1, 1])),
        (BAD_SIZE, Call(T(3), 0)),
        (BAD_SIZE, Call(T(3), [4, -1])),
    ),
    view(
        "chunk",
        lambda x, n, dim: split(x, -(-x.shape[dim] // n), dim),
        chunk_inputs,
        (BAD_SIZE, Call(T(3), 0)),
    ),
    view(
        "unbind", lambda x, dim: list(np.moveaxis(x, dim, 0)), unbind_inputs, (BAD_RANGE, Call(T()))
    ),
    view("contiguous", np.array, alone()),
    view("detach", np.array, alone(), differentiable=False),
    view("to", lambda x, dtype: x, lambda s: Call(s.tensor(s.shape()), DTYPE)),
    copy("clone", np.array, alone()),
    copy(
        "cat",
        lambda xs, dim: np.concatenate(xs, dim),
        cat_inputs,
        (ShapeError, Call([T(2, 3), T(2, 4)])),
        (ShapeError, Call([T(2, 3), T(3)])),
        (BAD_RANGE, Call([T(), T()])),
        (BAD_SIZE, Call([])),
        effort=2,
    ),
    copy(
        "stack",
        lambda xs, dim: np.stack(xs, dim),
        stack_inputs,
        (ShapeError, Call([T(2), T(3)])),
        (BAD_SIZE, Call([])),
    ),
    copy("hstack", np.hstack, same_shapes),
    copy("vstack", np.vstack, same_shapes),
    copy("flip", np.flip, with_dim_list(), (IndexError, Call(T(2), (1,)))),
    copy(
        "roll",
        np.roll,
        roll_inputs,
        (BAD_SIZE, Call(T(2, 2), (1, 1), (0,))),
        memory=[Temporaries(0.5, "a copy for each dim")],
    ),
    copy(
        "repeat",
        np.tile,
        repeat_inputs,
        (ShapeError, Call(T(2, 2), (2,))),
        (BAD_SIZE, Call(T(2), (-1,))),
    ),
    copy("tile", np.tile, partial(repeat_inputs, fewest=0)),
    copy(
        "repeat_interleave",
        lambda x, n, dim=None: np.repeat(x, n, dim),
        repeat_interleave_inputs,
        (BAD_SIZE, Call(T(2), np.array([1, -1]))),
        (BAD_SIZE, Call(T(2), np.array([1, 1, 1]))),
        memory=[Temporaries(0.6, "an int64 position for each repeat")],
    ),
    copy(
        "tril",
        lambda x, diagonal: np.tril(x, diagonal),
        triangle_inputs,
        (ShapeError, Call(T(3))),
        memory=[DIAGONALS],
    ),
    copy(
        "triu",
        lambda x, diagonal: np.triu(x, diagonal),
        triangle_inputs,
        (ShapeError, Call(T(3))),
        memory=[DIAGONALS],
    ),
    copy(
        "diag",
        np.diag,
        lambda s: Call(s.tensor([s.size() for _ in range(s.integer(1, 2))]), s.integer(-2, 2)),
        (ShapeError, Call(T(2, 2, 2))),
    ),
    copy(
        "trace",
        np.trace,
        alone(2, 2),
        (ShapeError, Call(T(2))),
        dtypes=("float32", "float64", "int64"),
    ),
    copy(
        "pad",
        pad,
        constant_pad_inputs,
        (BAD_SIZE, Call(T(2), [1])),
        (BAD_SIZE, Call(T(2), [1] * 4)),
    ),
    copy(
        "pad/edges",
        pad,
        edge_pad_inputs,
        (BAD_SIZE, Call(T(1, 1, 2), [2, 0], "reflect")),
        (ValueError, Call(T(1, 1, 2), [1, 0], "mirror")),
        dtypes=NUMBERS,
    ),
    copy(
        "diff",
        lambda x, n, dim: np.diff(x, n, dim),
        diff_inputs,
        dtypes=NUMBERS,
        memory=[Temporaries(0.6, "the differences of the order before")],
    ),
    copy(
        "diag_embed",
        lambda x, offset: np.apply_along_axis(np.diag, -1, x, offset),
        diag_embed_inputs,
    ),
    view(
        "broadcast_tensors",
        np.broadcast_arrays,
        lambda s: Call(*s.tensors(ANY, ANY)),
        (ShapeError, Call(T(2), T(3))),
    ),
    view("meshgrid", np.meshgrid, meshgrid_inputs),
]
