"""What every estimator does with users' tables, clean or not."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from learn_support import CLASSIFIERS, REGRESSORS, blobs, plane
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import tinygrad_like as tg
from tinygrad_like import learn

NAMES = ["length", "depth", "mass"]


@pytest.fixture(params=CLASSIFIERS + REGRESSORS, ids=repr)
def case(request):
    """An unfitted estimator, and data that it can learn."""
    return clone(request.param), *(blobs() if is_classifier(request.param) else plane())


def answers(model, x):
    return model.predict_proba(x) if is_classifier(model) else model.predict(x)


FORMS = {
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES),
    "nullable": lambda x: pd.DataFrame(x, columns=NAMES).convert_dtypes(),
    "objects": lambda x: pd.DataFrame(
        x, columns=NAMES, index=np.arange(len(x))[::-1], dtype=object
    ),
    "polars": lambda x: pl.DataFrame(x, schema=NAMES),
    "sparse": sparse.csr_array,
    "list": lambda x: x.tolist(),
    "tensor": lambda x: tg.tensor(x, requires_grad=True),
    "big-endian": lambda x: np.asfortranarray(x.astype(">f8")),
    "reversed": lambda x: x[::-1].copy()[::-1],
}


def test_every_form_of_a_table_gives_the_same_answers(case):
    model, x, y = case
    expected = answers(model.fit(x, y), x)
    for name, form in FORMS.items():
        found = answers(model.fit(form(x), y), form(x))
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize(
    "form",
    [list, pd.Series, pd.Categorical, pl.Series, lambda y: pl.Series(y).cast(pl.Categorical)],
)
def test_labels_may_be_text(model, form):
    x, y = blobs()
    names = np.array(["gentoo", "adélie", "chinstrap"])[y].tolist()
    model = clone(model).fit(x, form(names))
    assert model.classes_.tolist() == ["adélie", "chinstrap", "gentoo"]
    assert model.score(x, form(names)) > 0.97


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("column", "complaint"),
    [
        ([1.0, 2.0, np.nan, 4.0, 5.0, 6.0], "missing value .* row 2"),
        ([1, 2, None, 4, 5, 6], "missing value .* row 2"),
        ([True, False, None, True, True, True], "missing value .* row 2"),
        ([1.0, -np.inf, 3.0, 4.0, 5.0, 6.0], "infinite value in row 1"),
        (["1", "2", "n/a", "4", "5", "6"], "text, such as 'n/a' in row 2"),
        (["1", "2", "3", "4", "5", "6"], "text"),
        (np.arange(6).astype("datetime64[D]"), "dates"),
    ],
)
def test_a_bad_column_is_named(case, frame, column, complaint):
    model, y = case[0], [0, 1, 0, 1, 0, 1]
    clean = {"length": [1.0, 2, 3, 4, 5, 7], "depth": [2.0, 1, 4, 3, 6, 5]}
    spoiled = frame({**clean, "depth": column})
    with pytest.raises(ValueError, match=f"column 'depth' of X .*{complaint}"):
        model.fit(spoiled, y)
    with pytest.raises(ValueError, match=f"column 'depth' of X .*{complaint}"):
        model.fit(frame(clean), y).predict(spoiled)


@pytest.mark.parametrize(
    "x",
    [
        [[1.0, 2.0], [3.0, "four"]],
        np.array([[1.0, 2.0], [3.0, "four"]]),
        [[1.0, 2.0], [3.0, None]],
        np.ma.masked_equal([[1.0, 2.0], [3.0, -999.0]], -999.0),
        pd.DataFrame([[1, 2], [3, pd.NA]], dtype="Int64"),
    ],
)
def test_a_column_without_a_name_is_numbered(x):
    with pytest.raises(ValueError, match=r"column 1 of X .* row 1"):
        learn.LinearRegression().fit(x, [1, 2])


@pytest.mark.parametrize(
    ("model", "y", "complaint"),
    [
        (learn.LinearRegression(), pd.Series([1, None], name="mass"), "'mass'.* missing"),
        (learn.LinearRegression(), pl.Series("mass", ["a", "b"]), "'mass'.* text"),
        (learn.LogisticRegression(), pd.Series(["a", None], name="sex"), "'sex'.* missing"),
        (learn.LogisticRegression(), pl.Series("sex", ["a", None]), "'sex'.* missing"),
        (learn.LogisticRegression(), ["a", np.nan], "y has a missing"),
        (learn.LogisticRegression(), ["a", 1], "mixes text and numbers"),
        (learn.LogisticRegression(), [0, 1, 1], "X has 2 rows and y has 3"),
    ],
)
def test_a_bad_target_is_named(model, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        model.fit([[1.0], [2.0]], y)


def test_text_can_be_encoded_as_the_error_suggests():
    words, y = [["low"], ["high"], ["middle"]] * 2, [1, 9, 4] * 2
    model = make_pipeline(OneHotEncoder(), learn.LinearRegression()).fit(words, y)
    np.testing.assert_allclose(model.predict(words), y)


def test_a_huge_sparse_matrix_is_refused_before_it_fills_the_memory():
    with pytest.raises(ValueError, match="too large to make dense"):
        learn.LinearRegression().fit(sparse.eye_array(100_000), np.zeros(100_000))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        learn.LinearRegression().fit(pl.LazyFrame({"length": [1, 2]}), [1, 2])


def test_numbers_in_a_column_of_objects_are_labels():
    model = learn.LogisticRegression().fit([[1], [2]], pd.Series([7, 3], dtype=object))
    assert model.predict([[1], [2]]).tolist() == [7, 3]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [learn.LinearRegression(), learn.LogisticRegression()], ids=repr)
def test_a_linear_models_forward_has_its_coefficients_as_slopes(model, classes):
    x, y = blobs(classes=classes)
    rows = tg.tensor(x, requires_grad=True)
    outputs = model.fit(x, y).forward(rows)
    expected = model.decision_function(x) if is_classifier(model) else model.predict(x)
    np.testing.assert_allclose(outputs.squeeze().tolist(), expected)
    outputs.flatten()[-1].backward()
    np.testing.assert_allclose(rows.grad[-1].tolist(), np.atleast_2d(model.coef_)[-1])


def test_columns_must_keep_their_names_and_order(case):
    check_dataframe_column_names_consistency(type(case[0]).__name__, case[0])


def test_a_failed_fit_changes_nothing(case):
    model, x, y = case
    with pytest.raises(ValueError):
        model.fit(x, y[:-1])
    with pytest.raises(NotFittedError):
        model.predict(x)
    expected = answers(model.fit(x, y), x)
    with pytest.raises(ValueError):
        model.fit(x[:, :2], y[:-1])
    np.testing.assert_array_equal(answers(model, x), expected)


def test_the_callers_arrays_are_neither_changed_nor_kept(case):
    model, x, y = case
    x_before, y_before = x.copy(), y.copy()
    expected = answers(model.fit(x, y), x)
    assert (x == x_before).all() and (y == y_before).all()
    x[:], y[:] = 0, 0
    np.testing.assert_array_equal(answers(model, x_before), expected)


def test_fitting_ignores_the_engines_modes_and_leaves_the_random_streams_alone(case):
    model, x, y = case
    expected = answers(model.fit(x, y), x)
    tg.manual_seed(123)
    ours, numpys = tg.get_rng_state(), np.random.get_state()
    tg.set_default_dtype(tg.float64)
    try:
        with tg.no_grad():
            found = answers(model.fit(x, y), x)
            assert not tg.is_grad_enabled()
    finally:
        tg.set_default_dtype(tg.float32)
    np.testing.assert_array_equal(found, expected)
    assert tg.equal(tg.get_rng_state(), ours)
    np.testing.assert_equal(np.random.get_state(), numpys)


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
def test_units_and_offsets_do_not_matter(case, scale):
    model, x, y = case
    expected = answers(model.fit(x, y), x)
    if not isinstance(model, learn.KNeighborsClassifier):
        scale = scale * np.array([1e-8, 1, 1e8])
    moved = (x + 1e6) * scale
    np.testing.assert_allclose(answers(model.fit(moved, y), moved), expected, atol=0.02)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e10)])
def test_the_targets_scale_does_not_matter(model, scale, offset):
    x, y = plane()
    y = y * scale + offset
    assert clone(model).fit(x, y).score(x, y) > 0.99


def test_constant_and_repeated_columns_do_no_harm(case):
    model, x, y = case
    nearly_constant = np.where(np.arange(len(x)) % 2, 0.3, 0.1 + 0.2)
    x = np.column_stack([x, np.full(len(x), 0.1), nearly_constant, x[:, 0], x[:, 0] + x[:, 1]])
    assert model.fit(x[:160], y[:160]).score(x[160:], y[160:]) > 0.95


def test_only_constant_columns_give_the_average_answer():
    x = np.ones((30, 2))
    for model in CLASSIFIERS:
        assert clone(model).fit(x, ["b"] * 25 + ["a"] * 5).predict(x[:1]) == ["b"]
    for model in REGRESSORS:
        assert clone(model).fit(x, np.arange(30)).predict(x[:1]) == pytest.approx(14.5, abs=0.5)


def test_a_single_class_or_a_constant_target_is_predicted(case):
    model, x, y = case
    assert (model.fit(x, np.full_like(y, 7)).predict(x + 1) == 7).all()
    if is_classifier(model):
        np.testing.assert_array_equal(model.predict_proba(x), np.ones((len(x), 1)))


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (learn.LogisticRegression(class_weight={0: 2}), {"C": [1e-9, 1.0]}),
        (learn.GaussianClassifier(), {"priors": [[1, 0, 0], None]}),
        (learn.KNeighborsClassifier(), {"n_neighbors": [160, 5]}),
        (learn.MLPClassifier(max_iter=20, random_state=0), {"learning_rate_init": [1e-9, 1e-2]}),
        (learn.LinearRegression(), {"alpha": [1e6, 0]}),
        (learn.MLPRegressor(max_iter=20, random_state=0), {"alpha": [1e4, 1e-4]}),
    ],
    ids=repr,
)
def test_a_grid_search_over_a_pipeline_finds_the_better_setting(model, grid):
    x, y = blobs() if is_classifier(model) else plane()
    x = pd.DataFrame(x, columns=NAMES)
    ((name, values),) = grid.items()
    key = f"{type(model).__name__.lower()}__{name}"
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {key: values}, cv=3).fit(x, y)
    assert search.best_params_ == {key: values[1]}
    assert search.best_score_ > 0.95
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict(x), search.predict(x))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (learn.LinearRegression(alpha=-1), "alpha"),
        (learn.LinearRegression(alpha=np.inf), "alpha"),
        (learn.LinearRegression(solver="svd"), "solver"),
        (learn.LogisticRegression(C=0), "C"),
        (learn.LogisticRegression(cost_matrix=[[0, 1], [1, 0]]), "cost_matrix"),
        (learn.LogisticRegression(class_weight={0: -1}), "class_weight"),
        (learn.LogisticRegression(class_weight="equal"), "class_weight"),
        (learn.GaussianClassifier(priors=[0.5, 0.5, 0.5]), "priors"),
        (learn.GaussianClassifier(covariance_type="round"), "covariance_type"),
        (learn.KNeighborsClassifier(0), "n_neighbors"),
        (learn.MLPClassifier((10, 0)), "hidden_layer_sizes"),
        (learn.MLPClassifier((5,), module=tg.nn.Linear(3, 3)), "either a module"),
        (learn.MLPClassifier(batch_size=0.5), "batch_size"),
        (learn.MLPRegressor(validation_fraction=1), "validation_fraction"),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(*blobs())


FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_defaults_tell_penguins_apart(model, penguins):
    with pytest.raises(ValueError, match="column 'island' of X holds text"):
        clone(model).fit(penguins.drop(columns="species"), penguins["species"])
    with pytest.raises(ValueError, match="column 'bill_length_mm' of X has a missing value"):
        clone(model).fit(penguins.select_dtypes("number"), penguins["species"])
    table = penguins.dropna()
    x = pd.get_dummies(table.drop(columns="species"))
    if isinstance(model, learn.KNeighborsClassifier):
        model = make_pipeline(StandardScaler(), model)
    assert cross_val_score(model, x, table["species"], cv=FOLDS).mean() > 0.97


@pytest.mark.parametrize("model", [learn.LinearRegression(), learn.MLPRegressor(random_state=0)])
@pytest.mark.parametrize(
    ("file", "target", "least"),
    [
        ("penguins", "body_mass_g", 0.82),
        ("bdims_height_weight", "wgt", 0.55),
        ("gpa_study_hours", "gpa", -0.1),  # Hours say almost nothing about grades.
    ],
)
def test_defaults_fit_the_public_tables(model, file, target, least, data_dir):
    x = pd.get_dummies(pd.read_csv(data_dir / "tables" / f"{file}.csv").dropna())
    y = x.pop(target)
    assert cross_val_score(model, x, y, cv=FOLDS).mean() > least


def one_ulp_short(rows, dtype):
    column = np.ones(rows, dtype)
    column[0] = np.nextafter(column[0], dtype(0))
    return column


def total_of_shares(rows, dtype):
    amounts = np.random.default_rng(1).uniform(size=(rows, 12)).astype(dtype)
    return (amounts / amounts.sum(1, keepdims=True)).sum(1)


@pytest.mark.parametrize(
    ("noise", "dtype", "in_frame"),
    [
        (one_ulp_short, np.float32, False),
        (one_ulp_short, np.float16, False),
        (one_ulp_short, np.float32, True),
        (total_of_shares, np.float32, False),
        (total_of_shares, np.float16, True),
        (total_of_shares, np.float64, False),
    ],
)
def test_a_column_that_varies_only_by_its_own_rounding_is_constant(case, noise, dtype, in_frame):
    model, x, y = case

    def beside(column):
        if in_frame:  # The other columns stay float64.
            return pd.DataFrame(x, columns=NAMES).assign(total=column)
        return np.column_stack([x.astype(dtype), column])

    ones = np.ones(len(x), dtype)
    expected = answers(clone(model).fit(beside(ones), y), beside(ones))
    found = answers(model.fit(beside(noise(len(x), dtype)), y), beside(np.nextafter(ones, 2)))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "offset", "step", "every"),
    [
        (np.float64, 1, 2.0**-24, 2),
        (np.float32, 1e6, 1, 2),
        (np.float16, 2000, 8, 2),
        (np.float16, 1000, 10, 1000),
        (np.int64, 10**9, 1, 2),
    ],
)
def test_a_small_or_rare_step_above_rounding_is_news(dtype, offset, step, every):
    y = np.arange(1000) % every == 0
    x = (offset + step * y).astype(dtype)[:, None]
    assert learn.LinearRegression().fit(x, y).score(x, y) > 0.99


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_rounded_total_of_columns_of_shares_is_not_news(dtype):
    amounts, y = blobs(apart=3)
    shares = ((amounts + 100) / (amounts + 100).sum(1, keepdims=True)).astype(np.float32)
    if dtype == np.float16:
        shares = ((amounts + 5) / (amounts + 5).sum(1, keepdims=True)).astype(dtype)
    moved = shares + 4 * np.finfo(dtype).eps
    assert learn.GaussianClassifier().fit(shares, y).score(moved, y) > 0.93
    model = learn.LinearRegression().fit(shares, y)
    assert abs(model.coef_.sum()) < 0.2 * np.abs(model.coef_).max()


def test_partial_fit_takes_no_rounding_between_batches_for_news():
    x, y = plane(60)
    x = np.column_stack([x, one_ulp_short(60, np.float32)]).astype(np.float32)
    model = learn.MLPRegressor(random_state=0)
    for row in range(20):
        model.partial_fit(x[row : row + 1], y[row : row + 1])
    np.testing.assert_array_equal(model.predict(x + np.float32([0, 0, 0, 1e-6])), model.predict(x))


def normal_rows(rows=400, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 3))


LOGISTIC, MLP = learn.LogisticRegression(), learn.MLPClassifier(random_state=0, max_iter=60)


@pytest.mark.parametrize("model", [LOGISTIC, MLP, learn.KNeighborsClassifier(1)], ids=repr)
@pytest.mark.parametrize(("sentinel", "count"), [(-9999, 1), (-99, 1), (-999, 80), (-1e8, 3)])
def test_a_sentinel_does_not_hide_its_column(model, sentinel, count):
    x, new = normal_rows(), normal_rows(seed=1)
    y = x[:, 0] > 0
    x[np.flatnonzero(~y)[:count], 0] = sentinel
    least = 0.92 if isinstance(model, learn.KNeighborsClassifier) else 0.96
    assert clone(model).fit(x, y).score(new, new[:, 0] > 0) > least


@pytest.mark.parametrize("model", [LOGISTIC, MLP], ids=repr)
@pytest.mark.parametrize("sentinel", [-9999, 1e9, -3e38])
def test_sentinels_of_any_size_do_not_hide_the_other_columns(model, sentinel):
    x, new = normal_rows(), normal_rows(seed=1)
    x[:80, 0] = sentinel
    assert clone(model).fit(x, x[:, 1] > x[:, 2]).score(new, new[:, 1] > new[:, 2]) > 0.96


@pytest.mark.parametrize("model", [LOGISTIC, MLP], ids=repr)
def test_a_sentinel_does_not_hide_a_column_of_yes_and_no(model):
    x = normal_rows()
    y = x[:, 0] > 0
    x[:, 0] = y
    x[np.flatnonzero(y)[:5], 0] = 9999
    assert clone(model).fit(x, y).score(x, y) == 1


def test_a_network_regresses_past_sentinels_and_keeps_real_extremes():
    x, new = normal_rows(), normal_rows(seed=1)
    y = x.sum(1)
    x[:8, 0] = -9999
    model = learn.MLPRegressor(random_state=0, max_iter=60)
    assert model.fit(x, y).score(new, new.sum(1)) > 0.98
    new[:8, 0] = -5000
    assert model.fit(x, x.sum(1)).score(new, new.sum(1)) > 0.9


def test_partial_fit_remembers_which_values_are_wild():
    x, new = normal_rows(), normal_rows(seed=1)
    y = x[:, 0] > 0
    x[[150, 399], 0] = -9999
    model = learn.MLPClassifier(random_state=0, learning_rate_init=0.01)
    for rows in np.split(np.arange(400), [100, 200, 399]):
        model.partial_fit(x[rows], y[rows], classes=[False, True])
    assert model.score(new, new[:, 0] > 0) > 0.9


def test_a_long_tail_is_not_taken_for_sentinels():
    x = np.exp(normal_rows(2000))
    y = x[:, 0] > x[:, 1]
    plain = learn.LogisticRegression(standardize=False).fit(StandardScaler().fit_transform(x), y)
    np.testing.assert_allclose(clone(LOGISTIC).fit(x, y).coef_ * x.std(0), plain.coef_, atol=1e-3)


def test_neighbours_stay_exact_under_autocast():
    x = np.linspace(0, 1, 4000)[:, None] * [1, 2, 3]
    model = learn.KNeighborsClassifier(1).fit(x, np.arange(len(x)) % 2)
    with tg.autocast("cpu"):
        assert model.kneighbors(x[::40])[1][:, 0].tolist() == list(range(0, 4000, 40))
