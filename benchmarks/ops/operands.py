"""The names that a case's source text may use, at each size, dtype and layout."""

import functools
import math

import numpy as np

# Odd throughout. `side` is for square matrices, `image` is (batch, channels, height, width), and
# `heads` is (batch, heads, positions, width).
SIZES = {
    "tiny": {"r": 3, "c": 5, "side": 5, "image": (2, 3, 5, 5), "heads": (1, 3, 5, 3)},
    "medium": {"r": 97, "c": 211, "side": 67, "image": (5, 19, 15, 15), "heads": (3, 3, 33, 17)},
    "large": {
        "r": 1009,
        "c": 1031,
        "side": 401,
        "image": (19, 51, 33, 33),
        "heads": (5, 7, 129, 49),
    },
}
# Domains are the lowest value, the highest, and the gap around zero.
DOMAINS = {"float": (-2.5, 3.5, 0.0), "int": (-2500, 3500, 0.0)}

# Operands of the dtype under test, which get gradients, by shape. The layout applies to those in
# LEADING, and "broadcast" shrinks y to one row.
VALUES = {
    "x": "r, c",
    "y": "r, c",
    "z": "r, c",
    "row": "c,",
    "shift": "c,",
    "column": "r,",
    "flat": "r * c,",
    "flat2": "r * c,",
    "a": "side, side",
    "b": "side, side",
    "bias": "side,",
    "stack": "7, side // 2, side // 2",
    "stack2": "7, side // 2, side // 2",
    "img": "image",
    "filters": "image[1], image[1], 3, 3",
    "signal": "image[0], image[1], image[2] * image[3]",
    "taps": "image[1], image[1], 3",
    "volume": "(3, image[1]) + (image[2] // 2 | 3,) * 3",
    "cubes": "image[1], image[1], 3, 3, 3",
    "gain": "image[1],",
    "offset": "image[1],",
    "q": "heads",
    "k": "heads",
    "v": "heads",
}
LEADING = ("x", "a", "stack", "img", "signal", "volume")

# The other operands, as NumPy makes them.
FIXED = {
    "mask": "rng.random((r, c)) < 0.5",
    "rows": "rng.integers(0, r, r)",
    "columns": "rng.integers(0, c, c)",
    "shuffled": "rng.permutation(r)",
    "labels": "rng.integers(0, c, r)",
    "across": "rng.integers(0, c, (r, c))",
    "down": "rng.integers(0, r, (r, c))",
    "order": "np.argsort(rng.random((r, c)))",
    "places": "rng.integers(0, r * c, r * c)",
    "classes": "rng.integers(0, 37, r * c)",
    "counts": "rng.integers(0, 3, r)",
    "sparse": "(rng.random((r, c)) < 0.3).astype(dtype)",
    "repeated": "rng.integers(0, 3, (r, 3)).astype(dtype)",
    "chances": "rng.random((r, c)).astype(dtype)",
    "out": "np.zeros((r, c), dtype)",
    "means": "rng.random(image[1]).astype(dtype)",
    "definite": "((m := rng.random((side, side))) + m.T + 2 * side * np.eye(side)).astype(dtype)",
    "systems": "(rng.random((r * c // 100 + 2, 5, 5)) + 3 * np.eye(5)).astype(dtype)",
}


@functools.lru_cache(64)
def values(name, shape, dtype, domain):
    low, high, gap = domain or DOMAINS["int" if dtype == "int64" else "float"]
    found = np.random.default_rng(list(name.encode())).uniform(low, high, math.prod(shape))
    found += np.copysign(gap, found)
    if dtype == "int64":
        found = np.where(found > 0, np.ceil(found), np.floor(found))
    return found.astype(dtype).reshape(shape)


@functools.lru_cache(64)
def fixed(name, size, dtype):
    scope = {"np": np, "rng": np.random.default_rng(0), "dtype": dtype}
    return eval(FIXED[name], scope | SIZES[size])


def operand(name, library, size, dtype, layout, domain):
    """One operand, in memory that `library` owns."""
    own = np.array if library is np else library.tensor
    if name in FIXED:
        return own(fixed(name, size, dtype))
    shape = eval(VALUES[name], dict(SIZES[size]))
    if layout == "broadcast" and name == "y":
        shape = shape[1:]
    if layout == "transposed" and name in LEADING:
        return own(values(name, (*shape[:-2], shape[-1], shape[-2]), dtype, domain)).mT
    return own(values(name, shape, dtype, domain))
