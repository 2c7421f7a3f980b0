"""pandas and Polars frames and series as tensors and as operands."""

import datetime
import operator
from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tinygrad_like as tg

NUMBERS = [
    (pd.Series([1, 2]), [1, 2], "int64"),
    (pd.Series([1.5], dtype="float32"), [1.5], "float32"),
    (pd.Series([1, 2], dtype="Int32"), [1, 2], "int32"),
    (pd.Series([1, None], dtype="Int64"), [1, nan], "float64"),
    (pd.Series([1.5, None], dtype="Float32"), [1.5, nan], "float32"),
    (pd.Series([True, False], dtype="boolean"), [1, 0], "bool"),
    (pd.Series([True, None]), [1, nan], "float64"),
    (pd.Series([1.0, 2.0], dtype=object), [1, 2], "float64"),
    (pd.Series([1, 2.5, pd.NA], dtype=object), [1, 2.5, nan], "float64"),
    (pd.Series([2**60 + 1], dtype=object), [2**60 + 1], "int64"),
    (pd.Series([None, None]), [nan, nan], "float64"),
    (pd.Series([Decimal("1.5"), None]), [1.5, nan], "float64"),
    (pd.Series([1, 0], dtype="Sparse[int]"), [1, 0], "int64"),
    (pd.Series([3, 4, 5], index=[9, 1, 0])[::-2], [5, 3], "int64"),
    (pl.Series([1, 2], dtype=pl.Int16), [1, 2], "int16"),
    (pl.Series([1, 2], dtype=pl.UInt16), [1, 2], "int32"),
    (pd.Series([-1, 2], dtype="Int8"), [-1, 2], "int8"),
    (pl.Series([1, 2], dtype=pl.Int128), [1, 2], "int64"),
    (pl.Series([1, None]), [1, nan], "float64"),
    (pl.Series([1.5, None], dtype=pl.Float32), [1.5, nan], "float32"),
    (pl.Series([True, None]), [1, nan], "float64"),
    (pl.Series([None, None]), [nan, nan], "float64"),
    (pl.Series([Decimal("1.5")]), [1.5], "float64"),
]
OTHERS = [
    pd.Series(["a", "b"]),
    pd.Series(["1", "2"]),
    pd.Series([1, "n/a"]),
    pd.Series(["a", "b"], dtype="category"),
    pd.Series([10, 20], dtype="category"),
    pd.Series(pd.date_range("2020-01-01", periods=2)),
    pd.Series(pd.to_timedelta([1, 2], "D")),
    pl.Series(["1", "2"]),
    pl.Series(["a", "b"], dtype=pl.Categorical),
    pl.Series([datetime.date(2020, 1, 1)] * 2),
    pl.Series([[1], [2]]),
]


@pytest.mark.parametrize(("series", "values", "dtype"), NUMBERS)
def test_numbers_with_nan_for_the_missing(series, values, dtype):
    expected = np.array(values, dtype)
    np.testing.assert_array_equal(tg.tensor(series).numpy(), expected, strict=True)
    frame = tg.tensor(series.to_frame())
    np.testing.assert_array_equal(frame.numpy(), expected[:, None], strict=True)


@pytest.mark.parametrize("column", OTHERS)
def test_a_column_of_anything_else_is_named(column):
    library = pd if isinstance(column, pd.Series) else pl
    with pytest.raises(tg.DTypeError, match="column 'città' holds"):
        tg.tensor(library.DataFrame({"age": [1, 2], "città": column}))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_copied_row_by_row_in_a_common_dtype(library):
    frame = library.DataFrame({"b": [1, 2], "a": [0.5, 1.5], "c": [True, False]})
    tensor = tg.tensor(frame)
    assert tensor.tolist() == [[1, 0.5, 1], [2, 1.5, 0]]
    assert tensor.is_contiguous()
    assert tg.tensor(frame, dtype=tg.float32).dtype == tg.float32
    assert tg.tensor(frame[:0]).shape == (0, 3)
    tg.tensor(frame["a"]).zero_()
    assert list(frame["a"]) == [0.5, 1.5]


def test_columns_of_one_name_are_all_kept():
    assert tg.tensor(pd.DataFrame([[1, 2, 3]], columns=["x", "x", 0])).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("dtype", [tg.int64, tg.bool])
def test_a_missing_value_never_becomes_an_integer(library, dtype):
    with pytest.raises(ValueError, match="cannot hold missing values"):
        tg.tensor(library.Series([1, None]), dtype=dtype)


@pytest.mark.parametrize("apply", [operator.mul, operator.sub, operator.pow, operator.matmul])
@pytest.mark.parametrize("table", [pd.Series([1.0, 2.0]), pd.DataFrame([[1.0, 2], [3, 4]])])
def test_a_pandas_operand_never_cuts_a_gradient(table, apply):
    w = tg.tensor([2.0, 3.0], requires_grad=True)

    def outcome(table):
        results = apply(w, table), apply(table, w)
        return [(y.tolist(), tg.autograd.grad(y.sum(), w)[0].tolist()) for y in results]

    if apply is operator.matmul:  # pandas never leaves @ to the other side.
        with pytest.raises(RuntimeError, match="cut its gradient"):
            table @ w
    else:
        assert outcome(table) == outcome(tg.tensor(table))


@pytest.mark.parametrize("apply", [operator.isub, operator.imul, operator.ior])
@pytest.mark.parametrize("table", [pd.Series([1.0, 2.0]), pd.DataFrame([[1.0, 2], [3, 4]])])
def test_updating_pandas_in_place_names_the_mend(table, apply):
    with pytest.raises(TypeError, match=r"in place with a tensor; use .*numpy"):
        apply(table, tg.ones(2))


def test_a_polars_operand_never_cuts_a_gradient():
    w, series = tg.ones(2, requires_grad=True), pl.Series([1.0, 2.0])
    assert tg.autograd.grad((w * series).sum(), w)[0].tolist() == [1, 2]
    with pytest.raises(TypeError):
        series * w
