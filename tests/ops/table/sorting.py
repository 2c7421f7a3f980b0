"""Sorting, order statistics and counting."""

import numpy as np

from ops.record import ALL, FLOATS, INTEGERS, NUMBERS, SCATTERS, Op, T, Temporaries
from ops.sampling import BROAD, POSITIVE, SPARSE, Call, Domain

BAD_VALUE = (ValueError, RuntimeError, IndexError)
SORTED = Temporaries(10, "the sorted values, their int64 order, and each one's group")
COORDINATES = Temporaries(0.5, "a mask, and a table of coordinates that is then split")


def argsort(x, dim=-1, descending=False, stable=True):
    keys = np.atleast_1d(x).astype(np.float64)
    return np.argsort(-keys if descending else keys, dim, kind="stable").reshape(x.shape)


def sort(x, dim, **options):
    order = argsort(x, dim, **options)
    return (np.take_along_axis(x, order, dim) if x.ndim else x), order


def sort_inputs(s):
    x, dim = s.tensor_and_dim()
    return Call(x, dim=dim, descending=s.flag(), stable=True)


def values_twice(function, x, *, dim, **options):
    """Which of several equal values is picked is open, so compare what the indices point at."""
    values, indices = function(x, dim=dim, **options)
    if indices.ndim == x.ndim:
        return values, x.gather(dim, indices)
    return values, x.gather(dim, indices.unsqueeze(dim)).squeeze(dim)


def topk(x, k, dim, largest):
    return [np.take(sort(x, dim, descending=largest)[0], np.arange(k), dim)] * 2


def topk_inputs(s):
    x, dim = s.tensor_and_dim(1)
    k = s.integer(0, s.pick(min(x.shape[dim], 5), x.shape[dim]))
    return Call(x, k=k, dim=dim, largest=s.flag())


def kthvalue(x, k, dim, keepdim):
    return [np.take(np.sort(x, dim), [k - 1] if keepdim else k - 1, dim)] * 2


def median(x, dim, keepdim):
    return kthvalue(x, (x.shape[dim] + 1) // 2, dim, keepdim)


def rank_inputs(s, ranked=False):
    x, dim = s.tensor_and_dim(1, empty=False)
    rank = {"k": s.integer(1, x.shape[dim])} if ranked else {}
    return Call(x, **rank, dim=dim, keepdim=s.flag())


def quantile(x, q, dim, keepdim, interpolation):
    return np.quantile(x, q, dim, keepdims=keepdim, method=interpolation)


def quantile_inputs(s):
    x, dim = s.tensor_and_dim(1, empty=False)
    several = s.tensor((3,), Domain(0, 1), constant=True)
    q = s.pick(0.375, 0.0, 0.5, 1.0, several)
    exact = ("lower", "higher", "midpoint", "nearest") if q is not several else ()
    how = s.pick("linear", *exact)
    return Call(x, q, dim=s.maybe(dim), keepdim=s.flag(), interpolation=how)


def unique(x, dim=None, **options):
    return np.unique(x, axis=dim, **options)


def unique_inputs(s):
    return Call(s.tensor(s.shape(1), SPARSE), return_inverse=s.flag(), return_counts=s.flag())


def unique_rows(x, dim, **options):
    values, inverse, counts = np.unique(x, axis=dim, **options)
    return values, inverse.ravel(), counts


def unique_rows_inputs(s):
    x = s.tensor(s.shape(2, 2, empty=False), Domain(-1, 1, zeros=0.7))
    return Call(x, dim=s.dim(2), return_inverse=True, return_counts=True)


def bincount_inputs(s):
    return Call(s.tensor(s.shape(1, 1), Domain(0, 9)), minlength=s.pick(0, 4, 12))


def weighted_bincount_inputs(s):
    shape = s.shape(1, 1, empty=False)
    return Call(s.indices(shape, 7), weights=s.tensor(shape, POSITIVE))


def histc(x, bins, min, max):
    return np.histogram(x, bins, (min, max))[0].astype(np.float64)


def histc_inputs(s):
    return Call(s.tensor(s.shape(), BROAD), bins=s.pick(1, 4, 16), min=-4, max=4)


def sparse(min_rank, **keywords):
    return lambda s: Call(s.tensor(s.shape(min_rank), SPARSE), **keywords)


def counting(id, reference, inputs, dtypes, errors=(), **options):
    return Op(id, reference, inputs, dtypes, errors, differentiable=False, **options)


OPS = [
    Op("sort", sort, sort_inputs, ALL, [(IndexError, Call(T(2), dim=1))], effort=2),
    counting("argsort", argsort, sort_inputs, ALL, memory=[Temporaries(0.5, "the sorted values")]),
    Op(
        "topk",
        topk,
        topk_inputs,
        NUMBERS,
        [(BAD_VALUE, Call(T(3), k=k, dim=0)) for k in (4, -1)],
        values_twice,
        memory=[SCATTERS],
    ),
    Op(
        "kthvalue",
        kthvalue,
        lambda s: rank_inputs(s, ranked=True),
        NUMBERS,
        [(BAD_VALUE, Call(T(3), k=k, dim=0)) for k in (4, 0)],
        values_twice,
        memory=[SCATTERS],
    ),
    Op(
        "median/dim",
        median,
        rank_inputs,
        NUMBERS,
        [(BAD_VALUE, Call(T(0), dim=0))],
        values_twice,
        memory=[Temporaries(1, "the positions of the middle and of a NaN in each line")],
    ),
    Op(
        "median",
        lambda x: median(x.ravel(), 0, False)[0],
        lambda s: Call(s.tensor(s.shape(empty=False))),
        NUMBERS,
        memory=[Temporaries(0.3, "a mask of the ties", forward=False)],
    ),
    Op(
        "quantile",
        quantile,
        quantile_inputs,
        FLOATS[:2],
        [(BAD_VALUE, Call(T(3), 1.5))],
        memory=[Temporaries(6, "the sorted values, their int64 order, and float64 ranks")],
    ),
    counting("unique", unique, unique_inputs, ALL, memory=[SORTED]),
    counting("unique/dim", unique_rows, unique_rows_inputs, ("float32", "int64"), memory=[SORTED]),
    counting(
        "bincount", np.bincount, bincount_inputs, INTEGERS, [(BAD_VALUE, Call(np.array([1, -1])))]
    ),
    counting(
        "bincount/weights",
        np.bincount,
        weighted_bincount_inputs,
        FLOATS[:2],
        memory=[Temporaries(0.75, "the weights are added in float64")],
    ),
    counting("histc", histc, histc_inputs, FLOATS[:2], [(BAD_VALUE, Call(T(3), bins=0))]),
    counting("nonzero", np.argwhere, sparse(0), ALL),
    counting("argwhere", np.argwhere, sparse(0), ALL),
    counting(
        "nonzero/as_tuple",
        lambda x, as_tuple: np.nonzero(x),
        sparse(1, as_tuple=True),
        ALL,
        memory=[COORDINATES],
    ),
    counting("where/indices", np.nonzero, sparse(1), ("bool",), memory=[COORDINATES]),
]
