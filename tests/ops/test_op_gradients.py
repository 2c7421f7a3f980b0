"""Every differentiable record on small inputs, against finite differences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
from ops.finite_differences import check_gradient, check_second_derivative
from ops.harness import TOLERANCE, Run, assert_all_close, for_each, to_numpy
from ops.sampling import Scale
from ops.table import DIFFERENTIABLE


@for_each(DIFFERENTIABLE)
@given(data=st.data())
def test_first_and_second_derivative(op, data):
    run = Run(op, data.draw(op.strategy()), "float64")
    check_gradient(run, run.values, run)
    check_second_derivative(run, run.values, run)


@for_each(DIFFERENTIABLE)
def test_each_gradient_alone_equals_all_together(op):
    for call in op.samples(Scale.SMALL, 3):
        run = Run(op, call, "float32")
        together = run.everything()[-len(run.values) :]
        for index, expected in enumerate(together):
            variables = run.variables()
            wanted = [variables[index].requires_grad_()]
            actual = map(to_numpy, run.gradients(run(*variables), wanted))
            assert_all_close(actual, [expected], TOLERANCE["float32"], run)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@for_each([op for op in DIFFERENTIABLE if "float16" in op.dtypes])
def test_half_precision_gradients_follow_float64(op, dtype):
    for call in op.samples(Scale.SMALL, 1):
        run = Run(op, call, dtype)
        expected = Run(op, call, "float64", values_dtype=dtype).everything()
        assert_all_close(run.everything(), expected, 4 * TOLERANCE[dtype], run)


@for_each(DIFFERENTIABLE)
def test_overwriting_an_argument_or_result_raises_or_keeps_the_gradient(op):
    for call in op.samples(Scale.SMALL, 2):
        run = Run(op, call, "float32")
        expected = run.everything()[-len(run.values) :]
        victim = 0
        while True:
            variables = run.variables(requires_grad=True)
            arguments = run.arguments(variables)
            results = run.apply(arguments)
            tensors = [t for t in (*arguments.leaves(), *results) if isinstance(t, tg.Tensor)]
            if victim == len(tensors) or (op.view and victim == 1):
                break
            tensors[victim].data.zero_()
            victim += 1
            try:
                gradients = run.gradients(results, variables)
            except RuntimeError as error:
                assert "in place" in str(error).replace("-", " "), run
            else:
                assert_all_close(map(to_numpy, gradients), expected, 0, run)
