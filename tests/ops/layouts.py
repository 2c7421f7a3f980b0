"""Puts given values into a tensor that is not laid out contiguously."""

import numpy as np

import tinygrad_like as tg


def _tensor(values, dtype):
    return tg.tensor(np.array(values, order="C"), dtype=getattr(tg, dtype))


def _permuted(values, dtype, order):
    return _tensor(values.transpose(order), dtype).permute(np.argsort(order).tolist())


def _inside(values, dtype, shape, key):
    """Surrounds the values with ones that spoil the result if a kernel reads them."""
    buffer = np.full(shape, np.nan if values.dtype.kind == "f" else 101, values.dtype)
    buffer[key] = values
    return _tensor(buffer, dtype)[key]


def contiguous(values, dtype):
    return _tensor(values, dtype)


def transposed(values, dtype):
    order = list(range(values.ndim))
    return _permuted(values, dtype, order[:-2] + order[-2:][::-1])


def fortran(values, dtype):
    return _permuted(values, dtype, list(range(values.ndim))[::-1])


def channels_last(values, dtype):
    order = list(range(values.ndim))
    return _permuted(values, dtype, order[:1] + order[2:] + order[1:2])


def gapped(values, dtype):
    if values.ndim == 0:
        return _inside(values, dtype, (3,), 1)
    shape = (*values.shape[:-1], 2 * values.shape[-1] + 1)
    return _inside(values, dtype, shape, (..., slice(1, None, 2)))


def cropped(values, dtype):
    key = tuple(slice(1, size + 1) for size in values.shape)
    return _inside(values, dtype, [size + 1 for size in values.shape], key)


def reversed_(values, dtype):
    return _tensor(np.flip(values), dtype)[(slice(None, None, -1),) * values.ndim]


LAYOUTS = (contiguous, transposed, fortran, channels_last, gapped, cropped, reversed_)


def expanded(values, dtype, dims):
    """A tensor with stride 0 along `dims`: unlike the others, this changes the values."""
    key = tuple(slice(0, 1) if dim in dims else slice(None) for dim in range(values.ndim))
    return _tensor(values[key], dtype).expand(values.shape)
