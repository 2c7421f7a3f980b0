"""float64 references for the functions that NumPy lacks."""

import math
from statistics import NormalDist

import numpy as np


def _each(function):
    return np.vectorize(lambda x: function(float(x)), otypes=[np.float64])


erf = _each(math.erf)
erfc = _each(math.erfc)


@_each
def erfinv(y):
    if not abs(y) < 1:
        return math.copysign(math.inf, y) if abs(y) == 1 else math.nan
    if abs(y) < 1e-4:  # 1 - y would lose y's digits
        return math.sqrt(math.pi) / 2 * y * (1 + math.pi / 12 * y * y)
    return math.copysign(NormalDist().inv_cdf((1 - abs(y)) / 2) / math.sqrt(2), y)


def softplus(x):
    return np.logaddexp(0.0, x)


def sigmoid(x):
    return np.exp(-softplus(-1.0 * x))


def logsumexp(x, axis=None, keepdims=False):
    shift = np.max(x * 1.0, axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(shift), shift, 0)
    result = np.log(np.exp(x - shift).sum(axis, keepdims=True)) + shift
    return result if keepdims else result.squeeze(axis)


def log_softmax(x, axis):
    return x - logsumexp(x, axis, keepdims=True)
