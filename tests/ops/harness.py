"""Runs a record's call on tensors or on NumPy arrays, and compares the results."""

import contextlib
import warnings

import numpy as np
import pytest

import tinygrad_like as tg
from ops.sampling import DTYPE, Operand, rounded
from tinygrad_like import _C

TOLERANCE = {"float64": 1e-10, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
FLOAT32_GRADIENT_TOLERANCE = 1e-4
OPERAND_ROUNDING = 2e-6  # a few units in the last place of a float32 from 4 to 8


def for_each(ops):
    return pytest.mark.parametrize("op", ops, ids=lambda op: op.id)


def dtype_name(tensor):
    return str(tensor.dtype).rpartition(".")[2]


def to_numpy(tensor):
    """A copy of the values, as float64 if they are floating."""
    tensor = tensor.detach()
    return np.array((tensor.double() if tensor.dtype.is_floating_point else tensor).numpy())


def as_list(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def method(name):
    """Calls the method `name`; an in-place one gets a copy to write to."""
    if name.endswith("_") and not name.endswith("__"):
        return lambda x, *args, **kwargs: getattr(x.clone(), name)(*args, **kwargs)
    return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)


def native(name):
    return method(name) if name.endswith("_") or not hasattr(_C, name) else getattr(_C, name)


class Run:
    """One call in one dtype, as a function of its differentiable operands."""

    def __init__(self, op, call, dtype, *, function=None, library=tg, values_dtype=None):
        self.op, self.call, self.dtype, self.library = op, call, dtype, library
        self.function = function or native(op.name)
        self.values_dtype = values_dtype or dtype
        self.values = [x.values(self.values_dtype) for x in call.variables()]

    def __repr__(self):
        return f"{self.op.id} in {self.dtype}: {self.call}"

    def tensor(self, values, dtype=None):
        return self.library.tensor(values, dtype=getattr(self.library, dtype or self.dtype))

    def variables(self, *, requires_grad=False):
        return [self.tensor(values).requires_grad_(requires_grad) for values in self.values]

    def arguments(self, variables):
        remaining = iter(variables)

        def convert(value):
            if isinstance(value, Operand) and not value.constant:
                return next(remaining)
            if isinstance(value, Operand):
                return self.tensor(value.values(self.values_dtype))
            if isinstance(value, np.ndarray):
                return self.tensor(value, value.dtype.name)
            return getattr(self.library, self.dtype) if value is DTYPE else value

        return self.call.map(convert)

    def apply(self, arguments):
        if self.op.call:
            return as_list(self.op.call(self.function, *arguments.args, **arguments.kwargs))
        return as_list(arguments.apply(self.function))

    def __call__(self, *variables):
        return self.apply(self.arguments(variables))

    def expected(self):
        """The reference's results, each with the name of the dtype that the op should give."""
        results = self.reference_on(self.values)
        if "float" not in self.dtype and any(r.dtype.kind == "f" for r in results):
            results = self.reference_on(self.values, as_floats=True)  # Else exp(uint8) is float16.
        results = [r.astype(np.int64) if r.dtype == np.uint64 else r for r in results]
        floating = self.dtype if "float" in self.dtype else "float32"
        names = [floating if r.dtype.kind == "f" else r.dtype.name for r in results]
        return list(zip(results, names, strict=True))

    def reference_on(self, variables, as_floats=False):
        remaining = iter(variables)

        def convert(value):
            if isinstance(value, Operand):
                values = value.values(self.values_dtype) if value.constant else next(remaining)
                return values.astype(np.float64) if as_floats else values.copy()
            if value is DTYPE:
                return "float64" if "float" in self.dtype else self.dtype
            return value

        with quiet_numpy():
            return [np.asarray(r) for r in as_list(self.call.map(convert).apply(self.op.reference))]

    def check(self, results):
        """Compares the op's results with the reference's in dtype, shape and value."""
        expected = self.expected()
        assert len(results) == len(expected), self
        for result, (values, dtype) in zip(results, expected, strict=True):
            assert dtype_name(result) == dtype, self
            with quiet_numpy():
                values = rounded(values, dtype)
            assert_close(to_numpy(result), values, TOLERANCE.get(dtype, 0), self)

    def gradients(self, outputs, variables, arrange=None):
        """The gradients for a seeded random cotangent; zeros where there is no dependence."""
        rng = np.random.default_rng(1)
        floating = [y for y in outputs if y.dtype.is_floating_point]
        noise = [rounded(rng.standard_normal(tuple(y.shape)), self.values_dtype) for y in floating]
        cotangents = [
            (arrange or self.tensor)(values, dtype_name(y))
            for values, y in zip(noise, floating, strict=True)
        ]
        before = [to_numpy(cotangent) for cotangent in cotangents]
        gradients = vjp(floating, variables, cotangents, self.library)
        for cotangent, values in zip(cotangents, before, strict=True):
            assert np.array_equal(to_numpy(cotangent), values), f"cotangent overwritten: {self}"
        for gradient, x in zip(gradients, variables, strict=True):
            assert (gradient.shape, gradient.dtype) == (x.shape, x.dtype), self
        return gradients

    def everything(self):
        """The results and then the gradients, as NumPy arrays."""
        wanted = self.op.differentiable and "float" in self.dtype
        variables = self.variables(requires_grad=wanted)
        outputs = self(*variables)
        gradients = self.gradients(outputs, variables) if wanted else []
        return [to_numpy(t) for t in (*outputs, *gradients)]


def vjp(outputs, inputs, cotangents, library=tg, **options):
    pairs = [(y, v) for y, v in zip(outputs, cotangents, strict=True) if y.requires_grad]
    found = [None] * len(inputs)
    if pairs and inputs:
        outputs, cotangents = map(list, zip(*pairs, strict=True))
        found = library.autograd.grad(outputs, inputs, cotangents, allow_unused=True, **options)
    return [library.zeros_like(x) if g is None else g for g, x in zip(found, inputs, strict=True)]


@contextlib.contextmanager
def quiet_numpy():
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def assert_close(actual, expected, tolerance, context="", slack=0.0):
    """Equal to within `tolerance` of each value plus that of a typical value.

    A few values, or ones that all vanish, may be small only because operands of order 1 cancelled.
    Those alone are also allowed the rounding of such operands. `slack` is allowed everywhere.
    """
    assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}: {context}"
    if np.array_equal(actual, expected):
        return
    magnitudes = np.abs(expected[np.isfinite(expected)].astype(np.float64))
    typical = magnitudes.mean() if magnitudes.size else 0.0
    rounding = min(tolerance / 5, OPERAND_ROUNDING)
    may_have_cancelled = magnitudes.size < 16 or typical < rounding
    atol = max(tolerance * typical, rounding if may_have_cancelled else 0, slack)
    if not np.allclose(actual, expected, tolerance, atol, equal_nan=True):
        np.testing.assert_allclose(actual, expected, tolerance, atol, err_msg=str(context))


def assert_all_close(actual, expected, tolerance, context=""):
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        assert_close(a, e, tolerance, f"item {index} of {context}")


@contextlib.contextmanager
def threads(count):
    before = tg.get_num_threads()
    tg.set_num_threads(count)
    try:
        yield
    finally:
        tg.set_num_threads(before)


@contextlib.contextmanager
def decomposed():
    _C.set_decomposed(True)
    try:
        yield
    finally:
        _C.set_decomposed(False)
