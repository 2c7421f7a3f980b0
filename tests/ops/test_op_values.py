"""Every record on small inputs: values, dtypes, errors and the op's other spellings."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
from ops.finite_differences import check_second_derivative
from ops.harness import TOLERANCE, Run, assert_all_close, for_each, method, to_numpy
from ops.sampling import Operand, Scale
from ops.table import DIFFERENTIABLE, OPS
from tinygrad_like import _C

OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "pow", "matmul", "neg", "abs")},
    **{name: name for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"div": "truediv", "floor_divide": "floordiv", "remainder": "mod"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "bitwise_not": "invert"},
    **{"bitwise_left_shift": "lshift", "bitwise_right_shift": "rshift"},
}


@for_each(OPS)
@given(data=st.data())
def test_value_in_each_dtype(op, data):
    call = data.draw(op.strategy())
    for dtype in op.dtypes:
        run = Run(op, call, dtype)
        variables = run.variables()
        run.check(run(*variables))
        assert_all_close(map(to_numpy, variables), run.values, 0, f"the inputs after {run}")


@for_each(OPS)
def test_empty_and_lowest_rank_inputs(op):
    for call in (*op.samples(Scale.EMPTY, 4), *op.samples(Scale.LOWEST_RANK, 3)):
        run = Run(op, call, op.dtypes[0])
        run.check(run(*run.variables()))
        run.everything()  # checks that each gradient has its input's shape and dtype


@for_each([op for op in OPS if op.errors])
def test_bad_input_raises_and_names_the_op(op):
    for exception, call in op.errors:
        run = Run(op, call, op.dtypes[0])
        with pytest.raises(exception) as raised:
            run(*run.variables())
            pytest.fail(f"accepted {run}")
        words = op.name.strip("_").replace("getitem", "index").replace("setitem", "index")
        assert words in str(raised.value), run


def other_spellings(op, call):
    """The method, the aliases and the Python operator of an op."""
    names = [op.name, *[alias for alias, name in _C.aliases().items() if name == op.name]]
    takes_a_tensor = isinstance(call.args[0], Operand)
    for name in names:
        if hasattr(tg, name) and not name.endswith("_"):
            yield getattr(tg, name)
        if takes_a_tensor and callable(getattr(tg.Tensor, name, None)):
            yield method(name)
    if op.name in OPERATORS and not call.kwargs:
        yield getattr(operator, f"__{OPERATORS[op.name]}__")


@for_each([op for op in OPS if op.id != "where/indices"])
def test_methods_aliases_and_operators_equal_the_function(op):
    for call in op.samples(Scale.SMALL, 2):
        for function in other_spellings(op, call):
            run = Run(op, call, op.dtypes[0], function=function)
            run.check(run(*run.variables()))


def in_place(name):
    """Runs a method or an augmented assignment on a copy, and checks that it returns that copy."""

    def function(x, *args, **kwargs):
        target = x.clone()
        assert getattr(target, name)(*args, **kwargs) is target
        return target

    return function


@for_each([op for op in OPS if hasattr(tg.Tensor, op.name + "_") and not op.call])
def test_in_place_form_equals_the_function_in_value_and_gradient(op):
    for call in op.samples(Scale.SMALL, 6):
        names = [op.name + "_"]
        if not call.kwargs and hasattr(tg.Tensor, f"__i{OPERATORS.get(op.name)}__"):
            names.append(f"__i{OPERATORS[op.name]}__")
        run = Run(op, call, op.dtypes[0])
        expected = run.everything()
        for name in names:
            written = Run(op, call, op.dtypes[0], function=in_place(name))
            if op.view or expected[0].shape == call.args[0].shape:
                assert_all_close(written.everything(), expected, TOLERANCE["float32"], written)
            else:
                with pytest.raises(tg.ShapeError):
                    written.everything()


@for_each([op for op in OPS if op.view is not None])
def test_views_share_memory_and_other_results_do_not(op):
    for call in op.samples(Scale.SMALL, 5):
        run = Run(op, call, op.dtypes[0])
        variables = run.variables()
        results = run(*variables)
        for x in variables:
            x.fill_(7)
        if op.view:
            assert all((to_numpy(y) == 7).all() for y in results), run
        else:
            run.check(results)


@for_each(DIFFERENTIABLE)
def test_mixed_float_dtypes_promote(op):
    for call in op.samples(Scale.SMALL, 3):
        run = Run(op, call, "float64", values_dtype="float32")
        expected = run.everything()
        for wide in [
            i for i, values in enumerate(run.values) if values.ndim and len(run.values) > 1
        ]:
            variables = [
                run.tensor(values, "float64" if i == wide else "float32").requires_grad_()
                for i, values in enumerate(run.values)
            ]
            results = run(*variables)
            # An op that writes into a copy of its first argument keeps that one's dtype.
            writes = op.name.startswith(
                ("scatter", "index_", "copy_", "__setitem__", "masked_fill")
            )
            if not op.view:
                assert results[0].dtype == (variables[0].dtype if writes else tg.float64), run
            actual = [to_numpy(t) for t in (*results, *run.gradients(results, variables))]
            assert_all_close(actual, expected, TOLERANCE["float32"], run)


def damaged(value):
    """Wrong arguments that could stand where `value` does."""
    if isinstance(value, Operand):
        shapes = [(), (0,), value.shape[1:], (*value.shape, 2), [n + 1 for n in value.shape]]
        shapes.append([0 for _ in value.shape])
        yield from (Operand(tuple(shape), constant=True) for shape in shapes)
        yield from (np.ones(value.shape, dtype) for dtype in (bool, np.int32))
    elif isinstance(value, np.ndarray):
        yield from (np.asarray(v) for v in (value + 99, -1 - value, value * 1.0, value.ravel()[:1]))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield from (0, -1, -7, 19, 0.5, float("nan"))
    yield from (None, "text", ())


@for_each(OPS)
def test_a_wrong_argument_raises_or_works_but_never_aborts(op):
    for call in op.samples(Scale.SMALL, 1):
        for position, original in enumerate(call.leaves()):
            for wrong in damaged(original):
                replacements = iter(
                    [wrong if i == position else x for i, x in enumerate(call.leaves())]
                )
                run = Run(op, call.map(lambda _, rest=replacements: next(rest)), op.dtypes[0])
                try:
                    results = run.everything()
                except (
                    TypeError,
                    ValueError,
                    IndexError,
                    RuntimeError,
                    ArithmeticError,
                    AttributeError,
                ) as error:
                    assert str(error), run
                else:
                    # Memory that was never written would differ between two runs.
                    assert_all_close(run.everything(), results, 0, run)


def convolved(x):
    """The same values, laid out as the convolution kernels prefer."""
    convolve = {3: _C.conv1d, 4: _C.conv2d, 5: _C.conv3d}.get(x.ndim)
    if not convolve or x.numel() == 0:
        return x.clone()
    identity = tg.eye(x.shape[1], dtype=x.dtype)[..., *[None] * (x.ndim - 2)]
    return convolve(x, identity, None, 1, 0, 1, 1)


@for_each([op for op in OPS if "float64" in op.dtypes])
def test_the_layout_of_a_convolution_result_never_shows(op):
    def outcome(run, prepare, peek):
        variables = run.variables(requires_grad=op.differentiable)
        inputs = [prepare(x) for x in variables]
        results = run(*inputs)
        if peek:  # before the backward pass, which may have saved these
            for tensor in (*inputs, *results):
                tensor.detach().numpy()
        gradients = run.gradients(results, variables) if op.differentiable else []
        for x in inputs:
            x.data.fill_(7)  # reaches the results that are views
        flat = [y.view(-1) if y.is_contiguous() else y for y in results]
        return [to_numpy(t) for t in (*flat, *gradients)]

    calls = [
        call
        for index, call in enumerate(op.samples(Scale.SMALL, 12))
        if any(len(x.shape) in ((3, 4, 5) if index < 3 else (4,)) for x in call.variables())
    ]
    for call in calls:
        run = Run(op, call, "float64")
        expected = outcome(run, tg.clone, peek=False)
        for peek in (False, True):
            assert_all_close(outcome(run, convolved, peek), expected, TOLERANCE["float64"], run)
        if op.differentiable:
            check_second_derivative(lambda *xs, run=run: run(*map(convolved, xs)), run.values, run)
