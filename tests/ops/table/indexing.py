"""Reading and writing by index tensor, slice and mask."""

from functools import partial

import numpy as np

from ops.record import ALL, FLOATS, NUMBERS, SCATTERS, WIDENED, Op, T, Temporaries
from ops.sampling import Call, resized
from tinygrad_like import DTypeError, ShapeError


def coordinates(index, dim):
    """The NumPy key for the elements that gather reads and scatter writes."""
    key = list(np.indices(index.shape, sparse=True))
    key[dim] = index
    return tuple(key)


def gather_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    shape = [s.pick(size, size, max(size - 1, 1)) for size in x.shape]
    count = s.pick(x.shape[dim], 1, x.shape[dim] + 2, s.size((1,), least=0))
    return Call(x, dim, s.indices(resized(shape, dim, count), x.shape[dim]))


def scatter_add_inputs(s):
    x, dim, index = gather_inputs(s).args
    return Call(x, dim, index, s.tensor(index.shape))


def scatter_inputs(s, number=False):
    """No place is written twice, because which write wins is left open."""
    x, dim = s.tensor_and_dim(1)
    order = np.argsort(s.rng.random(x.shape), dim)
    index = np.take(order, np.arange(s.integer(min(x.shape[dim], 1), x.shape[dim])), dim)
    return Call(x, dim, index, 1 if number else s.tensor(index.shape))


def assigned(x, key, value):
    x = x.copy() if isinstance(x, np.ndarray) else x.clone()
    x[key] = value
    return x


def accumulated(x, key, value):
    x = x.copy()
    np.add.at(x, key, value)
    return x


def along(x, dim, index):
    return (slice(None),) * (dim % x.ndim) + (index,)


def index_select_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    count = s.pick(x.shape[dim] + 1, s.size((1, 3), least=0))
    return Call(x, dim, s.indices(count, x.shape[dim]))


def index_add_inputs(s):
    x, dim, index = index_select_inputs(s).args
    return Call(x, dim, index, s.tensor(resized(x.shape, dim, len(index))), alpha=s.pick(1, 2))


def index_copy_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    index = s.rng.permutation(x.shape[dim])[: s.integer(1, x.shape[dim])]
    return Call(x, dim, index, s.tensor(resized(x.shape, dim, len(index))))


def take_along_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    return Call(x, s.indices(resized(x.shape, dim, 2), x.shape[dim]), dim)


def take_inputs(s):
    x = s.tensor(s.shape(1, empty=False))
    return Call(x, s.indices(s.shape(), np.prod(x.shape)))


def masked_select_inputs(s):
    x = s.tensor(s.shape())
    return Call(x, s.mask(s.broadcastable(x.shape)))


def key_for(s, shape, repeats):
    """Slices mixed with index arrays, or a mask over the leading dimensions."""
    if s.integer(0, 3) == 3:
        return (s.mask(shape[: s.integer(1, len(shape))]),)
    count = s.pick(min(shape), min(*shape, 2))

    def entry(size):
        index = s.indices(count, size, -size) if repeats else s.rng.permutation(size)[:count]
        return s.pick(index, slice(None), slice(1, None), slice(None, None, 2))

    entries = tuple(entry(size) for size in shape)
    return s.pick(entries, entries[:1], (..., entries[-1]), (None, *entries))


def getitem_inputs(s):
    x = s.tensor(s.shape(1))
    return Call(x, key_for(s, x.shape, repeats=True))


def setitem_inputs(s):
    x = s.tensor(s.shape(1))
    key = key_for(s, x.shape, repeats=False)
    return Call(x, key, s.tensor(s.broadcastable(np.empty(x.shape)[key].shape)))


def index_put_inputs(s):
    x = s.tensor(s.shape(1, empty=False))
    count, indexed = x.shape[0] + 1, s.integer(1, len(x.shape))
    key = tuple(s.indices(count, size) for size in x.shape[:indexed])
    return Call(x, key, s.tensor((count, *x.shape[indexed:])), accumulate=True)


def embedding_inputs(s):
    rows, width = s.size((1, 17, 65), (5, 301)), s.size((1, 3, 17, 64, 70))
    ids = s.indices([s.size((3, 9), (37,), least=0) for _ in range(s.pick(2, 1, 0, 2))], rows)
    return Call(ids, s.tensor((rows, width)))


def overwrite_inputs(s):
    x = s.tensor(s.shape())
    return Call(x, s.tensor(s.broadcastable(x.shape)))


def out_of_range(*rest, negative=-4):
    calls = [Call(T(3), 0, np.array([bad]), *rest) for bad in (3, negative)]
    wrong_dtype = Call(T(3), 0, np.array([0.0]), *rest)
    return [*[(IndexError, call) for call in calls], ((DTypeError, IndexError), wrong_dtype)]


def write(id, key, inputs, dtypes=ALL, update=assigned, source=None, **options):
    def reference(x, dim, index, values, alpha=None):
        return update(x, key(x, dim, index), values if alpha is None else alpha * values)

    return Op(id, reference, inputs, dtypes, out_of_range(source or T(1)), **options)


def scattered(x, dim, index):
    return coordinates(index, dim)


SURVIVORS = Temporaries(0.3, "int64 tickets find the writes that stayed", forward=False)

OPS = [
    Op(
        "gather",
        lambda x, dim, index: x[coordinates(index, dim)],
        gather_inputs,
        ALL,
        [
            *out_of_range(),
            (ShapeError, Call(T(2, 2), 0, np.zeros((2, 3), int))),
            (ShapeError, Call(T(2, 2), 0, np.zeros(2, int))),
        ],
        effort=2,
        memory=[SCATTERS],
    ),
    write("scatter", scattered, scatter_inputs, memory=[SURVIVORS]),
    write("scatter/number", scattered, partial(scatter_inputs, number=True), source=1),
    write(
        "scatter_add",
        scattered,
        scatter_add_inputs,
        NUMBERS,
        accumulated,
        effort=2,
        memory=[WIDENED],
    ),
    Op(
        "index_select",
        lambda x, dim, index: x.take(index, dim),
        index_select_inputs,
        ALL,
        out_of_range(),
        effort=2,
        memory=[SCATTERS],
    ),
    write(
        "index_add",
        along,
        index_add_inputs,
        NUMBERS,
        accumulated,
        effort=2,
        memory=[WIDENED, Temporaries(0.5, "the source times alpha")],
    ),
    write("index_copy", along, index_copy_inputs, memory=[SURVIVORS]),
    write("index_fill", along, lambda s: Call(*index_select_inputs(s).args, 1), source=1),
    Op(
        "index_put",
        lambda *args, accumulate: accumulated(*args),
        index_put_inputs,
        NUMBERS,
        memory=[WIDENED],
    ),
    Op(
        "take",
        np.take,
        take_inputs,
        ALL,
        [(IndexError, Call(T(3), np.array([3])))],
        memory=[SCATTERS],
    ),
    Op("take_along_dim", np.take_along_axis, take_along_inputs, ALL, memory=[SCATTERS]),
    Op(
        "masked_select",
        lambda x, mask: x[np.broadcast_to(mask, x.shape)],
        masked_select_inputs,
        ALL,
        memory=[Temporaries(5, "the int64 coordinates of what a broadcast mask selects")],
    ),
    Op(
        "__getitem__",
        lambda x, key: x[key],
        getitem_inputs,
        ALL,
        [(IndexError, Call(T(3), key)) for key in (3, -4, (0, 0), np.array([3]), np.ones(2, bool))],
        view=None,
        effort=3,
        memory=[SCATTERS, Temporaries(0.6, "the int64 positions of what a mask selects")],
    ),
    Op(
        "__setitem__",
        assigned,
        setitem_inputs,
        ALL,
        [(IndexError, Call(T(3), np.array([3]), T())), (ShapeError, Call(T(3), slice(2), T(3)))],
        lambda _, *args: assigned(*args),
        effort=3,
        memory=[SURVIVORS, Temporaries(2, "the int64 coordinates of what a mask selects")],
    ),
    Op(
        "embedding",
        lambda ids, weight: weight[ids],
        embedding_inputs,
        FLOATS,
        [(IndexError, Call(np.array([bad]), T(3, 2))) for bad in (3, -1)],
        effort=3,
        memory=[SCATTERS],
    ),
    Op(
        "one_hot",
        lambda ids, n: np.eye(n, dtype=np.int64)[ids],
        lambda s: Call(s.indices(s.shape(), 4), s.pick(4, 5)),
        ("int64",),
        [(IndexError, Call(np.array([bad]), 3)) for bad in (3, -1)],
        differentiable=False,
    ),
    Op(
        "copy_",
        lambda x, source: assigned(x, ..., source),
        overwrite_inputs,
        ALL,
        [(ShapeError, Call(T(3), T(2, 3)))],
    ),
    Op(
        "fill_",
        lambda x, value: np.full_like(x, value),
        lambda s: Call(s.tensor(s.shape()), 1),
        ALL,
    ),
    Op(
        "fill_diagonal_",
        lambda x, value: assigned(x, np.eye(*x.shape, dtype=bool), value),
        lambda s: Call(s.tensor(s.shape(2, 2)), 1),
        ALL,
    ),
    Op("zero_", np.zeros_like, lambda s: Call(s.tensor(s.shape())), ALL),
]
